//! Everybody's ways in to one target, from what the ledger has kept.
//!
//! A superuser is an admin of each model, offer and cloud of their controller, and a model's admin of
//! its offers. What `everyone@external` has reaches each user with a domain. All three hold on Juju and
//! on JAAS, where groups and roles can stand in the place of a user.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::question::Question;
use super::span::Span;
use super::spell::{Spell, cut};
use super::tie::Party;
use super::way::{PastClaim, Source, Way, rank};
use crate::access::{ControllerName, Kind, Level, Naming, TargetId, TargetKey, Text, UserName};

/// A span in which a user held one level on a target, for the same reasons.
pub struct Period {
    pub user: UserName,
    pub span: Span,
    pub account: Option<Text>,
    pub level: Text,
    pub outside: Option<Text>,
    pub claims: Vec<PastClaim>,
}

/// A span in which a target was at one address.
pub struct Stay {
    pub id: TargetId,
    pub naming: Naming,
    pub span: Span,
}

/// A target, wherever it has been.
pub struct Site {
    pub key: TargetKey,
    /// Only for an offer.
    pub model: Option<TargetKey>,
    /// Nothing is inherited before this, as the target is not known to have existed.
    pub first_seen: i64,
    pub stays: Vec<Stay>,
}

/// A span in which a group or role had a level on a target.
pub struct Holding {
    /// The name that JAAS had, under which the party's members are kept.
    pub controller: ControllerName,
    pub party: Party,
    pub span: Span,
    pub level: Level,
}

/// What bears on some targets.
#[derive(Default)]
pub struct Facts {
    pub controllers: Vec<Site>,
    /// The periods on those targets themselves.
    pub own: HashMap<TargetKey, Vec<Period>>,
    /// Those of the controllers' superusers, and of the admins of the offers' models.
    pub above: HashMap<TargetKey, Vec<Period>>,
    /// What groups and roles hold on any of these.
    pub holders: HashMap<TargetKey, Vec<Holding>>,
    pub members: HashMap<(ControllerName, Party), Vec<(Span, Party)>>,
}

type Ways = BTreeMap<UserName, Vec<(Span, Way)>>;

impl Period {
    fn ways(&self) -> Vec<Way> {
        // A claim whose grant has drifted gives no more than Juju holds.
        let given = |level: &Text| match rank(level) > rank(&self.level) {
            true => self.level.clone(),
            false => level.clone(),
        };
        let claims = self.claims.iter().map(|claim| Way {
            claim: Some(claim.clone()),
            ..Way::new(Source::Claim, given(&claim.level))
        });
        let outside = self
            .outside
            .iter()
            .map(|level| Way::new(Source::Outside, given(level)));
        let mut ways = Vec::from_iter(claims.chain(outside));
        if ways.iter().all(|way| way.access != self.level) {
            ways.push(Way::new(Source::Claim, self.level.clone()));
        }
        // Only some of a grant's periods are loaded, so joining two would depend on the question.
        let mark = Some(Text::from(self.span.from.to_string()));
        ways.iter_mut().for_each(|way| way.mark.clone_from(&mark));
        ways
    }
}

