//! What calls cost the controller, as counts and as an order of events.

use super::*;

const MODIFY_OFFER: &str = "ApplicationOffers.ModifyOfferAccess";

fn grants_to_many(target: &str, count: usize) -> Value {
    let items = Vec::from_iter((0..count).map(|n| format!("grant user{n}@idp read")));
    changes(target, &Vec::from_iter(items.iter().map(String::as_str)))
}

#[tokio::test]
async fn an_offer_call_walks_the_models_for_each_item_before_4() {
    for (dialect, version, walk) in [(Juju36, "3.6.20", 3), (Juju4, "4.0.8", 0)] {
        let (sim, mut client, _) = setup(dialect, version).await;
        // By name and then owner: controller, lab, alice's web, bob's web.
        sim.add_model("bob", "lab");
        sim.add_model("bob", "web");
        client.offers(json!({})).await;
        assert_eq!(sim.counts().models_loaded, walk);
        client.call(MODIFY_OFFER, grants_to_many(OFFER, 4)).await;
        assert_eq!(sim.counts().models_loaded, 5 * walk);
    }
}

#[tokio::test]
async fn an_offer_change_walks_for_every_item_before_it_applies_one() {
    let (sim, mut client, _) = setup(Juju36, "3.6.20").await;
    sim.set_costs(Costs::Juju3);
    let seen = Arc::new(Mutex::new(Vec::new()));
    let (log, hand) = (seen.clone(), sim.clone());
    sim.on_change(move |place, _, _, _| {
        let progress = (hand.counts().models_loaded, hand.levels(place).len());
        log.lock().unwrap().push(progress);
    });
    client.call(MODIFY_OFFER, grants_to_many(OFFER, 3)).await;
    assert_eq!(*seen.lock().unwrap(), [(6, 3), (6, 4), (6, 5)]);
    sim.on_change(|_, _, _, _| {});
}

#[tokio::test]
async fn closing_the_socket_stops_a_change_on_4_only() {
    for (dialect, version, costs, applied) in [
        (Juju36, "3.6.20", Some(Costs::Juju3), 5),
        (Juju4, "4.0.8", Some(Costs::Juju4), 2),
        (Juju4, "4.0.8", None, 2),
    ] {
        let (sim, mut client, tag) = setup(dialect, version).await;
        match costs {
            Some(costs) => sim.set_costs(costs),
            None => sim.set_method_latency(
                "ModifyModelAccess",
                Duration::ZERO,
                Duration::from_millis(1),
            ),
        }
        let hand = sim.clone();
        sim.on_change(move |_, user, _, _| {
            if user == "user1@idp" {
                hand.drop_connections();
            }
        });
        assert_eq!(
            client.call(MODIFY, grants_to_many(&tag, 5)).await,
            Value::Null
        );

        // A longer change that starts later outlasts whatever is left of the first.
        let mut client = Client::login(&sim, USERNAME).await;
        client
            .call(MODIFY, changes(&tag, &["grant bob read"; 10]))
            .await;
        let levels = sim.levels(&Place::model(MODEL));
        let granted = levels.keys().filter(|user| user.ends_with("@idp"));
        assert_eq!(granted.count(), applied, "{version} {costs:?}");
        sim.on_change(|_, _, _, _| {});
    }
}

#[tokio::test]
async fn a_read_overtakes_a_slow_change() {
    let (sim, mut client, tag) = setup(Juju36, "3.6.20").await;
    sim.set_method_latency(
        "ModifyModelAccess",
        Duration::ZERO,
        Duration::from_secs(3600),
    );
    client
        .send(MODIFY, 10, changes(&tag, &["grant bob read"]))
        .await;
    assert_eq!(
        users(&client.about(INFO, &tag).await["result"]),
        "alice=admin"
    );
    assert_eq!(sim.counts().most_in_flight, 2);
}

#[tokio::test]
async fn one_call_off_the_list_puts_its_whole_connection_in_the_audit_log() {
    let (sim, mut client, tag) = setup(Juju36, "3.6.20").await;
    let mut reader = Client::login(&sim, USERNAME).await;
    client.about(INFO, &tag).await;
    client.call("Pinger.Ping", json!({})).await;
    assert_eq!(sim.counts().audit_logged, 0);
    client.call("Cloud.Clouds", json!({})).await;
    assert_eq!(sim.counts().audit_logged, 3);
    client.about(INFO, &tag).await;
    reader.about("UserManager.UserInfo", "user-bob").await;
    reader.call("UserManager.UserInfo", json!({})).await;
    let counts = sim.counts();
    assert_eq!((counts.audit_logged, counts.listings_of_everyone), (4, 1));

    assert_eq!(sim.open_connections(), 2);
    drop(reader);
    until(async || sim.open_connections() == 1).await;
}
