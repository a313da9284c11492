//! Models, offers and certificates in their less usual states.

use super::*;

#[tokio::test]
async fn a_cloud_that_is_down_fails_only_model_info() {
    for (dialect, version) in [(Juju36, "3.6.20"), (Juju4, "4.0.8")] {
        let (sim, mut client, tag) = setup(dialect, version).await;
        sim.break_controller_cloud(true);
        let info = client.about(INFO, &tag).await;
        assert_eq!(info["error"].is_object(), dialect == Juju4);
        sim.break_controller_cloud(false);

        sim.break_model(MODEL, true);
        sim.set_level(&Place::model(MODEL), USERNAME, Some("read"));
        assert!(client.about(INFO, &tag).await["error"].is_object());
        assert_eq!(client.change(&tag, "grant bob write").await, "ok");
        let first = client.about("UserManager.ModelUserInfo", &tag).await;
        assert_eq!(first["result"]["user"], "alice");
    }
}

#[tokio::test]
async fn summaries_drop_the_domain_before_4() {
    for (dialect, version, shown) in [(Juju36, "3.6.20", "read"), (Juju4, "4.0.8", "write")] {
        let (sim, mut client, _) = setup(dialect, version).await;
        sim.set_level(&Place::model(MODEL), "bob", Some("read"));
        sim.set_level(&Place::model(MODEL), "bob@idp", Some("write"));
        let params = json!({"user-tag": "user-bob@idp"});
        let reply = client.call("ModelManager.ListModelSummaries", params).await;
        assert_eq!(
            reply["response"]["results"][0]["result"]["user-access"],
            shown
        );
    }
}

#[tokio::test]
async fn the_creator_of_a_model_gets_admin_on_4_only() {
    for (version, admin) in [("3.6.20", "team"), ("4.0.8", "carol")] {
        let sim = Simulator::start_release(version).await.unwrap();
        sim.add_model_by("carol", "team", "web");
        sim.add_offer_by("carol", "team/web.db");
        let holders = |place| Vec::from_iter(sim.levels(&place).into_keys());
        assert_eq!(holders(Place::model("team/web")), [admin]);
        assert_eq!(
            holders(Place::offer("team/web.db")),
            ["carol", "everyone@external"]
        );
        assert_eq!(sim.account_of("team").is_some(), admin == "team");
    }
}

#[tokio::test]
async fn juju_4_lists_an_offer_that_it_cannot_change() {
    let (sim, mut client, _) = setup(Juju4, "4.0.8").await;
    sim.add_offer_by("alice", "alice/web.DB");
    let offers = client.offers(json!({"offer-name": "^db$"})).await;
    assert_eq!(
        [&offers[0]["offer-name"], &offers[1]["offer-name"]],
        ["DB", "db"]
    );
    let params = changes("alice/web.DB", &["grant bob read"]);
    let reply = client
        .call("ApplicationOffers.ModifyOfferAccess", params)
        .await;
    assert_eq!(
        reply["response"]["results"][0]["error"]["code"],
        "not valid"
    );
}

#[tokio::test]
async fn a_change_during_a_migration_is_accepted_and_lost() {
    let (sim, mut client, tag) = setup(Juju36, "3.6.20").await;
    let other = Simulator::start(Juju36).await.unwrap();
    client.change(&tag, "grant bob write").await;
    sim.begin_migration(MODEL, &other);
    let migration = client.about(INFO, &tag).await["result"]["migration"].take();
    assert!(migration["start"].is_string() && migration["end"].is_null());
    assert_eq!(client.change(&tag, "revoke bob read").await, "ok");
    assert_eq!((bob(&sim), bob(&other)), (None, None));

    sim.finish_migration(MODEL, &other);
    assert_eq!(bob(&other).unwrap(), "write");
    assert!(sim.models_of("alice").is_empty());
    let mut client = Client::login(&other, USERNAME).await;
    let info = client.about(INFO, &tag).await["result"].take();
    assert_eq!(
        (&info["name"], &info["migration"]),
        (&json!("web"), &Value::Null)
    );
}

#[tokio::test]
async fn a_public_certificate_names_only_its_hosts() {
    let sim = Simulator::start_public(Juju36, &["localhost"])
        .await
        .unwrap();
    assert!(
        Client::dial_name(&sim, sim.address(), "localhost")
            .await
            .is_ok()
    );
    assert!(Client::dial(&sim, sim.address()).await.is_err());
}
