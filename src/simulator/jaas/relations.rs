//! Listing, checking and writing tuples (`jujuapi/accesscontrol.go`, `jimm/permissions/relations.go`).

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::records::By;
use super::state::Outage;
use super::store::{ADMINISTRATOR, Tuple, kind_of};
use super::tags;
use crate::simulator::call::Fault;
use crate::simulator::wire::{Error, Outcome, array_or_null, list, text, wrap};
use crate::simulator::world::World;

/// OpenFGA's limit for a page, and for a write.
const HUNDRED: usize = 100;
const DEFAULT_PAGE: u64 = 50;
const NO_ANSWER: &str = "dial tcp: connection refused";

pub(super) struct Caller<'a> {
    pub name: &'a str,
    /// As it was at login.
    pub is_administrator: bool,
}

pub(super) fn unauthorized() -> Error {
    Error::coded("unauthorized", "unauthorized access")
}

fn from_openfga(message: String) -> Error {
    Error::coded(message, "failed request to OpenFGA")
}

fn parse(world: &World, tuple: &Value) -> Outcome<Tuple> {
    let [holder, relation, target] =
        ["object", "relation", "target_object"].map(|key| text(tuple, key));
    tags::parse(world, holder, relation, target)
}

/// Whoever administers a target may change who has access to it, and no link or membership.
fn authorise(world: &World, caller: &Caller, tuple: &Tuple) -> Outcome<()> {
    let is_access = !matches!(
        &*tuple.relation,
        "controller" | "model" | "member" | "assignee"
    );
    let holder = format!("user-{}", caller.name);
    let may = caller.is_administrator
        || (is_access
            && world
                .jimm
                .store
                .check(&holder, ADMINISTRATOR, &tuple.target));
    may.then_some(()).ok_or_else(unauthorized)
}

pub(super) fn list_tuples(world: &World, caller: &Caller, params: &Value) -> Outcome {
    let asked = &params["tuple"];
    let filter = match (text(asked, "object"), text(asked, "target_object")) {
        _ if !caller.is_administrator => Err(unauthorized()),
        ("", "") => Ok(Tuple::default()),
        (_, "") => {
            let message = "it is invalid to pass an object without a target object.";
            Err(Error::coded(message, "bad request"))
        }
        _ => parse(world, asked),
    };
    let filter = filter.map_err(|error| error.within("failed to list relations"))?;
    if filter.holder.is_empty()
        && !filter.target.is_empty()
        && kind_of(&filter.target) == filter.target
    {
        return Err(Error::plain(
            "runtime error: invalid memory address or nil pointer dereference",
        ));
    }
    let size = params["page_size"]
        .as_u64()
        .filter(|size| *size > 0)
        .unwrap_or(DEFAULT_PAGE);
    let from = match text(params, "continuation_token") {
        _ if world.jimm.lacks(Outage::OpenFga) => Err(NO_ANSWER),
        _ if size > HUNDRED as u64 => Err("Read validation error: the page size is at most 100"),
        "" => Ok(0),
        token => token
            .parse()
            .map_err(|_| "Read validation error: invalid continuation token"),
    };
    let from = from.map_err(|cause| {
        Error::plain(format!(
            "failed to list relations: cannot fetch matching tuples: {cause}"
        ))
    })?;

    let mut page = world.jimm.store.matching(&filter, from).take(size as usize);
    if let Some((_, odd)) = page.find(|(_, tuple)| tuple.holder.contains('/')) {
        // JIMM takes such an ID for a provider's group, and its OpenFGA client cannot read it back.
        return Err(Error::plain(format!(
            "failed to list relations: cannot parse tuple {odd:?}"
        )));
    }
    let (mut matching, mut errors) = (world.jimm.store.matching(&filter, from), Vec::new());
    let mut shown = |part: &str, tag: &str| match params["resolve_uuids"] == true {
        true => tags::resolved(world, tag).unwrap_or_else(|cause| {
            errors.push(format!("failed to parse {part}: {cause}"));
            tag.replacen('-', ":", 1)
        }),
        false => tag.to_owned(),
    };
    let page = matching.by_ref().take(size as usize).map(|(_, tuple)| {
        let (holder, target) = (
            shown("object", &tuple.holder),
            shown("target", &tuple.target),
        );
        json!({"object": holder, "relation": tuple.relation, "target_object": target})
    });
    let page = Vec::from_iter(page);
    let fields = [
        (!page.is_empty()).then(|| ("tuples", page.into())),
        (!errors.is_empty()).then(|| ("errors", errors.into())),
        matching
            .next()
            .map(|(next, _)| ("continuation_token", next.to_string().into())),
    ];
    let fields = fields.into_iter().flatten();
    Ok(Map::from_iter(fields.map(|(name, value)| (name.to_owned(), value))).into())
}

