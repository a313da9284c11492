//! A manager who sends one request at a time, and sees each through to a definite answer.

use reqwest::Method;
use serde_json::Value;

use crate::errands::Errands;
use crate::estate::CALLERS;
use crate::request::{Outcome, Request};
use crate::soak::{Soak, pause};

pub struct Caller<'a> {
    pub soak: &'a Soak,
    pub number: usize,
    token: String,
}

impl<'a> Caller<'a> {
    pub fn new(soak: &'a Soak, number: usize) -> Self {
        let installation = &soak.fleet.installation;
        Self {
            soak,
            number,
            token: installation.token(&format!("caller{number}"), "admin", &[]),
        }
    }

    /// All the callers together begin at most about twenty errands a second.
    pub async fn work(&self) {
        while self.soak.goes_on_after(0..100 * CALLERS as u64).await {
            Errands::new(self).run_one().await;
        }
    }

    pub async fn release_everything(&self) {
        Errands::new(self).release_everything().await;
    }

    pub async fn read(&self, path: &str) {
        let (fleet, call) = (&self.soak.fleet, (Method::GET, path, &Value::Null));
        let answer = fleet.send(fleet.any_replica(), &self.token, call).await;
        self.soak.oracle().count("Reads", answer);
    }

    pub async fn attempt(&self, request: &Request) -> Outcome {
        let (soak, number) = (self.soak, self.number);
        let replica = soak.fleet.any_replica();
        let line = format!("{} {} to replica {replica}", request.method, request.path);
        soak.oracle().open(number, &request.edits, &line);
        let call = (request.method.clone(), &*request.path, &request.body);
        let answer = soak.fleet.send(replica, &self.token, call).await;
        let mut oracle = soak.oracle();
        oracle.count("Writes", request.kind);
        oracle.count("Answers to writes", &answer);
        let note = format!("caller{number} gets the answer {answer}");
        for (key, _) in &request.edits {
            oracle.grant(*key).trail.note(note.clone());
        }
        request.outcome(&answer)
    }

    /// Repeats a request until it is made. `request` is told whether this is a repeat, and must
    /// edit the same slots each time.
    pub async fn insist(&self, request: impl Fn(bool) -> Request) {
        let mut is_repeat = false;
        while self.attempt(&request(is_repeat)).await != Outcome::Made {
            is_repeat = true;
            pause(300..2000).await;
        }
        self.soak.oracle().close(self.number, true);
    }

    /// The same, but gives up if the first attempt is refused, which must then leave no trace.
    pub async fn ask(&self, request: impl Fn(bool) -> Request) {
        match self.attempt(&request(false)).await {
            Outcome::Unknown => {
                pause(300..2000).await;
                self.insist(|_| request(true)).await;
            }
            outcome => {
                let was_made = outcome == Outcome::Made;
                self.soak.oracle().close(self.number, was_made);
            }
        }
    }
}
