//! Pages of effective access. A page walks the targets in steps, so that its cost follows its own size
//! and not the ledger's.

mod candidates;
mod facts;
mod sites;

use std::time::Duration;

use tokio::time::Instant;

use super::decode::Millis;
use super::history::KNOWN_SINCE;
use super::narrow::Search;
use super::sql::{Sql, text};
use super::{GrantFilter, Ledger, Page};
use crate::access::effective::{Caveat, Knowledge, Position, Question, Site, Spell};
use crate::access::{ControllerName, Error, Kind, Pattern, Scope, State, Time, UserName};

/// Most pages are full by then, and need not wait for other searches.
const UNPACED: Duration = Duration::from_millis(50);
const TARGETS_PER_STEP: usize = 16;
const MOST_UNVERIFIED: usize = 20;

/// How many grants to load at once. Over a period, each may bring many spells.
fn grants_per_step(question: &Question, limit: usize) -> usize {
    match question.window.is_moment() {
        true => (limit + 1).clamp(16, 256),
        false => (limit / 4).clamp(16, 64),
    }
}

impl Ledger {
    pub async fn access(
        &self,
        question: &Question,
        mut within: Option<Position>,
        limit: usize,
    ) -> Result<Page<Spell>, Error> {
        let began = Instant::now();
        // Any filter can make for a long search, so every caller's is paced.
        let everything = Scope::of_targets(Kind::ALL.iter().copied().map(Pattern::any_of));
        let is_narrowed = question.scope.targets.is_some();
        let scope = if is_narrowed {
            &question.scope
        } else {
            &everything
        };
        let mut search = Search::within(scope, &self.searches);
        let mut facts = self.controllers_facts(question).await?;
        let reach = self.reach(question, &facts).await?;
        let grants = grants_per_step(question, limit);
        let most = if question.user.is_some() {
            grants
        } else {
            TARGETS_PER_STEP
        };
        let (mut items, mut last_key) = (Vec::new(), String::new());
        loop {
            let start = within.take();
            let keys = match &start {
                Some(start) => vec![start.key.to_string()],
                None => self.candidates(question, &reach, &last_key, most).await?,
            };
            let mut sites = self.sites(&keys).await?;
            keep_asked(
                &mut sites,
                question,
                search.as_mut().filter(|_| is_narrowed),
            )
            .await;
            let first = start.as_ref().map(|start| &start.user);
            within = self
                .load_facts(&mut facts, &sites, question, first, grants)
                .await?;
            for site in &sites {
                let horizon = within.as_ref().filter(|end| end.key == site.key);
                let is_due = |user: &UserName| {
                    first.is_none_or(|first| user >= first)
                        && horizon.is_none_or(|end| *user <= end.user)
                };
                let is_new = |spell: &Spell| {
                    let start = start.as_ref();
                    start.is_none_or(|start| {
                        spell.user != start.user || spell.span.from > start.from
                    })
                };
                let wanted = limit + 1 - items.len();
                items.extend(
                    facts
                        .spells(site, question, is_due)
                        .filter(is_new)
                        .take(wanted),
                );
                if items.len() > limit {
                    return Ok(Page::of(items, limit));
                }
                if horizon.is_some() {
                    break;
                }
            }
            if within.is_none() && start.is_none() && keys.len() < most {
                return Ok(Page::of(items, limit));
            }
            last_key = keys.last().cloned().unwrap_or_default();
            if let Some(search) = search.as_mut().filter(|_| began.elapsed() > UNPACED) {
                search.take_turn().await;
            }
        }
    }

    /// Whether any target has ever been on a controller of this name.
    pub async fn knows_controller(&self, name: &ControllerName) -> Result<bool, Error> {
        let sql = Sql::new("SELECT 1 WHERE EXISTS (SELECT 1 FROM targets WHERE controller = ")
            .bind(text(name))
            .then(") OR EXISTS (SELECT 1 FROM stays WHERE ended_at IS NOT NULL AND controller = ")
            .bind(text(name))
            .then(")");
        Ok(!self.listed::<(i32,)>(sql).await?.is_empty())
    }

    /// When history starts, and what the answer cannot know.
    pub async fn access_caveats(
        &self,
        question: &Question,
        configured: Vec<ControllerName>,
        now: Time,
    ) -> Result<(Time, Vec<Caveat>), Error> {
        let start = Sql::new("SELECT value FROM counters WHERE name = ").bind(text(KNOWN_SINCE));
        let start = self.listed::<(Millis,)>(start).await?.pop();
        let known_since = start.map(|(start,)| start.0).unwrap_or_default();
        // Only a superuser's scan records the controller itself as a target.
        let recorded = Sql::new(
            "SELECT controller FROM targets WHERE kind = 'controller' AND gone_at IS NULL \
             UNION SELECT controller FROM scans WHERE EXISTS \
             (SELECT 1 FROM targets t WHERE t.controller = scans.controller AND t.gone_at IS NULL)",
        );
        let recorded = self.listed::<(String,)>(recorded).await?.into_iter();
        let knowledge = Knowledge {
            now,
            known_since,
            configured,
            recorded: Vec::from_iter(recorded.flat_map(|(name,)| ControllerName::parse(&name))),
            scans: self.scans(question.window).await?,
        };
        let mut caveats = knowledge.caveats(question);
        let filter = GrantFilter {
            user: question.user.clone(),
            target: question.target.clone(),
            kind: question.kind,
            controller: question.controller.clone(),
            state: Some(State::Unverified),
            scope: question.scope.clone(),
            ..GrantFilter::default()
        };
        let hidden = self.grants(filter, MOST_UNVERIFIED).await?;
        let ids = hidden
            .items
            .iter()
            .map(|one| one.record.target.id.grant(&one.user));
        caveats.extend(ids.map(Caveat::unverified));
        caveats.extend(hidden.has_more.then(Caveat::more_unverified));
        Ok((known_since, caveats))
    }
}

/// A token covers a target for the time that it was at an address which the token covers.
async fn keep_asked(
    sites: &mut Vec<Site>,
    question: &Question,
    mut search: Option<&mut Search<'_>>,
) {
    for site in sites.iter_mut() {
        for stay in std::mem::take(&mut site.stays) {
            let is_asked = question.concerns(&stay)
                && match &mut search {
                    Some(search) => {
                        search
                            .covers(&stay.id.to_string(), stay.naming.as_str())
                            .await
                    }
                    None => true,
                };
            site.stays.extend(is_asked.then_some(stay));
        }
    }
    sites.retain(|site| !site.stays.is_empty());
}
