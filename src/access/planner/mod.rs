//! Applying one action to one target's claims. Levels move later, by rule 3.

mod declared;
mod policy;

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::action::distinct;
use super::grant_move::Purpose;
use super::work::Revoking;
use super::{
    Action, Caution, Claim, Code, Error, Happening, Inert, Moment, Origin, Reading, Request,
    SteadyTime, TargetState, Terms, Time, Unknown, UserName, Warning, Wish, rights,
};

/// A retry's `ttl` is counted from a later moment, and is stored to the millisecond.
const SAME_LENGTH: TimeDelta = TimeDelta::seconds(1);

pub(super) struct Planner<'a> {
    pub target_state: &'a mut TargetState,
    pub request: &'a Request,
    pub blocked: &'a [UserName],
    /// The address that the request used no longer leads to this target.
    pub missing: bool,
    pub warnings: &'a mut Vec<Warning>,
    pub now: Moment,
}

/// How a claim that cannot be made affects the rest of its request.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    Single,
    List,
    /// A declared state, in which one stale entry blocks nothing.
    Replacing,
    /// Part of a declared set, in which nothing blocks anything else.
    Expanding {
        import: bool,
    },
}

impl<'a> Planner<'a> {
    pub fn apply(&mut self, action: &Action) -> Result<(), Error> {
        match action {
            Action::Claim { wish, create: true } => self.create(wish),
            Action::Claim { wish, .. } => self.claim(wish, Manner::Single),
            Action::Release(user) => {
                self.release(user);
                Ok(())
            }
            Action::Revoke(user) => {
                let revoking = Revoking {
                    spared: self
                        .target_state
                        .protection
                        .spared_when_named(self.target_state.target(), user),
                    importing: false,
                    by_name: true,
                };
                self.target_state
                    .grant_move(user)
                    .revoke(revoking, &self.request.origin, self.now);
                self.warn_if_protected(user);
                Ok(())
            }
            Action::Offboard(user) => {
                offboard(self.target_state, user, &self.request.origin, self.now);
                self.warn_if_protected(user);
                Ok(())
            }
            Action::LiftBlock(users) => {
                lift_block(self.target_state, users);
                Ok(())
            }
            Action::Abandon { user, stuck_since } => self.abandon(user, *stuck_since),
            Action::Edit { wishes, releases } => self.edit(wishes, releases),
            Action::ReplacePolicy {
                wishes,
                exclusive,
                allow_managers,
            } => self.replace_policy(wishes, *exclusive, allow_managers.as_ref()),
            Action::DeletePolicy => self.replace_policy(&[], Some(false), None),
            Action::ReplaceUser { user, wishes } => {
                let user = self.target_state.target().naming.key(user);
                self.replace(wishes, |candidate| *candidate == user)
            }
            Action::Expand(declared) => self.expand(declared),
            Action::Transfer(to) => self.transfer(to),
            Action::Import => self.import(),
            Action::Reconcile => self.reconcile(),
            Action::Resume { .. } | Action::Scan { .. } => Ok(()),
        }
    }

    fn warn(&mut self, user: &UserName, code: Caution, detail: String) {
        let target = self.target_state.target();
        self.warnings.push(Warning::new(
            target.id.grant(&target.naming.key(user)),
            code,
            detail,
        ));
    }

