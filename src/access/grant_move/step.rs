//! Choosing the one step that takes a grant towards its destination.

use super::stage::Sight;
use crate::access::{Grant, GrantRules, Level, Step, Unknown};

/// `is_essential` if a request that is under way needs the raise, and can still be refused whole.
pub(super) fn next_step(
    grant: &Grant,
    sight: Sight,
    is_essential: bool,
    rules: GrantRules,
) -> Option<Step> {
    if grant.foreign.is_some() {
        return None;
    }
    let destination = grant.destination(rules);
    let Sight::Hidden {
        why,
        climbed,
        lowered,
    } = sight
    else {
        return listed_step(grant, destination, is_essential);
    };
    let lowering = unseen_lowering(grant, why, destination, rules)
        .filter(|step| lowered.is_none_or(|floor| step.destination() < floor.to));
    let raise = grant.asked().and_then(|_| {
        if why == Unknown::ReadOrNone && grant.outside == Some(Level::Read) && climbed.is_none() {
            return Some(Step::Probe);
        }
        // One level at a time, so that "already has" tells what the user held.
        rules.kind.above(climbed).map(Step::Raise)
    });
    // A raise that has been left to a job may be stuck, and must not keep a higher level in place.
    let was_put_off = grant.work.as_ref().is_some_and(|work| work.attempts > 0);
    match was_put_off && !is_essential && destination < grant.known() {
        true => lowering.or(raise),
        false => raise.or(lowering),
    }
}

fn listed_step(grant: &Grant, destination: Option<Level>, is_essential: bool) -> Option<Step> {
    let lowering = (!grant.is_down_to(destination)).then_some(Step::Lower(destination));
    // A layer that is still to be added may be stuck, and must not keep another in place.
    let needs_no_raise = destination.is_none_or(|level| grant.meets(level));
    let raise = grant.asked().map(Step::Raise);
    match needs_no_raise && !is_essential {
        true => lowering.or(raise),
        false => raise.or(lowering),
    }
}

fn unseen_lowering(
    grant: &Grant,
    why: Unknown,
    destination: Option<Level>,
    rules: GrantRules,
) -> Option<Step> {
    // A revoke is sent even for access that cannot be seen, down to what could be protected.
    let floor = grant.revoking().map(|revoking| {
        let may_be_held = revoking.spared.filter(|_| grant.live < revoking.spared);
        destination.max(may_be_held)
    });
    if let Some(floor) = floor.filter(|&floor| floor < rules.kind.highest()) {
        return Some(Step::Lower(floor));
    }
    if destination >= grant.known() {
        return None;
    }
    // The user has the shown level either way, and "already has" tells that it was given by hand.
    if let Unknown::MaybeInherited(shown) = why
        && Some(shown) > grant.known().max(grant.inherited)
    {
        return Some(Step::Raise(shown));
    }
    Some(Step::Lower(destination))
}
