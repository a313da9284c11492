//! Requests that arrive together share their reads of the ledger, and each gets its own records.

use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn concurrent_requests_see_their_own_claims_and_blocks() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.admin.act("/v1/users/dave/offboard").await.ok();
    // Every third has outside access to go back to.
    let outside = |number: usize| number.is_multiple_of(3).then_some("read");
    let models = Vec::from_iter((0..75).map(|number| {
        app.juju.add_model("alice", &format!("m{number}"));
        let place = Place::model(&format!("alice/m{number}"));
        app.juju.set_level(&place, "bob", outside(number));
        (number, place)
    }));
    let requests = models.iter().map(async |(number, place)| {
        let grant = |user| format!("/v1/grants/model~prod~alice~m{number}~{user}");
        let (bob, dave) = (grant("bob"), grant("dave"));
        let (given, refused) = tokio::join!(
            app.portal.put(&bob, access("write")),
            app.portal.put(&dave, access("write"))
        );
        given.created();
        refused.problem(409, "user-blocked");
        assert_eq!(app.level(place, "bob"), "write");
        app.portal.delete(&bob).await.ok();
        assert_eq!(app.level(place, "bob"), outside(*number).unwrap_or("-"));
        assert_eq!(app.level(place, "dave"), "-");
    });
    join_all(requests).await;
}
