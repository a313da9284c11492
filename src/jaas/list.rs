//! Listing JAAS's targets.
//!
//! JIMM takes a failed check for no access, so in an outage its lists of models and clouds are short
//! and carry no error (`jimm/juju/model.go`, `jimm/juju/cloud.go`). The links, whose listing does
//! fail, make up for that.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::refusal;
use super::session::Session;
use super::store::{Page, Tags};
use super::tuple::{Filter, Tag, Tuple, kind_name};
use crate::access::{Error, Kind, Target, UserName};
use crate::backend::{Listing, Wanted};
use crate::transport::{Method, or_empty};

const CLOUDS: Method = Method {
    facade: "Cloud",
    version: 7,
    name: "Clouds",
    can_wait: true,
};

impl Session<'_> {
    pub async fn list(&self, wanted: Wanted<'_>) -> Result<Listing, Error> {
        let mut listing = Listing::default();
        if wanted.models || wanted.clouds {
            let itself = self.itself();
            let behind = Filter::of(&itself, kind_name(Kind::Controller));
            let behind = self.tuples(behind, Tags::Stored).await?;
            let behind = Vec::from_iter(behind.into_iter().map(|link| link.target));
            if wanted.models {
                self.add_models(&mut listing, &behind).await?;
                self.add_unlinked(&mut listing, wanted.model_names).await?;
            }
            if wanted.clouds {
                self.add_clouds(&mut listing, &behind).await?;
            }
        }
        listing.targets.push(self.own_target());
        Ok(listing)
    }

    pub fn add(&self, listing: &mut Listing, target: Option<Target>) {
        match target {
            Some(target) => listing.targets.push(target),
            None => listing.omissions.push(self.unnameable()),
        }
    }

    /// The names of what these holders are linked to, but for the `known`.
    async fn linked(
        &self,
        holders: &[Tag],
        kind: Kind,
        known: &BTreeSet<Tag>,
    ) -> Result<BTreeMap<Tag, String>, Error> {
        let names = self.all(holders, |holder| async move {
            let filter = Filter::of(holder, kind_name(kind));
            let links = self.tuples(filter, Tags::Stored).await?;
            let is_new = |link: &Tuple| link.is_link() && !known.contains(&link.target);
            self.names_in(filter, &links, is_new).await
        });
        Ok(names.await?.into_iter().flatten().collect())
    }

    async fn add_models(&self, listing: &mut Listing, behind: &[Tag]) -> Result<(), Error> {
        let shown = self.shown_models().await?;
        let known = shown.keys().cloned().collect();
        let missed = self.linked(behind, Kind::Model, &known).await?;
        for (tag, name) in shown.iter().chain(&missed) {
            self.add(listing, tag.id().and_then(|uuid| self.model(uuid, name)));
        }
        Ok(())
    }

    /// No list has a model that has lost its link, as one does that outlives its first controller.
    async fn add_unlinked(
        &self,
        listing: &mut Listing,
        names: &[(&UserName, &str)],
    ) -> Result<(), Error> {
        let mut missing = BTreeSet::from_iter(names.iter().copied());
        let listed = listing
            .targets
            .iter()
            .filter_map(|one| one.id.owner().zip(one.id.model()));
        let listed = BTreeSet::from_iter(listed);
        missing.retain(|name| !listed.contains(name));
        let found = self.all(missing, |(owner, model)| async move {
            let name = format!("{owner}/{model}");
            let page = self
                .first_page_by_name(&Tag::new(Kind::Model, &name))
                .await?;
            let tuple = page.and_then(|mut page| page.tuples.pop());
            Ok(tuple.and_then(|tuple| self.model(tuple.target.id()?, &name)))
        });
        let found = found.await?;
        listing.targets.extend(found.into_iter().flatten());
        Ok(())
    }

    async fn add_clouds(&self, listing: &mut Listing, behind: &[Tag]) -> Result<(), Error> {
        let shown = self.shown_clouds().await?;
        let linked = self.all(behind, |holder| {
            self.tuples(Filter::of(holder, kind_name(Kind::Cloud)), Tags::Stored)
        });
        let linked = linked.await?.into_iter().flatten().map(|link| link.target);
        for tag in BTreeSet::from_iter(linked.chain(shown.iter().cloned())) {
            if shown.contains(&tag) || self.first_page_by_name(&tag).await?.is_some() {
                listing
                    .targets
                    .extend(tag.id().and_then(|name| self.cloud(name)));
            }
        }
        Ok(())
    }

    /// By their links, which need no controller behind JIMM. Juju's offer calls give no UUID here.
    pub async fn offers_in(&self, model: &Target) -> Result<Listing, Error> {
        let mut listing = Listing::default();
        let (hosts, known) = ([Tag::of(model)], BTreeSet::new());
        for (tag, url) in self.linked(&hosts, Kind::Offer, &known).await? {
            self.add(
                &mut listing,
                tag.id().and_then(|uuid| self.offer(model, uuid, &url)),
            );
        }
        Ok(listing)
    }

    /// Each model's `owner/name`. It may be short, and is asked for once.
    pub async fn shown_models(&self) -> Result<&BTreeMap<Tag, String>, Error> {
        #[derive(Deserialize)]
        struct Models {
            #[serde(rename = "user-models", deserialize_with = "or_empty")]
            models: Vec<Listed>,
        }
        #[derive(Deserialize)]
        struct Listed {
            model: Model,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "kebab-case")]
        struct Model {
            name: String,
            uuid: String,
            owner_tag: String,
        }
        let method = Method {
            facade: "Controller",
            version: self.first.controller_version,
            name: "AllModels",
            can_wait: true,
        };
        let shown = self.shown_models.get_or_init(async || {
            let Models { models } = self.ask(method, &json!({})).await?;
            let named = models.into_iter().map(|Listed { model }| {
                let owner = model.owner_tag.strip_prefix("user-").unwrap_or_default();
                (
                    Tag::new(Kind::Model, &model.uuid),
                    format!("{owner}/{}", model.name),
                )
            });
            Ok(named.collect())
        });
        shown.await.as_ref().map_err(Error::clone)
    }

    /// It may be short, but an answer proves that the database works.
    pub async fn shown_clouds(&self) -> Result<BTreeSet<Tag>, Error> {
        #[derive(Deserialize)]
        struct Clouds {
            #[serde(default, deserialize_with = "or_empty")]
            clouds: BTreeMap<Tag, IgnoredAny>,
        }
        match self.try_ask(CLOUDS, &json!({})).await? {
            Ok(Clouds { clouds }) => Ok(clouds.into_keys().collect()),
            Err(one) if refusal::says_no_controllers(&one) => Ok(BTreeSet::new()),
            Err(one) => Err(self.explain(&one)),
        }
    }

    /// `None` if there is no such cloud or model. A failing database reads the same, so that is believed only
    /// on both sides of a list of clouds that lacks it.
    pub async fn first_page_by_name(&self, tag: &Tag) -> Result<Option<Page>, Error> {
        let list = async || match self.first_page(Filter::on(tag)).await? {
            Ok(page) => Ok(Some(page)),
            Err(one) if refusal::is_unparsed(&one) => Ok(None),
            Err(one) => Err(self.explain(&one)),
        };
        if let Some(page) = list().await? {
            return Ok(Some(page));
        }
        match (self.shown_clouds().await?.contains(tag), list().await?) {
            (true, None) => Err(self.unavailable("lists a cloud that it then does not find")),
            (_, page) => Ok(page),
        }
    }
}
