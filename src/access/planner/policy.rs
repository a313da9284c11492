//! Actions on a whole target: replacing a policy, exclusivity and import.

use std::collections::{BTreeMap, BTreeSet};

use super::{Manner, Planner, new_claim};
use crate::access::{
    Caution, Error, Event, Happening, Holder, Origin, Request, Terms, Text, Warning, Wish, listing,
    rights,
};

impl Planner<'_> {
    /// Rule 7.
    pub(super) fn replace_policy(
        &mut self,
        wishes: &[Wish],
        exclusive: Option<bool>,
        allow_managers: Option<&BTreeSet<Text>>,
    ) -> Result<(), Error> {
        let Request { holder, origin, .. } = self.request;
        let held = rights::holds_exclusively(holder, &self.target_state.record);
        let exclusive = exclusive.unwrap_or(held);
        let record = &self.target_state.record;
        let allowed = match allow_managers {
            Some(managers) if !exclusive && !managers.is_empty() => {
                return Err(
                    Error::invalid("Only an exclusive policy takes this.").at("allow_managers")
                );
            }
            Some(managers) => managers.clone(),
            None if exclusive && held => record.allow_managers.clone(),
            None => BTreeSet::new(),
        };
        let is_changed = exclusive != held || (held && allowed != record.allow_managers);
        if exclusive && is_changed {
            self.take_exclusivity(&allowed)?;
        }
        if is_changed {
            let allows = (!allowed.is_empty()).then(|| format!("allows {}", listing(&allowed)));
            let reason = allows
                .map(|allows| origin.after_reason(allows))
                .or(origin.reason.clone());
            self.target_state.record.allow_managers = allowed;
            let happening = if exclusive {
                Happening::ExclusiveSet
            } else {
                Happening::ExclusiveCleared
            };
            self.target_state.record.exclusive = exclusive.then(|| holder.clone());
            self.target_state.events.push(Event::new(
                happening,
                Origin {
                    reason,
                    ..origin.clone()
                },
            ));
        }
        if exclusive {
            for grant_move in self.target_state.moves.values_mut() {
                // An unfinished undo would leave the outside access alone.
                grant_move.name(origin, self.now).undo = None;
            }
        }
        self.replace(wishes, self.may_name())
    }

    /// Or changes whom it allows.
    fn take_exclusivity(&mut self, allowed: &BTreeSet<Text>) -> Result<(), Error> {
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
        let is_rival =
            |other: &Holder| other.manager != holder.manager && !allowed.contains(&other.manager);
        let earlier = self
            .target_state
            .record
            .exclusive
            .clone()
            .filter(|other| other != holder);
        if !options.take_over {
            if let Some(other) = &earlier {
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
        if let Some(earlier) = earlier {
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
        let may_name = self.may_name();
        let importable = self
            .target_state
            .moves
            .iter()
            .filter(|(user, _)| may_name(user))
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
                let now = self.now.time;
                let terms = Terms {
                    level,
                    expires_at: None,
                    reason: origin.reason.clone(),
                    via: None,
                };
                caller.scope.require_terms(&terms, now)?;
                let grant_move = self.target_state.grant_move(&user);
                grant_move.adopt(origin, spared);
                if earlier.is_none_or(|terms| terms.level < level) {
                    grant_move.adopt_as(holder, new_claim(terms, origin, now));
                }
            }
        }
        Ok(())
    }
}
