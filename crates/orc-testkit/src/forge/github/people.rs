//! What people, and their CI, do on the fake.

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;

use super::actions::Job;
use super::hosted::{Hosted, Note, Protection, Pull, Review, Thread, branch_tips, next_id};
use super::server::{FakeGithub, TOKEN};
use super::settings::RepoSettings;
use crate::files::{quote, write_executable};
use crate::forge::test_forge::{By, FORK_OWNER, OWNER, PullView, TEAMMATE, TestForge};
use crate::json::text;
use crate::repo::Repo;
use crate::workspace::Workspace;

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
        self.with_repo(repo, |repo| repo.runs.push(run));
    }

    /// Reports a job of Actions, in a new run of its workflow.
    pub fn actions_job(&self, repo: &str, commit: &str, job: Job) {
        self.with_repo(repo, |repo| repo.add_job(commit, job));
    }

    pub fn configure(&self, repo: &str, change: impl FnOnce(&mut RepoSettings)) {
        self.with_repo(repo, |repo| change(&mut repo.settings));
    }

    pub fn is_queued(&self, repo: &str, number: u32) -> bool {
        self.with_repo(repo, |repo| repo.pull(number).queued)
    }

    /// Takes a pull request out of the merge queue, as a failed check there does.
    pub fn dequeue(&self, repo: &str, number: u32) {
        self.with_repo(repo, |repo| repo.pull(number).queued = false);
    }

    /// Requires a check on `main` by a ruleset, which the API of branch protection does not report.
    pub fn require_by_ruleset(&self, repo: &str, check: &str) {
        self.with_repo(repo, |repo| repo.ruleset_checks.push(check.into()));
    }

    /// Calls `act` with a hosted repo, after catching up with any pushes to it.
    fn with_repo<T>(&self, repo: &str, act: impl FnOnce(&mut Hosted) -> T) -> T {
        let mut repos = self.repos();
        let repo = repos.get_mut(repo).expect("a hosted repo");
        repo.sync();
        act(repo)
    }
}

/// Creates a bare repo for `owner`, and adds it as `remote` to the workspace's repo.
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
        self.url().to_owned()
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
        self.repos().insert(repo.into(), Hosted::new(bare));
    }

    fn fork(&self, ws: &Workspace, repo: &str) -> String {
        let fork = add_remote(ws, repo, FORK_OWNER, "fork");
        self.with_repo(repo, |repo| {
            fork.git(&format!("fetch {} main:main", quote(repo.git.path())));
            repo.fork = Some(fork);
        });
        FORK_OWNER.into()
    }

    fn pulls(&self, repo: &str) -> Vec<PullView> {
        self.with_repo(repo, |repo| repo.pulls.iter().map(pull_view).collect())
    }

    fn edit_body(&self, repo: &str, number: u32, body: &str) {
        self.with_repo(repo, |repo| repo.pull(number).body = body.into());
    }

    fn comment(&self, repo: &str, number: u32, by: By, path: &str, line: u32, text: &str) {
        self.with_repo(repo, |repo| {
            let pull = repo.pull(number);
            let note = Note::new(by.login(), text);
            match pull.thread_on(path, line.into()) {
                Some(thread) => thread.notes.push(note),
                None => pull.threads.push(Thread::new(path, line.into(), note)),
            }
        });
    }

    fn resolve(&self, repo: &str, number: u32, path: &str, line: u32) -> bool {
        self.with_repo(repo, |repo| {
            let thread = repo.pull(number).thread_on(path, line.into());
            thread.expect("a thread").resolved = true;
        });
        true
    }

    fn review(&self, repo: &str, number: u32, approve: bool, text: &str) {
        let state = if approve {
            "APPROVED"
        } else {
            "CHANGES_REQUESTED"
        };
        self.with_repo(repo, |repo| {
            repo.pull(number).reviews.push(Review {
                state,
                note: Note::new(By::Writer.login(), text),
            })
        });
    }

    fn comments(&self, repo: &str, number: u32) -> Vec<String> {
        self.with_repo(repo, |repo| {
            let pull = repo.pull(number);
            let notes = pull
                .threads
                .iter()
                .flat_map(|thread| &thread.notes)
                .chain(&pull.comments);
            let notes = notes.chain(pull.reviews.iter().map(|review| &review.note));
            notes
                .map(|note| note.body.clone())
                .filter(|body| !body.is_empty())
                .collect()
        })
    }

    fn set_status(&self, repo: &str, commit: &str, name: &str, state: &str) {
        let status =
            json!({"context": name, "state": state, "description": format!("{name}: {state}")});
        self.with_repo(repo, |repo| repo.set_status(commit, name, status));
    }

    fn statuses(&self, repo: &str, commit: &str) -> BTreeMap<String, String> {
        let statuses = self.with_repo(repo, |repo| repo.statuses.get(commit).cloned());
        let mut states = BTreeMap::new();
        for (name, status) in statuses.unwrap_or_default() {
            states.insert(name, text(&status["state"]).to_owned());
        }
        states
    }

    fn protect(&self, repo: &str, approvals: u32, required_checks: &[&str]) {
        self.with_repo(repo, |repo| {
            let hook = repo.git.path().join("hooks/update");
            write_executable(&hook, PROTECTING_HOOK);
            let checks = required_checks.iter().map(|name| (*name).into()).collect();
            repo.protection = Some(Protection {
                approvals: approvals as usize,
                checks,
            });
        });
    }

    fn merge(&self, repo: &str, number: u32, how: &str) {
        self.with_repo(repo, |repo| repo.merge(number, how))
            .expect("a merge");
    }

    fn close(&self, repo: &str, number: u32) {
        self.with_repo(repo, |repo| repo.pull(number).closed = true);
    }

    fn retarget(&self, repo: &str, number: u32, base: &str) {
        self.with_repo(repo, |repo| repo.pull(number).base = base.into());
    }

    fn update_branch(&self, repo: &str, number: u32, how: &str) {
        let pull = &self.pulls(repo)[number as usize - 1];
        let clone = self.clone_at(repo, &pull.head_branch);
        clone.git(&format!("{how} origin/{}", pull.base));
        clone.git("push --force origin HEAD");
    }

    fn clone_at(&self, repo: &str, branch: &str) -> Repo {
        self.with_repo(repo, |repo| {
            let clone = repo.git.in_new_folder("clone-");
            clone.git(&format!(
                "clone {TEAMMATE} --branch {branch} {} .",
                quote(repo.git.path())
            ));
            clone
        })
    }

    fn branches(&self, repo: &str) -> Vec<String> {
        self.with_repo(repo, |repo| branch_tips(&repo.git).into_keys().collect())
    }

    fn tip(&self, repo: &str, branch: &str) -> String {
        self.with_repo(repo, |repo| branch_tips(&repo.git).remove(branch))
            .expect("a branch")
    }

    fn commit_on(&self, repo: &str, branch: &str, path: &str, content: &str) -> String {
        self.with_repo(repo, |repo| repo.git.commit_on(branch, path, content))
    }
}

fn pull_view(pull: &Pull) -> PullView {
    let state = if pull.merged_as.is_some() {
        "merged"
    } else if pull.closed {
        "closed"
    } else {
        "open"
    };
    PullView {
        number: pull.number,
        title: pull.title.clone(),
        body: pull.body.clone(),
        head_branch: pull.branch.clone(),
        head: pull.head.clone(),
        base: pull.base.clone(),
        state,
        draft: pull.draft,
    }
}
