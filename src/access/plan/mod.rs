//! One request or job across its targets, from the edit of its claims to its answer.
//!
//! This file plans. `progress` yields the steps and takes in their results.

mod progress;
mod target_plan;

pub use progress::PlannedStep;
pub use target_plan::{Found, TargetPlan};

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::consent::{self, Leaving, concerns};
use super::grant_move::Purpose;
use super::planner::Planner;
use super::warning::aftermath;
use super::{
    Action, Caution, Code, Error, GrantMove, Holder, Initiator, Kind, Moment, Request, TargetId,
    TargetState, UserName, Warning, rights,
};

#[derive(Clone, Debug)]
pub struct Plan {
    pub initiator: Initiator,
    pub target_plans: Vec<TargetPlan>,
    warnings: Vec<Warning>,
    /// Whether the set held no claim here before.
    pub is_new: bool,
    /// A call has failed whole, so each target's steps go in a call of their own.
    splits_calls: bool,
}

impl Plan {
    /// Edits the claims. After an error, nothing is stored.
    pub fn new(
        initiator: Initiator,
        target_plans: Vec<TargetPlan>,
        blocked: &[UserName],
        leaving: &mut Leaving,
        now: Moment,
    ) -> Result<Self, Error> {
        target_plans
            .iter()
            .try_for_each(TargetPlan::require_readable)?;
        let mut plan = Self {
            initiator: initiator.clone(),
            target_plans,
            warnings: Vec::new(),
            is_new: false,
            splits_calls: false,
        };
        plan.for_each_target(|target_plan| {
            rights::require_action(
                &initiator,
                &target_plan.action,
                &target_plan.target_state.record,
            )
        })?;
        match &initiator {
            Initiator::Caller(request) => plan.plan_request(request, blocked, now)?,
            Initiator::System(origin) => {
                plan.target_plans
                    .iter_mut()
                    .for_each(|target_plan| target_plan.plan_job(origin, now));
            }
        }
        plan.obtain_consent(leaving)?;
        plan.target_plans
            .iter_mut()
            .for_each(|target_plan| target_plan.target_state.blame_reading());
        Ok(plan)
    }

    /// Names every target at fault, if there are several.
    fn for_each_target(
        &mut self,
        mut step: impl FnMut(&mut TargetPlan) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let [only] = &mut self.target_plans[..] {
            return step(only);
        }
        let target_plans = self.target_plans.iter_mut();
        let culprits = target_plans
            .filter_map(|target_plan| Some(step(target_plan).err()?.about(&target_plan.address)));
        Error::from_culprits(culprits.collect())
    }

    fn plan_request(
        &mut self,
        request: &Request,
        blocked: &[UserName],
        now: Moment,
    ) -> Result<(), Error> {
        self.is_new = !self
            .target_plans
            .iter()
            .any(|target_plan| target_plan.holds(&request.holder));
        let tag = || self.tag_for(&request.holder);
        request.options.require_match(tag, !self.is_new)?;
        self.note_unclaimed(request)?;
        let mut warnings = std::mem::take(&mut self.warnings);
        self.for_each_target(|target_plan| {
            let mut planner = Planner {
                missing: target_plan.found == Found::InLedger || target_plan.has_left_address(),
                target_state: &mut target_plan.target_state,
                request,
                blocked,
                warnings: &mut warnings,
                now,
            };
            planner.apply(&target_plan.action)?;
            let is_given =
                consent::is_given(&request.options, target_plan.target_state.target().kind());
            consent::record(&mut target_plan.target_state, |user| {
                is_given || target_plan.action.needs_no_consent_for(user)
            });
            Ok(())
        })?;
        self.warnings = warnings;
        Ok(())
    }

    /// Releasing what is not claimed is an error on its own, and a warning in a list.
    fn note_unclaimed(&mut self, request: &Request) -> Result<(), Error> {
        let holder = &request.holder;
        // One address can stand for a target and for gone namesakes of it.
        let (mut claimed, mut unclaimed) = (BTreeSet::new(), BTreeSet::new());
        for TargetPlan {
            target_state,
            action,
            address,
            ..
        } in &self.target_plans
        {
            match action {
                Action::Release(user)
                    if self.is_new && !target_state.awaits_consent_of(holder, user) =>
                {
                    let holders = target_state
                        .grant(user)
                        .map(|(_, grant)| grant.holders())
                        .unwrap_or_default();
                    let others = match holders.is_empty() {
                        true => "Nobody else does either.".to_owned(),
                        false => format!(
                            "As it stands, {}. An admin can end it all with the revoke route.",
                            holders.join("; ")
                        ),
                    };
                    let id = address.grant(user);
                    return Err(Error::new(
                        Code::NotClaimed,
                        format!("{holder} holds no claim on {id}. {others}"),
                    ));
                }
                Action::DeletePolicy if self.is_new => return Err(no_policy(holder, address)),
                Action::Edit { releases, .. } => {
                    for (user, grant) in releases.iter().filter_map(|user| target_state.grant(user))
                    {
                        let ids = if grant.claims.contains_key(holder) {
                            &mut claimed
                        } else {
                            &mut unclaimed
                        };
                        ids.insert(address.grant(user));
                    }
                }
                Action::Claim { .. }
                | Action::Release(_)
                | Action::Revoke(_)
                | Action::Offboard(_)
                | Action::LiftBlock(_)
                | Action::Abandon { .. }
                | Action::ReplacePolicy { .. }
                | Action::DeletePolicy
                | Action::ReplaceUser { .. }
                | Action::Expand(_)
                | Action::Transfer(_)
                | Action::Import
                | Action::Reconcile
                | Action::Resume { .. }
                | Action::Scan { .. } => {}
            }
        }
        let warning = |id| {
            Warning::new(
                id,
                Caution::NotClaimed,
                format!("{holder} holds no claim to release."),
            )
        };
        self.warnings
            .extend(unclaimed.difference(&claimed).map(warning));
        Ok(())
    }

