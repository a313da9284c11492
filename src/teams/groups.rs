//! Changing a group. It commits together with a mark on every set that binds it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::report::Report;
use super::{Teams, new_id};
use crate::access::teams::{Group, GroupName, Member, require_no_mass_removal};
use crate::access::{
    AuditRecord, Caution, Code, Error, Extent, FoldedName, Happening, Holder, Origin, Request,
    Text, Time, UserName, Warning, rights,
};
use crate::ledger::Commit;
use crate::ledger::teams::{Edit, TeamWrite, Whom};

pub enum GroupChange {
    Replace {
        members: BTreeMap<Text, Member>,
        allow_mass_removal: bool,
    },
    Add(Text, Member),
    Remove(UserName),
    Delete,
}

pub struct GroupOutcome {
    /// With no members, if it was deleted.
    pub group: Group,
    pub report: Report,
    pub is_pending: bool,
}

pub fn group_not_found(name: &GroupName) -> Error {
    let detail = format!(
        "There is no group {name}. GET /v1/groups lists them, and a PUT of a group makes it."
    );
    Error::new(Code::GroupNotFound, detail)
}

/// How a group's members differ from what they were.
struct Turnover<'a> {
    /// They are new, or have another spelling or end.
    written: Vec<(Text, Member)>,
    /// Among them those whose time has run out, so that one who returns starts afresh.
    dropped: Vec<(&'a Text, &'a Member)>,
}

impl<'a> Turnover<'a> {
    fn new(old: Option<&'a Group>, new: Option<&Group>, now: Time) -> Self {
        let has_lapsed = |member: &Member| member.expires_at.is_some_and(|end| end <= now);
        let is_kept = |key: &Text| new.is_some_and(|new| new.members.contains_key(key));
        let members = old.into_iter().flat_map(|old| &old.members);
        let dropped = members.filter(|(key, member)| has_lapsed(member) || !is_kept(key));
        let members = new.into_iter().flat_map(|new| &new.members);
        let written = members
            .filter(|(_, one)| !has_lapsed(one))
            .filter_map(|(key, member)| {
                let earlier = old
                    .and_then(|old| old.members.get(key))
                    .filter(|one| !has_lapsed(one));
                let since = earlier.map_or(member.since, |earlier| earlier.since);
                let member = Member {
                    since,
                    ..member.clone()
                };
                (earlier != Some(&member)).then(|| (key.clone(), member))
            });
        Self {
            written: written.collect(),
            dropped: dropped.collect(),
        }
    }

    fn users(&self) -> HashSet<FoldedName> {
        let written = self.written.iter().map(|(_, member)| member);
        let members = written.chain(self.dropped.iter().map(|(_, member)| *member));
        members
            .filter_map(|one| Some(one.user().ok()?.folded()))
            .collect()
    }
}

impl Teams {
    pub async fn change_group(
        self: &Arc<Self>,
        request: &Request,
        name: &GroupName,
        change: GroupChange,
    ) -> Result<GroupOutcome, Error> {
        rights::require_group_write(&request.caller)?;
        if name.display_name().is_some() {
            let detail = format!(
                "Only the directory changes {name}, and would undo any edit. Change it there."
            );
            return Err(Error::new(Code::GroupProvisioned, detail));
        }
        let hold = self.writer.lock_groups().await?;
        let (ledger, now) = (self.ledger.teams(), self.clock.now());
        let old = ledger.group(name).await?;
        let mut group = match (&old, &change) {
            (Some(old), _) => old.clone(),
            (None, GroupChange::Replace { .. }) => Group::new(new_id(), name.clone(), now),
            (None, _) => return Err(group_not_found(name)),
        };
        request
            .options
            .require_match(|| group.tag(now), old.is_some())?;
        let is_deleted = matches!(change, GroupChange::Delete);
        let named = match &change {
            GroupChange::Add(_, member) => member.user().ok(),
            GroupChange::Remove(user) => Some(user.clone()),
            GroupChange::Replace { .. } | GroupChange::Delete => None,
        };
        let warnings = self.edit(&mut group, change, now).await?;
        let new = (!is_deleted).then_some(&group);
        let mut users = Turnover::new(old.as_ref(), new, now).users();
        users.extend(named.map(|user| user.folded()));
        let sets = ledger.sets_binding(&group.id).await?;
        let (mut report, is_done) = if request.options.dry_run {
            drop(hold);
            let mut report = Report::default();
            for set in sets {
                let mut state = self.load(set).await?;
                state.set.needs_consent = false;
                state.groups.insert(group.id.clone(), group.clone());
                let state = Arc::new(state);
                let (shares, _) = self.shares(&state).await?;
                report.add(&self.rehearse(&state, shares).await?, Some(&users));
            }
            (report, true)
        } else {
            let holders = Vec::from_iter(sets.into_iter().map(|set| set.holder));
            let listener = self.listen(holders.clone(), Some(users.clone()));
            if let Some(commit) = self.group_commit(old.as_ref(), new, &request.origin) {
                self.ledger.commit(commit, &hold.lease).await?;
            }
            drop(hold);
            let (report, is_done) = listener.wait().await;
            (report, is_done && self.have_settled(&holders, &users).await)
        };
        report.warnings.extend(warnings);
        report.warnings.append(&mut report.skipped);
        Ok(GroupOutcome {
            group,
            is_pending: !is_done,
            report,
        })
    }

