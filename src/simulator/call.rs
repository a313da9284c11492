//! A call, and what a test can make go wrong with it.

use serde_json::Value;

use super::wire::Error;

/// A request as it arrived, except that passwords are blanked.
#[derive(Clone, Debug)]
pub struct Call {
    pub facade: String,
    pub version: u32,
    pub method: String,
    pub params: Value,
}

impl Call {
    pub fn is_write(&self) -> bool {
        self.method.starts_with("Modify")
            || matches!(&*self.method, "AddRelation" | "RemoveRelation")
    }

    pub fn is_login(&self) -> bool {
        self.facade == "Admin" && self.method.starts_with("Login")
    }

    pub fn is_ping(&self) -> bool {
        self.facade == "Pinger" && self.method == "Ping"
    }

    /// Whether this is `UserInfo` with no names, which lists every user.
    pub fn lists_everyone(&self) -> bool {
        self.method == "UserInfo" && self.items() == 0
    }

    /// The length of the request's bulk array, if it has one.
    pub fn items(&self) -> usize {
        ["changes", "entities", "offer-urls", "Filters", "tuples"]
            .into_iter()
            .find_map(|key| self.params[key].as_array())
            .map_or(0, Vec::len)
    }

    pub(super) fn without_password(&self) -> Self {
        let mut call = self.clone();
        for field in ["credentials", "client-secret"] {
            if let Some(password) = call.params.get_mut(field) {
                *password = "".into();
            }
        }
        let users = call.params.get_mut("users").and_then(Value::as_array_mut);
        for password in users
            .into_iter()
            .flatten()
            .filter_map(|user| user.get_mut("password"))
        {
            *password = "".into();
        }
        call
    }
}

#[derive(Clone, Debug)]
pub enum Fault {
    None,
    /// Fails the whole call, with nothing applied.
    Fail {
        message: String,
        code: String,
    },
    /// Fails these items of a bulk call and applies the others. On JAAS it fails the call, at the
    /// first hundred tuples that have one of them.
    RefuseItems {
        indexes: Vec<usize>,
        message: String,
        code: String,
    },
    /// Applies the call, then fails it whole.
    FailAfter {
        message: String,
        code: String,
    },
    /// Applies every item, yet answers an error for these.
    RefuseItemsAfter {
        indexes: Vec<usize>,
        message: String,
        code: String,
    },
    /// Answers success for this item of a change, but stores this level for its user.
    StoreInstead {
        index: usize,
        level: Option<String>,
    },
    HangUpBefore,
    HangUpAfter,
    /// Applies this many items, then hangs up.
    HangUpAfterItems(usize),
    /// Neither applies nor answers until released.
    Hold,
    /// A late arrival: hangs up, and applies the call once released.
    HangUpAndHold,
    /// Applies the call and never answers.
    ApplyAndStall,
}

impl Fault {
    pub(super) fn refusal(&self, index: usize) -> Option<Error> {
        match self {
            Self::RefuseItems {
                indexes,
                message,
                code,
            }
            | Self::RefuseItemsAfter {
                indexes,
                message,
                code,
            } if indexes.contains(&index) => Some(Error::coded(message, code)),
            _ => None,
        }
    }
}
