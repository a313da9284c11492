//! Loading targets with their stays.

use std::collections::HashMap;

use crate::access::effective::{Site, Span, Stay};
use crate::access::{Error, Kind, TargetId, TargetKey, TargetRecord};
use crate::ledger::decode::naming;
use crate::ledger::sql::LONGEST_LIST;
use crate::ledger::stays::{self, StoredStay};
use crate::ledger::{Ledger, load};

fn site(
    TargetRecord {
        target, gone_at, ..
    }: TargetRecord,
    stored: &[StoredStay],
) -> Site {
    // A replica of an earlier release writes no stays, so the present is taken from the target's row.
    let present = |from| Stay {
        id: target.id.clone(),
        naming: target.naming,
        span: Span::new(from, gone_at.map(|at| at.timestamp_millis())),
    };
    let stays = stored.iter().filter_map(|stay| match stay.ended_at {
        None => Some(present(stay.began_at)),
        Some(_) => Some(Stay {
            id: TargetId::parse(&stay.address).ok()?,
            naming: naming(&stay.series),
            span: Span::new(stay.began_at, stay.ended_at),
        }),
    });
    let mut stays = Vec::from_iter(stays);
    match stored.last().map(|last| last.ended_at) {
        None => stays.push(present(i64::MIN)),
        Some(Some(end)) if gone_at.is_none() => stays.push(present(end)),
        Some(_) => {}
    }
    // A period is proof enough that the target was there.
    if let Some(first) = stays.first_mut() {
        first.span.from = i64::MIN;
    }
    Site {
        model: (target.kind() == Kind::Offer).then(|| target.model().key),
        key: target.key,
        first_seen: stored.first().map_or(i64::MIN, |stay| stay.began_at),
        stays,
    }
}

impl Ledger {
    /// In the order of the keys.
    pub(super) async fn sites(&self, keys: &[String]) -> Result<Vec<Site>, Error> {
        let mut stored = HashMap::<_, Vec<_>>::new();
        for keys in keys.chunks(LONGEST_LIST) {
            for stay in self.listed::<StoredStay>(stays::select(keys)).await? {
                stored
                    .entry(stay.target_key.clone())
                    .or_default()
                    .push(stay);
            }
        }
        let keys = Vec::from_iter(keys.iter().cloned().map(TargetKey::from_stored));
        let records = load::targets(&self.listers, &Vec::from_iter(&keys)).await?;
        let records = records.into_iter().map(|one| (one.target.key.clone(), one));
        let mut records: HashMap<_, _> = records.collect();
        let sites = keys.iter().filter_map(|key| {
            let stays = stored.remove(key.as_str()).unwrap_or_default();
            Some(site(records.remove(key)?, &stays))
        });
        Ok(sites.collect())
    }
}
