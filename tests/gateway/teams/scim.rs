//! SCIM, in the shapes that Entra ID and Okta document. Neither has been tried live.

use super::*;

const DANA: &str = "dana@example.com";
const ERIN: &str = "erin@example.com";

struct Staff {
    app: TestApp,
    directory: Client,
    /// Paths, and the users' IDs.
    group: String,
    dana: String,
    ids: [String; 2],
}

async fn create(directory: &Client, kind: &str, resource: Value) -> (String, String) {
    let answer = directory.post(&format!("/scim/v2/{kind}"), resource).await;
    let location = answer.header("location").to_owned();
    (answer.created()["id"].as_str().unwrap().into(), location)
}

#[track_caller]
fn refused(answer: Answer, status: u16, scim_type: Option<&str>) {
    assert_eq!(answer.header("content-type"), "application/scim+json");
    let error = answer.expect(status);
    assert_eq!(
        (&error["status"], error["scimType"].as_str()),
        (&json!(status.to_string()), scim_type),
        "{error}"
    );
    assert_eq!(
        error["schemas"],
        json!(["urn:ietf:params:scim:api:messages:2.0:Error"])
    );
}

impl Staff {
    /// dana and erin are in the directory's group, which writes to alice/web.
    async fn start(settings: &str) -> Self {
        let app = TestApp::with(Dialect::Juju36, settings).await;
        let directory = directory(&app);
        let as_entra_sends = json!({
            "schemas": ["urn:ietf:params:scim:schemas:core:2.0:User", "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"],
            "externalId": "d-1", "userName": DANA, "active": true, "roles": [], "meta": {"resourceType": "User"},
            "emails": [{"primary": true, "type": "work", "value": DANA}], "name": {"familyName": "D", "givenName": "Dana"},
            "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User": {"department": "Web"},
        });
        let (dana_id, dana) = create(&directory, "Users", as_entra_sends).await;
        let as_okta_sends = json!({"userName": ERIN, "password": "not-kept", "groups": [], "locale": "en-US", "active": true});
        let (erin_id, _) = create(&directory, "Users", as_okta_sends).await;
        let members = json!([{"value": dana_id, "display": DANA}, {"value": erin_id}]);
        let (_, group) = create(
            &directory,
            "Groups",
            json!({"displayName": "Web Team", "members": members}),
        )
        .await;
        let binding = json!({"targets": [ON_WEB], "groups": ["SCIM:web team"], "access": "write"});
        app.portal
            .put(SET, json!({"bindings": [binding]}))
            .await
            .ok();
        let ids = [dana_id, erin_id];
        Self {
            app,
            directory,
            group,
            dana,
            ids,
        }
    }

    async fn try_patch(&self, path: &str, operations: Value) -> Answer {
        let body = json!({"schemas": ["urn:ietf:params:scim:api:messages:2.0:PatchOp"], "Operations": operations});
        self.directory
            .send(
                "PATCH",
                &format!("{path}?aadOptscim062020"),
                body.to_string(),
            )
            .await
    }

    async fn patch(&self, path: &str, operation: Value) -> Value {
        self.try_patch(path, json!([operation])).await.ok()
    }

    /// What dana and erin hold once the jobs have run.
    async fn held(&self) -> String {
        self.app.after(1).await;
        levels(&self.app, &web(), &format!("{DANA} {ERIN}"))
    }

    async fn found(&self, kind: &str, filter: &str) -> Value {
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("filter", filter)
            .finish();
        self.directory
            .get(&format!("/scim/v2/{kind}?{query}"))
            .await
            .ok()["totalResults"]
            .take()
    }
}

#[tokio::test]
async fn each_way_of_removing_a_member_removes_just_those() {
    let staff = Staff::start("").await;
    let [dana, erin] = &staff.ids;
    for (operation, left) in [
        (
            json!({"op": "Remove", "path": "members", "value": [{"$ref": null, "value": dana}]}),
            "- write",
        ),
        (
            json!({"op": "remove", "path": format!("members[value eq \"{dana}\"]")}),
            "- write",
        ),
        (
            json!({"op": "REMOVE", "path": "Members", "value": {"Value": erin}}),
            "write -",
        ),
        (
            json!({"op": "remove", "path": "members", "value": []}),
            "write write",
        ),
        (
            json!({"op": "remove", "path": "members[value eq \"gone\"]"}),
            "write write",
        ),
        (
            json!({"op": "replace", "path": "members", "value": [{"value": erin}, {"value": "gone"}]}),
            "- write",
        ),
        (
            json!({"op": "replace", "value": {"members": [{"value": dana}]}}),
            "write -",
        ),
        (json!({"op": "remove", "path": "members"}), "- -"),
    ] {
        staff.patch(&staff.group, operation.clone()).await;
        assert_eq!(staff.held().await, left, "{operation}");
        let both = json!({"op": "Add", "path": "members", "value": [{"value": dana}, {"value": erin}, {"value": erin}]});
        assert_eq!(
            staff.patch(&staff.group, both).await["members"]
                .as_array()
                .unwrap()
                .len(),
            2
        );
        assert_eq!(staff.held().await, "write write");
    }
    staff
        .directory
        .put(
            &staff.group,
            json!({"displayName": "Web Team", "members": [{"value": dana}]}),
        )
        .await
        .ok();
    assert_eq!(staff.held().await, "write -");
    staff.directory.delete(&staff.group).await.expect(204);
    assert_eq!(staff.held().await, "- -");
}

