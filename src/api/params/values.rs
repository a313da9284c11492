//! The types that one query parameter can have.

use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::openapi::schema::{ObjectBuilder, Type};
use uuid::Uuid;

use super::query::{Field, Sent, parameter, schema_of};
use crate::access::requests::RequestState;
use crate::access::{
    ControllerName, Error, Happening, Kind, Level, SetName, State, TargetId, Text, UserName,
    free_text, listing,
};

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

/// A filter that can ask for either answer.
impl Field for Option<bool> {
    fn read(name: &str, sent: &Sent) -> Result<Self, Error> {
        sent.get(name, |text| match text.to_ascii_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(Error::invalid(format!(
                "Write {name}=true or {name}=false."
            ))),
        })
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

/// A flag, which is off if it is left out.
impl Field for bool {
    fn read(name: &str, sent: &Sent) -> Result<Self, Error> {
        Ok(Option::read(name, sent)?.unwrap_or(false))
    }

    fn describe(name: &str, description: &str) -> Vec<Parameter> {
        Option::<Self>::describe(name, description)
    }
}

/// Which end of a list comes first.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::api) enum Order {
    Ascending,
    Descending,
}

impl Value for Order {
    fn from_text(text: &str) -> Result<Self, Error> {
        match text.to_ascii_lowercase().as_str() {
            "asc" => Ok(Self::Ascending),
            "desc" => Ok(Self::Descending),
            _ => Err(Error::invalid("Use one of: asc, desc.")),
        }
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

impl Value for Level {
    fn from_text(text: &str) -> Result<Self, Error> {
        Self::named(text)
            .ok_or_else(|| Error::invalid(format!("Use one of: {}.", listing(Self::ALL))))
    }
}

impl Value for Happening {
    fn from_text(text: &str) -> Result<Self, Error> {
        Self::named(text)
            .ok_or_else(|| Error::invalid(format!("Use one of: {}.", listing(Self::ALL))))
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
