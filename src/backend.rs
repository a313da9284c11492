//! All that the gateway asks of a controller: list targets, read access, move, and look up users.
//!
//! A backend answers in the terms of `access/`. What differs between controllers is one of its
//! [`Capabilities`], so nothing above this interface knows a connection, a version or a message.

use std::collections::{BTreeSet, HashMap};

use async_trait::async_trait;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::access::effective::Tie;
use crate::access::{
    AccountId, Answer, Capabilities, ControllerName, Edit, Error, Expectation, GrantId, Level,
    Naming, Path, Reading, Step, Target, TargetId, UserName,
};

/// Calls to controllers, by method and outcome.
pub type CallCounts = Family<[(&'static str, &'static str); 2], Counter>;

/// The half of a backend that changes nothing.
#[async_trait]
pub trait Reader: Send + Sync {
    fn name(&self) -> &ControllerName;

    /// The controller itself, and the models and clouds that are wanted.
    async fn list(&self, wanted: Wanted<'_>) -> Result<Listing, Error>;

    /// The offers of each model, in the models' order.
    async fn list_offers(&self, models: &[&Target]) -> Vec<Result<Listing, Error>>;

    /// One reading for each probe, in order. `Gone` speaks for this controller alone.
    async fn read(&self, probes: &[&Probe]) -> Vec<Reading>;
}

#[async_trait]
pub trait Backend: Reader {
    /// The gateway's own account.
    fn account(&self) -> &UserName;

    /// One answer for each order, in order. Nothing is sent twice, nor begun after the deadline.
    async fn apply(&self, orders: &[Order<'_>], deadline: Instant) -> Vec<Answer>;

    /// Leaves out those of whom it cannot tell, such as a name that the controller takes on trust.
    async fn look_up(
        &self,
        users: BTreeSet<UserName>,
    ) -> Result<HashMap<UserName, FoundUser>, Error>;

    /// Whether a target with this key could be here. It makes no call.
    fn may_have(&self, target: &Target) -> bool {
        target.key.realm().is_none()
    }

    /// The targets on which the user holds anything. `None` without `finds_holdings`.
    async fn holdings(&self, _user: &UserName) -> Option<Result<Listing, Error>> {
        None
    }

    /// With `has_groups`: how each user gets more than the level of their own that is left. What
    /// `everyone@external` holds on the target itself is left out, since a read shows that.
    async fn ways_in(&self, _lowered: &[Lowered<'_>]) -> Result<Vec<WayIn>, Error> {
        Ok(Vec::new())
    }

    /// With `has_groups`: all that the user gets anywhere, but by levels of their own on targets.
    async fn all_ways_in(&self, _user: &UserName) -> Result<Vec<WayIn>, Error> {
        Ok(Vec::new())
    }

    /// With `has_groups`: every group and role, with its members and what it holds.
    async fn ties(&self) -> Result<Vec<Tie>, Error> {
        Ok(Vec::new())
    }

    /// A reader for one pass over every target. What it learns of users may be as old as itself.
    fn scanner(&self) -> Box<dyn Reader + '_>;

    /// As last seen. It makes no call.
    fn status(&self) -> Status;

    /// Brings the status up to date, if the controller answers promptly.
    async fn refresh(&self);

    /// Changes at each login.
    fn logins(&self) -> watch::Receiver<()>;

    /// Logs in, and again whenever the connection is lost. Never returns.
    async fn keep_connected(&self);

    /// What an operator should know of this controller and the account.
    async fn diagnose(&self) -> Vec<Diagnosis>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted<'a> {
    pub models: bool,
    pub clouds: bool,
    /// Clouds to ask for by name, where the account cannot list them.
    pub cloud_names: &'a [&'a str],
    /// The owners and names of models to ask for, where a list can lack one that exists.
    pub model_names: &'a [(&'a UserName, &'a str)],
}

#[derive(Debug, Default)]
pub struct Listing {
    pub targets: Vec<Target>,
    /// What the controller has, and no target can stand for.
    pub omissions: Vec<Omission>,
    /// Why a target that is not listed may exist all the same.
    pub out_of_sight: Option<Error>,
}

#[derive(Debug)]
pub struct Omission {
    pub gap: Gap,
    /// The users who have access to it, where they are known.
    pub holders: Option<Vec<UserName>>,
}

/// A controller or target that an answer could not cover.
#[derive(Clone, Debug)]
pub struct Gap {
    pub id: TargetId,
    pub error: Error,
    /// Trying again would not close it.
    pub is_lasting: bool,
}

/// A target to read, and the users whose absence from its list must be explained.
#[derive(Clone, Debug)]
pub struct Probe {
    pub target: Target,
    pub expected: Vec<Expectation>,
    /// Whether it must also find users whom nobody expects. On a cloud or controller that is slow.
    pub everyone: bool,
    pub priority: Priority,
}

/// Whose calls go first when a controller has as many as it may.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    #[default]
    Ordinary,
    Lowering,
    /// The first try for claims that have just expired. A target that is slow to read is given up on,
    /// so that it holds up no other.
    Expiry,
}

pub struct Order<'a> {
    pub target: &'a Target,
    /// As the controller spells them.
    pub user: &'a UserName,
    pub step: Step,
    /// What the step comes to, where levels are kept apart.
    pub edit: Edit,
    /// It must not share its fate with orders for other targets.
    pub alone: bool,
    pub priority: Priority,
}

pub struct Lowered<'a> {
    pub target: &'a Target,
    pub user: &'a UserName,
    pub level: Option<Level>,
    /// A read has shown groups or roles among the target's holders.
    pub has_sets: bool,
}

/// Access that no grant of the user's own gives, and that the gateway never changes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WayIn {
    pub grant: GrantId,
    /// A level, or the controller's word for what is none.
    pub access: String,
    /// Completes "through ...".
    pub through: String,
    /// The controller gives it to everyone from the start.
    pub is_default: bool,
    /// Otherwise nobody can tell whether the user is among those who get it.
    pub is_proved: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Account {
    Active,
    Disabled,
    /// Never made, or removed.
    Missing,
}

#[derive(Clone, Debug)]
pub struct FoundUser {
    pub account: Account,
    /// Tells them from a namesake.
    pub id: Option<AccountId>,
}

pub struct Status {
    pub condition: Condition,
    /// As of the latest login.
    pub server: Option<Server>,
    pub failure: Option<Error>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Connected,
    Unavailable,
    Upgrading,
    Unauthorized,
    Unsupported,
}

#[derive(Clone, Debug)]
pub struct Server {
    pub uuid: String,
    /// For showing only.
    pub version: String,
    pub naming: Naming,
    pub capabilities: Capabilities,
}

pub struct Diagnosis {
    /// `None` is the controller itself.
    pub target: Option<TargetId>,
    /// A remark, or a problem.
    pub finding: Result<String, String>,
}

impl Wanted<'_> {
    pub const ALL: Self = Self {
        models: true,
        clouds: true,
        cloud_names: &[],
        model_names: &[],
    };
    pub const MODELS: Self = Self {
        clouds: false,
        ..Self::ALL
    };
}

impl Gap {
    pub fn new(id: TargetId, error: Error) -> Self {
        Self {
            id,
            error,
            is_lasting: false,
        }
    }

    pub fn controller(name: &ControllerName, error: Error) -> Self {
        let id = TargetId {
            controller: name.clone(),
            path: Path::Controller,
        };
        Self::new(id, error)
    }

    pub fn lasting(self) -> Self {
        Self {
            is_lasting: true,
            ..self
        }
    }
}
