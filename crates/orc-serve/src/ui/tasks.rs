//! The list of all tasks, a page at a time.

use maud::{Markup, html};
use orc_engine::Workspace;
use orc_engine::ops::board;
use orc_model::error::Result;
use orc_model::records::Task;
use orc_model::task::Status;
use serde::Deserialize;
use strum::IntoEnumIterator;

use super::frame::Page;
use super::words;

const PAGE: u32 = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    status: String,
    q: String,
    skip: u32,
}

pub fn page(ws: &Workspace, Search { status, q, skip }: &Search) -> Result<Page> {
    let chosen: Option<Status> = status.parse().ok();
    let mut tasks = board::search(ws, chosen, q, *skip, PAGE + 1)?;
    let has_more = tasks.len() > PAGE as usize;
    tasks.truncate(PAGE as usize);
    let name = |status: Option<Status>| status.map(|status| status.to_string()).unwrap_or_default();
    let url = |status, skip: u32| {
        format!(
            "tasks?status={}&q={}&skip={skip}",
            name(status),
            words::encode(q)
        )
    };
    let body = html! {
        section #search {
            h1 { "Tasks" }
            form.search action="tasks" role="search" {
                input type="hidden" name="status" value=(name(chosen));
                input type="search" name="q" value=(q) data-key="/" placeholder="Id, title or repo" aria-label="Search the tasks";
                nav.tabs aria-label="Status" {
                    @for status in [None].into_iter().chain(Status::iter().map(Some)) {
                        a href=(url(status, 0)) aria-current=[(status == chosen).then_some("page")] {
                            @if status.is_some() { (name(status).replace('_', " ")) } @else { "all" }
                        }
                    }
                }
            }
        }
        section #found {
            @if tasks.is_empty() { p.calm { "No task matches. " code { "orc task add TITLE" } " adds one." } }
            (list(&tasks))
            p.more {
                @if *skip > 0 { a.button href=(url(chosen, skip.saturating_sub(PAGE))) { "Previous" } " " }
                @if has_more { a.button href=(url(chosen, skip.saturating_add(PAGE))) { "Next" } }
            }
        }
    };
    Ok(Page {
        title: "Tasks".into(),
        body,
    })
}

pub fn list(tasks: &[Task]) -> Markup {
    html! {
        ul.rows {
            @for task in tasks {
                li { (words::task_link(task)) (words::repo(task)) span.aside { (words::cost(&task.usage)) " " (words::ago(&task.updated_at)) } (words::badge(task)) }
            }
        }
    }
}
