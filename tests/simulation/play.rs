//! Playing one history against a real gateway.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use juju_access_gateway::harness::{Clock, Config, Gateway};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::estate::Estate;
use super::history::*;
use super::http::{Page, Reply, access_at, encode};
use super::oracle::{Oracle, SETTLE, TIMEOUT, Verdict};
use super::wire::Wire;
use crate::support::{Client, Database, SECRET};

/// What one thread keeps from one history to the next.
pub struct Stage {
    base: Arc<Mutex<String>>,
    callers: [Client; 4],
    /// An empty SQLite ledger, already migrated.
    blank_ledger: Option<Vec<u8>>,
}

struct Play<'a> {
    stage: &'a Stage,
    config: Config,
    clock: Clock,
    gateway: Option<Gateway>,
    wire: Arc<Mutex<Wire>>,
}

impl Stage {
    pub fn new() -> Self {
        let base = Arc::new(Mutex::new(String::new()));
        let anonymous = Client::shared(base.clone());
        let role = |caller: Caller| if caller.is_admin() { "admin" } else { "writer" };
        Self {
            callers: Caller::ALL.map(|caller| anonymous.named(caller.subject(), role(caller))),
            base,
            blank_ledger: None,
        }
    }

    pub async fn play(&mut self, history: &History) -> Verdict {
        let (folder, estate) = (TempDir::new().unwrap(), Estate::new(history.releases).await);
        let database = Database::create(folder.path()).await;
        let tables = Controller::BOTH.map(|at| estate.juju(at).settings(at.name()));
        let settings = format!(
            "listen = '127.0.0.1:0'\ndatabase = '{}'\ndrift.repair = {}\nauth.local.secret = '{SECRET}'\n\
             juju.timeout = '{}s'\njuju.settle = '{}s'\n{}",
            database.url,
            history.repair,
            TIMEOUT.as_secs(),
            SETTLE.as_secs(),
            tables.concat()
        );
        let (config, clock) = (
            Config::parse(&settings, folder.path()).unwrap(),
            Clock::default(),
        );
        let ledger = folder.path().join("gateway.db");
        match &self.blank_ledger {
            _ if database.is_postgres() => {}
            Some(blank) => std::fs::write(ledger, blank).unwrap(),
            None => {
                let gateway = Gateway::start(&config, clock.clone()).await.unwrap();
                gateway.stop().await;
                self.blank_ledger = Some(std::fs::read(ledger).unwrap());
            }
        }
        let mut play = Play {
            stage: self,
            wire: Wire::connect(Oracle::new(estate, clock.clone())),
            config,
            clock,
            gateway: None,
        };
        play.start_gateway().await;
        for step in &history.steps {
            play.step(step).await;
        }
        play.wind_up().await;
        play.gateway.take().unwrap().stop().await;
        let mut wire = play.wire();
        wire.disconnect();
        std::mem::take(&mut wire.oracle.verdict)
    }
}

