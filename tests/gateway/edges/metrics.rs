//! The format of `/metrics`, and the alerts that read it. `.ci/prometheus` has promtool judge both.

use crate::support::*;

const RULES: &str = include_str!("../../../config/prometheus/alerts.yml");

async fn after_a_grant() -> TestApp {
    let app = TestApp::start(Dialect::Juju36).await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    app
}

fn sample_names(metrics: &str) -> Vec<&str> {
    let samples = metrics.lines().filter(|line| !line.starts_with('#'));
    samples
        .filter_map(|line| line.split(['{', ' ']).next())
        .collect()
}

#[tokio::test]
async fn the_body_is_in_the_format_that_its_type_names_whatever_is_asked() {
    let app = after_a_grant().await;
    for accept in [
        "*/*",
        "text/plain",
        "application/json",
        "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5",
    ] {
        let answer = app.anonymous.with("accept", accept).get("/metrics").await;
        assert_eq!(
            answer.header("content-type"),
            "text/plain; version=0.0.4; charset=utf-8"
        );
        let text = &answer.text;
        assert!(text.ends_with('\n') && !text.contains("# EOF"), "{text}");
        assert!(text.contains("# TYPE jag_juju_calls_total counter\n"));
        for sample in sample_names(text) {
            let mut histogram = ["_bucket", "_sum", "_count"].iter();
            let name = histogram
                .find_map(|part| sample.strip_suffix(part))
                .unwrap_or(sample);
            for keyword in ["HELP", "TYPE"] {
                assert!(
                    text.contains(&format!("# {keyword} {name} ")),
                    "no {keyword} for {sample}"
                );
            }
        }
    }
}

#[tokio::test]
async fn each_alert_reads_metrics_that_exist_and_is_tested_and_in_the_manual() {
    let metrics = after_a_grant().await.anonymous.get("/metrics").await.text;
    let samples = sample_names(&metrics);
    let manual = include_str!("../../../docs/operating.md");
    let tests = include_str!("../../../config/prometheus/alerts.test.yml");
    let words = |prefix| {
        let words = RULES.split(|c: char| !c.is_alphanumeric() && c != '_');
        let found = Vec::from_iter(words.filter(|word| word.starts_with(prefix)));
        assert!(!found.is_empty());
        found
    };
    for name in words("jag_") {
        assert!(samples.contains(&name), "there is no {name}");
    }
    for alert in words("Jag") {
        assert!(manual.contains(alert) && tests.contains(alert), "{alert}");
    }
}
