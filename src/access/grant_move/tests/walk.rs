//! Every sequence of events up to a depth, against a controller that is one level.

use std::collections::HashSet;

use super::fixtures::{RULES, failed, listed, second};
use crate::access::grant_move::{Event, GrantMove};
use crate::access::{Answer, Cause, Finding, Grant, Kind, Level, Step, Unknown};

const DEPTH: usize = 9;

#[derive(Clone, Debug)]
struct World {
    /// Given by hand before anything else happened.
    by_hand: Option<Level>,
    /// Juju never lists the grant.
    is_hidden: bool,
    stored: Option<Level>,
    /// Sent, and neither answered nor applied.
    on_its_way: Option<Step>,
    sent: Option<Step>,
    ledger: Grant,
    moving: GrantMove,
    /// An answer about a hidden grant was lost or unclear, so its earlier level cannot be known.
    is_excused: bool,
}

#[derive(Clone, Copy, Debug)]
enum Act {
    Claim(Level),
    Release,
    Read,
    /// The list leaves the user out, for this reason.
    ReadUnknown(Unknown),
    ReadFails,
    Review,
    Send,
    Answer,
    AnswerLost,
    Delay,
    FailBefore,
    FailAfter,
    /// A lowering succeeds, and only goes down one level.
    StopShort,
    LandLate,
    Crash,
}

const ACTS: [Act; 17] = [
    Act::Claim(Level::Consume),
    Act::Claim(Level::Admin),
    Act::Release,
    Act::Read,
    Act::ReadUnknown(Unknown::Disabled { revocable: false }),
    Act::ReadUnknown(Unknown::NotAsked),
    Act::ReadFails,
    Act::Review,
    Act::Send,
    Act::Answer,
    Act::AnswerLost,
    Act::Delay,
    Act::FailBefore,
    Act::FailAfter,
    Act::StopShort,
    Act::LandLate,
    Act::Crash,
];

impl World {
    fn new(by_hand: Option<Level>, is_hidden: bool) -> Self {
        let mut world = Self {
            by_hand,
            is_hidden,
            stored: by_hand,
            on_its_way: None,
            sent: None,
            ledger: Grant::default(),
            moving: GrantMove::default(),
            is_excused: false,
        };
        world.read(0);
        world.commit();
        world
    }

    fn commit(&mut self) {
        self.moving.take_events();
        self.ledger = self.moving.grant().clone();
    }

    fn read(&mut self, at: i64) {
        let finding = &match self.is_hidden {
            true => Finding::Unknown(Unknown::Unlistable),
            false => listed(self.stored),
        };
        self.moving.on(
            Event::Read {
                finding,
                began: second(at),
            },
            RULES,
        );
    }

    /// As Juju 4 applies it.
    fn apply(&mut self, step: Step) -> Answer {
        match step {
            Step::Raise(level) if self.stored >= Some(level) => return Answer::AlreadyHas,
            Step::Raise(level) => self.stored = Some(level),
            Step::Lower(_) | Step::Probe => self.stored = self.stored.and(step.destination()),
        }
        Answer::Done
    }

    fn answer(&mut self, answer: Answer) {
        self.moving.on(
            Event::Answer {
                answer,
                at: second(0),
            },
            RULES,
        );
    }

    /// `None` if it cannot happen now.
    fn act(&mut self, act: Act) -> Option<()> {
        let is_idle = self.sent.is_none().then_some(());
        match act {
            Act::Claim(level) => {
                // A claim is planned only on a read, and is stored before anything is sent for it.
                self.act(Act::Crash).and(is_idle)?;
                self.read(0);
                self.moving.claim(level, second(0));
                self.commit();
            }
            Act::Release => {
                self.act(Act::Crash).and(is_idle)?;
                self.moving.release(second(0));
                self.commit();
            }
            Act::Read => is_idle.map(|()| self.read(0))?,
            Act::ReadUnknown(why) => {
                let (finding, began) = (&Finding::Unknown(why), second(0));
                is_idle.map(|()| self.moving.on(Event::Read { finding, began }, RULES))?;
            }
            Act::ReadFails => {
                is_idle.map(|()| {
                    self.moving
                        .on(Event::ReadFailed { is_lasting: false }, RULES)
                })?;
            }
            Act::Review => {
                is_idle.map(|()| self.moving.review(RULES))?;
                if let Some(failure) = self.moving.refusal().cloned() {
                    self.moving.withdraw_raises(&failure, RULES, second(0));
                }
                self.commit();
            }
            Act::Send => {
                let step = self.moving.due_step()?;
                self.moving.on(
                    Event::Sending {
                        step,
                        until: second(1).steady,
                    },
                    RULES,
                );
                self.sent = Some(step);
                self.commit();
            }
            Act::Answer => {
                let step = self.sent.take()?;
                let answer = self.apply(step);
                self.answer(answer);
            }
            Act::AnswerLost | Act::FailAfter => {
                let step = self.sent.take()?;
                self.apply(step);
                self.is_excused |= self.is_hidden;
                self.answer(match act {
                    Act::FailAfter => failed(Cause::Other),
                    _ => Answer::Unknown("lost".into()),
                });
            }
            Act::Delay => {
                self.on_its_way.is_none().then_some(())?;
                self.on_its_way = Some(self.sent.take()?);
                self.is_excused |= self.is_hidden;
                self.answer(Answer::Unknown("late".into()));
            }
            Act::FailBefore => {
                self.sent.take()?;
                self.answer(failed(Cause::Rights));
            }
            Act::StopShort => {
                let step = self
                    .sent
                    .take_if(|step| !step.is_raise() && !self.is_hidden)?;
                self.stored = Kind::Offer.below(self.stored?).max(step.destination());
                self.answer(Answer::Done);
            }
            Act::LandLate => {
                let step = self.on_its_way.take()?;
                self.apply(step);
            }
            Act::Crash => {
                self.is_excused |= self.is_hidden && self.ledger.unanswered.is_some();
                self.sent = None;
                self.moving = GrantMove::new(self.ledger.clone());
                self.moving.resume();
            }
        }
        Some(())
    }

