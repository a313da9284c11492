//! The releases, targets and routes that a test can loop over.

use super::*;

pub const RELEASES: &[&str] = &["2.9.57", "3.6.3", "3.6.20", "4.0.0", "4.0.8"];
pub const BEFORE_4: &[&str] = &["2.9.57", "3.6.3", "3.6.20"];
pub const JUJU_4: &[&str] = &["4.0.0", "4.0.8"];

/// Prints the release, so that a failure inside a loop shows where it was.
pub async fn setup(release: &str, settings: &str) -> Setup {
    println!("Juju {release}");
    let dialect = match release.split('.').next() {
        Some("2") => Dialect::Juju29,
        Some("3") => Dialect::Juju36,
        _ => Dialect::Juju4,
    };
    let setup = Setup::new(dialect, settings).await;
    setup.juju.set_version(release);
    setup
}

pub async fn start(release: &str) -> TestApp {
    start_with(release, "").await
}

pub async fn start_with(release: &str, settings: &str) -> TestApp {
    setup(release, settings).await.start().await
}

/// Every pair of the two lists.
pub fn each<A: Copy, B: Copy>(first: &[A], second: &[B]) -> Vec<(A, B)> {
    let pairs = |&a| second.iter().map(move |&b| (a, b));
    first.iter().flat_map(pairs).collect()
}

/// A target, as both the simulator and the gateway name it.
#[derive(Clone, Debug)]
pub struct Target {
    pub place: Place,
    pub id: String,
}

impl Target {
    pub fn model(path: &str) -> Self {
        Self {
            place: Place::model(path),
            id: format!("model~prod~{}", path.replace('/', "~")),
        }
    }

    pub fn offer(url: &str) -> Self {
        let (model, name) = url.rsplit_once('.').unwrap();
        Self {
            place: Place::offer(url),
            id: format!("offer~prod~{}~{name}", model.replace('/', "~")),
        }
    }

    pub fn cloud(name: &str) -> Self {
        Self {
            place: Place::cloud(name),
            id: format!("cloud~prod~{name}"),
        }
    }

    pub fn controller() -> Self {
        Self {
            place: Place::Controller,
            id: "controller~prod".into(),
        }
    }

    pub fn web() -> Self {
        Self::model("alice/web")
    }

    pub fn db() -> Self {
        Self::model("alice/db")
    }

    pub fn postgresql() -> Self {
        Self::offer("alice/db.postgresql")
    }

    pub fn of_each_kind() -> [Self; 4] {
        let (cloud, controller) = (Self::cloud("aws"), Self::controller());
        [Self::web(), Self::postgresql(), cloud, controller]
    }

    pub fn highest(&self) -> &'static str {
        match self.place {
            Place::Controller => "superuser",
            _ => "admin",
        }
    }

    pub fn grant(&self, user: &str) -> String {
        format!("/v1/grants/{}~{user}", self.id)
    }

    pub fn path(&self, rest: &str) -> String {
        format!("/v1/targets/{}{rest}", self.id)
    }

    /// What the controller holds, with `-` for nothing.
    pub fn level(&self, app: &TestApp, user: &str) -> String {
        app.level(&self.place, user)
    }

    pub fn set_by_hand(&self, app: &TestApp, user: &str, level: &str) {
        let level = Some(level).filter(|level| *level != "-");
        app.juju.set_level(&self.place, user, level);
    }

    /// The grant's state in the ledger, or nothing if it has no record.
    pub async fn state(&self, app: &TestApp, user: &str) -> String {
        let query = format!("/v1/grants?target_id={}&user={user}", self.id);
        column(&app.admin.all(&query).await, "state")
    }
}

/// A way to make a claim, and the matching way to end it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Grant,
    Policy,
    UserSet,
    Changes,
    Expiry,
    Revoke,
    Offboard,
}

impl Route {
    pub const ALL: &[Self] = &[
        Self::Grant,
        Self::Policy,
        Self::UserSet,
        Self::Changes,
        Self::Expiry,
        Self::Revoke,
        Self::Offboard,
    ];
    /// Those that end the claim by a request, and leave outside access.
    pub const RELEASING: &[Self] = &[Self::Grant, Self::Policy, Self::UserSet, Self::Changes];
    /// Those that end outside access too.
    pub const SWEEPING: &[Self] = &[Self::Revoke, Self::Offboard];

    /// The answer to the last request, or to the first that fails.
    pub async fn try_claim(
        self,
        app: &TestApp,
        targets: &[&Target],
        user: &str,
        level: &str,
    ) -> Answer {
        self.claim_as(&app.admin, targets, user, level, "").await
    }

