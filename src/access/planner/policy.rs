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
        let held = rights::holds_exclusively(holder, &self.target_state.record);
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
            self.target_state.record.exclusive = exclusive.then(|| holder.clone());
            self.target_state
                .events
                .push(Event::new(happening, origin.clone()));
        }
        if exclusive {
            for grant_move in self.target_state.moves.values_mut() {
                // An unfinished undo would leave the outside access alone.
                grant_move.name(origin, self.now).undo = None;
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
            return Err(Error::target_not_found(
                self.target_state.target().id.described(),
            ));
        }
        let is_rival = |other: &Holder| other.manager != holder.manager;
        if !options.take_over {
            if let Some(other) = &self.target_state.record.exclusive {
                return Err(self.target_state.record.held_by(other));
            }
            let claims = self
                .target_state
                .moves
                .values()
                .flat_map(|grant_move| grant_move.grant().claims.keys());
            let rivals: BTreeSet<_> = claims.filter(|other| is_rival(other)).collect();
            if !rivals.is_empty() {
                let situation = format!("has claims of {}", listing(rivals));
                return Err(self.target_state.record.conflict(&situation));
            }
        }
        if let Some(earlier) = self.target_state.record.exclusive.clone() {
            let origin = Origin {
                holder: Some(earlier),
                ..origin.clone()
            };
            self.target_state
                .events
                .push(Event::new(Happening::ExclusiveCleared, origin));
        }
        for grant_move in self.target_state.moves.values_mut() {
            grant_move.end_claims(Happening::TakenOver, origin, self.now, |other, _| {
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
        let importable = self
            .target_state
            .moves
            .iter()
            .filter_map(|(user, grant_move)| {
                let spared = self.target_state.rules(user).spared;
                let level = grant_move.grant().outside.filter(|_| {
                    grant_move.grant().outside > spared && grant_move.grant().foreign.is_none()
                })?;
                Some((user.clone(), (level, spared)))
            });
        let importable: BTreeMap<_, _> = importable.collect();
        if importable.is_empty() {
            let detail = "There is no outside access here that is not protected.";
            self.warnings.push(Warning::new(
                &self.target_state.target().id,
                Caution::NothingFound,
                detail,
            ));
        }
        let capabilities = self.target_state.capabilities();
        let controller = self.target_state.target().id.controller.clone();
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
            } else if let Err(error) = capabilities.require_domain(&controller, &user) {
                self.warn(&user, Caution::NoDomain, error.detail);
            } else if self.admit(&user, Manner::List)? {
                caller.scope.require_level(level)?;
                let now = self.now.time;
                let grant_move = self.target_state.grant_move(&user);
                grant_move.adopt(origin, spared);
                if earlier.is_none_or(|terms| terms.level < level) {
                    let terms = Terms {
                        level,
                        expires_at: None,
                        reason: origin.reason.clone(),
                        via: None,
                    };
                    grant_move.adopt_as(holder, new_claim(terms, origin, now));
                }
            }
        }
        Ok(())
    }
}
