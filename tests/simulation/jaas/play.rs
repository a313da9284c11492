//! Playing one history on JAAS against a real gateway.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use chrono::{DateTime, Utc};
use juju_access_gateway::harness::{Clock, Config, Gateway};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::history::*;
use super::oracle::{Allowed, Oracle, Verdict};
use crate::http::{Page, Reply, access_at};
use crate::oracle::MARGIN;
use crate::support::{Client, Database, Fault, SECRET, Simulator};

const SETTLE: u64 = 3600;
/// Past the longest wait between retries.
const BETWEEN_JOBS: u64 = 31;

pub struct Stage {
    base: Arc<Mutex<String>>,
    callers: [Client; 2],
}

struct Play<'a> {
    stage: &'a Stage,
    config: Config,
    clock: Clock,
    gateway: Option<Gateway>,
    jaas: Simulator,
    oracle: Arc<Mutex<Oracle>>,
    rests: Vec<(DateTime<Utc>, Allowed)>,
}

impl Stage {
    pub fn new() -> Self {
        let base = Arc::new(Mutex::new(String::new()));
        let anonymous = Client::shared(base.clone());
        let callers = CALLERS.map(|name| anonymous.named(name, "admin"));
        Self { base, callers }
    }

    pub async fn play(&mut self, history: &History) -> Verdict {
        let (folder, oracle) = (TempDir::new().unwrap(), Oracle::new(history).await);
        let (database, jaas) = (Database::create(folder.path()).await, oracle.jaas.clone());
        let settings = format!(
            "listen = '127.0.0.1:0'\ndatabase = '{}'\ndrift.repair = {}\nauth.local.secret = '{SECRET}'\n\
             juju.timeout = '5s'\njuju.settle = '{SETTLE}s'\n{}",
            database.url,
            history.repair,
            jaas.settings("prod")
        );
        let mut play = Play {
            stage: self,
            config: Config::parse(&settings, folder.path()).unwrap(),
            clock: Clock::default(),
            gateway: None,
            oracle: Arc::new(Mutex::new(oracle)),
            jaas,
            rests: Vec::new(),
        };
        let observer = Arc::downgrade(&play.oracle);
        play.jaas.on_relation(move |change| {
            observer
                .upgrade()
                .into_iter()
                .for_each(|oracle| oracle.lock().unwrap().see(change));
        });
        play.start_gateway().await;
        for step in &history.steps {
            match step {
                Step::Event(event) => play.happen(*event),
                Step::Work(work, mishaps) => play.work(work, mishaps).await,
                Step::Rest => play.rest().await,
            }
        }
        play.wind_up().await;
        play.gateway.take().unwrap().stop().await;
        std::mem::take(&mut play.oracle().verdict)
    }
}

/// The simulator tells the oracle of a late call, so the oracle must not be locked meanwhile.
fn happen(oracle: &Mutex<Oracle>, jaas: &Simulator, event: Event) {
    oracle.lock().unwrap().happen(event);
    if matches!(event, Event::LandLate) {
        jaas.release_held();
        oracle.lock().unwrap().is_landing_late = false;
    }
}

impl Play<'_> {
    fn oracle(&self) -> MutexGuard<'_, Oracle> {
        self.oracle.lock().unwrap()
    }

    fn happen(&self, event: Event) {
        happen(&self.oracle, &self.jaas, event);
    }

    async fn start_gateway(&mut self) {
        let gateway = Gateway::start(&self.config, self.clock.clone())
            .await
            .unwrap();
        *self.stage.base.lock().unwrap() = format!("http://{}", gateway.address());
        self.gateway = Some(gateway);
    }

    async fn list<T: DeserializeOwned>(&self, route: &str) -> Vec<T> {
        let answer = self.stage.callers[0].get(route).await;
        let page: Page<T> = serde_json::from_value(answer.ok()).unwrap();
        assert!(page.next_cursor.is_none(), "{route} outgrew one page");
        page.items
    }

    async fn work(&mut self, work: &Work, mishaps: &[Mishap]) {
        let gateway = self.gateway.as_ref().unwrap();
        let kill_switch = gateway.kill_switch();
        self.oracle().begin(work);
        let (oracle, jaas, crash) = (self.oracle.clone(), self.jaas.clone(), kill_switch.clone());
        let (mishaps, mut counts) = (mishaps.to_vec(), [0, 0]);
        self.jaas.set_hook(move |call| {
            if call.is_login() {
                return Fault::None;
            }
            let is_due = |one: &&Mishap| {
                counts[usize::from(one.is_at_write)] == one.number
                    && (call.is_write() || !one.is_at_write)
            };
            let mishap = mishaps.iter().find(is_due);
            counts = [counts[0] + 1, counts[1] + usize::from(call.is_write())];
            oracle.lock().unwrap().hear(call, mishap);
            let Some(mishap) = mishap else {
                return Fault::None;
            };
            mishap
                .event
                .into_iter()
                .for_each(|event| happen(&oracle, &jaas, event));
            if mishap.is_crash {
                crash.cancel();
            }
            mishap.fault.clone()
        });
        let mut reply = Reply::default();
        match work {
            Work::Request(request) => reply = self.send(request).await,
            Work::Jobs { after_seconds } => {
                self.clock.advance(Duration::from_secs(*after_seconds));
                kill_switch.run_until_cancelled(gateway.work_once()).await;
            }
            Work::Scan => _ = kill_switch.run_until_cancelled(gateway.scan_once()).await,
        }
        if kill_switch.is_cancelled() {
            reply = Reply::default();
            self.gateway.take().unwrap().stop().await;
            self.jaas.drop_connections();
            self.start_gateway().await;
        }
        self.jaas.clear_hook();
        let listed = self.list("/v1/grants?limit=1000").await;
        self.oracle().end(work, &reply, &listed);
    }

    async fn send(&self, request: &Request) -> Reply {
        let (method, path, body) = request.encode();
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        let Ok(answer) = self.stage.callers[request.caller]
            .attempt(method, &path, body)
            .await
        else {
            return Reply::default();
        };
        Reply {
            status: answer.status,
            ..serde_json::from_value(answer.json).unwrap_or_default()
        }
    }

    async fn rest(&mut self) {
        self.happen(Event::Up);
        self.happen(Event::LandLate);
        for after_seconds in [BETWEEN_JOBS, BETWEEN_JOBS, SETTLE + BETWEEN_JOBS] {
            self.work(&Work::Jobs { after_seconds }, &[]).await;
        }
        self.work(&Work::Scan, &[]).await;
        self.work(
            &Work::Jobs {
                after_seconds: BETWEEN_JOBS,
            },
            &[],
        )
        .await;
        self.judge_rest();
    }

    fn judge_rest(&mut self) {
        self.oracle().judge_rest();
        self.clock.advance(MARGIN);
        let allowed = self.oracle().allowed();
        self.rests.push((self.clock.now(), allowed));
        self.clock.advance(MARGIN);
    }

    /// Releases every claim, so that whatever the gateway has got wrong shows.
    async fn wind_up(&mut self) {
        self.rest().await;
        let releases = self.oracle().releases_of_every_claim();
        for release in releases {
            self.work(&Work::Request(release), &[]).await;
        }
        self.judge_rest();
        let trail = self.list("/v1/audit?limit=1000").await;
        self.oracle().judge_audit_trail(&trail);
        for (rest, (moment, allowed)) in self.rests.iter().enumerate() {
            let rows = self.list(&access_at(*moment)).await;
            self.oracle().judge_access(rest, allowed, &rows);
        }
    }
}
