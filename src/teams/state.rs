//! All that one set's expansion depends on, as the ledger had it at one revision.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Teams, new_id};
use crate::access::teams::{
    Applying, Comparison, Declaration, Document, Expansion, Group, Holdings, Matches, Pin,
};
use crate::access::{Code, Error, Request, Text, Time};
use crate::ledger::teams::{DeclaredSet, Guard};

pub(super) struct SetState {
    pub set: DeclaredSet,
    pub declaration: Arc<Declaration>,
    pub matches: Matches,
    /// By ID.
    pub groups: HashMap<Text, Group>,
    pub pins: Vec<Pin>,
    pub holdings: Holdings,
    pub now: Time,
}

/// A set that a request is about to replace.
pub(super) struct Current {
    /// With an empty document, if the set is not declared.
    pub state: SetState,
    /// That it is still as it was found.
    pub guard: Guard,
    pub is_declared: bool,
    /// Its document, or else its claims in that form.
    pub document: Document,
}

impl SetState {
    pub fn compare<T>(&self, work: impl FnOnce(&Comparison) -> T) -> T {
        let set = (&self.set.id, &*self.declaration);
        work(&Comparison {
            holder: &self.set.holder,
            expansion: &Expansion::new(set, &self.groups, &self.pins, self.now),
            matches: &self.matches,
            holdings: &self.holdings,
            is_frozen: self.set.is_frozen,
            is_applying: self.set.needs_consent,
        })
    }

    /// On a thread of its own, since a large set would keep other tasks from theirs.
    pub async fn compare_aside<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Comparison) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let state = self.clone();
        let outcome = tokio::task::spawn_blocking(move || state.compare(work)).await;
        outcome.map_err(|_| Error::new(Code::Internal, "The gateway failed to expand the set."))
    }

    /// A target on which the set has claims stays matched, whatever listing has missed it.
    pub fn keep_claimed_targets(&mut self) {
        let Holdings {
            claims, records, ..
        } = &self.holdings;
        let claimed = claims.keys().filter_map(|key| records.get(key));
        let present = claimed.filter(|record| record.gone_at.is_none());
        self.matches
            .sift(&self.declaration, present.map(|record| &record.target));
    }

    /// The document, with each group called what it is called now.
    pub fn shown_document(&self) -> Document {
        let named = |id: &Text| Some(&self.groups.get(id)?.name);
        let declaration = &self.declaration;
        (declaration.document).renamed(|name| declaration.current_name(name, named))
    }
}

impl Current {
    pub fn exists(&self) -> bool {
        self.is_declared || self.state.holdings.count() > 0
    }

    pub fn tag(&self) -> String {
        match self.is_declared {
            true => self.state.declaration.document.tag(),
            false => self.document.tag(),
        }
    }
}

impl Teams {
    /// Whatever changes after `set` was read also changes its revision.
    pub(super) async fn load(&self, mut set: DeclaredSet) -> Result<SetState, Error> {
        let reader = self.ledger.teams();
        let _turn = self.loading.acquire().await;
        let (declaration, matches) = (
            reader.declaration(&set.id).await?,
            reader.matches(&set.id).await?,
        );
        set.is_frozen |= declaration.is_recalled(&reader.recalls().await?);
        let mut state = SetState {
            holdings: reader
                .holdings(&set.holder, Some(&set.id), &matches)
                .await?,
            set,
            declaration: declaration.into(),
            matches,
            groups: HashMap::new(),
            pins: Vec::new(),
            now: self.clock.now(),
        };
        self.load_groups(&mut state).await?;
        state.keep_claimed_targets();
        Ok(state)
    }

    pub(super) async fn load_groups(&self, state: &mut SetState) -> Result<(), Error> {
        let (reader, ids) = (self.ledger.teams(), state.declaration.group_ids.values());
        let groups = reader
            .groups(&Vec::from_iter(ids.clone().map(ToString::to_string)))
            .await?;
        state.groups = HashMap::from_iter(groups.into_iter().map(|one| (one.id.clone(), one)));
        state.pins = reader
            .pins(&Vec::from_iter(ids.chain([&state.set.id])))
            .await?;
        Ok(())
    }

    pub(super) async fn current(&self, request: &Request) -> Result<Current, Error> {
        let stored = self.ledger.teams().set(&request.holder).await?;
        let edition = stored.as_ref().map(|set| set.edition.clone());
        let state = match stored {
            Some(set) => self.load(set).await?,
            None => self.undeclared(request).await?,
        };
        let is_declared = !state.set.is_deleted;
        Ok(Current {
            guard: Guard::Edition(request.holder.clone(), edition),
            document: match is_declared {
                true => state.shown_document(),
                false => state.holdings.as_document(state.now),
            },
            is_declared,
            state,
        })
    }

    async fn undeclared(&self, request: &Request) -> Result<SetState, Error> {
        let (matches, _turn) = (Matches::default(), self.loading.acquire().await);
        let holdings = self
            .ledger
            .teams()
            .holdings(&request.holder, None, &matches)
            .await?;
        let now = self.clock.now();
        Ok(SetState {
            set: DeclaredSet {
                id: new_id(),
                holder: request.holder.clone(),
                edition: new_id(),
                revision: 0,
                is_frozen: false,
                is_deleted: true,
                needs_consent: true,
                origin: request.origin.clone(),
                attempts: 0,
                due_at: None,
            },
            declaration: Arc::new(declaration(request, Document::default(), now)),
            matches,
            groups: HashMap::new(),
            pins: Vec::new(),
            holdings,
            now,
        })
    }
}

/// With no group fixed yet.
pub(super) fn declaration(request: &Request, document: Document, at: Time) -> Declaration {
    let options = &request.options;
    Declaration {
        document,
        group_ids: Default::default(),
        declarer: request.caller.clone(),
        at,
        applying: Applying {
            import: options.import,
            allow_lockout: options.allow_lockout,
            allow_suspend: options.allow_suspend,
        },
    }
}
