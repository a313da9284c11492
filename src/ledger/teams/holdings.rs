//! Reading all that one set holds.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use sqlx::FromRow;
use sqlx::any::AnyRow;

use super::TeamReader;
use super::sets::of_holder;
use crate::access::teams::{Held, Holdings, Matches};
use crate::access::{
    Error, GrantId, Holder, Inert, Level, Naming, State, TargetId, TargetKey, TargetRecord, Terms,
    Text, UserName,
};
use crate::ledger::decode::{GrantKey, Millis, User, naming, parsed, unreadable};
use crate::ledger::load::select_targets;
use crate::ledger::sql::{LONGEST_LIST, Sql, number, text};
use crate::ledger::unavailable;

/// Few enough that no other reader waits long for the connection.
const CLAIMS_PER_STATEMENT: usize = 4096;

#[derive(FromRow)]
struct ClaimRow {
    target_key: String,
    user_name: String,
    level: String,
    expires_at: Option<Millis>,
    reason: Option<String>,
    via: Option<String>,
    inert: Option<String>,
    created_at: Millis,
}

/// A grant that concerns a set, and is not as the set would have it.
pub struct Trouble {
    pub id: GrantId,
    pub naming: Naming,
    /// `None` if it was revoked.
    pub state: Option<State>,
}

impl FromRow<'_, AnyRow> for Trouble {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let (address, series, user, state) = <(String, String, String, String)>::from_row(row)?;
        let target = parsed(&address, TargetId::parse)?;
        Ok(Self {
            id: target.grant(&parsed(&user, UserName::parse)?),
            naming: naming(&series),
            state: State::named(&state),
        })
    }
}

