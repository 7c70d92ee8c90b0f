//! Lays out the example workspace that `orc demo` takes through the pipeline.

mod example;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use orc_exec::agent::Agent;
use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_sys::files;
use orc_sys::host::Host;

pub const BRANCH: &str = "feat/split-bill";
pub const PLAN: &str = "plan.md";

/// Makes the example in `folder`, or else in a new folder here, and gives a host that stands in it.
pub fn create(host: &Host, folder: Option<&Path>, agent: Option<&str>) -> Result<Host> {
    let personal = crate::workspace::personal_config(host)?;
    agent
        .map(|name| Agent::installed(&personal, host, &host.cwd, name))
        .transpose()?;
    let chosen = format!("agent = {}", toml::Value::from(agent.unwrap_or("scripted")));
    let is_free = |path: &PathBuf| path.symlink_metadata().is_err();
    let names = ["orc-demo".to_owned()]
        .into_iter()
        .chain((2..).map(|number| format!("orc-demo-{number}")));
    let root = folder
        .map(|folder| host.cwd.join(folder))
        .or_else(|| names.map(|name| host.cwd.join(name)).find(is_free));
    let root = root.unwrap_or_default();
    if !(is_free(&root) || root.is_dir() && files::children(&root).is_empty()) {
        return Err(Error::usage(
            Code::NotEmpty,
            format!("{} is not an empty folder", root.display()),
        )
        .hint("name a new one with --dir"));
    }
    files::create_dir(&root)?;
    let host = Arc::new(Host::new(&root, host.exe.clone(), host.env.clone())?);
    let worker =
        toml::Value::from(host.cwd.join("worker.sh").to_string_lossy().as_ref()).to_string();
    for (path, content) in example::FILES {
        files::write(
            &host.cwd.join(path),
            content
                .replace("@WORKER@", &worker)
                .replace("agent = \"scripted\"", &chosen),
        )?;
    }
    ["api", "ui"]
        .iter()
        .try_for_each(|repo| Repo::create(&host, &host.cwd.join(repo), "Start the example"))?;
    Ok(Host::clone(&host))
}
