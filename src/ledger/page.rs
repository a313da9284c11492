//! Lists of grants and audit records, paged by key. Each filter has an index in the page's order.

use std::collections::HashMap;
use std::sync::Arc;

use super::Ledger;
use super::decode::{AuditEntry, GRANT_WITH_CLAIM, JOIN_CLAIMS, Uninterpreted, gather_claims};
use super::rows::AUDIT;
use super::sql::{Sql, number, text, time};
use crate::access::{
    Error, Grant, Kind, Naming, Scope, SetName, State, TargetId, TargetKey, TargetRecord, Time,
    UserName,
};

pub struct Page<T> {
    pub items: Vec<T>,
    pub has_more: bool,
}

#[derive(Clone, Debug, Default)]
pub struct GrantFilter {
    pub user: Option<UserName>,
    pub target: Option<TargetId>,
    pub kind: Option<Kind>,
    pub manager: Option<String>,
    pub set: Option<SetName>,
    pub state: Option<State>,
    pub scope: Scope,
    pub after: Option<(TargetKey, UserName)>,
}

pub struct ListedGrant {
    pub record: Arc<TargetRecord>,
    pub user: UserName,
    pub grant: Grant,
    pub uninterpreted: Uninterpreted,
}

#[derive(Clone, Debug, Default)]
pub struct AuditFilter {
    pub user: Option<UserName>,
    pub target: Option<TargetId>,
    pub manager: Option<String>,
    pub request_id: Option<String>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub scope: Scope,
    pub after: i64,
}

impl<T> Page<T> {
    /// From up to one item more than the limit, or more.
    pub fn of(mut items: Vec<T>, limit: usize) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        Self { items, has_more }
    }
}

impl Sql {
    /// Letter case counts only in the rows of a controller that tells spellings apart.
    fn named(self, column: &'static str, name: Option<impl ToString>) -> Self {
        let Some(name) = name.map(|name| name.to_string()) else {
            return self;
        };
        self.then(" AND lower(")
            .then(column)
            .then(") = ")
            .bind(text(name.to_ascii_lowercase()))
            .then(" AND (series = ")
            .bind(text(Naming::AnyCase))
            .then(" OR ")
            .then(column)
            .then(" = ")
            .bind(text(name))
            .then(")")
    }

    /// `LIKE` passes more than the patterns do, so the rows must still be held to the scope.
    fn roughly_within(self, scope: &Scope) -> Self {
        let Some(patterns) = &scope.targets else {
            return self;
        };
        let sql = patterns
            .iter()
            .fold(self.then(" AND (1 = 0"), |sql, pattern| {
                let like = pattern.to_string().to_ascii_lowercase().replace('*', "%");
                sql.then(" OR lower(address) LIKE ").bind(text(like))
            });
        sql.then(")")
    }
}

impl GrantFilter {
    /// The keys of the next grants, walked from the table whose filter is likely the narrowest.
    /// `CROSS JOIN` fixes that order for SQLite, which has no statistics.
    fn keys(&self, sql: Sql, limit: usize) -> Sql {
        let by_claim = self.manager.is_some() || self.set.is_some();
        let gone = self.state == Some(State::TargetGone);
        let by_target = (
            "targets t CROSS JOIN grants g",
            "t.target_key",
            "g.user_name",
        );
        let by_grant = (
            "grants g CROSS JOIN targets t",
            "g.target_key",
            "g.user_name",
        );
        let from_claims = "claims k CROSS JOIN grants g CROSS JOIN targets t";
        let (tables, key, user) = match self.state {
            _ if self.target.is_some() || gone => by_target,
            _ if self.user.is_some() => by_grant,
            Some(State::Pending | State::Drifted | State::Unverified) => by_grant,
            _ if by_claim => (from_claims, "k.target_key", "k.user_name"),
            _ if self.kind.is_some() || self.scope.targets.is_some() => by_target,
            _ => by_grant,
        };
        let mut sql = sql
            .then("SELECT DISTINCT ")
            .then(key)
            .then(", ")
            .then(user)
            .then(" FROM ")
            .then(tables);
        if by_claim && tables != from_claims {
            sql = sql.then(" CROSS JOIN claims k");
        }
        sql = sql.then(" WHERE t.target_key = g.target_key");
        if by_claim {
            sql = sql.then(" AND k.target_key = g.target_key AND k.user_name = g.user_name");
        }
        sql = match self.state {
            None => sql.then(" AND g.state || '' IS NOT NULL"),
            Some(State::TargetGone) => {
                sql.then(" AND g.state || '' IS NOT NULL AND t.gone_at IS NOT NULL")
            }
            // An expression keeps the state's index from being preferred to the user's.
            Some(state) if self.user.is_some() => sql.given(
                " AND t.gone_at IS NULL AND g.state || '' = ",
                Some(text(state)),
            ),
            Some(state) => sql.given(" AND t.gone_at IS NULL AND g.state = ", Some(text(state))),
        };
        if let Some((last_key, last_user)) = &self.after {
            sql = sql
                .then(" AND ")
                .then(key)
                .then(" >= ")
                .bind(text(last_key));
            sql = sql
                .then(" AND (")
                .then(key)
                .then(", ")
                .then(user)
                .then(") > (");
            sql = sql
                .bind(text(last_key))
                .then(", ")
                .bind(text(last_user))
                .then(")");
        }
        let kind = match self.target {
            Some(_) => " AND t.kind || '' = ",
            None => " AND t.kind = ",
        };
        sql.named("g.user_name", self.user.as_ref())
            .named("address", self.target.as_ref())
            .given(kind, self.kind.map(text))
            .given(" AND k.manager = ", self.manager.as_ref().map(text))
            .given(" AND k.set_name = ", self.set.as_ref().map(text))
            .roughly_within(&self.scope)
            .then(" ORDER BY 1, 2 LIMIT ")
            .bind(number(limit as i64))
    }
}

