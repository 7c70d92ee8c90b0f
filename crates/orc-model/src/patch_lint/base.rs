//! Tells whether a finding can be dropped because the repo already tracks such things on purpose.

use std::collections::HashSet;

use super::file::{MAX_FILE_SIZE, file_name, folder_of, test_data_folder};
use super::finding::{Fault, Finding};
use super::leftovers::{Leftover, LeftoverRules};
use super::secret_formats::SecretKind;
use super::secrets::Secret;

/// A file in the base commit.
pub struct TrackedFile {
    pub path: String,
    pub size: u64,
}

/// The facts about a patch set's base commit that can excuse a finding.
///
/// The last two fields describe the patch set's own tree, and not the base.
#[derive(Default)]
pub struct Base {
    files: Vec<TrackedFile>,
    /// The tracked files and folders that are named like leftovers, each as its pattern and path.
    leftovers: HashSet<(Option<&'static str>, String)>,
    /// The secrets among the findings that some file of the base holds too.
    pub secrets: HashSet<String>,
    pub files_with_private_keys: Vec<String>,
    /// Every path of the patch set's tree. Only a finding about a symlink needs them.
    pub paths_after: Vec<String>,
    /// The patch set's `.gitmodules`.
    pub gitmodules: String,
}

impl Base {
    pub fn new(files: Vec<TrackedFile>, rules: &LeftoverRules) -> Self {
        let mut leftovers = HashSet::new();
        for file in &files {
            if let Some((path, leftover)) = rules.find_by_path(&file.path) {
                leftovers.insert((leftover.pattern, path));
            }
        }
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
            Fault::Secret(secret) => self.excuses_secret(path, secret),
            Fault::EnvFile {
                sets_secrets: false,
            } => self.files_named_like(path).next().is_some(),
            Fault::EnvFile { sets_secrets: true } => self
                .files_named_like(path)
                .any(|file| share_test_data_folder(path, &file.path)),
            Fault::Huge => self.tracks_large_file_like(path),
            Fault::Leftover(leftover) => self.tracks_leftover_like(path, leftover),
            Fault::LinkTo(target) => {
                test_data_folder(path).is_some() || self.link_target_exists(target)
            }
            Fault::Gitlink => self.lists_submodule(path),
        }
    }

    /// Returns whether the base has this secret already, or it is one more private key in a folder
    /// of test data that has such keys.
    fn excuses_secret(&self, path: &str, secret: &Secret) -> bool {
        if self.secrets.contains(&secret.value) {
            return true;
        }
        secret.kind == SecretKind::PrivateKey
            && self
                .files_with_private_keys
                .iter()
                .any(|other| share_test_data_folder(path, other))
    }

    /// Returns the tracked files, in any folder, that have the same file name as `path`.
    fn files_named_like(&self, path: &str) -> impl Iterator<Item = &TrackedFile> {
        self.files
            .iter()
            .filter(move |file| file_name(&file.path) == file_name(path))
    }

    fn tracks_large_file_like(&self, path: &str) -> bool {
        self.files
            .iter()
            .any(|file| file.size > MAX_FILE_SIZE / 2 && is_same_file_type(path, &file.path))
    }

    fn tracks_leftover_like(&self, path: &str, leftover: &Leftover) -> bool {
        let was_recognised_by_content = leftover.pattern.is_none();
        if was_recognised_by_content {
            return self
                .files
                .iter()
                .any(|file| is_same_file_type(path, &file.path));
        }
        // A tracked file excuses others of its pattern anywhere. A folder does not: a `node_modules`
        // among the test data is no reason to accept one at the top of the repo.
        self.leftovers.iter().any(|(pattern, other)| {
            *pattern == leftover.pattern
                && (!leftover.is_folder || other == path || share_test_data_folder(path, other))
        })
    }

    /// Returns whether the patch set's tree has a file or folder at `target`.
    ///
    /// An entry above `target` counts too, because it may be a submodule or another symlink.
    fn link_target_exists(&self, target: &str) -> bool {
        self.paths_after
            .iter()
            .any(|path| is_at_or_below(path, target) || is_at_or_below(target, path))
    }

    /// Returns whether `.gitmodules` has the line `path = <path>`.
    fn lists_submodule(&self, path: &str) -> bool {
        for line in self.gitmodules.lines() {
            let Some((key, value)) = line.split_once('=') else {
                continue;
            };
            let listed_path = value.trim().trim_matches('"').trim_end_matches('/');
            if key.trim() == "path" && listed_path == path {
                return true;
            }
        }
        false
    }
}

fn share_test_data_folder(one: &str, other: &str) -> bool {
    test_data_folder(one).is_some() && test_data_folder(one) == test_data_folder(other)
}

/// Returns whether two paths have the same extension.
///
/// Files with no extension have the same type if they share a folder other than the top one.
fn is_same_file_type(one: &str, other: &str) -> bool {
    if one == other {
        return true;
    }
    match (extension(one), extension(other)) {
        (None, None) => !folder_of(one).is_empty() && folder_of(one) == folder_of(other),
        (ours, theirs) => ours == theirs,
    }
}

fn extension(path: &str) -> Option<&str> {
    let (_, extension) = file_name(path).rsplit_once('.')?;
    Some(extension)
}

fn is_at_or_below(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