impl Play<'_> {
    fn wire(&self) -> MutexGuard<'_, Wire> {
        self.wire.lock().unwrap()
    }

    async fn start_gateway(&mut self) {
        let gateway = Gateway::start(&self.config, self.clock.clone())
            .await
            .unwrap();
        *self.stage.base.lock().unwrap() = format!("http://{}", gateway.address());
        self.gateway = Some(gateway);
    }

    async fn list<T: DeserializeOwned>(&self, route: &str) -> Vec<T> {
        let request = self.stage.callers[Caller::Ops as usize].request("GET", route);
        let page: Page<T> = request.send().await.unwrap().json().await.unwrap();
        assert!(page.next_cursor.is_none(), "{route} outgrew one page");
        page.items
    }

    async fn step(&mut self, step: &Step) {
        self.wire().oracle.log(step.to_string());
        match step {
            Step::Event(event) => self.wire().happen(*event),
            Step::Work(work, mishaps) => self.work(work, mishaps).await,
            Step::Rest => self.rest(BETWEEN_JOBS).await,
        }
    }

    async fn work(&mut self, work: &Work, mishaps: &[Mishap]) {
        let (gateway, began) = (self.gateway.as_ref().unwrap(), Instant::now());
        let kill_switch = gateway.kill_switch();
        if let Work::Jobs { after_seconds } = work {
            self.clock.advance(Duration::from_secs(*after_seconds));
        }
        self.wire().arm(mishaps, kill_switch.clone());
        self.wire().oracle.begin(work);
        let (mut reply, mut has_scanned) = (Reply::default(), false);
        match work {
            Work::Request(request) => reply = self.send(request).await,
            Work::Jobs { .. } => _ = kill_switch.run_until_cancelled(gateway.work_once()).await,
            Work::Scan => {
                let scan = kill_switch.run_until_cancelled(gateway.scan_once()).await;
                has_scanned = matches!(scan, Some(Ok(())));
            }
        }
        if began.elapsed() >= TIMEOUT {
            self.wire().oracle.note_time_out();
        }
        if kill_switch.is_cancelled() {
            reply = Reply::default();
            self.restart_gateway().await;
        }
        self.wire().disarm();
        if matches!(work, Work::Jobs { .. }) && self.wire().end_if_idle() {
            return;
        }
        let listed = self.list("/v1/grants?limit=1000").await;
        self.wire().oracle.end(work, &reply, &listed, has_scanned);
    }

    async fn restart_gateway(&mut self) {
        self.gateway.take().unwrap().stop().await;
        self.start_gateway().await;
        for controller in Controller::BOTH {
            self.wire()
                .oracle
                .estate
                .juju(controller)
                .drop_connections();
        }
    }

    async fn send(&self, request: &Request) -> Reply {
        let as_listed = request.has(RequestOption::ListedAddress);
        let (method, path, body) =
            encode(request, |site| self.wire().oracle.address(site, as_listed));
        let client = &self.stage.callers[request.caller as usize];
        let Ok(answer) = client.attempt(method, &path, body.to_string()).await else {
            return Reply::default();
        };
        Reply {
            status: answer.status,
            ..serde_json::from_value(answer.json).unwrap_or_default()
        }
    }

    /// One piece of work can uncover another, so the jobs get a few turns while anything is amiss.
    async fn rest(&mut self, first_wait: u64) {
        if self.wire().oracle.take_need_for_scan() {
            self.work(&Work::Scan, &[]).await;
        }
        for after_seconds in [first_wait, BETWEEN_JOBS, BETWEEN_JOBS] {
            self.work(&Work::Jobs { after_seconds }, &[]).await;
            if self.wire().oracle.is_all_in_place() {
                break;
            }
        }
        self.wire().oracle.judge_rest();
    }

    /// Heals Juju and releases every claim, so that whatever the gateway has got wrong shows.
    async fn wind_up(&mut self) {
        self.wire().oracle.log("(winding up)".into());
        let remedies = self.wire().oracle.estate.remedies();
        for remedy in remedies {
            self.wire().happen(remedy);
        }
        self.rest(BETWEEN_JOBS).await;
        let releases = self.wire().oracle.releases_of_every_claim();
        for release in releases {
            self.step(&Step::Work(Work::Request(release), Vec::new()))
                .await;
        }
        self.rest(AN_HOUR).await;
        let trail = self.list("/v1/audit?limit=1000").await;
        self.wire().oracle.judge_audit_trail(&trail);
        self.ask_about_the_past().await;
    }

    /// After a last scan, which must bring the present up to date and leave the past as it was.
    async fn ask_about_the_past(&mut self) {
        self.step(&Step::Work(Work::Scan, Vec::new())).await;
        let (moments, mut answers) = (self.wire().oracle.moments(), Vec::new());
        for moment in moments {
            answers.push(self.list(&access_at(moment)).await);
        }
        self.wire().oracle.judge_access(&answers);
    }
}
