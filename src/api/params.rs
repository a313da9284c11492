//! Parameters: how each is described in the spec, and reading them from a query string.
//!
//! The spec is also the list of what a route accepts. Anything else is refused by name.

use std::collections::HashMap;

use utoipa::IntoParams;
use utoipa::openapi::Required;
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::schema::{KnownFormat, ObjectBuilder, SchemaFormat, Type};

use crate::access::{Code, Error, Time, free_text, listing};

const DEFAULT_PAGE: usize = 100;
pub(super) const LARGEST_PAGE: usize = 1000;

pub(super) struct Params(HashMap<String, String>);

pub(super) fn malformed(name: &str, error: Error) -> Error {
    error.at(name).with_code(Code::MalformedRequest)
}

impl Params {
    pub fn parse(query: &str, accepted: &[String]) -> Result<Self, Error> {
        let mut values = HashMap::new();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            let complaint = if !accepted.iter().any(|known| *known == name) {
                match accepted {
                    [] => "This route takes no query parameters.".to_owned(),
                    _ => format!(
                        "This route has no such parameter, only: {}.",
                        listing(accepted)
                    ),
                }
            } else if values
                .insert(name.to_string(), value.into_owned())
                .is_some()
            {
                "Give this parameter once.".to_owned()
            } else {
                continue;
            };
            return Err(malformed(&name, Error::invalid(complaint)));
        }
        Ok(Self(values))
    }

    pub fn get<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let value = self.0.get(name).map(|text| parse(text.trim()));
        value.transpose().map_err(|error| malformed(name, error))
    }

    pub fn flag(&self, name: &str) -> Result<bool, Error> {
        let flag = self.get(name, |text| match text.to_ascii_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(Error::invalid(format!(
                "Write {name}=true or {name}=false."
            ))),
        });
        Ok(flag?.unwrap_or_default())
    }

    /// Free text, which counts as left out if it is empty.
    pub fn remark(&self, name: &str) -> Result<Option<String>, Error> {
        Ok(self.get(name, free_text)?.flatten())
    }

    /// Free text that picks something. An unset shell variable must not widen a filter.
    pub fn name(&self, name: &str) -> Result<Option<String>, Error> {
        self.get(name, |text| {
            free_text(text)?.ok_or_else(|| Error::invalid("It is empty."))
        })
    }

    pub fn limit(&self) -> Result<usize, Error> {
        let limit = self.get("limit", |text| {
            let limit = text
                .parse()
                .ok()
                .filter(|limit| (1..=LARGEST_PAGE).contains(limit));
            limit.ok_or_else(|| Error::invalid(format!("Use a number from 1 to {LARGEST_PAGE}.")))
        });
        Ok(limit?.unwrap_or(DEFAULT_PAGE))
    }

    pub fn cursor<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>, Error> {
        let wrong = || Error::invalid("Send the `next_cursor` of this list's previous page.");
        let cursor = self.get("cursor", |text| match text {
            "" => Ok(None),
            text => parse(text).map(Some).ok_or_else(wrong),
        });
        Ok(cursor?.flatten())
    }
}

pub(super) fn parse_time(text: &str) -> Result<Time, Error> {
    use chrono::{Datelike, SubsecRound};
    let time = chrono::DateTime::parse_from_rfc3339(text.trim()).ok();
    let time = time.map(|time| time.to_utc().trunc_subsecs(3));
    time.filter(|time| (0..=9999).contains(&time.year())).ok_or_else(|| {
        Error::invalid(format!(
            "{text:?} is not an RFC 3339 time, such as 2030-01-31T17:00:00Z. In a query string, \
             write + as %2B."
        ))
    })
}

#[derive(Clone, Copy)]
enum Form {
    Segment(&'static str),
    Header,
    Text,
    Flag,
    Time,
    Limit,
}

fn describe(name: &str, form: Form, description: &str) -> Parameter {
    let of = |kind| ObjectBuilder::new().schema_type(kind);
    let schema = match form {
        Form::Segment(example) => of(Type::String).examples([example]),
        Form::Header | Form::Text => of(Type::String),
        Form::Flag => of(Type::Boolean),
        Form::Time => {
            of(Type::String).format(Some(SchemaFormat::KnownFormat(KnownFormat::DateTime)))
        }
        Form::Limit => of(Type::Integer)
            .minimum(Some(1))
            .maximum(Some(LARGEST_PAGE)),
    };
    let (place, required) = match form {
        Form::Segment(_) => (ParameterIn::Path, Required::True),
        Form::Header => (ParameterIn::Header, Required::False),
        _ => (ParameterIn::Query, Required::False),
    };
    ParameterBuilder::new()
        .name(name)
        .parameter_in(place)
        .required(required)
        .description(Some(description))
        .schema(Some(schema))
        .build()
}

macro_rules! parameters {
    ($($group:ident { $($name:literal: $form:expr, $description:literal;)+ })+) => {$(
        pub(super) struct $group;

        impl IntoParams for $group {
            fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
                use Form::*;
                vec![$(describe($name, $form, $description),)+]
            }
        }
    )+};
}

parameters! {
    GrantPath {
        "id": Segment("model~prod~alice~web~bob"), "A grant ID: a target ID, `~` and the user.";
    }
    TargetPath {
        "id": Segment("model~prod~alice~web"), "A target ID.";
    }
    UserPath {
        "user": Segment("bob"), "A Juju user: `name` or `name@domain`.";
    }
    Holding {
        "set": Text, "Which of the manager's sets of claims. The default is `policy` on policies and \
            import, `user` on a user's grants, and `default` elsewhere.";
        "manager": Text, "Act as this manager. Takes the admin role.";
    }
    Writing {
        "dry_run": Flag, "Answer with the plan, and change nothing.";
        "on_behalf_of": Text, "The person behind a portal, for the audit trail.";
        "allow_lockout": Flag, "Go ahead even if a model is left with no admin.";
        "allow_suspend": Flag, "Go ahead even if Juju will suspend a user's relations to an offer.";
    }
    Claiming {
        "import": Flag, "Take over the users' outside access, so that it can be lowered. Takes the admin role.";
        "take_over": Flag, "With an exclusive policy, end other managers' claims. Takes the admin role.";
    }
    Reason {
        "reason": Text, "Why, for the audit trail.";
    }
    Conditional {
        "If-Match": Header, "An ETag from an earlier answer. 412 if the set's claims have changed since.";
    }
    Paging {
        "cursor": Text, "The `next_cursor` of the previous page.";
        "limit": Limit, "Items in a page. The default is 100.";
    }
    RecordFilters {
        "user": Text, "Only this user.";
        "target_id": Text, "Only this target.";
        "manager": Text, "Only this manager.";
    }
    GrantFilters {
        "set": Text, "Only this set.";
        "kind": Text, "Only `model`, `offer`, `cloud` or `controller`.";
        "state": Text, "Only grants in this state.";
    }
    AuditFilters {
        "request_id": Text, "Only what this request did.";
        "since": Time, "Only records at or after this time.";
        "until": Time, "Only records before this time.";
    }
    TargetFilters {
        "kind": Text, "Only `model`, `offer`, `cloud` or `controller`.";
        "controller": Text, "Only this controller.";
        "owner": Text, "Only this owner's models and offers.";
        "name": Text, "Only targets whose ID ends in this name.";
        "uuid": Text, "Only the target with this UUID.";
    }
}
