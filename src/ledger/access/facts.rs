//! Loading the periods and ties that bear on some targets.

use std::collections::{BTreeSet, HashMap};

use sqlx::FromRow;
use sqlx::any::AnyRow;

use crate::access::effective::{Facts, Holding, Party, Period, Position, Question, Site, Span};
use crate::access::{ControllerName, Error, Level, TargetKey, UserName, Via};
use crate::ledger::Ledger;
use crate::ledger::decode::{GrantKey, Millis, parsed};
use crate::ledger::rows::PERIOD;
use crate::ledger::sql::{LONGEST_LIST, Row, Sql, number, text};

struct KeyedPeriod(TargetKey, Period);

impl FromRow<'_, AnyRow> for KeyedPeriod {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        type Columns = (
            String,
            String,
            i64,
            Option<i64>,
            Option<String>,
            String,
            Option<String>,
            String,
        );
        let (key, user, began_at, ended_at, account, level, outside, claims) =
            Columns::from_row(row)?;
        let period = Period {
            user: parsed(&user, UserName::parse)?,
            span: Span::new(began_at, ended_at),
            account: account.map(Into::into),
            level: level.into(),
            outside: outside.map(Into::into),
            claims: parsed(&claims, |json| serde_json::from_str(json))?,
        };
        Ok(Self(TargetKey::from_stored(key), period))
    }
}

#[derive(FromRow)]
struct TieRow {
    place: String,
    controller: String,
    holder: String,
    level: String,
    began_at: i64,
    ended_at: Option<i64>,
}

#[derive(FromRow)]
struct ClaimRow {
    target_key: String,
    user_name: String,
    manager: String,
    set_name: String,
    expires_at: Option<Millis>,
    via: Option<String>,
}

fn select_ties() -> Sql {
    Sql::new(
        "SELECT place, controller, holder, level, began_at, ended_at FROM ties WHERE place IN ",
    )
}

fn select_periods(condition: &'static str, question: &Question) -> Sql {
    let sql = Sql::new("SELECT ")
        .then(PERIOD)
        .then(" FROM periods WHERE ")
        .then(condition);
    match question.names() {
        Some(names) => sql.then(" AND user_name IN ").list(&names),
        None => sql,
    }
}

/// The periods that meet the window, and the nearest on each side, which tell where a spell ends.
fn select_around(grants: Vec<Row>, window: Span) -> Sql {
    const SAME_GRANT: &str =
        " FROM periods WHERE target_key = listed.column1 AND user_name = listed.column2";
    Sql::new("SELECT ")
        .then(PERIOD)
        .over(grants)
        .then(" CROSS JOIN periods p WHERE p.target_key = listed.column1 AND p.user_name = listed.column2")
        .then(" AND p.began_at >= coalesce((SELECT max(began_at)")
        .then(SAME_GRANT)
        .given(" AND began_at <= ", Some(number(window.from)))
        .given("), ", Some(number(i64::MIN)))
        .then(") AND p.began_at <= coalesce((SELECT min(began_at)")
        .then(SAME_GRANT)
        .given(" AND began_at >= ", Some(number(window.to)))
        .given("), ", Some(number(i64::MAX)))
        .then(")")
}

impl Ledger {
    /// What every step of a page needs: the controllers, and their superusers.
    pub(super) async fn controllers_facts(&self, question: &Question) -> Result<Facts, Error> {
        let keys = Sql::new("SELECT target_key FROM targets WHERE kind = 'controller'");
        let keys = Vec::from_iter(
            self.listed::<(String,)>(keys)
                .await?
                .into_iter()
                .map(|(key,)| key),
        );
        let mut facts = Facts {
            controllers: self.sites(&keys).await?,
            ..Facts::default()
        };
        let superusers = select_periods("level = 'superuser'", question);
        self.add_periods(&mut facts.above, superusers).await?;
        let keys = BTreeSet::from_iter(facts.controllers.iter().map(|site| site.key.clone()));
        self.add_ties(&mut facts, keys, question).await?;
        Ok(facts)
    }

    /// Replaces the last step's facts. `first` is the user to start from, and needs a single site.
    /// If the sites have over `most` grants, it returns how far it has come.
    pub(super) async fn load_facts(
        &self,
        facts: &mut Facts,
        sites: &[Site],
        question: &Question,
        first: Option<&UserName>,
        most: usize,
    ) -> Result<Option<Position>, Error> {
        let controllers =
            BTreeSet::from_iter(facts.controllers.iter().map(|site| site.key.clone()));
        facts.own.clear();
        facts.above.retain(|key, _| controllers.contains(key));
        facts.holders.retain(|key, _| controllers.contains(key));
        if sites.is_empty() {
            return Ok(None);
        }
        let keys = Vec::from_iter(sites.iter().map(|site| site.key.clone()));
        let (mut grants, mut horizon) = (BTreeSet::new(), None);
        if question.user.is_none() {
            let found = self.grants_ever(&keys, first, most).await?;
            horizon = found
                .last()
                .filter(|_| found.len() == most)
                .map(|GrantKey(key, user)| Position {
                    key: key.clone(),
                    user: user.clone(),
                    from: i64::MAX,
                });
            grants.extend(found.into_iter().map(|GrantKey(key, user)| (key, user)));
        }
        for name in question
            .names()
            .unwrap_or_else(|| vec![UserName::everyone()])
        {
            grants.extend(keys.iter().map(|key| (key.clone(), name.clone())));
        }
        let grants = Vec::from_iter(grants.iter().map(|(key, user)| vec![text(key), text(user)]));
        for some in grants.chunks(LONGEST_LIST) {
            self.add_periods(
                &mut facts.own,
                select_around(some.to_vec(), question.window),
            )
            .await?;
        }
        self.add_terms(&mut facts.own).await?;

        let models = BTreeSet::from_iter(sites.iter().filter_map(|site| site.model.clone()));
        if !models.is_empty() {
            let admins = select_periods("level = 'admin'", question).then(" AND target_key IN ");
            self.add_periods(&mut facts.above, admins.list(&Vec::from_iter(&models)))
                .await?;
        }
        let places = BTreeSet::from_iter(keys.into_iter().chain(models));
        self.add_ties(facts, &places - &controllers, question)
            .await?;
        Ok(horizon)
    }

