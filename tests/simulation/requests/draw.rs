//! Drawing a history of requests from a seed.

use fastrand::Rng;

use super::history::*;
use crate::mishap::mishap;
use crate::support::Dialect;

pub fn history(seed: u64) -> History {
    // Neighbouring seeds begin alike.
    let rng = &mut Rng::with_seed(seed).fork();
    let all = (0..GROUPS.len()).flat_map(|group| (0..PEOPLE.len()).map(move |one| (group, one)));
    let members = Vec::from_iter(all.filter(|_| rng.usize(..8) > 0));
    let outside = Vec::from_iter((0..rng.usize(..3)).map(|_| (grant(rng), rng.usize(1..3))));
    let mut steps = vec![Step::Send(ask(rng), None), Step::Send(ask(rng), None)];
    steps.extend((0..rng.usize(20..40)).flat_map(|_| episode(rng)));
    History {
        dialect: [Dialect::Juju36, Dialect::Juju4, Dialect::Jaas][seed as usize % 3],
        members,
        outside,
        steps,
    }
}

fn episode(rng: &mut Rng) -> Vec<Step> {
    let (group, person) = (rng.usize(..GROUPS.len()), rng.usize(..PEOPLE.len()));
    let request = rng.usize(..100);
    let step = match rng.usize(..68) {
        0..=11 => Step::Send(ask(rng), mishap(rng)),
        12..=29 => Step::Send(decide(rng, request), mishap(rng)),
        30..=34 => Step::Together(decide(rng, request), decide(rng, request)),
        35 => {
            let call = ask(rng);
            Step::Together(call, call)
        }
        36 => Step::Together(decide(rng, request), Call::Leave(group, person)),
        37 => Step::Together(decide(rng, request), Call::Offboard(person)),
        38..=39 => Step::Send(Call::Join(group, person, rng.bool()), None),
        40..=41 => Step::Send(Call::Leave(group, person), None),
        42..=44 => Step::Send(Call::Claim(grant(rng), rng.usize(..4)), None),
        45 => Step::Send(Call::Revoke(grant(rng)), None),
        46 => Step::Send(Call::Offboard(person), None),
        47 => Step::Send(Call::Unblock(person), None),
        48..=52 => Step::Jobs(mishap(rng)),
        53 => Step::Down,
        54..=55 => Step::Up,
        56..=57 => return approver_goes(rng, person, Call::Leave(ENTITLEMENTS[2].2, person)),
        58 => return approver_goes(rng, person, Call::Recall(person)),
        59 => Step::Together(decide(rng, request), Call::Recall(person)),
        60 => Step::Send(lock(rng), None),
        61 => Step::Together(decide(rng, request), lock(rng)),
        62..=64 => Step::Send(Call::Unlock(grant(rng).0), None),
        65 => Step::Remake,
        _ => Step::Rest,
    };
    vec![step]
}

/// Someone may stop being an approver between a request's two approvals.
fn approver_goes(rng: &mut Rng, person: usize, going: Call) -> Vec<Step> {
    let wish = Wish {
        entitlement: 2,
        ..wish(rng)
    };
    let approval = |person, token| {
        Call::Decide(Decision {
            verb: Verb::Approve,
            request: 0,
            person,
            token,
            aim: Aim::NewApprover,
        })
    };
    let calls = [
        Call::Ask(wish, Token::Usual),
        approval(person, Token::Second),
        going,
        approval((person + 1) % PEOPLE.len(), Token::Usual),
    ];
    calls.map(|call| Step::Send(call, None)).into()
}

fn lock(rng: &mut Rng) -> Call {
    Call::Lock(grant(rng).0, rng.usize(..ENTITLEMENTS.len()))
}

/// Most are on one model, so that claims meet.
fn grant(rng: &mut Rng) -> Grant {
    (usize::from(rng.usize(..4) == 0), rng.usize(..PEOPLE.len()))
}

fn wish(rng: &mut Rng) -> Wish {
    Wish {
        entitlement: [0, 1, 1, 2, 2][rng.usize(..5)],
        grant: grant(rng),
        level: rng.usize(1..4),
    }
}

/// Never in capitals, which on some controllers are another account.
fn ask(rng: &mut Rng) -> Call {
    Call::Ask(wish(rng), [Token::Usual, Token::Second][rng.usize(..2)])
}

fn decide(rng: &mut Rng, request: usize) -> Call {
    let (verb, aim) = match rng.usize(..20) {
        0..=8 => (Verb::Approve, Aim::NewApprover),
        9..=11 => (Verb::Approve, Aim::EarlierApprover),
        12..=13 => (Verb::Approve, Aim::Requester),
        14 => (Verb::Approve, Aim::Anywhere),
        15 => (Verb::Deny, Aim::NewApprover),
        16 => (Verb::Deny, Aim::Anywhere),
        17..=18 => (Verb::Withdraw, Aim::Requester),
        _ => (Verb::Withdraw, Aim::Anywhere),
    };
    Call::Decide(Decision {
        verb,
        request,
        person: rng.usize(..PEOPLE.len()),
        token: [Token::Usual, Token::Second, Token::Capitals][rng.usize(..3)],
        aim,
    })
}
