//! Who has access and why, now and in the past.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::backends::{self, ALICE, BOB, CAROL, EVERYONE, catalogue, codes, lab, mail, shop};
use crate::support::cases::Target;
use crate::support::*;

const ON_WEB: &str = "target_id=model~prod~alice~web";

async fn items(client: &Client, query: &str) -> Vec<Value> {
    let all = client.all(&format!("/v1/access?{query}")).await;
    all.as_array().unwrap().clone()
}

/// Each item as in `bob admin: superuser admin, claim write web-team`.
async fn ways(app: &TestApp, query: &str) -> Vec<String> {
    let way = |way: &Value| {
        let fields = ["source", "access", "group", "role", "controller", "through"];
        Vec::from_iter(fields.iter().filter_map(|field| way[field].as_str())).join(" ")
    };
    let line = |item: &Value| {
        let via = Vec::from_iter(item["via"].as_array().unwrap().iter().map(way)).join(", ");
        format!("{} {}: {via}", text(&item["user"]), text(&item["access"]))
    };
    items(&app.admin, query).await.iter().map(line).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn of(user: &str, target: &Target) -> String {
    format!("user={user}&target_id={}", target.id)
}

/// A moment with a quiet minute on each side.
fn moment(app: &TestApp) -> String {
    app.clock.advance(Duration::from_secs(60));
    let now = app.clock.now().format("%FT%T%.3fZ").to_string();
    app.clock.advance(Duration::from_secs(60));
    now
}

async fn page(app: &TestApp, query: &str) -> Value {
    app.admin.get(&format!("/v1/access?{query}")).await.ok()
}

/// Each filter and each size of page must give the very rows that the whole list has.
async fn assert_filters_agree(app: &TestApp, when: &str) {
    let all = items(&app.admin, &format!("limit=1000&{when}")).await;
    assert_eq!(items(&app.admin, &format!("limit=3&{when}")).await, all);
    let mut filters = BTreeSet::new();
    for item in &all {
        let (id, user) = (text(&item["target_id"]), text(&item["user"]));
        let parts = Vec::from_iter(id.split('~'));
        filters.insert((format!("target_id={id}"), "", Some(id.to_owned()), None));
        filters.insert((format!("kind={}", parts[0]), parts[0], None, None));
        filters.insert((format!("user={user}"), "", None, Some(user)));
        filters.insert((format!("user={user}&kind=offer"), "offer", None, Some(user)));
    }
    for (filter, kind, id, user) in filters {
        let passes = |item: &&Value| {
            text(&item["target_id"]).starts_with(kind)
                && id.as_ref().is_none_or(|id| item["target_id"] == **id)
                && user.is_none_or(|user| item["user"] == user)
        };
        let wanted = Vec::from_iter(all.iter().filter(passes).cloned());
        let mut found = items(&app.admin, &format!("{filter}&limit=7&{when}")).await;
        // Only a user who is asked for gets rows for what everyone has.
        let has_more_than_everyone = |item: &Value| {
            let mut via = item["via"].as_array().unwrap().iter();
            via.any(|way| way["source"] != "everyone")
        };
        found.retain(has_more_than_everyone);
        assert_eq!(found, wanted, "{filter}&{when}");
    }
}

on_both_dialects!(
    it_agrees_with_the_controller_now_and_at_each_moment,
    each_way_in_is_named,
    a_namesake_has_its_own_past,
);

async fn it_agrees_with_the_controller_now_and_at_each_moment(app: TestApp) {
    let (web, db, offer) = (Target::web(), Target::db(), Target::postgresql());
    let controller = Target::controller();
    let held = || {
        let mut held = BTreeSet::new();
        for (target, user) in cases::each(&[&web, &db, &offer, &controller], &["bob", "carol"]) {
            let is_above = controller.level(&app, user) == "superuser"
                || (target.id == offer.id && db.level(&app, user) == "admin");
            let level = if is_above {
                target.highest().into()
            } else {
                target.level(&app, user)
            };
            held.extend((level != "-").then(|| format!("{} {user} {level}", target.id)));
        }
        held
    };
    let listed = async |when: &str| {
        let mut items = items(&app.admin, when).await;
        items.retain(|item| ["bob", "carol"].contains(&text(&item["user"])));
        items.retain(|item| {
            [&web, &db, &offer, &controller]
                .iter()
                .any(|one| item["target_id"] == one.id)
        });
        let line = |item: &Value| {
            ["target_id", "user", "access"]
                .map(|field| text(&item[field]))
                .join(" ")
        };
        BTreeSet::from_iter(items.iter().map(line))
    };
    let mut past = Vec::new();
    for (target, user, level) in [
        (&web, "bob", "read"),
        (&db, "carol", "admin"),
        (&controller, "bob", "superuser"),
        (&offer, "carol", "consume"),
        (&db, "carol", "write"),
        (&web, "bob", "-"),
        (&controller, "bob", "login"),
    ] {
        target.set_by_hand(&app, user, level);
        app.scan().await;
        assert_eq!(listed("").await, held());
        past.push((moment(&app), held()));
    }
    app.juju.set_down(true);
    let history = items(&app.admin, "since=1d").await;
    for (at, held) in past {
        assert_eq!(listed(&format!("at={at}")).await, held, "{at}");
        for item in items(&app.admin, &format!("at={at}")).await {
            assert!(history.contains(&item), "{item}");
        }
    }
    assert_filters_agree(&app, "").await;
    assert_filters_agree(&app, "since=1d").await;
}

async fn each_way_in_is_named(app: TestApp) {
    app.juju.set_level(&web(), "bob", Some("read"));
    app.admin
        .put("/v1/groups/team", json!({"members": ["bob"]}))
        .await
        .ok();
    let binding = json!({"targets": [Target::web().id], "groups": ["team"], "access": "write", "reason": "OPS-12"});
    app.portal
        .put("/v1/sets/web", json!({"bindings": [binding]}))
        .await
        .ok();
    Target::controller().set_by_hand(&app, "bob", "superuser");
    Target::web().set_by_hand(&app, EVERYONE, "read");
    app.scan().await;
    let bob = format!("user=bob&{ON_WEB}");
    let all_three = ["bob admin: superuser admin, claim write team, outside read"];
    assert_eq!(ways(&app, &bob).await, all_three);
    assert_eq!(
        items(&app.admin, &bob).await[0]["via"][1],
        json!({"source": "claim", "access": "write", "manager": "local:portal", "set": "web", "group": "team", "reason": "OPS-12"})
    );
    let then = moment(&app);
    app.portal.delete("/v1/sets/web").await.ok();
    assert_eq!(ways(&app, &format!("{bob}&at={then}")).await, all_three);
    assert_eq!(
        ways(&app, &of("bob", &Target::cloud("aws"))).await,
        ["bob admin: superuser admin"]
    );
    assert_eq!(
        ways(&app, &of("alice", &Target::postgresql())).await,
        ["alice admin: model-admin admin, outside admin"]
    );
    assert_eq!(
        ways(&app, &of(CAROL, &Target::web())).await,
        [format!("{CAROL} read: everyone read")]
    );
    assert!(ways(&app, &of("carol", &Target::web())).await.is_empty());
    let admins = items(&app.admin, &format!("{ON_WEB}&access=write")).await;
    let wanted = Vec::from_iter(BTreeSet::from([USERNAME, "admin", "alice", "bob"]));
    assert_eq!(column(&admins.into(), "user"), wanted.join(" "));
}

async fn a_namesake_has_its_own_past(app: TestApp) {
    let (controller, old) = (
        Target::controller(),
        app.portal.put(BOB_ON_WEB, access("read")).await.created(),
    );
    controller.set_by_hand(&app, "carol", "superuser");
    app.scan().await;
    moment(&app);
    app.juju.destroy(&web());
    app.scan().await;
    let between = moment(&app);
    let new = app.juju.add_model("alice", "web");
    app.scan().await;
    assert!(
        items(&app.admin, &format!("{ON_WEB}&at={between}"))
            .await
            .is_empty()
    );
    let bob = items(&app.admin, &format!("{ON_WEB}&user=bob&since=1d")).await;
    assert_eq!(
        (bob.len(), &bob[0]["target_uuid"]),
        (1, &old["target_uuid"])
    );
    let carol = items(&app.admin, &format!("{ON_WEB}&user=carol&since=1d")).await;
    assert_eq!(carol.len(), 2);
    for item in carol {
        let is_new = item["target_uuid"] == new;
        assert_eq!(
            (item["until"].is_null(), *text(&item["since"]) > *between),
            (is_new, is_new)
        );
    }
}

#[tokio::test]
async fn a_period_ends_when_juju_lowers_it() {
    let app = TestApp::start(Dialect::Juju36).await;
    let timed = |ttl| json!({"access": "read", "ttl": ttl});
    app.portal.put(BOB_ON_WEB, timed("10m")).await.created();
    let renewed = app.portal.put(BOB_ON_WEB, timed("1h")).await.ok();
    let bob = format!("{ON_WEB}&user=bob&since=1d");
    let expiry = items(&app.admin, &bob).await[0]["via"][0]["expires_at"].clone();
    assert_eq!(expiry, renewed["claims"][0]["expires_at"]);
    app.juju.set_down(true);
    app.after(3600).await;
    let back = moment(&app);
    app.juju.set_down(false);
    eventually("the level is lowered", async || {
        app.after(60).await;
        app.level(&web(), "bob") == "-"
    })
    .await;
    let [claimed, lingering] = &items(&app.admin, &bob).await[..] else {
        panic!()
    };
    assert_eq!(claimed["until"], lingering["since"]);
    assert_eq!(
        lingering["via"],
        json!([{"source": "claim", "access": "read", "ending": true}])
    );
    assert!(*text(&lingering["until"]) > *back);
    let edge = text(&claimed["until"]);
    for (when, only) in [("until", claimed), ("since", lingering), ("at", lingering)] {
        let query = format!("{ON_WEB}&user=BOB&{when}={edge}");
        assert_eq!(items(&app.admin, &query).await, std::slice::from_ref(only));
    }
}

#[tokio::test]
async fn a_superuser_has_a_model_only_while_it_is_on_their_controller() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    let edge = app.add_edge(Dialect::Juju36).await;
    edge.add_user("erin");
    edge.set_level(&Place::Controller, "erin", Some("superuser"));
    Target::controller().set_by_hand(&app, "bob", "superuser");
    app.scan().await;
    let before = format!("at={}", moment(&app));
    app.juju.migrate("alice/web", &edge);
    app.scan().await;
    for (query, wanted) in [
        (format!("user=bob&{before}"), "model~prod~alice~web"),
        (
            format!("user=bob&controller=prod&{before}"),
            "model~prod~alice~web",
        ),
        (
            format!("user=bob&{ON_WEB}&{before}"),
            "model~prod~alice~web",
        ),
        (format!("user=erin&{before}"), ""),
        (format!("controller=edge&{before}"), ""),
        ("user=bob".into(), ""),
        ("user=erin".into(), "model~edge~alice~web"),
    ] {
        let mut found = items(&app.admin, &query).await;
        found.retain(|item| text(&item["target_id"]).ends_with("~web"));
        assert_eq!(column(&found.into(), "target_id"), wanted, "{query}");
    }
}

