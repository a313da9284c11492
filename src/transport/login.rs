//! What Juju and JAAS both answer a login with.

use std::ops::RangeInclusive;

use serde::Deserialize;

use super::channel::or_empty;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct LoginResult {
    controller_tag: String,
    pub server_version: String,
    user_info: Option<Account>,
    #[serde(deserialize_with = "or_empty")]
    facades: Vec<Facade>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Account {
    controller_access: String,
}

#[derive(Deserialize)]
struct Facade {
    name: String,
    #[serde(default, deserialize_with = "or_empty")]
    versions: Vec<u32>,
}

impl LoginResult {
    pub fn uuid(&self) -> &str {
        self.controller_tag.trim_start_matches("controller-")
    }

    pub fn controller_access(&self) -> Option<&str> {
        Some(&self.user_info.as_ref()?.controller_access)
    }

    pub fn facade_names(&self) -> impl Iterator<Item = &str> {
        self.facades.iter().map(|facade| facade.name.as_str())
    }

    /// The highest version of the facade that is both offered and `spoken`.
    pub fn agree(&self, name: &str, spoken: RangeInclusive<u32>) -> Option<u32> {
        let offered = self.facades.iter().find(|facade| facade.name == name)?;
        let versions = offered.versions.iter().copied();
        versions.filter(|version| spoken.contains(version)).max()
    }
}
