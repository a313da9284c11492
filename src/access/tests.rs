//! Properties of the planner, against a controller that is only a map of levels.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const USERS: [&str; 4] = ["bob", "carol", "dave", "eve@external"];
const MANAGERS: [&str; 3] = ["portal", "script", "terraform"];

type Levels = BTreeMap<UserName, Level>;

#[derive(Clone, Debug, Default)]
struct World {
    live: Levels,
    stored: Option<TargetRecord>,
    grants: BTreeMap<UserName, Grant>,
}

impl World {
    fn with(live: Levels) -> Self {
        Self {
            live,
            ..Self::default()
        }
    }

    fn read(&self) -> TargetRead {
        let target = Target {
            key: TargetKey::new(Kind::Model, "uuid"),
            id: TargetId::parse("model~prod~alice~web").unwrap(),
            naming: Naming::AnyCase,
            owner_spelling: None,
            model_uuid: None,
            hosts_controller: false,
        };
        let mut snapshot = Snapshot::new(target.clone(), Capabilities::default());
        let listed = self
            .live
            .iter()
            .map(|(user, &level)| (user.clone(), Finding::Holds(Held::Level(level))));
        snapshot.findings = listed.collect();
        TargetRead {
            target,
            stored: self.stored.clone(),
            grants: self.grants.clone(),
            reading: Reading::Seen(Arc::new(snapshot)),
            read_at: Moment::default(),
        }
    }

    /// Plans the action and carries it out as Juju would. Returns the steps that were sent.
    fn apply(&mut self, manager: &str, action: Action) -> Vec<Step> {
        let (target_read, now) = (self.read(), Moment::default());
        let target_state = TargetState::new(
            &target_read,
            &action.users(),
            action.is_whole(),
            Arc::default(),
        );
        let target_plans = vec![TargetPlan::new(
            target_state,
            action,
            target_read.target.id,
            Found::Live,
        )];
        let mut plan = match Plan::new(
            (&request(manager)).into(),
            target_plans,
            &[],
            &mut BTreeSet::new(),
            now,
        ) {
            Err(error) if error.code == Code::NotClaimed => return Vec::new(),
            planned => planned.unwrap(),
        };
        let mut steps = Vec::new();
        while let Some(next) = plan.next_steps(&mut Leaving::new(), now).pop() {
            plan.launch(&next, now.steady);
            let before = match next.step.destination() {
                Some(level) => self.live.insert(next.user.clone(), level),
                None => self.live.remove(&next.user),
            };
            assert_eq!(
                next.step.is_raise(),
                next.step.destination() > before,
                "{next:?} from {before:?}"
            );
            plan.land(&next, Answer::Done, now);
            plan.target_plans[0]
                .target_state
                .observe(self.read().reading, now);
            steps.push(next.step);
        }
        let mut delta = Delta::default();
        plan.drain_into(&mut delta, now, Some(0.0));
        self.stored = delta.targets.into_values().next().or(self.stored.take());
        for written in delta.grants {
            self.grants.remove(&written.user);
            self.grants
                .extend(written.grant.map(|grant| (written.user, grant)));
        }
        steps
    }

    fn after(outside: Levels, history: &[(&str, Action)]) -> Self {
        let mut world = Self::with(outside);
        for (manager, action) in history {
            world.apply(manager, action.clone());
        }
        world
    }
}

fn request(manager: &str) -> Request {
    Request {
        caller: Caller {
            actor: manager.into(),
            manager: manager.into(),
            role: Role::Admin,
            scope: Scope::default(),
            user: None,
            issued_at: None,
        },
        holder: Holder {
            manager: manager.into(),
            set: SetName::parse("default").unwrap(),
        },
        origin: Origin::system("test"),
        options: Options {
            allow_lockout: true,
            ..Options::default()
        },
    }
}

fn wish((user, level): (UserName, Level)) -> Wish {
    let terms = Terms {
        level,
        expires_at: None,
        reason: None,
        via: None,
    };
    Wish {
        user,
        terms,
        asked_at: Time::default(),
    }
}

fn policy(levels: impl IntoIterator<Item = (UserName, Level)>, exclusive: bool) -> Action {
    Action::ReplacePolicy {
        wishes: levels.into_iter().map(wish).collect(),
        exclusive: Some(exclusive),
        allow_managers: None,
    }
}

fn user() -> impl Strategy<Value = UserName> {
    prop::sample::select(&USERS[..]).prop_map(|name| UserName::parse(name).unwrap())
}

fn level() -> impl Strategy<Value = Level> {
    prop::sample::select(Kind::Model.levels())
}

fn levels() -> impl Strategy<Value = Levels> {
    prop::collection::btree_map(user(), level(), 0..4)
}

fn manager() -> impl Strategy<Value = &'static str> {
    prop::sample::select(&MANAGERS[..])
}