impl Facts {
    /// In the order of the list. `is_due` picks the users whose own periods are loaded.
    pub fn spells<'a>(
        &self,
        site: &'a Site,
        question: &'a Question,
        is_due: impl Fn(&UserName) -> bool + 'a,
    ) -> impl Iterator<Item = Spell> + 'a {
        let stays = site.stays.iter().map(|stay| (stay, self.ways(site, stay)));
        let stays = Vec::from_iter(stays);
        let users = match &question.user {
            Some(user) => BTreeSet::from_iter(site.stays.iter().map(|stay| stay.naming.key(user))),
            None => stays
                .iter()
                .flat_map(|(_, ways)| ways.keys().cloned())
                .collect(),
        };
        users.into_iter().filter(is_due).flat_map(move |user| {
            let spells = stays.iter();
            let spells =
                spells.flat_map(|(stay, ways)| spells_of(&user, site, stay, ways, question));
            Vec::from_iter(spells)
        })
    }

    fn ways(&self, site: &Site, stay: &Stay) -> Ways {
        let mut ways = Ways::new();
        for period in self.own.get(&site.key).into_iter().flatten() {
            if let Some(span) = period.span.shared_with(stay.span) {
                let own = period.ways().into_iter().map(|way| (span, way));
                ways.entry(period.user.clone()).or_default().extend(own);
            }
        }
        let Some(here) = stay.span.shared_with(Span::new(site.first_seen, None)) else {
            return ways;
        };
        let controller = &stay.id.controller;
        let holdings = |key| {
            let all = self.holders.get(key).into_iter().flatten();
            all.filter(|holding| holding.controller == *controller)
        };
        for holding in holdings(&site.key) {
            let way = Way::new(Source::Outside, holding.level.as_str());
            self.spread(holding, here, way, &mut ways);
        }
        let mut above =
            Vec::from_iter(site.model.iter().map(|key| (key, here, Source::ModelAdmin)));
        for host in self
            .controllers
            .iter()
            .filter(|_| stay.id.kind() != Kind::Controller)
        {
            let named = host
                .stays
                .iter()
                .filter(|one| one.id.controller == *controller);
            let spans = named.filter_map(|one| one.span.shared_with(here));
            above.extend(spans.map(|span| (&host.key, span, Source::Superuser)));
        }
        for (key, within, source) in above {
            let way = Way::new(source, Level::Admin.as_str());
            for period in self.above.get(key).into_iter().flatten() {
                if let Some(span) = period.span.shared_with(within) {
                    let way = Way {
                        mark: period.account.clone(),
                        ..way.clone()
                    };
                    ways.entry(period.user.clone())
                        .or_default()
                        .push((span, way));
                }
            }
            for holding in holdings(key).filter(|holding| holding.level >= Level::Admin) {
                self.spread(holding, within, way.clone(), &mut ways);
            }
        }
        ways
    }

    /// Gives a way to each user in the party, for as long as they were in it. Groups can hold each other.
    fn spread(&self, holding: &Holding, within: Span, way: Way, ways: &mut Ways) {
        let (controller, span) = (&holding.controller, holding.span.shared_with(within));
        let mut next = Vec::from_iter(span.map(|span| (&holding.party, span, way)));
        let mut seen = BTreeSet::new();
        while let Some((party, span, way)) = next.pop() {
            if let Party::User(user) = party {
                ways.entry(user.clone()).or_default().push((span, way));
            } else if seen.insert((party, span, way.clone())) {
                let way = way.for_member_of(party);
                let members = self.members.get(&(controller.clone(), party.clone()));
                next.extend(
                    members
                        .into_iter()
                        .flatten()
                        .filter_map(|(joined, member)| {
                            Some((member, joined.shared_with(span)?, way.clone()))
                        }),
                );
            }
        }
    }
}

fn spells_of(
    user: &UserName,
    site: &Site,
    stay: &Stay,
    ways: &Ways,
    question: &Question,
) -> Vec<Spell> {
    let asked = question.user.as_ref();
    if asked.is_some_and(|asked| stay.naming.key(asked) != *user)
        || !question.scope.allows_user(user, stay.naming)
    {
        return Vec::new();
    }
    let own = ways.get(user).map(Vec::as_slice).unwrap_or_default();
    let of_everyone = ways.get(&UserName::everyone()).filter(|_| user.inherits());
    let of_everyone = of_everyone.into_iter().flatten().map(|(span, way)| {
        let mut way = way.for_anyone();
        // No token that is limited to some users reaches the claims of everyone@external.
        way.claim.take_if(|_| question.scope.users.is_some());
        (*span, way)
    });
    let pieces = cut(own.iter().cloned().chain(of_everyone).collect()).into_iter();
    // Unless the user is asked for, the row of `everyone@external` stands for those with nothing more.
    let is_listed = |span: Span| {
        span.meets(question.window)
            && (asked.is_some() || !user.inherits() || own.iter().any(|(one, _)| one.meets(span)))
    };
    let spells = pieces
        .filter(|(span, _)| is_listed(*span))
        .map(|(span, ways)| Spell {
            key: site.key.clone(),
            id: stay.id.clone(),
            user: user.clone(),
            span,
            ways,
        });
    spells
        .filter(|spell| question.level.is_none_or(|level| spell.reaches(level)))
        .collect()
}
