//! Ladders of terms, against the plain meaning of what they stand for.

use chrono::TimeDelta;
use fastrand::Rng;

use crate::access::{Kind, Level, Pattern, Scope, Terms, Time, Via};

fn at(hour: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::hours(hour)
}

fn offers(rng: &mut Rng) -> Vec<Terms> {
    let offers = (0..rng.usize(1..6)).map(|_| {
        let terms = Terms {
            level: Kind::Model.levels()[rng.usize(..3)],
            expires_at: Some(rng.i64(1..6)).filter(|&hour| hour < 5).map(at),
            reason: None,
            via: None,
        };
        terms.with_via(Via {
            group: rng.choice(["a", "b"]).map(Into::into),
            ..Via::default()
        })
    });
    offers.collect()
}

fn level(terms: &Terms, hour: i64) -> Option<Level> {
    terms.in_force(at(hour)).map(|terms| terms.level)
}

#[test]
fn a_ladder_gives_the_highest_offer_at_each_moment_in_any_order() {
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let mut offers = offers(rng);
        let ladder = Terms::ladder(offers.clone()).unwrap();
        rng.shuffle(&mut offers);
        for hour in 0..6 {
            let left = offers.iter().filter(|one| !one.has_expired(at(hour)));
            // So a claim that has stepped down by itself is just what a new expansion asks for.
            assert_eq!(
                ladder.in_force(at(hour)),
                Terms::ladder(left.clone().cloned().collect()).as_ref(),
                "{seed}"
            );
            assert_eq!(
                level(&ladder, hour),
                left.map(|one| one.level).max(),
                "{seed}"
            );
        }
    }
}

#[test]
fn terms_within_others_give_the_lower_of_the_two_and_then_stay_as_they_are() {
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let [new, old] = [(); 2].map(|()| Terms::ladder(offers(rng)).unwrap());
        let cut = new.within(&old);
        for hour in 0..6 {
            assert_eq!(
                level(&cut, hour),
                level(&new, hour).min(level(&old, hour)),
                "{seed}"
            );
        }
        assert_eq!(new.within(&cut), cut, "{seed}");
    }
}

#[test]
fn a_scope_covers_a_pattern_only_if_it_matches_all_that_the_pattern_can() {
    for (own, other, is_covered) in [
        ("*~*", "alice~web-*", true),
        ("alice~web*", "alice~web-*-db", true),
        ("alice~web-*", "alice~web*", false),
        ("alice~*-db", "alice~*db", false),
        ("alice~web", "alice~web*", false),
        ("*@local~*", "a*@local~web", true),
        ("*@local~*", "alice~*", true),
        ("*@local~*", "a*~web", false),
        ("*@local~*", "alice@example.com~*", false),
    ] {
        let [own, other] =
            [own, other].map(|rest| Pattern::parse(&format!("model~prod~{rest}")).unwrap());
        assert_eq!(Pattern::parse(&other.written()).as_ref(), Ok(&other));
        let scope = Scope {
            targets: Some(vec![own]),
            ..Scope::default()
        };
        assert_eq!(scope.covers(&other), is_covered, "{scope:?} {other}");
    }
}
