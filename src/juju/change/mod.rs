//! The four `Modify*Access` methods. Juju applies a call's items one after another, and cannot
//! cancel it, so calls are kept small enough to be answered in time.

mod pace;
mod stragglers;

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use serde::Serialize;
use serde::de::IgnoredAny;
use tokio::time::Instant;

pub(super) use pace::Pace;
pub(super) use stragglers::Stragglers;

use super::session::Session;
use super::wire::{FacadeMethod, Item, Nature, Results, Tag};
use crate::access::{Answer, Cause, Failure, Kind, Level, Step, Target};
use crate::backend::Order;
use crate::transport::CallError;

const OUT_OF_TIME: &str = "Juju was still busy with the changes before this one";
const STRAGGLING: &str = "Juju is still working through an earlier call with this change";

/// An order, and where its answer belongs.
type Numbered<'o> = (usize, &'o Order<'o>);

impl Session<'_> {
    pub async fn apply(&self, orders: &[Order<'_>], deadline: Instant) -> Vec<Answer> {
        self.prioritise(orders.iter().map(|order| order.priority));
        let mut answers = vec![None; orders.len()];
        let mut groups = BTreeMap::<_, Vec<Numbered>>::new();
        let straggling = self.controller.stragglers.still_coming(orders);
        for ((index, order), answer) in orders.iter().enumerate().zip(&mut answers) {
            if straggling.contains(&index) {
                *answer = Some(Answer::NotSent(STRAGGLING.into()));
                continue;
            }
            let own_call = order.alone.then_some(&order.target.key);
            let group = groups.entry((order.target.kind(), own_call));
            group.or_default().push((index, order));
        }
        let sends = groups
            .iter()
            .map(|((kind, _), group)| self.send_group(*kind, group, deadline));
        let sends = Vec::from_iter(sends);
        let mut answered = Vec::new();
        if self.login().server.capabilities.parallel_writes {
            answered = join_all(sends).await;
        } else {
            for send in sends {
                answered.push(send.await);
            }
        }
        for (index, answer) in answered.into_iter().flatten() {
            if let Some(slot) = answers.get_mut(index) {
                *slot = Some(answer);
            }
        }
        let lacks_rights =
            |answer: &Answer| matches!(answer, Answer::Failed(one) if one.cause == Cause::Rights);
        if answers.iter().flatten().any(lacks_rights) {
            self.controller.confirm_standing().await;
        }
        let unsent = || Answer::NotSent(OUT_OF_TIME.into());
        answers
            .into_iter()
            .map(|answer| answer.unwrap_or_else(unsent))
            .collect()
    }

    /// Keeps as many items with Juju as it is seen to finish in time. Those that are left when the
    /// next call could not end by the deadline get no answer.
    async fn send_group(
        &self,
        kind: Kind,
        mut waiting: &[Numbered<'_>],
        deadline: Instant,
    ) -> Vec<(usize, Answer)> {
        let settings = self.controller.settings;
        let most_calls = match self.login().server.capabilities.parallel_writes {
            true => settings.calls_in_flight.get().into(),
            false => 1,
        };
        let pace = &self.controller.pace;
        let mut window = pace.window(kind, waiting.iter().map(|(_, order)| order.target));
        let (mut calls, mut in_flight) = (FuturesUnordered::new(), 0);
        let (mut answers, mut latest) = (Vec::with_capacity(waiting.len()), Duration::ZERO);
        loop {
            let size = window.min(settings.items_per_call.get().into());
            let mut chunks = Vec::new();
            while let (chunk @ [_, ..], rest) = waiting.split_at(size.min(waiting.len()))
                && calls.len() + chunks.len() < most_calls
                && in_flight + chunk.len() <= window
                && Instant::now() + latest < deadline
            {
                chunks.push(chunk);
                (waiting, in_flight) = (rest, in_flight + chunk.len());
            }
            let load = in_flight;
            calls.extend(
                chunks.into_iter().map(|chunk| async move {
                    (chunk, load, self.send(kind, chunk, deadline).await)
                }),
            );
            let Some((chunk, load, (results, took))) = calls.next().await else {
                return answers;
            };
            in_flight -= chunk.len();
            if let Some(took) = took {
                window = pace.learn(kind, window, load, took);
                latest = took;
            }
            answers.extend(chunk.iter().map(|(index, _)| *index).zip(results));
        }
    }

    /// One call, with a time-out of its own. Also tells how long Juju took, if that says anything.
    async fn send(
        &self,
        kind: Kind,
        chunk: &[Numbered<'_>],
        deadline: Instant,
    ) -> (Vec<Answer>, Option<Duration>) {
        #[derive(Serialize)]
        struct Changes {
            changes: Vec<Change>,
        }
        let orders = chunk.iter().map(|&(_, order)| order);
        let params = Changes {
            changes: orders.clone().map(Change::of).collect(),
        };
        let mut sent_at = Instant::now();
        let own_deadline = || {
            sent_at = Instant::now();
            sent_at + self.timeout()
        };
        let answer =
            self.call::<Results<Item<IgnoredAny>>>(method(kind), &params, deadline, own_deadline);
        let answer = answer.await;
        let took = matches!(answer, Ok(_) | Err(CallError::TimedOut)).then(|| sent_at.elapsed());
        let answers = match answer {
            Ok(Results { results }) if results.len() == chunk.len() => {
                let answer = |(order, item): (&Order, Item<_>)| match item.error {
                    Some(refusal) => refusal.into_answer(order.target, order.user, order.step),
                    None => Answer::Done,
                };
                orders.clone().zip(results).map(answer).collect()
            }
            other => vec![self.answer_for_all(chunk, other.err(), sent_at); chunk.len()],
        };
        let advised = orders
            .zip(answers)
            .map(|(order, answer)| self.advise(order.target, answer));
        (advised.collect(), took)
    }

    fn answer_for_all(
        &self,
        chunk: &[Numbered<'_>],
        error: Option<CallError>,
        sent_at: Instant,
    ) -> Answer {
        let orders = chunk.iter().map(|&(_, order)| order);
        match error {
            None => Answer::Unknown("Juju answered with the wrong number of results".into()),
            Some(CallError::Refused(refusal)) if refusal.is_upgrade() => {
                Answer::NotSent(refusal.message)
            }
            // Items before the one at fault have been applied, and the error does not say which it is.
            Some(CallError::Refused(refusal)) => {
                let mut keys = orders.map(|order| &order.target.key);
                let first = keys.next();
                let is_shared = keys.any(|key| Some(key) != first) && !refusal.locks_caller_out();
                let mut failure = refusal.into_failure();
                if is_shared && failure.cause != Cause::Retryable {
                    // Its words may name any of the targets. The retries are each sent alone.
                    let message = "Juju failed a write that was for several targets";
                    failure = Failure::new(Cause::Shared, message);
                }
                Answer::Failed(failure)
            }
            Some(error @ CallError::NotSent) => Answer::NotSent(error.to_string()),
            Some(error) => {
                self.controller.stragglers.add(orders, sent_at);
                Answer::Unknown(error.to_string())
            }
        }
    }

    fn advise(&self, target: &Target, answer: Answer) -> Answer {
        match answer {
            Answer::Failed(Failure {
                cause: cause @ Cause::Rights,
                message,
            }) => {
                let advice = match self.is_outdated() {
                    true => "Check that the gateway's account is enabled, and has login.".into(),
                    false => self.advice_for(target),
                };
                let message = format!("{message}. {advice}");
                Answer::Failed(Failure { cause, message })
            }
            answer => answer,
        }
    }

    /// Each change to an offer repeats the walk that a listing of its model has just made.
    pub fn note_walk(&self, target: &Target, took: Duration) {
        if self.login().server.capabilities.offers_cost_a_walk {
            let walk = took.saturating_sub(self.first.channel.shortest_round_trip());
            self.controller.pace.note_walk(target, walk);
        }
    }
}

fn method(kind: Kind) -> FacadeMethod {
    let (facade, name) = match kind {
        Kind::Model => ("ModelManager", "ModifyModelAccess"),
        Kind::Offer => ("ApplicationOffers", "ModifyOfferAccess"),
        Kind::Cloud => ("Cloud", "ModifyCloudAccess"),
        Kind::Controller => ("Controller", "ModifyControllerAccess"),
    };
    FacadeMethod::new(facade, name, Nature::Audited)
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Change {
    user_tag: String,
    action: &'static str,
    access: Option<Level>,
    #[serde(flatten)]
    place: Option<Place>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum Place {
    ModelTag(String),
    OfferUrl(String),
    CloudTag(String),
}

impl Change {
    /// A revoke leaves the level just below the one that it names, whatever the user held.
    fn of(
        Order {
            target, user, step, ..
        }: &Order,
    ) -> Self {
        let (action, access) = match *step {
            Step::Raise(level) => ("grant", Some(level)),
            Step::Lower(_) | Step::Probe => ("revoke", target.kind().above(step.destination())),
        };
        let name = target.id.name();
        let place = match target.kind() {
            Kind::Model => target.uuid().map(Tag::model).map(Place::ModelTag),
            Kind::Offer => {
                let host = target.owner_spelling.as_ref().zip(target.id.model());
                host.map(|(owner, model)| Place::OfferUrl(format!("{owner}/{model}.{name}")))
            }
            Kind::Cloud => Some(Place::CloudTag(Tag::cloud(name))),
            Kind::Controller => None,
        };
        Self {
            user_tag: Tag::user(user),
            action,
            access,
            place,
        }
    }
}
