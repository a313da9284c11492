//! Sending one controller's share through the write path, in slices.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::report::{ClaimChange, Movement, Report};
use super::share::Share;
use super::state::SetState;
use super::{ATTEMPTS, Teams};
use crate::access::{
    Action, Caution, Code, Declared, Error, Gravity, Inert, Options, Origin, Request, Target,
    TargetKey, TargetPlan, Warning,
};
use crate::backend::Condition;
use crate::ledger::teams::{Edit, TeamWrite};
use crate::write::{Outcome, Rider, Slice};

/// Few enough that other writes get their turns, and that no commit holds an expiry up.
const TARGETS_PER_SLICE: usize = 100;
/// At the default settings, this fills two rounds of calls to Juju.
const GRANTS_PER_SLICE: usize = 3200;

type Changes = Vec<(Target, Declared)>;

#[derive(Default)]
pub(super) struct Tally {
    pub skipped: Vec<Warning>,
    /// The targets on which something must be tried again.
    pub deferred: HashSet<TargetKey>,
}

pub(super) struct Sender<'a> {
    teams: &'a Teams,
    state: &'a Arc<SetState>,
    request: Request,
    superseded: &'a CancellationToken,
    tell: &'a (dyn Fn(Report) + Sync),
}

impl Tally {
    pub fn add(&mut self, more: Self) {
        self.skipped.extend(more.skipped);
        self.skipped = Warning::to_keep(std::mem::take(&mut self.skipped));
        self.deferred.extend(more.deferred);
    }

    fn defer(&mut self, target: &Target, error: &Error) {
        if self.deferred.insert(target.key.clone()) {
            let skip = Warning::new(&target.id, Caution::JujuUnavailable, &error.detail);
            self.skipped.push(skip);
        }
    }
}

/// The gravest come first, so that a pass which is often superseded still gets somewhere.
fn slices(mut changes: Changes) -> Vec<Changes> {
    changes.sort_by_key(|(_, declared)| Reverse(declared.gravity));
    let (mut slices, mut grants) = (Vec::<Changes>::new(), 0);
    for (target, declared) in changes {
        for part in declared.split(GRANTS_PER_SLICE) {
            let open = slices.last_mut().filter(|slice| {
                slice.len() < TARGETS_PER_SLICE
                    && grants + part.grants() <= GRANTS_PER_SLICE
                    && slice.last().is_none_or(|(last, _)| last.key != target.key)
            });
            grants = open.as_ref().map_or(0, |_| grants) + part.grants();
            match open {
                Some(slice) => slice.push((target.clone(), part)),
                None => slices.push(vec![(target.clone(), part)]),
            }
        }
    }
    slices
}

/// Two at a time share the wait for their reads. The order holds between gravities, and on one target.
fn can_overlap(first: &Changes, second: &Changes) -> bool {
    first.iter().all(|(target, declared)| {
        let mut later = second.iter();
        later.all(|(other, more)| other.key != target.key && more.gravity == declared.gravity)
    })
}

impl<'a> Sender<'a> {
    pub fn new(
        teams: &'a Teams,
        state: &'a Arc<SetState>,
        superseded: &'a CancellationToken,
        tell: &'a (dyn Fn(Report) + Sync),
    ) -> Self {
        let (set, declaration) = (&state.set, &state.declaration);
        let request = Request {
            caller: declaration.declarer.clone(),
            holder: set.holder.clone(),
            origin: Origin {
                holder: Some(set.holder.clone()),
                ..set.origin.clone()
            },
            // Like an expiry, a change of group or target needs no consent.
            options: Options {
                allow_lockout: declaration.applying.allow_lockout || !set.needs_consent,
                allow_suspend: declaration.applying.allow_suspend || !set.needs_consent,
                ..Options::default()
            },
        };
        Self {
            teams,
            state,
            request,
            superseded,
            tell,
        }
    }

    /// Nothing is stored or sent, and whatever fails, fails it all.
    pub async fn rehearse(mut self, mut changes: Changes) -> Result<(), Error> {
        self.request.options.dry_run = true;
        for (_, declared) in &mut changes {
            declared.asks_consent = self.state.set.needs_consent;
        }
        for changes in slices(changes) {
            let mut tally = Tally::default();
            let outcome = self.apply(&changes, None).await?;
            (self.tell)(self.report(&outcome, &mut tally));
        }
        Ok(())
    }

    /// It fails as stale if the set has a later revision.
    pub async fn send(&self, share: Share) -> Result<Tally, Error> {
        let Share {
            controller,
            difference,
            pins,
            mut failure,
        } = share;
        if !pins.is_empty() || !difference.pardoned.is_empty() {
            let pardon = Edit::Pardon(self.state.set.id.clone(), difference.pardoned);
            let edits = vec![Edit::Pin(pins), pardon];
            self.teams
                .commit(TeamWrite::under(self.state.set.guard(), edits))
                .await?;
        }
        let skipped = difference.skipped;
        (self.tell)(Report {
            skipped: skipped.clone(),
            ..Report::default()
        });
        let mut tally = Tally {
            skipped,
            ..Tally::default()
        };
        let mut slices = slices(difference.changes).into_iter().peekable();
        while let Some(first) = slices.next() {
            let second = slices.next_if(|second| can_overlap(&first, second));
            let sending = [first].into_iter().chain(second);
            let sending = sending.map(|changes| self.send_slice(changes, failure.as_ref()));
            let mut more = Tally::default();
            for sent in join_all(Vec::from_iter(sending)).await {
                more.add(sent?);
            }
            // The other slices need not each wait for a controller that is away.
            let status = self
                .teams
                .directory
                .find(&controller)
                .map(|one| one.status());
            let status = status.filter(|one| one.condition != Condition::Connected);
            if !more.deferred.is_empty() {
                failure = failure.or(status.and_then(|status| status.failure));
            }
            tally.add(more);
        }
        Ok(tally)
    }