impl Ledger {
    pub async fn grants(
        &self,
        mut filter: GrantFilter,
        limit: usize,
    ) -> Result<Page<ListedGrant>, Error> {
        let mut items = Vec::new();
        loop {
            let found = self.next_grants(&filter, limit + 1).await?;
            let is_last = found.len() <= limit;
            let last = found.last();
            filter.after = last.map(|last| (last.record.target.key.clone(), last.user.clone()));
            items.extend(found.into_iter().filter(|ListedGrant { record, .. }| {
                filter.scope.allows(&record.target.id, record.target.naming)
            }));
            if is_last || items.len() > limit {
                return Ok(Page::of(items, limit));
            }
        }
    }

    async fn next_grants(
        &self,
        filter: &GrantFilter,
        most: usize,
    ) -> Result<Vec<ListedGrant>, Error> {
        let sql = Sql::new("SELECT ").then(GRANT_WITH_CLAIM).then(" FROM (");
        let sql = filter
            .keys(sql, most)
            .then(") AS page CROSS JOIN grants g")
            .then(JOIN_CLAIMS)
            .then(" WHERE g.target_key = page.target_key AND g.user_name = page.user_name")
            .then(" ORDER BY page.target_key, page.user_name");
        let mut grants = self.rows(sql).await?;
        gather_claims(&mut grants);
        let mut keys = Vec::from_iter(grants.iter().map(|one| &one.key));
        keys.dedup();
        let records = self.targets(&keys).await?.into_iter();
        let records: HashMap<_, _> = records
            .map(|record| (record.target.key.clone(), Arc::new(record)))
            .collect();
        let listed = grants.into_iter().filter_map(|one| {
            Some(ListedGrant {
                record: records.get(&one.key)?.clone(),
                user: one.user,
                grant: one.grant,
                uninterpreted: one.uninterpreted,
            })
        });
        Ok(listed.collect())
    }

    pub async fn audit(
        &self,
        mut filter: AuditFilter,
        limit: usize,
    ) -> Result<Page<AuditEntry>, Error> {
        let Some((first, last)) = self.audit_span(&filter).await? else {
            return Ok(Page::of(Vec::new(), limit));
        };
        filter.after = filter.after.max(first - 1);
        let narrower =
            filter.user.is_some() || filter.target.is_some() || filter.request_id.is_some();
        let manager = if narrower {
            " AND manager || '' = "
        } else {
            " AND manager = "
        };
        let mut items = Vec::new();
        loop {
            let sql = Sql::new("SELECT ")
                .then(AUDIT)
                .given(" FROM audit WHERE seq > ", Some(number(filter.after)))
                .given(" AND seq <= ", Some(number(last)))
                .named("user_name", filter.user.as_ref())
                .named("address", filter.target.as_ref())
                .given(manager, filter.manager.as_ref().map(text))
                .given(" AND request_id = ", filter.request_id.as_ref().map(text))
                .roughly_within(&filter.scope)
                .given(" ORDER BY seq LIMIT ", Some(number(limit as i64 + 1)));
            let found = self.rows::<AuditEntry>(sql).await?;
            let is_last = found.len() <= limit;
            filter.after = found.last().map_or(filter.after, |last| last.seq);
            items.extend(found.into_iter().filter(|one| one.is_within(&filter.scope)));
            if is_last || items.len() > limit {
                return Ok(Page::of(items, limit));
            }
        }
    }

    /// The numbers of the first record at or after `since`, and of the last before `until`.
    async fn audit_span(&self, filter: &AuditFilter) -> Result<Option<(i64, i64)>, Error> {
        let edge = async |moment: Option<Time>, test, order, unbounded| {
            let Some(moment) = moment else {
                return Ok(Some(unbounded));
            };
            let sql = Sql::new("SELECT seq FROM audit WHERE recorded_at ").then(test);
            let sql = sql.bind(time(moment)).then(order).then(" LIMIT 1");
            let found = self.rows::<(i64,)>(sql).await;
            found.map(|mut found| found.pop().map(|(seq,)| seq))
        };
        let first = edge(filter.since, ">= ", " ORDER BY recorded_at, seq", 1).await?;
        let newest_first = " ORDER BY recorded_at DESC, seq DESC";
        Ok(first.zip(edge(filter.until, "< ", newest_first, i64::MAX).await?))
    }
}
