//! The real gateway on a temporary ledger, against the simulator.

mod estate;
mod guide;
mod story;

use std::net::Ipv4Addr;
use std::time::Duration;

use uuid::Uuid;

use estate::{ENTITLEMENT, furnished_jaas, furnished_juju};
use guide::{Tokens, guide};

use super::print;
use super::remote::Remote;
use super::serve::serve;
use super::token::local_issuer;
use crate::auth::{TokenRequest, WrittenPowers};
use crate::config::Config;
use crate::runtime::Clock;

const TOKEN_LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub(super) async fn run(listen: &str) -> anyhow::Result<()> {
    let (juju, jaas) = (furnished_juju().await?, furnished_jaas().await?);
    let folder = tempfile::tempdir()?;
    let secret = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
    // Days pass between the story's scans, which must not count as overdue.
    let settings = format!(
        "default_controller = 'prod'\ndrift.interval = '1d'\nauth.local.secret = '{secret}'{}{}{ENTITLEMENT}",
        juju.settings("prod"),
        jaas.settings("jaas")
    );
    let mut config = Config::parse(&settings, folder.path())?;
    listen.clone_into(&mut config.listen);
    config.is_demo = true;
    let issue = |subject: &str, role: &str, user: Option<&str>| {
        let request = TokenRequest {
            subject: subject.into(),
            user: user.map(Into::into),
            powers: WrittenPowers {
                role: role.into(),
                ..WrittenPowers::default()
            },
        };
        local_issuer(&config)?.issue(request, TOKEN_LIFE)
    };
    let tokens = Tokens {
        admin: issue("demo", "admin", None)?,
        reader: issue("auditor", "reader", None)?,
        directory: issue("directory", "provisioner", None)?,
        requester: issue("grace", "requester", Some("grace"))?,
        approver: issue("frank", "requester", Some("frank"))?,
        secret,
    };
    let colleague = issue("heidi", "requester", Some("heidi"))?;
    let clock = Clock::default();
    clock.jump(-story::LENGTH);
    serve(&config, clock.clone(), async |gateway| {
        let mut address = gateway.address();
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let cast = story::Cast {
            admin: Remote::on_this_machine(address, &tokens.admin)?,
            grace: Remote::on_this_machine(address, &tokens.requester)?,
            frank: Remote::on_this_machine(address, &tokens.approver)?,
            heidi: Remote::on_this_machine(address, &colleague)?,
        };
        story::play(&cast, &juju, gateway, &clock).await?;
        print(guide(address, &tokens))
    })
    .await
}
