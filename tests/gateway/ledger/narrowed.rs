//! Lists for a narrowed token, on a ledger that takes several stretches to search.

use crate::support::*;

/// More than one stretch holds.
const MODELS: usize = 5000;
/// How the ledger marks a controller that ignores letter case.
const SERIES: &str = "3";

/// Bob and carol have a grant on each model, and each model has a record in each half of the trail.
async fn with_models(count: usize) -> TestApp {
    let app = TestApp::start(Dialect::Juju36).await;
    let numbers = |count| {
        format!(
            "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {count})"
        )
    };
    let filling = format!(
        "INSERT INTO targets (target_key, kind, controller, address, series, hosts_controller) \
         {models} SELECT 'model:' || (10000 + i), 'model', 'prod', 'model~prod~alice~m' || i, \
         '{SERIES}', 0 FROM n; \
         INSERT INTO grants (target_key, user_name, state, live, outside, unverified, any_case) \
         SELECT target_key, name, 'unmanaged', 'read', 'read', 0, 0 FROM targets \
         CROSS JOIN (SELECT 'bob' AS name UNION SELECT 'carol') AS users; \
         INSERT INTO audit (seq, recorded_at, action, actor, address, user_name, series, target_key) \
         {records} SELECT i + 1, i, 'claimed', 'ops', 'model~prod~alice~m' || (i % {count}), \
         'bob', '{SERIES}', 'model:' || (10000 + i % {count}) FROM n",
        models = numbers(count),
        records = numbers(2 * count),
    );
    app.setup.database.execute(&filling).await;
    app
}

/// The numbers of the models that a list names, in its order.
async fn listed(reader: &Client, path: &str) -> Vec<usize> {
    let targets = column(&reader.all(path).await, "target_id");
    let numbers = targets.split_whitespace();
    let numbers = numbers.map(|id| id.rsplit_once("~m").unwrap().1.parse().unwrap());
    numbers.collect()
}

async fn assert_sees(app: &TestApp, patterns: Vec<String>, models: &[usize], limit: usize) {
    let claims = json!({"sub": "auditor", "role": "reader", "targets": patterns});
    let reader = app.anonymous.bearing(&token(claims));
    let list = async |path: &str| listed(&reader, &format!("/v1/{path}limit={limit}")).await;
    let in_pairs = Vec::from_iter(models.iter().flat_map(|&number| [number; 2]));
    assert_eq!(list("grants?").await, in_pairs);
    assert_eq!(list("grants?user=carol&").await, models);
    assert_eq!(list("grants?state=unmanaged&kind=model&").await, in_pairs);
    assert_eq!(list("audit?").await, models.repeat(2));
    assert_eq!(list("audit?user=bob&").await, models.repeat(2));
    let backwards = Vec::from_iter(models.repeat(2).into_iter().rev());
    assert_eq!(list("audit?order=desc&action=claimed&").await, backwards);
    assert_eq!(list("grants?access=read&").await, in_pairs);
}

fn patterns_for(models: &[usize], idle: usize) -> Vec<String> {
    let covering = models.iter().map(|one| format!("model~prod~alice~m{one}"));
    let idle = (0..idle).map(|number| format!("model~*~*~x{number}"));
    idle.chain(covering).collect()
}

#[tokio::test]
async fn any_number_of_patterns_gives_the_right_list() {
    let app = with_models(40).await;
    assert_sees(&app, Vec::new(), &[], 3).await;
    for idle in [0, 1_100, 10_000] {
        assert_sees(&app, patterns_for(&[7, 39], idle), &[7, 39], 3).await;
    }
}

#[tokio::test]
async fn nothing_is_lost_or_repeated_between_stretches() {
    let app = with_models(MODELS).await;
    // Around the end of the first stretch, and at both ends of the table.
    let models = [0, 4095, 4096, 4097, 4098, 4099, 4100, 4101, MODELS - 1];
    for (idle, limit) in [(0, 3), (20, 4)] {
        assert_sees(&app, patterns_for(&models, idle), &models, limit).await;
    }
}

#[tokio::test]
async fn a_pattern_that_covers_many_targets_late_in_the_list_finds_them_all() {
    let app = with_models(MODELS).await;
    let models = (0..MODELS).filter(|number| number.to_string().starts_with('3'));
    let patterns = vec!["model~prod~ALICE~m3*".into(), "offer~*~*~*~*".into()];
    assert_sees(&app, patterns, &Vec::from_iter(models), 700).await;
}
