//! Logging in (`apiserver/admin.go`).

use serde_json::{Value, json};

use super::call::Call;
use super::connection::Session;
use super::place::Place;
use super::records::Status;
use super::wire::{Error, Outcome, is_local, text, user_of};
use super::world::World;

pub(super) fn login(world: &World, session: &mut Session, call: &Call) -> Outcome {
    if call.version != 3 {
        return Err(Error::coded(
            "this version of Juju does not support login from old clients (not supported)",
            "not supported",
        ));
    }
    let password = text(&call.params, "credentials");
    if password.is_empty() {
        return Ok(json!({"discharge-required-error": "invalid login macaroon"}));
    }
    let (user, access) = match authenticate(world, text(&call.params, "auth-tag"), password) {
        Err(_) if world.upgrading => Err(Error::plain("login failed - maintenance in progress")),
        outcome => outcome,
    }?;

    let release = &world.release;
    session.user = Some(user.to_owned());
    session.restriction = if world.upgrading {
        Some(Error::coded("upgrade in progress", "upgrade in progress"))
    } else if release.refuses_client(text(&call.params, "client-version")) {
        let message = format!("client incompatible with server {}", release.version);
        Some(Error::coded(message, "incompatible client"))
    } else {
        None
    };
    let facades = release
        .facades()
        .map(|(name, versions)| json!({"name": name, "versions": Vec::from_iter(versions)}));
    Ok(json!({
        "servers": servers(world),
        "controller-tag": format!("controller-{}", world.uuid),
        "server-version": release.version,
        "user-info": {
            "display-name": "",
            "identity": format!("user-{user}"),
            "controller-access": access,
            "model-access": "",
        },
        "facades": facades,
    }))
}

/// The user's name as recorded, and their level on the controller.
fn authenticate<'a>(world: &'a World, tag: &str, password: &str) -> Outcome<(&'a str, &'a str)> {
    let name = user_of(tag)?;
    let refused = |message: &str| Error::coded(message, "unauthorized access");
    let invalid = || refused("invalid entity name or password");
    if !is_local(name) {
        return Err(refused("failed to authenticate request: unauthorized"));
    }
    let user = world.user(name).ok_or_else(invalid)?;
    if !world.release.is_4() {
        let usable = world.usable_before_4(name);
        usable.map_err(|error| refused(&error.message))?;
    }
    let is_right = password == world.password || user.own_password.as_deref() == Some(password);
    if !is_right || user.status() != Status::Active {
        return Err(invalid());
    }
    let access = if world.release.is_4() {
        let level = world.level_shown_on_4(&Place::Controller, name);
        level.ok_or_else(Error::denied)
    } else {
        world.level(&Place::Controller, name).ok_or_else(invalid)
    };
    Ok((&user.name, access?))
}

fn servers(world: &World) -> Value {
    let nodes = world.addresses.iter().map(|address| {
        json!([{
            "value": address.ip().to_string(),
            "type": "ipv4",
            "scope": "local-machine",
            "port": address.port(),
        }])
    });
    nodes.collect()
}

/// What another controller says about a model that moved to this one.
pub(super) fn redirection(world: &World) -> Value {
    json!({
        "servers": servers(world),
        "ca-cert": world.ca_cert,
        "controller-tag": format!("controller-{}", world.uuid),
        "controller-alias": "",
    })
}
