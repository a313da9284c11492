//! Unfinished work in each shape that the release of format 0001 could write, and how it ends.
//!
//! The JSON is spelled out here, so that it stays the release's whatever becomes of the types.

use chrono::{TimeDelta, Utc};

use super::tables::{create_0001, gauge};
use crate::support::*;

/// One user's grant on a model of its own. Levels are `-` for none.
struct Case {
    model: &'static str,
    /// As Juju spells them.
    user: &'static str,
    in_juju: &'static str,
    live: &'static str,
    outside: &'static str,
    /// The level of the portal's claim.
    claim: &'static str,
    /// The fields of the work that are not empty, or null for no work.
    work: Value,
    /// The level of a raise that was not answered.
    doubt: &'static str,
    marks: &'static [Mark],
    /// What Juju holds once the work has finished, and once the portal has then released its claim.
    ends: (&'static str, &'static str),
}

#[derive(PartialEq)]
enum Mark {
    Unverified,
    ClaimExpired,
    TargetGone,
    Exclusive,
}

const PLAIN: Case = Case {
    model: "",
    user: "bob",
    in_juju: "-",
    live: "-",
    outside: "-",
    claim: "-",
    work: Value::Null,
    doubt: "-",
    marks: &[],
    ends: ("-", "-"),
};

/// Disabled, so that a raise is refused.
const REFUSED: &str = "carol";
const OFFBOARDED: &str = "dave";

fn holder() -> Value {
    json!({"manager": "local:portal", "set": "default"})
}

fn origin(actor: &str) -> Value {
    json!({"actor": actor, "holder": holder(), "on_behalf_of": null, "reason": null, "expires_at": null, "request_id": null})
}

fn ask(earlier: Option<&str>, imported: Option<&str>) -> Value {
    let earlier = earlier.map(|level| {
        json!({
            "terms": {"level": level, "expires_at": null, "reason": null},
            "actor": "local:portal", "on_behalf_of": null, "created_at": "2026-12-25T15:32:55.920Z",
        })
    });
    json!({"asks": [{"holder": holder(), "earlier": earlier, "imported": imported}]})
}

fn revoking(spared: Option<&str>) -> Value {
    json!({"revoking": {"spared": spared, "importing": false}})
}

#[rustfmt::skip]
fn cases() -> Vec<Case> {
    use Mark::*;
    let holding = |level| Case { in_juju: level, live: level, ..PLAIN };
    let mut importing = ask(None, None);
    importing["revoking"] = json!({"spared": null, "importing": true});
    vec![
        Case { model: "ask", claim: "write", work: ask(None, None), ends: ("write", "-"), ..PLAIN },
        Case { model: "ask-over-outside", outside: "read", claim: "admin", work: ask(None, None), ends: ("admin", "read"), ..holding("read") },
        Case { model: "ask-earlier", claim: "admin", work: ask(Some("read"), None), ends: ("admin", "-"), ..holding("read") },
        Case { model: "ask-imported", claim: "write", work: ask(None, Some("read")), ends: ("write", "-"), ..holding("read") },
        Case { model: "ask-both", claim: "admin", work: ask(Some("read"), Some("write")), ends: ("admin", "-"), ..holding("write") },
        Case { model: "refused-earlier", user: REFUSED, claim: "admin", work: ask(Some("read"), None), ends: ("read", "-"), ..holding("read") },
        Case { model: "refused-imported", user: REFUSED, claim: "write", work: ask(None, Some("read")), ends: ("read", "read"), ..holding("read") },
        Case { model: "undo", work: json!({"undo": {"to": null}}), ..holding("admin") },
        Case { model: "undo-under-claim", claim: "admin", work: json!({"undo": {"to": "read"}}), ends: ("read", "-"), ..holding("admin") },
        Case { model: "release", outside: "read", work: json!({}), ends: ("read", "read"), ..holding("admin") },
        Case { model: "revoking", in_juju: "admin", live: "read", work: revoking(None), ..PLAIN },
        Case { model: "revoking-spared", outside: "read", work: revoking(Some("read")), ends: ("read", "read"), ..holding("write") },
        Case { model: "importing", in_juju: "admin", claim: "write", work: importing, marks: &[Unverified], ends: ("write", "-"), ..PLAIN },
        Case { model: "offboarding", user: OFFBOARDED, work: revoking(None), ..holding("write") },
        Case { model: "expiry", work: json!({"origin": origin("system:expiry")}), ..holding("write") },
        Case { model: "expired", claim: "write", marks: &[ClaimExpired], ..holding("write") },
        Case { model: "settling", work: json!({"origin": origin("system:settle")}), ..holding("write") },
        Case { model: "doubt-landed", in_juju: "admin", claim: "admin", doubt: "admin", work: ask(None, None), ends: ("admin", "-"), ..PLAIN },
        Case { model: "doubt-lost", claim: "admin", doubt: "admin", work: ask(None, None), ends: ("admin", "-"), ..PLAIN },
        Case { model: "doubt-alone", in_juju: "write", doubt: "write", ..PLAIN },
        Case { model: "unverified", work: json!({}), marks: &[Unverified], ..holding("write") },
        Case { model: "capitals", user: "Erin", work: json!({}), ..holding("write") },
        Case { model: "gone", work: json!({}), marks: &[TargetGone], ..holding("write") },
        Case { model: "exclusive", outside: "write", work: json!({}), marks: &[Exclusive], ..holding("write") },
    ]
}

fn quoted(text: &str) -> String {
    match text {
        "-" | "null" => "NULL".into(),
        text => format!("'{text}'"),
    }
}

