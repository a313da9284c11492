//! Where a grant's move can stand, and what can happen to it. `docs/architecture.md` draws these.

use crate::access::work::{Floor, UnansweredChange};
use crate::access::{Answer, Failure, Finding, Level, Moment, SteadyTime, Step, Unknown};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Stage {
    /// Nothing may be sent before a read.
    #[default]
    Unread,
    /// It has been read, and needs no step or has not been asked whether it does.
    Read(Sight),
    /// This step is next.
    Due(Sight, Step),
    /// The ledger knows that the step may land, and Juju has not answered.
    Sent(Attempt),
    /// Juju has answered, and only a read can tell what came of it.
    Answered(Attempt, Result<(), Failure>),
    /// Juju will not raise it. The plan must take back the claim, or the whole request.
    Refused(Option<Sight>, Failure),
    /// This plan can do no more for it, and a job will try again.
    Waiting(Option<Sight>),
    /// Its target is missing, and its work waits for it.
    Gone,
}

/// What the latest read showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sight {
    /// The record's level is proved.
    Listed,
    /// Only Juju's answers to this plan's own steps prove anything.
    Hidden {
        why: Unknown,
        /// The highest level that the user has been proved to reach.
        climbed: Option<Level>,
        /// Where the latest lowering that Juju has accepted led.
        lowered: Option<Floor>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Attempt {
    pub step: Step,
    pub sight: Sight,
    /// What is still unanswered once this step's fate is known.
    pub earlier: Option<Box<UnansweredChange>>,
}

#[derive(Clone, Debug)]
pub(in crate::access) enum Event<'a> {
    /// `began` is when the read did.
    Read {
        finding: &'a Finding,
        began: Moment,
    },
    /// It is `lasting` if no waiting will mend it.
    ReadFailed {
        is_lasting: bool,
    },
    TargetGone,
    /// The plan wants to know the next step. `is_essential` if its request needs the raise.
    Review {
        is_essential: bool,
    },
    /// The step is about to be sent, and can land at any time until `until`.
    Sending {
        step: Step,
        until: SteadyTime,
    },
    Answer {
        answer: Answer,
        at: Moment,
    },
    /// The plan has dealt with a refusal.
    Withdrawn,
}

impl Stage {
    pub fn sight(&self) -> Option<Sight> {
        match self {
            Self::Read(sight) | Self::Due(sight, _) => Some(*sight),
            Self::Sent(attempt) | Self::Answered(attempt, _) => Some(attempt.sight),
            Self::Refused(sight, _) | Self::Waiting(sight) => *sight,
            Self::Unread | Self::Gone => None,
        }
    }
}

impl Sight {
    /// What Juju's answers have proved holds from one read to the next.
    pub fn of(finding: &Finding, earlier: Option<Self>) -> Self {
        match (finding.unknown(), earlier) {
            (None, _) => Self::Listed,
            (
                Some(why),
                Some(Self::Hidden {
                    climbed, lowered, ..
                }),
            ) => Self::Hidden {
                why,
                climbed,
                lowered,
            },
            (Some(why), Some(Self::Listed) | None) => Self::Hidden {
                why,
                climbed: None,
                lowered: None,
            },
        }
    }

    pub fn unknown(self) -> Option<Unknown> {
        match self {
            Self::Listed => None,
            Self::Hidden { why, .. } => Some(why),
        }
    }

    pub fn having_climbed(self, level: Option<Level>) -> Self {
        match self {
            Self::Listed => self,
            Self::Hidden { why, lowered, .. } => Self::Hidden {
                why,
                climbed: level,
                lowered,
            },
        }
    }

    pub fn having_lowered(self, to: Option<Level>) -> Self {
        match self {
            Self::Listed => self,
            Self::Hidden { why, climbed, .. } => Self::Hidden {
                why,
                climbed,
                lowered: Some(Floor { to }),
            },
        }
    }
}
