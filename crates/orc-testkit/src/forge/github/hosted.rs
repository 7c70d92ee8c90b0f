//! One hosted repo: what git knows of it, and what GitHub keeps beside that.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;

use crate::Repo;
use crate::forge::{By, OWNER};
use crate::repo::quote;

pub struct Hosted {
    pub git: Repo,
    pub fork: Option<Repo>,
    pub pulls: Vec<Pull>,
    /// By commit, then by name.
    pub statuses: BTreeMap<String, BTreeMap<String, Value>>,
    pub runs: Vec<Value>,
    pub protection: Option<Protection>,
    /// The checks that rulesets require on `main`.
    pub ruled: Vec<String>,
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
    pub merged_as: Option<String>,
    /// Unknown from a push to either side until someone has asked.
    pub mergeable: Option<bool>,
    pub threads: Vec<Thread>,
    pub reviews: Vec<(&'static str, Note)>,
    pub comments: Vec<Note>,
}

pub struct Thread {
    pub path: String,
    pub line: u64,
    pub resolved: bool,
    pub notes: Vec<Note>,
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

/// Past 32 bits, as GitHub's are.
pub fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1 << 32);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub fn tips(git: &Repo) -> BTreeMap<String, String> {
    let listed = git.git("for-each-ref '--format=%(refname:lstrip=2) %(objectname)' refs/heads");
    listed
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(name, tip)| (name.into(), tip.into()))
        .collect()
}

impl Pull {
    /// The last verdict of the one reviewer whose word counts.
    pub fn verdict(&self) -> Option<&'static str> {
        let counts = |(state, note): &&(&str, Note)| {
            *state != "COMMENTED" && note.author == By::Writer.login()
        };
        self.reviews
            .iter()
            .rev()
            .find(counts)
            .map(|(state, _)| *state)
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
            protection: None,
            ruled: vec![],
        }
    }

    pub fn pull(&mut self, number: u32) -> &mut Pull {
        &mut self.pulls[number as usize - 1]
    }

    /// Catches up with pushes, which go straight to the bare repos.
    pub fn sync(&mut self) {
        if self.pulls.iter().all(|pull| pull.closed) {
            return;
        }
        let (own, forked) = (
            tips(&self.git),
            self.fork.as_ref().map(tips).unwrap_or_default(),
        );
        for pull in self.pulls.iter_mut().filter(|pull| !pull.closed) {
            let (source, heads) = self
                .fork
                .as_ref()
                .filter(|_| pull.owner != OWNER)
                .map_or((&self.git, &own), |fork| (fork, &forked));
            let (Some(head), Some(base)) = (heads.get(&pull.branch), own.get(&pull.base)) else {
                pull.closed = true;
                continue;
            };
            if *head != pull.head {
                let refspec = format!("+refs/heads/{}:refs/pull/{}/head", pull.branch, pull.number);
                self.git.git(&format!(
                    "fetch --no-tags {} {}",
                    quote(source.path()),
                    quote(refspec)
                ));
            } else if *base == pull.base_tip {
                continue;
            } else if self.git.contains(base, head) {
                (pull.closed, pull.merged_as) = (true, Some(head.clone()));
            }
            (pull.head, pull.base_tip, pull.mergeable) = (head.clone(), base.clone(), None);
        }
    }

    /// GitHub's `reviewDecision`.
    pub fn decision(&self, pull: &Pull) -> Option<&'static str> {
        let needed = self
            .protection
            .as_ref()
            .filter(|rule| pull.base == "main" && rule.approvals > 0)?
            .approvals;
        Some(
            pull.verdict()
                .filter(|verdict| *verdict != "APPROVED" || needed == 1)
                .unwrap_or("REVIEW_REQUIRED"),
        )
    }

    /// Says what was known before, and works it out for the next to ask.
    pub fn mergeable(&mut self, number: u32) -> Option<bool> {
        let pull = &self.pulls[number as usize - 1];
        let known = pull.mergeable;
        if known.is_none() && !pull.closed {
            self.pull(number).mergeable = Some(self.combine(pull, "merge").is_some());
        }
        known
    }

    /// The base's new tip, or the reason for a 405.
    pub fn merge(&mut self, number: u32, how: &str) -> Result<String, String> {
        let pull = &self.pulls[number as usize - 1];
        if pull.closed {
            return Err("Pull Request is not mergeable".into());
        }
        if pull.draft {
            return Err("Pull Request is still a draft".into());
        }
        if self
            .decision(pull)
            .is_some_and(|decision| decision != "APPROVED")
        {
            return Err(
                "At least 1 approving review is required by reviewers with write access.".into(),
            );
        }
        let mut required = self
            .protection
            .iter()
            .flat_map(|rule| &rule.checks)
            .chain(&self.ruled);
        if let Some(name) =
            required.find(|name| pull.base == "main" && !self.passed(&pull.head, name))
        {
            return Err(format!("Required status check \"{name}\" is expected."));
        }
        let tip = self
            .combine(pull, how)
            .ok_or("Pull Request is not mergeable")?;
        self.git.git(&format!(
            "update-ref {} {tip} {}",
            quote(format!("refs/heads/{}", pull.base)),
            pull.base_tip
        ));
        let pull = self.pull(number);
        (pull.closed, pull.merged_as, pull.mergeable) = (true, Some(tip.clone()), None);
        Ok(tip)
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

    /// In a worktree, since an older git cannot merge without one. `None` on a conflict.
    fn combine(&self, pull: &Pull, how: &str) -> Option<String> {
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
        // With another committer, a rebased commit is a new one even within the same second.
        let done = steps.iter().all(|step| {
            tree.try_git(&format!("-c committer.name=GitHub {step}"))
                .code()
                == Some(0)
        });
        let tip = done.then(|| tree.tip("HEAD"));
        self.git
            .git(&format!("worktree remove --force {}", quote(tree.path())));
        tip
    }

    /// Whether the new side of the diff shows that line.
    pub fn shows(&self, pull: &Pull, path: &str, line: u64) -> bool {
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
