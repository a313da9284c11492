//! Searching a list for what a narrowed token may see.
//!
//! Its records may be few and far between. So the search goes a stretch at a time, and all searches
//! together take half of one core.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};
use tokio::time::{Instant, sleep, timeout};

use super::LONGEST_WAIT;
use super::decode::naming;
use super::sql::{Sql, text};
use crate::access::{Kind, Pattern, Scope, TargetId, UserName};

/// The most rows that one statement of a search walks.
pub(super) const STRETCH: i64 = 4096;
/// With more patterns, it is cheaper to judge each address once than each row in SQL.
const MOST_IN_SQL: usize = 16;
const SLICE: Duration = Duration::from_millis(10);
/// A statement that took longer was waiting, and not working.
const LONGEST_REST: Duration = Duration::from_millis(200);

/// Lets one search work at a time. It holds the work that has not yet been rested for.
#[derive(Default)]
pub(super) struct Pace(Mutex<Duration>);

/// One page's search.
pub(super) struct Search<'a> {
    patterns: Vec<Covering>,
    users: Scope,
    /// By address and series.
    verdicts: HashMap<(String, String), bool>,
    pace: &'a Pace,
    /// `None` at first, since most pages are full after one statement and need not wait.
    turn: Option<MutexGuard<'a, Duration>>,
    working_since: Instant,
}

/// A pattern, with a quick test that most addresses fail.
struct Covering {
    /// In lower case. It matches at least what the pattern does.
    rough: String,
    /// What comes before the first `*` in that, and after the last.
    head: String,
    tail: String,
    exact: Scope,
}

impl Covering {
    fn of(pattern: &Pattern) -> Self {
        let rough = pattern.to_string().to_ascii_lowercase();
        Self {
            head: rough.split('*').next().unwrap_or_default().to_owned(),
            tail: rough.rsplit('*').next().unwrap_or_default().to_owned(),
            rough,
            exact: Scope::of_targets([pattern.clone()]),
        }
    }

    fn may_cover(&self, folded: &str) -> bool {
        folded.ends_with(&self.tail)
            && folded.starts_with(&self.head)
            && self.rough.split('*').all(|piece| folded.contains(piece))
    }
}

impl<'a> Search<'a> {
    /// `None` if the scope covers every grant.
    pub fn within(scope: &Scope, pace: &'a Pace) -> Option<Self> {
        let everything = Vec::from_iter(Kind::ALL.iter().copied().map(Pattern::any_of));
        scope.hides_some().then(|| Self {
            patterns: scope
                .targets
                .as_ref()
                .unwrap_or(&everything)
                .iter()
                .map(Covering::of)
                .collect(),
            users: Scope {
                users: scope.users.clone(),
                ..Scope::default()
            },
            verdicts: HashMap::new(),
            pace,
            turn: None,
            working_since: Instant::now(),
        })
    }

    /// A token that is limited to some users sees no record that names none.
    pub fn covers_user(&self, user: Option<&str>, series: &str) -> bool {
        let user = || UserName::parse(user?).ok();
        self.users.users.is_none()
            || user().is_some_and(|user| self.users.allows_user(&user, naming(series)))
    }

    /// No pattern covers a kind of target that this release does not know.
    pub async fn covers(&mut self, address: &str, series: &str) -> bool {
        let stored = (address.to_owned(), series.to_owned());
        if let Some(&verdict) = self.verdicts.get(&stored) {
            return verdict;
        }
        if self.working_since.elapsed() >= SLICE {
            self.take_turn().await;
        }
        let folded = address.to_ascii_lowercase();
        let mut likely = self.patterns.iter().filter(|one| one.may_cover(&folded));
        let verdict = likely.any(|one| {
            TargetId::parse(address).is_ok_and(|id| one.exact.allows(&id, naming(series)))
        });
        self.verdicts.insert(stored, verdict);
        verdict
    }

    /// Goes before each statement but the first. After a slice of work, it lets others go first.
    pub async fn take_turn(&mut self) {
        if self.turn.is_some() && self.working_since.elapsed() < SLICE {
            return;
        }
        self.end_turn();
        // A turn that never comes means that statements are stalled, and the next will say so.
        let Ok(mut worked) = timeout(LONGEST_WAIT, self.pace.0.lock()).await else {
            self.working_since = Instant::now();
            return;
        };
        if *worked >= SLICE {
            sleep((*worked).min(LONGEST_REST)).await;
            *worked = Duration::ZERO;
        }
        (self.turn, self.working_since) = (Some(worked), Instant::now());
    }

    fn end_turn(&mut self) {
        if let Some(mut worked) = self.turn.take() {
            *worked += self.working_since.elapsed();
        }
    }
}

impl Drop for Search<'_> {
    fn drop(&mut self) {
        self.end_turn();
    }
}

impl Sql {
    /// It passes more than the patterns do, so the rows must still be judged.
    pub(super) fn roughly_within(self, search: &Search) -> Self {
        if search.patterns.len() > MOST_IN_SQL {
            return self.then(" AND address IS NOT NULL");
        }
        let mut sql = self.then(" AND (1 = 0");
        for pattern in &search.patterns {
            let like = text(pattern.rough.replace('*', "%"));
            sql = sql.then(" OR lower(address) LIKE ").bind(like);
        }
        sql.then(")")
    }
}