#[tokio::test]
async fn jaas_groups_and_roles_count_for_as_long_as_scans_saw_them() {
    let app = backends::start(Dialect::Jaas).await;
    for set in ["group-sre", "group-web", "role-operator"] {
        app.juju.add_group_or_role(set);
    }
    for tuple in [
        "user-bob@example.com member group-web",
        "group-web#member member group-sre",
        "group-sre#member member group-web",
        "group-sre#member administrator model-alice@example.com/shop",
        "group-web#member assignee role-operator",
        "role-operator#assignee can_addmodel cloud-lab",
        "user-carol@example.com administrator controller-workload",
        "user-dave@example.com administrator controller-jimm",
    ] {
        app.juju.set_tuple(tuple, true);
    }
    app.scan().await;
    let then = moment(&app);
    assert_filters_agree(&app, "").await;
    app.juju
        .set_tuple("user-bob@example.com member group-web", false);
    app.scan().await;
    for (user, target, wanted) in [
        (BOB, shop(), "admin: jaas-group admin sre"),
        (
            BOB,
            catalogue(),
            "admin: jaas-group admin sre model-admin, everyone read",
        ),
        (BOB, lab(), "add-model: jaas-role add-model operator"),
        (CAROL, mail(), "admin: superuser admin workload"),
        (
            CAROL,
            catalogue(),
            "admin: superuser admin workload, everyone read",
        ),
        ("dave@example.com", lab(), "admin: superuser admin"),
        (ALICE, mail(), "admin: outside admin"),
    ] {
        let query = format!("{}&at={then}", of(user, &target));
        assert_eq!(ways(&app, &query).await, [format!("{user} {wanted}")]);
    }
    assert!(ways(&app, &of(BOB, &shop())).await.is_empty());
    assert_filters_agree(&app, "since=1d").await;
    assert_eq!(codes(&page(&app, "").await), "inheritance-unknown");

    let before = items(&app.admin, "").await;
    app.juju
        .set_hook(|call| match call.params["tuple"]["target_object"] == "" {
            true => backends::failure("out of order", ""),
            false => Fault::None,
        });
    app.scan().await;
    assert_eq!(items(&app.admin, "").await, before);
    let warned = codes(&page(&app, "").await);
    assert_eq!(warned, "partly-scanned inheritance-unknown");
    let unread = moment(&app);
    app.juju.set_hook(|_| Fault::None);
    app.scan().await;
    assert_eq!(codes(&page(&app, &format!("at={unread}")).await), warned);
    assert_eq!(codes(&page(&app, "").await), "inheritance-unknown");
}

