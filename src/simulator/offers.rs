//! Reading offers (`applicationoffers/applicationoffers.go`, and `base.go` before 4).

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::call::Call;
use super::caller::Caller;
use super::place::Place;
use super::records::Status;
use super::release::Dialect;
use super::wire::{
    self, EVERYONE, Error, OfferUrl, Outcome, SOME_TIME, array_or_null, omit_empty, text, user_of,
    wrap,
};
use super::world::{Model, Offer, World};

#[derive(Clone)]
struct Filter<'a> {
    owner: String,
    model: &'a str,
    name: Name<'a>,
    allowed_users: Vec<&'a str>,
}

/// The part of regular expressions that clients use on offer names: text, anchored or not.
#[derive(Clone, Copy)]
enum Name<'a> {
    Any,
    Is(&'a str),
    Starts(&'a str),
    Ends(&'a str),
    Holds(&'a str),
    HoldsInAnyCase(&'a str),
}

impl<'a> Name<'a> {
    fn parse(world: &World, pattern: &'a str) -> Outcome<Self> {
        let rest = pattern.strip_prefix('^').unwrap_or(pattern);
        let name = rest.strip_suffix('$').unwrap_or(rest);
        let is_literal = !name.contains(|c| r"\.+*?()|[]{}^$".contains(c));
        Ok(match (pattern.starts_with('^'), pattern.ends_with('$')) {
            _ if pattern.is_empty() => Self::Any,
            _ if world.release.matches_offer_names_loosely() && is_literal => {
                Self::HoldsInAnyCase(name)
            }
            _ if world.release.is_4() && is_literal => Self::Is(name),
            _ if world.release.is_4() => {
                return Err(Error::plain("unescaping offer name: not a quoted meta"));
            }
            _ if name == ".*" => Self::Any,
            _ if !is_literal => {
                let message = format!("the simulator does not model the pattern {pattern:?}");
                return Err(Error::plain(message));
            }
            (true, true) => Self::Is(name),
            (true, false) => Self::Starts(name),
            (false, true) => Self::Ends(name),
            (false, false) => Self::Holds(name),
        })
    }

    fn matches(self, name: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Is(text) => name == text,
            Self::Starts(text) => name.starts_with(text),
            Self::Ends(text) => name.ends_with(text),
            Self::Holds(text) => name.contains(text),
            Self::HoldsInAnyCase(text) => name.to_lowercase().contains(&text.to_lowercase()),
        }
    }
}

impl Filter<'_> {
    fn select<'m>(&self, world: &World, model: &'m Model) -> Vec<(&'m String, &'m Offer)> {
        let is_4 = world.release.is_4();
        // Before 4 the name is looked up as given among lower-case keys
        // (`state/applicationoffers.go`).
        let is_allowed = |offer: &str| {
            let place = model.offer_place(offer);
            self.allowed_users.iter().any(|user| {
                matches!(world.level(&place, user), Some("consume" | "admin"))
                    && match is_4 {
                        true => world.is_active(user),
                        false => {
                            world.key(user) == *user
                                && (world.release.trips_over_removed_offer_users()
                                    || world.status(user) != Some(Status::Removed))
                        }
                    }
            })
        };
        let keeps = |offer: &str| match self.name {
            name if self.allowed_users.is_empty() => name.matches(offer),
            Name::Any => is_allowed(offer),
            // Juju 4 unites the terms (`domain/crossmodelrelation/state/model/offer.go`).
            name if is_4 => name.matches(offer) || is_allowed(offer),
            name => name.matches(offer) && is_allowed(offer),
        };
        let candidates = match self.name {
            Name::Is(name) if !is_4 || self.allowed_users.is_empty() => {
                model.offers.range(name.to_owned()..=name.to_owned())
            }
            _ => model.offers.range::<String, _>(..),
        };
        candidates.filter(|(name, _)| keeps(name)).collect()
    }
}

fn filters<'a>(world: &World, caller: &Caller, call: &'a Call) -> Outcome<Vec<Filter<'a>>> {
    let owner_field = match call.version {
        6.. => "model-qualifier",
        _ => "owner-name",
    };
    let parse = |filter: &'a Value| {
        let tags = wire::list(filter, "allowed-users")?.iter();
        Ok(Filter {
            owner: match text(filter, owner_field) {
                "" => caller.name.clone(),
                owner => owner.to_owned(),
            },
            model: text(filter, "model-name"),
            name: Name::parse(world, text(filter, "offer-name"))?,
            allowed_users: tags
                .map(|tag| user_of(tag.as_str().unwrap_or_default()))
                .collect::<Outcome<_>>()?,
        })
    };
    // Go matches field names in any letter case, and clients send both of these.
    let key = match call.params.get("filters") {
        Some(_) => "filters",
        None => "Filters",
    };
    wire::list(&call.params, key)?.iter().map(parse).collect()
}

