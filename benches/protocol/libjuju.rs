//! Running python-libjuju, Juju's own Python client.

use std::process::Command;

use serde_json::json;

use crate::rig::{Model, Rig};

/// Milliseconds, without its login, as `libjuju.py` times itself. `manner` is `loop` or `gather`.
pub async fn grant(rig: &Rig, manner: &str, model: &Model, users: &[String]) -> f64 {
    let python =
        std::env::var("LIBJUJU_PYTHON").expect("run benches/run, which installs python-libjuju");
    let account = rig.account();
    let job = json!({
        "address": account.addresses, "ca_cert": account.ca_cert,
        "username": account.username, "password": account.password,
        "manner": manner, "model": model.uuid, "users": users,
    });
    let mut command = Command::new(python);
    command
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/libjuju.py"))
        .arg(job.to_string());
    let output = tokio::task::spawn_blocking(move || command.output())
        .await
        .unwrap()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    printed
        .trim()
        .parse()
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}
