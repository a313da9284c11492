//! What Juju's errors mean. Few have a code of their own, so this is the one file that reads their
//! text. An error that is not named here proves nothing.

use crate::access::{Answer, Cause, Failure, Kind, Step, Target, UserName};
use crate::transport::Refusal;

const DENIED: &str = "unauthorized access";
const NOT_FOUND: &str = "not found";

impl Refusal {
    pub(super) fn is_denial(&self) -> bool {
        self.code == DENIED
    }

    /// The connection was made during an upgrade, and stays restricted (`apiserver/root.go`).
    pub(super) fn is_upgrade(&self) -> bool {
        self.code == "upgrade in progress" || self.message.contains("maintenance in progress")
    }

    pub(super) fn is_unsupported(&self) -> bool {
        self.code == "not implemented" || self.code == "incompatible client"
    }

    pub(super) fn is_from_jaas(&self) -> bool {
        self.message.contains("JIMM")
    }

    /// The caller was disabled, removed or lost `login`, while its connection lasted
    /// (`apiserver/stateauthenticator/delegator.go`).
    pub(super) fn locks_caller_out(&self) -> bool {
        self.message.contains("while obtaining controller user")
    }

    /// On 4, a caller with no grant on a model or cloud gets a hard error and no code.
    fn is_about_rights(&self) -> bool {
        self.is_denial() || self.locks_caller_out() || self.message.starts_with("checking entity")
    }

    /// Another model was removed while an offer call walked past it (`modelForName` in
    /// `applicationoffers/base.go`). It names that model by UUID, where a missing one is `owner/name`.
    pub(super) fn is_broken_walk(&self) -> bool {
        let message = &self.message;
        let names_uuid = message
            .split(['"', ' '])
            .any(|word| uuid::Uuid::try_parse(word).is_ok());
        let is_about_model = message.starts_with("model ") || message.contains(": model ");
        self.code == NOT_FOUND && is_about_model && names_uuid
    }

    /// Of `ListApplicationOffers`: this very model does not exist.
    pub(super) fn says_no_model(&self, owner: &str, model: &str) -> bool {
        let rest = self
            .message
            .strip_prefix(&format!("model \"{owner}/{model}\""));
        self.code == NOT_FOUND && matches!(rest, Some(" not found" | ": not found"))
    }

    /// Of `CloudInfo`: this very cloud does not exist.
    pub(super) fn says_no_cloud(&self, name: &str) -> bool {
        self.code == NOT_FOUND
            && self
                .message
                .ends_with(&format!("cloud \"{name}\" not found"))
    }

    /// Of `CloudInfo`: there is nobody whom the caller may be shown. On 4 it can also be
    /// `ReadAllUserAccessForTarget` in `domain/access/state/permission.go` that says so.
    pub(super) fn says_no_cloud_users(&self, name: &str) -> bool {
        self.is_denial()
            || self.message.starts_with("access not found for ")
            || self.message == format!("for cloud \"{name}\": permission not found")
    }

    /// Of `UserInfo` on 4.
    pub(super) fn says_no_user(&self) -> bool {
        self.code == "user not found"
    }

    /// Of `GetControllerAccess` before 4.
    pub(super) fn says_no_controller_access(&self, user: &UserName) -> bool {
        self.code == NOT_FOUND && self.message == format!("controller user \"{user}\" not found")
    }

    /// Of the same, where a removed user is `permanently deleted` (`state/user.go`).
    pub(super) fn says_never_a_user(&self, user: &UserName) -> bool {
        self.code == NOT_FOUND && self.message == format!("user \"{user}\" not found")
    }

    pub(super) fn says_removed(&self) -> bool {
        self.message.ends_with("is permanently deleted")
    }

    /// The message, without the UUID of another model, which a caller may have no right to learn.
    pub(super) fn wording(&self) -> String {
        match self.is_broken_walk() {
            true => "another model was removed during the call".into(),
            // It goes into the audit trail, where PostgreSQL cannot store a NUL.
            false => self.message.replace('\0', ""),
        }
    }

    /// Of `Modify*Access`, for one item.
    pub(super) fn into_answer(self, target: &Target, user: &UserName, step: Step) -> Answer {
        match step {
            Step::Raise(_) if self.message.contains("already has \"") => Answer::AlreadyHas,
            Step::Lower(_) | Step::Probe if self.says_nothing_held(target, user) => {
                Answer::HoldsNothing
            }
            _ => Answer::Failed(self.into_failure()),
        }
    }

    /// How a revoke fails before 4 when there is no grant (`state/useraccess.go`,
    /// `state/userpermission.go`). A removed user who still has one gets `permanently deleted`.
    fn says_nothing_held(&self, target: &Target, user: &UserName) -> bool {
        let (message, user) = (self.message.to_ascii_lowercase(), user.folded());
        let kind = target.kind();
        let no_permission =
            |object| format!("user permission for \"us#{user}\" on \"{object}\" not found");
        let endings = match kind {
            Kind::Offer => vec![no_permission(format!(
                "ao#{}",
                target.uuid().unwrap_or_default()
            ))],
            Kind::Cloud => vec![no_permission(format!(
                "cloud#{}",
                target.id.name().to_ascii_lowercase()
            ))],
            Kind::Model | Kind::Controller => ["does not exist", "not found"]
                .map(|lack| format!("{kind} user \"{user}\" {lack}"))
                .into(),
        };
        self.code == NOT_FOUND && endings.iter().any(|ending| message.ends_with(ending))
    }

    pub(super) fn into_failure(self) -> Failure {
        let message = &self.message;
        let is_passing = ["try again", "excessive contention"].contains(&self.code.as_str())
            || message.contains("migration in progress")
            || self.is_upgrade()
            || self.is_broken_walk();
        let names_no_user = self.says_removed()
            || message.contains("does not exist locally")
            || (message.contains("active users ") && message.ends_with("user not found"));
        let cause = match () {
            () if is_passing => Cause::Retryable,
            () if self.is_about_rights() => Cause::Rights,
            () if names_no_user => Cause::UnknownUser,
            // Juju 4 finds no enabled user of that name, and tries to make one.
            () if message.ends_with("user already exists") => Cause::DisabledUser,
            () => Cause::Other,
        };
        Failure::new(cause, self.wording())
    }
}
