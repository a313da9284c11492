//! One harness for every test: a gateway, its ledger, a simulated controller and ready-made callers.

pub mod cases;
mod client;
mod database;
mod process;

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub use client::{Answer, Client, token};
pub use database::Database;
use juju_access_gateway::harness::{Clock, Config, Gateway};
pub use juju_access_gateway::simulator::{Dialect, Fault, Place, Simulator, USERNAME};
pub use process::{Process, command, output};
pub use serde_json::{Value, json};
use tempfile::TempDir;

pub const SECRET: &str = "a secret of thirty-two bytes or more";

pub const WEB: &str = "/v1/targets/model~prod~alice~web";
pub const WEB_POLICY: &str = "/v1/targets/model~prod~alice~web/policy";
pub const BOB_ON_WEB: &str = "/v1/grants/model~prod~alice~web~bob";
pub const OFFER_POLICY: &str = "/v1/targets/offer~prod~alice~db~postgresql/policy";
pub const BOB_ON_OFFER: &str = "/v1/grants/offer~prod~alice~db~postgresql~bob";

pub fn web() -> Place {
    Place::model("alice/web")
}

pub fn offer() -> Place {
    Place::offer("alice/db.postgresql")
}

/// Makes two tests of each `async fn name(app: TestApp)`, one for Juju 3.6 and one for Juju 4.
macro_rules! on_both_dialects {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use crate::support::{Dialect, TestApp};

            #[tokio::test]
            async fn juju_3() {
                super::$name(TestApp::start(Dialect::Juju36).await).await;
            }

            #[tokio::test]
            async fn juju_4() {
                super::$name(TestApp::start(Dialect::Juju4).await).await;
            }
        }
    )+};
}

/// Has the users alice, bob, carol and dave, the models alice/web and alice/db, and an offer. JAAS
/// has none of these, since names with no domain are of no use there.
pub async fn furnished(dialect: Dialect) -> Simulator {
    let juju = Simulator::start(dialect).await.unwrap();
    if juju.is_jaas() {
        return juju;
    }
    for user in ["bob", "carol", "dave"] {
        juju.add_user(user);
    }
    juju.add_model("alice", "web");
    juju.add_model("alice", "db");
    juju.add_offer("alice/db.postgresql");
    juju
}

/// A gateway's files, before it runs.
pub struct Setup {
    pub juju: Simulator,
    pub folder: TempDir,
    pub database: Database,
    /// TOML, ending in the table of the controller `prod`.
    pub settings: String,
}

impl Setup {
    /// `settings` is TOML that goes after the top-level keys.
    pub async fn new(dialect: Dialect, settings: &str) -> Self {
        let (juju, folder) = (furnished(dialect).await, tempfile::tempdir().unwrap());
        let database = Database::create(folder.path()).await;
        let settings = format!(
            "listen = '127.0.0.1:0'\ndatabase = '{}'\n{settings}\n[auth.local]\nsecret = '{SECRET}'\n{}",
            database.url,
            juju.settings("prod")
        );
        Self {
            juju,
            folder,
            database,
            settings,
        }
    }

    pub fn edit(&mut self, from: &str, to: &str) {
        assert!(self.settings.contains(from), "no {from} in the settings");
        self.settings = self.settings.replace(from, to);
    }

    pub async fn start(self) -> TestApp {
        let (clock, base) = (Clock::default(), Arc::new(Mutex::new(String::new())));
        let anonymous = Client::shared(base.clone());
        let mut app = TestApp {
            juju: self.juju.clone(),
            portal: anonymous.named("portal", "writer"),
            script: anonymous.named("script", "writer"),
            admin: anonymous.named("ops", "admin"),
            anonymous,
            setup: self,
            gateway: None,
            clock,
            base,
        };
        app.restart().await;
        app
    }
}

/// Its jobs run only when a test calls them.
pub struct TestApp {
    pub juju: Simulator,
    /// Two writers, each a manager of its own.
    pub portal: Client,
    pub script: Client,
    pub admin: Client,
    pub anonymous: Client,
    pub setup: Setup,
    pub clock: Clock,
    gateway: Option<Gateway>,
    base: Arc<Mutex<String>>,
}

impl TestApp {
    pub async fn start(dialect: Dialect) -> Self {
        Self::with(dialect, "").await
    }

