//! This replica's places in the queues for keys that it could not get.
//!
//! A holder gives a key back once another replica is waiting, and a free key goes to whichever has
//! waited longest.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::table::{Keys, Survey, Table};

/// A place outlasts its caller's wait, so that one who comes back to try again has kept it.
const KEPT_FOR: Duration = Duration::from_secs(1);
/// How long a free key is left to the replica that is first. That one may have died, or be waiting
/// for another key on a controller that has stalled.
const LONGEST_DEFERENCE: Duration = Duration::from_millis(500);

struct Place {
    wanted_at: Instant,
    /// Since when the key has been free, and promised to another.
    deferring_since: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Queue {
    places: HashMap<String, Place>,
    /// What the table has yet to be told.
    joined: Vec<String>,
    left: Vec<String>,
}

impl Queue {
    pub fn keys(&self) -> Vec<String> {
        self.places.keys().cloned().collect()
    }

    pub fn contains(&self, key: &str) -> bool {
        self.places.contains_key(key)
    }

    /// Takes a place, or keeps the one that it has.
    pub fn join(&mut self, key: &str, now: Instant) {
        if let Some(place) = self.places.get_mut(key) {
            place.wanted_at = now;
            return;
        }
        let place = Place {
            wanted_at: now,
            deferring_since: None,
        };
        self.places.insert(key.to_owned(), place);
        self.joined.push(key.to_owned());
    }

    pub fn leave(&mut self, key: &str) {
        self.left
            .extend(self.places.remove_entry(key).map(|(key, _)| key));
    }

    pub fn leave_unwanted(&mut self, now: Instant) {
        let unwanted = self
            .places
            .extract_if(|_, place| now - place.wanted_at >= KEPT_FOR);
        self.left.extend(unwanted.map(|(key, _)| key));
    }

    /// Returns the keys that cannot be had yet.
    pub async fn obstacles(&mut self, table: &Table, survey: Survey) -> sqlx::Result<Keys> {
        let (now, mut overdue) = (Instant::now(), Vec::new());
        let mut obstacles = survey.leased_elsewhere;
        for (key, place) in &mut self.places {
            if !survey.requested_here.contains(key) {
                self.joined.push(key.clone());
            }
            let since = place.deferring_since.take().unwrap_or(now);
            if obstacles.contains(key) || !survey.promised.contains(key) {
                continue;
            }
            if now - since < LONGEST_DEFERENCE {
                place.deferring_since = Some(since);
                obstacles.insert(key.clone());
            } else {
                overdue.push(key.clone());
            }
        }
        if !overdue.is_empty() {
            table.pass_over(&overdue).await?;
        }
        Ok(obstacles)
    }

    /// After a failure, a survey finds the places that are missing, and others pass over the rest.
    pub async fn publish(&mut self, table: &Table) -> sqlx::Result<()> {
        let (left, mut joined) = (
            std::mem::take(&mut self.left),
            std::mem::take(&mut self.joined),
        );
        joined.retain(|key| self.contains(key));
        if !left.is_empty() {
            table.withdraw(&left).await?;
        }
        if !joined.is_empty() {
            table.request(&joined).await?;
        }
        Ok(())
    }
}
