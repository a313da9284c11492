//! The oddities, failures and costs of real controllers, on each route, kind of target and release.

mod audit_log;
mod call_counts;
mod certificates;
mod cloud_outage;
mod cloud_users;
mod controller_status;
mod foreign_models;
mod kubernetes;
mod large_writes;
mod lesser_account;
mod letter_case;
mod odd_names;
mod offer_walk;
mod protected_accounts;
mod removed_users;

use crate::support::*;

const RELEASES: &[&str] = &["2.9.57", "3.6.3", "3.6.20", "4.0.0", "4.0.8"];
const BEFORE_4: &[&str] = &["2.9.57", "3.6.3", "3.6.20"];
const JUJU_4: &[&str] = &["4.0.0", "4.0.8"];

/// Prints the release, so that a failure inside a loop shows where it was.
async fn setup(release: &str, settings: &str) -> Setup {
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

async fn start(release: &str) -> TestApp {
    start_with(release, "").await
}

async fn start_with(release: &str, settings: &str) -> TestApp {
    setup(release, settings).await.start().await
}

/// Every pair of the two lists.
fn each<A: Copy, B: Copy>(first: &[A], second: &[B]) -> Vec<(A, B)> {
    let pairs = |&a| second.iter().map(move |&b| (a, b));
    first.iter().flat_map(pairs).collect()
}

/// A target, as both the simulator and the gateway name it.
#[derive(Clone, Debug)]
struct Target {
    place: Place,
    id: String,
}

impl Target {
    fn model(path: &str) -> Self {
        Self {
            place: Place::model(path),
            id: format!("model~prod~{}", path.replace('/', "~")),
        }
    }

    fn offer(url: &str) -> Self {
        Self {
            place: Place::offer(url),
            id: format!("offer~prod~{}", url.replace(['/', '.'], "~")),
        }
    }

    fn cloud(name: &str) -> Self {
        Self {
            place: Place::cloud(name),
            id: format!("cloud~prod~{name}"),
        }
    }

    fn controller() -> Self {
        Self {
            place: Place::Controller,
            id: "controller~prod".into(),
        }
    }

    fn web() -> Self {
        Self::model("alice/web")
    }

    fn db() -> Self {
        Self::model("alice/db")
    }

    fn postgresql() -> Self {
        Self::offer("alice/db.postgresql")
    }

    fn of_each_kind() -> [Self; 4] {
        let (cloud, controller) = (Self::cloud("aws"), Self::controller());
        [Self::web(), Self::postgresql(), cloud, controller]
    }

    fn highest(&self) -> &'static str {
        match self.place {
            Place::Controller => "superuser",
            _ => "admin",
        }
    }

    fn grant(&self, user: &str) -> String {
        format!("/v1/grants/{}~{user}", self.id)
    }

    fn path(&self, rest: &str) -> String {
        format!("/v1/targets/{}{rest}", self.id)
    }

    /// What the controller holds, with `-` for nothing.
    fn level(&self, app: &TestApp, user: &str) -> String {
        app.level(&self.place, user)
    }

    fn set_by_hand(&self, app: &TestApp, user: &str, level: &str) {
        let level = Some(level).filter(|level| *level != "-");
        app.juju.set_level(&self.place, user, level);
    }

    /// The grant's state in the ledger, or nothing if it has no record.
    async fn state(&self, app: &TestApp, user: &str) -> String {
        let query = format!("/v1/grants?target_id={}&user={user}", self.id);
        column(&app.admin.all(&query).await, "state")
    }
}

/// A way to make a claim, and the matching way to end it.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    Grant,
    Policy,
    UserSet,
    Changes,
    Expiry,
    Revoke,
    Offboard,
}

impl Route {
    const ALL: &[Self] = &[
        Self::Grant,
        Self::Policy,
        Self::UserSet,
        Self::Changes,
        Self::Expiry,
        Self::Revoke,
        Self::Offboard,
    ];
    /// Those that end the claim by a request, and leave outside access.
    const RELEASING: &[Self] = &[Self::Grant, Self::Policy, Self::UserSet, Self::Changes];
    /// Those that end outside access too.
    const SWEEPING: &[Self] = &[Self::Revoke, Self::Offboard];

