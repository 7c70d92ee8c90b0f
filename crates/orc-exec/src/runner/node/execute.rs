//! Carries out an order with the same trees, sandbox, agents and checks as on the user's machine.

use std::fs::File;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use orc_model::config::Period;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, RepoName};
use orc_sys::files;
use orc_sys::process::{Cancel, Stream};
use orc_sys::progress::{Progress, Watch};

use super::outbox::Outbox;
use super::pruning::UNSAVED;
use crate::agent::{Agent, AgentHost, AgentJob};
use crate::checks::{Subject, Suite, Trees};
use crate::machine::Machine;
use crate::runner::order::{AttemptOrder, Attempted, Commits, Order, Outcome, TREE};
use crate::tree::{Purpose, Slot, TreeSpec};
use crate::{checks, tree};

/// For a call of `bd`. Agents give up on a command after about two minutes, and would then not learn why.
const LONGEST_CALL: Duration = Duration::from_secs(90);

/// An attempt's work, under a ref of the mirror until the user's store has it.
pub struct Kept {
    machine: Arc<Machine>,
    repo: RepoName,
    git_ref: String,
    base: Oid,
    commit: Oid,
}

impl Kept {
    pub fn pack(&self) -> Result<Option<File>> {
        self.machine.repo(&self.repo)?.pack(
            std::slice::from_ref(&self.commit),
            std::slice::from_ref(&self.base),
        )
    }

    pub fn forget(&self) -> Result<()> {
        self.machine
            .repo(&self.repo)?
            .delete_ref(&self.git_ref, None)
    }
}

fn trees<'a>(machine: &'a Machine, commits: &Commits) -> Result<Trees<'a>> {
    commits
        .iter()
        .map(|(name, commit)| Ok((machine.repo(name)?, commit.clone())))
        .collect()
}

pub fn carry_out(
    machine: &Arc<Machine>,
    order: Order,
    outbox: &Outbox,
    cancel: &Cancel,
) -> Result<Outcome> {
    // A slot that cannot be removed costs disk, and no work.
    let _ = tree::trim(machine, tree::TrimOptions::default());
    let (base, own, before) = match order {
        Order::Attempt(order) => {
            return attempt(machine, *order, outbox, Watch::new(cancel, &|_| {}))
                .map(Box::new)
                .map(Outcome::Attempt);
        }
        Order::Checks {
            base,
            trees,
            before,
        } => (base, trees, before),
    };
    let subject = Subject {
        suite: base.map_or(Suite::Across, Suite::Repo),
        trees: trees(machine, &own)?,
        before: trees(machine, &before)?,
    };
    let relay = |progress: Progress| {
        if let Progress::Output { line, .. } = progress {
            outbox.push(Stream::Stdout, line.as_bytes());
        }
    };
    let with_output = |result: orc_model::records::CheckResult| {
        let log = machine.records_dir().join(&result.log);
        let output = String::from_utf8_lossy(&files::read(&log)?.unwrap_or_default()).into_owned();
        Ok((
            result,
            if log.is_file() {
                files::remove(&log).map(|()| output)?
            } else {
                output
            },
        ))
    };
    let results = checks::run_here(machine, &subject, Watch::new(cancel, &relay))?;
    results
        .into_iter()
        .map(with_output)
        .collect::<Result<_>>()
        .map(Outcome::Checks)
}

fn attempt(
    machine: &Arc<Machine>,
    mut order: AttemptOrder,
    outbox: &Outbox,
    watch: Watch,
) -> Result<Attempted> {
    let (repo, (base_name, base)) = (machine.repo(&order.repo)?, &order.base);
    let installed = || {
        Agent::installed(
            &machine.config,
            machine.host(),
            machine.root(),
            &order.agent,
        )
    };
    let agent = &order
        .exec
        .as_deref()
        .map(Agent::shell)
        .map_or_else(installed, Ok)?;
    let slot = &Slot::take_near(machine, repo, Purpose::Work, base)?;
    let extra = order
        .extra
        .as_ref()
        .map(|(name, commit)| (name.clone(), commit));
    slot.check_out(&TreeSpec {
        repo,
        commit: &order.start,
        branch: &order.branch,
        base: (base_name, base),
        extra,
        needs: &trees(machine, &order.needs)?,
    })?;
    if let Some(failed) = checks::set_up(machine, slot, repo, watch)? {
        return Err(Error::failed(
            Code::Setup,
            failed.describe(" as the tree's setup"),
        ));
    }

    order.assignment.prompt = order
        .assignment
        .prompt
        .replace(TREE, &slot.tree(&repo.name).to_string_lossy());
    let job = AgentJob {
        agent,
        assignment: &order.assignment,
        slot,
        program: slot.program(repo, Vec::new(), order.access)?,
        continues: false,
        conversation: None,
        budget_usd: order.budget_usd,
    };
    // A worker that waits prints nothing, and must not be ended for orc's absence.
    let patience = Period(LONGEST_CALL.min(machine.config.run.silence.0 / 2));
    let host = AgentHost {
        output: &mut |stream, bytes| {
            outbox.push(stream, bytes);
            ControlFlow::Continue(())
        },
        bd: &|args| outbox.call(args, patience),
        on_end: &|| outbox.hang_up(),
    };
    let end = job.run(machine, host, watch)?;

    let git_ref = machine
        .pool()
        .saved_ref(&ulid::Ulid::generate().to_string());
    let (snapshot, unfinished) = slot
        .snapshot_with_unfinished(repo, base, &git_ref, &order.title)
        .or_else(|error| {
            // Out of the pool, where the next job would recycle it.
            let aside = machine
                .pool()
                .dir()
                .with_extension(UNSAVED)
                .join(ulid::Ulid::generate().to_string());
            files::relocate(&slot.tree(&repo.name), &aside)?;
            Err(Error::failed(
                Code::Snapshot,
                format!("cannot save the worker's tree: {error}"),
            )
            .hint(format!("it is kept there in {}", aside.display())))
        })?;
    if let Some(commit) = snapshot.kept.clone() {
        outbox.keep(Kept {
            machine: Arc::clone(machine),
            repo: order.repo.clone(),
            git_ref,
            base: base.clone(),
            commit,
        });
    }
    Ok(Attempted {
        end,
        base: base.clone(),
        start: order.start,
        snapshot,
        unfinished,
        proposal: crate::agent::written_proposal(slot).map(Result::ok),
    })
}
