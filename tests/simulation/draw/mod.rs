//! Drawing a history from a seed.
//!
//! A fault takes several things meeting on one grant. So each history keeps to a theme, and tends
//! to release what it claimed and to undo what it did.

mod mishaps;
mod requests;
mod theme;

use fastrand::Rng;

use super::history::*;
use theme::{Ingredient, Theme, any_site, any_user};

struct Draw {
    rng: Rng,
    theme: Theme,
    steps: Vec<Step>,
    /// What was asked for so far, so that releases mostly find a claim.
    claimed: Vec<(Caller, &'static str, Wish)>,
    undoings: Vec<Step>,
}

pub fn history(seed: u64) -> History {
    // Neighbouring seeds begin alike.
    let mut rng = Rng::with_seed(seed).fork();
    let mut draw = Draw {
        theme: Theme::draw(&mut rng),
        rng,
        steps: Vec::new(),
        claimed: Vec::new(),
        undoings: Vec::new(),
    };
    draw.opening();
    draw.middle();
    draw.ending();
    History {
        releases: draw.theme.releases,
        repair: draw.theme.repair,
        steps: draw.steps,
    }
}

fn weighted<T: Copy>(rng: &mut Rng, choices: &[(T, u32)]) -> T {
    let mut roll = rng.u32(..choices.iter().map(|(_, weight)| weight).sum::<u32>());
    for &(choice, weight) in choices {
        if roll < weight {
            return choice;
        }
        roll -= weight;
    }
    unreachable!()
}

impl Draw {
    fn add(&mut self, ingredient: Ingredient) {
        let Some(step) = self.step_of(ingredient) else {
            return;
        };
        if ingredient == Ingredient::Abandon {
            // Only work that has been pending for longer than `juju.settle` can be given up.
            let wait = Work::Jobs {
                after_seconds: AN_HOUR,
            };
            self.steps.push(Step::Work(wait, Vec::new()));
        }
        self.steps.push(step);
        // Whoever mends one thing by hand often changes another.
        if ingredient == Ingredient::Undo && self.uses(Ingredient::HandChange) && self.chance(50) {
            self.add(Ingredient::HandChange);
        }
    }

    fn opening(&mut self) {
        for (ingredient, percent) in [
            (Ingredient::HandChange, 50),
            (Ingredient::HandChange, 15),
            (Ingredient::Claim, 60),
        ] {
            if self.chance(percent) {
                self.add(ingredient);
            }
        }
    }

    fn middle(&mut self) {
        let length = self.steps.len() + self.rng.usize(4..10);
        while self.steps.len() < length {
            let mut ingredient = weighted(&mut self.rng, &self.theme.menu);
            // What is undone before the gateway has met it tests little.
            if ingredient == Ingredient::Undo
                && matches!(self.steps.last(), Some(Step::Event(_)))
                && self.chance(80)
            {
                ingredient = Ingredient::Release;
            }
            self.add(ingredient);
        }
    }

    /// Claims may end while things are still wrong, and a scan may follow their mending.
    fn ending(&mut self) {
        while !self.claimed.is_empty() && self.chance(50) {
            self.add(Ingredient::Release);
        }
        if !self.undoings.is_empty() && self.chance(40) {
            self.add(Ingredient::Rest);
        }
        while !self.undoings.is_empty() && self.chance(85) {
            self.add(Ingredient::Undo);
        }
        if self.uses(Ingredient::Scan) {
            self.add(Ingredient::Scan);
        }
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn uses(&self, ingredient: Ingredient) -> bool {
        self.theme.menu.iter().any(|(one, _)| *one == ingredient)
    }

    fn site(&mut self) -> Site {
        let choices = [
            self.theme.sites[0],
            self.theme.sites[1],
            any_site(&mut self.rng),
        ];
        choices[weighted(&mut self.rng, &[(0, 17), (1, 2), (2, 1)])]
    }

    fn user(&mut self) -> User {
        let choices = [
            self.theme.users[0],
            self.theme.users[1],
            any_user(&mut self.rng),
        ];
        let user = choices[weighted(&mut self.rng, &[(0, 16), (1, 3), (2, 1)])];
        let spellings = USERS.iter().filter(|one| one.eq_ignore_ascii_case(user));
        match self.chance(20) {
            true => self.rng.choice(Vec::from_iter(spellings)).unwrap(),
            false => user,
        }
    }

    fn hand_change(&mut self) -> Event {
        let site = self.site();
        let level = self.rng.usize(..=site.top() + 1).min(site.top());
        Event::SetByHand(site, self.user(), level)
    }

    fn event_of(&mut self, ingredient: Ingredient) -> Option<Event> {
        let (site, user) = (self.site(), self.user());
        let home = site.first_home();
        let (event, undoing) = match ingredient {
            Ingredient::HandChange => return Some(self.hand_change()),
            Ingredient::Relation => return Some(Event::Relate(user)),
            Ingredient::Migrate if self.chance(50) => return Some(Event::Migrate(site)),
            Ingredient::Migrate => (Event::BeginMigration(site), Event::FinishMigration(site)),
            Ingredient::Disable => (Event::Disable(home, user), Event::Enable(home, user)),
            Ingredient::Remove => (Event::Remove(home, user), Event::AddAgain(home, user)),
            Ingredient::Destroy => (Event::Destroy(site), Event::MakeAgain(site)),
            Ingredient::StuckRaise => (Event::StickRaises(site), Event::FreeRaises),
            Ingredient::CutList => (Event::CutOfferList(user), Event::MendOfferList),
            Ingredient::Outage => {
                let elsewhere = if self.uses(Ingredient::Migrate) {
                    60
                } else {
                    15
                };
                let controller = [home, home.other()][usize::from(self.chance(elsewhere))];
                (Event::Down(controller), Event::Up(controller))
            }
            _ => return None,
        };
        let mut undoings = self.undoings.iter();
        if undoings.any(|step| matches!(step, Step::Event(due) if *due == undoing)) {
            return None;
        }
        self.undoings.push(Step::Event(undoing));
        Some(event)
    }

    fn step_of(&mut self, ingredient: Ingredient) -> Option<Step> {
        let work = match ingredient {
            Ingredient::Rest => return Some(Step::Rest),
            Ingredient::Undo => {
                let (any, latest) = (
                    self.rng.choice(0..self.undoings.len())?,
                    self.undoings.len() - 1,
                );
                let index = if self.chance(60) { latest } else { any };
                return Some(self.undoings.remove(index));
            }
            Ingredient::Scan => Work::Scan,
            Ingredient::Jobs => Work::Jobs {
                after_seconds: if self.chance(25) {
                    AN_HOUR
                } else {
                    BETWEEN_JOBS
                },
            },
            _ => match self.request_of(ingredient) {
                Some(request) => Work::Request(request),
                None => return self.event_of(ingredient).map(Step::Event),
            },
        };
        Some(Step::Work(work, self.mishaps()))
    }
}
