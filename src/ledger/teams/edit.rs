//! The statements that change sets and groups, and the guards under which a commit is made.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::iter::once;
use std::sync::Arc;

use serde::Serialize;
use sqlx::AnyConnection;

use super::requests::{follow_claims, request_row, shift};
use super::sets::{DECLARATION, MATCHES, SKIPPED, of_holder};
use super::{
    DeclaredSet, GROUPS, MEMBER_ACCOUNTS, MEMBERSHIPS, PEOPLE, RECALLS, SET_NAMES, SET_PARTS,
    SET_REVOCATIONS, SETS, Table,
};
use crate::access::requests::{AccessRequest, RequestState};
use crate::access::teams::{Declaration, Group, Matches, Member, Person, Pin};
use crate::access::{
    Happening, Holder, Origin, SetName, SteadyTime, TargetKey, Text, Time, UserName, Warning,
};
use crate::ledger::Commit;
use crate::ledger::rows::json;
use crate::ledger::sql::{
    Row, Sql, Statements, delete, for_rows, insert, number, optional, run_all, text, time,
};

/// If a guard fails, nothing of the commit is written.
#[derive(Clone, Debug, Default)]
pub struct TeamWrite {
    pub guards: Vec<Guard>,
    pub edits: Vec<Edit>,
}

impl TeamWrite {
    pub fn under(guard: Guard, edits: Vec<Edit>) -> Self {
        let guards = vec![guard];
        Self { guards, edits }
    }
}

#[derive(Clone, Debug)]
pub enum Guard {
    /// Nothing that this set's expansion depends on has changed.
    Revision(Text, i64),
    /// The set has this edition, or with `None` is not declared.
    Edition(Holder, Option<Text>),
    /// The set has this many claims.
    Claims(Holder, usize),
    /// The request has this revision.
    Request(SetName, i64),
    /// The user has made this many requests.
    Requests(UserName, usize),
}

/// A `Text` that comes first is the ID of the set, group or person.
#[derive(Clone, Debug)]
pub enum Edit {
    /// Also raises its revision.
    Set(DeclaredSet),
    Declaration(Text, Arc<Declaration>),
    Matches(Text, Arc<Matches>),
    Skipped(Text, Vec<Warning>),
    /// Keeps the jobs off a set that is being worked on.
    Postpone(Text, SteadyTime),
    Pardon(Text, Vec<(TargetKey, UserName)>),
    PardonAll(Text),
    DropSet(Text),
    Pin(Vec<Pin>),
    Mark(Mark),
    /// Without its members.
    Group(Group),
    Members {
        group: Text,
        are_people: bool,
        members: Vec<(Text, Member)>,
    },
    /// By their keys.
    DropMembers(Text, Vec<Text>),
    DropGroup(Text),
    Person(Person),
    DropPerson(Text),
    /// Stops what the set is doing, so that it is looked at afresh.
    Interrupt(Text),
    /// Refuses the actor's tokens that were issued up to this time.
    Recall(Text, Time),
    /// Also raises its revision.
    Request(Box<AccessRequest>),
    /// If it is still waiting, with this outcome.
    EndRequest(SetName, Text),
}

/// Gives work to some sets, and stops what they are doing.
#[derive(Clone, Debug)]
pub struct Mark {
    pub whom: Whom,
    pub origin: Origin,
    pub due_at: SteadyTime,
}

/// The sets that bind this.
#[derive(Clone, Debug)]
pub enum Whom {
    Group(Text),
    User(UserName),
}

fn direct_name(user: &UserName) -> String {
    format!("user:{}", user.folded())
}

