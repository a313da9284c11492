//! Reading the records that a write or a live read starts from.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use sqlx::any::AnyRow;
use sqlx::{FromRow, Row};

use super::decode::{GRANT_WITH_CLAIM, GrantKey, JOIN_CLAIMS, StoredGrant, User, parsed};
use super::lookup::Lookup;
use super::pool::Pool;
use super::rows::TARGET;
use super::sql::{LONGEST_LIST, ROWS_PER_STATEMENT, Sql, number, text};
use super::{Ledger, bounded, unavailable};
use crate::access::{
    ControllerName, Error, Extent, FoldedName, Grant, Holder, Target, TargetId, TargetKey,
    TargetRecord, UserName,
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

fn select_targets_of(user: &UserName, holder: Option<&Holder>) -> Sql {
    select_targets()
        .then("target_key IN (SELECT g.target_key FROM grants g")
        .then(JOIN_CLAIMS)
        .then(" WHERE lower(g.user_name) = ")
        .bind(text(user.folded()))
        .given(" AND c.manager = ", holder.map(|one| text(&one.manager)))
        .given(" AND c.set_name = ", holder.map(|one| text(&one.set)))
        .then(")")
}

/// The users of an extent, unless there are too many to be worth naming.
fn few_users(extent: &Extent) -> Option<Vec<&FoldedName>> {
    match extent {
        Extent::Users(users) if users.len() <= LONGEST_LIST => Some(users.iter().collect()),
        _ => None,
    }
}

impl Records {
    fn of(record: TargetRecord) -> Self {
        let grants = BTreeMap::new();
        Self { record, grants }
    }

    fn add(&mut self, row: StoredGrant) -> Result<(), Error> {
        row.require_understood().map_err(unavailable)?;
        match self.grants.entry(row.user) {
            Entry::Vacant(first) => _ = first.insert(row.grant),
            Entry::Occupied(earlier) => earlier.into_mut().claims.extend(row.grant.claims),
        }
        Ok(())
    }
}

/// A row of [`Lookup::Records`].
struct TargetWithGrant(TargetRecord, Option<StoredGrant>);

impl FromRow<'_, AnyRow> for TargetWithGrant {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let user: Option<&str> = row.try_get("user_name")?;
        let grant = user.map(|_| StoredGrant::from_row(row)).transpose()?;
        Ok(Self(TargetRecord::from_row(row)?, grant))
    }
}

/// A row of [`Lookup::Superusers`].
struct Superuser(ControllerName, UserName);

impl FromRow<'_, AnyRow> for Superuser {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let controller = parsed(row.try_get("controller")?, ControllerName::parse)?;
        Ok(Self(controller, User::from_row(row)?.0))
    }
}

pub(super) async fn targets(pool: &Pool, keys: &[&TargetKey]) -> Result<Vec<TargetRecord>, Error> {
    let mut records = Vec::new();
    for keys in keys.chunks(LONGEST_LIST) {
        let sql = select_targets().then("target_key IN ").list(keys);
        records.extend(bounded(pool.fetch_as::<TargetRecord>(sql)).await?);
    }
    Ok(records)
}

async fn load_many(
    pool: &Pool,
    keys: &[&TargetKey],
    extent: &Extent,
) -> Result<HashMap<TargetKey, Records>, Error> {
    let known = targets(pool, keys).await?.into_iter();
    let known = known.map(|record| (record.target.key.clone(), Records::of(record)));
    let mut loaded = HashMap::from_iter(known);
    let keys = Vec::from_iter(loaded.keys().cloned());
    for keys in keys.chunks(LONGEST_LIST) {
        let mut sql = Sql::new("SELECT g.target_key, ")
            .then(GRANT_WITH_CLAIM)
            .then(" FROM grants g")
            .then(JOIN_CLAIMS)
            .then(" WHERE g.target_key IN ")
            .list(keys);
        if let Some(users) = few_users(extent) {
            sql = sql.then(" AND lower(g.user_name) IN ").list(&users);
        }
        for row in bounded(pool.fetch_as::<StoredGrant>(sql)).await? {
            if let Some(records) = loaded.get_mut(&row.key) {
                records.add(row)?;
            }
        }
    }
    Ok(loaded)
}

fn names(users: Vec<User>) -> Vec<UserName> {
    users.into_iter().map(|User(name)| name).collect()
}

impl Ledger {
    async fn users(&self, sql: Sql) -> Result<Vec<UserName>, Error> {
        self.rows(sql).await.map(names)
    }

    pub(super) async fn targets(&self, keys: &[&TargetKey]) -> Result<Vec<TargetRecord>, Error> {
        targets(&self.readers, keys).await
    }

