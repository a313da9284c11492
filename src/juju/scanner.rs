//! The reads of one drift scan.
//!
//! Juju's audit log takes nothing from a connection that only reads, and everything from one that
//! has made any other call (`apiserver/observer/auditfilter.go`). So a scan has a connection of its
//! own. Juju keeps such a connection's calls in memory until it closes, which it does with the scan.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::connection::Connection;
use super::users::User;
use super::wire::UserInfo;
use super::{Controller, Route};
use crate::access::UserName;
use crate::runtime::Guarded;
use crate::transport::Link;

pub(super) struct Scanner<'a> {
    controller: &'a Controller,
    pub link: Link<Connection>,
    /// Each user is looked up once. A target that differs is read afresh before anything is written.
    pub users: Guarded<HashMap<UserName, User>>,
    pub everyone: OnceCell<Arc<[UserInfo]>>,
}

impl<'a> Scanner<'a> {
    pub fn new(controller: &'a Controller) -> Self {
        Self {
            controller,
            link: Link::spare(),
            users: Guarded::default(),
            everyone: OnceCell::new(),
        }
    }
}

impl Route for Scanner<'_> {
    fn controller(&self) -> &Controller {
        self.controller
    }

    fn scanner(&self) -> Option<&Scanner<'_>> {
        Some(self)
    }
}
