//! The simulator, seen through a raw websocket client that shares no code with the gateway's.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use juju_access_gateway::simulator::Dialect::{Juju4, Juju29, Juju36};
use juju_access_gateway::simulator::{Counts, Dialect, Fault, Place, Simulator, USERNAME};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_tungstenite::WebSocketStream;

const MODEL: &str = "alice/web";
const OFFER: &str = "alice/web.db";
const MODIFY: &str = "ModelManager.ModifyModelAccess";
const DEADLINE: Duration = Duration::from_secs(60);

struct Client {
    socket: WebSocketStream<TlsStream<TcpStream>>,
    facades: Value,
    next_id: u64,
}

impl Client {
    async fn dial(sim: &Simulator, address: SocketAddr) -> anyhow::Result<Self> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(sim.ca_cert().as_bytes())?)?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let tcp = TcpStream::connect(address).await?;
        tcp.set_nodelay(true)?;
        let connector = TlsConnector::from(Arc::new(config));
        let tls = connector.connect("juju-apiserver".try_into()?, tcp).await?;
        let (socket, _) = tokio_tungstenite::client_async("wss://localhost/api", tls).await?;
        Ok(Self {
            socket,
            facades: Value::Null,
            next_id: 0,
        })
    }

    async fn try_login(sim: &Simulator, user: &str, password: &str) -> (Self, Value) {
        let mut client = Self::dial(sim, sim.address()).await.unwrap();
        let params = json!({"auth-tag": format!("user-{user}"), "credentials": password, "client-version": "3.0.0"});
        let reply = client.call_version("Admin.Login", 3, params).await;
        client.facades = reply["response"]["facades"].clone();
        (client, reply)
    }

    async fn login(sim: &Simulator, user: &str) -> Self {
        let (client, reply) = Self::try_login(sim, user, &sim.password()).await;
        assert!(client.facades.is_array(), "{reply}");
        client
    }

    fn newest(&self, method: &str) -> u64 {
        let name = method.split('.').next().unwrap();
        let facade = self
            .facades
            .as_array()
            .unwrap()
            .iter()
            .find(|f| f["name"] == name);
        facade.unwrap()["versions"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()
            .as_u64()
            .unwrap()
    }

    async fn send(&mut self, method: &str, version: u64, params: Value) {
        let (facade, method) = method.split_once('.').unwrap();
        self.next_id += 1;
        let frame = json!({"request-id": self.next_id, "type": facade, "version": version, "request": method, "params": params});
        _ = self.socket.send(frame.to_string().into()).await;
    }

    /// The next frame, or null once the socket has closed.
    async fn receive(&mut self) -> Value {
        match tokio::time::timeout(DEADLINE, self.socket.next())
            .await
            .unwrap()
        {
            Some(Ok(message)) => message.to_text().unwrap().parse().unwrap(),
            _ => Value::Null,
        }
    }

    async fn call_version(&mut self, method: &str, version: u64, params: Value) -> Value {
        self.send(method, version, params).await;
        self.receive().await
    }

    async fn call(&mut self, method: &str, params: Value) -> Value {
        self.call_version(method, self.newest(method), params).await
    }

    async fn about(&mut self, method: &str, tag: &str) -> Value {
        let reply = self.call(method, json!({"entities": [{"tag": tag}]})).await;
        reply["response"]["results"][0].clone()
    }

    async fn offers(&mut self, filter: Value) -> Value {
        let mut filter = filter;
        filter["model-name"] = "web".into();
        filter["owner-name"] = "alice".into();
        let params = json!({"Filters": [filter]});
        let reply = self
            .call_version("ApplicationOffers.ListApplicationOffers", 5, params)
            .await;
        reply["response"]["results"].clone()
    }

    async fn offer_users(&mut self) -> String {
        users(&self.offers(json!({})).await[0])
    }

    /// Sends `grant bob read` or the like, and returns the error's message, or "ok".
    async fn change(&mut self, target: &str, words: &str) -> String {
        let method = match target {
            OFFER => "ApplicationOffers.ModifyOfferAccess",
            "cloud-aws" => "Cloud.ModifyCloudAccess",
            _ => MODIFY,
        };
        let reply = self.call(method, changes(target, &[words])).await;
        let item = &reply["response"]["results"][0];
        match reply["error"]
            .as_str()
            .or(item["error"]["message"].as_str())
        {
            Some(message) => message.to_owned(),
            None if *item == json!({}) => "ok".to_owned(),
            None => "hung up".to_owned(),
        }
    }
}

