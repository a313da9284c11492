//! The `token` command.

use std::time::Duration;

use anyhow::Context;

use crate::auth::{Local, TokenRequest, WrittenPowers};
use crate::config::Config;
use crate::settings;

#[derive(clap::Args)]
pub(super) struct TokenArguments {
    /// Who the token is for. Its actor is local:SUBJECT
    #[arg(long)]
    subject: String,
    /// requester, reader, writer, admin or provisioner
    #[arg(long)]
    role: String,
    /// A shared name that owns the token's claims, in place of its actor
    #[arg(long)]
    manager: Option<String>,
    /// How long the token lasts
    #[arg(long, default_value = "24h", value_parser = settings::parse_duration)]
    ttl: Duration,
    /// Limit it to the target IDs that match, such as 'model~prod~alice~*'. May be repeated
    #[arg(long = "target", value_name = "PATTERN")]
    targets: Option<Vec<String>>,
    /// Limit it to claiming this level. May be repeated
    #[arg(long = "level", value_name = "LEVEL")]
    levels: Option<Vec<String>>,
    /// Limit it to the users that match, such as '*@example.com', or to `self`. May be repeated
    #[arg(long = "user", value_name = "PATTERN")]
    users: Option<Vec<String>>,
    /// Each claim that it writes must end within this
    #[arg(long, value_name = "DURATION")]
    max_ttl: Option<String>,
    /// Each claim that it writes must have a reason
    #[arg(long)]
    require_reason: bool,
    /// Its bearer's own Juju name, for asking and approving
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,
}

pub(super) fn local_issuer(config: &Config) -> anyhow::Result<Local> {
    let settings = config
        .auth
        .local
        .as_ref()
        .context("auth.local.secret: it is not set");
    settings.and_then(Local::new).context(config.source.clone())
}

pub(super) fn issue(config: &Config, arguments: TokenArguments) -> anyhow::Result<String> {
    let request = TokenRequest {
        subject: arguments.subject,
        user: arguments.user,
        powers: WrittenPowers {
            role: arguments.role,
            manager: arguments.manager,
            targets: arguments.targets,
            levels: arguments.levels,
            users: arguments.users,
            max_ttl: arguments.max_ttl,
            require_reason: arguments.require_reason,
        },
    };
    local_issuer(config)?.issue(request, arguments.ttl)
}
