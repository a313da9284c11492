//! Handing a set to another manager, all in one commit.

use super::show::{ShownSet, set_not_found};
use super::{Teams, afresh, new_id};
use crate::access::requests::require_ordinary_manager;
use crate::access::teams::Declaration;
use crate::access::{
    Action, AuditRecord, Code, Error, Happening, Holder, Origin, Request, Scope, Text, rights,
};
use crate::ledger::teams::{DeclaredSet, Edit, Guard, TeamWrite};
use crate::write::{Rider, Slice};

impl Teams {
    pub async fn transfer(&self, request: &Request, to: &Text) -> Result<ShownSet, Error> {
        rights::require_transfer(&request.caller)?;
        if *to == request.holder.manager {
            return Err(Error::invalid(format!("The set is {to}'s already.")).at("to"));
        }
        require_ordinary_manager(to).map_err(|error| error.at("to"))?;
        let heir = Holder {
            manager: to.clone(),
            set: request.holder.set.clone(),
        };
        afresh(|| self.try_transfer(request, &heir)).await?;
        let scope = &request.caller.scope;
        if !request.options.dry_run {
            return self.show_any(&heir, scope).await;
        }
        let shown = self.show_any(&request.holder, scope).await?;
        Ok(ShownSet {
            holder: heir,
            is_frozen: shown.is_declared,
            ..shown
        })
    }

    async fn try_transfer(&self, request: &Request, heir: &Holder) -> Result<(), Error> {
        let (current, holder) = (self.current(request).await?, &request.holder);
        let (state, ledger) = (&current.state, self.ledger.teams());
        let held = state.holdings.records.values().filter(|record| {
            state.holdings.claims.contains_key(&record.target.key)
                || state.holdings.unfinished.contains_key(&record.target.key)
                || record.exclusive.as_ref() == Some(holder)
        });
        let action = Action::Transfer(heir.manager.clone());
        let actions = Vec::from_iter(held.map(|record| (record.target.clone(), action.clone())));
        let is_being_deleted = state.set.is_deleted && state.set.due_at.is_some();
        if is_being_deleted || (!current.is_declared && actions.is_empty()) {
            return Err(set_not_found(holder));
        }
        request.options.require_match(|| current.tag(), true)?;
        if ledger.set(heir).await?.is_some()
            || ledger.count_claims(heir, &Scope::default()).await? > 0
        {
            let Holder { manager, set } = heir;
            let detail = format!("{manager} has a set {set} already. Delete that one first.");
            return Err(Error::new(Code::SetExists, detail));
        }
        let mut rider = TeamWrite {
            guards: vec![
                current.guard.clone(),
                Guard::Claims(holder.clone(), state.holdings.count()),
                Guard::Edition(heir.clone(), None),
                Guard::Claims(heir.clone(), 0),
            ],
            edits: Vec::new(),
        };
        if current.is_declared {
            let mut declaration = Declaration::clone(&state.declaration);
            declaration.declarer.manager = heir.manager.clone();
            rider.guards.push(state.set.guard());
            rider.edits = vec![
                Edit::Set(DeclaredSet {
                    holder: heir.clone(),
                    edition: new_id(),
                    is_frozen: true,
                    ..state.set.clone()
                }),
                Edit::Declaration(state.set.id.clone(), declaration.into()),
            ];
        }
        drop(current);
        let origin = Origin {
            reason: Some(request.origin.after_reason(format!("to {}", heir.manager))),
            ..request.origin.clone()
        };
        let record = AuditRecord::untargeted(Happening::SetTransferred, None, origin);
        let unasked = Error::new(Code::JujuUnavailable, "Juju was not asked.");
        let slice = Slice {
            actions,
            rider: Rider {
                teams: rider,
                audit: vec![record],
            },
            is_urgent: false,
            failure: Some(&unasked),
        };
        self.writer.apply_slice(request, slice).await.map(drop)
    }
}
