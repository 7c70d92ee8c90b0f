//! Makes a repo's proof once for each configuration, and keeps it in the store.

use std::path::PathBuf;

use orc_ecosystem::proof::{Surroundings, is_plain};
use orc_ecosystem::{is_config_file, is_dependency_file};
use orc_exec::checks::{Subject, TrialCaches};
use orc_git::{Repo, Signature};
use orc_model::error::Result;
use orc_model::names::{Branch, Oid, sanitize};
use orc_model::proof::{LearnedHost, Proof, learn_hosts};
use orc_model::records::{CheckResult, Flow};
use orc_model::suggest;
use orc_store::StoredProof;
use orc_sys::files::{self, Lock};
use orc_sys::progress::{Stage, Watch};

use super::gate_checks::require_gate_programs;
use super::handed_over;
use super::trial::{self, Depth};
use crate::targets::{self, Target};
use crate::verify;
use crate::workspace::Workspace;

const MAX_NAMES_IN_NOTICE: usize = 20;

/// Proves the repo's checks on its base, whatever has been proved before. A later run reuses that.
///
/// Failing checks are no error here: the proof holds what is wrong with them.
pub fn prove(ws: &Workspace, repo: &Repo, watch: Watch) -> Result<Proof> {
    prove_with(ws, repo, TrialCaches::Empty, watch)
}

/// Proves other commands right after [`prove`]. It builds on what that has downloaded and
/// installed, and so keeps the hosts that it has learned.
pub fn prove_again(ws: &Workspace, repo: &Repo, watch: Watch) -> Result<Proof> {
    prove_with(ws, repo, TrialCaches::Keep, watch)
}

fn prove_with(ws: &Workspace, repo: &Repo, caches: TrialCaches, watch: Watch) -> Result<Proof> {
    ws.machine()?;
    let base = targets::base(ws, repo, watch.cancel)?;
    let _lock = lock(ws, repo, watch)?;
    make_and_store(ws, repo, &base, Depth::EveryCheck, caches, watch)
}

/// Fails with the cause unless the checks can run and can fail. `base` is the branch that the work
/// is for.
pub fn require(ws: &Workspace, repo: &Repo, base: &Branch, watch: Watch) -> Result<()> {
    require_gate_programs(ws)?;
    match prepare(ws, repo, base, watch)?.and_then(|proof| proof.problem) {
        Some(problem) => Err(problem.error(&repo.name)),
        None => Ok(()),
    }
}

/// Returns the proof for the present configuration, and makes it if there is none. The repo's jobs
/// then get its hosts. Returns `None` if a run could teach nothing.
pub fn prepare(ws: &Workspace, repo: &Repo, base: &Branch, watch: Watch) -> Result<Option<Proof>> {
    if needs_no_proof(ws, repo)? {
        let mut prepared = ws.repos_without_proof.lock();
        if !prepared.contains(&repo.name) {
            repo.set_hosts(hosts_without_trial(ws, repo, base)?);
            prepared.insert(repo.name.clone());
        }
        return Ok(None);
    }
    let base = &branch_to_prove(ws, repo, base, watch)?;
    let seen = ws.store.read(|db| db.proof(&repo.name))?;
    let seen_id = seen.as_ref().map(|stored| stored.id);
    if let Some(proof) = reuse(ws, repo, base, seen, seen_id)? {
        return Ok(Some(proof));
    }
    let _lock = lock(ws, repo, watch)?;
    let latest = ws.store.read(|db| db.proof(&repo.name))?;
    if let Some(proof) = reuse(ws, repo, base, latest, seen_id)? {
        return Ok(Some(proof));
    }
    let proof = make_and_store(
        ws,
        repo,
        base,
        Depth::TestCommands,
        TrialCaches::Empty,
        watch,
    )?;
    announce(repo, &proof, watch);
    Ok(Some(proof))
}

/// Calls [`prepare`] for each repo of the flow.
pub fn prepare_flow(ws: &Workspace, flow: &Flow, watch: Watch) -> Result<()> {
    for part in flow.remaining_parts() {
        prepare(ws, ws.repo(&part.repo)?, &part.base, watch)?;
    }
    Ok(())
}

