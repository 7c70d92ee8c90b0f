//! Cuts the lists in an answer into pages.
//!
//! An answer that is complete, and was not requested as a page, gets no paging fields.

use std::collections::BTreeMap;

use orc_engine::ops::status;
use orc_engine::ops::task::TaskSelection;
use orc_engine::ops::worktree::{Client, bad_cursor};
use orc_model::error::Result;
use orc_model::limits;
use orc_model::names::TaskId;
use orc_model::records::{Scope, Task, Worktree};
use orc_model::report::Report;
use schemars::JsonSchema;
use serde::Serialize;

use super::params::PageRequest;

#[derive(Default, Serialize, JsonSchema)]
pub struct Position {
    /// How many there are on all pages together. It is left out if the answer is whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<usize>,
    /// The `cursor` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Tasks {
    tasks: Vec<Task>,
    #[serde(flatten)]
    position: Position,
}

#[derive(Serialize, JsonSchema)]
pub struct Worktrees {
    worktrees: Vec<Worktree>,
    #[serde(flatten)]
    position: Position,
}

#[derive(Serialize, JsonSchema)]
pub struct PageOf<T> {
    #[serde(flatten)]
    answer: T,
    /// The length of each list on all pages together. It is left out if the answer is whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    totals: Option<BTreeMap<&'static str, usize>>,
    /// The `cursor` of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

impl PageRequest {
    fn length(&self) -> usize {
        self.limit
            .unwrap_or(limits::MCP_DEFAULT_PAGE.max)
            .min(limits::MCP_PAGE.max)
    }

    /// Returns the cursor, or `None` for the first page, which an empty cursor also asks for.
    fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref().filter(|cursor| !cursor.is_empty())
    }

    fn offset(&self) -> Result<usize> {
        match self.cursor() {
            Some(cursor) => cursor.parse().map_err(|_| bad_cursor(cursor)),
            None => Ok(0),
        }
    }

    fn position(&self, total: usize, next_cursor: Option<String>) -> Position {
        if self.cursor.is_none() && next_cursor.is_none() {
            return Position::default();
        }
        Position {
            total: Some(total),
            next_cursor,
        }
    }
}

/// Returns a page of tasks.
///
/// The cursor is the id of the last task returned, so no task is skipped if another closes meanwhile.
pub fn tasks(
    client: &Client,
    scope: &Scope,
    selection: TaskSelection,
    request: &PageRequest,
) -> Result<Tasks> {
    let after = request.cursor().map(TaskId::new);
    // One task more than fits is fetched, to learn whether there is a next page.
    let (mut tasks, total) =
        client.list_tasks(scope, selection, after.as_ref(), request.length() + 1)?;
    let fetched = tasks.len();
    let length = length_that_fits(&[json_sizes(&tasks, 0, request.length())]);
    tasks.truncate(length);
    let last = tasks.last().map(|task| &task.id).or(after.as_ref());
    let next_cursor = if length < fetched {
        Some(last.map(TaskId::to_string).unwrap_or_default())
    } else {
        None
    };
    Ok(Tasks {
        tasks,
        position: request.position(total, next_cursor),
    })
}

pub fn worktrees(mut worktrees: Vec<Worktree>, request: &PageRequest) -> Result<Worktrees> {
    let start = request.offset()?;
    let total = worktrees.len();
    let end = start + length_that_fits(&[json_sizes(&worktrees, start, request.length())]);
    keep_range(&mut worktrees, start, end);
    Ok(Worktrees {
        worktrees,
        position: request.position(total, cursor_at(end, total)),
    })
}

/// A list of an answer, whatever its items are.
trait List {
    fn total(&self) -> usize;
    fn json_sizes(&self, start: usize, length: usize) -> Vec<usize>;
    fn keep_range(&mut self, start: usize, end: usize);
}

impl<T: Serialize> List for Vec<T> {
    fn total(&self) -> usize {
        self.len()
    }

    fn json_sizes(&self, start: usize, length: usize) -> Vec<usize> {
        json_sizes(self, start, length)
    }

