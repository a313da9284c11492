//! A token's limits, revoking an actor's tokens, and the managers that an exclusive policy allows.

mod allowed_managers;
mod limits;
mod recall;
mod tokens;

use crate::support::cases::*;
use crate::support::*;

const SET: &str = "/v1/sets/web";
const TEAM: &str = "/v1/groups/team";
const ALICES: &str = "model~prod~alice~*";
const ON_WEB: &str = "model~prod~alice~web";

/// The fields of both objects.
fn merged(mut object: Value, more: &Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    object
}

/// A token of `local:bot`, which is an admin unless these claims say otherwise.
fn bot(app: &TestApp, claims: Value) -> Client {
    app.anonymous.bearing(&token(merged(
        json!({"sub": "bot", "role": "admin"}),
        &claims,
    )))
}

/// One binding that gives write on alice's models, with these fields.
fn document(fields: Value) -> Value {
    json!({"bindings": [merged(json!({"targets": [ALICES], "access": "write"}), &fields)]})
}

fn members(names: &str) -> Value {
    json!({"members": Vec::from_iter(names.split(' '))})
}

/// What the controller holds for each of these users.
fn levels(app: &TestApp, place: &Place, users: &str) -> String {
    Vec::from_iter(users.split(' ').map(|user| app.level(place, user))).join(" ")
}
