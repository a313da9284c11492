//! Asking for the offers of many models in one call. It only saves calls: an offer that it does not
//! show is asked for with its model alone, so that no absence or error here proves anything.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;
use tokio::time::Instant;

use crate::access::{Kind, Migration};
use crate::backend::Probe;
use crate::juju::list::{Offer, offer_filter};
use crate::juju::session::Session;
use crate::juju::wire::{OFFERS, Results};

/// Fewer models than this are as quickly asked side by side.
const SMALLEST_BUNDLE: usize = 4;

/// The probes of one model's offers.
pub(super) type Siblings<'p> = Vec<&'p Probe>;

/// By the offers' UUIDs, each with whether its model is being migrated.
pub(super) type Bundled = HashMap<String, (Offer, Migration)>;

/// The probe to ask about, if a migration of the model could undo a change.
pub(super) fn watched<'p>(siblings: &[&'p Probe]) -> Option<&'p Probe> {
    let mut probes = siblings.iter().copied();
    probes.find(|probe| probe.expected.iter().any(|one| one.is_watched))
}

impl Session<'_> {
    pub(super) async fn read_bundles(&self, models: &[Siblings<'_>]) -> Bundled {
        // Within a call Juju knows a model by its name alone, so namesakes go in different calls.
        let (mut namesakes, mut rounds) = (HashMap::new(), BTreeMap::<usize, Vec<_>>::new());
        for siblings in models {
            let name = siblings.first().and_then(|probe| probe.target.id.model());
            let round = namesakes.entry(name).and_modify(|n| *n += 1).or_insert(0);
            rounds.entry(*round).or_default().push(siblings);
        }
        // Each model costs a walk, as each change does, and all must fit in the patience.
        let targets = models.iter().flatten().map(|probe| &probe.target);
        let fitting = self.controller.pace.window(Kind::Offer, targets) / 8;
        let size = fitting.clamp(1, self.controller.settings.items_per_call.get().into());
        let bundles = rounds.values().flat_map(|round| round.chunks(size));
        let bundles = bundles.filter(|bundle| bundle.len() >= SMALLEST_BUNDLE);
        let found = self.each(bundles.collect(), |bundle| self.read_bundle(bundle));
        found.await.into_iter().flatten().flatten().collect()
    }

    async fn read_bundle(&self, bundle: &[&Siblings<'_>]) -> Option<Bundled> {
        let watched = Vec::from_iter(bundle.iter().filter_map(|siblings| watched(siblings)));
        let migrations = self.migrations(&watched).await?;
        let filters = bundle.iter().filter_map(|siblings| {
            let target = &siblings.first()?.target;
            let name = (siblings.len() == 1).then(|| target.id.name());
            Some(offer_filter(target, name))
        });
        let (params, began) = (json!({"Filters": Vec::from_iter(filters)}), Instant::now());
        let answer = self.ask_until(OFFERS, &params, began + self.patience());
        let Results::<Offer> { results } = answer.await.ok()?;
        let round_trip = self.first.channel.shortest_round_trip();
        let walks = began.elapsed().saturating_sub(round_trip);
        let alone = round_trip + walks.div_f64(bundle.len() as f64);
        let offers = results.into_iter();
        let mut offers: HashMap<_, _> = offers.map(|one| (one.offer_uuid.clone(), one)).collect();
        let targets = bundle.iter().copied().flatten().map(|probe| &probe.target);
        let found = targets.filter_map(|target| {
            self.note_walk(target, alone);
            let (uuid, offer) = offers.remove_entry(target.uuid()?)?;
            Some((uuid, (offer, migrations.of(target))))
        });
        Some(found.collect())
    }
}
