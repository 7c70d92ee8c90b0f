//! Asks the user questions. They are asked only on a terminal, and each has a flag that answers it.

use std::io::IsTerminal;

use dialoguer::console::Term;
use dialoguer::theme::ColorfulTheme;
use dialoguer::{Confirm, Editor, Input, MultiSelect, Select};
use orc_engine::Workspace;
use orc_engine::workspace::RepoChoice;
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::text::plain;
use orc_sys::process::Cancel;

use crate::output::{join, print_stderr};

/// How many repos the option "All repos" names.
const REPOS_PREVIEWED: usize = 6;

pub fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

pub fn cancelled() -> Error {
    Error::needs_person(Code::Cancelled, "cancelled, and nothing was changed")
}

/// Shows a prompt and returns its answer. Esc, Ctrl-C and a broken terminal all cancel.
fn ask<T>(prompt: impl FnOnce(&ColorfulTheme) -> dialoguer::Result<Option<T>>) -> Result<T> {
    // The prompt turns Ctrl-C into a signal, which would otherwise end orc with the cursor hidden.
    let signals = Cancel::on_signals()?;
    let answer = prompt(&ColorfulTheme::default());
    let _ = Term::stderr().show_cursor();
    match answer {
        Ok(Some(answer)) if !signals.is_cancelled() => Ok(answer),
        _ => Err(cancelled()),
    }
}

/// Shows the label of each option, and returns the value of the chosen one.
pub fn select<T>(question: &str, mut options: Vec<(String, T)>) -> Result<T> {
    let labels: Vec<_> = options.iter().map(|(label, _)| plain(label)).collect();
    let index = ask(|theme| {
        Select::with_theme(theme)
            .with_prompt(plain(question))
            .items(&labels)
            .default(0)
            .interact_opt()
    })?;
    let (_, value) = options.swap_remove(index);
    Ok(value)
}

pub fn confirm(question: &str) -> Result<bool> {
    ask(|theme| {
        Confirm::with_theme(theme)
            .with_prompt(plain(question))
            .default(false)
            .interact_opt()
    })
}

/// Fails as cancelled unless the user answers yes.
pub fn confirm_or_cancel(question: &str) -> Result<()> {
    if confirm(question)? {
        Ok(())
    } else {
        Err(cancelled())
    }
}

/// Shows `refusal` and asks `question`. A no fails with `refusal`, whose hint lists the alternatives.
pub fn ask_to_overrule(refusal: Error, question: &str) -> Result<()> {
    print_stderr(plain(&refusal.message));
    if confirm(question)? {
        Ok(())
    } else {
        Err(refusal)
    }
}

/// Fails unless the user agrees to send something to a remote, with `--yes` or at the prompt.
pub fn confirm_publishing(question: &str, yes: bool) -> Result<()> {
    if yes {
        return Ok(());
    }
    if !can_ask() {
        let message = format!("nothing was sent, because there is no terminal to ask: {question}");
        return Err(Error::needs_person(Code::Confirm, message).hint("pass --yes to confirm"));
    }
    confirm_or_cancel(question)
}

/// Opens `text` in `$VISUAL` or `$EDITOR`, and returns it as the user left it.
pub fn edit(text: &str) -> Result<String> {
    let edited = Editor::default()
        .extension(".md")
        .require_save(false)
        .trim_newlines(false)
        .edit(text)
        .map_err(|error| Error::failed(Code::Editor, format!("cannot run your editor: {error}")))?;
    Ok(edited.unwrap_or_else(|| text.into()))
}

/// Asks for a line of text. Esc does nothing in a text field, so an empty answer cancels.
pub fn text(question: &str) -> Result<String> {
    let prompt = plain(question) + " (leave empty to cancel)";
    let typed = ask(|theme| {
        let input = Input::<String>::with_theme(theme).with_prompt(prompt);
        input.allow_empty(true).interact_text().map(Some)
    })?;
    if typed.trim().is_empty() {
        return Err(cancelled());
    }
    Ok(typed.trim().to_owned())
}

/// Returns the repos that the flags name, or asks the user to choose if the engine needs a choice.
pub fn choose_repos(ws: &Workspace, choice: &RepoChoice) -> Result<Vec<RepoName>> {
    with_repo_choice(ws, choice, |choice| ws.choose(choice))
}

/// Calls `operation` with `choice`. If the engine needs the user to choose repos, asks and calls it again.
pub fn with_repo_choice<T>(
    ws: &Workspace,
    choice: &RepoChoice,
    operation: impl Fn(&RepoChoice) -> Result<T>,
) -> Result<T> {
    match operation(choice) {
        Err(error) if error.code == Code::ChooseRepos && can_ask() => {
            operation(&ask_for_repos(&ws.place.repo_names())?)
        }
        result => result,
    }
}

fn ask_for_repos(names: &[RepoName]) -> Result<RepoChoice> {
    enum Answer {
        All,
        Several,
        One,
        Cancel,
    }

    let mut preview = join(names.iter().take(REPOS_PREVIEWED), ", ");
    if names.len() > REPOS_PREVIEWED {
        preview += ", …";
    }
    let options = vec![
        (
            format!("All {} repos ({preview})", names.len()),
            Answer::All,
        ),
        ("Pick a subset".into(), Answer::Several),
        ("Just one repo".into(), Answer::One),
        ("Cancel".into(), Answer::Cancel),
    ];
    match select("Which repos?", options)? {
        Answer::All => Ok(RepoChoice::All),
        Answer::Several => Ok(RepoChoice::Named(ask_for_several_repos(names)?)),
        // The question comes up only outside every repo, so there is no current repo to assume.
        Answer::One => {
            let options = names.iter().map(|name| (name.to_string(), name.clone()));
            let name = select("Which one?", options.collect())?;
            Ok(RepoChoice::Named(vec![name]))
        }
        Answer::Cancel => Err(cancelled()),
    }
}

fn ask_for_several_repos(names: &[RepoName]) -> Result<Vec<RepoName>> {
    let labels = names.iter().map(|name| plain(name.as_str()));
    let picked = ask(|theme| {
        MultiSelect::with_theme(theme)
            .with_prompt("Space picks, Enter confirms")
            .items(labels)
            .interact_opt()
    })?;
    if picked.is_empty() {
        return Err(cancelled());
    }
    Ok(picked.iter().map(|index| names[*index].clone()).collect())
}
