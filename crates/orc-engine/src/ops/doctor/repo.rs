//! Findings about one repo.

use std::sync::Arc;

use orc_git::Repo;
use orc_git::layout::RepoLocation;
use orc_model::config::{Config, Landing};
use orc_model::records::Part;
use orc_model::suggest;
use orc_model::text::count;
use orc_sys::host::Host;
use orc_sys::process::Cancel;

use super::machine::missing_program;
use super::store::Contents;
use super::{Finding, Verdict, fail, good, warn};
use crate::pulls::site_of;
use crate::workspace::{Place, ignored_keys, refuse_untrusted};

pub(super) struct Exam<'a> {
    pub host: &'a Arc<Host>,
    pub place: &'a Place,
    pub repo: &'a Repo,
    pub contents: &'a Contents,
    /// `None` where the repo's settings are only stand-ins for a file that cannot be read.
    pub config: Option<&'a Config>,
    pub cancel: &'a Cancel,
}

impl Exam<'_> {
    pub fn findings(&self) -> Vec<Finding> {
        let finding = |topic: &str, verdict| {
            Finding::new(format!("repo/{}/{topic}", self.repo.name), verdict)
        };
        if let Err(refusal) = self.repo.require_safe_owner() {
            return vec![finding("owner", Err(refusal))];
        }
        let commit = self.commit();
        let has_commit = commit.is_ok();
        let mut findings = vec![finding("commit", commit)];
        if let Some(config) = self.config {
            let remote = self.remote();
            let reachable = remote.is_ok();
            findings.push(finding("remote", remote));
            findings.extend(has_commit.then(|| finding("base", self.base(reachable))));
            findings.push(finding("checks", self.checks()));
            let ignored = ignored_keys(config, &self.repo.name);
            findings.extend(
                ignored.map(|it| finding("config", warn(it.message, it.hint.unwrap_or_default()))),
            );
            let settings = &self.repo.settings;
            let uses_forge = settings.landing == Landing::Pr || settings.forge.is_some();
            findings.extend(uses_forge.then(|| finding("forge", self.forge(config))));
        }
        findings.extend([
            finding("identity", self.identity()),
            finding("signing", self.signing()),
            finding("filters", self.filters()),
            finding("index", self.index()),
            finding("locks", self.locks()),
            finding("saved", self.saved()),
        ]);
        let parts = self.contents.flows.iter().flat_map(|flow| flow.standing());
        for part in parts.filter(|part| part.repo == self.repo.name) {
            findings.push(finding(
                &format!("worktree/{}", part.branch),
                self.worktree(part),
            ));
        }
        findings
    }

    fn commit(&self) -> Verdict {
        if self
            .repo
            .git
            .refs(&["refs/heads", "refs/remotes"])?
            .is_empty()
        {
            return fail(
                "there is no commit yet",
                "make one, if need be with `git commit --allow-empty -m 'Start'`",
            );
        }
        good("has a commit")
    }

    fn remote(&self) -> Verdict {
        let Some(remote) = self.repo.remote()? else {
            return good("none, so work stays local");
        };
        match self.repo.reach(remote, self.cancel) {
            Ok(()) => good(format!("`{remote}` answers")),
            Err(error) => fail(
                format!("cannot reach `{remote}`: {error}"),
                format!("make `git fetch {remote}` work there without asking for input"),
            ),
        }
    }

    fn forge(&self, config: &Config) -> Verdict {
        let site = site_of(self.repo)?;
        if refuse_untrusted(self.host, &self.place.root, config).is_err() {
            return warn(
                format!(
                    "no token is sent to {} until you have accepted orc.toml",
                    site.root
                ),
                "read it; `orc ship` then asks you to accept it",
            );
        }
        good(format!(
            "{} knows the token as `{}`",
            site.root,
            site.connect(self.host, self.cancel)?.user()?
        ))
    }

    fn base(&self, reachable: bool) -> Verdict {
        let repo = self.repo;
        let hint = "name an existing branch as `base` in orc.toml";
        let configured = repo.settings.base.as_ref();
        if let Some(base) = configured.or(self.contents.bases.get(&repo.name)) {
            if repo.tip(base)?.is_some() || matches!(repo.upstream(base), Ok(Some(_))) {
                return good(format!("`{base}`"));
            }
            if configured.is_some() {
                return fail(
                    format!("there is no branch `{base}`"),
                    format!("fetch it, or {hint}"),
                );
            }
        }
        // Guessing may ask the remote, and would wait for it a second time.
        if !reachable {
            return warn(
                "not known until the remote answers",
                format!("mend the remote, or {hint}"),
            );
        }
        match repo.guess_base(self.cancel)? {
            Some(base) => good(format!("`{base}`")),
            None => fail("cannot tell which branch is the base", hint),
        }
    }

    fn checks(&self) -> Verdict {
        match self.repo.settings.checks.len() {
            0 => warn(
                "none, so every change waits for `orc decide`",
                "set `checks` in orc.toml",
            ),
            number => good(count(number, "check")),
        }
    }

    fn identity(&self) -> Verdict {
        match self.repo.identity()? {
            Some(identity) => good(identity),
            None => warn(
                "git does not know who you are",
                "set `user.name` and `user.email` with `git config --global`",
            ),
        }
    }

    fn signing(&self) -> Verdict {
        if !self.repo.signs_commits()? {
            return good("off");
        }
        match self.repo.try_signing(self.cancel) {
            Ok(()) => good("works without input"),
            Err(error) => fail(
                format!("cannot sign a commit: {error}"),
                "check `user.signingkey`, and unlock the key so that it needs no input",
            ),
        }
    }

    fn filters(&self) -> Verdict {
        let filters = self.repo.filters_in_use()?;
        for (name, commands) in &filters {
            if let Some(program) = commands
                .iter()
                .find_map(|line| missing_program(self.host, &self.repo.root, line))
            {
                return fail(
                    format!("the filter `{name}` needs `{program}`, which is not installed"),
                    "install it",
                );
            }
        }
        match filters.iter().find(|(_, commands)| commands.is_empty()) {
            Some((name, _)) => warn(
                format!(
                    "files ask for the filter `{name}`, which git does not know, so they stay unfiltered"
                ),
                "set it up, as `git lfs install` or `git-crypt unlock` does",
            ),
            None if filters.is_empty() => good("none in use"),
            None => good(suggest::quoted(filters.keys())),
        }
    }

    fn index(&self) -> Verdict {
        let locks = self
            .repo
            .checkouts()?
            .into_iter()
            .map(|checkout| checkout.git.dir().join("index.lock"));
        let held: Vec<_> = locks
            .filter(|lock| lock.exists())
            .map(|lock| lock.display().to_string())
            .collect();
        if held.is_empty() {
            return good("not locked");
        }
        warn(
            format!("locked by {}", held.join(", ")),
            "`orc status` clears a lock that orc left; remove any other once no git command is running there",
        )
    }

    fn locks(&self) -> Verdict {
        let mut locks = self.repo.git_locks();
        // The finding about the index names these.
        locks.retain(|lock| !lock.ends_with("index.lock"));
        if locks.is_empty() {
            return good("none");
        }
        let names: Vec<_> = locks
            .iter()
            .map(|lock| lock.display().to_string())
            .collect();
        warn(
            format!(
                "git cannot change what these files lock: {}",
                names.join(", ")
            ),
            "`orc status` clears a lock that orc left; remove any other once no git command is running there",
        )
    }

    fn saved(&self) -> Verdict {
        let saved: Vec<_> = self
            .contents
            .saved
            .iter()
            .filter(|saved| saved.repo == self.repo.name)
            .collect();
        let refs = self.repo.git.refs(&["refs/orc"])?;
        let lost: Vec<_> = saved
            .iter()
            .filter(|saved| refs.iter().all(|(name, _)| *name != saved.git_ref))
            .collect();
        if lost.is_empty() {
            let in_git = refs
                .iter()
                .filter(|(name, _)| name.starts_with("refs/orc/saved/"))
                .count();
            let has_store = |folder: std::path::PathBuf| folder.join(orc_store::FILE).exists();
            if in_git > 0
                && !has_store(self.place.store_dir())
                && !has_store(self.repo.own_file(""))
            {
                let message = format!(
                    "the store is missing, and git holds {} of saved work",
                    count(in_git, "ref")
                );
                return warn(message, "`orc restore` lists that work");
            }
            return good(format!("{}, none missing", count(saved.len(), "ref")));
        }
        let commands: String = lost
            .iter()
            .map(|saved| format!("\n  git update-ref {} {}", saved.git_ref, saved.commit))
            .collect();
        fail(
            format!(
                "the saved work {} has lost its ref",
                suggest::quoted(lost.iter().map(|saved| &saved.id))
            ),
            format!(
                "before git prunes the commits, run in {}:{commands}",
                self.repo.root.display()
            ),
        )
    }

    fn worktree(&self, part: &Part) -> Verdict {
        let (path, branch) = (self.place.root.join(&part.worktree), &part.branch);
        let (shown, root) = (path.display(), self.repo.root.display());
        let give_up = format!("or give the flow up with `orc cleanup {branch} --force`");
        if self.repo.tip(branch)?.is_none() {
            return fail(
                format!("the branch `{branch}` is gone"),
                format!("make it again in {root}, {give_up}"),
            );
        }
        if !path.is_dir() {
            let hint =
                format!("run `git worktree add --force '{shown}' {branch}` in {root}, {give_up}");
            return fail(format!("{shown} is gone"), hint);
        }
        let is_linked =
            RepoLocation::at(&path).is_some_and(|found| found.common_dir == self.repo.git_dir());
        let unlinked = |repair: &str| {
            fail(
                format!("{shown} has lost its link to the repo"),
                format!("run `{repair}` in {root}, {give_up}"),
            )
        };
        match self.repo.checkout_at(&path)? {
            None => unlinked(&format!("git worktree repair '{shown}'")),
            Some(_) if !is_linked => unlinked("git worktree repair"),
            Some(checkout) if checkout.branch.as_ref() != Some(branch) => warn(
                format!("{shown} is not on `{branch}`"),
                format!("finish what is under way there, then `git switch {branch}`"),
            ),
            Some(_) => good("intact"),
        }
    }
}
