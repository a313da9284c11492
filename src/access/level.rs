//! Kinds of target and their ladders of access.

use super::{Error, listing, spelled_enum};

spelled_enum! {
    Kind {
        Model = "model",
        Offer = "offer",
        Cloud = "cloud",
        Controller = "controller",
    }
}

spelled_enum! {
    /// Ordered so that the levels of any one kind compare as Juju ranks them. As an
    /// `Option<Level>`, no access is below them all.
    Level {
        Read = "read",
        Write = "write",
        Consume = "consume",
        AddModel = "add-model",
        Login = "login",
        Admin = "admin",
        Superuser = "superuser",
    }
}

impl Level {
    /// Whether falling below it can do the harm of rule 9.
    pub(super) fn needs_consent_to_lose(self) -> bool {
        matches!(self, Self::Consume | Self::Admin)
    }
}

impl Kind {
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::named(text).ok_or_else(|| {
            let kinds = listing(Self::ALL);
            Error::invalid(format!(
                "{text:?} is not a kind of target. Use one of: {kinds}."
            ))
        })
    }

    /// Low to high.
    pub fn levels(self) -> &'static [Level] {
        match self {
            Self::Model => &[Level::Read, Level::Write, Level::Admin],
            Self::Offer => &[Level::Read, Level::Consume, Level::Admin],
            Self::Cloud => &[Level::AddModel, Level::Admin],
            Self::Controller => &[Level::Login, Level::Superuser],
        }
    }

    pub fn level(self, text: &str) -> Result<Level, Error> {
        let level = Level::named(text).filter(|level| self.levels().contains(level));
        level.ok_or_else(|| {
            let levels = listing(self.levels());
            Error::invalid(format!(
                "{text:?} is not a level of {self} access. Use one of: {levels}."
            ))
        })
    }

    /// The next level up; `None` at the top.
    pub fn above(self, level: Option<Level>) -> Option<Level> {
        self.levels()
            .iter()
            .copied()
            .find(|&next| Some(next) > level)
    }

    /// The next level down; `None` at the bottom.
    pub fn below(self, level: Level) -> Option<Level> {
        self.levels().iter().copied().rfind(|&next| next < level)
    }

    pub fn highest(self) -> Option<Level> {
        self.levels().last().copied()
    }
}