/// The grants `g` on targets `t` whose unfinished work names the set. Quotes in free text are escaped,
/// so no reason can pass for that.
fn unfinished(columns: &'static str, holder: &Holder, state: State) -> Sql {
    let named = serde_json::to_string(holder).unwrap_or_default();
    Sql::new("SELECT ")
        .then(columns)
        .then(" FROM grants g CROSS JOIN targets t WHERE g.state = ")
        .bind(text(state))
        .then(
            " AND t.target_key = g.target_key AND t.gone_at IS NULL AND g.work <> replace(g.work, ",
        )
        .bind(text(format!(r#""holder":{named}"#)))
        .then(", '')")
}

fn by_target(grants: Vec<GrantKey>) -> HashMap<TargetKey, BTreeSet<UserName>> {
    let mut users = HashMap::<_, BTreeSet<_>>::new();
    for GrantKey(key, user) in grants {
        users.entry(key).or_default().insert(user);
    }
    users
}

impl TeamReader<'_> {
    async fn claims(
        self,
        holder: &Holder,
    ) -> Result<HashMap<TargetKey, BTreeMap<UserName, Held>>, Error> {
        let mut claims = HashMap::<_, BTreeMap<_, _>>::new();
        // Most claims share their texts with many others.
        let mut known = HashMap::<_, Terms>::new();
        let mut after = (String::new(), String::new());
        loop {
            let sql = Sql::new(
                "SELECT target_key, user_name, level, expires_at, reason, via, inert, created_at \
                 FROM claims WHERE set_name = ",
            )
            .bind(text(&holder.set))
            .given(" AND manager || '' = ", Some(text(&holder.manager)))
            .given(" AND (target_key, user_name) > (", Some(text(&after.0)))
            .given(", ", Some(text(&after.1)))
            .then(") ORDER BY target_key, user_name LIMIT ")
            .bind(number(CLAIMS_PER_STATEMENT as i64));
            let rows = self.rows::<ClaimRow>(sql).await?;
            let last = rows.get(CLAIMS_PER_STATEMENT - 1);
            let next = last.map(|last| (last.target_key.clone(), last.user_name.clone()));
            for row in rows {
                let level = Level::named(&row.level);
                let level = level.ok_or_else(|| unavailable(unreadable(&row.level)))?;
                let texts = known.entry((row.reason, row.via));
                let shared = texts.or_insert_with_key(|(reason, via)| Terms {
                    level,
                    expires_at: None,
                    reason: reason.as_deref().map(Into::into),
                    via: via
                        .as_deref()
                        .and_then(|via| serde_json::from_str(via).ok()),
                });
                let held = Held {
                    terms: Terms {
                        level,
                        expires_at: row.expires_at.map(Into::into),
                        ..shared.clone()
                    },
                    created_at: row.created_at.0,
                    is_stale: row.inert.as_deref() == Some(Inert::Predecessor.as_str()),
                };
                let user = parsed(&row.user_name, UserName::parse).map_err(unavailable)?;
                let key = TargetKey::from_stored(row.target_key);
                claims.entry(key).or_default().insert(user, held);
            }
            match next {
                Some(next) => after = next,
                None => return Ok(claims),
            }
        }
    }

    pub async fn records<'k>(
        self,
        keys: impl IntoIterator<Item = &'k TargetKey>,
    ) -> Result<HashMap<TargetKey, TargetRecord>, Error> {
        let keys = Vec::from_iter(BTreeSet::from_iter(keys));
        let mut records = HashMap::new();
        for keys in keys.chunks(LONGEST_LIST) {
            let sql = select_targets().then("target_key IN ").list(keys);
            let found = self.rows::<TargetRecord>(sql).await?.into_iter();
            records.extend(found.map(|record| (record.target.key.clone(), record)));
        }
        Ok(records)
    }

    pub async fn unfinished(
        self,
        holder: &Holder,
    ) -> Result<HashMap<TargetKey, BTreeSet<UserName>>, Error> {
        let sql = unfinished("g.target_key, g.user_name", holder, State::Pending);
        self.rows(sql).await.map(by_target)
    }

    /// The state of a grant on which a change of the set's has not reached Juju, if there is one.
    pub async fn lag(self, holder: &Holder) -> Result<Option<State>, Error> {
        let [pending, abandoned] =
            [State::Pending, State::Abandoned].map(|state| unfinished("g.state", holder, state));
        let sql = pending.then(" UNION ALL ").append(abandoned);
        let found = self.rows::<(String,)>(sql).await?.pop();
        Ok(found.and_then(|(state,)| State::named(&state)))
    }

    /// `id` is the set's, if it is declared.
    pub async fn holdings(
        self,
        holder: &Holder,
        id: Option<&Text>,
        matches: &Matches,
    ) -> Result<Holdings, Error> {
        let mut holdings = Holdings {
            claims: self.claims(holder).await?,
            unfinished: self.unfinished(holder).await?,
            ..Holdings::default()
        };
        if let Some(id) = id {
            let sql = Sql::new("SELECT target_key, user_name FROM set_revocations WHERE set_id = ");
            holdings.revoked = by_target(self.rows(sql.bind(text(id))).await?);
        }
        for User(user) in self.rows(Sql::new("SELECT user_name FROM blocks")).await? {
            holdings
                .blocked
                .entry(user.folded())
                .or_default()
                .push(user);
        }
        let keys = holdings.claims.keys().chain(holdings.unfinished.keys());
        let keys = keys.chain(holdings.revoked.keys());
        let keys = Vec::from_iter(keys.chain(matches.iter().map(|one| &one.target.key)));
        holdings.records = self.records(keys).await?;
        let exclusive = select_targets()
            .given("exclusive_manager = ", Some(text(&holder.manager)))
            .given(" AND exclusive_set = ", Some(text(&holder.set)));
        for record in self.rows::<TargetRecord>(exclusive).await? {
            holdings.records.insert(record.target.key.clone(), record);
        }
        Ok(holdings)
    }

    pub async fn troubles(self, holder: &Holder, id: Option<&Text>) -> Result<Vec<Trouble>, Error> {
        let mut sql = unfinished(
            "t.address, t.series, g.user_name, g.state",
            holder,
            State::Pending,
        )
        .then(
            " UNION ALL SELECT t.address, t.series, g.user_name, CASE WHEN t.gone_at IS NULL \
                 THEN g.state ELSE 'target_gone' END FROM claims c CROSS JOIN grants g CROSS JOIN \
                 targets t WHERE g.target_key = c.target_key AND g.user_name = c.user_name AND \
                 t.target_key = c.target_key AND \
                 (g.state || '' IN ('drifted', 'abandoned') OR t.gone_at IS NOT NULL) AND ",
        )
        .append(of_holder(holder));
        if let Some(id) = id {
            sql = sql
                .then(
                    " UNION ALL SELECT t.address, t.series, r.user_name, 'revoked' FROM \
                     set_revocations r CROSS JOIN targets t WHERE t.target_key = r.target_key AND \
                     r.set_id = ",
                )
                .bind(text(id));
        }
        self.rows(sql).await
    }
}
