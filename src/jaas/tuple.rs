//! Tuples, their tags, and the levels that their relations stand for (`../openfga/authorisation_model.fga`).

use serde::{Deserialize, Serialize};

use crate::access::{Kind, Level, Target, UserName};

pub(super) const ADMINISTRATOR: &str = "administrator";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Tuple {
    #[serde(rename = "object")]
    pub holder: Tag,
    pub relation: String,
    #[serde(rename = "target_object")]
    pub target: Tag,
}

/// `KIND-ID`, and for a holder that is a set of users `KIND-ID#RELATION`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Tag(String);

#[derive(Clone, Copy, Serialize)]
pub(super) struct Filter<'a> {
    object: &'a str,
    target_object: &'a str,
}

pub(super) enum Holder {
    User(UserName),
    /// A group or a role, whose members are the holders of `relation` on `set`.
    Members {
        set: Tag,
        relation: String,
    },
    /// Its members come with each login's token, and are stored nowhere.
    ProviderGroup(String),
    Other,
}

impl<'a> Filter<'a> {
    pub const ALL: Self = Self {
        object: "",
        target_object: "",
    };

    pub fn on(target: &'a Tag) -> Self {
        Self {
            object: "",
            target_object: &target.0,
        }
    }

    /// On every target of a kind. JIMM panics if the holder is left out.
    pub fn of(holder: &'a Tag, kind: &'a str) -> Self {
        Self {
            object: &holder.0,
            target_object: kind,
        }
    }

    pub fn between(holder: &'a Tag, target: &'a Tag) -> Self {
        Self::of(holder, &target.0)
    }

    /// JIMM takes no user whose name reads as a UUID, so such a one holds nothing.
    pub fn can_match(self) -> bool {
        let user = self.object.strip_prefix("user-");
        user.is_none_or(|name| uuid::Uuid::try_parse(name).is_err())
    }
}

/// JIMM's word for a kind of target.
pub(super) fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Model => "model",
        Kind::Offer => "applicationoffer",
        Kind::Cloud => "cloud",
        Kind::Controller => "controller",
    }
}

/// `None` for `login`.
pub(super) fn relation_of(level: Level) -> Option<&'static str> {
    match level {
        Level::Read => Some("reader"),
        Level::Write => Some("writer"),
        Level::Consume => Some("consumer"),
        Level::AddModel => Some("can_addmodel"),
        Level::Admin | Level::Superuser => Some(ADMINISTRATOR),
        Level::Login => None,
    }
}

impl Tag {
    pub fn new(kind: Kind, id: &str) -> Self {
        Self(format!("{}-{id}", kind_name(kind)))
    }

    pub fn controller(uuid: &str) -> Self {
        Self::new(Kind::Controller, uuid)
    }

    pub fn user(user: &UserName) -> Self {
        Self(format!("user-{user}"))
    }

    /// A cloud has only its name.
    pub fn of(target: &Target) -> Self {
        Self::new(target.kind(), target.uuid().unwrap_or(target.id.name()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// `None` for what JIMM could not resolve, which it writes with a colon.
    fn parts(&self) -> Option<(&str, &str)> {
        self.0
            .split_once('-')
            .filter(|(kind, _)| !kind.contains(':'))
    }

    pub fn kind_name(&self) -> &str {
        self.parts().unwrap_or_default().0
    }

    pub fn kind(&self) -> Option<Kind> {
        let mut kinds = Kind::ALL.iter().copied();
        kinds.find(|&kind| kind_name(kind) == self.kind_name())
    }

    /// The UUID, or after resolving the name.
    pub fn id(&self) -> Option<&str> {
        self.parts().map(|(_, id)| id)
    }

    /// Everyone who holds `relation` on it, as a holder.
    pub fn members(&self, relation: &str) -> Self {
        Self(format!("{}#{relation}", self.0))
    }

    pub fn as_holder(&self) -> Holder {
        match (self.parts(), self.0.split_once('#')) {
            (Some(("user", name)), None) => match UserName::parse(name) {
                Ok(user) if user.as_str() == name => Holder::User(user),
                _ => Holder::Other,
            },
            (Some(("group" | "role", _)), Some((set, relation))) => Holder::Members {
                set: Self(set.into()),
                relation: relation.into(),
            },
            (Some(("idpgroup", id)), _) => {
                Holder::ProviderGroup(id.trim_end_matches("#member").into())
            }
            _ => Holder::Other,
        }
    }
}

impl Tuple {
    pub fn new(holder: Tag, relation: &str, target: Tag) -> Self {
        Self {
            holder,
            relation: relation.into(),
            target,
        }
    }

    /// `None` for a link, and for a relation that is no level.
    pub fn level(&self) -> Option<Level> {
        let mut levels = self.target.kind()?.levels().iter().copied();
        levels.find(|&level| relation_of(level) == Some(&self.relation))
    }

    /// Whether it ties the target to its model or controller, whose administrators it inherits.
    pub fn is_link(&self) -> bool {
        matches!(self.holder.kind(), Some(Kind::Model | Kind::Controller))
            && self.relation == self.holder.kind_name()
    }
}
