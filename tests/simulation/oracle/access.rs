//! `GET /v1/access?at=` must tell what Juju really held at that moment, and by which ways.
//!
//! Each grant has the range of levels that the gateway may believe in. It is one level once the
//! gateway has had the means to know it, and widens only under a named [`Doubt`].

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::grant::Time;
use super::{Breach, Fate, Oracle};
use crate::estate::{GrantKey, target_id};
use crate::history::*;
use crate::http::ListedAccess;

/// A superuser whom no history names.
const ADMIN: User = "admin";
/// Keeps a moment clear of the steps around it. A period can be dated a little ahead of the clock.
pub const MARGIN: Duration = Duration::from_millis(10);

/// The only reasons for which an answer may differ from what Juju held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// No scan has read it since the history began, or since it changed behind the gateway's back.
    NotYetSeen,
    /// The gateway's own change met trouble, or is not finished.
    NotConfirmed,
    /// Juju does not show it, or did not and has not been read since.
    Hidden,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// A claim, or outside access.
    Own,
    Superuser,
    ModelAdmin,
    Everyone,
}

impl Source {
    pub const ALL: [Self; 4] = [Self::Own, Self::Superuser, Self::ModelAdmin, Self::Everyone];

    fn named(name: &str) -> Self {
        match name {
            "claim" | "outside" => Self::Own,
            "superuser" => Self::Superuser,
            "model-admin" => Self::ModelAdmin,
            "everyone" => Self::Everyone,
            _ => panic!("Juju has no source {name}"),
        }
    }
}

/// How the comparison of one way in came out, unless it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Comparison {
    /// No other answer would have passed.
    Exact(Source),
    AgreedInDoubt,
    Excused(Doubt),
}

/// The true level, and the lowest and highest that an answer may give.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Range {
    held: Level,
    low: Level,
    high: Level,
    doubt: Option<Doubt>,
}

impl Range {
    fn exactly(held: Level) -> Self {
        Self::default().map(|_| held)
    }

    fn map(self, change: impl Fn(Level) -> Level) -> Self {
        Self {
            held: change(self.held),
            low: change(self.low),
            high: change(self.high),
            doubt: self.doubt,
        }
    }

    fn widen(&mut self, level: Level, doubt: Doubt) {
        (self.low, self.high) = (self.low.min(level), self.high.max(level));
        self.doubt = self.doubt.max(Some(doubt));
    }

    fn or(self, other: Self) -> Self {
        Self {
            held: self.held.max(other.held),
            low: self.low.max(other.low),
            high: self.high.max(other.high),
            doubt: self.doubt.max(other.doubt),
        }
    }
}

#[derive(Clone, PartialEq)]
struct Address {
    id: String,
    uuid: Option<String>,
    /// The ledger can have no other target of its name, nor have it elsewhere.
    is_scanned: bool,
}

struct Snapshot {
    at: Time,
    /// How long the log was.
    line: usize,
    addresses: [Address; 6],
    ways: BTreeMap<(GrantKey, Source), Range>,
}

#[derive(Default)]
pub struct Past {
    ranges: BTreeMap<GrantKey, Range>,
    /// The sites that a scan has read since they were last made, moved or destroyed.
    scanned: BTreeSet<Site>,
    snapshots: Vec<Snapshot>,
}

impl Past {
    pub(super) fn widen(&mut self, key: GrantKey, level: Level, doubt: Doubt) {
        self.ranges.entry(key).or_default().widen(level, doubt);
    }
}

fn controller_site(controller: Controller) -> Site {
    [Site::Controller, Site::EdgeController][controller as usize]
}

impl Oracle {
    fn keys_with_admin(&self) -> Vec<GrantKey> {
        [self.keys(|_| true), Site::ALL.map(|at| (at, ADMIN)).into()].concat()
    }

    /// Whether a scan would fail to show this grant's level.
    fn is_unlisted(&self, key @ (site, user): GrantKey) -> bool {
        let Some(grant) = self.grants.get(&key) else {
            return site == Site::Offer && self.estate.has_cut_list(site);
        };
        // Before Juju 4 a controller tells of an external user only when it is asked by name.
        let is_unasked = site.is_controller()
            && !self.estate.is_4(site.first_home())
            && is_external(user)
            && user != EVERYONE
            && grant.state.is_empty();
        grant.is_hidden
            || grant.state == "unverified"
            || (is_unasked && self.estate.level(key) > 0)
            || (site == Site::Offer && self.estate.has_cut_list(site))
    }

