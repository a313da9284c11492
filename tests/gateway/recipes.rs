//! The commands that the demo prints and the docs give, run against the demo as they stand.

use std::path::Path;

use crate::support::*;

async fn demo() -> (Process, String) {
    let mut demo = command();
    demo.args(["demo", "--listen", "127.0.0.1:0"]);
    let demo = Process::start(demo).await;
    eventually("the demo prints its guide", async || {
        demo.printed().contains("/v1/audit")
    })
    .await;
    let printed = demo.printed();
    let exports = Vec::from_iter(printed.lines().filter(|line| line.starts_with("export ")));
    (demo, exports.join("\n"))
}

/// The JSON answers that the script prints, none of which may be a problem.
async fn run(script: &str) -> Vec<Value> {
    let program = Path::new(env!("CARGO_BIN_EXE_juju-access-gateway"));
    let path = format!(
        "{}:{}",
        program.with_file_name("").display(),
        std::env::var("PATH").unwrap()
    );
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-ec", script])
        .env("no_proxy", "127.0.0.1")
        .env("PATH", path);
    let (succeeded, printed) = output(shell).await;
    assert!(succeeded && !printed.is_empty(), "{script}\n{printed}");
    let answers = printed.lines().filter(|line| line.starts_with('{'));
    let answers = Vec::from_iter(answers.map(|line| line.parse::<Value>().expect(&printed)));
    assert!(
        answers.iter().all(|answer| answer["detail"].is_null()),
        "{script}\n{printed}"
    );
    answers
}

/// Who holds what on a target, as the controller shows it.
async fn holders(exports: &str, target: &str) -> String {
    let curl = format!(
        "{exports}\ncurl -s -H \"Authorization: Bearer $TOKEN\" $GATEWAY/v1/targets/{target}"
    );
    let grants = run(&curl).await[0]["grants"].take();
    let (users, levels) = (column(&grants, "user"), column(&grants, "live_access"));
    Vec::from_iter(
        users
            .split(' ')
            .zip(levels.split(' '))
            .map(|(user, level)| format!("{user}={level}")),
    )
    .join(" ")
}

#[tokio::test]
async fn the_demos_lines_work_as_pasted() {
    let (demo, exports) = demo().await;
    let mut moves = Vec::new();
    for line in demo
        .printed()
        .lines()
        .filter(|line| line.starts_with("curl "))
    {
        moves.extend(
            run(line).await[0]["changes"][0]["after"]
                .as_str()
                .map(str::to_owned),
        );
    }
    assert_eq!(moves, ["write", "consume", "read", "write", "write"]);
    assert_eq!(
        holders(&exports, "model~jaas~alice@example.com~shop").await,
        "alice@example.com=admin"
    );
    assert_eq!(
        holders(&exports, "model~prod~alice~web").await,
        "alice=admin carol=read"
    );
}

#[tokio::test]
async fn the_demo_has_a_link_for_each_role_and_something_to_show() {
    let (demo, _) = demo().await;
    let link = format!("{}/console#token=", demo.client.base());
    let printed = demo.printed();
    let tokens = printed.lines().filter_map(|line| line.strip_prefix(&link));
    let callers = Vec::from_iter(tokens.map(|token| demo.client.bearing(token)));
    let mut roles = Vec::new();
    for caller in &callers {
        roles.push(caller.get("/v1/me").await.ok()["role"].take());
    }
    assert_eq!(roles, ["admin", "reader", "requester", "requester"]);
    let (reader, requester, approver) = (&callers[1], &callers[2], &callers[3]);
    for (caller, path, field, expected) in [
        (reader, "groups?", "name", "data-team payments-team"),
        (reader, "grants?state=drifted", "user", "peggy"),
        (reader, "grants?expires_before=7d", "user", "dave"),
        (requester, "requests?", "state", "withdrawn"),
        (approver, "requests?to_approve=true", "user", "heidi"),
    ] {
        let items = caller.all(&format!("/v1/{path}")).await;
        assert_eq!(column(&items, field), expected, "{path}");
    }
    assert_eq!(reader.get("/console/config.json").await.ok()["demo"], true);
}

#[tokio::test]
async fn each_recipe_does_what_it_says() {
    let (_demo, exports) = demo().await;
    let blocks = include_str!("../../docs/recipes.md")
        .split("```sh\n")
        .skip(1);
    let mut blocks = blocks.map(|rest| rest.split("```").next().unwrap());
    let preamble = format!("{exports}\n{}", blocks.next().unwrap());
    let outcomes = [
        (
            "offer~prod~alice~db~postgresql",
            "alice=admin bob=consume dana@example.com=consume everyone@external=read",
        ),
        ("model~prod~alice~web", "alice=admin bob=write carol=read"),
        ("model~prod~alice~web", "alice=admin bob=admin carol=read"),
        (
            "model~prod~alice~staging",
            "alice=admin bob=write dave=read",
        ),
        ("model~prod~alice~web", "alice=admin bob=read"),
        ("model~prod~alice~staging", "alice=admin dave=read"),
        (
            "model~prod~frank~warehouse",
            "carol=read frank=admin grace=admin heidi=write",
        ),
        (
            "model~prod~frank~etl",
            "carol=read dave=read frank=admin grace=write heidi=write",
        ),
        (
            "model~prod~frank~warehouse",
            "carol=read frank=admin grace=admin heidi=write judy@example.com=read",
        ),
        (
            "model~prod~frank~etl",
            "carol=read dave=read frank=admin grace=admin heidi=write judy@example.com=read",
        ),
        (
            "model~prod~frank~etl",
            "carol=read dave=read frank=admin grace=write heidi=write judy@example.com=read",
        ),
        ("model~prod~alice~db", "alice=admin carol=write"),
        ("model~prod~alice~db", "alice=admin"),
    ];
    let recipes = Vec::from_iter(blocks);
    assert_eq!(recipes.len(), outcomes.len());
    for (recipe, (target, expected)) in recipes.into_iter().zip(outcomes) {
        run(&format!("{preamble}\n{recipe}")).await;
        assert_eq!(holders(&exports, target).await, expected, "{recipe}");
    }
}

#[tokio::test]
async fn the_bots_token_is_capped_and_then_revoked_as_the_recipes_say() {
    let (_demo, exports) = demo().await;
    let manual = include_str!("../../docs/recipes.md");
    let block_under = |heading: &str| {
        let (_, section) = manual.split_once(heading).unwrap();
        let (_, rest) = section.split_once("```sh\n").unwrap();
        rest.split("```").next().unwrap()
    };
    let claim = |ttl: &str| {
        let body = format!(
            r#"{{"kind": "model", "target": "alice/db", "user": "dave", "access": "read", "ttl": "{ttl}", "reason": "OPS-32"}}"#
        );
        format!(
            r#"curl -s -o /dev/null -w '{{"answered": %{{http_code}}}}\n' -H "Authorization: Bearer $BOT_TOKEN" $GATEWAY/v1/grants -d '{body}'"#
        )
    };
    let (too_long, within) = (claim("9h"), claim("8h"));
    let script = [
        exports.as_str(),
        block_under("# Recipes"),
        block_under("## Cap a bot's token"),
        too_long.as_str(),
        within.as_str(),
        block_under("## Deal with a leaked token"),
        within.as_str(),
    ];
    let answers = run(&script.join("\n")).await;
    let statuses = answers.iter().filter_map(|one| one["answered"].as_u64());
    assert_eq!(Vec::from_iter(statuses), [403, 201, 401]);
}
