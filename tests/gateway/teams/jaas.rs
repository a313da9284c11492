//! Sets on JAAS, where each level is a relation of its own.

use super::*;
use crate::backends::{ALICE, start};

const BOB: &str = "bob@example.com";

#[tokio::test]
async fn a_member_has_just_the_relation_that_is_implied() {
    let app = start(Dialect::Jaas).await;
    app.juju.add_model(ALICE, "team-1");
    let place = Place::model(&format!("{ALICE}/team-1"));
    app.juju.set_relation(&place, BOB, "read", true);
    app.admin
        .put(
            TEAM,
            json!({"members": [{"user": BOB, "ttl": "1h"}, "local"]}),
        )
        .await
        .ok();
    let pattern = format!("model~prod~{ALICE}~team-*");
    app.portal
        .put(SET, document(&[("read", &pattern, "local")]))
        .await
        .problem(422, "invalid-request");
    app.portal
        .put(
            SET,
            document(&[("admin", &pattern, "+team"), ("write", &pattern, BOB)]),
        )
        .await
        .ok();
    assert_eq!(
        (app.juju.relations(&place, BOB), standing(&app.portal).await),
        (vec!["read", "admin"], "drifted no-domain".into())
    );
    app.after(3601).await;
    assert_eq!(
        (app.juju.relations(&place, BOB), app.history(&place, BOB)),
        (vec!["read", "write"], "admin write".into())
    );

    app.juju.add_model(ALICE, "team-2");
    app.scan().await;
    assert_eq!(
        app.level(&Place::model(&format!("{ALICE}/team-2")), BOB),
        "write"
    );
    app.portal.delete(SET).await.ok();
    assert_eq!(app.juju.relations(&place, BOB), ["read"]);
}
