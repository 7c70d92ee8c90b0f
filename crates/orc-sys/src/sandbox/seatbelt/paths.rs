//! Resolves the paths of a job's rules to the form in which Seatbelt compares them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::sandbox::Rules;
use crate::sandbox::resolve::{Resolved, Resolver};

/// The folders that all of the user's programs share. macOS cannot give a job empty ones in their
/// place, so they are hidden.
pub const SHARED_FOLDERS: &[&str] = &["/tmp", "/var/tmp", "/var/folders", "/dev"];

/// Where the volume with the user's files is mounted. Firmlinks show its folders at the root too,
/// and resolving a path does not turn one of those names into the other.
pub const DATA_VOLUME: &str = "/System/Volumes/Data";

/// What a job may do at a path. Where several rules name the same path, the last variant wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Hidden,
    Readable,
    Writable,
}

/// The canonical paths of a job's rules, without [`DATA_VOLUME`] in front.
#[derive(Debug, Default)]
pub struct Paths {
    /// In this order, each path comes after its ancestors.
    pub files: BTreeMap<PathBuf, Access>,
    pub devices: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
    /// The symlinks that lead to the granted paths.
    pub symlinks: BTreeSet<PathBuf>,
}

impl Paths {
    /// Resolves `rules`. It leaves out what does not exist, and what lies behind a symlink that a
    /// job could have made.
    pub fn resolve(rules: &Rules) -> Self {
        let mut resolver = Resolver::default();
        let mut paths = Self::default();

        // A path that a job has redirected has more symlinks than the writable folder around it.
        let mut candidates = resolver.resolve_all(&rules.writable);
        candidates.sort_by_key(|resolved| resolved.symlinks.len());
        let mut writable = Vec::new();
        for resolved in candidates {
            if !resolved.has_symlink_in(&writable) {
                writable.push(resolved.path);
            }
        }

        let mut grant = |granted: &[PathBuf]| {
            let mut canonical = Vec::new();
            for resolved in resolver.resolve_all(granted) {
                if !resolved.has_symlink_in(&writable) {
                    let symlinks = resolved.symlinks.iter();
                    let symlinks = symlinks.map(|symlink| without_data_volume(&symlink.path));
                    paths.symlinks.extend(symlinks);
                    canonical.push(stored_name(&resolved));
                }
            }
            canonical
        };
        let granted = [
            (grant(&rules.writable), Access::Writable),
            (grant(&rules.readable), Access::Readable),
        ];
        let sockets = grant(&rules.sockets);
        let devices = grant(&rules.devices);
        // Only the alias's symlinks are needed, since its target is writable already.
        grant(rules.temp_alias.as_slice());
        for (granted, access) in granted {
            for path in granted {
                paths.add(path, access);
            }
        }
        paths.sockets = sockets;
        paths.devices = devices;

        let mut hidden = resolver.resolve_all(&rules.hidden);
        hidden.extend(resolver.resolve_all(SHARED_FOLDERS));
        for resolved in hidden {
            let path = stored_name(&resolved);
            // With a symlink of its own, a job could otherwise hide a test from the next check.
            let is_redirected =
                resolved.has_symlink_in(&writable) && paths.access_at(&path) > Some(Access::Hidden);
            if !is_redirected {
                paths.add(path, Access::Hidden);
            }
        }
        paths
    }

    pub fn add(&mut self, path: PathBuf, access: Access) {
        let entry = self.files.entry(path).or_insert(access);
        *entry = access.max(*entry);
    }

    /// Returns what the nearest rule at or above `path` says.
    fn access_at(&self, path: &Path) -> Option<Access> {
        path.ancestors().find_map(|it| self.files.get(it)).copied()
    }

    /// Returns the hidden folders and symlinks through which a job gets to what it is granted.
    pub fn on_the_way(&self) -> BTreeSet<&Path> {
        let mut passed: BTreeSet<&Path> = BTreeSet::new();
        for (path, access) in &self.files {
            if *access != Access::Hidden {
                passed.extend(path.ancestors());
            }
        }
        for path in self.sockets.iter().chain(&self.symlinks) {
            passed.extend(path.ancestors());
        }
        for device in &self.devices {
            passed.extend(device.ancestors().skip(1));
        }
        passed.retain(|path| self.access_at(path) == Some(Access::Hidden));
        passed
    }

