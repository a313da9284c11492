//! Listing what is on a controller.

use std::collections::HashSet;

use super::Directory;
use crate::access::{Code, Error, Kind, Scope, Target, UserName};
use crate::backend::{Account, Backend, Gap, Listing, Omission, Reader, Wanted};

/// The targets in scope that were found, and what could not be.
#[derive(Default)]
pub struct Inventory {
    pub targets: Vec<Target>,
    omissions: Vec<Omission>,
}

impl Inventory {
    fn add_gap(&mut self, gap: Gap) {
        self.omissions.push(Omission { gap, holders: None });
    }

    fn add(
        &mut self,
        Listing {
            targets, omissions, ..
        }: Listing,
        scope: &Scope,
    ) {
        let in_scope = targets
            .into_iter()
            .filter(|one| scope.allows(&one.id, one.naming));
        self.targets.extend(in_scope);
        let may_know = |one: &Omission| scope.allows(&one.gap.id, crate::access::Naming::Exact);
        self.omissions
            .extend(omissions.into_iter().filter(may_know));
    }

    /// Adds what a listing of a controller found in scope, and returns all its models.
    pub fn add_outline(
        &mut self,
        reader: &dyn Reader,
        listing: Listing,
        scope: &Scope,
    ) -> Vec<Target> {
        if let Some(error) = listing.out_of_sight.clone() {
            self.add_gap(Gap::controller(reader.name(), error).lasting());
        }
        let models = listing
            .targets
            .iter()
            .filter(|one| may_hold_offers(one, scope));
        let models = models.cloned().collect();
        self.add(listing, scope);
        models
    }

    /// Adds the offers of these models.
    pub async fn add_offers(&mut self, reader: &dyn Reader, models: &[Target], scope: &Scope) {
        let listings = reader.list_offers(&Vec::from_iter(models)).await;
        for (model, listed) in models.iter().zip(listings) {
            match listed {
                Ok(listing) => self.add(listing, scope),
                Err(error) if scope.allows(&model.id, model.naming) => {
                    self.add_gap(Gap::new(model.id.clone(), error));
                }
                // Juju's message may name the model, which this token must not learn.
                Err(error) => {
                    let vague = Error::new(error.code, "Some offers could not be listed.");
                    self.add_gap(Gap::controller(&model.id.controller, vague));
                }
            }
        }
    }

    /// The gaps that may hide something of the user's, or with `None` of anyone's.
    pub fn gaps(&self, user: Option<&UserName>) -> Vec<Gap> {
        let concerns = |one: &&Omission| match (&one.holders, user) {
            (Some(holders), Some(user)) => holders.iter().any(|one| one.matches_in_any_case(user)),
            _ => true,
        };
        let omissions = self.omissions.iter().filter(concerns);
        omissions.map(|one| one.gap.clone()).collect()
    }
}

impl Directory {
    /// A fresh listing, which also replaces what is remembered of the controller's models.
    pub async fn list(&self, reader: &dyn Reader, wanted: Wanted<'_>) -> Result<Listing, Error> {
        let listing = reader.list(wanted).await?;
        let models = listing
            .targets
            .iter()
            .filter(|one| one.kind() == Kind::Model);
        let uuids: HashSet<_> = models.clone().map(|model| &model.model_uuid).collect();
        let mut remembered = self.remembered.lock();
        if wanted.models {
            remembered.retain(|id, known| {
                id.controller != *reader.name()
                    || id.owner().is_none()
                    || uuids.contains(&known.model_uuid)
            });
        }
        remembered.extend(models.map(|model| (model.id.clone(), model.clone())));
        drop(remembered);
        Ok(listing)
    }

    /// Every target in scope on which to look for a user, and what could not be listed.
    pub async fn inventory(
        &self,
        controller: &dyn Backend,
        user: &UserName,
        scope: &Scope,
    ) -> (Vec<Target>, Vec<Gap>) {
        let listing = async {
            if let Some(held) = controller.holdings(user).await {
                let mut inventory = Inventory::default();
                inventory.add(held?, scope);
                let gaps = inventory.gaps(Some(user));
                return Ok((inventory.targets, gaps));
            }
            let listing = self.list(controller, Wanted::ALL).await?;
            require_visible(controller, user).await?;
            let mut inventory = Inventory::default();
            let models = inventory.add_outline(controller, listing, scope);
            inventory.add_offers(controller, &models, scope).await;
            let gaps = inventory.gaps(Some(user));
            Ok((inventory.targets, gaps))
        };
        let failed = |error| (Vec::new(), vec![Gap::controller(controller.name(), error)]);
        listing.await.unwrap_or_else(failed)
    }
}

async fn require_visible(controller: &dyn Backend, user: &UserName) -> Result<(), Error> {
    let server = controller.status().server;
    if !server.is_some_and(|server| server.capabilities.hides_disabled_users) {
        return Ok(());
    }
    let found = controller.look_up([user.clone()].into()).await?;
    if found
        .get(user)
        .is_none_or(|one| one.account != Account::Disabled)
    {
        return Ok(());
    }
    let detail = format!(
        "{user} is disabled, and controller {} neither shows nor revokes such a user's access until \
         they are enabled or removed.",
        controller.name()
    );
    Err(Error::new(Code::JujuRefused, detail))
}

pub fn may_hold_offers(target: &Target, scope: &Scope) -> bool {
    let id = &target.id;
    let owner = id.owner().map(|owner| owner.as_str());
    id.kind() == Kind::Model
        && scope.could_allow(
            Kind::Offer,
            &[Some(id.controller.as_str()), owner, id.model()],
        )
}
