//! The three answers that a read can give about one user on one target.

use super::{Level, LevelSet};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Holds(Held),
    /// Proved, and not merely unlisted.
    Nothing,
    /// It ends no work, never becomes outside access, and makes nothing complete.
    Unknown(Unknown),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Held {
    Level(Level),
    /// All of these, where the controller keeps levels apart. It is never empty.
    Layers(LevelSet),
    /// A level that the gateway does not know, as Juju spells it.
    Foreign(String),
}

/// Why a read could not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    /// The read left the user out, and says nothing new of them.
    NotAsked,
    /// A failure that may pass, so only a later read ends work.
    Unreadable,
    /// The gateway's account may change the target, and may not see its users.
    Withheld,
    /// The list may have dropped the user.
    Omitted,
    /// The same, but they are proved to hold less than `consume`.
    ReadOrNone,
    /// Juju never shows this user's own level here.
    Unlistable,
    /// Juju shows this level, which `everyone@external` is known to give.
    Inherited(Level),
    /// Juju shows this level, which is either the user's own or that of `everyone@external`.
    MaybeInherited(Level),
    Disabled {
        revocable: bool,
    },
    /// The user was removed, and Juju may have kept the grant for the next one of that name.
    Removed,
    /// Juju shows nothing, as it does for any level under a name that was used before.
    Masked,
}

impl Finding {
    pub fn of_layers(held: LevelSet) -> Self {
        match held.is_empty() {
            true => Self::Nothing,
            false => Self::Holds(Held::Layers(held)),
        }
    }

    pub fn level(&self) -> Option<Level> {
        match self {
            Self::Holds(Held::Level(level)) => Some(*level),
            Self::Holds(Held::Layers(held)) => held.highest(),
            Self::Holds(Held::Foreign(_)) | Self::Nothing | Self::Unknown(_) => None,
        }
    }

    pub fn unknown(&self) -> Option<Unknown> {
        match self {
            Self::Unknown(why) => Some(*why),
            Self::Holds(_) | Self::Nothing => None,
        }
    }
}

impl Unknown {
    /// The most that the user can hold, where that much is known.
    pub(super) fn at_most(self) -> Option<Level> {
        match self {
            Self::Inherited(level) | Self::MaybeInherited(level) => Some(level),
            Self::ReadOrNone => Some(Level::Read),
            Self::NotAsked
            | Self::Unreadable
            | Self::Withheld
            | Self::Omitted
            | Self::Unlistable
            | Self::Disabled { .. }
            | Self::Removed
            | Self::Masked => None,
        }
    }

    /// Whatever is stored gives no access today.
    pub fn is_dormant(self) -> bool {
        matches!(self, Self::Disabled { .. } | Self::Removed | Self::Masked)
    }

    /// Something is wrong with the read itself, so nothing may be claimed or shown on its word.
    pub(super) fn is_failure(self) -> bool {
        matches!(self, Self::Unreadable | Self::Withheld)
    }

    /// The user is normally listed, so the last confirmed level says little.
    pub(super) fn suggests_a_change(self) -> bool {
        matches!(self, Self::Omitted | Self::ReadOrNone | Self::Removed)
    }
}
