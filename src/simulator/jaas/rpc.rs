//! Logging in to JIMM, and the way from a call to the code that answers it.

use std::time::Duration;

use serde_json::{Value, json};

use super::relations::{self, Caller};
use super::state::Outage;
use super::{inventory, misleading};
use crate::simulator::call::{Call, Fault};
use crate::simulator::connection::Session;
use crate::simulator::place::Place;
use crate::simulator::wire::{Error, Outcome, is_user_name, text};
use crate::simulator::world::World;

/// From the last ping, whatever else is called (`serveRoot` in `jujuapi/websocket.go`).
pub(in crate::simulator) const LONGEST_WITHOUT_PING: Duration = Duration::from_secs(180);

const FACADES: [(&str, &[u32]); 8] = [
    ("Admin", &[1, 2, 3, 4]),
    ("ApplicationOffers", &[5]),
    ("Cloud", &[7]),
    ("Controller", &[11, 12]),
    ("JIMM", &[4]),
    ("ModelManager", &[9, 10]),
    ("Pinger", &[1]),
    ("UserManager", &[3]),
];

pub(in crate::simulator) fn answer(
    world: &mut World,
    session: &mut Session,
    call: &Call,
    fault: &Fault,
) -> Outcome {
    let (facade, version, method) = (call.facade.as_str(), call.version, call.method.as_str());
    let unknown = || {
        let message =
            format!("no such request - method {facade}({version}).{method} is not implemented");
        Error::coded(message, "not implemented")
    };
    if !FACADES
        .iter()
        .any(|(name, versions)| *name == facade && versions.contains(&version))
    {
        return Err(unknown());
    }
    match (facade, version, method) {
        ("Pinger", _, "Ping") => return Ok(json!({})),
        ("Admin", 4, "LoginWithClientCredentials") => return login(world, session, &call.params),
        ("Admin", _, "Login") => {
            let message = "JIMM does not support login from old clients";
            return Err(Error::coded(message, "not supported"));
        }
        _ => {}
    }
    let caller = &Caller {
        name: session.user.as_deref().ok_or_else(unknown)?,
        is_administrator: session.built.get("JIMM") == Some(&true),
    };
    let read = match (facade, method) {
        ("JIMM", "AddRelation" | "RemoveRelation") => {
            return relations::write(
                world,
                caller,
                (&call.params, fault),
                method == "AddRelation",
            );
        }
        ("ModelManager", "ModifyModelAccess")
        | ("ApplicationOffers", "ModifyOfferAccess")
        | ("Cloud", "ModifyCloudAccess") => return misleading::modify(world, caller, &call.params),
        ("JIMM", "ListRelationshipTuples") => relations::list_tuples,
        ("JIMM", "CheckRelation") => relations::check_one,
        ("JIMM", "CheckRelations") => relations::check_each,
        ("JIMM", "ListControllers") => inventory::controllers,
        ("Controller", "AllModels") => inventory::all_models,
        ("ModelManager", "ListModels") => inventory::list_models,
        ("Cloud", "Clouds") => inventory::clouds,
        ("ModelManager", "ModelInfo") => misleading::model_info,
        ("ApplicationOffers", "ListApplicationOffers" | "FindApplicationOffers") => {
            misleading::offers
        }
        ("Controller", "GetControllerAccess") => misleading::controller_access,
        _ => return Err(unknown()),
    };
    read(world, caller, &call.params)
}

/// Every failure has one code (`jujuapi/admin.go`).
fn login(world: &World, session: &mut Session, params: &Value) -> Outcome {
    let name = format!("{}@serviceaccount", text(params, "client-id"));
    let lacks = |part| world.jimm.lacks(part);
    let failure = match () {
        () if !is_user_name(&name) => Some("invalid client ID"),
        () if lacks(Outage::IdentityProvider) => {
            Some("invalid client credentials: connection refused")
        }
        () if text(params, "client-secret") != world.password => {
            Some("invalid client credentials: oauth2: \"invalid_client\"")
        }
        () if lacks(Outage::Database) || lacks(Outage::OpenFga) => Some("connection refused"),
        () => None,
    };
    if let Some(message) = failure {
        return Err(Error::coded(message, "unauthorized access"));
    }
    let is_administrator = world.effective_level(&Place::Controller, &name).is_some();
    let reply = json!({
        "public-dns-name": "localhost",
        "controller-tag": format!("controller-{}", world.uuid),
        "server-version": world.release.version,
        "user-info": {
            "display-name": "",
            "identity": format!("user-{name}"),
            "controller-access": if is_administrator { "administrator" } else { "" },
            "model-access": "",
        },
        "facades": FACADES.map(|(name, versions)| json!({"name": name, "versions": versions})),
    });
    session.built.insert("JIMM".into(), is_administrator);
    session.user = Some(name);
    Ok(reply)
}
