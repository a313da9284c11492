//! Finding the next targets that may have an answer. Each way to find them has an index in key order.

use std::collections::BTreeSet;

use crate::access::effective::{Facts, Party, Question};
use crate::access::{ControllerName, Error, Kind};
use crate::ledger::Ledger;
use crate::ledger::sql::{LONGEST_LIST, Sql, number, text};

/// A statement can only join so many searches. Beyond that, every target is a candidate.
const MOST_SEARCHES: usize = 64;

/// How far the user who is asked about has ever reached, beyond their own grants.
#[derive(Default)]
pub(super) struct Reach {
    /// The controllers of which they have been a superuser.
    controllers: BTreeSet<ControllerName>,
    /// Their groups and roles.
    parties: BTreeSet<String>,
}

/// Each ends in a `WHERE` clause, and has a column `target_key`.
fn on_controller(question: &Question, name: Option<&ControllerName>) -> Vec<Sql> {
    let filtered = |select| {
        let sql = Sql::new(select);
        match &question.target {
            Some(id) => sql.given(
                " AND lower(address) = ",
                Some(text(id.to_string().to_ascii_lowercase())),
            ),
            None => sql
                .given(" AND controller = ", name.map(text))
                .given(" AND kind = ", question.kind.map(text)),
        }
    };
    let mut searches = vec![filtered("SELECT target_key FROM targets WHERE 1 = 1")];
    searches
        .extend(name.map(|_| filtered("SELECT target_key FROM stays WHERE ended_at IS NOT NULL")));
    searches
}

/// The offers of the models whose keys `models` selects. A model's key has its UUID after `model:`.
fn offers_of(models: Sql) -> Sql {
    Sql::new("SELECT target_key FROM (SELECT t.target_key || '' AS target_key FROM (")
        .append(models)
        .then(") AS m CROSS JOIN targets t WHERE t.kind = 'offer' ")
        .then("AND t.model_uuid = substr(m.target_key, 7, 36)) AS offers WHERE 1 = 1")
}

impl Ledger {
    pub(super) async fn reach(&self, question: &Question, facts: &Facts) -> Result<Reach, Error> {
        let mut reach = Reach::default();
        let Some(names) = question.names().filter(|_| question.target.is_none()) else {
            return Ok(reach);
        };
        let mut next = Vec::from_iter(names.into_iter().map(|name| Party::User(name).to_string()));
        while !next.is_empty() {
            for holders in std::mem::take(&mut next).chunks(LONGEST_LIST) {
                let sql =
                    Sql::new("SELECT DISTINCT place FROM ties WHERE level = '' AND holder IN ");
                let found = self
                    .listed::<(String,)>(sql.list(holders))
                    .await?
                    .into_iter();
                next.extend(
                    found
                        .map(|(party,)| party)
                        .filter(|party| reach.parties.insert(party.clone())),
                );
            }
        }
        for site in &facts.controllers {
            let mut holders = facts.holders.get(&site.key).into_iter().flatten();
            if facts.above.contains_key(&site.key)
                || holders.any(|one| reach.parties.contains(&one.party.to_string()))
            {
                let names = site.stays.iter().map(|stay| stay.id.controller.clone());
                let asked = question.controller.as_ref();
                reach
                    .controllers
                    .extend(names.filter(|name| asked.is_none_or(|asked| asked == name)));
            }
        }
        Ok(reach)
    }

    /// Fewer than `most` only if there are no more.
    pub(super) async fn candidates(
        &self,
        question: &Question,
        reach: &Reach,
        after: &str,
        most: usize,
    ) -> Result<Vec<String>, Error> {
        let is_wide = reach.parties.len() + reach.controllers.len() > MOST_SEARCHES;
        let Some(names) = question
            .names()
            .filter(|_| question.target.is_none() && !is_wide)
        else {
            let searches = on_controller(question, question.controller.as_ref());
            return self.first_keys(searches, question, after, most).await;
        };
        let names = BTreeSet::from_iter(names.iter().map(|name| name.folded()));
        let (mut searches, mut as_admin) = (Vec::new(), Vec::new());
        let of_kind = question.kind.map(|kind| text(format!("{kind}:%")));
        for name in names {
            let own = Sql::new("SELECT target_key FROM periods WHERE lower(user_name) = ")
                .bind(text(name));
            as_admin.push(offers_of(own.clone().then(" AND level = 'admin'")));
            searches.push(own.given(" AND target_key LIKE ", of_kind.clone()));
        }
        for party in &reach.parties {
            let held = Sql::new("SELECT target_key FROM (SELECT place AS target_key, level ")
                .given("FROM ties WHERE holder = ", Some(text(party)))
                .then(") AS held WHERE level <> ''");
            as_admin.push(offers_of(held.clone().then(" AND level = 'admin'")));
            searches.push(held.given(" AND target_key LIKE ", of_kind.clone()));
        }
        for name in &reach.controllers {
            searches.extend(on_controller(question, Some(name)));
        }
        let keys = self
            .first_keys(searches.clone(), question, after, most)
            .await?;
        // Offers sort last, and finding them takes all of the user's models, so that waits until then.
        let has_come_to_offers =
            keys.len() < most || keys.iter().any(|key| key.starts_with(Kind::Offer.as_str()));
        if !has_come_to_offers || question.kind.is_some_and(|kind| kind != Kind::Offer) {
            return Ok(keys);
        }
        searches.append(&mut as_admin);
        self.first_keys(searches, question, after, most).await
    }

    async fn first_keys(
        &self,
        searches: Vec<Sql>,
        question: &Question,
        after: &str,
        most: usize,
    ) -> Result<Vec<String>, Error> {
        // An expression keeps the key's index from being preferred to the address's.
        let (later, first) = match question.target {
            Some(_) => (
                " AND target_key || '' > ",
                " GROUP BY target_key || '', target_key",
            ),
            None => (" AND target_key > ", " GROUP BY target_key"),
        };
        let most = number(i64::try_from(most).unwrap_or(i64::MAX));
        let mut sql = Sql::new("SELECT DISTINCT target_key FROM (");
        for (index, search) in searches.into_iter().enumerate() {
            sql = sql
                .then(if index == 0 { "" } else { " UNION ALL " })
                .then("SELECT target_key FROM (")
                .append(search)
                .given(later, Some(text(after)))
                .then(first)
                .given(" ORDER BY target_key LIMIT ", Some(most.clone()))
                .then(") AS found");
        }
        let sql = sql.given(") AS keys ORDER BY target_key LIMIT ", Some(most));
        let keys = self.listed::<(String,)>(sql).await?;
        Ok(keys.into_iter().map(|(key,)| key).collect())
    }
}
