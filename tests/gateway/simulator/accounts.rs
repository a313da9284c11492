//! Users who are added, disabled, removed and added again.

use super::*;

const USER_INFO: &str = "UserManager.UserInfo";

#[tokio::test]
async fn a_name_comes_back_with_its_offer_and_cloud_grants_before_4() {
    for (dialect, version, kept) in [
        (Juju29, "2.9.57", [false, true, true, true]),
        (Juju36, "3.6.3", [false, true, true, true]),
        (Juju36, "3.6.20", [false, false, true, true]),
        (Juju4, "4.0.8", [false; 4]),
    ] {
        let (sim, mut client, _) = setup(dialect, version).await;
        sim.add_offer("alice/web.cache");
        let places = [
            Place::model(MODEL),
            Place::offer(OFFER),
            Place::offer("alice/web.cache"),
            Place::cloud("aws"),
        ];
        for place in &places {
            sim.set_level(place, "bob", Some("admin"));
        }
        sim.disable_user("bob");
        sim.remove_user("bob");
        let cloud = client.about("Cloud.CloudInfo", "cloud-aws").await;
        assert_eq!(users(&cloud["result"]), "admin=admin");

        sim.add_user("bob");
        assert_eq!(
            places.map(|place| sim.level(&place, "bob").is_some()),
            kept,
            "{version}"
        );
        let info = client.about(USER_INFO, "user-bob").await;
        assert_eq!(info["result"]["disabled"], dialect != Juju4, "{version}");
    }
}

#[tokio::test]
async fn each_creation_of_a_name_is_a_later_account() {
    for (dialect, version) in [(Juju36, "3.6.20"), (Juju4, "4.0.8")] {
        let (sim, mut client, _) = setup(dialect, version).await;
        let mut seen = Vec::new();
        for _ in 0..3 {
            let info = client.about(USER_INFO, "user-bob").await;
            let created = info["result"]["date-created"].as_str().unwrap();
            assert!(dialect == Juju4 || !created.contains('.'), "{created}");
            let created = chrono::DateTime::parse_from_rfc3339(created).unwrap();
            seen.push((created, sim.account_of("bob").unwrap()));
            sim.remove_user("bob");
            assert_eq!(sim.account_of("bob"), None);
            sim.add_user("bob");
        }
        assert!(seen.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1), "{seen:?}");
    }
}

#[tokio::test]
async fn juju_4_hides_the_controller_level_of_a_name_used_again() {
    let (sim, mut client, _) = setup(Juju4, "4.0.8").await;
    sim.remove_user("bob");
    sim.add_user("bob");
    sim.set_level(&Place::Controller, "bob", Some("superuser"));
    for (tag, access) in [("user-bob", ""), ("user-juju-metrics", "login")] {
        assert_eq!(
            client.about(USER_INFO, tag).await["result"]["access"],
            access
        );
    }
}

#[tokio::test]
async fn a_model_grant_in_the_wrong_case_outlives_its_user() {
    for (version, listed) in [("3.6.3", Some("alice=admin hal=write")), ("3.6.20", None)] {
        let (sim, mut client, tag) = setup(Juju36, version).await;
        sim.add_user("Hal");
        assert_eq!(client.change(&tag, "grant hal write").await, "ok");
        assert!(sim.models_of("Hal").is_empty());
        assert_eq!(sim.models_of("alice"), [MODEL]);
        sim.remove_user("Hal");
        assert_eq!(
            users(&client.about(INFO, &tag).await["result"]),
            "alice=admin"
        );

        sim.add_user("Hal");
        let info = client.about(INFO, &tag).await;
        assert_eq!(info.get("result").map(users).as_deref(), listed);
    }
}

#[tokio::test]
async fn only_the_spelling_in_a_revoke_is_suspended() {
    let (sim, mut client, _) = setup(Juju36, "3.6.20").await;
    sim.add_user("Dave");
    sim.connect_relation(OFFER, "Dave");
    for (revoke, suspended) in [("revoke dave read", false), ("revoke Dave read", true)] {
        client.change(OFFER, "grant Dave consume").await;
        assert_eq!(client.change(OFFER, revoke).await, "ok");
        assert_eq!(sim.relation_suspended(OFFER, "Dave"), suspended);
    }
}

#[tokio::test]
async fn a_user_added_over_the_wire_has_a_password_of_their_own() {
    for version in ["2.9.57", "3.6.20", "4.0.8"] {
        let sim = Simulator::start_release(version).await.unwrap();
        let mut client = Client::login(&sim, USERNAME).await;
        let params = json!({"users": [{"username": "erin", "password": "hers"}]});
        client.call("UserManager.AddUser", params).await;
        assert_eq!(sim.calls()[1].params["users"][0]["password"], "");
        let logs_in = async |user, password| {
            let (_, reply) = Client::try_login(&sim, user, password).await;
            reply["response"]["server-version"] == version
        };
        let shared = sim.password();
        assert!(logs_in("erin", &shared).await);
        assert!(!logs_in("admin", "hers").await);
        for (method, can) in [
            ("DisableUser", false),
            ("EnableUser", true),
            ("RemoveUser", false),
        ] {
            let method = format!("UserManager.{method}");
            assert_eq!(client.about(&method, "user-erin").await, json!({}));
            assert_eq!(logs_in("erin", "hers").await, can, "{version} {method}");
        }
    }
}

#[tokio::test]
async fn a_disabled_account_keeps_its_connection_and_loses_its_rights() {
    for (dialect, version, ending) in [
        (Juju36, "3.6.20", r#"user "gateway" is disabled"#),
        (
            Juju4,
            "4.0.8",
            "while obtaining controller user: permission not found",
        ),
    ] {
        let (sim, mut client, tag) = setup(dialect, version).await;
        client.about(INFO, &tag).await;
        sim.disable_user(USERNAME);
        assert_eq!(client.about(INFO, &tag).await["result"]["name"], "web");
        let message = client.change(&tag, "grant bob read").await;
        assert!(message.ends_with(ending), "{message}");
        assert_eq!(bob(&sim), None);
    }
}
