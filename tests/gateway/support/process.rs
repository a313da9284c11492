//! The real program, as a child process.

use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Client, Setup, eventually};

/// The program, with none of the developer's own settings in its environment.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_juju-access-gateway"));
    command.env_clear();
    command
}

/// Whether it succeeded, and what it wrote to standard output and then standard error.
pub async fn output(mut command: Command) -> (bool, String) {
    let output = tokio::task::spawn_blocking(move || command.output()).await;
    let output = output.unwrap().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text)
}

impl Setup {
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path
    }

    /// The program with these words as arguments, and the settings as its configuration.
    pub fn command(&self, words: &str) -> Command {
        let file = self.write(
            &format!("{}.gateway.toml", fastrand::u32(..)),
            &self.settings,
        );
        let mut command = command();
        command.args(words.split(' ')).arg("--config").arg(file);
        command
    }

    pub async fn serve(&self) -> Process {
        Process::start(self.command("serve")).await
    }
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    out: NamedTempFile,
    log: NamedTempFile,
    /// With the admin role.
    pub client: Client,
}

impl Process {
    /// Waits until it listens.
    pub async fn start(mut command: Command) -> Self {
        let [out, log] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command
            .stdout(out.reopen().unwrap())
            .stderr(log.reopen().unwrap());
        let mut process = Self {
            child: command.spawn().unwrap(),
            out,
            log,
            client: Client::new(""),
        };
        eventually("the gateway listens", async || {
            let log = process.log();
            assert!(
                process.child.try_wait().unwrap().is_none(),
                "it ended: {log}"
            );
            let mut lines = log.lines().filter_map(|line| line.parse::<Value>().ok());
            let Some(line) = lines.find(|line| line["message"] == "listening") else {
                return false;
            };
            let base = format!("http://{}", line["address"].as_str().unwrap());
            process.client = Client::new(&base).named("ops", "admin");
            true
        })
        .await;
        process
    }

    pub fn printed(&self) -> String {
        std::fs::read_to_string(&self.out).unwrap()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &script])
                .status()
                .unwrap()
                .success()
        );
    }

    pub async fn ended(&mut self) -> ExitStatus {
        eventually("the gateway ends", async || {
            self.child.try_wait().unwrap().is_some()
        })
        .await;
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
