//! After a drift scan: patterns take in new targets and let go of old ones, and what was skipped is
//! tried again.

use std::sync::Arc;

use super::listing::Listed;
use super::{Teams, afresh};
use crate::access::{Error, Holder, Origin, Target};
use crate::backend::Reader;
use crate::ledger::teams::{DeclaredSet, Edit, TeamWrite};

impl Teams {
    /// `outline` is the scan's listing of the controller, which has no offers.
    pub async fn survey(
        self: &Arc<Self>,
        reader: &dyn Reader,
        outline: Vec<Target>,
    ) -> Result<(), Error> {
        let sets = self.ledger.teams().sets().await?;
        let mut listed = Listed::default();
        listed.add(outline.into_iter().filter(|_| !sets.is_empty()));
        for DeclaredSet { id, holder, .. } in sets {
            let surveying = async {
                let reach = self.ledger.teams().declaration(&id).await?.document.reach();
                listed.add_offers(reader, &reach).await;
                if afresh(|| self.refresh(&holder, reader, &listed)).await? {
                    let surveyed = Some(reader.name().clone());
                    self.clone().follow(holder.clone(), surveyed).await?;
                }
                Ok::<_, Error>(())
            };
            if let Err(error) = surveying.await {
                let (manager, set) = (&*holder.manager, &holder.set);
                tracing::warn!(manager, %set, "the drift scan skips a set: {error}");
            }
        }
        Ok(())
    }

    /// Tells whether the set has, or had, a target on this controller.
    async fn refresh(
        &self,
        holder: &Holder,
        reader: &dyn Reader,
        listed: &Listed,
    ) -> Result<bool, Error> {
        let ledger = self.ledger.teams();
        let Some(set) = ledger.set(holder).await?.filter(|set| !set.is_deleted) else {
            return Ok(false);
        };
        let (declaration, before) = (
            ledger.declaration(&set.id).await?,
            ledger.matches(&set.id).await?,
        );
        let is_here = |target: &Target| target.id.controller == *reader.name();
        let here = Vec::from_iter(
            before
                .iter()
                .map(|one| &one.target)
                .filter(|one| is_here(one)),
        );
        let unlisted = here
            .iter()
            .map(|one| &one.key)
            .filter(|key| !listed.targets.contains_key(key));
        let records = ledger.records(Vec::from_iter(unlisted)).await?;
        let mut matches = before.clone();
        matches.refresh(&declaration, &listed.targets, is_here, &records);
        if matches == before {
            return Ok(!here.is_empty());
        }
        let guard = set.guard();
        let is_idle = set.due_at.is_none();
        let edits = vec![
            Edit::Matches(set.id.clone(), matches.into()),
            Edit::Set(DeclaredSet {
                origin: if is_idle {
                    Origin::system("sets")
                } else {
                    set.origin.clone()
                },
                due_at: Some(self.clock.moment().steady),
                ..set
            }),
        ];
        self.commit(TeamWrite::under(guard, edits))
            .await
            .map(|()| true)
    }
}
