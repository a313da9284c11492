//! Each transition as a row: how the move got to a stage, the event, and what must come of it.

use super::fixtures::{RULES, caller, failed, listed, second};
use crate::access::Level::{Admin, Consume, Read};
use crate::access::Migration::{Unawaited, UnderWay, Untold};
use crate::access::grant_move::{Event, GrantMove};
use crate::access::work::Revoking;
use crate::access::{Answer, Cause, Finding, GrantRules, Happening, Level, Migration, Unknown};

#[derive(Clone, Debug)]
enum Act {
    See(Finding),
    /// A read that begins once no unanswered change can land any more.
    SeeLater(Finding),
    ReadFails {
        is_lasting: bool,
    },
    Gone,
    Claim(Level),
    Release,
    Revoke,
    Abandon,
    Review,
    ReviewEssential,
    Send,
    Hear(Answer),
    Withdraw,
    /// The plan gives up, and a job takes over.
    PutOff,
    Migrating(Migration),
}
use Act::*;

const NOTHING: Act = See(Finding::Nothing);
const UNLISTABLE: Act = See(Finding::Unknown(Unknown::Unlistable));
const UNREADABLE: Act = See(Finding::Unknown(Unknown::Unreadable));
const DISABLED: Act = See(Finding::Unknown(Unknown::Disabled { revocable: false }));
const DONE: Act = Hear(Answer::Done);

fn holds(level: Level) -> Act {
    See(listed(Some(level)))
}

fn unknown(why: Unknown) -> Act {
    See(Finding::Unknown(why))
}

fn disabled() -> Finding {
    Finding::Unknown(Unknown::Disabled { revocable: false })
}

fn error(cause: Cause) -> Act {
    Hear(failed(cause))
}

fn lost() -> Act {
    Hear(Answer::Unknown("lost".into()))
}

fn play(acts: &[Act]) -> GrantMove {
    let (mut moving, mut rules, now) = (GrantMove::default(), RULES, second(0));
    for act in acts.iter().cloned() {
        let event = match act {
            See(ref finding) => Event::Read {
                finding,
                began: now,
            },
            SeeLater(ref finding) => Event::Read {
                finding,
                began: second(2),
            },
            ReadFails { is_lasting } => Event::ReadFailed { is_lasting },
            Gone => Event::TargetGone,
            Review => Event::Review {
                is_essential: false,
            },
            ReviewEssential => Event::Review { is_essential: true },
            Send => Event::Sending {
                step: moving.due_step().unwrap(),
                until: second(1).steady,
            },
            Hear(answer) => Event::Answer { answer, at: now },
            Withdraw => Event::Withdrawn,
            Claim(_) | Release | Revoke | Abandon | PutOff | Migrating(_) => {
                edit(&mut moving, &mut rules, &act);
                continue;
            }
        };
        moving.on(event, rules);
    }
    moving
}

/// The stage, the record's live and outside levels, and what is unfinished.
fn outcome(acts: &[Act]) -> String {
    let moving = play(acts);
    let grant = moving.grant();
    let level = |level: Option<Level>| level.map_or("-", Level::as_str);
    let step = moving
        .due_step()
        .map(|step| format!(" {step:?}"))
        .unwrap_or_default();
    let flags = [
        (grant.work.is_some(), " work"),
        (grant.unanswered.is_some(), " watched"),
    ];
    let flags = String::from_iter(flags.iter().filter(|(is, _)| *is).map(|(_, flag)| *flag));
    format!(
        "{}{step}: {}/{}{flags}",
        moving.stage_name(),
        level(grant.live),
        level(grant.outside)
    )
}

fn edit(moving: &mut GrantMove, rules: &mut GrantRules, act: &Act) {
    let (admin, now) = (caller("admin"), second(0));
    let revoking = Revoking {
        spared: None,
        importing: false,
        by_name: true,
    };
    match *act {
        Claim(level) => moving.claim(level, now),
        Release => moving.release(now),
        Revoke => moving.revoke(revoking, &admin, now),
        Abandon => moving.abandon(&admin),
        Migrating(migration) => rules.migration = migration,
        _ => {
            moving.schedule(now, Some(0.0));
            *moving = GrantMove::new(moving.grant().clone());
            moving.resume();
        }
    }
}