    /// Users come in the order of their bytes, since those who only inherit are merged in by that.
    async fn grants_ever(
        &self,
        keys: &[TargetKey],
        first: Option<&UserName>,
        most: usize,
    ) -> Result<Vec<GrantKey>, Error> {
        let user = match self.listers.is_shared() {
            true => "user_name COLLATE \"C\"",
            false => "user_name",
        };
        let mut sql = Sql::new("SELECT DISTINCT target_key, ")
            .then(user)
            .then(" AS user_name FROM periods WHERE target_key IN ")
            .list(keys);
        if let Some(first) = first {
            sql = sql.then(" AND ").then(user).then(" >= ").bind(text(first));
        }
        let most = number(i64::try_from(most).unwrap_or(i64::MAX));
        self.listed(sql.then(" ORDER BY 1, 2 LIMIT ").bind(most))
            .await
    }

    async fn add_periods(
        &self,
        periods: &mut HashMap<TargetKey, Vec<Period>>,
        sql: Sql,
    ) -> Result<(), Error> {
        for KeyedPeriod(key, period) in self.listed(sql).await? {
            periods.entry(key).or_default().push(period);
        }
        Ok(())
    }

    /// Gives the claims of open periods their expiry, and their group if the period is too old to have it.
    async fn add_terms(&self, periods: &mut HashMap<TargetKey, Vec<Period>>) -> Result<(), Error> {
        let mut open = HashMap::new();
        for (key, periods) in periods.iter_mut() {
            for period in periods
                .iter_mut()
                .filter(|one| one.span.meets(Span::NOW) && !one.claims.is_empty())
            {
                open.insert(
                    (key.to_string(), period.user.to_string()),
                    &mut period.claims,
                );
            }
        }
        let grants = Vec::from_iter(open.keys().map(|(key, user)| vec![text(key), text(user)]));
        for some in grants.chunks(LONGEST_LIST) {
            let sql = Sql::new("SELECT target_key, user_name, manager, set_name, expires_at, via")
                .over(some.to_vec())
                .then(" CROSS JOIN claims WHERE target_key = listed.column1 AND user_name = listed.column2");
            for row in self.listed::<ClaimRow>(sql).await? {
                let Some(claims) = open.get_mut(&(row.target_key, row.user_name)) else {
                    continue;
                };
                let mut claims = claims.iter_mut();
                if let Some(claim) =
                    claims.find(|one| *one.manager == row.manager && *one.set == row.set_name)
                {
                    let via = row
                        .via
                        .and_then(|json| serde_json::from_str::<Via>(&json).ok());
                    claim.group = claim.group.take().or(via.and_then(|via| via.group));
                    claim.expires_at = row.expires_at.map(Into::into);
                }
            }
        }
        Ok(())
    }

    /// The groups and roles on these targets, and all who are in them however deep.
    async fn add_ties(
        &self,
        facts: &mut Facts,
        keys: BTreeSet<TargetKey>,
        question: &Question,
    ) -> Result<(), Error> {
        let users = question
            .names()
            .map(|names| Vec::from_iter(names.into_iter().map(Party::User)));
        let mut next = Vec::from_iter(keys.iter().map(|key| (key.to_string(), None)));
        while !next.is_empty() {
            let mut sets = BTreeSet::new();
            for some in std::mem::take(&mut next).chunks(LONGEST_LIST) {
                let mut sql =
                    select_ties().list(&Vec::from_iter(some.iter().map(|(place, _)| place)));
                if let Some(users) = &users {
                    sql = sql
                        .then(" AND (holder NOT LIKE 'user:%' OR holder IN ")
                        .list(users)
                        .then(")");
                }
                for row in self.listed::<TieRow>(sql).await? {
                    let holder = Party::from_stored(&row.holder);
                    let Some((holder, controller)) =
                        holder.zip(ControllerName::parse(&row.controller).ok())
                    else {
                        continue;
                    };
                    let span = Span::new(row.began_at, row.ended_at);
                    if let Some(level) = Level::named(&row.level) {
                        let holders = facts.holders.entry(TargetKey::from_stored(row.place));
                        holders.or_default().push(Holding {
                            controller: controller.clone(),
                            party: holder.clone(),
                            span,
                            level,
                        });
                    } else if let Some(party) = Party::from_stored(&row.place)
                        // Another JAAS can have a group of the same name.
                        && some.contains(&(row.place, Some(controller.clone())))
                    {
                        let members = facts.members.entry((controller.clone(), party));
                        members.or_default().push((span, holder.clone()));
                    } else {
                        continue;
                    }
                    sets.extend((!holder.is_user()).then_some((controller, holder)));
                }
            }
            for (controller, party) in sets {
                let place = (party.to_string(), Some(controller.clone()));
                facts.members.entry((controller, party)).or_insert_with(|| {
                    next.push(place);
                    Vec::new()
                });
            }
        }
        Ok(())
    }
}
