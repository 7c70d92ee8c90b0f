//! Renders the HTML document around every page.

use maud::{DOCTYPE, Markup, html};
use orc_engine::Workspace;
use orc_engine::ops::dashboard;
use orc_model::error::Result;
use orc_model::text::plain;

pub struct Page {
    pub title: String,
    /// Each child has an id. The script replaces the children that have changed, and keeps the rest.
    pub body: Markup,
}

const KEYS: [(&str, &str); 7] = [
    ("j, k", "Next and previous item"),
    ("Enter", "Open it"),
    ("o", "Overview"),
    ("t", "Tasks"),
    ("/", "Search the tasks"),
    ("c", "Comment on this task"),
    ("?", "These keys"),
];

/// Returns the document for `page`, with the workspace's name and its number of waiting tasks.
pub fn in_workspace(ws: &Workspace, token: &str, page: &Page) -> Result<String> {
    let name = ws.root().file_name().unwrap_or_default().to_string_lossy();
    let waiting = dashboard::waiting(ws)?;
    Ok(document(&plain(&name), waiting, token, page))
}

/// Returns the document for an error page, for which the workspace may not be readable.
pub fn without_workspace(token: &str, page: &Page) -> String {
    document("", 0, token, page)
}

fn document(workspace: &str, waiting: u32, token: &str, page: &Page) -> String {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                base href={ "/" (token) "/" };
                title {
                    @if waiting > 0 { "(" (waiting) ") " }
                    (plain(&page.title)) " · " (workspace) " · orc"
                }
                link rel="icon" href="icon.svg";
                link rel="stylesheet" href="page.css";
                script type="module" src="page.js" {}
            }
            body {
                (header(workspace, waiting))
                main { (page.body) }
                div #toast role="alert" hidden {}
                dialog #keys {
                    h2 { "Keys" }
                    dl { @for (key, meaning) in KEYS { dt { kbd { (key) } } dd { (meaning) } } }
                    form method="dialog" { button { "Close" } }
                }
            }
        }
    };
    document.into_string()
}

fn header(workspace: &str, waiting: u32) -> Markup {
    html! {
        header.top {
            a.brand href="./" { img src="icon.svg" alt=""; "orc" span { (workspace) } }
            nav #nav {
                a href="./" data-key="o" {
                    "Overview" @if waiting > 0 { span.count { (waiting) } }
                }
                a href="tasks" data-key="t" { "Tasks" }
            }
            span #link role="status" {}
            button.quiet #theme type="button" aria-label="Switch between light and dark" { "◐" }
            button.quiet #help type="button" data-key="?" aria-label="Keyboard shortcuts" { "?" }
        }
    }
}
