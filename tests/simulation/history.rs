//! A history as plain data. Any step can be left out, and one that no longer applies does nothing.

use std::fmt::{self, Debug, Display};

/// A name as a caller or an operator spells it.
pub type User = &'static str;
/// A rung of a site's ladder. Zero is no access.
pub type Level = usize;

pub const EVERYONE: User = "everyone@external";
/// Owns every model, which protects her access.
pub const OWNER: User = "alice";
/// Juju 4's own account for metrics.
pub const METRICS: User = "juju-metrics";
/// Has no account.
pub const STRANGER: User = "nobody";
pub const USERS: [User; 10] = [
    "bob",
    "carol",
    "Dave",
    "dave",
    "Eve@external",
    "eve@external",
    EVERYONE,
    OWNER,
    STRANGER,
    METRICS,
];

/// Seconds: longer than the longest pause between retries.
pub const BETWEEN_JOBS: u64 = 40;
/// Seconds: longer than `juju.settle` and any claim's `ttl`.
pub const AN_HOUR: u64 = 3600;

pub fn is_external(user: User) -> bool {
    user.contains('@')
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Controller {
    Prod,
    Edge,
}

impl Controller {
    pub const BOTH: [Self; 2] = [Self::Prod, Self::Edge];

    pub fn name(self) -> &'static str {
        ["prod", "edge"][self as usize]
    }

    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

/// A target, followed through migration and through being made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    Model,
    Offer,
    Cloud,
    Controller,
    EdgeModel,
    EdgeController,
}

impl Site {
    pub const ALL: [Self; 6] = [
        Self::Model,
        Self::Offer,
        Self::Cloud,
        Self::Controller,
        Self::EdgeModel,
        Self::EdgeController,
    ];

    pub fn ladder(self) -> &'static [&'static str] {
        match self {
            Self::Model | Self::EdgeModel => &["nothing", "read", "write", "admin"],
            Self::Offer => &["nothing", "read", "consume", "admin"],
            Self::Cloud => &["nothing", "add-model", "admin"],
            Self::Controller | Self::EdgeController => &["nothing", "login", "superuser"],
        }
    }

    pub fn rank(self, level: Option<&str>) -> Level {
        let position = |level| self.ladder().iter().position(|rung| *rung == level);
        level.map_or(0, |level| position(level).expect("a level of this site"))
    }

    pub fn top(self) -> Level {
        self.ladder().len() - 1
    }

    pub fn first_home(self) -> Controller {
        match self {
            Self::EdgeModel | Self::EdgeController => Controller::Edge,
            _ => Controller::Prod,
        }
    }

    /// The model that it is, or is in.
    pub fn model(self) -> Option<&'static str> {
        match self {
            Self::Model => Some("web"),
            Self::Offer => Some("db"),
            Self::EdgeModel => Some("api"),
            _ => None,
        }
    }

    pub fn is_controller(self) -> bool {
        matches!(self, Self::Controller | Self::EdgeController)
    }
}

#[derive(Clone, Debug)]
pub struct History {
    /// Of `prod` and `edge`.
    pub releases: [&'static str; 2],
    pub repair: bool,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Event(Event),
    Work(Work, Vec<Mishap>),
    /// The jobs run undisturbed, after which all that Juju allows must be done.
    Rest,
}

#[derive(Clone, Debug)]
pub enum Work {
    Request(Request),
    Jobs { after_seconds: u64 },
    Scan,
}

/// What happens to Juju behind the gateway's back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    SetByHand(Site, User, Level),
    Disable(Controller, User),
    Enable(Controller, User),
    Remove(Controller, User),
    AddAgain(Controller, User),
    Destroy(Site),
    MakeAgain(Site),
    BeginMigration(Site),
    FinishMigration(Site),
    Migrate(Site),
    Down(Controller),
    Up(Controller),
    StickRaises(Site),
    FreeRaises,
    CutOfferList(User),
    MendOfferList,
    Relate(User),
    /// The oldest call that was held back arrives.
    LateArrival,
}

#[derive(Clone, Copy, Debug)]
pub struct Mishap {
    pub at: Moment,
    pub trouble: Trouble,
}

