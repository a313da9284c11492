//! Printing a set, or the access that the gateway did not give, as an access file.

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use super::answers::SetAnswer;
use crate::access::teams::Document;
use crate::access::{Level, Naming, Pattern, Scope, SetName, State, TargetId, Terms, UserName};
use crate::api::SetBinding;
use crate::cli::remote::{Notice, Remote, RemoteArguments};
use crate::cli::{plain, print, remark};

#[derive(clap::Args)]
pub(in crate::cli) struct ExportArguments {
    /// The set. With --outside, the name to give the new one
    #[arg(value_parser = SetName::parse)]
    set: SetName,
    #[command(flatten)]
    remote: RemoteArguments,
    /// Whose set it is. The default is the token's own manager
    #[arg(long, conflicts_with = "outside")]
    manager: Option<String>,
    /// Print the access that was given outside the gateway, and is not protected, as of the last scan
    #[arg(long)]
    outside: bool,
    /// With --outside, only on the target IDs that match, such as 'model~prod~alice~*'. May be repeated
    #[arg(long = "target", value_name = "PATTERN", requires = "outside", value_parser = Pattern::parse)]
    targets: Option<Vec<Pattern>>,
}

#[derive(Deserialize)]
struct Grant {
    target_id: TargetId,
    user: UserName,
    outside_access: Option<String>,
    protected: bool,
    state: String,
}

/// An access file with nothing in it that says nothing.
#[derive(Serialize)]
struct Written<'a> {
    set: &'a SetName,
    bindings: Vec<WrittenBinding<'a>>,
}

#[derive(Serialize)]
struct WrittenBinding<'a> {
    targets: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    groups: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    users: &'a [String],
    access: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

pub(in crate::cli) async fn export(arguments: ExportArguments) -> anyhow::Result<()> {
    let (remote, set) = (arguments.remote.connect()?, &arguments.set);
    let bindings = match arguments.outside {
        true => outside(&remote, arguments.targets).await?,
        false => {
            let whose = Vec::from_iter(arguments.manager.as_deref().map(|name| ("manager", name)));
            let found: SetAnswer = remote.get(&["sets", &set.to_string()], &whose).await?;
            for Notice { id, code, .. } in &found.skipped {
                remark(plain(&format!("note: the set skips {id} ({code})")));
            }
            found.bindings
        }
    };
    ensure!(!bindings.is_empty(), "there is no such access to export");
    if let Err(error) = set.require_declarable() {
        remark(format!("note: {error}"));
    }
    let bindings = bindings.iter().map(|one| WrittenBinding {
        targets: &one.targets,
        groups: &one.groups,
        users: &one.users,
        access: &one.access,
        expires_at: one.expires_at.as_deref(),
        reason: one.reason.as_deref(),
    });
    let bindings = bindings.collect();
    print(serde_saphyr::to_string(&Written { set, bindings })?.trim_end_matches('\n'))
}

async fn outside(
    remote: &Remote,
    targets: Option<Vec<Pattern>>,
) -> anyhow::Result<Vec<SetBinding>> {
    let wanted = Scope {
        targets,
        ..Scope::default()
    };
    let grants = remote.all::<Grant>(&["grants"], &[]).await?;
    let grants = grants.iter().filter(|one| {
        !one.protected
            && one.state != State::TargetGone.as_str()
            && wanted.allows(&one.target_id, Naming::AnyCase)
    });
    let held = Vec::from_iter(grants.filter_map(|grant| {
        let terms = Terms {
            level: Level::named(grant.outside_access.as_ref()?)?,
            expires_at: None,
            reason: None,
            via: None,
        };
        Some((grant, terms))
    }));
    let document = Document::of_claims(
        held.iter()
            .map(|(grant, terms)| (&grant.target_id, &grant.user, terms)),
    );
    Ok(document.bindings.iter().map(Into::into).collect())
}
