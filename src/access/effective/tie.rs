//! Groups and roles that a controller keeps itself: who is in them, and what they hold.

use std::fmt;

use crate::access::{Level, TargetKey, Text, UserName};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Party {
    User(UserName),
    Group(Text),
    Role(Text),
    /// The administrators of a controller behind JAAS.
    Host(Text),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tie {
    Member {
        holder: Party,
        of: Party,
    },
    Holds {
        holder: Party,
        level: Level,
        on: TargetKey,
    },
}

impl Party {
    /// `None` for a sort that only a later release knows.
    pub fn from_stored(text: &str) -> Option<Self> {
        match text.split_once(':')? {
            ("user", name) => UserName::parse(name).ok().map(Self::User),
            ("group", name) => Some(Self::Group(name.into())),
            ("role", name) => Some(Self::Role(name.into())),
            ("host", name) => Some(Self::Host(name.into())),
            _ => None,
        }
    }

    pub fn is_user(&self) -> bool {
        matches!(self, Self::User(_))
    }
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) => write!(f, "user:{name}"),
            Self::Group(name) => write!(f, "group:{name}"),
            Self::Role(name) => write!(f, "role:{name}"),
            Self::Host(name) => write!(f, "host:{name}"),
        }
    }
}
