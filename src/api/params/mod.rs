//! Typed parameters. One struct both reads a route's parameters and describes them in the spec.
//!
//! A route names a path struct and a query struct, in `params(..)` and in its first argument.

mod paging;
mod path;
pub(super) mod query;
mod times;
mod values;
mod writes;

pub(super) use paging::{Cursor, LARGEST_PAGE, Paging};
pub(super) use path::{
    ActorPath, GrantPath, GroupPath, MemberPath, Path, RequestPath, SetPath, TargetPath, UserPath,
};
pub(super) use query::{Query, query};
pub(super) use times::{Deadline, TrailBound};
pub(super) use values::{Order, Remark};
pub(super) use writes::{
    Administering, Bodiless, Claiming, Conditional, Holding, Recording, Revalidating, WriteParts,
    WriteQuery, Writing,
};
