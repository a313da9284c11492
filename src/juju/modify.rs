//! The four `Modify*Access` methods.

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::rpc::{CallError, Refusal};
use super::wire::{DENIED, Item, NOT_FOUND, Results, Tag, UPGRADING};
use super::{Controller, Session};
use crate::access::{Answer, Cause, Failure, Kind, Step, Target, UserName};

pub struct Order<'a> {
    pub target: &'a Target,
    pub user: &'a UserName,
    pub step: Step,
}

impl Controller {
    /// One answer for each order, in order. Nothing is sent after the deadline, or twice, or on a
    /// connection that has to be made first: by then the read before it would be old.
    pub async fn modify(&self, orders: &[Order<'_>], deadline: Instant) -> Vec<Answer> {
        let connection = self.link.lock().open();
        match connection {
            Some(connection) => {
                Session::new(self, connection)
                    .modify(orders, deadline)
                    .await
            }
            None => vec![Answer::NotSent(CallError::NotSent.to_string()); orders.len()],
        }
    }
}

impl Session<'_> {
    async fn modify(&self, orders: &[Order<'_>], deadline: Instant) -> Vec<Answer> {
        let mut numbered = Vec::from_iter(orders.iter().enumerate());
        numbered.sort_by_key(|(_, order)| order.target.kind());
        let kinds =
            numbered.chunk_by(|(_, one), (_, next)| one.target.kind() == next.target.kind());
        let chunks = kinds.flat_map(|same| self.chunks(same)).collect();
        let answers = self.each(chunks, |chunk| self.modify_chunk(chunk, deadline));
        let answers = answers.await.into_iter().flatten();
        let mut answers = Vec::from_iter(numbered.iter().map(|(index, _)| index).zip(answers));
        answers.sort_by_key(|(index, _)| *index);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }

    async fn modify_chunk(&self, chunk: &[(usize, &Order<'_>)], deadline: Instant) -> Vec<Answer> {
        let method = match chunk.first().map(|(_, order)| order.target.kind()) {
            Some(Kind::Model) => ("ModelManager", "ModifyModelAccess"),
            Some(Kind::Offer) => ("ApplicationOffers", "ModifyOfferAccess"),
            Some(Kind::Cloud) => ("Cloud", "ModifyCloudAccess"),
            Some(Kind::Controller) => ("Controller", "ModifyControllerAccess"),
            None => return Vec::new(),
        };
        let changes = Value::from_iter(chunk.iter().map(|(_, order)| change(order)));
        let params = Value::from_iter([("changes", changes)]);
        let answer = self.call::<Results<Item<IgnoredAny>>>(method, &params, deadline);
        let for_all = match answer.await {
            Ok(Results { results }) if results.len() == chunk.len() => {
                let errors = results.into_iter().map(|item| item.error);
                return errors
                    .map(|error| error.map_or(Answer::Done, item_failure))
                    .collect();
            }
            Ok(_) => Answer::Unknown("Juju answered with the wrong number of results".into()),
            Err(CallError::Refused(refusal)) if refusal.code == UPGRADING => {
                Answer::NotSent(refusal.message)
            }
            Err(CallError::Refused(refusal)) => Answer::Failed(call_failure(refusal)),
            Err(error @ CallError::NotSent) => Answer::NotSent(error.to_string()),
            Err(error) => Answer::Unknown(error.to_string()),
        };
        vec![for_all; chunk.len()]
    }
}

/// A revoke leaves the level just below the one that it names, whatever the user held.
fn change(Order { target, user, step }: &Order) -> Value {
    let (action, level) = match *step {
        Step::Raise(level) => ("grant", Some(level)),
        Step::Lower(_) | Step::Probe => ("revoke", target.kind().above(step.destination())),
    };
    let mut change = json!({"user-tag": Tag::user(user), "action": action, "access": level});
    let name = target.id.name();
    match target.kind() {
        Kind::Model => change["model-tag"] = target.uuid().map(Tag::model).into(),
        Kind::Offer => {
            let url = target.owner_spelling.as_ref().zip(target.id.model());
            change["offer-url"] = url
                .map(|(owner, model)| format!("{owner}/{model}.{name}"))
                .into();
        }
        Kind::Cloud => change["cloud-tag"] = Tag::cloud(name).into(),
        Kind::Controller => {}
    }
    change
}

fn item_failure(refusal: Refusal) -> Answer {
    // Juju gives this error no code.
    if refusal.message.contains("already has \"") {
        return Answer::AlreadyHas;
    }
    Answer::Failed(failure(refusal))
}

/// From 4.0.7, an account with no grant of its own on a model fails the whole call, with no code.
fn call_failure(refusal: Refusal) -> Failure {
    let mut failure = failure(refusal);
    if failure.cause == Cause::NotFound || failure.cause == Cause::Other {
        let about_rights = failure.message.contains("permission");
        failure.cause = if about_rights {
            Cause::Rights
        } else {
            Cause::Other
        };
    }
    failure
}

fn failure(Refusal { message, code }: Refusal) -> Failure {
    let cause = match code.as_str() {
        "try again" | "excessive contention" | UPGRADING => Cause::Retryable,
        _ if message.contains("migration in progress") => Cause::Retryable,
        DENIED => Cause::Rights,
        NOT_FOUND => Cause::NotFound,
        _ => Cause::Other,
    };
    // It goes into the audit trail, where PostgreSQL cannot store a NUL.
    let message = message.replace('\0', "");
    Failure { cause, message }
}