    fn keep_range(&mut self, start: usize, end: usize) {
        keep_range(self, start, end);
    }
}

/// The lists of an answer, each with its name in `totals`.
type Lists<'a> = Vec<(&'static str, &'a mut dyn List)>;

pub fn status(status: status::Report, request: &PageRequest) -> Result<PageOf<status::Report>> {
    page_of(status, lists_of_status, request)
}

pub fn report(report: Report, request: &PageRequest) -> Result<PageOf<Report>> {
    page_of(report, lists_of_report, request)
}

fn lists_of_status(status: &mut status::Report) -> Lists<'_> {
    let mut lists: Lists = vec![
        ("flows", &mut status.flows),
        ("plugin_sessions", &mut status.plugin_sessions),
        ("worktrees", &mut status.worktrees),
        ("running", &mut status.running),
        ("attention", &mut status.attention),
        ("waiting_for_turn", &mut status.waiting_for_turn),
    ];
    if let Some(report) = &mut status.since_last_look {
        lists.push(("since_last_look.landed", &mut report.landed));
        lists.push(("since_last_look.landed_flows", &mut report.landed_flows));
        lists.push(("since_last_look.closed", &mut report.closed));
        lists.push(("since_last_look.waiting", &mut report.waiting));
        lists.push(("since_last_look.waiting_flows", &mut report.waiting_flows));
        lists.push(("since_last_look.running", &mut report.running));
    }
    lists
}

fn lists_of_report(report: &mut Report) -> Lists<'_> {
    vec![
        ("landed", &mut report.landed),
        ("landed_flows", &mut report.landed_flows),
        ("closed", &mut report.closed),
        ("waiting", &mut report.waiting),
        ("waiting_flows", &mut report.waiting_flows),
        ("running", &mut report.running),
    ]
}

/// Returns a page of `answer`, which holds the same range of each of its lists.
fn page_of<T>(
    mut answer: T,
    lists_of: fn(&mut T) -> Lists<'_>,
    request: &PageRequest,
) -> Result<PageOf<T>> {
    let start = request.offset()?;
    let lists = lists_of(&mut answer);
    let mut totals = BTreeMap::new();
    let mut sizes = Vec::new();
    for (name, list) in &lists {
        totals.insert(*name, list.total());
        sizes.push(list.json_sizes(start, request.length()));
    }
    let end = start + length_that_fits(&sizes);
    for (_, list) in lists {
        list.keep_range(start, end);
    }
    let next_cursor = cursor_at(end, totals.values().copied().max().unwrap_or_default());
    let is_page = request.cursor.is_some() || next_cursor.is_some();
    Ok(PageOf {
        answer,
        totals: if is_page { Some(totals) } else { None },
        next_cursor,
    })
}

/// Returns the size as JSON of each item that may go on the page.
fn json_sizes<T: Serialize>(items: &[T], start: usize, length: usize) -> Vec<usize> {
    items
        .iter()
        .skip(start)
        .take(length)
        .map(|item| serde_json::to_vec(item).map_or(0, |json| json.len()))
        .collect()
}

/// Returns how many items of each list fit on a page. The first always fits, so that paging advances.
fn length_that_fits(lists: &[Vec<usize>]) -> usize {
    let longest = lists.iter().map(Vec::len).max().unwrap_or_default();
    let mut size = 0;
    for index in 0..longest {
        size += lists
            .iter()
            .filter_map(|sizes| sizes.get(index))
            .sum::<usize>();
        if size > limits::MCP_PAGE_SIZE.max {
            return index.max(1);
        }
    }
    longest
}

fn keep_range<T>(items: &mut Vec<T>, start: usize, end: usize) {
    items.truncate(end);
    items.drain(..start.min(items.len()));
}

/// Returns the cursor of the page that begins at `offset`, or `None` if no item is left there.
fn cursor_at(offset: usize, total: usize) -> Option<String> {
    if offset < total {
        Some(offset.to_string())
    } else {
        None
    }
}
