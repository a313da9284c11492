//! Listing the stored tuples, and checking what they imply (`jujuapi/accesscontrol.go`).

use serde::Deserialize;
use serde_json::json;

use super::session::Session;
use super::tuple::{Filter, Tuple};
use crate::access::Error;
use crate::transport::{Method, Refusal, or_empty};

/// The most that OpenFGA lists or writes at once.
pub(super) const MOST_TUPLES: usize = 100;
/// A listing that goes on past a million tuples is taken to be going round.
const MOST_PAGES: usize = 10_000;

pub(super) const fn jimm(name: &'static str, can_wait: bool) -> Method {
    Method {
        facade: "JIMM",
        version: 4,
        name,
        can_wait,
    }
}

pub(super) const LIST: Method = jimm("ListRelationshipTuples", true);
const CHECK: Method = jimm("CheckRelations", true);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Page {
    #[serde(deserialize_with = "or_empty")]
    pub tuples: Vec<Tuple>,
    continuation_token: String,
}

impl Page {
    pub fn is_last(&self) -> bool {
        self.continuation_token.is_empty()
    }
}

/// Names cost JIMM a query each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tags {
    Stored,
    Resolved,
}

impl Session<'_> {
    async fn page(
        &self,
        filter: Filter<'_>,
        tags: Tags,
        size: usize,
        token: &str,
    ) -> Result<Result<Page, Refusal>, Error> {
        if !filter.can_match() {
            return Ok(Ok(Page::default()));
        }
        let params = json!({
            "tuple": filter,
            "page_size": size,
            "continuation_token": token,
            "resolve_uuids": tags == Tags::Resolved,
        });
        self.try_ask(LIST, &params).await
    }

    pub async fn first_page(&self, filter: Filter<'_>) -> Result<Result<Page, Refusal>, Error> {
        self.page(filter, Tags::Stored, MOST_TUPLES, "").await
    }

    pub async fn first_resolved(&self, filter: Filter<'_>) -> Result<Option<Tuple>, Error> {
        let page = self.page(filter, Tags::Resolved, 1, "").await?;
        Ok(page.map_err(|refusal| self.explain(&refusal))?.tuples.pop())
    }

    /// Adds pages to those `so_far`, and stops after `most` of them.
    async fn go_on(
        &self,
        filter: Filter<'_>,
        tags: Tags,
        mut so_far: Page,
        most: usize,
    ) -> Result<Page, Error> {
        for _ in 0..most {
            let token = &so_far.continuation_token;
            let next = self.page(filter, tags, MOST_TUPLES, token).await?;
            let next = next.map_err(|refusal| self.explain(&refusal))?;
            so_far.tuples.extend(next.tuples);
            so_far.continuation_token = next.continuation_token;
            if so_far.is_last() {
                break;
            }
        }
        Ok(so_far)
    }

    /// `None` if they take more pages than this.
    pub async fn tuples_within(
        &self,
        filter: Filter<'_>,
        pages: usize,
    ) -> Result<Option<Vec<Tuple>>, Error> {
        let listed = self
            .go_on(filter, Tags::Stored, Page::default(), pages)
            .await?;
        Ok(listed.is_last().then_some(listed.tuples))
    }

    pub async fn tuples(&self, filter: Filter<'_>, tags: Tags) -> Result<Vec<Tuple>, Error> {
        let listed = self
            .go_on(filter, tags, Page::default(), MOST_PAGES)
            .await?;
        self.require_whole(listed)
    }

    /// Walks all that JAAS stores. Only the `wanted` stay in memory.
    pub async fn every_tuple(&self, wanted: impl Fn(&Tuple) -> bool) -> Result<Vec<Tuple>, Error> {
        let (mut kept, mut page) = (Vec::new(), Page::default());
        for _ in 0..MOST_PAGES {
            page = self.go_on(Filter::ALL, Tags::Stored, page, 1).await?;
            kept.extend(page.tuples.drain(..).filter(&wanted));
            if page.is_last() {
                break;
            }
        }
        self.require_whole(page).map(|_| kept)
    }

    /// Those of the first page, and all the rest.
    pub async fn tuples_from(&self, filter: Filter<'_>, first: Page) -> Result<Vec<Tuple>, Error> {
        let pages = if first.is_last() { 0 } else { MOST_PAGES };
        self.require_whole(self.go_on(filter, Tags::Stored, first, pages).await?)
    }

    fn require_whole(&self, listed: Page) -> Result<Vec<Tuple>, Error> {
        match listed.is_last() {
            true => Ok(listed.tuples),
            false => Err(self.unavailable("sent a list of relations that did not end")),
        }
    }

    /// Whether each holds, by any way: a stronger relation, a group, a role, a link or everyone.
    pub async fn check(&self, tuples: &[Tuple]) -> Result<Vec<bool>, Error> {
        #[derive(Deserialize)]
        struct Results {
            #[serde(deserialize_with = "or_empty")]
            results: Vec<Checked>,
        }
        #[derive(Deserialize)]
        struct Checked {
            allowed: bool,
            #[serde(default)]
            error: String,
        }
        let answers = self.all(tuples.chunks(MOST_TUPLES), |tuples| async move {
            let Results { results } = self.ask(CHECK, &json!({"tuples": tuples})).await?;
            if results.len() != tuples.len() || results.iter().any(|one| !one.error.is_empty()) {
                return Err(self.unavailable("could not check a relation"));
            }
            Ok(Vec::from_iter(results.iter().map(|one| one.allowed)))
        });
        Ok(answers.await?.concat())
    }
}
