//! The audit trail, paged by number. Each filter has an index in that order.

use super::decode::AuditEntry;
use super::narrow::{STRETCH, Search};
use super::rows::AUDIT;
use super::sql::{LONGEST_LIST, Sql, number, text, time};
use super::{Ledger, Page};
use crate::access::{Error, Scope, TargetId, Text, Time, UserName};

#[derive(Clone, Debug, Default)]
pub struct AuditFilter {
    pub user: Option<UserName>,
    pub target: Option<TargetId>,
    pub manager: Option<Text>,
    pub request_id: Option<Text>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub scope: Scope,
    pub after: i64,
}

impl AuditFilter {
    /// The records that match, whatever the scope, up to the number `last`.
    fn select(&self, columns: &'static str, last: i64) -> Sql {
        let narrower = self.user.is_some() || self.target.is_some() || self.request_id.is_some();
        let manager = match narrower {
            true => " AND manager || '' = ",
            false => " AND manager = ",
        };
        Sql::new("SELECT ")
            .then(columns)
            .given(" FROM audit WHERE seq > ", Some(number(self.after)))
            .given(" AND seq <= ", Some(number(last)))
            .named("user_name", self.user.as_ref())
            .named("address", self.target.as_ref())
            .given(manager, self.manager.as_ref().map(text))
            .given(" AND request_id = ", self.request_id.as_ref().map(text))
    }

    /// Moves past the records, and keeps those that pass. One that names no target does not.
    async fn sift(
        &mut self,
        found: Vec<AuditEntry>,
        search: &mut Search<'_>,
        kept: &mut Vec<AuditEntry>,
    ) {
        for one in found {
            self.after = one.seq;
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
        let Some((first, last)) = self.audit_span(&filter).await? else {
            return Ok(Page::of(Vec::new(), limit));
        };
        filter.after = filter.after.max(first - 1);
        let found = self.records(filter.select(AUDIT, last), limit + 1).await?;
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
                let found = self.records(sql, limit + 1).await?;
                may_have_more = found.len() > limit;
                filter.sift(found, &mut search, &mut items).await;
                if items.len() > limit {
                    return Ok(Page::of(items, limit));
                }
            }
            filter.after = end;
            search.take_turn().await;
        }
        Ok(Page::of(items, limit))
    }

    async fn records(&self, sql: Sql, most: usize) -> Result<Vec<AuditEntry>, Error> {
        self.listed(sql.given(" ORDER BY seq LIMIT ", Some(number(most as i64))))
            .await
    }

    /// `None` if no record is left.
    async fn end_of_stretch(&self, filter: &AuditFilter, last: i64) -> Result<Option<i64>, Error> {
        let sql = Sql::new("SELECT max(seq) FROM (")
            .append(filter.select("seq", last))
            .given(" ORDER BY seq LIMIT ", Some(number(STRETCH)))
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
