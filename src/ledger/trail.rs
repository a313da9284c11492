//! The audit trail, paged by number. Each filter has an index in that order.

use super::decode::AuditEntry;
use super::narrow::{STRETCH, Search};
use super::rows::AUDIT;
use super::sql::{LONGEST_LIST, Sql, number, text, time};
use super::{Ledger, Page};
use crate::access::{Error, Happening, Scope, TargetId, Text, Time, UserName};

#[derive(Clone, Debug, Default)]
pub struct AuditFilter {
    pub user: Option<UserName>,
    pub target: Option<TargetId>,
    pub manager: Option<Text>,
    pub request_id: Option<Text>,
    pub action: Option<Happening>,
    pub actor: Option<Text>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub scope: Scope,
    pub newest_first: bool,
    /// The number of the last record that was listed.
    pub after: Option<i64>,
}

impl AuditFilter {
    /// The records that match, whatever the scope, from the cursor as far as the number `last`.
    fn select(&self, columns: &'static str, last: i64) -> Sql {
        let (past, up_to) = match self.newest_first {
            true => (" AND seq < ", " FROM audit WHERE seq >= "),
            false => (" AND seq > ", " FROM audit WHERE seq <= "),
        };
        let mut sql = Sql::new("SELECT ")
            .then(columns)
            .given(up_to, Some(number(last)))
            .given(past, self.after.map(number))
            .named("user_name", self.user.as_ref())
            .named("address", self.target.as_ref())
            .given(" AND request_id = ", self.request_id.as_ref().map(text));
        // An expression keeps a column's index from being preferred to that of a narrower filter.
        let mut has_index =
            self.user.is_some() || self.target.is_some() || self.request_id.is_some();
        for (column, value) in [
            (" AND actor", self.actor.as_ref().map(text)),
            (" AND manager", self.manager.as_ref().map(text)),
            (" AND action", self.action.map(text)),
        ] {
            if let Some(value) = value {
                let equals = if has_index { " || '' = " } else { " = " };
                (sql, has_index) = (sql.then(column).then(equals).bind(value), true);
            }
        }
        sql
    }

    fn first(&self, most: i64, sql: Sql) -> Sql {
        let order = match self.newest_first {
            true => " ORDER BY seq DESC LIMIT ",
            false => " ORDER BY seq LIMIT ",
        };
        sql.then(order).bind(number(most))
    }

    /// Moves the cursor on to the span, if it is short of it, and gives the span's far end.
    fn enter(&mut self, (oldest, newest): (i64, i64)) -> i64 {
        if self.newest_first {
            let edge = newest.saturating_add(1);
            self.after = Some(self.after.map_or(edge, |after| after.min(edge)));
            oldest
        } else {
            self.after = self.after.max(Some(oldest - 1));
            newest
        }
    }

    /// Moves past the records, and keeps those that pass. One that names no target does not.
    async fn sift(
        &mut self,
        found: Vec<AuditEntry>,
        search: &mut Search<'_>,
        kept: &mut Vec<AuditEntry>,
    ) {
        for one in found {
            self.after = Some(one.seq);
            if let Some(address) = &one.address
                && search.covers_user(one.user_name.as_deref(), &one.series)
                && search.covers(address, &one.series).await
            {
                kept.push(one);
            }
        }
    }
}

impl Ledger {
    pub async fn audit(
        &self,
        mut filter: AuditFilter,
        limit: usize,
    ) -> Result<Page<AuditEntry>, Error> {
        let Some(span) = self.audit_span(&filter).await? else {
            return Ok(Page::of(Vec::new(), limit));
        };
        let (last, most) = (filter.enter(span), limit as i64 + 1);
        let first = filter.first(most, filter.select(AUDIT, last));
        let found = self.listed(first).await?;
        let Some(mut search) = Search::within(&filter.scope, &self.searches) else {
            return Ok(Page::of(found, limit));
        };
        let (mut items, is_last) = (Vec::new(), found.len() <= limit);
        filter.sift(found, &mut search, &mut items).await;
        if is_last || items.len() > limit {
            return Ok(Page::of(items, limit));
        }
        search.take_turn().await;
        while let Some(end) = self.end_of_stretch(&filter, last).await? {
            let addresses = filter.select("DISTINCT address, series", end);
            let addresses = addresses.roughly_within(&search);
            let mut covered = Vec::new();
            for (address, series) in self.listed::<(String, String)>(addresses).await? {
                covered.extend(search.covers(&address, &series).await.then_some(address));
            }
            let mut may_have_more = !covered.is_empty();
            while may_have_more {
                search.take_turn().await;
                let mut sql = filter.select(AUDIT, end);
                // With more addresses than a list holds, enough of the records pass anyway.
                if covered.len() <= LONGEST_LIST {
                    sql = sql.then(" AND address IN ").list(&covered);
                }
                let found = self.listed(filter.first(most, sql)).await?;
                may_have_more = found.len() > limit;
                filter.sift(found, &mut search, &mut items).await;
                if items.len() > limit {
                    return Ok(Page::of(items, limit));
                }
            }
            filter.after = Some(end);
            search.take_turn().await;
        }
        Ok(Page::of(items, limit))
    }

    /// `None` if no record is left.
    async fn end_of_stretch(&self, filter: &AuditFilter, last: i64) -> Result<Option<i64>, Error> {
        let farthest = match filter.newest_first {
            true => "SELECT min(seq) FROM (",
            false => "SELECT max(seq) FROM (",
        };
        let sql = Sql::new(farthest)
            .append(filter.first(STRETCH, filter.select("seq", last)))
            .then(") AS stretch");
        let (end,) = self.listed(sql).await?.pop().unwrap_or((None,));
        Ok(end)
    }

    /// The numbers of the first record at or after `since`, and of the last before `until`.
    async fn audit_span(&self, filter: &AuditFilter) -> Result<Option<(i64, i64)>, Error> {
        let edge = async |moment: Option<Time>, test, order, unbounded| {
            let Some(moment) = moment else {
                return Ok(Some(unbounded));
            };
            let sql = Sql::new("SELECT seq FROM audit WHERE recorded_at ").then(test);
            let sql = sql.bind(time(moment)).then(order).then(" LIMIT 1");
            let found = self.listed::<(i64,)>(sql).await;
            found.map(|mut found| found.pop().map(|(seq,)| seq))
        };
        let first = edge(filter.since, ">= ", " ORDER BY recorded_at, seq", 1).await?;
        let newest_first = " ORDER BY recorded_at DESC, seq DESC";
        Ok(first.zip(edge(filter.until, "< ", newest_first, i64::MAX).await?))
    }
}
