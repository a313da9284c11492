//! A target, as Juju and as the gateway spell it.

use std::fmt;

use serde_json::{Value, json};

#[derive(Clone, PartialEq, Eq)]
pub struct Model {
    pub owner: String,
    pub name: String,
    pub uuid: String,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Target {
    Model(Model),
    Offer(Model, String),
    Cloud(String),
    Controller,
    /// JAAS itself, which has no `login`.
    Jaas,
}

impl Target {
    /// Lowest first.
    pub fn levels(&self) -> &'static [&'static str] {
        match self {
            Self::Model(_) => &["read", "write", "admin"],
            Self::Offer(..) => &["read", "consume", "admin"],
            Self::Cloud(_) => &["add-model", "admin"],
            Self::Controller => &["login", "superuser"],
            Self::Jaas => &["superuser"],
        }
    }

    pub fn lowest(&self) -> &'static str {
        self.levels()[0]
    }

    pub fn highest(&self) -> &'static str {
        self.levels()[self.levels().len() - 1]
    }

    /// The gateway calls the controller of the provider's variables `default`.
    pub fn id(&self) -> String {
        match self {
            Self::Model(Model { owner, name, .. }) => format!("model~default~{owner}~{name}"),
            Self::Offer(Model { owner, name, .. }, offer) => {
                format!("offer~default~{owner}~{name}~{offer}")
            }
            Self::Cloud(name) => format!("cloud~default~{name}"),
            Self::Controller | Self::Jaas => "controller~default".into(),
        }
    }

    /// The method and the item that grant or revoke a level.
    pub fn change(&self, action: &str, level: &str, user: &str) -> (&'static str, Value) {
        let mut item =
            json!({"user-tag": format!("user-{user}"), "action": action, "access": level});
        let method = match self {
            Self::Model(model) => {
                item["model-tag"] = format!("model-{}", model.uuid).into();
                "ModelManager.ModifyModelAccess"
            }
            Self::Offer(model, offer) => {
                item["offer-url"] = format!("{model}.{offer}").into();
                "ApplicationOffers.ModifyOfferAccess"
            }
            Self::Cloud(name) => {
                item["cloud-tag"] = format!("cloud-{name}").into();
                "Cloud.ModifyCloudAccess"
            }
            Self::Controller | Self::Jaas => "Controller.ModifyControllerAccess",
        };
        (method, item)
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Model(model) => write!(f, "model {model}"),
            Self::Offer(model, offer) => write!(f, "offer {model}.{offer}"),
            Self::Cloud(name) => write!(f, "cloud {name}"),
            Self::Controller | Self::Jaas => write!(f, "controller"),
        }
    }
}
