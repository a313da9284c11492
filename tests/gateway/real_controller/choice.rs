//! Finding one target of each kind that the account can manage.

use anyhow::{Result, ensure};

use super::bare::{items, text};
use super::footprint::Footprint;
use super::hand::Hand;
use super::target::{Model, Target};

/// How many reasons are given for finding none.
const REASONS_SHOWN: usize = 3;
const NO_ADMIN: &str = "it has no admin, so the trial's user would be its last";

#[derive(Clone, Copy)]
pub enum Kind {
    Model,
    Offer,
    Cloud,
    Controller,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Model, Self::Offer, Self::Cloud, Self::Controller];

    pub fn noun(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Offer => "offer",
            Self::Cloud => "cloud",
            Self::Controller => "controller",
        }
    }

    /// The variable that can name the target.
    pub fn variable(self) -> Option<&'static str> {
        match self {
            Self::Model => Some("TRIAL_MODEL"),
            Self::Offer => Some("TRIAL_OFFER"),
            Self::Cloud => Some("TRIAL_CLOUD"),
            Self::Controller => None,
        }
    }
}

pub enum Choice {
    Usable(Target),
    None { reason: String },
}

pub struct Search<'a> {
    pub hand: &'a mut Hand,
    pub footprint: &'a mut Footprint,
    /// One of the trial's users, to try each candidate with.
    pub user: &'a str,
}

impl Search<'_> {
    pub async fn choose(&mut self, kind: Kind, named: Option<&str>) -> Result<Choice> {
        let (noun, mut reasons) = (kind.noun(), Vec::new());
        let wanted = named.map(|name| format!("{noun} {name}"));
        for target in self.candidates(kind, named, &mut reasons).await? {
            if wanted.as_ref().is_none_or(|one| *one == target.to_string()) {
                match self.try_out(&target).await {
                    Ok(()) => return Ok(Choice::Usable(target)),
                    Err(error) => reasons.push(format!("{target}: {error:#}")),
                }
            }
        }
        let reason = match reasons.len() {
            0 => format!(
                "the controller has no {}",
                wanted.as_deref().unwrap_or(noun)
            ),
            1..=REASONS_SHOWN => reasons.join("; "),
            all => format!("{}; {all} in all", reasons[..REASONS_SHOWN].join("; ")),
        };
        Ok(Choice::None { reason })
    }

    async fn candidates(
        &mut self,
        kind: Kind,
        named: Option<&str>,
        reasons: &mut Vec<String>,
    ) -> Result<Vec<Target>> {
        Ok(match kind {
            Kind::Model => self
                .models()
                .await?
                .into_iter()
                .map(Target::Model)
                .collect(),
            Kind::Offer => {
                let (mut models, mut found) = (self.models().await?, Vec::new());
                models
                    .retain(|model| named.is_none_or(|url| url.starts_with(&format!("{model}."))));
                for model in models {
                    match self.hand.offers(&model).await {
                        Ok(offers) => found.extend(offers.iter().map(|offer| {
                            Target::Offer(model.clone(), text(&offer["offer-name"]).to_owned())
                        })),
                        Err(error) => reasons.push(format!("the offers of {model}: {error:#}")),
                    }
                }
                found
            }
            Kind::Cloud => Vec::from_iter(self.hand.clouds().await?.into_iter().map(Target::Cloud)),
            Kind::Controller if self.hand.is_jaas => vec![Target::Jaas],
            Kind::Controller => vec![Target::Controller],
        })
    }

    /// The controller's own model is the last resort.
    async fn models(&mut self) -> Result<Vec<Model>> {
        let mut models = self.hand.models().await?;
        models.sort_by_cached_key(|model| (model.name == "controller", model.to_string()));
        Ok(models)
    }

    /// Juju's rules about rights differ by release, so the last word is a real grant and revoke.
    async fn try_out(&mut self, target: &Target) -> Result<()> {
        match (target, self.hand.is_jaas) {
            (Target::Model(model) | Target::Offer(model, _), false) => {
                self.vet(model, matches!(target, Target::Offer(..))).await?;
            }
            (Target::Model(_), true) => {
                ensure!(self.hand.has_admin_on_jaas(target).await?, NO_ADMIN)
            }
            _ => {}
        }
        let (hand, user) = (&mut *self.hand, self.user);
        // A target that cannot be read could not be seen to be clean afterwards.
        hand.level(target, user).await?;
        self.footprint.touch(target);
        hand.admit(target, user).await?;
        let shown = hand.level(target, user).await?;
        hand.change(target, "revoke", user).await?;
        ensure!(shown.is_some(), "Juju does not show a grant made there");
        Ok(())
    }

    /// Rules out a model where a grant might not be seen, or not be taken back.
    async fn vet(&mut self, model: &Model, for_offer: bool) -> Result<()> {
        let info = self.hand.model(model).await?;
        ensure!(
            info["life"] == "alive",
            "the model is {}",
            text(&info["life"])
        );
        let mut admins = items(&info["users"]).filter(|entry| entry["access"] == "admin");
        if !for_offer {
            ensure!(admins.next().is_some(), NO_ADMIN);
        } else if !self.hand.is_before_4() {
            ensure!(
                admins.any(|entry| entry["user"] == *self.hand.account),
                "Juju 4 shows its users only to an admin of the model"
            );
        }
        Ok(())
    }
}
