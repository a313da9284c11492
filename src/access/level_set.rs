//! Any number of one kind's levels.

use std::ops::{BitAnd, BitOr, Sub};

use serde::{Deserialize, Serialize};

use super::Level;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Level>", into = "Vec<Level>")]
pub struct LevelSet(u8);

impl LevelSet {
    pub fn is_empty(&self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, level: Level) -> bool {
        self.0 & bit(level) != 0
    }

    /// Low to high.
    pub fn iter(self) -> impl Iterator<Item = Level> {
        let all = Level::ALL.iter().copied();
        all.filter(move |&level| self.contains(level))
    }

    pub fn highest(self) -> Option<Level> {
        self.iter().last()
    }

    pub fn up_to(self, limit: Option<Level>) -> Self {
        self.iter().filter(|&level| Some(level) <= limit).collect()
    }

    pub fn above(self, limit: Option<Level>) -> Self {
        self - self.up_to(limit)
    }
}

fn bit(level: Level) -> u8 {
    1 << level as u8
}

impl FromIterator<Level> for LevelSet {
    fn from_iter<I: IntoIterator<Item = Level>>(levels: I) -> Self {
        Self(levels.into_iter().map(bit).fold(0, BitOr::bitor))
    }
}

impl From<Vec<Level>> for LevelSet {
    fn from(levels: Vec<Level>) -> Self {
        Self::from_iter(levels)
    }
}

impl From<LevelSet> for Vec<Level> {
    fn from(levels: LevelSet) -> Self {
        levels.iter().collect()
    }
}

impl BitOr for LevelSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for LevelSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for LevelSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl std::fmt::Debug for LevelSet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
