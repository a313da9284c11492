//! Reading and changing Juju by hand, behind the gateway's back.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use uuid::Uuid;

use super::bare::{Account, Connection, items, results, text};
use super::relations;
use super::target::{Model, Target};

pub struct Hand {
    connection: Connection,
    pub account: String,
    pub version: String,
    pub is_superuser: bool,
    pub is_jaas: bool,
}

fn entity(tag: String) -> Value {
    json!({"entities": [{"tag": tag}]})
}

impl Hand {
    pub async fn log_in(account: &Account) -> Result<Self> {
        let (connection, login) = Connection::open(account).await?;
        let identity = text(&login["user-info"]["identity"]);
        let name = identity.strip_prefix("user-").context("no identity")?;
        Ok(Self {
            connection,
            account: name.trim_end_matches("@local").to_owned(),
            version: text(&login["server-version"]).to_owned(),
            is_superuser: ["superuser", "administrator"]
                .contains(&text(&login["user-info"]["controller-access"])),
            is_jaas: account.is_jaas,
        })
    }

    pub fn is_before_4(&self) -> bool {
        self.version.starts_with("2.") || self.version.starts_with("3.")
    }

    /// The result of a bulk call of one item, or None if `absent` says so of its error.
    async fn one(
        &mut self,
        method: &str,
        params: Value,
        absent: impl Fn(&Value) -> bool,
    ) -> Result<Option<Value>> {
        let response = self.connection.call(method, params).await?;
        if absent(&response["results"][0]["error"]) {
            return Ok(None);
        }
        match results(&response).context(method.to_owned())?[..] {
            [item] => Ok(Some(item["result"].clone())),
            _ => bail!("{method} answered {response}"),
        }
    }

    async fn must(&mut self, method: &str, params: Value) -> Result<Value> {
        let result = self.one(method, params, |_| false).await?;
        Ok(result.unwrap_or_default())
    }

    /// Nobody learns the password, so nobody can use what the user is given.
    pub async fn add_user(&mut self, user: &str) -> Result<()> {
        let password = Uuid::new_v4().to_string();
        let user =
            json!({"username": user, "display-name": "Access gateway trial", "password": password});
        let params = json!({"users": [user]});
        self.must("UserManager.AddUser", params).await.map(drop)
    }

    /// `method` is `DisableUser`, `EnableUser` or `RemoveUser`.
    pub async fn manage(&mut self, method: &str, user: &str) -> Result<()> {
        let (method, params) = (
            format!("UserManager.{method}"),
            entity(format!("user-{user}")),
        );
        self.must(&method, params).await.map(drop)
    }

    /// Juju's record of a user, unless there is none or the user was removed.
    pub async fn user(&mut self, user: &str) -> Result<Option<Value>> {
        // Before 4, even a superuser is denied a user who does not exist.
        let unknown = match self.is_before_4() {
            true => "unauthorized access",
            false => "user not found",
        };
        let mut params = entity(format!("user-{user}"));
        params["include-disabled"] = true.into();
        let is_unknown = |error: &Value| error["code"] == unknown;
        self.one("UserManager.UserInfo", params, is_unknown).await
    }

    /// Gives the lowest level, unless the user has some level already.
    pub async fn admit(&mut self, target: &Target, user: &str) -> Result<()> {
        match self.level(target, user).await? {
            Some(_) => Ok(()),
            None => self.change(target, "grant", user).await,
        }
    }

    /// Granting the lowest level gives it, and revoking it takes away any level.
    pub async fn change(&mut self, target: &Target, action: &str, user: &str) -> Result<()> {
        match (self.is_jaas, action) {
            (true, "grant") => return relations::admit(&mut self.connection, target, user).await,
            (true, _) => return relations::strip(&mut self.connection, target, user).await,
            (false, _) => {}
        }
        let (method, item) = target.change(action, target.lowest(), user);
        self.must(method, json!({"changes": [item]}))
            .await
            .map(drop)
    }

    /// The level of a user who is enabled. Juju may hide a disabled user's.
    pub async fn level(&mut self, target: &Target, user: &str) -> Result<Option<String>> {
        if self.is_jaas {
            return relations::level(&mut self.connection, target, user).await;
        }
        let users = match target {
            Target::Model(model) => self.model(model).await?["users"].take(),
            Target::Offer(model, name) => {
                let mut offers = self.offers(model).await?.into_iter();
                let offer = offers.find(|offer| offer["offer-name"] == **name);
                offer.with_context(|| format!("{target} is gone"))?["users"].take()
            }
            Target::Cloud(name) => {
                // That is how Juju 3 and Juju 4 say that a cloud has no users.
                let is_empty = |error: &Value| {
                    error["code"] == "unauthorized access"
                        || text(&error["message"]).ends_with("permission not found")
                };
                let params = entity(format!("cloud-{name}"));
                let cloud = self.one("Cloud.CloudInfo", params, is_empty).await?;
                cloud.unwrap_or_default()["users"].take()
            }
            Target::Controller | Target::Jaas => {
                // Juju 4 gives this error no code.
                let is_none = |error: &Value| text(&error["message"]).contains("not found");
                let params = entity(format!("user-{user}"));
                let held = self.one("Controller.GetControllerAccess", params, is_none);
                return Ok(held.await?.map(|held| text(&held["access"]).to_owned()));
            }
        };
        let entry = items(&users).find(|entry| entry["user"] == user);
        Ok(entry.map(|entry| text(&entry["access"]).to_owned()))
    }

    pub async fn has_admin_on_jaas(&mut self, model: &Target) -> Result<bool> {
        relations::has_admin(&mut self.connection, model).await
    }

    pub async fn model(&mut self, model: &Model) -> Result<Value> {
        let params = entity(format!("model-{}", model.uuid));
        self.must("ModelManager.ModelInfo", params).await
    }

    pub async fn models(&mut self) -> Result<Vec<Model>> {
        let params = json!({"tag": format!("user-{}", self.account)});
        let method = if self.is_jaas {
            "Controller.AllModels"
        } else {
            "ModelManager.ListModels"
        };
        let listed = self.connection.call(method, params).await?;
        let models = items(&listed["user-models"]).map(|entry| &entry["model"]);
        Ok(Vec::from_iter(models.map(|model| Model {
            owner: text(&model["owner-tag"]).replacen("user-", "", 1),
            name: text(&model["name"]).to_owned(),
            uuid: text(&model["uuid"]).to_owned(),
        })))
    }

    /// Juju takes a name in the filter for a pattern, so this asks for them all.
    pub async fn offers(&mut self, model: &Model) -> Result<Vec<Value>> {
        if self.is_jaas {
            return relations::offers(&mut self.connection, model).await;
        }
        let params = json!({"Filters": [{"owner-name": model.owner, "model-name": model.name}]});
        let method = "ApplicationOffers.ListApplicationOffers";
        let listed = self.connection.call(method, params).await?;
        Ok(items(&listed["results"]).cloned().collect())
    }

    pub async fn clouds(&mut self) -> Result<Vec<String>> {
        let listed = self.connection.call("Cloud.Clouds", json!({})).await?;
        let tags = listed["clouds"].as_object().into_iter().flatten();
        Ok(tags.map(|(tag, _)| tag.replacen("cloud-", "", 1)).collect())
    }
}