    /// Those of the targets that the ledger knows, with at least the grants of the extent.
    pub async fn load(
        &self,
        keys: &[&TargetKey],
        extent: &Extent,
    ) -> Result<HashMap<TargetKey, Records>, Error> {
        self.load_through(&self.readers, keys, extent).await
    }

    /// The same for a caller who only shows them, and so must not hold up a write.
    pub async fn load_to_show(
        &self,
        keys: &[&TargetKey],
        extent: &Extent,
    ) -> Result<HashMap<TargetKey, Records>, Error> {
        self.load_through(&self.listers, keys, extent).await
    }

    /// `pool` is for a load that is too large to share a statement.
    async fn load_through(
        &self,
        pool: &Pool,
        keys: &[&TargetKey],
        extent: &Extent,
    ) -> Result<HashMap<TargetKey, Records>, Error> {
        let is_small =
            |users: &Vec<_>| (1..=ROWS_PER_STATEMENT).contains(&(users.len() * keys.len()));
        let Some(users) = few_users(extent).filter(is_small) else {
            return load_many(pool, keys, extent).await;
        };
        let mut pairs = Vec::new();
        for key in keys {
            pairs.extend(users.iter().map(|user| vec![text(key), text(user)]));
        }
        let mut loaded = HashMap::new();
        for TargetWithGrant(record, grant) in self.look_up(Lookup::Records, pairs).await? {
            let records = loaded.entry(record.target.key.clone());
            let records = records.or_insert_with(|| Records::of(record));
            grant.map_or(Ok(()), |grant| records.add(grant))?;
        }
        Ok(loaded)
    }

    /// Every target that has, or last had, one of these IDs in any letter case.
    pub async fn targets_at(&self, ids: &[&TargetId]) -> Result<Vec<TargetRecord>, Error> {
        let ids = BTreeSet::from_iter(ids.iter().map(|id| id.to_string().to_ascii_lowercase()));
        let keys = ids.into_iter().map(|id| vec![text(id)]).collect();
        self.look_up(Lookup::Targets, keys).await
    }

    /// The targets that are thought to exist on a controller. A removed cloud is among them until
    /// all its claims have lost their force, which a crash can interrupt.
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

    /// The existing targets whose IDs have this text, if any punctuation may stand for any other.
    pub async fn targets_like(&self, part: &str) -> Result<Vec<Target>, Error> {
        let part = part.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let sql = select_targets()
            .then("gone_at IS NULL AND lower(address) LIKE ")
            .bind(text(format!("%{}%", part.to_ascii_lowercase())));
        let records: Vec<TargetRecord> = self.rows(sql).await?;
        Ok(records.into_iter().map(|record| record.target).collect())
    }

    /// The targets with a record of the user, in any letter case; with `holder`, only its claims.
    pub async fn targets_of(
        &self,
        user: &UserName,
        holder: Option<&Holder>,
    ) -> Result<Vec<TargetRecord>, Error> {
        self.rows(select_targets_of(user, holder)).await
    }

    /// The same for a caller who only shows them.
    pub async fn targets_to_show(
        &self,
        user: &UserName,
        holder: Option<&Holder>,
    ) -> Result<Vec<TargetRecord>, Error> {
        self.listed(select_targets_of(user, holder)).await
    }

    /// Those of the targets that have unfinished work or an unanswered change, with at least those grants.
    pub async fn load_unfinished(
        &self,
        keys: &[&TargetKey],
    ) -> Result<HashMap<TargetKey, Records>, Error> {
        let (mut busy, mut users) = (BTreeSet::new(), Vec::new());
        for keys in keys.chunks(LONGEST_LIST) {
            let sql = Sql::new("SELECT target_key, user_name FROM grants WHERE due_at IS NOT NULL");
            let sql = sql.then(" AND target_key IN ").list(keys);
            for GrantKey(key, user) in self.rows(sql).await? {
                busy.insert(key);
                users.push(user);
            }
        }
        self.load(&Vec::from_iter(&busy), &Extent::of(&users)).await
    }

    /// Each controller on which one of these users was last seen to be a superuser.
    pub async fn superusers(
        &self,
        users: &BTreeSet<FoldedName>,
    ) -> Result<Vec<(ControllerName, UserName)>, Error> {
        let keys = users.iter().map(|user| vec![text(user)]).collect();
        let found: Vec<Superuser> = self.look_up(Lookup::Superusers, keys).await?;
        Ok(found.into_iter().map(|one| (one.0, one.1)).collect())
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
        let Some(users) = few_users(extent) else {
            return self.users(Sql::new("SELECT user_name FROM blocks")).await;
        };
        let keys = users.iter().map(|user| vec![text(user)]).collect();
        self.look_up(Lookup::Blocks, keys).await.map(names)
    }
}