#[tokio::test]
async fn pages_and_the_export_miss_nobody_on_many_and_large_targets() {
    let app = TestApp::start(Dialect::Juju36).await;
    for number in 0..40 {
        app.juju.add_model("alice", &format!("m{number}"));
    }
    // PostgreSQL's usual collations order these differently from their bytes.
    let users = (0..1100).map(|n| format!("u{}{n}@external", ["", "-", ".", "z"][n % 4]));
    let binding =
        json!({"access": "read", "users": Vec::from_iter(users), "reason": "=1+1, \"a\""});
    app.portal
        .put(WEB_POLICY, json!({"bindings": [binding]}))
        .await
        .ok();
    for user in ["u-9z", "u5z", "zed"] {
        app.juju.add_user(user);
        Target::controller().set_by_hand(&app, user, "superuser");
    }
    app.scan().await;
    let all = items(&app.admin, "limit=1000").await;
    let mut history = items(&app.admin, "limit=97&since=1d").await;
    history.retain(|item| item["until"].is_null());
    assert!(history == all);
    let on_web = items(&app.admin, &format!("{ON_WEB}&limit=97")).await;
    let mut held = BTreeSet::from_iter(app.juju.levels(&web()).into_keys());
    held.extend(["u-9z", "u5z", "zed", "admin", USERNAME].map(String::from));
    assert_eq!(
        column(&on_web.into(), "user"),
        Vec::from_iter(held).join(" ")
    );
    let models = items(&app.admin, "user=zed&kind=model&limit=9").await;
    assert_eq!(
        models.len(),
        app.admin
            .all("/v1/targets?kind=model")
            .await
            .as_array()
            .unwrap()
            .len()
    );

    let csv = app.admin.with("accept", "text/csv").get("/v1/access").await;
    let count = all.iter().map(|item| item["via"].as_array().unwrap().len());
    assert_eq!(csv.text.lines().count(), 1 + count.sum::<usize>());
    assert_eq!(
        csv.text
            .matches(r#",claim,read,local:portal,policy,,"'=1+1, ""a""","#)
            .count(),
        1100
    );
    assert_eq!(csv.header("x-warnings"), "hidden-grants");
    assert_eq!(
        page(&app, "").await["known_since"],
        csv.header("x-known-since")
    );
}

#[tokio::test]
async fn a_narrowed_token_sees_only_its_targets_and_users() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    let _edge = app.add_edge(Dialect::Juju36).await;
    Target::controller().set_by_hand(&app, "bob", "superuser");
    app.scan().await;
    let claims =
        json!({"sub": "x", "role": "reader", "targets": ["model~prod~alice~w*"], "users": ["b*"]});
    let client = app.anonymous.bearing(&token(claims));
    for query in ["limit=1", "user=bob", "since=1d"] {
        let seen = Value::from(items(&client, query).await);
        assert_eq!(
            [column(&seen, "target_id"), column(&seen, "user")],
            ["model~prod~alice~web", "bob"]
        );
    }
    assert_eq!(
        column(
            &client.get("/v1/access?user=bob").await.ok()["warnings"],
            "id"
        ),
        "controller~prod"
    );
    for query in [
        "user=alice",
        "target_id=model~prod~alice~db",
        "controller=edge",
    ] {
        client
            .get(&format!("/v1/access?{query}"))
            .await
            .problem(403, "forbidden");
    }
}

