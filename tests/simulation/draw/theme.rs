//! What one history is about: a few ingredients, and a site, a user and releases that they apply to.

use fastrand::Rng;

use super::weighted;
use crate::history::*;

/// One release from each span in which the simulator behaves alike.
const BEFORE_4: [&str; 5] = ["2.9.57", "3.4.6", "3.6.3", "3.6.14", "3.6.20"];
const FROM_4: [&str; 5] = ["4.0.2", "4.0.5", "4.0.6", "4.0.7", "4.0.8"];

#[derive(Clone, Copy, PartialEq)]
pub enum Ingredient {
    Claim,
    Release,
    Undo,
    Jobs,
    Rest,
    Scan,
    List,
    Exclusivity,
    Import,
    Revoke,
    Reconcile,
    Offboard,
    Abandon,
    HandChange,
    Disable,
    Remove,
    Destroy,
    Migrate,
    Outage,
    StuckRaise,
    CutList,
    Relation,
}

/// Each ingredient's weight, and the percentage of histories that use it.
const MENU: [(Ingredient, u32, u32); 22] = [
    (Ingredient::Claim, 8, 100),
    (Ingredient::Release, 12, 100),
    (Ingredient::Undo, 12, 100),
    (Ingredient::Jobs, 3, 50),
    (Ingredient::Rest, 4, 70),
    (Ingredient::Scan, 7, 50),
    (Ingredient::List, 10, 40),
    (Ingredient::Exclusivity, 8, 12),
    (Ingredient::Import, 14, 20),
    (Ingredient::Revoke, 5, 18),
    (Ingredient::Reconcile, 6, 20),
    (Ingredient::Offboard, 14, 25),
    (Ingredient::Abandon, 5, 10),
    (Ingredient::HandChange, 12, 45),
    (Ingredient::Disable, 20, 22),
    (Ingredient::Remove, 20, 18),
    (Ingredient::Destroy, 14, 14),
    (Ingredient::Migrate, 14, 16),
    (Ingredient::Outage, 16, 25),
    (Ingredient::StuckRaise, 16, 12),
    (Ingredient::CutList, 16, 8),
    (Ingredient::Relation, 8, 5),
];

pub struct Theme {
    pub menu: Vec<(Ingredient, u32)>,
    pub releases: [&'static str; 2],
    pub repair: bool,
    /// The favourite, and a second.
    pub sites: [Site; 2],
    pub users: [User; 2],
    /// Percentages of the gateway's steps.
    pub fault_rate: u32,
    pub crash_rate: u32,
    pub race_rate: u32,
}

pub fn any_site(rng: &mut Rng) -> Site {
    let weights = [8, 9, 9, 2, 1, 1];
    weighted(rng, &Vec::from_iter(Site::ALL.into_iter().zip(weights)))
}

pub fn any_user(rng: &mut Rng) -> User {
    let weights = [10, 4, 2, 1, 1, 8, 14, 1, 0, 0];
    weighted(rng, &Vec::from_iter(USERS.into_iter().zip(weights)))
}

/// Whether the ingredient can touch this user's grant on this site.
fn applies(ingredient: Ingredient, site: Site, user: User, is_4: bool) -> bool {
    match ingredient {
        Ingredient::Disable | Ingredient::Remove => {
            ![EVERYONE, OWNER].contains(&user) && (is_4 || !is_external(user))
        }
        Ingredient::Destroy => !site.is_controller(),
        Ingredient::Migrate => site.model().is_some(),
        Ingredient::CutList => site == Site::Offer && !is_4,
        Ingredient::Relation => site == Site::Offer,
        _ => true,
    }
}

impl Theme {
    pub fn draw(rng: &mut Rng) -> Self {
        let used = MENU.iter().filter(|(.., share)| rng.u32(..100) < *share);
        let menu = Vec::from_iter(used.map(|&(one, weight, _)| (one, weight)));
        let (site, user, is_4) = loop {
            let (site, user, is_4) = (any_site(rng), any_user(rng), rng.u32(..100) < 55);
            if menu.iter().all(|(one, _)| applies(*one, site, user, is_4)) {
                break (site, user, is_4);
            }
        };
        let releases = [is_4, is_4 ^ (rng.u32(..8) == 0)].map(|is_4| {
            let releases = if is_4 { FROM_4 } else { BEFORE_4 };
            releases[rng.usize(..releases.len())]
        });
        Self {
            menu,
            releases,
            repair: rng.bool(),
            sites: [site, any_site(rng)],
            users: [user, any_user(rng)],
            fault_rate: [0, 0, 30, 60, 80][rng.usize(..5)],
            crash_rate: [0, 0, 0, 25][rng.usize(..4)],
            race_rate: [0, 0, 30, 80, 80][rng.usize(..5)],
        }
    }
}