    /// Takes in what Juju holds now.
    pub(super) fn follow_levels(&mut self) {
        for key in self.keys_with_admin() {
            let (held, is_unlisted) = (self.estate.level(key), self.is_unlisted(key));
            let range = self.past.ranges.entry(key).or_default();
            if range.held != held {
                range.held = held;
                range.widen(held, Doubt::NotYetSeen);
            }
            if is_unlisted {
                range.widen(0, Doubt::Hidden);
                range.widen(key.0.top(), Doubt::Hidden);
            }
        }
    }

    pub(super) fn doubt_whereabouts(&mut self, event: Event) {
        if let Event::Destroy(site)
        | Event::MakeAgain(site)
        | Event::BeginMigration(site)
        | Event::FinishMigration(site)
        | Event::Migrate(site) = event
        {
            self.past.scanned.remove(&site);
            let ranges = self.past.ranges.iter_mut();
            for (_, range) in ranges.filter(|(key, _)| key.0 == site) {
                range.widen(0, Doubt::NotYetSeen);
            }
        }
    }

    /// A step has ended in which nothing went wrong.
    pub(super) fn dispel_doubts(&mut self, has_scanned: bool) {
        let estate = &self.estate;
        let read = Site::ALL.into_iter().filter(|&site| {
            let is_missed = !estate.site(site).exists && estate.is_all_up();
            has_scanned && (estate.is_in_reach(site) || is_missed)
        });
        let read = BTreeSet::from_iter(read);
        for key in self.keys_with_admin() {
            let grant = self.grants.get(&key);
            let is_answered = grant
                .is_some_and(|grant| matches!(grant.step.fate, Some((_, Fate::Answered))))
                && self.estate.is_active(key)
                && self.estate.is_in_reach(key.0);
            if (read.contains(&key.0) || is_answered)
                && !grant.is_some_and(|grant| grant.is_pending())
                && !self.is_unlisted(key)
            {
                let known = Range::exactly(self.estate.level(key));
                self.past.ranges.insert(key, known);
            }
        }
        self.past.scanned.extend(read);
    }

    fn way(&self, key @ (site, user): GrantKey, source: Source) -> Range {
        let at = self.estate.site(site);
        let superuser_of = |controller| {
            let host = controller_site(controller);
            let key = self.estate.find_key(host, user).unwrap_or((host, user));
            self.past.ranges[&key].map(|level| if level == host.top() { site.top() } else { 0 })
        };
        let mut range = match source {
            Source::Own => return self.past.ranges[&key],
            Source::Everyone if is_external(user) && user != EVERYONE => {
                let ways = [Source::Own, Source::Superuser];
                let [own, above] = ways.map(|source| self.way((site, EVERYONE), source));
                return own.or(above);
            }
            Source::Superuser if !site.is_controller() => superuser_of(at.home),
            Source::ModelAdmin if site == Site::Offer => {
                Range::exactly(site.top() * usize::from(self.estate.is_admin_of_db(user)))
            }
            _ => return Range::default(),
        };
        let is_scanned = self.past.scanned.contains(&site);
        if !is_scanned && range.high > 0 {
            range.widen(0, Doubt::NotYetSeen);
        }
        if !is_scanned && at.has_migrated && source == Source::Superuser {
            range.widen(superuser_of(at.home.other()).high, Doubt::NotYetSeen);
        }
        match (at.exists, is_scanned) {
            (true, _) => range,
            (false, true) => Range::default(),
            (false, false) => Range { held: 0, ..range },
        }
    }

    /// Keeps this moment to be asked about, unless it is like the last.
    pub(super) fn take_snapshot(&mut self) {
        self.follow_levels();
        let keys = self.keys_with_admin().into_iter();
        let ways = keys.flat_map(|key| Source::ALL.map(|source| (key, source)));
        let ways = ways.map(|(key, source)| ((key, source), self.way(key, source)));
        let ways = BTreeMap::from_iter(ways.filter(|(_, range)| range.high > 0));
        let addresses = Site::ALL.map(|site| Address {
            id: self.address(site, false),
            uuid: self.estate.site(site).uuid.clone(),
            is_scanned: self.past.scanned.contains(&site),
        });
        let last = self.past.snapshots.last();
        if last.is_some_and(|last| last.ways == ways && last.addresses == addresses) {
            return;
        }
        self.clock.advance(MARGIN);
        self.past.snapshots.push(Snapshot {
            at: self.clock.now(),
            line: self.verdict.log.len(),
            addresses,
            ways,
        });
        self.clock.advance(MARGIN);
    }

