//! Access as files: `plan`, `apply` and `export`.

mod answers;
mod apply;
mod export;
mod plan;
mod read;
mod render;

pub(super) use apply::{ApplyArguments, apply};
pub(super) use export::{ExportArguments, export};
pub(super) use plan::{PlanArguments, plan};
