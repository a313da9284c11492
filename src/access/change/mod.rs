//! A change set: one request or job across its targets, from plan to answer.
//!
//! This file plans. `progress` yields the steps and takes in their results.

mod part;
mod progress;

pub use part::{Found, Part};
pub use progress::Move;

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::consent::{self, Leaving, concerns};
use super::plan::Planner;
use super::warning::aftermath;
use super::{
    Action, Caution, Code, Error, GrantMove, Holder, Initiator, Kind, Request, Sheet, TargetId,
    Time, UserName, Warning, rights,
};

#[derive(Clone, Debug)]
pub struct Change {
    pub initiator: Initiator,
    pub parts: Vec<Part>,
    warnings: Vec<Warning>,
    /// Whether the set held no claim here before.
    pub is_new: bool,
    /// A call has failed whole, so each target's steps go in a call of their own.
    splits_calls: bool,
}

impl Change {
    /// Edits the claims. After an error the parts are worthless, and nothing is stored.
    pub fn plan(
        initiator: Initiator,
        parts: Vec<Part>,
        blocked: &[UserName],
        leaving: &mut Leaving,
        now: Time,
    ) -> Result<Self, Error> {
        parts.iter().try_for_each(Part::require_readable)?;
        let mut change = Self {
            initiator: initiator.clone(),
            parts,
            warnings: Vec::new(),
            is_new: false,
            splits_calls: false,
        };
        change.for_each_part(|part| {
            rights::require_action(&initiator, &part.action, &part.sheet.record)
        })?;
        match &initiator {
            Initiator::Caller(request) => change.plan_request(request, blocked, now)?,
            Initiator::System(origin) => {
                change
                    .parts
                    .iter_mut()
                    .for_each(|part| part.plan_job(origin, now));
            }
        }
        change.obtain_consent(leaving)?;
        change
            .parts
            .iter_mut()
            .for_each(|part| part.sheet.blame_reading());
        Ok(change)
    }

    /// Names every target at fault, if there are several.
    fn for_each_part(
        &mut self,
        mut step: impl FnMut(&mut Part) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let [only] = &mut self.parts[..] {
            return step(only);
        }
        let parts = self.parts.iter_mut();
        let culprits = parts.filter_map(|part| Some(step(part).err()?.about(&part.address)));
        Error::from_culprits(culprits.collect())
    }

    fn plan_request(
        &mut self,
        request: &Request,
        blocked: &[UserName],
        now: Time,
    ) -> Result<(), Error> {
        self.is_new = !self.parts.iter().any(|part| part.holds(&request.holder));
        self.require_match(request)?;
        self.note_unclaimed(request)?;
        let mut warnings = std::mem::take(&mut self.warnings);
        self.for_each_part(|part| {
            let mut planner = Planner {
                missing: part.found == Found::InLedger || part.has_left_address(),
                sheet: &mut part.sheet,
                request,
                blocked,
                warnings: &mut warnings,
                now,
            };
            planner.apply(&part.action)?;
            let is_given = consent::is_given(&request.options, part.sheet.target().kind());
            consent::record(&mut part.sheet, is_given || part.action.is_revoke());
            Ok(())
        })?;
        self.warnings = warnings;
        Ok(())
    }

    fn require_match(&self, request: &Request) -> Result<(), Error> {
        let Some(tags) = &request.options.if_match else {
            return Ok(());
        };
        let current = self.tag_for(&request.holder);
        if tags
            .iter()
            .any(|tag| *tag == current || (tag == "*" && !self.is_new))
        {
            return Ok(());
        }
        Err(Error::new(
            Code::PreconditionFailed,
            "The claims have changed since that ETag was issued. GET them again, and send the new ETag.",
        ))
    }

