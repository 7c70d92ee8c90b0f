//! One hosted repo: what git knows of it, and what GitHub keeps beside that.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;

use super::actions::{Job, Run};
use super::settings::RepoSettings;
use crate::files::quote;
use crate::forge::test_forge::{By, OWNER};
use crate::repo::Repo;

pub struct Hosted {
    pub git: Repo,
    pub fork: Option<Repo>,
    pub pulls: Vec<Pull>,
    /// The commit statuses, by commit and then by name.
    pub statuses: BTreeMap<String, BTreeMap<String, Value>>,
    /// The check runs of all apps.
    pub runs: Vec<Value>,
    pub workflow_runs: Vec<Run>,
    pub settings: RepoSettings,
    pub protection: Option<Protection>,
    /// The checks that rulesets require on `main`.
    pub ruleset_checks: Vec<String>,
}

pub struct Protection {
    pub approvals: usize,
    pub checks: Vec<String>,
}

#[derive(Default)]
pub struct Pull {
    pub number: u32,
    pub title: String,
    pub body: String,
    pub draft: bool,
    pub owner: String,
    pub branch: String,
    pub head: String,
    pub base: String,
    pub base_tip: String,
    pub closed: bool,
    pub queued: bool,
    pub merged_as: Option<String>,
    /// This is `None` after a push to the head or the base, until a client has asked for it.
    pub mergeable: Option<bool>,
    pub threads: Vec<Thread>,
    pub reviews: Vec<Review>,
    pub comments: Vec<Note>,
}

pub struct Review {
    /// `APPROVED`, `CHANGES_REQUESTED` or `COMMENTED`.
    pub state: &'static str,
    pub note: Note,
}

pub struct Thread {
    pub path: String,
    pub line: u64,
    pub resolved: bool,
    pub notes: Vec<Note>,
}

impl Thread {
    /// Returns an unresolved thread that starts with `note`.
    pub fn new(path: &str, line: u64, note: Note) -> Self {
        Self {
            path: path.into(),
            line,
            resolved: false,
            notes: vec![note],
        }
    }
}

pub struct Note {
    pub id: u64,
    pub author: &'static str,
    pub body: String,
}

impl Note {
    pub fn new(author: &'static str, body: &str) -> Self {
        Self {
            id: next_id(),
            author,
            body: body.into(),
        }
    }
}

/// Returns a new id. Like GitHub's ids, it does not fit in 32 bits.
pub fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1 << 32);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Returns the commit of each branch, by name.
pub fn branch_tips(git: &Repo) -> BTreeMap<String, String> {
    let listed = git.git("for-each-ref '--format=%(refname:lstrip=2) %(objectname)' refs/heads");
    listed
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(name, tip)| (name.into(), tip.into()))
        .collect()
}

impl Pull {
    /// Returns the last verdict of the writer, who is the only reviewer whose verdict counts.
    pub fn verdict(&self) -> Option<&'static str> {
        let last = self.reviews.iter().rfind(|review| {
            review.state != "COMMENTED" && review.note.author == By::Writer.login()
        })?;
        Some(last.state)
    }

    pub fn thread_on(&mut self, path: &str, line: u64) -> Option<&mut Thread> {
        self.threads
            .iter_mut()
            .find(|thread| thread.path == path && thread.line == line)
    }

    fn mark_merged(&mut self, commit: &str) {
        self.closed = true;
        self.queued = false;
        self.merged_as = Some(commit.into());
        self.mergeable = None;
    }
}

impl Hosted {
    pub fn new(git: Repo) -> Self {
        Self {
            git,
            fork: None,
            pulls: vec![],
            statuses: BTreeMap::new(),
            runs: vec![],
            workflow_runs: vec![],
            settings: RepoSettings::default(),
            protection: None,
            ruleset_checks: vec![],
        }
    }

    pub fn pull(&mut self, number: u32) -> &mut Pull {
        &mut self.pulls[number as usize - 1]
    }

