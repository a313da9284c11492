//! Discovering targets, a page at a time. Offers cost a call for each model, so only those models
//! are asked that the page reaches. A search comes with each keystroke, so it asks only the ledger.

use futures_util::future::join_all;

use crate::access::{ControllerName, Error, Kind, Naming, Scope, Target, TargetId, UserName};
use crate::backend::{Gap, Reader, Wanted};
use crate::directory::{Directory, Inventory};
use crate::ledger::{Ledger, Page};

const MODELS_PER_STEP: usize = 32;

#[derive(Debug, Default)]
pub struct TargetFilter {
    pub kind: Option<Kind>,
    pub controller: Option<ControllerName>,
    pub owner: Option<UserName>,
    pub name: Option<String>,
    pub uuid: Option<String>,
    /// Text within the ID or Juju's spelling, in any letter case.
    pub search: Option<String>,
    pub after: Option<TargetId>,
}

/// Offers come last, in the order of their models.
fn rank(id: &TargetId) -> (bool, &TargetId) {
    (id.kind() == Kind::Offer, id)
}

fn first(mut targets: Vec<Target>, limit: usize) -> Page<Target> {
    targets.sort_by(|one, other| rank(&one.id).cmp(&rank(&other.id)));
    Page::of(targets, limit)
}

impl TargetFilter {
    fn admits_owner(&self, id: &TargetId, naming: Naming) -> bool {
        let owner = id.owner();
        self.owner
            .as_ref()
            .is_none_or(|wanted| owner.is_some_and(|owner| naming.same_user(owner, wanted)))
    }

    fn admits(&self, target: &Target) -> bool {
        let id = &target.id;
        let same = |wanted: &Option<String>, own: Option<&str>| {
            wanted
                .as_ref()
                .is_none_or(|wanted| own.is_some_and(|own| own.eq_ignore_ascii_case(wanted)))
        };
        let is_found = |part: &String| {
            let (names, part) = ([id.to_string(), id.spelling()], part.to_ascii_lowercase());
            let mut names = names.iter();
            names.any(|name| name.to_ascii_lowercase().contains(&part))
        };
        self.kind.is_none_or(|kind| kind == id.kind())
            && self.search.as_ref().is_none_or(is_found)
            && self.admits_owner(id, target.naming)
            && same(&self.name, Some(id.name()))
            && same(&self.uuid, target.uuid())
            && self
                .after
                .as_ref()
                .is_none_or(|after| rank(id) > rank(after))
    }

    pub async fn page(
        &self,
        directory: &Directory,
        ledger: &Ledger,
        scope: &Scope,
        limit: usize,
    ) -> Result<(Page<Target>, Vec<Gap>), Error> {
        let controllers = match &self.controller {
            Some(name) if !scope.reaches(name) => return Err(Scope::refusal(name)),
            Some(name) => vec![directory.controller(name, scope)?],
            None => directory.controllers(scope),
        };
        if let Some(part) = &self.search {
            let mut targets = ledger.targets_like(part).await?;
            targets.retain(|target| {
                controllers
                    .iter()
                    .any(|one| *one.name() == target.id.controller)
                    && scope.allows(&target.id, target.naming)
                    && self.admits(target)
            });
            return Ok((first(targets, limit), Vec::new()));
        }
        let listings = controllers
            .iter()
            .map(|one| self.on(directory, &***one, scope, limit));
        let listings = join_all(Vec::from_iter(listings)).await;
        let (mut targets, mut gaps) = (Vec::new(), Vec::new());
        for (controller, listing) in controllers.iter().zip(listings) {
            match listing {
                Ok((more, unread)) => {
                    targets.extend(more);
                    gaps.extend(unread);
                }
                Err(error) => gaps.push(Gap::controller(controller.name(), error)),
            }
        }
        Ok((first(targets, limit), gaps))
    }

    /// One controller's first matches: all of them, or more than the limit.
    async fn on(
        &self,
        directory: &Directory,
        controller: &dyn Reader,
        scope: &Scope,
        limit: usize,
    ) -> Result<(Vec<Target>, Vec<Gap>), Error> {
        let (listing, mut found) = (
            directory.list(controller, Wanted::ALL).await?,
            Inventory::default(),
        );
        let mut hosts = found.add_outline(controller, listing, scope);
        hosts.sort_by(|one, other| one.id.cmp(&other.id));
        found.targets.retain(|one| self.admits(one));
        let resumed = self.after.as_ref().and_then(TargetId::host);
        hosts.retain(|host| {
            self.kind.is_none_or(|kind| kind == Kind::Offer)
                && (self.uuid.is_none() || found.targets.is_empty())
                && self.admits_owner(&host.id, host.naming)
                && resumed.as_ref().is_none_or(|resumed| host.id >= *resumed)
        });
        for hosts in hosts.chunks(MODELS_PER_STEP) {
            if found.targets.len() > limit {
                break;
            }
            found.add_offers(controller, hosts, scope).await;
            found.targets.retain(|one| self.admits(one));
        }
        let gaps = found.gaps(None);
        Ok((found.targets, gaps))
    }
}
