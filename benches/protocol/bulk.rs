//! The rows about 1,000 users on one model. Every sample has a model of its own.

use std::fmt;

use crate::floor::Floor;
use crate::libjuju;
use crate::profile::Profile;
use crate::rig::{Model, Rig, median, milliseconds, names, report};

const USERS: usize = 1000;

#[derive(Clone, Copy)]
enum Runner {
    Gateway,
    /// A read, and then this many calls at once.
    Bare(usize),
    BareLoop,
    LibjujuLoop,
    LibjujuGathered,
}

impl Runner {
    async fn time(self, rig: &Rig, floor: &mut Floor, model: &Model, users: &[String]) -> f64 {
        match self {
            Self::Gateway => milliseconds(rig.policy(&model.id, users)).await,
            Self::Bare(chunks) => milliseconds(floor.grant(model, users, chunks)).await,
            Self::BareLoop => milliseconds(floor.grant_in_a_loop(model, users)).await,
            Self::LibjujuLoop => libjuju::grant(rig, "loop", model, users).await,
            Self::LibjujuGathered => libjuju::grant(rig, "gather", model, users).await,
        }
    }
}

impl fmt::Display for Runner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Gateway => write!(f, "the gateway"),
            Self::Bare(1) => write!(f, "a bare read and one call"),
            Self::Bare(chunks) => write!(f, "a bare read and {chunks} chunks at once"),
            Self::BareLoop => write!(f, "a bare loop, one call for each user"),
            Self::LibjujuLoop => write!(f, "python-libjuju in a loop"),
            Self::LibjujuGathered => write!(f, "python-libjuju gathered"),
        }
    }
}

/// Each runner's median over its number of samples. They take turns, so that a machine that slows
/// down slows them all. `users` is given a number that no other sample has.
async fn race(
    mut rig: Rig,
    runners: &[(Runner, usize)],
    users: impl Fn(usize) -> Vec<String>,
) -> Vec<f64> {
    let counts = runners.iter().map(|(_, samples)| *samples);
    let (models, rounds) = (rig.models("m", counts.clone().sum()), counts.max().unwrap());
    rig.start().await;
    let mut floor = Floor::log_in(&rig).await;
    rig.charge();
    let (mut models, mut times) = (models.iter().enumerate(), vec![Vec::new(); runners.len()]);
    for round in 0..rounds {
        for ((runner, samples), times) in runners.iter().zip(&mut times) {
            if round < *samples {
                let (number, model) = models.next().unwrap();
                let users = users(number);
                times.push(runner.time(&rig, &mut floor, model, &users).await);
                rig.require_readers(model, &users);
            }
        }
    }
    times.into_iter().map(median).collect()
}

fn figures(runners: &[(Runner, usize)], times: &[f64], floor: f64) -> String {
    let gateway = times[0];
    let mut text = format!(
        "{gateway:.0} ms, floor {floor:.0} ms, {:.2} times",
        gateway / floor
    );
    for ((runner, _), time) in runners.iter().zip(times).skip(1) {
        text += &format!(
            "\n    {runner}: {time:.0} ms, {:.2} times the gateway's",
            time / gateway
        );
    }
    text
}

pub async fn local_users() {
    // The floor's chunks are the gateway's default of 100 users.
    let runners = [
        (Runner::Gateway, 9),
        (Runner::Bare(USERS / 100), 9),
        (Runner::LibjujuLoop, 1),
        (Runner::LibjujuGathered, 1),
    ];
    for serialised in [false, true] {
        let rig = Rig::new(Profile::Invented, USERS).await;
        rig.juju.serialise_items(serialised);
        let times = race(rig, &runners, |_| names("user", USERS)).await;
        let (gateway, floor, looped) = (times[0], times[1], times[2]);
        let (what, figures) = (
            format!("1,000 users, {}", Profile::Invented),
            figures(&runners, &times, floor),
        );
        match serialised {
            true => println!("{what}, items serialised: {figures}"),
            false => report(
                &what,
                figures,
                "25 times faster than the loop, at most 1.5 times the floor",
                looped >= 25.0 * gateway && gateway <= 1.5 * floor,
            ),
        }
    }
}

pub async fn new_external_users(profile: Profile) {
    let mut runners = vec![Runner::Gateway, Runner::Bare(1), Runner::Bare(5)];
    match profile {
        // python-libjuju refuses a server of another major version than its own.
        Profile::Juju4 => runners.push(Runner::BareLoop),
        _ => runners.extend([Runner::LibjujuLoop, Runner::LibjujuGathered]),
    }
    let runners = Vec::from_iter(runners.into_iter().map(|runner| (runner, 3)));
    let users = |sample| Vec::from_iter((0..USERS).map(|n| format!("s{sample}-user{n}@external")));
    let times = race(Rig::new(profile, 0).await, &runners, users).await;
    let (gateway, floor) = (times[0], times[1].min(times[2]));
    report(
        &format!("1,000 new external users, {profile}"),
        figures(&runners, &times, floor),
        "at most 1.25 times the floor",
        gateway <= 1.25 * floor,
    );
}
