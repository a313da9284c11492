//! Declaring a set, and deleting one.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::check::{Draft, Proposal, require_may_replace};
use super::report::Report;
use super::share::{Share, Sharer};
use super::show::{ShownSet, set_not_found};
use super::slices::Sender;
use super::state::{Current, SetState, declaration};
use super::{Teams, afresh};
use crate::access::teams::{Document, Matches, require_no_mass_removal};
use crate::access::{
    AuditRecord, Code, ControllerName, Error, Happening, Request, TargetId, Warning, rights,
};
use crate::ledger::Lease;
use crate::ledger::teams::{Edit, Guard, TeamWrite};
use crate::runtime::Guarded;

/// What only a PUT of a set can allow.
#[derive(Clone, Copy, Default)]
pub struct Allowances {
    pub mass_removal: bool,
    /// Brings back the claims that an admin has ended.
    pub restore: bool,
}

pub struct SetOutcome {
    pub shown: ShownSet,
    pub report: Report,
    /// Only in a dry run.
    pub preview: Option<Preview>,
}

pub struct Preview {
    /// The document differs from the one that stands, or it thaws the set.
    pub changes_document: bool,
    /// What each pattern matches.
    pub matches: Vec<(String, Vec<TargetId>)>,
}

/// A PUT or DELETE that has passed the checks which need no expansion.
struct Candidate {
    state: Arc<SetState>,
    guard: Guard,
    /// That of the set as it stands.
    tag: String,
    changes_document: bool,
    restores: bool,
    warnings: Vec<Warning>,
}

impl Teams {
    pub async fn declare(
        self: &Arc<Self>,
        request: &Request,
        draft: &Draft,
        allowances: Allowances,
    ) -> Result<SetOutcome, Error> {
        request.holder.set.require_declarable()?;
        if allowances.restore {
            rights::require_restore(&request.caller)?;
        }
        afresh(|| self.try_declare(request, draft, allowances)).await
    }

    async fn replaceable(&self, request: &Request) -> Result<Current, Error> {
        rights::require_request(request)?;
        let current = self.current(request).await?;
        require_may_replace(&request.caller, &current)?;
        request
            .options
            .require_match(|| current.tag(), current.exists())?;
        Ok(current)
    }

    async fn try_declare(
        self: &Arc<Self>,
        request: &Request,
        draft: &Draft,
        allowances: Allowances,
    ) -> Result<SetOutcome, Error> {
        let current = self.replaceable(request).await?;
        require_no_policy(&current.state)?;
        let (tag, was_frozen) = (current.tag(), current.state.set.is_frozen);
        let implied_before = current.state.compare(|set| set.count_implied(usize::MAX));
        let Proposal {
            mut state,
            unlisted,
            warnings,
        } = self.propose(request, draft, current.state).await?;
        if allowances.restore {
            state.holdings.revoked.clear();
        }
        let state = Arc::new(state);
        self.require_few(&state, implied_before).await?;
        let (shares, kept) = self.shares(&state).await?;
        require_acceptable(&shares, &unlisted)?;
        if !allowances.mass_removal {
            let (all, set) = (state.holdings.count(), &request.holder.set);
            require_no_mass_removal(
                all.saturating_sub(kept),
                all,
                &format!("grants of the set {set}"),
            )?;
        }
        let candidate = Candidate {
            changes_document: was_frozen || state.shown_document() != current.document,
            state,
            guard: current.guard,
            tag,
            restores: allowances.restore,
            warnings,
        };
        self.conclude(request, candidate, shares).await
    }

    /// Releases all of a set, declared or not.
    pub async fn delete(self: &Arc<Self>, request: &Request) -> Result<SetOutcome, Error> {
        afresh(|| self.try_delete(request)).await
    }

    async fn try_delete(self: &Arc<Self>, request: &Request) -> Result<SetOutcome, Error> {
        let current = self.replaceable(request).await?;
        let holdings = &current.state.holdings;
        if !current.exists()
            && holdings.unfinished.is_empty()
            && require_no_policy(&current.state).is_ok()
        {
            return Err(set_not_found(&request.holder));
        }
        let (tag, mut state) = (current.tag(), current.state);
        state.set = self.next_edition(request, state.set);
        state.set.is_deleted = true;
        state.declaration = declaration(request, Document::default(), self.clock.now()).into();
        state.matches = Matches::default();
        let state = Arc::new(state);
        let (shares, _) = self.shares(&state).await?;
        let candidate = Candidate {
            state,
            guard: current.guard,
            tag,
            changes_document: true,
            restores: true,
            warnings: Vec::new(),
        };
        self.conclude(request, candidate, shares).await
    }

    /// A set that has grown past the limit may still be put, so long as that adds nothing.
    async fn require_few(&self, state: &Arc<SetState>, before: usize) -> Result<(), Error> {
        let limit = self.settings.grants_per_set;
        let most = limit.max(before);
        if state
            .compare_aside(move |set| set.count_implied(most))
            .await?
            <= most
        {
            return Ok(());
        }
        let detail = format!(
            "This document implies more than {limit} grants, which is the limit. Split the set."
        );
        Err(Error::new(Code::TooLarge, detail))
    }

