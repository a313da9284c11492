//! The types that one query parameter can have.

use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::openapi::schema::{KnownFormat, ObjectBuilder, SchemaFormat, Type};
use uuid::Uuid;

use super::query::{Field, Sent, parameter, schema_of};
use crate::access::requests::RequestState;
use crate::access::{
    ControllerName, Error, Kind, SetName, State, TargetId, Text, Time, UserName, free_text, listing,
};
use crate::api::time::parse_query_time;

/// What an optional parameter can hold.
pub(in crate::api) trait Value: Sized {
    fn from_text(text: &str) -> Result<Self, Error>;

    fn schema() -> ObjectBuilder {
        schema_of(Type::String)
    }
}

impl<T: Value> Field for Option<T> {
    fn read(name: &str, sent: &Sent) -> Result<Self, Error> {
        sent.get(name, T::from_text)
    }

    fn describe(name: &str, description: &str) -> Vec<Parameter> {
        vec![parameter(
            ParameterIn::Query,
            name,
            description,
            T::schema(),
        )]
    }
}

/// A flag, which is off if it is left out.
impl Field for bool {
    fn read(name: &str, sent: &Sent) -> Result<Self, Error> {
        let flag = sent.get(name, |text| match text.to_ascii_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(Error::invalid(format!(
                "Write {name}=true or {name}=false."
            ))),
        });
        Ok(flag?.unwrap_or_default())
    }

    fn describe(name: &str, description: &str) -> Vec<Parameter> {
        vec![parameter(
            ParameterIn::Query,
            name,
            description,
            schema_of(Type::Boolean),
        )]
    }
}

/// Free text, which counts as left out if it is empty.
#[derive(Clone, Default)]
pub(in crate::api) struct Remark(pub Option<Text>);

impl Field for Remark {
    fn read(name: &str, sent: &Sent) -> Result<Self, Error> {
        Ok(Self(sent.get(name, free_text)?.flatten()))
    }

    fn describe(name: &str, description: &str) -> Vec<Parameter> {
        Option::<Text>::describe(name, description)
    }
}

/// Free text that picks something. An unset shell variable must not widen a filter.
impl Value for Text {
    fn from_text(text: &str) -> Result<Self, Error> {
        free_text(text)?.ok_or_else(|| Error::invalid("It is empty."))
    }
}

impl Value for Time {
    fn from_text(text: &str) -> Result<Self, Error> {
        parse_query_time(text)
    }

    fn schema() -> ObjectBuilder {
        schema_of(Type::String).format(Some(SchemaFormat::KnownFormat(KnownFormat::DateTime)))
    }
}

impl Value for Uuid {
    fn from_text(text: &str) -> Result<Self, Error> {
        Self::try_parse(text).map_err(|_| Error::invalid(format!("{text:?} is not a UUID.")))
    }
}

impl Value for State {
    fn from_text(text: &str) -> Result<Self, Error> {
        Self::named(text)
            .ok_or_else(|| Error::invalid(format!("Use one of: {}.", listing(Self::ALL))))
    }
}

impl Value for RequestState {
    fn from_text(text: &str) -> Result<Self, Error> {
        Self::named(text)
            .ok_or_else(|| Error::invalid(format!("Use one of: {}.", listing(Self::ALL))))
    }
}

macro_rules! parsed_by_their_own_rules {
    ($($name:ty),+) => {$(
        impl Value for $name {
            fn from_text(text: &str) -> Result<Self, Error> {
                Self::parse(text)
            }
        }
    )+};
}

parsed_by_their_own_rules!(ControllerName, Kind, SetName, TargetId, UserName);
