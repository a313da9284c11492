//! Listing what is on a controller.

use std::collections::HashSet;

use super::Directory;
use crate::access::{
    Code, ControllerName, Error, Kind, Path, Reading, Scope, Sheet, Target, TargetId, UserName,
};
use crate::juju::{Account, Controller, Session};

/// A controller or target that an answer could not cover.
#[derive(Clone, Debug)]
pub struct Gap {
    pub id: TargetId,
    pub error: Error,
}

impl Gap {
    pub fn in_reading(sheet: &Sheet) -> Option<Self> {
        match &sheet.reading {
            Reading::Failed(error) if !sheet.is_gone() => Some(Self {
                id: sheet.target().id.clone(),
                error: error.clone(),
            }),
            _ => None,
        }
    }

    pub fn controller(name: &ControllerName, error: Error) -> Self {
        let id = TargetId {
            controller: name.clone(),
            path: Path::Controller,
        };
        Self { id, error }
    }
}

impl Directory {
    /// A fresh listing, which also replaces what is remembered of the controller's models.
    pub async fn models(&self, session: &Session<'_>) -> Result<Vec<Target>, Error> {
        let models = session.list_models().await?;
        let controller = session.itself().id.controller;
        let uuids: HashSet<_> = models.iter().map(|model| &model.model_uuid).collect();
        let mut remembered = self.remembered.lock();
        remembered.retain(|id, known| {
            id.controller != controller || id.owner().is_none() || uuids.contains(&known.model_uuid)
        });
        remembered.extend(models.iter().map(|model| (model.id.clone(), model.clone())));
        Ok(models)
    }

    /// The models and clouds of a controller, and itself. It fails unless the lists are whole.
    pub async fn outline(&self, session: &Session<'_>) -> Result<Vec<Target>, Error> {
        let (mut targets, clouds, ()) = tokio::try_join!(
            self.models(session),
            session.list_clouds(),
            session.confirm_rights()
        )?;
        targets.extend(clouds);
        targets.push(session.itself());
        Ok(targets)
    }

    /// The offers in scope of those targets that are models.
    pub async fn offers(
        &self,
        session: &Session<'_>,
        targets: &[Target],
        scope: &Scope,
    ) -> (Vec<Target>, Vec<Gap>) {
        let models = targets.iter().filter(|one| may_hold_offers(one, scope));
        let models = Vec::from_iter(models);
        let (mut offers, mut gaps) = (Vec::new(), Vec::new());
        for (model, listed) in models.iter().zip(session.list_offers(models.clone()).await) {
            match listed {
                Ok(listed) => offers.extend(listed),
                Err(error) if scope.allows(&model.id, model.series) => gaps.push(Gap {
                    id: model.id.clone(),
                    error,
                }),
                // Juju's message may name the model, which this token must not learn.
                Err(error) => {
                    let vague = Error::new(error.code, "Some offers could not be listed.");
                    gaps.push(Gap::controller(&model.id.controller, vague));
                }
            }
        }
        offers.retain(|offer| scope.allows(&offer.id, offer.series));
        (offers, gaps)
    }

    /// Every target in scope on which to look for a user, and what could not be listed.
    pub async fn inventory(
        &self,
        controller: &Controller,
        user: &UserName,
        scope: &Scope,
    ) -> (Vec<Target>, Vec<Gap>) {
        let listing = async {
            let session = controller.session().await?;
            require_visible(&session, user).await?;
            let mut targets = self.outline(&session).await?;
            let (offers, gaps) = self.offers(&session, &targets, scope).await;
            targets.retain(|target| scope.allows(&target.id, target.series));
            targets.extend(offers);
            Ok((targets, gaps))
        };
        let failed = |error| (Vec::new(), vec![Gap::controller(&controller.name, error)]);
        listing.await.unwrap_or_else(failed)
    }
}

async fn require_visible(session: &Session<'_>, user: &UserName) -> Result<(), Error> {
    if !session.server().series.is_juju4() {
        return Ok(());
    }
    if session.accounts([user.clone()].into()).await?.get(user) != Some(&Account::Disabled) {
        return Ok(());
    }
    let detail = format!(
        "{user} is disabled, and Juju 4 neither shows nor revokes such a user's access until they \
         are enabled or removed."
    );
    Err(Error::new(Code::JujuRefused, detail))
}

fn may_hold_offers(target: &Target, scope: &Scope) -> bool {
    let id = &target.id;
    let owner = id.owner().map(|owner| owner.as_str());
    id.kind() == Kind::Model
        && scope.could_allow(
            Kind::Offer,
            &[Some(id.controller.as_str()), owner, id.model()],
        )
}
