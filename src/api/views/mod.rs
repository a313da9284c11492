//! What answers hold. Levels, kinds, states, codes and actions are open strings, so that a new
//! value breaks no generated client.

mod access;
mod effects;
mod grant;
mod group;
mod lists;
mod me;
mod notice;
mod policy;
mod request;
mod set;
mod target;
mod user;

pub(super) use access::{AccessPage, EffectiveAccess};
pub(super) use effects::Effects;
pub(super) use grant::{Grant, GrantResult, GrantsResult, Viewer};
pub(super) use group::{Group, GroupResult};
pub use lists::AuditRecord;
pub(super) use lists::{
    AuditPage, Controller, ControllerPage, GrantPage, GroupPage, KnownUser, RequestPage, SetPage,
    TargetPage, UserPage,
};
pub(super) use me::{Me, TokenRevocation};
pub(super) use notice::{Notice, notices};
pub(super) use policy::{Policy, PolicyResult};
pub(super) use request::{AccessRequest, RequestResult, RequestStatus};
pub(super) use set::{Set, SetResult};
pub(super) use target::{TargetAccess, TargetResult};
pub(super) use user::{Offboarding, UserAccess, UserGrants, UserGrantsResult};
