//! Rule 11: looking on the other controllers for a target that its own does not have.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, timeout_at};

use super::Directory;
use crate::access::{Absence, Code, Error, Kind, Reading, TargetKey};
use crate::backend::{Backend, Probe, Wanted};
use crate::runtime::Cutoff;

/// How long a target that has been found waits for the search for the others.
const WAIT_OF_THE_FOUND: Duration = Duration::from_secs(1);

/// Why a target could not be read, if its search was put off or cut short.
pub fn not_searched() -> Error {
    let detail = "The target is not on its controller, and has yet to be looked for on the others.";
    Error {
        stale: true,
        ..Error::new(Code::JujuUnavailable, detail)
    }
}

/// A cloud or controller does not move, but its controller can come back under another name.
fn may_be_elsewhere(probe: &Probe, reading: &Reading) -> bool {
    match reading {
        Reading::Gone(Absence::Unconfigured) => true,
        Reading::Gone(Absence::Removed) | Reading::OutOfSight(_) => {
            probe.target.model_uuid.is_some()
        }
        Reading::Gone(Absence::AccessKept) | Reading::Seen(_) | Reading::Failed(_) => false,
    }
}

impl Directory {
    /// A model is not gone while a controller to which it may have moved cannot be asked. With no
    /// cutoff, none is asked.
    pub(super) async fn follow_strays(
        &self,
        probes: &[Probe],
        readings: &mut HashMap<TargetKey, Reading>,
        cutoff: Option<&Cutoff>,
    ) {
        let strays = probes.iter().filter(|probe| {
            let reading = readings.get(&probe.target.key);
            reading.is_some_and(|reading| may_be_elsewhere(probe, reading))
        });
        let mut strays: HashMap<_, _> = strays.map(|one| (&one.target.key, one)).collect();
        let mut searches = FuturesUnordered::new();
        for (name, controller) in &self.controllers {
            let foreign = strays.values().copied();
            let foreign = foreign.filter(|one| controller.may_have(&one.target));
            let foreign = Vec::from_iter(foreign.filter(|one| one.target.id.controller != *name));
            if !foreign.is_empty() {
                searches.push(async move { (self.search(&**controller, &foreign).await, foreign) });
            }
        }
        if searches.is_empty() {
            return;
        }
        let mut unproved = Vec::<&Probe>::new();
        let (total, mut patience) = (strays.len(), None);
        let searching = async {
            loop {
                let next = match patience {
                    Some(deadline) => timeout_at(deadline, searches.next()).await.ok()?,
                    None => searches.next().await,
                };
                let Some((found, sought)) = next else {
                    return Some(());
                };
                if found.is_none() {
                    unproved.extend(sought.iter().filter(|one| one.target.model_uuid.is_some()));
                }
                for (key, reading) in found.into_iter().flatten() {
                    if strays.remove(&key).is_some() {
                        readings.insert(key, reading);
                    }
                }
                if strays.is_empty() {
                    return Some(());
                } else if strays.len() < total {
                    patience.get_or_insert(Instant::now() + WAIT_OF_THE_FOUND);
                }
            }
        };
        let searched = OptionFuture::from(cutoff.map(|cutoff| cutoff.run(searching))).await;
        let searched = searched.flatten().flatten();
        for &key in strays.keys().filter(|_| searched.is_none()) {
            readings.insert(key.clone(), Reading::Failed(not_searched()));
        }
        for Probe { target, .. } in unproved {
            if let Some(reading @ Reading::Gone(_)) = readings.get_mut(&target.key) {
                let detail = "The target has left its controller, and another one, to which it may \
                              have moved, does not answer.";
                *reading = Reading::Failed(Error::new(Code::JujuUnavailable, detail));
            }
        }
    }

    /// Reads those of the strays that have moved to this controller. `None` if it cannot be asked.
    async fn search(
        &self,
        controller: &dyn Backend,
        strays: &[&Probe],
    ) -> Option<Vec<(TargetKey, Reading)>> {
        if strays.is_empty() {
            return Some(Vec::new());
        }
        let listing = self.list(controller, Wanted::MODELS).await.ok()?.targets;
        let models = listing.iter().filter(|one| one.kind() == Kind::Model);
        let models: HashMap<_, _> = models.map(|one| (&one.model_uuid, one)).collect();
        let moved = strays.iter().filter_map(|&stray| {
            let mut probe = stray.clone();
            let target = &mut probe.target;
            if target.model_uuid.is_some() {
                let host = models.get(&target.model_uuid)?;
                let offer = (target.kind() == Kind::Offer).then(|| target.id.name());
                target.id = host.id.clone().with_offer(offer);
                target.owner_spelling.clone_from(&host.owner_spelling);
            }
            Some(probe)
        });
        let moved = Vec::from_iter(moved);
        let moved = Vec::from_iter(&moved);
        let found = keyed(&moved, controller.read(&moved).await).into_iter();
        let found = found
            .zip(&moved)
            .filter_map(|((key, reading), probe)| match reading {
                Reading::Seen(_) => Some((key, reading)),
                Reading::Gone(_) => None,
                _ if probe.target.model_uuid.is_none() => None,
                // The cause would name the new address, which may be outside the caller's scope.
                _ => {
                    let detail =
                        "The target has moved to a controller where it cannot be read yet.";
                    Some((
                        key,
                        Reading::Failed(Error::new(Code::JujuUnavailable, detail)),
                    ))
                }
            });
        Some(found.collect())
    }
}

pub(super) fn keyed(probes: &[&Probe], readings: Vec<Reading>) -> Vec<(TargetKey, Reading)> {
    let keys = probes.iter().map(|probe| probe.target.key.clone());
    keys.zip(readings).collect()
}