    /// Releasing what is not claimed is an error on its own, and a warning in a list.
    fn note_unclaimed(&mut self, request: &Request) -> Result<(), Error> {
        let holder = &request.holder;
        // One address can stand for a target and for gone namesakes of it.
        let (mut claimed, mut unclaimed) = (BTreeSet::new(), BTreeSet::new());
        for Part {
            sheet,
            action,
            address,
            ..
        } in &self.parts
        {
            match action {
                Action::Release(user) if self.is_new && !sheet.awaits_consent_of(holder, user) => {
                    let holders = sheet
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
                    for (user, grant) in releases.iter().filter_map(|user| sheet.grant(user)) {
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
                | Action::Abandon { .. }
                | Action::ReplacePolicy { .. }
                | Action::DeletePolicy
                | Action::ReplaceUser { .. }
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
        for Part { sheet, action, .. } in &self.parts {
            let needs_consent = !action.is_revoke() && !action.is_job();
            for concern in concerns(sheet, leaving) {
                match concern.refusal().filter(|_| needs_consent) {
                    Some(refusal) => culprits.push(refusal.about(concern.id)),
                    None => self.warnings.push(concern.warning()),
                }
            }
        }
        Error::from_culprits(culprits)?;
        for sheet in self
            .sheets()
            .filter(|sheet| sheet.target().kind() == Kind::Model)
        {
            leaving.extend(consent::falling(sheet).map(|(user, _)| sheet.target().id.grant(user)));
        }
        Ok(())
    }

    pub fn sheets(&self) -> impl Iterator<Item = &Sheet> + Clone {
        self.parts.iter().map(|part| &part.sheet)
    }

    /// The entity tag of the resource that the request addresses.
    pub fn tag_for(&self, holder: &Holder) -> String {
        // Gone namesakes come after the target that a GET shows, and are no part of its tag.
        let parts = self.parts.iter().enumerate();
        let shown =
            parts.filter(|(index, part)| *index == 0 || part.action.for_namesake().is_none());
        Self::tag_of(holder, shown.map(|(_, part)| (&part.sheet, part.subject())))
    }

    /// A hash of a set's claims on these sheets: one user's, or with `None` the whole policy.
    pub fn tag_of<'a>(
        holder: &Holder,
        sheets: impl Iterator<Item = (&'a Sheet, Option<&'a UserName>)>,
    ) -> String {
        let mut lines = BTreeSet::new();
        for (sheet, subject) in sheets {
            let target = sheet.target();
            if subject.is_none() && sheet.record.exclusive.as_ref() == Some(holder) {
                lines.insert(format!("{} exclusive\0", target.key));
            }
            for (user, claim) in sheet.claims_of(holder) {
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
        let sheets = self.sheets().filter(|sheet| !sheet.is_gone());
        sheets
            .flat_map(|sheet| sheet.entries.values())
            .any(GrantMove::is_pending)
    }

    /// Whether a revoke met any claim or access, or may yet.
    pub fn found_access(&self) -> bool {
        let mut entries = self.sheets().flat_map(|sheet| sheet.entries.values());
        self.is_pending()
            || entries.any(|entry| {
                entry.movement().is_some()
                    || entry.revoked_unseen()
                    || entry.before().is_some_and(|grant| !grant.is_vacant())
            })
    }

    /// The grants that the request has lowered or released, but for those on a controller.
    pub fn lowered(&self) -> impl Iterator<Item = (&Sheet, &UserName)> {
        let sheets = self
            .sheets()
            .filter(|sheet| !sheet.is_gone() && sheet.target().kind() != Kind::Controller);
        sheets.flat_map(|sheet| {
            let lowered = sheet.entries.iter().filter(|(_, entry)| {
                let before = entry.before();
                before.is_some_and(|before| before.claimed() > entry.grant().claimed())
                    || entry.movement().is_some_and(|(from, to)| to < from)
            });
            lowered.map(move |(user, _)| (sheet, user))
        })
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = self.warnings.clone();
        warnings.extend(self.sheets().flat_map(aftermath));
        if let Some(Part {
            action: Action::Revoke(user),
            address,
            ..
        }) = self.parts.first()
            && !self.found_access()
        {
            let detail = format!("{user} had no claim or visible access here. Check the spelling.");
            warnings.push(Warning::new(
                address.grant(user),
                Caution::NothingFound,
                detail,
            ));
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
