//! Entity tags, and the headers that send them back (RFC 9110, 13.1).
//!
//! A tag has two halves. The first covers the set's claims, and a write is judged by it, so that
//! neither drift nor another manager fails the write. The second covers all that the answer shows,
//! and a read is judged by it, so that a 304 hides nothing. A comma joins them: a release that knows
//! only the first half takes the tag for a list, and finds its own in it.

use std::hash::{Hash, Hasher};

use axum::http::{HeaderMap, HeaderName, header};
use sha2::{Digest, Sha256};

pub(super) struct ETag {
    claims: String,
    shown: String,
}

impl ETag {
    pub fn new(claims: String, view: &impl Hash) -> Self {
        let mut hasher = Sha256Hasher::default();
        (&claims, view).hash(&mut hasher);
        let shown = format!("{:016x}", hasher.finish());
        Self { claims, shown }
    }

    /// Whether the caller of a read says that it has this answer already.
    pub fn is_known(&self, headers: &HeaderMap) -> bool {
        let mut known = listed(headers, header::IF_NONE_MATCH).into_iter().flatten();
        known.any(|half| half == self.shown || half == "*")
    }

    pub fn header(&self) -> [(HeaderName, String); 1] {
        [(header::ETAG, format!("\"{},{}\"", self.claims, self.shown))]
    }
}

/// The halves of the tags in a header, or `*`. A shell eats the quotes, and a compressing proxy adds
/// `W/`, so both are optional.
pub(super) fn listed(headers: &HeaderMap, name: HeaderName) -> Option<Vec<String>> {
    let values = headers.get_all(name).into_iter();
    let halves = values.flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let halves = halves.map(|half| half.trim().trim_start_matches("W/").trim_matches('"'));
    Some(Vec::from_iter(halves.map(str::to_owned))).filter(|halves| !halves.is_empty())
}

#[derive(Default)]
struct Sha256Hasher(Sha256);

impl Hasher for Sha256Hasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        let digest = self.0.clone().finalize();
        digest.first_chunk().copied().map_or(0, u64::from_be_bytes)
    }
}
