//! Finding the targets on which a user holds a level, with a listing for each kind.

use std::collections::{BTreeMap, HashMap};

use super::session::Session;
use super::store::Tags;
use super::tuple::{Filter, Tag, Tuple, kind_name};
use crate::access::{Error, Kind, Target, UserName};
use crate::backend::Listing;

impl Session<'_> {
    pub async fn holdings(&self, user: &UserName) -> Result<Listing, Error> {
        let holder = &Tag::user(user);
        let found = self.all(Kind::ALL, |&kind| self.held(holder, kind)).await?;
        let mut listing = Listing::default();
        for target in found.into_iter().flatten() {
            self.add(&mut listing, target);
        }
        listing
            .targets
            .sort_by(|one, other| one.key.cmp(&other.key));
        listing.targets.dedup();
        Ok(listing)
    }

    /// `None` stands for a target that no ID can name.
    async fn held(&self, holder: &Tag, kind: Kind) -> Result<Vec<Option<Target>>, Error> {
        let filter = Filter::of(holder, kind_name(kind));
        let tuples = self.tuples(filter, Tags::Stored).await?;
        let is_level = |tuple: &Tuple| tuple.level().is_some();
        let tags = tuples
            .iter()
            .filter(|one| is_level(one))
            .map(|one| &one.target);
        Ok(match kind {
            Kind::Model => {
                let names = self.names_in(filter, &tuples, is_level).await?;
                Vec::from_iter(names.iter().map(|(tag, name)| self.model(tag.id()?, name)))
            }
            Kind::Offer => {
                self.offers(self.names_in(filter, &tuples, is_level).await?)
                    .await?
            }
            Kind::Cloud => Vec::from_iter(tags.map(|tag| self.cloud(tag.id()?))),
            Kind::Controller => {
                let own = tags.filter(|tag| **tag == self.itself());
                Vec::from_iter(own.map(|_| Some(self.own_target())))
            }
        })
    }

    /// Finds each offer's model by its URL, and has the link bear that out.
    async fn offers(&self, urls: BTreeMap<Tag, String>) -> Result<Vec<Option<Target>>, Error> {
        if urls.is_empty() {
            return Ok(Vec::new());
        }
        let models = self.shown_models().await?;
        let by_name: HashMap<_, _> = models.iter().map(|(tag, name)| (&**name, tag)).collect();
        let likely = |url: &str| Some(*by_name.get(url.rsplit_once('.')?.0)?);
        let links = urls.iter().filter_map(|(offer, url)| {
            Some(Tuple::new(
                likely(url)?.clone(),
                kind_name(Kind::Model),
                offer.clone(),
            ))
        });
        let links = Vec::from_iter(links);
        let proved = links.iter().zip(self.check(&links).await?);
        let proved =
            proved.filter_map(|(link, holds)| holds.then_some((&link.target, &link.holder)));
        let (proved, likely) = (&HashMap::<_, _>::from_iter(proved), &likely);
        let targets = self.all(&urls, |(offer, url)| async move {
            let host = match proved.get(offer) {
                Some(&host) => Some(host.clone()),
                None => self.host_of(offer).await?.or(likely(url).cloned()),
            };
            let Some(host) = host else { return Ok(None) };
            let name = match models.get(&host) {
                Some(name) => Some(name.clone()),
                None => self.name_of(&host).await?,
            };
            let model = host
                .id()
                .zip(name)
                .and_then(|(uuid, name)| self.model(uuid, &name));
            Ok(model.and_then(|model| self.offer(&model, offer.id()?, url)))
        });
        targets.await
    }

    async fn host_of(&self, offer: &Tag) -> Result<Option<Tag>, Error> {
        let tuples = self.tuples(Filter::on(offer), Tags::Stored).await?;
        Ok(tuples
            .into_iter()
            .find(Tuple::is_link)
            .map(|link| link.holder))
    }
}