fn check(start: &[Act], rows: &[(&[Act], &str)]) {
    for (acts, expected) in rows {
        assert_eq!(
            outcome(&[start, acts].concat()),
            *expected,
            "after {acts:?}"
        );
    }
}

#[test]
#[rustfmt::skip]
fn before_anything_is_sent() {
    check(&[], &[
        (&[Claim(Admin), Review], "Unread: -/- work"),
        (&[Claim(Admin), unknown(Unknown::NotAsked), Review], "Unread: -/- work"),
        (&[holds(Read)], "Read: read/read"),
        (&[holds(Read), UNLISTABLE], "Read: read/read"),
        (&[Migrating(UnderWay), holds(Read)], "Read: read/read"),
        (&[holds(Admin), unknown(Unknown::MaybeInherited(Read))], "Read: read/read"),
        (&[unknown(Unknown::MaybeInherited(Admin))], "Read: -/-"),
        (&[holds(Read), ReadFails { is_lasting: false }], "Unread: read/read"),
        (&[holds(Read), ReadFails { is_lasting: true }], "Waiting: read/read"),
        (&[holds(Read), ReadFails { is_lasting: true }, holds(Read)], "Read: read/read"),
        (&[holds(Admin), Claim(Consume), Review], "Read: admin/admin"),
        (&[holds(Read), Claim(Admin), Review], "Due Raise(Admin): read/read work"),
        (&[holds(Read), Claim(Admin), Review, holds(Admin)], "Read: admin/read work"),
        (&[UNLISTABLE, Claim(Admin), Review], "Due Raise(Read): -/- work"),
        (&[holds(Read), unknown(Unknown::ReadOrNone), Claim(Admin), Review], "Due Probe: read/read work"),
        (&[UNREADABLE, Claim(Admin), PutOff, UNREADABLE, Review], "Waiting: -/- work"),
        (&[DISABLED, Claim(Admin), Review], "Refused: -/- work"),
        (&[DISABLED, Claim(Admin), Review, DISABLED, Gone, ReadFails { is_lasting: true }], "Refused: -/- work"),
        (&[DISABLED, Claim(Admin), Review, Withdraw], "Read: -/- work"),
        (&[NOTHING, Claim(Admin), Gone, Review], "Gone: -/- work"),
        (&[NOTHING, Claim(Admin), Gone, ReviewEssential], "Refused: -/- work"),
        (&[NOTHING, Claim(Admin), Gone, ReviewEssential, Withdraw], "Waiting: -/- work"),
        (&[NOTHING, Claim(Admin), Release, Gone, Review], "Gone: -/-"),
        (&[NOTHING, Revoke, Review], "Read: -/-"),
        (&[UNLISTABLE, Revoke, Review], "Due Lower(None): -/- work"),
        (&[UNREADABLE, Revoke, Review], "Due Lower(None): -/- work"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_raise_of_a_listed_grant() {
    check(&[holds(Read), Claim(Admin), Review, Send], &[
        (&[], "Sent: read/read work watched"),
        (&[Review, Withdraw], "Sent: read/read work watched"),
        (&[DONE], "Read: admin/read work"),
        (&[DONE, Review], "Read: admin/read"),
        (&[Hear(Answer::AlreadyHas), Review], "Read: admin/admin"),
        (&[Hear(Answer::NotSent("no".into()))], "Unread: read/read work"),
        (&[lost()], "Unread: read/read work watched"),
        (&[lost(), holds(Admin), Review], "Read: admin/read watched"),
        (&[lost(), SeeLater(listed(Some(Admin))), Review], "Read: admin/read"),
        (&[lost(), Release, holds(Read), Review, holds(Admin), Review], "Due Lower(Some(Read)): admin/read work watched"),
        (&[lost(), Release, SeeLater(disabled()), Claim(Admin), Review], "Refused: read/read work watched"),
        (&[error(Cause::Other)], "Answered: read/read work watched"),
        (&[error(Cause::Other), ReadFails { is_lasting: false }], "Answered: read/read work watched"),
        (&[error(Cause::Other), holds(Admin), Review], "Read: admin/read"),
        (&[error(Cause::Other), holds(Read)], "Refused: read/read work"),
        (&[error(Cause::Retryable), holds(Read), Review], "Due Raise(Admin): read/read work"),
        (&[error(Cause::Shared), holds(Read), Review], "Due Raise(Admin): read/read work"),
        (&[error(Cause::Rights), ReadFails { is_lasting: true }], "Refused: read/read work"),
        (&[error(Cause::Other), ReadFails { is_lasting: true }], "Refused: read/read work watched"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_lowering_of_a_listed_grant() {
    check(&[holds(Read), Claim(Admin), Review, Send, DONE, Review, Release], &[
        (&[Gone, Review], "Gone: admin/read work"),
        (&[DISABLED, Review], "Waiting: admin/read work"),
        (&[DISABLED, Review, holds(Admin), Review], "Waiting: admin/read work"),
        (&[UNREADABLE, Review], "Waiting: admin/read work"),
        (&[PutOff, UNREADABLE, Review], "Due Lower(Some(Read)): admin/read work"),
        (&[PutOff, UNREADABLE, Review, Send, DONE, UNREADABLE, Review], "Waiting: read/read work"),
        (&[Abandon, holds(Admin), Review], "Read: admin/read work"),
        (&[Abandon, UNLISTABLE, Review], "Read: admin/read work"),
        (&[Abandon, holds(Read)], "Read: read/read"),
    ]);
    check(&[holds(Read), Claim(Admin), Review, Send, DONE, Review, Release, Review, Send], &[
        (&[DONE, Review], "Answered: admin/read work watched"),
        (&[DONE, holds(Read), Review], "Read: read/read"),
        (&[DONE, holds(Consume), Review], "Due Lower(Some(Read)): consume/read work"),
        (&[DONE, NOTHING, Review], "Due Raise(Read): -/- work"),
        (&[DONE, NOTHING, Review, Send, DONE, Review], "Read: read/read"),
        (&[DONE, unknown(Unknown::Omitted), Review], "Read: read/read"),
        (&[DONE, ReadFails { is_lasting: true }], "Waiting: admin/read work watched"),
        (&[DONE, Migrating(UnderWay), holds(Read), Review], "Waiting: read/read work watched"),
        (&[DONE, Migrating(UnderWay), holds(Read), PutOff, Migrating(Migration::None), holds(Admin), Review], "Due Lower(Some(Read)): admin/read work"),
        (&[DONE, Migrating(UnderWay), holds(Read), PutOff, Migrating(Untold), holds(Read), Review], "Waiting: read/read work watched"),
        (&[DONE, Migrating(Untold), holds(Read), Review], "Read: read/read"),
        (&[DONE, Migrating(Unawaited), holds(Read), Review], "Waiting: read/read work watched"),
        (&[DONE, Migrating(Unawaited), holds(Read), PutOff, Migrating(Untold), holds(Read), Review], "Read: read/read"),
        (&[lost(), Migrating(UnderWay), holds(Read), Review, PutOff, Migrating(Migration::None), holds(Admin), Review], "Due Lower(Some(Read)): admin/read work watched"),
        (&[Hear(Answer::HoldsNothing), Review], "Read: -/-"),
        (&[error(Cause::Other), holds(Read), Review], "Read: read/read"),
        (&[error(Cause::Other), holds(Admin), Review], "Waiting: admin/read work"),
        (&[error(Cause::Other), UNLISTABLE, Review], "Waiting: admin/read work"),
        (&[error(Cause::Other), UNREADABLE, Review], "Waiting: admin/read work watched"),
        (&[lost(), DISABLED, Claim(Admin), Review], "Refused: admin/read work watched"),
        (&[error(Cause::Other), ReadFails { is_lasting: true }], "Waiting: admin/read work watched"),
        (&[error(Cause::Retryable), holds(Admin), Review], "Due Lower(Some(Read)): admin/read work"),
        (&[lost(), holds(Admin), Claim(Admin), Review, holds(Read), Review], "Due Raise(Admin): read/read work watched"),
        (&[lost(), holds(Admin), Claim(Admin), Review, NOTHING, Review], "Read: -/- watched"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_hidden_grant() {
    let already = || Hear(Answer::AlreadyHas);
    check(&[UNLISTABLE, Claim(Consume), Review, Send, already(), Review, Send], &[
        (&[DONE, Review], "Read: consume/read"),
        (&[already(), Review], "Read: consume/consume"),
        (&[lost(), UNLISTABLE, Review, Send, already(), Review, Send, already(), Review], "Read: consume/read watched"),
        (&[lost(), SeeLater(Finding::Unknown(Unknown::Unlistable))], "Read: consume/read work"),
        (&[error(Cause::Other), UNLISTABLE], "Refused: consume/read work"),
        (&[error(Cause::UnknownUser), UNLISTABLE], "Refused: read/read work"),
        (&[error(Cause::Retryable), UNLISTABLE, Review], "Due Raise(Consume): consume/read work"),
        (&[error(Cause::Retryable), UNLISTABLE, Review, Send, already(), Review], "Read: consume/read"),
        (&[DONE, Review, Release, Review], "Due Lower(Some(Read)): consume/read work"),
        (&[DONE, Review, Release, Review, Send, DONE, UNLISTABLE, Review], "Read: read/read"),
        (&[DONE, Review, Claim(Read), PutOff, UNLISTABLE, Review], "Due Lower(Some(Read)): consume/read work"),
        (&[DONE, Review, Claim(Read), PutOff, UNLISTABLE, ReviewEssential], "Due Raise(Read): consume/read work"),
    ]);
    check(&[holds(Read), unknown(Unknown::ReadOrNone), Claim(Consume), Review, Send], &[
        (&[DONE, Review], "Due Raise(Consume): read/read work"),
        (&[Hear(Answer::HoldsNothing), Review], "Due Raise(Consume): -/- work"),
        (&[error(Cause::Other), holds(Read), Review], "Due Raise(Consume): read/read work"),
        (&[error(Cause::Other), unknown(Unknown::ReadOrNone)], "Refused: read/read work"),
        (&[DONE, Review, Send, error(Cause::Other), unknown(Unknown::ReadOrNone)], "Refused: read/read work"),
    ]);
    check(&[unknown(Unknown::Masked), Claim(Consume), Review, Send, DONE], &[
        (&[], "Read: read/- work"),
        (&[Review, Send, DONE], "Answered: consume/- work"),
        (&[Review, Send, DONE, holds(Consume), Review], "Read: consume/-"),
        (&[Review, Send, DONE, unknown(Unknown::Masked), Review], "Read: consume/-"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_level_that_may_be_inherited() {
    let shown = |level| unknown(Unknown::MaybeInherited(level));
    check(&[NOTHING, Claim(Read), Review, Send, DONE, Review, shown(Admin), Release, Review], &[
        (&[], "Due Raise(Admin): read/- work"),
        (&[Send, Hear(Answer::AlreadyHas), Review], "Read: admin/admin"),
        (&[Send, DONE, Review], "Due Lower(None): admin/- work"),
        (&[Send, error(Cause::Rights), shown(Admin), Review], "Due Lower(None): read/- work"),
    ]);
    check(&[shown(Admin), Claim(Read), Review, Send, DONE, Review, shown(Admin), Release], &[
        (&[Review], "Due Lower(None): read/- work"),
    ]);
}

#[test]
fn a_revoke_that_cannot_be_read_back_is_audited_once() {
    let revoke = [Revoke, Review, Send, DONE, UNLISTABLE];
    let given = [UNLISTABLE, Claim(Read), Review, Send, DONE, Review];
    for (start, expected) in [
        (&[UNLISTABLE][..], &[Happening::Revoked][..]),
        (&given, &[Happening::Revoked, Happening::Lowered]),
    ] {
        let earlier = play(start).take_events().len();
        let events = play(&[start, &revoke].concat()).take_events();
        let audited = Vec::from_iter(events[earlier..].iter().map(|one| one.happening));
        assert_eq!(audited, expected);
    }
}
