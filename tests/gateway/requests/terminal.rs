//! `request`, `requests`, `approve`, `deny` and `withdraw`, as the real program.

use super::*;

pub const ASK: &str = "request prod:alice/web --access write --ttl 1h --reason INC-7";

pub async fn run(app: &TestApp, user: &str, words: &str) -> (bool, String) {
    let mut program = command();
    program.args(words.split(' '));
    program.env("JUJU_GATEWAY_URL", app.admin.base());
    program.env("JUJU_GATEWAY_TOKEN", token_of(user, user));
    output(program).await
}

/// dave waits for a request, and answers it.
async fn answer(app: &TestApp, verb: &str) {
    let mut listed = String::new();
    eventually("there is one to approve", async || {
        listed = run(app, "dave", "requests --to-approve").await.1;
        listed.contains("bob: write on model~prod~alice~web for 1h; waiting, with 0 of 1")
    })
    .await;
    let id = listed.split(' ').next().unwrap();
    let (succeeded, text) = run(app, "dave", &format!("{verb} {id} --reason Friday")).await;
    assert!(succeeded, "{text}");
}

#[tokio::test]
async fn request_waits_for_the_decision() {
    let app = entitled(Dialect::Juju36).await;
    let ((succeeded, text), ()) = tokio::join!(run(&app, "bob", ASK), answer(&app, "deny"));
    assert!(
        !succeeded && text.contains("dave denied it: Friday"),
        "{text}"
    );
    assert_eq!(app.level(&web(), "bob"), "-");

    let ((succeeded, text), ()) = tokio::join!(run(&app, "bob", ASK), answer(&app, "approve"));
    assert!(succeeded && text.contains("granted until"), "{text}");
    assert_eq!(app.level(&web(), "bob"), "write");

    let id = text.split(' ').next().unwrap();
    assert!(run(&app, "bob", &format!("withdraw {id}")).await.0);
    assert_eq!(app.level(&web(), "bob"), "-");
}

#[tokio::test]
async fn a_refusal_gives_its_cause() {
    let app = entitled(Dialect::Juju36).await;
    assert!(run(&app, "bob", &format!("{ASK} --no-wait")).await.0);
    for (words, cause) in [
        (ASK.replace("1h", "9h"), "You may ask for: one"),
        ("approve nothing".into(), "no such request"),
        ("requests --state open".into(), "state"),
    ] {
        let (succeeded, text) = run(&app, "bob", &words).await;
        assert!(!succeeded && text.contains(cause), "{words}: {text}");
    }
    assert_eq!(app.level(&web(), "bob"), "-");
}
