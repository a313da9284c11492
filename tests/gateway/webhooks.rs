//! Webhooks, against receivers on loopback. `.ci/webhooks/run` verifies their signatures.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use axum::{Json, Router};
use tokio::net::{TcpListener, TcpSocket};

use crate::support::*;

/// In base64.
const KEY: &str = "c2lnbmluZyBrZXkgb2YgdGhlIHRlc3Rz";
/// In each address, as a chat service's token is.
const PRIVATE: &str = "T0PS3CR3T";
const EVERYTHING: &str = "actions = '*'";
/// In place of a status.
const HANG: u16 = 0;

const ENTITLEMENT: &str = "
[[entitlements]]
name = 'on-call'
targets = ['model~prod~alice~*']
levels = ['admin']
max_ttl = '4h'
requesters = { users = ['bob'] }
approvers = { users = ['carol'] }
lapse = '1h'
";

#[derive(Clone)]
struct Post {
    path: String,
    id: String,
    body: Value,
    answer: u16,
}

struct Receiver {
    address: String,
    status: Arc<AtomicU16>,
    posts: Arc<Mutex<Vec<Post>>>,
}

fn webhook(name: &str, address: &str, more: &str) -> String {
    format!(
        "\n[[webhooks]]\nname = '{name}'\nurl = 'http://{address}/{PRIVATE}'\nsecret = 'whsec_{KEY}'\n{more}\n"
    )
}

/// The port refuses connections for as long as the socket is kept.
fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

impl Receiver {
    async fn answering(status: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver = Self {
            address: listener.local_addr().unwrap().to_string(),
            status: Arc::new(AtomicU16::new(status)),
            posts: Arc::default(),
        };
        let (status, posts) = (receiver.status.clone(), receiver.posts.clone());
        let receive = move |uri: Uri, headers: HeaderMap, Json(body): Json<Value>| async move {
            let answer = status.load(Ordering::SeqCst);
            let post = Post {
                path: uri.path().to_owned(),
                id: headers["webhook-id"].to_str().unwrap().to_owned(),
                body,
                answer,
            };
            posts.lock().unwrap().push(post);
            if answer == HANG {
                std::future::pending::<()>().await;
            }
            let status = StatusCode::from_u16(answer).unwrap();
            (status, [("location", "/elsewhere")])
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());
        receiver
    }

    fn answer(&self, status: u16) {
        self.status.store(status, Ordering::SeqCst);
    }

    fn posts(&self) -> Vec<Post> {
        self.posts.lock().unwrap().clone()
    }

    async fn is_tried(&self, answer: u16, times: usize) {
        eventually("the receiver is tried", async || {
            let posts = self.posts();
            posts.iter().filter(|post| post.answer == answer).count() >= times
        })
        .await;
    }

    /// Of the posts that it took.
    fn bodies(&self) -> Vec<Value> {
        let taken = self.posts().into_iter();
        let taken = taken.filter(|post| (200..300).contains(&post.answer));
        taken.map(|post| post.body).collect()
    }

    /// Waits until it has taken the newest record. Returns the records that it took, and the trail.
    async fn caught_up(&self, admin: &Client) -> (Vec<Value>, Vec<Value>) {
        let mut both = (Vec::new(), Vec::new());
        eventually("the newest record is delivered", async || {
            let records = Vec::from_iter(self.bodies().iter().map(|body| body["data"].clone()));
            both = (records, trail(admin).await);
            both.0.last() == both.1.last()
        })
        .await;
        both
    }
}

async fn trail(admin: &Client) -> Vec<Value> {
    let records = admin.all("/v1/audit?limit=1000").await;
    records.as_array().unwrap().clone()
}

/// With one webhook, whose receiver answers so. Nothing is sent until the jobs start.
async fn with_receiver(status: u16, more: &str) -> (Setup, Receiver) {
    let receiver = Receiver::answering(status).await;
    let settings = webhook("chat", &receiver.address, more) + ENTITLEMENT;
    (Setup::new(Dialect::Juju36, &settings).await, receiver)
}

