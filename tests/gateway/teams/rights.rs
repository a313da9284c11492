//! A set gives no more, now or later, than the token that declared it could.

use super::*;

fn narrowed(app: &TestApp, role: &str, limit: &str, to: &str) -> Client {
    app.anonymous
        .bearing(&token(json!({"sub": "portal", "role": role, limit: [to]})))
}

#[tokio::test]
async fn a_document_takes_the_rights_that_its_claims_would() {
    let app = TestApp::start(Dialect::Juju36).await;
    let (of_alice, reading) = (
        narrowed(&app, "admin", "targets", "model~prod~alice~w*"),
        narrowed(&app, "admin", "levels", "read"),
    );
    for (client, bad) in [
        (&app.portal, ("add-model", "cloud~prod~*", "bob")),
        (&app.portal, ("login", "controller~prod", "bob")),
        (&app.portal, ("read", "model~prod~admin~controller", "bob")),
        (&app.portal, ("read", ON_WEB, "everyone@external")),
        (&of_alice, ("read", ALICES, "bob")),
        (&of_alice, ("read", "model~*~alice~web", "bob")),
        (&of_alice, ("read", "model~prod~alice~db", "bob")),
        (&reading, ("write", ON_WEB, "bob")),
    ] {
        client
            .put(SET, document(&[("read", ON_WEB, "carol"), bad]))
            .await
            .problem(403, "forbidden");
    }
    app.portal
        .put(
            &format!("{SET}?import=true"),
            document(&[("read", ON_WEB, "bob")]),
        )
        .await
        .problem(403, "forbidden");
    assert_eq!(app.juju.counts().writes, 0);
    of_alice
        .put(SET, document(&[("read", "model~prod~alice~we*", "bob")]))
        .await
        .ok();
    assert_eq!(app.level(&web(), "bob"), "read");
}

#[tokio::test]
async fn a_writers_pattern_skips_the_controller_model() {
    let app = TestApp::start(Dialect::Juju36).await;
    let own = Place::model("admin/controller");
    app.admin.put(TEAM, members("bob")).await.ok();
    let everywhere = document(&[("admin", "model~prod~*~*", "+team")]);
    app.portal.put(SET, everywhere.clone()).await.ok();
    app.scan().await;
    app.admin.put(TEAM, members("bob carol")).await.ok();
    assert_eq!(
        [&own, &web()].map(|place| levels(&app, place, "bob carol")),
        ["- -", "admin admin"]
    );
    assert_eq!(standing(&app.portal).await, "in_sync");
    app.admin.put(SET, everywhere).await.ok();
    assert_eq!(app.level(&own, "bob"), "admin");
}

#[tokio::test]
async fn a_token_replaces_only_what_it_could_have_declared() {
    let app = TestApp::start(Dialect::Juju36).await;
    let small = document(&[("read", ON_WEB, "carol")]);
    let of_web = narrowed(&app, "admin", "targets", ON_WEB);
    let full = app.anonymous.named("portal", "admin");
    for (old, lesser) in [
        (("read", ALICES, "bob"), &of_web),
        (
            ("write", ON_WEB, "bob"),
            &narrowed(&app, "admin", "levels", "read"),
        ),
        (("add-model", "cloud~prod~aws", "bob"), &app.portal),
        (("read", "model~prod~admin~controller", "bob"), &app.portal),
    ] {
        full.put(SET, document(&[old])).await.ok();
        let writes = app.juju.counts().writes;
        for answer in [
            lesser.put(SET, small.clone()).await,
            lesser.delete(SET).await,
        ] {
            assert!(!answer.problem(403, "forbidden").contains("prod"));
        }
        assert_eq!(app.juju.counts().writes, writes);
    }
    full.put(&Target::db().grant("bob"), access("read"))
        .await
        .created();
    of_web
        .delete("/v1/sets/default")
        .await
        .problem(403, "forbidden");
    assert_eq!(app.level(&db(), "bob"), "read");
}

#[tokio::test]
async fn a_narrowed_token_sees_only_its_part_of_a_set() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.admin.put(TEAM, members("bob nobody")).await.ok();
    app.portal
        .put(
            SET,
            document(&[("read", &format!("{ON_WEB} model~prod~alice~db"), "+team")]),
        )
        .await
        .ok();
    app.portal
        .put(
            "/v1/sets/other",
            document(&[("read", "model~prod~alice~d*", "bob")]),
        )
        .await
        .ok();
    let of_web = narrowed(&app, "reader", "targets", ON_WEB);
    let shown = of_web.get(SET).await;
    assert!(
        shown.text.contains("web~nobody") && !shown.text.contains("~db"),
        "{}",
        shown.text
    );
    assert_eq!(
        of_web.all("/v1/sets?limit=1").await,
        json!([{"manager": "local:portal", "set": "web", "declared": true, "claims": 1}])
    );
}

#[tokio::test]
async fn a_named_model_that_migrates_out_of_the_declarers_reach_gives_nobody_more() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    let edge = app.add_edge(Dialect::Juju36).await;
    ["bob", "carol"].iter().for_each(|user| edge.add_user(user));
    app.admin.put(TEAM, members("bob")).await.ok();
    narrowed(&app, "writer", "targets", ALICES)
        .put(SET, document(&[("write", ON_WEB, "+team")]))
        .await
        .ok();
    app.juju.migrate("alice/web", &edge);
    app.scan().await;
    app.admin.put(TEAM, members("carol")).await.ok();
    assert_eq!(
        ["bob", "carol"].map(|user| edge.level(&web(), user)),
        [None, None]
    );
    assert_eq!(standing(&app.portal).await, "drifted forbidden");
}
