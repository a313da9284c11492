//! Who counts as an approver, and what the last approval checks.

use futures_util::future::join_all;

use super::*;

#[tokio::test]
async fn the_time_starts_at_approval_and_ends_at_the_earlier_level() {
    for dialect in [Dialect::Juju36, Dialect::Juju4] {
        let app = entitled(dialect).await;
        app.juju.set_level(&web(), "bob", Some("read"));
        let request = ask(&app, "write").await;
        app.after(3000).await;
        decide(&app, "dave", &request, "approve?dry_run=true")
            .await
            .ok();
        assert_eq!(outcome(&app, &request).await, "waiting read");
        let approved = person(&app, "dave")
            .post(&format!("{request}/approve"), json!({"reason": "Seen"}))
            .await
            .ok();
        assert_eq!(column(&approved["approvals"], "reason"), "Seen");
        let claim = &app.admin.get(BOB_ON_WEB).await.ok()["claims"][0];
        assert_eq!(
            [&claim["manager"], &claim["set"]],
            [&json!("entitlement:one"), &approved["id"]]
        );
        app.after(3500).await;
        assert_eq!(outcome(&app, &request).await, "granted write");
        app.after(101).await;
        assert_eq!(outcome(&app, &request).await, "ended read");
    }
}

#[tokio::test]
async fn a_request_works_on_jaas() {
    let settings = ENTITLEMENTS.replace("~alice~", "~alice@example.com~");
    let app = TestApp::with(Dialect::Jaas, &settings).await;
    let (bob, place) = ("bob@example.com", Place::model("alice@example.com/web"));
    app.juju.add_model("alice@example.com", "web");
    app.admin.put(ONCALL, json!({"members": [bob]})).await.ok();
    app.admin
        .put(LEADS, json!({"members": ["dave@example.com"]}))
        .await
        .ok();
    let request = person(&app, bob)
        .post(REQUESTS, asking("write", "alice@example.com/web"))
        .await
        .created();
    decide(&app, "dave@example.com", &path_of(&request), "approve")
        .await
        .ok();
    assert_eq!(app.level(&place, bob), "write");
    app.after(3601).await;
    assert_eq!(app.level(&place, bob), "-");
}

#[tokio::test]
async fn nobody_approves_their_own_request() {
    let app = entitled(Dialect::Juju36).await;
    let carol = person(&app, "carol");
    let request = path_of(
        &carol
            .post(
                "/v1/requests?on_behalf_of=dave",
                asking("admin", "alice/web"),
            )
            .await
            .created(),
    );
    for (subject, user, query) in [
        ("carol", "carol", ""),
        ("laptop", "Carol@local", ""),
        ("carol", "erin@external", ""),
        ("dave", "dave", ""),
        ("erin", "erin@external", "?on_behalf_of=carol"),
    ] {
        let approver = app.anonymous.bearing(&token_of(subject, user));
        let detail = approver
            .act(&format!("{request}/approve{query}"))
            .await
            .problem(403, "forbidden");
        assert!(detail.contains("their own"), "{subject} {user}: {detail}");
    }
    assert_eq!(app.admin.get(&request).await.ok()["approvals"], json!([]));
    assert_eq!(app.level(&web(), "carol"), "-");
}

#[tokio::test]
async fn one_person_counts_once_and_a_shared_manager_is_no_person() {
    let app = entitled(Dialect::Juju36).await;
    let request = ask(&app, "admin").await;
    let approve = async |subject: &str, user: &str| {
        let claims =
            json!({"sub": subject, "role": "requester", "user": user, "manager": "portal"});
        app.anonymous
            .bearing(&token(claims))
            .act(&format!("{request}/approve"))
            .await
            .ok();
        outcome(&app, &request).await
    };
    for (subject, user) in [
        ("dave", "dave"),
        ("dave", "dave"),
        ("phone", "DAVE@local"),
        ("dave", "carol"),
    ] {
        assert_eq!(
            approve(subject, user).await,
            "waiting -",
            "{subject} {user}"
        );
    }
    assert_eq!(approve("erin", "erin@external").await, "granted admin");
}