    /// By the ledger, since another replica or an earlier try may have done the work. A write that
    /// changed nobody is a repeat, and answers for everyone.
    async fn have_settled(&self, holders: &[Holder], users: &HashSet<FoldedName>) -> bool {
        for holder in holders {
            let Ok(unfinished) = self.ledger.teams().unfinished(holder).await else {
                return false;
            };
            let mut waiting = unfinished.values().flatten();
            if waiting.any(|user| users.is_empty() || users.contains(&user.folded())) {
                return false;
            }
        }
        true
    }

    async fn edit(
        &self,
        group: &mut Group,
        change: GroupChange,
        now: Time,
    ) -> Result<Vec<Warning>, Error> {
        let mut warnings = Vec::new();
        match change {
            GroupChange::Replace {
                mut members,
                allow_mass_removal,
            } => {
                for (key, refusal) in self.blocked_among(&members).await? {
                    let member = members.remove(&key);
                    warnings.extend(member.map(|one| Warning::in_place_of(one.name, &refusal)));
                }
                for (_, lapsed) in members.extract_if(.., |_, one| !one.counts(now)) {
                    let detail = "The membership has expired and was skipped.";
                    warnings.push(Warning::new(lapsed.name, Caution::BindingExpired, detail));
                }
                let present =
                    Vec::from_iter(group.members.iter().filter(|(_, one)| one.counts(now)));
                let dropped = present
                    .iter()
                    .filter(|(key, _)| !members.contains_key(*key));
                if !allow_mass_removal {
                    let what = format!("members of the group {}", group.name);
                    require_no_mass_removal(dropped.count(), present.len(), &what)?;
                }
                group.members = members;
            }
            GroupChange::Add(key, member) => {
                let added = BTreeMap::from([(key, member)]);
                if let Some((_, refusal)) = self.blocked_among(&added).await?.pop() {
                    return Err(refusal);
                }
                group.members.extend(added);
            }
            GroupChange::Remove(user) => {
                let member = group.members.remove(&Member::key_of(&user));
                if !member.is_some_and(|member| member.counts(now)) {
                    let detail = format!(
                        "{user} is not a member of {}. Check the spelling.",
                        group.name
                    );
                    warnings.push(Warning::new(user, Caution::NothingFound, detail));
                }
            }
            GroupChange::Delete => group.members.clear(),
        }
        Group::require_few(group.present(now).count())?;
        Ok(warnings)
    }

    /// By the member's key.
    async fn blocked_among(
        &self,
        members: &BTreeMap<Text, Member>,
    ) -> Result<Vec<(Text, Error)>, Error> {
        let users = Vec::from_iter(members.values().filter_map(|one| one.user().ok()));
        let counts_case = self.directory.counts_case_everywhere();
        let blocked = self.ledger.blocked(&Extent::of(&users)).await?.into_iter();
        let refusals = blocked.filter_map(|blocked| {
            let (key, member) = members.get_key_value(&Member::key_of(&blocked))?;
            let user = member
                .user()
                .ok()
                .filter(|user| !counts_case || *user == blocked)?;
            Some((key.clone(), Error::user_blocked(&user, &blocked)))
        });
        Ok(refusals.collect())
    }

    /// `None` if nothing differs. The groups' lock must be held from the reading of `old` on.
    pub(super) fn group_commit(
        &self,
        old: Option<&Group>,
        new: Option<&Group>,
        origin: &Origin,
    ) -> Option<Commit> {
        let (group, mut commit) = (new.or(old)?, self.commit_of(TeamWrite::default()));
        let (id, now) = (&group.id, commit.at);
        let Turnover { written, dropped } = Turnover::new(old, new, now);
        let origin = Origin {
            holder: None,
            group: Some(group.name.text().clone()),
            ..origin.clone()
        };
        let (happening, reason) = match (old, new) {
            (None, _) => (Some(Happening::GroupCreated), None),
            (_, None) => (Some(Happening::GroupDeleted), None),
            (Some(old), Some(new)) if old.name != new.name => (
                Some(Happening::GroupRenamed),
                Some(format!("from {}", old.name).into()),
            ),
            _ => (None, None),
        };
        let has_work = happening.is_some() || !written.is_empty() || !dropped.is_empty();
        if !has_work && old.is_some_and(|old| old.external_id == group.external_id) {
            return None;
        }
        let audit = &mut commit.delta.audit;
        audit.extend(happening.map(|happening| {
            let reason = reason.or(origin.reason.clone());
            AuditRecord::untargeted(
                happening,
                None,
                Origin {
                    reason,
                    ..origin.clone()
                },
            )
        }));
        let left = dropped
            .iter()
            .filter(|(_, one)| one.expires_at.is_none_or(|end| now < end));
        audit.extend(
            left.map(|(_, one)| one.audited(Happening::MemberRemoved, &group.name, &origin)),
        );
        audit.extend(
            written
                .iter()
                .map(|(_, one)| one.audited(Happening::MemberAdded, &group.name, &origin)),
        );

        let edits = &mut commit.teams.edits;
        edits.extend(has_work.then(|| self.writer.mark(Whom::Group(id.clone()), &origin)));
        match new {
            None => edits.push(Edit::DropGroup(id.clone())),
            Some(new) => edits.extend([
                Edit::Group(Group {
                    external_id: new.external_id.clone(),
                    changed_at: now,
                    ..Group::new(id.clone(), new.name.clone(), new.created_at)
                }),
                Edit::DropMembers(
                    id.clone(),
                    dropped.iter().map(|(key, _)| (*key).clone()).collect(),
                ),
                Edit::Members {
                    group: id.clone(),
                    are_people: new.name.display_name().is_some(),
                    members: written,
                },
            ]),
        }
        Some(commit)
    }
}
