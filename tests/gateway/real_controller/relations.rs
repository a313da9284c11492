//! Reading and changing JAAS by hand, where Juju's own calls would mislead.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::bare::{Connection, items, text};
use super::target::{Model, Target};

fn tag(target: &Target) -> String {
    match target {
        Target::Model(model) => format!("model-{}", model.uuid),
        Target::Offer(model, offer) => format!("applicationoffer-{model}.{offer}"),
        Target::Cloud(name) => format!("cloud-{name}"),
        Target::Controller | Target::Jaas => "controller-jimm".into(),
    }
}

fn relation(level: &str) -> &'static str {
    match level {
        "read" => "reader",
        "write" => "writer",
        "consume" => "consumer",
        "add-model" => "can_addmodel",
        _ => "administrator",
    }
}

/// The first hundred that match.
async fn list(jaas: &mut Connection, filter: Value) -> Result<Vec<Value>> {
    let params = json!({"tuple": filter, "page_size": 100, "resolve_uuids": true});
    let page = jaas.call("JIMM.ListRelationshipTuples", params).await?;
    Ok(items(&page["tuples"]).cloned().collect())
}

async fn held(jaas: &mut Connection, target: &Target, user: &str) -> Result<Vec<Value>> {
    list(
        jaas,
        json!({"object": format!("user-{user}"), "target_object": tag(target)}),
    )
    .await
}

/// That of the user's highest own relation.
pub async fn level(jaas: &mut Connection, target: &Target, user: &str) -> Result<Option<String>> {
    let tuples = held(jaas, target, user).await?;
    let is_held = |level: &&&str| tuples.iter().any(|one| one["relation"] == relation(level));
    Ok(target
        .levels()
        .iter()
        .rfind(is_held)
        .map(ToString::to_string))
}

pub async fn admit(jaas: &mut Connection, target: &Target, user: &str) -> Result<()> {
    let tuple = json!({"object": format!("user-{user}"), "relation": relation(target.lowest()), "target_object": tag(target)});
    jaas.call("JIMM.AddRelation", json!({"tuples": [tuple]}))
        .await
        .map(drop)
}

pub async fn strip(jaas: &mut Connection, target: &Target, user: &str) -> Result<()> {
    let tuples = held(jaas, target, user).await?;
    jaas.call("JIMM.RemoveRelation", json!({"tuples": tuples}))
        .await
        .map(drop)
}

pub async fn has_admin(jaas: &mut Connection, model: &Target) -> Result<bool> {
    let admins = list(
        jaas,
        json!({"relation": "administrator", "target_object": tag(model)}),
    );
    Ok(!admins.await?.is_empty())
}

/// In the shape of Juju's list, with only their names.
pub async fn offers(jaas: &mut Connection, model: &Model) -> Result<Vec<Value>> {
    let filter =
        json!({"object": format!("model-{}", model.uuid), "target_object": "applicationoffer"});
    let links = list(jaas, filter).await?;
    let offers = links.iter().map(|link| {
        let (_, name) = text(&link["target_object"])
            .rsplit_once('.')
            .context("an offer has no URL")?;
        Ok(json!({"offer-name": name}))
    });
    offers.collect()
}
