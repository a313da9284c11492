//! Narrowing: the targets and users that a token may see, and what it may claim.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    ControllerName, Error, GrantId, Kind, Level, Naming, TargetId, Terms, Time, UserName,
    UserPattern, listing, stored_as_text,
};

/// The default is unlimited. An empty list allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    pub targets: Option<Vec<Pattern>>,
    pub levels: Option<Vec<Level>>,
    pub users: Option<Vec<UserPattern>>,
    /// Each claim that it writes must end within this.
    pub max_ttl: Option<Duration>,
    pub require_reason: bool,
}

/// A target ID in which `*` matches any run of characters within one part.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    kind: Kind,
    /// The parts after the kind.
    parts: Vec<String>,
    /// The owner was written with `@local`, so a `*` in it must not match a domain.
    has_local_owner: bool,
}

const OWNER_PART: usize = 1;

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut parts = text.split('~').map(str::trim);
        let first = parts.next().unwrap_or_default().to_ascii_lowercase();
        let parts: Vec<&str> = parts.collect();
        let fits = |kind: &&Kind| {
            glob(&first, kind.as_str()) && kind.id_form().matches('~').count() == parts.len()
        };
        let is_part = |part: &&str| {
            !part.is_empty()
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "*.+-@_".contains(c))
        };
        let kind = Kind::ALL
            .iter()
            .find(fits)
            .filter(|_| parts.iter().all(is_part));
        let &kind = kind.ok_or_else(|| {
            let forms = listing(Kind::ALL.iter().map(|kind| kind.id_form()));
            Error::invalid(format!(
                "{text:?} is not a target pattern. Give every part of a target ID, with * for any \
                 text within a part: {forms}"
            ))
        })?;
        let local_owner = parts
            .get(OWNER_PART)
            .and_then(|owner| owner.rsplit_once('@'));
        let local_owner = local_owner.filter(|(_, domain)| domain.eq_ignore_ascii_case("local"));
        // Only owners and clouds can hold capitals.
        let parts = parts.iter().enumerate().map(|(index, &part)| match index {
            OWNER_PART => local_owner.map_or(part, |(name, _)| name).to_owned(),
            _ => part.to_ascii_lowercase(),
        });
        Ok(Self {
            kind,
            parts: parts.collect(),
            has_local_owner: local_owner.is_some(),
        })
    }

    pub fn any_of(kind: Kind) -> Self {
        Self {
            kind,
            parts: vec!["*".into(); kind.id_form().matches('~').count()],
            has_local_owner: false,
        }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The text from which `parse` makes this very pattern.
    pub fn written(&self) -> String {
        let mut parts = self.parts.clone();
        if let Some(owner) = parts.get_mut(OWNER_PART).filter(|_| self.has_local_owner) {
            owner.push_str("@local");
        }
        format!("{}~{}", self.kind, parts.join("~"))
    }

    /// The controller, if it is named in full.
    pub fn controller(&self) -> Option<ControllerName> {
        ControllerName::parse(self.parts.first()?).ok()
    }

    /// Whether it matches all that the other can. Only a `*` of its own matches one of the other's.
    fn includes(&self, other: &Self) -> bool {
        let parts = Vec::from_iter(other.parts.iter().map(|part| Some(part.as_str())));
        let owner = other.parts.get(OWNER_PART);
        let may_have_domain = !other.has_local_owner && owner.is_some_and(|one| one.contains('*'));
        self.matches(other.kind, &parts, Naming::AnyCase)
            && !(self.has_local_owner && may_have_domain)
    }

    /// Those of the patterns that match the target, by their positions.
    pub(super) fn matching<'a>(
        patterns: impl Iterator<Item = &'a Self>,
        id: &TargetId,
        naming: Naming,
    ) -> Vec<usize> {
        let text = id.to_string();
        let parts: Vec<_> = text.split('~').skip(1).map(Some).collect();
        let patterns = patterns.enumerate();
        let matching = patterns.filter(|(_, one)| one.matches(id.kind(), &parts, naming));
        matching.map(|(position, _)| position).collect()
    }

    /// A `None` among `parts` stands for any name.
    fn matches(&self, kind: Kind, parts: &[Option<&str>], naming: Naming) -> bool {
        let ignore_case = !naming.counts_case() && kind != Kind::Cloud;
        let owner = parts.get(OWNER_PART).copied().flatten();
        self.kind == kind
            && !(self.has_local_owner && owner.is_some_and(|owner| owner.contains('@')))
            && self
                .parts
                .iter()
                .zip(parts)
                .all(|(pattern, part)| match part {
                    Some(part) if ignore_case => {
                        glob(&pattern.to_ascii_lowercase(), &part.to_ascii_lowercase())
                    }
                    Some(part) => glob(pattern, part),
                    None => true,
                })
    }
}

