//! What a caller can set out to do, and how often.

mod admin;
mod claims;

use crate::caller::Caller;
use crate::estate::{Estate, GrantKey};
use crate::oracle::Slot;

pub struct Errands<'a> {
    caller: &'a Caller<'a>,
    estate: &'a Estate,
    /// The grants that the caller may name now.
    open: Vec<GrantKey>,
}

impl<'a> Errands<'a> {
    pub fn new(caller: &'a Caller<'a>) -> Self {
        let estate = &*caller.soak.estate;
        Self {
            open: estate.open_to(caller.number, caller.soak.began.elapsed()),
            caller,
            estate,
        }
    }

    pub async fn run_one(&self) {
        match fastrand::u8(..100) {
            ..25 => self.claim_one().await,
            25..50 => self.release_one().await,
            50..60 => self.change_many().await,
            60..67 => self.put_policy().await,
            67..74 => self.delete_policy().await,
            74..82 => self.put_user_grants().await,
            82..84 => self.dry_run().await,
            84..90 => self.read().await,
            90..96 => self.administer_user().await,
            _ => self.administer_target().await,
        }
    }

    async fn read(&self) {
        let key = self.any();
        let (target, user) = (self.target_id(key), self.user_name(key));
        let paths = [
            format!("/v1/grants/{target}~{user}"),
            format!("/v1/grants?user={user}"),
            format!("/v1/audit?target_id={target}"),
            format!("/v1/targets/{target}"),
            format!("/v1/users/{user}"),
        ];
        self.caller.read(&fastrand::choice(paths).unwrap()).await;
    }

    fn any(&self) -> GrantKey {
        *fastrand::choice(&self.open).unwrap()
    }

    /// At most so many of the open grants that fit.
    fn some(&self, most: usize, fits: impl Fn(&GrantKey) -> bool) -> Vec<GrantKey> {
        let fitting = self.open.iter().copied().filter(fits);
        fastrand::choose_multiple(fitting, fastrand::usize(1..=most))
    }

    fn slot(&self, set: &'static str) -> Slot {
        let caller = self.caller.number;
        Slot { caller, set }
    }

    /// The grants on which the caller has a claim in this set.
    fn held(&self, set: &'static str) -> Vec<GrantKey> {
        let (oracle, slot) = (self.caller.soak.oracle(), self.slot(set));
        let grants = oracle.grants.iter();
        let held = grants.filter(|(_, grant)| grant.claims.contains_key(&slot));
        held.map(|(key, _)| *key).collect()
    }

    fn target_id(&self, key: GrantKey) -> &str {
        &self.estate.targets[key.target].id
    }

    fn user_name(&self, key: GrantKey) -> &str {
        &self.estate.users[key.user].name
    }
}
