//! What is around every page.

use maud::{DOCTYPE, Markup, html};
use orc_engine::Workspace;
use orc_engine::ops::board;
use orc_model::error::Result;
use orc_model::text::plain;

/// Each child of the body has an id. The script replaces those that have changed, and leaves the rest alone.
pub struct Page {
    pub title: String,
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

pub fn around(ws: Option<&Workspace>, token: &str, Page { title, body }: Page) -> Result<String> {
    let name = plain(
        &ws.and_then(|ws| ws.root().file_name())
            .unwrap_or_default()
            .to_string_lossy(),
    );
    let waiting = ws.map(board::waiting).transpose()?.unwrap_or_default();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                base href={ "/" (token) "/" };
                title { @if waiting > 0 { "(" (waiting) ") " } (plain(&title)) " · " (name) " · orc" }
                link rel="icon" href="icon.svg";
                link rel="stylesheet" href="page.css";
                script type="module" src="page.js" {}
            }
            body {
                header.top {
                    a.brand href="./" { img src="icon.svg" alt=""; "orc" span { (name) } }
                    nav #nav {
                        a href="./" data-key="o" { "Overview" @if waiting > 0 { span.count { (waiting) } } }
                        a href="tasks" data-key="t" { "Tasks" }
                    }
                    span #link role="status" {}
                    button.quiet #theme type="button" aria-label="Switch between light and dark" { "◐" }
                    button.quiet #help type="button" data-key="?" aria-label="Keyboard shortcuts" { "?" }
                }
                main { (body) }
                div #toast role="alert" hidden {}
                dialog #keys {
                    h2 { "Keys" }
                    dl { @for (key, meaning) in KEYS { dt { kbd { (key) } } dd { (meaning) } } }
                    form method="dialog" { button { "Close" } }
                }
            }
        }
    };
    Ok(page.into_string())
}