fn changes(target: &str, items: &[&str]) -> Value {
    let changes = items.iter().map(|words| {
        let words: Vec<_> = words.split(' ').collect();
        json!({
            "action": words[0], "user-tag": format!("user-{}", words[1]), "access": words[2],
            "model-tag": target, "offer-url": target, "cloud-tag": target,
        })
    });
    json!({"changes": Vec::from_iter(changes)})
}

fn users(view: &Value) -> String {
    let users = view["users"].as_array().unwrap().iter();
    let users = users.map(|user| format!("{}={}", user["user"], user["access"]).replace('"', ""));
    Vec::from_iter(users).join(" ")
}

/// A controller with alice's model and offer and the user bob; a client; and the model's tag.
async fn setup(dialect: Dialect, version: &str) -> (Simulator, Client, String) {
    let sim = Simulator::start(dialect).await.unwrap();
    sim.set_version(version);
    let tag = format!("model-{}", sim.add_model("alice", "web"));
    sim.add_offer(OFFER);
    sim.add_user("bob");
    let client = Client::login(&sim, USERNAME).await;
    (sim, client, tag)
}

fn bob(sim: &Simulator) -> Option<String> {
    sim.level(&Place::model(MODEL), "bob")
}

async fn until(condition: impl AsyncFn() -> bool) {
    let waiting = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(DEADLINE, waiting).await.unwrap();
}

#[tokio::test]
async fn login_checks_the_password_and_settles_restrictions() {
    let (sim, mut client, tag) = setup(Juju29, "2.9.57").await;
    assert_eq!(client.newest(MODIFY), 9);
    let reply = client.call_version(MODIFY, 10, json!({})).await;
    assert_eq!(reply["error-code"], "not implemented");
    assert_eq!(sim.calls()[0].params["credentials"], "");

    let (mut stranger, reply) = Client::try_login(&sim, USERNAME, "wrong").await;
    assert_eq!(reply["error-code"], "unauthorized access");
    let reply = stranger.call_version(MODIFY, 9, json!({})).await;
    assert_eq!(reply["error-code"], "not implemented");

    sim.set_upgrading(true);
    let mut client = Client::login(&sim, USERNAME).await;
    sim.set_upgrading(false);
    assert_eq!(
        client.change(&tag, "grant bob read").await,
        "upgrade in progress"
    );
    assert_eq!(
        client.call("Pinger.Ping", json!({})).await["error"],
        Value::Null
    );

    sim.set_version("2.9.41");
    let mut client = Client::login(&sim, USERNAME).await;
    assert_eq!(
        client.change(&tag, "grant bob read").await,
        "client incompatible with server 2.9.41"
    );

    sim.act_as_jaas();
    let (_, reply) = Client::try_login(&sim, USERNAME, &sim.password()).await;
    assert!(
        reply["error"]
            .as_str()
            .unwrap()
            .starts_with("JIMM does not support")
    );
}

#[tokio::test]
async fn a_revoke_can_raise_and_case_counts_on_4_only() {
    for (dialect, version) in [(Juju29, "2.9.57"), (Juju36, "3.6.3"), (Juju4, "4.0.8")] {
        let (sim, mut client, tag) = setup(dialect, version).await;
        assert_eq!(client.change(&tag, "grant bob@local read").await, "ok");
        assert_eq!(client.change(&tag, "revoke bob admin").await, "ok");
        assert!(
            client
                .change(&tag, "grant bob read")
                .await
                .contains("already has")
        );
        let history = sim.history(&Place::model(MODEL), "bob");
        assert_eq!(history, [Some("read".into()), Some("write".into())]);
        client.change(&tag, "revoke Bob read").await;
        assert_eq!(bob(&sim).is_some(), dialect == Juju4);
    }
}

