//! A simulator in this process, and the gateway in a process of its own with its ledger on disk.

use std::fs::File;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use juju_access_gateway::simulator::{Place, Simulator, USERNAME};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::bare::Account;
use crate::profile::Profile;

const PROGRAM: &str = env!("CARGO_BIN_EXE_juju-access-gateway");
/// Later than any row ends, so that only the first drift scan runs.
const NO_SECOND_SCAN: &str = "drift.interval = '1d'";

pub struct Rig {
    pub juju: Simulator,
    profile: Profile,
    folder: TempDir,
    gateway: Option<Child>,
    http: reqwest::Client,
    base: String,
    token: String,
}

pub struct Model {
    /// The gateway's target ID.
    pub id: String,
    pub uuid: String,
    pub place: Place,
}

pub fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|n| format!("{prefix}{n}")).collect()
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub async fn milliseconds<T>(work: impl Future<Output = T>) -> f64 {
    let began = Instant::now();
    work.await;
    began.elapsed().as_secs_f64() * 1000.0
}

pub fn report(what: &str, figures: String, target: &str, met: bool) {
    println!(
        "{what}: {figures}\n    {}: {target}",
        if met { "met" } else { "MISSED" }
    );
}

impl Rig {
    /// With the users user0, user1 and so on, and no models yet. Calls are free until [`Rig::charge`].
    pub async fn new(profile: Profile, users: usize) -> Self {
        Self::with_settings(profile, users, NO_SECOND_SCAN).await
    }

    pub async fn with_settings(profile: Profile, users: usize, settings: &str) -> Self {
        let juju = Simulator::start_release(profile.release()).await.unwrap();
        juju.record_calls(false);
        names("user", users)
            .iter()
            .for_each(|user| juju.add_user(user));
        // Not the system's temporary folder, which may be in memory.
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (address, password, ca_cert) = (juju.address(), juju.password(), juju.ca_cert());
        let settings = format!(
            "{settings}\nlisten = '127.0.0.1:0'\nauth.local.secret = '{password}'\n[controllers.prod]\n\
             addresses = ['{address}']\nusername = '{USERNAME}'\npassword = '{password}'\nca_cert = '''{ca_cert}'''"
        );
        std::fs::write(folder.path().join("gateway.toml"), settings).unwrap();
        let mut rig = Self {
            juju,
            profile,
            folder,
            gateway: None,
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            base: String::new(),
            token: String::new(),
        };
        let token = rig
            .command()
            .args(["token", "--subject", "bench", "--role", "admin"])
            .output();
        rig.token = String::from_utf8(token.unwrap().stdout)
            .unwrap()
            .trim()
            .to_owned();
        rig
    }

    pub fn charge(&self) {
        self.profile.apply(&self.juju);
    }

    /// How the peers log in.
    pub fn account(&self) -> Account {
        Account {
            addresses: self.juju.address().to_string(),
            username: USERNAME.into(),
            password: self.juju.password(),
            ca_cert: Some(self.juju.ca_cert()),
        }
    }

    /// How many of these users have this level on the controller's own record.
    pub fn holding(&self, place: &Place, users: &[String], level: Option<&str>) -> usize {
        let holds = |user: &&String| self.juju.level(place, user).as_deref() == level;
        users.iter().filter(holds).count()
    }

    #[track_caller]
    pub fn require_readers(&self, model: &Model, users: &[String]) {
        let readers = self.holding(&model.place, users, Some("read"));
        assert_eq!(readers, users.len(), "readers of {}", model.id);
    }

    fn command(&self) -> Command {
        let mut command = Command::new(PROGRAM);
        command
            .arg("--config")
            .arg(self.folder.path().join("gateway.toml"));
        command
    }

    /// Adds admin/PREFIX0 and so on.
    pub fn models(&self, prefix: &str, count: usize) -> Vec<Model> {
        let add = |name: String| Model {
            id: format!("model~prod~admin~{name}"),
            uuid: self.juju.add_model("admin", &name),
            place: Place::model(&format!("admin/{name}")),
        };
        names(prefix, count).into_iter().map(add).collect()
    }

    /// Starts the gateway, or starts it again, and waits for its first drift scan to end.
    pub async fn start(&mut self) {
        self.stop();
        let log = self.folder.path().join("log");
        self.gateway = Some(
            self.command()
                .arg("serve")
                .stderr(File::create(&log).unwrap())
                .spawn()
                .unwrap(),
        );
        loop {
            tokio::time::sleep(Duration::from_millis(50)).await;
            let log = std::fs::read_to_string(&log).unwrap();
            assert!(!log.contains("error"), "{log}");
            if log.contains("the drift scan is done") {
                let mut lines = log.lines().filter_map(|line| line.parse::<Value>().ok());
                if let Some(line) = lines.find(|line| line["message"] == "listening") {
                    self.base = format!("http://{}", line["address"].as_str().unwrap());
                    return;
                }
            }
        }
    }

    fn stop(&mut self) {
        if let Some(mut gateway) = self.gateway.take() {
            gateway.kill().and_then(|()| gateway.wait()).unwrap();
        }
    }

    /// A figure of the gateway's process, such as `VmRSS`, in MiB.
    pub fn memory(&self, figure: &str) -> f64 {
        let status = std::fs::read_to_string(format!(
            "/proc/{}/status",
            self.gateway.as_ref().unwrap().id()
        ))
        .unwrap();
        let line = status
            .lines()
            .find(|line| line.starts_with(figure))
            .unwrap();
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<f64>()
            .unwrap()
            / 1024.0
    }

    /// The status and the whole answer.
    pub async fn attempt(&self, method: Method, path: &str, body: &Value) -> (u16, String) {
        let mut request = self
            .http
            .request(method.clone(), format!("{}{path}", self.base));
        if method != Method::GET && method != Method::DELETE {
            request = request.json(body);
        }
        let answer = request.bearer_auth(&self.token).send().await.unwrap();
        (answer.status().as_u16(), answer.text().await.unwrap())
    }

    /// The whole answer, which must say that the work is done.
    pub async fn call(&self, method: Method, path: &str, body: &Value) -> String {
        let (status, text) = self.attempt(method, path, body).await;
        assert!(status <= 201, "{path}: {status} {text:.300}");
        text
    }

    /// A scan may have used a connection of its own, and left the one for requests unopened.
    pub async fn warm_up(&self) {
        let path = "/v1/targets/model~prod~admin~controller";
        self.call(Method::GET, path, &Value::Null).await;
    }

    pub async fn grant(&self, target: &str, user: &str) {
        self.call(
            Method::PUT,
            &format!("/v1/grants/{target}~{user}"),
            &json!({"access": "read"}),
        )
        .await;
    }

    pub async fn policy(&self, target: &str, users: &[String]) {
        let body = json!({"bindings": [{"access": "read", "users": users}]});
        self.call(Method::PUT, &format!("/v1/targets/{target}/policy"), &body)
            .await;
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.stop();
    }
}