#[tokio::test]
async fn a_token_for_some_users_is_not_shown_the_claims_of_everyone() {
    let app = TestApp::start(Dialect::Juju36).await;
    let terms = json!({"access": "write", "reason": "OPS-1"});
    let everyone = format!("/v1/grants/model~prod~alice~web~{EVERYONE}");
    app.admin.put(&everyone, terms).await.created();
    app.scan().await;
    let client = app.anonymous.bearing(&token(
        json!({"sub": "x", "role": "reader", "users": [BOB]}),
    ));
    let bob = items(&client, &format!("{ON_WEB}&user={BOB}")).await;
    assert_eq!(
        bob[0]["via"],
        json!([{"source": "everyone", "access": "write"}])
    );
    let all = client.get(&format!("/v1/access?{ON_WEB}")).await.ok();
    assert_eq!(codes(&all), "everyone-withheld hidden-grants");
}

#[tokio::test]
async fn a_revoked_hand_grant_is_outside_access_until_juju_lowers_it() {
    let app = TestApp::start(Dialect::Juju36).await;
    Target::web().set_by_hand(&app, "bob", "admin");
    app.scan().await;
    app.juju.set_down(true);
    let answer = app.admin.act(&format!("{BOB_ON_WEB}/revoke")).await;
    assert_eq!(answer.status, 202);
    let down = moment(&app);
    app.juju.set_down(false);
    eventually("the level is lowered", async || {
        app.after(60).await;
        app.level(&web(), "bob") == "-"
    })
    .await;
    for when in ["since=1d".into(), format!("at={down}")] {
        let query = format!("{ON_WEB}&user=bob&{when}");
        let mut found = ways(&app, &query).await;
        found.dedup();
        assert_eq!(found, ["bob admin: outside admin"]);
    }
    assert!(ways(&app, &format!("{ON_WEB}&user=bob")).await.is_empty());
}