fn person(app: &TestApp, subject: &str, user: &str) -> Client {
    let claims = json!({"sub": subject, "role": "requester", "user": user});
    app.anonymous.bearing(&token(claims))
}

/// Returns the request's path.
async fn ask(requester: &Client, reason: &str) -> String {
    let body =
        json!({"target": "model~prod~alice~web", "access": "admin", "ttl": "1h", "reason": reason});
    let request = requester.post("/v1/requests", body).await.created();
    format!("/v1/requests/{}", request["id"].as_str().unwrap())
}

async fn delay(admin: &Client, name: &str) -> u64 {
    let metrics = admin.get("/metrics").await.text;
    let gauge = format!("jag_webhook_delay_seconds{{webhook=\"{name}\"}} ");
    let value = metrics.lines().find_map(|line| line.strip_prefix(&gauge));
    value.expect(&metrics).parse().unwrap()
}

#[tokio::test]
async fn every_way_of_ending_access_is_heard_in_order_under_its_audit_id() {
    let (setup, receiver) = with_receiver(204, EVERYTHING).await;
    let app = setup.start().await;
    let brief = json!({"access": "read", "ttl": "1h"});
    app.portal.put(BOB_ON_WEB, brief).await.created();
    app.after(3601).await;
    app.gateway().start_jobs();
    for (method, path) in [
        ("DELETE", BOB_ON_WEB),
        ("POST", &*format!("{BOB_ON_WEB}/revoke")),
        ("POST", "/v1/users/bob/offboard"),
    ] {
        app.admin.put(BOB_ON_WEB, access("read")).await.created();
        app.admin.send(method, path, "").await.ok();
    }

    let (heard, trail) = receiver.caught_up(&app.admin).await;
    assert_eq!(heard, trail);
    for action in ["expired", "released", "revoked", "offboarded"] {
        let is_it = |record: &Value| record["action"] == action && record["user"] == "bob";
        assert!(heard.iter().any(is_it), "{action}");
    }
    for Post { id, body, .. } in receiver.posts() {
        assert_eq!(id, body["data"]["id"].to_string());
        assert_eq!(body["type"], body["data"]["action"]);
        assert_eq!(body["timestamp"], body["data"]["time"]);
    }
}

#[tokio::test]
async fn by_default_only_requests_are_heard() {
    let (setup, chat) = with_receiver(200, "").await;
    let mut app = setup.start().await;
    let pager = Receiver::answering(200).await;
    app.setup.settings += &webhook("pager", &pager.address, "actions = ['raised', 'lapsed']");
    app.restart().await;
    let (bob, carol) = (person(&app, "bob", "bob"), person(&app, "carol", "carol"));
    let first = ask(&bob, "INC-1").await;
    carol.act(&format!("{first}/approve")).await.ok();
    bob.act(&format!("{first}/withdraw")).await.ok();
    let second = ask(&bob, "INC-2").await;
    carol.act(&format!("{second}/deny")).await.ok();
    ask(&bob, "INC-3").await;
    app.after(3601).await;

    app.gateway().start_jobs();
    let of_requests = "requested approved withdrawn requested denied requested lapsed";
    for (receiver, expected) in [(&chat, of_requests), (&pager, "raised lapsed")] {
        let heard = || column(&receiver.bodies().into(), "type");
        eventually("the lapse is heard", async || heard().ends_with("lapsed")).await;
        assert_eq!(heard(), expected);
    }
}

#[tokio::test]
async fn a_new_webhook_starts_after_the_newest_record() {
    let mut app = TestApp::start(Dialect::Juju36).await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    let earlier = trail(&app.admin).await.len();
    let receiver = Receiver::answering(200).await;
    app.setup.settings += &webhook("chat", &receiver.address, EVERYTHING);
    app.restart().await;
    app.portal.delete(BOB_ON_WEB).await.ok();
    app.gateway().start_jobs();
    let (heard, trail) = receiver.caught_up(&app.admin).await;
    assert_eq!(heard, trail[earlier..]);
}

