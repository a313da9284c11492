//! What a company directory changes: its people and its groups. Each write ends with its commit, and
//! the jobs have the claims follow.

use serde::Deserialize;

use super::{ATTEMPTS, Teams, new_id};
use crate::access::teams::{Group, GroupName, Person, Profile};
use crate::access::{AuditRecord, Error, Happening, Initiator, Origin, Text, UserName};
use crate::ledger::Commit;
use crate::ledger::teams::{Edit, Pick, TeamWrite, Whom};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScimSettings {
    user_domain: Domain,
    /// Whether an inactive or deleted user is offboarded too.
    offboard: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Domain(String);

impl Default for Domain {
    fn default() -> Self {
        Self("external".into())
    }
}

impl TryFrom<String> for Domain {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        UserName::domain(&text).map(Self)
    }
}

/// What the directory says of a group.
#[derive(Clone)]
pub struct GroupProfile {
    pub name: GroupName,
    pub external_id: Option<Text>,
    /// The IDs of people.
    pub members: Vec<Text>,
}

/// Another person or group has this name.
pub struct Taken(pub String);

/// What a change of a person does to the block on their name.
#[derive(PartialEq)]
enum Blocking {
    Nothing,
    Set(UserName),
    Lift(UserName),
}

/// A person before and after.
struct Change {
    old: Option<Person>,
    new: Option<Person>,
}

impl Change {
    /// The name under which the person counts in groups.
    fn counted(person: &Option<Person>) -> Option<&Person> {
        person.as_ref().filter(|one| one.profile.is_active)
    }

    fn changes_access(&self) -> bool {
        let name = |person| Self::counted(person).map(|one| &one.name);
        name(&self.old) != name(&self.new)
    }

    /// A leaver is blocked under the name that had the access: a directory may rename them as they leave.
    fn blocking(&self, offboards: bool) -> Blocking {
        let leaver = match (&self.old, &self.new) {
            (Some(old), Some(_)) => Some(old).filter(|old| old.profile.is_active),
            (old, new) => old.as_ref().or(new.as_ref()),
        };
        let step = match Self::counted(&self.new) {
            Some(new) => new
                .user()
                .filter(|_| self.changes_access())
                .map(Blocking::Lift),
            None => leaver
                .filter(|_| offboards)
                .and_then(Person::user)
                .map(Blocking::Set),
        };
        step.unwrap_or(Blocking::Nothing)
    }
}

impl Teams {
    /// `edit` gets the person with this ID, if there is one, and says what becomes of them. It may be
    /// called several times.
    pub async fn change_person<E: From<Error> + From<Taken>>(
        &self,
        origin: &Origin,
        id: Option<&str>,
        edit: impl Fn(Option<&Person>) -> Result<Option<Profile>, E>,
    ) -> Result<Option<Person>, E> {
        let offboards = self.settings.scim.offboard;
        for _ in 0..ATTEMPTS {
            // A user's lock comes before the groups', so the name must be known first.
            let blocking = self.decide(id, &edit).await?.blocking(offboards);
            let _user = match &blocking {
                Blocking::Set(user) | Blocking::Lift(user) => {
                    Some(self.writer.lock_user(user).await?)
                }
                Blocking::Nothing => None,
            };
            let mut commit = self.block_commit(&blocking, origin).await?;
            let hold = self.writer.lock_groups().await?;
            let change = self.decide(id, &edit).await?;
            if change.blocking(offboards) != blocking {
                continue;
            }
            if change.old != change.new {
                self.add_person(&change, origin, &mut commit).await?;
                self.ledger.commit(commit, &hold.lease).await?;
            }
            return Ok(change.new);
        }
        Err(Error::stale().into())
    }

    async fn decide<E: From<Error> + From<Taken>>(
        &self,
        id: Option<&str>,
        edit: &impl Fn(Option<&Person>) -> Result<Option<Profile>, E>,
    ) -> Result<Change, E> {
        let (ledger, now) = (self.ledger.teams(), self.clock.now());
        let old = match id {
            Some(id) => ledger.people(&Pick::Id(id.into()), 0, 1).await?.pop(),
            None => None,
        };
        let Some(profile) = edit(old.as_ref())? else {
            return Ok(Change { old, new: None });
        };
        if let Some(same) = old.clone().filter(|old| old.profile == profile) {
            return Ok(Change {
                old,
                new: Some(same),
            });
        }
        // Another `scim.user_domain` renames nobody whose login stays as it is.
        let kept = old
            .as_ref()
            .filter(|old| old.profile.login == profile.login);
        let name = match kept {
            Some(old) => old.name.clone(),
            None => profile
                .name_in(&self.settings.scim.user_domain.0)
                .map_err(|error| error.at("userName"))?,
        };
        let new = Person {
            id: old.as_ref().map_or_else(new_id, |old| old.id.clone()),
            profile,
            name,
            created_at: old.as_ref().map_or(now, |old| old.created_at),
            changed_at: now,
        };
        match ledger.namesakes(&new).await?.is_empty() {
            true => Ok(Change {
                old,
                new: Some(new),
            }),
            false => Err(Taken(format!("Another user is {} already.", new.name)).into()),
        }
    }

