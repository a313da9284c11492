//! Comparing the controllers with the oracle, during the run and after it, and explaining a failure.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use tokio::time::{sleep, timeout};

use crate::estate::GrantKey;
use crate::soak::Soak;

/// How long a level may be wrong while nothing is down: the longest wait for a retry, and some more.
const PATIENCE: Duration = Duration::from_secs(45);
/// How long everything may take after the faults have ended.
const LONGEST_ENDING: Duration = Duration::from_secs(240);
/// Longer than the gateway takes to notice a late arrival, so that a right level is not a passing one.
const STILLNESS: Duration = Duration::from_secs(3);
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
const MOST_EXPLAINED: usize = 5;

pub struct Failure {
    reason: String,
    grants: Vec<GrantKey>,
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self::about(Vec::new(), reason)
    }

    fn about(grants: Vec<GrantKey>, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self { reason, grants }
    }
}

/// Returns only when something is wrong.
pub async fn keep_watch(soak: &Soak) -> Failure {
    loop {
        sleep(LOOK_INTERVAL).await;
        if let Err(failure) = look(soak) {
            return failure;
        }
    }
}

fn look(soak: &Soak) -> Result<(), Failure> {
    let mut oracle = soak.oracle();
    if !oracle.robbed.is_empty() {
        return Err(Failure::about(
            oracle.robbed.clone(),
            "Outside access was lowered",
        ));
    }
    let overdue = oracle.look(LOOK_INTERVAL, PATIENCE);
    if !overdue.is_empty() {
        return Err(Failure::about(
            overdue,
            format!("A level was wrong for {PATIENCE:?}"),
        ));
    }
    let (before, now) = (&oracle.bystanders, soak.estate.bystanders());
    if now != *before {
        let reason = format!("Access that nobody named went from {before:?} to {now:?}");
        return Err(Failure::new(reason));
    }
    if soak.fleet.has_one_ended_by_itself() {
        return Err(Failure::new("A gateway ended by itself"));
    }
    if soak.began.elapsed() > soak.duration + LONGEST_ENDING {
        let grants = oracle.grants.iter();
        let busy = grants.filter(|(_, grant)| !grant.has_rested_for(PATIENCE));
        let reason = format!("Work was unfinished {LONGEST_ENDING:?} after the last fault");
        return Err(Failure::about(busy.map(|(key, _)| *key).collect(), reason));
    }
    Ok(())
}

/// Waits for the timed claims to end, and for every grant to be exactly right and stay so.
/// [`keep_watch`] fails the run if one does not come right.
pub async fn compare(soak: &Soak, when: &str) -> Result<(), Failure> {
    let is_all_right = || {
        let oracle = soak.oracle();
        let mut grants = oracle.grants.iter();
        grants.all(|(key, grant)| {
            !grant.has_timed_claim()
                && soak.estate.live(*key) == grant.wanted()
                && grant.accounts_for(&soak.estate.held(*key))
        })
    };
    let mut right_since = Instant::now();
    while right_since.elapsed() < STILLNESS {
        sleep(LOOK_INTERVAL).await;
        if soak.fleet.gauge("jag_grants_pending").await != Some(0.0) || !is_all_right() {
            right_since = Instant::now();
        }
    }
    look(soak)?;
    let oracle = soak.oracle();
    let grants = || oracle.grants.values();
    println!(
        "{when}, all {} grants are right: {} have claims, and {} outside access.",
        grants().count() + oracle.bystanders.len(),
        grants().filter(|grant| grant.claimed() > 0).count(),
        grants().filter(|grant| grant.outside() > 0).count() + oracle.bystanders.len(),
    );
    Ok(())
}

/// A gateway survives a panic in a request or a job, so only its log tells.
pub fn require_no_panic(soak: &Soak) -> Result<(), Failure> {
    let folder = std::fs::read_dir(soak.fleet.installation.folder.path()).unwrap();
    for path in folder.flatten().map(|entry| entry.path()) {
        let is_log = path.extension().is_some_and(|extension| extension == "log");
        if is_log && std::fs::read_to_string(&path).unwrap().contains("panicked") {
            return Err(Failure::new(format!("{} has a panic", path.display())));
        }
    }
    Ok(())
}

pub async fn explain(soak: &Soak, Failure { reason, grants }: &Failure) {
    println!("FAILED: {reason}. Grants concerned: {}.", grants.len());
    for &key in grants.iter().take(MOST_EXPLAINED) {
        let since = print_trail(soak, key);
        // The gateway may have been stopped or dead at that moment.
        _ = timeout(PATIENCE / 9, print_gateways_view(soak, key, since)).await;
    }
}

/// Returns when the trail begins.
fn print_trail(soak: &Soak, key: GrantKey) -> DateTime<Utc> {
    let (oracle, target) = (soak.oracle(), &soak.estate.targets[key.target]);
    let grant = &oracle.grants[&key];
    let [live, floor, ceiling, outside] = [
        soak.estate.live(key),
        grant.floor(),
        grant.ceiling(),
        grant.outside(),
    ]
    .map(|rank| target.level(rank).unwrap_or("nothing"));
    let id = soak.estate.id(key);
    println!("\n{id} holds {live}, and must hold from {floor} to {ceiling}.");
    println!(
        "Its outside access is {outside}, and its claims are {:?}.",
        grant.claims
    );
    let first = grant.trail.0.front();
    let since = first.map_or(DateTime::UNIX_EPOCH, |(time, _)| *time);
    let around = oracle
        .disturbances
        .0
        .iter()
        .filter(|(time, _)| *time >= since);
    let mut notes = Vec::from_iter(grant.trail.0.iter().chain(around));
    notes.sort();
    for (time, text) in notes {
        println!("    {} {text}", time.format("%T%.3f"));
    }
    since
}

async fn print_gateways_view(soak: &Soak, key: GrantKey, since: DateTime<Utc>) {
    let (target, user) = (
        &soak.estate.targets[key.target],
        &soak.estate.users[key.user],
    );
    let filter = format!("target_id={}&user={}&limit=1000", target.id, user.name);
    let listed = soak.fleet.get(&format!("/v1/grants?{filter}")).await;
    println!("The gateway lists ({listed}): {}", listed.json()["items"]);
    let path = format!("/v1/audit?{filter}&since={}", since.format("%FT%TZ"));
    let audit = soak.fleet.get(&path).await;
    println!("Its audit records ({audit}):");
    for record in audit.json()["items"].as_array().into_iter().flatten() {
        let fields = [
            "time", "action", "actor", "set", "access", "before", "after", "reason",
        ];
        let values = fields.map(|field| record[field].as_str().unwrap_or("-"));
        println!("    {}", values.join(" "));
    }
}
