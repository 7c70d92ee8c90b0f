//! Carries out an order with the same trees, sandbox, agents and checks as on the user's machine.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use orc_model::config::Period;
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::records::CheckResult;
use orc_model::test_results::TestSelection;
use orc_sys::files;
use orc_sys::process::{Cancel, Stream};
use orc_sys::progress::{Progress, Watch};

use super::outbox::Outbox;
use super::pruning::UNSAVED;
use super::saved_work::SavedWork;
use crate::agent::{Agent, AgentExit, AgentHost, AgentJob};
use crate::checks::{CheckSet, Subject, Trees};
use crate::machine::Machine;
use crate::runner::order::{AttemptOrder, Attempted, Checked, Commits, Order, Outcome, TREE};
use crate::tree::{Purpose, Slot, TreeSpec};
use crate::{checks, tree};

/// How long a `bd` call waits for orc. Agents give up on a command after about two minutes, and
/// would then not learn why it failed.
const LONGEST_BD_CALL: Duration = Duration::from_secs(90);

/// Runs the attempt or the checks that `order` asks for, and puts their output into `outbox`. It
/// first trims the node's pool to its size limit.
pub fn carry_out(
    machine: &Arc<Machine>,
    order: Order,
    outbox: &Outbox,
    cancel: &Cancel,
) -> Result<Outcome> {
    // A slot that cannot be removed costs only disk space.
    let _ = tree::trim(machine, tree::TrimOptions::default());
    let forward_output = |progress: Progress| {
        if let Progress::Output { line, .. } = progress {
            outbox.push(Stream::Stdout, line.as_bytes());
        }
    };
    let watch_checks = Watch::new(cancel, &forward_output);
    match order {
        Order::Attempt(order) => {
            let attempted = run_attempt(machine, *order, outbox, Watch::new(cancel, &|_| {}))?;
            Ok(Outcome::Attempt(Box::new(attempted)))
        }
        Order::Checks {
            base,
            trees,
            before,
            tests,
        } => {
            let subject = Subject {
                checks: base.map_or(CheckSet::Across, CheckSet::Repo),
                trees: resolve_repos(machine, &trees)?,
                before: resolve_repos(machine, &before)?,
                tests,
                is_handed_over: false,
            };
            let mut results = Vec::new();
            for result in checks::run_here(machine, &subject, watch_checks)? {
                results.push(with_log(machine, result)?);
            }
            Ok(Outcome::Checks(results))
        }
        Order::Trial {
            base,
            trees,
            before,
            is_handed_over,
            spoiled,
        } => {
            let subject = Subject {
                checks: CheckSet::Repo(base),
                trees: resolve_repos(machine, &trees)?,
                before: resolve_repos(machine, &before)?,
                tests: TestSelection::All,
                is_handed_over,
            };
            let trial = checks::run_trial(
                machine,
                &subject,
                spoiled.as_ref(),
                checks::TrialCaches::Empty,
                watch_checks,
            )?;
            let trial = trial.convert(|result| with_log(machine, result))?;
            Ok(Outcome::Trial(Box::new(trial)))
        }
    }
}

fn resolve_repos<'a>(machine: &'a Machine, commits: &Commits) -> Result<Trees<'a>> {
    commits
        .iter()
        .map(|(name, commit)| Ok((machine.repo(name)?, commit.clone())))
        .collect()
}

/// Moves a check's log from the node's disk into its result.
fn with_log(machine: &Machine, mut result: CheckResult) -> Result<Checked> {
    let log = machine.records_dir().join(&result.log);
    let output = files::read(&log)?.unwrap_or_default();
    if log.is_file() {
        files::remove(&log)?;
    }
    Ok(Checked {
        output: String::from_utf8_lossy(&output).into_owned(),
        report: std::mem::take(&mut result.report),
        result,
    })
}

/// Checks the order's commits out in a slot, runs the worker there, and saves its work in the
/// mirror. The path of the tree is filled into the prompt here, since only the node knows it.
fn run_attempt(
    machine: &Arc<Machine>,
    mut order: AttemptOrder,
    outbox: &Outbox,
    watch: Watch,
) -> Result<Attempted> {
    let agent = match &order.exec {
        Some(command) => Agent::shell(command),
        None => Agent::installed(
            &machine.config,
            machine.host(),
            machine.root(),
            &order.agent,
        )?,
    };
    let (_, base) = &order.base;
    let slot = Slot::take_near(machine, machine.repo(&order.repo)?, Purpose::Work, base)?;
    prepare_tree(machine, &order, &slot, watch)?;
    let tree = slot.tree(&order.repo);
    order.assignment.prompt = order
        .assignment
        .prompt
        .replace(TREE, &tree.to_string_lossy());
    let exit = run_worker(machine, &order, &agent, &slot, outbox, watch)?;
    save_work(machine, order, &slot, exit, outbox)
}

