//! Sets and groups through two real processes on one PostgreSQL database.

use futures_util::future::join_all;

use super::*;
use crate::replicas::pair;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn racing_writes_of_a_set_and_its_group_end_as_the_last_ones_say() {
    let (setup, one, other) = pair().await;
    let users = ["bob", "carol", "dave"];
    one.client.put(TEAM, members("")).await.ok();
    let churn = users.iter().enumerate().map(async |(number, user)| {
        for round in 0..8 + number {
            let gateway = [&one, &other][(round + number) % 2];
            let method = ["PUT", "DELETE"][round % 2];
            let answer = gateway
                .client
                .send(method, &format!("{TEAM}/members/{user}"), "")
                .await;
            assert!(answer.status < 300, "{}", answer.text);
        }
    });
    let declaring = async {
        for (round, level) in ["read", "admin", "read", "write"].into_iter().enumerate() {
            let answer = [&one, &other][round % 2]
                .client
                .put(SET, document(&[(level, ALICES, "+team")]))
                .await;
            assert!(answer.status < 300, "{}", answer.text);
        }
    };
    tokio::join!(join_all(churn), declaring);
    eventually("the set is in sync", async || {
        standing(&other.client).await == "in_sync"
    })
    .await;
    for place in [web(), db()] {
        assert_eq!(
            users.map(|user| setup.juju.level(&place, user)),
            [None, Some("write".into()), None]
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn another_replica_finishes_the_removal_of_one_that_was_killed() {
    let (setup, one, other) = pair().await;
    one.client.put(TEAM, members("bob")).await.ok();
    one.client
        .put(SET, document(&[("write", ALICES, "+team")]))
        .await
        .ok();
    setup.juju.set_hook(|call| match call.method == "UserInfo" {
        true => Fault::Hold,
        false => Fault::None,
    });
    let killing = async {
        // A scan makes that call too, so a held one does not prove the commit.
        eventually("the group's change has committed", async || {
            setup.juju.held() > 0 && other.client.get(TEAM).await.text.contains("carol")
        })
        .await;
        one.signal("KILL");
    };
    _ = tokio::join!(
        one.client
            .attempt("PUT", TEAM, members("carol").to_string()),
        killing
    );
    setup.juju.clear_hook();
    setup.juju.release_held();
    eventually("the set is in sync", async || {
        standing(&other.client).await == "in_sync"
    })
    .await;
    assert_eq!(
        ["bob", "carol"].map(|user| setup.juju.level(&db(), user)),
        [None, Some("write".into())]
    );
}
