//! From stored tags to names, and from names to targets (`jimm/permissions/tagresolver.go`).
//!
//! JIMM's database knows what exists, and OpenFGA keeps tuples for hours after their target has gone.

use std::collections::BTreeMap;

use super::session::Session;
use super::store::Tags;
use super::tuple::{Filter, Tag, Tuple};
use crate::access::{Code, Error, Kind, Naming, Path, Target, TargetId, TargetKey};
use crate::backend::{Gap, Omission};

/// A listing of names is worth its second look at the UUIDs only for more targets than this.
const MOST_ASKED_ALONE: usize = 2;

/// `None` for a name that no ID can hold as it is spelled.
pub(super) fn path_of(kind: Kind, name: &str) -> Option<Path> {
    let (path, spelled) = match kind {
        Kind::Model => {
            let (owner, model) = name.split_once('/')?;
            (Path::model(owner, model), model)
        }
        Kind::Offer => {
            let (owner, rest) = name.split_once('/')?;
            let (model, offer) = rest.split_once('.')?;
            (Path::offer(owner, model, offer), offer)
        }
        Kind::Cloud => return Path::cloud(name).ok(),
        Kind::Controller => return Some(Path::Controller),
    };
    path.ok()
        .filter(|_| spelled == spelled.to_ascii_lowercase())
}

impl Session<'_> {
    /// `None` if JIMM has no record of it, or it has no tuple. A failing database reads the same, so
    /// that is believed only on both sides of a list of clouds, which the database must give.
    pub async fn name_of(&self, tag: &Tag) -> Result<Option<String>, Error> {
        let resolve = async || {
            let tuple = self.first_resolved(Filter::on(tag)).await?;
            Ok(tuple.and_then(|tuple| tuple.target.id().map(str::to_owned)))
        };
        if let Some(name) = resolve().await? {
            return Ok(Some(name));
        }
        self.shown_clouds().await?;
        resolve().await
    }

    /// The name of each target that exists, among the `wanted` of the tuples that `filter` has listed.
    pub async fn names_in(
        &self,
        filter: Filter<'_>,
        listed: &[Tuple],
        wanted: impl Fn(&Tuple) -> bool,
    ) -> Result<BTreeMap<Tag, String>, Error> {
        let wanted = listed.iter().filter(|tuple| wanted(tuple));
        let mut names = BTreeMap::from_iter(wanted.map(|tuple| (tuple.target.clone(), None)));
        if names.len() > MOST_ASKED_ALONE {
            // A listing has UUIDs or names, in one order. They pair up if nothing changed in between.
            let resolved = self.tuples(filter, Tags::Resolved).await?;
            if resolved.len() == listed.len() && self.tuples(filter, Tags::Stored).await? == listed
            {
                for (stored, resolved) in listed.iter().zip(&resolved) {
                    if let Some(name) = names.get_mut(&stored.target) {
                        *name = resolved.target.id().map(str::to_owned);
                    }
                }
            }
        }
        let named = self.all(names, |(tag, name)| async move {
            let name = match name {
                Some(name) => Some(name),
                None => self.name_of(&tag).await?,
            };
            Ok(name.map(|name| (tag, name)))
        });
        Ok(named.await?.into_iter().flatten().collect())
    }

    pub fn id(&self, path: Path) -> TargetId {
        let controller = self.jaas.name.clone();
        TargetId { controller, path }
    }

    fn target(&self, key: TargetKey, path: Path) -> Target {
        let id = self.id(path);
        Target {
            key,
            owner_spelling: id.owner().map(|owner| owner.as_str().into()),
            id,
            naming: Naming::Exact,
            model_uuid: None,
            hosts_controller: false,
        }
    }

    pub fn own_target(&self) -> Target {
        self.target(
            TargetKey::new(Kind::Controller, self.uuid()),
            Path::Controller,
        )
    }

    pub fn cloud(&self, name: &str) -> Option<Target> {
        let key = TargetKey::new(Kind::Cloud, &format!("{}:{name}", self.uuid()));
        Some(self.target(key, path_of(Kind::Cloud, name)?))
    }

    /// `name` is `owner/model`.
    pub fn model(&self, uuid: &str, name: &str) -> Option<Target> {
        let key = TargetKey::new(Kind::Model, uuid).in_realm(Some(self.uuid()));
        Some(Target {
            model_uuid: Some(uuid.into()),
            ..self.target(key, path_of(Kind::Model, name)?)
        })
    }

    /// Only the last part of the URL counts, since it keeps the old owner of an imported model.
    pub fn offer(&self, model: &Target, uuid: &str, url: &str) -> Option<Target> {
        let id = self.id(path_of(Kind::Offer, url)?);
        Some(Target {
            key: TargetKey::new(Kind::Offer, uuid).in_realm(Some(self.uuid())),
            id: model.id.clone().with_offer(Some(id.name())),
            ..model.clone()
        })
    }

    pub fn unnameable(&self) -> Omission {
        let detail =
            "A model or offer has a name that no ID can hold, so the gateway leaves it alone.";
        let gap = Gap::controller(&self.jaas.name, Error::new(Code::JujuRefused, detail));
        Omission {
            gap: gap.lasting(),
            holders: None,
        }
    }
}
