//! Changes by hand, made only where the limits in docs/ownership.md leave one right outcome.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use crate::chaos::LONGEST_STOP;
use crate::estate::GrantKey;
use crate::fleet::{JUJU_SETTLE, JUJU_TIMEOUT};
use crate::soak::Soak;

/// By then no change to the grant can still be watched for.
const REST: Duration = JUJU_TIMEOUT
    .saturating_add(JUJU_SETTLE)
    .saturating_add(LONGEST_STOP);

pub async fn meddle(soak: &Soak) {
    let keys = Vec::from_iter(
        soak.estate
            .grants()
            .filter(|key| soak.estate.is_in_play(*key)),
    );
    let has_rested = |key| soak.oracle().grant(key).has_rested_for(REST);
    while soak.goes_on_after(0..600).await {
        // Few of the grants that have rested still have a claim, so some turns are kept for those.
        let needs_claim = fastrand::u8(..3) == 0;
        let fits = |key: &GrantKey| {
            has_rested(*key) && (!needs_claim || soak.oracle().grant(*key).claimed() > 0)
        };
        if let Some(key) = fastrand::choice(Vec::from_iter(keys.iter().copied().filter(fits)))
            && is_read_afresh(soak, key).await
            && has_rested(key)
        {
            match soak.estate.targets[key.target].is_on_jaas {
                true => change_relation(soak, key),
                false => change(soak, key),
            }
        }
    }
}

/// `NoCompareAndSet` lasts until the first read after `juju.settle`. A release of nothing is a write
/// that makes that read, and moves no level.
async fn is_read_afresh(soak: &Soak, key: GrantKey) -> bool {
    let (estate, fleet) = (&soak.estate, &soak.fleet);
    let (target, user) = (&estate.targets[key.target].id, &estate.users[key.user].name);
    let body = json!({"release": [{"targets": [target], "users": [user]}]});
    let call = (Method::POST, "/v1/changes", &body);
    let answer = fleet.send(fleet.any_replica(), &fleet.token, call).await;
    answer.status == 200 && answer.json()["incomplete"] == json!([])
}

/// A level no higher than a claim would be `CoveredByClaim`, so a claimed grant goes only above it.
fn change(soak: &Soak, key: GrantKey) {
    let mut oracle = soak.oracle();
    let grant = oracle.grant(key);
    let (live, claimed) = (soak.estate.live(key), grant.claimed());
    let ranks = 0..=soak.estate.targets[key.target].top();
    let ranks = ranks.filter(|rank| *rank != live && (claimed == 0 || *rank > claimed));
    // A wrong level must be left to be found.
    let is_right = live == grant.wanted();
    let Some(rank) = fastrand::choice(Vec::from_iter(ranks)).filter(|_| is_right) else {
        return;
    };
    soak.estate.set_by_hand(key, rank);
    grant.given = (1..=rank).collect();
    grant.stir(format!("set by hand from rank {live} to {rank}"));
    let direction = if rank > live { "raised" } else { "lowered" };
    let beside = if claimed > 0 {
        "above a claim"
    } else {
        "with no claim"
    };
    oracle.count("Changes by hand", format!("{direction}, {beside}"));
}

/// On JAAS any relation will do, below a claim too, but for one that a claim has or needs.
fn change_relation(soak: &Soak, key: GrantKey) {
    let mut oracle = soak.oracle();
    let (grant, held) = (oracle.grant(key), soak.estate.held(key));
    let rank = fastrand::usize(1..=soak.estate.targets[key.target].top());
    let is_added = !held.contains(&rank);
    let is_claimed = grant.claims.values().any(|claim| claim.rank == rank);
    if is_claimed || !(is_added || grant.given.remove(&rank)) {
        return;
    }
    soak.estate.set_relation(key, rank, is_added);
    grant.given.extend(is_added.then_some(rank));
    let what = match (is_added, rank < grant.claimed()) {
        (true, true) => "relation added, below a claim",
        (true, false) => "relation added",
        (false, _) => "relation removed",
    };
    grant.stir(format!("{what} by hand, of rank {rank}"));
    oracle.count("Changes by hand", what);
}
