//! Reading who has access to offers (`applicationoffers/`), whose lists prove the least.

use std::collections::BTreeMap;

use tokio::sync::OnceCell;

use super::bundles::{Bundled, watched};
use super::{Outcome, Probed, spelled};
use crate::access::{Code, Error, Finding, Level, Migration, Snapshot, Target, Unknown, UserName};
use crate::backend::Probe;
use crate::juju::list::Offer;
use crate::juju::session::Session;
use crate::juju::wire::Tag;

/// The account's own level on the model, asked for at most once.
type OwnLevel = OnceCell<Result<Option<Level>, Error>>;

impl Session<'_> {
    pub(super) async fn read_offers<'p>(&self, probes: &[&'p Probe]) -> Vec<Probed<'p>> {
        let mut by_model = BTreeMap::<_, Vec<&Probe>>::new();
        for &probe in probes {
            let model = (&probe.target.owner_spelling, probe.target.id.model());
            by_model.entry(model).or_default().push(probe);
        }
        let models = Vec::from_iter(by_model.into_values());
        let bundled = &self.read_bundles(&models).await;
        let outcomes = self.each(models, |siblings| async move {
            match self.take_bundled(&siblings, bundled).await {
                Some(outcomes) => outcomes,
                None => self.read_siblings(siblings).await,
            }
        });
        outcomes.await.into_iter().flatten().collect()
    }

    /// `None` unless all of them were shown.
    async fn take_bundled<'p>(
        &self,
        probes: &[&'p Probe],
        bundled: &Bundled,
    ) -> Option<Vec<Probed<'p>>> {
        let found = probes.iter().map(|probe| bundled.get(probe.target.uuid()?));
        let found: Vec<_> = found.collect::<Option<_>>()?;
        let (own_level, mut outcomes) = (OwnLevel::new(), Vec::with_capacity(probes.len()));
        for (&probe, (offer, migration)) in probes.iter().zip(found) {
            let outcome = self.read_offer(probe, offer, *migration, &own_level).await;
            outcomes.push((probe, outcome.into()));
        }
        Some(outcomes)
    }

    async fn read_siblings<'p>(&self, probes: Vec<&'p Probe>) -> Vec<Probed<'p>> {
        let Some(Probe { target, .. }) = probes.first() else {
            return Vec::new();
        };
        let name = (probes.len() == 1).then(|| target.id.name());
        // Before the list, so that a migration which ends in between is seen by one of the two.
        let migrations = self.migrations(watched(&probes).as_slice()).await;
        let migration = migrations.unwrap_or_default().of(target);
        let mut offers = self.offers_in(target, name, &[]).await;
        if let Ok(Ok(listed)) = &offers
            && self.release().swallows_offer_errors()
            && probes
                .iter()
                .any(|probe| find(listed, &probe.target).is_none())
        {
            let again = self.offers_in(target, name, &[]).await;
            if let (Ok(Ok(first)), Ok(Ok(second))) =
                (std::mem::replace(&mut offers, again), &mut offers)
            {
                second.extend(first);
            }
        }
        let (own_level, mut outcomes) = (OwnLevel::new(), Vec::with_capacity(probes.len()));
        for &probe in &probes {
            let outcome = match &offers {
                Ok(Ok(offers)) => match find(offers, &probe.target) {
                    Some(offer) => self
                        .read_offer(probe, offer, migration, &own_level)
                        .await
                        .into(),
                    None => Outcome::Gone,
                },
                Ok(Err(barred)) => Outcome::OutOfSight(barred.clone()),
                Err(error) => Outcome::Failed(error.clone()),
            };
            outcomes.push((probe, outcome));
        }
        outcomes
    }

    async fn read_offer(
        &self,
        probe: &Probe,
        offer: &Offer,
        migration: Migration,
        own_level: &OwnLevel,
    ) -> Result<Outcome, Error> {
        // An earlier release could record an offer under another's name, and would change that one.
        let Some(found) = self.offer_target(&probe.target, offer) else {
            let detail = "Juju refuses the name of this offer in every change.";
            return Ok(Outcome::OutOfSight(Error::new(Code::JujuRights, detail)));
        };
        let mut snapshot = self.listed(&found, &offer.users);
        snapshot.migration = migration;
        let related = offer.connections.iter();
        for user in related.filter_map(|relation| UserName::parse(&relation.username).ok()) {
            let key = self.naming().key(&user);
            // A revoke suspends only the relations whose user is spelled as in it.
            snapshot.identities.insert(key.clone(), spelled(user));
            snapshot.connected.insert(key);
        }
        let shows_others = self.shows_others(&snapshot);
        // The caller is shown as `admin`, whatever it really holds.
        let unlistable = Finding::Unknown(Unknown::Unlistable);
        snapshot.findings.insert(self.account(), unlistable.clone());

        let release = self.release();
        if release.hides_everyone() {
            snapshot.findings.insert(UserName::everyone(), unlistable);
            snapshot.unlistable = Some("everyone@external and disabled users");
        }
        if shows_others {
            if release.cuts_offer_lists() {
                self.check_for_cut(probe, &mut snapshot).await?;
            }
        } else if release.swallows_offer_errors() {
            cut_short(&mut snapshot);
        } else if release.needs_own_model_grant() && self.login().is_superuser {
            let asking = || async {
                self.own_model_levels(&[&found])
                    .await
                    .pop()
                    .unwrap_or(Ok(None))
            };
            // Whatever keeps the model from being read, the offer can still be lowered.
            let (why, failure) = match own_level.get_or_init(asking).await {
                Ok(Some(Level::Admin)) => return Ok(Outcome::Seen(snapshot)),
                Ok(_) => (Unknown::Withheld, self.withheld(&found)),
                Err(error) => (Unknown::Unreadable, error.clone()),
            };
            snapshot.findings.clear();
            snapshot = super::unlisted(snapshot, probe, why, failure);
        }
        Ok(Outcome::Seen(snapshot))
    }

    fn withheld(&self, offer: &Target) -> Error {
        let detail = format!(
            "Juju 4 shows the users of the offers in {} only to an admin of that model. {}",
            offer.model().id.described(),
            self.advice_for(offer)
        );
        Error::new(Code::JujuRights, detail)
    }

    /// The `allowed-users` filter does not depend on the list, but sees only `consume` and up.
    async fn check_for_cut(&self, probe: &Probe, snapshot: &mut Snapshot) -> Result<(), Error> {
        let absent = probe.expected.iter().filter(|expected| {
            // A raise to `admin` would bury an unlisted `consume` without an "already has".
            (expected.needs_explaining() || expected.wished == Some(Level::Admin))
                && *snapshot.finding(&expected.user) == Finding::Nothing
        });
        let absent = Vec::from_iter(absent);
        if absent.is_empty() {
            return Ok(());
        }
        let tags = Vec::from_iter(absent.iter().map(|one| Tag::user(&one.user)));
        let matches = self.offers_in(&probe.target, Some(probe.target.id.name()), &tags);
        if !matches.await??.is_empty() {
            cut_short(snapshot);
            return Ok(());
        }
        let may_read = absent
            .iter()
            .filter(|one| one.lowest == Some(Level::Read) || one.revoking);
        let findings =
            may_read.map(|one| (one.user.clone(), Finding::Unknown(Unknown::ReadOrNone)));
        snapshot.findings.extend(findings);
        Ok(())
    }
}

fn find<'o>(offers: &'o [Offer], target: &Target) -> Option<&'o Offer> {
    offers
        .iter()
        .find(|offer| Some(&*offer.offer_uuid) == target.uuid())
}

/// The list lacks someone who should be on it, so every absence is in doubt.
fn cut_short(snapshot: &mut Snapshot) {
    snapshot.others = Finding::Unknown(Unknown::Omitted);
    snapshot.unlistable = Some("some users of this offer");
}