    pub fn moments(&self) -> Vec<Time> {
        self.past.snapshots.iter().map(|one| one.at).collect()
    }

    /// There is an answer for each of [`Oracle::moments`].
    pub fn judge_access(&mut self, answers: &[Vec<ListedAccess>]) {
        for (snapshot, rows) in std::mem::take(&mut self.past.snapshots).iter().zip(answers) {
            let compared = self
                .ways_told(snapshot, rows)
                .and_then(|told| self.compare(snapshot, &told));
            if let Err((kind, detail)) = compared {
                let mark = "    (the moment that is asked about)".into();
                self.verdict.log.insert(snapshot.line, mark);
                let kind = format!("AccessUntrue, {kind}");
                return self.fail(Breach::AccessUntrue, None, kind, detail);
            }
        }
    }

    fn ways_told(&self, snapshot: &Snapshot, rows: &[ListedAccess]) -> Result<Told, Untruth> {
        let (mut told, mut listed) = (Told::new(), BTreeSet::new());
        for row in rows {
            let is_named = |site: &Site| {
                let ids = Controller::BOTH.map(|at| target_id(*site, at));
                match site.model() {
                    Some(_) => ids.contains(&row.target_id),
                    None => ids[site.first_home() as usize] == row.target_id,
                }
            };
            let Some(site) = Site::ALL.into_iter().find(is_named) else {
                continue;
            };
            let untrue = |why: &str| Err((format!("{site:?}: {why}"), format!("{why}: {row:?}")));
            let address = &snapshot.addresses[site as usize];
            let is_current = site.model().is_none() || row.target_uuid == address.uuid;
            if address.is_scanned && !(is_current && row.target_id == address.id) {
                return untrue("the target was not there");
            }
            if row.since > snapshot.at || row.until.is_some_and(|end| end <= snapshot.at) {
                return untrue("the period is another");
            }
            let rank = |level| site.rank(Some(level));
            if row.via.iter().map(|way| rank(&way.access)).max() != Some(rank(&row.access)) {
                return untrue("the level is not that of the highest way");
            }
            let key = self.estate.find_key(site, &row.user);
            let key = key.or((row.user == ADMIN).then_some((site, ADMIN)));
            let Some(key) = key.filter(|_| is_current) else {
                continue;
            };
            if !listed.insert(key) {
                return untrue("the user is listed twice");
            }
            for way in &row.via {
                let level = told.entry((key, Source::named(&way.source))).or_default();
                *level = rank(&way.access).max(*level);
            }
        }
        // The row of everyone@external stands for those who have nothing more.
        for key in self.keys(|key| is_external(key.1) && !listed.contains(&key)) {
            let ways = Source::ALL.map(|source| told.get(&((key.0, EVERYONE), source)).copied());
            let level = ways.into_iter().flatten().max();
            told.extend(level.map(|level| ((key, Source::Everyone), level)));
        }
        Ok(told)
    }

    fn compare(&mut self, snapshot: &Snapshot, told: &Told) -> Result<(), Untruth> {
        for way in BTreeSet::from_iter(snapshot.ways.keys().chain(told.keys())) {
            let range = snapshot.ways.get(way).copied().unwrap_or_default();
            let (level, &((site, user), source)) = (told.get(way).copied().unwrap_or(0), way);
            let comparison = match range.doubt {
                // Most users have nothing on most sites, which would swamp the counts.
                _ if level == 0 && range.held == 0 => continue,
                _ if level == range.held && range.low == range.high => Comparison::Exact(source),
                _ if level == range.held => Comparison::AgreedInDoubt,
                Some(doubt) if (range.low..=range.high).contains(&level) => {
                    Comparison::Excused(doubt)
                }
                _ => {
                    let [held, told] = [range.held, level].map(|level| site.ladder()[level]);
                    let kind = format!("{user} on {site:?}, {source:?}");
                    let detail = format!("{kind}: held {held}, and is told as {told}; {range:?}");
                    return Err((kind, detail));
                }
            };
            *self.verdict.comparisons.entry(comparison).or_default() += 1;
        }
        Ok(())
    }
}

/// The highest level that an answer gives by each source.
type Told = BTreeMap<(GrantKey, Source), Level>;
/// What a failure is tallied under, and its detail.
type Untruth = (String, String);
