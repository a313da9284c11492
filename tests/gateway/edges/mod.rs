//! The other side as it really is: issuers, Kubernetes, Prometheus and HTTP clients.

mod issuers;
mod kubernetes;