#[tokio::test]
async fn each_way_of_deactivating_works_and_can_be_undone() {
    let staff = Staff::start("").await;
    staff.app.juju.set_level(&db(), DANA, Some("read"));
    for operation in [
        json!({"op": "Replace", "path": "active", "value": "False"}),
        json!({"op": "Add", "path": "urn:ietf:params:scim:schemas:core:2.0:User:active", "value": false}),
        json!({"op": "replace", "value": {"Active": "false", "name.givenName": "D.", "title": "x"}}),
        json!({"op": "replace", "path": "active", "value": [{"$ref": null, "value": "False"}]}),
        Value::Null,
    ] {
        let user = match operation.is_null() {
            true => staff
                .directory
                .put(&staff.dana, json!({"userName": DANA, "active": "False"}))
                .await
                .ok(),
            false => staff.patch(&staff.dana, operation.clone()).await,
        };
        assert_eq!(
            (&user["active"], staff.held().await),
            (&json!(false), "- write".into()),
            "{operation}"
        );
        assert_eq!(
            staff
                .found("Users", &format!("userName eq \"{DANA}\""))
                .await,
            1
        );
        assert_eq!(
            staff
                .directory
                .put(&staff.dana, json!({"userName": DANA}))
                .await
                .ok()["active"],
            false
        );
        staff
            .patch(
                &staff.dana,
                json!({"op": "replace", "value": {"active": true}}),
            )
            .await;
        assert_eq!(staff.held().await, "write write");
    }
    staff.directory.delete(&staff.dana).await.expect(204);
    refused(staff.directory.get(&staff.dana).await, 404, None);
    assert_eq!(
        (staff.held().await, staff.app.level(&db(), DANA)),
        ("- write".into(), "read".into())
    );
}

#[tokio::test]
async fn an_operation_that_cannot_be_done_fails_the_whole_patch() {
    let staff = Staff::start("").await;
    let rename = json!({"op": "replace", "path": "externalId", "value": "changed"});
    for (path, operation, scim_type) in [
        (
            &staff.dana,
            json!({"op": "replace", "path": "active", "value": "no"}),
            "invalidValue",
        ),
        (
            &staff.dana,
            json!({"op": "replace", "path": "active"}),
            "invalidValue",
        ),
        (
            &staff.dana,
            json!({"op": "remove", "path": "active"}),
            "mutability",
        ),
        (
            &staff.dana,
            json!({"op": "remove", "path": "userName"}),
            "mutability",
        ),
        (
            &staff.dana,
            json!({"op": "replace", "path": "userName", "value": "admin@Local"}),
            "invalidValue",
        ),
        (
            &staff.dana,
            json!({"op": "replace", "path": "id", "value": "x"}),
            "mutability",
        ),
        (
            &staff.dana,
            json!({"op": "move", "path": "active", "value": false}),
            "invalidSyntax",
        ),
        (&staff.group, json!({"op": "remove"}), "noTarget"),
        (
            &staff.group,
            json!({"op": "remove", "path": "members[value eq"}),
            "invalidPath",
        ),
        (
            &staff.group,
            json!({"op": "remove", "path": "members[display eq \"dana\"]"}),
            "invalidPath",
        ),
        (
            &staff.group,
            json!({"op": "remove", "path": "members", "value": [{"display": DANA}]}),
            "invalidValue",
        ),
        (
            &staff.group,
            json!({"op": "add", "path": "members", "value": [{"value": "nobody"}]}),
            "invalidValue",
        ),
    ] {
        refused(
            staff.try_patch(path, json!([rename, operation])).await,
            400,
            Some(scim_type),
        );
        assert_ne!(
            staff.directory.get(path).await.ok()["externalId"],
            "changed"
        );
    }
    assert_eq!(staff.held().await, "write write");
}