    async fn block_commit(&self, blocking: &Blocking, origin: &Origin) -> Result<Commit, Error> {
        let nothing = || self.commit_of(TeamWrite::default());
        match blocking {
            Blocking::Nothing => Ok(nothing()),
            Blocking::Set(user) => {
                let mut commit = self.writer.blocking(user, origin).await?;
                commit.blocked_by_directory.push(user.clone());
                Ok(commit)
            }
            Blocking::Lift(user) => match self.ledger.teams().blocked_by_directory(user).await? {
                blocks if blocks.is_empty() => Ok(nothing()),
                blocks => {
                    self.writer
                        .unblocking(Initiator::System(origin.clone()), user, blocks)
                        .await
                }
            },
        }
    }

    async fn add_person(
        &self,
        change: &Change,
        origin: &Origin,
        commit: &mut Commit,
    ) -> Result<(), Error> {
        let Some(Person { id, .. }) = change.new.as_ref().or(change.old.as_ref()) else {
            return Ok(());
        };
        let (audit, edits) = (&mut commit.delta.audit, &mut commit.teams.edits);
        if change.changes_access() {
            let ended = Change::counted(&change.old).map(|old| (Happening::UserDeactivated, old));
            let begun = Change::counted(&change.new).map(|new| (Happening::UserActivated, new));
            audit.extend(ended.into_iter().chain(begun).map(|(happening, person)| {
                let reason = Some(format!("{} in the directory", person.profile.login).into());
                AuditRecord::untargeted(
                    happening,
                    person.user(),
                    Origin {
                        reason,
                        ..origin.clone()
                    },
                )
            }));
        }
        for one in self.ledger.teams().memberships_of_person(id).await? {
            if change.changes_access() {
                edits.push(self.writer.mark(Whom::Group(one.group_id.clone()), origin));
            }
            if change.new.is_none() {
                audit.push(
                    one.member
                        .audited(Happening::MemberRemoved, &one.group, origin),
                );
                edits.push(Edit::DropMembers(one.group_id, vec![one.key]));
            }
        }
        edits.push(
            change
                .new
                .clone()
                .map_or_else(|| Edit::DropPerson(id.clone()), Edit::Person),
        );
        Ok(())
    }

    /// `edit` gets the directory's group with this ID, if there is one, and says what becomes of it.
    pub async fn change_provisioned<E: From<Error> + From<Taken>>(
        &self,
        origin: &Origin,
        id: Option<&str>,
        edit: impl FnOnce(Option<&Group>) -> Result<Option<GroupProfile>, E>,
    ) -> Result<Option<Group>, E> {
        let (hold, ledger) = (self.writer.lock_groups().await?, self.ledger.teams());
        let old = match id {
            Some(id) => ledger.provisioned(&Pick::Id(id.into()), 0, 1).await?,
            None => Vec::new(),
        };
        let old = ledger.fill_page(old).await?.pop();
        let mut new = match edit(old.as_ref())? {
            Some(profile) => Some(self.provisioned::<E>(old.as_ref(), profile).await?),
            None => None,
        };
        if let Some(commit) = self.group_commit(old.as_ref(), new.as_ref(), origin) {
            new.iter_mut().for_each(|new| new.changed_at = commit.at);
            self.ledger.commit(commit, &hold.lease).await?;
        }
        Ok(new)
    }

    async fn provisioned<E: From<Error> + From<Taken>>(
        &self,
        old: Option<&Group>,
        profile: GroupProfile,
    ) -> Result<Group, E> {
        let (ledger, now) = (self.ledger.teams(), self.clock.now());
        let mut group = old
            .cloned()
            .unwrap_or_else(|| Group::new(new_id(), profile.name.clone(), now));
        let mut namesakes = ledger
            .groups_named(&[profile.name.key()])
            .await?
            .into_iter();
        if namesakes.any(|other| other.id != group.id) {
            return Err(Taken(format!("Another group is {} already.", profile.name)).into());
        }
        (group.name, group.external_id) = (profile.name, profile.external_id);
        let (mut known, mut joining) = (std::mem::take(&mut group.members), Vec::new());
        for id in &profile.members {
            match known.remove_entry(id) {
                Some((id, member)) => drop(group.members.insert(id, member)),
                None if group.members.contains_key(id) => {}
                None => joining.push(id),
            }
        }
        for person in ledger.people_with_ids(&joining).await? {
            group
                .members
                .insert(person.id.clone(), person.as_member(now));
        }
        // A removal must not wait until the directory has mended its list.
        let mut unknown = joining
            .into_iter()
            .filter(|id| !group.members.contains_key(*id));
        if let Some(id) = unknown.next().filter(|_| known.is_empty()) {
            let detail =
                format!("No user has the ID {id:?}. Create the user first; groups do not nest.");
            return Err(Error::invalid(detail).at("members").into());
        }
        Group::require_few(group.members.len())?;
        Ok(group)
    }
}
