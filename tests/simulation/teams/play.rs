//! Playing one history of teams against a real gateway.

use std::collections::BTreeMap;
use std::time::Duration;

use super::history::*;
use super::oracle::{Bounds, Grant, Oracle, Reckoning};
use crate::mishap::{Mishap, recover};
use crate::run::{Verdict, name_of};
use crate::support::{Place, Setup, TestApp, Value, json};

pub struct Play {
    pub app: TestApp,
    oracle: Oracle,
    verdict: Verdict,
    /// Since the last rest, with how much of the grant's history came before it.
    bounds: BTreeMap<Grant, (Bounds, usize)>,
    /// Since the last rest, a set may have had to wait.
    has_waited: bool,
    /// The directory's IDs of its users, and of its group.
    pub people: BTreeMap<usize, String>,
    pub group: String,
    last_record: i64,
    /// Of the models that exist.
    uuids: BTreeMap<usize, String>,
}

pub async fn play(history: &History) -> Verdict {
    let mut play = Play::start(history).await;
    for step in history.steps.iter().chain([&Step::Settle, &Step::Rest]) {
        play.verdict.log.push(format!("{step:?}"));
        play.verdict.counted.push(name_of(step));
        play.step(step).await;
        if play.verdict.failure.is_some() {
            break;
        }
    }
    play.app.stop().await;
    play.verdict
}

impl Play {
    async fn start(history: &History) -> Self {
        let mut play = Self {
            app: Setup::new(history.dialect, "juju.timeout = '5s'")
                .await
                .start()
                .await,
            oracle: Oracle::default(),
            verdict: Verdict::default(),
            bounds: BTreeMap::new(),
            has_waited: false,
            people: BTreeMap::new(),
            group: String::new(),
            last_record: 0,
            uuids: BTreeMap::new(),
        };
        play.verdict.log.push(format!(
            "{:?}, with the models {:?} and by hand {:?}",
            history.dialect, history.models, history.outside
        ));
        if !play.app.juju.is_jaas() {
            play.app.juju.destroy(&Place::offer("alice/db.postgresql"));
            play.app.juju.destroy(&Place::model("alice/db"));
            play.app.juju.destroy(&Place::model("alice/web"));
            play.app.juju.add_user("frank");
        }
        history
            .models
            .iter()
            .for_each(|&model| play.make_model(model));
        for &(model, user, level) in &history.outside {
            play.app
                .juju
                .set_level(&play.place(model), &play.user(user), Some(LEVELS[level]));
            play.oracle.outside.insert((model, user), level);
        }
        let directory = play.app.anonymous.named("entra", "provisioner");
        let id = |made: Value| made["id"].as_str().unwrap().to_owned();
        for user in FIRST_EXTERNAL..USERS {
            let made = directory
                .post("/scim/v2/Users", json!({"userName": play.user(user)}))
                .await;
            play.people.insert(user, id(made.created()));
        }
        play.group = id(directory
            .post("/scim/v2/Groups", json!({"displayName": "Staff"}))
            .await
            .created());
        play.oracle.make_group(DIRECTORYS);
        play.app.scan().await;
        play.begin_stretch();
        play
    }

    fn grants(&self) -> Vec<Grant> {
        let models = self.oracle.models.keys();
        models
            .flat_map(|&model| (0..USERS).map(move |user| (model, user)))
            .collect()
    }

    fn moves(&self, (model, user): Grant) -> Vec<Level> {
        let moves = self.app.juju.history(&self.place(model), &self.user(user));
        moves
            .iter()
            .map(|level| level_of(level.as_deref()))
            .collect()
    }

    fn make_model(&mut self, model: usize) {
        let uuid = self.app.juju.add_model(
            &format!("{}{}", MODELS[model].0, self.domain()),
            MODELS[model].1,
        );
        self.uuids.insert(model, uuid);
        self.oracle.make_model(model);
        for grant in (0..USERS).map(|user| (model, user)) {
            self.bounds.insert(
                grant,
                (
                    Bounds::new(&self.oracle, grant, false),
                    self.moves(grant).len(),
                ),
            );
        }
    }

    fn begin_stretch(&mut self) {
        let bounds = |grant| {
            (
                grant,
                (
                    Bounds::new(&self.oracle, grant, true),
                    self.moves(grant).len(),
                ),
            )
        };
        self.bounds = self.grants().into_iter().map(bounds).collect();
        self.has_waited = false;
    }

    fn widen(&mut self, oracle: &Oracle) {
        for (&grant, (bounds, _)) in &mut self.bounds {
            bounds.widen(oracle, grant);
        }
    }

    fn fail(&mut self, grant: Grant, what: String) {
        let failure = format!("{} {what}", self.grant_id(grant));
        self.verdict.failure.get_or_insert(failure);
    }

