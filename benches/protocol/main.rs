//! The release build beside its peers, against one simulator. `benches/run` runs it.
//!
//! Arguments pick rows by name: single, bulk, spread, crowd, scale, ledger.

mod floor;
mod ledger;
mod rig;
mod rows;

#[tokio::main]
async fn main() {
    let wanted = Vec::from_iter(
        std::env::args()
            .skip(1)
            .filter(|word| !word.starts_with('-')),
    );
    let runs = |name: &str| wanted.is_empty() || wanted.iter().any(|word| word == name);
    if runs("single") {
        rows::one_grant().await;
    }
    if runs("bulk") {
        rows::many_users().await;
    }
    if runs("spread") {
        rows::many_models().await;
    }
    if runs("crowd") {
        rows::many_clients().await;
    }
    if runs("scale") {
        rows::larger_requests().await;
    }
    if runs("ledger") {
        ledger::large_ledger().await;
    }
}