#[tokio::test]
async fn a_rename_moves_a_users_access_and_keeps_a_groups_bindings() {
    let staff = Staff::start("").await;
    let (app, file) = (&staff.app, staff.app.portal.get(SET).await.ok());
    let id = staff.group.rsplit('/').next();
    staff
        .patch(
            &staff.group,
            json!({"op": "replace", "value": {"id": id, "displayName": "Shop"}}),
        )
        .await;
    create(
        &staff.directory,
        "Groups",
        json!({"displayName": "Web Team"}),
    )
    .await;
    staff
        .patch(
            &staff.dana,
            json!({"op": "Replace", "path": "userName", "value": "dana.new"}),
        )
        .await;
    assert_eq!(
        (staff.held().await, app.level(&web(), "dana.new@external")),
        ("- write".into(), "write".into())
    );
    assert_eq!(
        app.portal.put(SET, file).await.ok()["bindings"][0]["groups"],
        json!(["scim:Shop"])
    );
    assert_eq!(app.history(&web(), ERIN), "write");
    let grant = app.portal.get(&Target::web().grant(ERIN)).await.ok();
    assert_eq!(grant["claims"][0]["via"]["group"], "scim:Shop");

    for name in ["ERIN@example.com", "dana.new@external"] {
        refused(
            staff
                .directory
                .post("/scim/v2/Users", json!({"userName": name}))
                .await,
            409,
            Some("uniqueness"),
        );
    }
    refused(
        staff
            .directory
            .post("/scim/v2/Groups", json!({"displayName": "shop"}))
            .await,
        409,
        Some("uniqueness"),
    );
}

#[tokio::test]
async fn a_name_that_juju_cannot_take_is_kept_unbent_and_blocks_nobody() {
    let staff = Staff::start("").await;
    let mut members = vec![json!({"value": staff.ids[1]})];
    for name in ["o'neil@example.com", "a_b@example.com", "everyone", "admin"] {
        members.push(
            json!({"value": create(&staff.directory, "Users", json!({"userName": name})).await.0}),
        );
    }
    staff
        .patch(
            &staff.group,
            json!({"op": "replace", "path": "members", "value": members}),
        )
        .await;
    assert_eq!(staff.held().await, "- write");
    assert_eq!(
        Vec::from_iter(staff.app.juju.levels(&web()).into_keys()),
        ["admin@external", "alice", ERIN]
    );
    assert_eq!(
        standing(&staff.app.portal).await,
        "drifted invalid-user invalid-user invalid-user"
    );
}

#[tokio::test]
async fn with_offboard_a_leaver_loses_everything_and_only_the_directorys_block_is_lifted() {
    let staff = Staff::start("scim.offboard = true").await;
    let app = &staff.app;
    let activate = async |is_active: bool| {
        staff
            .patch(
                &staff.dana,
                json!({"op": "replace", "path": "active", "value": is_active}),
            )
            .await;
        staff.held().await
    };
    let claim = async || {
        app.script
            .put(&Target::db().grant(DANA), access("read"))
            .await
    };
    app.juju.set_level(&db(), DANA, Some("admin"));
    assert_eq!(
        (activate(false).await, app.level(&db(), DANA)),
        ("- write".into(), "-".into())
    );
    claim().await.problem(409, "user-blocked");
    assert_eq!(
        (activate(true).await, app.level(&db(), DANA)),
        ("write write".into(), "-".into())
    );

    activate(false).await;
    app.admin
        .act(&format!("/v1/users/{DANA}/offboard"))
        .await
        .ok();
    assert_eq!(activate(true).await, "- write");
    activate(false).await;
    activate(true).await;
    claim().await.problem(409, "user-blocked");
}

#[tokio::test]
async fn only_a_provisioner_speaks_scim_and_only_scim_edits_its_groups() {
    let staff = Staff::start("").await;
    let app = &staff.app;
    refused(app.anonymous.get("/scim/v2/Users").await, 401, None);
    for path in ["Users", "Groups", "Schemas"] {
        refused(app.admin.get(&format!("/scim/v2/{path}")).await, 403, None);
    }
    refused(app.admin.delete(&staff.dana).await, 403, None);
    let group = "/v1/groups/scim:Web%20Team";
    assert_eq!(app.portal.get(group).await.ok()["source"], "scim");
    for answer in [
        app.admin.put(group, members("bob")).await,
        app.admin.put("/v1/groups/scim:new", members("bob")).await,
        app.admin.delete(group).await,
        app.admin.delete(&format!("{group}/members/{DANA}")).await,
    ] {
        answer.problem(409, "group-provisioned");
    }
    app.admin.put(TEAM, members("bob")).await.ok();
    assert_eq!(staff.found("Groups", "displayName pr").await, 1);
    assert_eq!(staff.held().await, "write write");

    let (_, issued) = output(
        app.setup
            .command("token --subject entra --role provisioner"),
    )
    .await;
    let claims: Value = jsonwebtoken::dangerous::insecure_decode_claims(issued.trim()).unwrap();
    assert_ne!(claims["aud"], "juju-access-gateway");
    app.anonymous
        .bearing(issued.trim())
        .get(&staff.dana)
        .await
        .ok();
}

