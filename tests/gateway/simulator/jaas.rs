//! The JAAS dialect, as JIMM's source has it.

use juju_access_gateway::simulator::{Dialect, Fault, Outage, Place, Simulator};
use serde_json::{Value, json};

use crate::real_controller::bare::{Account, Connection, items};

const BOB: &str = "bob@example.com";
const SHOP: &str = "model-alice@example.com/shop";
const LIST: &str = "JIMM.ListRelationshipTuples";

fn shop() -> Place {
    Place::model("alice@example.com/shop")
}

/// With the model's UUID.
async fn start() -> (Simulator, Connection, String) {
    let jaas = Simulator::start(Dialect::Jaas).await.unwrap();
    let uuid = jaas.add_model("alice@example.com", "shop");
    jaas.add_offer("alice@example.com/shop.db");
    let (client, _) = Connection::open(&Account::of(&jaas)).await.unwrap();
    (jaas, client, uuid)
}

fn readers(users: impl IntoIterator<Item = usize>) -> Value {
    let tuple = |user| json!({"object": format!("user-u{user}@example.com"), "relation": "reader", "target_object": SHOP});
    json!({"tuples": Value::from_iter(users.into_iter().map(tuple))})
}

async fn refusal(client: &mut Connection, method: &str, params: Value) -> String {
    client.call(method, params).await.unwrap_err().to_string()
}

#[tokio::test]
async fn listings_are_paged_and_limited() {
    let (_jaas, mut client, _) = start().await;
    client
        .call("JIMM.AddRelation", readers(0..118))
        .await
        .unwrap();
    let (mut params, mut sizes) = (json!({"tuple": {"target_object": SHOP}}), Vec::new());
    while sizes.is_empty() || params["continuation_token"].is_string() {
        let page = client.call(LIST, params.clone()).await.unwrap();
        sizes.push(items(&page["tuples"]).count());
        params["continuation_token"] = page["continuation_token"].clone();
    }
    assert_eq!(sizes, [50, 50, 20]);
    let nobody = json!({"tuple": {"object": "user-nobody@example.com", "target_object": "model"}});
    assert_eq!(client.call(LIST, nobody).await.unwrap(), json!({}));
    for (params, words) in [
        (
            json!({"tuple": {}, "page_size": 101}),
            "cannot fetch matching tuples",
        ),
        (
            json!({"tuple": {"target_object": "model"}}),
            "runtime error",
        ),
        (
            json!({"tuple": {"object": "user-bob"}}),
            "without a target object",
        ),
        (
            json!({"tuple": {"target_object": "cloud-nope"}}),
            "cloud not found",
        ),
    ] {
        let message = refusal(&mut client, LIST, params).await;
        assert!(message.contains(words), "{message}");
    }
}

#[tokio::test]
async fn each_hundred_is_written_whole_or_not_at_all() {
    let (jaas, mut client, _) = start().await;
    let count = || jaas.levels(&shop()).len() - 1;
    let twice = refusal(
        &mut client,
        "JIMM.AddRelation",
        readers((0..150).chain([149])),
    )
    .await;
    assert!(
        twice.contains("duplicate tuple in write") && count() == 100,
        "{twice}"
    );
    client
        .call("JIMM.AddRelation", readers(99..101))
        .await
        .unwrap();
    jaas.refuse_repeats(true);
    let repeat = refusal(&mut client, "JIMM.AddRelation", readers(100..102)).await;
    assert!(
        repeat.contains("already exists") && count() == 101,
        "{repeat}"
    );
    jaas.fault_next("RemoveRelation", Fault::HangUpAfterItems(100));
    refusal(&mut client, "JIMM.RemoveRelation", readers(0..101)).await;
    assert_eq!(count(), 1);
}

#[tokio::test]
async fn jujus_own_calls_mislead() {
    let (jaas, mut client, uuid) = start().await;
    let tag = format!("model-{uuid}");
    let change = |action, access| json!({"changes": [{"user-tag": format!("user-{BOB}"), "action": action, "access": access, "model-tag": tag}]});
    jaas.add_group_or_role("group-sre");
    jaas.set_tuple(&format!("user-{BOB} member group-sre"), true);
    jaas.set_tuple(&format!("group-sre#member writer {SHOP}"), true);
    let modify = "ModelManager.ModifyModelAccess";

    client.call(modify, change("grant", "write")).await.unwrap();
    assert_eq!(jaas.relations(&shop(), BOB), [""; 0]);
    let info = client
        .call(
            "ModelManager.ModelInfo",
            json!({"entities": [{"tag": tag}]}),
        )
        .await
        .unwrap();
    let users = &info["results"][0]["result"]["users"];
    assert_eq!(
        crate::support::column(users, "access"),
        "admin write admin",
        "{users}"
    );
    let inherited = client
        .call(modify, change("revoke", "write"))
        .await
        .unwrap();
    assert!(inherited["results"][0]["error"].is_object());
    assert_eq!(jaas.relations(&shop(), BOB), ["read"]);
    client.call(modify, change("grant", "admin")).await.unwrap();
    client
        .call(modify, change("revoke", "admin"))
        .await
        .unwrap();
    assert_eq!(jaas.relations(&shop(), BOB), ["read", "write"]);

    let find = "ApplicationOffers.FindApplicationOffers";
    let offers = client.call(find, json!({"Filters": [{}]})).await.unwrap();
    assert_eq!(offers["results"][0]["offer-uuid"], "");
    jaas.set_outage(Outage::Controller, true);
    refusal(&mut client, find, json!({"Filters": [{}]})).await;
    let missing = refusal(&mut client, "Controller.ModifyControllerAccess", json!({})).await;
    assert!(missing.contains("not implemented"), "{missing}");
}

#[tokio::test]
async fn outages_empty_the_lists_and_read_as_not_found() {
    let (jaas, mut client, uuid) = start().await;
    jaas.set_outage(Outage::OpenFga, true);
    let models = client
        .call("Controller.AllModels", json!({}))
        .await
        .unwrap();
    assert_eq!(models, json!({"user-models": null}));
    assert_eq!(
        client.call("Cloud.Clouds", json!({})).await.unwrap(),
        json!({})
    );
    refusal(&mut client, LIST, json!({"tuple": {}})).await;

    jaas.set_outage(Outage::OpenFga, false);
    jaas.set_outage(Outage::Database, true);
    let named = refusal(&mut client, LIST, json!({"tuple": {"target_object": SHOP}})).await;
    assert!(named.ends_with("model not found"), "{named}");
    let resolving =
        json!({"tuple": {"target_object": format!("model-{uuid}")}, "resolve_uuids": true});
    let page = client.call(LIST, resolving).await.unwrap();
    assert_eq!(page["tuples"][0]["target_object"], format!("model:{uuid}"));
    assert!(Connection::open(&Account::of(&jaas)).await.is_err());
}
