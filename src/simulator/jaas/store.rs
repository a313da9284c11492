//! OpenFGA's tuples, and what they imply (`../openfga/authorisation_model.fga`).

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub(super) const EVERYONE: &str = "user-everyone@external";
pub(super) const ADMINISTRATOR: &str = "administrator";
/// OpenFGA's default for how deep a check may go.
const DEEPEST: usize = 25;

/// With tags as they are stored: `KIND-ID`, and for a set of users `KIND-ID#RELATION`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Tuple {
    pub holder: String,
    pub relation: String,
    pub target: String,
}

#[derive(Default)]
pub(super) struct Store {
    /// Oldest first.
    by_number: BTreeMap<u64, Tuple>,
    numbers: HashMap<Tuple, u64>,
    /// The tuples that have a tag as their holder or target.
    by_tag: HashMap<String, BTreeSet<u64>>,
    written: u64,
}

pub(super) fn kind_of(tag: &str) -> &str {
    tag.split('-').next().unwrap_or_default()
}

/// The relations that give access to a kind, other than links.
fn relations(kind: &str) -> &'static [&'static str] {
    match kind {
        "model" => &["reader", "writer", ADMINISTRATOR],
        "applicationoffer" => &["reader", "consumer", ADMINISTRATOR],
        "cloud" => &["can_addmodel", ADMINISTRATOR],
        "controller" => &["audit_log_viewer", "can_addmodel", ADMINISTRATOR],
        "group" | "idpgroup" => &["member"],
        "role" => &["assignee"],
        _ => &[],
    }
}

/// The relation that links a kind to what it inherits its administrators from.
fn link_of(kind: &str) -> Option<&'static str> {
    match kind {
        "applicationoffer" => Some("model"),
        "model" | "cloud" | "controller" => Some("controller"),
        _ => None,
    }
}

fn implying(kind: &str, relation: &str) -> Option<&'static str> {
    match (kind, relation) {
        (_, ADMINISTRATOR | "member" | "assignee" | "model" | "controller") => None,
        ("model", "reader") => Some("writer"),
        ("applicationoffer", "reader") => Some("consumer"),
        _ => Some(ADMINISTRATOR),
    }
}

impl Tuple {
    pub fn new(holder: &str, relation: &str, target: &str) -> Self {
        Self {
            holder: holder.into(),
            relation: relation.into(),
            target: target.into(),
        }
    }

    /// Whether the authorisation model has room for it.
    pub fn is_valid(&self) -> bool {
        let kind = kind_of(&self.target);
        let holder = (
            kind_of(&self.holder),
            self.holder.split_once('#').map(|(_, set)| set),
        );
        if link_of(kind) == Some(&self.relation) {
            return holder == (&self.relation, None);
        }
        relations(kind).contains(&&*self.relation)
            && match holder {
                ("user", None) => true,
                ("group", Some("member")) => kind != "idpgroup",
                ("idpgroup", Some("member")) => !matches!(kind, "group" | "idpgroup"),
                ("role", Some("assignee")) => link_of(kind).is_some(),
                _ => false,
            }
    }

    /// An empty part of the filter matches anything, and a bare kind any target of that kind.
    fn matches(&self, filter: &Self) -> bool {
        let fits = |own: &str, wanted: &str| wanted.is_empty() || own == wanted;
        fits(&self.holder, &filter.holder)
            && fits(&self.relation, &filter.relation)
            && (fits(&self.target, &filter.target) || kind_of(&self.target) == filter.target)
    }
}

impl Store {
    pub fn contains(&self, tuple: &Tuple) -> bool {
        self.numbers.contains_key(tuple)
    }

    /// Tells whether that changed anything.
    pub fn set(&mut self, tuple: &Tuple, is_held: bool) -> bool {
        if self.contains(tuple) == is_held {
            return false;
        }
        let tags = [&tuple.holder, &tuple.target];
        if let Some(number) = self.numbers.remove(tuple) {
            self.by_number.remove(&number);
            for tag in tags {
                self.by_tag.entry(tag.clone()).or_default().remove(&number);
            }
            return true;
        }
        self.written += 1;
        self.numbers.insert(tuple.clone(), self.written);
        self.by_number.insert(self.written, tuple.clone());
        for tag in tags {
            self.by_tag
                .entry(tag.clone())
                .or_default()
                .insert(self.written);
        }
        true
    }

    /// Oldest first, each with the number by which a later page can start at it.
    pub fn matching<'a>(
        &'a self,
        filter: &'a Tuple,
        from: u64,
    ) -> Box<dyn Iterator<Item = (u64, &'a Tuple)> + 'a> {
        let tag = match (filter.holder.as_str(), filter.target.as_str()) {
            ("", "") => return Box::new(self.by_number.range(from..).map(|(n, one)| (*n, one))),
            ("", tag) | (tag, _) => tag,
        };
        let numbers = self.by_tag.get(tag).into_iter();
        let numbers = numbers.flat_map(move |numbers| numbers.range(from..));
        let tuples = numbers.filter_map(|number| Some((*number, self.by_number.get(number)?)));
        Box::new(tuples.filter(|(_, tuple)| tuple.matches(filter)))
    }

    pub fn all(&self, filter: &Tuple) -> Vec<Tuple> {
        Vec::from_iter(self.matching(filter, 0).map(|(_, tuple)| tuple.clone()))
    }

    /// Nobody is seen to be in one of the provider's groups, but during their own login.
    pub fn check(&self, holder: &str, relation: &str, target: &str) -> bool {
        self.reaches(holder, relation, target, DEEPEST)
    }

    fn reaches(&self, holder: &str, relation: &str, target: &str, depth: usize) -> bool {
        let Some(depth) = depth.checked_sub(1) else {
            return false;
        };
        let (kind, filter) = (kind_of(target), Tuple::new("", "", target));
        let gives = |(_, tuple): (u64, &Tuple)| match tuple.holder.split_once('#') {
            _ if link_of(kind) == Some(&tuple.relation) && relation == ADMINISTRATOR => {
                self.reaches(holder, relation, &tuple.holder, depth)
            }
            _ if tuple.relation != relation => false,
            Some((set, members)) => self.reaches(holder, members, set, depth),
            None => {
                tuple.holder == holder || (tuple.holder == EVERYONE && kind_of(holder) == "user")
            }
        };
        self.matching(&filter, 0).any(gives)
            || implying(kind, relation).is_some_and(|one| self.reaches(holder, one, target, depth))
    }
}