#[tokio::test]
async fn filters_and_pages() {
    let staff = Staff::start("").await;
    let (id, dana) = (staff.group.rsplit('/').next().unwrap(), &staff.ids[0]);
    for (kind, filter, count) in [
        ("Users", "UserName EQ \"Dana@Example.com\"", 1),
        ("Users", "userName eq \"nobody' OR 1=1 \\u0000\"", 0),
        ("Users", "externalId eq \"d-1\" and active eq true", 1),
        ("Users", "externalId eq \"D-1\"", 0),
        (
            "Users",
            "emails[type eq \"work\"].value eq \"dana@example.com\"",
            1,
        ),
        ("Users", "not (emails pr) or name.givenName sw \"da\"", 2),
        (
            "Users",
            "meta.lastModified gt \"2001-01-01T00:00:00+01:00\"",
            2,
        ),
        ("Users", "manager eq \"x\"", 0),
        ("Groups", "displayName eq \"web team\"", 1),
        (
            "Groups",
            &format!("id eq \"{id}\" and members eq \"{dana}\""),
            1,
        ),
        ("Groups", "members[value eq \"nobody\"]", 0),
    ] {
        assert_eq!(staff.found(kind, filter).await, count, "{filter}");
    }
    let page = async |query: &str| {
        staff
            .directory
            .get(&format!("/scim/v2/Users?{query}"))
            .await
            .ok()
    };
    let [first, second] = [
        page("startIndex=-3&count=1").await,
        page("startIndex=2&count=99999").await,
    ];
    assert_eq!(
        (&second["totalResults"], &second["itemsPerPage"]),
        (&json!(2), &json!(1))
    );
    assert_ne!(first["Resources"], second["Resources"]);
    assert_eq!(page("count=0").await["Resources"], json!([]));
    assert!(!page("").await.to_string().contains("not-kept"));
    let bare = staff
        .directory
        .get(&format!("{}?excludedAttributes=members", staff.group))
        .await
        .ok();
    assert_eq!(
        (&bare["displayName"], &bare["members"]),
        (&json!("Web Team"), &Value::Null)
    );
}

#[tokio::test]
async fn what_is_past_a_limit_is_refused() {
    let staff = Staff::start("").await;
    let get = async |query: String| {
        staff
            .directory
            .get(&format!("/scim/v2/Users?{query}"))
            .await
    };
    for filter in [
        "userName".into(),
        "(".repeat(1000),
        format!("id eq \"{}\"", "x".repeat(2048)),
    ] {
        refused(
            get(format!("filter={filter}")).await,
            400,
            Some("invalidFilter"),
        );
    }
    refused(get("count=many".into()).await, 400, Some("invalidValue"));
    let post = async |body: String| staff.directory.send("POST", "/scim/v2/Users", body).await;
    refused(post(" ".repeat((1 << 20) + 1)).await, 413, None);
    refused(post("[".repeat(9999)).await, 400, Some("invalidSyntax"));
    refused(
        post(json!({"userName": "x".repeat(513)}).to_string()).await,
        400,
        Some("invalidValue"),
    );
    let emails = json!([{"op": "replace", "path": "emails", "value": vec![json!({}); 33]}]);
    refused(
        staff.try_patch(&staff.dana, emails).await,
        400,
        Some("invalidValue"),
    );
    let path = format!("members[{}]", ["value eq \"x\""; 100].join(" or "));
    let removals = vec![json!({"op": "remove", "path": path}); 11];
    refused(
        staff.try_patch(&staff.group, removals.into()).await,
        413,
        None,
    );
    let operations = vec![json!({"op": "remove", "path": "displayName"}); 1001];
    refused(
        staff.try_patch(&staff.dana, operations.into()).await,
        413,
        None,
    );
    refused(staff.directory.get("/scim/v2/Other").await, 404, None);
}

#[tokio::test]
async fn a_leaver_who_is_renamed_as_they_leave_is_offboarded_under_their_own_name() {
    let staff = Staff::start("scim.offboard = true").await;
    staff.app.juju.set_level(&db(), DANA, Some("admin"));
    for (name, is_active, held) in [
        ("4f2adana@example.com", false, "- write"),
        (DANA, true, "write write"),
    ] {
        let operation = json!({"op": "replace", "value": {"userName": name, "active": is_active}});
        staff.patch(&staff.dana, operation).await;
        assert_eq!(
            (staff.held().await, staff.app.level(&db(), DANA)),
            (held.into(), "-".into())
        );
    }
}
