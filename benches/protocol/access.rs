//! The row about who has access, on a ledger with a long past.

use std::cell::Cell;

use chrono::Utc;
use reqwest::Method;
use serde_json::{Value, json};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};

use crate::expiry::{lateness, seconds};
use crate::profile::Profile;
use crate::rig::{Model, Rig, median, milliseconds, names, report};

const PAGE: usize = 20;
/// Beside its owner.
const USERS_PER_MODEL: usize = 19;
const PERIODS_PER_GRANT: usize = 10;
/// Enough for those whose claims expire, who start at user1000.
const USERS: usize = 1100;
const DAY: i64 = 24 * 3600 * 1000;
/// The middle of a period in which everybody could write.
const A_PAST_MOMENT: &str = "at=108h";
const THE_WHOLE_PAST: &str = "since=30d";

struct Scene {
    rig: Rig,
    models: Vec<Model>,
    /// Has only the claims that expire.
    web: Model,
}

/// Gives each grant on a model a period for each of the last days, which the API would take days
/// to do. Returns how many periods there are.
async fn add_a_past(database: &str) -> i64 {
    let (now, days) = (Utc::now().timestamp_millis(), PERIODS_PER_GRANT - 1);
    let start = now - days as i64 * DAY;
    let rows = Vec::from_iter((1..=days).map(|ago| {
        let (level, began) = (["read", "write"][ago % 2], now - ago as i64 * DAY);
        let reason = format!("OPS-{ago}");
        let claims = json!([{"manager": "sre", "set": "web", "level": level, "reason": reason}]);
        format!("({ago}, {began}, '{level}', '{claims}')")
    }));
    let statements = format!(
        "INSERT INTO periods (target_key, user_name, began_at, ended_at, account, level, claims)
        SELECT target_key, user_name, day.column2,
            CASE day.column1 WHEN 1 THEN began_at ELSE day.column2 + {DAY} END,
            account, day.column3, day.column4
        FROM periods CROSS JOIN (VALUES {}) AS day
        WHERE target_key LIKE 'model:%' AND ended_at IS NULL;
        UPDATE periods SET began_at = {start} WHERE level = 'superuser';
        UPDATE stays SET began_at = {start};
        UPDATE scans SET first_at = {start};
        UPDATE counters SET value = {start} WHERE name = 'known_since'",
        rows.join(", ")
    );
    sqlx::any::install_default_drivers();
    let mut ledger = AnyConnection::connect(database).await.unwrap();
    ledger.execute(AssertSqlSafe(statements)).await.unwrap();
    if database.starts_with("postgres") {
        // The server would have done so long ago.
        ledger.execute("ANALYZE").await.unwrap();
    }
    let count = sqlx::query_scalar("SELECT count(*) FROM periods");
    let periods = count.fetch_one(&mut ledger).await.unwrap();
    ledger.close().await.unwrap();
    periods
}

impl Scene {
    async fn new(count: usize) -> Self {
        let mut rig = Rig::new(Profile::Invented, USERS).await;
        let (models, web) = (rig.models("m", count), rig.models("web", 1).remove(0));
        rig.start().await;
        let grant = async |models: &[Model], users: &[String]| {
            let targets = Vec::from_iter(models.iter().map(|model| &model.id));
            let body = json!({"grant": [{"targets": targets, "users": users, "access": "read"}]});
            rig.call(Method::POST, "/v1/changes", &body).await;
        };
        for models in models.chunks(500) {
            grant(models, &names("user", USERS_PER_MODEL)).await;
        }
        grant(&models[count - PAGE..], &["rare@external".into()]).await;
        rig.kill();
        let periods = add_a_past(&rig.installation.database).await;
        println!("    a ledger of {count} models has {periods} periods");
        rig.start().await;
        Self { rig, models, web }
    }

    /// Each fills a page.
    fn filters(&self) -> Vec<String> {
        let target = format!("target_id={}", self.models[0].id);
        // The third is a superuser.
        let subjects = ["user=user7", "user=rare@external", "user=admin", &target];
        let mut filters = Vec::from_iter(subjects.map(str::to_owned));
        for time in [A_PAST_MOMENT, THE_WHOLE_PAST] {
            filters.push(time.into());
            filters.extend(subjects.map(|subject| format!("{subject}&{time}")));
        }
        filters
    }

    async fn require_whole_answers(&self) {
        let (models, target) = (self.models.len(), &self.models[0].id);
        for (filter, rows, level) in [
            ("user=user7&kind=model".into(), models, Some("read")),
            (
                format!("user=user7&kind=model&{A_PAST_MOMENT}"),
                models,
                Some("write"),
            ),
            (
                format!("user=rare@external&kind=model&{THE_WHOLE_PAST}"),
                PAGE * PERIODS_PER_GRANT,
                None,
            ),
            (
                format!("target_id={target}&{THE_WHOLE_PAST}"),
                // With the owner, and one period of the gateway's own as a superuser.
                (USERS_PER_MODEL + 1) * PERIODS_PER_GRANT + 1,
                None,
            ),
        ] {
            let path = format!("/v1/access?{filter}&limit=1000");
            let items = self.rig.client.list(&path).await.unwrap();
            assert_eq!(items.len(), rows, "{path}");
            let is_right = |item: &Value| level.is_none_or(|level| item["access"] == level);
            assert!(items.iter().all(is_right), "{path}");
        }
    }

