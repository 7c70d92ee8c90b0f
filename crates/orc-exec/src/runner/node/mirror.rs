//! A node's copy of a workspace: repos with no checkout, and a pool of their own.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use orc_git::layout::RepoLocation;
use orc_git::{Repo, Repos};
use orc_model::config;
use orc_model::config::{Config, Layer};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, STATE, sanitize};
use orc_sys::host::Host;

use super::pruning;
use crate::machine::{Machine, Pool, sandbox_around};
use crate::runner::order::Order;
use crate::runner::wire::{Mirrored, Setting};

fn parse(text: &str) -> Result<Config> {
    Layer::parse(text)
        .map(|layer| config::merge([layer]))
        .map_err(|invalid| Error::usage(Code::Config, invalid.message))
}

/// With it comes the file that keeps it from being pruned.
pub fn open(host: &Host, dir: &Path, setting: &Setting) -> Result<(Machine, File)> {
    let (root, mut config, mut members) = (
        dir.join(sanitize(&setting.store)),
        parse(&setting.config)?,
        Vec::new(),
    );
    pruning::prune(host, dir);
    let held = pruning::hold(&root)?;
    for Mirrored {
        name,
        object_format,
        config: own,
    } in &setting.repos
    {
        let folder = root.join(name.as_str());
        if !folder.exists() {
            Repo::create_mirror(host, &folder, object_format)?;
        }
        let damaged = || {
            Error::failed(
                Code::Node,
                format!("the mirror {} is damaged", folder.display()),
            )
            .hint("delete it")
        };
        members.push(RepoLocation::at(&folder).ok_or_else(damaged)?);
        config.members.extend(
            own.as_deref()
                .map(parse)
                .transpose()?
                .map(|own| (name.clone(), own)),
        );
    }
    // Its other mirrors are no business of this job's.
    config
        .sandbox
        .hidden
        .push(dir.to_string_lossy().into_owned());
    let root = root.canonicalize().unwrap_or(root);
    let (host, records_dir) = (Arc::new(host.clone()), root.join(STATE));
    let repo = |found: &RepoLocation| {
        Repo::new(
            &host,
            found,
            config.repo(&found.name),
            config.run.git_timeout.0,
        )
    };
    let repos = Repos::new(root.clone(), members.iter().map(repo).collect());
    for repo in repos.all() {
        // What stays is in nobody's way yet, and a command that meets such a lock reports it.
        let _ = repo.clear_up_after_dead_processes();
    }
    let machine = Machine {
        sandbox: sandbox_around(&host, &config, &root, &repos, &records_dir).map(Arc::new),
        // A job holds its slot until its work is in the mirror, so no slot needs reserving.
        pool: Pool::open(&host, pruning::pool_id(&root), Box::new(|| Ok(Vec::new())))?,
        config: Arc::new(config),
        repos: Arc::new(repos),
        host,
        root,
        records_dir,
    };
    Ok((machine, held))
}

pub fn tips(machine: &Machine, setting: &Setting) -> Result<Vec<Vec<Oid>>> {
    setting
        .repos
        .iter()
        .map(|mirrored| machine.repo(&mirrored.name)?.received())
        .collect()
}

pub fn receive(machine: &Machine, order: &Order, packs: Vec<Option<File>>) -> Result<()> {
    for ((name, commits), pack) in order.commits().iter().zip(packs) {
        let Some(pack) = pack else { continue };
        machine.repo(name)?.unpack(pack)?;
        machine.repo(name)?.note_received(commits)?;
    }
    Ok(())
}