/// Checks the order's commits out in `slot`, and runs the repo's setup command there.
fn prepare_tree(machine: &Machine, order: &AttemptOrder, slot: &Slot, watch: Watch) -> Result<()> {
    let repo = machine.repo(&order.repo)?;
    let (base_name, base) = &order.base;
    slot.check_out(&TreeSpec {
        repo,
        commit: &order.start,
        branch: &order.branch,
        base: (base_name, base),
        extra: order
            .extra
            .as_ref()
            .map(|(name, commit)| (name.clone(), commit)),
        needs: &resolve_repos(machine, &order.needs)?,
    })?;
    if let Some(failed) = checks::set_up(machine, slot, repo, watch)? {
        return Err(failed.setup_error());
    }
    Ok(())
}

/// Runs the agent in its prepared slot. Its output and its `bd` calls go to `outbox`, from which
/// orc fetches them.
fn run_worker(
    machine: &Machine,
    order: &AttemptOrder,
    agent: &Agent,
    slot: &Slot,
    outbox: &Outbox,
    watch: Watch,
) -> Result<AgentExit> {
    let job = AgentJob {
        agent,
        assignment: &order.assignment,
        slot,
        program: slot.program(machine.repo(&order.repo)?, Vec::new(), order.access)?,
        continues: false,
        conversation: None,
        budget_usd: order.budget_usd,
    };
    // A worker that waits for `bd` prints nothing, and must not be killed as silent for that.
    let bd_timeout = Period(LONGEST_BD_CALL.min(machine.config.run.silence.0 / 2));
    let host = AgentHost {
        output: &mut |stream, bytes| {
            outbox.push(stream, bytes);
            ControlFlow::Continue(())
        },
        bd: &|args| outbox.call(args, bd_timeout),
        on_end: &|| outbox.mark_worker_exited(),
    };
    job.run(machine, host, watch)
}

/// Snapshots the worker's tree into the mirror, and returns the attempt's result.
///
/// The ref is noted in `outbox`, from which orc collects the work. If the snapshot fails, the tree
/// is moved out of the pool so that it is not recycled.
fn save_work(
    machine: &Arc<Machine>,
    order: AttemptOrder,
    slot: &Slot,
    exit: AgentExit,
    outbox: &Outbox,
) -> Result<Attempted> {
    let repo = machine.repo(&order.repo)?;
    let (_, base) = order.base;
    let git_ref = machine
        .pool()
        .saved_ref(&ulid::Ulid::generate().to_string());
    let (snapshot, unfinished) =
        match slot.snapshot_with_unfinished(repo, &base, &git_ref, &order.title) {
            Ok(saved) => saved,
            Err(error) => {
                let path = move_out_of_pool(machine, slot, &order.repo)?;
                let message = format!("cannot save the worker's tree: {error}");
                let hint = format!("it is kept there in {}", path.display());
                return Err(Error::failed(Code::Snapshot, message).hint(hint));
            }
        };
    if let Some(commit) = snapshot.kept.clone() {
        outbox.set_saved_work(SavedWork {
            machine: Arc::clone(machine),
            repo: order.repo,
            git_ref,
            base: base.clone(),
            commit,
        });
    }
    Ok(Attempted {
        end: exit.end,
        denials: exit.denials,
        has_newer_login: exit.has_newer_login,
        base,
        start: order.start,
        snapshot,
        unfinished,
        proposal: crate::agent::written_proposal(slot).map(Result::ok),
    })
}

/// Moves a tree to where the next job will not recycle it, and returns its new path.
fn move_out_of_pool(machine: &Machine, slot: &Slot, repo: &RepoName) -> Result<PathBuf> {
    let folder = machine.pool().dir().with_extension(UNSAVED);
    let path = folder.join(ulid::Ulid::generate().to_string());
    files::relocate(&slot.tree(repo), &path)?;
    Ok(path)
}
