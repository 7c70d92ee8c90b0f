//! Questions for a person. They are asked only on a terminal, and each has a flag that answers it.

use std::io::IsTerminal;

use dialoguer::console::Term;
use dialoguer::theme::ColorfulTheme;
use dialoguer::{Confirm, Editor, Input, MultiSelect, Select};
use orc_engine::Workspace;
use orc_engine::workspace::RepoChoice;
use orc_model::error::{Code, Error, Result};
use orc_model::text::plain;

pub fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

pub fn cancelled() -> Error {
    Error::needs_person(Code::Cancelled, "cancelled, and nothing was changed")
}

fn answered<T>(ask: impl FnOnce(&ColorfulTheme) -> dialoguer::Result<Option<T>>) -> Result<T> {
    // The prompt turns Ctrl-C into a signal, which would otherwise end orc with the cursor still hidden.
    let signals = orc_sys::process::Cancel::on_signals()?;
    let answer = ask(&ColorfulTheme::default());
    let _ = Term::stderr().show_cursor();
    answer
        .ok()
        .flatten()
        .filter(|_| !signals.is_cancelled())
        .ok_or_else(cancelled)
}

/// The value of the chosen option.
pub fn select<T>(question: &str, mut options: Vec<(String, T)>) -> Result<T> {
    let labels: Vec<_> = options.iter().map(|(label, _)| plain(label)).collect();
    let index = answered(|theme| {
        Select::with_theme(theme)
            .with_prompt(plain(question))
            .items(&labels)
            .default(0)
            .interact_opt()
    })?;
    Ok(options.swap_remove(index).1)
}

pub fn confirm(question: &str) -> Result<bool> {
    answered(|theme| {
        Confirm::with_theme(theme)
            .with_prompt(plain(question))
            .default(false)
            .interact_opt()
    })
}

/// Returns only if the user agrees, by `--yes` or at the prompt.
pub fn go_ahead(question: &str, yes: bool) -> Result<()> {
    match yes {
        true => Ok(()),
        false if !can_ask() => Err(Error::needs_person(
            Code::Confirm,
            format!("nothing was sent, as nobody has answered: {question}"),
        )
        .hint("pass --yes")),
        false => confirm(question)?.then_some(()).ok_or_else(cancelled),
    }
}

/// `text` as the user leaves it in `$VISUAL` or `$EDITOR`.
pub fn edit(text: &str) -> Result<String> {
    let edited = Editor::default()
        .extension(".md")
        .require_save(false)
        .trim_newlines(false)
        .edit(text);
    let edited = edited
        .map_err(|error| Error::failed(Code::Editor, format!("cannot run your editor: {error}")))?;
    Ok(edited.unwrap_or_else(|| text.into()))
}

/// Esc does nothing in a text field, so an empty answer cancels.
pub fn text(question: &str) -> Result<String> {
    answered(|theme| {
        let input = Input::<String>::with_theme(theme)
            .with_prompt(plain(question) + " (leave empty to cancel)");
        let typed = input.allow_empty(true).interact_text()?;
        Ok(Some(typed.trim().to_owned()).filter(|typed| !typed.is_empty()))
    })
}

/// Calls `with` on the flags' choice of repos and, if the engine wants a person to choose, again on theirs.
pub fn choosing_repos<T>(
    ws: &Workspace,
    choice: &RepoChoice,
    with: impl Fn(&RepoChoice) -> Result<T>,
) -> Result<T> {
    match with(choice) {
        Err(error) if error.code == Code::ChooseRepos && can_ask() => with(&repos(ws)?),
        other => other,
    }
}

fn repos(ws: &Workspace) -> Result<RepoChoice> {
    enum Answer {
        All,
        Some,
        One,
        Cancel,
    }
    let names = ws.place.repo_names();
    let preview = names
        .iter()
        .take(6)
        .map(|name| name.as_str())
        .chain((names.len() > 6).then_some("…"))
        .collect::<Vec<_>>();
    // The question comes up only outside every repo, so "just this repo" has to ask which.
    let options = vec![
        (
            format!("All {} repos ({})", names.len(), preview.join(", ")),
            Answer::All,
        ),
        ("Pick a subset".into(), Answer::Some),
        ("Just one repo".into(), Answer::One),
        ("Cancel".into(), Answer::Cancel),
    ];
    let chosen = match select("Which repos?", options)? {
        Answer::All => return Ok(RepoChoice::All),
        Answer::Some => {
            let question = "Space picks, Enter confirms";
            let labels = names.iter().map(|name| plain(name.as_str()));
            let picked = answered(|theme| {
                MultiSelect::with_theme(theme)
                    .with_prompt(question)
                    .items(labels)
                    .interact_opt()
            })?;
            picked
                .into_iter()
                .map(|index| names[index].clone())
                .collect()
        }
        Answer::One => vec![select(
            "Which one?",
            names
                .into_iter()
                .map(|name| (name.to_string(), name))
                .collect(),
        )?],
        Answer::Cancel => Vec::new(),
    };
    if chosen.is_empty() {
        Err(cancelled())
    } else {
        Ok(RepoChoice::Named(chosen))
    }
}
