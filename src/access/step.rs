//! One move of one grant, and what can come of sending it.

use super::Level;

/// Rule 4: a grant moves in a single step, so nobody dips below their final level on the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Raise(Level),
    Lower(Option<Level>),
    /// Asks whether an unlisted user still reads an offer, by lowering them to `read`: that moves
    /// nobody who holds `read` or nothing, and fails for the latter. A raise to `read` would tell
    /// the same, but not if its answer were lost.
    Probe,
}

impl Step {
    pub fn destination(self) -> Option<Level> {
        match self {
            Self::Raise(level) => Some(level),
            Self::Lower(level) => level,
            Self::Probe => Some(Level::Read),
        }
    }

    /// Whether it is a raise, or prepares one.
    pub fn is_raise(self) -> bool {
        !matches!(self, Self::Lower(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Done,
    AlreadyHas,
    /// Juju had nothing to lower, and said so of this very user and target.
    HoldsNothing,
    /// Juju answered with an error. It may have made the change all the same, but will not later.
    Failed(Failure),
    /// No answer came. The change may have been made, or may still be.
    Unknown(String),
    NotSent(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Retryable,
    /// It failed together with changes to other targets, any of which may be to blame.
    Shared,
    /// The gateway's account lacks the right.
    Rights,
    UnknownUser,
    DisabledUser,
    TargetGone,
    /// The user was offboarded while the raise was on its way, so it was not sent.
    Blocked,
    Other,
}

impl Failure {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { cause, message }
    }

    /// Whether Juju gives this error before it stores anything.
    pub(super) fn stored_nothing(&self) -> bool {
        match self.cause {
            Cause::Rights | Cause::UnknownUser | Cause::DisabledUser | Cause::Blocked => true,
            Cause::Retryable | Cause::Shared | Cause::TargetGone | Cause::Other => false,
        }
    }
}
