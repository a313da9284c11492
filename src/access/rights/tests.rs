//! The least that each action takes.

use super::*;
use crate::access::{
    Level, Naming, Origin, Pattern, SetName, SteadyTime, Target, TargetId, TargetKey, Terms, Time,
    Wish,
};

const WEB: &str = "model~prod~alice~web";

fn bob() -> UserName {
    UserName::parse("bob").unwrap()
}

fn claim() -> Action {
    let terms = Terms {
        level: Level::Admin,
        expires_at: None,
        reason: None,
        via: None,
    };
    let wish = Wish {
        user: bob(),
        terms,
        asked_at: Time::default(),
    };
    Action::Claim {
        wish,
        create: false,
    }
}

fn policy(exclusive: Option<bool>) -> Action {
    let wishes = Vec::new();
    Action::ReplacePolicy {
        wishes,
        exclusive,
        allow_managers: None,
    }
}

fn target(id: &str) -> TargetRecord {
    let id = TargetId::parse(id).unwrap();
    let target = Target {
        key: TargetKey::new(id.kind(), "uuid"),
        id,
        naming: Naming::Exact,
        owner_spelling: None,
        model_uuid: None,
        hosts_controller: false,
    };
    target.into()
}

fn holder(manager: &str) -> Holder {
    Holder {
        manager: manager.into(),
        set: SetName::parse("policy").unwrap(),
    }
}

fn caller(role: Role) -> Caller {
    Caller {
        actor: "portal".into(),
        manager: "portal".into(),
        role,
        scope: Scope::default(),
        user: None,
        issued_at: None,
    }
}

/// The lowest role that may, once `adjust` has changed its request.
fn least(action: &Action, on: &TargetRecord, adjust: impl Fn(&mut Request)) -> Option<Role> {
    Role::ALL.iter().copied().find(|&role| {
        let mut request = Request {
            caller: caller(role),
            holder: holder("portal"),
            origin: Origin::system("test"),
            options: Options::default(),
        };
        adjust(&mut request);
        require_action(&(&request).into(), action, on).is_ok()
    })
}

const WRITER: Option<Role> = Some(Role::Writer);
const ADMIN: Option<Role> = Some(Role::Admin);

fn narrow(request: &mut Request) {
    request.caller.scope.targets = Some(vec![Pattern::parse(WEB).unwrap()]);
}

#[test]
#[rustfmt::skip]
fn each_action_takes_its_role() {
    let (users, stuck_since) = (vec![bob()], SteadyTime::default());
    // The least role, the same for a narrowed token, and whether a job may.
    let rows = [
        (claim(), WRITER, WRITER, false),
        (Action::Release(bob()), WRITER, WRITER, false),
        (policy(None), WRITER, WRITER, false),
        (policy(Some(true)), ADMIN, ADMIN, false),
        (Action::Revoke(bob()), ADMIN, ADMIN, false),
        (Action::Abandon { user: bob(), stuck_since }, ADMIN, ADMIN, false),
        (Action::Expand(Default::default()), WRITER, WRITER, false),
        (Action::Transfer("sre".into()), ADMIN, None, false),
        (Action::Import, ADMIN, ADMIN, false),
        (Action::Reconcile, ADMIN, ADMIN, false),
        (Action::Offboard(bob()), ADMIN, None, true),
        (Action::Resume { users, everything: false }, None, None, true),
        (Action::Scan { repair: true }, None, None, true),
    ];
    let (web, job) = (target(WEB), Initiator::System(Origin::system("test")));
    for (action, role, narrowed, is_a_jobs) in rows {
        let may_job = require_action(&job, &action, &web).is_ok();
        let found = (least(&action, &web, |_| {}), least(&action, &web, narrow), may_job);
        assert_eq!(found, (role, narrowed, is_a_jobs), "{action:?}");
    }
    assert!(require_offboarding(&caller(Role::Writer)).is_err());
}

#[test]
fn options_and_other_managers_take_an_admin() {
    let adjustments: [fn(&mut Request); 3] = [
        |request| request.options.import = true,
        |request| request.options.take_over = true,
        |request| request.holder = holder("script"),
    ];
    for adjust in adjustments {
        assert_eq!(least(&claim(), &target(WEB), adjust), ADMIN);
    }
    assert_eq!(
        acting_as(&caller(Role::Writer), None).unwrap(),
        "portal".into()
    );
}

#[test]
fn some_targets_take_more() {
    let release = Action::Release(bob());
    for id in ["cloud~prod~aws", "controller~prod"] {
        assert_eq!(least(&release, &target(id), |_| {}), ADMIN);
    }
    let mut own_model = target(WEB);
    own_model.target.hosts_controller = true;
    assert_eq!(least(&claim(), &own_model, |_| {}), ADMIN);
    assert_eq!(least(&release, &own_model, |_| {}), WRITER);
    for (manager, role) in [("portal", ADMIN), ("script", WRITER)] {
        let mut held = target(WEB);
        held.exclusive = Some(holder(manager));
        assert_eq!(least(&release, &held, |_| {}), role);
    }
}

#[test]
fn no_role_passes_its_scope_and_only_an_admin_raises_everyone() {
    let elsewhere = target("model~edge~alice~web");
    assert_eq!(least(&claim(), &elsewhere, narrow), None);
    let reads = |request: &mut Request| request.caller.scope.levels = Some(vec![Level::Read]);
    assert_eq!(least(&claim(), &target(WEB), reads), None);
    let may_raise = |role, user| require_raise(&caller(role), &user).is_ok();
    assert!(may_raise(Role::Writer, bob()) && may_raise(Role::Admin, UserName::everyone()));
    assert!(!may_raise(Role::Writer, UserName::everyone()));
}
