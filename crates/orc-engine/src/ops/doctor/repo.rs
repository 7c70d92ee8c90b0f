//! Checks one repo: its remote, its settings, its git configuration, and the refs and worktrees
//! that orc has in it.

use std::sync::Arc;

use orc_git::Repo;
use orc_git::layout::RepoLocation;
use orc_model::config::{Config, Landing};
use orc_model::records::{Part, Saved};
use orc_model::suggest;
use orc_model::text::count;
use orc_sys::host::Host;
use orc_sys::process::Cancel;

use super::finding::{Finding, Verdict, fail, good, warn, warn_about};
use super::store::Contents;
use crate::agents::installation::missing_program;
use crate::pulls::site_of;
use crate::workspace::{Place, ignored_keys, refuse_untrusted};

const STALE_LOCK_HINT: &str = "`orc status` clears a lock that orc left; remove any other once no git command is running there";

pub(super) struct RepoChecks<'a> {
    pub host: &'a Arc<Host>,
    pub place: &'a Place,
    pub repo: &'a Repo,
    pub contents: &'a Contents,
    /// This is `None` if the configuration cannot be read. The repo then has the default settings.
    pub config: Option<&'a Config>,
    pub cancel: &'a Cancel,
}

impl RepoChecks<'_> {
    /// Returns the findings about this repo. A repo of another user gets only that finding, since
    /// git must not run there.
    pub fn run(&self) -> Vec<Finding> {
        if let Err(refusal) = self.repo.require_safe_owner() {
            return vec![self.finding("owner", Err(refusal))];
        }
        let commit = self.commit();
        let has_commit = commit.is_ok();
        let mut findings = vec![self.finding("commit", commit)];
        if let Some(config) = self.config {
            let remote = self.remote();
            let is_reachable = remote.is_ok();
            findings.push(self.finding("remote", remote));
            if has_commit {
                findings.push(self.finding("base", self.base(is_reachable)));
            }
            findings.push(self.finding("checks", self.checks()));
            if let Some(ignored) = ignored_keys(config, &self.repo.name) {
                findings.push(self.finding("config", warn_about(ignored)));
            }
            let settings = &self.repo.settings;
            if settings.landing == Landing::Pr || settings.forge.is_some() {
                findings.push(self.finding("forge", self.forge(config)));
            }
        }
        findings.extend([
            self.finding("identity", self.identity()),
            self.finding("signing", self.signing()),
            self.finding("filters", self.filters()),
            self.finding("index", self.index()),
            self.finding("locks", self.locks()),
            self.finding("saved", self.saved()),
        ]);
        let parts = self
            .contents
            .flows
            .iter()
            .flat_map(|flow| flow.remaining_parts());
        for part in parts.filter(|part| part.repo == self.repo.name) {
            findings.push(self.finding(&format!("worktree/{}", part.branch), self.worktree(part)));
        }
        findings
    }

    fn finding(&self, topic: &str, verdict: Verdict) -> Finding {
        Finding::new(format!("repo/{}/{topic}", self.repo.name), verdict)
    }

    /// Checks that the repo has a local or a remote-tracking branch to start work from.
    fn commit(&self) -> Verdict {
        let branches = self.repo.git.refs(&["refs/heads", "refs/remotes"])?;
        if branches.is_empty() {
            return fail(
                "there is no commit yet",
                "make one, if need be with `git commit --allow-empty -m 'Start'`",
            );
        }
        good("has a commit")
    }

    /// Checks that the repo's remote, if it has one, answers without asking for input.
    fn remote(&self) -> Verdict {
        let Some(remote) = self.repo.remote()? else {
            return good("none, so work stays local");
        };
        match self.repo.probe_remote(remote, self.cancel) {
            Ok(()) => good(format!("`{remote}` answers")),
            Err(error) => fail(
                format!("cannot reach `{remote}`: {error}"),
                format!("make `git fetch {remote}` work there without asking for input"),
            ),
        }
    }

    /// Checks that the repo's forge accepts the token. No token is sent while the configuration is
    /// not trusted.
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
        let forge = site.connect(self.host, self.cancel)?;
        let missing = forge.missing_scopes()?;
        if !missing.is_empty() {
            return fail(
                format!(
                    "the token for {} lacks {}",
                    site.root,
                    suggest::quoted(missing)
                ),
                "create a token with the scopes read:user, write:repository and write:issue",
            );
        }
        let user = forge.user()?;
        good(format!("{} knows the token as `{user}`", site.root))
    }

    /// Checks that the configured or recorded base branch exists, or that one can be guessed.
    fn base(&self, is_reachable: bool) -> Verdict {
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
        if !is_reachable {
            return warn(
                "not known until the remote answers",
                format!("fix the remote, or {hint}"),
            );
        }
        match repo.guess_base(self.cancel)? {
            Some(base) => good(format!("`{base}`")),
            None => fail("cannot tell which branch is the base", hint),
        }
    }

    /// Warns if the repo has no checks.
    fn checks(&self) -> Verdict {
        match self.repo.settings.checks.len() {
            0 => warn(
                "none, so every change waits for `orc decide`",
                "set `checks` in orc.toml",
            ),
            number => good(count(number, "check")),
        }
    }

    /// Warns if git has no name and address for the user's commits.
    fn identity(&self) -> Verdict {
        match self.repo.identity()? {
            Some(identity) => good(identity),
            None => warn(
                "git does not know who you are",
                "set `user.name` and `user.email` with `git config --global`",
            ),
        }
    }

    /// Checks that a commit can be signed without input, if `commit.gpgsign` is on.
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

    /// Checks that each filter that the tracked files ask for is configured, and that its program
    /// is installed.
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

    /// Warns of an `index.lock` in any of the repo's checkouts, which would keep a landing out of
    /// it.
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
        warn(format!("locked by {}", held.join(", ")), STALE_LOCK_HINT)
    }

    /// Warns of git's other lock files in the repo, whoever has made them.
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
            STALE_LOCK_HINT,
        )
    }

    /// Checks that git and the store agree about the saved work.
    fn saved(&self) -> Verdict {
        let refs = self.repo.git.refs(&["refs/orc"])?;
        let has_ref = |saved: &Saved| refs.iter().any(|(name, _)| *name == saved.git_ref);
        let (intact, lost): (Vec<&Saved>, Vec<&Saved>) = self
            .contents
            .saved
            .iter()
            .filter(|saved| saved.repo == self.repo.name)
            .partition(|saved| has_ref(saved));
        if !lost.is_empty() {
            return self.lost_refs(&lost);
        }
        let in_git = refs
            .iter()
            .filter(|(name, _)| name.starts_with("refs/orc/saved/"))
            .count();
        if in_git > 0 && !self.has_store() {
            let message = format!(
                "the store is missing, and git holds {} of saved work",
                count(in_git, "ref")
            );
            return warn(message, "`orc restore` lists that work");
        }
        good(format!("{}, none missing", count(intact.len(), "ref")))
    }

    /// Returns whether the workspace has a store, or the repo has one of its own.
    fn has_store(&self) -> bool {
        [self.place.store_dir(), self.repo.own_file("")]
            .iter()
            .any(|folder| folder.join(orc_store::FILE).exists())
    }

    /// Returns the failure for saved work whose refs are gone, with the commands that bring them
    /// back.
    fn lost_refs(&self, lost: &[&Saved]) -> Verdict {
        let ids = suggest::quoted(lost.iter().map(|saved| &saved.id));
        let commands: String = lost
            .iter()
            .map(|saved| format!("\n  git update-ref {} {}", saved.git_ref, saved.commit))
            .collect();
        let root = self.repo.root.display();
        fail(
            format!("the saved work {ids} has lost its ref"),
            format!("before git prunes the commits, run in {root}:{commands}"),
        )
    }

    /// Checks the branch and the worktree of a flow.
    fn worktree(&self, part: &Part) -> Verdict {
        let branch = &part.branch;
        let path = self.place.root.join(&part.worktree);
        let shown = path.display();
        let root = self.repo.root.display();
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
        if self.repo.has_forgotten_worktree(&path)? {
            let hint = format!(
                "run `orc resume {branch}`, which registers it again with its files and runs the flow's open tasks, {give_up}"
            );
            return fail(format!("git has forgotten the worktree {shown}"), hint);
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
