//! One grant on an offer, and short ways to say what happens to it.

use chrono::TimeDelta;

use crate::access::grant_move::{Event, GrantMove, Purpose};
use crate::access::{
    Answer, Cause, Claim, Failure, Finding, GrantRules, Happening, Held, Holder, Kind, Level,
    Moment, Origin, SetName, SteadyTime, Terms, Time,
};

pub const RULES: GrantRules = GrantRules {
    kind: Kind::Offer,
    exclusive: false,
    spared: None,
    migration: crate::access::Migration::None,
};

pub fn second(count: i64) -> Moment {
    let time = Time::default() + TimeDelta::seconds(count);
    let steady = SteadyTime(time);
    Moment { time, steady }
}

pub fn holder() -> Holder {
    Holder {
        manager: "portal".into(),
        set: SetName::parse("default").unwrap(),
    }
}

pub fn caller(name: &str) -> Origin {
    Origin {
        actor: name.into(),
        ..Origin::system("")
    }
}

pub fn listed(level: Option<Level>) -> Finding {
    level
        .map(Held::Level)
        .map_or(Finding::Nothing, Finding::Holds)
}

pub fn failed(cause: Cause) -> Answer {
    Answer::Failed(Failure::new(cause, "no"))
}

impl GrantMove {
    pub(super) fn claim(&mut self, level: Level, now: Moment) {
        let (origin, earlier) = (
            caller("claimer"),
            self.grant()
                .claims
                .get(&holder())
                .map(|claim| (**claim).clone()),
        );
        let claim = Claim {
            terms: Terms {
                level,
                expires_at: None,
                reason: None,
                via: None,
            },
            actor: origin.actor.clone(),
            on_behalf_of: None,
            created_at: now.time,
            inert: None,
        };
        self.name(&origin, now);
        *self.resume() = Purpose::Claim {
            level,
            is_essential: false,
        };
        self.put_claim(&holder(), claim, &origin);
        self.ask(&holder(), earlier, &origin);
    }

    pub(super) fn release(&mut self, now: Moment) {
        self.end_claims(Happening::Released, &caller("releaser"), now, |_, _| true);
    }

    pub(super) fn review(&mut self, rules: GrantRules) {
        self.on(
            Event::Review {
                is_essential: false,
            },
            rules,
        );
    }
}