    fn obtain_consent(&mut self, leaving: &mut Leaving) -> Result<(), Error> {
        let mut culprits = Vec::new();
        for TargetPlan {
            target_state,
            action,
            ..
        } in &self.target_plans
        {
            for concern in concerns(target_state, leaving) {
                match concern.refusal().filter(|_| action.asks_consent()) {
                    Some(refusal) => culprits.push(refusal.about(concern.id)),
                    None => self.warnings.push(concern.warning()),
                }
            }
        }
        Error::from_culprits(culprits)?;
        for target_state in self
            .target_states()
            .filter(|target_state| target_state.target().kind() == Kind::Model)
        {
            leaving.extend(
                consent::falling(target_state)
                    .map(|(user, _)| target_state.target().id.grant(user)),
            );
        }
        Ok(())
    }

    pub fn target_states(&self) -> impl Iterator<Item = &TargetState> + Clone {
        self.target_plans
            .iter()
            .map(|target_plan| &target_plan.target_state)
    }

    /// The entity tag of the resource that the request addresses.
    pub fn tag_for(&self, holder: &Holder) -> String {
        // Gone namesakes come after the target that a GET shows, and are no part of its tag.
        let target_plans = self.target_plans.iter().enumerate();
        let shown = target_plans.filter(|(index, target_plan)| {
            *index == 0 || target_plan.action.for_namesake().is_none()
        });
        Self::tag_of(
            holder,
            shown.map(|(_, target_plan)| (&target_plan.target_state, target_plan.subject())),
        )
    }

    /// A hash of a set's claims on these targets: one user's, or with `None` the whole policy.
    pub fn tag_of<'a>(
        holder: &Holder,
        target_states: impl Iterator<Item = (&'a TargetState, Option<&'a UserName>)>,
    ) -> String {
        let mut lines = BTreeSet::new();
        for (target_state, subject) in target_states {
            let target = target_state.target();
            if subject.is_none() && target_state.record.exclusive.as_ref() == Some(holder) {
                lines.insert(format!("{} exclusive\0", target.key));
                let allowed = target_state.record.allow_managers.iter();
                lines.extend(allowed.map(|manager| format!("{} allows {manager}\0", target.key)));
            }
            for (user, claim) in target_state.claims_of(holder) {
                if subject.is_none_or(|subject| target.naming.same_user(subject, user)) {
                    let terms = &claim.terms;
                    let expiry = terms.expires_at.map_or(0, |time| time.timestamp_millis());
                    let (key, level) = (&target.key, terms.level);
                    // No reason can hold a NUL.
                    let reason = terms.reason.as_deref().unwrap_or_default();
                    lines.insert(format!("{key} {user} {level} {expiry} {reason}\0"));
                }
            }
        }
        let hash = lines
            .iter()
            .fold(Sha256::new(), Digest::chain_update)
            .finalize();
        format!("{hash:.32x}")
    }

    /// Whether a grant that the change names is unfinished, on a target that exists.
    pub fn is_pending(&self) -> bool {
        let target_states = self
            .target_states()
            .filter(|target_state| !target_state.is_gone());
        target_states
            .flat_map(|target_state| target_state.moves.values())
            .any(GrantMove::is_pending)
    }

    pub fn is_lowering(&self) -> bool {
        let mut moves = self.target_states().flat_map(|one| one.moves.values());
        moves.any(|grant_move| grant_move.is_pending() && grant_move.grant().is_lowering())
    }

    /// Whether a revoke met any claim or access, or may yet.
    pub fn found_access(&self) -> bool {
        let mut moves = self
            .target_states()
            .flat_map(|target_state| target_state.moves.values());
        self.is_pending()
            || moves.any(|grant_move| {
                grant_move.movement().is_some()
                    || grant_move.revoked_unseen()
                    || grant_move.before().is_some_and(|grant| !grant.is_vacant())
            })
    }

    /// The grants that the request has lowered or released. `even_if_vacant` adds those on which a
    /// revoke found nothing.
    pub fn lowered(&self, even_if_vacant: bool) -> impl Iterator<Item = (&TargetState, &UserName)> {
        let target_states = self.target_states().filter(|one| !one.is_gone());
        target_states.flat_map(move |target_state| {
            let lowered = target_state.moves.iter().filter(move |(_, grant_move)| {
                let before = grant_move.before();
                before.is_some_and(|before| before.claimed() > grant_move.grant().claimed())
                    || grant_move.movement().is_some_and(|(from, to)| to < from)
                    || (even_if_vacant && grant_move.purpose() == Purpose::Release)
            });
            lowered.map(move |(user, _)| (target_state, user))
        })
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = self.warnings.clone();
        warnings.extend(self.target_states().flat_map(aftermath));
        if let Some(TargetPlan {
            action: Action::Revoke(user),
            address,
            ..
        }) = self.target_plans.first()
            && !self.found_access()
        {
            let detail = format!("{user} had no claim or visible access here. Check the spelling.");
            warnings.push(Warning::new(
                address.grant(user),
                Caution::NothingFound,
                detail,
            ));
        }
        if self
            .initiator
            .request()
            .is_some_and(|one| one.caller.scope.users.is_some())
        {
            warnings.retain(|warning| warning.code != Caution::OtherSpelling);
        }
        warnings.sort();
        warnings.dedup();
        warnings
    }
}

pub fn no_policy(holder: &Holder, target: &TargetId) -> Error {
    Error::new(
        Code::NotClaimed,
        format!(
            "{holder} has no policy on {}. GET /v1/targets/{target} shows who holds access there.",
            target.described()
        ),
    )
}
