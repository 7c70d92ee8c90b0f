//! Keeps a node's copy of a workspace: repos with no checkout, and a pool of trees of their own.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orc_git::layout::RepoLocation;
use orc_git::{Repo, Repos};
use orc_model::config::{self, Config, Layer};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, STATE, sanitize};
use orc_sys::host::Host;

use super::pruning;
use crate::machine::{DenialSink, Machine, Pool, sandbox_around};
use crate::runner::order::Order;
use crate::runner::wire::{MirrorSpec, Setup};

/// Opens the workspace's mirror under `mirrors_dir`, and creates what is missing.
///
/// The mirror is not pruned while the returned file is open.
///
/// It first prunes the node's idle and old mirrors. The machine's sandbox hides `secret_paths`.
pub fn open(
    host: &Host,
    mirrors_dir: &Path,
    secret_paths: &[PathBuf],
    setup: &Setup,
    denial_sink: DenialSink,
) -> Result<(Machine, File)> {
    let root = mirrors_dir.join(sanitize(&setup.store));
    let mut config = parse_config(&setup.config)?;
    pruning::prune(host, mirrors_dir);
    let lock = pruning::lock_in_use(&root)?;

    let mut locations = Vec::new();
    for spec in &setup.repos {
        locations.push(ensure_repo(host, &root, spec)?);
        if let Some(text) = &spec.config {
            config
                .members
                .insert(spec.name.clone(), parse_config(text)?);
        }
    }
    // The job's worker must not see the mirrors of other workspaces.
    config
        .sandbox
        .hidden
        .push(mirrors_dir.to_string_lossy().into_owned());
    for path in secret_paths {
        config
            .sandbox
            .hidden
            .push(path.to_string_lossy().into_owned());
    }

    let root = root.canonicalize().unwrap_or(root);
    let host = Arc::new(host.clone());
    let records_dir = root.join(STATE);
    let repos = open_repos(&host, &config, &root, &locations);
    for spec in &setup.repos {
        repos.get(&spec.name)?.set_hosts(spec.hosts.clone());
    }
    // A failure costs only disk space.
    let _ = pruning::collect_garbage(&host, &root, repos.all());
    let machine = Machine {
        sandbox: sandbox_around(&host, &config, &root, &repos, &records_dir).map(Arc::new),
        // A job holds its slot until its work is in the mirror, so no slot needs reserving.
        pool: Pool::open(&host, pruning::pool_id(&root), Box::new(|| Ok(Vec::new())))?,
        config: Arc::new(config),
        repos: Arc::new(repos),
        host,
        root,
        records_dir,
        denial_sink,
    };
    Ok((machine, lock))
}

fn parse_config(text: &str) -> Result<Config> {
    let layer =
        Layer::parse(text).map_err(|invalid| Error::usage(Code::Config, invalid.message))?;
    Ok(config::merge([layer]))
}

/// Returns the location of one repo's mirror, which is created if it does not exist.
fn ensure_repo(host: &Host, root: &Path, spec: &MirrorSpec) -> Result<RepoLocation> {
    let folder = root.join(spec.name.as_str());
    if !folder.exists() {
        Repo::create_mirror(host, &folder, &spec.object_format)?;
    }
    RepoLocation::at(&folder).ok_or_else(|| {
        Error::failed(
            Code::Node,
            format!("the mirror {} is damaged", folder.display()),
        )
        .hint("delete that folder on the node")
    })
}

/// Opens the mirror's repos, and removes the locks that killed jobs have left in them.
fn open_repos(host: &Arc<Host>, config: &Config, root: &Path, locations: &[RepoLocation]) -> Repos {
    let mut repos = Vec::new();
    for location in locations {
        let settings = config.repo(&location.name);
        repos.push(Repo::new(
            host,
            location,
            settings,
            config.run.git_timeout.0,
        ));
    }
    let repos = Repos::new(root.to_owned(), repos);
    for repo in repos.all() {
        // A stale lock that remains blocks nothing yet, and a command that meets it reports it.
        let _ = repo.clear_up_after_dead_processes();
    }
    repos
}

/// Returns the commits that each repo of `setup` has received before.
pub fn tips(machine: &Machine, setup: &Setup) -> Result<Vec<Vec<Oid>>> {
    let mut tips = Vec::new();
    for spec in &setup.repos {
        tips.push(machine.repo(&spec.name)?.received()?);
    }
    Ok(tips)
}

/// Adds to each repo of `order` the pack that orc has sent for it.
pub fn unpack(machine: &Machine, order: &Order, packs: Vec<Option<File>>) -> Result<()> {
    for ((name, commits), pack) in order.commits().iter().zip(packs) {
        if let Some(pack) = pack {
            let repo = machine.repo(name)?;
            repo.unpack(pack)?;
            repo.note_received(commits)?;
        }
    }
    Ok(())
}
