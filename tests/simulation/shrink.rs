//! Cutting a failing history down to the steps that matter.

use super::history::*;
use super::oracle::{Failure, Verdict};
use super::play::Stage;

/// Returns the smallest history found that still fails in this way, with its verdict.
pub async fn shrink(
    stage: &mut Stage,
    mut smallest: (History, Verdict),
    failure: &Failure,
) -> (History, Verdict) {
    let is_same = |one: &Failure| (one.breach, one.grant) == (failure.breach, failure.grant);
    let mut has_shrunk = true;
    while std::mem::take(&mut has_shrunk) {
        for index in (0..smallest.0.steps.len()).rev() {
            let mut tried = 0;
            while let Some(simpler) = simplifications(&smallest.0, index).into_iter().nth(tried) {
                let verdict = stage.play(&simpler).await;
                if !verdict.failures.iter().any(is_same) {
                    tried += 1;
                    continue;
                }
                let is_dropped = simpler.steps.len() < smallest.0.steps.len();
                (smallest, has_shrunk) = ((simpler, verdict), true);
                if is_dropped {
                    break;
                }
            }
        }
    }
    smallest
}

/// The history without one step, and then with each lesser form of that step.
fn simplifications(history: &History, index: usize) -> Vec<History> {
    let lesser = lesser_steps(&history.steps[index]).into_iter().map(Some);
    let replace = |step| {
        let mut simpler = history.clone();
        simpler.steps.splice(index..=index, step);
        simpler
    };
    [None].into_iter().chain(lesser).map(replace).collect()
}

fn each_without_one<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    (0..items.len()).map(|index| [&items[..index], &items[index + 1..]].concat())
}

fn lesser_steps(step: &Step) -> Vec<Step> {
    let Step::Work(work, mishaps) = step else {
        return Vec::new();
    };
    let calmer = each_without_one(mishaps).map(|fewer| Step::Work(work.clone(), fewer));
    let requests = match work {
        Work::Request(request) => lesser_requests(request),
        _ => Vec::new(),
    };
    let plainer = |request| Step::Work(Work::Request(request), mishaps.clone());
    calmer.chain(requests.into_iter().map(plainer)).collect()
}

fn lesser_requests(request: &Request) -> Vec<Request> {
    let with_fewer_options = each_without_one(&request.options).map(|options| Request {
        options,
        ..request.clone()
    });
    let with_fewer_wishes = each_without_one(request.wishes()).filter_map(|fewer| {
        let route = match &request.route {
            Route::Changes(_, releases) => Route::Changes(fewer, releases.clone()),
            Route::PutPolicy(site, _) => Route::PutPolicy(*site, fewer),
            Route::PutExclusivePolicy(site, _) => Route::PutExclusivePolicy(*site, fewer),
            Route::PutUserGrants(user, _) => Route::PutUserGrants(user, fewer),
            _ => return None,
        };
        Some(Request {
            route,
            ..request.clone()
        })
    });
    with_fewer_options.chain(with_fewer_wishes).collect()
}