    /// The answer to the last request, or to the first that fails.
    async fn try_claim(
        self,
        app: &TestApp,
        targets: &[&Target],
        user: &str,
        level: &str,
    ) -> Answer {
        println!("{self:?} claims {level} for {user} on {}", targets[0].id);
        let (admin, ids) = (&app.admin, ids(targets));
        match self {
            Self::UserSet => {
                let body = json!({"bindings": [{"targets": ids, "access": level}]});
                return admin.put(&format!("/v1/users/{user}/grants"), body).await;
            }
            Self::Changes => {
                let body = json!({"grant": [{"targets": ids, "users": [user], "access": level}]});
                return admin.post("/v1/changes", body).await;
            }
            _ => {}
        }
        let mut last = None;
        for target in targets {
            let answer = match self {
                Self::Policy => {
                    let body = policy(&[(level, user)]);
                    admin.put(&target.path("/policy"), body).await
                }
                Self::Expiry => {
                    let body =
                        json!({"target": target.id, "user": user, "access": level, "ttl": "1h"});
                    admin.post("/v1/grants", body).await
                }
                _ => admin.put(&target.grant(user), access(level)).await,
            };
            if answer.status >= 400 {
                return answer;
            }
            last = Some(answer);
        }
        last.unwrap()
    }

    /// Also checks that the controller then holds the level.
    async fn claim(self, app: &TestApp, targets: &[&Target], user: &str, level: &str) -> Value {
        let answer = self.try_claim(app, targets, user, level).await;
        assert!(matches!(answer.status, 200 | 201), "{}", answer.text);
        for target in targets {
            assert_eq!(target.level(app, user), level, "{}", answer.text);
        }
        answer.json
    }

    /// The answers, whatever they are. An expiry has none.
    async fn try_end(self, app: &TestApp, targets: &[&Target], user: &str) -> Vec<Answer> {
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
            let path = path + "?allow_suspend=true";
            let body = body.map(|body| body.to_string()).unwrap_or_default();
            answers.push(app.admin.send(method, &path, body).await);
        }
        answers
    }

    /// Also checks that each request was accepted, whether or not its work is done.
    async fn end(self, app: &TestApp, targets: &[&Target], user: &str) -> Vec<Answer> {
        let answers = self.try_end(app, targets, user).await;
        for answer in &answers {
            assert!(matches!(answer.status, 200 | 202), "{}", answer.text);
        }
        answers
    }

    /// Also checks that each request says that its work is done.
    async fn finish(self, app: &TestApp, targets: &[&Target], user: &str) {
        for answer in self.try_end(app, targets, user).await {
            answer.ok();
        }
    }

    /// What the end of a claim leaves of this outside access.
    fn leaves(self, outside: &str) -> &str {
        match Self::SWEEPING.contains(&self) {
            true => "-",
            false => outside,
        }
    }
}

fn ids(targets: &[&Target]) -> Value {
    targets.iter().map(|target| target.id.as_str()).collect()
}

/// Gives unfinished work several turns, each past the longest wait between retries.
async fn retries(app: &TestApp) {
    for _ in 0..3 {
        app.after(31).await;
    }
}

/// Adds models that sort before alice's others.
fn add_models(app: &TestApp, count: usize) -> Vec<Target> {
    let add = |number| {
        let name = format!("app{number:03}");
        app.juju.add_model("alice", &name);
        Target::model(&format!("alice/{name}"))
    };
    (0..count).map(add).collect()
}

/// The items of every write that the controller got.
fn changes_sent(app: &TestApp) -> Vec<Value> {
    let writes = app.juju.calls().into_iter().filter(|call| call.is_write());
    let items = writes.flat_map(|call| call.params["changes"].as_array().cloned());
    items.flatten().collect()
}

/// The distinct names in those items, joined by spaces.
fn names_sent(app: &TestApp) -> String {
    let changes = changes_sent(app);
    let tags = changes.iter().filter_map(|item| item["user-tag"].as_str());
    let mut names = Vec::from_iter(tags.map(|tag| tag.trim_start_matches("user-")));
    names.sort_unstable();
    names.dedup();
    names.join(" ")
}

/// Whether one of these notices has all the words, in its ID or its text.
fn mentions(notices: &Value, words: &[&str]) -> bool {
    let mut notices = notices.as_array().into_iter().flatten();
    notices.any(|notice| words.iter().all(|word| notice.to_string().contains(word)))
}

fn exclusive(level: &str, users: &str) -> Value {
    let mut body = policy(&[(level, users)]);
    body["exclusive"] = true.into();
    body
}

/// The first controller's entry in the list of them.
async fn status(client: &Client) -> Value {
    client.get("/v1/controllers").await.ok()["items"][0].take()
}

/// The lines of the program's log that contain the text.
fn logged(gateway: &Process, text: &str) -> Vec<String> {
    let log = gateway.log();
    let lines = log.lines().filter(|line| line.contains(text));
    lines.map(str::to_owned).collect()
}
