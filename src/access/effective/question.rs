//! What is asked about access, and which filters cannot go together.

use chrono::{SecondsFormat, TimeDelta};

use super::span::Span;
use super::standing::Stay;
use crate::access::{ControllerName, Error, Kind, Level, Scope, TargetId, Time, UserName};

/// A caller's "now" may be this far ahead of the gateway's.
const CLOCKS_DIFFER: TimeDelta = TimeDelta::minutes(1);

#[derive(Clone, Debug)]
pub struct Question {
    pub user: Option<UserName>,
    pub target: Option<TargetId>,
    pub kind: Option<Kind>,
    pub controller: Option<ControllerName>,
    /// At least this level, on the kinds that have it.
    pub level: Option<Level>,
    pub window: Span,
    pub scope: Scope,
}

/// With none of them, the question is about the present.
pub struct Times {
    pub at: Option<Time>,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

pub(super) fn spelled(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

impl Times {
    pub fn window(self, now: Time) -> Result<Span, Error> {
        let Self { at, since, until } = self;
        for (name, time) in [("at", at), ("since", since)] {
            if let Some(time) = time.filter(|&time| time - now > CLOCKS_DIFFER) {
                let (time, now) = (spelled(time), spelled(now));
                let detail = format!("{time} is in the future. It is now {now}.");
                return Err(Error::invalid(detail).at(name));
            }
        }
        let millis = |time: Time| time.timestamp_millis();
        match (at, since, until) {
            (None, None, None) => Ok(Span::NOW),
            (Some(at), None, None) => Ok(Span::new(millis(at), Some(millis(at) + 1))),
            (Some(_), _, _) => Err(Error::invalid(
                "Ask for a moment with `at`, or for a period with `since` and `until`, not both.",
            )
            .at("at")),
            (None, Some(since), Some(until)) if since >= until => {
                let (since, until) = (spelled(since), spelled(until));
                let detail = format!("{until} is not after `since`, which is {since}.");
                Err(Error::invalid(detail).at("until"))
            }
            (None, since, until) => {
                Ok(Span::new(since.map_or(i64::MIN, millis), until.map(millis)))
            }
        }
    }
}

impl Question {
    /// Refuses filters that nothing could pass, and fills in those that the others imply.
    pub fn checked(mut self) -> Result<Self, Error> {
        if let Some(id) = &self.target {
            if let Some(kind) = self.kind.filter(|&kind| kind != id.kind()) {
                let detail = format!(
                    "`target_id` names the {}, which is no {kind}.",
                    id.described()
                );
                return Err(Error::invalid(detail).at("kind"));
            }
            if let Some(name) = self
                .controller
                .as_ref()
                .filter(|&name| *name != id.controller)
            {
                let detail = format!("`target_id` is on {}, not on {name}.", id.controller);
                return Err(Error::invalid(detail).at("controller"));
            }
            (self.kind, self.controller) = (Some(id.kind()), Some(id.controller.clone()));
        }
        if let Some(level) = self.level {
            if let Some(kind) = self.kind {
                kind.level(level.as_str())
                    .map_err(|error| error.at("access"))?;
            }
            let mut kinds = Kind::ALL
                .iter()
                .filter(|kind| kind.levels().contains(&level));
            if let (Some(&only), None) = (kinds.next(), kinds.next()) {
                self.kind = Some(only);
            }
        }
        Ok(self)
    }

    /// The token's targets are not judged here, since a search has a quicker way.
    pub fn concerns(&self, stay: &Stay) -> bool {
        let Stay { id, naming, span } = stay;
        span.meets(self.window)
            && self.kind.is_none_or(|kind| kind == id.kind())
            && self
                .level
                .is_none_or(|level| id.kind().levels().contains(&level))
            && self
                .controller
                .as_ref()
                .is_none_or(|name| *name == id.controller)
            && self
                .target
                .as_ref()
                .is_none_or(|asked| asked.clone().canonical(*naming) == *id)
    }

    /// The names under which the user's ways in can be stored. `None` if everybody is asked about.
    pub fn names(&self) -> Option<Vec<UserName>> {
        let user = self.user.as_ref()?;
        let mut names = vec![user.clone(), user.folded().into()];
        names.dedup();
        names.extend(user.inherits().then(UserName::everyone));
        Some(names)
    }
}