pub(super) fn model_named<'a>(world: &'a World, owner: &str, name: &str) -> Outcome<&'a Model> {
    world.model_by_name(owner, name).ok_or_else(|| {
        let colon = if world.release.is_4() { ":" } else { "" };
        Error::not_found(format!("model \"{owner}/{name}\"{colon} not found"))
    })
}

pub(super) fn list(world: &World, caller: &Caller, call: &Call) -> Outcome {
    let offers = search(world, caller, call, &filters(world, caller, call)?)?;
    Ok(flat_results(world, call, offers))
}

pub(super) fn find(world: &World, caller: &Caller, call: &Call) -> Outcome {
    let mut filters = filters(world, caller, call)?;
    if let [only] = &filters[..]
        && only.model.is_empty()
    {
        let models = world.models.values().filter(|model| !model.is_dead());
        let everywhere = models.map(|model| Filter {
            owner: world.qualifier(model),
            model: &model.name,
            ..only.clone()
        });
        filters = everywhere.collect();
    }
    let offers = search(world, caller, call, &filters)?;
    Ok(flat_results(world, call, offers))
}

/// No match is `null`, except from the wrapper that serves version 4 on Juju 3.
fn flat_results(world: &World, call: &Call, offers: Vec<Value>) -> Value {
    match (world.release.dialect, call.version) {
        (Dialect::Juju36, 4) => wrap("results", Value::Array(offers)),
        _ => wrap("results", array_or_null(offers)),
    }
}

pub(super) fn by_url(world: &World, caller: &Caller, call: &Call) -> Outcome {
    let urls = wire::list(&call.params, "offer-urls")?;
    let mut results = vec![json!({}); urls.len()];
    let mut accepted = Vec::new();
    for (index, url) in urls.iter().enumerate() {
        match local_url(world, url.as_str().unwrap_or_default(), &caller.name) {
            Ok(url) => accepted.push((index, url)),
            Err(error) => results[index] = error.into_item(),
        }
    }
    let filters = accepted.iter().map(|(_, url)| Filter {
        owner: url.owner.to_owned(),
        model: url.model,
        name: Name::Is(url.offer),
        allowed_users: Vec::new(),
    });
    let offers = match accepted.is_empty() {
        true => Vec::new(),
        false => search(world, caller, call, &Vec::from_iter(filters))?,
    };
    let offers: HashMap<_, _> = offers.iter().map(|o| (text(o, "offer-url"), o)).collect();

    let slots: Vec<(String, usize)> = if world.release.is_4() {
        // A repeated URL fills its last slot only.
        let by_url = accepted.iter().map(|(index, url)| (url.path(), *index));
        by_url.collect::<HashMap<_, _>>().into_iter().collect()
    } else {
        // Slots are counted among accepted URLs, so answers shift up past a rejected one.
        accepted
            .iter()
            .map(|(_, url)| url.path())
            .zip(0..)
            .collect()
    };
    for (url, slot) in slots {
        match offers.get(url.as_str()) {
            Some(&offer) => results[slot]["result"] = offer.clone(),
            None => {
                let suffix = world.release.unknown_offer_suffix();
                let message = format!("application offer {url:?}{suffix}");
                results[slot] = Error::not_found(message).into_item();
            }
        }
    }
    Ok(omit_empty(wrap("results", Value::Array(results))))
}

fn local_url<'a>(world: &World, url: &'a str, caller: &'a str) -> Outcome<OfferUrl<'a>> {
    let parsed = OfferUrl::parse(&world.release, url, caller)?;
    let (endpoint_code, source_suffix) = match world.release.is_4() {
        true => ("not supported", ""),
        false => ("", " not supported"),
    };
    if !parsed.endpoint.is_empty() {
        let message = format!("saas application {url:?} shouldn't include endpoint");
        return Err(Error::coded(message, endpoint_code));
    }
    if !parsed.source.is_empty() {
        let message = format!("query for non-local application offers{source_suffix}");
        return Err(Error::coded(message, "not supported"));
    }
    Ok(parsed)
}