#[tokio::test]
async fn disabled_and_removed_users_on_3() {
    let (sim, mut client, tag) = setup(Juju36, "3.6.3").await;
    sim.disable_user("bob");
    assert!(
        client
            .change(&tag, "grant bob write")
            .await
            .ends_with("is disabled")
    );
    assert_eq!(bob(&sim).unwrap(), "write");
    assert!(
        client
            .change(&tag, "revoke bob write")
            .await
            .ends_with("is disabled")
    );
    assert_eq!(client.change(OFFER, "grant bob consume").await, "ok");
    assert!(
        client
            .change(OFFER, "revoke bob read")
            .await
            .ends_with("is disabled")
    );
    assert_eq!(
        client.about("UserManager.UserInfo", "user-bob").await["result"]["disabled"],
        true
    );

    sim.remove_user("bob");
    assert_eq!(bob(&sim), None);
    assert!(
        client
            .change(OFFER, "revoke bob read")
            .await
            .ends_with("permanently deleted")
    );
    assert_eq!(sim.level(&Place::offer(OFFER), "bob").unwrap(), "consume");
    assert_eq!(client.offer_users().await, "gateway=admin alice=admin");
    let info = client.about("UserManager.UserInfo", "user-bob").await;
    assert_eq!(info["error"]["code"], "unauthorized access");

    let (sim, mut client, _) = setup(Juju36, "3.6.20").await;
    client.change(OFFER, "grant bob consume").await;
    sim.remove_user("bob");
    assert_eq!(
        client.offer_users().await,
        "gateway=admin alice=admin everyone@external=read"
    );
}

#[tokio::test]
async fn juju_4_hides_disabled_users_and_keeps_an_admin() {
    let (sim, mut client, tag) = setup(Juju4, "4.0.8").await;
    client.change(&tag, "grant bob admin").await;
    sim.disable_user("bob");
    let info = client.about("ModelManager.ModelInfo", &tag).await;
    assert_eq!(users(&info["result"]), "alice=admin gateway=admin");
    assert_eq!(
        client.change(&tag, "revoke bob read").await,
        r#"active users "bob": user not found"#
    );
    assert_eq!(client.change(&tag, "revoke alice read").await, "ok");
    assert_eq!(
        client.change(&tag, "revoke gateway admin").await,
        "model would be left without an admin user"
    );
    assert_eq!(bob(&sim).unwrap(), "admin");
}

#[tokio::test]
async fn a_superuser_without_its_own_grant_on_4() {
    for (version, listed, can_change) in [
        ("4.0.3", "alice=admin gateway=admin", true),
        ("4.0.6", "gateway=", true),
        ("4.0.7", "gateway=", false),
    ] {
        let (sim, mut client, tag) = setup(Juju4, version).await;
        assert_eq!(client.offer_users().await, "alice=admin gateway=admin");
        sim.set_level(&Place::model(MODEL), USERNAME, None);
        assert_eq!(client.offer_users().await, listed, "{version}");
        let reply = client
            .call(MODIFY, changes(&tag, &["grant bob read"]))
            .await;
        assert_eq!(
            (reply["error"].is_null(), bob(&sim).is_some()),
            (can_change, can_change)
        );
    }
}

#[tokio::test]
async fn the_facade_version_shapes_the_owner() {
    for (version, owner) in [("4.0.6", "ann-example-com"), ("4.0.8", "Ann@example.com")] {
        let (sim, mut client, _) = setup(Juju4, version).await;
        sim.add_model("Ann@example.com", "lab");
        for (facade, field, prefix) in [(10, "owner-tag", "user-"), (11, "qualifier", "")] {
            let params = json!({"tag": "user-gateway"});
            let reply = client
                .call_version("ModelManager.ListModels", facade, params)
                .await;
            assert_eq!(
                reply["response"]["user-models"][0]["model"][field],
                format!("{prefix}{owner}")
            );
        }
        let reply = client
            .call_version("Controller.AllModels", 12, json!({}))
            .await;
        assert!(
            reply["error"]
                .as_str()
                .unwrap()
                .starts_with("runtime error")
        );
    }
}