    async fn step(&mut self, step: &Step) {
        match step {
            Step::Send(request, mishap) => {
                self.arrange(mishap);
                let status = self.send(request).await;
                recover(&mut self.app, &mut self.verdict).await;
                self.conclude(&[(request, status)]).await;
            }
            Step::Together(one, other) => {
                let statuses = tokio::join!(self.send(one), self.send(other));
                if statuses.1 / 100 == 2 {
                    let mut other_first = self.oracle.clone();
                    other_first.accept(other);
                    self.widen(&other_first);
                    self.oracle.doubt_revocations_as(&other_first);
                }
                self.conclude(&[(one, statuses.0), (other, statuses.1)])
                    .await;
            }
            Step::Jobs(mishap) => self.work(mishap, false).await,
            Step::Scan(mishap) => self.work(mishap, true).await,
            Step::MakeModel(model) if !self.oracle.models.contains_key(model) => {
                self.make_model(*model)
            }
            Step::DestroyModel(model) if self.oracle.models.contains_key(model) => {
                self.app.juju.destroy(&self.place(*model));
                self.oracle.destroy_model(*model);
                self.bounds.retain(|(on, _), _| on != model);
            }
            Step::RemakeUser(user) if !self.app.juju.is_jaas() => {
                self.rest(true).await;
                self.app.juju.remove_user(&self.user(*user));
                self.app.juju.add_user(&self.user(*user));
                self.oracle.remake_user(*user);
                self.begin_stretch();
                self.bounds
                    .iter_mut()
                    .filter(|((_, of), _)| of == user)
                    .for_each(|(&grant, (bounds, _))| {
                        *bounds = Bounds::new(&self.oracle, grant, false);
                    });
            }
            Step::MakeModel(_) | Step::DestroyModel(_) | Step::RemakeUser(_) => {}
            Step::Down => {
                self.app.juju.set_down(true);
                self.has_waited = true;
            }
            Step::Settle => self.rest(false).await,
            Step::Rest => self.rest(true).await,
        }
        for grant in self.grants() {
            let (bounds, before) = &self.bounds[&grant];
            let (range, moves) = (bounds.range(self.has_waited), self.moves(grant));
            if let Some(level) = moves[*before..].iter().find(|level| !range.contains(level)) {
                self.fail(
                    grant,
                    format!("was moved to {level}, outside {range:?}, in {moves:?}"),
                );
            }
        }
    }

    fn arrange(&mut self, mishap: &Option<Mishap>) {
        if let Some(mishap) = mishap {
            self.has_waited = true;
            mishap.arrange(&self.app, &mut self.verdict);
        }
    }

    async fn work(&mut self, mishap: &Option<Mishap>, is_scan: bool) {
        self.arrange(mishap);
        if !is_scan {
            self.app.clock.advance(Duration::from_secs(STEP));
            self.oracle.now += STEP;
            self.oracle.weaken_revocations(false);
            self.widen(&self.oracle.clone());
        }
        let gateway = self.app.gateway();
        let working = async {
            if is_scan {
                gateway.scan_once().await
            } else {
                gateway.work_once().await
            }
        };
        gateway.kill_switch().run_until_cancelled(working).await;
        recover(&mut self.app, &mut self.verdict).await;
        self.conclude(&[]).await;
    }

    async fn rest(&mut self, scans: bool) {
        self.app.juju.set_down(false);
        for is_scan in [false, false, scans, false] {
            self.work(&None, is_scan).await;
        }
        for grant @ (model, user) in self.grants() {
            let held = level_of(
                self.app
                    .juju
                    .level(&self.place(model), &self.user(user))
                    .as_deref(),
            );
            let [least, most] =
                [Reckoning::Least, Reckoning::Most].map(|one| self.oracle.level(grant, one));
            self.verdict.counted.push(
                if least == most {
                    "judged exactly"
                } else {
                    "judged between two levels"
                }
                .into(),
            );
            // Only a scan finds a new model, or tries a refused raise again.
            if held > most || (scans && held < least) {
                self.fail(
                    grant,
                    format!("is at {held}, and should be from {least} to {most}"),
                );
            }
        }
        if scans {
            self.work(&None, true).await;
            self.oracle.weaken_revocations(true);
            self.begin_stretch();
        }
    }

    /// The status, or 0 if no answer came.
    async fn send(&self, request: &Request) -> u16 {
        let (client, method, path, body) = self.encode(request);
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        client
            .attempt(method, &path, body)
            .await
            .map_or(0, |answer| answer.status)
    }

    /// The audit trail tells whether a request with no answer had committed, and whose claims an admin ended.
    async fn conclude(&mut self, sent: &[(&Request, u16)]) {
        let page = self
            .app
            .admin
            .get(&format!("/v1/audit?limit=1000&cursor={}", self.last_record))
            .await
            .ok();
        let records = page["items"].as_array().unwrap();
        self.last_record = records
            .last()
            .map_or(self.last_record, |last| last["id"].as_i64().unwrap());
        for &(request, status) in sent {
            self.verdict.log.push(format!("  answered {status}"));
            let has_record = |action| records.iter().any(|one| one["action"] == action);
            let is_committed = match (status, request) {
                (200..=299, _) => true,
                (0 | 500, Request::PutSet(..)) => has_record("set-declared"),
                (0 | 500, Request::DeleteSet(_)) => has_record("set-deleted"),
                // A group's change commits before Juju is called.
                (0 | 500, _) => true,
                _ => false,
            };
            if is_committed {
                self.verdict.counted.push(name_of(request));
                self.oracle.accept(request);
                self.widen(&self.oracle.clone());
            }
            let is_directorys = matches!(
                request,
                Request::Activate(..) | Request::Join(DIRECTORYS, ..) | Request::Unblock(_)
            );
            self.has_waited |= is_directorys;
        }
        for record in records
            .iter()
            .filter(|one| one["action"] == "revoked" || one["action"] == "offboarded")
        {
            let set = (0..SETS)
                .find(|set| record["set"] == format!("set-{set}") && !record["access"].is_null());
            let grant = self
                .grants()
                .into_iter()
                .find(|&grant| record["grant_id"] == self.grant_id(grant));
            if let Some((set, grant)) = set.zip(grant).filter(|_| self.is_live(record)) {
                self.oracle
                    .overrule(set, grant, record["action"] == "revoked");
            }
        }
        self.oracle.weaken_revocations(false);
        self.widen(&self.oracle.clone());
    }

    fn is_live(&self, record: &Value) -> bool {
        self.uuids
            .values()
            .any(|uuid| record["target_uuid"] == *uuid)
    }
}