#[tokio::test]
async fn renaming_jaas_keeps_no_groups_access_alive() {
    let mut app = backends::start(Dialect::Jaas).await;
    let holds = "group-sre#member administrator model-alice@example.com/shop";
    app.juju.add_group_or_role("group-sre");
    app.juju
        .set_tuple("user-bob@example.com member group-sre", true);
    app.juju.set_tuple(holds, true);
    app.scan().await;
    app.setup.edit("controllers.prod", "controllers.main");
    app.restart().await;
    app.scan().await;
    let bob = format!("user={BOB}&kind=model");
    assert_eq!(
        ways(&app, &bob).await,
        [format!("{BOB} admin: jaas-group admin sre")]
    );
    app.juju.set_tuple(holds, false);
    app.scan().await;
    assert_eq!(ways(&app, &bob).await, [""; 0]);
}

#[tokio::test]
async fn a_time_without_scans_stays_on_record() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.scan().await;
    let before = moment(&app);
    app.after(3600).await;
    assert_eq!(codes(&page(&app, "").await), "scan-overdue hidden-grants");
    let during = moment(&app);
    app.scan().await;
    for (when, warned) in [
        (format!("at={before}"), "hidden-grants"),
        (format!("at={during}"), "scan-overdue hidden-grants"),
        (format!("since={before}"), "scan-overdue hidden-grants"),
        (String::new(), "hidden-grants"),
    ] {
        assert_eq!(codes(&page(&app, &when).await), warned, "{when}");
    }
}

