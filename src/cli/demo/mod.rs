//! The real gateway on a temporary ledger, against the simulator.

mod estate;
mod guide;
mod story;

use std::net::Ipv4Addr;
use std::time::Duration;

use uuid::Uuid;

use estate::{ENTITLEMENT, furnished_jaas, furnished_juju};
use guide::{Tokens, guide};

use super::remote::Remote;
use super::{local_issuer, print, serve};
use crate::auth::{TokenRequest, WrittenPowers};
use crate::config::Config;

const TOKEN_LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

pub(super) async fn run(listen: &str) -> anyhow::Result<()> {
    let (juju, jaas) = (furnished_juju().await?, furnished_jaas().await?);
    let folder = tempfile::tempdir()?;
    let secret = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
    let settings = format!(
        "default_controller = 'prod'\nauth.local.secret = '{secret}'{}{}{ENTITLEMENT}",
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
    serve(&config, async |gateway| {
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
        story::play(&cast, &juju).await?;
        // The next scan, which would find the drift, is minutes away.
        gateway.scan_once().await?;
        print(guide(address, &tokens))
    })
    .await
}
