//! Private git directories, which borrow a repo's objects and nothing else.

use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_sys::files::IoContext;
use orc_sys::process::Input;
use orc_sys::{files, parallel};

use crate::command::path;
use crate::layout::{pointer, pointing_at};
use crate::{Git, Repo};

/// What a tree takes over from the repo's configuration: identity, hooks, and all that shapes a file's content.
const INHERITED: &[&str] = &[
    "author.",
    "committer.",
    "core.attributesfile",
    "core.autocrlf",
    "core.eol",
    "core.excludesfile",
    "core.hookspath",
    "core.precomposeunicode",
    "filter.",
    "lfs.",
    "user.",
];

pub enum Role<'a> {
    /// orc's own view of a tree, out of the reach of whoever works there.
    Control,
    /// The `.git` in the tree, whose remote is the `Origin` at this path.
    Worker {
        origin: &'a Path,
        /// Whether the tree has the folder that a relative `core.hooksPath` names.
        has_hooks: bool,
    },
    Origin,
}

impl Repo {
    /// Writes a fresh control directory, with the records of what its git may reach.
    pub fn write_control(&self, control: &Git, commit: Option<&Oid>) -> Result<()> {
        let records = control.records();
        // First the record that says that the rest can be believed.
        files::remove(&records.join("laid.json"))?;
        let lent = (
            "objects/info/alternates".into(),
            pointing_at("", &self.git_dir().join("objects")),
        );
        files::mirror(records, &[lent], control.dir().file_name().map(Path::new))?;
        let refs = Vec::from_iter(commit.map(|commit| ("refs/heads/laid".to_owned(), commit)));
        self.write_private(control.dir(), &Role::Control, &refs)?;
        std::os::unix::fs::symlink(self.lfs_storage()?, records.join("lfs")).at("write in", records)
    }

    /// Writes a fresh git directory at `dir`. The first of `refs` is its `HEAD`.
    pub fn write_private(&self, dir: &Path, role: &Role, refs: &[(String, &Oid)]) -> Result<()> {
        let text = |name: &str, text: String| (PathBuf::from(name), text.into_bytes());
        let mut wanted = vec![
            (
                "objects/info/alternates".into(),
                pointing_at("", &self.git_dir().join("objects")),
            ),
            text(
                "HEAD",
                format!(
                    "ref: {}\n",
                    refs.first().map_or("refs/heads/none", |(name, _)| name)
                ),
            ),
            text("config", self.private_config(dir, role)?),
        ];
        wanted.extend(
            refs.iter()
                .map(|(name, commit)| text(name, format!("{commit}\n"))),
        );
        for name in ["shallow", "info/exclude", "info/attributes"] {
            wanted.extend(
                files::read(&self.git_dir().join(name))?.map(|content| (name.into(), content)),
            );
        }
        // The index of a control directory is what makes recycling quick.
        files::mirror(
            dir,
            &wanted,
            matches!(role, Role::Control).then_some(Path::new("index")),
        )?;
        files::create_dir(&dir.join("refs"))?;
        if self.config()?.get("filter.lfs.smudge").is_some() {
            files::create_dir(&self.lfs_storage()?)?;
        }
        if matches!(role, Role::Control) && self.links_lfs_storage()? {
            std::os::unix::fs::symlink(self.lfs_storage()?, dir.join("lfs")).at("write in", dir)?;
        }
        let keys = self.git_dir().join("git-crypt/keys");
        files::children(&keys)
            .iter()
            .filter_map(|key| Some((key, key.file_name()?)))
            .try_for_each(|(key, name)| files::copy(key, &dir.join("git-crypt/keys").join(name)))
    }

    /// A link is better than `lfs.storage`, which Git LFS would also apply to a remote on this machine.
    fn links_lfs_storage(&self) -> Result<bool> {
        Ok(self.config()?.get("lfs.storage").is_none() && self.lfs_storage()?.is_dir())
    }

    fn private_config(&self, dir: &Path, role: &Role) -> Result<String> {
        let config = self.config()?;
        let mut text = String::new();
        let mut set = |key: &str, value: &str| {
            let quote = |text: &str| {
                text.replace('\\', "\\\\")
                    .replace('"', "\\\"")
                    .replace('\n', "\\n")
            };
            let Some((section, name)) = key.rsplit_once('.') else {
                return;
            };
            let header = section
                .split_once('.')
                .map_or(section.into(), |(s, sub)| format!("{s} \"{}\"", quote(sub)));
            let _ = writeln!(text, "[{header}]\n\t{name} = \"{}\"", quote(value));
        };
        set("core.repositoryformatversion", "1");
        set("extensions.objectformat", self.object_format()?);
        set(
            "core.bare",
            if matches!(role, Role::Origin) {
                "true"
            } else {
                "false"
            },
        );
        set(
            "core.hookspath",
            &self.git_dir().join("hooks").to_string_lossy(),
        );
        set("user.name", "orc");
        set("user.email", "orc@localhost");
        for (key, value) in config
            .entries()
            .filter(|(key, _)| INHERITED.iter().any(|start| key.starts_with(start)))
        {
            set(key, value);
        }
        // A worker's commits never land as they are, so they need no key.
        let off = [
            "commit.gpgsign",
            "tag.gpgsign",
            "maintenance.auto",
            "core.fsmonitor",
            "core.splitindex",
        ];
        let more_off = [
            "core.untrackedcache",
            "core.sparsecheckout",
            "core.ignorestat",
            "core.safecrlf",
        ];
        off.iter()
            .chain(&more_off)
            .for_each(|key| set(key, "false"));
        set("gc.auto", "0");
        if matches!(role, Role::Control) {
            // Its objects are checked as they enter the repo, and only then does anything rely on them.
            set("core.fsync", "none");
            set("core.compression", "1");
            set("pack.writereverseindex", "false");
        }
        // The user's own values for these two describe the file system of their checkout, which need not be the pool's.
        set("core.filemode", "true");
        set("core.ignorecase", &ignores_case(dir).to_string());
        set("core.trustctime", "true");
        set("core.checkstat", "default");
        match role {
            Role::Control => {
                if !self.links_lfs_storage()? {
                    set("lfs.storage", &self.lfs_storage()?.to_string_lossy());
                }
            }
            Role::Worker { origin, has_hooks } => {
                // Hooks that a tool such as husky generates are in the user's checkout and in no commit.
                if let Some(hooks) = self.hooks_in_checkout()?.filter(|_| !has_hooks) {
                    set("core.hookspath", &self.root.join(hooks).to_string_lossy());
                }
                set("remote.origin.url", &origin.to_string_lossy());
                set("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*");
            }
            Role::Origin => {}
        }
        Ok(text)
    }

