//! Why a request was not carried out, in words that the caller can act on.

use super::{ControllerName, TargetId, UserName, spelled_enum};

spelled_enum! {
    Code {
        MalformedId = "malformed-id",
        MalformedRequest = "malformed-request",
        Unauthenticated = "unauthenticated",
        Forbidden = "forbidden",
        TargetNotFound = "target-not-found",
        GrantNotFound = "grant-not-found",
        NotClaimed = "not-claimed",
        SetNotFound = "set-not-found",
        GroupNotFound = "group-not-found",
        RequestNotFound = "request-not-found",
        NoRoute = "no-route",
        MethodNotAllowed = "method-not-allowed",
        RequestTimeout = "request-timeout",
        AmbiguousTarget = "ambiguous-target",
        ClaimExists = "claim-exists",
        ExclusiveConflict = "exclusive-conflict",
        Lockout = "lockout",
        RelationsInUse = "relations-in-use",
        UserBlocked = "user-blocked",
        NotStuck = "not-stuck",
        SetExists = "set-exists",
        SetDeclared = "set-declared",
        MassRemoval = "mass-removal",
        GroupProvisioned = "group-provisioned",
        RequestDecided = "request-decided",
        TooManyWaiting = "too-many-waiting",
        PreconditionFailed = "precondition-failed",
        TooLarge = "too-large",
        TooManyRequests = "too-many-requests",
        InvalidRequest = "invalid-request",
        UnknownController = "unknown-controller",
        UnknownUser = "unknown-user",
        UnknownGroup = "unknown-group",
        JujuRefused = "juju-refused",
        Internal = "internal",
        JujuRights = "juju-rights",
        JujuUnsupported = "juju-unsupported",
        JujuUnavailable = "juju-unavailable",
        LedgerUnavailable = "ledger-unavailable",
        IssuerUnavailable = "issuer-unavailable",
        /// Also what a change gets when its premises moved under it; it is then tried again.
        Busy = "busy",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub code: Code,
    pub detail: String,
    pub culprits: Vec<Culprit>,
    pub candidates: Vec<TargetId>,
    /// Nothing was stored, and resolving the names afresh may well succeed.
    pub stale: bool,
}

/// One of several items at fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Culprit {
    pub id: String,
    pub code: Code,
    pub detail: String,
}

impl Error {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        Self {
            code,
            detail: detail.into(),
            culprits: Vec::new(),
            candidates: Vec::new(),
            stale: false,
        }
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(Code::InvalidRequest, detail)
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(Code::Forbidden, detail)
    }

    pub fn target_not_found(target: impl std::fmt::Display) -> Self {
        Self::new(
            Code::TargetNotFound,
            format!("Juju has no {target}. GET /v1/targets lists what exists."),
        )
    }

    pub fn unknown_user(controller: &ControllerName, user: &UserName) -> Self {
        let detail = format!(
            "Controller {controller} has no user {user}. Check the spelling, add them with \
             `juju add-user`, or write an external user as NAME@DOMAIN."
        );
        Self::new(Code::UnknownUser, detail)
    }

    /// `blocked` is the user's name as it was offboarded.
    pub fn user_blocked(user: &UserName, blocked: &UserName) -> Self {
        let detail = format!(
            "{user} was offboarded and can be given nothing. An admin lifts that with DELETE /v1/users/{blocked}/offboard."
        );
        Self::new(Code::UserBlocked, detail)
    }

    pub fn stale() -> Self {
        Self {
            stale: true,
            ..Self::new(
                Code::Busy,
                "The targets or users of this request changed while it ran. Send it again.",
            )
        }
    }

    /// Takes its code from the first culprit. `Ok` if there is none.
    pub fn from_culprits(culprits: Vec<Culprit>) -> Result<(), Self> {
        let Some(first) = culprits.first() else {
            return Ok(());
        };
        let detail = match culprits.len() - 1 {
            0 => first.detail.clone(),
            more => format!("{} See `errors` for {more} more.", first.detail),
        };
        let error = Self::new(first.code, detail);
        Err(Self { culprits, ..error })
    }

    pub fn about(self, id: impl ToString) -> Culprit {
        Culprit {
            id: id.to_string(),
            code: self.code,
            detail: self.detail,
        }
    }

    /// Names the field or parameter that the error came from.
    pub fn at(mut self, field: &str) -> Self {
        self.detail = format!("`{field}`: {}", self.detail);
        self
    }

    /// Puts a list's item in front of the field that the error names.
    pub fn within(mut self, item: &str) -> Self {
        self.detail = format!("`{item}.{}", self.detail.trim_start_matches('`'));
        self
    }

    pub fn with_code(self, code: Code) -> Self {
        Self { code, ..self }
    }
}

/// Does something with each item of a field's list, and says which one an error is about.
pub fn each_at<T, U>(
    field: &str,
    items: &[T],
    mut work: impl FnMut(&T) -> Result<U, Error>,
) -> Result<Vec<U>, Error> {
    let items = items.iter().enumerate();
    let done = items
        .map(|(index, item)| work(item).map_err(|error| error.at(&format!("{field}[{index}]"))));
    done.collect()
}
