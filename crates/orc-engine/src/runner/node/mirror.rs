//! A node's copy of a workspace: repos with no checkout, and a store that only gives its pool a name.

use std::fs::File;
use std::path::Path;

use orc_model::config::{self, Config, Layer};
use orc_model::names::{Oid, sanitize};

use super::pruning;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::git::layout::Found;
use crate::host::Host;
use crate::runner::order::Order;
use crate::runner::wire::{Mirrored, Setting};
use crate::workspace::{Place, Workspace};

fn parse(text: &str) -> Result<Config> {
    Layer::parse(text).map(|layer| config::merge([layer])).map_err(|invalid| Error::usage("config", invalid.message))
}

/// With it comes the file that keeps it from being pruned.
pub fn open(host: &Host, dir: &Path, setting: &Setting) -> Result<(Workspace, File)> {
    let (root, mut config, mut members) = (dir.join(sanitize(&setting.store)), parse(&setting.config)?, Vec::new());
    pruning::prune(host, dir);
    let held = pruning::hold(&root)?;
    for Mirrored { name, object_format, config: own } in &setting.repos {
        let folder = root.join(name.as_str());
        if !folder.exists() {
            Repo::create_mirror(host, &folder, object_format)?;
        }
        let damaged = || Error::failed("node", format!("the mirror {} is damaged", folder.display())).hint("delete it");
        members.push(Found::at(&folder).ok_or_else(damaged)?);
        config.members.extend(own.as_deref().map(parse).transpose()?.map(|own| (name.clone(), own)));
    }
    // What is owed to the user's store, and to the user, is settled there.
    (config.run.runner, config.run.budget_tokens, config.hooks) = Default::default();
    config.loosening.clear();
    // Its other mirrors are no business of this job's.
    config.sandbox.hidden.push(dir.to_string_lossy().into_owned());
    let root = root.canonicalize().unwrap_or(root);
    Ok((Workspace::at(host.clone(), Place { root, lone: false, members, here: None }, config)?, held))
}

pub fn tips(ws: &Workspace, setting: &Setting) -> Result<Vec<Vec<Oid>>> {
    setting.repos.iter().map(|mirrored| ws.repo(&mirrored.name)?.received()).collect()
}

pub fn receive(ws: &Workspace, order: &Order, packs: Vec<Option<File>>) -> Result<()> {
    for ((name, commits), pack) in order.commits().iter().zip(packs) {
        let Some(pack) = pack else { continue };
        ws.repo(name)?.unpack(pack)?;
        ws.repo(name)?.note_received(commits)?;
    }
    Ok(())
}
