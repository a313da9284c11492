//! Showing sets, from the ledger alone.

use std::collections::HashMap;

use super::Teams;
use super::report::is_within;
use crate::access::teams::{Declaration, Document, Matches, Selector};
use crate::access::{
    Caution, Code, ControllerName, Error, GrantId, Holder, Naming, Scope, State, Text, Warning,
};
use crate::ledger::Page;
use crate::ledger::teams::{SetSummary, Trouble};

pub struct ShownSet {
    pub holder: Holder,
    pub is_declared: bool,
    pub is_frozen: bool,
    pub document: Document,
    pub claims: usize,
    pub skipped: Vec<Warning>,
    pub drifted: Vec<(GrantId, State)>,
    /// How many of its grants are left to the jobs.
    pub pending: usize,
    /// Its claims are still to follow a change.
    pub has_work: bool,
    pub tag: String,
}

pub fn set_not_found(Holder { manager, set }: &Holder) -> Error {
    let detail = format!("{manager} has no set {set}. GET /v1/sets lists every manager's sets.");
    Error::new(Code::SetNotFound, detail)
}

impl ShownSet {
    pub fn state(&self) -> State {
        if self.has_work || self.pending > 0 {
            State::Pending
        } else if self.skipped.is_empty() && self.drifted.is_empty() {
            State::InSync
        } else {
            State::Drifted
        }
    }
}

impl Teams {
    fn naming(&self, controller: Option<&ControllerName>) -> Naming {
        controller.map_or(Naming::Exact, |name| self.directory.strictest_naming(name))
    }

    fn visible(&self, document: Document, scope: &Scope) -> Document {
        document.within(scope, |one: &Selector| {
            self.naming(one.controller().as_ref())
        })
    }

    /// A set of which the token may see nothing is not found.
    pub async fn show(&self, holder: &Holder, scope: &Scope) -> Result<ShownSet, Error> {
        let shown = self.show_any(holder, scope).await?;
        match shown.document.bindings.is_empty() && shown.claims == 0 && shown.pending == 0 {
            true => Err(set_not_found(holder)),
            false => Ok(shown),
        }
    }

    pub(super) async fn show_any(&self, holder: &Holder, scope: &Scope) -> Result<ShownSet, Error> {
        let reader = self.ledger.teams_to_show();
        let stored = reader.set(holder).await?;
        let declared = stored.as_ref().filter(|set| !set.is_deleted);
        let mut is_frozen = false;
        let (document, tag, mut skipped) = match declared {
            Some(set) => {
                let declaration = reader.declaration(&set.id).await?;
                is_frozen = set.is_frozen || declaration.is_recalled(&reader.recalls().await?);
                let (document, tag) = self.document_of(&declaration).await?;
                (document, tag, reader.skipped(&set.id).await?)
            }
            None => {
                let holdings = reader.holdings(holder, None, &Matches::default()).await?;
                let document = holdings.as_document(self.clock.now());
                let tag = document.tag();
                (document, tag, Vec::new())
            }
        };
        // The revocations themselves are more recent than any list of them.
        skipped.retain(|one| {
            one.code != Caution::Revoked
                && is_within(one, scope, |id| self.naming(Some(&id.controller)))
        });
        let (mut drifted, mut pending) = (Vec::new(), 0);
        for Trouble { id, naming, state } in
            reader.troubles(holder, declared.map(|set| &set.id)).await?
        {
            match state {
                _ if !scope.allows_grant(&id, naming) => {}
                None => skipped.push(Warning::revoked(id)),
                Some(State::Pending) => pending += 1,
                Some(state) => drifted.push((id, state)),
            }
        }
        drifted.sort();
        Ok(ShownSet {
            holder: holder.clone(),
            is_declared: declared.is_some(),
            is_frozen,
            document: self.visible(document, scope),
            claims: reader.count_claims(holder, scope).await?,
            skipped: Warning::to_keep(skipped),
            drifted,
            pending,
            has_work: stored.is_some_and(|set| set.due_at.is_some()),
            tag,
        })
    }

    /// With each group called what it is called now, and the tag, which no rename changes.
    async fn document_of(&self, declaration: &Declaration) -> Result<(Document, String), Error> {
        let reader = self.ledger.teams_to_show();
        let ids = Vec::from_iter(declaration.group_ids.values().map(ToString::to_string));
        let groups = reader.group_heads(&ids).await?.into_iter();
        let names = HashMap::<_, _>::from_iter(groups.map(|group| (group.id, group.name)));
        let current = |name: &_| declaration.current_name(name, |id| names.get(id));
        Ok((
            declaration.document.renamed(current),
            declaration.document.tag(),
        ))
    }

    pub async fn list(
        &self,
        manager: Option<&Text>,
        scope: &Scope,
        mut after: Option<Holder>,
        limit: usize,
    ) -> Result<Page<SetSummary>, Error> {
        const SETS_PER_SEARCH: usize = 1000;
        let reader = self.ledger.teams_to_show();
        if !scope.hides_some() {
            return Ok(Page::of(
                reader.summaries(manager, after.as_ref(), limit + 1).await?,
                limit,
            ));
        }
        let mut items = Vec::new();
        loop {
            let found = reader
                .summaries(manager, after.as_ref(), SETS_PER_SEARCH)
                .await?;
            after = found
                .get(SETS_PER_SEARCH - 1)
                .map(|last| last.holder.clone());
            for one in found {
                let claims = reader.count_claims(&one.holder, scope).await?;
                if claims > 0 || (one.is_declared && self.binds_within(&one.holder, scope).await?) {
                    items.push(SetSummary { claims, ..one });
                }
                if items.len() > limit {
                    return Ok(Page::of(items, limit));
                }
            }
            if after.is_none() {
                return Ok(Page::of(items, limit));
            }
        }
    }

    async fn binds_within(&self, holder: &Holder, scope: &Scope) -> Result<bool, Error> {
        let reader = self.ledger.teams_to_show();
        let Some(set) = reader.set(holder).await? else {
            return Ok(false);
        };
        let document = reader.declaration(&set.id).await?.document;
        Ok(!self.visible(document, scope).bindings.is_empty())
    }
}
