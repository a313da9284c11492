//! A program, its settings and a new ledger, in a folder that also takes its logs.

use std::path::{Path, PathBuf};
use std::process::Command;

use juju_access_gateway::simulator::Simulator;
use tempfile::TempDir;

use super::postgres;
use super::process::Process;

pub const THIS_BUILD: &str = env!("CARGO_BIN_EXE_juju-access-gateway");

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Engine {
    Sqlite,
    Postgres,
}

pub struct Installation {
    program: PathBuf,
    pub folder: TempDir,
    /// The ledger's URL.
    pub database: String,
}

impl Installation {
    pub async fn new(
        program: &Path,
        engine: Engine,
        settings: &str,
        controllers: &[(&str, &Simulator)],
    ) -> Self {
        // Not the system's temporary folder, which may be in memory.
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let database = match engine {
            Engine::Sqlite => format!("sqlite://{}/gateway.db", folder.path().display()),
            Engine::Postgres => postgres::create_database().await,
        };
        let secret = uuid::Uuid::new_v4();
        let mut text = format!(
            "{settings}\nlisten = '127.0.0.1:0'\ndatabase = '{database}'\nauth.local.secret = '{secret}'\n"
        );
        for (name, juju) in controllers {
            text += &juju.settings(name);
        }
        std::fs::write(folder.path().join("gateway.toml"), text).unwrap();
        Self {
            program: program.to_owned(),
            folder,
            database,
        }
    }

    /// With none of the developer's own settings, which could name a real ledger or controller.
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        let settings = self.folder.path().join("gateway.toml");
        command.env_clear().arg("--config").arg(settings);
        command
    }

    /// With no patterns, it is for every target.
    pub fn token(&self, subject: &str, role: &str, patterns: &[String]) -> String {
        let mut command = self.command();
        command.args([
            "token",
            "--ttl",
            "30d",
            "--subject",
            subject,
            "--role",
            role,
        ]);
        command.args(patterns.iter().flat_map(|pattern| ["--target", pattern]));
        let output = command.output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "token: {complaint}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Starts a gateway that logs to `NAME.log`.
    pub async fn serve(&self, name: &str) -> Process {
        let log = self.folder.path().join(format!("{name}.log"));
        Process::start(self.command().arg("serve"), log).await
    }
}
