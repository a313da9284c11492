//! Who may ask for what.

use super::*;

#[tokio::test]
async fn a_request_outside_the_entitlement_says_what_may_be_asked_for() {
    let app = entitled(Dialect::Juju36).await;
    let mut too_long = asking("write", "alice/web");
    too_long["ttl"] = "5h".into();
    let offer = json!({"target": "offer~prod~alice~db~postgresql", "access": "admin", "ttl": "1h", "reason": "why"});
    for body in [
        asking("read", "alice/web"),
        asking("write", "admin/controller"),
        too_long,
        offer,
    ] {
        let detail = person(&app, "bob")
            .post(REQUESTS, body)
            .await
            .problem(403, "forbidden");
        assert!(
            detail.contains("one (write on model~prod~*~*, for at most 4h)"),
            "{detail}"
        );
    }
    for model in ["alice/db", "alice/unknown"] {
        let answer = person(&app, "dave")
            .post(REQUESTS, asking("admin", model))
            .await;
        assert!(
            answer
                .problem(403, "forbidden")
                .contains("ask for anything")
        );
    }
    let nameless = app.admin.post(REQUESTS, asking("admin", "alice/db")).await;
    assert!(nameless.problem(403, "forbidden").contains("--as"));
    assert_eq!(app.admin.get(REQUESTS).await.ok()["items"], json!([]));
    assert_eq!(app.level(&Place::model("alice/db"), "dave"), "-");
}

#[tokio::test]
async fn a_bad_request_names_its_field() {
    let app = entitled(Dialect::Juju36).await;
    for (field, value) in [
        ("reason", " "),
        ("ttl", "soon"),
        ("ttl", "0s"),
        ("access", "consume"),
        ("user", "carol"),
    ] {
        let mut body = asking("write", "alice/web");
        body[field] = value.into();
        let answer = person(&app, "bob").post(REQUESTS, body).await;
        assert!(
            answer.status == 422 && answer.text.contains(field),
            "{}",
            answer.text
        );
    }
}

#[tokio::test]
async fn asking_again_gives_the_open_request_and_extends_nothing() {
    let app = entitled(Dialect::Juju36).await;
    let (bob, request) = (person(&app, "bob"), ask(&app, "write").await);
    let again = async || bob.post(REQUESTS, asking("write", "alice/web")).await.ok();
    assert_eq!(path_of(&again().await), request);
    let end = decide(&app, "dave", &request, "approve").await.ok()["expires_at"].clone();
    app.after(1800).await;
    assert_eq!(again().await["expires_at"], end);
    app.after(1801).await;
    assert_eq!(outcome(&app, &request).await, "ended -");
    assert_ne!(ask(&app, "write").await, request);
}

#[tokio::test]
async fn emergency_access_is_granted_at_once_whatever_waits() {
    let app = entitled(Dialect::Juju36).await;
    let (bob, db) = (person(&app, "bob"), Place::model("alice/db"));
    for number in 0..20 {
        app.juju.add_model("alice", &format!("m{number}"));
        bob.post(REQUESTS, asking("write", &format!("alice/m{number}")))
            .await
            .created();
    }
    let refused = bob.post(REQUESTS, asking("write", "alice/web")).await;
    assert_eq!(refused.json["code"], "too-many-waiting");

    bob.post("/v1/requests?dry_run=true", asking("admin", "alice/db"))
        .await
        .ok();
    assert_eq!(app.level(&db, "bob"), "-");
    let request = bob
        .post(REQUESTS, asking("admin", "alice/db"))
        .await
        .created();
    assert_eq!(
        [&request["state"], &request["entitlement"]],
        ["granted", "now"]
    );
    assert_eq!(app.level(&db, "bob"), "admin");
    assert!(
        app.actions("target_id=model~prod~alice~db&user=bob")
            .await
            .contains("requested")
    );
    app.after(3601).await;
    assert_eq!(app.level(&db, "bob"), "-");
}

