//! The queries that the routes about claims share.

use utoipa::IntoParams;
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::openapi::schema::Type;

use super::query::{parameter, query, schema_of};
use super::values::Remark;
use crate::access::{SetName, Text};

query! {
    /// Whose claims a call is about.
    #[derive(Clone, Default)]
    pub(in crate::api) struct Holding {
        /// Which of the manager's sets of claims. The default is `policy` on policies and
        /// import, `user` on a user's grants, and `default` elsewhere.
        set: Option<SetName>,
        /// Act as this manager. Takes the admin role.
        manager: Option<Text>,
    }
}

query! {
    /// What every write takes.
    #[derive(Clone, Default)]
    pub(in crate::api) struct Writing {
        /// Answer with the plan, and change nothing.
        dry_run: bool,
        /// The person behind a portal, for the audit trail.
        on_behalf_of: Remark,
        /// Go ahead even if a model is left with no admin.
        allow_lockout: bool,
        /// Go ahead even if Juju will suspend a user's relations to an offer.
        allow_suspend: bool,
    }
}

query! {
    /// A write that makes claims. Their reasons are in its body.
    pub(in crate::api) struct Claiming {
        holding: Holding,
        writing: Writing,
        /// Take over the users' outside access, so that it can be lowered. Takes the admin role.
        import: bool,
        /// With an exclusive policy, end other managers' claims. Takes the admin role.
        take_over: bool,
    }
}

query! {
    /// A write to one set that has no body.
    pub(in crate::api) struct Bodiless {
        holding: Holding,
        writing: Writing,
        /// Why, for the audit trail.
        reason: Remark,
    }
}

query! {
    /// An admin's write, which is about no one set.
    pub(in crate::api) struct Administering {
        writing: Writing,
        /// Why, for the audit trail.
        reason: Remark,
    }
}

query! {
    /// A write that takes no consent.
    pub(in crate::api) struct Recording {
        /// Answer with the plan, and change nothing.
        dry_run: bool,
        /// The person behind a portal, for the audit trail.
        on_behalf_of: Remark,
        /// Why, for the audit trail.
        reason: Remark,
    }
}

/// All that any write's query can say. What a route does not take has its default.
#[derive(Default)]
pub(in crate::api) struct WriteParts {
    pub holding: Holding,
    pub writing: Writing,
    pub import: bool,
    pub take_over: bool,
    pub reason: Remark,
}

pub(in crate::api) trait WriteQuery {
    fn parts(&self) -> WriteParts;
}

impl WriteQuery for Claiming {
    fn parts(&self) -> WriteParts {
        WriteParts {
            holding: self.holding.clone(),
            writing: self.writing.clone(),
            import: self.import,
            take_over: self.take_over,
            ..WriteParts::default()
        }
    }
}

impl WriteQuery for Bodiless {
    fn parts(&self) -> WriteParts {
        WriteParts {
            holding: self.holding.clone(),
            writing: self.writing.clone(),
            reason: self.reason.clone(),
            ..WriteParts::default()
        }
    }
}

impl WriteQuery for Recording {
    fn parts(&self) -> WriteParts {
        WriteParts {
            writing: Writing {
                dry_run: self.dry_run,
                on_behalf_of: self.on_behalf_of.clone(),
                ..Writing::default()
            },
            reason: self.reason.clone(),
            ..WriteParts::default()
        }
    }
}

impl WriteQuery for Administering {
    fn parts(&self) -> WriteParts {
        WriteParts {
            writing: self.writing.clone(),
            reason: self.reason.clone(),
            ..WriteParts::default()
        }
    }
}

/// Marks the writes whose resource has an ETag. It is only for the spec: every write reads the
/// headers, so that none goes ahead in spite of them.
pub(in crate::api) struct Conditional;

impl IntoParams for Conditional {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        vec![
            header(
                "If-Match",
                "An ETag from an earlier answer. 412 if the set's claims have changed since.",
            ),
            header(
                "If-None-Match",
                "With `*`, 412 if the set has a claim here already. With an ETag, 412 unless its claims have changed.",
            ),
        ]
    }
}

/// Marks the reads that have an ETag, for the spec.
pub(in crate::api) struct Revalidating;

impl IntoParams for Revalidating {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let description =
            "An ETag from an earlier answer. 304 if nothing but `observed_at` has changed since.";
        vec![header("If-None-Match", description)]
    }
}

fn header(name: &str, description: &str) -> Parameter {
    parameter(
        ParameterIn::Header,
        name,
        description,
        schema_of(Type::String),
    )
}
