//! What JIMM's errors mean (`jimm/permissions/relations.go`). One that is not named here proves nothing.

use crate::access::{Answer, Cause, Failure};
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

/// What a refused write of at most 100 tuples, which is atomic, means for one holder's tuples.
/// `is_shared` if the write had other targets too.
pub(super) fn answer(refusal: &Refusal, holder: &str, is_shared: bool) -> Answer {
    let says = |text: &str| refusal.message.contains(text);
    let failed = |cause| Answer::Failed(Failure::new(cause, wording(refusal)));
    match () {
        // Older releases refuse a repeat. Someone else made that change, as the next read will show.
        () if says("a tuple which already exists") || says("a tuple which does not exist") => {
            Answer::NotSent("someone else changed the same relation meanwhile".into())
        }
        // OpenFGA did not answer JIMM, and may still store it.
        () if refusal.code == "failed request to OpenFGA" && !says("validation error") => {
            Answer::Unknown(wording(refusal))
        }
        () if is_denial(refusal) => failed(Cause::Rights),
        () if is_unparsed(refusal) && says(&format!("tuple object key {holder}:")) => {
            failed(Cause::Other)
        }
        // Another tuple is at fault, or a cloud's name, which the next read looks into.
        () if is_unparsed(refusal) || refusal.code == "try again" => failed(Cause::Retryable),
        () if is_shared => failed(Cause::Shared),
        () => failed(Cause::Other),
    }
}
