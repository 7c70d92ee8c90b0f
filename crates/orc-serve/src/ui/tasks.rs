//! Renders the searchable list of all tasks, a page at a time.

use maud::{Markup, html};
use orc_engine::Workspace;
use orc_engine::ops::dashboard;
use orc_model::error::Result;
use orc_model::records::Task;
use orc_model::task::Status;
use serde::Deserialize;
use strum::IntoEnumIterator;

use super::format;
use super::layout::Page;

const PAGE_SIZE: u32 = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    status: String,
    #[serde(rename = "q")]
    query: String,
    skip: u32,
}

pub fn page(ws: &Workspace, search: &Search) -> Result<Page> {
    let status: Option<Status> = search.status.parse().ok();
    let mut tasks = dashboard::search(ws, status, &search.query, search.skip, PAGE_SIZE + 1)?;
    let has_more = tasks.len() > PAGE_SIZE as usize;
    tasks.truncate(PAGE_SIZE as usize);
    let previous = url(status, &search.query, search.skip.saturating_sub(PAGE_SIZE));
    let next = url(status, &search.query, search.skip.saturating_add(PAGE_SIZE));
    let body = html! {
        section #search { h1 { "Tasks" } (search_form(status, &search.query)) }
        section #found {
            @if tasks.is_empty() {
                p.calm { "No task matches. " code { "orc task add TITLE" } " adds one." }
            }
            (list(&tasks))
            p.more {
                @if search.skip > 0 { a.button href=(previous) { "Previous" } " " }
                @if has_more { a.button href=(next) { "Next" } }
            }
        }
    };
    Ok(Page {
        title: "Tasks".into(),
        body,
    })
}

fn search_form(chosen: Option<Status>, query: &str) -> Markup {
    let tab = |status: Option<Status>, label: &str| {
        let current = (status == chosen).then_some("page");
        html! { a href=(url(status, query, 0)) aria-current=[current] { (label) } }
    };
    html! {
        form.search action="tasks" role="search" {
            input type="hidden" name="status" value=(status_parameter(chosen));
            input type="search" name="q" value=(query) data-key="/"
                placeholder="Id, title or repo" aria-label="Search the tasks";
            nav.tabs aria-label="Status" {
                (tab(None, "all"))
                @for status in Status::iter() {
                    (tab(Some(status), &status.to_string().replace('_', " ")))
                }
            }
        }
    }
}

fn url(status: Option<Status>, query: &str, skip: u32) -> String {
    let status = status_parameter(status);
    let query = format::url_encode(query);
    format!("tasks?status={status}&q={query}&skip={skip}")
}

fn status_parameter(status: Option<Status>) -> String {
    status.map(|status| status.to_string()).unwrap_or_default()
}

pub fn list(tasks: &[Task]) -> Markup {
    html! {
        ul.rows {
            @for task in tasks {
                li {
                    (format::task_link(task))
                    (format::repo(task))
                    span.aside { (format::cost(&task.usage)) " " (format::ago(&task.updated_at)) }
                    (format::badge(task))
                }
            }
        }
    }
}
