//! Leases between ledgers on one database. Shifting `expires_at` stands for setting its clock.

use std::time::Duration;

use futures_util::future::join_all;
use juju_access_gateway::harness::{Commit, Lease, Ledger, Location};
use tokio::time::Instant;

use super::variable;
use crate::support::*;

const LONG: Duration = Duration::from_secs(600);
const SHORT: Duration = Duration::from_secs(3);
const NOW: &str = "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)";

async fn replicas<const N: usize>() -> (Database, [Ledger; N]) {
    variable("TEST_POSTGRES_URL");
    let database = Database::create("".as_ref()).await;
    let location = Location::try_from(database.url.clone()).unwrap();
    let open = async |_| Ledger::open(&location, chrono::Utc::now()).await.unwrap();
    let ledgers = join_all((0..N).map(open)).await;
    (database, ledgers.try_into().ok().unwrap())
}

fn keys(names: &str) -> Vec<String> {
    names.split(' ').map(str::to_owned).collect()
}

fn patiently() -> Instant {
    Instant::now() + Duration::from_secs(60)
}

async fn wait_for(ledger: &Ledger, names: &str, length: Duration) -> Lease {
    let lease = ledger.lease(&keys(names), length, patiently()).await;
    lease.unwrap().expect("the lease never came")
}

async fn try_once(ledger: &Ledger, names: &str, length: Duration) -> Option<Lease> {
    let lease = ledger.lease(&keys(names), length, Instant::now()).await;
    lease.unwrap()
}

async fn until_count(database: &Database, rows: &str, count: i64) {
    eventually(rows, async || database.count(rows).await == count).await;
}

