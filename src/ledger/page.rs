//! Lists of grants, paged by key. Each filter has an index in the page's order.

use std::collections::HashMap;
use std::sync::Arc;

use super::decode::{GRANT_WITH_CLAIM, JOIN_CLAIMS, Uninterpreted, gather_claims};
use super::narrow::{STRETCH, Search};
use super::sql::{LONGEST_LIST, Sql, number, text, time};
use super::{Ledger, load};
use crate::access::{
    ControllerName, Error, Grant, Kind, Level, Naming, Scope, SetName, State, TargetId, TargetKey,
    TargetRecord, Text, Time, UserName,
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
    pub manager: Option<Text>,
    pub set: Option<SetName>,
    pub state: Option<State>,
    pub controller: Option<ControllerName>,
    /// The least live level. Kinds that lack it never match.
    pub access: Option<Level>,
    /// With `manager` and `set`, it must hold of one claim.
    pub expires_before: Option<Time>,
    pub scope: Scope,
    pub after: Option<(TargetKey, UserName)>,
}

pub struct ListedGrant {
    pub record: Arc<TargetRecord>,
    pub user: UserName,
    pub grant: Grant,
    pub uninterpreted: Uninterpreted,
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
    pub(super) fn named(self, column: &'static str, name: Option<impl ToString>) -> Self {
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
}

impl GrantFilter {
    fn kinds_with_level(&self) -> Vec<Kind> {
        let has_it = |kind: &Kind| self.access.is_some_and(|one| kind.levels().contains(&one));
        Kind::ALL.iter().copied().filter(has_it).collect()
    }

    /// The keys of the next grants, walked from the table whose filter is likely the narrowest.
    /// `CROSS JOIN` fixes that order for SQLite, which has no statistics.
    fn keys(&self, sql: Sql, among: Option<&[String]>, limit: usize) -> Sql {
        let by_claim =
            self.manager.is_some() || self.set.is_some() || self.expires_before.is_some();
        let kinds = self.kinds_with_level();
        let kind = match kinds[..] {
            [only] => self.kind.or(Some(only)),
            _ => self.kind,
        };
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
            _ if kind.is_some() || self.controller.is_some() || among.is_some() => by_target,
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
        let is_troubled = [State::Drifted, State::Unverified, State::Abandoned]
            .map(Some)
            .contains(&self.state);
        if is_troubled && self.user.is_some() {
            // The condition of the index `grants_troubled`.
            sql = sql.then(" AND g.state NOT IN ('in_sync', 'unmanaged', 'pending')");
        }
        if let Some((last_key, last_user)) = &self.after {
            sql = match among {
                // An expression keeps the cursor's range from being preferred to the list.
                Some(_) => sql.then(" AND (").then(key).then(" || ''"),
                None => {
                    let sql = sql.then(" AND ").then(key).then(" >= ");
                    sql.bind(text(last_key)).then(" AND (").then(key)
                }
            };
            sql = sql.then(", ").then(user).then(") > (").bind(text(last_key));
            sql = sql.then(", ").bind(text(last_user)).then(")");
        }
        if let Some(targets) = among {
            sql = sql.then(" AND ").then(key).then(" IN ").list(targets);
        }
        // Expressions keep these from being preferred to an index that is narrower, or in order.
        if let Some(least) = self.access {
            let levels = kinds.iter().flat_map(|kind| kind.levels());
            let levels = Vec::from_iter(levels.filter(|&&level| level >= least));
            sql = sql.then(" AND g.live IN ").list(&levels);
            sql = sql.then(" AND t.kind || '' IN ").list(&kinds);
        }
        let (of_kind, on_controller) = match self.target {
            Some(_) => (" AND t.kind || '' = ", " AND t.controller || '' = "),
            None => (" AND t.kind = ", " AND t.controller = "),
        };
        sql.named("g.user_name", self.user.as_ref())
            .named("address", self.target.as_ref())
            .given(of_kind, kind.map(text))
            .given(on_controller, self.controller.as_ref().map(text))
            .given(
                " AND k.expires_at IS NOT NULL AND k.expires_at + 0 < ",
                self.expires_before.map(time),
            )
            .given(" AND k.manager = ", self.manager.as_ref().map(text))
            .given(" AND k.set_name = ", self.set.as_ref().map(text))
            .then(" ORDER BY 1, 2 LIMIT ")
            .bind(number(limit as i64))
    }