#[tokio::test]
async fn a_refused_record_is_tried_again_and_a_crash_keeps_the_position() {
    let (setup, receiver) = with_receiver(200, EVERYTHING).await;
    let gateway = setup.serve().await;
    let admin = &gateway.client;
    admin.put(BOB_ON_WEB, access("read")).await.created();
    receiver.caught_up(admin).await;
    receiver.answer(403);
    admin.delete(BOB_ON_WEB).await.ok();
    receiver.is_tried(403, 2).await;
    drop(gateway);
    let mut refused = receiver.posts();
    refused.retain(|post| post.answer == 403);
    assert!(refused.iter().all(|post| post.id == refused[0].id));

    receiver.answer(200);
    let gateway = setup.serve().await;
    let (mut heard, trail) = receiver.caught_up(&gateway.client).await;
    // The one that was under way may come twice.
    heard.dedup();
    assert_eq!(heard, trail);
}

#[tokio::test]
async fn a_redirect_is_neither_followed_nor_a_delivery() {
    let (setup, receiver) = with_receiver(307, EVERYTHING).await;
    let app = setup.start().await;
    app.portal.put(BOB_ON_WEB, access("read")).await.created();
    app.gateway().start_jobs();
    receiver.is_tried(307, 2).await;
    let posts = receiver.posts();
    for post in &posts {
        assert_eq!((&post.path[1..], &post.id), (PRIVATE, &posts[0].id));
    }
}