#[tokio::test]
async fn the_admin_role_is_no_approver_but_may_withdraw() {
    let app = entitled(Dialect::Juju36).await;
    let request = ask(&app, "write").await;
    let named = |role: &str| {
        app.anonymous.bearing(&token(
            json!({"sub": "alice", "role": role, "user": "alice"}),
        ))
    };
    for (client, verb) in [
        (&app.admin, "approve"),
        (&named("admin"), "approve"),
        (&named("admin"), "deny"),
        (&named("writer"), "withdraw"),
    ] {
        client
            .act(&format!("{request}/{verb}"))
            .await
            .problem(403, "forbidden");
    }
    app.admin.act(&format!("{request}/withdraw")).await.ok();
    assert_eq!(outcome(&app, &request).await, "withdrawn -");
}

#[tokio::test]
async fn a_decided_request_stays_decided() {
    let app = entitled(Dialect::Juju36).await;
    for end in ["denied", "withdrawn", "lapsed"] {
        let request = ask(&app, "write").await;
        match end {
            "denied" => _ = decide(&app, "carol", &request, "deny").await.ok(),
            "withdrawn" => _ = decide(&app, "bob", &request, "withdraw").await.ok(),
            // No job has seen it yet.
            _ => app.clock.advance(std::time::Duration::from_secs(3601)),
        }
        for verb in ["approve", "deny", "withdraw"] {
            decide(&app, "dave", &request, verb)
                .await
                .problem(409, "request-decided");
        }
        app.after(0).await;
        assert_eq!(outcome(&app, &request).await, format!("{end} -"));
    }
    assert_eq!(
        app.actions("target_id=model~prod~alice~web&user=bob").await,
        "requested denied requested withdrawn requested lapsed"
    );
}

#[tokio::test]
async fn an_approval_no_longer_counts_once_its_giver_has_lost_the_right() {
    for how in ["leaves", "offboarded", "recalled", "deactivated"] {
        let app = TestApp::with(
            Dialect::Juju36,
            &format!(
                "scim.offboard = false\n{}",
                ENTITLEMENTS.replace(", users = ['Erin@external']", "")
            ),
        )
        .await;
        fill_groups(&app.admin).await;
        let erin = format!("{LEADS}/members/erin@example.com");
        assert!(app.admin.send("PUT", &erin, "").await.status < 300);
        let request = ask(&app, "admin").await;
        decide(&app, "erin@example.com", &request, "approve")
            .await
            .ok();
        let answer = match how {
            "leaves" => app.admin.delete(&erin).await,
            "offboarded" => app.admin.act("/v1/users/erin@example.com/offboard").await,
            "recalled" => {
                app.admin
                    .act("/v1/actors/local:erin@example.com/revoke-tokens")
                    .await
            }
            _ => {
                let body = json!({"userName": "erin@example.com", "active": false});
                app.anonymous
                    .named("entra", "provisioner")
                    .post("/scim/v2/Users", body)
                    .await
            }
        };
        assert!(answer.status < 300, "{how}: {}", answer.text);
        decide(&app, "dave", &request, "approve").await.ok();
        assert!(
            decide(&app, "erin@example.com", &request, "approve")
                .await
                .status
                > 400,
            "{how}"
        );
        assert_eq!(outcome(&app, &request).await, "waiting -", "{how}");
        decide(&app, "carol", &request, "approve").await.ok();
        assert_eq!(outcome(&app, &request).await, "granted admin", "{how}");
    }
}