#[tokio::test]
async fn offers_suspend_relations_and_filter_by_consumer() {
    for (dialect, version) in [(Juju36, "3.6.3"), (Juju4, "4.0.8")] {
        let (sim, mut client, _) = setup(dialect, version).await;
        let filter = json!({"offer-name": "^db$", "allowed-users": ["user-bob"]});
        client.change(OFFER, "grant bob consume").await;
        sim.connect_relation(OFFER, "bob");
        sim.cut_offer_list(OFFER, &["bob"]);
        let offer = &client.offers(filter.clone()).await[0];
        assert_eq!(offer["connections"][0]["status"]["status"], "joined");
        assert_eq!(users(offer).contains("bob"), dialect == Juju4);

        assert_eq!(client.change(OFFER, "revoke bob consume").await, "ok");
        assert_eq!(client.offers(filter).await.is_array(), dialect == Juju4);
        client.change(OFFER, "grant bob consume").await;
        assert_eq!(sim.relation_suspended(OFFER, "bob"), dialect == Juju36);
    }
}

#[tokio::test]
async fn offer_lookups_misalign_and_confuse_namesakes() {
    for (dialect, version, slot) in [(Juju36, "3.6.3", 0), (Juju4, "4.0.8", 1)] {
        let (sim, mut client, _) = setup(dialect, version).await;
        sim.add_model("bob", "web");
        sim.add_offer("bob/web.db");
        let params = json!({"offer-urls": ["far:alice/web.db", OFFER, "bob/web.db"]});
        let reply = client
            .call("ApplicationOffers.ApplicationOffers", params)
            .await;
        let results = &reply["response"]["results"];
        assert_eq!(results[slot]["result"]["offer-url"], OFFER);
        assert_eq!(results[slot + 1]["error"]["code"], "not found");
    }
}

#[tokio::test]
async fn rights_are_the_callers_and_can_be_stale() {
    let (sim, mut gateway, tag) = setup(Juju36, "3.6.3").await;
    let mut client = Client::login(&sim, "bob").await;
    assert_eq!(
        client.change(&tag, "grant bob read").await,
        "permission denied"
    );
    sim.set_level(&Place::Controller, "bob", Some("superuser"));
    assert_eq!(
        client.change(&tag, "grant bob read").await,
        "permission denied"
    );
    let mut client = Client::login(&sim, "bob").await;
    assert_eq!(client.change(&tag, "grant bob read").await, "ok");
    assert_eq!(
        gateway.change("cloud-aws", "grant gateway admin").await,
        "cannot change your own cloud access"
    );
}

#[tokio::test]
async fn juju_4_shows_everyones_level_on_external_users() {
    for (dialect, version, listed, access) in [
        (
            Juju36,
            "3.6.3",
            "admin=admin everyone@external=add-model",
            Value::Null,
        ),
        (
            Juju4,
            "4.0.8",
            "admin=admin eve@idp=add-model",
            json!("login"),
        ),
    ] {
        let (sim, mut client, _) = setup(dialect, version).await;
        client.change(OFFER, "grant eve@idp read").await;
        client
            .change("cloud-aws", "grant everyone@external add-model")
            .await;
        sim.set_level(&Place::Controller, "everyone@external", Some("login"));
        assert_eq!(
            users(&client.about("Cloud.CloudInfo", "cloud-aws").await["result"]),
            listed
        );
        let found = client
            .about("Controller.GetControllerAccess", "user-eve@idp")
            .await;
        assert_eq!(found["result"]["access"], access);
    }
}

#[tokio::test]
async fn a_migrated_model_keeps_its_uuid_and_grants() {
    let (sim, mut client, tag) = setup(Juju36, "3.6.3").await;
    let other = Simulator::start(Juju36).await.unwrap();
    client.change(OFFER, "grant bob consume").await;
    let mut owner = Client::login(&sim, "alice").await;
    sim.migrate(MODEL, &other);
    let method = "ModelManager.ModelInfo";
    assert_eq!(
        client.about(method, &tag).await["error"]["code"],
        "unauthorized access"
    );
    assert_eq!(
        owner.about(method, &tag).await["error"]["code"],
        "redirection required"
    );

    let mut client = Client::login(&other, USERNAME).await;
    assert_eq!(
        users(&client.about(method, &tag).await["result"]),
        "alice=admin"
    );
    assert!(client.offer_users().await.contains("bob=consume"));
    other.break_model(MODEL, true);
    assert_eq!(client.about(method, &tag).await["error"]["code"], "");
    other.destroy(&Place::model(MODEL));
    assert!(other.levels(&Place::offer(OFFER)).is_empty());
}

