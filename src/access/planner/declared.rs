//! Actions on behalf of a whole set: what its document implies, and handing it over.

use std::collections::BTreeSet;

use super::{Manner, Planner};
use crate::access::{
    Caution, Code, Declared, Error, Event, Happening, Holder, Origin, Request, Text, Warning, Wish,
    listing, rights,
};

impl Planner<'_> {
    /// A wish that cannot be granted still cuts its claim down, so that no removal waits for a raise.
    pub(super) fn expand(&mut self, declared: &Declared) -> Result<(), Error> {
        if declared.ends_policy {
            self.replace_policy(&[], Some(false), None)?;
        }
        for user in &declared.releases {
            self.release(user);
        }
        let Request { holder, origin, .. } = self.request;
        for wish in &declared.wishes {
            let Some(terms) = wish.terms.in_force(self.now.time) else {
                continue;
            };
            let wish = Wish {
                terms: terms.clone(),
                ..wish.clone()
            };
            let key = self.target_state.target().naming.key(&wish.user);
            if !declared.withheld.contains(&key) {
                let import = declared.imported.contains(&key);
                let claimed = self.require_grantable(&wish, declared).and_then(|()| {
                    self.claim(&wish, Manner::Expanding { import })
                        .map_err(Some)
                });
                if let Err(Some(error)) = claimed {
                    let id = self.target_state.target().id.grant(&key);
                    self.warnings.push(Warning::in_place_of(id, &error));
                }
            }
            let grant_move = self.target_state.grant_move(&key);
            grant_move.cut_down(holder, terms, origin, self.now);
        }
        Ok(())
    }

    /// The error is `None` if there is nothing more to say.
    fn require_grantable(&mut self, wish: &Wish, declared: &Declared) -> Result<(), Option<Error>> {
        let (caller, target) = (&self.request.caller, self.target_state.target());
        if let Some(error) = self.target_state.failure(Some(&wish.user)) {
            return Err(Some(error.clone()));
        }
        if wish.terms.pattern().is_some() && !rights::reaches_by_pattern(caller, target) {
            return Err(None);
        }
        rights::require_claim(caller, target, wish)?;
        let grant = self.target_state.grant(&wish.user);
        let accounts = grant.and_then(|(user, grant)| {
            Some((
                grant.identity.account.as_ref()?,
                declared.accounts.get(user)?,
            ))
        });
        if accounts.is_some_and(|(found, meant)| found.replaces(meant)) {
            let detail = format!("{} is now the name of another account.", wish.user);
            self.warn(&wish.user, Caution::Namesake, detail);
            return Err(None);
        }
        Ok(())
    }

    /// No grant is named, so nothing moves in Juju.
    pub(super) fn transfer(&mut self, to: &Text) -> Result<(), Error> {
        let Request { holder, origin, .. } = self.request;
        let heir = Holder {
            manager: to.clone(),
            set: holder.set.clone(),
        };
        let origin = Origin {
            reason: Some(origin.after_reason(format!("from {}", holder.manager))),
            holder: Some(heir.clone()),
            ..origin.clone()
        };
        for grant_move in self.target_state.moves.values_mut() {
            grant_move.transfer(holder, &heir, &origin);
        }
        let record = &mut self.target_state.record;
        if rights::holds_exclusively(holder, record) {
            record.exclusive = Some(heir);
            let event = Event::new(Happening::Transferred, origin);
            self.target_state.events.push(event);
        }
        let record = &self.target_state.record;
        let moves = self.target_state.moves.values();
        let holders = moves.flat_map(|one| one.grant().claims.keys());
        let rivals = holders.filter(|other| record.require_open_to(&other.manager).is_err());
        let rivals = BTreeSet::from_iter(rivals);
        match record.exclusive.as_ref().filter(|_| !rivals.is_empty()) {
            None => Ok(()),
            Some(exclusive) => Err(Error::new(
                Code::ExclusiveConflict,
                format!(
                    "The {} would be held exclusively by {exclusive}, and have claims of {}. Make \
                     that policy one that is not exclusive first.",
                    record.target.id.described(),
                    listing(rivals)
                ),
            )),
        }
    }
}
