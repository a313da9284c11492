//! A REST service that grants and revokes access to Juju, and never disturbs access that it did
//! not give.
