//! Tries the candidates of a repo's projects in turn, and chooses the best of each.

use orc_ecosystem::{Candidate, Project};
use orc_model::error::Result;
use orc_model::suggest;
use orc_model::text::count;
use orc_sys::clock::Instant;

use super::attempt::{Attempt, Grade, Prover};
use super::settings::without_repeats;

/// At most this many candidates of a project are tried until one works.
const MAX_ATTEMPTS: usize = 8;

/// At most this many more are tried for the files of tests that it leaves out.
const MAX_ATTEMPTS_FOR_MORE_TESTS: usize = 2;

pub(super) struct Search<'a> {
    pub prover: Prover<'a>,
    /// No further candidate is tried after this time.
    pub deadline: Instant,
    /// Tells the user what is being tried.
    pub notice: &'a dyn Fn(&str),
}

pub(super) struct Choice {
    pub attempt: Attempt,
    /// The subfolders for whose project no candidate works, each with the reason.
    pub unchecked_folders: Vec<(String, String)>,
}

impl Search<'_> {
    /// Chooses a candidate for each of `projects`, which is not empty, and proves them together.
    ///
    /// A project in a subfolder that cannot be checked is left out if another project can be, so
    /// that it does not stop all work in the repo.
    pub fn choose(&self, projects: &[Project]) -> Result<Choice> {
        let mut tried = Vec::new();
        let mut untried = Vec::new();
        for project in projects {
            if tried.is_empty() || self.has_time() {
                tried.push((project, self.best_attempt(project)?));
            } else {
                untried.push(project.candidates[0].clone());
            }
        }

        let works = |attempt: &Attempt| attempt.grade() > Grade::Fails;
        let has_working_project = tried.iter().any(|(_, attempt)| works(attempt));
        let mut unchecked_folders = Vec::new();
        let mut kept = Vec::new();
        for (project, attempt) in tried {
            if has_working_project && !works(&attempt) && !project.folder.is_empty() {
                unchecked_folders.push((project.folder.clone(), attempt.shortcoming()));
            } else {
                kept.push(attempt);
            }
        }

        let attempt = if kept.len() == 1 && untried.is_empty() {
            kept.remove(0)
        } else {
            (self.notice)("trying the checks of all its projects together");
            let chosen = kept.iter().flat_map(|one| one.candidates.clone());
            let mut joint = self.prover.attempt(chosen.chain(untried).collect())?;
            for one in kept {
                joint.dropped_checks.extend(one.dropped_checks);
            }
            joint
        };
        Ok(Choice {
            attempt,
            unchecked_folders,
        })
    }

    fn has_time(&self) -> bool {
        Instant::now() < self.deadline
    }

    fn try_candidate(&self, candidate: &Candidate) -> Result<Attempt> {
        let mut text = format!("trying {}", suggest::quoted(&candidate.tests));
        if let Some(setup) = &candidate.setup {
            text += &format!(" after `{setup}`");
        }
        (self.notice)(&text);
        self.prover.attempt(vec![candidate.clone()])
    }

    /// Returns the first attempt that works, or else the one that came closest.
    ///
    /// The first candidate is tried even if it lacks a program, so that there is a cause to report.
    fn best_attempt(&self, project: &Project) -> Result<Attempt> {
        let mut remaining: Vec<&Candidate> = project.candidates[1..].iter().collect();
        remaining.retain(|candidate| candidate.missing_programs.is_empty());
        let mut latest = self.try_candidate(&project.candidates[0])?;
        let mut best = latest.clone();
        for _ in 1..MAX_ATTEMPTS {
            let grade = latest.grade();
            if grade >= Grade::NothingToProve {
                break;
            }
            // With the same `setup`, another command could do better only by running fewer tests.
            if latest.has_setup_failed() || grade == Grade::PartlyInstalled {
                remaining.retain(|candidate| candidate.setup != latest.settings.setup);
            }
            if remaining.is_empty() {
                break;
            }
            if !self.has_time() {
                (self.notice)("there is no time left to try other commands");
                break;
            }
            (self.notice)(&latest.shortcoming());
            latest = self.try_candidate(remaining.remove(next_index(&latest, &remaining)))?;
            if rank(&latest) > rank(&best) {
                best = latest.clone();
            }
        }
        if best.grade() >= Grade::HasKnownFailures {
            best = self.add_tests_not_run(project, best, &remaining)?;
        }
        Ok(best)
    }

    /// Looks among the `remaining` candidates for one that runs the files of tests which `best`
    /// leaves out. It replaces `best` if it runs all that `best` does, and is added to it otherwise.
    fn add_tests_not_run(
        &self,
        project: &Project,
        mut best: Attempt,
        remaining: &[&Candidate],
    ) -> Result<Attempt> {
        let setup = best.settings.setup.clone();
        let others = remaining.iter().filter(|other| other.setup == setup);
        for candidate in others.take(MAX_ATTEMPTS_FOR_MORE_TESTS) {
            let left_out = files_not_run(project, &best);
            if left_out.is_empty() || !self.has_time() {
                break;
            }
            (self.notice)(&format!(
                "that leaves out {} of tests",
                count(left_out.len(), "file")
            ));
            let other = self.try_candidate(candidate)?;
            let left_out_by_other = files_not_run(project, &other);
            let runs_more = other.grade() >= Grade::PartlyInstalled
                && other.tests_passed() > 0
                && left_out.iter().any(|it| !left_out_by_other.contains(it));
            if !runs_more {
                continue;
            }
            if left_out_by_other.iter().all(|it| left_out.contains(it)) {
                best = other;
                continue;
            }
            let mut both = best.candidates[0].clone();
            both.tests = without_repeats(both.tests.iter().chain(&candidate.tests));
            let mut joint = self.try_candidate(&both)?;
            if joint.grade() >= Grade::PartlyInstalled {
                joint.dropped_checks.append(&mut best.dropped_checks);
                best = joint;
            }
        }
        Ok(best)
    }
}

/// Returns the index of the candidate to try after `latest`. That is the next one, unless a package
/// was missing, which only another `setup` can install.
fn next_index(latest: &Attempt, remaining: &[&Candidate]) -> usize {
    if !latest.lacks_dependency() {
        return 0;
    }
    let mut candidates = remaining.iter();
    let other_setup = candidates.position(|it| it.setup != latest.settings.setup);
    other_setup.unwrap_or(0)
}

fn rank(attempt: &Attempt) -> (Grade, usize) {
    (attempt.grade(), attempt.tests_passed())
}

fn files_not_run(project: &Project, attempt: &Attempt) -> Vec<String> {
    let prefix = format!("{}/", project.folder);
    let mut files = attempt.best_proof().files_not_run.clone();
    files.retain(|file| project.folder.is_empty() || file.starts_with(&prefix));
    files
}
