//! Reading a query string into a struct. A parameter that is not among its fields is refused by name.

use std::collections::HashMap;

use utoipa::openapi::Required;
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::schema::{ObjectBuilder, Type};

use crate::access::{Code, Error, Time, listing};

/// A field of a query struct: one parameter, or a group of them, which ignores the field's name.
pub(in crate::api) trait Field: Sized {
    fn read(name: &str, sent: &Sent) -> Result<Self, Error>;

    fn describe(name: &str, description: &str) -> Vec<Parameter>;

    fn add_names(name: &'static str, names: &mut Vec<&'static str>) {
        names.push(name);
    }
}

/// All that a route takes in its query string.
pub(in crate::api) trait Query: Sized {
    fn parse(query: &str, now: Time) -> Result<Self, Error>;
}

/// A route that takes no parameter.
impl Field for () {
    fn read(_: &str, _: &Sent) -> Result<Self, Error> {
        Ok(())
    }

    fn describe(_: &str, _: &str) -> Vec<Parameter> {
        Vec::new()
    }

    fn add_names(_: &'static str, _: &mut Vec<&'static str>) {}
}

impl<T: Field> Query for T {
    fn parse(query: &str, now: Time) -> Result<Self, Error> {
        let mut accepted = Vec::new();
        Self::add_names("", &mut accepted);
        Self::read("", &Sent::parse(query, &accepted, now)?)
    }
}

/// Declares a [`Query`]. A field's name is the parameter's, and its comment is the description.
macro_rules! query {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident {
        $($(#[doc = $line:literal])* $field:ident: $type:ty,)+
    }) => {
        $(#[$meta])*
        $visibility struct $name {
            $($(#[doc = $line])* pub $field: $type,)+
        }

        const _: () = {
            use utoipa::openapi::path::{Parameter, ParameterIn};
            use $crate::api::params::query::{Field, Sent};

            impl Field for $name {
                fn read(_: &str, sent: &Sent) -> Result<Self, $crate::access::Error> {
                    Ok(Self { $($field: Field::read(stringify!($field), sent)?,)+ })
                }

                fn describe(_: &str, _: &str) -> Vec<Parameter> {
                    [$(<$type>::describe(stringify!($field), concat!($($line),*).trim()),)+].concat()
                }

                fn add_names(_: &'static str, names: &mut Vec<&'static str>) {
                    $(<$type>::add_names(stringify!($field), names);)+
                }
            }

            impl utoipa::IntoParams for $name {
                fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
                    Self::describe("", "")
                }
            }
        };
    };
}
pub(in crate::api) use query;

/// The text of each parameter in a query string.
pub(in crate::api) struct Sent {
    values: HashMap<String, String>,
    /// What durations count from.
    pub now: Time,
}

impl Sent {
    fn parse(query: &str, accepted: &[&str], now: Time) -> Result<Self, Error> {
        let mut values = HashMap::new();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            let complaint = if accepted.is_empty() {
                "This route has no parameters.".to_owned()
            } else if !accepted.contains(&&*name) {
                format!(
                    "This route has no such parameter, only: {}.",
                    listing(accepted)
                )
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
        Ok(Self { values, now })
    }

    pub(super) fn get<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let value = self.values.get(name).map(|text| parse(text.trim()));
        value.transpose().map_err(|error| malformed(name, error))
    }
}

fn malformed(name: &str, error: Error) -> Error {
    error.at(name).with_code(Code::MalformedRequest)
}

pub(super) fn schema_of(kind: Type) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(kind)
}

pub(super) fn parameter(
    place: ParameterIn,
    name: &str,
    description: &str,
    schema: ObjectBuilder,
) -> Parameter {
    let required = match place {
        ParameterIn::Path => Required::True,
        _ => Required::False,
    };
    ParameterBuilder::new()
        .name(name)
        .parameter_in(place)
        .required(required)
        .description(Some(description))
        .schema(Some(schema))
        .build()
}
