//! `plan`, `apply` and `export`, as the real program.

use std::path::Path;
use std::process::Command;

use super::*;

const WEB_FILE: &str = "set: web\nbindings:\n  - targets: [model~prod~alice~web]\n    users: [bob]\n    access: write\n";

struct Ran {
    code: i32,
    out: String,
    err: String,
}

fn program(app: &TestApp, words: &str) -> Command {
    let mut program = command();
    program
        .args(words.split(' '))
        .current_dir(app.setup.folder.path());
    program.env("JUJU_GATEWAY_URL", app.admin.base() + "/");
    program.env(
        "JUJU_GATEWAY_TOKEN",
        token(json!({"sub": "ops", "role": "admin"})),
    );
    program
}

async fn finish(mut program: Command) -> Ran {
    let output = tokio::task::spawn_blocking(move || program.output())
        .await
        .unwrap()
        .unwrap();
    Ran {
        code: output.status.code().unwrap(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

/// Checks its exit code.
async fn run(app: &TestApp, words: &str, code: i32) -> Ran {
    let ran = finish(program(app, words)).await;
    assert_eq!(ran.code, code, "{words}\n{}{}", ran.out, ran.err);
    ran
}

#[tokio::test]
async fn plan_shows_what_apply_then_does() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.juju.set_level(&web(), "bob", Some("read"));
    app.setup.write("web.yaml", WEB_FILE);
    let plan = run(&app, "plan web.yaml", 2).await.out;
    assert!(
        plan.contains("+ model~prod~alice~web~bob  write; in Juju: read -> write\n"),
        "{plan}"
    );
    assert!(
        plan.ends_with("Plan: 1 to add, 0 to change, 0 to end, and 1 level to move in Juju.\n"),
        "{plan}"
    );
    let json: Value = run(&app, "plan --format json web.yaml", 2)
        .await
        .out
        .parse()
        .unwrap();
    assert_eq!(
        (
            &json["total"]["add"],
            &json["sets"][0]["claims"][0]["after"]["access"]
        ),
        (&json!(1), &json!("write"))
    );
    let mut in_colour = program(&app, "plan web.yaml");
    in_colour.env("CLICOLOR_FORCE", "1");
    assert!(finish(in_colour).await.out.contains("\u{1b}[32m+ ") && !plan.contains('\u{1b}'));
    assert_eq!(app.level(&web(), "bob"), "read");

    assert!(
        run(&app, "apply web.yaml", 0)
            .await
            .out
            .ends_with("Set web is in sync, with 1 claim.\n")
    );
    assert_eq!(app.level(&web(), "bob"), "write");
    assert!(
        run(&app, "plan web.yaml", 0)
            .await
            .out
            .ends_with("No changes.\n")
    );
    app.juju.set_level(&web(), "bob", None);
    run(&app, "plan web.yaml", 2).await;
    app.admin.act(&format!("{BOB_ON_WEB}/revoke")).await.ok();
    assert!(
        run(&app, "apply web.yaml", 1)
            .await
            .out
            .contains("skipped model~prod~alice~web~bob (revoked)")
    );
    run(&app, "apply --restore web.yaml", 0).await;
    assert_eq!(app.level(&web(), "bob"), "write");
}

#[tokio::test]
async fn a_bad_file_is_named_with_its_line_and_nothing_is_applied() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.setup
        .write("good.yaml", &WEB_FILE.replace("set: web", "set: good"));
    for (from, to, line, cause) in [
        ("users:", "usres:", 4, "usres"),
        ("write", "wirte", 5, "read, write, admin"),
        ("write\n", "write\n    access: read\n", 6, "access"),
        ("write\n", "write\n    ttl: 8h\n", 6, "expires_at"),
        ("[bob]", "\n      - bob\n      - b b", 6, "user name"),
        ("users: [bob]", "groups: [nobody]", 4, "unknown-group"),
        (
            "web]",
            "web,\n      model~prod~alice~none]",
            4,
            "target-not-found",
        ),
        ("alice~web", "alice~none", 3, "target-not-found"),
        ("set: web", "set: default", 1, "cannot be declared"),
        ("set: web", "set: Good", 1, "also in good.yaml:1"),
        ("    access", "\taccess", 5, ""),
        ("write\n", "write\n---\nset: other\n", 7, ""),
    ] {
        app.setup.write("bad.yaml", &WEB_FILE.replace(from, to));
        let error = run(&app, "apply good.yaml bad.yaml", 1).await.err;
        assert!(
            error.contains(&format!("bad.yaml:{line}: ")) && error.contains(cause),
            "{to}: {error}"
        );
    }
    app.setup
        .write("bad.json", "{\"set\": \"web\",\n \"set\": \"db\"}");
    assert!(
        run(&app, "plan bad.json", 1)
            .await
            .err
            .contains("bad.json:2: duplicate field `set`")
    );
    std::fs::write(
        app.setup.folder.path().join("latin.yaml"),
        b"set: web\n# caf\xe9",
    )
    .unwrap();
    assert!(
        run(&app, "plan latin.yaml", 1)
            .await
            .err
            .contains("latin.yaml:2: this is not UTF-8")
    );
    assert!(
        !run(&app, "plan good.yaml --token-file eyJ.a.b", 1)
            .await
            .err
            .contains("eyJ")
    );
    app.setup.write("empty.yaml", "");
    for words in [
        "plan empty.yaml",
        "plan none.yaml",
        "--url x plan good.yaml",
        "plan",
        "plan good.yaml --format xml",
        "apply --frobnicate",
    ] {
        run(&app, words, 1).await;
    }
    assert_eq!(app.juju.counts().writes, 0);
}

#[tokio::test]
async fn files_as_people_save_them_and_names_that_look_like_other_things() {
    let app = TestApp::start(Dialect::Juju36).await;
    ["no", "007", "1e3"]
        .iter()
        .for_each(|user| app.juju.add_user(user));
    let file = "\u{feff}---\r\n# OPS\r\nset: 007 \r\nbindings:\r\n- kind: Model\r\n  targets: [alice/web]\r\n  groups:\r\n  \
        users: [no, 007, 1e3, ' Bob@local']\r\n  access: Write\r\n  expires_at: 2999-01-01T00:00:00Z\r\n  reason: |\r\n    yes: #1\r\n    no\r\n";
    app.setup.write("odd.yml", file);
    app.setup.write(
        "token",
        &format!("{}\r\n", token(json!({"sub": "ops", "role": "writer"}))),
    );
    run(&app, "apply odd.yml --token-file token", 0).await;
    assert_eq!(
        levels(&app, &web(), "no 007 1e3 bob"),
        "write write write write"
    );
    app.setup
        .write("exported.yaml", &run(&app, "export 007", 0).await.out);
    run(&app, "plan exported.yaml", 0).await;
}

#[tokio::test]
async fn markdown_keeps_users_text_as_text() {
    let app = TestApp::start(Dialect::Juju36).await;
    let mut file = document(&[("read", ON_WEB, "bob")]);
    file["set"] = "web".into();
    file["bindings"][0]["reason"] = "x\n```\n@all <img src=x> \u{1b}[2J".into();
    app.setup.write("web.json", &file.to_string());
    let markdown = run(&app, "plan web.json --format markdown", 2).await.out;
    let (before, rest) = markdown.split_once("```diff\n").unwrap();
    let (inside, after) = rest.split_once("\n```\n").unwrap();
    assert!(
        inside.contains("@all <img") && !format!("{before}{after}").contains(['@', '<']),
        "{markdown}"
    );
    assert!(
        inside.lines().all(|line| line.starts_with(['+', '~', '#']))
            && !markdown.contains('\u{1b}'),
        "{markdown}"
    );
}

#[tokio::test]
async fn consents_are_shown_and_must_be_given() {
    let app = TestApp::start(Dialect::Juju36).await;
    let users = add_users(&app, 12).join(" ");
    app.admin
        .put(
            SET,
            document(&[("consume", &Target::postgresql().id, &users)]),
        )
        .await
        .ok();
    app.juju.connect_relation("alice/db.postgresql", "user3");
    app.setup.write("web.yaml", WEB_FILE);
    let plan = run(&app, "plan web.yaml", 2).await.out;
    assert!(
        plan.contains("needs --allow-mass-removal")
            && plan.contains("needs --allow-suspend: user3"),
        "{plan}"
    );
    assert!(
        run(&app, "apply web.yaml --allow-suspend", 1)
            .await
            .err
            .contains("needs --allow-mass-removal")
    );
    assert_eq!(app.level(&offer(), "user3"), "consume");
    run(
        &app,
        "apply web.yaml --allow-suspend --allow-mass-removal",
        0,
    )
    .await;
    assert_eq!(
        (app.level(&offer(), "user3"), app.level(&web(), "bob")),
        ("-".into(), "write".into())
    );
}

#[tokio::test]
async fn apply_refuses_a_set_that_has_changed_since_its_plan() {
    let app = TestApp::start(Dialect::Juju36).await;
    app.setup.write("web.yaml", WEB_FILE);
    app.juju.fault_next("ListModels", Fault::Hold);
    let overtaking = async {
        eventually("the plan is being made", async || app.juju.held() == 1).await;
        app.admin
            .put(SET, document(&[("read", ON_WEB, "carol")]))
            .await
            .ok();
        app.juju.release_held();
    };
    let (ran, ()) = tokio::join!(run(&app, "apply web.yaml", 1), overtaking);
    assert!(ran.err.contains("changed since its plan"), "{}", ran.err);
    assert_eq!(levels(&app, &web(), "bob carol"), "- read");
}

#[tokio::test]
async fn apply_shows_progress_until_nothing_is_pending() {
    let app = TestApp::with(Dialect::Juju36, "juju.timeout = '3s'").await;
    app.gateway().start_jobs();
    app.setup.write("web.yaml", WEB_FILE);
    app.juju.fault_next("ModifyModelAccess", Fault::Hold);
    let ran = run(&app, "apply web.yaml", 0).await;
    assert!(
        ran.err
            .contains("web: 1 of 1 claims are recorded, and 1 pending in Juju"),
        "{}",
        ran.err
    );
    assert_eq!(app.level(&web(), "bob"), "write");
}

#[tokio::test]
async fn a_team_starts_from_what_juju_holds() {
    let app = TestApp::start(Dialect::Juju36).await;
    for (place, user, level) in [
        (web(), "bob", "write"),
        (db(), "bob", "write"),
        (offer(), "carol", "consume"),
    ] {
        app.juju.set_level(&place, user, Some(level));
    }
    app.scan().await;
    let exported = run(
        &app,
        "export web --outside --target model~*~*~* --target offer~*~*~*~*",
        0,
    )
    .await
    .out;
    assert!(
        !exported.contains("- alice") && !exported.contains("everyone"),
        "{exported}"
    );
    app.setup.write("web.yaml", &exported);
    run(&app, "apply --import web.yaml", 0).await;
    assert_eq!(app.juju.counts().writes, 0);
    app.setup
        .write("web.yaml", &exported.replace("write", "read"));
    run(&app, "apply web.yaml", 0).await;
    assert_eq!(
        (app.level(&db(), "bob"), app.level(&offer(), "carol")),
        ("read".into(), "consume".into())
    );
}

#[tokio::test]
async fn the_committed_schema_is_current() {
    let mut schema = command();
    schema.arg("schema");
    let committed = Path::new(env!("CARGO_MANIFEST_DIR")).join("openapi/access-file.schema.json");
    assert!(
        finish(schema).await.out == std::fs::read_to_string(committed).unwrap(),
        "run: cargo run -q -- schema > openapi/access-file.schema.json"
    );
}

#[tokio::test]
async fn a_grant_moves_between_the_files_of_a_folder_with_no_dip() {
    let app = TestApp::start(Dialect::Juju36).await;
    std::fs::create_dir_all(app.setup.folder.path().join("access/more")).unwrap();
    app.setup.write("access/a.yaml", WEB_FILE);
    run(&app, "apply access", 0).await;
    app.setup
        .write("access/a.yaml", &WEB_FILE.replace("bob", "carol"));
    app.setup.write(
        "access/more/b.yaml",
        &WEB_FILE.replace("set: web", "set: more"),
    );
    run(&app, "apply access", 0).await;
    assert_eq!(
        ["bob", "carol"].map(|user| app.history(&web(), user)),
        ["write", "write"]
    );
}
