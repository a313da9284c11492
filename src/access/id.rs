//! IDs: addresses of targets and grants, with parts joined by `~`, which no Juju name can hold.

use std::fmt;

use super::names::{cloud_name, model_name, offer_name};
use super::{Code, ControllerName, Error, Kind, Naming, Text, UserName, listing, stored_as_text};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TargetId {
    pub controller: ControllerName,
    pub path: Path,
}

/// Where a target is within its controller.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Path {
    Model {
        owner: UserName,
        model: Text,
    },
    Offer {
        owner: UserName,
        model: Text,
        offer: Text,
    },
    Cloud {
        cloud: Text,
    },
    Controller,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GrantId {
    pub target: TargetId,
    pub user: UserName,
}

impl Kind {
    pub(super) fn id_form(self) -> &'static str {
        match self {
            Self::Model => "model~CONTROLLER~OWNER~MODEL",
            Self::Offer => "offer~CONTROLLER~OWNER~MODEL~OFFER",
            Self::Cloud => "cloud~CONTROLLER~CLOUD",
            Self::Controller => "controller~CONTROLLER",
        }
    }
}

impl Path {
    pub fn model(owner: &str, model: &str) -> Result<Self, Error> {
        Ok(Self::Model {
            owner: UserName::parse(owner)?,
            model: model_name(model)?,
        })
    }

    pub fn offer(owner: &str, model: &str, offer: &str) -> Result<Self, Error> {
        Ok(Self::Offer {
            owner: UserName::parse(owner)?,
            model: model_name(model)?,
            offer: offer_name(offer)?,
        })
    }

    pub fn cloud(cloud: &str) -> Result<Self, Error> {
        Ok(Self::Cloud {
            cloud: cloud_name(cloud)?,
        })
    }
}

impl TargetId {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let parts: Vec<&str> = text.split('~').collect();
        Self::from_parts(&parts).map_err(|cause| malformed(text, "target", "", cause))
    }

    /// The error is `None` where the shape is wrong, and otherwise that of a name.
    fn from_parts(parts: &[&str]) -> Result<Self, Option<Error>> {
        let [kind, controller, rest @ ..] = parts else {
            return Err(None);
        };
        let path = match (Kind::named(kind), rest) {
            (Some(Kind::Model), [owner, model]) => Path::model(owner, model)?,
            (Some(Kind::Offer), [owner, model, offer]) => Path::offer(owner, model, offer)?,
            (Some(Kind::Cloud), [cloud]) => Path::cloud(cloud)?,
            (Some(Kind::Controller), []) => Path::Controller,
            _ => return Err(None),
        };
        Ok(Self {
            controller: ControllerName::parse(controller)?,
            path,
        })
    }

    pub fn kind(&self) -> Kind {
        match self.path {
            Path::Model { .. } => Kind::Model,
            Path::Offer { .. } => Kind::Offer,
            Path::Cloud { .. } => Kind::Cloud,
            Path::Controller => Kind::Controller,
        }
    }

    pub fn owner(&self) -> Option<&UserName> {
        match &self.path {
            Path::Model { owner, .. } | Path::Offer { owner, .. } => Some(owner),
            Path::Cloud { .. } | Path::Controller => None,
        }
    }

    /// The name of a model, or of an offer's model.
    pub fn model(&self) -> Option<&str> {
        match &self.path {
            Path::Model { model, .. } | Path::Offer { model, .. } => Some(model),
            Path::Cloud { .. } | Path::Controller => None,
        }
    }

    /// The ID of an offer's model.
    pub fn host(&self) -> Option<Self> {
        (self.kind() == Kind::Offer).then(|| self.clone().with_offer(None))
    }

    /// The ID of this offer, or with `None` of the model itself, in the same model.
    pub fn with_offer(mut self, offer: Option<&str>) -> Self {
        if let Path::Model { owner, model } | Path::Offer { owner, model, .. } = self.path.clone() {
            self.path = match offer.map(Text::from) {
                Some(offer) => Path::Offer {
                    owner,
                    model,
                    offer,
                },
                None => Path::Model { owner, model },
            };
        }
        self
    }

    /// The last part of the ID.
    pub fn name(&self) -> &str {
        match &self.path {
            Path::Model { model: name, .. }
            | Path::Offer { offer: name, .. }
            | Path::Cloud { cloud: name } => name,
            Path::Controller => self.controller.as_str(),
        }
    }

    /// The ID as the gateway spells it for a controller of this naming.
    pub fn canonical(mut self, naming: Naming) -> Self {
        if let Path::Model { owner, .. } | Path::Offer { owner, .. } = &mut self.path {
            *owner = naming.key(owner);
        }
        self
    }

    /// Juju's spelling, such as `prod:alice/db.postgresql`.
    pub fn spelling(&self) -> String {
        let controller = &self.controller;
        match &self.path {
            Path::Model { owner, model } => format!("{controller}:{owner}/{model}"),
            Path::Offer {
                owner,
                model,
                offer,
            } => format!("{controller}:{owner}/{model}.{offer}"),
            Path::Cloud { cloud } => format!("{controller}:{cloud}"),
            Path::Controller => controller.to_string(),
        }
    }

    /// For messages: `model prod:alice/web`.
    pub fn described(&self) -> String {
        format!("{} {}", self.kind(), self.spelling())
    }

    pub fn grant(&self, user: &UserName) -> GrantId {
        GrantId {
            target: self.clone(),
            user: user.clone(),
        }
    }
}

impl GrantId {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let parts: Vec<&str> = text.split('~').collect();
        let parsed = parts.split_last().ok_or(None).and_then(|(user, target)| {
            Ok(Self {
                target: TargetId::from_parts(target)?,
                user: UserName::parse(user)?,
            })
        });
        parsed.map_err(|cause| malformed(text, "grant", "~USER", cause))
    }
}

fn malformed(text: &str, what: &str, suffix: &str, cause: Option<Error>) -> Error {
    let kind = text.split('~').next().and_then(Kind::named);
    let kinds = kind.as_ref().map_or(Kind::ALL, std::slice::from_ref);
    let forms = listing(
        kinds
            .iter()
            .map(|kind| format!("{}{suffix}", kind.id_form())),
    );
    let cause = cause.map(|cause| format!(" {cause}")).unwrap_or_default();
    Error::new(
        Code::MalformedId,
        format!("{text:?} is not a {what} ID.{cause} Expected form: {forms}"),
    )
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}~{}", self.kind(), self.controller)?;
        match &self.path {
            Path::Model { owner, model } => write!(f, "~{owner}~{model}"),
            Path::Offer {
                owner,
                model,
                offer,
            } => write!(f, "~{owner}~{model}~{offer}"),
            Path::Cloud { cloud } => write!(f, "~{cloud}"),
            Path::Controller => Ok(()),
        }
    }
}

impl fmt::Display for GrantId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}~{}", self.target, self.user)
    }
}

stored_as_text!(TargetId, ToString::to_string);
