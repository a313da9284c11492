//! Reading groups and the directory's people.

use std::collections::HashMap;

use sqlx::any::AnyRow;
use sqlx::{Connection, FromRow};

use super::{DIRECTORY, GROUPS, PEOPLE, TeamReader, select};
use crate::access::teams::{Group, GroupName, Member, Person, Profile};
use crate::access::{Error, Text, Time, UserName};
use crate::ledger::decode::{Millis, User, parsed};
use crate::ledger::session::Purpose;
use crate::ledger::sql::{LONGEST_LIST, Sql, number, text};
use crate::ledger::{Location, Page};

/// A page of groups ends with the one that takes it past this many members.
pub const MEMBERS_PER_PAGE: usize = 20_000;

/// Which of the directory's people or groups. Names are matched in any letter case.
#[derive(Clone, Debug)]
pub enum Pick {
    All,
    Id(String),
    /// A login, or a group's display name.
    Name(String),
    ExternalId(String),
}

/// One user's place in one group.
pub struct Membership {
    pub group_id: Text,
    pub group: GroupName,
    pub key: Text,
    pub member: Member,
}

impl FromRow<'_, AnyRow> for Group {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        let (id, name, _, external_id, Millis(created_at), Millis(changed_at)) =
            <(String, String, String, Option<String>, _, _)>::from_row(row)?;
        Ok(Self {
            external_id: external_id.map(Into::into),
            changed_at,
            ..Self::new(id.into(), parsed(&name, GroupName::parse)?, created_at)
        })
    }
}

const MEMBERSHIP: &str = "SELECT m.group_id, g.name, m.member_key, \
    coalesce(m.user_name, p.user_name) AS user_name, m.expires_at, m.joined_at, p.changed_at, \
    p.active FROM memberships m JOIN user_groups g ON g.group_id = m.group_id \
    LEFT JOIN people p ON m.user_name IS NULL AND p.person_id = m.member_key WHERE ";

impl FromRow<'_, AnyRow> for Membership {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        #[derive(FromRow)]
        struct MembershipRow {
            group_id: String,
            name: String,
            member_key: String,
            user_name: String,
            expires_at: Option<Millis>,
            joined_at: Millis,
            changed_at: Option<Millis>,
            active: Option<i64>,
        }
        let row = MembershipRow::from_row(row)?;
        let since = row
            .changed_at
            .map_or(row.joined_at.0, |changed| changed.0.max(row.joined_at.0));
        Ok(Self {
            group_id: row.group_id.into(),
            group: parsed(&row.name, GroupName::parse)?,
            key: row.member_key.into(),
            member: Member {
                name: row.user_name.into(),
                expires_at: row.expires_at.map(Into::into),
                since,
                is_active: row.active != Some(0),
            },
        })
    }
}

impl FromRow<'_, AnyRow> for Person {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        #[derive(FromRow)]
        struct PersonRow {
            person_id: String,
            login: String,
            user_name: String,
            external_id: Option<String>,
            active: i64,
            attributes: String,
            created_at: Millis,
            changed_at: Millis,
        }
        let row = PersonRow::from_row(row)?;
        Ok(Self {
            id: row.person_id.into(),
            profile: Profile {
                login: row.login.into(),
                external_id: row.external_id.map(Into::into),
                is_active: row.active == 1,
                attributes: row.attributes,
            },
            name: row.user_name.into(),
            created_at: row.created_at.0,
            changed_at: row.changed_at.0,
        })
    }
}