    /// With the number of claims that are kept.
    pub(super) async fn shares(&self, state: &Arc<SetState>) -> Result<(Vec<Share>, usize), Error> {
        let sharer = Sharer::new(self, state).await?;
        let shares = sharer
            .controllers
            .iter()
            .map(|name| sharer.share(name, false));
        let shares = join_all(Vec::from_iter(shares)).await.into_iter();
        Ok((shares.collect::<Result<_, _>>()?, sharer.kept))
    }

    pub(super) async fn rehearse(
        &self,
        state: &Arc<SetState>,
        shares: Vec<Share>,
    ) -> Result<Report, Error> {
        let (report, never) = (Guarded::<Report>::default(), CancellationToken::new());
        let tell = |more: Report| report.lock().add(&more, None);
        let rehearsals = shares.into_iter().map(|Share { difference, .. }| {
            report.lock().skipped.extend(difference.skipped);
            Sender::new(self, state, &never, &tell).rehearse(difference.changes)
        });
        join_all(Vec::from_iter(rehearsals))
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
        Ok(std::mem::take(&mut report.lock()))
    }

    async fn conclude(
        self: &Arc<Self>,
        request: &Request,
        candidate: Candidate,
        mut shares: Vec<Share>,
    ) -> Result<SetOutcome, Error> {
        if request.options.dry_run {
            let report = self.rehearse(&candidate.state, shares).await?;
            return Ok(candidate.preview(report));
        }
        let holdings = &candidate.state.holdings;
        // Where that cannot be judged now, a lowering that needs consent waits for it.
        shares.retain(|share| share.failure.is_none());
        for Share { difference, .. } in &mut shares {
            difference
                .changes
                .retain(|(target, one)| holdings.may_need_consent(target, one));
        }
        match self.rehearse(&candidate.state, shares).await {
            Err(error) if error.code != Code::JujuUnavailable => return Err(error),
            Ok(_) | Err(_) => {}
        }
        let mut commit = self.commit_of(candidate.write());
        let happening = match candidate.state.set.is_deleted {
            true => Happening::SetDeleted,
            false => Happening::SetDeclared,
        };
        let record = AuditRecord::untargeted(happening, None, request.origin.clone());
        commit.delta.audit.push(record);
        drop(candidate.state);

        let (holder, scope) = (&request.holder, &request.caller.scope);
        let listener = self.listen(vec![holder.clone()], None);
        self.ledger.commit(commit, &Lease::default()).await?;
        let (mut report, is_done) = listener.wait().await;
        report.warnings.extend(candidate.warnings);
        report.keep_within(scope);
        let mut shown = self.show_any(holder, scope).await?;
        shown.has_work |= !is_done;
        Ok(SetOutcome {
            shown,
            report,
            preview: None,
        })
    }
}

impl Candidate {
    fn write(&self) -> TeamWrite {
        let SetState {
            set,
            declaration,
            matches,
            ..
        } = &*self.state;
        let mut edits = vec![
            Edit::Set(set.clone()),
            Edit::Declaration(set.id.clone(), declaration.clone()),
            Edit::Matches(set.id.clone(), matches.clone().into()),
            Edit::Skipped(set.id.clone(), Vec::new()),
        ];
        edits.extend(self.restores.then(|| Edit::PardonAll(set.id.clone())));
        TeamWrite::under(self.guard.clone(), edits)
    }

    fn preview(self, mut report: Report) -> SetOutcome {
        let state = &self.state;
        let made = report
            .claims
            .iter()
            .filter(|one| one.before.is_none())
            .count();
        let ended = report
            .claims
            .iter()
            .filter(|one| one.after.is_none())
            .count();
        report.warnings.extend(self.warnings);
        report.keep_within(&state.declaration.declarer.scope);
        let mut skipped = std::mem::take(&mut report.skipped);
        skipped.extend(state.compare(|set| set.expansion.unusable()));
        SetOutcome {
            shown: ShownSet {
                holder: state.set.holder.clone(),
                is_declared: !state.set.is_deleted,
                is_frozen: false,
                document: state.shown_document(),
                claims: (state.holdings.count() + made).saturating_sub(ended),
                skipped: Warning::to_keep(skipped),
                drifted: Vec::new(),
                pending: 0,
                has_work: false,
                tag: self.tag,
            },
            preview: Some(Preview {
                changes_document: self.changes_document,
                matches: state.matches.by_pattern(&state.declaration.document),
            }),
            report,
        }
    }
}

fn require_no_policy(SetState { set, holdings, .. }: &SetState) -> Result<(), Error> {
    let mut records = holdings.records.values();
    let Some(record) = records.find(|one| one.exclusive.as_ref() == Some(&set.holder)) else {
        return Ok(());
    };
    let detail = format!(
        "The set holds {} exclusively, which a declared set cannot. Make that policy one that is \
         not exclusive first.",
        record.target.id.described()
    );
    Err(Error::new(Code::ExclusiveConflict, detail))
}

/// Nothing may be given on a controller that cannot be asked.
fn require_acceptable(
    shares: &[Share],
    unlisted: &BTreeMap<ControllerName, Error>,
) -> Result<(), Error> {
    let objections = shares.iter().flat_map(|share| &share.difference.objections);
    Error::from_culprits(objections.cloned().collect())?;
    let mut growing = shares.iter().filter(|share| share.difference.grows);
    let failure =
        growing.find_map(|share| share.failure.as_ref().or(unlisted.get(&share.controller)));
    failure.cloned().map_or(Ok(()), Err)
}