    /// Updates the open pull requests after pushes, which go straight to the bare repos.
    pub fn sync(&mut self) {
        if self.pulls.iter().all(|pull| pull.closed) {
            return;
        }
        let own_tips = branch_tips(&self.git);
        let fork_tips = self.fork.as_ref().map(branch_tips).unwrap_or_default();
        let mut pushed_for_main = Vec::new();
        for pull in self.pulls.iter_mut().filter(|pull| !pull.closed) {
            let (source, source_tips) = match &self.fork {
                Some(fork) if pull.owner != OWNER => (fork, &fork_tips),
                _ => (&self.git, &own_tips),
            };
            let (Some(head), Some(base)) =
                (source_tips.get(&pull.branch), own_tips.get(&pull.base))
            else {
                pull.closed = true;
                continue;
            };
            if *head == pull.head && *base == pull.base_tip {
                continue;
            }
            if *head != pull.head {
                let refspec = format!("+refs/heads/{}:refs/pull/{}/head", pull.branch, pull.number);
                let fetch = format!(
                    "fetch --no-tags {} {}",
                    quote(source.path()),
                    quote(refspec)
                );
                self.git.git(&fetch);
                pull.queued = false;
                if pull.base == "main" {
                    pushed_for_main.push(head.clone());
                }
            } else if self.git.contains(base, head) {
                pull.mark_merged(head);
            }
            pull.head = head.clone();
            pull.base_tip = base.clone();
            pull.mergeable = None;
        }
        if let Some(name) = self.settings.job_on_push {
            for head in pushed_for_main {
                self.add_job(&head, Job::new(name, "success"));
            }
        }
    }

    pub fn add_job(&mut self, commit: &str, job: Job) {
        let run = Run::new(next_id(), commit, job);
        self.runs.extend(run.check_run_json());
        self.workflow_runs.push(run);
    }

    pub fn has_merge_queue(&self, pull: &Pull) -> bool {
        self.settings.has_merge_queue && pull.base == "main"
    }

    fn is_behind(&self, pull: &Pull) -> bool {
        self.settings.requires_up_to_date
            && pull.base == "main"
            && !self.git.contains(&pull.head, &pull.base_tip)
    }

