//! Times as `date` prints them.

use chrono::{FixedOffset, TimeDelta};

use crate::support::*;

const FIVE_PM: &str = "2130-01-31T17:00:00Z";

#[tokio::test]
async fn an_expiry_is_read_as_the_moment_that_date_printed() {
    let app = TestApp::start(Dialect::Juju36).await;
    for time in [
        "2130-01-31T17:00:00+0000",
        "2130-01-31T22:30:00+0530",
        "2130-01-31T09:00:00.000-0800\n",
        "2130-01-31T18:00:00+01",
        "2130-01-31T18:00:00+01:00:00",
        "2130-01-31T17:00:00,000000000+00:00",
        "2130-01-31T18:00+01:00",
        "2130-01-31T18+01:00",
        "2130-01-31 18:00:00+01:00",
        "2130-01-31 18:00:00 +0100",
        "2130-01-31 17:00:00 UTC",
        "21300131T170000Z",
        "Tue, 31 Jan 2130 12:00:00 -0500",
        "Tue, 31 Jan 2130 17:00:00 GMT",
        "Tue Jan 31 17:00:00 UTC 2130",
        "Wed Feb  1 01:00:00 +08 2130",
        "Tue 31 Jan 17:00:00 GMT 2130",
        "Tue Jan 31 05:00:00 PM UTC 2130",
        "Tue 31 Jan 2130 05:00:00 PM UTC",
        "Tue 31 Jan 2130 17:00:00 UTC",
        "Tuesday 31 January 2130 05:00:00 PM UTC",
    ] {
        let body = json!({"access": "read", "expires_at": time});
        let answer = app.portal.put(BOB_ON_WEB, body).await;
        assert_eq!(
            answer.json["expires_at"], FIVE_PM,
            "{time}: {}",
            answer.text
        );
    }
}

#[tokio::test]
async fn every_body_and_filter_takes_an_offset_with_no_colon() {
    let app = TestApp::start(Dialect::Juju36).await;
    let in_india = |seconds| {
        let time = app.clock.now() + TimeDelta::seconds(seconds);
        time.with_timezone(&FixedOffset::east_opt(19_800).unwrap())
            .format("%FT%T%z")
            .to_string()
    };
    let (end, target) = (in_india(600), "model~prod~alice~web");
    let claim = |mut fields: Value| {
        (fields["access"], fields["expires_at"]) = ("read".into(), end.clone().into());
        fields
    };
    for (method, path, body) in [
        (
            "POST",
            "/v1/grants",
            claim(json!({"target": target, "user": "bob"})),
        ),
        (
            "PUT",
            WEB_POLICY,
            json!({"bindings": [claim(json!({"users": ["carol"]}))]}),
        ),
        (
            "PUT",
            "/v1/users/dave/grants",
            json!({"bindings": [claim(json!({"targets": [target]}))]}),
        ),
        (
            "POST",
            "/v1/changes?set=more",
            json!({"grant": [claim(json!({"targets": [target], "users": ["bob"]}))]}),
        ),
    ] {
        let answer = app.portal.send(method, path, body.to_string()).await;
        assert!(answer.status < 300, "{}", answer.text);
    }
    let levels = || ["bob", "carol", "dave"].map(|user| app.level(&web(), user));
    app.after(300).await;
    assert_eq!(levels(), ["read"; 3]);
    let middle = in_india(0);
    app.after(301).await;
    assert_eq!(levels(), ["-"; 3]);

    // Unescaped, the + arrives as a space.
    for middle in [middle.replace('+', "%2B"), middle] {
        assert_eq!(
            app.actions(&format!("user=carol&until={middle}")).await,
            "claimed raised"
        );
        assert_eq!(
            app.actions(&format!("user=carol&since={middle}")).await,
            "expired lowered"
        );
    }
}

#[tokio::test]
async fn a_time_that_names_no_one_moment_is_refused_with_the_cause() {
    let app = TestApp::start(Dialect::Juju36).await;
    for (time, cause) in [
        ("2130-01-31T17:00:00", "no offset"),
        ("2130-01-31 17:00", "no offset"),
        ("Tue Jan 31 17:00:00 IST 2130", "several offsets"),
        ("2130-01-31T17:00:00 CST", "several offsets"),
        ("2130-01-31T17-15", "RFC 3339"),
        ("30-01-31T17:00:00+0000", "RFC 3339"),
        ("2130-02-30T17:00:00+0000", "RFC 3339"),
    ] {
        let body = json!({"access": "read", "expires_at": time});
        let in_body = app.portal.put(BOB_ON_WEB, body).await;
        let in_query = app.portal.get(&format!("/v1/audit?since={time}")).await;
        for detail in [
            in_body.problem(422, "invalid-request"),
            in_query.problem(400, "malformed-request"),
        ] {
            assert!(detail.contains(cause), "{detail}");
        }
    }
    let date = json!({"access": "read", "expires_at": "2130-01-31"});
    let refused = app.portal.put(BOB_ON_WEB, date).await;
    let detail = refused.problem(422, "invalid-request");
    assert!(detail.contains("no time of day"), "{detail}");
    assert_eq!(app.level(&web(), "bob"), "-");
}
