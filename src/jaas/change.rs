//! Adding and removing users' tuples. Nothing else is ever written.
//!
//! JIMM writes a call a hundred at a time, and does not say how far a failed one got. So no call
//! has more, and each is stored whole or not at all.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;

use super::refusal;
use super::session::Session;
use super::store::{MOST_TUPLES, Tags, jimm};
use super::tuple::{Filter, Tag, Tuple, relation_of};
use crate::access::{Answer, Cause, Failure, LevelSet};
use crate::backend::Order;
use crate::transport::{CallError, Method};

const ADD: Method = jimm("AddRelation", false);
const REMOVE: Method = jimm("RemoveRelation", false);

/// An order's tuples for one method, and where its answer belongs.
struct Item<'o> {
    index: usize,
    order: &'o Order<'o>,
    levels: LevelSet,
}

impl Item<'_> {
    fn tuples(&self) -> impl Iterator<Item = Tuple> {
        let (user, target) = (self.order.user, self.order.target);
        let relations = self.levels.iter().filter_map(relation_of);
        relations.map(|relation| Tuple::new(Tag::user(user), relation, Tag::of(target)))
    }
}

impl Session<'_> {
    pub async fn apply(&self, orders: &[Order<'_>], deadline: Instant) -> Vec<Answer> {
        let own = orders
            .iter()
            .enumerate()
            .filter(|(_, order)| self.owns(order.target));
        let (only_removing, adding): (Vec<_>, Vec<_>) =
            own.partition(|(_, order)| order.edit.add.is_empty());
        let removals = |orders: &[(usize, _)]| items(orders, |order| order.edit.remove);
        let add_then_remove = async {
            let mut answers = self
                .write(ADD, items(&adding, |order| order.edit.add), deadline)
                .await;
            let mut added = adding.clone();
            added.retain(|(index, _)| answers.get(index) == Some(&Answer::Done));
            for (index, answer) in self.write(REMOVE, removals(&added), deadline).await {
                // The addition has landed, and must not pass for someone else's.
                let answer = match answer {
                    Answer::NotSent(why) => Answer::Failed(Failure::new(Cause::Retryable, why)),
                    answer => answer,
                };
                answers.insert(index, answer);
            }
            answers
        };
        let remove = self.write(REMOVE, removals(&only_removing), deadline);
        let (mut answers, more) = tokio::join!(add_then_remove, remove);
        answers.extend(more);
        let unsent = || Answer::NotSent("another JAAS now answers at this address".into());
        (0..orders.len())
            .map(|index| answers.remove(&index).unwrap_or_else(unsent))
            .collect()
    }

    async fn write(
        &self,
        method: Method,
        items: Vec<Item<'_>>,
        deadline: Instant,
    ) -> BTreeMap<usize, Answer> {
        let most = MOST_TUPLES.min(self.jaas.settings.items_per_call.get().into());
        let calls = self.each(calls(items, most), |items| async move {
            let answers = self.send(method, &items, deadline).await;
            Vec::from_iter(items.iter().map(|item| item.index).zip(answers))
        });
        calls.await.into_iter().flatten().collect()
    }

    async fn send(&self, method: Method, items: &[Item<'_>], deadline: Instant) -> Vec<Answer> {
        let params = json!({"tuples": Vec::from_iter(items.iter().flat_map(Item::tuples))});
        let own_deadline = || Instant::now() + self.jaas.settings.timeout;
        let outcome = self.call(method, &params, deadline, own_deadline).await;
        if let Err(CallError::Refused(refused)) = &outcome
            && method.name == ADD.name
            && refusal::is_repeat(refused)
            && self.lacks_any(items).await
        {
            let why = "someone else added one of the same relations meanwhile";
            return vec![Answer::NotSent(why.into()); items.len()];
        }
        let is_shared = items.windows(2).any(
            |pair| matches!(pair, [one, next] if one.order.target.key != next.order.target.key),
        );
        let users = Vec::from_iter(items.iter().map(|item| item.order.user));
        let answers = items.iter().map(|item| match &outcome {
            Ok(IgnoredAny) => Answer::Done,
            Err(CallError::Refused(refused)) => {
                refusal::answer(refused, item.order.user, &users, is_shared)
            }
            Err(error @ CallError::NotSent) => Answer::NotSent(error.to_string()),
            Err(error) => Answer::Unknown(error.to_string()),
        });
        answers.collect()
    }

    /// JIMM resends a write whose answer it lost, so a refused repeat may be of its own first try.
    /// Only a tuple that is missing proves that nothing was stored.
    async fn lacks_any(&self, items: &[Item<'_>]) -> bool {
        let tuples = Vec::from_iter(items.iter().flat_map(Item::tuples));
        for tuple in &tuples {
            let filter = Filter::between(&tuple.holder, &tuple.target);
            match self.tuples(filter, Tags::Stored).await {
                Ok(held) if held.contains(tuple) => {}
                outcome => return outcome.is_ok(),
            }
        }
        false
    }
}

fn items<'o>(orders: &[(usize, &'o Order<'o>)], pick: fn(&Order) -> LevelSet) -> Vec<Item<'o>> {
    let items = orders.iter().map(|&(index, order)| Item {
        index,
        order,
        levels: pick(order),
    });
    items.filter(|item| !item.levels.is_empty()).collect()
}

/// One order's tuples share a call.
fn calls(items: Vec<Item<'_>>, most: usize) -> Vec<Vec<Item<'_>>> {
    let mut groups = BTreeMap::<_, Vec<(usize, Vec<_>)>>::new();
    for item in items {
        let (order, size) = (item.order, item.levels.iter().count());
        let calls = groups
            .entry(order.alone.then_some(&order.target.key))
            .or_default();
        match calls.last_mut().filter(|(tuples, _)| tuples + size <= most) {
            Some((tuples, call)) => {
                *tuples += size;
                call.push(item);
            }
            None => calls.push((size, vec![item])),
        }
    }
    groups
        .into_values()
        .flatten()
        .map(|(_, call)| call)
        .collect()
}
