//! Rule 9: lowerings whose harm outlasts them, and which a caller must therefore ask for.

use std::collections::BTreeSet;

use super::{Caution, Code, Error, GrantId, Kind, Level, Options, Sheet, UserName, Warning};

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

/// The named users whom the plan takes from `level` or more to less.
pub(super) fn falling_below(sheet: &Sheet, level: Level) -> impl Iterator<Item = &UserName> {
    let falls = sheet.entries.iter().filter(move |(user, entry)| {
        let grant = &entry.grant;
        entry.is_named()
            && grant.live >= Some(level)
            && grant.destination(sheet.standing(user)) < Some(level)
    });
    falls.map(|(user, _)| user)
}

/// `leaving` are admins whom other requests, planned against the same read, are lowering.
pub(super) fn concerns(
    sheet: &Sheet,
    options: &Options,
    leaving: &BTreeSet<GrantId>,
) -> Vec<Concern> {
    let Some(snapshot) = sheet.snapshot() else {
        return Vec::new();
    };
    let target = sheet.target();
    let capabilities = snapshot.capabilities;
    match target.kind() {
        Kind::Model => {
            let falling: BTreeSet<_> = falling_below(sheet, Level::Admin).collect();
            let stays = |user: &UserName| {
                snapshot.level(user) == Some(Level::Admin)
                    && !falling.contains(user)
                    && !leaving.contains(&target.id.grant(user))
            };
            let mut named = sheet.entries.values().filter(|entry| entry.is_named());
            if falling.is_empty()
                || snapshot.holders().any(stays)
                || named.any(|entry| entry.grant.asked() == Some(Level::Admin))
            {
                return Vec::new();
            }
            let remedy = match (capabilities.keeps_last_admin, options.allow_lockout) {
                (true, _) => Some("This controller refuses that: make someone else admin first."),
                (false, false) => {
                    Some("Make someone else admin first, or send allow_lockout=true.")
                }
                (false, true) => None,
            };
            let leaves = match snapshot.covers_everyone() {
                true => "leaves",
                false => "may leave",
            };
            let concern = |user| Concern {
                id: target.id.grant(user),
                code: Code::Lockout,
                caution: Caution::Lockout,
                harm: format!(
                    "Lowering {user} {leaves} {} without an admin.",
                    target.id.described()
                ),
                remedy,
            };
            falling.into_iter().map(concern).collect()
        }
        Kind::Offer => {
            let effect = if capabilities.suspends_relations {
                "Below consume, Juju suspends them, and granting again does not resume them."
            } else {
                "This controller leaves them running; remove them yourself."
            };
            let concern = |user| Concern {
                id: target.id.grant(user),
                code: Code::RelationsInUse,
                caution: Caution::RelationsInUse,
                harm: format!(
                    "{user} has live relations to {}. {effect}",
                    target.id.described()
                ),
                remedy: (capabilities.suspends_relations && !options.allow_suspend)
                    .then_some("To go ahead, send allow_suspend=true."),
            };
            let falling = falling_below(sheet, Level::Consume);
            falling
                .filter(|user| snapshot.connected.contains(user))
                .map(concern)
                .collect()
        }
        Kind::Cloud | Kind::Controller => Vec::new(),
    }
}
