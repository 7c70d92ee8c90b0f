//! Creates the example workspace that `orc demo` takes through the pipeline.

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

/// Creates the example in `folder`, or else in a new folder here. Returns a host whose working
/// directory is that folder.
pub fn create(host: &Host, folder: Option<&Path>, agent: Option<&str>) -> Result<Host> {
    let personal = crate::workspace::personal_config(host)?;
    if let Some(name) = agent {
        Agent::installed(&personal, host, &host.cwd, name)?;
    }
    let root = match folder {
        Some(folder) => host.cwd.join(folder),
        None => unused_folder(&host.cwd),
    };
    let is_empty_folder = root.is_dir() && files::children(&root).is_empty();
    if exists(&root) && !is_empty_folder {
        let message = format!("{} is not an empty folder", root.display());
        return Err(
            Error::usage(Code::NotEmpty, message).hint("pass `--dir` with a new or empty folder")
        );
    }
    files::create_dir(&root)?;
    let host = Arc::new(Host::new(&root, host.exe.clone(), host.env.clone())?);
    write_example(&host.cwd, agent.unwrap_or("scripted"))?;
    for repo in ["api", "ui"] {
        files::write(&host.cwd.join(repo).join(".gitignore"), "results.tap\n")?;
        Repo::create(&host, &host.cwd.join(repo), "Start the example")?;
    }
    Ok(Host::clone(&host))
}

/// Unlike [`Path::exists`], this counts a broken symlink.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Returns the first of `orc-demo`, `orc-demo-2` and so on that does not exist in `parent`.
fn unused_folder(parent: &Path) -> PathBuf {
    let mut folder = parent.join("orc-demo");
    let mut number = 1;
    while exists(&folder) {
        number += 1;
        folder = parent.join(format!("orc-demo-{number}"));
    }
    folder
}

/// Writes the example's files under `root`, with `agent` as the configured agent.
fn write_example(root: &Path, agent: &str) -> Result<()> {
    let worker = toml::Value::from(root.join("worker.sh").to_string_lossy().as_ref()).to_string();
    let agent_setting = format!("agent = {}", toml::Value::from(agent));
    for (path, content) in example::FILES {
        let content = content
            .replace("@WORKER@", &worker)
            .replace("agent = \"scripted\"", &agent_setting);
        files::write(&root.join(path), content)?;
    }
    Ok(())
}
