//! Where Juju does not do what one would expect.

use super::*;

#[tokio::test]
async fn login_checks_the_password_and_settles_restrictions() {
    let (sim, mut client, tag) = setup(Juju29, "2.9.57").await;
    assert_eq!(client.newest(MODIFY), 9);
    let reply = client.call_version(MODIFY, 10, json!({})).await;
    assert_eq!(reply["error-code"], "not implemented");
    assert_eq!(sim.calls()[0].params["credentials"], "");

    let (mut stranger, reply) = Client::try_login(&sim, USERNAME, "wrong").await;
    assert_eq!(reply["error-code"], "unauthorized access");
    let reply = stranger.call_version(MODIFY, 9, json!({})).await;
    assert_eq!(reply["error-code"], "not implemented");

    sim.set_upgrading(true);
    let mut client = Client::login(&sim, USERNAME).await;
    sim.set_upgrading(false);
    assert_eq!(
        client.change(&tag, "grant bob read").await,
        "upgrade in progress"
    );
    assert_eq!(
        client.call("Pinger.Ping", json!({})).await["error"],
        Value::Null
    );

    sim.set_version("2.9.41");
    let mut client = Client::login(&sim, USERNAME).await;
    assert_eq!(
        client.change(&tag, "grant bob read").await,
        "client incompatible with server 2.9.41"
    );
}

#[tokio::test]
async fn a_revoke_can_raise_and_case_counts_on_4_only() {
    for (dialect, version) in [(Juju29, "2.9.57"), (Juju36, "3.6.3"), (Juju4, "4.0.8")] {
        let (sim, mut client, tag) = setup(dialect, version).await;
        assert_eq!(client.change(&tag, "grant bob@local read").await, "ok");
        assert_eq!(client.change(&tag, "revoke bob admin").await, "ok");
        assert!(
            client
                .change(&tag, "grant bob read")
                .await
                .contains("already has")
        );
        let history = sim.history(&Place::model(MODEL), "bob");
        assert_eq!(history, [Some("read".into()), Some("write".into())]);
        client.change(&tag, "revoke Bob read").await;
        assert_eq!(bob(&sim).is_some(), dialect == Juju4);
    }
}

#[tokio::test]
async fn disabled_and_removed_users_on_3() {
    let (sim, mut client, tag) = setup(Juju36, "3.6.3").await;
    sim.disable_user("bob");
    assert!(
        client
            .change(&tag, "grant bob write")
            .await
            .ends_with("is disabled")
    );
    assert_eq!(bob(&sim).unwrap(), "write");
    assert!(
        client
            .change(&tag, "revoke bob write")
            .await
            .ends_with("is disabled")
    );
    assert_eq!(client.change(OFFER, "grant bob consume").await, "ok");
    assert!(
        client
            .change(OFFER, "revoke bob read")
            .await
            .ends_with("is disabled")
    );
    assert_eq!(
        client.about("UserManager.UserInfo", "user-bob").await["result"]["disabled"],
        true
    );

    sim.remove_user("bob");
    assert_eq!(bob(&sim), None);
    assert!(
        client
            .change(OFFER, "revoke bob read")
            .await
            .ends_with("permanently deleted")
    );
    assert_eq!(sim.level(&Place::offer(OFFER), "bob").unwrap(), "consume");
    assert_eq!(client.offer_users().await, "gateway=admin alice=admin");
    let info = client.about("UserManager.UserInfo", "user-bob").await;
    assert_eq!(info["error"]["code"], "unauthorized access");

    let (sim, mut client, _) = setup(Juju36, "3.6.20").await;
    client.change(OFFER, "grant bob consume").await;
    sim.remove_user("bob");
    assert_eq!(
        client.offer_users().await,
        "gateway=admin alice=admin everyone@external=read"
    );
}

#[tokio::test]
async fn juju_4_hides_disabled_users_and_keeps_an_admin() {
    let (sim, mut client, tag) = setup(Juju4, "4.0.8").await;
    client.change(&tag, "grant bob admin").await;
    sim.disable_user("bob");
    let info = client.about("ModelManager.ModelInfo", &tag).await;
    assert_eq!(users(&info["result"]), "alice=admin gateway=admin");
    assert_eq!(
        client.change(&tag, "revoke bob read").await,
        r#"active users "bob": user not found"#
    );
    assert_eq!(client.change(&tag, "revoke alice read").await, "ok");
    assert_eq!(
        client.change(&tag, "revoke gateway admin").await,
        "model would be left without an admin user"
    );
    assert_eq!(bob(&sim).unwrap(), "admin");
}

#[tokio::test]
async fn a_superuser_without_its_own_grant_on_4() {
    for (version, listed, can_change) in [
        ("4.0.3", "alice=admin gateway=admin", true),
        ("4.0.6", "gateway=", true),
        ("4.0.7", "gateway=", false),
    ] {
        let (sim, mut client, tag) = setup(Juju4, version).await;
        assert_eq!(client.offer_users().await, "alice=admin gateway=admin");
        sim.set_level(&Place::model(MODEL), USERNAME, None);
        assert_eq!(client.offer_users().await, listed, "{version}");
        let reply = client
            .call(MODIFY, changes(&tag, &["grant bob read"]))
            .await;
        assert_eq!(
            (reply["error"].is_null(), bob(&sim).is_some()),
            (can_change, can_change)
        );
    }
}