/// Returns the hosts that the repo's own files name, as the user has handed them over.
pub fn hosts_without_trial(ws: &Workspace, repo: &Repo, base: &Branch) -> Result<Vec<LearnedHost>> {
    let tip = match repo.tip(base)? {
        Some(tip) => Some(tip),
        None => repo.upstream(base)?.map(|(_, tip)| tip),
    };
    let Some(tip) = tip else {
        return Ok(Vec::new());
    };
    // Most repos name none, which spares the search of their history.
    if trial::named_hosts(ws, repo, &tip)?.is_empty() {
        return Ok(Vec::new());
    }
    match handed_over::find(ws, repo, base, &tip)? {
        Some(commit) => Ok(learn_hosts([], trial::named_hosts(ws, repo, &commit)?)),
        None => Ok(Vec::new()),
    }
}

fn needs_no_proof(ws: &Workspace, repo: &Repo) -> Result<bool> {
    let env = ws.sandbox()?.env();
    let writable = Vec::from_iter(ws.config.sandbox.writable.iter().map(PathBuf::from));
    let surroundings = Surroundings {
        variable: &|name| env.get(std::ffi::OsStr::new(name))?.to_str(),
        writable: &writable,
    };
    let mut checks = repo.settings.checks.iter();
    Ok(repo.settings.setup.is_none() && checks.all(|check| is_plain(check, &surroundings)))
}

/// Returns `base`, or the repo's own base if that is the branch of a flow.
fn branch_to_prove(ws: &Workspace, repo: &Repo, base: &Branch, watch: Watch) -> Result<Branch> {
    if ws.store.read(|db| db.is_flow_branch(&repo.name, base))? {
        return targets::base(ws, repo, watch.cancel);
    }
    Ok(base.clone())
}

/// Takes the lock that makes other threads and processes wait for this repo's proof.
fn lock(ws: &Workspace, repo: &Repo, watch: Watch) -> Result<Lock> {
    let name = format!("proof-{}.lock", sanitize(repo.name.as_str()));
    Lock::wait_unless_cancelled(&ws.store.dir().join(name), watch.cancel)
}

/// Returns the stored proof if it still stands. `seen_id` is the one that was there before the
/// caller began to wait.
fn reuse(
    ws: &Workspace,
    repo: &Repo,
    base: &Branch,
    stored: Option<StoredProof>,
    seen_id: Option<i64>,
) -> Result<Option<Proof>> {
    let Some(stored) = stored else {
        return Ok(None);
    };
    if stored.key != verify::configuration_digest(ws, repo)? {
        return Ok(None);
    }
    let proof = stored.proof;
    let stands = if proof.problem.is_some() {
        // The cause may have been fixed since, so only those who shared the wait share the failure.
        let is_fresh =
            Some(stored.id) != seen_id || stored.recent_owner.as_ref() == Some(ws.owner()?);
        is_fresh && proof.commit == tip_of(repo, base)?
    } else {
        !has_new_dependencies(ws, repo, &proof)?
    };
    if !stands {
        return Ok(None);
    }
    repo.set_hosts(proof.hosts.clone());
    Ok(Some(proof))
}

/// Tells whether the user has handed over other manifests or settings of package managers since
/// the proof, which may need other hosts.
fn has_new_dependencies(ws: &Workspace, repo: &Repo, proof: &Proof) -> Result<bool> {
    let base = &proof.base;
    let ranges = ws.store.read(|db| db.landed_ranges(&repo.name))?;
    if proof.learned_at.as_ref() != Some(&proof.commit)
        || ranges.iter().any(|range| range.branch == *base)
    {
        return Ok(false);
    }
    // The branch may have been deleted, or rewritten and pruned.
    let changes = tip_of(repo, base).and_then(|tip| repo.git.changes(&proof.commit, &tip));
    let Ok(changes) = changes else {
        return Ok(true);
    };
    let mut names = changes.iter().map(|change| files::file_name(&change.path));
    Ok(names.any(|name| is_dependency_file(&name) || is_config_file(&name)))
}

/// Returns the base with what was last fetched, or without that if the two cannot be merged. Work on
/// a flow's branch may not need them to be.
fn tip_of(repo: &Repo, base: &Branch) -> Result<Oid> {
    match Target::on_base(repo, base).synced(Signature::Orc) {
        Ok(synced) => Ok(synced.commit),
        Err(error) => repo.tip(base)?.ok_or(error),
    }
}

fn make_and_store(
    ws: &Workspace,
    repo: &Repo,
    base: &Branch,
    depth: Depth,
    caches: TrialCaches,
    watch: Watch,
) -> Result<Proof> {
    let watch = watch.about(repo.name.as_str());
    watch.stage(Stage::Proof);
    let proof = make(ws, repo, base, depth, caches, watch);
    watch.over();
    let proof = proof?;
    store(ws, repo, &proof)?;
    Ok(proof)
}

