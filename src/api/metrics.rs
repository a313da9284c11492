//! Prometheus metrics. They are served without a token, so no label names a user, target or manager.

use std::time::Duration;

use axum::http::{Method, StatusCode};
use prometheus_client::encoding::text::encode_registry;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::runtime::Handle;

use crate::access::{Scope, Time};
use crate::backend::{CallCounts, Condition};
use crate::directory::Directory;
use crate::ledger::{Ledger, Subscription};

const PREFIX: &str = "jag";

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<3>, Counter>,
    durations: Family<Labels<2>, Histogram>,
    webhooks: Vec<Subscription>,
}

impl Metrics {
    pub fn new(juju_calls: CallCounts, webhooks: Vec<Subscription>) -> Self {
        let requests = Family::default();
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.005, 2.0, 14));
        let durations = Family::new_with_constructor(histogram);
        let mut registry = Registry::with_prefix(PREFIX);
        registry.register("http_requests", "Requests answered", requests.clone());
        registry.register(
            "http_request_duration_seconds",
            "Time to answer",
            durations.clone(),
        );
        registry.register(
            "juju_calls",
            "Calls to Juju, without logins and pings",
            juju_calls,
        );
        Self {
            registry,
            requests,
            durations,
            webhooks,
        }
    }

    pub(super) fn count(
        &self,
        method: &Method,
        route: Option<&str>,
        status: StatusCode,
        took: Duration,
    ) {
        // A caller can invent methods, and each label value lives for ever.
        let is_usual = [
            Method::GET,
            Method::POST,
            Method::PUT,
            Method::PATCH,
            Method::DELETE,
        ]
        .contains(method);
        let method = (
            "method",
            if is_usual { method.as_str() } else { "other" }.to_owned(),
        );
        let route = ("route", route.unwrap_or("none").to_owned());
        let labels = [
            method.clone(),
            route.clone(),
            ("status", status.as_u16().to_string()),
        ];
        self.requests.get_or_create(&labels).inc();
        self.durations
            .get_or_create(&[method, route])
            .observe(took.as_secs_f64());
    }

    /// The ledger's gauges are counted now, so every replica reports the same.
    pub(super) async fn render(
        &self,
        directory: &Directory,
        ledger: &Ledger,
        now: Time,
    ) -> Result<String, std::fmt::Error> {
        let backlog = match ledger.require_ready().await {
            Ok(()) => ledger.backlog(now).await,
            Err(error) => Err(error),
        };
        let mut gauges = Registry::with_prefix(PREFIX);
        let mut gauge =
            |name, help, value: i64| gauges.register(name, help, ConstGauge::new(value));
        let controllers = directory.controllers(&Scope::default()).into_iter();
        let away = controllers
            .filter(|one| one.status().condition != Condition::Connected)
            .count();
        gauge(
            "controllers_disconnected",
            "Controllers that cannot be used",
            away as i64,
        );
        let tasks = Handle::current().metrics().num_alive_tasks();
        gauge("tasks", "Tasks alive in this process", tasks as i64);
        gauge(
            "ledger_up",
            "Whether the ledger can be read and written",
            backlog.is_ok().into(),
        );
        if let Ok(backlog) = &backlog {
            gauge(
                "grants_pending",
                "Grants with unfinished work",
                backlog.pending,
            );
            gauge(
                "grants_drifted",
                "Grants that Juju does not hold as wanted",
                backlog.drifted,
            );
            gauge(
                "grants_unverified",
                "Grants that Juju does not show",
                backlog.unverified,
            );
            gauge(
                "grants_abandoned",
                "Grants whose change an admin has given up on",
                backlog.abandoned,
            );
            gauge(
                "sets_pending",
                "Declared sets whose claims are still to follow a change",
                backlog.sets,
            );
            gauge(
                "expiries_overdue",
                "Expired claims whose access is not yet lowered",
                backlog.overdue,
            );
            gauge(
                "offboardings_unfinished",
                "Controllers still to be swept for a user, and grants still to be revoked",
                backlog.offboardings,
            );
        }
        let delays = Family::<Labels<1>, Gauge>::default();
        for webhook in self.webhooks.iter().filter(|_| backlog.is_ok()) {
            if let Ok(oldest) = ledger.oldest_undelivered(webhook).await {
                let delay = oldest.map_or(0, |time| (now - time).num_seconds().max(1));
                delays
                    .get_or_create(&[("webhook", webhook.name.clone())])
                    .set(delay);
            }
        }
        gauges.register(
            "webhook_delay_seconds",
            "Age of the oldest record that a receiver has yet to get",
            delays,
        );
        let mut text = String::new();
        encode_registry(&mut text, &self.registry)?;
        encode_registry(&mut text, &gauges)?;
        Ok(in_text_format(&text))
    }
}

/// The library writes OpenMetrics, which describes a counter by its name without `_total`. Prometheus's
/// text format, which every scraper and `promtool` read, wants the whole name.
fn in_text_format(open_metrics: &str) -> String {
    let counters = open_metrics
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter"));
    let counters = Vec::from_iter(counters);
    let lines = open_metrics
        .lines()
        .map(|line| match Vec::from_iter(line.splitn(4, ' '))[..] {
            ["#", keyword, name, rest] if counters.contains(&name) => {
                format!("# {keyword} {name}_total {rest}\n")
            }
            _ => format!("{line}\n"),
        });
    lines.collect()
}
