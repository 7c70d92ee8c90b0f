//! What people, and their CI, do on the fake.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::hosted::{Hosted, Note, Protection, Thread, next_id, tips};
use super::{FakeGithub, TOKEN, lock, text};
use crate::forge::{By, FORK_OWNER, OWNER, PullView, TEAMMATE, TestForge};
use crate::repo::{quote, write};
use crate::{Repo, Workspace};

const PROTECTING_HOOK: &str = r#"#!/bin/sh
[ "$1" != refs/heads/main ] && exit
echo "error: GH006: Protected branch update failed for $1. Changes must be made through a pull request." >&2
exit 1
"#;

impl FakeGithub {
    /// Reports a CI job, which is still running if it has no `conclusion`.
    pub fn check_run(
        &self,
        repo: &str,
        commit: &str,
        name: &str,
        conclusion: Option<&str>,
        summary: &str,
    ) {
        let run = json!({
            "id": next_id(),
            "head_sha": commit,
            "name": name,
            "status": if conclusion.is_some() { "completed" } else { "in_progress" },
            "conclusion": conclusion,
            "output": {"summary": summary},
        });
        self.with(repo, |repo| repo.runs.push(run));
    }

    /// Requires a check on `main` by a ruleset, which branch protection does not tell of.
    pub fn require_by_ruleset(&self, repo: &str, check: &str) {
        self.with(repo, |repo| repo.ruled.push(check.into()));
    }

    fn with<T>(&self, repo: &str, act: impl FnOnce(&mut Hosted) -> T) -> T {
        let mut repos = lock(&self.shared.repos);
        let repo = repos.get_mut(repo).expect("a hosted repo");
        repo.sync();
        act(repo)
    }
}

fn add_remote(ws: &Workspace, repo: &str, owner: &str, remote: &str) -> Repo {
    let path = ws.scratch().join(format!("{owner}/{repo}.git"));
    fs::create_dir_all(&path).unwrap();
    let bare = ws.repo_at(&path);
    bare.git("init --bare --initial-branch main");
    ws.repo(repo)
        .git(&format!("remote add {remote} {}", quote(path)));
    bare
}

impl TestForge for FakeGithub {
    fn kind(&self) -> &str {
        "github"
    }

    fn root(&self) -> String {
        self.shared.root.clone()
    }

    fn token(&self) -> String {
        TOKEN.into()
    }

    fn host(&self, ws: &Workspace, repo: &str) {
        let bare = add_remote(ws, repo, OWNER, "origin");
        bare.git("config receive.hideRefs refs/pull");
        ws.repo(repo).git("push --set-upstream origin main");
        ws.repo(repo).git("remote set-head origin main");
        ws.env("GH_TOKEN", TOKEN).config(&format!(
            "[repos.{repo:?}]\nforge = 'github'\nforge_url = '{}'",
            self.root()
        ));
        lock(&self.shared.repos).insert(repo.into(), Hosted::new(bare));
    }

    fn fork(&self, ws: &Workspace, repo: &str) -> String {
        let fork = add_remote(ws, repo, FORK_OWNER, "fork");
        self.with(repo, |repo| {
            fork.git(&format!("fetch {} main:main", quote(repo.git.path())));
            repo.fork = Some(fork);
        });
        FORK_OWNER.into()
    }

    fn pulls(&self, repo: &str) -> Vec<PullView> {
        self.with(repo, |repo| {
            Vec::from_iter(repo.pulls.iter().map(|pull| PullView {
                number: pull.number,
                title: pull.title.clone(),
                body: pull.body.clone(),
                head_branch: pull.branch.clone(),
                head: pull.head.clone(),
                base: pull.base.clone(),
                state: match (&pull.merged_as, pull.closed) {
                    (Some(_), _) => "merged",
                    (None, true) => "closed",
                    (None, false) => "open",
                },
                draft: pull.draft,
            }))
        })
    }

    fn edit_body(&self, repo: &str, number: u32, body: &str) {
        self.with(repo, |repo| repo.pull(number).body = body.into());
    }

