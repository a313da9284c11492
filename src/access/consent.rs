//! Rule 9: lowerings whose harm outlasts them, and which a caller must therefore ask for.
//!
//! It is judged twice. A request that would do such harm is refused. And before each lowering is
//! sent, it is judged again on the latest read, with the consent that its request gave.

use std::collections::BTreeSet;

use super::{
    Caution, Code, Error, GrantId, GrantMove, Kind, Level, Options, Step, TargetState, UserName,
    Warning,
};

/// The model admins whom plans that share a read are lowering.
pub type Leaving = BTreeSet<GrantId>;

pub(super) struct Concern {
    pub id: GrantId,
    code: Code,
    caution: Caution,
    harm: String,
    /// What to do about it, or `None` if it can go ahead.
    remedy: Option<&'static str>,
}

impl Concern {
    pub fn refusal(&self) -> Option<Error> {
        self.remedy
            .map(|remedy| Error::new(self.code, format!("{} {remedy}", self.harm)))
    }

    pub fn warning(self) -> Warning {
        Warning::new(self.id, self.caution, self.harm)
    }
}

/// The level below which the harm is done.
fn threshold(kind: Kind) -> Option<Level> {
    match kind {
        Kind::Model => Some(Level::Admin),
        Kind::Offer => Some(Level::Consume),
        Kind::Cloud | Kind::Controller => None,
    }
}

pub(super) fn is_given(options: &Options, kind: Kind) -> bool {
    match kind {
        Kind::Model => options.allow_lockout,
        Kind::Offer => options.allow_suspend,
        Kind::Cloud | Kind::Controller => true,
    }
}

/// Keeps with each named grant's work whether it may do the harm. Consent that was given for a fall
/// that is already under way still holds.
pub(super) fn record(target_state: &mut TargetState, is_given: impl Fn(&UserName) -> bool) {
    let threshold = threshold(target_state.target().kind());
    target_state.for_each_named(|user, grant_move, rules| {
        let was_given = grant_move.before().is_some_and(|before| {
            let has_consent = before.work.as_ref().is_some_and(|work| work.has_consent);
            has_consent && before.heading(rules) < threshold && before.known() >= threshold
        });
        if let Some(work) = grant_move.work_mut() {
            work.has_consent = is_given(user) || was_given;
        }
    });
}

/// The named users whom the plan takes below the threshold.
pub(super) fn falling(target_state: &TargetState) -> impl Iterator<Item = (&UserName, &GrantMove)> {
    let threshold = threshold(target_state.target().kind());
    target_state.moves.iter().filter(move |(user, grant_move)| {
        let grant = grant_move.grant();
        grant_move.is_pending()
            && grant.presumed() >= threshold
            && grant.destination(target_state.rules(user)) < threshold
    })
}

/// The harm that the plan would do, as it is made.
pub(super) fn concerns(target_state: &TargetState, leaving: &Leaving) -> Vec<Concern> {
    let falling = Vec::from_iter(falling(target_state));
    let is_going = |user: &UserName| {
        target_state.departing.contains_key(user) || falling.iter().any(|(other, _)| *other == user)
    };
    let is_coming = |grant_move: &GrantMove| {
        grant_move.is_named() && grant_move.grant().asked() == Some(Level::Admin)
    };
    let has_admin = || {
        target_state.moves.values().any(is_coming) || keeps_admin(target_state, leaving, is_going)
    };
    let has_admin = !falling.is_empty() && has_admin();
    let concerns = falling
        .iter()
        .filter_map(|(user, grant_move)| concern(target_state, user, grant_move, has_admin));
    concerns.collect()
}

