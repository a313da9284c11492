//! A target as a request body names it: by ID, or in Juju's spelling with parts left out.

use std::fmt;

use super::names::{model_name, offer_name};
use super::{ControllerName, Error, Kind, Path, TargetId, Text};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TargetRef {
    pub controller: Option<ControllerName>,
    pub reference: Reference,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reference {
    Full(Path),
    /// A model, or an offer in it, whose owner was left out.
    Ownerless {
        model: Text,
        offer: Option<Text>,
    },
    ModelUuid(Text),
}

impl TargetRef {
    pub fn parse(kind: Option<Kind>, text: &str) -> Result<Self, Error> {
        let text = text.trim();
        if text.contains('~') {
            let id = TargetId::parse(text)?;
            return match kind {
                Some(kind) if kind != id.kind() => Err(Error::invalid(format!(
                    "{id} is not of the kind `{kind}`. Correct `kind` or leave it out."
                ))),
                _ => Ok(id.into()),
            };
        }
        let kind = kind.ok_or_else(|| {
            Error::invalid(format!(
                "{text:?} is not a target ID, so `kind` must say what it is."
            ))
        })?;
        if kind == Kind::Controller {
            let controller = ControllerName::parse(text.strip_suffix(':').unwrap_or(text))?;
            return Ok(TargetId {
                controller,
                path: Path::Controller,
            }
            .into());
        }
        let (controller, rest) = split_controller(kind, text)?;
        let (owner, name) = match rest.split_once('/') {
            Some((owner, name)) => (Some(owner), name),
            None => (None, rest),
        };
        let reference = match (kind, owner, name.split_once('.')) {
            (Kind::Cloud, ..) => Reference::Full(Path::cloud(rest)?),
            (Kind::Offer, Some(owner), Some((model, offer))) => {
                Reference::Full(Path::offer(owner, model, offer)?)
            }
            (Kind::Offer, None, Some((model, offer))) => Reference::Ownerless {
                model: model_name(model)?,
                offer: Some(offer_name(offer)?),
            },
            (Kind::Offer, _, None) => {
                return Err(Error::invalid(format!(
                    "{text:?} is not an offer URL. Use [CONTROLLER:]OWNER/MODEL.OFFER."
                )));
            }
            (_, _, Some(_)) => {
                return Err(Error::invalid(format!(
                    "{text:?} is not a model, whose name holds no dot. For an offer, set `kind` to `offer`."
                )));
            }
            (_, Some(owner), None) => Reference::Full(Path::model(owner, name)?),
            (_, None, None) => match uuid::Uuid::try_parse(name.trim()) {
                Ok(uuid) if name.contains('-') => Reference::ModelUuid(uuid.to_string().into()),
                _ => Reference::Ownerless {
                    model: model_name(name)?,
                    offer: None,
                },
            },
        };
        Ok(Self {
            controller,
            reference,
        })
    }

    pub fn kind(&self) -> Kind {
        self.reference.kind()
    }
}

impl Reference {
    pub fn kind(&self) -> Kind {
        match self {
            Reference::Full(Path::Offer { .. }) | Reference::Ownerless { offer: Some(_), .. } => {
                Kind::Offer
            }
            Reference::Full(Path::Cloud { .. }) => Kind::Cloud,
            Reference::Full(Path::Controller) => Kind::Controller,
            Reference::Full(Path::Model { .. })
            | Reference::Ownerless { offer: None, .. }
            | Reference::ModelUuid(_) => Kind::Model,
        }
    }
}

/// Juju would drop a foreign prefix and change the local offer of that name, and it reads some
/// endpoints as prefixes, so both are settled here.
fn split_controller(kind: Kind, text: &str) -> Result<(Option<ControllerName>, &str), Error> {
    let Some((prefix, rest)) = text.split_once(':') else {
        return Ok((None, text));
    };
    let has_endpoint = rest.contains(':') || (prefix.contains('.') && !rest.contains(['.', '/']));
    if kind == Kind::Offer && has_endpoint {
        return Err(Error::invalid(format!(
            "{text:?} ends in an endpoint. Access is to the whole offer: remove the `:endpoint` suffix."
        )));
    }
    Ok((Some(ControllerName::parse(prefix)?), rest))
}

impl From<TargetId> for TargetRef {
    fn from(id: TargetId) -> Self {
        Self {
            controller: Some(id.controller),
            reference: Reference::Full(id.path),
        }
    }
}

impl fmt::Display for TargetRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(controller) = &self.controller {
            write!(f, "{controller}:")?;
        }
        match &self.reference {
            Reference::Full(Path::Model { owner, model }) => write!(f, "{owner}/{model}"),
            Reference::Full(Path::Offer {
                owner,
                model,
                offer,
            }) => {
                write!(f, "{owner}/{model}.{offer}")
            }
            Reference::Full(Path::Controller) => Ok(()),
            Reference::Ownerless {
                model,
                offer: Some(offer),
            } => write!(f, "{model}.{offer}"),
            Reference::Full(Path::Cloud { cloud: name })
            | Reference::Ownerless {
                model: name,
                offer: None,
            }
            | Reference::ModelUuid(name) => f.write_str(name),
        }
    }
}