/// Records `proof` as the one for the repo's present configuration.
pub fn store(ws: &Workspace, repo: &Repo, proof: &Proof) -> Result<()> {
    let (key, owner) = (verify::configuration_digest(ws, repo)?, ws.owner()?);
    ws.store
        .write(|db| db.put_proof(&repo.name, &key, proof, owner))?;
    Ok(())
}

/// Learns the hosts at the commits that the user has handed over, and tries the checks on the
/// present base. One run does both if those are the same.
fn make(
    ws: &Workspace,
    repo: &Repo,
    base: &Branch,
    depth: Depth,
    caches: TrialCaches,
    watch: Watch,
) -> Result<Proof> {
    let tip = tip_of(repo, base)?;
    let needs = targets::needs(ws, repo, None, watch.cancel)?;
    let mut present = Subject::change(repo, base, &tip, &tip, &needs);
    let earlier = ws.store.read(|db| db.proof(&repo.name))?;
    let earlier_hosts = earlier.map(|it| it.proof.hosts).unwrap_or_default();
    repo.set_hosts(earlier_hosts.clone());

    let Some(handed_over) = as_handed_over(ws, &present, base, watch)? else {
        let (proof, _) = trial::prove(ws, &present, base, depth, caches, watch)?;
        return Ok(Proof {
            hosts: earlier_hosts,
            ..proof
        });
    };
    let learned_at = handed_over.trees[0].1.clone();
    let mut pairs = handed_over.trees.iter().zip(&present.trees);
    let is_present = pairs.all(|((_, theirs), (_, ours))| theirs == ours);
    let named = trial::named_hosts(ws, repo, &learned_at)?;
    // A mirror on the loopback is the one kind of host that the run cannot reach by itself.
    repo.set_hosts(learn_hosts(
        [],
        [named.clone(), earlier_hosts.clone()].concat(),
    ));
    let learn = |results: &[CheckResult]| {
        let mut known = named.clone();
        // A run that has failed may have stopped before it reached all its hosts, and one with
        // warm caches need not reach them.
        if caches == TrialCaches::Keep || results.iter().any(|it| !it.passed) {
            known.extend(earlier_hosts.clone());
        }
        let hosts = learn_hosts(results, known);
        repo.set_hosts(hosts.clone());
        hosts
    };
    let (proof, hosts);
    if is_present {
        present.is_handed_over = true;
        let results;
        (proof, results) = trial::prove(ws, &present, base, depth, caches, watch)?;
        hosts = learn(&results);
    } else {
        hosts = learn(&trial::run_once(ws, &handed_over, base, caches, watch)?);
        (proof, _) = trial::prove(ws, &present, base, depth, caches, watch)?;
    }
    Ok(Proof {
        learned_at: Some(learned_at),
        hosts,
        ..proof
    })
}

/// Returns `present` with each of its repos at the commit that the user has handed over, if each
/// has one.
fn as_handed_over<'a>(
    ws: &Workspace,
    present: &Subject<'a>,
    base: &Branch,
    watch: Watch,
) -> Result<Option<Subject<'a>>> {
    let mut subject = present.clone();
    for (index, (repo, commit)) in subject.trees.iter_mut().enumerate() {
        let branch = match index {
            0 => base.clone(),
            _ => targets::base(ws, repo, watch.cancel)?,
        };
        match handed_over::find(ws, repo, &branch, commit)? {
            Some(found) => *commit = found,
            None => return Ok(None),
        }
    }
    subject.before = subject.trees.clone();
    subject.is_handed_over = true;
    Ok(Some(subject))
}

/// Tells the user of the tests that fail on the base, and are not listed as known.
fn announce(repo: &Repo, proof: &Proof, watch: Watch) {
    let mut failing: Vec<&String> = proof
        .red_checks()
        .flat_map(|check| &check.failing_tests)
        .collect();
    failing.retain(|test| !repo.settings.known_failures.contains(test));
    if failing.is_empty() || proof.problem.is_some() {
        return;
    }
    let mut names = suggest::quoted(failing.iter().take(MAX_NAMES_IN_NOTICE));
    if failing.len() > MAX_NAMES_IN_NOTICE {
        names += " and more";
    }
    watch.notice(&format!(
        "these tests already fail on `{}` in repo `{}`: {names}; unless a task is to fix them, \
         list them under `known_failures` in orc.toml",
        proof.base, repo.name
    ));
}