    /// Milliseconds for the first page.
    async fn page(&self, filter: &str) -> f64 {
        let (path, mut text) = (format!("/v1/access?{filter}&limit={PAGE}"), String::new());
        let ask = async { text = self.rig.call(Method::GET, &path, &Value::Null).await };
        let took = milliseconds(ask).await;
        let page: Value = text.parse().unwrap();
        assert_eq!(page["items"].as_array().unwrap().len(), PAGE, "{path}");
        took
    }

    /// Returns how many rows it had.
    async fn export(&self) -> usize {
        let (mut rows, mut of_users) = (0, 0);
        let count = |row: &str| {
            let has = |start| row.split(',').any(|cell| cell.starts_with(start));
            rows += 1;
            of_users += usize::from(has("user") && has("model~prod~admin~m"));
        };
        let path = format!("/v1/access?{THE_WHOLE_PAST}");
        self.rig.client.export(&path, count).await;
        let periods_of_one = self.models.len() * PERIODS_PER_GRANT;
        assert_eq!(of_users, periods_of_one * USERS_PER_MODEL);
        assert!(rows > of_users + periods_of_one, "owners are missing");
        rows - 1
    }
}

async fn pages(small: &Scene, large: &Scene) {
    let mut worst = (0.0, String::new());
    for (small_filter, filter) in small.filters().iter().zip(&large.filters()) {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..101 {
            times[0].push(small.page(small_filter).await);
            times[1].push(large.page(filter).await);
        }
        let [small, large] = times.map(median);
        let ratio = large / small;
        let figures = format!("{filter}: {large:.2} ms against {small:.2} ms, {ratio:.2} times");
        println!("    {figures}");
        if ratio > worst.0 {
            worst = (ratio, figures);
        }
    }
    let met = worst.0 <= 2.0;
    report("the worst page of access", worst.1, "at most twice", met);
}

/// What the console asks for to fill its screens, and while someone types.
async fn console_reads(scene: &Scene) {
    let mut worst = (0.0, "");
    for path in [
        "/v1/access?kind=model&limit=50",
        "/v1/access?access=admin&controller=prod&limit=50",
        "/v1/access?user=user7&since=7d&limit=200",
        "/v1/users?search=user1&limit=8",
        "/v1/users?search=nobody&limit=8",
        "/v1/targets?search=m&limit=8",
        "/v1/targets?search=m4999&limit=8",
        "/v1/grants?state=drifted&user=user7&limit=3",
        "/v1/audit?order=desc&limit=50",
        "/v1/audit?order=desc&action=claimed&user=user7&limit=50",
    ] {
        let mut times = Vec::new();
        for _ in 0..11 {
            times.push(milliseconds(scene.rig.call(Method::GET, path, &Value::Null)).await);
        }
        let took = median(times);
        println!("    {path}: {took:.1} ms");
        if took > worst.0 {
            worst = (took, path);
        }
    }
    let (took, path) = worst;
    let figures = format!("{path}: {took:.0} ms");
    report(
        "the console's slowest read",
        figures,
        "under 200 ms",
        took < 200.0,
    );
}

async fn export_beside_expiries(scene: &Scene) {
    let (before, have_expired) = (scene.rig.memory("VmHWM"), Cell::new(false));
    let claims = Vec::from_iter((0..50).map(|n| (&scene.web, 2000 + 200 * n)));
    let expiries = async {
        let lateness = lateness(&scene.rig, &claims, std::future::pending::<()>()).await;
        have_expired.set(true);
        lateness[claims.len() - 1]
    };
    let exports = async {
        let mut rows = 0;
        let took = milliseconds(async { rows = scene.export().await }).await;
        while !have_expired.get() {
            scene.export().await;
        }
        (rows, took / 1000.0)
    };
    let (late, (rows, took)) = tokio::join!(expiries, exports);
    let peak = scene.rig.memory("VmHWM");
    report(
        "all access ever as CSV, beside 50 expiries",
        format!(
            "{rows} rows in {took:.0} s, {peak:.0} MiB at most ({before:.0} MiB before it), {} late at worst",
            seconds(late)
        ),
        "under 150 MiB, and under 1 s late",
        peak < 150.0 && late < 1.0,
    );
}

pub async fn long_past() {
    let (small, large) = (Scene::new(50).await, Scene::new(5000).await);
    small.require_whole_answers().await;
    large.require_whole_answers().await;
    pages(&small, &large).await;
    console_reads(&large).await;
    export_beside_expiries(&large).await;
}
