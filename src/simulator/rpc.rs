//! Login, and the way from a call to the code that answers it.

use serde_json::{Value, json};

use super::Place;
use super::traffic::{Call, Fault};
use super::wire::{Error, Outcome, is_local, text, user_of};
use super::world::World;
use super::{changes, models, offers, users};

/// What the controller remembers about one connection.
#[derive(Default)]
pub(super) struct Session {
    user: Option<String>,
    /// The answer to everything but a ping, settled at login.
    restriction: Option<Error>,
    superuser_for_models: Option<bool>,
    superuser_for_clouds: Option<bool>,
}

pub(super) struct Caller<'a> {
    pub name: &'a str,
    pub is_superuser: bool,
    /// ModelManager and Cloud look once, when a connection first uses them (`apiserver/root.go`).
    pub was_superuser: bool,
}

pub(super) fn answer(
    world: &mut World,
    session: &mut Session,
    call: &Call,
    fault: &Fault,
) -> Outcome {
    if let Fault::Fail { message, code } = fault {
        return Err(Error::coded(message, code));
    }
    if call.is_login() {
        return login(world, session, call);
    }
    let served = world
        .release
        .facades()
        .into_iter()
        .any(|(name, versions)| name == call.facade && versions.contains(&call.version));
    let Some(name) = session.user.as_deref().filter(|_| served) else {
        return Err(not_implemented(call));
    };
    if call.is_ping() {
        return Ok(json!({}));
    }
    if let Some(restriction) = &session.restriction {
        return Err(restriction.clone());
    }
    let is_superuser = world.is_superuser(name);
    let was_superuser = match call.facade.as_str() {
        "ModelManager" => *session.superuser_for_models.get_or_insert(is_superuser),
        "Cloud" => *session.superuser_for_clouds.get_or_insert(is_superuser),
        _ => is_superuser,
    };
    let caller = Caller {
        name,
        is_superuser,
        was_superuser,
    };
    let change: changes::Handler = match (call.facade.as_str(), call.method.as_str()) {
        ("ModelManager", "ModifyModelAccess") => changes::model,
        ("ApplicationOffers", "ModifyOfferAccess") => changes::offer,
        ("Controller", "ModifyControllerAccess") => changes::controller,
        ("Cloud", "ModifyCloudAccess") => changes::cloud,
        _ => return read(world, &caller, call).map(|response| refuse_items(response, fault)),
    };
    changes::each(world, &caller, &call.params, fault, change)
}

fn read(world: &World, caller: &Caller, call: &Call) -> Outcome {
    let read = match (call.facade.as_str(), call.method.as_str()) {
        ("ModelManager", "ListModels") => models::list,
        ("ModelManager", "ListModelSummaries") => models::summaries,
        ("ModelManager", "ModelInfo") => models::info,
        ("Controller", "AllModels") => models::all,
        ("Controller", "ControllerAPIInfoForModels") => models::api_info,
        ("Controller", "GetControllerAccess") => users::controller_access,
        ("ApplicationOffers", "ApplicationOffers") => offers::by_url,
        ("ApplicationOffers", "ListApplicationOffers") => offers::list,
        ("ApplicationOffers", "FindApplicationOffers") => offers::find,
        ("Cloud", "Clouds") => users::clouds,
        ("Cloud", "CloudInfo") => users::cloud_info,
        ("UserManager", "UserInfo") => users::user_info,
        _ => return Err(not_implemented(call)),
    };
    read(world, caller, call)
}

fn refuse_items(mut response: Value, fault: &Fault) -> Value {
    if let Some(Value::Array(results)) = response.get_mut("results") {
        for (index, result) in results.iter_mut().enumerate() {
            if let Some(error) = fault.refusal(index) {
                *result = error.into_item();
            }
        }
    }
    response
}

fn not_implemented(call: &Call) -> Error {
    let message = format!(
        "no such request - method {}({}).{} is not implemented",
        call.facade, call.version, call.method
    );
    Error::coded(message, "not implemented")
}

/// `apiserver/admin.go`
fn login(world: &World, session: &mut Session, call: &Call) -> Outcome {
    if world.jaas {
        return Err(Error::plain(
            "JIMM does not support login from old clients (not supported)",
        ));
    }
    if call.version != 3 {
        return Err(Error::coded(
            "this version of Juju does not support login from old clients (not supported)",
            "not supported",
        ));
    }
    if session.user.is_some() {
        return Err(Error::plain("already logged in"));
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
    let user = world
        .users
        .get(&world.key(name))
        .filter(|_| is_local(name) && world.is_active(name) && password == world.password)
        .ok_or_else(|| Error::coded("invalid entity name or password", "unauthorized access"))?;
    let access = world.level(&Place::Controller, name);
    Ok((&user.name, access.ok_or_else(Error::denied)?))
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
