//! How users who have just been lowered still get more, worked out from each target's holders.

use std::collections::{BTreeMap, BTreeSet};

use crate::access::{Error, Kind, Level, UserName};
use crate::backend::{Lowered, WayIn};
use crate::jaas::session::Session;
use crate::jaas::store::Tags;
use crate::jaas::tuple::{ADMINISTRATOR, Filter, Holder, Tag, Tuple, relation_of};

/// The tuples on some targets, and on all that those are linked to.
type Lineage = BTreeMap<Tag, Vec<Tuple>>;

/// A tuple that gives more than a user has left, to them or to a set that they may be in.
struct Source<'a> {
    lowered: &'a Lowered<'a>,
    level: Level,
    holder: Holder,
    /// What it makes its holder an administrator of, if it is not on the target itself.
    above: Option<&'static str>,
}

impl Session<'_> {
    pub async fn ways_in(&self, lowered: &[Lowered<'_>]) -> Result<Vec<WayIn>, Error> {
        let suspects = self.suspects(lowered).await?;
        let lineage = self
            .lineage(suspects.iter().map(|one| Tag::of(one.target)))
            .await?;
        let sources = suspects.iter().flat_map(|one| self.sources(one, &lineage));
        let (of_sets, mut sources): (Vec<_>, Vec<_>) =
            sources.partition(|source| source.membership().is_some());
        let memberships = Vec::from_iter(of_sets.iter().filter_map(Source::membership));
        let mut names = BTreeMap::new();
        let checked = memberships.iter().zip(self.check(&memberships).await?);
        for (source, (membership, is_member)) in of_sets.into_iter().zip(checked) {
            let set = &membership.target;
            if is_member && !names.contains_key(set) {
                names.insert(set.clone(), self.describe_set(set).await?);
            }
            sources.extend(is_member.then_some(source));
        }
        let ways = sources.iter().filter_map(|source| source.way_in(&names));
        Ok(BTreeSet::from_iter(ways).into_iter().collect())
    }

    /// One check spares most lowerings any listing. No check sees the provider's groups.
    async fn suspects<'l>(
        &self,
        lowered: &'l [Lowered<'l>],
    ) -> Result<Vec<&'l Lowered<'l>>, Error> {
        let asked = lowered
            .iter()
            .filter(|one| !one.user.is_local())
            .filter_map(|one| {
                let higher = one
                    .target
                    .kind()
                    .levels()
                    .iter()
                    .filter(|&&level| Some(level) > one.level);
                let relation = higher.copied().find_map(relation_of)?;
                Some((
                    one,
                    Tuple::new(Tag::user(one.user), relation, Tag::of(one.target)),
                ))
            });
        let (asked, checks): (Vec<_>, Vec<_>) = asked.unzip();
        let checked = asked.into_iter().zip(self.check(&checks).await?);
        Ok(checked
            .filter_map(|(one, gets_more)| (gets_more || one.has_sets).then_some(one))
            .collect())
    }

    async fn lineage(&self, targets: impl Iterator<Item = Tag>) -> Result<Lineage, Error> {
        let (mut lineage, mut next) = (Lineage::new(), BTreeSet::from_iter(targets));
        while !next.is_empty() {
            let listed = self
                .all(&next, |tag| self.tuples(Filter::on(tag), Tags::Stored))
                .await?;
            let links = listed.iter().flatten().filter(|tuple| tuple.is_link());
            let mut above = BTreeSet::from_iter(links.map(|link| link.holder.clone()));
            lineage.extend(next.into_iter().zip(listed));
            above.retain(|tag| !lineage.contains_key(tag));
            next = above;
        }
        Ok(lineage)
    }

    fn sources<'a>(&self, lowered: &'a Lowered<'a>, lineage: &Lineage) -> Vec<Source<'a>> {
        let (own, kind) = (Tag::of(lowered.target), lowered.target.kind());
        let (mut sources, mut places, mut seen) = (Vec::new(), vec![&own], BTreeSet::new());
        while let Some(place) = places.pop() {
            let above = (*place != own).then(|| match place.kind() {
                Some(Kind::Model) => "its model",
                _ if *place == self.itself() => "JAAS",
                _ => "its controller",
            });
            for tuple in lineage.get(place).into_iter().flatten() {
                if tuple.is_link() && seen.insert(&tuple.holder) {
                    places.push(&tuple.holder);
                }
                let level = match above {
                    Some(_) => kind.highest().filter(|_| tuple.relation == ADMINISTRATOR),
                    None => tuple.level(),
                };
                let Some(level) = level.filter(|_| level > lowered.level) else {
                    continue;
                };
                let holder = tuple.holder.as_holder();
                let is_relevant = match &holder {
                    Holder::User(user) => {
                        above.is_some() && (user == lowered.user || user.is_everyone())
                    }
                    Holder::Members { .. } | Holder::ProviderGroup(_) => true,
                    Holder::Other => false,
                };
                sources.extend(is_relevant.then_some(Source {
                    lowered,
                    level,
                    holder,
                    above,
                }));
            }
        }
        sources
    }
}

impl Source<'_> {
    fn membership(&self) -> Option<Tuple> {
        let Holder::Members { set, relation } = &self.holder else {
            return None;
        };
        Some(Tuple::new(
            Tag::user(self.lowered.user),
            relation,
            set.clone(),
        ))
    }

    fn way_in(&self, names: &BTreeMap<Tag, String>) -> Option<WayIn> {
        let Lowered { target, user, .. } = self.lowered;
        let through = match &self.holder {
            Holder::User(holder) if holder == *user => "a relation of their own".into(),
            Holder::User(_) => UserName::everyone().to_string(),
            Holder::Members { set, .. } => names.get(set)?.clone(),
            Holder::ProviderGroup(id) => format!("the identity provider's group {id}"),
            Holder::Other => return None,
        };
        let is_proved = !matches!(self.holder, Holder::ProviderGroup(_));
        let above = self
            .above
            .map(|above| format!(", as an administrator of {above}"));
        let unseen = if is_proved {
            ""
        } else {
            ". Its members cannot be seen"
        };
        Some(WayIn {
            grant: target.id.grant(user),
            access: self.level.to_string(),
            through: format!("{through}{}{unseen}", above.unwrap_or_default()),
            is_default: false,
            is_proved,
        })
    }
}
