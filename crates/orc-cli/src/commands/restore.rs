//! `orc restore` lists, restores or deletes saved work.

use orc_engine::Workspace;
use orc_engine::ops::restore::{Access, Selection};
use orc_engine::ops::{restore, unlisted};
use orc_model::error::Result;
use orc_model::records::Saved;
use orc_sys::host::Host;

use crate::exit::Exit;
use crate::open::with_fresh_views;
use crate::output::{Format, command, local_time, note, or_dash, short_path, table};
use crate::render::task::task_command;

#[derive(clap::Args)]
pub struct Args {
    /// Id of the saved work, or a task id for its latest saved work; omit it to list saved work
    id: Option<String>,
    /// Also list the earlier attempts of tasks that have landed
    #[arg(long, conflicts_with = "id")]
    all: bool,
    /// Delete the saved work permanently
    #[arg(long, requires = "id")]
    drop: bool,
}

/// Runs the command, and runs it again without the store if the engine offers that.
pub fn run(host: Host, args: &Args, format: Format) -> Result<Exit> {
    let result = with_fresh_views(host.clone(), |ws| {
        save_pooled_work(ws)?;
        if let Some(loss) = unlisted::explain(ws)? {
            note(&loss.message);
        }
        list_restore_or_drop(ws, args, format)
    });
    let Err(error) = result else {
        return result;
    };
    let access = if args.drop {
        Access::Drop
    } else {
        Access::ListOrRestore
    };
    let Some(ws) = restore::fall_back_to_git(host, &error, access)? else {
        return Err(error);
    };
    note(&error.in_full());
    save_pooled_work(&ws)?;
    list_restore_or_drop(&ws, args, format)
}

fn save_pooled_work(ws: &Workspace) -> Result<()> {
    for failure in restore::save_pooled_work(ws)? {
        note(&failure.in_full());
    }
    Ok(())
}

fn list_restore_or_drop(ws: &Workspace, args: &Args, format: Format) -> Result<Exit> {
    match &args.id {
        None => {
            let selection = if args.all {
                Selection::All
            } else {
                Selection::Unlanded
            };
            let saved = restore::list(ws, selection)?;
            format.report(&saved, |saved| describe_list(saved));
        }
        Some(id) if args.drop => {
            let dropped = restore::drop_saved(ws, id)?;
            format.report(&dropped, |saved| {
                format!("Dropped {} ({})", saved.id, saved.commit)
            });
        }
        Some(id) => {
            let restored = restore::restore(ws, id)?;
            format.report(&restored, |restored| {
                let path = short_path(&restored.path, &ws.host().cwd);
                let mut text = format!(
                    "{} is on the branch {} in {path}",
                    restored.saved.id, restored.branch
                );
                if let Some(task) = &restored.saved.task {
                    let submit = task_command("task submit", task);
                    text += &format!("\nTo land what you commit there, run `{submit}`.");
                }
                text
            });
        }
    }
    Ok(Exit::Done)
}

fn describe_list(saved: &[Saved]) -> String {
    if saved.is_empty() {
        return "No saved work is waiting. Pass --all to include tasks that have landed.".into();
    }
    let rows = saved.iter().map(|saved| {
        [
            saved.id.to_string(),
            saved.repo.to_string(),
            or_dash(saved.task.as_ref()),
            local_time(&saved.at),
            saved.reason.clone(),
        ]
    });
    format!(
        "{}\nRun `{}` to check one out on a new branch.",
        table(["id", "repo", "task", "saved", "why"], rows),
        command("orc restore ID")
    )
}
