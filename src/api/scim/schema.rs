//! The attributes that the gateway keeps, and bringing what a directory sends into their form.

use serde_json::{Value, json};

use super::error::Refusal;
use super::wire::{BASE, Object, field};
use crate::access::teams::Group;
use crate::access::{Text, Time, free_text};

/// Of an attribute that is kept only to be shown again.
const MOST_EMAILS: usize = 32;

pub(super) struct Schema {
    pub id: &'static str,
    pub name: &'static str,
    pub endpoint: &'static str,
    pub attributes: &'static [Attribute],
}

#[derive(Clone, Copy)]
pub(super) struct Attribute {
    pub name: &'static str,
    pub form: Form,
    /// Whether it is the resource's name, which is required and unique.
    pub is_name: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Form {
    Text,
    /// Text in which letter case counts.
    Exact,
    Flag,
    Moment,
    Parts(&'static [Attribute]),
    List(&'static [Attribute]),
}

const fn attribute(name: &'static str, form: Form) -> Attribute {
    Attribute {
        name,
        form,
        is_name: false,
    }
}

const fn name(name: &'static str) -> Attribute {
    Attribute {
        is_name: true,
        ..attribute(name, Form::Text)
    }
}

const EXTERNAL_ID: Attribute = attribute("externalId", Form::Exact);

/// Those that every resource has, and that no directory sets.
pub(super) const READ_ONLY: &[Attribute] = &[
    attribute("id", Form::Exact),
    attribute(
        "meta",
        Form::Parts(&[
            attribute("resourceType", Form::Exact),
            attribute("created", Form::Moment),
            attribute("lastModified", Form::Moment),
        ]),
    ),
];

pub(super) const USER: Schema = Schema {
    id: "urn:ietf:params:scim:schemas:core:2.0:User",
    name: "User",
    endpoint: "/Users",
    attributes: &[
        EXTERNAL_ID,
        name("userName"),
        attribute("active", Form::Flag),
        attribute("displayName", Form::Text),
        attribute(
            "name",
            Form::Parts(&[
                attribute("formatted", Form::Text),
                attribute("givenName", Form::Text),
                attribute("familyName", Form::Text),
            ]),
        ),
        attribute(
            "emails",
            Form::List(&[
                attribute("value", Form::Text),
                attribute("type", Form::Text),
                attribute("primary", Form::Flag),
            ]),
        ),
    ],
};

pub(super) const GROUP: Schema = Schema {
    id: "urn:ietf:params:scim:schemas:core:2.0:Group",
    name: "Group",
    endpoint: "/Groups",
    attributes: &[
        EXTERNAL_ID,
        name("displayName"),
        attribute("members", Form::List(&[attribute("value", Form::Exact)])),
    ],
};

pub(super) fn find<'a>(attributes: &'a [Attribute], name: &str) -> Option<&'a Attribute> {
    attributes
        .iter()
        .find(|one| one.name.eq_ignore_ascii_case(name))
}

pub(super) fn text(resource: &Object, name: &str) -> Option<Text> {
    resource.get(name)?.as_str().map(Into::into)
}

impl Schema {
    /// `None` if the URI is that of an extension.
    pub fn attribute(&self, uri: Option<&str>, name: &str) -> Option<&'static Attribute> {
        let found = find(self.attributes, name).or(find(READ_ONLY, name));
        found.filter(|_| uri.is_none_or(|uri| uri.eq_ignore_ascii_case(self.id)))
    }

    /// The attributes that it keeps, under their own spellings.
    pub fn clean(&self, sent: &Object) -> Result<Object, Refusal> {
        clean_parts(self.attributes, sent)
    }

    /// That of a resource which is about to be stored.
    pub fn require_name(&self, resource: &Object) -> Result<Text, Refusal> {
        let name = self
            .attributes
            .iter()
            .find(|one| one.is_name)
            .map_or("", |one| one.name);
        text(resource, name)
            .ok_or_else(|| Refusal::invalid_value(format!("`{name}`: It is required.")))
    }

