//! Cutting a user's ways in to a target into spells, in each of which they stay the same.

use std::cmp::Reverse;

use super::span::Span;
use super::way::{Way, rank};
use crate::access::{Level, TargetId, TargetKey, UserName};

pub struct Spell {
    pub key: TargetKey,
    /// Where the target was at the time.
    pub id: TargetId,
    pub user: UserName,
    pub span: Span,
    /// Highest first, and never empty.
    pub ways: Vec<Way>,
}

/// Spells are listed by target, then by user, and then by time.
#[derive(Clone, Debug)]
pub struct Position {
    pub key: TargetKey,
    pub user: UserName,
    pub from: i64,
}

impl Spell {
    pub fn access(&self) -> &str {
        self.ways.first().map_or("", |way| &way.access)
    }

    /// A review must not miss a level for being unknown.
    pub(super) fn reaches(&self, level: Level) -> bool {
        Level::named(self.access()).is_none_or(|held| held >= level)
    }

    /// For a moment it is past the user altogether, so that a change between two pages repeats nobody.
    pub fn position(&self, window: Span) -> Position {
        Position {
            key: self.key.clone(),
            user: self.user.clone(),
            from: if window.is_moment() {
                i64::MAX
            } else {
                self.span.from
            },
        }
    }
}

/// Oldest first. Time without any way is left out.
pub(super) fn cut(mut ways: Vec<(Span, Way)>) -> Vec<(Span, Vec<Way>)> {
    let mut edges = Vec::from_iter(ways.iter().flat_map(|(span, _)| [span.from, span.to]));
    edges.sort_unstable();
    edges.dedup();
    ways.sort_by_key(|(span, _)| span.from);
    let (mut coming, mut current) = (ways.into_iter().peekable(), Vec::new());
    let mut pieces = Vec::<(Span, Vec<Way>)>::new();
    for (&from, &to) in edges.iter().zip(edges.iter().skip(1)) {
        current.extend(std::iter::from_fn(|| {
            coming.next_if(|(span, _)| span.from <= from)
        }));
        current.retain(|(span, _)| span.to > from);
        let mut ways = Vec::from_iter(current.iter().map(|(_, way)| way.clone()));
        ways.sort_by(|one, other| {
            (Reverse(rank(&one.access)), one).cmp(&(Reverse(rank(&other.access)), other))
        });
        ways.dedup();
        match pieces.last_mut() {
            Some((span, before)) if span.to == from && *before == ways => span.to = to,
            _ if ways.is_empty() => {}
            _ => pieces.push((Span { from, to }, ways)),
        }
    }
    pieces
}
