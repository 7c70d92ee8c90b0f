//! `orc restore`.

use orc_engine::Workspace;
use orc_engine::ops::{restore, unlisted};
use orc_model::error::{Code, Result};
use orc_model::records::Saved;
use orc_model::text::plain;
use orc_sys::host::Host;

use crate::output::{Out, WAITS, or_dash, paint, path, table, tell, time};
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

/// Saved work is in git, so this command also works where the store cannot be used.
pub fn run(host: Host, args: &Args, out: Out) -> Result<Exit> {
    let with_store = super::with_fresh_views(host.clone(), |ws| {
        save_pooled_work(ws)?;
        if let Some(loss) = unlisted::explain(ws)? {
            note(&loss.message);
        }
        carry_out(ws, args, out)
    });
    match with_store {
        Err(error) if error.code == Code::Store && !args.drop => {
            let ws = Workspace::open_without_store(host)?;
            note(&error.in_full());
            save_pooled_work(&ws)?;
            carry_out(&ws, args, out)
        }
        other => other,
    }
}

fn note(text: &str) {
    tell(format!("{} {}", paint(WAITS, "note:"), plain(text)));
}

fn save_pooled_work(ws: &Workspace) -> Result<()> {
    for failure in restore::save_pooled_work(ws)? {
        note(&failure.in_full());
    }
    Ok(())
}

fn carry_out(ws: &Workspace, args: &Args, out: Out) -> Result<Exit> {
    match &args.id {
        None => out.report(&restore::list(ws, args.all)?, |saved| listing(saved)),
        Some(id) if args.drop => out.report(&restore::drop_saved(ws, id)?, |saved| {
            format!("Dropped {} ({})", saved.id, saved.commit)
        }),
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
    let listed = table(
        ["id", "repo", "task", "saved", "why"],
        saved.iter().map(row),
    );
    format!(
        "{listed}\n{} checks one out on a branch of its own.",
        advice::command("orc restore ID")
    )
}
