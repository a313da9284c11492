//! The state of a running simulator.

use std::mem;
use std::sync::Mutex;

use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::job::Pacer;
use super::sync::lock;
use super::traffic::Traffic;
use super::world::{Lookups, World};

/// What the handle and the server's tasks have in common.
pub(super) struct Shared {
    pub world: Mutex<World>,
    pub traffic: Mutex<Traffic>,
    /// Held from applying a call until its observers return, so that they see changes in order.
    pub turn: Mutex<()>,
    pub pacer: Pacer,
    pub tls: TlsAcceptor,
    pub stop: CancellationToken,
}

impl Shared {
    /// Works on the world, then counts the lookups that it took and tells the observer what moved.
    pub(super) fn act<T>(&self, work: impl FnOnce(&mut World) -> T) -> (T, Lookups) {
        let _turn = lock(&self.turn);
        let mut world = lock(&self.world);
        let result = work(&mut world);
        let (moves, lookups) = (mem::take(&mut world.moves), world.lookups.take());
        let relations = mem::take(&mut world.jimm.changes);
        drop(world);

        let mut traffic = lock(&self.traffic);
        traffic.counts.models_loaded += lookups.models_loaded;
        let (observer, on_relation) = (traffic.on_change.clone(), traffic.on_relation.clone());
        drop(traffic);
        if let Some(observer) = on_relation {
            relations.iter().for_each(|change| lock(&observer)(change));
        }
        if let Some(observer) = observer {
            for step in moves {
                let (before, after) = (step.before.as_deref(), step.after.as_deref());
                lock(&observer)(&step.place, &step.user, before, after);
            }
        }
        (result, lookups)
    }
}
