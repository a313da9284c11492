//! `GET /v1/access?at=` must tell what JAAS really allowed at each rest. All has healed and been
//! scanned by then, so nothing is excused.

use std::collections::BTreeMap;

use super::Oracle;
use crate::history::EVERYONE;
use crate::http::ListedAccess;
use crate::jaas::history::*;

/// What each user can do on each site, by any way.
pub type Allowed = BTreeMap<Key, Rank>;

impl Oracle {
    pub fn allowed(&self) -> Allowed {
        let allowed = |key @ (site, user): Key| {
            let is_superuser = self.level((Site::Jaas, user)) > 0;
            let reads_as_member = site == Site::Model(0) && self.beliefs.members.contains(user);
            let level = match is_superuser {
                true => site.ladder().len(),
                false => self.level(key).max(self.level((site, EVERYONE))),
            };
            (key, level.max(reads_as_member.into()))
        };
        let keys = Site::ALL.map(|site| USERS.map(|user| (site, user)));
        keys.into_iter().flatten().map(allowed).collect()
    }

    pub fn judge_access(&mut self, rest: usize, allowed: &Allowed, rows: &[ListedAccess]) {
        for (&key @ (site, user), &rank) in allowed {
            let id = site.target().id;
            let of = |user| {
                rows.iter()
                    .filter(|row| row.target_id == id)
                    .filter(move |row| row.user == user)
            };
            // The row of everyone@external stands for those who have nothing more.
            let holder = if of(user).count() > 0 { user } else { EVERYONE };
            let told = Vec::from_iter(of(holder).map(|row| site.rank(&row.access)));
            if told != Vec::from_iter((rank > 0).then_some(rank)) {
                self.fail(format!(
                    "at rest {rest}, {key:?} had {rank}, and is told as {told:?}"
                ));
            }
            self.verdict.comparisons += u64::from(rank > 0);
        }
    }
}
