//! Memoisation for parallel code.
//!
//! No lock is held while a value is computed, because a thread that waits in rayon may steal a task that needs the same
//! value. Two threads may therefore both compute it, so it must depend only on its key.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Mutex, OnceLock, PoisonError};

/// A memoisation table whose values are cheap to clone.
pub struct Memo<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// Returns the value for `key`, and calls `compute` if there is none.
    pub fn get_or_compute(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let lock_table = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = lock_table().get(&key) {
            return value.clone();
        }
        let value = compute();
        lock_table().entry(key).or_insert(value).clone()
    }
}

/// [`OnceLock::get_or_init`] for a parallel `compute`.
pub fn get_or_compute<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = compute();
        cell.get_or_init(|| value)
    })
}
