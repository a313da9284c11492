//! Settings from environment variables: the gateway's own, and terraform-provider-juju's.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};

use super::files::{inline_key, read};

pub(super) type Variables = BTreeMap<String, String>;

pub(super) const PREFIX: &str = "JAG_";
/// Those of terraform-provider-juju, and the key that each stands for.
const ADDRESSES: (&str, &str) = ("JUJU_CONTROLLER_ADDRESSES", "addresses");
const CA_CERT: (&str, &str) = ("JUJU_CA_CERT", "ca_cert");
const JUJU_ACCOUNT: [(&str, &str); 2] =
    [("JUJU_USERNAME", "username"), ("JUJU_PASSWORD", "password")];
const JAAS_ACCOUNT: [(&str, &str); 2] = [
    ("JUJU_CLIENT_ID", "client_id"),
    ("JUJU_CLIENT_SECRET", "client_secret"),
];

/// `AUTH__ISSUERS__0__URL` is `auth.issuers[0].url`. A shell takes no hyphen in a name, so
/// `CONTROLLERS__PROD_EU` also finds the file's controller `prod-eu`.
fn key_of(path: &str, controllers: &[String]) -> String {
    let mut key = String::new();
    for part in path.to_ascii_lowercase().split("__") {
        let is_it = |name: &&String| name.replace('-', "_").eq_ignore_ascii_case(part);
        key = match (key.as_str(), part.parse::<u8>()) {
            ("", _) => part.to_owned(),
            ("controllers", _) => format!(
                "{key}.{}",
                controllers.iter().find(is_it).map_or(part, String::as_str)
            ),
            (_, Ok(index)) => format!("{key}[{index}]"),
            _ => format!("{key}.{part}"),
        };
    }
    key
}

pub(super) fn overrides(
    variables: &Variables,
    controllers: &[String],
) -> anyhow::Result<Variables> {
    let mut overrides = Variables::new();
    for (name, value) in variables {
        let Some(path) = name.strip_prefix(PREFIX) else {
            continue;
        };
        let key = key_of(path, controllers);
        let (key, value) = match inline_key(&key) {
            Some(inline) => (inline.to_owned(), read(name, value.trim().into())?),
            None => (key, value.clone()),
        };
        ensure!(
            overrides.insert(key, value).is_none(),
            "{name}: its key is set twice"
        );
    }
    Ok(overrides)
}

/// The settings of the controller that the provider's variables describe, if they do.
pub(super) fn provider_controller(variables: &Variables) -> anyhow::Result<Vec<(String, &str)>> {
    let value = |name| {
        variables
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    };
    if value(ADDRESSES.0).is_none() {
        return Ok(Vec::new());
    }
    // A shell can hold both accounts, and earlier releases read only Juju's.
    let is_set =
        |account: [(&'static str, &str); 2]| account.iter().any(|one| value(one.0).is_some());
    let account = match is_set(JAAS_ACCOUNT) && !is_set(JUJU_ACCOUNT) {
        true => JAAS_ACCOUNT,
        false => JUJU_ACCOUNT,
    };
    // Without a CA, the system's roots vouch for the controller.
    let ca_cert = value(CA_CERT.0).map(|_| CA_CERT);
    let given = [ADDRESSES].into_iter().chain(account).chain(ca_cert);
    let settings = given.map(|(name, key)| {
        let value =
            value(name).with_context(|| format!("JUJU_CONTROLLER_ADDRESSES needs {name} too"))?;
        Ok((format!("controllers.default.{key}"), value))
    });
    settings.collect()
}
