//! Playing one history of requests against a real gateway.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use juju_access_gateway::harness::Gateway;

use super::history::*;
use super::oracle::{Judgement, Oracle, Sent, grants};
use super::wire::settings;
use crate::mishap::{Mishap, recover};
use crate::run::{Verdict, name_of};
use crate::support::{Client, TestApp, json};

pub struct Play {
    pub app: TestApp,
    /// Only on PostgreSQL. It runs no job, and never crashes.
    replica: Option<(Gateway, Client)>,
    pub oracle: Oracle,
    verdict: Verdict,
    /// How many of each grant's moves have been judged.
    judged: BTreeMap<Grant, usize>,
}

pub async fn play(history: &History) -> Verdict {
    let mut play = Play::start(history).await;
    for step in history.steps.iter().chain([&Step::Rest]) {
        play.verdict.log.push(format!("{step:?}"));
        play.verdict.counted.push(name_of(step));
        play.verdict.failure = play.step(step).await.err();
        if play.verdict.failure.is_some() {
            break;
        }
    }
    play.app.stop().await;
    if let Some((replica, _)) = play.replica {
        replica.stop().await;
    }
    play.verdict.counted.append(&mut play.oracle.counted);
    play.verdict
}

async fn replica_of(app: &TestApp) -> Option<(Gateway, Client)> {
    if !app.setup.database.is_postgres() {
        return None;
    }
    let gateway = app.start_gateway().await;
    let client = Client::new(&format!("http://{}", gateway.address()));
    Some((gateway, client))
}

impl Play {
    async fn start(history: &History) -> Self {
        let app = TestApp::with(history.dialect, &settings()).await;
        let mut play = Self {
            replica: replica_of(&app).await,
            app,
            oracle: Oracle::default(),
            verdict: Verdict::default(),
            judged: BTreeMap::new(),
        };
        play.verdict.log.push(format!(
            "{:?}, with the members {:?} and by hand {:?}",
            history.dialect, history.members, history.outside
        ));
        if play.app.juju.is_jaas() {
            for model in MODELS {
                play.app.juju.add_model(&play.user("alice"), model);
            }
        } else {
            play.app.juju.add_user("erin");
        }
        for &(grant, level) in &history.outside {
            let (place, user) = play.site(grant);
            play.app.juju.set_level(&place, &user, Some(LEVELS[level]));
            play.oracle.outside.insert(grant, level);
        }
        play.judged = grants().map(|one| (one, play.moves(one).len())).collect();
        for (group, name) in GROUPS.iter().enumerate() {
            let mut members = Vec::new();
            for &(_, person) in history.members.iter().filter(|one| one.0 == group) {
                members.push(play.user(PEOPLE[person]));
                play.oracle.accept(Call::Join(group, person, false));
            }
            let (path, body) = (format!("/v1/groups/{name}"), json!({"members": members}));
            let answer = play.app.admin.put(&path, body).await;
            assert_eq!(answer.status / 100, 2, "{}", answer.text);
        }
        play.app.scan().await;
        play
    }

    fn moves(&self, grant: Grant) -> Vec<Level> {
        let (place, user) = self.site(grant);
        let moves = self.app.juju.history(&place, &user);
        moves.iter().map(|one| level_of(one.as_deref())).collect()
    }

    async fn step(&mut self, step: &Step) -> Judgement {
        match step {
            Step::Send(call, mishap) => self.call(&[*call], mishap).await,
            Step::Together(one, other) => self.call(&[*one, *other], &None).await,
            Step::Remake => {
                self.remake();
                Ok(())
            }
            Step::Jobs(mishap) => self.work(mishap).await,
            Step::Down | Step::Up => {
                let is_down = matches!(step, Step::Down);
                self.app.juju.set_down(is_down);
                self.oracle.is_troubled |= is_down;
                Ok(())
            }
            Step::Rest => self.rest().await,
        }
    }

    fn remake(&mut self) {
        self.app.juju.destroy(&self.site((0, 0)).0);
        self.app.juju.add_model(&self.user("alice"), MODELS[0]);
        self.oracle.remake(0);
        self.judged = grants().map(|one| (one, self.moves(one).len())).collect();
    }

    fn arrange(&mut self, mishap: &Option<Mishap>) {
        if let Some(mishap) = mishap {
            self.oracle.is_troubled = true;
            mishap.arrange(&self.app, &mut self.verdict);
        }
    }

    async fn call(&mut self, calls: &[Call], mishap: &Option<Mishap>) -> Judgement {
        let calls = Vec::from_iter(calls.iter().filter_map(|&call| self.oracle.aim(call)));
        if calls.is_empty() {
            return Ok(());
        }
        self.arrange(mishap);
        // A replica may take a revoked token for five seconds more.
        let races = calls.len() > 1 && !self.oracle.has_revoked_token(calls[0]);
        let replica = self.replica.as_ref().filter(|_| races);
        let own = &self.app.anonymous;
        let gateways = [replica.map_or(own, |(_, client)| client), own];
        let sending = gateways.into_iter().zip(calls);
        let sent = join_all(sending.map(|(via, call)| self.send(via, call))).await;
        if replica.is_some() && sent[0].is_accepted() {
            self.verdict.counted.push("through-replica".into());
        }
        for Sent {
            call,
            status,
            state,
            detail,
            ..
        } in &sent
        {
            let line = format!("  {call:?} answered {status} {state}{detail}");
            self.verdict.log.push(line);
        }
        self.conclude(&sent).await
    }

    async fn work(&mut self, mishap: &Option<Mishap>) -> Judgement {
        self.arrange(mishap);
        self.app.clock.advance(Duration::from_secs(STEP));
        self.oracle.now += STEP;
        let gateway = self.app.gateway();
        gateway
            .kill_switch()
            .run_until_cancelled(gateway.work_once())
            .await;
        self.conclude(&[]).await
    }

    async fn rest(&mut self) -> Judgement {
        self.app.juju.set_down(false);
        self.work(&None).await?;
        // Only a scan tries a refused raise again.
        self.app.scan().await;
        self.work(&None).await?;
        self.oracle.is_troubled = false;
        self.conclude(&[]).await?;
        let held = BTreeMap::from_iter(grants().map(|grant| {
            let (place, user) = self.site(grant);
            (
                grant,
                level_of(self.app.juju.level(&place, &user).as_deref()),
            )
        }));
        self.oracle.judge_rest(|grant| held[&grant])
    }

    async fn conclude(&mut self, sent: &[Sent]) -> Judgement {
        recover(&mut self.app, &mut self.verdict).await;
        let seen = self.look().await;
        self.oracle.judge(sent, seen, self.app.clock.now())?;
        for grant in grants() {
            let moves = self.moves(grant);
            let judged = self.judged.insert(grant, moves.len()).unwrap();
            for &level in &moves[judged..] {
                self.oracle.judge_move(grant, level)?;
            }
        }
        Ok(())
    }
}
