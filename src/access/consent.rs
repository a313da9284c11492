//! Rule 9: lowerings whose harm outlasts them, and which a caller must therefore ask for.
//!
//! It is judged twice. A request that would do such harm is refused. And before each lowering is
//! sent, it is judged again on the latest read, with the consent that its request gave.

use std::collections::BTreeSet;

use super::{
    Caution, Code, Error, GrantId, GrantMove, Kind, Level, Options, Sheet, Step, UserName, Warning,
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
pub(super) fn record(sheet: &mut Sheet, is_given: bool) {
    let threshold = threshold(sheet.target().kind());
    sheet.for_each_named(|_, entry, rules| {
        let was_given = entry.before().is_some_and(|before| {
            let has_consent = before.work.as_ref().is_some_and(|work| work.has_consent);
            has_consent && before.heading(rules) < threshold && before.known() >= threshold
        });
        if let Some(work) = entry.work_mut() {
            work.has_consent = is_given || was_given;
        }
    });
}

/// The named users whom the plan takes below the threshold.
pub(super) fn falling(sheet: &Sheet) -> impl Iterator<Item = (&UserName, &GrantMove)> {
    let threshold = threshold(sheet.target().kind());
    sheet.entries.iter().filter(move |(user, entry)| {
        let grant = entry.grant();
        entry.is_pending()
            && grant.presumed() >= threshold
            && grant.destination(sheet.standing(user)) < threshold
    })
}

/// The harm that the plan would do, as it is made.
pub(super) fn concerns(sheet: &Sheet, leaving: &Leaving) -> Vec<Concern> {
    let falling = Vec::from_iter(falling(sheet));
    let is_going = |user: &UserName| {
        sheet.departing.contains_key(user) || falling.iter().any(|(other, _)| *other == user)
    };
    let is_coming =
        |entry: &GrantMove| entry.is_named() && entry.grant().asked() == Some(Level::Admin);
    let has_admin =
        || sheet.entries.values().any(is_coming) || keeps_admin(sheet, leaving, is_going);
    let has_admin = !falling.is_empty() && has_admin();
    let concerns = falling
        .iter()
        .filter_map(|(user, entry)| concern(sheet, user, entry, has_admin));
    concerns.collect()
}

/// The lowerings that are due and may be sent, each as far as it may go. The others wait, and say why.
pub(super) fn permit(
    sheet: &mut Sheet,
    mut steps: Vec<(UserName, Step)>,
    leaving: &mut Leaving,
) -> Vec<(UserName, Step)> {
    let (kind, target) = (sheet.target().kind(), sheet.target().id.clone());
    let has_consent = |sheet: &Sheet, user: &UserName| {
        let work = sheet
            .entries
            .get(user)
            .and_then(|entry| entry.grant().work.as_ref());
        work.is_some_and(|work| work.has_consent)
    };
    // Those who go in any case must not be counted on to stay.
    steps.sort_by_key(|(user, _)| !has_consent(sheet, user));
    steps.retain_mut(|(user, step)| {
        let Some(entry) = sheet.entries.get(user) else {
            return false;
        };
        let (from, threshold) = (entry.grant().known(), threshold(kind));
        if step.is_raise() || from < threshold || step.destination() >= threshold {
            return true;
        }
        let is_going =
            |other: &UserName| other == user || sheet.departing.get(other) == Some(&true);
        let harm = || concern(sheet, user, entry, keeps_admin(sheet, leaving, is_going))?.refusal();
        let Some(refusal) = (!has_consent(sheet, user)).then(harm).flatten() else {
            leaving.extend((kind == Kind::Model).then(|| target.grant(user)));
            return true;
        };
        let can_go_some_way = entry.grant().presumed() > threshold;
        sheet
            .entries
            .entry(user.clone())
            .and_modify(|entry| entry.blame(&refusal.detail));
        *step = Step::Lower(threshold);
        can_go_some_way
    });
    steps
}

fn keeps_admin(sheet: &Sheet, leaving: &Leaving, is_going: impl Fn(&UserName) -> bool) -> bool {
    let is_admin = |user: &&UserName| match sheet.entries.get(*user) {
        Some(entry) if entry.is_named() => {
            entry.unknown().is_none() && entry.grant().live == Some(Level::Admin)
        }
        Some(_) | None => sheet
            .snapshot()
            .is_some_and(|seen| seen.level(user) == Some(Level::Admin)),
    };
    let listed = sheet.snapshot().into_iter().flat_map(|seen| seen.holders());
    let mut admins = listed.chain(sheet.entries.keys()).filter(is_admin);
    admins.any(|user| !is_going(user) && !leaving.contains(&sheet.target().id.grant(user)))
}

/// The harm in taking this user below the threshold, if there is any.
fn concern(sheet: &Sheet, user: &UserName, entry: &GrantMove, has_admin: bool) -> Option<Concern> {
    let (snapshot, id) = (sheet.snapshot()?, &sheet.target().id);
    let capabilities = snapshot.capabilities;
    let has_consent = entry.grant().work.as_ref()?.has_consent;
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
