//! Reading who has access to offers (`applicationoffers/`), whose lists prove the least.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::session::{Probe, Probed, ReadError, Session};
use super::wire::{NOT_FOUND, Results, Tag, UserAccess, or_empty};
use crate::access::{Code, Error, Hidden, Kind, Level, Path, Snapshot, Target, UserName};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Offer {
    offer_uuid: String,
    offer_name: String,
    #[serde(default, deserialize_with = "or_empty")]
    users: Vec<UserAccess>,
    #[serde(default, deserialize_with = "or_empty")]
    connections: Vec<Relation>,
}

#[derive(Deserialize)]
struct Relation {
    #[serde(default)]
    username: String,
}

impl Session<'_> {
    /// The offers in the model of `target`. One model a call, since Juju confuses two owners' models
    /// of the same name. `consumers` keeps only offers on which one of them has `consume` or more.
    pub(super) async fn offers_in(
        &self,
        target: &Target,
        name: Option<&str>,
        consumers: &[String],
    ) -> Result<Vec<Offer>, Error> {
        let mut filter = json!({
            "owner-name": target.owner_spelling,
            "model-name": target.id.model(),
            "offer-name": name.map(|name| format!("^{name}$")).unwrap_or_default(),
        });
        if !consumers.is_empty() {
            filter["allowed-users"] = consumers.into();
        }
        let method = ("ApplicationOffers", "ListApplicationOffers");
        match self.ask(method, &json!({"Filters": [filter]})).await {
            Ok(Results { results }) => Ok(results),
            Err(ReadError::Refused(refusal)) if refusal.code == NOT_FOUND => Ok(Vec::new()),
            Err(error) => Err(self.explain(error)),
        }
    }

    /// `sibling` is the offer's model, or anything else in it.
    pub(super) fn offer_target(&self, sibling: &Target, offer: &Offer) -> Option<Target> {
        let owner = sibling.owner_spelling.as_deref()?;
        let path = Path::offer(owner, sibling.id.model()?, &offer.offer_name).ok()?;
        Some(Target {
            owner_spelling: sibling.owner_spelling.clone(),
            model_uuid: sibling.model_uuid.clone(),
            ..self.target(Kind::Offer, &offer.offer_uuid, path)
        })
    }

    pub(super) async fn read_offers<'p>(&self, probes: &[&'p Probe]) -> Vec<Probed<'p>> {
        let mut by_model = BTreeMap::<_, Vec<&Probe>>::new();
        for &probe in probes {
            let model = (&probe.target.owner_spelling, probe.target.id.model());
            by_model.entry(model).or_default().push(probe);
        }
        let groups = by_model.into_values().collect();
        let outcomes = self.each(groups, |group| self.read_siblings(group)).await;
        outcomes.into_iter().flatten().collect()
    }

    async fn read_siblings<'p>(&self, probes: Vec<&'p Probe>) -> Vec<Probed<'p>> {
        let Some(Probe { target, .. }) = probes.first() else {
            return Vec::new();
        };
        let name = (probes.len() == 1).then(|| target.id.name());
        let offers = self.offers_in(target, name, &[]).await;
        let mut outcomes = Vec::with_capacity(probes.len());
        for &probe in &probes {
            let is_it = |offer: &&Offer| Some(&*offer.offer_uuid) == probe.target.uuid();
            let outcome = match offers.as_ref().map(|offers| offers.iter().find(is_it)) {
                Ok(Some(offer)) => self.offer_snapshot(probe, offer).await.map(Some),
                Ok(None) => Ok(None),
                Err(error) => Err(error.clone()),
            };
            outcomes.push((probe, outcome));
        }
        outcomes
    }

    async fn offer_snapshot(&self, probe: &Probe, offer: &Offer) -> Result<Snapshot, Error> {
        let series = self.server().series;
        let found = self.offer_target(&probe.target, offer);
        let mut snapshot = self.snapshot(found.as_ref().unwrap_or(&probe.target));
        let users = offer.users.iter();
        snapshot.listed = users
            .filter_map(|user| user.holding(Kind::Offer, series))
            .collect();
        let connected = offer.connections.iter();
        let connected = connected.filter_map(|relation| UserName::parse(&relation.username).ok());
        snapshot.connected = connected.map(|user| series.canonical(&user)).collect();
        // The caller is shown as `admin`, whatever it really holds.
        snapshot.listed.remove(&self.account());
        snapshot.hidden.insert(self.account(), Hidden::Unlistable);

        if series.is_juju4() {
            snapshot
                .hidden
                .insert(UserName::everyone(), Hidden::Unlistable);
            snapshot.unlistable = Some("everyone@external and disabled users");
            if snapshot.listed.is_empty() {
                self.require_model_admin(&snapshot.target).await?;
            }
        } else {
            // `base.go` only logs its errors, and then lists the caller alone.
            snapshot.cut_short = snapshot.listed.is_empty();
            snapshot.may_omit = self.server().cuts_offer_lists;
            if snapshot.may_omit && !snapshot.cut_short {
                self.check_absences(probe, &mut snapshot).await?;
            }
        }
        Ok(snapshot)
    }

    /// From 4.0.4, a superuser with no `admin` of its own on the model is shown only itself.
    async fn require_model_admin(&self, offer: &Target) -> Result<(), Error> {
        let is_admin = self.is_model_admin(&[offer]).await.pop();
        if is_admin.transpose()? == Some(true) {
            return Ok(());
        }
        let (account, id) = (&self.controller.account, &offer.id);
        let owner = offer.owner_spelling.as_deref().unwrap_or_default();
        let detail = format!(
            "Juju 4 shows the users of {} only to an admin of its model. Run `juju grant {account} \
             admin {owner}/{}`.",
            id.described(),
            id.model().unwrap_or_default()
        );
        Err(Error::new(Code::JujuRights, detail))
    }

    /// The `allowed-users` filter does not depend on the list, but sees only `consume` and up.
    async fn check_absences(&self, probe: &Probe, snapshot: &mut Snapshot) -> Result<(), Error> {
        let absent = probe.expected.iter().filter(|expected| {
            let user = expected.user.lower_case();
            // A raise to `admin` would bury an unlisted `consume` without an "already has".
            (expected.needs_explaining() || expected.wished == Some(Level::Admin))
                && !snapshot.listed.contains_key(&user)
                && !snapshot.hidden.contains_key(&user)
        });
        let absent = Vec::from_iter(absent);
        if absent.is_empty() {
            return Ok(());
        }
        let tags = Vec::from_iter(absent.iter().map(|one| Tag::user(&one.user.lower_case())));
        let matches = self.offers_in(&probe.target, Some(probe.target.id.name()), &tags);
        snapshot.cut_short = !matches.await?.is_empty();
        if !snapshot.cut_short {
            let readers = absent.iter().filter(|one| one.lowest == Some(Level::Read));
            snapshot
                .hidden
                .extend(readers.map(|one| (one.user.lower_case(), Hidden::ReadOrNone)));
        }
        Ok(())
    }
}
