//! The users whom the ledger knows, paged by name.
//!
//! No table lists them. So a page first takes the next names, in lower case, from the index of each
//! table that has users, and then asks how those are spelled and whether they may be shown.

use std::collections::{BTreeSet, HashMap};

use super::narrow::Search;
use super::sql::{LONGEST_LIST, Sql, number, text};
use super::{Ledger, Page};
use crate::access::{Error, Naming, Scope, Text, UserName};

pub struct UserFilter {
    /// Text within the name, in any letter case.
    pub search: Option<Text>,
    pub blocked: Option<bool>,
    pub scope: Scope,
    /// Whether every controller tells spellings apart, so that a block holds for only one.
    pub case_counts: bool,
    pub after: Option<UserName>,
}

pub struct KnownUser {
    pub name: UserName,
    pub is_blocked: bool,
}

/// The rows that have a `user_name`, and the indexed form of that in lower case.
type Source = (&'static str, &'static str);

const FOLDED: &str = "lower(user_name)";
const GRANTS: Source = (" FROM grants WHERE ", FOLDED);
const BLOCKS: Source = (" FROM blocks WHERE ", FOLDED);
const PERIODS: Source = (" FROM periods WHERE ", FOLDED);
const PEOPLE: Source = (" FROM people WHERE ", "name_key");
const MEMBERS: Source = (
    " FROM memberships WHERE user_name IS NOT NULL AND ",
    "member_key",
);

/// By the name in lower case.
#[derive(Default)]
struct Spellings(HashMap<String, BTreeSet<UserName>>);

impl Spellings {
    /// A directory may have sent a name that Juju cannot take.
    fn add(&mut self, name: &str) {
        if let Ok(name) = UserName::parse(name) {
            let folded = name.folded().to_string();
            self.0.entry(folded).or_default().insert(name);
        }
    }

    fn of(&self, folded: &str) -> impl Iterator<Item = &UserName> {
        self.0.get(folded).into_iter().flatten()
    }
}

impl UserFilter {
    /// A token for some targets knows of a user only by a grant on one of them.
    fn goes_by_grants(&self) -> bool {
        self.scope.targets.is_some()
    }

    /// The next names after `start`, in lower case.
    fn names(&self, start: &str, most: usize) -> Sql {
        let part = self.search.as_deref().unwrap_or_default();
        let part = part.to_ascii_lowercase().replace('!', "!!");
        let like = text(format!("%{}%", part.replace('%', "!%").replace('_', "!_")));
        let (sources, has_past): (&[Source], _) = match self.blocked {
            Some(true) => (&[BLOCKS], false),
            _ if self.goes_by_grants() => (&[GRANTS], false),
            _ => (&[GRANTS, BLOCKS, MEMBERS, PEOPLE], true),
        };
        let most = number(most as i64);
        let mut sql = Sql::default();
        if has_past {
            // A user has many periods, so this leaps from one name to the next.
            let next = "SELECT (SELECT lower(user_name) FROM periods WHERE lower(user_name) > ";
            sql = (sql.then("WITH RECURSIVE past(name) AS (").then(next))
                .bind(text(start))
                .then(" ORDER BY 1 LIMIT 1) UNION ALL ")
                .then(next)
                .then("past.name ORDER BY 1 LIMIT 1) FROM past WHERE name IS NOT NULL) ")
                .then("SELECT name FROM (SELECT name FROM past WHERE name LIKE ")
                .bind(like.clone())
                .then(" ESCAPE '!' LIMIT ")
                .bind(most.clone())
                .then(") AS next UNION ");
        }
        for (index, &(rows, name)) in sources.iter().enumerate() {
            sql = (sql.then(if index == 0 { "" } else { " UNION " }))
                .then("SELECT name FROM (SELECT DISTINCT ")
                .then(name)
                .then(" AS name")
                .then(rows)
                .then(name)
                .given(" > ", Some(text(start)))
                .then(" AND ")
                .then(name)
                .given(" LIKE ", Some(like.clone()))
                .given(" ESCAPE '!' ORDER BY 1 LIMIT ", Some(most.clone()))
                .then(") AS next");
        }
        sql.then(" ORDER BY 1 LIMIT ").bind(most)
    }

