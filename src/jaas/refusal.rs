//! What JIMM's errors mean (`jimm/permissions/relations.go`). One that is not named here proves nothing.

use super::tuple::Tag;
use crate::access::{Answer, Cause, Error, Failure, UserName};
use crate::transport::Refusal;

const UNPARSED: &str = "failed to parse tuple";

pub(super) fn is_denial(refusal: &Refusal) -> bool {
    refusal.code == "unauthorized access"
}

pub(super) fn is_unknown_method(refusal: &Refusal) -> bool {
    refusal.code == "not implemented" || refusal.code == "not supported"
}

/// A name in the call stands for nothing, or else the database failed: the two read alike.
pub(super) fn is_unparsed(refusal: &Refusal) -> bool {
    refusal.code == UNPARSED
}

/// Of `Clouds` (`jimm/juju/cloud.go`).
pub(super) fn says_no_controllers(refusal: &Refusal) -> bool {
    refusal.message.ends_with("no controllers registered")
}

/// It goes into the audit trail, where PostgreSQL cannot store a NUL.
pub(super) fn wording(refusal: &Refusal) -> String {
    refusal.message.replace('\0', "")
}

/// Older releases refuse to add a tuple that exists, or to remove one that does not.
pub(super) fn is_repeat(refusal: &Refusal) -> bool {
    let texts = [
        "a tuple which already exists",
        "a tuple which does not exist",
    ];
    texts.iter().any(|text| refusal.message.contains(text))
}

/// JIMM stores any ID for a provider's group, and fails each page with one that it cannot read back.
pub(super) fn met_unreadable_tuple(error: &Error) -> bool {
    error.detail.contains("cannot parse tuple")
}

/// What a refused write of at most 100 tuples, which is atomic, means for one user's tuples.
/// `is_shared` if the write had other targets too, which its message may name. `users` are all whom it named.
pub(super) fn answer(
    refusal: &Refusal,
    user: &UserName,
    users: &[&UserName],
    is_shared: bool,
) -> Answer {
    let says = |text: &str| refusal.message.contains(text);
    // JIMM names a user by their tag, and OpenFGA as `user:NAME`.
    let names = |one: &UserName| says(Tag::user(one).as_str()) || says(&format!("user:{one}"));
    let message = match () {
        () if is_shared => "JAAS failed a write that was for several targets".into(),
        () if users.iter().any(|&one| one != user && names(one)) => {
            "JAAS failed a write over another user's relation".into()
        }
        () => wording(refusal),
    };
    let holder = Tag::user(user);
    let cause = match () {
        () if is_repeat(refusal) => Cause::Retryable,
        // OpenFGA did not answer JIMM, and may still store it.
        () if refusal.code == "failed request to OpenFGA" && !says("validation error") => {
            return Answer::Unknown(message);
        }
        () if is_denial(refusal) => Cause::Rights,
        () if is_unparsed(refusal) && says(&format!("tuple object key {}:", holder.as_str())) => {
            return Answer::Failed(Failure::new(Cause::Other, wording(refusal)));
        }
        // Another tuple is at fault, or a cloud's name, which the next read looks into.
        () if is_unparsed(refusal) || refusal.code == "try again" => Cause::Retryable,
        () if is_shared => Cause::Shared,
        () => Cause::Other,
    };
    Answer::Failed(Failure::new(cause, message))
}