impl Pick {
    /// PostgreSQL cannot be asked for a text with a NUL, and none is stored.
    fn narrow(&self, sql: Sql, [id, name]: [&'static str; 2], prefix: &str) -> Sql {
        let (column, value) = match self {
            Self::All => return sql,
            Self::Id(wanted) => (id, wanted.clone()),
            Self::Name(wanted) => (name, format!("{prefix}{}", wanted.to_lowercase())),
            Self::ExternalId(wanted) => ("external_id", wanted.clone()),
        };
        match value.contains('\0') {
            true => sql.then(" AND 1 = 0"),
            false => sql
                .then(" AND ")
                .then(column)
                .given(" = ", Some(text(value))),
        }
    }

    fn people(&self, sql: Sql) -> Sql {
        self.narrow(sql.then(" WHERE 1 = 1"), ["person_id", "login_key"], "")
    }

    fn groups(&self, sql: Sql) -> Sql {
        let sql = sql.then(" WHERE name_key LIKE 'scim:%'");
        self.narrow(sql, ["group_id", "name_key"], "scim:")
    }
}

fn window(sql: Sql, skipped: usize, limit: usize) -> Sql {
    let sql = sql.given(" LIMIT ", Some(number(limit as i64)));
    sql.given(
        " OFFSET ",
        Some(number(i64::try_from(skipped).unwrap_or(i64::MAX))),
    )
}

/// By the key of each group's name, for a command that must not make or migrate the ledger. One that
/// cannot be read has no groups.
pub async fn members_as_they_stand(
    location: &Location,
    now: Time,
) -> HashMap<String, Vec<UserName>> {
    let reading = async {
        let is_absent = matches!(location, Location::Sqlite(path) if !path.exists());
        let connecting = (!is_absent).then(|| location.connect(Purpose::Reading))?;
        let mut connection = connecting.await.ok()?.1.connection;
        let found = Sql::new(MEMBERSHIP)
            .then("1 = 1")
            .fetch_as::<Membership>(&mut connection)
            .await;
        _ = connection.close().await;
        found.ok()
    };
    let mut members = HashMap::<_, Vec<_>>::new();
    for one in reading
        .await
        .into_iter()
        .flatten()
        .filter(|one| one.member.counts(now))
    {
        members
            .entry(one.group.key())
            .or_default()
            .extend(one.member.user());
    }
    members
}

impl TeamReader<'_> {
    pub(super) async fn count(self, sql: Sql) -> Result<usize, Error> {
        let (count,) = self.rows::<(i64,)>(sql).await?.pop().unwrap_or_default();
        Ok(count as usize)
    }

    async fn fill(self, mut groups: Vec<Group>) -> Result<Vec<Group>, Error> {
        for some in groups.chunks_mut(LONGEST_LIST) {
            let ids = Vec::from_iter(some.iter().map(|group| group.id.clone()));
            let sql = Sql::new(MEMBERSHIP).then("m.group_id IN ").list(&ids);
            let mut by_id = HashMap::<_, _>::from_iter(ids.into_iter().zip(some));
            for one in self.rows::<Membership>(sql).await? {
                if let Some(group) = by_id.get_mut(&one.group_id) {
                    group.members.insert(one.key, one.member);
                }
            }
        }
        Ok(groups)
    }

    /// Adds their members to as many of the groups as a page has room for, and drops the rest.
    pub async fn fill_page(self, mut groups: Vec<Group>) -> Result<Vec<Group>, Error> {
        let mut sizes = HashMap::<String, i64>::new();
        for some in groups.chunks(LONGEST_LIST) {
            let ids = Vec::from_iter(some.iter().map(|group| &group.id));
            let sql = Sql::new("SELECT group_id, count(*) FROM memberships WHERE group_id IN ");
            let sql = sql.list(&ids).then(" GROUP BY group_id");
            sizes.extend(self.rows::<(String, i64)>(sql).await?);
        }
        let mut members = 0;
        groups.retain(|group| {
            let has_room = members < MEMBERS_PER_PAGE;
            members += sizes.get(&*group.id).map_or(0, |&size| size as usize);
            has_room
        });
        self.fill(groups).await
    }

    async fn groups_by(self, column: &'static str, values: &[String]) -> Result<Vec<Group>, Error> {
        let mut groups = Vec::new();
        for values in values.chunks(LONGEST_LIST) {
            let sql = select(GROUPS).then(" WHERE ").then(column).then(" IN ");
            groups.extend(self.rows::<Group>(sql.list(values)).await?);
        }
        Ok(groups)
    }

    /// Without their members.
    pub async fn groups_named(self, keys: &[String]) -> Result<Vec<Group>, Error> {
        self.groups_by("name_key", keys).await
    }

    /// Without their members.
    pub async fn group_heads(self, ids: &[String]) -> Result<Vec<Group>, Error> {
        self.groups_by("group_id", ids).await
    }

    pub async fn groups(self, ids: &[String]) -> Result<Vec<Group>, Error> {
        self.fill(self.group_heads(ids).await?).await
    }

