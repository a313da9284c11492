//! Taking a read of Juju into a target's records.

use std::sync::Arc;

use super::TargetState;
use crate::access::grant_move::Event as MoveEvent;
use crate::access::{
    Code, Event, Extent, Finding, GrantMove, Happening, Moment, Origin, Reading, Snapshot, UserName,
};

impl TargetState {
    /// Rules 1, 10 and 11, and then expiry.
    pub fn observe(&mut self, mut reading: Reading, read_at: Moment) {
        // A read of a few users does not show the groups that an earlier read did.
        if let (Reading::Seen(snapshot), Some(earlier)) = (&mut reading, self.snapshot())
            && snapshot.capabilities.has_groups
            && !snapshot.covers_everyone()
            && snapshot.unlistable < earlier.unlistable
        {
            Arc::make_mut(snapshot).unlistable = earlier.unlistable;
        }
        self.reading = reading.clone();
        match &reading {
            Reading::Seen(snapshot) => self.observe_snapshot(snapshot, read_at),
            Reading::Gone(_) => self.observe_absence(read_at),
            Reading::OutOfSight(error) | Reading::Failed(error) => {
                let is_lasting = error.code == Code::JujuRights;
                self.for_each(|_, grant_move, rules| {
                    grant_move.on(MoveEvent::ReadFailed { is_lasting }, rules())
                });
            }
        }
        self.moves
            .values_mut()
            .for_each(|grant_move| grant_move.expire(read_at));
        self.blame_reading();
    }

    /// Shows on each named grant why it could not be read.
    pub(in crate::access) fn blame_reading(&mut self) {
        let reading = self.reading.clone();
        for (user, grant_move) in self.moves.iter_mut().filter(|(_, one)| one.is_named()) {
            let error = match &reading {
                Reading::Seen(snapshot) => snapshot.failure_for(Some(user)),
                Reading::Gone(_) | Reading::OutOfSight(_) | Reading::Failed(_) => reading.error(),
            };
            if let Some(error) = error {
                grant_move.blame(&error.detail);
            }
        }
    }

    fn observe_absence(&mut self, read_at: Moment) {
        let (origin, is_news) = (Origin::system("drift"), self.record.gone_at.is_none());
        if is_news {
            self.record.gone_at = Some(read_at.time);
            self.events
                .push(Event::new(Happening::TargetGone, origin.clone()));
        }
        if self.is_removed_cloud() {
            self.record.allow_managers.clear();
            if self.record.exclusive.take().is_some() {
                self.events
                    .push(Event::new(Happening::ExclusiveCleared, origin));
            }
            for grant_move in self.moves.values_mut() {
                grant_move.outlive_cloud(read_at.steady);
            }
        }
        self.for_each(|_, grant_move, rules| grant_move.on(MoveEvent::TargetGone, rules()));
    }

    fn observe_snapshot(&mut self, snapshot: &Snapshot, read_at: Moment) {
        if self.record.gone_at.take().is_some() || self.record.target.id != snapshot.target.id {
            self.events
                .push(Event::new(Happening::TargetFound, Origin::system("drift")));
        }
        self.record.target.clone_from(&snapshot.target);
        let ignores_case = !snapshot.target.naming.counts_case();
        if !ignores_case {
            self.respell(snapshot);
        }
        if self.extent == Extent::Whole {
            if snapshot.covers_everyone() {
                self.record.surveyed_at = Some(read_at.time);
            }
            for user in snapshot.holders() {
                if !self.moves.contains_key(user) {
                    self.moves.insert(user.clone(), GrantMove::default());
                }
            }
        }
        let leftovers_stay =
            (snapshot.capabilities.removal_leaves).contains(&snapshot.target.kind());
        self.for_each(|user, grant_move, rules| {
            grant_move.set_any_case(ignores_case);
            if snapshot.capabilities.keeps_levels_apart {
                grant_move.keep_levels_apart();
            }
            if let Some(identity) = snapshot.identities.get(user) {
                grant_move.identify(user, identity, leftovers_stay);
            }
            let finding = snapshot.finding(user);
            grant_move.on(
                MoveEvent::Read {
                    finding,
                    began: read_at,
                },
                rules(),
            );
        });
    }

    /// After a migration to where case counts, `Bob` is no longer `bob`: his record must follow him, or his
    /// access would pass for outside access.
    fn respell(&mut self, snapshot: &Snapshot) {
        let lost = |(user, grant_move): &(&UserName, &GrantMove)| {
            grant_move.grant().any_case && !matches!(snapshot.finding(user), Finding::Holds(_))
        };
        let moves = self
            .moves
            .iter()
            .filter(lost)
            .filter_map(|(user, grant_move)| {
                let spellings = snapshot
                    .holders()
                    .filter(|one| one.matches_in_any_case(user));
                let recorded = grant_move.grant().identity.spelling.as_ref();
                Some((user.clone(), spellings.min().or(recorded)?.clone()))
            });
        for (old, new) in moves.collect::<Vec<_>>() {
            let grant = self.moves.get_mut(&old).map(GrantMove::hand_over);
            self.moves
                .entry(new)
                .or_default()
                .take_over(grant.unwrap_or_default());
        }
    }
}