    fn comment(&self, repo: &str, number: u32, by: By, path: &str, line: u32, text: &str) {
        self.with(repo, |repo| {
            let (threads, note, line) = (
                &mut repo.pull(number).threads,
                Note::new(by.login(), text),
                line.into(),
            );
            match threads
                .iter_mut()
                .find(|thread| thread.path == path && thread.line == line)
            {
                Some(thread) => thread.notes.push(note),
                None => threads.push(Thread {
                    path: path.into(),
                    line,
                    resolved: false,
                    notes: vec![note],
                }),
            }
        });
    }

    fn resolve(&self, repo: &str, number: u32, path: &str, line: u32) -> bool {
        self.with(repo, |repo| {
            let mut threads = repo.pull(number).threads.iter_mut();
            threads
                .find(|thread| thread.path == path && thread.line == u64::from(line))
                .expect("a thread")
                .resolved = true;
        });
        true
    }

    fn review(&self, repo: &str, number: u32, approve: bool, text: &str) {
        let state = if approve {
            "APPROVED"
        } else {
            "CHANGES_REQUESTED"
        };
        self.with(repo, |repo| {
            repo.pull(number)
                .reviews
                .push((state, Note::new(By::Writer.login(), text)))
        });
    }

    fn comments(&self, repo: &str, number: u32) -> Vec<String> {
        self.with(repo, |repo| {
            let pull = repo.pull(number);
            let notes = pull
                .threads
                .iter()
                .flat_map(|thread| &thread.notes)
                .chain(&pull.comments);
            let notes = notes.chain(pull.reviews.iter().map(|(_, note)| note));
            notes
                .map(|note| note.body.clone())
                .filter(|body| !body.is_empty())
                .collect()
        })
    }

    fn set_status(&self, repo: &str, commit: &str, name: &str, state: &str) {
        let status =
            json!({"context": name, "state": state, "description": format!("{name}: {state}")});
        self.with(repo, |repo| {
            repo.statuses
                .entry(commit.into())
                .or_default()
                .insert(name.into(), status)
        });
    }

    fn statuses(&self, repo: &str, commit: &str) -> BTreeMap<String, String> {
        self.with(repo, |repo| {
            let all = repo.statuses.get(commit).into_iter().flatten();
            all.map(|(name, status)| (name.clone(), text(&status["state"]).into()))
                .collect()
        })
    }

    fn protect(&self, repo: &str, approvals: u32, required_checks: &[&str]) {
        self.with(repo, |repo| {
            let hook = repo.git.path().join("hooks/update");
            write(&hook, PROTECTING_HOOK);
            fs::set_permissions(hook, fs::Permissions::from_mode(0o755)).unwrap();
            let checks = required_checks.iter().map(|name| (*name).into()).collect();
            repo.protection = Some(Protection {
                approvals: approvals as usize,
                checks,
            });
        });
    }

    fn merge(&self, repo: &str, number: u32, how: &str) {
        self.with(repo, |repo| repo.merge(number, how))
            .expect("a merge");
    }

    fn close(&self, repo: &str, number: u32) {
        self.with(repo, |repo| repo.pull(number).closed = true);
    }

    fn retarget(&self, repo: &str, number: u32, base: &str) {
        self.with(repo, |repo| repo.pull(number).base = base.into());
    }

    fn update_branch(&self, repo: &str, number: u32, how: &str) {
        let pull = &self.pulls(repo)[number as usize - 1];
        let clone = self.clone_at(repo, &pull.head_branch);
        clone.git(&format!("{how} origin/{}", pull.base));
        clone.git("push --force origin HEAD");
    }

    fn clone_at(&self, repo: &str, branch: &str) -> Repo {
        self.with(repo, |repo| {
            let clone = repo.git.beside();
            clone.git(&format!(
                "clone {TEAMMATE} --branch {branch} {} .",
                quote(repo.git.path())
            ));
            clone
        })
    }

    fn branches(&self, repo: &str) -> Vec<String> {
        self.with(repo, |repo| tips(&repo.git).into_keys().collect())
    }

    fn tip(&self, repo: &str, branch: &str) -> String {
        self.with(repo, |repo| tips(&repo.git).remove(branch))
            .expect("a branch")
    }

    fn commit_on(&self, repo: &str, branch: &str, path: &str, content: &str) -> String {
        self.with(repo, |repo| repo.git.commit_on(branch, path, content))
    }
}
