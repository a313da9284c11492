//! The other side as it really is: issuers, Kubernetes, Prometheus and HTTP clients.

mod bodies;
mod challenges;
mod conditions;
mod issuers;
mod kubernetes;
mod metrics;
mod times;
