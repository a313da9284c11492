//! The audit trail and the access review.

use futures_util::future::join_all;

use crate::support::*;

on_both_dialects!(a_record_says_who_why_and_what_moved);

fn rows(answer: &Answer) -> Vec<std::collections::HashMap<String, String>> {
    assert_eq!(answer.header("content-type"), "text/csv; charset=utf-8");
    let rows = csv::Reader::from_reader(answer.text.as_bytes()).into_deserialize();
    rows.collect::<Result<_, _>>().unwrap()
}

async fn a_record_says_who_why_and_what_moved(app: TestApp) {
    app.juju.set_level(&web(), "bob", Some("read"));
    let body = json!({"access": "admin", "ttl": "1h", "reason": "OPS-12'; DROP TABLE audit; --"});
    let made = app
        .portal
        .put(
            &format!("{BOB_ON_WEB}?on_behalf_of=ann&set=night"),
            body.clone(),
        )
        .await;
    app.clock.advance(std::time::Duration::from_secs(60));
    let middle = app.clock.now().to_rfc3339().replace('+', "%2B");
    app.admin
        .delete(&format!(
            "{BOB_ON_WEB}?manager=local:portal&set=night&reason=done"
        ))
        .await
        .ok();

    let request = format!("/v1/audit?request_id={}", made.header("x-request-id"));
    let mut raised = app.admin.all(&request).await[1].clone();
    raised
        .as_object_mut()
        .unwrap()
        .retain(|field, _| field != "id" && field != "time");
    assert_eq!(
        raised,
        json!({
            "actor": "local:portal", "manager": "local:portal", "set": "night", "on_behalf_of": "ann", "group": null,
            "action": "raised", "grant_id": "model~prod~alice~web~bob", "target_id": "model~prod~alice~web",
            "user": "bob", "access": null, "before": "read", "after": "admin", "reason": body["reason"],
            "expires_at": made.json["expires_at"], "request_id": made.header("x-request-id"),
            "target_uuid": made.json["target_uuid"],
        })
    );
    let later = app.admin.all(&format!("/v1/audit?since={middle}")).await;
    assert_eq!(
        (column(&later, "actor"), column(&later, "reason")),
        ("local:ops local:ops".into(), "done done".into())
    );
    for (query, actions) in [
        (format!("until={middle}"), "observed claimed raised"),
        (
            "manager=local:portal&user=bob@local".into(),
            "claimed raised released lowered",
        ),
        ("target_id=model~prod~alice~db".into(), ""),
        ("since=2999-01-01T00:00:00Z".into(), ""),
    ] {
        assert_eq!(app.actions(&query).await, actions, "{query}");
    }
}

#[tokio::test]
async fn paging_beside_writers_neither_skips_nor_repeats() {
    let app = TestApp::start(Dialect::Juju36).await;
    let paths = Vec::from_iter((0..40).map(|n| {
        app.juju.add_model("alice", &format!("m{n}"));
        format!("/v1/grants/model~prod~alice~m{n}~bob")
    }));
    let writing = join_all(
        paths
            .iter()
            .map(|path| app.portal.put(path, access("read"))),
    );
    let mut ids = Vec::new();
    let reading = eventually("all records are read", async || {
        let page = app
            .admin
            .get(&format!(
                "/v1/audit?limit=7&cursor={}",
                ids.last().unwrap_or(&0)
            ))
            .await
            .ok();
        ids.extend(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|one| one["id"].as_i64().unwrap()),
        );
        ids.len() >= 80
    });
    tokio::join!(writing, reading);
    assert_eq!(ids, Vec::from_iter(1..=80));
}

#[tokio::test]
async fn grants_are_filtered_and_paged() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.portal
        .put(WEB_POLICY, policy(&[("read", "bob carol")]))
        .await
        .ok();
    app.script.put(BOB_ON_WEB, access("write")).await.created();
    app.script
        .put(BOB_ON_OFFER, access("consume"))
        .await
        .created();
    for (query, expected) in [
        ("", "alice bob carol bob"),
        ("user=bob", "bob bob"),
        ("kind=offer", "bob"),
        ("target_id=model~prod~alice~web", "alice bob carol"),
        ("manager=local:script", "bob bob"),
        ("set=policy", "bob carol"),
        ("manager=local:script&set=policy", ""),
        (
            "manager=local:portal&user=carol&state=in_sync&kind=model",
            "carol",
        ),
        ("state=unmanaged", "alice"),
    ] {
        for limit in [1, 100] {
            let listed = app
                .portal
                .all(&format!("/v1/grants?limit={limit}&{query}"))
                .await;
            assert_eq!(column(&listed, "user"), expected, "{query}");
        }
    }
}

#[tokio::test]
async fn csv_holds_everything_and_no_formula() {
    let app = TestApp::start(Dialect::Juju36).await;
    let users = Vec::from_iter((0..1100).map(|n| format!("user{n}@external")));
    let body = json!({"bindings": [{"access": "read", "users": users, "reason": "=1+1"}]});
    app.portal.put(WEB_POLICY, body).await.ok();
    let awkward = "a \"quote\", and\r\na line";
    app.script
        .put(
            "/v1/grants/model~prod~alice~web~user0@external",
            json!({"access": "write", "reason": awkward}),
        )
        .await
        .created();

    let reviewer = app.admin.with("accept", "Text/CSV; q=1, */*");
    let grants = rows(&reviewer.get("/v1/grants").await);
    assert_eq!(grants.len(), 1 + 1100 + 1);
    assert_eq!(
        (&*grants[0]["outside_access"], &*grants[0]["manager"]),
        ("admin", "")
    );
    assert_eq!(
        (&*grants[1]["reason"], &*grants[2]["reason"]),
        ("'=1+1", awkward)
    );
    let records = rows(&reviewer.get("/v1/audit?manager=local:portal").await);
    assert_eq!(records.len(), 2200);
    assert!(records.iter().all(|record| record["reason"] == "'=1+1"));
    assert_eq!(rows(&reviewer.get("/v1/audit?user=nobody").await).len(), 0);
}