    /// Returns GitHub's `mergeStateStatus`.
    pub fn merge_state(&self, pull: &Pull) -> &'static str {
        let mut runs = self.runs.iter().filter(|run| run["head_sha"] == pull.head);
        if self.is_behind(pull) {
            "BEHIND"
        } else if self.refusal(pull).is_some() {
            "BLOCKED"
        } else if runs.any(|run| run["conclusion"] != "success") {
            "UNSTABLE"
        } else {
            "CLEAN"
        }
    }

    /// Sets a commit status, and replaces any earlier one with that name.
    pub fn set_status(&mut self, commit: &str, name: &str, status: Value) {
        let statuses = self.statuses.entry(commit.into()).or_default();
        statuses.insert(name.into(), status);
    }

    /// Returns GitHub's `reviewDecision`, which is `None` if the base requires no approval.
    pub fn decision(&self, pull: &Pull) -> Option<&'static str> {
        let required = self.protection.as_ref()?.approvals;
        if pull.base != "main" || required == 0 {
            return None;
        }
        match pull.verdict() {
            // There is only one reviewer, so a second approval never comes.
            Some("APPROVED") if required > 1 => Some("REVIEW_REQUIRED"),
            Some(verdict) => Some(verdict),
            None => Some("REVIEW_REQUIRED"),
        }
    }

    /// Returns whether the pull request was known to be mergeable. If that was unknown, it is
    /// computed for the next request, as on GitHub.
    pub fn mergeable(&mut self, number: u32) -> Option<bool> {
        let pull = &self.pulls[number as usize - 1];
        let known = pull.mergeable;
        if known.is_none() && !pull.closed {
            self.pull(number).mergeable = Some(self.create_merge_commit(pull, "merge").is_some());
        }
        known
    }

    /// Returns why the pull request may not be merged or queued now.
    pub fn refusal(&self, pull: &Pull) -> Option<String> {
        if pull.closed {
            return Some("Pull Request is not mergeable".into());
        }
        if pull.draft {
            return Some("Pull Request is still a draft".into());
        }
        let approvals = usize::from(pull.verdict() == Some("APPROVED"));
        let fails_ruleset = pull.base == "main" && approvals < self.settings.ruleset_approvals;
        let decision = self.decision(pull);
        if fails_ruleset || decision.is_some_and(|decision| decision != "APPROVED") {
            return Some(
                "At least 1 approving review is required by reviewers with write access.".into(),
            );
        }
        if self.is_behind(pull) {
            return Some("Head branch is not up to date with the base branch.".into());
        }
        let name = self.missing_check(pull)?;
        Some(format!("Required status check \"{name}\" is expected."))
    }

    /// Merges a pull request. Returns the base's new tip, or the reason for a 405.
    pub fn merge(&mut self, number: u32, how: &str) -> Result<String, String> {
        let pull = &self.pulls[number as usize - 1];
        if let Some(reason) = self.refusal(pull) {
            return Err(reason);
        }
        let tip = self
            .create_merge_commit(pull, how)
            .ok_or("Pull Request is not mergeable")?;
        let base_ref = quote(format!("refs/heads/{}", pull.base));
        self.git
            .git(&format!("update-ref {base_ref} {tip} {}", pull.base_tip));
        self.pull(number).mark_merged(&tip);
        Ok(tip)
    }

    /// Returns the first required check that has not passed on the pull request's head.
    fn missing_check(&self, pull: &Pull) -> Option<&String> {
        if pull.base != "main" {
            return None;
        }
        let protection_checks = match &self.protection {
            Some(protection) => protection.checks.as_slice(),
            None => &[],
        };
        let mut required = protection_checks.iter().chain(&self.ruleset_checks);
        required.find(|name| !self.passed(&pull.head, name))
    }

    fn passed(&self, commit: &str, name: &str) -> bool {
        let status = self.statuses.get(commit).and_then(|all| all.get(name));
        let run = self
            .runs
            .iter()
            .rev()
            .find(|run| run["head_sha"] == commit && run["name"] == name);
        status.is_some_and(|status| status["state"] == "success")
            || run.is_some_and(|run| {
                matches!(
                    run["conclusion"].as_str(),
                    Some("success" | "neutral" | "skipped")
                )
            })
    }

    /// Returns the commit that merging would put on the base, or `None` on a conflict. It uses a
    /// worktree, since an older git cannot merge without one.
    fn create_merge_commit(&self, pull: &Pull, how: &str) -> Option<String> {
        let Pull {
            number,
            head,
            base_tip,
            ..
        } = pull;
        let merged = quote(format!(
            "Merge pull request #{number} from {}/{}",
            pull.owner, pull.branch
        ));
        let squashed = quote(format!("{} (#{number})", pull.title));
        let steps = match how {
            "squash" => vec![
                format!("merge --squash {head}"),
                format!("commit --allow-empty -m {squashed}"),
            ],
            "rebase" => vec![format!("rebase --force-rebase {base_tip} {head}")],
            _ => vec![format!("merge --no-ff -m {merged} {head}")],
        };
        let tree = self.git.add_worktree(&format!("--detach {base_tip}"));
        let tip = run_as_github(&tree, &steps);
        self.git
            .git(&format!("worktree remove --force {}", quote(tree.path())));
        tip
    }

    /// Returns whether the new side of the pull request's diff shows that line.
    pub fn diff_shows_line(&self, pull: &Pull, path: &str, line: u64) -> bool {
        let diff = self.git.git(&format!(
            "diff {}...{} -- {}",
            pull.base_tip,
            pull.head,
            quote(path)
        ));
        let mut ranges = diff
            .lines()
            .filter_map(|hunk| hunk.strip_prefix("@@ ")?.split(' ').nth(1));
        ranges.any(|range| {
            let (start, length) = range.split_once(',').unwrap_or((range, "1"));
            let [start, length] = [start, length].map(|number| number.parse::<u64>().unwrap());
            (start..start + length).contains(&line)
        })
    }
}

/// Runs git commands in `tree`. Returns its new `HEAD`, or `None` as soon as a command fails.
fn run_as_github(tree: &Repo, commands: &[String]) -> Option<String> {
    for command in commands {
        // With another committer, a rebased commit is a new one even within the same second.
        let output = tree.try_git(&format!("-c committer.name=GitHub {command}"));
        if output.code() != Some(0) {
            return None;
        }
    }
    Some(tree.tip("HEAD"))
}
