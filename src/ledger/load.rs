//! Reading the records that a write or a live read starts from.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::decode::{GRANT_WITH_CLAIM, JOIN_CLAIMS, StoredGrant, User, parsed};
use super::rows::TARGET;
use super::sql::{LONGEST_LIST, Sql, number, text};
use super::{Ledger, unavailable};
use crate::access::{
    ControllerName, Error, Extent, FoldedName, Grant, Holder, TargetId, TargetKey, TargetRecord,
    UserName,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Records {
    pub record: TargetRecord,
    pub grants: BTreeMap<UserName, Grant>,
}

pub(super) fn select_targets() -> Sql {
    Sql::new("SELECT ")
        .then(TARGET)
        .then(" FROM targets WHERE ")
}

/// The users of an extent, unless there are too many to be worth naming.
fn few_users(extent: &Extent) -> Option<Vec<&FoldedName>> {
    match extent {
        Extent::Users(users) if users.len() <= LONGEST_LIST => Some(users.iter().collect()),
        _ => None,
    }
}

impl Ledger {
    async fn users(&self, sql: Sql) -> Result<Vec<UserName>, Error> {
        let rows = self.rows(sql).await?.into_iter();
        Ok(rows.map(|User(name)| name).collect())
    }

    pub(super) async fn targets(&self, keys: &[&TargetKey]) -> Result<Vec<TargetRecord>, Error> {
        let mut records = Vec::new();
        for keys in keys.chunks(LONGEST_LIST) {
            let sql = select_targets().then("target_key IN ").list(keys);
            records.extend(self.rows::<TargetRecord>(sql).await?);
        }
        Ok(records)
    }

    /// Those of the targets that the ledger knows, with at least the grants of the extent.
    pub async fn load(
        &self,
        keys: &[&TargetKey],
        extent: &Extent,
    ) -> Result<HashMap<TargetKey, Records>, Error> {
        let known = self.targets(keys).await?.into_iter().map(|record| {
            let grants = BTreeMap::new();
            (record.target.key.clone(), Records { record, grants })
        });
        let mut loaded = HashMap::from_iter(known);
        let keys = Vec::from_iter(loaded.keys().cloned());
        for keys in keys.chunks(LONGEST_LIST) {
            let sql = Sql::new("SELECT ")
                .then(GRANT_WITH_CLAIM)
                .then(" FROM grants g");
            let mut sql = sql
                .then(JOIN_CLAIMS)
                .then(" WHERE g.target_key IN ")
                .list(keys);
            if let Some(users) = few_users(extent) {
                sql = sql.then(" AND lower(g.user_name) IN ").list(&users);
            }
            for row in self.rows::<StoredGrant>(sql).await? {
                row.require_understood().map_err(unavailable)?;
                let Some(Records { grants, .. }) = loaded.get_mut(&row.key) else {
                    continue;
                };
                match grants.entry(row.user) {
                    Entry::Vacant(first) => _ = first.insert(row.grant),
                    Entry::Occupied(earlier) => earlier.into_mut().claims.extend(row.grant.claims),
                }
            }
        }
        Ok(loaded)
    }

    /// Every target that has, or last had, one of these IDs in any letter case.
    pub async fn targets_at(&self, ids: &[&TargetId]) -> Result<Vec<TargetRecord>, Error> {
        let ids = Vec::from_iter(ids.iter().map(|id| id.to_string().to_ascii_lowercase()));
        let mut records = Vec::new();
        for ids in ids.chunks(LONGEST_LIST) {
            let sql = select_targets().then("lower(address) IN ").list(ids);
            records.extend(self.rows::<TargetRecord>(sql).await?);
        }
        Ok(records)
    }

    /// The targets that are thought to exist on a controller. A write that finds a cloud removed
    /// disarms only the claims that it names, so a cloud is listed until a scan has done the rest.
    pub async fn targets_on(
        &self,
        controller: &ControllerName,
    ) -> Result<Vec<TargetRecord>, Error> {
        let sql = select_targets().then(
            "(gone_at IS NULL OR (kind = 'cloud' AND EXISTS (SELECT 1 FROM claims c WHERE \
             c.target_key = targets.target_key AND c.inert IS NULL))) AND controller = ",
        );
        self.rows(sql.bind(text(controller))).await
    }

    /// The targets with a record of the user, in any letter case; with `holder`, only its claims.
    pub async fn targets_of(
        &self,
        user: &UserName,
        holder: Option<&Holder>,
    ) -> Result<Vec<TargetRecord>, Error> {
        let sql = select_targets()
            .then("target_key IN (SELECT g.target_key FROM grants g")
            .then(JOIN_CLAIMS)
            .then(" WHERE lower(g.user_name) = ")
            .bind(text(user.folded()))
            .given(" AND c.manager = ", holder.map(|one| text(&one.manager)))
            .given(" AND c.set_name = ", holder.map(|one| text(&one.set)));
        self.rows(sql.then(")")).await
    }

    /// Those of the targets that have unfinished work or an unanswered change, with at least those grants.
    pub async fn load_unfinished(
        &self,
        keys: &[&TargetKey],
    ) -> Result<HashMap<TargetKey, Records>, Error> {
        let (mut busy, mut users) = (BTreeSet::new(), Vec::new());
        for keys in keys.chunks(LONGEST_LIST) {
            let sql = Sql::new("SELECT target_key, user_name FROM grants WHERE due_at >= 0");
            let sql = sql.then(" AND target_key || '' IN ").list(keys);
            for (key, user) in self.rows::<(String, String)>(sql).await? {
                busy.insert(TargetKey::from_stored(key));
                users.push(parsed(&user, UserName::parse).map_err(unavailable)?);
            }
        }
        self.load(&Vec::from_iter(&busy), &Extent::of(&users)).await
    }

    /// Each controller on which one of these users was last seen to be a superuser.
    pub async fn superusers(
        &self,
        users: &BTreeSet<FoldedName>,
    ) -> Result<Vec<(ControllerName, UserName)>, Error> {
        let mut found = Vec::new();
        for users in Vec::from_iter(users).chunks(LONGEST_LIST) {
            let sql = Sql::new(
                "SELECT t.controller, g.user_name FROM targets t CROSS JOIN grants g WHERE t.kind = \
                 'controller' AND t.gone_at IS NULL AND g.target_key = t.target_key AND g.live = \
                 'superuser' AND lower(g.user_name) IN ",
            );
            for (controller, user) in self.rows::<(String, String)>(sql.list(users)).await? {
                found.push((
                    parsed(&controller, ControllerName::parse).map_err(unavailable)?,
                    parsed(&user, UserName::parse).map_err(unavailable)?,
                ));
            }
        }
        Ok(found)
    }

    /// The number of the newest audit record.
    pub async fn audit_mark(&self) -> Result<i64, Error> {
        let sql = Sql::new("SELECT seq FROM audit ORDER BY seq DESC LIMIT 1");
        let (newest,) = self.rows(sql).await?.pop().unwrap_or((0,));
        Ok(newest)
    }

    /// The users whom an audit record after the mark names at this address.
    pub async fn audited_since(&self, id: &TargetId, mark: i64) -> Result<Vec<UserName>, Error> {
        let sql = Sql::new("SELECT DISTINCT user_name FROM audit WHERE lower(address) = ")
            .bind(text(id.to_string().to_ascii_lowercase()))
            .given(" AND user_name IS NOT NULL AND seq > ", Some(number(mark)));
        self.users(sql).await
    }

    /// At least those blocked users who are in the extent, as they were spelled when offboarded.
    pub async fn blocked(&self, extent: &Extent) -> Result<Vec<UserName>, Error> {
        let mut sql = Sql::new("SELECT user_name FROM blocks");
        if let Some(users) = few_users(extent) {
            sql = sql.then(" WHERE lower(user_name) IN ").list(&users);
        }
        self.users(sql).await
    }
}
