//! From a caller's tags to stored ones, and back to names (`jimm/permissions/tagresolver.go`).

use uuid::Uuid;

use super::state::Outage;
use super::store::Tuple;
use crate::simulator::place::Place;
use crate::simulator::wire::{Error, Outcome, is_user_name, without_local};
use crate::simulator::world::World;

pub(super) const BEHIND_NAME: &str = "workload";
const KINDS: &str = "user group idpgroup role controller model applicationoffer cloud";
const RELATIONS: &str = "controller model member administrator consumer reader writer can_addmodel \
    audit_log_viewer assignee";

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|one| one == word)
}

/// `parseTuple` in `jimm/permissions/relations.go`. Only the target is needed.
pub(super) fn parse(world: &World, holder: &str, relation: &str, target: &str) -> Outcome<Tuple> {
    if !relation.is_empty() && !is_among(relation, RELATIONS) {
        return Err(Error::coded(
            format!("unknown relation {relation}"),
            "bad request",
        ));
    }
    if target.is_empty() {
        return Err(Error::coded("target object not specified", "bad request"));
    }
    let stored = |part, tag| {
        stored_tag(world, tag).map_err(|cause| {
            let message = format!("failed to parse tuple {part} key {tag}: {cause}");
            Error::coded(message, "failed to parse tuple")
        })
    };
    let target = stored("target object", target)?;
    let holder = match holder {
        "" => String::new(),
        holder => stored("object", holder)?,
    };
    Ok(Tuple::new(&holder, relation, &target))
}

/// A UUID is never checked. A name must exist, and a failing database says that it does not.
fn stored_tag(world: &World, tag: &str) -> Result<String, String> {
    let (entity, members) = tag.split_at(tag.find('#').unwrap_or(tag.len()));
    let Some((kind, id)) = entity.split_once('-') else {
        return is_among(tag, KINDS)
            .then(|| tag.into())
            .ok_or("unknown tag kind".into());
    };
    let look_up = |what: &str, found: Option<String>| {
        let found = found.filter(|_| !world.jimm.lacks(Outage::Database));
        found.ok_or_else(|| format!("{what} not found"))
    };
    let is_uuid = Uuid::try_parse(id).is_ok();
    let entity = match kind {
        "user" if is_user_name(id) && !is_uuid => format!("user-{}", without_local(id)),
        "user" => return Err("invalid user".into()),
        _ if !is_among(kind, KINDS) => {
            return Err(format!("failed to map tag, unknown kind: {kind}"));
        }
        _ if is_uuid || kind == "idpgroup" => entity.into(),
        "controller" if id == "jimm" => format!("controller-{}", world.uuid),
        "controller" => look_up(kind, (id == BEHIND_NAME).then(|| world.jimm.behind.clone()))?,
        "model" => look_up(kind, world.tag_of(&Place::model(id)))?,
        "cloud" => look_up(kind, world.tag_of(&Place::cloud(id)))?,
        "applicationoffer" => look_up("application offer", world.tag_of(&Place::offer(id)))?,
        _ => {
            let mut sets = world.jimm.sets.iter();
            let found = sets.find(|(tag, name)| tag.starts_with(kind) && *name == id);
            look_up(&format!("{kind} {id}"), found.map(|(tag, _)| tag.clone()))?
        }
    };
    Ok(entity + members)
}

/// `ToJAASTag`
pub(super) fn resolved(world: &World, tag: &str) -> Result<String, String> {
    let (entity, members) = tag.split_at(tag.find('#').unwrap_or(tag.len()));
    let (kind, id) = entity.split_once('-').unwrap_or_default();
    let noun = kind.replace("applicationoffer", "application offer");
    let failed = |cause: &str| Err(format!("failed to fetch {noun} information: {id}: {cause}"));
    let name = match (world.jimm.places.get(entity), world.jimm.sets.get(entity)) {
        _ if matches!(kind, "user" | "idpgroup") => id,
        (Some(Place::Controller), _) => "jimm",
        _ if world.jimm.lacks(Outage::Database) => return failed("connection refused"),
        (Some(Place::Model(name) | Place::Offer(name) | Place::Cloud(name)), _)
        | (_, Some(name)) => name,
        _ if entity == world.jimm.behind => BEHIND_NAME,
        _ => return failed(&format!("{noun} not found")),
    };
    Ok(format!("{kind}-{name}{members}"))
}
