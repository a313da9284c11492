//! The two controllers: changing them by hand, and what they really hold, show and allow.

use std::collections::{BTreeMap, BTreeSet};

use super::history::*;
use crate::support::{Place, Simulator};

const OFFER: &str = "alice/db.postgresql";

/// A site, and a user as its controller compares them.
pub type GrantKey = (Site, User);

pub struct Whereabouts {
    pub home: Controller,
    pub exists: bool,
    pub uuid: Option<String>,
    pub is_migrating: bool,
    pub has_migrated: bool,
    /// A removal left it a member with no permission, and so a user list that Juju cannot give.
    is_corrupt: bool,
}

pub struct Estate {
    simulators: [Simulator; 2],
    releases: [&'static str; 2],
    sites: BTreeMap<Site, Whereabouts>,
    down: BTreeSet<Controller>,
    disabled: BTreeSet<(Controller, User)>,
    removed: BTreeSet<(Controller, User)>,
    cut_from_offer: BTreeSet<User>,
    related: BTreeSet<User>,
    stuck: BTreeSet<Site>,
}

fn place_of(site: Site) -> Place {
    match (site, site.model()) {
        (Site::Offer, _) => Place::offer(OFFER),
        (Site::Cloud, _) => Place::cloud("aws"),
        (_, Some(name)) => Place::model(&format!("{OWNER}/{name}")),
        (_, None) => Place::Controller,
    }
}

pub fn target_id(site: Site, controller: Controller) -> String {
    let controller = controller.name();
    match (site, site.model()) {
        (Site::Offer, _) => format!("offer~{controller}~{OWNER}~db~postgresql"),
        (Site::Cloud, _) => format!("cloud~{controller}~aws"),
        (_, Some(name)) => format!("model~{controller}~{OWNER}~{name}"),
        (_, None) => format!("controller~{controller}"),
    }
}

/// The site that a target ID names, and the controller that it names it on.
pub fn site_named(id: &str) -> Option<(Site, Controller)> {
    let mut parts = id.split('~');
    let (kind, name) = (parts.next()?, parts.next()?);
    let controller = Controller::BOTH.into_iter().find(|c| c.name() == name)?;
    let site = match (kind, controller, parts.nth(1)) {
        ("offer", ..) => Site::Offer,
        ("cloud", Controller::Prod, _) => Site::Cloud,
        ("controller", Controller::Prod, _) => Site::Controller,
        ("controller", Controller::Edge, _) => Site::EdgeController,
        ("model", _, Some("web")) => Site::Model,
        ("model", _, Some("api")) => Site::EdgeModel,
        _ => return None,
    };
    Some((site, controller))
}

impl Estate {
    pub async fn new(releases: [&'static str; 2]) -> Self {
        let start = async |release| Simulator::start_release(release).await.unwrap();
        let whereabouts = |site: Site| Whereabouts {
            home: site.first_home(),
            exists: site.model().is_none(),
            uuid: None,
            is_migrating: false,
            has_migrated: false,
            is_corrupt: false,
        };
        let mut estate = Self {
            simulators: [start(releases[0]).await, start(releases[1]).await],
            releases,
            sites: Site::ALL.map(|site| (site, whereabouts(site))).into(),
            down: BTreeSet::new(),
            disabled: BTreeSet::new(),
            removed: BTreeSet::new(),
            cut_from_offer: BTreeSet::new(),
            related: BTreeSet::new(),
            stuck: BTreeSet::new(),
        };
        for juju in &estate.simulators {
            juju.record_calls(false);
            for user in [OWNER, "bob", "carol", "Dave", "dave", "eve@external"] {
                juju.add_user(user);
            }
        }
        estate.juju(Controller::Prod).add_model(OWNER, "db");
        for site in Site::ALL {
            estate.apply(Event::MakeAgain(site));
        }
        estate
    }

    pub fn juju(&self, controller: Controller) -> &Simulator {
        &self.simulators[controller as usize]
    }

    pub fn site(&self, site: Site) -> &Whereabouts {
        &self.sites[&site]
    }

    fn site_mut(&mut self, site: Site) -> &mut Whereabouts {
        self.sites.get_mut(&site).unwrap()
    }

    pub fn is_4(&self, controller: Controller) -> bool {
        self.releases[controller as usize].starts_with('4')
    }

    pub fn cuts_offer_lists(&self, controller: Controller) -> bool {
        !self.is_4(controller) && self.releases[controller as usize] != "3.6.20"
    }

    fn fold(&self, controller: Controller, user: &str) -> Option<User> {
        let mut known = USERS.into_iter().rev();
        match self.is_4(controller) {
            true => known.find(|one| *one == user),
            false => known.find(|one| one.eq_ignore_ascii_case(user)),
        }
    }

    /// None for the superusers, whom nothing may move.
    pub fn find_key(&self, site: Site, user: &str) -> Option<GrantKey> {
        Some((site, self.fold(self.site(site).home, user)?))
    }

    pub fn key(&self, site: Site, user: User) -> GrantKey {
        self.find_key(site, user).unwrap()
    }

    pub fn site_at(&self, controller: Controller, place: &Place) -> Option<Site> {
        let mut sites = self.sites.iter();
        let found = sites.find(|(site, at)| at.home == controller && place_of(**site) == *place);
        found.map(|(site, _)| *site)
    }

    pub fn level(&self, (site, user): GrantKey) -> Level {
        let at = self.site(site);
        let level = self.juju(at.home).level(&place_of(site), user);
        site.rank(level.as_deref().filter(|_| at.exists))
    }

    /// Of the model that the offer is in.
    pub fn is_admin_of_db(&self, user: User) -> bool {
        let juju = self.juju(self.site(Site::Offer).home);
        let level = juju.level(&Place::model(&format!("{OWNER}/db")), user);
        level.as_deref() == Some("admin")
    }

    pub fn is_disabled(&self, (site, user): GrantKey) -> bool {
        self.disabled.contains(&(self.site(site).home, user))
    }

    pub fn was_ever_removed(&self, (site, user): GrantKey) -> bool {
        self.removed.contains(&(self.site(site).home, user))
    }

    pub fn is_removed(&self, (site, user): GrantKey) -> bool {
        let home = self.site(site).home;
        self.was_ever_removed((site, user)) && self.juju(home).account_of(user).is_none()
    }

    pub fn is_active(&self, key: GrantKey) -> bool {
        key.1 != STRANGER && !self.is_disabled(key) && !self.is_removed(key)
    }

    pub fn is_stuck(&self, site: Site) -> bool {
        self.stuck.contains(&site)
    }

    pub fn has_relation(&self, (site, user): GrantKey) -> bool {
        site == Site::Offer && self.related.contains(user)
    }

    /// Whether the offer's user list leaves this user out, though they are active.
    pub fn is_cut(&self, (site, user): GrantKey) -> bool {
        let home = self.site(site).home;
        if site != Site::Offer || !self.cuts_offer_lists(home) {
            return false;
        }
        let ends_the_list = |&(at, gone): &(Controller, User)| {
            at == home
                && gone < user
                && self.is_removed((site, gone))
                && self.level((site, gone)) > 0
        };
        self.cut_from_offer.contains(user) || self.removed.iter().any(ends_the_list)
    }

    /// Whether its list is cut for anyone, which puts every absence from it in doubt.
    pub fn has_cut_list(&self, site: Site) -> bool {
        let mut users = USERS.into_iter();
        users.any(|user| self.is_cut(self.key(site, user)))
    }

    /// Whether no read tells this grant's level.
    pub fn is_hidden(&self, key @ (site, user): GrantKey) -> bool {
        let home = self.site(site).home;
        if !self.is_4(home) {
            let is_unasked = site.is_controller() && self.is_disabled(key);
            return is_unasked || self.is_removed(key) || self.is_cut(key);
        }
        // What an external user is shown with may be only what everyone has.
        let is_masked =
            site == Site::Cloud || (site.is_controller() && self.level((site, EVERYONE)) > 0);
        self.is_disabled(key)
            || (site.is_controller() && self.removed.contains(&(home, user)))
            || match user {
                EVERYONE => matches!(site, Site::Offer | Site::Cloud),
                _ => is_masked && is_external(user),
            }
    }

    /// Whether the gateway can find the site, read it and change it for good.
    pub fn is_in_reach(&self, site: Site) -> bool {
        let at = self.site(site);
        let is_up = !self.down.contains(&at.home) && (!at.has_migrated || self.down.is_empty());
        is_up && at.exists && !at.is_migrating && !at.is_corrupt
    }

    pub fn is_down(&self, site: Site) -> bool {
        self.down.contains(&self.site(site).home)
    }

    pub fn is_all_up(&self) -> bool {
        self.down.is_empty()
    }

    pub fn refuses_lowering(&self, key @ (site, _): GrantKey, to: Level) -> bool {
        !self.is_active(key)
            && match site {
                _ if self.is_4(self.site(site).home) => true,
                Site::Offer => true,
                Site::Cloud => false,
                _ => to > 0,
            }
    }

    /// What would leave Juju able to do anything.
    pub fn remedies(&self) -> Vec<Event> {
        let up = self.down.iter().map(|controller| Event::Up(*controller));
        let migrating = Site::ALL.into_iter().filter(|s| self.site(*s).is_migrating);
        up.chain(migrating.map(Event::FinishMigration))
            .chain(self.removed.iter().map(|&(at, u)| Event::AddAgain(at, u)))
            .chain(self.disabled.iter().map(|&(at, u)| Event::Enable(at, u)))
            .chain((!self.stuck.is_empty()).then_some(Event::FreeRaises))
            .collect()
    }

    /// Tells whether the event could happen.
    pub fn apply(&mut self, event: Event) -> bool {
        match event {
            Event::SetByHand(site, user, level) => self.set_by_hand(site, user, level),
            Event::Disable(at, user)
            | Event::Enable(at, user)
            | Event::Remove(at, user)
            | Event::AddAgain(at, user) => self.change_account(event, at, user),
            Event::Destroy(site) => self.destroy(site),
            Event::MakeAgain(site) => self.make(site),
            Event::BeginMigration(site) => self.begin_migration(site),
            Event::FinishMigration(site) => self.finish_migration(site),
            Event::Migrate(site) => self.begin_migration(site) && self.finish_migration(site),
            Event::Down(controller) => {
                self.juju(controller).set_down(true);
                self.down.insert(controller)
            }
            Event::Up(controller) => {
                self.juju(controller).set_down(false);
                self.down.remove(&controller)
            }
            Event::StickRaises(site) => self.stuck.insert(site),
            Event::FreeRaises => !std::mem::take(&mut self.stuck).is_empty(),
            Event::CutOfferList(user) => self.cut_offer_list(Some(user)),
            Event::MendOfferList => self.cut_offer_list(None),
            Event::Relate(user) => {
                let key = self.key(Site::Offer, user);
                let can_relate = self.level(key) >= 2 && self.is_in_reach(Site::Offer);
                if can_relate {
                    let juju = self.juju(self.site(Site::Offer).home);
                    juju.connect_relation(OFFER, user);
                }
                can_relate && self.related.insert(key.1)
            }
            Event::LateArrival => {
                let holder = self.simulators.iter().find(|juju| juju.held() > 0);
                holder.inspect(|juju| juju.release_one_held(0)).is_some()
            }
        }
    }

    fn set_by_hand(&mut self, site: Site, user: User, level: Level) -> bool {
        let (at, key) = (self.site(site), self.key(site, user));
        let is_possible = at.exists && !at.is_migrating && self.is_active(key) && user != OWNER;
        if !is_possible || self.level(key) == level {
            return false;
        }
        let level = (level > 0).then(|| site.ladder()[level]);
        self.juju(at.home).set_level(&place_of(site), user, level);
        true
    }

    fn change_account(&mut self, event: Event, at: Controller, spelling: User) -> bool {
        let (juju, account) = (
            self.juju(at).clone(),
            (at, self.fold(at, spelling).unwrap()),
        );
        let exists = juju.account_of(spelling).is_some();
        // The copy that a migration has made would not follow the grants that an account takes along.
        let is_migrating = self.sites.values().any(|site| site.is_migrating);
        match event {
            _ if [EVERYONE, OWNER].contains(&spelling) => return false,
            Event::Disable(..) if exists && self.disabled.insert(account) => {
                juju.disable_user(spelling);
            }
            Event::Enable(..) if exists && self.disabled.remove(&account) => {
                juju.enable_user(spelling);
            }
            Event::Remove(..) if exists && !is_migrating => self.remove(account, spelling),
            Event::AddAgain(..) if !exists && !is_migrating && self.removed.contains(&account) => {
                juju.add_user(spelling);
            }
            _ => return false,
        }
        true
    }

    fn remove(&mut self, account @ (at, user): (Controller, User), spelling: User) {
        let juju = self.juju(at).clone();
        let mut spelled_otherwise = vec![Site::Model, Site::EdgeModel];
        spelled_otherwise.retain(|&site| {
            let is_member = self.site(site).home == at && self.level((site, user)) > 0;
            is_member && !juju.levels(&place_of(site)).contains_key(spelling)
        });
        juju.remove_user(spelling);
        for site in spelled_otherwise {
            self.site_mut(site).is_corrupt |= self.level((site, user)) == 0;
        }
        self.removed.insert(account);
        if self.is_4(at) {
            self.disabled.remove(&account);
        }
    }

    fn destroy(&mut self, site: Site) -> bool {
        let at = self.site(site);
        if !at.exists || at.is_migrating || site.is_controller() {
            return false;
        }
        self.juju(at.home).destroy(&place_of(site));
        if site == Site::Offer {
            self.cut_from_offer.clear();
            self.related.clear();
        }
        let at = self.site_mut(site);
        (at.exists, at.is_corrupt) = (false, false);
        true
    }

    fn make(&mut self, site: Site) -> bool {
        let juju = self.juju(self.site(site).home);
        let uuid = match (site, site.model()) {
            _ if self.site(site).exists => return false,
            (Site::Offer, _) => Some(juju.add_offer(OFFER)),
            (_, Some(name)) => Some(juju.add_model(OWNER, name)),
            (_, None) => {
                juju.add_cloud("aws");
                None
            }
        };
        let at = self.site_mut(site);
        (at.exists, at.uuid) = (true, uuid);
        true
    }

    /// Juju refuses to migrate a model whose users the destination lacks. Models also stay on their
    /// side of Juju 4, across which a grant's user would change with the meaning of letter case.
    fn begin_migration(&mut self, site: Site) -> bool {
        let (from, to) = (self.site(site).home, self.site(site).home.other());
        let mut removed = self.removed.iter();
        let lacks_user = removed.any(|&(at, user)| self.juju(at).account_of(user).is_none());
        let can_stay_cut =
            site != Site::Offer || self.cut_from_offer.is_empty() || self.cuts_offer_lists(to);
        let is_possible = self.is_in_reach(site) && self.is_all_up() && !lacks_user && can_stay_cut;
        match site.model() {
            Some(name) if is_possible && self.is_4(from) == self.is_4(to) => {
                let path = format!("{OWNER}/{name}");
                self.juju(from).begin_migration(&path, self.juju(to));
                self.site_mut(site).is_migrating = true;
                true
            }
            _ => false,
        }
    }

    fn finish_migration(&mut self, site: Site) -> bool {
        let at = self.site(site);
        let Some(name) = site.model().filter(|_| at.is_migrating) else {
            return false;
        };
        let (path, to) = (format!("{OWNER}/{name}"), at.home.other());
        self.juju(at.home).finish_migration(&path, self.juju(to));
        let at = self.site_mut(site);
        (at.home, at.is_migrating, at.has_migrated) = (to, false, true);
        true
    }

    fn cut_offer_list(&mut self, user: Option<User>) -> bool {
        let at = self.site(Site::Offer);
        let home = at.home;
        if !at.exists || at.is_migrating || !self.cuts_offer_lists(home) {
            return false;
        }
        match user {
            Some(user) => _ = self.cut_from_offer.insert(self.key(Site::Offer, user).1),
            None => self.cut_from_offer.clear(),
        }
        let hidden = Vec::from_iter(self.cut_from_offer.iter().copied());
        self.juju(home).cut_offer_list(OFFER, &hidden);
        true
    }
}