/// Tells whether the guards hold. `needs_lock` is cleared once other replicas are kept out.
pub(in crate::ledger) async fn store(
    connection: &mut AnyConnection,
    commit: &Commit,
    needs_lock: &mut bool,
) -> sqlx::Result<bool> {
    let TeamWrite { guards, edits } = &commit.teams;
    let has_effects =
        commit.delta.overruled().next().is_some() || follow_claims(commit).next().is_some();
    if guards.is_empty() && edits.is_empty() && !has_effects {
        return Ok(true);
    }
    if std::mem::take(needs_lock) {
        let lock = Sql::new("UPDATE counters SET value = value + 1 WHERE name = 'teams'");
        lock.execute(connection).await?;
    }
    for guard in guards {
        let (counted, expected) = guard.count();
        let counted = Sql::new("SELECT count(*) FROM ").append(counted);
        if counted.fetch_as::<(i64,)>(connection).await? != [(expected,)] {
            return Ok(false);
        }
    }
    for edit in edits {
        run_all(connection, edit.statements()).await?;
    }
    run_all(connection, overruled(commit)).await?;
    run_all(connection, follow_claims(commit)).await?;
    Ok(true)
}

impl Guard {
    fn count(&self) -> (Sql, i64) {
        match self {
            Self::Revision(id, revision) => {
                let sql = Sql::new("declared_sets WHERE set_id = ").bind(text(id));
                (sql.then(" AND revision = ").bind(number(*revision)), 1)
            }
            Self::Edition(holder, edition) => {
                let sql = Sql::new("declared_sets WHERE ").append(of_holder(holder));
                let sql = sql.given(" AND edition = ", edition.as_ref().map(text));
                (sql, edition.is_some().into())
            }
            Self::Claims(holder, count) => {
                let sql = Sql::new("claims WHERE ").append(of_holder(holder));
                (sql, *count as i64)
            }
            Self::Request(id, revision) => {
                let sql = Sql::new("requests WHERE request_id = ").bind(text(id));
                (sql.then(" AND revision = ").bind(number(*revision)), 1)
            }
            Self::Requests(user, count) => {
                let sql = Sql::new("requests WHERE name_key = ").bind(text(user.folded()));
                (sql, *count as i64)
            }
        }
    }
}

/// An offboarding ends the user's memberships, so only a binding of their own could bring them back.
fn overruled(commit: &Commit) -> Statements<'_> {
    const OF_SET: &str =
        " CROSS JOIN declared_sets s WHERE s.manager = column1 AND s.set_name = column2";
    let barred = commit
        .delta
        .overruled()
        .filter_map(|(how, holder, key, user)| {
            let name = (how == Happening::Offboarded).then(|| direct_name(user));
            let set = [text(&holder.manager), text(&holder.set)];
            let grant = [text(key), text(user), optional(name)];
            (how != Happening::TakenOver).then(|| set.into_iter().chain(grant).collect())
        });
    let bars = for_rows(barred, |rows| {
        Sql::new("INSERT INTO set_revocations SELECT s.set_id, column3, column4")
            .over(rows)
            .then(OF_SET)
            .then(
                " AND (column5 IS NULL OR EXISTS (SELECT 1 FROM set_names n WHERE \
                 n.set_id = s.set_id AND n.name = column5)) ON CONFLICT DO NOTHING",
            )
    });
    // Only an expansion can say why a claim that was taken over is now skipped.
    let holders = commit.delta.overruled();
    let holders = holders.map(|(how, holder, ..)| (holder, how == Happening::TakenOver));
    let stops = BTreeSet::from_iter(holders)
        .into_iter()
        .map(|(holder, is_due)| {
            Sql::new("UPDATE declared_sets SET revision = revision + 1")
                .then(if is_due { ", due_at = 0" } else { "" })
                .then(" WHERE ")
                .append(of_holder(holder))
        });
    Box::new(bars.chain(stops))
}

fn all<'a>(parts: impl IntoIterator<Item = Statements<'a>, IntoIter: Send + 'a>) -> Statements<'a> {
    Box::new(parts.into_iter().flatten())
}

fn one<'a>(sql: Sql) -> Statements<'a> {
    Box::new(once(sql))
}

fn clear<'a>((table, _): Table, column: &'static str, id: &Text) -> Statements<'a> {
    delete((table, column), once(vec![text(id)]))
}

