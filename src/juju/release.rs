//! What differs between releases of Juju, each difference under a name of its own. No other file
//! looks at a version.

use crate::access::{Capabilities, Kind, Naming};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Release([u32; 3]);

impl Release {
    /// From a version such as `3.6.20` or `4.1-beta2`. `None` if it is not supported.
    pub fn of(version: &str) -> Option<Self> {
        let mut parts = version.split(['.', '-']);
        let number = [(); 3].map(|()| parts.next().and_then(|n| n.parse().ok()).unwrap_or(0));
        matches!(number, [2, 9, _] | [3 | 4, ..]).then_some(Self(number))
    }

    fn is_4(self) -> bool {
        self.0[0] == 4
    }

    /// `core/model/model.go` normalises owners in 4.0.0 to 4.0.6.
    pub fn naming(self) -> Naming {
        match self.0 {
            [4, 0, ..=6] => Naming::NormalisedOwners,
            [4, ..] => Naming::Exact,
            _ => Naming::AnyCase,
        }
    }

    /// `domain/access/state/` on 4, and `state/user.go` and `state/useraccess.go` before it.
    pub fn capabilities(self) -> Capabilities {
        let is_4 = self.is_4();
        Capabilities {
            keeps_last_admin: is_4,
            suspends_relations: !is_4,
            creator_may_not_own: is_4,
            grants_to_disabled_users: !is_4,
            hides_disabled_users: is_4,
            removal_needs_login: !is_4,
            removal_leaves: match is_4 {
                true => &[],
                false => &[Kind::Offer, Kind::Cloud],
            },
            offers_cost_a_walk: !is_4,
            // dqlite has one writer, and those that lose a race start again.
            parallel_writes: !is_4,
            ..Capabilities::default()
        }
    }

    /// External users have accounts, which can be disabled, and show the higher of their own level
    /// and that of `everyone@external` (`domain/access/state/permission.go`).
    pub fn records_external_users(self) -> bool {
        self.is_4()
    }

    /// `everyone@external` is left out of the lists of offers and clouds.
    pub fn hides_everyone(self) -> bool {
        self.is_4()
    }

    /// `ModelInfo` shows other users only to a superuser, and a model's admin needs `ModelUserInfo`.
    pub fn hides_model_users_from_admins(self) -> bool {
        self.is_4()
    }

    /// Some builds change a model only for an account with a grant of its own there
    /// (`apiserver/stateauthenticator/delegator.go`), and list an offer's users only to an admin
    /// of its model (`applicationoffers/applicationoffers.go`).
    pub fn needs_own_model_grant(self) -> bool {
        self.is_4()
    }

    /// No build before this one is known to refuse such an account.
    pub fn enforces_own_model_grant(self) -> bool {
        self.0 >= [4, 0, 7]
    }

    /// `ListModelSummaries` drops the named user's domain (`fillInJustUser` in
    /// `state/modelsummaries.go`), and without `all` misses a grant that is spelled in another case.
    pub fn summaries_are_loose(self) -> bool {
        !self.is_4()
    }

    /// `UserInfo` answers `permission denied` for a user who does not exist, even to a superuser.
    pub fn denies_missing_users(self) -> bool {
        !self.is_4()
    }

    /// A dot in a cloud's name matches any character (`usersPermissions` in `state/userpermission.go`).
    pub fn takes_cloud_names_as_patterns(self) -> bool {
        !self.is_4()
    }

    /// 3.6.3 ends an offer's list at a removed user, without a sign, and 3.6.20 does not.
    pub fn cuts_offer_lists(self) -> bool {
        self.0 < [3, 6, 20]
    }

    /// An error in describing an offer is only logged, and the offer is left out or shown with the
    /// caller as its only user (`applicationOffersFromModel` in `applicationoffers/base.go`).
    pub fn swallows_offer_errors(self) -> bool {
        !self.is_4()
    }

    /// The level on the controller is read from the oldest record of that name, even a removed
    /// user's, while changes go to the newest.
    pub fn masks_reused_names(self) -> bool {
        self.is_4()
    }

    /// `Offer` does not check the name, and every later call does.
    pub fn takes_any_offer_name(self) -> bool {
        self.is_4()
    }

    /// On 3, only a superuser may change a cloud (`cloud/cloud.go`).
    pub fn lets_cloud_admins_grant(self) -> bool {
        self.0[0] != 3
    }

    /// 3.6.3 denies a model with no users even to a superuser, and 3.6.20 does not.
    pub fn denies_empty_models(self) -> bool {
        self.0 < [3, 6, 20]
    }
}
