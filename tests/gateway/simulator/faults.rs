//! The faults that a test can inject.

use super::*;

#[tokio::test]
async fn each_fault_applies_what_it_says() {
    let (message, code) = ("no".to_owned(), String::new());
    for (fault, answered, level) in [
        (
            Fault::Fail {
                message: message.clone(),
                code: code.clone(),
            },
            true,
            None,
        ),
        (
            Fault::RefuseItems {
                indexes: vec![1],
                message,
                code,
            },
            true,
            Some("read"),
        ),
        (Fault::HangUpBefore, false, None),
        (Fault::HangUpAfterItems(1), false, Some("read")),
        (Fault::HangUpAfter, false, Some("write")),
        (Fault::HangUpAndHold, false, None),
    ] {
        let (sim, mut client, tag) = setup(Juju36, "3.6.3").await;
        sim.fault_next("ModifyModelAccess", fault.clone());
        let reply = client
            .call(
                MODIFY,
                changes(&tag, &["grant bob read", "grant bob write"]),
            )
            .await;
        assert_eq!(
            (reply.is_object(), bob(&sim).as_deref()),
            (answered, level),
            "{fault:?}"
        );
    }
}

#[tokio::test]
async fn held_calls_land_late_and_out_of_order() {
    let (sim, mut client, tag) = setup(Juju36, "3.6.3").await;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    sim.on_change(move |_, user, before, after| {
        log.lock().unwrap().push(format!(
            "{user} {} {}",
            before.unwrap_or("-"),
            after.unwrap_or("-")
        ));
    });
    for (fault, words) in [
        (Fault::Hold, "revoke bob admin"),
        (Fault::Hold, "grant bob admin"),
        (Fault::ApplyAndStall, "grant bob read"),
    ] {
        sim.fault_next("ModifyModelAccess", fault);
        client.send(MODIFY, 10, changes(&tag, &[words])).await;
    }
    assert_eq!(client.call("Pinger.Ping", json!({})).await["request-id"], 5);
    assert_eq!(sim.held(), 2);
    sim.release_one_held(1);
    assert_eq!(client.receive().await["request-id"], 3);
    drop(client);
    sim.release_held();
    assert_eq!(
        *seen.lock().unwrap(),
        ["bob - read", "bob read admin", "bob admin write"]
    );
    let counts = Counts {
        logins: 1,
        calls: 3,
        writes: 3,
        write_items: 3,
        most_in_flight: 3,
        audit_logged: 4,
        ..Counts::default()
    };
    assert_eq!(sim.counts(), counts);
}

#[tokio::test]
async fn a_slow_call_is_applied_after_its_client_has_gone() {
    let (sim, mut client, tag) = setup(Juju36, "3.6.3").await;
    sim.set_latency(Duration::from_millis(20), Duration::from_millis(5));
    sim.serialise_items(true);
    let hand = sim.clone();
    sim.set_hook(move |_| {
        hand.set_level(&Place::model(MODEL), "bob", Some("read"));
        hand.drop_connections();
        Fault::None
    });
    assert_eq!(client.change(&tag, "revoke bob admin").await, "hung up");
    until(async || bob(&sim).as_deref() == Some("write")).await;
    sim.clear_hook();
}

#[tokio::test]
async fn it_goes_down_comes_back_and_stops() {
    let (sim, mut client, tag) = setup(Juju36, "3.6.3").await;
    let second = sim.add_address().await.unwrap();
    sim.set_down(true);
    assert_eq!(client.change(&tag, "grant bob read").await, "hung up");
    assert!(Client::dial(&sim, second).await.is_err());
    sim.set_down(false);
    assert!(Client::dial(&sim, second).await.is_ok());
    assert_eq!(bob(&sim), None);

    let mut client = Client::login(&sim, USERNAME).await;
    drop(sim);
    assert_eq!(client.receive().await, Value::Null);
}

#[tokio::test]
async fn an_answer_can_lie_about_what_was_stored() {
    let (message, code) = ("no".to_owned(), "try again".to_owned());
    let refusal = json!({"error": {"message": message, "code": code}});
    let store = |level: Option<&str>| Fault::StoreInstead {
        index: 1,
        level: level.map(str::to_owned),
    };
    for costs in [None, Some(Costs::Juju3)] {
        for (fault, results, level) in [
            (
                Fault::FailAfter {
                    message: message.clone(),
                    code: code.clone(),
                },
                Value::Null,
                Some("write"),
            ),
            (
                Fault::RefuseItemsAfter {
                    indexes: vec![1],
                    message: message.clone(),
                    code: code.clone(),
                },
                json!([{}, refusal]),
                Some("write"),
            ),
            (store(Some("admin")), json!([{}, {}]), Some("admin")),
            (store(None), json!([{}, {}]), None),
        ] {
            let (sim, mut client, tag) = setup(Juju36, "3.6.20").await;
            if let Some(costs) = costs {
                sim.set_costs(costs);
            }
            sim.fault_next("ModifyModelAccess", fault.clone());
            let items = changes(&tag, &["grant bob read", "grant bob write"]);
            let reply = client.call(MODIFY, items).await;
            assert_eq!(reply["response"]["results"], results, "{fault:?}");
            assert_eq!(reply["error-code"] == code, results.is_null(), "{fault:?}");
            assert_eq!(bob(&sim).as_deref(), level, "{fault:?}");
        }
    }
}

#[tokio::test]
async fn malformed_requests_are_answered_and_change_nothing() {
    let methods = [
        "UserManager.AddUser",
        "UserManager.DisableUser",
        "UserManager.EnableUser",
        "UserManager.RemoveUser",
        "UserManager.ModelUserInfo",
        "ModelManager.CreateModel",
        "ModelManager.DestroyModels",
        "ModelManager.ListModelSummaries",
        "ApplicationOffers.Offer",
        "ApplicationOffers.DestroyOffers",
        "ApplicationOffers.ModifyOfferAccess",
        "Cloud.AddCloud",
        "Cloud.RemoveClouds",
        MODIFY,
    ];
    let item = json!({"tag": "user-nobody", "username": "é", "offer-url": "é/.", "model-tag": 1});
    for (dialect, version) in [(Juju36, "3.6.20"), (Juju4, "4.0.8")] {
        let (sim, mut client, _) = setup(dialect, version).await;
        let before = sim.levels(&Place::Controller);
        for list in [json!(7), json!([7, null, "x"]), json!([item])] {
            let keys = [
                "users",
                "entities",
                "models",
                "Offers",
                "offer-urls",
                "changes",
                "name",
            ];
            let params = Value::from_iter(keys.map(|key| (key, list.clone())));
            for method in methods {
                for params in [&params, &list] {
                    let reply = client.call(method, params.clone()).await;
                    assert_eq!(reply["request-id"], client.next_id, "{method} {params}");
                }
            }
        }
        assert_eq!(sim.levels(&Place::Controller), before);
    }
}
