//! Excuses a finding where the repo shows that it keeps such things on purpose.

use std::collections::HashSet;

use super::file::{MAX_FILE_SIZE, file_name, folder_of, test_data_folder};
use super::finding::{Fault, Finding};
use super::leftovers::{Leftover, LeftoverRules};
use super::secrets::SecretKind;

pub struct TrackedFile {
    pub path: String,
    pub size: u64,
}

/// What the base of a patch set has, and the two facts about the patch set's own tree that a
/// finding can depend on.
#[derive(Default)]
pub struct Base {
    files: Vec<TrackedFile>,
    /// The pattern and the path of each of its files and folders that has the name of a leftover.
    leftovers: HashSet<(Option<&'static str>, String)>,
    /// Those of the findings' secrets that some file of the base holds.
    pub secrets: HashSet<String>,
    pub files_with_private_keys: Vec<String>,
    /// Every path of the patch set's tree. Only a finding about a symlink needs them.
    pub paths_after: Vec<String>,
    /// The patch set's `.gitmodules`.
    pub gitmodules: String,
}

impl Base {
    pub fn new(files: Vec<TrackedFile>, rules: &LeftoverRules) -> Self {
        let named = files
            .iter()
            .filter_map(|file| rules.find_by_path(&file.path));
        let leftovers = named
            .map(|(path, leftover)| (leftover.pattern, path))
            .collect();
        Self {
            files,
            leftovers,
            ..Self::default()
        }
    }

    /// Returns whether the base shows that the repo keeps such a thing on purpose.
    pub fn excuses(&self, finding: &Finding) -> bool {
        let path = finding.path.as_str();
        match &finding.fault {
            Fault::ConflictMarker | Fault::PoolPath | Fault::LinkOutOfRepo => false,
            Fault::Secret(secret) if self.secrets.contains(&secret.value) => true,
            Fault::Secret(secret) => {
                let is_beside_it = |other: &String| share_test_data_folder(path, other);
                secret.kind == SecretKind::PrivateKey
                    && self.files_with_private_keys.iter().any(is_beside_it)
            }
            Fault::EnvFile { sets_secrets } => {
                let mut namesakes = self
                    .files
                    .iter()
                    .filter(|file| file_name(&file.path) == file_name(path));
                namesakes.any(|file| !sets_secrets || share_test_data_folder(path, &file.path))
            }
            Fault::Huge => self
                .files
                .iter()
                .any(|file| file.size > MAX_FILE_SIZE / 2 && is_same_kind(path, &file.path)),
            Fault::Leftover(leftover) => self.tracks_kind_of(path, leftover),
            Fault::LinkTo(target) => {
                // The way to the target may go through a submodule or another symlink.
                let leads_there =
                    |other: &String| is_at_or_below(other, target) || is_at_or_below(target, other);
                test_data_folder(path).is_some() || self.paths_after.iter().any(leads_there)
            }
            Fault::Gitlink => self.lists_submodule(path),
        }
    }

    fn lists_submodule(&self, path: &str) -> bool {
        self.gitmodules
            .lines()
            .filter_map(|line| line.split_once('='))
            .filter(|(key, _)| key.trim() == "path")
            .any(|(_, value)| value.trim().trim_matches('"').trim_end_matches('/') == path)
    }

    fn tracks_kind_of(&self, path: &str, leftover: &Leftover) -> bool {
        if leftover.pattern.is_none() {
            return self.files.iter().any(|file| is_same_kind(path, &file.path));
        }
        // A `node_modules` among the test data is no reason to take one at the top of the repo.
        self.leftovers.iter().any(|(pattern, other)| {
            *pattern == leftover.pattern
                && (!leftover.is_folder || other == path || share_test_data_folder(path, other))
        })
    }
}

fn share_test_data_folder(one: &str, other: &str) -> bool {
    test_data_folder(one).is_some() && test_data_folder(one) == test_data_folder(other)
}

/// Files with no extension are of one kind if they share a folder other than the top one.
fn is_same_kind(one: &str, other: &str) -> bool {
    let [ours, theirs] = [one, other].map(|path| {
        file_name(path)
            .rsplit_once('.')
            .map(|(_, extension)| extension)
    });
    let share_folder = !folder_of(one).is_empty() && folder_of(one) == folder_of(other);
    one == other || ours == theirs && (ours.is_some() || share_folder)
}

fn is_at_or_below(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