fn release() -> impl Strategy<Value = Action> {
    prop_oneof![user().prop_map(Action::Release), Just(Action::DeletePolicy)]
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        (user(), level()).prop_map(|pair| Action::Claim {
            wish: wish(pair),
            create: false
        }),
        levels().prop_map(|levels| policy(levels, false)),
        release(),
        Just(Action::Reconcile),
    ]
}

fn history() -> impl Strategy<Value = Vec<(&'static str, Action)>> {
    prop::collection::vec((manager(), action()), 0..8)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_release_never_raises(
        outside in levels(), history in history(), by_hand in levels(), manager in manager(), release in release(),
    ) {
        let mut world = World { live: by_hand.clone(), ..World::after(outside, &history) };
        world.apply(manager, release);
        prop_assert!(world.live.iter().all(|(user, level)| Some(level) <= by_hand.get(user)));
    }

    #[test]
    fn a_plan_applied_twice_changes_nothing(
        outside in levels(), history in history(), by_hand in levels(), manager in manager(), action in action(),
    ) {
        let mut world = World { live: by_hand, ..World::after(outside, &history) };
        world.apply(manager, action.clone());
        let once = world.grants.clone();
        prop_assert_eq!(world.apply(manager, action), []);
        prop_assert_eq!(world.grants, once);
    }

    #[test]
    fn after_all_claims_go_exactly_the_outside_access_remains(
        outside in levels(), history in history(), order in Just(MANAGERS).prop_shuffle(),
    ) {
        let mut world = World::after(outside.clone(), &history);
        prop_assert!(outside.iter().all(|(user, level)| world.live.get(user) >= Some(level)));
        for manager in order {
            world.apply(manager, Action::DeletePolicy);
        }
        prop_assert_eq!(world.live, outside);
    }

    #[test]
    fn order_never_matters(
        outside in levels(), lists in [levels(), levels(), levels()], order in Just([0, 1, 2]).prop_shuffle(),
    ) {
        let forward = [0, 1, 2].map(|n: usize| (MANAGERS[n], policy(lists[n].clone(), false)));
        let shuffled = order.map(|n| (MANAGERS[n], policy(lists[n].clone().into_iter().rev(), false)));
        let (one, other) = (World::after(outside.clone(), &forward), World::after(outside, &shuffled));
        prop_assert_eq!((one.live, one.grants), (other.live, other.grants));
    }

    #[test]
    fn raises_come_first_and_each_grant_moves_once(outside in levels(), history in history(), list in levels()) {
        let mut world = World::after(outside, &history);
        let before = world.live.clone();
        let steps = world.apply("portal", policy(list, false));
        let users = BTreeSet::from_iter(before.keys().chain(world.live.keys()));
        prop_assert_eq!(steps.len(), users.iter().filter(|user| before.get(user) != world.live.get(user)).count());
        prop_assert!(steps.is_sorted_by_key(|step| !step.is_raise()));
    }

    #[test]
    fn deleting_an_exclusive_policy_gives_back_only_what_it_never_took(outside in levels(), list in levels()) {
        let mut world = World::after(outside.clone(), &[("portal", policy(list.clone(), true))]);
        prop_assert_eq!(&world.live, &list);
        world.apply("portal", Action::DeletePolicy);
        let kept = list.into_iter().filter_map(|(user, level)| Some((user.clone(), level.min(*outside.get(&user)?))));
        prop_assert_eq!(world.live, Levels::from_iter(kept));
    }

    #[test]
    fn no_text_makes_a_parser_panic(target_plans in prop::collection::vec(prop::sample::select(
        &["model", "offer", "prod", "Bob", "a.b", "~", ":", "/", ".", "@", "local", "*", " ", "é", "\0", ""][..]
    ), 0..12)) {
        let text = target_plans.concat();
        _ = Pattern::parse(&text);
        for &kind in Kind::ALL {
            _ = TargetRef::parse(Some(kind), &text);
        }
        if let Ok(id) = GrantId::parse(&text) {
            prop_assert_eq!(GrantId::parse(&id.to_string()), Ok(id));
        }
    }
}

#[test]
fn a_pattern_matches_within_one_part() {
    let id = TargetId::parse("model~prod~Alice~web-1").unwrap();
    for (pattern, on_3, on_4) in [
        ("model~prod~Alice~*", true, true),
        ("MODEL~*~alice~w*-*", true, false),
        ("model~prod~*~web", false, false),
        ("model~prod~*~web-1*1", false, false),
        ("offer~*~*~*~*", false, false),
    ] {
        let scope = Scope::of_targets([Pattern::parse(pattern).unwrap()]);
        let allowed = (
            scope.allows(&id, Naming::AnyCase),
            scope.allows(&id, Naming::Exact),
        );
        assert_eq!(allowed, (on_3, on_4), "{pattern}");
    }
    for short in ["*", "model~prod~*", "model~prod~~*"] {
        assert!(Pattern::parse(short).is_err(), "{short}");
    }
}