    fn admits(&self, user: &KnownUser) -> bool {
        let was_listed =
            |last: &UserName| last.matches_in_any_case(&user.name) && user.name <= *last;
        let part = self.search.as_deref().unwrap_or_default();
        let folded = user.name.folded().to_string();
        self.blocked.is_none_or(|wanted| wanted == user.is_blocked)
            && folded.contains(&part.to_ascii_lowercase())
            && !self.after.as_ref().is_some_and(was_listed)
    }
}

impl Ledger {
    pub async fn known_users(
        &self,
        filter: &UserFilter,
        limit: usize,
    ) -> Result<Page<KnownUser>, Error> {
        let mut search = Search::within(&filter.scope, &self.searches);
        let last = filter.after.as_ref().map(|last| last.folded().to_string());
        let (mut start, mut items) = (last.clone().unwrap_or_default(), Vec::new());
        // The cursor's name may have further spellings.
        if let Some(last) = last {
            items = self.users_named(&[last], filter, &mut search).await?;
        }
        let mut most = LONGEST_LIST.min(limit + 1);
        loop {
            let names = self.listed::<(String,)>(filter.names(&start, most)).await?;
            let mut names = Vec::from_iter(names.into_iter().map(|(name,)| name));
            items.extend(self.users_named(&names, filter, &mut search).await?);
            if names.len() < most || items.len() > limit {
                return Ok(Page::of(items, limit));
            }
            (start, most) = (names.pop().unwrap_or_default(), LONGEST_LIST);
            if let Some(search) = &mut search {
                search.take_turn().await;
            }
        }
    }

    /// Those with these names in lower case who pass the filter, in the same order.
    async fn users_named(
        &self,
        names: &[String],
        filter: &UserFilter,
        search: &mut Option<Search<'_>>,
    ) -> Result<Vec<KnownUser>, Error> {
        let mut blocks = Spellings::default();
        for name in self.spellings(BLOCKS, names).await? {
            blocks.add(&name);
        }
        let mut shown = self.holders(names, search).await?;
        let naming = match filter.case_counts {
            true => Naming::Exact,
            false => Naming::AnyCase,
        };
        // A grant has the spelling that counts, so the other tables only fill in.
        let others = [BLOCKS, MEMBERS, PEOPLE, PERIODS];
        for source in others.into_iter().filter(|_| !filter.goes_by_grants()) {
            let is_wanted = |name: &&String| {
                !shown.0.contains_key(*name) || (filter.case_counts && source == BLOCKS)
            };
            let wanted = Vec::from_iter(names.iter().filter(is_wanted).cloned());
            for name in self.spellings(source, &wanted).await? {
                let name = UserName::parse(&name).ok().map(|name| naming.key(&name));
                if let Some(name) = name.filter(|name| filter.scope.allows_user(name, naming)) {
                    shown.add(name.as_str());
                }
            }
        }
        let users = names.iter().flat_map(|folded| {
            shown.of(folded).map(|name| KnownUser {
                is_blocked: blocks.of(folded).any(|one| naming.same_user(one, name)),
                name: name.clone(),
            })
        });
        Ok(users.filter(|user| filter.admits(user)).collect())
    }

    /// Those of the users who have a grant that may be shown.
    async fn holders(
        &self,
        names: &[String],
        search: &mut Option<Search<'_>>,
    ) -> Result<Spellings, Error> {
        let mut holders = Spellings::default();
        let Some(search) = search.as_mut().filter(|_| !names.is_empty()) else {
            for name in self.spellings(GRANTS, names).await? {
                holders.add(&name);
            }
            return Ok(holders);
        };
        let sql = Sql::new("SELECT user_name, address, series FROM grants g CROSS JOIN targets t")
            .then(" WHERE t.target_key = g.target_key AND lower(user_name) IN ")
            .list(names)
            .roughly_within(search);
        for (name, address, series) in self.listed::<(String, String, String)>(sql).await? {
            if search.covers_user(Some(&name), &series) && search.covers(&address, &series).await {
                holders.add(&name);
            }
        }
        Ok(holders)
    }

    async fn spellings(&self, source: Source, names: &[String]) -> Result<Vec<String>, Error> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let (rows, folded) = source;
        let sql = Sql::new("SELECT DISTINCT user_name")
            .then(rows)
            .then(folded);
        let found = self.listed::<(String,)>(sql.then(" IN ").list(names));
        Ok(found.await?.into_iter().map(|(name,)| name).collect())
    }
}
