//! A history's requests, and the gateway's answers, as they are on the wire.

use chrono::{DateTime, SecondsFormat, Utc};
use serde::Deserialize;

use super::history::*;
use crate::support::{Value, json};

/// Falls between the clock's steps, so that no step begins just as a claim ends.
const TTL: &str = "100s";

/// The method, path and body. `address` gives a site's target ID.
pub fn encode(
    request: &Request,
    address: impl Fn(Site) -> String,
) -> (&'static str, String, Value) {
    let grant = |site, user| format!("/v1/grants/{}~{user}", address(site));
    let target = |site, rest| format!("/v1/targets/{}/{rest}", address(site));
    let terms = |wish: &Wish, mut body: Value| {
        body["access"] = wish.site.ladder()[wish.level].into();
        body["ttl"] = wish.is_timed.then_some(TTL).into();
        body
    };
    let each = |names: &dyn Fn(&Wish) -> Value| {
        Value::from_iter(request.wishes().iter().map(|wish| terms(wish, names(wish))))
    };
    let pair = |site, user| json!({"targets": [address(site)], "users": [user]});
    let policy = |exclusive| {
        let bindings = each(&|wish| json!({"users": [wish.user]}));
        json!({"bindings": bindings, "exclusive": exclusive})
    };
    let mut query = Vec::new();
    let (method, path, body) = match &request.route {
        Route::PostGrant(wish) => {
            let names = json!({"target": address(wish.site), "user": wish.user});
            ("POST", "/v1/grants".into(), terms(wish, names))
        }
        Route::PutGrant(wish) => ("PUT", grant(wish.site, wish.user), terms(wish, json!({}))),
        Route::Release(site, user, set) => {
            query.push(format!("set={set}"));
            ("DELETE", grant(*site, user), Value::Null)
        }
        Route::Revoke(site, user) => ("POST", grant(*site, user) + "/revoke", Value::Null),
        Route::Abandon(site, user) => {
            let path = grant(*site, user) + "/abandon?reason=stuck";
            let dry_run = request.has(RequestOption::DryRun);
            return ("POST", format!("{path}&dry_run={dry_run}"), Value::Null);
        }
        Route::Changes(_, releases) => {
            let release = Value::from_iter(releases.iter().map(|&(site, user)| pair(site, user)));
            let body =
                json!({"grant": each(&|wish| pair(wish.site, wish.user)), "release": release});
            ("POST", "/v1/changes".into(), body)
        }
        Route::PutPolicy(site, _) => ("PUT", target(*site, "policy"), policy(false)),
        Route::PutExclusivePolicy(site, _) => ("PUT", target(*site, "policy"), policy(true)),
        Route::DeletePolicy(site) => ("DELETE", target(*site, "policy"), Value::Null),
        Route::Import(site) => ("POST", target(*site, "import"), Value::Null),
        Route::Reconcile(site) => ("POST", target(*site, "reconcile"), Value::Null),
        Route::PutUserGrants(user, _) => {
            let body = json!({"bindings": each(&|wish| json!({"targets": [address(wish.site)]}))});
            ("PUT", format!("/v1/users/{user}/grants"), body)
        }
        Route::Offboard(user) => ("POST", format!("/v1/users/{user}/offboard"), Value::Null),
        Route::LiftBlock(user) => ("DELETE", format!("/v1/users/{user}/offboard"), Value::Null),
    };
    let parameters = request.options.iter().filter_map(|option| match option {
        RequestOption::Import => Some("import=true"),
        RequestOption::TakeOver => Some("take_over=true"),
        RequestOption::Consent => Some("allow_lockout=true&allow_suspend=true"),
        RequestOption::DryRun => Some("dry_run=true"),
        RequestOption::ListedAddress => None,
    });
    query.extend(parameters.map(String::from));
    (method, format!("{path}?{}", query.join("&")), body)
}

/// The answer to a write.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// Zero if none came.
    #[serde(skip)]
    pub status: u16,
    pub code: String,
    pub complete: bool,
    pub warnings: Vec<Warning>,
}

#[derive(Deserialize)]
pub struct Warning {
    pub code: String,
    pub id: String,
    pub detail: String,
}

impl Reply {
    pub fn is_done(&self) -> bool {
        matches!(self.status, 200 | 201)
    }

    pub fn is_accepted(&self) -> bool {
        matches!(self.status, 200..=202)
    }

    pub fn is_refused(&self) -> bool {
        matches!(self.status, 400..=499 | 502 | 503)
    }

    /// A refusal that promises that nothing was sent to Juju.
    pub fn is_refused_unsent(&self) -> bool {
        self.is_refused() && !["unknown-user", "juju-refused", "juju-rights"].contains(&&*self.code)
    }

    /// Whether it warns that a claim for the user was left as it was.
    pub fn passes_over(&self, user: User) -> bool {
        self.warns("user-blocked", user)
            || self.warns("raise-refused", user)
            || self.warns("target-gone", "")
    }

    pub fn warns(&self, code: &str, user: User) -> bool {
        let is_about = |id: &str| id.to_lowercase().ends_with(&user.to_lowercase());
        let mut warnings = self.warnings.iter();
        warnings.any(|warning| warning.code == code && is_about(&warning.id))
    }
}

#[derive(Deserialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
pub struct ListedGrant {
    pub target_id: String,
    pub target_uuid: Option<String>,
    pub user: String,
    pub state: String,
    pub outside_access: Option<String>,
    pub claims: Vec<ListedClaim>,
}

#[derive(Deserialize)]
pub struct ListedClaim {
    pub manager: String,
    pub set: String,
    pub access: String,
    pub expires_at: Option<DateTime<Utc>>,
}

pub fn access_at(moment: DateTime<Utc>) -> String {
    let at = moment.to_rfc3339_opts(SecondsFormat::Millis, true);
    format!("/v1/access?at={at}&limit=1000")
}

#[derive(Debug, Deserialize)]
pub struct ListedAccess {
    pub target_id: String,
    pub target_uuid: Option<String>,
    pub user: String,
    pub access: String,
    pub since: DateTime<Utc>,
    pub until: Option<DateTime<Utc>>,
    pub via: Vec<ListedWay>,
}

#[derive(Debug, Deserialize)]
pub struct ListedWay {
    pub source: String,
    pub access: String,
}

#[derive(Deserialize)]
pub struct AuditRecord {
    pub time: DateTime<Utc>,
    pub action: String,
    pub target_id: Option<String>,
    pub user: Option<String>,
    pub after: Option<String>,
}