    pub fn location(&self, id: &str) -> String {
        format!("{BASE}{}/{id}", self.endpoint)
    }

    /// Adds what the gateway says of a resource to what the directory has.
    pub fn complete(
        &self,
        mut resource: Object,
        id: &str,
        (created, changed): (Time, Time),
    ) -> Object {
        let meta = json!({
            "resourceType": self.name,
            "created": created,
            "lastModified": changed,
            "location": self.location(id),
        });
        let own = [
            ("schemas", json!([self.id])),
            ("id", id.into()),
            ("meta", meta),
        ];
        resource.extend(own.map(|(name, value)| (name.into(), value)));
        resource.retain(|_, value| !value.is_null());
        resource
    }
}

fn clean_parts(attributes: &[Attribute], sent: &Object) -> Result<Object, Refusal> {
    let mut parts = Object::new();
    for attribute in attributes {
        let value = attribute.clean(field(sent, attribute.name).unwrap_or(&Value::Null))?;
        parts.extend(value.map(|value| (attribute.name.into(), value)));
    }
    Ok(parts)
}

impl Attribute {
    pub fn parts(&self) -> &'static [Attribute] {
        match self.form {
            Form::Parts(parts) | Form::List(parts) => parts,
            Form::Text | Form::Exact | Form::Flag | Form::Moment => &[],
        }
    }

    pub fn require_few(&self, items: usize) -> Result<(), Refusal> {
        match self.name {
            "members" => Ok(Group::require_few(items)?),
            _ if items <= MOST_EMAILS => Ok(()),
            _ => Err(self.refusal(&format!("at most {MOST_EMAILS}"))),
        }
    }

    fn refusal(&self, expected: &str) -> Refusal {
        Refusal::invalid_value(format!("`{}`: Give {expected}.", self.name))
    }

    /// `None` for no value. It takes the looser forms that Entra ID sends: `"False"` for a flag, and
    /// `[{"value": ...}]` for a single value.
    pub fn clean(&self, sent: &Value) -> Result<Option<Value>, Refusal> {
        match (self.form, sent) {
            (_, Value::Null) => Ok(None),
            (Form::List(_), Value::Array(items)) => {
                self.require_few(items.len())?;
                let items = items
                    .iter()
                    .map(|item| self.clean_item(item).map(Value::Object));
                Ok(Some(items.collect::<Result<_, _>>()?))
            }
            (Form::List(_), item) => Ok(Some(json!([self.clean_item(item)?]))),
            (Form::Parts(parts), Value::Object(sent)) => Ok(Some(clean_parts(parts, sent)?.into())),
            (Form::Parts(_), _) => Err(self.refusal("an object")),
            (_, Value::Array(items)) if items.len() == 1 => {
                let wrapped = items.first().map(|only| only.get("value").unwrap_or(only));
                self.clean(wrapped.unwrap_or(&Value::Null))
            }
            (Form::Flag, Value::Bool(_)) => Ok(Some(sent.clone())),
            (Form::Flag, _) => {
                let flag = sent
                    .as_str()
                    .and_then(|text| text.trim().to_lowercase().parse::<bool>().ok());
                flag.map(|flag| Some(flag.into()))
                    .ok_or_else(|| self.refusal("true or false"))
            }
            (_, Value::String(text)) => {
                let text = free_text(text).map_err(|error| error.at(self.name))?;
                Ok(text.map(|text| Value::from(&*text)))
            }
            _ => Err(self.refusal("a string")),
        }
    }

    /// One item of a list. A bare value stands for `{"value": ...}`.
    pub fn clean_item(&self, sent: &Value) -> Result<Object, Refusal> {
        let item = match sent {
            Value::Object(sent) => clean_parts(self.parts(), sent)?,
            bare => clean_parts(
                self.parts(),
                &Object::from_iter([("value".into(), bare.clone())]),
            )?,
        };
        // An item that is only its value must not be passed over: it may be a member to remove.
        match item.is_empty() && self.parts().len() == 1 {
            true => Err(self.refusal("a `value` in each item")),
            false => Ok(item),
        }
    }
}