impl Case {
    fn place(&self) -> Place {
        Place::model(&format!("alice/{}", self.model))
    }

    /// Sets Juju up, and returns the statements that write the rows.
    fn plant(&self, juju: &Simulator, any_case: bool) -> String {
        let uuid = juju.add_model("alice", self.model);
        juju.set_level(
            &self.place(),
            self.user,
            Some(self.in_juju).filter(|level| *level != "-"),
        );
        let (key, model, now) = (format!("model:{uuid}"), self.model, Utc::now());
        let (at, series) = (now.timestamp_millis(), if any_case { 3 } else { 4 });
        let user = if any_case {
            self.user.to_lowercase()
        } else {
            self.user.into()
        };
        let marked = |mark, then: &str, otherwise: &str| {
            if self.marks.contains(&mark) {
                then
            } else {
                otherwise
            }
            .to_owned()
        };

        let work = self.work.as_object().map_or(Value::Null, |fields| {
            let mut work = json!({
                "origin": origin("local:portal"), "since": now, "asks": [], "undo": null,
                "revoking": null, "attempts": 1, "last_error": "Juju did not answer in time",
            });
            work.as_object_mut().unwrap().extend(fields.clone());
            work
        });
        let until = now + TimeDelta::minutes(10);
        let doubt = (self.doubt != "-").then(|| {
            json!({"level": self.doubt, "until": until, "latest": self.doubt, "origin": origin("local:portal")})
        });
        let (state, due_at) = match (work.is_null(), &doubt) {
            (false, _) => ("pending", at.to_string()),
            (true, Some(_)) => ("-", at.to_string()),
            (true, None) => ("in_sync", "NULL".into()),
        };
        let [state, live, outside, doubt, work] = [
            state,
            self.live,
            self.outside,
            &json!(doubt).to_string(),
            &work.to_string(),
        ]
        .map(quoted);
        let gone_at = marked(Mark::TargetGone, &at.to_string(), "NULL");
        let exclusive = marked(Mark::Exclusive, "'local:ops', 'policy'", "NULL, NULL");
        let (unverified, any_case) = (marked(Mark::Unverified, "1", "0"), i64::from(any_case));
        let mut sql = format!(
            "INSERT INTO targets VALUES ('{key}', 'model', 'prod', 'model~prod~alice~{model}', \
             '{series}', 'alice', '{uuid}', 0, {gone_at}, {exclusive}, NULL); \
             INSERT INTO grants VALUES ('{key}', '{user}', {state}, {live}, NULL, {outside}, \
             {unverified}, {any_case}, {at}, {doubt}, {work}, {due_at});"
        );
        if self.claim != "-" {
            let (level, expires_at) = (
                self.claim,
                marked(Mark::ClaimExpired, &at.to_string(), "NULL"),
            );
            sql += &format!(
                "INSERT INTO claims VALUES ('{key}', '{user}', 'local:portal', 'default', \
                 '{level}', {expires_at}, NULL, 'local:portal', NULL, {at});"
            );
        }
        sql
    }
}

async fn every_shape_of_work_finishes(dialect: Dialect) {
    let (setup, cases) = (Setup::new(dialect, "").await, cases());
    let any_case = dialect != Dialect::Juju4;
    let mut sql = String::from_iter(cases.iter().map(|case| case.plant(&setup.juju, any_case)));
    setup.juju.disable_user(REFUSED);
    // The ledger has no record of this, so only the offboarding's sweep finds it.
    setup.juju.set_level(&web(), OFFBOARDED, Some("read"));
    sql += &format!(
        "INSERT INTO blocks VALUES ('{OFFBOARDED}'); \
         INSERT INTO offboardings VALUES ('{OFFBOARDED}', 'prod', '{}', 1, 0);",
        origin("local:ops")
    );
    create_0001(&setup.database).await;
    setup.database.execute(&sql).await;

    let app = setup.start().await;
    let backlog = async || {
        let overdue = gauge(&app, "expiries_overdue").await;
        (overdue, gauge(&app, "offboardings_unfinished").await)
    };
    assert_eq!(backlog().await, (2, 2));
    app.after(1).await;
    // It finds the gone target again.
    app.scan().await;
    for seconds in [1, 600, 600] {
        app.after(seconds).await;
    }
    let levels = || {
        Vec::from_iter(
            cases
                .iter()
                .map(|case| (case.model, app.level(&case.place(), case.user))),
        )
    };
    let expected = |pick: fn(&Case) -> &str| {
        Vec::from_iter(cases.iter().map(|case| (case.model, pick(case).to_owned())))
    };
    assert_eq!(levels(), expected(|case| case.ends.0));
    assert_eq!(app.level(&web(), OFFBOARDED), "-");
    assert_eq!(app.admin.all("/v1/grants?state=pending").await, json!([]));
    assert_eq!(backlog().await, (0, 0));

    // What a release leaves shows whose access the gateway takes it to be.
    app.juju.enable_user(REFUSED);
    for grant in app
        .admin
        .all("/v1/grants?manager=local:portal")
        .await
        .as_array()
        .unwrap()
    {
        let path = format!("/v1/grants/{}", grant["id"].as_str().unwrap());
        app.portal.delete(&path).await.ok();
    }
    assert_eq!(levels(), expected(|case| case.ends.1));
}

#[tokio::test]
async fn every_shape_of_work_finishes_on_juju_3() {
    every_shape_of_work_finishes(Dialect::Juju36).await;
}

#[tokio::test]
async fn every_shape_of_work_finishes_on_juju_4() {
    every_shape_of_work_finishes(Dialect::Juju4).await;
}