/// The lowerings that are due and may be sent, each as far as it may go. The others wait, and say why.
pub(super) fn permit(
    target_state: &mut TargetState,
    mut steps: Vec<(UserName, Step)>,
    leaving: &mut Leaving,
) -> Vec<(UserName, Step)> {
    let (kind, target) = (
        target_state.target().kind(),
        target_state.target().id.clone(),
    );
    let has_consent = |target_state: &TargetState, user: &UserName| {
        let work = target_state
            .moves
            .get(user)
            .and_then(|grant_move| grant_move.grant().work.as_ref());
        work.is_some_and(|work| work.has_consent)
    };
    // Those who go in any case must not be counted on to stay.
    steps.sort_by_key(|(user, _)| !has_consent(target_state, user));
    steps.retain_mut(|(user, step)| {
        let Some(grant_move) = target_state.moves.get(user) else {
            return false;
        };
        let (from, threshold) = (grant_move.grant().known(), threshold(kind));
        if step.is_raise() || from < threshold || step.destination() >= threshold {
            return true;
        }
        let is_going =
            |other: &UserName| other == user || target_state.departing.get(other) == Some(&true);
        let harm = || {
            concern(
                target_state,
                user,
                grant_move,
                keeps_admin(target_state, leaving, is_going),
            )?
            .refusal()
        };
        let Some(refusal) = (!has_consent(target_state, user)).then(harm).flatten() else {
            leaving.extend((kind == Kind::Model).then(|| target.grant(user)));
            return true;
        };
        let can_go_some_way = grant_move.grant().presumed() > threshold;
        target_state
            .moves
            .entry(user.clone())
            .and_modify(|grant_move| grant_move.blame(&refusal.detail));
        *step = Step::Lower(threshold);
        can_go_some_way
    });
    steps
}

fn keeps_admin(
    target_state: &TargetState,
    leaving: &Leaving,
    is_going: impl Fn(&UserName) -> bool,
) -> bool {
    let is_admin = |user: &&UserName| match target_state.moves.get(*user) {
        Some(grant_move) if grant_move.is_named() => {
            grant_move.unknown().is_none() && grant_move.grant().live == Some(Level::Admin)
        }
        Some(_) | None => target_state
            .snapshot()
            .is_some_and(|seen| seen.level(user) == Some(Level::Admin)),
    };
    let listed = target_state
        .snapshot()
        .into_iter()
        .flat_map(|seen| seen.holders());
    let mut admins = listed.chain(target_state.moves.keys()).filter(is_admin);
    let stays = |user| !is_going(user) && !leaving.contains(&target_state.target().id.grant(user));
    admins.any(stays)
        || target_state
            .snapshot()
            .is_some_and(|seen| seen.has_unlisted_admin)
}

/// The harm in taking this user below the threshold, if there is any.
fn concern(
    target_state: &TargetState,
    user: &UserName,
    grant_move: &GrantMove,
    has_admin: bool,
) -> Option<Concern> {
    let (snapshot, id) = (target_state.snapshot()?, &target_state.target().id);
    let capabilities = snapshot.capabilities;
    let has_consent = grant_move.grant().work.as_ref()?.has_consent;
    match id.kind() {
        Kind::Model if !has_admin => {
            let leaves = match snapshot.covers_everyone() {
                true => "leaves",
                false => "may leave",
            };
            Some(Concern {
                id: id.grant(user),
                code: Code::Lockout,
                caution: Caution::Lockout,
                harm: format!(
                    "Lowering {user} {leaves} {} without an admin.",
                    id.described()
                ),
                remedy: match (
                    capabilities.keeps_last_admin && snapshot.covers_everyone(),
                    has_consent,
                ) {
                    (true, _) => {
                        Some("This controller refuses that: make someone else admin first.")
                    }
                    (false, false) => {
                        Some("Make someone else admin first, or send allow_lockout=true.")
                    }
                    (false, true) => None,
                },
            })
        }
        Kind::Offer if snapshot.connected.contains(user) => {
            let effect = match capabilities.suspends_relations {
                true => {
                    "Below consume, Juju suspends them, and granting again does not resume them."
                }
                false => "This controller leaves them running; remove them yourself.",
            };
            Some(Concern {
                id: id.grant(user),
                code: Code::RelationsInUse,
                caution: Caution::RelationsInUse,
                harm: format!("{user} has live relations to {}. {effect}", id.described()),
                remedy: (capabilities.suspends_relations && !has_consent)
                    .then_some("To go ahead, send allow_suspend=true."),
            })
        }
        Kind::Model | Kind::Offer | Kind::Cloud | Kind::Controller => None,
    }
}