/// Just before a call of one step is applied. Reads and writes are each counted from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Read(usize),
    Write(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    Event(Event),
    Crash,
    HangUpBefore,
    HangUpAfter,
    HangUpAfterOneItem,
    HangUpAndHold,
    FailCall(Complaint),
    FailItem(Complaint),
    FailCallOnceStored(Complaint),
    FailItemOnceStored(Complaint),
    StoreInstead(Level),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Complaint {
    Uncoded,
    TryAgain,
    SomethingElseNotFound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    Portal,
    Script,
    Ops,
    Sre,
}

impl Caller {
    pub const ALL: [Self; 4] = [Self::Portal, Self::Script, Self::Ops, Self::Sre];

    pub fn subject(self) -> &'static str {
        ["portal", "script", "ops", "sre"][self as usize]
    }

    pub fn is_admin(self) -> bool {
        matches!(self, Self::Ops | Self::Sre)
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub caller: Caller,
    pub route: Route,
    pub options: Vec<RequestOption>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestOption {
    Import,
    TakeOver,
    Consent,
    DryRun,
    /// Names a target where the ledger last listed it, which a migration may have overtaken.
    ListedAddress,
}

#[derive(Clone, Debug)]
pub enum Route {
    PostGrant(Wish),
    PutGrant(Wish),
    /// From the named set.
    Release(Site, User, &'static str),
    Revoke(Site, User),
    Abandon(Site, User),
    /// What to grant, and what to release.
    Changes(Vec<Wish>, Vec<(Site, User)>),
    PutPolicy(Site, Vec<Wish>),
    PutExclusivePolicy(Site, Vec<Wish>),
    DeletePolicy(Site),
    Import(Site),
    Reconcile(Site),
    PutUserGrants(User, Vec<Wish>),
    Offboard(User),
    LiftBlock(User),
}

#[derive(Clone, Copy)]
pub struct Wish {
    pub site: Site,
    pub user: User,
    pub level: Level,
    pub is_timed: bool,
}

impl Request {
    pub fn has(&self, option: RequestOption) -> bool {
        self.options.contains(&option)
    }

    pub fn wishes(&self) -> &[Wish] {
        match &self.route {
            Route::PostGrant(wish) | Route::PutGrant(wish) => std::slice::from_ref(wish),
            Route::Changes(wishes, _)
            | Route::PutPolicy(_, wishes)
            | Route::PutExclusivePolicy(_, wishes)
            | Route::PutUserGrants(_, wishes) => wishes,
            _ => &[],
        }
    }

    /// The set of claims that it writes to.
    pub fn set(&self) -> &'static str {
        match self.route {
            Route::Release(_, _, set) => set,
            Route::PutPolicy(..)
            | Route::PutExclusivePolicy(..)
            | Route::DeletePolicy(_)
            | Route::Import(_) => "policy",
            Route::PutUserGrants(..) => "user",
            _ => "default",
        }
    }
}

/// The name of an enum's variant, without its fields.
pub fn variant(value: &impl Debug) -> String {
    let text = format!("{value:?}");
    text.split(['(', ' ']).next().unwrap().to_owned()
}

impl Debug for Wish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (level, timed) = (self.site.ladder()[self.level], self.is_timed);
        let term = if timed { " for a while" } else { "" };
        write!(f, "{level} on {:?} for {}{term}", self.site, self.user)
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (work, mishaps) = match self {
            Self::Rest => return f.write_str("Rest"),
            Self::Event(event) => return write!(f, "{event:?}"),
            Self::Work(work, mishaps) => (work, mishaps),
        };
        match work {
            Work::Request(request) => {
                write!(f, "{}: {:?}", request.caller.subject(), request.route)?;
                let mut options = request.options.iter();
                options.try_for_each(|option| write!(f, " +{option:?}"))?;
            }
            work => write!(f, "{work:?}")?,
        }
        let mut mishaps = mishaps.iter();
        mishaps.try_for_each(|Mishap { at, trouble }| write!(f, ", at {at:?} {trouble:?}"))
    }
}
