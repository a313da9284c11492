//! What the simulated controller charges for a call.

use std::fmt;
use std::time::Duration;

use juju_access_gateway::simulator::{Costs, Dialect, Simulator};

pub const PER_CALL: Duration = Duration::from_millis(10);
pub const PER_ITEM: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Profile {
    /// [`PER_CALL`] and [`PER_ITEM`], with calls in parallel. No real controller is like it.
    Invented,
    Juju3,
    Juju4,
    /// The invented costs, since no JAAS has been measured.
    Jaas,
}

impl Profile {
    /// Those taken from real controllers.
    pub const MEASURED: [Self; 2] = [Self::Juju3, Self::Juju4];

    pub fn release(self) -> &'static str {
        match self {
            Self::Invented => "3.6.3",
            Self::Juju3 | Self::Jaas => "3.6.20",
            Self::Juju4 => "4.0.8",
        }
    }

    pub async fn simulator(self) -> Simulator {
        match self {
            Self::Jaas => Simulator::start(Dialect::Jaas).await.unwrap(),
            _ => Simulator::start_release(self.release()).await.unwrap(),
        }
    }

    pub fn apply(self, juju: &Simulator) {
        match self {
            Self::Invented | Self::Jaas => juju.set_latency(PER_CALL, PER_ITEM),
            Self::Juju3 => juju.set_costs(Costs::Juju3),
            Self::Juju4 => juju.set_costs(Costs::Juju4),
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Invented => write!(f, "invented costs"),
            Self::Jaas => write!(f, "JAAS on invented costs"),
            _ => write!(f, "costs of {}", self.release()),
        }
    }
}