    pub async fn with(dialect: Dialect, settings: &str) -> Self {
        Setup::new(dialect, settings).await.start().await
    }

    pub fn gateway(&self) -> &Gateway {
        self.gateway.as_ref().unwrap()
    }

    pub async fn stop(&mut self) {
        if let Some(gateway) = self.gateway.take() {
            gateway.stop().await;
        }
    }

    /// One more on this ledger and clock, which the app neither calls nor stops.
    pub async fn start_gateway(&self) -> Gateway {
        let config = Config::parse(&self.setup.settings, self.setup.folder.path()).unwrap();
        Gateway::start(&config, self.clock.clone()).await.unwrap()
    }

    /// Starts again on the same ledger, with the settings as they now are.
    pub async fn restart(&mut self) {
        self.stop().await;
        let gateway = self.start_gateway().await;
        *self.base.lock().unwrap() = format!("http://{}", gateway.address());
        self.gateway = Some(gateway);
    }

    /// Adds a second controller, `edge`, furnished with nothing.
    pub async fn add_edge(&mut self, dialect: Dialect) -> Simulator {
        let edge = Simulator::start(dialect).await.unwrap();
        self.setup.settings += &edge.settings("edge");
        self.restart().await;
        edge
    }

    /// Moves the clock on, and does the work that is then due.
    pub async fn after(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
        self.gateway().work_once().await.unwrap();
    }

    pub async fn scan(&self) {
        self.gateway().scan_once().await.unwrap();
    }

    pub async fn is_juju4(&self) -> bool {
        let controllers = self.admin.get("/v1/controllers").await.ok();
        let mut items = controllers["items"].as_array().unwrap().iter();
        let prod = items.find(|one| one["name"] == "prod").unwrap();
        prod["version"].as_str().unwrap().starts_with('4')
    }

    /// What the controller holds, with `-` for nothing.
    pub fn level(&self, place: &Place, user: &str) -> String {
        self.juju.level(place, user).unwrap_or("-".into())
    }

    /// Each level that the gateway moved the user to, as in `write read -`.
    pub fn history(&self, place: &Place, user: &str) -> String {
        let history = self.juju.history(place, user);
        Vec::from_iter(history.iter().map(|level| level.as_deref().unwrap_or("-"))).join(" ")
    }

    /// The actions of the audit records that match the query, oldest first.
    pub async fn actions(&self, query: &str) -> String {
        let page = self.admin.get(&format!("/v1/audit?{query}")).await.ok();
        column(&page["items"], "action")
    }
}

/// With `TEST_FRAMES` naming a folder, keeps the client's requests for checking against Juju's schemas.
impl Drop for TestApp {
    fn drop(&mut self) {
        let Some(folder) = std::env::var_os("TEST_FRAMES").filter(|_| !self.juju.is_jaas()) else {
            return;
        };
        let mut log = tempfile::NamedTempFile::new_in(folder).unwrap();
        log.disable_cleanup(true);
        for call in self.juju.calls() {
            let (facade, version, method) = (call.facade, call.version, call.method);
            let line = json!({"facade": facade, "version": version, "method": method, "params": call.params});
            log.write_all(format!("{line}\n").as_bytes()).unwrap();
        }
    }
}

/// One field of each item, joined by spaces, with `-` for null.
pub fn column(items: &Value, field: &str) -> String {
    let items = items
        .as_array()
        .unwrap_or_else(|| panic!("{items} is no list"));
    Vec::from_iter(items.iter().map(|item| item[field].as_str().unwrap_or("-"))).join(" ")
}

pub fn refusing(indexes: &[usize], code: &str) -> Fault {
    Fault::RefuseItems {
        indexes: indexes.to_vec(),
        message: "not today".into(),
        code: code.into(),
    }
}

pub fn access(level: &str) -> Value {
    json!({"access": level})
}

/// A policy's body, from levels and their users: `[("read", "bob carol")]`.
pub fn policy(bindings: &[(&str, &str)]) -> Value {
    let binding = |(level, users): &(&str, &str)| json!({"access": level, "users": Vec::from_iter(users.split(' '))});
    json!({"bindings": Value::from_iter(bindings.iter().map(binding))})
}

/// Waits for a condition, far longer than it should take.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds().await {
        assert!(Instant::now() < deadline, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