fn part<'a>(id: &Text, part: &str, body: &impl Serialize) -> Statements<'a> {
    let row = vec![text(id), text(part), json(Some(body))];
    let replacing = " ON CONFLICT (set_id, part) DO UPDATE SET body = excluded.body";
    insert(SET_PARTS, once(row), replacing)
}

fn pairs<'a>(
    id: &'a Text,
    seconds: impl IntoIterator<Item: Display, IntoIter: Send + 'a>,
) -> impl Iterator<Item = Row> + Send + 'a {
    let seconds = seconds.into_iter();
    seconds.map(move |second| vec![text(id), text(second)])
}

impl Edit {
    fn statements(&self) -> Statements<'_> {
        match self {
            Self::Set(set) => set_row(set),
            Self::Declaration(id, declaration) => declaration_rows(id, declaration),
            Self::Matches(id, matches) => part(id, MATCHES, matches),
            Self::Skipped(id, skipped) => part(id, SKIPPED, skipped),
            Self::Postpone(id, SteadyTime(until)) => {
                one(Sql::new("UPDATE declared_sets SET due_at = ")
                    .bind(time(*until))
                    .then(" WHERE due_at IS NOT NULL AND set_id = ")
                    .bind(text(id)))
            }
            Self::Pardon(id, grants) => {
                let row = move |(key, user): &(_, _)| vec![text(id), text(key), text(user)];
                delete(SET_REVOCATIONS, grants.iter().map(row))
            }
            Self::PardonAll(id) => clear(SET_REVOCATIONS, "set_id", id),
            Self::DropSet(id) => {
                let tables = [SET_PARTS, SET_NAMES, SET_REVOCATIONS, SETS];
                let rows = tables.map(|table| clear(table, "set_id", id));
                all([all(rows), clear(MEMBER_ACCOUNTS, "owner_id", id)])
            }
            Self::Pin(pins) => {
                let rows = pins.iter().map(
                    |Pin {
                         owner,
                         user,
                         account,
                     }| {
                        let controller = text(account.controller_uuid());
                        vec![text(owner), text(user), controller, text(account.as_str())]
                    },
                );
                insert(MEMBER_ACCOUNTS, rows, " ON CONFLICT DO NOTHING")
            }
            Self::Mark(mark) => one(mark.statement()),
            Self::Group(group) => group_row(group),
            Self::Members {
                group,
                are_people,
                members,
            } => member_rows(group, *are_people, members),
            Self::DropMembers(id, keys) => all([
                delete(("memberships", "group_id, member_key"), pairs(id, keys)),
                delete(
                    ("member_accounts", "owner_id, lower(user_name)"),
                    pairs(id, keys),
                ),
            ]),
            Self::DropGroup(id) => all([
                clear(MEMBER_ACCOUNTS, "owner_id", id),
                clear(MEMBERSHIPS, "group_id", id),
                clear(GROUPS, "group_id", id),
            ]),
            Self::Person(person) => person_row(person),
            Self::DropPerson(id) => clear(PEOPLE, "person_id", id),
            Self::Interrupt(id) => one(Sql::new(
                "UPDATE declared_sets SET revision = revision + 1 WHERE set_id = ",
            )
            .bind(text(id))),
            Self::Recall(actor, at) => {
                let later = " ON CONFLICT (actor) DO UPDATE SET recalled_at = excluded.recalled_at \
                    WHERE excluded.recalled_at > recalls.recalled_at";
                insert(RECALLS, once(vec![text(actor), time(*at)]), later)
            }
            Self::Request(request) => request_row(request),
            Self::EndRequest(id, outcome) => one(shift(
                id,
                (RequestState::Waiting, RequestState::Ended),
                Some(outcome),
            )),
        }
    }
}

