//! Measures how much disk the pool takes, and keeps that within its limit.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use orc_model::error::Result;
use orc_sys::{files, parallel};
use schemars::JsonSchema;
use serde::Serialize;

use super::flow_slots::FLOWS_FOLDER;
use super::home::{Seed, seeds_in};
use super::slot::Slot;
use crate::machine::{Machine, Pool};

/// How long a slot's size is believed although the slot has been used since.
///
/// Measuring is a pass over a tree and its caches, which costs more than a small task.
const MAX_SIZE_AGE: Duration = Duration::from_secs(600);

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Usage {
    pub slots: usize,
    /// As last measured.
    pub bytes: u64,
    pub limit: u64,
}

#[derive(Clone, Copy, Default)]
pub struct TrimOptions {
    /// Measures every slot that has been used since it was last measured, however recently that
    /// was.
    pub remeasure: bool,
    /// Only counts the slots that would be deleted.
    pub dry_run: bool,
}

/// Returns the size of the pool. It measures only the slots that have never been measured.
pub fn usage(pool: &Pool, limit: u64) -> Usage {
    let slots = used_slots(pool);
    let mut bytes: u64 = slots.iter().map(|slot| size(slot, Duration::MAX)).sum();
    bytes += seeds_in(pool.dir()).iter().map(seed_size).sum::<u64>();
    Usage {
        slots: slots.len(),
        bytes,
        limit,
    }
}

/// Deletes idle slots, the least recently used first, until the pool is within its limit. The
/// trees of workers that wait for an answer follow, and the seeds of the homes go last. Returns how many slots it deleted.
pub fn trim(machine: &Machine, options: TrimOptions) -> Result<usize> {
    let max_age = if options.remeasure {
        Duration::ZERO
    } else {
        MAX_SIZE_AGE
    };
    let sizes = parallel::map(&used_slots(machine.pool()), |slot| size(slot, max_age));
    let seeds = seeds_in(machine.pool().dir());
    let total = sizes.iter().sum::<u64>() + seeds.iter().map(seed_size).sum::<u64>();
    let mut excess = total.saturating_sub(machine.config.pool.max_size.0);
    if excess == 0 {
        return Ok(0);
    }

    let names: Vec<_> = machine
        .repos()
        .iter()
        .map(|repo| repo.name.clone())
        .collect();
    let mut idle = Slot::idle(machine, &names)?;
    idle.sort_by_key(|slot| last_used(slot.path()));
    let mut removed = 0;
    for slot in idle {
        if excess == 0 {
            break;
        }
        excess = excess.saturating_sub(size(slot.path(), Duration::MAX));
        removed += 1;
        if !options.dry_run {
            slot.discard(machine.repos())?;
        }
    }
    for slot in Slot::awaiting_answer(machine)? {
        if excess == 0 {
            break;
        }
        excess = excess.saturating_sub(size(slot.path(), Duration::MAX));
        removed += 1;
        if !options.dry_run {
            slot.clear_but_keep_conversation(machine.repos())?;
        }
    }
    for seed in seeds {
        if excess == 0 || options.dry_run {
            break;
        }
        excess = excess.saturating_sub(seed_size(&seed));
        seed.discard()?;
    }
    Ok(removed)
}

/// Returns the size of a seed. It is measured once, because a seed is only ever replaced as a whole.
fn seed_size(seed: &Seed) -> u64 {
    size(seed.folder(), Duration::MAX)
}

fn used_slots(pool: &Pool) -> Vec<PathBuf> {
    let mut folders = files::children(pool.dir());
    folders.retain(|folder| !folder.ends_with(FLOWS_FOLDER));
    let slots = folders.iter().flat_map(|folder| files::children(folder));
    slots.filter(|slot| last_used(slot).is_some()).collect()
}

/// Returns when the slot was last used. Every use creates its temp folder anew.
fn last_used(slot: &Path) -> Option<SystemTime> {
    modified(&slot.join(".orc/tmp"))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

/// Returns the slot's size in bytes. It reuses a measurement that is younger than the last use, or
/// than `max_age`.
fn size(slot: &Path, max_age: Duration) -> u64 {
    let file = slot.join(".orc/size");
    if let Some(measured_at) = modified(&file) {
        let is_unused_since = Some(measured_at) > last_used(slot);
        let is_recent = measured_at.elapsed().is_ok_and(|age| age < max_age);
        if (is_unused_since || is_recent)
            && let Ok(text) = std::fs::read_to_string(&file)
            && let Ok(bytes) = text.parse()
        {
            return bytes;
        }
    }
    let bytes = measure(slot);
    // If the size cannot be saved, it is only measured again.
    let _ = std::fs::write(file, bytes.to_string());
    bytes
}

fn measure(slot: &Path) -> u64 {
    let walk = ignore::WalkBuilder::new(slot)
        .standard_filters(false)
        .build();
    let entries = walk.flatten().filter_map(|entry| entry.metadata().ok());
    entries.map(|entry| disk_usage(&entry)).sum()
}

/// Returns the bytes that an entry takes. Builds link a file under several names, and each name
/// counts for its share.
fn disk_usage(entry: &Metadata) -> u64 {
    let bytes = entry.blocks() * 512;
    if entry.is_dir() {
        bytes
    } else {
        bytes / entry.nlink().max(1)
    }
}
