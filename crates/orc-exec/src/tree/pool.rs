//! How much disk the pool takes, and keeping that within its limit.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use orc_model::error::Result;
use orc_sys::files;
use schemars::JsonSchema;
use serde::Serialize;

use super::Slot;
use crate::machine::{Machine, Pool};

/// Measuring is a pass over a tree and its caches, which costs more than a small task.
const MEASURED_FOR: Duration = Duration::from_secs(600);

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Usage {
    pub slots: usize,
    /// As last measured.
    pub bytes: u64,
    pub limit: u64,
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

/// Every use of a slot makes its temp folder anew.
fn last_used(slot: &Path) -> Option<SystemTime> {
    modified(&slot.join(".orc/tmp"))
}

/// The slots that hold something.
fn slots(pool: &Pool) -> Vec<PathBuf> {
    let all = files::children(pool.dir())
        .into_iter()
        .flat_map(|folder| files::children(&folder));
    all.filter(|slot| last_used(slot).is_some()).collect()
}

/// Measures the slot if it has never been, or if it has been used since and that is `patience` ago.
fn size(slot: &Path, patience: Duration) -> u64 {
    let note = slot.join(".orc/size");
    let holds = modified(&note).is_some_and(|at| {
        Some(at) > last_used(slot) || at.elapsed().is_ok_and(|age| age < patience)
    });
    let noted = std::fs::read_to_string(&note)
        .ok()
        .and_then(|text| text.parse().ok())
        .filter(|_| holds);
    noted.unwrap_or_else(|| {
        let entries = ignore::WalkBuilder::new(slot)
            .standard_filters(false)
            .build()
            .flatten();
        // Builds link a file under several names.
        let shares = entries
            .filter_map(|entry| entry.metadata().ok())
            .map(|file| {
                file.blocks() * 512
                    / if file.is_dir() {
                        1
                    } else {
                        file.nlink().max(1)
                    }
            });
        let bytes = shares.sum();
        let _ = std::fs::write(note, format!("{bytes}"));
        bytes
    })
}

pub fn usage(pool: &Pool, limit: u64) -> Usage {
    let slots = slots(pool);
    let bytes = slots.iter().map(|slot| size(slot, Duration::MAX)).sum();
    Usage {
        slots: slots.len(),
        bytes,
        limit,
    }
}

/// Deletes idle slots, those unused for longest first, until the pool is within its limit. Says how many. With
/// `exactly`, it relies on no old measurement.
pub fn trim(machine: &Machine, exactly: bool, dry_run: bool) -> Result<usize> {
    let patience = if exactly {
        Duration::ZERO
    } else {
        MEASURED_FOR
    };
    let total: u64 = orc_sys::parallel::map(&slots(machine.pool()), |slot| size(slot, patience))
        .iter()
        .sum();
    let (mut excess, mut removed) = (total.saturating_sub(machine.config.pool.max_size.0), 0);
    let names: Vec<_> = machine
        .repos()
        .iter()
        .map(|repo| repo.name.clone())
        .collect();
    let mut idle = if excess > 0 {
        Slot::idle(machine, &names)?
    } else {
        Vec::new()
    };
    idle.sort_by_key(|slot| last_used(slot.path()));
    for slot in idle {
        if excess == 0 {
            break;
        }
        (excess, removed) = (
            excess.saturating_sub(size(slot.path(), Duration::MAX)),
            removed + 1,
        );
        if !dry_run {
            slot.discard(machine.repos())?;
        }
    }
    Ok(removed)
}
