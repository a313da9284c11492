//! The things that access is held on, and their levels.

/// Something that a user can hold a level on. Owners are spelled as they were added, even on a
/// release that normalises them on the wire.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Model(String),
    Offer(String),
    Cloud(String),
    Controller,
}

impl Place {
    /// From `owner/name`.
    pub fn model(path: &str) -> Self {
        Self::Model(path.to_owned())
    }

    /// From `owner/model.offer`.
    pub fn offer(url: &str) -> Self {
        Self::Offer(url.to_owned())
    }

    pub fn cloud(name: &str) -> Self {
        Self::Cloud(name.to_owned())
    }

    pub(super) fn noun(&self) -> &'static str {
        match self {
            Self::Model(_) => "model",
            Self::Offer(_) => "offer",
            Self::Cloud(_) => "cloud",
            Self::Controller => "controller",
        }
    }

    /// Its levels, lowest first.
    pub(super) fn ladder(&self) -> &'static [&'static str] {
        match self {
            Self::Model(_) => &["read", "write", "admin"],
            Self::Offer(_) => &["read", "consume", "admin"],
            Self::Cloud(_) => &["add-model", "admin"],
            Self::Controller => &["login", "superuser"],
        }
    }

    /// No level, and a level that Juju does not know, rank below every other.
    pub(super) fn rank(&self, level: Option<&str>) -> Option<usize> {
        self.ladder().iter().position(|rung| Some(*rung) == level)
    }
}
