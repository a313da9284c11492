//! What differs between releases of Juju, each difference under a name of its own.

use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Juju29,
    Juju36,
    Juju4,
    /// Its version is that of the controller behind it.
    Jaas,
}

pub(super) struct Release {
    pub dialect: Dialect,
    pub version: String,
    number: [u32; 3],
}

/// The leading numbers of a version such as `3.6.3` or `4.1-beta2`.
fn number(version: &str) -> [u32; 3] {
    let mut parts = version.split(['.', '-']);
    [(); 3].map(|()| parts.next().and_then(|p| p.parse().ok()).unwrap_or(0))
}

impl Release {
    pub fn new(dialect: Dialect, version: &str) -> Self {
        Self {
            dialect,
            version: version.to_owned(),
            number: number(version),
        }
    }

    pub fn numbered(version: &str) -> Self {
        let dialect = match number(version)[0] {
            2 => Dialect::Juju29,
            3 => Dialect::Juju36,
            4 => Dialect::Juju4,
            _ => panic!("the simulator has no release {version}"),
        };
        Self::new(dialect, version)
    }

    pub fn default_of(dialect: Dialect) -> Self {
        let version = match dialect {
            Dialect::Juju29 => "2.9.57",
            Dialect::Juju36 => "3.6.3",
            Dialect::Juju4 => "4.0.8",
            Dialect::Jaas => "3.6.20",
        };
        Self::new(dialect, version)
    }

    pub fn is_4(&self) -> bool {
        self.dialect == Dialect::Juju4
    }

    pub fn is_jaas(&self) -> bool {
        self.dialect == Dialect::Jaas
    }

    /// The versions served of each facade (`apiserver/facades/client/*/register.go`).
    pub fn facades(&self) -> [(&'static str, RangeInclusive<u32>); 6] {
        let [offers, cloud, controller, models, users] = match (self.dialect, self.number) {
            (Dialect::Juju29, _) => [1..=4, 1..=7, 3..=11, 2..=9, 1..=3],
            (Dialect::Juju36, [3, ..=4, _]) => [4..=4, 7..=7, 11..=11, 9..=9, 3..=3],
            (Dialect::Juju36 | Dialect::Jaas, _) => [4..=5, 7..=7, 11..=12, 9..=10, 3..=3],
            (Dialect::Juju4, [4, 0, (6..)]) => [5..=6, 7..=7, 12..=14, 10..=11, 3..=3],
            (Dialect::Juju4, _) => [5..=6, 7..=7, 12..=13, 10..=11, 3..=3],
        };
        [
            ("ApplicationOffers", offers),
            ("Cloud", cloud),
            ("Controller", controller),
            ("ModelManager", models),
            ("Pinger", 1..=1),
            ("UserManager", users),
        ]
    }

    /// Older servers accept a login from another major version and then refuse its calls
    /// (`apiserver/restrict_newer_client.go`).
    pub fn refuses_client(&self, client_version: &str) -> bool {
        let client = number(client_version)[0].max(2);
        match self.number {
            [2, 9, 42..=46] => client > 3,
            [2, 9, ..=41] => client != 2,
            [3, 0 | 2, _] | [3, 1, ..=7] | [3, 3, 0] => client != 3,
            _ => false,
        }
    }

    /// Whether removing a user before 4 deletes one grant beyond those on the controller and on
    /// models (`RemoveUser` in `state/user.go`). It was meant to delete them all.
    pub fn removal_deletes_one_more_grant(&self) -> bool {
        self.number >= [3, 6, 15]
    }

    /// Whether a removed user ends an offer's user list (`getOfferAdminDetails` in
    /// `applicationoffers/base.go`), and still matches the filter `allowed-users`.
    pub fn trips_over_removed_offer_users(&self) -> bool {
        self.number < [3, 6, 15]
    }

    /// Whether `getModelInfo` takes a model with no users to mean no access, even for a superuser.
    /// 2.9 and 3.6.3 do and 3.6.20 does not; the boundary is assumed.
    pub fn denies_model_without_users(&self) -> bool {
        self.number < [3, 6, 15]
    }

    /// `modifyOneOfferAccess` in 3.6.3 checks for a model admin and then drops the answer.
    pub fn model_admin_may_change_offers(&self) -> bool {
        self.dialect != Dialect::Juju36 || self.number > [3, 6, 3]
    }

    /// Whether an owner is shown in lower case with `-` for punctuation (`core/model/model.go`).
    pub fn normalises_qualifiers(&self) -> bool {
        matches!(self.number, [4, 0, ..=6])
    }

    /// Whether `ListApplicationOffers` is the only call that shows an offer's other users.
    pub fn only_list_shows_offer_users(&self) -> bool {
        matches!(self.number, [4, 0, ..=3])
    }

    /// Whether the filter `offer-name` matches any part of a name, in any letter case
    /// (`domain/crossmodelrelation/state/model/offer.go`).
    pub fn matches_offer_names_loosely(&self) -> bool {
        matches!(self.number, [4, 0, (7..)])
    }

    /// Whether asking about a caller's level on a place is an error when they have none, superuser
    /// or not (`apiserver/stateauthenticator/delegator.go`).
    pub fn fails_a_caller_without_a_grant(&self) -> bool {
        self.number >= [4, 0, 7]
    }

    pub fn unknown_offer_suffix(&self) -> &'static str {
        match self.number {
            [4, 0, 8] => "",
            _ => " not found",
        }
    }
}
