//! Logs, on standard error.

use std::io::IsTerminal;

use serde::Deserialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    level: Threshold,
    /// By default, text on a terminal and JSON elsewhere.
    format: Option<Format>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Threshold(LevelFilter);

impl Default for Threshold {
    fn default() -> Self {
        Self(LevelFilter::INFO)
    }
}

impl TryFrom<String> for Threshold {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.trim()
            .parse()
            .map(Self)
            .map_err(|_| "use off, error, warn or info")
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Text,
}

pub fn init(settings: &Settings) {
    // Libraries stay quiet at any level: the websocket's would print the login frame.
    let filter = Targets::new().with_target(env!("CARGO_CRATE_NAME"), settings.level.0);
    let registry = tracing_subscriber::registry().with(filter);
    let is_terminal = std::io::stderr().is_terminal();
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(is_terminal)
        .with_target(false);
    match (settings.format, is_terminal) {
        (Some(Format::Text), _) | (None, true) => registry.with(layer).init(),
        _ => registry
            .with(layer.json().flatten_event(true).with_span_list(false))
            .init(),
    }
}