#[tokio::test]
async fn an_account_that_is_not_a_superuser_says_so() {
    let setup = Setup::new(Dialect::Juju36, "").await;
    setup
        .juju
        .set_level(&Place::Controller, USERNAME, Some("login"));
    setup.juju.set_level(&web(), USERNAME, Some("admin"));
    let app = setup.start().await;
    app.scan().await;
    let warned = codes(&page(&app, &format!("{ON_WEB}&user=bob")).await);
    assert!(warned.contains("not-superuser"), "{warned}");
}

#[tokio::test]
async fn a_controller_that_is_not_configured_is_warned_of_or_refused() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    let edge = app.add_edge(Dialect::Juju36).await;
    edge.add_model("alice", "shop");
    app.scan().await;
    app.setup.edit(&edge.settings("edge"), "");
    app.restart().await;
    let left = page(&app, "controller=edge&user=alice&kind=model").await;
    assert_eq!(column(&left["items"], "target_id"), "model~edge~alice~shop");
    for page in [left, page(&app, "").await] {
        assert!(codes(&page).contains("not-configured"), "{page}");
    }
    for path in [
        "access?controller=prdo",
        "access?target_id=controller~prdo",
        "grants?controller=prdo",
    ] {
        let answer = app.admin.get(&format!("/v1/{path}")).await;
        assert_eq!(answer.json["code"], "unknown-controller", "{path}");
    }
}

#[tokio::test]
async fn it_says_what_it_cannot_know() {
    let app = TestApp::start(Dialect::Juju4).await;
    assert_eq!(codes(&page(&app, "").await), "not-scanned");
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    let early = moment(&app);
    app.juju.disable_user("bob");
    app.scan().await;
    let bob = page(&app, &format!("user=bob&{ON_WEB}")).await;
    assert_eq!(
        [codes(&bob), column(&bob["items"], "access")],
        ["hidden-grants unverified", "read"]
    );
    let alice = async |when: &str| page(&app, &format!("user=alice&{ON_WEB}&{when}")).await;
    assert_eq!(
        codes(&alice(&format!("at={early}")).await),
        "not-scanned hidden-grants"
    );
    let before = alice("at=2020-01-01").await;
    assert_eq!(codes(&before), "before-history not-scanned hidden-grants");
    assert_eq!(before["items"], json!([]));
}

#[tokio::test]
async fn a_bad_time_or_a_contradiction_is_refused_with_its_cause() {
    let app = TestApp::start(Dialect::Juju36).await;
    for (query, cause) in [
        ("at=tuesday", "RFC 3339"),
        ("at=9000-01-01", "future"),
        ("since=9000-01-01", "future"),
        ("at=1d&until=1h", "not both"),
        ("since=1h&until=2h", "not after"),
        ("kind=cloud&access=write", "not a level of cloud"),
        ("target_id=cloud~prod~aws&kind=model", "no model"),
        ("target_id=cloud~prod~aws&controller=edge", "not on edge"),
        (
            "target_id=cloud~prod~aws&access=read",
            "not a level of cloud",
        ),
    ] {
        let answer = app.admin.get(&format!("/v1/access?{query}")).await;
        let detail = answer.problem(422, "invalid-request");
        assert!(detail.contains(cause), "{query}: {detail}");
    }
    app.admin
        .get("/v1/access?cursor=x")
        .await
        .problem(400, "malformed-request");
}
