//! Changing and inspecting JAAS by hand, as with the `jaas` plugin or Terraform.

use uuid::Uuid;

use super::records::{By, rungs};
use super::state::Outage;
use super::store::Tuple;
use super::tags;
use crate::simulator::handle::Simulator;
use crate::simulator::place::Place;

impl Simulator {
    pub fn set_outage(&self, part: Outage, is_down: bool) {
        let outages = &mut self.world().jimm.outages;
        _ = if is_down {
            outages.insert(part)
        } else {
            outages.remove(&part)
        };
    }

    /// Makes it an error to add a tuple that exists, or to remove one that does not, as it is on
    /// releases before December 2025.
    pub fn refuse_repeats(&self, on: bool) {
        self.world().jimm.refuses_repeats = on;
    }

    pub fn serve_without_prefix(&self) {
        self.world().jimm.path_prefix = "";
    }

    /// Takes a cloud off its last controller, which leaves its tuples.
    pub fn detach_cloud(&self, name: &str) {
        let mut world = self.world();
        assert!(world.clouds.remove(name), "no cloud {name}");
        world.jimm.places.remove(&format!("cloud-{name}"));
    }

    /// `tag` is such as `group-sre` or `role-auditor`.
    pub fn add_group_or_role(&self, tag: &str) {
        let (kind, name) = tag.split_once('-').expect("KIND-NAME");
        let stored = format!("{kind}-{}", Uuid::new_v4());
        self.world().jimm.sets.insert(stored, name.into());
    }

    /// `tuple` is such as `group-sre#member writer model-alice@example.com/web`. It need not fit the
    /// authorisation model, so that it can stand for a later release's.
    pub fn set_tuple(&self, tuple: &str, is_held: bool) {
        let [holder, relation, target] = Vec::from_iter(tuple.split(' '))[..] else {
            panic!("{tuple:?} is not HOLDER RELATION TARGET");
        };
        let mut world = self.world();
        let outages = std::mem::take(&mut world.jimm.outages);
        let mut parsed = tags::parse(&world, holder, "", target).expect(tuple);
        (parsed.relation, world.jimm.outages) = (relation.into(), outages);
        world.set_tuple(&parsed, is_held, By::Hand);
    }

    /// Adds or removes the user's relation for one level, and leaves the others.
    pub fn set_relation(&self, place: &Place, user: &str, level: &str, is_held: bool) {
        let (_, relation) = rungs(place)
            .iter()
            .find(|(one, _)| *one == level)
            .expect(level);
        let mut world = self.world();
        let tuple = world.tuple_for(place, user, relation);
        assert!(!tuple.target.is_empty(), "the simulator has no {place:?}");
        world.set_tuple(&tuple, is_held, By::Hand);
    }

    /// The levels of the user's own relations, lowest first.
    pub fn relations(&self, place: &Place, user: &str) -> Vec<&'static str> {
        self.world().own_levels(place, user)
    }

    /// Every stored tuple, oldest first, as `HOLDER RELATION TARGET` with UUIDs.
    pub fn tuples(&self) -> Vec<String> {
        let tuples = self.world().jimm.store.all(&Tuple::default()).into_iter();
        Vec::from_iter(tuples.map(|one| format!("{} {} {}", one.holder, one.relation, one.target)))
    }
}
