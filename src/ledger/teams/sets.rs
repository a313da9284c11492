//! Reading declared sets, and listing every manager's sets.

use serde::de::DeserializeOwned;
use sqlx::FromRow;
use sqlx::any::AnyRow;

use super::{Guard, MEMBER_ACCOUNTS, SETS, TeamReader, select};
use crate::access::teams::{Declaration, Matches, Pin};
use crate::access::{
    AccountId, Error, Holder, Origin, Scope, SetName, SteadyTime, TargetId, Text, UserName,
    Warning, latest_due,
};
use crate::ledger::decode::{Millis, naming, parsed, unreadable};
use crate::ledger::sql::{LONGEST_LIST, Sql, number, text, time};
use crate::ledger::unavailable;

pub(super) const DECLARATION: &str = "declaration";
pub(super) const MATCHES: &str = "matches";
pub(super) const SKIPPED: &str = "skipped";

/// `migrations/0004_teams.sql` explains the fields.
#[derive(Clone, Debug)]
pub struct DeclaredSet {
    pub id: Text,
    pub holder: Holder,
    pub edition: Text,
    pub revision: i64,
    pub is_frozen: bool,
    pub is_deleted: bool,
    pub needs_consent: bool,
    pub origin: Origin,
    pub attempts: u32,
    pub due_at: Option<SteadyTime>,
}

pub struct SetSummary {
    pub holder: Holder,
    pub is_declared: bool,
    pub claims: usize,
}

impl DeclaredSet {
    /// That nothing which its expansion depends on has changed since it was read.
    pub fn guard(&self) -> Guard {
        Guard::Revision(self.id.clone(), self.revision)
    }
}

fn holder(manager: String, set: &str) -> sqlx::Result<Holder> {
    Ok(Holder {
        manager: manager.into(),
        set: parsed(set, SetName::parse)?,
    })
}

impl FromRow<'_, AnyRow> for DeclaredSet {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        #[derive(FromRow)]
        struct SetRow {
            set_id: String,
            manager: String,
            set_name: String,
            edition: String,
            revision: i64,
            frozen: i64,
            deleted: i64,
            needs_consent: i64,
            origin: String,
            attempts: i64,
            due_at: Option<Millis>,
        }
        let row = SetRow::from_row(row)?;
        Ok(Self {
            id: row.set_id.into(),
            holder: holder(row.manager, &row.set_name)?,
            edition: row.edition.into(),
            revision: row.revision,
            is_frozen: row.frozen == 1,
            is_deleted: row.deleted == 1,
            needs_consent: row.needs_consent == 1,
            origin: serde_json::from_str(&row.origin).unwrap_or_else(|_| Origin::system("sets")),
            attempts: row.attempts.try_into().unwrap_or(u32::MAX),
            due_at: row.due_at.map(|due| SteadyTime(due.0)),
        })
    }
}

impl FromRow<'_, AnyRow> for SetSummary {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let (manager, set, declared, claims) = <(String, String, i64, i64)>::from_row(row)?;
        Ok(Self {
            holder: holder(manager, &set)?,
            is_declared: declared == 1,
            claims: claims as usize,
        })
    }
}

impl FromRow<'_, AnyRow> for Pin {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let (owner, user, _, account) = <(String, String, String, String)>::from_row(row)?;
        Ok(Self {
            owner: owner.into(),
            user: parsed(&user, UserName::parse)?,
            account: AccountId::from_stored(account),
        })
    }
}

pub(super) fn of_holder(Holder { manager, set }: &Holder) -> Sql {
    let sql = Sql::new("set_name = ").bind(text(set));
    sql.then(" AND manager = ").bind(text(manager))
}