    /// Moves past the grants, and keeps those that pass.
    async fn sift(
        &mut self,
        found: Vec<ListedGrant>,
        search: &mut Search<'_>,
        kept: &mut Vec<ListedGrant>,
    ) {
        for one in found {
            let target = &one.record.target;
            self.after = Some((target.key.clone(), one.user.clone()));
            if search.covers_user(Some(one.user.as_str()), target.naming.as_str())
                && search
                    .covers(&target.id.to_string(), target.naming.as_str())
                    .await
            {
                kept.push(one);
            }
        }
    }
}

impl Ledger {
    pub async fn grants(
        &self,
        mut filter: GrantFilter,
        limit: usize,
    ) -> Result<Page<ListedGrant>, Error> {
        let first = self.next_grants(&filter, None, limit + 1).await?;
        let Some(mut search) = Search::within(&filter.scope, &self.searches) else {
            return Ok(Page::of(first, limit));
        };
        let (mut items, is_last) = (Vec::new(), first.len() <= limit);
        filter.sift(first, &mut search, &mut items).await;
        if is_last || items.len() > limit {
            return Ok(Page::of(items, limit));
        }
        let mut from = filter.after.as_ref().map(|(key, _)| key.to_string());
        while let Some(start) = from {
            search.take_turn().await;
            let (targets, next) = self.stretch_of_targets(start, &search).await?;
            let mut covered = Vec::new();
            for (key, address, series) in targets {
                covered.extend(search.covers(&address, &series).await.then_some(key));
            }
            for among in covered.chunks(LONGEST_LIST) {
                let mut may_have_more = true;
                while may_have_more {
                    search.take_turn().await;
                    let wanted = limit + 1 - items.len();
                    let found = self.next_grants(&filter, Some(among), wanted).await?;
                    may_have_more = found.len() == wanted;
                    filter.sift(found, &mut search, &mut items).await;
                    if items.len() > limit {
                        return Ok(Page::of(items, limit));
                    }
                }
            }
            from = next;
        }
        Ok(Page::of(items, limit))
    }

    /// The key, address and series of those that may pass, and where the next stretch starts.
    async fn stretch_of_targets(
        &self,
        start: String,
        search: &Search<'_>,
    ) -> Result<(Vec<(String, String, String)>, Option<String>), Error> {
        let from_start = |select| {
            Sql::new(select).given(" FROM targets WHERE target_key >= ", Some(text(&start)))
        };
        let next = from_start("SELECT target_key").given(
            " ORDER BY target_key LIMIT 1 OFFSET ",
            Some(number(STRETCH)),
        );
        let next = self.listed::<(String,)>(next).await?.pop();
        let next = next.map(|(key,)| key);
        let targets = from_start("SELECT target_key, address, series")
            .given(" AND target_key < ", next.as_ref().map(text))
            .roughly_within(search)
            .then(" ORDER BY target_key");
        Ok((self.listed(targets).await?, next))
    }

    async fn next_grants(
        &self,
        filter: &GrantFilter,
        among: Option<&[String]>,
        most: usize,
    ) -> Result<Vec<ListedGrant>, Error> {
        let sql = Sql::new("SELECT g.target_key, ").then(GRANT_WITH_CLAIM);
        let sql = filter
            .keys(sql.then(" FROM ("), among, most)
            .then(") AS page CROSS JOIN grants g")
            .then(JOIN_CLAIMS)
            .then(" WHERE g.target_key = page.target_key AND g.user_name = page.user_name")
            .then(" ORDER BY page.target_key, page.user_name");
        let mut grants = self.listed(sql).await?;
        gather_claims(&mut grants);
        let mut keys = Vec::from_iter(grants.iter().map(|one| &one.key));
        keys.dedup();
        let records = load::targets(&self.listers, &keys).await?.into_iter();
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
}
