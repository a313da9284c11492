//! The parameters in a route's path.

use utoipa::IntoParams;
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::openapi::schema::Type;

use super::query::{parameter, schema_of};
use crate::access::teams::GroupName;
use crate::access::{Code, Error, GrantId, SetName, TargetId, UserName};

pub(in crate::api) trait Path: Sized {
    /// `segments` are the path's variable parts, in order.
    fn parse<'a>(segments: impl Iterator<Item = &'a str>) -> Result<Self, Error>;

    /// The user whom it names, and to whom a token's `users` limit must reach.
    fn user(&self) -> Option<&UserName> {
        None
    }
}

/// A path with no variable part.
impl Path for () {
    fn parse<'a>(_: impl Iterator<Item = &'a str>) -> Result<Self, Error> {
        Ok(())
    }
}

/// A field's name is the parameter's, its comment is the description, and its value an example.
macro_rules! paths {
    ($(struct $name:ident { $(#[doc = $description:literal] $field:ident: $type:ty = $example:literal,)+ } $(naming $($user:ident).+;)?)+) => {$(
        pub(in crate::api) struct $name {
            $(#[doc = $description] pub $field: $type,)+
        }

        impl Path for $name {
            fn parse<'a>(mut segments: impl Iterator<Item = &'a str>) -> Result<Self, Error> {
                Ok(Self {$(
                    $field: <$type>::parse(segments.next().unwrap_or_default())
                        .map_err(|error| error.with_code(Code::MalformedId))?,
                )+})
            }

            $(fn user(&self) -> Option<&UserName> {
                Some(&self$(.$user)+)
            })?
        }

        impl IntoParams for $name {
            fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
                vec![$(parameter(
                    ParameterIn::Path,
                    stringify!($field),
                    $description.trim(),
                    schema_of(Type::String).examples([$example]),
                ),)+]
            }
        }
    )+};
}

paths! {
    struct GrantPath {
        /// A grant ID: a target ID, `~` and the user.
        id: GrantId = "model~prod~alice~web~bob",
    } naming id.user;
    struct TargetPath {
        /// A target ID.
        id: TargetId = "model~prod~alice~web",
    }
    struct UserPath {
        /// A Juju user: `name` or `name@domain`.
        user: UserName = "bob",
    } naming user;
    struct SetPath {
        /// A set's name.
        set: SetName = "web",
    }
    struct GroupPath {
        /// A group's name. That of a directory's group starts with `scim:`.
        group: GroupName = "web-team",
    }
    struct MemberPath {
        /// A group's name.
        group: GroupName = "web-team",
        /// A Juju user: `name` or `name@domain`.
        user: UserName = "bob",
    } naming user;
    struct RequestPath {
        /// A request's ID.
        id: SetName = "01900000-0000-7000-8000-000000000000",
    }
    struct ActorPath {
        /// `ISSUER:SUBJECT`, as the audit trail shows it.
        actor: Unchecked = "local:leaked",
    }
}

/// Text that only its route can judge.
pub(in crate::api) struct Unchecked(pub String);

impl Unchecked {
    fn parse(text: &str) -> Result<Self, Error> {
        Ok(Self(text.into()))
    }
}