/// It leaves out `@local`, and so can match more than the pattern does.
impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}~{}", self.kind, self.parts.join("~"))
    }
}

stored_as_text!(Pattern, Pattern::written);

pub(super) fn glob(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    let between = text
        .strip_prefix(head)
        .and_then(|rest| rest.strip_suffix(end));
    between
        .and_then(|rest| {
            middle
                .split('*')
                .try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))
        })
        .is_some()
}

impl Scope {
    pub fn is_narrowed(&self) -> bool {
        *self != Self::default()
    }

    pub fn of_targets(patterns: impl IntoIterator<Item = Pattern>) -> Self {
        Self {
            targets: Some(patterns.into_iter().collect()),
            ..Self::default()
        }
    }

    /// Whether there are grants that it may not see.
    pub fn hides_some(&self) -> bool {
        self.targets.is_some() || self.users.is_some()
    }

    pub fn allows_user(&self, user: &UserName, naming: Naming) -> bool {
        let patterns = self.users.as_ref();
        patterns.is_none_or(|all| all.iter().any(|one| one.matches(user, naming)))
    }

    pub fn allows_grant(&self, id: &GrantId, naming: Naming) -> bool {
        self.allows_user(&id.user, naming) && self.allows(&id.target, naming)
    }

    pub fn require_user(&self, user: &UserName, naming: Naming) -> Result<(), Error> {
        match self.allows_user(user, naming) {
            true => Ok(()),
            false => Err(Error::forbidden(format!(
                "This token's `users` limit does not cover {user}. Use a token that does."
            ))),
        }
    }

    /// For a claim that is written at `now`.
    pub fn require_terms(&self, terms: &Terms, now: Time) -> Result<(), Error> {
        terms.rungs().try_for_each(|terms| {
            self.require_level(terms.level)?;
            let outlasts = |most: &Duration| terms.expires_at.is_none_or(|end| end > now + *most);
            if let Some(most) = self.max_ttl.filter(outlasts) {
                return Err(Error::forbidden(format!(
                    "This token has a `max_ttl` of {}, so each claim must end within that.",
                    humantime::format_duration(most)
                )));
            }
            match self.require_reason && terms.reason.is_none() {
                true => Err(Error::forbidden(
                    "This token has `require_reason`, so each claim needs a `reason`.",
                )),
                false => Ok(()),
            }
        })
    }

    pub fn allows(&self, id: &TargetId, naming: Naming) -> bool {
        let patterns = self.targets.as_ref();
        patterns.is_none_or(|all| !Pattern::matching(all.iter(), id, naming).is_empty())
    }

    /// Whether one of its patterns matches all that this one can, letter case aside.
    pub fn covers(&self, pattern: &Pattern) -> bool {
        let patterns = self.targets.as_ref();
        patterns.is_none_or(|all| all.iter().any(|one| one.includes(pattern)))
    }

    /// Whether a target with these leading ID parts (the controller first) could be in scope,
    /// whatever the parts that are `None` or left off, and whatever the controller's naming.
    pub fn could_allow(&self, kind: Kind, parts: &[Option<&str>]) -> bool {
        self.targets.as_ref().is_none_or(|patterns| {
            patterns
                .iter()
                .any(|pattern| pattern.matches(kind, parts, Naming::AnyCase))
        })
    }

    pub fn reaches(&self, controller: &ControllerName) -> bool {
        Kind::ALL
            .iter()
            .any(|&kind| self.could_allow(kind, &[Some(controller.as_str())]))
    }

    /// The same for a target that exists and one that does not.
    pub fn refusal(target: impl fmt::Display) -> Error {
        Error::forbidden(format!(
            "This token's target patterns do not cover {target}. Use a token that does."
        ))
    }

    pub fn require_level(&self, level: Level) -> Result<(), Error> {
        match &self.levels {
            Some(levels) if !levels.contains(&level) => Err(Error::forbidden(format!(
                "This token may not claim {level}, only: {}.",
                listing(levels)
            ))),
            _ => Ok(()),
        }
    }
}