#[tokio::test]
async fn each_fault_applies_what_it_says() {
    let (message, code) = ("no".to_owned(), String::new());
    for (fault, answered, level) in [
        (
            Fault::Fail {
                message: message.clone(),
                code: code.clone(),
            },
            true,
            None,
        ),
        (
            Fault::RefuseItems {
                indexes: vec![1],
                message,
                code,
            },
            true,
            Some("read"),
        ),
        (Fault::HangUpBefore, false, None),
        (Fault::HangUpAfterItems(1), false, Some("read")),
        (Fault::HangUpAfter, false, Some("write")),
        (Fault::HangUpAndHold, false, None),
    ] {
        let (sim, mut client, tag) = setup(Juju36, "3.6.3").await;
        sim.fault_next("ModifyModelAccess", fault.clone());
        let reply = client
            .call(
                MODIFY,
                changes(&tag, &["grant bob read", "grant bob write"]),
            )
            .await;
        assert_eq!(
            (reply.is_object(), bob(&sim).as_deref()),
            (answered, level),
            "{fault:?}"
        );
    }
}

#[tokio::test]
async fn held_calls_land_late_and_out_of_order() {
    let (sim, mut client, tag) = setup(Juju36, "3.6.3").await;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    sim.on_change(move |_, user, before, after| {
        log.lock().unwrap().push(format!(
            "{user} {} {}",
            before.unwrap_or("-"),
            after.unwrap_or("-")
        ));
    });
    for (fault, words) in [
        (Fault::Hold, "revoke bob admin"),
        (Fault::Hold, "grant bob admin"),
        (Fault::ApplyAndStall, "grant bob read"),
    ] {
        sim.fault_next("ModifyModelAccess", fault);
        client.send(MODIFY, 10, changes(&tag, &[words])).await;
    }
    assert_eq!(client.call("Pinger.Ping", json!({})).await["request-id"], 5);
    assert_eq!(sim.held(), 2);
    sim.release_one_held(1);
    assert_eq!(client.receive().await["request-id"], 3);
    drop(client);
    sim.release_held();
    assert_eq!(
        *seen.lock().unwrap(),
        ["bob - read", "bob read admin", "bob admin write"]
    );
    let counts = Counts {
        logins: 1,
        calls: 3,
        writes: 3,
        write_items: 3,
        most_in_flight: 3,
        audit_logged: 4,
        ..Counts::default()
    };
    assert_eq!(sim.counts(), counts);
}

#[tokio::test]
async fn a_slow_call_is_applied_after_its_client_has_gone() {
    let (sim, mut client, tag) = setup(Juju36, "3.6.3").await;
    sim.set_latency(Duration::from_millis(20), Duration::from_millis(5));
    sim.serialise_items(true);
    let hand = sim.clone();
    sim.set_hook(move |_| {
        hand.set_level(&Place::model(MODEL), "bob", Some("read"));
        hand.drop_connections();
        Fault::None
    });
    assert_eq!(client.change(&tag, "revoke bob admin").await, "hung up");
    until(async || bob(&sim).as_deref() == Some("write")).await;
    sim.clear_hook();
}

#[tokio::test]
async fn it_goes_down_comes_back_and_stops() {
    let (sim, mut client, tag) = setup(Juju36, "3.6.3").await;
    let second = sim.add_address().await.unwrap();
    sim.set_down(true);
    assert_eq!(client.change(&tag, "grant bob read").await, "hung up");
    assert!(Client::dial(&sim, second).await.is_err());
    sim.set_down(false);
    assert!(Client::dial(&sim, second).await.is_ok());
    assert_eq!(bob(&sim), None);

    let mut client = Client::login(&sim, USERNAME).await;
    drop(sim);
    assert_eq!(client.receive().await, Value::Null);
}