#[tokio::test]
async fn the_facade_version_shapes_the_owner() {
    for (version, owner) in [("4.0.6", "ann-example-com"), ("4.0.8", "Ann@example.com")] {
        let (sim, mut client, _) = setup(Juju4, version).await;
        sim.add_model("Ann@example.com", "lab");
        for (facade, field, prefix) in [(10, "owner-tag", "user-"), (11, "qualifier", "")] {
            let params = json!({"tag": "user-gateway"});
            let reply = client
                .call_version("ModelManager.ListModels", facade, params)
                .await;
            assert_eq!(
                reply["response"]["user-models"][0]["model"][field],
                format!("{prefix}{owner}")
            );
        }
        let reply = client
            .call_version("Controller.AllModels", 12, json!({}))
            .await;
        assert!(
            reply["error"]
                .as_str()
                .unwrap()
                .starts_with("runtime error")
        );
    }
}

#[tokio::test]
async fn offers_suspend_relations_and_filter_by_consumer() {
    for (dialect, version) in [(Juju36, "3.6.3"), (Juju4, "4.0.8")] {
        let (sim, mut client, _) = setup(dialect, version).await;
        let filter = json!({"offer-name": "^db$", "allowed-users": ["user-bob"]});
        client.change(OFFER, "grant bob consume").await;
        sim.connect_relation(OFFER, "bob");
        sim.cut_offer_list(OFFER, &["bob"]);
        let offer = &client.offers(filter.clone()).await[0];
        assert_eq!(offer["connections"][0]["status"]["status"], "joined");
        assert_eq!(users(offer).contains("bob"), dialect == Juju4);

        assert_eq!(client.change(OFFER, "revoke bob consume").await, "ok");
        assert_eq!(client.offers(filter).await.is_array(), dialect == Juju4);
        client.change(OFFER, "grant bob consume").await;
        assert_eq!(sim.relation_suspended(OFFER, "bob"), dialect == Juju36);
    }
}

#[tokio::test]
async fn offer_lookups_misalign_and_confuse_namesakes() {
    for (dialect, version, slot) in [(Juju36, "3.6.3", 0), (Juju4, "4.0.8", 1)] {
        let (sim, mut client, _) = setup(dialect, version).await;
        sim.add_model("bob", "web");
        sim.add_offer("bob/web.db");
        let params = json!({"offer-urls": ["far:alice/web.db", OFFER, "bob/web.db"]});
        let reply = client
            .call("ApplicationOffers.ApplicationOffers", params)
            .await;
        let results = &reply["response"]["results"];
        assert_eq!(results[slot]["result"]["offer-url"], OFFER);
        assert_eq!(results[slot + 1]["error"]["code"], "not found");
    }
}

#[tokio::test]
async fn rights_are_the_callers_and_can_be_stale() {
    let (sim, mut gateway, tag) = setup(Juju36, "3.6.3").await;
    let mut client = Client::login(&sim, "bob").await;
    assert_eq!(
        client.change(&tag, "grant bob read").await,
        "permission denied"
    );
    sim.set_level(&Place::Controller, "bob", Some("superuser"));
    assert_eq!(
        client.change(&tag, "grant bob read").await,
        "permission denied"
    );
    let mut client = Client::login(&sim, "bob").await;
    assert_eq!(client.change(&tag, "grant bob read").await, "ok");
    assert_eq!(
        gateway.change("cloud-aws", "grant gateway admin").await,
        "cannot change your own cloud access"
    );
}

#[tokio::test]
async fn juju_4_shows_everyones_level_on_external_users() {
    for (dialect, version, listed, access) in [
        (
            Juju36,
            "3.6.3",
            "admin=admin everyone@external=add-model",
            Value::Null,
        ),
        (
            Juju4,
            "4.0.8",
            "admin=admin eve@idp=add-model",
            json!("login"),
        ),
    ] {
        let (sim, mut client, _) = setup(dialect, version).await;
        client.change(OFFER, "grant eve@idp read").await;
        client
            .change("cloud-aws", "grant everyone@external add-model")
            .await;
        sim.set_level(&Place::Controller, "everyone@external", Some("login"));
        assert_eq!(
            users(&client.about("Cloud.CloudInfo", "cloud-aws").await["result"]),
            listed
        );
        let found = client
            .about("Controller.GetControllerAccess", "user-eve@idp")
            .await;
        assert_eq!(found["result"]["access"], access);
    }
}

#[tokio::test]
async fn a_migrated_model_keeps_its_uuid_and_grants() {
    let (sim, mut client, tag) = setup(Juju36, "3.6.3").await;
    let other = Simulator::start(Juju36).await.unwrap();
    client.change(OFFER, "grant bob consume").await;
    let mut owner = Client::login(&sim, "alice").await;
    sim.migrate(MODEL, &other);
    let method = "ModelManager.ModelInfo";
    assert_eq!(
        client.about(method, &tag).await["error"]["code"],
        "unauthorized access"
    );
    assert_eq!(
        owner.about(method, &tag).await["error"]["code"],
        "redirection required"
    );

    let mut client = Client::login(&other, USERNAME).await;
    assert_eq!(
        users(&client.about(method, &tag).await["result"]),
        "alice=admin"
    );
    assert!(client.offer_users().await.contains("bob=consume"));
    other.break_model(MODEL, true);
    assert_eq!(client.about(method, &tag).await["error"]["code"], "");
    other.destroy(&Place::model(MODEL));
    assert!(other.levels(&Place::offer(OFFER)).is_empty());
}
