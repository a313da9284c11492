//! Revoking an actor's tokens, which freezes the sets that they declared.

use super::Teams;
use crate::access::{AuditRecord, Error, Happening, Holder, Origin, Request, Text, Time, rights};
use crate::ledger::Lease;
use crate::ledger::teams::{Edit, TeamWrite};

impl Teams {
    /// Refuses the tokens that were issued up to `until`, and returns the sets that are frozen.
    pub async fn recall(
        &self,
        request: &Request,
        actor: &Text,
        until: Time,
    ) -> Result<Vec<Holder>, Error> {
        rights::require_recall(&request.caller)?;
        let (reader, mut frozen) = (self.ledger.teams(), Vec::new());
        let mut commit = self.commit_of(TeamWrite::default());
        for set in reader
            .sets()
            .await?
            .into_iter()
            .filter(|set| !set.is_deleted)
        {
            match reader.declaration(&set.id).await {
                Ok(declaration) if declaration.declarer.actor == *actor => {
                    commit.teams.edits.push(Edit::Interrupt(set.id));
                    frozen.push(set.holder);
                }
                Err(error) if !error.stale => return Err(error),
                Ok(_) | Err(_) => {}
            }
        }
        if !request.options.dry_run {
            let origin = Origin {
                holder: None,
                reason: Some(request.origin.after_reason(format!("of {actor}"))),
                ..request.origin.clone()
            };
            commit.teams.edits.push(Edit::Recall(actor.clone(), until));
            commit.delta.audit.push(AuditRecord::untargeted(
                Happening::TokensRevoked,
                None,
                origin,
            ));
            self.ledger.commit(commit, &Lease::default()).await?;
        }
        Ok(frozen)
    }
}
