//! How the service describes itself (RFC 7644, 4).

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::error::Refusal;
use super::schema::{Attribute, Form, GROUP, Schema, USER};
use super::search::LARGEST_PAGE;
use super::wire::{Answer, BASE, Call, Id, LARGEST_BODY, answer, list_of};
use crate::access::Code;

const SCHEMAS: [Schema; 2] = [USER, GROUP];

fn described(kind: &str, path: &str, mut resource: Value) -> Value {
    resource["schemas"] = json!([format!("urn:ietf:params:scim:schemas:core:2.0:{kind}")]);
    resource["meta"] = json!({"resourceType": kind, "location": format!("{BASE}/{path}")});
    resource
}

pub(super) async fn configuration(_: Call) -> Answer {
    let configuration = json!({
        "patch": {"supported": true},
        "filter": {"supported": true, "maxResults": LARGEST_PAGE},
        "bulk": {"supported": false, "maxOperations": 0, "maxPayloadSize": LARGEST_BODY},
        "changePassword": {"supported": false},
        "sort": {"supported": false},
        "etag": {"supported": false},
        "authenticationSchemes": [{
            "type": "oauthbearertoken",
            "name": "Bearer token",
            "description": "A token of the gateway's with the role provisioner.",
            "primary": true,
        }],
    });
    let kind = "ServiceProviderConfig";
    Ok(answer(StatusCode::OK, described(kind, kind, configuration)))
}

fn as_resource_type(schema: &Schema) -> Value {
    let Schema {
        id, name, endpoint, ..
    } = schema;
    let resource = json!({"id": name, "name": name, "endpoint": endpoint, "schema": id});
    described("ResourceType", &format!("ResourceTypes/{name}"), resource)
}

fn as_schema(schema: &Schema) -> Value {
    // Every resource has an `externalId`, so no schema lists it.
    let own = schema
        .attributes
        .iter()
        .filter(|one| one.name != "externalId");
    let resource = json!({"id": schema.id, "name": schema.name, "attributes": Value::from_iter(own.map(definition))});
    described("Schema", &format!("Schemas/{}", schema.id), resource)
}

fn definition(attribute: &Attribute) -> Value {
    let mut own = json!({
        "name": attribute.name,
        "type": match attribute.form {
            Form::Text | Form::Exact => "string",
            Form::Flag => "boolean",
            Form::Moment => "dateTime",
            Form::Parts(_) | Form::List(_) => "complex",
        },
        "multiValued": matches!(attribute.form, Form::List(_)),
        "required": attribute.is_name,
        "caseExact": matches!(attribute.form, Form::Exact),
        "mutability": "readWrite",
        "returned": "default",
        "uniqueness": if attribute.is_name { "server" } else { "none" },
    });
    if !attribute.parts().is_empty() {
        own["subAttributes"] = attribute.parts().iter().map(definition).collect();
    }
    if let Some(parts) = own["subAttributes"]
        .as_array_mut()
        .filter(|_| attribute.name == "members")
    {
        // It follows from the value, so it is shown and never read.
        parts.push(json!({
            "name": "$ref", "type": "reference", "referenceTypes": [USER.name], "multiValued": false,
            "required": false, "caseExact": true, "mutability": "readWrite", "returned": "default",
            "uniqueness": "none",
        }));
    }
    own
}

fn one_of(all: [Value; 2], Id(id): &Id, what: &str) -> Answer {
    let found = all.into_iter().find(|one| {
        one["id"]
            .as_str()
            .is_some_and(|own| own.eq_ignore_ascii_case(id))
    });
    Ok(answer(
        StatusCode::OK,
        found.ok_or_else(|| Refusal::not_found(what))?,
    ))
}

pub(super) async fn resource_types(_: Call) -> Answer {
    Ok(list_of(
        SCHEMAS.each_ref().map(as_resource_type).into(),
        1,
        SCHEMAS.len(),
    ))
}

pub(super) async fn resource_type(call: Call<Id>) -> Answer {
    one_of(
        SCHEMAS.each_ref().map(as_resource_type),
        &call.path,
        "ResourceType",
    )
}

pub(super) async fn schemas(_: Call) -> Answer {
    Ok(list_of(
        SCHEMAS.each_ref().map(as_schema).into(),
        1,
        SCHEMAS.len(),
    ))
}

pub(super) async fn schema(call: Call<Id>) -> Answer {
    one_of(SCHEMAS.each_ref().map(as_schema), &call.path, "Schema")
}

pub(super) async fn unsupported(_: Call) -> Refusal {
    let detail = "The gateway has neither /Bulk nor /Me.";
    Refusal::new(StatusCode::NOT_IMPLEMENTED, Code::InvalidRequest, detail)
}
