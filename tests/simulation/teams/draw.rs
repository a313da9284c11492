//! Drawing a history of teams from a seed.

use fastrand::Rng;

use super::history::*;
use crate::mishap::mishap;
use crate::support::Dialect;

pub fn history(seed: u64) -> History {
    let rng = &mut Rng::with_seed(seed);
    let models = Vec::from_iter((0..MODELS.len()).filter(|&model| model == 0 || rng.bool()));
    let outside = (0..rng.usize(..3)).map(|_| {
        (
            models[rng.usize(..models.len())],
            rng.usize(..USERS),
            rng.usize(1..3),
        )
    });
    let outside = Vec::from_iter(outside);
    let mut opening = vec![
        put_group(rng, 0),
        put_group(rng, 1),
        Request::Join(DIRECTORYS, FIRST_EXTERNAL, false),
    ];
    opening.push(Request::PutSet(0, bindings(rng)));
    let mut steps = Vec::from_iter(opening.into_iter().map(|request| Step::Send(request, None)));
    steps.extend((0..rng.usize(12..28)).map(|_| step(rng)));
    History {
        dialect: [Dialect::Juju36, Dialect::Juju4, Dialect::Jaas][seed as usize % 3],
        models,
        outside,
        steps,
    }
}

fn step(rng: &mut Rng) -> Step {
    let (model, user) = (rng.usize(..MODELS.len()), rng.usize(..USERS));
    match rng.usize(..40) {
        0..=15 => Step::Send(team_request(rng), mishap(rng)),
        16..=17 => Step::Together(
            Request::PutSet(rng.usize(..SETS), bindings(rng)),
            membership(rng, user),
        ),
        18 => Step::Together(membership(rng, user), membership(rng, (user + 1) % USERS)),
        19..=20 => Step::Send(Request::Claim(model, user, rng.usize(..4)), None),
        21..=22 => Step::Send(Request::Revoke(model, user), None),
        23 => Step::Send(Request::Offboard(user), None),
        24 => Step::Send(Request::Unblock(user), None),
        25..=28 => Step::Jobs(mishap(rng)),
        29 => Step::Scan(mishap(rng)),
        30..=31 => Step::MakeModel(model),
        32 => Step::DestroyModel(model),
        33 => Step::RemakeUser(user % FIRST_EXTERNAL),
        34..=35 => Step::Down,
        36..=37 => Step::Settle,
        _ => Step::Rest,
    }
}

fn team_request(rng: &mut Rng) -> Request {
    let (group, user) = (rng.usize(..DIRECTORYS), rng.usize(..USERS));
    match rng.usize(..20) {
        0..=4 => Request::PutSet(rng.usize(..SETS), bindings(rng)),
        5 => Request::DeleteSet(rng.usize(..SETS)),
        6..=7 => put_group(rng, group),
        8 => Request::DeleteGroup(group),
        9..=10 => Request::Activate(rng.usize(FIRST_EXTERNAL..USERS), rng.bool()),
        _ => membership(rng, user),
    }
}

fn membership(rng: &mut Rng, user: usize) -> Request {
    let group = rng.usize(
        ..if user < FIRST_EXTERNAL {
            DIRECTORYS
        } else {
            GROUPS.len()
        },
    );
    match rng.bool() {
        true => Request::Join(group, user, group != DIRECTORYS && rng.bool()),
        false => Request::Leave(group, user),
    }
}

fn put_group(rng: &mut Rng, group: usize) -> Request {
    let mut members = Vec::new();
    for user in 0..USERS {
        if rng.bool() {
            members.push((user, rng.usize(..3) == 0));
        }
    }
    Request::PutGroup(group, members.into_iter().collect())
}

fn bindings(rng: &mut Rng) -> Vec<Binding> {
    let count = rng.usize(1..4);
    let binding = |_| {
        let users = Vec::from_iter((0..USERS).filter(|_| rng.usize(..6) == 0));
        let mut groups = Vec::from_iter((0..GROUPS.len()).filter(|_| rng.usize(..3) == 0));
        groups.extend((groups.is_empty() && users.is_empty()).then_some(0));
        Binding {
            selector: match rng.usize(..4) {
                0 => Selector::Model(rng.usize(..2) * rng.usize(..MODELS.len())),
                _ => Selector::Pattern(rng.usize(..PATTERNS.len())),
            },
            groups,
            users,
            level: rng.usize(1..4),
            is_timed: rng.usize(..4) == 0,
        }
    };
    (0..count).map(binding).collect()
}