    /// An action on a whole target leaves alone the users whom its token may not name.
    fn may_name(&self) -> impl Fn(&UserName) -> bool + use<'a> {
        let (request, naming) = (self.request, self.target_state.target().naming);
        move |user| request.caller.scope.allows_user(user, naming)
    }

    fn reconcile(&mut self) -> Result<(), Error> {
        let (may_name, scope) = (self.may_name(), &self.request.caller.scope);
        let is_capped = scope.max_ttl.is_some() || scope.require_reason;
        for (user, grant_move) in &mut self.target_state.moves {
            if !may_name(user) {
                continue;
            }
            // It may put back only what it could have claimed itself.
            let grant = grant_move.grant();
            let raising = grant
                .leading_claim()
                .filter(|_| is_capped && grant.claimed() > grant.live);
            if let Some((_, claim)) = raising {
                scope.require_terms(&claim.terms, self.now.time)?;
            }
            grant_move.reconcile(&self.request.origin, self.now);
        }
        Ok(())
    }

    fn own_claim(&self, user: &UserName) -> Option<Claim> {
        self.target_state
            .grant(user)?
            .1
            .claims
            .get(&self.request.holder)
            .map(|claim| (**claim).clone())
    }

    /// A repeat keeps the first claim, so that a retried POST never extends access.
    fn create(&mut self, wish: &Wish) -> Result<(), Error> {
        let current = self.own_claim(&wish.user);
        let Some(first) = current.filter(|claim| claim.inert != Some(Inert::Predecessor)) else {
            return self.claim(wish, Manner::Single);
        };
        let (kept, asked) = (&first.terms, &wish.terms);
        let id = self.target_state.target().id.grant(&wish.user);
        let advice =
            format!("Replace it with PUT /v1/grants/{id}, or use another `set` to hold both.");
        if kept.level != asked.level || kept.expires_at.is_some() != asked.expires_at.is_some() {
            let lasting = if kept.expires_at.is_some() {
                "timed"
            } else {
                "permanent"
            };
            let detail = format!(
                "You already hold a {lasting} claim of {} here. {advice}",
                kept.level
            );
            return Err(Error::new(Code::ClaimExists, detail));
        }
        let is_as_long = kept
            .expires_at
            .zip(asked.expires_at)
            .is_none_or(|(kept, asked)| {
                kept == asked
                    || ((kept - first.created_at) - (asked - wish.asked_at)).abs() < SAME_LENGTH
            });
        if !is_as_long || kept.reason != asked.reason {
            let what = if is_as_long { "reason" } else { "expiry" };
            let detail = format!("Your first claim was kept, with its own {what}. {advice}");
            self.warn(&wish.user, Caution::ClaimKept, detail);
        }
        let terms = first.terms;
        // It would otherwise put back what another token of its manager has claimed.
        self.request
            .caller
            .scope
            .require_terms(&terms, wish.asked_at)?;
        self.claim(
            &Wish {
                terms,
                ..wish.clone()
            },
            Manner::Single,
        )
    }

    fn claim(&mut self, wish: &Wish, manner: Manner) -> Result<(), Error> {
        let (
            Wish { user, terms, .. },
            Request {
                holder,
                origin,
                options,
                ..
            },
        ) = (wish, self.request);
        let import = match manner {
            Manner::Expanding { import } => import,
            Manner::Single | Manner::List | Manner::Replacing => options.import,
        };
        let earlier = self.own_claim(user);
        let keeps_level = earlier
            .as_ref()
            .is_some_and(|claim| claim.terms.level == terms.level);
        let lenient = keeps_level && manner == Manner::Replacing;
        if self.missing && !lenient {
            return Err(Error::target_not_found(
                self.target_state.target().id.described(),
            ));
        }
        if self.missing {
            let detail = "The target is gone. The claim is kept as it was.";
            self.warn(user, Caution::TargetGone, detail.into());
            return Ok(());
        }
        let controller = &self.target_state.target().id.controller;
        let capabilities = self.target_state.capabilities();
        capabilities.require_level(controller, terms.level)?;
        capabilities.require_domain(controller, user)?;
        if !self.admit(user, manner)? {
            return Ok(());
        }
        self.require_no_rival()?;
        let (may_raise, inert) = self.power_over(wish, earlier.as_ref())?;
        if let Some(earlier) = &earlier {
            self.warn_of_replacement(wish, earlier);
        }

        let spared = self
            .target_state
            .protection
            .spared_when_named(self.target_state.target(), user);
        let origin = Origin {
            reason: terms.reason.clone(),
            ..origin.concerning(holder, terms)
        };
        let grant_move = self.target_state.grant_move(user);
        grant_move.name(&origin, self.now);
        *grant_move.resume() = Purpose::Claim {
            level: terms.level,
            is_essential: !lenient && !matches!(manner, Manner::Expanding { .. }),
        };
        if import {
            grant_move.import(&origin, spared);
        }
        let kept = earlier
            .as_ref()
            .filter(|claim| keeps_level && claim.inert == inert);
        if kept.is_none_or(|claim| claim.terms != *terms) {
            let renewed = kept.filter(|claim| claim.terms.expires_at == terms.expires_at);
            let created_at = renewed.map_or(wish.asked_at, |claim| claim.created_at);
            let claim = Claim {
                inert,
                ..new_claim(terms.clone(), &origin, created_at)
            };
            grant_move.put_claim(holder, claim, &origin);
        }
        // Rule 4: where Juju never shows a grant, an unchanged claim goes by the ledger's word.
        let is_settled = kept.is_some()
            && grant_move
                .unknown()
                .is_some_and(|why| !why.suggests_a_change())
            && grant_move.grant().assured() >= Some(terms.level);
        if may_raise && !is_settled {
            let fallback = match kept.filter(|_| lenient) {
                Some(_) => grant_move
                    .grant()
                    .claims
                    .get(holder)
                    .map(|claim| (**claim).clone()),
                None => earlier,
            };
            grant_move.ask(holder, fallback, &origin);
        }
        if import && grant_move.grant().outside.is_some() {
            let detail = format!("{user}'s outside access is protected, and was not imported.");
            self.warn(user, Caution::Protected, detail);
        }
        Ok(())
    }

    fn warn_of_replacement(&mut self, Wish { user, terms, .. }: &Wish, earlier: &Claim) {
        let kind = |terms: &Terms| {
            if terms.expires_at.is_some() {
                "timed"
            } else {
                "permanent"
            }
        };
        let (old, new) = (kind(&earlier.terms), kind(terms));
        // A set's document changes its claims as a matter of course.
        if old != new && terms.via.is_none() && earlier.terms.via.is_none() {
            let detail =
                format!("A {new} claim replaced the {old} one. Use another `set` to hold both.");
            self.warn(user, Caution::ClaimReplaced, detail);
        }
        if earlier.inert == Some(Inert::Predecessor) {
            let detail = "Your claim was for an earlier user or cloud of that name, which was removed. It \
                          now applies to the new one.";
            self.warn(user, Caution::Namesake, detail.into());
        }
    }

    /// Rule 12. `false` skips the user.
    fn admit(&mut self, user: &UserName, manner: Manner) -> Result<bool, Error> {
        let naming = self.target_state.target().naming;
        let Some(blocked) = self
            .blocked
            .iter()
            .find(|blocked| naming.same_user(blocked, user))
        else {
            return Ok(true);
        };
        let refusal = Error::user_blocked(user, blocked);
        if manner == Manner::Single {
            return Err(refusal);
        }
        self.warn(user, Caution::UserBlocked, refusal.detail);
        Ok(false)
    }

    /// Whether the claim may raise its user, and whether it gives nothing at all. A caller who may
    /// not raise them can still claim what is there, and no later work goes beyond that.
    fn power_over(
        &mut self,
        wish: &Wish,
        earlier: Option<&Claim>,
    ) -> Result<(bool, Option<Inert>), Error> {
        let user = self.target_state.target().naming.key(&wish.user);
        let Err(refusal) = rights::require_raise(&self.request.caller, &user) else {
            return Ok((true, None));
        };
        let (default, level) = (
            self.target_state.rules(&user).spared,
            Some(wish.terms.level),
        );
        let grant_move = self.target_state.grant_move(&user);
        let grant = grant_move.grant();
        // Where lists do show it, the ledger knows better than Juju's default.
        let has_default = grant.unverified && grant_move.unknown() != Some(Unknown::ReadOrNone);
        // An admin of the same manager made it, and it gives no more than it did.
        let is_kept = earlier.is_some_and(|claim| {
            claim.gives() >= level && claim.terms.expires_at == wish.terms.expires_at
        });
        if is_kept && level <= grant.live {
            Ok((false, None))
        } else if level <= grant.outside || (has_default && level <= default) {
            Ok((false, Some(Inert::Powerless)))
        } else {
            Err(refusal)
        }
    }

    fn require_no_rival(&self) -> Result<(), Error> {
        let record = &self.target_state.record;
        record.require_open_to(&self.request.holder.manager)
    }

    fn release(&mut self, user: &UserName) {
        let Request { holder, origin, .. } = self.request;
        // Sending a release again is how consent is given for it later.
        let is_repeat = self.target_state.awaits_consent_of(holder, user);
        let grant_move = self.target_state.grant_move(user);
        if grant_move.end_claims(Happening::Released, origin, self.now, |other, _| {
            other == holder
        }) || is_repeat
        {
            *grant_move.resume() = Purpose::Release;
        }
    }

    fn warn_if_protected(&mut self, user: &UserName) {
        if self.target_state.grant_move(user).grant().outside.is_some() {
            let detail =
                format!("{user}'s outside access is protected. Remove it with `juju revoke`.");
            self.warn(user, Caution::Protected, detail);
        }
    }

    /// Rule 14.
    fn abandon(&mut self, user: &UserName, stuck_since: SteadyTime) -> Result<(), Error> {
        let is_here = !self.target_state.is_gone();
        let grant_move = self.target_state.grant_move(user);
        let work = grant_move
            .grant()
            .work
            .as_ref()
            .filter(|work| is_here && !work.is_abandoned);
        let Some(work) = work.filter(|work| work.began_before(stuck_since)) else {
            let detail = "Only a grant that has been pending for longer than `juju.settle` can be \
                          abandoned, and this one has not.";
            return Err(Error::new(Code::NotStuck, detail));
        };
        let cause = work.last_error.clone().unwrap_or_default();
        grant_move.abandon(&self.request.origin);
        let level = grant_move
            .grant()
            .known()
            .map_or("access".into(), |level| level.to_string());
        let detail = format!(
            "Juju may still hold {level} for {user}, and the gateway no longer tries to change that. \
             A revoke or a reconcile tries again. {cause}"
        );
        self.warn(user, Caution::Abandoned, detail.trim_end().into());
        Ok(())
    }

    fn edit(&mut self, wishes: &[Wish], releases: &[UserName]) -> Result<(), Error> {
        let target = self.target_state.target();
        let wanted = distinct(target, &wishes.iter().collect::<Vec<_>>())?;
        let releases: BTreeSet<_> = releases
            .iter()
            .map(|user| target.naming.key(user))
            .collect();
        if let Some(user) = releases.iter().find(|user| wanted.contains_key(user)) {
            let id = target.id.grant(user);
            return Err(Error::invalid(format!(
                "`release`: {id} is also under `grant`. Name it once."
            )));
        }
        for user in &releases {
            self.release(user);
        }
        wanted
            .into_iter()
            .try_for_each(|(_, wish)| self.claim(&wish, Manner::List))
    }

    /// Makes `wishes` the set's only claims for the users that `replaces` picks.
    fn replace(
        &mut self,
        wishes: &[Wish],
        replaces: impl Fn(&UserName) -> bool,
    ) -> Result<(), Error> {
        let (expired, current): (Vec<_>, Vec<_>) = wishes
            .iter()
            .partition(|wish| wish.terms.has_expired(self.now.time));
        for wish in expired {
            self.warn(
                &wish.user,
                Caution::BindingExpired,
                "The binding has expired and was skipped.".into(),
            );
        }
        let wanted = distinct(self.target_state.target(), &current)?;
        let claimed = self
            .target_state
            .claims_of(&self.request.holder)
            .map(|(user, _)| user);
        let dropped = claimed.filter(|user| replaces(user) && !wanted.contains_key(user));
        for user in dropped.cloned().collect::<Vec<_>>() {
            self.release(&user);
        }
        wanted
            .into_iter()
            .try_for_each(|(_, wish)| self.claim(&wish, Manner::Replacing))
    }
}

/// Rule 12, for one target.
pub(super) fn offboard(
    target_state: &mut TargetState,
    user: &UserName,
    origin: &Origin,
    now: Moment,
) {
    let revoking = Revoking {
        spared: target_state
            .rules(&target_state.target().naming.key(user))
            .spared,
        importing: false,
        by_name: false,
    };
    // Revokes that can never be sent are not queued for a user of whom nothing is known.
    let is_out_of_sight = matches!(target_state.reading, Reading::OutOfSight(_));
    let grant_move = target_state.grant_move(user);
    if !(is_out_of_sight && grant_move.grant().is_void()) {
        grant_move.revoke(revoking, origin, now);
        grant_move
            .work_mut()
            .into_iter()
            .for_each(|work| work.has_consent = true);
    }
}

pub(super) fn lift_block(target_state: &mut TargetState, users: &[UserName]) {
    for user in users {
        target_state.grant_move(user).end_offboarding();
    }
}

fn new_claim(terms: Terms, origin: &Origin, now: Time) -> Claim {
    Claim {
        terms,
        actor: origin.actor.clone(),
        on_behalf_of: origin.on_behalf_of.clone(),
        created_at: now,
        inert: None,
    }
}
