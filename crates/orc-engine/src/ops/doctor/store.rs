//! Checks the store, and reads what it expects to find in the repos.

use std::collections::BTreeMap;

use orc_model::error::{Error, Result};
use orc_model::names::{Branch, RepoName};
use orc_model::records::{Flow, Saved};
use orc_store::{FILE, Store};

use super::finding::{Verdict, fail, good, warn};
use super::machine::check_writable;
use crate::workspace::Place;

#[derive(Default)]
pub(super) struct Contents {
    pub flows: Vec<Flow>,
    pub saved: Vec<Saved>,
    pub bases: BTreeMap<RepoName, Branch>,
}

/// Reads the store without changing it. Returns `None` if there is no store in this version's
/// format yet.
pub(super) fn read(place: &Place) -> Result<Option<Contents>> {
    Store::at(&place.store_dir()).inspect(|db| {
        let mut bases = BTreeMap::new();
        for name in place.repo_names() {
            if let Some(base) = db.base(&name)? {
                bases.insert(name, base);
            }
        }
        Ok(Contents {
            flows: db.flows()?,
            saved: db.all_saved()?,
            bases,
        })
    })
}

/// Reports whether the store could be read and can be written, and warns if it lists work in a repo
/// that is gone.
pub(super) fn check(place: &Place, contents: &Result<Option<Contents>>) -> Verdict {
    let folder = place.store_dir();
    let path = folder.join(FILE);
    let contents = contents.as_ref().map_err(Error::clone)?;
    if let Err(obstacle) = check_writable(&folder) {
        return fail(
            format!("cannot keep the store in {}", obstacle.display()),
            "make it a folder that you can write to",
        );
    }
    let Some(Contents { flows, saved, .. }) = contents else {
        return good(if path.exists() {
            "of an older format, which the next command upgrades"
        } else {
            "none yet"
        });
    };
    let names = place.repo_names();
    let repos_of_flows = flows
        .iter()
        .flat_map(Flow::remaining_parts)
        .map(|part| &part.repo);
    let mut repos_with_work = repos_of_flows.chain(saved.iter().map(|saved| &saved.repo));
    match repos_with_work.find(|name| !names.contains(name)) {
        Some(gone) => warn(
            format!("it lists work in `{gone}`, which is no longer a repo here"),
            format!(
                "put the repo back at {}",
                place.root.join(gone.as_str()).display()
            ),
        ),
        None => good(format!("{} is sound", path.display())),
    }
}