#[tokio::test]
async fn where_several_fit_one_must_be_named() {
    let settings = ENTITLEMENTS.replace("levels = ['write']", "levels = ['write', 'admin']");
    let app = TestApp::with(Dialect::Juju36, &settings).await;
    fill_groups(&app.admin).await;
    let (bob, mut body) = (person(&app, "bob"), asking("admin", "alice/web"));
    let unclear = bob.post(REQUESTS, body.clone()).await;
    assert!(
        unclear.status == 422 && unclear.text.contains("one, two"),
        "{}",
        unclear.text
    );
    body["entitlement"] = "two".into();
    assert_eq!(
        bob.post(REQUESTS, body).await.created()["approvals_needed"],
        2
    );
}

#[tokio::test]
async fn an_exclusive_target_is_refused_at_once_unless_it_allows_the_entitlement() {
    let app = entitled(Dialect::Juju36).await;
    let mut held = exclusive("admin", "alice");
    app.admin.put(WEB_POLICY, held.clone()).await.ok();
    person(&app, "bob")
        .post(REQUESTS, asking("write", "alice/web"))
        .await
        .expect(409);
    held["allow_managers"] = json!(["entitlement:one"]);
    app.admin.put(WEB_POLICY, held).await.ok();
    let request = granted(&app).await;
    app.scan().await;
    app.after(60).await;
    assert_eq!(outcome(&app, &request).await, "granted write");
    decide(&app, "bob", &request, "withdraw").await.ok();
    assert_eq!(outcome(&app, &request).await, "withdrawn -");
}

#[tokio::test]
async fn a_requester_sees_its_own_requests_and_those_it_may_approve() {
    let app = entitled(Dialect::Juju36).await;
    let bobs = ask(&app, "admin").await;
    let carols = path_of(
        &person(&app, "carol")
            .post(REQUESTS, asking("write", "alice/web"))
            .await
            .created(),
    );
    for (user, query, users) in [
        ("bob", "", "bob"),
        ("bob", "user=carol", ""),
        ("erin@external", "", "bob"),
        ("carol", "", "carol bob"),
        ("carol", "to_approve=true", "bob"),
        ("dave", "state=waiting&user=carol", "carol"),
        ("dave", "state=granted", ""),
        ("alice", "", ""),
    ] {
        let listed = person(&app, user)
            .all(&format!("{REQUESTS}?limit=1&{query}"))
            .await;
        assert_eq!(column(&listed, "user"), users, "{user} {query}");
    }
    person(&app, "bob")
        .get(&carols)
        .await
        .problem(404, "request-not-found");
    decide(&app, "bob", &carols, "withdraw")
        .await
        .problem(404, "request-not-found");
    decide(&app, "carol", &bobs, "approve").await.ok();
    assert_eq!(
        person(&app, "carol")
            .all("/v1/requests?to_approve=true")
            .await,
        json!([])
    );
}

#[tokio::test]
async fn a_bad_entitlement_stops_serve_and_check_and_names_its_key() {
    for (from, to, key) in [
        ("levels = ['write']", "levels = ['consume']", "levels"),
        ("'model~prod~*~*'", "'model~stage~*~*'", "targets"),
        ("name = 'two'", "name = 'one'", "entitlements[1].name"),
        ("max_ttl = '1h'", "max_ttl = 'long'", "max_ttl"),
        ("approvals = 2", "approval = 2", "approval"),
        ("'Erin@external'", "'everyone@external'", "approvers.users"),
    ] {
        let setup = Setup::new(Dialect::Juju36, &ENTITLEMENTS.replace(from, to)).await;
        for words in ["check", "serve"] {
            let (succeeded, text) = output(setup.command(words)).await;
            assert!(!succeeded && text.contains(key), "{words} {to}: {text}");
        }
    }
}

#[tokio::test]
async fn check_warns_of_an_entitlement_that_nobody_could_approve() {
    let app = TestApp::with(Dialect::Juju36, ENTITLEMENTS).await;
    let check = async || output(app.setup.command("check")).await;
    let (succeeded, text) = check().await;
    assert!(
        succeeded && text.contains("warning  entitlement one: nobody could get it"),
        "{text}"
    );
    fill_groups(&app.admin).await;
    assert!(!check().await.1.contains("warning  entitlement"));
}
