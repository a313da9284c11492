//! Actions on a whole target: replacing a policy, exclusivity and import.

use std::collections::{BTreeMap, BTreeSet};

use super::{Manner, Planner, new_claim};
use crate::access::{
    Caution, Error, Event, Happening, Holder, Origin, Request, Terms, Warning, Wish, listing,
    rights,
};

impl Planner<'_> {
    /// Rule 7.
    pub(super) fn replace_policy(
        &mut self,
        wishes: &[Wish],
        exclusive: Option<bool>,
    ) -> Result<(), Error> {
        let Request { holder, origin, .. } = self.request;
        let held = rights::holds_exclusively(holder, &self.sheet.record);
        let exclusive = exclusive.unwrap_or(held);
        if exclusive && !held {
            self.take_exclusivity()?;
        }
        if exclusive != held {
            let happening = if exclusive {
                Happening::ExclusiveSet
            } else {
                Happening::ExclusiveCleared
            };
            self.sheet.record.exclusive = exclusive.then(|| holder.clone());
            self.sheet
                .events
                .push(Event::new(happening, origin.clone()));
        }
        if exclusive {
            for entry in self.sheet.entries.values_mut() {
                entry.name(origin, self.now);
            }
        }
        self.replace(wishes, |_| true)
    }

    fn take_exclusivity(&mut self) -> Result<(), Error> {
        let Request {
            holder,
            origin,
            options,
            ..
        } = self.request;
        if self.missing {
            return Err(Error::target_not_found(self.sheet.target().id.described()));
        }
        let is_rival = |other: &Holder| other.manager != holder.manager;
        if !options.take_over {
            if let Some(other) = &self.sheet.record.exclusive {
                return Err(self.conflict(&format!("is held exclusively by {other}")));
            }
            let claims = self
                .sheet
                .entries
                .values()
                .flat_map(|entry| entry.grant().claims.keys());
            let rivals: BTreeSet<_> = claims.filter(|other| is_rival(other)).collect();
            if !rivals.is_empty() {
                return Err(self.conflict(&format!("has claims of {}", listing(rivals))));
            }
        }
        if let Some(earlier) = self.sheet.record.exclusive.clone() {
            let origin = Origin {
                holder: Some(earlier),
                ..origin.clone()
            };
            self.sheet
                .events
                .push(Event::new(Happening::ExclusiveCleared, origin));
        }
        for entry in self.sheet.entries.values_mut() {
            entry.end_claims(Happening::TakenOver, origin, self.now, |other, _| {
                is_rival(other)
            });
        }
        Ok(())
    }

    /// Rule 6, for a whole target. No grant is named, so nothing moves in Juju.
    pub(super) fn import(&mut self) -> Result<(), Error> {
        self.require_no_rival()?;
        let Request {
            caller,
            holder,
            origin,
            ..
        } = self.request;
        let importable = self.sheet.entries.iter().filter_map(|(user, entry)| {
            let spared = self.sheet.standing(user).spared;
            let level = entry
                .grant()
                .outside
                .filter(|_| entry.grant().outside > spared && entry.grant().foreign.is_none())?;
            Some((user.clone(), (level, spared)))
        });
        let importable: BTreeMap<_, _> = importable.collect();
        if importable.is_empty() {
            let detail = "There is no outside access here that is not protected.";
            self.warnings.push(Warning::new(
                &self.sheet.target().id,
                Caution::NothingFound,
                detail,
            ));
        }
        for (user, (level, spared)) in importable {
            let earlier = self.own_claim(&user);
            let earlier = earlier.filter(|claim| claim.inert.is_none());
            let earlier = earlier.map(|claim| claim.terms);
            if earlier
                .as_ref()
                .is_some_and(|terms| terms.expires_at.is_some())
            {
                let detail = format!(
                    "{user} has a timed claim in this set, and was skipped. Import into another `set`."
                );
                self.warn(&user, Caution::TimedClaim, detail);
            } else if self.admit(&user, Manner::List)? {
                caller.scope.require_level(level)?;
                let now = self.now;
                let entry = self.sheet.entry(&user);
                entry.adopt(origin, spared);
                if earlier.is_none_or(|terms| terms.level < level) {
                    let terms = Terms {
                        level,
                        expires_at: None,
                        reason: origin.reason.clone(),
                    };
                    entry.adopt_as(holder, new_claim(terms, origin, now));
                }
            }
        }
        Ok(())
    }
}
