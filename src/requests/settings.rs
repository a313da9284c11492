//! The settings under `[[entitlements]]`.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;

use crate::access::requests::{Circle, Entitlement};
use crate::access::teams::{GroupName, Member};
use crate::access::{ControllerName, Error, Level, Pattern, SetName, each_at, listing};
use crate::settings;

const MOST_APPROVALS: u32 = 10;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EntitlementSettings {
    name: SetName,
    #[serde(deserialize_with = "settings::list")]
    targets: Vec<String>,
    #[serde(deserialize_with = "settings::list")]
    levels: Vec<String>,
    #[serde(deserialize_with = "settings::duration")]
    max_ttl: Duration,
    requesters: CircleSettings,
    #[serde(default)]
    approvers: CircleSettings,
    #[serde(default = "one")]
    approvals: u32,
    #[serde(default = "a_day", deserialize_with = "settings::duration")]
    lapse: Duration,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CircleSettings {
    #[serde(deserialize_with = "settings::list")]
    groups: Vec<String>,
    #[serde(deserialize_with = "settings::list")]
    users: Vec<String>,
}

fn one() -> u32 {
    1
}

fn a_day() -> Duration {
    Duration::from_secs(24 * 60 * 60)
}

/// An error starts with the key at fault.
pub fn entitlements(
    all: &[EntitlementSettings],
    controllers: &[&ControllerName],
) -> anyhow::Result<Vec<Entitlement>> {
    let mut entitlements = Vec::<Entitlement>::new();
    for (index, one) in all.iter().enumerate() {
        let is_new = entitlements.iter().all(|earlier| earlier.name != one.name);
        ensure!(
            is_new,
            "entitlements[{index}].name: an earlier entitlement is {} too",
            one.name
        );
        entitlements.push(
            one.parse(controllers)
                .with_context(|| format!("entitlements[{index}]"))?,
        );
    }
    Ok(entitlements)
}

impl CircleSettings {
    fn parse(&self, key: &str) -> Result<Circle, Error> {
        Ok(Circle {
            groups: each_at(&format!("{key}.groups"), &self.groups, |name| {
                GroupName::parse(name)
            })?,
            users: each_at(&format!("{key}.users"), &self.users, |name| {
                Member::user_named(name)
            })?,
        })
    }
}

impl EntitlementSettings {
    fn parse(&self, controllers: &[&ControllerName]) -> anyhow::Result<Entitlement> {
        let targets = each_at("targets", &self.targets, |text| {
            let pattern = Pattern::parse(text)?;
            match pattern
                .controller()
                .filter(|name| !controllers.contains(&name))
            {
                Some(name) => Err(Error::invalid(format!(
                    "{name} is not one of: {}.",
                    listing(controllers)
                ))),
                None => Ok(pattern),
            }
        })?;
        ensure!(!targets.is_empty(), "`targets`: name at least one");
        let levels: Vec<Level> = each_at("levels", &self.levels, |text| {
            let possible = BTreeSet::from_iter(targets.iter().flat_map(|one| one.kind().levels()));
            let level = Level::named(text).filter(|level| possible.contains(level));
            level.ok_or_else(|| {
                Error::invalid(format!("{text:?} is not one of: {}.", listing(possible)))
            })
        })?;
        let mut kinds = targets.iter().map(Pattern::kind);
        if let Some(kind) =
            kinds.find(|kind| !levels.iter().any(|level| kind.levels().contains(level)))
        {
            bail!(
                "`levels`: name one for its {kind} targets: {}",
                listing(kind.levels())
            );
        }
        let requesters = self.requesters.parse("requesters")?;
        ensure!(
            requesters.groups.len() + requesters.users.len() > 0,
            "`requesters`: name some groups or users"
        );
        ensure!(
            self.approvals <= MOST_APPROVALS,
            "`approvals`: use 0 to {MOST_APPROVALS}"
        );
        Ok(Entitlement {
            name: self.name.clone(),
            targets,
            levels,
            max_ttl: self.max_ttl,
            requesters,
            approvers: self.approvers.parse("approvers")?,
            approvals: self.approvals as usize,
            lapse: self.lapse,
        })
    }
}