fn check(world: &World, caller: &Caller, tuple: &Value) -> Outcome<bool> {
    let tuple = parse(world, tuple)?;
    if tuple.holder.strip_prefix("user-") != Some(caller.name) {
        authorise(world, caller, &tuple)?;
    }
    match world.jimm.lacks(Outage::OpenFga) {
        true => Err(from_openfga(format!("cannot check relation: {NO_ANSWER}"))),
        false => Ok(world
            .jimm
            .store
            .check(&tuple.holder, &tuple.relation, &tuple.target)),
    }
}

pub(super) fn check_one(world: &World, caller: &Caller, params: &Value) -> Outcome {
    let allowed = check(world, caller, &params["tuple"]);
    Ok(json!({"allowed": allowed.map_err(|error| error.within("failed to check relation"))?}))
}

pub(super) fn check_each(world: &World, caller: &Caller, params: &Value) -> Outcome {
    let results = list(params, "tuples")?
        .iter()
        .map(|tuple| match check(world, caller, tuple) {
            Ok(allowed) => json!({"allowed": allowed}),
            Err(error) => json!({"allowed": false, "error": error.message}),
        });
    Ok(wrap("results", array_or_null(results.collect())))
}

/// All are parsed and authorised first. Each hundred is then stored whole or not at all.
pub(super) fn write(
    world: &mut World,
    caller: &Caller,
    (params, fault): (&Value, &Fault),
    is_add: bool,
) -> Outcome {
    let verb = if is_add { "add" } else { "remove" };
    let mut written = || {
        let tuples = list(params, "tuples")?
            .iter()
            .map(|tuple| parse(world, tuple));
        let tuples = Outcome::<Vec<_>>::from_iter(tuples)?;
        tuples
            .iter()
            .try_for_each(|tuple| authorise(world, caller, tuple))?;
        for (number, hundred) in tuples.chunks(HUNDRED).enumerate() {
            let mut indexes = number * HUNDRED..number * HUNDRED + hundred.len();
            if matches!(fault, Fault::HangUpAfterItems(count) if *count < indexes.end) {
                break;
            }
            let injected = indexes.find_map(|index| fault.refusal(index));
            if let (Some(error), Fault::RefuseItems { .. }) = (&injected, fault) {
                return Err(error.clone());
            }
            if let Some(cause) = objection(world, hundred, is_add) {
                return Err(from_openfga(format!(
                    "cannot add or remove relations: {cause}"
                )));
            }
            for tuple in hundred {
                world.set_tuple(tuple, is_add, By::Rpc);
            }
            injected.map_or(Ok(()), Err)?;
        }
        Ok(json!({}))
    };
    written().map_err(|error| error.within(&format!("failed to {verb} relation")))
}

/// Why OpenFGA does not store these.
fn objection(world: &World, tuples: &[Tuple], is_add: bool) -> Option<String> {
    let jimm = &world.jimm;
    let repeats =
        jimm.refuses_repeats && tuples.iter().any(|one| jimm.store.contains(one) == is_add);
    let cause = match () {
        () if jimm.lacks(Outage::OpenFga) => return Some(NO_ANSWER.into()),
        () if is_add && !tuples.iter().all(Tuple::is_valid) => "invalid tuple",
        () if HashSet::<_>::from_iter(tuples).len() < tuples.len() => "duplicate tuple in write",
        () if repeats && is_add => "cannot write a tuple which already exists",
        () if repeats => "cannot delete a tuple which does not exist",
        () => return None,
    };
    Some(format!("Write validation error for POST Write: {cause}"))
}