#[tokio::test]
async fn a_dead_or_hanging_receiver_delays_only_itself_and_shows_in_the_gauge() {
    let (mut setup, live) = with_receiver(200, EVERYTHING).await;
    let (hanging, (_socket, dead)) = (Receiver::answering(HANG).await, closed_port());
    setup.settings += &webhook("hanging", &hanging.address, EVERYTHING);
    setup.settings += &webhook("dead", &dead, EVERYTHING);
    let app = setup.start().await;
    assert_eq!(delay(&app.admin, "dead").await, 0);
    app.portal.put(BOB_ON_OFFER, access("read")).await.created();
    app.gateway().start_jobs();
    hanging.is_tried(HANG, 1).await;

    let brief = json!({"access": "write", "ttl": "1h"});
    app.portal.put(BOB_ON_WEB, brief).await.created();
    assert_eq!(app.level(&web(), "bob"), "write");
    app.clock.advance(std::time::Duration::from_secs(3601));
    eventually("it expires", async || app.level(&web(), "bob") == "-").await;
    let (heard, trail) = live.caught_up(&app.admin).await;
    assert_eq!(heard, trail);
    eventually("the live one is not behind", async || {
        delay(&app.admin, "chat").await == 0
    })
    .await;
    for name in ["hanging", "dead"] {
        assert!(delay(&app.admin, name).await >= 3600, "{name}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn of_two_replicas_one_delivers_each_record_and_either_can() {
    let (setup, receiver) = with_receiver(200, EVERYTHING).await;
    assert!(setup.database.is_postgres(), "set TEST_POSTGRES_URL");
    let (one, other) = tokio::join!(setup.serve(), setup.serve());
    let cycle = async |gateway: &Process, path: &str| {
        for _ in 0..10 {
            gateway.client.put(path, access("read")).await.created();
            gateway.client.delete(path).await.ok();
        }
    };
    let elsewhere = "/v1/grants/model~prod~alice~db~carol";
    tokio::join!(cycle(&one, BOB_ON_WEB), cycle(&other, elsewhere));
    let (heard, trail) = receiver.caught_up(&one.client).await;
    assert_eq!(heard, trail);

    receiver.answer(503);
    cycle(&other, elsewhere).await;
    receiver.is_tried(503, 1).await;
    drop(one);
    receiver.answer(200);
    let (mut heard, trail) = receiver.caught_up(&other.client).await;
    heard.dedup();
    assert_eq!(heard, trail);
}

#[tokio::test]
async fn a_users_words_cannot_mention_or_link() {
    let (setup, receiver) = with_receiver(200, EVERYTHING).await;
    let app = setup.start().await;
    let words = "urgent <!channel> @here <@U1> #ops [docs](https://example.com) www.example.com\n`x` &lt;\u{202e}!";
    let request = ask(&person(&app, "bob", "bob"), words).await;
    let (approver, body) = (person(&app, "@all", "carol"), json!({"reason": words}));
    approver
        .post(&format!("{request}/approve"), body)
        .await
        .ok();
    app.gateway().start_jobs();
    receiver.caught_up(&app.admin).await;

    let bodies = receiver.bodies();
    for text in bodies.iter().map(|body| body["text"].as_str().unwrap()) {
        let is_active = |character: char| "<>@#[]`&\n\u{202e}".contains(character);
        assert!(!text.contains(is_active), "{text}");
        assert!(!text.contains("://") && !text.contains(".com"), "{text}");
    }
    let asked = bodies.iter().find(|body| body["type"] == "requested");
    let asked = asked.unwrap();
    let text = asked["text"].as_str().unwrap();
    assert!(text.starts_with("bob asked for admin on model "), "{text}");
    assert!(text.contains(": urgent "), "{text}");
    assert_eq!(asked["data"]["reason"], words);
}

#[track_caller]
fn require_no_secret(text: &str) {
    assert!(!text.contains(KEY) && !text.contains(PRIVATE), "{text}");
}

#[tokio::test]
async fn no_secret_or_address_reaches_the_log_or_the_metrics() {
    let (mut setup, refusing) = with_receiver(500, EVERYTHING).await;
    let (_socket, dead) = closed_port();
    setup.settings += &webhook("dead", &format!("bot:{PRIVATE}@{dead}"), EVERYTHING);
    setup.settings.insert_str(0, "log.level = 'trace'\n");
    let gateway = setup.serve().await;
    let admin = &gateway.client;
    admin.put(BOB_ON_WEB, access("read")).await.created();
    eventually("both failures are logged", async || {
        let log = gateway.log();
        log.contains(r#""webhook":"chat""#) && log.contains(r#""webhook":"dead""#)
    })
    .await;
    let (metrics, (_, checked)) = (
        admin.get("/metrics").await.text,
        output(setup.command("check")).await,
    );
    for text in [gateway.log(), gateway.printed(), metrics, checked] {
        require_no_secret(&text);
        assert!(!text.contains(&format!("{dead}/")), "{text}");
        assert!(!text.contains(&format!("{}/", refusing.address)), "{text}");
    }
}

#[tokio::test]
async fn a_bad_setting_is_named_and_no_secret_is_quoted() {
    let (mut setup, receiver) = with_receiver(200, EVERYTHING).await;
    let sound = setup.settings.clone();
    let twin = EVERYTHING.to_owned() + &webhook("chat", &receiver.address, "");
    let (listed, unclosed) = (format!("['whsec_{KEY}']"), format!("'whsec_{KEY}"));
    let secret = format!("'whsec_{KEY}'");
    for (from, to, named) in [
        ("url = 'http://", "url = 'ftp://", "webhooks[0]: `url`"),
        ("url = 'http://", "url = '", "webhooks[0]: `url`"),
        ("whsec_", "whsec_!", "webhooks[0]: `secret`"),
        (KEY, "c2hvcnQ=", "webhooks[0]: `secret`"),
        (&*secret, &*listed, "webhooks[0].secret"),
        (&*secret, &*unclosed, "line"),
        (EVERYTHING, "actions = ['asked']", "webhooks[0]: `actions`"),
        (EVERYTHING, "actions = []", "webhooks[0]: `actions`"),
        (EVERYTHING, "events = '*'", "`events`"),
        (EVERYTHING, &*twin, "webhooks[1].name"),
    ] {
        setup.settings.clone_from(&sound);
        setup.edit(from, to);
        for words in ["check", "serve"] {
            let (succeeded, said) = output(setup.command(words)).await;
            assert!(!succeeded && said.contains(named), "{words}, {to}: {said}");
            require_no_secret(&said);
        }
    }
}