    /// Makes the tracked files of `tree` those of `commit`, writing only the ones that differ.
    pub fn fill(&self, tree: &Git, commit: &str) -> Result<()> {
        match self.fill_once(tree, commit) {
            Err(error) if error.code == Code::Filter && self.fetch_lfs(commit)? => {
                self.fill_once(tree, commit)
            }
            other => other,
        }
    }

    fn fill_once(&self, tree: &Git, commit: &str) -> Result<()> {
        let output = tree
            .command(["read-tree", "--reset", "-u", commit])
            .expecting(&[0, 128])?;
        let said = String::from_utf8_lossy(&output.stderr);
        // Git carries on past a filter that is not marked as required, and leaves the files unfiltered.
        let config = self.config()?;
        let is_named = |name: &&str| {
            let commands =
                ["smudge", "process"].map(|key| config.get(&format!("filter.{name}.{key}")));
            commands.iter().flatten().any(|command| {
                !command.is_empty() && said.contains(command.trim_end_matches(" %f"))
            })
        };
        let filters = ["smudge", "process"]
            .into_iter()
            .flat_map(|key| config.subsections("filter", key));
        if let Some(name) = filters
            .filter(|_| said.contains("error:") || output.code != Some(0))
            .find(is_named)
        {
            let message = format!(
                "the filter `{name}` that files of `{}` need has failed: {}",
                self.name,
                said.trim()
            );
            return Err(Error::failed(Code::Filter, message)
                .hint("install the filter's program or mend what it reports, then try again"));
        }
        if output.code == Some(0) {
            Ok(())
        } else {
            Err(tree.failure("read-tree", &output.stderr))
        }
    }

    /// Copies what `commit` adds to `base` out of a private git directory, and names it `name`.
    ///
    /// This is the transfer of a fetch, a pack that is verified on arrival, without its walk over all the repo's refs
    /// and the lock that the walk needs.
    pub fn take(&self, from: &Git, base: &Oid, commit: &Oid, name: &str) -> Result<()> {
        let transfer = |flags: &[&str]| {
            let wanted = Input::Bytes(format!("{commit}\n^{base}\n").into());
            let pack = from
                .command(["pack-objects", "--quiet", "--revs"])
                .args(flags)
                .arg(from.dir().join("out"));
            let pack = pack.setting("pack.packSizeLimit=0");
            let pack = from
                .dir()
                .join(format!("out-{}.pack", pack.input(wanted).text()?));
            self.git
                .receive_pack(files::open_plain(from.dir(), &pack).at("read", &pack)?)
        };
        // The pack repeats what the repo has already, as that may be unreachable there. Only if the worker has brought
        // in old history that fails the verification, or that a partial clone lacks, is that left out.
        match transfer(&[]) {
            Err(error) if error.code == Code::Git => transfer(&["--local"])?,
            other => other?,
        }
        from.known_tree(commit)
            .iter()
            .for_each(|tree| self.git.made(commit, tree));
        // The caller is about to ask what has changed.
        let (named, _) = parallel::join(
            || self.git.set_ref(name, commit),
            || self.git.changes(base, commit),
        );
        named
    }
}

/// Tells whether the file system that holds `path`, or will, takes two names that differ in case for one.
fn ignores_case(path: &Path) -> bool {
    let inode = |path: &Path| path.symlink_metadata().ok().map(|found| found.ino());
    for folder in path.ancestors() {
        let Some(name) = folder.file_name() else {
            continue;
        };
        let upper = name.to_ascii_uppercase();
        if upper != name && files::is_real_dir(folder) {
            return inode(folder) == inode(&folder.with_file_name(upper));
        }
    }
    false
}

/// The object folders that a git directory borrows from, and those that they borrow from in turn.
pub fn borrowed_objects(git_dir: &Path) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![git_dir.join("objects")]);
    while let Some(objects) = pending.pop() {
        let listed = pointer(&objects.join("info/alternates"), "").unwrap_or_default();
        let lines = listed
            .as_os_str()
            .as_encoded_bytes()
            .split(|byte| *byte == b'\n')
            .filter(|line| !line.is_empty());
        for lender in lines.filter_map(|line| objects.join(path(line)).canonicalize().ok()) {
            if lender.ends_with("objects") && !found.contains(&lender) {
                found.push(lender.clone());
                pending.push(lender);
            }
        }
    }
    found
}
