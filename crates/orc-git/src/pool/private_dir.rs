//! Writes private git directories, which borrow a repo's objects and nothing else, and copies
//! commits out of them.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use orc_model::error::{Code, Result};
use orc_model::names::Oid;
use orc_sys::files::IoContext;
use orc_sys::{files, parallel};

use super::private_config::Role;
use crate::layout::git_dir::pointer_content;
use crate::{Git, Repo};

/// The path of a file within a folder, and its content.
type WantedFile = (PathBuf, Vec<u8>);

impl Repo {
    /// Writes a fresh control directory, and beside it the records of what its git may access.
    pub fn write_control(&self, control: &Git, commit: Option<&Oid>) -> Result<()> {
        let records = control.records();
        // This file says that the others can be trusted, so it is removed first.
        files::remove(&records.join("laid.json"))?;
        let control_name = control.dir().file_name().map(Path::new);
        files::mirror(records, &[self.alternates_file()], control_name)?;
        let refs = match commit {
            Some(commit) => vec![("refs/heads/laid".to_owned(), commit)],
            None => Vec::new(),
        };
        self.write_private(control.dir(), &Role::Control, &refs)?;
        if self.has_filter_besides_lfs()? {
            files::write(&control.own_lfs_store_marker(), "")?;
            if self.config()?.get("lfs.storage").is_some() {
                // Git LFS looks for files in the `lfs` beside each folder of borrowed objects.
                let (path, mut list) = self.alternates_file();
                list.extend(pointer_content("", &records.join("objects")));
                files::write(&control.dir().join(path), list)?;
            }
        }
        symlink(self.lfs_storage()?, records.join("lfs")).at("write in", records)
    }

    /// Writes a fresh git directory at `dir`. Its `HEAD` names the first of `refs`.
    pub fn write_private(&self, dir: &Path, role: &Role, refs: &[(String, &Oid)]) -> Result<()> {
        let head = refs.first().map_or("refs/heads/none", |(name, _)| name);
        let mut wanted: Vec<WantedFile> = vec![
            self.alternates_file(),
            ("HEAD".into(), format!("ref: {head}\n").into()),
            ("config".into(), self.private_config(dir, role)?.into()),
        ];
        for (name, commit) in refs {
            wanted.push((name.into(), format!("{commit}\n").into()));
        }
        if matches!(role, Role::Worker { .. })
            && let Some(tags) = self.tags_as_packed_refs()?
        {
            wanted.push(("packed-refs".into(), tags.into()));
        }
        for name in ["shallow", "info/exclude", "info/attributes"] {
            if let Some(content) = files::read(&self.git_dir().join(name))? {
                wanted.push((name.into(), content));
            }
        }
        // A control directory keeps its index, which is what makes reusing a tree quick.
        let is_control = matches!(role, Role::Control);
        files::mirror(dir, &wanted, is_control.then_some(Path::new("index")))?;
        files::create_dir(&dir.join("refs"))?;

        if self.config()?.get("filter.lfs.smudge").is_some() {
            files::create_dir(&self.lfs_storage()?)?;
        }
        if is_control && self.can_link_lfs_storage()? {
            symlink(self.lfs_storage()?, dir.join("lfs")).at("write in", dir)?;
        }
        for key in files::children(&self.git_dir().join("git-crypt/keys")) {
            let name = key.file_name().unwrap_or_default();
            files::copy(&key, &dir.join("git-crypt/keys").join(name))?;
        }
        Ok(())
    }

    /// Returns the file by which a git directory borrows this repo's objects.
    fn alternates_file(&self) -> WantedFile {
        let content = pointer_content("", &self.git_dir().join("objects"));
        ("objects/info/alternates".into(), content)
    }

    /// Copies what `commit` adds to `base` out of a private git directory, and points the ref
    /// `name` at it.
    ///
    /// Like a fetch, this sends a pack that is verified on arrival. Unlike a fetch, it does not
    /// walk all the repo's refs, and so needs no lock.
    pub fn import_commit(&self, from: &Git, base: &Oid, commit: &Oid, name: &str) -> Result<()> {
        self.import_lfs_files(from)?;
        // The pack repeats objects that the repo has already, because they may be unreachable
        // there. They are left out only if the worker has brought in old history that fails the
        // verification, or that a partial clone lacks.
        match self.transfer_pack(from, base, commit, &[]) {
            Err(error) if error.code == Code::Git => {
                self.transfer_pack(from, base, commit, &["--local"])?
            }
            result => result?,
        }
        if let Some(tree) = from.cached_tree(commit) {
            self.git.cache_tree(commit, &tree);
        }
        // The caller is about to ask what has changed, so that answer is cached in the meantime.
        let (ref_result, _) = parallel::join(
            || self.git.set_ref(name, commit),
            || self.git.changes(base, commit),
        );
        ref_result
    }

    /// Packs what `commit` adds to `base` in the private git directory `from`, and has this repo
    /// verify and take the pack. `flags` go to `git pack-objects`.
    fn transfer_pack(&self, from: &Git, base: &Oid, commit: &Oid, flags: &[&str]) -> Result<()> {
        let hash = from
            .command(["pack-objects", "--quiet", "--revs"])
            .args(flags)
            .arg(from.dir().join("out"))
            .setting("pack.packSizeLimit=0")
            .stdin(format!("{commit}\n^{base}\n"))
            .text()?;
        let path = from.dir().join(format!("out-{hash}.pack"));
        let pack = files::open_plain(from.dir(), &path).at("read", &path)?;
        self.git.receive_pack(pack)
    }
}
