//! A gateway in a process of its own.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::Value;

use super::usage::Usage;

/// Killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
    /// Its URL, with no path.
    pub base: String,
}

impl Process {
    /// Waits until it listens.
    pub(super) async fn start(command: &mut Command, log: PathBuf) -> Self {
        let child = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let base = String::new();
        let mut process = Self { child, log, base };
        let line = process.logged("listening", 1).await;
        process.base = format!("http://{}", line["address"].as_str().unwrap());
        process
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// Waits until it has logged this message so many times, and returns the last such line.
    pub async fn logged(&mut self, message: &str, times: usize) -> Value {
        loop {
            let (has_ended, log) = (self.has_ended(), self.log());
            assert!(!has_ended, "the gateway ended: {log}");
            let lines = log.lines().filter_map(|line| line.parse::<Value>().ok());
            let mut lines = lines.filter(|line| line["message"] == message);
            if let Some(line) = lines.nth(times - 1) {
                return line;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn usage(&self) -> Usage {
        Usage(self.child.id())
    }

    /// Sends a signal such as `STOP`.
    pub fn signal(&self, name: &str) {
        let line = format!("kill -{name} {}", self.child.id());
        let status = Command::new("sh").args(["-c", &line]).status();
        assert!(status.unwrap().success(), "{line}");
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
