//! Applying one action to one target's claims. Levels move later, by rule 3.

mod policy;

use std::collections::BTreeSet;

use super::action::distinct;
use super::entry::{Entry, Purpose};
use super::{
    Action, Caution, Claim, Code, Error, Happening, Kind, Level, Origin, Reading, Request, Role,
    Sheet, Terms, Time, UserName, Warning, Wish,
};

pub(super) struct Planner<'a> {
    pub sheet: &'a mut Sheet,
    pub request: &'a Request,
    pub blocked: &'a [UserName],
    /// The address that the request used no longer leads to this target.
    pub missing: bool,
    pub warnings: &'a mut Vec<Warning>,
    pub now: Time,
}

/// How a claim that cannot be made affects the rest of its request.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    Single,
    List,
    /// A declared state, in which one stale entry blocks nothing.
    Replacing,
}

impl Planner<'_> {
    pub fn apply(&mut self, action: &Action) -> Result<(), Error> {
        self.authorize(action)?;
        match action {
            Action::Claim { wish, create: true } => self.create(wish),
            Action::Claim { wish, .. } => {
                self.claim(&wish.user, wish.terms.clone(), Manner::Single)
            }
            Action::Release(user) => {
                self.release(user);
                Ok(())
            }
            Action::Revoke(user) => {
                let spared = self
                    .sheet
                    .protection
                    .spared_when_named(self.sheet.target(), user);
                self.revoke(user, Happening::Revoked, spared);
                Ok(())
            }
            // Revokes that can never be sent are not queued for a user of whom nothing is known.
            Action::Offboard(user)
                if matches!(self.sheet.reading, Reading::OutOfSight(_))
                    && self.entry(user).grant.is_void() =>
            {
                Ok(())
            }
            Action::Offboard(user) => {
                self.revoke(
                    user,
                    Happening::Offboarded,
                    self.sheet.standing(user).spared,
                );
                Ok(())
            }
            Action::Edit { wishes, releases } => self.edit(wishes, releases),
            Action::ReplacePolicy { wishes, exclusive } => self.replace_policy(wishes, *exclusive),
            Action::DeletePolicy => self.replace_policy(&[], Some(false)),
            Action::ReplaceUser { user, wishes } => {
                let user = self.sheet.target().naming.key(user);
                self.replace(wishes, |candidate| *candidate == user)
            }
            Action::Import => self.import(),
            Action::Reconcile => {
                for entry in self.sheet.entries.values_mut() {
                    entry.reconcile(&self.request.origin, self.now);
                }
                Ok(())
            }
            Action::Resume { .. } | Action::Scan { .. } => Ok(()),
        }
    }

    fn authorize(&self, action: &Action) -> Result<(), Error> {
        let caller = &self.request.caller;
        if matches!(self.sheet.target().kind(), Kind::Cloud | Kind::Controller) {
            caller.require(Role::Admin, "Changing cloud or controller access")?;
        }
        if self.sheet.target().hosts_controller && action.claims() {
            caller.require(Role::Admin, "A claim on the controller model")?;
        }
        if self.holds_exclusively()
            || matches!(
                action,
                Action::ReplacePolicy {
                    exclusive: Some(true),
                    ..
                }
            )
        {
            caller.require(Role::Admin, "Writing to an exclusive policy")?;
        }
        action
            .wishes()
            .iter()
            .try_for_each(|wish| caller.scope.require_level(wish.terms.level))
    }

    fn holds_exclusively(&self) -> bool {
        self.sheet.record.exclusive.as_ref() == Some(&self.request.holder)
    }

    fn entry(&mut self, user: &UserName) -> &mut Entry {
        let user = self.sheet.target().naming.key(user);
        self.sheet.entries.entry(user).or_default()
    }

    fn warn(&mut self, user: &UserName, code: Caution, detail: String) {
        let target = self.sheet.target();
        self.warnings.push(Warning::new(
            target.id.grant(&target.naming.key(user)),
            code,
            detail,
        ));
    }

    fn own_claim(&self, user: &UserName) -> Option<Claim> {
        self.sheet
            .grant(user)?
            .1
            .claims
            .get(&self.request.holder)
            .cloned()
    }

    /// A repeat keeps the first claim, so that a retried POST never extends access.
    fn create(&mut self, wish: &Wish) -> Result<(), Error> {
        let current = self.own_claim(&wish.user);
        let Some(Claim { terms, .. }) = current.filter(|claim| !claim.for_former_account) else {
            return self.claim(&wish.user, wish.terms.clone(), Manner::Single);
        };
        if terms.level == wish.terms.level
            && terms.expires_at.is_some() == wish.terms.expires_at.is_some()
        {
            return self.claim(&wish.user, terms, Manner::Single);
        }
        let lasting = if terms.expires_at.is_some() {
            "timed"
        } else {
            "permanent"
        };
        let id = self.sheet.target().id.grant(&wish.user);
        Err(Error::new(
            Code::ClaimExists,
            format!(
                "You already hold a {lasting} claim of {} here. Replace it with PUT /v1/grants/{id}, \
                 or use another `set` to hold both.",
                terms.level
            ),
        ))
    }

    fn claim(&mut self, user: &UserName, terms: Terms, manner: Manner) -> Result<(), Error> {
        let Request {
            holder,
            origin,
            options,
            ..
        } = self.request;
        let earlier = self.own_claim(user);
        let keeps_level = earlier
            .as_ref()
            .is_some_and(|claim| claim.terms.level == terms.level);
        let lenient = keeps_level && manner == Manner::Replacing;
        if self.missing && !lenient {
            return Err(Error::target_not_found(self.sheet.target().id.described()));
        }
        if self.missing {
            self.warn(
                user,
                Caution::TargetGone,
                "The target is gone. The claim is kept as it was.".into(),
            );
            return Ok(());
        }
        if !self.admit(user, manner)? {
            return Ok(());
        }
        self.require_no_rival()?;
        let may_raise = self.may_raise(user, &terms, earlier.as_ref())?;

        let was_timed = earlier
            .as_ref()
            .map(|claim| claim.terms.expires_at.is_some());
        if let Some(was_timed) = was_timed.filter(|&was| was != terms.expires_at.is_some()) {
            let (old, new) = if was_timed {
                ("timed", "permanent")
            } else {
                ("permanent", "timed")
            };
            let detail =
                format!("A {new} claim replaced the {old} one. Use another `set` to hold both.");
            self.warn(user, Caution::ClaimReplaced, detail);
        }
        let is_inherited = earlier.as_ref().is_some_and(|one| one.for_former_account);
        if is_inherited {
            let detail = format!(
                "{user} is a new account. Your claim was for a removed user of that name, and now \
                 applies to this one."
            );
            self.warn(user, Caution::UserReplaced, detail);
        }
        let spared = self
            .sheet
            .protection
            .spared_when_named(self.sheet.target(), user);
        let origin = Origin {
            reason: terms.reason.clone(),
            ..origin.concerning(holder, &terms)
        };
        let now = self.now;
        let entry = self.entry(user);
        entry.name(&origin, now);
        entry.purpose = Purpose::Claim(terms.level);
        entry.demanded = !lenient;
        let imported = options
            .import
            .then(|| entry.import(&origin, spared))
            .flatten();
        if is_inherited || earlier.as_ref().is_none_or(|claim| claim.terms != terms) {
            entry.note(Happening::Claimed, origin.clone(), Some(terms.level));
            entry
                .grant
                .claims
                .insert(holder.clone(), new_claim(terms, &origin, now));
        }
        if may_raise {
            let fallback = if lenient && !is_inherited {
                entry.grant.claims.get(holder).cloned()
            } else {
                earlier
            };
            entry.ask(holder, fallback, imported);
        }
        if options.import && entry.grant.outside.is_some() {
            self.warn(
                user,
                Caution::Protected,
                format!("{user}'s outside access is protected, and was not imported."),
            );
        }
        Ok(())
    }

    /// Rule 12. `false` skips the user.
    fn admit(&mut self, user: &UserName, manner: Manner) -> Result<bool, Error> {
        let naming = self.sheet.target().naming;
        let Some(blocked) = self
            .blocked
            .iter()
            .find(|blocked| naming.same_user(blocked, user))
        else {
            return Ok(true);
        };
        let detail = format!(
            "{user} was offboarded and can be given nothing. An admin lifts that with DELETE /v1/users/{blocked}/offboard."
        );
        if manner == Manner::Single {
            return Err(Error::new(Code::UserBlocked, detail));
        }
        self.warn(user, Caution::UserBlocked, detail);
        Ok(false)
    }

    /// Only an admin may give `everyone@external` more than it has, or keep it there for longer.
    /// `false` lets the claim stand without anything being sent.
    fn may_raise(
        &mut self,
        user: &UserName,
        terms: &Terms,
        earlier: Option<&Claim>,
    ) -> Result<bool, Error> {
        let caller = &self.request.caller;
        if caller.role == Role::Admin || !self.sheet.target().naming.key(user).is_everyone() {
            return Ok(true);
        }
        let default = self.sheet.standing(&UserName::everyone()).spared;
        let grant = &self.entry(user).grant;
        let level = Some(terms.level);
        let kept = earlier.is_some_and(|claim| {
            claim.terms.level >= terms.level && claim.terms.expires_at == terms.expires_at
        });
        if level <= grant.outside
            || (kept && level <= grant.live)
            || (grant.unverified && level <= default)
        {
            return Ok(false);
        }
        caller
            .require(Role::Admin, "Raising everyone@external")
            .map(|()| true)
    }

    fn require_no_rival(&self) -> Result<(), Error> {
        match &self.sheet.record.exclusive {
            Some(holder) if holder.manager != self.request.holder.manager => {
                Err(self.conflict(&format!("is held exclusively by {holder}")))
            }
            _ => Ok(()),
        }
    }

    fn conflict(&self, situation: &str) -> Error {
        Error::new(
            Code::ExclusiveConflict,
            format!(
                "The {} {situation}. Ask them, or as an admin PUT an exclusive policy with \
                 take_over=true, which ends their claims.",
                self.sheet.target().id.described()
            ),
        )
    }

    fn release(&mut self, user: &UserName) -> bool {
        let (Request { holder, origin, .. }, now) = (self.request, self.now);
        let entry = self.entry(user);
        let released =
            entry.end_claims(Happening::Released, origin, now, |other, _| other == holder);
        if released {
            entry.purpose = Purpose::Release;
        }
        released
    }

    fn revoke(&mut self, user: &UserName, happening: Happening, spared: Option<Level>) {
        let (origin, now) = (&self.request.origin, self.now);
        let entry = self.entry(user);
        entry.revoke(happening, origin, spared, now);
        if entry.grant.outside.is_some() {
            let detail =
                format!("{user}'s outside access is protected. Remove it with `juju revoke`.");
            self.warn(user, Caution::Protected, detail);
        }
    }

    fn edit(&mut self, wishes: &[Wish], releases: &[UserName]) -> Result<(), Error> {
        let target = self.sheet.target();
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
            .try_for_each(|(user, terms)| self.claim(&user, terms, Manner::List))
    }

    /// Makes `wishes` the set's only claims for the users that `replaces` picks.
    fn replace(
        &mut self,
        wishes: &[Wish],
        replaces: impl Fn(&UserName) -> bool,
    ) -> Result<(), Error> {
        let (expired, current): (Vec<_>, Vec<_>) = wishes
            .iter()
            .partition(|wish| wish.terms.has_expired(self.now));
        for wish in expired {
            self.warn(
                &wish.user,
                Caution::BindingExpired,
                "The binding has expired and was skipped.".into(),
            );
        }
        let wanted = distinct(self.sheet.target(), &current)?;
        let claimed = self
            .sheet
            .claims_of(&self.request.holder)
            .map(|(user, _)| user);
        let dropped = claimed.filter(|user| replaces(user) && !wanted.contains_key(user));
        for user in dropped.cloned().collect::<Vec<_>>() {
            self.release(&user);
        }
        wanted
            .into_iter()
            .try_for_each(|(user, terms)| self.claim(&user, terms, Manner::Replacing))
    }
}

fn new_claim(terms: Terms, origin: &Origin, now: Time) -> Claim {
    Claim {
        terms,
        actor: origin.actor.clone(),
        on_behalf_of: origin.on_behalf_of.clone(),
        created_at: now,
        for_former_account: false,
    }
}