impl Mark {
    fn statement(&self) -> Sql {
        let name = match &self.whom {
            Whom::Group(id) => text(id),
            Whom::User(user) => text(direct_name(user)),
        };
        Sql::new("UPDATE declared_sets SET revision = revision + 1, attempts = 0")
            .given(", origin = ", Some(json(Some(&self.origin))))
            .given(", due_at = ", Some(time(self.due_at.0)))
            .given(
                " WHERE set_id IN (SELECT set_id FROM set_names WHERE name = ",
                Some(name),
            )
            .then(")")
    }
}

fn set_row(set: &DeclaredSet) -> Statements<'_> {
    let row = vec![
        text(&set.id),
        text(&set.holder.manager),
        text(&set.holder.set),
        text(&set.edition),
        number(set.revision + 1),
        number(set.is_frozen),
        number(set.is_deleted),
        number(set.needs_consent),
        json(Some(&set.origin)),
        number(set.attempts),
        time(set.due_at.map(|due| due.0)),
    ];
    let replacing = " ON CONFLICT (set_id) DO UPDATE SET manager = excluded.manager, \
        edition = excluded.edition, revision = declared_sets.revision + 1, frozen = excluded.frozen, \
        deleted = excluded.deleted, needs_consent = excluded.needs_consent, \
        origin = excluded.origin, attempts = excluded.attempts, due_at = excluded.due_at";
    insert(SETS, once(row), replacing)
}

/// A user who leaves the document is no longer fixed to an account.
fn declaration_rows<'a>(id: &'a Text, declaration: &'a Declaration) -> Statements<'a> {
    let groups = declaration.group_ids.values().map(ToString::to_string);
    let names = BTreeSet::from_iter(groups.chain(declaration.document.users().map(direct_name)));
    let unpin = Sql::new("DELETE FROM member_accounts WHERE owner_id = ")
        .bind(text(id))
        .then(
            " AND NOT EXISTS (SELECT 1 FROM set_names n WHERE n.set_id = owner_id AND \
             n.name = 'user:' || lower(user_name))",
        );
    all([
        part(id, DECLARATION, declaration),
        clear(SET_NAMES, "set_id", id),
        insert(SET_NAMES, pairs(id, names), ""),
        one(unpin),
    ])
}

fn group_row(group: &Group) -> Statements<'_> {
    let row = vec![
        text(&group.id),
        text(&group.name),
        text(group.name.key()),
        optional(group.external_id.as_ref()),
        time(group.created_at),
        time(group.changed_at),
    ];
    let replacing = " ON CONFLICT (group_id) DO UPDATE SET name = excluded.name, \
        name_key = excluded.name_key, external_id = excluded.external_id, \
        changed_at = excluded.changed_at";
    insert(GROUPS, once(row), replacing)
}

fn member_rows<'a>(
    id: &'a Text,
    are_people: bool,
    members: &'a [(Text, Member)],
) -> Statements<'a> {
    let rows = members.iter().map(move |(key, member)| {
        let name = optional((!are_people).then_some(&member.name));
        let (end, start) = (time(member.expires_at), time(member.since));
        vec![text(id), text(key), name, end, start]
    });
    let replacing = " ON CONFLICT (group_id, member_key) DO UPDATE SET \
        user_name = excluded.user_name, expires_at = excluded.expires_at, \
        joined_at = excluded.joined_at";
    insert(MEMBERSHIPS, rows, replacing)
}

fn person_row(person: &Person) -> Statements<'_> {
    let profile = &person.profile;
    let row = vec![
        text(&person.id),
        text(&profile.login),
        text(profile.login.to_lowercase()),
        text(&person.name),
        text(person.name.to_lowercase()),
        optional(profile.external_id.as_ref()),
        number(profile.is_active),
        text(&profile.attributes),
        time(person.created_at),
        time(person.changed_at),
    ];
    let replacing = " ON CONFLICT (person_id) DO UPDATE SET login = excluded.login, \
        login_key = excluded.login_key, user_name = excluded.user_name, \
        name_key = excluded.name_key, external_id = excluded.external_id, active = excluded.active, \
        attributes = excluded.attributes, changed_at = excluded.changed_at";
    insert(PEOPLE, once(row), replacing)
}
