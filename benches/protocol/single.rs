//! The row about one grant. Every sample has a model of its own, so that all start alike.

use std::sync::mpsc;
use std::time::Duration;

use juju_access_gateway::simulator::{Call, Fault};

use crate::floor::Floor;
use crate::profile::Profile;
use crate::rig::{Rig, median, milliseconds, names, report};

const SAMPLES: usize = 200;
/// Long enough for the gateway to send all that it can without a reply.
const LULL: Duration = Duration::from_millis(500);

/// The calls of each round trip. Replies are held back, so the count does not depend on timing.
async fn round_trips(rig: &Rig, work: impl Future) -> Vec<Vec<Call>> {
    let (arrivals, arrived) = mpsc::channel();
    rig.juju.set_hook(move |call| {
        if call.is_ping() {
            return Fault::None;
        }
        _ = arrivals.send(call.clone());
        Fault::Hold
    });
    let (mut work, mut trips) = (std::pin::pin!(work), Vec::new());
    while tokio::time::timeout(LULL, &mut work).await.is_err() {
        let trip = Vec::from_iter(arrived.try_iter());
        // One at a time, so as not to answer a call that the first reply sets off.
        trip.iter().for_each(|_| rig.juju.release_one_held(0));
        trips.extend((!trip.is_empty()).then_some(trip));
    }
    rig.juju.clear_hook();
    rig.juju.release_held();
    trips
}

fn is_a_read_and_a_write(trips: &[Vec<Call>]) -> bool {
    let [first, second] = trips else {
        return false;
    };
    let is_lookup = |call: &&Call| call.method == "UserInfo" && call.items() > 0;
    let (lookups, others): (Vec<_>, Vec<_>) = first.iter().partition(is_lookup);
    lookups.len() <= 1
        && matches!(others[..], [read] if read.method.starts_with("Model"))
        && matches!(&second[..], [write] if write.is_write())
}

pub async fn one_grant(profile: Profile, most_times_the_floor: f64) {
    let (mut rig, user) = (Rig::new(profile, 1).await, names("user", 1));
    let (ours, bare) = (rig.models("ours", SAMPLES), rig.models("bare", SAMPLES));
    let traced = rig.models("traced", 1).remove(0);
    rig.start().await;
    let mut floor = Floor::log_in(&rig).await;
    let trips = round_trips(&rig, rig.grant(&traced.id, &user[0])).await;
    rig.require_readers(&traced, &user);

    rig.charge();
    let (mut gateway_times, mut floor_times) = (Vec::new(), Vec::new());
    let (mut most_calls, mut logins) = (0, 0);
    for (ours, bare) in ours.iter().zip(&bare) {
        // One user cannot be split into chunks, so there is one floor.
        floor_times.push(milliseconds(floor.grant(bare, &user, 1)).await);
        rig.juju.clear_calls();
        gateway_times.push(milliseconds(rig.grant(&ours.id, &user[0])).await);
        most_calls = most_calls.max(rig.juju.counts().calls);
        logins += rig.juju.counts().logins;
        rig.require_readers(ours, &user);
        rig.require_readers(bare, &user);
    }

    let what = format!("one grant, {profile}");
    let methods =
        |trip: &Vec<Call>| Vec::from_iter(trip.iter().map(|call| &*call.method)).join(" + ");
    let route = Vec::from_iter(trips.iter().map(methods)).join(", then ");
    report(
        &what,
        format!("{route}; at most {most_calls} calls, {logins} logins"),
        "two round trips: the read, with at most one user lookup beside it, and the write",
        is_a_read_and_a_write(&trips) && most_calls <= trips.concat().len() && logins == 0,
    );
    let (gateway, floor) = (median(gateway_times), median(floor_times));
    report(
        &what,
        format!(
            "{gateway:.1} ms, floor {floor:.1} ms, {:.2} times",
            gateway / floor
        ),
        &format!("at most {most_times_the_floor} times the floor"),
        gateway <= most_times_the_floor * floor,
    );
}
