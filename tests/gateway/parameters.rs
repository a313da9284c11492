//! What routes take: the parameters that the spec names, and times and durations at their limits.

use juju_access_gateway::harness::Config;

use crate::support::*;

/// Each is longer than a duration can hold, alone or as a sum.
const OVERFLOWING: &[&str] = &[
    "18446744073709551615s 1000ms",
    "1000ms18446744073709551615s",
    "18446744073709551615.5s 0.5s",
    "9223372036854775807s 9223372036854775808s 1000000000ns",
    "307445734561825860m 15s 1000000us",
    "1 8446744073709551615 S 1000 MS",
    "18446744073709551616s",
];

#[tokio::test]
async fn each_route_takes_the_parameters_that_its_spec_names() {
    let app = TestApp::start(Dialect::Juju36).await;
    let spec = app.anonymous.get("/openapi.json").await.ok();
    let paths = spec["paths"].as_object().unwrap();
    for (route, operations) in paths.iter().filter(|(route, _)| route.starts_with("/v1/")) {
        for (method, operation) in operations.as_object().unwrap() {
            let (mut path, mut names) = (route.clone(), Vec::new());
            for parameter in operation["parameters"].as_array().into_iter().flatten() {
                let name = parameter["name"].as_str().unwrap();
                if parameter["in"] == "query" {
                    names.push(name);
                } else if let Some(example) = parameter["schema"]["examples"][0].as_str() {
                    path = path.replace(&format!("{{{name}}}"), example);
                }
            }
            let method = method.to_uppercase();
            let answer = app
                .admin
                .send(&method, &format!("{path}?other=1"), "")
                .await;
            let detail = answer.problem(400, "malformed-request");
            let only = match names.is_empty() {
                true => "no parameters.".into(),
                false => format!("only: {}.", names.join(", ")),
            };
            assert!(detail.ends_with(&only), "{method} {route}: {detail}");

            let answer = app.admin.send(&method, &path, "").await;
            assert_ne!(answer.json["code"], "malformed-id", "{method} {path}");
        }
    }
}

#[tokio::test]
async fn a_duration_that_overflows_is_refused() {
    let app = TestApp::start(Dialect::Juju36).await;
    for duration in OVERFLOWING {
        let body = json!({"access": "read", "ttl": duration});
        let answer = app.portal.put(BOB_ON_WEB, body).await;
        assert!(answer.problem(422, "invalid-request").contains("ttl"));

        for (table, key) in [
            ("juju", "timeout"),
            ("juju", "settle"),
            ("drift", "interval"),
            ("limits", "client_timeout"),
        ] {
            let settings = format!("{}\n[{table}]\n{key} = '{duration}'", app.setup.settings);
            let error = Config::parse(&settings, app.setup.folder.path())
                .err()
                .unwrap();
            assert!(format!("{error:#}").contains(key), "{error:#}");
        }
    }
}

#[tokio::test]
async fn the_longest_duration_works_wherever_one_is_taken() {
    let settings = "[juju]\ntimeout = '100years'\nsettle = '100years'\n\
        [drift]\ninterval = '100years'\n[limits]\nclient_timeout = '100years'";
    let app = TestApp::with(Dialect::Juju36, settings).await;
    let lasting = |ttl| json!({"access": "read", "ttl": ttl});
    let too_long = app.portal.put(BOB_ON_WEB, lasting("100years 1ms")).await;
    too_long.problem(422, "invalid-request");
    app.portal
        .put(BOB_ON_WEB, lasting("100years"))
        .await
        .created();
    app.scan().await;
    assert_eq!(app.level(&web(), "bob"), "read");
}

#[tokio::test]
async fn a_time_is_refused_unless_it_can_be_sent_back() {
    let app = TestApp::start(Dialect::Juju36).await;
    let ending = |time| json!({"access": "read", "expires_at": time});
    for time in [
        "9999-12-31T23:59:60Z",
        "9999-12-31T22:59:60.5-01:00",
        "9999-12-31T23:59:59-00:01",
        "0000-01-01T00:00:00+00:01",
    ] {
        let answer = app.portal.put(BOB_ON_WEB, ending(time)).await;
        assert!(answer.problem(422, "invalid-request").contains("RFC 3339"));
        for filter in ["since", "until"] {
            let path = format!("/v1/audit?{filter}={}", time.replace('+', "%2B"));
            app.admin.get(&path).await.problem(400, "malformed-request");
        }
    }
    for (sent, kept) in [
        ("9999-12-31T23:59:59.999999999Z", "9999-12-31T23:59:59.999Z"),
        ("2999-12-31T23:59:60Z", "3000-01-01T00:00:00Z"),
    ] {
        let written = app.portal.put(BOB_ON_WEB, ending(sent)).await;
        let read = app.portal.get(BOB_ON_WEB).await;
        assert_eq!(written.header("etag"), read.header("etag"));
        assert_eq!(
            [&written.json["expires_at"], &read.json["expires_at"]],
            [kept; 2]
        );
        app.portal.put(BOB_ON_WEB, read.json).await.ok();
    }
}