/// `getApplicationOffersDetails`
fn search(world: &World, caller: &Caller, call: &Call, filters: &[Filter]) -> Outcome<Vec<Value>> {
    if filters.is_empty() {
        return Err(Error::plain("at least one offer filter is required"));
    }
    // Juju remembers models by name alone, so a second owner's model is taken for the first's.
    let mut by_name: HashMap<&str, &Model> = HashMap::new();
    let mut by_uuid = BTreeMap::new();
    for filter in filters {
        if filter.model.is_empty() {
            return Err(Error::plain(
                "application offer filter must specify a model name",
            ));
        }
        let model = match by_name.get(filter.model) {
            Some(model) => model,
            None => {
                world.note_lookup(&filter.owner, filter.model);
                model_named(world, &filter.owner, filter.model)?
            }
        };
        by_name.insert(filter.model, model);
        let (_, offers) = by_uuid.entry(&model.uuid).or_insert((model, Vec::new()));
        // An offer comes once for each filter that it matches. A dead model has lost its offers.
        if !model.is_dead() {
            offers.extend(filter.select(world, model));
        }
    }

    let is_list = call.method == "ListApplicationOffers";
    let mut results = Vec::new();
    for (model, offers) in by_uuid.into_values() {
        let own_level = world.usable_level(&model.place(), &caller.name);
        let mut is_admin = match caller.is_superuser() {
            Ok(is_superuser) => is_superuser || own_level == Some("admin"),
            Err(_) if world.release.is_4() => false,
            Err(error) => return Err(error),
        };
        if !is_admin && (is_list || (world.release.is_4() && own_level.is_none())) {
            return Err(Error::denied());
        }
        for (name, offer) in offers {
            let place = model.offer_place(name);
            let users = if world.release.is_4() {
                let sees_all = match world.release.only_list_shows_offer_users() {
                    true => is_list,
                    false => own_level == Some("admin"),
                };
                users_on_4(world, caller, &place, sees_all)
            } else {
                let level = world.level(&place, &caller.name);
                // Never reset, so admin on one offer carries over to the model's later offers.
                is_admin |= level == Some("admin");
                match level {
                    _ if is_admin => users_before_4(world, caller, &place, offer),
                    Some(level) => vec![user_entry(&caller.name, level)],
                    None => continue,
                }
            };
            let mut view = describe(world, call, model, name, is_admin || world.release.is_4());
            view["offer-uuid"] = offer.uuid.as_str().into();
            view["users"] = Value::Array(users);
            if is_admin && (is_list || !world.release.is_4()) && !offer.relations.is_empty() {
                view["connections"] = connections(offer);
            }
            results.push(view);
        }
    }
    Ok(results)
}

fn describe(world: &World, call: &Call, model: &Model, name: &str, in_full: bool) -> Value {
    let mut view = json!({
        "source-model-tag": format!("model-{}", model.uuid),
        "offer-url": format!("{}/{}.{name}", world.qualifier(model), model.name),
        "offer-name": name,
        "application-description": "",
        "application-name": if in_full { name } else { "" },
        "charm-url": if in_full { format!("ch:amd64/{name}-1") } else { String::new() },
        "endpoints": [{"name": "db", "role": "provider", "interface": name, "limit": 0}],
    });
    if world.release.dialect == Dialect::Juju29 && call.version <= 4 {
        view["bindings"] = json!({"db": "alpha"});
    }
    view
}

fn user_entry(user: &str, level: &str) -> Value {
    json!({"user": user, "display-name": "", "access": level})
}

/// `getOfferAdminDetails`. The caller comes first, as `admin` whatever it really holds.
fn users_before_4(world: &World, caller: &Caller, place: &Place, offer: &Offer) -> Vec<Value> {
    let mut users = vec![user_entry(&caller.name, "admin")];
    for grant in world.grants(place) {
        if world.status(&grant.user) == Some(Status::Removed) {
            // Juju walks a map, so it loses a different part each time. Here it is the tail.
            if world.release.trips_over_removed_offer_users() {
                break;
            }
        } else if grant.user != caller.name && !offer.hidden.contains(&grant.user) {
            users.push(user_entry(&grant.user, &grant.level));
        }
    }
    users
}

/// `addUsersToApplicationOfferDetails`
fn users_on_4(world: &World, caller: &Caller, place: &Place, sees_all: bool) -> Vec<Value> {
    let own_level = world.level(place, &caller.name);
    if !sees_all {
        let level = match caller.name.as_str() {
            "admin" => "admin",
            _ => own_level.unwrap_or_default(),
        };
        return vec![user_entry(&caller.name, level)];
    }
    let made_up = own_level
        .is_none()
        .then(|| user_entry(&caller.name, "admin"));
    world
        .grants(place)
        .filter(|grant| grant.user != EVERYONE && world.is_active(&grant.user))
        .map(|grant| user_entry(&grant.user, &grant.level))
        .chain(made_up)
        .collect()
}

fn connections(offer: &Offer) -> Value {
    let connections = offer.relations.values().map(|relation| {
        let status = match &relation.pinned_status {
            Some(status) => status,
            None if relation.suspended => "suspended",
            None => "joined",
        };
        json!({
            "source-model-tag": format!("model-{}", relation.source_model),
            "relation-id": relation.id,
            "username": relation.user,
            "endpoint": "db",
            "status": {"status": status, "info": "", "since": SOME_TIME},
            "ingress-subnets": null,
        })
    });
    connections.collect()
}
