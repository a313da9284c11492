//! What decides which claims exist: declared sets, groups, the directory's people and requests.

mod edit;
mod groups;
mod holdings;
mod requests;
mod sets;

pub(super) use edit::store;
pub use edit::{Edit, Guard, Mark, TeamWrite, Whom};
pub use groups::{MEMBERS_PER_PAGE, Pick, members_as_they_stand};
pub use holdings::Trouble;
pub use requests::RequestFilter;
pub use sets::{DeclaredSet, SetSummary};

use super::Ledger;
use super::sql::{Sql, Stored};
use crate::access::Error;

type Table = (&'static str, &'static str);

pub(super) const GROUPS: Table = (
    "user_groups",
    "group_id, name, name_key, external_id, created_at, changed_at",
);
pub(super) const MEMBERSHIPS: Table = (
    "memberships",
    "group_id, member_key, user_name, expires_at, joined_at",
);
pub(super) const PEOPLE: Table = (
    "people",
    "person_id, login, login_key, user_name, name_key, external_id, active, attributes, \
     created_at, changed_at",
);
pub(super) const SETS: Table = (
    "declared_sets",
    "set_id, manager, set_name, edition, revision, frozen, deleted, needs_consent, origin, \
     attempts, due_at",
);
pub(super) const SET_PARTS: Table = ("set_parts", "set_id, part, body");
pub(super) const SET_NAMES: Table = ("set_names", "set_id, name");
pub(super) const SET_REVOCATIONS: Table = ("set_revocations", "set_id, target_key, user_name");
pub(super) const MEMBER_ACCOUNTS: Table = (
    "member_accounts",
    "owner_id, user_name, controller_uuid, account",
);

pub(super) const RECALLS: Table = ("recalls", "actor, recalled_at");
pub(super) const REQUESTS: Table = (
    "requests",
    "request_id, state, name_key, entitlement, revision, outcome, body",
);

/// The `source` of a block that the directory set.
pub(super) const DIRECTORY: &str = "scim";

/// Reads these tables, on the connections of writes or on those of lists.
#[derive(Clone, Copy)]
pub struct TeamReader<'a> {
    ledger: &'a Ledger,
    is_for_showing: bool,
}

impl Ledger {
    pub fn teams(&self) -> TeamReader<'_> {
        TeamReader {
            ledger: self,
            is_for_showing: false,
        }
    }

    /// For a caller who only shows them, and so must not hold up a write.
    pub fn teams_to_show(&self) -> TeamReader<'_> {
        TeamReader {
            ledger: self,
            is_for_showing: true,
        }
    }
}

impl TeamReader<'_> {
    async fn rows<T: Stored>(self, sql: Sql) -> Result<Vec<T>, Error> {
        match self.is_for_showing {
            true => self.ledger.listed(sql).await,
            false => self.ledger.rows(sql).await,
        }
    }
}

fn select((table, columns): Table) -> Sql {
    Sql::new("SELECT ").then(columns).then(" FROM ").then(table)
}