    /// The same for any caller, and with a query such as `?dry_run=true`.
    pub async fn claim_as(
        self,
        client: &Client,
        targets: &[&Target],
        user: &str,
        level: &str,
        query: &str,
    ) -> Answer {
        println!("{self:?} claims {level} for {user} on {}", targets[0].id);
        let ids = ids(targets);
        match self {
            Self::UserSet => {
                let body = json!({"bindings": [{"targets": ids, "access": level}]});
                return client
                    .put(&format!("/v1/users/{user}/grants{query}"), body)
                    .await;
            }
            Self::Changes => {
                let body = json!({"grant": [{"targets": ids, "users": [user], "access": level}]});
                return client.post(&format!("/v1/changes{query}"), body).await;
            }
            _ => {}
        }
        let mut last = None;
        for target in targets {
            let answer = match self {
                Self::Policy => {
                    let body = policy(&[(level, user)]);
                    client.put(&(target.path("/policy") + query), body).await
                }
                Self::Expiry => {
                    let body =
                        json!({"target": target.id, "user": user, "access": level, "ttl": "1h"});
                    client.post(&format!("/v1/grants{query}"), body).await
                }
                _ => {
                    client
                        .put(&(target.grant(user) + query), access(level))
                        .await
                }
            };
            if answer.status >= 400 {
                return answer;
            }
            last = Some(answer);
        }
        last.unwrap()
    }

    /// Also checks that the controller then holds the level.
    pub async fn claim(self, app: &TestApp, targets: &[&Target], user: &str, level: &str) -> Value {
        let answer = self.try_claim(app, targets, user, level).await;
        assert!(matches!(answer.status, 200 | 201), "{}", answer.text);
        for target in targets {
            assert_eq!(target.level(app, user), level, "{}", answer.text);
        }
        answer.json
    }

    /// The answers, whatever they are. An expiry has none.
    pub async fn try_end(self, app: &TestApp, targets: &[&Target], user: &str) -> Vec<Answer> {
        self.end_with(app, targets, user, "?allow_suspend=true")
            .await
    }

    /// The same with another query, or none.
    pub async fn end_with(
        self,
        app: &TestApp,
        targets: &[&Target],
        user: &str,
        query: &str,
    ) -> Vec<Answer> {
        println!("{self:?} ends it for {user} on {}", targets[0].id);
        let each = |method, path: &dyn Fn(&Target) -> String| {
            Vec::from_iter(targets.iter().map(|one| (method, path(one), None)))
        };
        let requests = match self {
            Self::Grant => each("DELETE", &|target| target.grant(user)),
            Self::Policy => each("DELETE", &|target| target.path("/policy")),
            Self::Revoke => each("POST", &|target| target.grant(user) + "/revoke"),
            Self::Offboard => vec![("POST", format!("/v1/users/{user}/offboard"), None)],
            Self::UserSet => {
                let body = json!({"bindings": []});
                vec![("PUT", format!("/v1/users/{user}/grants"), Some(body))]
            }
            Self::Changes => {
                let body = json!({"release": [{"targets": ids(targets), "users": [user]}]});
                vec![("POST", "/v1/changes".into(), Some(body))]
            }
            Self::Expiry => {
                app.after(3601).await;
                Vec::new()
            }
        };
        let mut answers = Vec::new();
        for (method, path, body) in requests {
            let path = path + query;
            let body = body.map(|body| body.to_string()).unwrap_or_default();
            answers.push(app.admin.send(method, &path, body).await);
        }
        answers
    }

    /// Also checks that each request was accepted, whether or not its work is done.
    pub async fn end(self, app: &TestApp, targets: &[&Target], user: &str) -> Vec<Answer> {
        let answers = self.try_end(app, targets, user).await;
        for answer in &answers {
            assert!(matches!(answer.status, 200 | 202), "{}", answer.text);
        }
        answers
    }

    /// Also checks that each request says that its work is done.
    pub async fn finish(self, app: &TestApp, targets: &[&Target], user: &str) {
        for answer in self.try_end(app, targets, user).await {
            answer.ok();
        }
    }

    /// What the end of a claim leaves of this outside access.
    pub fn leaves(self, outside: &str) -> &str {
        match Self::SWEEPING.contains(&self) {
            true => "-",
            false => outside,
        }
    }
}

pub fn ids(targets: &[&Target]) -> Value {
    targets.iter().map(|target| target.id.as_str()).collect()
}

/// Gives unfinished work several turns, each past the longest wait between retries.
pub async fn retries(app: &TestApp) {
    for _ in 0..3 {
        app.after(31).await;
    }
}

/// Whether one of these notices has all the words, in its ID or its text.
pub fn mentions(notices: &Value, words: &[&str]) -> bool {
    let mut notices = notices.as_array().into_iter().flatten();
    notices.any(|notice| words.iter().all(|word| notice.to_string().contains(word)))
}

pub fn exclusive(level: &str, users: &str) -> Value {
    let mut body = policy(&[(level, users)]);
    body["exclusive"] = true.into();
    body
}
