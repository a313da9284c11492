//! What differs between controllers, as far as the rules care. A backend states these, and nothing
//! outside it knows a version.

use super::{ControllerName, Error, Kind, Level, UserName, spelled_enum};

spelled_enum! {
    /// How a controller tells names apart. The spellings are those of the ledger.
    Naming {
        /// `Bob` and `bob` are one user.
        AnyCase = "3",
        /// As `Exact`, but a model's owner is shown in lower case, with `-` for punctuation.
        NormalisedOwners = "4-early",
        Exact = "4",
    }
}

impl Naming {
    pub fn counts_case(self) -> bool {
        self != Self::AnyCase
    }

    /// What the user is compared by, stored under and called in IDs.
    pub fn key(self, user: &UserName) -> UserName {
        if self.counts_case() {
            user.clone()
        } else {
            user.folded().into()
        }
    }

    pub fn same_user(self, one: &UserName, other: &UserName) -> bool {
        one == other || (!self.counts_case() && one.matches_in_any_case(other))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// It refuses to leave a model without an admin.
    pub keeps_last_admin: bool,
    /// It suspends the relations of a user who falls below `consume`.
    pub suspends_relations: bool,
    /// It makes a model's creator its admin, and the owner may be someone else.
    pub creator_may_not_own: bool,
    /// It stores a disabled user's first grant on a target, and any on a cloud.
    pub grants_to_disabled_users: bool,
    /// It neither shows nor revokes what a disabled user holds.
    pub hides_disabled_users: bool,
    /// It cannot remove a local user who has no access to the controller.
    pub removal_needs_login: bool,
    /// The kinds of target on which a removed user's grants stay, for the next user of that name.
    pub removal_leaves: &'static [Kind],
    /// Listing one model's offers costs more with every other model.
    pub offers_cost_a_walk: bool,
    /// Changes that are sent side by side finish sooner than changes sent in turn.
    pub parallel_writes: bool,
    /// A user can hold several levels on a target, and each is given and taken on its own.
    pub keeps_levels_apart: bool,
    /// Levels that it has nothing for.
    pub lacks_levels: &'static [Level],
    /// Nobody can log in under a name with no domain.
    pub needs_domain: bool,
    /// Access also comes through groups and roles, and it can name each way in.
    pub has_groups: bool,
    /// It can tell on which targets a user holds anything, so an offboarding locks only those.
    pub finds_holdings: bool,
    /// Listing everyone on a cloud or controller is as quick as on a model.
    pub lists_everyone_quickly: bool,
}

impl Capabilities {
    pub fn require_level(&self, controller: &ControllerName, level: Level) -> Result<(), Error> {
        if !self.lacks_levels.contains(&level) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "Controller {controller} has no level `{level}`: its identity provider decides that."
        )))
    }

    pub fn require_domain(
        &self,
        controller: &ControllerName,
        user: &UserName,
    ) -> Result<(), Error> {
        if !(self.needs_domain && user.is_local()) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{user} has no domain, and on controller {controller} nobody logs in without one. \
             Use their email address, or CLIENT-ID@serviceaccount."
        )))
    }
}