    /// Returns the writable paths that a job must not rename or remove.
    ///
    /// A rule holds for a name, not for a file. A job that renamed a folder above a hidden path
    /// would uncover it, and one that replaced its own folder by a symlink would redirect the next
    /// job's rule.
    pub fn fixed(&self) -> BTreeSet<&Path> {
        let is_writable = |path: &Path| {
            let mut rules = path.ancestors().filter_map(|it| self.files.get(it));
            rules.find(|access| **access != Access::Readable) == Some(&Access::Writable)
        };
        let mut fixed = BTreeSet::new();
        for (path, access) in &self.files {
            let is_outermost = !path.parent().is_some_and(is_writable);
            if *access == Access::Writable && is_outermost {
                fixed.insert(path.as_path());
            } else if *access == Access::Hidden {
                fixed.extend(path.ancestors().filter(|folder| is_writable(folder)));
            }
        }
        fixed
    }
}

/// Returns the path with the letter case that it has on the disk.
fn stored_name(resolved: &Resolved) -> PathBuf {
    // The result is taken only if it is the same path, in case a part has become a symlink since.
    let lower_case = |path: &Path| path.to_string_lossy().to_lowercase();
    match resolved.path.canonicalize() {
        Ok(stored) if lower_case(&stored) == lower_case(&resolved.path) => {
            without_data_volume(&stored)
        }
        _ => without_data_volume(&resolved.path),
    }
}

fn without_data_volume(path: &Path) -> PathBuf {
    match path.strip_prefix(DATA_VOLUME) {
        Ok(rest) if rest != Path::new("") => Path::new("/").join(rest),
        _ => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::files;

    #[test]
    fn the_users_symlinks_are_followed_and_those_of_a_job_are_not() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        for folder in ["home/tools", "home/keys", "tree/tests"] {
            files::create_dir(&root.join(folder)).unwrap();
        }
        symlink("tools", root.join("home/current")).unwrap();
        symlink("../home/keys", root.join("tree/cache")).unwrap();
        symlink("tests", root.join("tree/secret")).unwrap();
        let mut rules = Rules::default();
        rules
            .hide([root.join("home"), root.join("tree/secret")])
            .read([root.join("home/current"), root.join("missing")])
            .write([root.join("tree/cache"), root.join("tree")]);

        let paths = Paths::resolve(&rules);
        let mut own = Vec::from_iter(paths.files.clone());
        own.retain(|(path, _)| path.starts_with(&root));
        let expected = [
            (root.join("home"), Access::Hidden),
            (root.join("home/tools"), Access::Readable),
            (root.join("tree"), Access::Writable),
        ];
        assert_eq!(own, expected);
        let passed = paths.on_the_way();
        assert!(passed.contains(&*root.join("home")));
        assert!(passed.contains(&*root.join("home/current")));
        assert!(!passed.contains(&*root.join("home/keys")));
        let temp = Path::new("/tmp").canonicalize().unwrap();
        assert_eq!(paths.files[&temp], Access::Hidden);
    }

    #[test]
    fn a_writable_root_and_the_folders_above_a_hidden_path_are_fixed() {
        let mut paths = Paths::default();
        paths.add("/a".into(), Access::Writable);
        paths.add("/a".into(), Access::Readable);
        paths.add("/a/b".into(), Access::Readable);
        paths.add("/a/b/c/key".into(), Access::Hidden);
        paths.add("/a/target".into(), Access::Writable);
        paths.add("/other/key".into(), Access::Hidden);
        let expected = ["/a", "/a/b", "/a/b/c"].map(Path::new);
        assert_eq!(paths.fixed(), BTreeSet::from(expected));
    }

    #[test]
    fn both_names_of_a_file_on_the_data_volume_are_one_path() {
        let short = |path| without_data_volume(Path::new(path));
        assert_eq!(short("/System/Volumes/Data/Users/me"), short("/Users/me"));
        assert_eq!(short(DATA_VOLUME), Path::new(DATA_VOLUME));
    }
}
