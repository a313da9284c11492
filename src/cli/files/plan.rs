//! Finding what files would change, by a dry run of each.

use std::path::PathBuf;
use std::process::ExitCode;

use reqwest::{Method, RequestBuilder};
use serde_json::json;

use super::answers::{Consent, Planned, SetAnswer};
use super::read::{File, read_all};
use super::render::{self, Format};
use crate::cli::remote::{Problem, Remote, RemoteArguments};

const HAS_CHANGES: u8 = 2;

#[derive(clap::Args)]
pub(in crate::cli) struct PlanArguments {
    #[command(flatten)]
    files: FileArguments,
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,
}

/// `plan` takes all that `apply` does, so that a pipeline can give both the same.
#[derive(clap::Args)]
pub(super) struct FileArguments {
    /// Access files in YAML or JSON, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    remote: RemoteArguments,
    /// Act as this manager. Takes the admin role
    #[arg(long)]
    manager: Option<String>,
    /// Take over the users' outside access, so that it can be lowered. Takes the admin role
    #[arg(long)]
    import: bool,
    /// Bring back the claims that a revoke or an offboarding has ended. Takes the admin role
    #[arg(long)]
    restore: bool,
    /// Go ahead even if a model is left with no admin
    #[arg(long)]
    allow_lockout: bool,
    /// Go ahead even if Juju will suspend a user's relations to an offer
    #[arg(long)]
    allow_suspend: bool,
    /// Go ahead even if over half of a set's grants, and more than 10, are dropped
    #[arg(long)]
    allow_mass_removal: bool,
}

/// Each consent's parameter, and the code of the refusal that asks for it.
const CONSENTS: [(&str, &str); 3] = [
    ("allow_lockout", "lockout"),
    ("allow_suspend", "relations-in-use"),
    ("allow_mass_removal", "mass-removal"),
];

impl FileArguments {
    fn flags(&self) -> Vec<&'static str> {
        let given = [
            self.allow_lockout,
            self.allow_suspend,
            self.allow_mass_removal,
        ];
        let consents = CONSENTS.into_iter().map(|(name, _)| name).zip(given);
        let flags = consents.chain([("import", self.import), ("restore", self.restore)]);
        flags
            .filter_map(|(name, is_given)| is_given.then_some(name))
            .collect()
    }

    pub fn whose(&self) -> Vec<(&str, &str)> {
        self.manager
            .iter()
            .map(|name| ("manager", name.as_str()))
            .collect()
    }

    /// With the flags that were given.
    pub fn put(&self, remote: &Remote, file: &File) -> RequestBuilder {
        self.put_with(remote, file, &self.flags())
    }

    fn put_with(&self, remote: &Remote, file: &File, flags: &[&str]) -> RequestBuilder {
        let mut query = self.whose();
        query.extend(flags.iter().map(|&flag| (flag, "true")));
        let request = remote.request(Method::PUT, &["sets", &file.set.to_string()], &query);
        request.json(&json!({"bindings": file.bindings}))
    }

    /// Every file is read before any is planned.
    pub async fn plan_all(&self) -> anyhow::Result<(Remote, Vec<(File, Planned)>)> {
        let (files, remote) = (read_all(&self.files)?, self.remote.connect()?);
        let mut plans = Vec::new();
        for file in files {
            let planned = self
                .plan_one(&remote, &file)
                .await
                .map_err(|error| blame(&file, error))?;
            plans.push((file, planned));
        }
        Ok((remote, plans))
    }

    /// The gateway says which consents it needs by refusing to go on without each.
    async fn plan_one(&self, remote: &Remote, file: &File) -> anyhow::Result<Planned> {
        let (given, mut consents) = (self.flags(), Vec::new());
        let mut flags = Vec::from_iter(
            given
                .iter()
                .copied()
                .filter(|flag| !flag.starts_with("allow_")),
        );
        flags.push("dry_run");
        loop {
            let error = match remote
                .send::<SetAnswer>(self.put_with(remote, file, &flags))
                .await
            {
                Ok(answer) => return Ok(Planned::new(file, answer, consents)),
                Err(error) => error,
            };
            let needed = error.downcast_ref::<Problem>().and_then(|problem| {
                let (name, _) = CONSENTS
                    .into_iter()
                    .find(|(_, code)| *code == problem.code)?;
                (!flags.contains(&name)).then_some((name, &problem.detail))
            });
            let Some((name, detail)) = needed else {
                return Err(error);
            };
            flags.push(name);
            let flag = format!("--{}", name.replace('_', "-"));
            consents.push(Consent {
                detail: detail.replace(&format!("send {name}=true"), &format!("give {flag}")),
                given: given.contains(&name),
                flag,
            });
        }
    }
}

/// Says which file an error is about, and which line if the gateway names a field.
pub(super) fn blame(file: &File, error: anyhow::Error) -> anyhow::Error {
    let detail = error
        .downcast_ref::<Problem>()
        .map(|problem| problem.detail.as_str());
    let place = file.place(detail.unwrap_or_default());
    error.context(place)
}

pub(in crate::cli) async fn plan(arguments: PlanArguments) -> anyhow::Result<ExitCode> {
    let (_, plans) = arguments.files.plan_all().await?;
    let plans = Vec::from_iter(plans.iter().map(|(_, planned)| planned));
    render::print(arguments.format, &plans)?;
    Ok(match plans.iter().any(|one| one.has_changes()) {
        true => HAS_CHANGES.into(),
        false => ExitCode::SUCCESS,
    })
}
