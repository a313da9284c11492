//! A simulator in this process, and the gateway in a process of its own with its ledger on disk.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use juju_access_gateway::simulator::{Place, Simulator};
use reqwest::Method;
use serde_json::{Value, json};

use crate::bare::Account;
use crate::client::Client;
use crate::profile::Profile;
use crate::support::installation::{Engine, Installation, THIS_BUILD};
use crate::support::process::Process;
use crate::support::usage::Usage;

/// Later than any row ends, so that only the first drift scan runs.
const NO_SECOND_SCAN: &str = "drift.interval = '1d'";

pub const SPREAD: &str = "/v1/users/user0/grants";

pub struct Setup<'a> {
    pub profile: Profile,
    /// How many of user0, user1 and so on.
    pub users: usize,
    pub settings: String,
    pub engine: Engine,
    pub program: PathBuf,
    /// A second controller, named `far`.
    pub far: Option<&'a Simulator>,
}

pub struct Rig {
    pub juju: Simulator,
    profile: Profile,
    controllers: usize,
    gateway: Option<Process>,
    pub installation: Installation,
    /// With the admin role.
    pub client: Client,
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

/// The body for [`SPREAD`].
pub fn spread_over(models: &[Model]) -> Value {
    let targets = Vec::from_iter(models.iter().map(|model| &model.id));
    match models {
        [] => json!({"bindings": []}),
        _ => json!({"bindings": [{"targets": targets, "access": "read"}]}),
    }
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

/// Whether this came true in time.
pub async fn comes_true(seconds: u64, condition: impl AsyncFn() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    while !condition().await {
        if Instant::now() > deadline {
            return false;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    true
}

impl Setup<'_> {
    /// This build, on the engine that `LEDGER` names.
    pub fn new(users: usize) -> Self {
        let named = |name: String| clap::ValueEnum::from_str(&name, true);
        let engine = std::env::var("LEDGER").map_or(Ok(Engine::Sqlite), named);
        Self {
            profile: Profile::Invented,
            users,
            settings: NO_SECOND_SCAN.into(),
            engine: engine.expect("LEDGER is sqlite or postgres"),
            program: THIS_BUILD.into(),
            far: None,
        }
    }

    pub fn juju_timeout(mut self, seconds: u64) -> Self {
        self.settings += &format!("\njuju.timeout = '{seconds}s'");
        self
    }

    /// With no models yet. Calls are free until [`Rig::charge`].
    pub async fn build(self) -> Rig {
        let juju = self.profile.simulator().await;
        juju.record_calls(false);
        for user in names("user", self.users) {
            juju.add_user(&user);
        }
        let mut controllers = vec![("prod", &juju)];
        controllers.extend(self.far.map(|far| ("far", far)));
        let installation =
            Installation::new(&self.program, self.engine, &self.settings, &controllers).await;
        Rig {
            controllers: controllers.len(),
            juju,
            profile: self.profile,
            gateway: None,
            client: Client::new(installation.token("bench", "admin", &[])),
            installation,
        }
    }
}

impl Rig {
    pub async fn new(profile: Profile, users: usize) -> Self {
        Self::with_settings(profile, users, NO_SECOND_SCAN).await
    }

    pub async fn with_settings(profile: Profile, users: usize, settings: &str) -> Self {
        let setup = Setup {
            profile,
            settings: settings.into(),
            ..Setup::new(users)
        };
        setup.build().await
    }

    pub fn charge(&self) {
        self.profile.apply(&self.juju);
    }

    /// How the peers log in.
    pub fn account(&self) -> Account {
        Account::of(&self.juju)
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

    /// On how many of these models the user has this level, on the controller's own record.
    pub fn models_where(&self, models: &[Model], user: &str, level: Option<&str>) -> usize {
        let holds = |model: &&Model| self.juju.level(&model.place, user).as_deref() == level;
        models.iter().filter(holds).count()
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
        self.kill();
        let mut gateway = self.installation.serve("gateway").await;
        gateway
            .logged("the drift scan is done", self.controllers)
            .await;
        let log = gateway.log();
        assert!(!log.contains("error"), "{log}");
        self.client.base.clone_from(&gateway.base);
        self.gateway = Some(gateway);
    }

    pub fn kill(&mut self) {
        self.gateway = None;
    }

    fn usage(&self) -> Usage {
        self.gateway.as_ref().unwrap().usage()
    }

    /// A figure of the gateway's process, such as `VmRSS`, in MiB.
    pub fn memory(&self, figure: &str) -> f64 {
        self.usage().memory(figure)
    }

    pub fn cpu_seconds(&self) -> f64 {
        self.usage().cpu_seconds()
    }

    /// A reader whose token has so many patterns. Only the last covers anything: this target.
    pub fn narrowed_reader(&self, patterns: usize, target: &str) -> Client {
        let others = (1..patterns).map(|n| format!("model~*~team{n}~*"));
        let patterns = Vec::from_iter(others.chain([target.to_owned()]));
        let mut client = Client::new(self.installation.token("reader", "reader", &patterns));
        client.base.clone_from(&self.client.base);
        client
    }

    /// The status and the whole answer.
    pub async fn attempt(&self, method: Method, path: &str, body: &Value) -> (u16, String) {
        self.client.attempt(method, path, body).await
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

    /// Makes these models the only ones that user0 reads, in one request.
    pub async fn spread(&self, models: &[Model]) {
        self.call(Method::PUT, SPREAD, &spread_over(models)).await;
        assert_eq!(
            self.models_where(models, "user0", Some("read")),
            models.len()
        );
    }

    /// Whether user0 comes to have nothing on any of them in time.
    pub async fn is_lowered_within(&self, seconds: u64, models: &[Model]) -> bool {
        let has_nothing = |model: &Model| self.juju.level(&model.place, "user0").is_none();
        comes_true(seconds, async || models.iter().rev().all(has_nothing)).await
    }
}
