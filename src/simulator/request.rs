//! A call that has arrived and is not yet answered.

use std::sync::Arc;

use super::call::{Call, Fault};
use super::connection::Connection;
use super::rpc::{self, Started};
use super::sync::{Presence, lock};
use super::wire::Outcome;
use super::world::World;

pub(super) struct Request {
    pub call: Call,
    pub fault: Fault,
    pub connection: Arc<Connection>,
    pub id: u64,
    pub in_flight: Option<Presence>,
}

impl Request {
    pub fn start(&self, world: &mut World) -> Outcome<Started> {
        let mut session = lock(&self.connection.session);
        rpc::start(world, &mut session, &self.call, &self.fault)
    }
}