    async fn send_slice(&self, changes: Changes, failure: Option<&Error>) -> Result<Tally, Error> {
        let mut tally = Tally::default();
        match self.apply_afresh(&changes, failure).await? {
            Ok(outcome) => (self.tell)(self.report(&outcome, &mut tally)),
            Err(error) => changes
                .iter()
                .for_each(|(target, _)| tally.defer(target, &error)),
        }
        Ok(tally)
    }

    /// The outer error ends the pass.
    async fn apply_afresh(
        &self,
        changes: &Changes,
        failure: Option<&Error>,
    ) -> Result<Result<Outcome, Error>, Error> {
        let (set, claims) = (&self.state.set, &self.state.holdings.claims);
        let is_new = |(target, declared): &(Target, Declared)| {
            declared.gravity != Gravity::Takes && !claims.contains_key(&target.key)
        };
        if let Some(failure) = failure.filter(|_| changes.iter().all(is_new)) {
            return Ok(Err(failure.clone()));
        }
        for _ in 0..ATTEMPTS {
            if self.superseded.is_cancelled() {
                return Err(Error::stale());
            }
            match self.apply(changes, failure).await {
                Err(error) if error.stale => {}
                outcome => return Ok(outcome),
            }
            let current = self.teams.ledger.teams().set(&set.holder).await?;
            if current.is_none_or(|now| (&now.id, now.revision) != (&set.id, set.revision)) {
                self.superseded.cancel();
                return Err(Error::stale());
            }
        }
        Ok(Err(Error::stale()))
    }

    async fn apply(&self, changes: &Changes, failure: Option<&Error>) -> Result<Outcome, Error> {
        let action = |(target, declared): &(Target, Declared)| {
            (target.clone(), Action::Expand(declared.clone().into()))
        };
        let slice = Slice {
            actions: changes.iter().map(action).collect(),
            rider: Rider {
                teams: TeamWrite::under(self.state.set.guard(), Vec::new()),
                audit: Vec::new(),
            },
            is_urgent: changes
                .iter()
                .all(|(_, one)| one.wishes.len() == one.withheld.len()),
            failure,
        };
        self.teams.writer.apply_slice(&self.request, slice).await
    }

    fn report(&self, Outcome { plan, warnings }: &Outcome, tally: &mut Tally) -> Report {
        let (mut report, mut unmet) = (Report::default(), HashSet::new());
        for target_plan in &plan.target_plans {
            self.add_moves(target_plan, &mut report);
            unmet.extend(self.unmet(target_plan, tally));
        }
        for warning in warnings {
            let skip = |code| Warning {
                code,
                ..warning.clone()
            };
            match warning.code {
                Caution::JujuUnavailable => {}
                _ if !unmet.contains(&warning.id) => report.warnings.push(warning.clone()),
                Caution::RaiseRefused => tally.skipped.push(skip(Caution::JujuRefused)),
                code @ (Caution::UserBlocked
                | Caution::TargetGone
                | Caution::Namesake
                | Caution::ExclusiveConflict
                | Caution::Forbidden
                | Caution::JujuRefused
                | Caution::JujuRights) => tally.skipped.push(skip(code)),
                _ => {}
            }
        }
        report.skipped.clone_from(&tally.skipped);
        report
    }

    fn add_moves(&self, TargetPlan { target_state, .. }: &TargetPlan, report: &mut Report) {
        let target = target_state.target();
        let claims = self.state.holdings.claims.get(&target.key);
        for (user, one) in target_state.moves.iter().filter(|(_, one)| one.is_named()) {
            let id = || target.id.grant(user);
            let movement = one.movement();
            report
                .changes
                .extend(movement.map(|(before, after)| Movement {
                    id: id(),
                    before,
                    after,
                }));
            let before = claims
                .and_then(|claims| claims.get(user))
                .map(|held| &held.terms);
            let after = one
                .grant()
                .claims
                .get(&self.request.holder)
                .map(|claim| &claim.terms);
            if self.request.options.dry_run && before != after {
                report.claims.push(ClaimChange {
                    id: id(),
                    before: before.cloned(),
                    after: after.cloned(),
                });
            }
        }
    }

    /// The IDs of the wishes that were not granted.
    fn unmet(&self, target_plan: &TargetPlan, tally: &mut Tally) -> Vec<String> {
        let (target_state, now) = (&target_plan.target_state, self.teams.clock.now());
        let target = target_state.target();
        let unmet = target_plan.action.wishes().iter().filter_map(|wish| {
            let (user, grant) = target_state.grant(&wish.user)?;
            if matches!(&target_plan.action, Action::Expand(one) if one.withheld.contains(user)) {
                return None;
            }
            let failure = target_state.failure(Some(user));
            if let Some(error) = failure.filter(|error| error.code != Code::JujuRights) {
                tally.defer(target, error);
                return None;
            }
            let claim = grant.claims.get(&self.request.holder);
            let claim = claim.filter(|claim| claim.inert != Some(Inert::Predecessor));
            let is_met = claim.map(|claim| &claim.terms) == wish.terms.in_force(now);
            (!is_met).then(|| target.id.grant(user).to_string())
        });
        unmet.collect()
    }
}
