//! Asking for access and deciding on it, from a terminal.

use std::time::Duration;

use anyhow::ensure;
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::sleep;

use super::remote::{Notice, RemoteArguments, is_passing};
use super::{plain, print, remark};

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct AskArguments {
    /// A target ID, or Juju's spelling such as prod:alice/web
    target: String,
    /// What Juju's spelling names: model, offer, cloud or controller. The default is model
    #[arg(long)]
    kind: Option<String>,
    /// The level
    #[arg(long, value_name = "LEVEL")]
    access: String,
    /// How long the access lasts from its approval, such as 1h
    #[arg(long, value_name = "DURATION")]
    ttl: String,
    /// Why, for the approvers and the audit trail
    #[arg(long)]
    reason: String,
    /// Which one, if several fit
    #[arg(long)]
    entitlement: Option<String>,
    /// Print the request, and do not wait for the decision
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    remote: RemoteArguments,
}

#[derive(clap::Args)]
pub(super) struct ListArguments {
    /// Only those that wait for your own decision
    #[arg(long)]
    to_approve: bool,
    /// Only those in this state, such as waiting or granted
    #[arg(long)]
    state: Option<String>,
    /// Only this user's
    #[arg(long)]
    user: Option<String>,
    #[command(flatten)]
    remote: RemoteArguments,
}

#[derive(clap::Args)]
pub(super) struct DecisionArguments {
    /// The request's ID
    id: String,
    /// Why, for the audit trail
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    remote: RemoteArguments,
}

#[derive(Deserialize)]
struct Request {
    id: String,
    state: String,
    user: String,
    target_id: String,
    access: String,
    ttl: String,
    reason: String,
    approvals: Vec<IgnoredAny>,
    approvals_needed: usize,
    expires_at: Option<String>,
    outcome: Option<String>,
    #[serde(default)]
    pending: bool,
    #[serde(default)]
    abandoned: bool,
    #[serde(default)]
    warnings: Vec<Notice>,
}

impl Request {
    /// It starts with the ID, and ends with what the requester wrote.
    fn line(&self) -> String {
        let Self {
            id,
            state,
            user,
            target_id,
            access,
            ttl,
            reason,
            ..
        } = self;
        let standing = match (state.as_str(), &self.expires_at) {
            ("waiting", _) => format!(
                "waiting, with {} of {} approvals",
                self.approvals.len(),
                self.approvals_needed
            ),
            ("granted", Some(end)) => format!("granted until {end}"),
            _ => state.clone(),
        };
        let pending = match (self.pending, self.abandoned) {
            (_, true) => ", but the change was abandoned",
            (true, false) => ", and Juju has yet to follow",
            (false, false) => "",
        };
        plain(&format!(
            "{id}  {user}: {access} on {target_id} for {ttl}; {standing}{pending}; reason: {reason}"
        ))
    }

    fn is_unsettled(&self) -> bool {
        self.state == "waiting" || (self.state == "granted" && self.pending && !self.abandoned)
    }

    fn show(&self) -> anyhow::Result<()> {
        self.warnings
            .iter()
            .for_each(|one| remark(format!("warning: {}", plain(&one.detail))));
        print(self.line())
    }
}

pub(super) async fn ask(arguments: AskArguments) -> anyhow::Result<()> {
    let AskArguments {
        target,
        kind,
        access,
        ttl,
        reason,
        entitlement,
        no_wait,
        remote,
    } = arguments;
    let (remote, kind) = (
        remote.connect()?,
        kind.or((!target.contains('~')).then(|| "model".into())),
    );
    let body = json!({"kind": kind, "target": target, "access": access, "ttl": ttl, "reason": reason, "entitlement": entitlement});
    let asking = remote.request(Method::POST, &["requests"], &[]).json(&body);
    let mut request: Request = remote.send(asking).await?.body;
    request.show()?;
    if no_wait {
        return Ok(());
    }
    if request.state == "waiting" {
        remark("Waiting for the decision. If you stop this, the request waits on.");
    }
    while request.is_unsettled() {
        sleep(BETWEEN_LOOKS).await;
        match remote.get::<Request>(&["requests", &request.id], &[]).await {
            Ok(later) => {
                if later.line() != request.line() {
                    later.show()?;
                }
                request = later;
            }
            Err(error) if is_passing(&error) => remark(format!("{error:#}")),
            Err(error) => return Err(error),
        }
    }
    let outcome = request
        .outcome
        .unwrap_or(format!("the request is {}", request.state));
    ensure!(request.state == "granted", "{}", plain(&outcome));
    ensure!(
        !request.abandoned,
        "Juju did not give the access, and an admin stopped the retries. Withdraw the request, and ask again."
    );
    Ok(())
}

pub(super) async fn list(arguments: ListArguments) -> anyhow::Result<()> {
    let filters = [
        ("to_approve", arguments.to_approve.then_some("true")),
        ("state", arguments.state.as_deref()),
        ("user", arguments.user.as_deref()),
    ];
    let query = Vec::from_iter(
        filters
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let requests: Vec<Request> = arguments
        .remote
        .connect()?
        .all(&["requests"], &query)
        .await?;
    if requests.is_empty() {
        remark("There is none.");
    }
    requests.iter().try_for_each(Request::show)
}

/// `verb` is the last part of the route.
pub(super) async fn decide(verb: &str, arguments: DecisionArguments) -> anyhow::Result<()> {
    let remote = arguments.remote.connect()?;
    let deciding = remote.request(Method::POST, &["requests", arguments.id.trim(), verb], &[]);
    let answer = remote.send::<Request>(deciding.json(&json!({"reason": arguments.reason})));
    answer.await?.body.show()
}
