//! What answers hold. Levels, kinds, states, codes and actions are open strings, so that a new
//! value breaks no generated client.

mod effects;
mod grant;
mod lists;
mod notice;
mod policy;
mod target;
mod user;

pub(super) use effects::Effects;
pub(super) use grant::{Grant, GrantResult, GrantsResult, Viewer};
pub(super) use lists::{AuditPage, AuditRecord, Controller, ControllerPage, GrantPage, TargetPage};
pub(super) use notice::{Notice, notices};
pub(super) use policy::{Policy, PolicyResult};
pub(super) use target::{TargetAccess, TargetResult};
pub(super) use user::{Offboarding, UserAccess, UserGrants, UserGrantsResult};
