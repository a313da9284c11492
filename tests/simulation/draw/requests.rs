//! Drawing a request.

use super::Draw;
use super::theme::Ingredient;
use crate::history::*;

impl Draw {
    pub(super) fn request_of(&mut self, ingredient: Ingredient) -> Option<Request> {
        let (site, user) = (self.site(), self.user());
        let admin = if self.chance(70) {
            Caller::Ops
        } else {
            Caller::Sre
        };
        let needs_admin = site.model().is_none() || user == EVERYONE;
        let anyone = match self.chance(if needs_admin { 90 } else { 35 }) {
            true => admin,
            false => Caller::ALL[self.rng.usize(..2)],
        };
        let (caller, route) = match ingredient {
            Ingredient::Claim if self.chance(30) => {
                (anyone, Route::PostGrant(self.wish(site, user)))
            }
            Ingredient::Claim => (anyone, Route::PutGrant(self.wish(site, user))),
            Ingredient::Release => self.release()?,
            Ingredient::List => (anyone, self.list(site, user)),
            Ingredient::Exclusivity => {
                let wishes = self.wishes(Some(site), None);
                (admin, Route::PutExclusivePolicy(site, wishes))
            }
            Ingredient::Import if self.chance(80) => (admin, self.list(site, user)),
            Ingredient::Import => {
                let wish = self.wish(site, user);
                self.claimed.push((admin, "policy", wish));
                (admin, Route::Import(site))
            }
            Ingredient::Revoke => (admin, Route::Revoke(site, user)),
            Ingredient::Reconcile => (admin, Route::Reconcile(site)),
            Ingredient::Abandon => (admin, Route::Abandon(site, user)),
            Ingredient::Offboard => {
                let lifting = self.with_options(admin, Route::LiftBlock(user));
                let lifting = Step::Work(Work::Request(lifting), Vec::new());
                self.undoings.push(lifting);
                (admin, Route::Offboard(user))
            }
            _ => return None,
        };
        let request = self.with_options(caller, route);
        let claims = request.wishes().iter().filter(|wish| wish.user != STRANGER);
        self.claimed
            .extend(claims.map(|wish| (caller, request.set(), *wish)));
        Some(request)
    }

    fn list(&mut self, site: Site, user: User) -> Route {
        match self.rng.u32(..10) {
            0..6 => Route::PutPolicy(site, self.wishes(Some(site), None)),
            6..8 => Route::PutUserGrants(user, self.wishes(None, Some(user))),
            _ => Route::Changes(self.wishes(None, None), Vec::new()),
        }
    }

    /// By any route that can end the claim.
    fn release(&mut self) -> Option<(Caller, Route)> {
        let index = self.rng.choice(0..self.claimed.len())?;
        let (caller, set, Wish { site, user, .. }) = self.claimed.remove(index);
        let mut others = self.wishes(Some(site), None);
        others.retain(|wish| !wish.user.eq_ignore_ascii_case(user) && wish.user != STRANGER);
        if others.is_empty() && !self.theme.users[1].eq_ignore_ascii_case(user) && self.chance(70) {
            others.push(self.wish(site, self.theme.users[1]));
        }
        let route = match (set, self.rng.u32(..10)) {
            ("policy", 0..3) => Route::DeletePolicy(site),
            ("policy", 3..8) => Route::PutPolicy(site, others),
            ("user", 0..6) => Route::PutUserGrants(user, Vec::new()),
            ("default", 0..4) => Route::Changes(others, vec![(site, user)]),
            _ => Route::Release(site, user, set),
        };
        Some((caller, route))
    }

    fn with_options(&mut self, caller: Caller, route: Route) -> Request {
        let mut request = Request {
            caller,
            route,
            options: Vec::new(),
        };
        let may_take = caller.is_admin() && !request.wishes().is_empty();
        let imports = may_take && self.uses(Ingredient::Import);
        let takes_over = may_take && matches!(request.route, Route::PutExclusivePolicy(..));
        for (option, applies, percent) in [
            (RequestOption::Import, imports, 75),
            (RequestOption::TakeOver, takes_over, 70),
            (RequestOption::Consent, self.uses(Ingredient::Relation), 50),
            (RequestOption::DryRun, true, 2),
            (
                RequestOption::ListedAddress,
                self.uses(Ingredient::Migrate),
                60,
            ),
        ] {
            if applies && self.chance(percent) {
                request.options.push(option);
            }
        }
        request
    }

    fn wish(&mut self, site: Site, user: User) -> Wish {
        Wish {
            site,
            user,
            level: self.rng.usize(1..=site.top()),
            is_timed: self.chance(15),
        }
    }

    /// At most one for each grant, and sometimes one that Juju must refuse.
    fn wishes(&mut self, site: Option<Site>, user: Option<User>) -> Vec<Wish> {
        let mut wishes = Vec::<Wish>::new();
        for position in 0..[1, 2, 2, 3][self.rng.usize(..4)] {
            let site = site.unwrap_or_else(|| self.site());
            let user = user.unwrap_or_else(|| match self.rng.u32(..10) {
                0..4 if position > 0 => STRANGER,
                0..8 if position > 0 => self.theme.users[1],
                0..2 => self.theme.users[1],
                _ => self.user(),
            });
            let is_same = |one: &Wish| one.site == site && one.user.eq_ignore_ascii_case(user);
            if !wishes.iter().any(is_same) {
                wishes.push(self.wish(site, user));
            }
        }
        wishes
    }
}