impl TeamReader<'_> {
    pub async fn set(self, holder: &Holder) -> Result<Option<DeclaredSet>, Error> {
        let sql = select(SETS).then(" WHERE ").append(of_holder(holder));
        Ok(self.rows(sql).await?.pop())
    }

    pub async fn sets(self) -> Result<Vec<DeclaredSet>, Error> {
        self.rows(select(SETS).then(" ORDER BY manager, set_name"))
            .await
    }

    pub async fn due_sets(self, now: SteadyTime) -> Result<Vec<DeclaredSet>, Error> {
        let sql = select(SETS).then(" WHERE due_at IS NOT NULL");
        let sql = sql.given(" AND (due_at <= ", Some(time(now.0)));
        let sql = sql.given(" OR due_at > ", Some(time(latest_due(now).0)));
        self.rows(sql.then(") ORDER BY manager, set_name")).await
    }

    pub async fn sets_binding(self, group: &Text) -> Result<Vec<DeclaredSet>, Error> {
        let sql = select(SETS).then(" WHERE set_id IN (SELECT set_id FROM set_names WHERE name = ");
        self.rows(sql.bind(text(group)).then(") ORDER BY manager, set_name"))
            .await
    }

    async fn part<T: DeserializeOwned>(self, id: &Text, part: &str) -> Result<Option<T>, Error> {
        let sql = Sql::new("SELECT body FROM set_parts WHERE set_id = ").bind(text(id));
        let body = self.rows::<(String,)>(sql.given(" AND part = ", Some(text(part))));
        let parsed = body.await?.pop().map(|(body,)| serde_json::from_str(&body));
        let unknown = |cause| unavailable(unreadable(format!("a set's {part}: {cause}")));
        parsed.transpose().map_err(unknown)
    }

    /// It fails as stale if the set has been deleted since its row was read.
    pub async fn declaration(self, id: &Text) -> Result<Declaration, Error> {
        self.part(id, DECLARATION).await?.ok_or_else(Error::stale)
    }

    pub async fn matches(self, id: &Text) -> Result<Matches, Error> {
        Ok(self.part(id, MATCHES).await?.unwrap_or_default())
    }

    pub async fn skipped(self, id: &Text) -> Result<Vec<Warning>, Error> {
        Ok(self.part(id, SKIPPED).await?.unwrap_or_default())
    }

    pub async fn pins(self, owners: &[&Text]) -> Result<Vec<Pin>, Error> {
        let mut pins = Vec::new();
        for owners in owners.chunks(LONGEST_LIST) {
            let sql = select(MEMBER_ACCOUNTS).then(" WHERE owner_id IN ");
            pins.extend(self.rows::<Pin>(sql.list(owners)).await?);
        }
        Ok(pins)
    }

    /// The sets that have a claim or a document, in order.
    pub async fn summaries(
        self,
        manager: Option<&Text>,
        after: Option<&Holder>,
        limit: usize,
    ) -> Result<Vec<SetSummary>, Error> {
        let picked = |sql: Sql| {
            let sql = sql.given(" AND manager = ", manager.map(text));
            let Some(after) = after else { return sql };
            let sql = sql.given(" AND (manager, set_name) > (", Some(text(&after.manager)));
            sql.given(", ", Some(text(&after.set))).then(")")
        };
        let sql = Sql::new(
            "SELECT manager, set_name, CAST(max(declared) AS BIGINT), CAST(sum(claims) AS BIGINT) \
             FROM (SELECT manager, set_name, 0 AS declared, count(*) AS claims FROM claims \
             WHERE 1 = 1",
        );
        let sql = picked(sql).then(
            " GROUP BY manager, set_name UNION ALL \
             SELECT manager, set_name, 1, 0 FROM declared_sets WHERE deleted = 0",
        );
        let sql =
            picked(sql).then(") AS sets GROUP BY manager, set_name ORDER BY manager, set_name");
        self.rows(sql.given(" LIMIT ", Some(number(limit as i64))))
            .await
    }

    /// How many of the set's claims are within the scope.
    pub async fn count_claims(self, holder: &Holder, scope: &Scope) -> Result<usize, Error> {
        let user = scope
            .users
            .as_ref()
            .map_or("min(user_name)", |_| "user_name");
        let sql = Sql::new("SELECT address, series, ").then(user).then(
            ", count(*) FROM claims c CROSS JOIN targets t WHERE t.target_key = c.target_key AND ",
        );
        let sql = sql
            .append(of_holder(holder))
            .then(" GROUP BY address, series");
        let sql = sql.then(scope.users.as_ref().map_or("", |_| ", user_name"));
        let rows = self
            .rows::<(String, String, String, i64)>(sql)
            .await?
            .into_iter();
        let counts = rows.filter_map(|(address, series, user, count)| {
            let id = TargetId::parse(&address)
                .ok()?
                .grant(&UserName::parse(&user).ok()?);
            scope
                .allows_grant(&id, naming(&series))
                .then_some(count as usize)
        });
        Ok(counts.sum())
    }
}
