//! Listing a controller's targets. Juju looks nothing up by name.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Session;
use super::wire::{Tag, or_empty};
use crate::access::{Error, Kind, Path, Target, TargetId, TargetKey};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct ModelIdentity {
    name: String,
    uuid: String,
    owner_tag: String,
}

impl Session<'_> {
    /// `None` for a name outside Juju's own grammar, which no ID could hold.
    pub(super) fn model_target(&self, model: &ModelIdentity) -> Option<Target> {
        let owner = model.owner_tag.strip_prefix("user-")?;
        let path = Path::model(owner, &model.name).ok()?;
        Some(Target {
            owner_spelling: Some(owner.to_owned()),
            model_uuid: Some(model.uuid.clone()),
            ..self.target(Kind::Model, &model.uuid, path)
        })
    }

    pub(super) fn target(&self, kind: Kind, identity: &str, path: Path) -> Target {
        let series = self.server().series;
        let controller = self.controller.name.clone();
        Target {
            key: TargetKey::new(kind, identity),
            id: TargetId { controller, path }.canonical(series),
            series,
            owner_spelling: None,
            model_uuid: None,
            hosts_controller: false,
        }
    }

    pub fn itself(&self) -> Target {
        self.target(Kind::Controller, &self.server().uuid, Path::Controller)
    }

    /// All of them only while the account is a superuser: see [`Self::confirm_rights`].
    pub async fn list_models(&self) -> Result<Vec<Target>, Error> {
        #[derive(Deserialize)]
        struct Listing {
            #[serde(rename = "user-models", deserialize_with = "or_empty")]
            models: Vec<Listed>,
        }
        #[derive(Deserialize)]
        struct Listed {
            model: ModelIdentity,
        }
        let params = json!({"tag": Tag::user(&self.controller.account)});
        let listing = self.ask(("ModelManager", "ListModels"), &params).await;
        let Listing { models } = listing.map_err(|error| self.explain(error))?;
        let targets = models.iter().map(|entry| self.model_target(&entry.model));
        Ok(targets.flatten().collect())
    }

    pub async fn list_clouds(&self) -> Result<Vec<Target>, Error> {
        #[derive(Deserialize)]
        struct Listing {
            #[serde(default, deserialize_with = "or_empty")]
            clouds: BTreeMap<String, IgnoredAny>,
        }
        let listing = self.ask(("Cloud", "Clouds"), &json!({})).await;
        let Listing { clouds } = listing.map_err(|error| self.explain(error))?;
        let targets = clouds.keys().filter_map(|tag| {
            let name = tag.strip_prefix("cloud-")?;
            let identity = format!("{}:{name}", self.server().uuid);
            Some(self.target(Kind::Cloud, &identity, Path::cloud(name).ok()?))
        });
        Ok(targets.collect())
    }

    /// The offers of each model, in the models' order.
    pub async fn list_offers(&self, models: Vec<&Target>) -> Vec<Result<Vec<Target>, Error>> {
        let listings = self.each(models, |model| async move {
            let offers = self.offers_in(model, None, &[]).await?;
            let targets = offers.iter().map(|offer| self.offer_target(model, offer));
            Ok(targets.flatten().collect())
        });
        listings.await
    }
}