    fn check(&self, before: &Self, act: Act) {
        let grant = self.moving.grant();
        assert!(
            grant.outside <= self.by_hand,
            "the gateway's own level became outside access"
        );
        assert!(
            self.stored <= self.ledger.known().max(self.by_hand) || self.is_short_of_commit(),
            "Juju holds a level that the ledger does not know of"
        );
        let has_ended = before.moving.grant().work.is_some() && grant.work.is_none();
        let may_end = matches!(act, Act::Review | Act::Crash | Act::Claim(_) | Act::Release);
        assert!(!has_ended || may_end, "work ended without a review");
        match self.moving.due_step() {
            Some(Step::Raise(level)) => {
                assert!(
                    Some(level) <= grant.claimed().max(self.by_hand),
                    "a raise beyond every claim"
                );
            }
            Some(Step::Lower(level)) => {
                assert!(
                    level >= self.by_hand || self.is_excused,
                    "a lowering of outside access"
                );
            }
            Some(Step::Probe) | None => {}
        }
        if matches!(
            act,
            Act::ReadFails | Act::AnswerLost | Act::FailAfter | Act::Delay | Act::Crash
        ) {
            assert_eq!(
                self.moving.due_step(),
                None,
                "a step with no read before it"
            );
        }
    }

    /// Whether the ledger allows for all that Juju holds.
    fn is_short_of_commit(&self) -> bool {
        self.stored <= self.moving.grant().known()
    }

    /// Once Juju behaves, the jobs must end at exactly the claim, or what was given by hand.
    fn check_that_it_settles(mut self) {
        self.act(Act::Crash);
        self.act(Act::LandLate);
        for _ in 0..8 {
            self.read(2);
            self.moving.review(RULES);
            self.act(Act::Send).and_then(|()| self.act(Act::Answer));
        }
        let (grant, stored) = (self.moving.grant(), self.stored);
        assert_eq!(
            (&grant.work, &grant.unanswered),
            (&None, &None),
            "the work never ends"
        );
        assert!(
            stored <= grant.claimed().max(self.by_hand),
            "access outlives its claim"
        );
        assert!(
            stored >= self.by_hand || self.is_excused,
            "outside access was removed"
        );
        assert!(stored >= grant.claimed(), "a claim is not met");
    }
}

/// Shows the acts that led to a failed check.
struct Trail<'a>(&'a World, &'a [Act]);

impl Drop for Trail<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let Self(
                World {
                    by_hand, is_hidden, ..
                },
                acts,
            ) = self;
            eprintln!("by hand {by_hand:?}, hidden {is_hidden}: {acts:?}");
        }
    }
}

#[test]
fn the_rules_hold_after_every_sequence_of_events() {
    let by_hand = [None, Some(Level::Read)];
    let starts = by_hand
        .into_iter()
        .flat_map(|level| [false, true].map(|hidden| World::new(level, hidden)));
    let mut worlds = Vec::from_iter(starts.map(|world| (world, Vec::new())));
    let mut seen = HashSet::new();
    for _ in 0..DEPTH {
        for (before, acts) in std::mem::take(&mut worlds) {
            for act in ACTS {
                let (mut world, acts) = (before.clone(), [&acts[..], &[act]].concat());
                let _trail = Trail(&before, &acts);
                if world.act(act).is_none() {
                    continue;
                }
                world.check(&before, act);
                world.moving.take_events();
                if seen.insert(format!("{world:?}")) {
                    world.clone().check_that_it_settles();
                    worlds.push((world, acts.clone()));
                }
            }
        }
    }
    assert!(
        seen.len() > 5_000,
        "only {} states were reached",
        seen.len()
    );
}
