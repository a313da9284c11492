//! Reading a model user by user, where its list is not to be had. `ListModelSummaries` gives a
//! superuser another user's level on each model.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use crate::access::{Finding, Kind, Snapshot, UserName};
use crate::backend::Probe;
use crate::juju::session::Session;
use crate::juju::wire::{Item, Results, SUMMARIES, Tag, finding};
use crate::runtime::Guarded;

/// Each costs Juju a summary of every model.
const MOST_USERS: usize = 32;

/// Levels by model UUID. `None` if they could not be read.
type Levels = Option<HashMap<String, String>>;

/// One call for each user, however many models need it.
#[derive(Default)]
pub(super) struct Summaries(Guarded<HashMap<UserName, Arc<OnceCell<Levels>>>>);

impl Summaries {
    /// Adds what can be proved of the users concerned, and of the owner, who is likely an admin.
    pub async fn fill_in(
        &self,
        session: &Session<'_>,
        probe: &Probe,
        snapshot: &mut Snapshot,
        deadline: Instant,
    ) {
        let is_loose = session.release().summaries_are_loose();
        let concerned = probe.expected.iter().filter(|one| one.concerned);
        let users = concerned.map(|one| &one.user).take(MOST_USERS);
        let users = users.chain(probe.target.id.owner());
        let users = Vec::from_iter(users.filter(|user| user.is_local() || !is_loose));
        let uuid = probe.target.model_uuid.as_deref().unwrap_or_default();
        let findings = users.iter().map(|&user| async move {
            let cell = self.0.lock().entry(user.clone()).or_default().clone();
            let levels = cell
                .get_or_init(|| ask(session, user, deadline))
                .await
                .as_ref()?;
            let found = match levels.get(uuid) {
                Some(access) => finding(Kind::Model, access),
                None if is_loose => return None,
                None => Finding::Nothing,
            };
            Some((user.clone(), found))
        });
        let findings = join_all(Vec::from_iter(findings)).await;
        snapshot.findings.extend(findings.into_iter().flatten());
    }
}

async fn ask(session: &Session<'_>, user: &UserName, deadline: Instant) -> Levels {
    #[derive(Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Summary {
        uuid: String,
        user_access: String,
    }
    // With `all`, Juju 4 leaves the levels empty.
    let all = session.release().summaries_are_loose();
    let params = json!({"user-tag": Tag::user(user), "all": all});
    let answer = session.ask_until::<Results<Item<Summary>>>(SUMMARIES, &params, deadline);
    let summaries = answer.await.ok()?.results.into_iter();
    let levels = summaries.map(|item| item.into_result().map(|one| (one.uuid, one.user_access)));
    levels.collect::<Result<_, _>>().ok()
}
