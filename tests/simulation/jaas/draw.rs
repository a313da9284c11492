//! From a seed to a history. Most of its steps concern one grant, so that they meet.

use fastrand::Rng;

use super::history::*;
use crate::support::Fault;

struct Draw {
    rng: Rng,
    favourite: Key,
}

pub fn history(seed: u64) -> History {
    let mut rng = Rng::with_seed(seed);
    let site = rng.choice([
        Site::Model(0),
        Site::Model(0),
        Site::Offer,
        Site::Cloud,
        Site::Jaas,
    ]);
    let mut draw = Draw {
        favourite: (site.unwrap(), USERS[0]),
        rng,
    };
    let mut steps = draw.opening();
    steps.extend((0..draw.rng.usize(5..14)).map(|_| draw.step()));
    History {
        repair: draw.one_in(3),
        refuses_repeats: draw.one_in(3),
        is_crowded: draw.one_in(4),
        steps,
    }
}

fn asking(route: Route, imports: bool, fault: Option<Fault>) -> Step {
    let request = Request {
        caller: 0,
        route,
        imports,
        is_dry_run: false,
    };
    let mishap = fault.map(|fault| Mishap {
        is_at_write: true,
        number: 0,
        fault,
        event: None,
        is_crash: false,
    });
    Step::Work(Work::Request(request), Vec::from_iter(mishap))
}

impl Draw {
    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn key(&mut self) -> Key {
        let (site, user) = (
            self.rng.choice(Site::ALL).unwrap(),
            self.rng.choice(USERS).unwrap(),
        );
        match self.rng.u8(..8) {
            0 => (site, self.favourite.1),
            1 => (self.favourite.0, user),
            _ => self.favourite,
        }
    }

    fn wish(&mut self, key: Key) -> Wish {
        Wish {
            key,
            rank: self.rng.usize(1..=key.0.ladder().len()),
            is_timed: self.one_in(4),
        }
    }

    fn wishes(&mut self, keys: impl IntoIterator<Item = Key>) -> Vec<Wish> {
        let keys = Vec::from_iter(keys.into_iter().filter(|_| !self.one_in(5)));
        keys.into_iter().map(|key| self.wish(key)).collect()
    }

    /// Chance alone seldom sets these scenes.
    fn opening(&mut self) -> Vec<Step> {
        let (key, late) = (self.favourite, Some(Fault::HangUpAndHold));
        let (wish, by_hand) = (self.wish(key), self.wish(key).rank);
        let hand_grant = Step::Event(Event::Relate((key, by_hand), true));
        let put = |imports, fault| asking(Route::Put(wish), imports, fault);
        let release = |fault| asking(Route::Release(key, "default".into()), false, fault);
        let (message, code) = ("out of order".into(), String::new());
        match self.rng.u8(..8) {
            0 | 1 => vec![hand_grant],
            2 => vec![hand_grant, put(true, Some(Fault::Fail { message, code }))],
            3 => vec![put(false, None), release(late), put(false, None)],
            4 => vec![put(false, late), release(None)],
            _ => Vec::new(),
        }
    }

    fn step(&mut self) -> Step {
        let work = match self.rng.u8(..20) {
            0..6 => return Step::Event(self.event()),
            6 => return Step::Rest,
            7 => Work::Scan,
            8..10 => Work::Jobs {
                after_seconds: self.rng.choice([3, 31, 101]).unwrap(),
            },
            _ => Work::Request(self.request()),
        };
        let count = self.rng.choice([0, 0, 1, 1, 2]).unwrap();
        Step::Work(work, (0..count).map(|_| self.mishap()).collect())
    }

    fn event(&mut self) -> Event {
        let key = self.key();
        match self.rng.u8(..20) {
            0 if matches!(key.0, Site::Model(_) | Site::Offer) => Event::Remake(key.0),
            1 => Event::Join(key.1, !self.one_in(3)),
            2 => Event::Down(
                self.rng
                    .choice([Outage::OpenFga, Outage::Database, Outage::Controller])
                    .unwrap(),
            ),
            3..5 => Event::Up,
            5..8 => Event::LandLate,
            _ => Event::Relate((key, self.wish(key).rank), !self.one_in(4)),
        }
    }

    fn request(&mut self) -> Request {
        let (key, mut caller) = (self.key(), self.rng.usize(..CALLERS.len()));
        let (site, user) = key;
        let route = match self.rng.u8(..26) {
            0..8 => Route::Put(self.wish(key)),
            8..12 => Route::Release(key, "default".into()),
            12..14 => {
                let other = (Site::Model(1), USERS[1]);
                match self.one_in(3) {
                    true => Route::Changes(self.wishes([other]), vec![key]),
                    false => Route::Changes(self.wishes([key, other]), Vec::new()),
                }
            }
            14..17 => {
                let exclusive = self.one_in(3);
                caller *= usize::from(!exclusive);
                Route::Policy(site, self.wishes(site.keys()), exclusive)
            }
            17 => Route::DeletePolicy(site),
            18..20 if self.one_in(3) => Route::UserGrants(user, Vec::new()),
            18..20 => Route::UserGrants(user, self.wishes(Site::ALL.map(|site| (site, user)))),
            20 => Route::Revoke(key),
            21 => Route::Offboard(user),
            22 => Route::LiftBlock(user),
            23 => Route::Import(site),
            _ => Route::Reconcile(site),
        };
        Request {
            caller,
            route,
            imports: self.one_in(6),
            is_dry_run: self.one_in(15),
        }
    }

    fn mishap(&mut self) -> Mishap {
        let is_at_write = !self.one_in(3);
        let errors = [
            ("try again", "try again"),
            ("out of order", ""),
            ("unauthorized", "unauthorized access"),
        ];
        let (message, code) = self.rng.choice(errors).unwrap();
        let (message, code) = (message.to_owned(), code.to_owned());
        let fault = match self.rng.u8(..9) {
            0 => Fault::HangUpBefore,
            1 => Fault::HangUpAfter,
            2 | 3 if is_at_write => Fault::HangUpAndHold,
            4 | 5 => Fault::Fail { message, code },
            6 if code != "unauthorized access" => Fault::FailAfter { message, code },
            _ => Fault::None,
        };
        // An outage that began here would only make the request wait out its time.
        let event = Some(self.event()).filter(|event| !matches!(event, Event::Down(_)));
        Mishap {
            is_at_write,
            number: self.rng.usize(..if is_at_write { 2 } else { 5 }),
            event: event.filter(|_| matches!(fault, Fault::None) || self.one_in(6)),
            is_crash: self.one_in(5),
            fault,
        }
    }
}
