//! Listing a controller's targets. Juju looks nothing up by name.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::session::{ReadError, Session};
use super::wire::{CLOUD_INFO, CLOUDS, MODELS, OFFERS, Results, Tag, UserAccess, or_empty};
use crate::access::{Code, Error, Kind, Path, Target, TargetId, TargetKey, UserName};
use crate::backend::{Gap, Listing, Omission, Wanted};

/// Each try fails only if yet another model is removed during it.
const WALKS: usize = 3;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct ModelIdentity {
    name: String,
    pub uuid: String,
    owner_tag: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Offer {
    pub offer_uuid: String,
    offer_name: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub users: Vec<UserAccess>,
    #[serde(default, deserialize_with = "or_empty")]
    pub connections: Vec<Relation>,
}

#[derive(Deserialize)]
pub(super) struct Relation {
    #[serde(default)]
    pub username: String,
}

/// Picks the offers in the model of `target`, or only the one of this name.
pub(super) fn offer_filter(target: &Target, name: Option<&str>) -> Value {
    json!({
        "owner-name": target.owner_spelling.as_deref().unwrap_or_default(),
        "model-name": target.id.model().unwrap_or_default(),
        "offer-name": name.map(|name| format!("^{name}$")).unwrap_or_default(),
    })
}

impl Session<'_> {
    pub async fn list(&self, wanted: Wanted<'_>) -> Result<Listing, Error> {
        let models = async {
            match wanted.models {
                true => self.list_models().await,
                false => Ok(Listing::default()),
            }
        };
        let clouds = async {
            match wanted.clouds {
                true => self.list_clouds(wanted.cloud_names).await,
                false => Ok(Vec::new()),
            }
        };
        let (models, clouds, standing) = tokio::join!(models, clouds, self.confirm_standing());
        standing?;
        let mut listing = models?;
        listing.targets.extend(clouds?);
        listing.targets.push(self.itself());
        listing.out_of_sight = (!self.login().is_superuser)
            .then(|| self.not_superuser("targets that it does not administer"));
        Ok(listing)
    }

    fn target(&self, kind: Kind, identity: &str, path: Path) -> Target {
        let naming = self.naming();
        let controller = self.controller.name.clone();
        Target {
            key: TargetKey::new(kind, identity),
            id: TargetId { controller, path }.canonical(naming),
            naming,
            owner_spelling: None,
            model_uuid: None,
            hosts_controller: false,
        }
    }

    fn itself(&self) -> Target {
        self.target(
            Kind::Controller,
            &self.login().server.uuid,
            Path::Controller,
        )
    }

    /// `None` for a name outside Juju's own grammar, which no ID could hold.
    pub fn model_target(&self, model: &ModelIdentity) -> Option<Target> {
        let owner = model.owner_tag.strip_prefix("user-")?;
        let path = Path::model(owner, &model.name).ok()?;
        let target = Target {
            owner_spelling: Some(owner.into()),
            model_uuid: Some(model.uuid.as_str().into()),
            ..self.target(Kind::Model, &model.uuid, path)
        };
        (target.id.name() == model.name).then_some(target)
    }

    /// All of them only for a superuser: see [`Self::confirm_standing`].
    pub async fn list_models(&self) -> Result<Listing, Error> {
        #[derive(Deserialize)]
        struct Models {
            #[serde(rename = "user-models", deserialize_with = "or_empty")]
            models: Vec<Listed>,
        }
        #[derive(Deserialize)]
        struct Listed {
            model: ModelIdentity,
        }
        let params = json!({"tag": Tag::user(&self.controller.account)});
        let answer = self.ask(MODELS, &params).await;
        let Models { models } = answer.map_err(|error| self.explain(error))?;
        let mut listing = Listing::default();
        for Listed { model } in models {
            if let Some(target) = self.model_target(&model) {
                listing.targets.push(target);
                continue;
            }
            let detail = "A model has a name or an owner that no ID can hold, so the gateway leaves it alone.";
            let gap = Gap::controller(&self.controller.name, Error::new(Code::JujuRefused, detail));
            listing.omissions.push(Omission {
                gap: gap.lasting(),
                holders: None,
            });
        }
        Ok(listing)
    }

    /// `names` are asked for one by one if the account may not list the clouds.
    pub async fn list_clouds(&self, names: &[&str]) -> Result<Vec<Target>, Error> {
        #[derive(Deserialize)]
        struct Clouds {
            #[serde(default, deserialize_with = "or_empty")]
            clouds: BTreeMap<String, IgnoredAny>,
        }
        let tags = match self.ask(CLOUDS, &json!({})).await {
            Ok(Clouds { clouds }) => Vec::from_iter(clouds.into_keys()),
            // On 4, one cloud on which the account has nothing fails the call (`cloud/cloud.go`).
            Err(ReadError::Refused(_)) if !self.login().is_superuser => {
                let tags = Vec::from_iter(names.iter().map(|name| Tag::cloud(name)));
                let answers = self.ask_each::<IgnoredAny>(CLOUD_INFO, &tags).await;
                let shown = tags.into_iter().zip(answers).filter(|(_, one)| one.is_ok());
                shown.map(|(tag, _)| tag).collect()
            }
            Err(error) => return Err(self.explain(error)),
        };
        let targets = tags.iter().filter_map(|tag| {
            let name = tag.strip_prefix("cloud-")?;
            let identity = format!("{}:{name}", self.login().server.uuid);
            Some(self.target(Kind::Cloud, &identity, Path::cloud(name).ok()?))
        });
        Ok(targets.collect())
    }

    pub async fn list_offers(&self, models: &[&Target]) -> Vec<Result<Listing, Error>> {
        let listings = self.each(models.to_vec(), |model| async move {
            let mut listing = Listing::default();
            let offers = match self.offers_in(model, None, &[]).await? {
                Ok(offers) => offers,
                Err(barred) => {
                    listing.out_of_sight = Some(barred);
                    return Ok(listing);
                }
            };
            for offer in offers {
                match self.offer_target(model, &offer) {
                    Some(target) => listing.targets.push(target),
                    None => listing.omissions.push(self.unchangeable(model, &offer)),
                }
            }
            Ok(listing)
        });
        listings.await
    }

    /// The offers in the model of `target`, or why the account may not see them. One model a call,
    /// since Juju confuses two owners' models of the same name. `consumers` keeps only offers on
    /// which one of them has `consume` or more.
    pub async fn offers_in(
        &self,
        target: &Target,
        name: Option<&str>,
        consumers: &[String],
    ) -> Result<Result<Vec<Offer>, Error>, Error> {
        let owner = target.owner_spelling.as_deref().unwrap_or_default();
        let model = target.id.model().unwrap_or_default();
        let mut filter = offer_filter(target, name);
        if !consumers.is_empty() {
            filter["allowed-users"] = consumers.into();
        }
        let params = json!({"Filters": [filter]});
        let mut walks = 0;
        loop {
            walks += 1;
            let began = Instant::now();
            let refusal = match self.ask(OFFERS, &params).await {
                Ok(Results { results }) => {
                    self.note_walk(target, began.elapsed());
                    return Ok(Ok(results));
                }
                Err(ReadError::Refused(refusal)) => refusal,
                Err(ReadError::Other(error)) => return Err(error),
            };
            if refusal.says_no_model(owner, model) {
                return Ok(Ok(Vec::new()));
            }
            if refusal.is_denial() {
                self.confirm_standing().await?;
                if !self.login().is_superuser {
                    return Ok(Err(self.not_admin(target)));
                }
            }
            if !refusal.is_broken_walk() || walks == WALKS {
                return Err(self.explain(ReadError::Refused(refusal)));
            }
        }
    }

    /// `sibling` is the offer's model, or anything else in it. `None` for a name that Juju 4 takes
    /// for a new offer and then refuses in every change, such as `DB` or `db-1`.
    pub fn offer_target(&self, sibling: &Target, offer: &Offer) -> Option<Target> {
        let owner = sibling.owner_spelling.as_deref()?;
        let path = Path::offer(owner, sibling.id.model()?, &offer.offer_name).ok()?;
        let target = Target {
            owner_spelling: sibling.owner_spelling.clone(),
            model_uuid: sibling.model_uuid.clone(),
            ..self.target(Kind::Offer, &offer.offer_uuid, path)
        };
        (target.id.name() == offer.offer_name).then_some(target)
    }

    fn unchangeable(&self, model: &Target, offer: &Offer) -> Omission {
        let name = offer.offer_name.escape_debug().to_string();
        let id = model.id.clone().with_offer(Some(&name));
        let detail = format!(
            "Juju lists the {}, and refuses its name in every change, so nobody's access to it can \
             be ended. Only removing its application or model does that.",
            id.described()
        );
        let users = offer
            .users
            .iter()
            .filter_map(|user| user.key(self.naming()));
        let mut holders = Vec::from_iter(users.filter(|user| *user != self.account()));
        let is_shown = !holders.is_empty();
        holders.push(UserName::everyone());
        Omission {
            gap: Gap::new(id, Error::new(Code::JujuRefused, detail)).lasting(),
            holders: is_shown.then_some(holders),
        }
    }

    /// The account needs `admin` of its own on the model of `target`.
    pub fn not_admin(&self, target: &Target) -> Error {
        let model = target.id.clone().with_offer(None);
        let detail = format!(
            "The gateway's account is not an admin of {}. {}",
            model.described(),
            self.advice_for(target)
        );
        Error::new(Code::JujuRights, detail)
    }

    /// On 4, not even a superuser can give itself a grant on a model where it has none.
    pub fn advice_for(&self, target: &Target) -> String {
        let (account, name) = (&self.controller.account, target.id.name());
        match (&target.owner_spelling, target.id.model()) {
            (Some(owner), Some(model)) => format!(
                "An admin of that model can run `juju grant {account} admin {owner}/{model}`."
            ),
            _ if target.kind() == Kind::Cloud && self.release().lets_cloud_admins_grant() => {
                format!("An admin of that cloud can run `juju grant-cloud {account} admin {name}`.")
            }
            _ => format!("A superuser can run `juju grant {account} superuser`."),
        }
    }
}
