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

    /// Whether, before 4, a grant here is a membership as well as a permission.
    pub(super) fn has_members(&self) -> bool {
        matches!(self, Self::Model(_) | Self::Controller)
    }

    /// A user's own level, unless the shared one is known to be higher.
    pub(super) fn higher<'a>(
        &self,
        own: Option<&'a str>,
        shared: Option<&'a str>,
    ) -> Option<&'a str> {
        match own {
            Some(_) if self.rank(own).is_none() || self.rank(own) >= self.rank(shared) => own,
            _ => shared,
        }
    }

    /// No level, and a level that Juju does not know, rank below every other.
    pub(super) fn rank(&self, level: Option<&str>) -> Option<usize> {
        self.ladder().iter().position(|rung| Some(*rung) == level)
    }
}
