//! The floor: a bare client that reads and writes as the gateway must, and keeps no record.

use juju_access_gateway::simulator::Fault;
use serde_json::{Value, json};

use crate::bare::{Connection, results};
use crate::rig::{Model, Rig};

pub struct Floor {
    connection: Connection,
    read: String,
}

/// Juju has two ways to read a model's users, at different costs. A floor that took the dearer one
/// would flatter the gateway, so this watches a grant to see which it takes.
async fn gateways_read(rig: &Rig) -> String {
    let (reads, seen) = std::sync::mpsc::channel();
    rig.juju.set_hook(move |call| {
        if matches!(&*call.method, "ModelInfo" | "ModelUserInfo") {
            _ = reads.send(format!("{}.{}", call.facade, call.method));
        }
        Fault::None
    });
    let model = rig.models("watched", 1).remove(0);
    rig.grant(&model.id, "watched@external").await;
    rig.juju.clear_hook();
    seen.try_iter().last().expect("the gateway read no model")
}

impl Floor {
    /// This also warms the gateway's connection.
    pub async fn log_in(rig: &Rig) -> Self {
        Self {
            connection: Connection::open(&rig.account()).await.unwrap().0,
            read: gateways_read(rig).await,
        }
    }

    /// Reads the model, and then sends the users in this many calls at once.
    pub async fn grant(&mut self, model: &Model, users: &[String], chunks: usize) {
        let params = json!({"entities": [{"tag": format!("model-{}", model.uuid)}]});
        let read = self.connection.call(&self.read, params).await;
        results(&read.unwrap()).unwrap();
        self.write(model, users, chunks).await;
    }

    /// What a script does: a call for each user in turn, and no read.
    pub async fn grant_in_a_loop(&mut self, model: &Model, users: &[String]) {
        for user in users.chunks(1) {
            self.write(model, user, 1).await;
        }
    }

    async fn write(&mut self, model: &Model, users: &[String], chunks: usize) {
        let tag = format!("model-{}", model.uuid);
        let change = |user| json!({"user-tag": format!("user-{user}"), "action": "grant", "access": "read", "model-tag": tag});
        let calls = users
            .chunks(users.len().div_ceil(chunks))
            .map(|users| json!({"changes": Value::from_iter(users.iter().map(change))}));
        let sent = self
            .connection
            .calls("ModelManager.ModifyModelAccess", calls.collect());
        for response in sent.await.unwrap() {
            results(&response).unwrap();
        }
    }
}