    pub async fn group(self, name: &GroupName) -> Result<Option<Group>, Error> {
        let named = self.groups_named(&[name.key()]).await?;
        Ok(self.fill(named).await?.pop())
    }

    pub async fn group_page(
        self,
        after: Option<&GroupName>,
        limit: usize,
    ) -> Result<Page<Group>, Error> {
        let sql = select(GROUPS).given(" WHERE name_key > ", after.map(|name| text(name.key())));
        let sql = window(sql.then(" ORDER BY name_key"), 0, limit + 1);
        let Page { items, has_more } = Page::of(self.rows::<Group>(sql).await?, limit);
        let (found, items) = (items.len(), self.fill_page(items).await?);
        Ok(Page {
            has_more: has_more || items.len() < found,
            items,
        })
    }

    /// In any letter case, and in the directory's groups too.
    pub async fn memberships(self, user: &UserName) -> Result<Vec<Membership>, Error> {
        let key = text(user.folded());
        let sql = Sql::new(MEMBERSHIP)
            .given(
                "m.member_key IN (SELECT person_id FROM people WHERE name_key = ",
                Some(key.clone()),
            )
            .given(" UNION ALL SELECT ", Some(key))
            .then(") ORDER BY g.name_key");
        let mut found = self.rows::<Membership>(sql).await?;
        found.retain(|one| one.member.name.eq_ignore_ascii_case(user.as_str()));
        Ok(found)
    }

    pub async fn memberships_of_person(self, id: &Text) -> Result<Vec<Membership>, Error> {
        let sql = Sql::new(MEMBERSHIP).then("m.user_name IS NULL AND m.member_key = ");
        self.rows(sql.bind(text(id)).then(" ORDER BY g.name_key"))
            .await
    }

    /// The directory's groups, oldest first and without their members.
    pub async fn provisioned(
        self,
        pick: &Pick,
        skipped: usize,
        limit: usize,
    ) -> Result<Vec<Group>, Error> {
        let sql = pick
            .groups(select(GROUPS))
            .then(" ORDER BY created_at, group_id");
        self.rows(window(sql, skipped, limit)).await
    }

    pub async fn count_provisioned(self, pick: &Pick) -> Result<usize, Error> {
        self.count(pick.groups(Sql::new("SELECT count(*) FROM user_groups")))
            .await
    }

    /// Oldest first.
    pub async fn people(
        self,
        pick: &Pick,
        skipped: usize,
        limit: usize,
    ) -> Result<Vec<Person>, Error> {
        let sql = pick
            .people(select(PEOPLE))
            .then(" ORDER BY created_at, person_id");
        self.rows(window(sql, skipped, limit)).await
    }

    pub async fn count_people(self, pick: &Pick) -> Result<usize, Error> {
        self.count(pick.people(Sql::new("SELECT count(*) FROM people")))
            .await
    }

    pub async fn people_with_ids(self, ids: &[&Text]) -> Result<Vec<Person>, Error> {
        let mut people = Vec::new();
        for ids in ids.chunks(LONGEST_LIST) {
            let sql = select(PEOPLE).then(" WHERE person_id IN ").list(ids);
            people.extend(self.rows::<Person>(sql).await?);
        }
        Ok(people)
    }

    /// Those who have this person's login or Juju name, in any letter case.
    pub async fn namesakes(self, person: &Person) -> Result<Vec<Person>, Error> {
        let sql = select(PEOPLE)
            .given(
                " WHERE (login_key = ",
                Some(text(person.profile.login.to_lowercase())),
            )
            .given(" OR name_key = ", Some(text(person.name.to_lowercase())))
            .given(") AND person_id <> ", Some(text(&person.id)));
        self.rows(sql).await
    }

    /// The spellings of this name that the directory has blocked.
    pub async fn blocked_by_directory(self, user: &UserName) -> Result<Vec<UserName>, Error> {
        let sql = Sql::new("SELECT user_name FROM blocks WHERE lower(user_name) = ");
        let sql = sql.bind(text(user.folded()));
        let found = self
            .rows(sql.given(" AND source = ", Some(text(DIRECTORY))))
            .await?;
        Ok(found.into_iter().map(|User(name)| name).collect())
    }
}
