//! The last release and this build as replicas. `RELEASE_PROGRAM` names a build of the release, such
//! as the one that `benches/run throughput` makes.

use std::process::Command;

use futures_util::future::join_all;

use super::{contend, setup, variable};
use crate::support::*;

async fn release(setup: &Setup) -> Process {
    let mut command = Command::new(variable("RELEASE_PROGRAM"));
    command.env_clear().args(setup.command("serve").get_args());
    Process::start(command).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL and a build of the release"]
async fn the_release_keeps_serving_through_the_migration() {
    let setup = setup().await;
    let old = release(&setup).await;
    let is_migrated = std::cell::Cell::new(false);
    let writers = [(BOB_ON_WEB, web()), (BOB_ON_OFFER, offer())].map(async |(grant, place)| {
        while !is_migrated.get() {
            old.client.put(grant, access("admin")).await.created();
            old.client.delete(grant).await.ok();
            assert_eq!(setup.juju.level(&place, "bob"), None);
        }
    });
    let upgrade = async {
        let new = setup.serve().await;
        is_migrated.set(true);
        new
    };
    tokio::join!(join_all(writers), upgrade);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and a build of the release"]
async fn the_release_and_this_build_exclude_each_other() {
    let setup = setup().await;
    let old = release(&setup).await;
    contend(&setup, &[&old, &setup.serve().await]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and a build of the release"]
async fn each_ends_what_the_other_claimed() {
    for release_survives in [true, false] {
        let setup = setup().await;
        let mut both = [release(&setup).await, setup.serve().await];
        both.rotate_left(release_survives.into());
        let [mut first, second] = both;
        let on_web = |user| format!("/v1/grants/model~prod~alice~web~{user}");
        setup.juju.set_level(&web(), "bob", Some("read"));
        let timed = json!({"access": "admin", "ttl": "3s"});
        first.client.put(BOB_ON_WEB, timed).await.created();
        let carol = on_web("carol");
        first.client.put(&carol, access("write")).await.created();
        // This raise is sent twice, and the first of the two lands late.
        setup
            .juju
            .fault_next("ModifyOfferAccess", Fault::HangUpAndHold);
        let client = &first.client;
        client.put(BOB_ON_OFFER, access("admin")).await.created();
        first.signal("TERM");
        first.ended().await;

        second.client.delete(&carol).await.ok();
        second.client.delete(BOB_ON_OFFER).await.ok();
        setup.juju.release_held();
        let level = |place, user| setup.juju.level(&place, user);
        assert_eq!(level(offer(), "bob").unwrap(), "admin");
        eventually("only outside access is left", async || {
            let levels = [(web(), "bob"), (web(), "carol"), (offer(), "bob")];
            levels.map(|(place, user)| level(place, user)) == [Some("read".into()), None, None]
        })
        .await;
    }
}
