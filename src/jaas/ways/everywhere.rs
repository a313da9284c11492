//! All that an offboarding leaves a user, worked out from the groups and roles that they are in.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::json;

use crate::access::{Error, Kind, Level, Path, UserName};
use crate::backend::WayIn;
use crate::jaas::names::path_of;
use crate::jaas::refusal;
use crate::jaas::session::Session;
use crate::jaas::store::{Tags, jimm};
use crate::jaas::tuple::{Filter, Tag, Tuple, kind_name};
use crate::transport::or_empty;

const PROVIDER_GROUPS: &str = "the identity provider's groups, whose members cannot be seen. \
    Remove or disable the user there too";

impl Session<'_> {
    pub async fn all_ways_in(&self, user: &UserName) -> Result<Vec<WayIn>, Error> {
        let holders = self.holders_for(user).await?;
        let listings = holders
            .iter()
            .flat_map(|one| Kind::ALL.iter().map(move |&kind| (one, kind)));
        let ways = self.all(Vec::from_iter(listings), |((holder, through), kind)| {
            self.ways_of(user, (holder, through), kind)
        });
        let mut ways = BTreeSet::from_iter(ways.await?.into_iter().flatten());
        ways.insert(WayIn {
            grant: self.id(Path::Controller).grant(user),
            access: "access".into(),
            through: PROVIDER_GROUPS.into(),
            is_default: false,
            is_proved: false,
        });
        Ok(ways.into_iter().collect())
    }

    /// Each holder that stands for the user, and what to call it. A group or role can hold groups.
    async fn holders_for(&self, user: &UserName) -> Result<BTreeMap<Tag, String>, Error> {
        let everyone = UserName::everyone();
        let mut holders = BTreeMap::from([(Tag::user(&everyone), everyone.to_string())]);
        holders.insert(Tag::user(user), "a relation of their own".into());
        let mut next = Vec::from_iter(holders.keys().cloned());
        while !next.is_empty() {
            let memberships = self.all(&next, |holder| self.memberships(holder)).await?;
            next.clear();
            for Tuple {
                relation, target, ..
            } in memberships.into_iter().flatten()
            {
                let members = target.members(&relation);
                if !holders.contains_key(&members) {
                    holders.insert(members.clone(), self.describe_set(&target).await?);
                    next.push(members);
                }
            }
        }
        Ok(holders)
    }

    async fn memberships(&self, holder: &Tag) -> Result<Vec<Tuple>, Error> {
        if holder.kind_name() == "role" {
            return Ok(Vec::new());
        }
        let mut tuples = self
            .tuples(Filter::of(holder, "role"), Tags::Stored)
            .await?;
        let in_groups = Filter::of(holder, "group");
        match self.first_page(in_groups).await? {
            Ok(first) => tuples.extend(self.tuples_from(in_groups, first).await?),
            // Neither tag needs the database, so this release has done away with groups.
            Err(one) if refusal::is_unparsed(&one) => {}
            Err(one) => return Err(self.explain(&one)),
        }
        Ok(tuples)
    }

    async fn ways_of(
        &self,
        user: &UserName,
        (holder, through): (&Tag, &str),
        kind: Kind,
    ) -> Result<Vec<WayIn>, Error> {
        let filter = Filter::of(holder, kind_name(kind));
        let tuples = self.tuples(filter, Tags::Stored).await?;
        let is_behind = |tuple: &Tuple| kind == Kind::Controller && tuple.target != self.itself();
        let level = |tuple: &Tuple| tuple.level().filter(|_| !is_behind(tuple));
        // The user's own levels are the offboarding's to end.
        let stays = |tuple: &Tuple| *holder != Tag::user(user) || level(tuple).is_none();
        let names = match kind {
            Kind::Cloud => self.names_of_clouds(&tuples, stays).await?,
            _ => self.names_in(filter, &tuples, stays).await?,
        };
        let is_everyone = *holder == Tag::user(&UserName::everyone());
        let own_clouds = match is_everyone && kind == Kind::Cloud && !names.is_empty() {
            true => self.controllers_clouds().await?,
            false => None,
        };
        let ways = tuples
            .iter()
            .filter(|tuple| stays(tuple))
            .filter_map(|tuple| {
                let (name, relation) = (names.get(&tuple.target)?, &tuple.relation);
                let path = path_of(kind, name).filter(|_| !is_behind(tuple));
                let access = match (&path, level(tuple)) {
                    (Some(_), Some(level)) => level.to_string(),
                    (Some(_), None) => relation.clone(),
                    (None, _) => format!("{relation} on {kind} {name}"),
                };
                let is_default = match level(tuple) {
                    Some(Level::Read) => kind == Kind::Offer,
                    Some(Level::AddModel) => own_clouds
                        .as_ref()
                        .is_none_or(|own| own.contains(&tuple.target)),
                    _ => false,
                };
                Some(WayIn {
                    grant: self.id(path.unwrap_or(Path::Controller)).grant(user),
                    access,
                    through: through.into(),
                    is_default: is_everyone && is_default,
                    is_proved: true,
                })
            });
        Ok(ways.collect())
    }

    /// A cloud's tag is its name, and a leftover one cannot be listed.
    async fn names_of_clouds(
        &self,
        tuples: &[Tuple],
        wanted: impl Fn(&Tuple) -> bool,
    ) -> Result<BTreeMap<Tag, String>, Error> {
        let tags = Vec::from_iter(
            tuples
                .iter()
                .filter(|one| wanted(one))
                .map(|one| &one.target),
        );
        let named = self.all(tags, |tag| async move {
            let name = self.first_page_by_name(tag).await?.and(tag.id());
            Ok(name.map(|name| (tag.clone(), name.to_owned())))
        });
        Ok(named.await?.into_iter().flatten().collect())
    }

    /// The clouds that the controllers behind JIMM run on, each of which it opens to everyone
    /// (`AddController` in `jimm/juju/controller.go`). `None` if this release does not say.
    async fn controllers_clouds(&self) -> Result<Option<BTreeSet<Tag>>, Error> {
        #[derive(Deserialize)]
        struct Controllers {
            #[serde(deserialize_with = "or_empty")]
            controllers: Vec<Controller>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "kebab-case")]
        struct Controller {
            cloud_tag: Option<Tag>,
        }
        match self
            .try_ask(jimm("ListControllers", true), &json!({}))
            .await?
        {
            Ok(Controllers { controllers }) => Ok(Some(
                controllers
                    .into_iter()
                    .filter_map(|one| one.cloud_tag)
                    .collect(),
            )),
            Err(one) if refusal::is_unknown_method(&one) => Ok(None),
            Err(one) => Err(self.explain(&one)),
        }
    }
}
