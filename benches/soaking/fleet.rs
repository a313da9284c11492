//! The gateway processes, and calling them.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use crate::estate::{CONTROLLERS, Estate};
use crate::support::installation::{Engine, Installation, THIS_BUILD};
use crate::support::process::Process;
use crate::support::usage::Usage;

pub const JUJU_TIMEOUT: Duration = Duration::from_secs(2);
/// Twice the latest that a call can land: after the longest SIGSTOP and the longest hold.
pub const JUJU_SETTLE: Duration = Duration::from_secs(14);

pub struct Fleet {
    /// None while it is dead. Before the installation, so that they end before their folder goes.
    replicas: Vec<RefCell<Option<Process>>>,
    pub installation: Installation,
    starts: Cell<usize>,
    http: reqwest::Client,
    /// For the soak's own reads, and for calls that claim nothing.
    pub token: String,
}

/// Its status is zero if the connection broke.
#[derive(Default)]
pub struct Answer {
    pub status: u16,
    pub text: String,
}

impl Answer {
    pub fn json(&self) -> Value {
        self.text.parse().unwrap_or_default()
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.status, self.json()["code"].as_str()) {
            (0, _) => write!(f, "none"),
            (status, None) => write!(f, "{status}"),
            (status, Some(code)) => write!(f, "{status} {code}"),
        }
    }
}

impl Fleet {
    pub async fn start(engine: Engine, estate: &Estate) -> Self {
        let settings = format!(
            "juju.timeout = '{JUJU_TIMEOUT:?}'\njuju.settle = '{JUJU_SETTLE:?}'\ndrift.interval = '20s'"
        );
        let names = CONTROLLERS.into_iter().map(|(name, _)| name);
        let controllers = Vec::from_iter(names.zip(&estate.controllers));
        let installation =
            Installation::new(THIS_BUILD.as_ref(), engine, &settings, &controllers).await;
        let replicas = if engine == Engine::Postgres { 2 } else { 1 };
        let fleet = Self {
            replicas: (0..replicas).map(|_| RefCell::default()).collect(),
            token: installation.token("soak", "admin", &[]),
            installation,
            starts: Cell::default(),
            // No time-out: a request that was given up could still run, after its caller's next one.
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
        };
        for replica in 0..replicas {
            fleet.revive(replica).await;
        }
        fleet
    }

    /// The replica that signals are sent to.
    pub fn victim(&self) -> usize {
        self.replicas.len() - 1
    }

    pub fn kill(&self, replica: usize) {
        self.replicas[replica].take();
    }

    pub async fn revive(&self, replica: usize) {
        self.starts.update(|starts| starts + 1);
        let name = format!("replica-{replica}-start-{}", self.starts.get());
        let process = self.installation.serve(&name).await;
        self.replicas[replica].replace(Some(process));
    }

    pub fn signal(&self, replica: usize, name: &str) {
        let process = self.replicas[replica].borrow();
        process.as_ref().expect("it is alive").signal(name);
    }

    pub fn usage(&self, replica: usize) -> Option<Usage> {
        self.replicas[replica].borrow().as_ref().map(Process::usage)
    }

    pub fn has_one_ended_by_itself(&self) -> bool {
        let mut replicas = self.replicas.iter().map(RefCell::borrow_mut);
        replicas.any(|mut process| process.as_mut().is_some_and(Process::has_ended))
    }

    pub fn any_replica(&self) -> usize {
        fastrand::usize(..self.replicas.len())
    }

    pub async fn send(
        &self,
        replica: usize,
        token: &str,
        (method, path, body): (Method, &str, &Value),
    ) -> Answer {
        let url = |process: &Process| format!("{}{path}", process.base);
        let Some(url) = self.replicas[replica].borrow().as_ref().map(url) else {
            return Answer::default();
        };
        let mut request = self.http.request(method, url).bearer_auth(token);
        if !body.is_null() {
            request = request.json(body);
        }
        let answer = async {
            let response = request.send().await?;
            let (status, text) = (response.status().as_u16(), response.text().await?);
            reqwest::Result::Ok(Answer { status, text })
        };
        answer.await.unwrap_or_default()
    }

    /// From the first replica.
    pub async fn get(&self, path: &str) -> Answer {
        let call = (Method::GET, path, &Value::Null);
        self.send(0, &self.token, call).await
    }

    pub async fn gauge(&self, name: &str) -> Option<f64> {
        let text = self.get("/metrics").await.text;
        let mut samples = text.lines().filter_map(|line| line.split_once(' '));
        samples.find(|(found, _)| *found == name)?.1.parse().ok()
    }
}