/// The statement by which the release of format 0001 takes a lease. Tells whether it did.
async fn take_as_previous_release(database: &Database, key: &str, millis: i64) -> bool {
    let take = format!(
        "INSERT INTO leases (lease_key, holder, epoch, expires_at) \
         VALUES ('{key}', 'previous', 'one', {NOW} + {millis}) ON CONFLICT (lease_key) DO UPDATE \
         SET holder = excluded.holder, epoch = excluded.epoch, expires_at = excluded.expires_at \
         WHERE leases.holder = excluded.holder OR leases.expires_at <= {NOW}"
    );
    database.execute(&take).await;
    let taken = format!("leases WHERE holder = 'previous' AND lease_key = '{key}'");
    database.count(&taken).await == 1
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn keys_are_taken_all_or_none_or_as_far_as_they_are_free() {
    let (database, [one, other]) = replicas().await;
    let _held = wait_for(&one, "b", LONG).await;
    assert!(try_once(&other, "a b c", LONG).await.is_none());
    until_count(&database, "leases", 1).await;
    let some = other.lease_some(&keys("a b c"), LONG, patiently()).await;
    let (_lease, taken) = some.unwrap();
    assert_eq!(taken, keys("a c"));
    assert!(try_once(&one, "c", LONG).await.is_none());
    let none = other.lease_some(&keys("b"), LONG, Instant::now()).await;
    assert!(none.unwrap().1.is_empty());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_that_keep_asking_all_get_turns() {
    let (database, ledgers) = replicas::<3>().await;
    let turns = std::sync::Mutex::new(Vec::new());
    let asking = ledgers.iter().enumerate().map(async |(number, ledger)| {
        for _ in 0..4 {
            let _lease = wait_for(ledger, "a", LONG).await;
            turns.lock().unwrap().push(number);
            if turns.lock().unwrap().len() < 10 {
                until_count(&database, "lease_requests", 2).await;
                // For the holder to hear of them.
                tokio::time::sleep(Duration::from_millis(300)).await;
            }
        }
    });
    join_all(asking).await;
    let turns = turns.into_inner().unwrap();
    let repeats = turns[..10].windows(2).filter(|pair| pair[0] == pair[1]);
    assert_eq!(repeats.count(), 0, "{turns:?}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_caller_that_tries_now_and_then_gets_a_key_that_is_always_in_use() {
    let (_database, [busy, other]) = replicas().await;
    let mut lease = wait_for(&busy, "a", LONG).await;
    let using = async {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            drop(lease);
            lease = wait_for(&busy, "a", LONG).await;
        }
    };
    let trying = async {
        for _ in 0..8 {
            let some = other.lease_some(&keys("a b"), LONG, Instant::now()).await;
            if some.unwrap().1.len() == 2 {
                return;
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        panic!("its turn never came");
    };
    tokio::select! { () = using => {}, () = trying => {} }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_caller_that_leaves_at_any_point_leaves_nothing_behind() {
    let (database, [one, other]) = replicas().await;
    let held = wait_for(&other, "b", LONG).await;
    for (names, millis) in ["a", "a b"].into_iter().cycle().zip(0..20) {
        let (keys, wait) = (keys(names), Duration::from_millis(millis / 2));
        _ = tokio::time::timeout(wait, one.lease(&keys, LONG, patiently())).await;
        _ = tokio::time::timeout(wait, one.lease_some(&keys, LONG, patiently())).await;
    }
    drop(held);
    until_count(&database, "leases", 0).await;
    until_count(&database, "lease_requests", 0).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_dead_replica_is_succeeded_though_the_clock_was_set_back() {
    let (database, [one]) = replicas().await;
    let left = format!(
        "INSERT INTO leases VALUES ('a', 'dead', 'one', {NOW} + 3600000, 3000); \
         INSERT INTO lease_requests VALUES ('b', 'dead', 1)"
    );
    database.execute(&left).await;
    assert!(try_once(&one, "a", LONG).await.is_none());
    for key in ["a", "b"] {
        eventually(key, async || try_once(&one, key, LONG).await.is_some()).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_live_holder_is_not_robbed_when_the_clock_is_set_forward() {
    let (database, [one, other]) = replicas().await;
    let lease = wait_for(&one, "a", SHORT).await;
    let forward = "UPDATE leases SET expires_at = expires_at - 3600000";
    database.execute(forward).await;
    // Nor by a replica whose own leases are shorter.
    let (keys, deadline) = (keys("a"), Instant::now() + SHORT * 2);
    let robbery = other.lease(&keys, SHORT / 100, deadline).await;
    assert!(robbery.unwrap().is_none());
    one.commit(Commit::default(), &lease).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn this_release_and_the_previous_one_exclude_each_other() {
    let (database, [one]) = replicas().await;
    let lease = wait_for(&one, "a", LONG).await;
    assert!(!take_as_previous_release(&database, "a", 600_000).await);
    assert!(take_as_previous_release(&database, "b", 600_000).await);
    assert!(try_once(&one, "b", LONG).await.is_none());
    assert!(take_as_previous_release(&database, "c", -1).await);
    wait_for(&one, "c", LONG).await;

    // It does go by the clock, and whoever it robs can no longer commit.
    let forward = "UPDATE leases SET expires_at = expires_at - 3600000 WHERE lease_key = 'a'";
    database.execute(forward).await;
    assert!(take_as_previous_release(&database, "a", 600_000).await);
    let commit = one.commit(Commit::default(), &lease).await;
    assert!(commit.unwrap_err().stale);
    drop(lease);
    assert!(try_once(&one, "a", LONG).await.is_none());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn callers_who_arrive_together_share_a_statement() {
    let (database, [one]) = replicas().await;
    let callers = (0..64).map(async |number| wait_for(&one, &format!("k{number}"), LONG).await);
    let _leases = join_all(callers).await;
    assert_eq!(database.count("leases").await, 64);
    let statements = "(SELECT DISTINCT epoch FROM leases) AS epochs";
    assert!(database.count(statements).await <= 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn ten_thousand_keys_change_hands() {
    let (database, [one, other]) = replicas().await;
    let names = Vec::from_iter((0..10_000).map(|_| format!("model:{}", uuid::Uuid::new_v4())));
    let names = names.join(" ");
    let first = wait_for(&one, &names, LONG).await;
    let letting_go = async {
        until_count(&database, "lease_requests", 10_000).await;
        one.commit(Commit::default(), &first).await.unwrap();
        drop(first);
    };
    let (second, ()) = tokio::join!(wait_for(&other, &names, LONG), letting_go);
    other.commit(Commit::default(), &second).await.unwrap();
    other.close().await;
    assert_eq!(database.count("leases").await, 0);
}
