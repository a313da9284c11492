//! One plan while it is carried out.

use std::collections::HashSet;

use crate::access::{Change, Error, Failure, GrantId, Move, Part, TargetKey};

pub(super) struct Run {
    pub change: Change,
    /// Why the request was taken back.
    pub refused: Vec<Refused>,
    /// Nothing was stored, for this reason.
    pub failure: Option<Error>,
    /// The plan as the ledger has it, while its roll-back is not yet committed.
    pub before_roll_back: Option<Change>,
    pub moves: Vec<Move>,
    /// Targets that could not be read from the start, and are not worth waiting for.
    unreadable: HashSet<TargetKey>,
}

pub(super) struct Refused {
    pub id: GrantId,
    pub failure: Failure,
}

impl Run {
    pub fn new(change: Change) -> Self {
        let unreadable = change
            .sheets()
            .filter(|sheet| sheet.reading.error().is_some());
        Self {
            unreadable: unreadable.map(|sheet| sheet.target().key.clone()).collect(),
            change,
            refused: Vec::new(),
            failure: None,
            before_roll_back: None,
            moves: Vec::new(),
        }
    }

    /// The targets that must be read again before their work can go on.
    pub fn unclear(&mut self) -> impl Iterator<Item = &mut Part> {
        let parts = self.change.parts.iter_mut();
        parts.filter(|part| {
            part.awaits_read() && !self.unreadable.contains(&part.sheet.target().key)
        })
    }
}

impl Refused {
    pub fn all(change: &Change) -> Vec<Self> {
        let refused = change.refusals().map(|(target, user, failure)| Self {
            id: target.id.grant(user),
            failure: failure.clone(),
        });
        refused.collect()
    }
}
