//! `orc restore`.

use orc_engine::ops::restore;
use orc_engine::records::Saved;
use orc_engine::{Result, Workspace};

use crate::output::{Out, or_dash, path, table, time};
use crate::{Exit, advice};

#[derive(clap::Args)]
pub struct Args {
    /// Saved work, or a task for its latest; without it, list what is saved
    id: Option<String>,
    /// Also list the earlier attempts of tasks that have landed
    #[arg(long, conflicts_with = "id")]
    all: bool,
    /// Delete the saved work for good
    #[arg(long, requires = "id")]
    drop: bool,
}

pub fn run(ws: &Workspace, args: &Args, out: Out) -> Result<Exit> {
    match &args.id {
        None => out.report(&restore::list(ws, args.all)?, |saved| listing(saved)),
        Some(id) if args.drop => {
            out.report(&restore::drop_saved(ws, id)?, |saved| format!("Dropped {} ({})", saved.id, saved.commit))
        }
        Some(id) => out.report(&restore::restore(ws, id)?, |restored| {
            format!(
                "{} is on the branch {} in {}",
                restored.saved.id,
                restored.branch,
                path(&restored.path, &ws.host().cwd)
            )
        }),
    }
    Ok(Exit::Done)
}

fn listing(saved: &[Saved]) -> String {
    if saved.is_empty() {
        return "No saved work is waiting. --all includes that of tasks which have landed.".into();
    }
    let row = |saved: &Saved| {
        [
            saved.id.to_string(),
            saved.repo.to_string(),
            or_dash(saved.task.as_ref()),
            time(&saved.at),
            saved.reason.clone(),
        ]
    };
    let listed = table(["id", "repo", "task", "saved", "why"], saved.iter().map(row));
    format!("{listed}\n{} checks one out on a branch of its own.", advice::command("orc restore ID"))
}
