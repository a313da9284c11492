//! The variables that Kubernetes gives a pod for each Service in its namespace.
//!
//! Those of a Service named `jag` or `jag-db` begin like the gateway's own. Both the name and the
//! value must fit, so that a mistyped key such as `JAG_PORT=8080` is still an error.

use std::net::{IpAddr, SocketAddr};

/// The tables in which an operator chooses names, so that a real key can have any ending.
const OPEN_TABLES: [&str; 2] = ["JAG_AUTH__", "JAG_CONTROLLERS__"];

pub(super) fn is_service_link(name: &str, value: &str) -> bool {
    if OPEN_TABLES.iter().any(|table| name.starts_with(table)) {
        return false;
    }
    let words = Vec::from_iter(name.split('_'));
    // Both the Service's name and a port's can hold any word, so each division is tried.
    (1..words.len()).any(|at| !words[at - 1].is_empty() && fits(&words[at..], value))
}

/// `suffix` is what follows the Service's name.
fn fits(suffix: &[&str], value: &str) -> bool {
    match suffix {
        ["SERVICE", "HOST"] => is_address(value),
        ["SERVICE", "PORT", ..] => is_port(value),
        ["PORT"] => is_url(value),
        ["PORT", port, protocol, part @ ..] if is_port(port) && is_protocol(protocol) => match part
        {
            [] => is_url(value),
            ["PROTO"] => is_protocol(value),
            ["PORT"] => is_port(value),
            ["ADDR"] => is_address(value),
            _ => false,
        },
        _ => false,
    }
}

fn is_address(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok()
}

fn is_port(text: &str) -> bool {
    text.parse::<u16>().is_ok()
}

fn is_protocol(text: &str) -> bool {
    ["tcp", "udp", "sctp"].contains(&text.to_ascii_lowercase().as_str())
}

fn is_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(protocol, address)| {
        is_protocol(protocol) && address.parse::<SocketAddr>().is_ok()
    })
}
