//! A change set: one request or job across its targets, from plan to answer.
//!
//! This file plans. `progress` yields the steps and takes in their results.

mod part;
mod progress;

pub use part::{Found, Part};
pub use progress::Move;

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::consent::{concerns, falling_below};
use super::plan::Planner;
use super::warning::aftermath;
use super::{
    Action, Caution, Code, Error, GrantId, Holder, Level, Options, Request, Scope, Sheet, TargetId,
    Time, UserName, Warning,
};

#[derive(Clone, Debug)]
pub struct Change {
    /// `None` for the gateway's own jobs.
    pub request: Option<Request>,
    pub parts: Vec<Part>,
    warnings: Vec<Warning>,
    /// Whether the set held no claim here before.
    pub is_new: bool,
}

impl Change {
    /// Edits the claims. `leaving` gathers the model admins who are being lowered, across the
    /// changes that share a read. After an error the parts are worthless, and nothing is stored.
    pub fn plan(
        request: Option<Request>,
        parts: Vec<Part>,
        blocked: &[UserName],
        leaving: &mut BTreeSet<GrantId>,
        now: Time,
    ) -> Result<Self, Error> {
        parts.iter().try_for_each(Part::require_readable)?;
        let mut change = Self {
            request: None,
            parts,
            warnings: Vec::new(),
            is_new: false,
        };
        match &request {
            Some(request) => change.plan_request(request, blocked, now)?,
            None => change.parts.iter_mut().for_each(|part| part.plan_job(now)),
        }
        change.request = request;
        change.obtain_consent(leaving)?;
        change
            .parts
            .iter_mut()
            .for_each(|part| part.sheet.blame_reading());
        Ok(change)
    }

    fn plan_request(
        &mut self,
        request: &Request,
        blocked: &[UserName],
        now: Time,
    ) -> Result<(), Error> {
        // A target that has migrated may have left the scope.
        let in_scope =
            |target: &super::Target| request.caller.scope.allows(&target.id, target.naming);
        if let Some(part) = self
            .parts
            .iter()
            .find(|part| !in_scope(part.sheet.target()))
        {
            return Err(Scope::refusal(format!(
                "the new address of {}",
                part.address.described()
            )));
        }
        self.is_new = !self.parts.iter().any(|part| part.holds(&request.holder));
        self.require_match(request)?;
        self.note_unclaimed(request)?;
        let mut culprits = Vec::new();
        for part in &mut self.parts {
            let missing = part.found == Found::InLedger || part.has_left_address();
            let sheet = &mut part.sheet;
            let mut planner = Planner {
                sheet,
                request,
                blocked,
                missing,
                warnings: &mut self.warnings,
                now,
            };
            if let Err(error) = planner.apply(&part.action) {
                culprits.push(error.about(&part.address));
            }
        }
        match (self.parts.len(), culprits.first()) {
            (1, Some(only)) => Err(Error::new(only.code, only.detail.clone())),
            _ => Error::from_culprits(culprits),
        }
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
                Action::Release(user) if self.is_new => {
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
                _ => {}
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

    fn obtain_consent(&mut self, leaving: &mut BTreeSet<GrantId>) -> Result<(), Error> {
        let unasked = Options::default();
        let options = self
            .request
            .as_ref()
            .map_or(&unasked, |request| &request.options);
        let mut culprits = Vec::new();
        for part in &self.parts {
            let needs_consent = !part.action.is_revoke() && !part.action.is_job();
            for concern in concerns(&part.sheet, options, leaving) {
                match concern.refusal().filter(|_| needs_consent) {
                    Some(refusal) => culprits.push(refusal.about(concern.id)),
                    None => self.warnings.push(concern.warning()),
                }
            }
        }
        Error::from_culprits(culprits)?;
        for Part { sheet, .. } in &self.parts {
            leaving.extend(
                falling_below(sheet, Level::Admin).map(|user| sheet.target().id.grant(user)),
            );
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
            .any(|entry| entry.is_named() && entry.grant.work.is_some())
    }

    /// Whether a revoke met any claim or access, or may yet.
    pub fn found_access(&self) -> bool {
        let mut entries = self.sheets().flat_map(|sheet| sheet.entries.values());
        self.is_pending()
            || entries.any(|entry| {
                entry.movement().is_some()
                    || entry
                        .before
                        .as_ref()
                        .is_some_and(|grant| !grant.is_vacant())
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