#[tokio::test]
async fn the_last_approval_checks_the_requester_again() {
    for (method, path) in [
        ("DELETE", "/v1/groups/oncall/members/bob"),
        ("POST", "/v1/users/bob/offboard"),
        ("POST", "/v1/actors/local:bob/revoke-tokens"),
    ] {
        let app = entitled(Dialect::Juju36).await;
        let request = ask(&app, "write").await;
        assert!(app.admin.send(method, path, "").await.status < 300);
        decide(&app, "dave", &request, "approve")
            .await
            .problem(409, "request-decided");
        assert_eq!(outcome(&app, &request).await, "ended -", "{path}");
    }
}

#[tokio::test]
async fn a_namesake_of_the_target_gets_nothing() {
    let app = entitled(Dialect::Juju36).await;
    let request = ask(&app, "write").await;
    app.juju.destroy(&web());
    app.juju.add_model("alice", "web");
    decide(&app, "dave", &request, "approve").await.expect(404);
    assert_eq!(outcome(&app, &request).await, "failed -");
}

#[tokio::test]
async fn a_request_that_juju_refuses_has_failed() {
    let app = entitled(Dialect::Juju36).await;
    let request = ask(&app, "write").await;
    app.juju.fault_next("ModifyModelAccess", refusing(&[0], ""));
    assert_eq!(
        decide(&app, "dave", &request, "approve").await.json["code"],
        "juju-refused"
    );
    retries(&app).await;
    assert_eq!(outcome(&app, &request).await, "failed -");
    assert_eq!(count_claims(&app.admin, &request).await, 0);
}

async fn race(juju: &Simulator, admins: [&Client; 2]) {
    let person = |user: &str, turn: usize| admins[turn % 2].bearing(&token_of(user, user));
    for round in 0..12 {
        let asks = (0..2).map(async |turn| {
            path_of(
                &person("bob", turn)
                    .post(REQUESTS, asking("write", "alice/web"))
                    .await
                    .json,
            )
        });
        let asked = join_all(asks).await;
        let request = &asked[0];
        assert_eq!(*request, asked[1]);
        let mut calls = vec![
            ("carol", "approve"),
            ("dave", "approve"),
            ("dave", "deny"),
            ("bob", "withdraw"),
        ];
        calls.truncate(2 + round % 3);
        let answers = join_all(calls.iter().enumerate().map(async |(turn, (user, verb))| {
            // A denial has less to do, and would always win.
            let head_start = if *verb == "approve" {
                0
            } else {
                4 * round as u64
            };
            tokio::time::sleep(std::time::Duration::from_millis(head_start)).await;
            person(user, turn).act(&format!("{request}/{verb}")).await
        }))
        .await;
        assert!(
            answers.iter().all(|one| [200, 409].contains(&one.status)),
            "{answers:?}"
        );
        let won = Vec::from_iter(
            calls
                .iter()
                .zip(&answers)
                .filter(|(_, one)| one.status == 200)
                .map(|(call, _)| call.1),
        );
        let expected = match won[..] {
            ["approve"] => "granted",
            ["deny"] => "denied",
            ["withdraw"] | ["approve", "withdraw"] => "withdrawn",
            _ => panic!("{won:?}"),
        };
        assert_eq!(state(admins[1], request).await, expected);
        assert_eq!(
            count_claims(admins[0], request).await,
            usize::from(expected == "granted")
        );
        assert_eq!(juju.level(&web(), "bob").is_some(), expected == "granted");
        admins[0].act(&format!("{request}/withdraw")).await;
    }
}

#[tokio::test]
async fn racing_decisions_give_one_outcome() {
    let app = entitled(Dialect::Juju36).await;
    race(&app.juju, [&app.admin; 2]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn racing_decisions_through_two_replicas_give_one_outcome() {
    let setup = Setup::new(Dialect::Juju36, ENTITLEMENTS).await;
    let (one, other) = tokio::join!(setup.serve(), setup.serve());
    fill_groups(&one.client).await;
    race(&setup.juju, [&one.client, &other.client]).await;
}
