//! Draws tasks in columns, each to the right of the tasks that it depends on.

use std::collections::HashMap;

use maud::{Markup, html};
use orc_model::records::Task;
use orc_model::text::plain;

use super::format;

const BOX_WIDTH: usize = 212;
const BOX_HEIGHT: usize = 54;
const COLUMN_GAP: usize = 48;
const ROW_GAP: usize = 14;
const MARGIN: usize = 2;
const MAX_TITLE_CHARS: usize = 26;
/// With more tasks than this, boxes and arrows are unreadable, and each task is a small square.
const MAX_BOXES: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Cell {
    column: usize,
    row: usize,
}

impl Cell {
    fn left(self) -> usize {
        MARGIN + self.column * (BOX_WIDTH + COLUMN_GAP)
    }

    fn top(self) -> usize {
        MARGIN + self.row * (BOX_HEIGHT + ROW_GAP)
    }
}

pub fn draw(tasks: &[Task]) -> Markup {
    if tasks.len() > MAX_BOXES {
        return squares(tasks);
    }
    let dependencies = dependency_indices(tasks);
    let cells = assign_cells(&dependencies);
    let last_left = cells.iter().map(|cell| cell.left()).max().unwrap_or(MARGIN);
    let last_top = cells.iter().map(|cell| cell.top()).max().unwrap_or(MARGIN);
    let width = last_left + BOX_WIDTH + MARGIN;
    let height = last_top + BOX_HEIGHT + MARGIN;
    html! {
        div.scroll data-name="graph" {
            svg.graph width=(width) height=(height) role="group" aria-label="The task graph" {
                @for (cell, earlier) in cells.iter().zip(&dependencies) {
                    @for index in earlier { path d=(arrow(cells[*index], *cell)) {} }
                }
                @for (task, cell) in tasks.iter().zip(&cells) { (task_box(task, *cell)) }
            }
        }
    }
}

fn squares(tasks: &[Task]) -> Markup {
    html! {
        div.squares {
            @for task in tasks {
                a.(format::state(task).class) href=(format::task_url(&task.id))
                    title=(tooltip(task)) tabindex="-1" {}
            }
        }
    }
}

/// Returns, for each task, the indices in `tasks` of the tasks that it depends on.
fn dependency_indices(tasks: &[Task]) -> Vec<Vec<usize>> {
    let indices: HashMap<_, _> = tasks.iter().map(|task| &task.id).zip(0..).collect();
    let of_task = |task: &Task| {
        task.depends_on
            .iter()
            .filter_map(|id| indices.get(id).copied())
            .collect()
    };
    tasks.iter().map(of_task).collect()
}

/// Returns the SVG path of an arrow that runs straight, then curves in the gap before `to`.
fn arrow(from: Cell, to: Cell) -> String {
    let start_x = from.left() + BOX_WIDTH;
    let start_y = from.top() + BOX_HEIGHT / 2;
    let end_x = to.left();
    let end_y = to.top() + BOX_HEIGHT / 2;
    let gap_start = end_x.saturating_sub(COLUMN_GAP);
    let gap_middle = end_x.saturating_sub(COLUMN_GAP / 2);
    let curve = format!("C{gap_middle} {start_y} {gap_middle} {end_y} {end_x} {end_y}");
    let head = "m-6 -4l6 4l-6 4";
    format!("M{start_x} {start_y}H{gap_start}{curve}{head}")
}

fn tooltip(task: &Task) -> String {
    plain(&format!(
        "{} {}: {}",
        task.id,
        task.title,
        format::state(task).name
    ))
}

fn task_box(task: &Task, cell: Cell) -> Markup {
    let state = format::state(task);
    let repo = task.repo.as_ref().map_or("", |repo| repo.as_str());
    let id_and_repo = plain(&format!("{:.10} {repo:.9}", task.id));
    let x = cell.left();
    let y = cell.top();
    html! {
        a.(state.class) href=(format::task_url(&task.id)) {
            title { (tooltip(task)) }
            rect x=(x) y=(y) width=(BOX_WIDTH) height=(BOX_HEIGHT) rx="8" {}
            text x=(x + 12) y=(y + 22) { (short_title(task)) }
            text.small x=(x + 12) y=(y + 41) { (id_and_repo) }
            text.state x=(x + BOX_WIDTH - 12) y=(y + 41) { (state.name) }
        }
    }
}

fn short_title(task: &Task) -> String {
    let title = plain(&task.title);
    if title.chars().count() <= MAX_TITLE_CHARS {
        return title;
    }
    let start: String = title.chars().take(MAX_TITLE_CHARS - 1).collect();
    format!("{}…", start.trim_end())
}

/// Returns the cell of each node. A node is level with its topmost dependency if that row is free.
fn assign_cells(dependencies: &[Vec<usize>]) -> Vec<Cell> {
    let columns = assign_columns(dependencies);
    let mut left_to_right: Vec<_> = (0..dependencies.len()).collect();
    left_to_right.sort_by_key(|node| columns[*node]);

    let mut cells: Vec<Option<Cell>> = vec![None; dependencies.len()];
    for node in left_to_right {
        let earlier_cells = dependencies[node].iter().filter_map(|other| cells[*other]);
        let row = earlier_cells.map(|cell| cell.row).min().unwrap_or(0);
        let mut cell = Cell {
            column: columns[node],
            row,
        };
        while cells.contains(&Some(cell)) {
            cell.row += 1;
        }
        cells[node] = Some(cell);
    }
    cells.into_iter().flatten().collect()
}

/// Returns the column of each node, which is the length of the longest chain that it depends on.
fn assign_columns(dependencies: &[Vec<usize>]) -> Vec<usize> {
    let node_count = dependencies.len();
    let mut columns = vec![0; node_count];
    // Each pass gets one more link of every chain right, and no chain is longer than the graph.
    for _ in 0..node_count {
        for (node, earlier) in dependencies.iter().enumerate() {
            let column = earlier.iter().map(|other| columns[*other] + 1).max();
            columns[node] = column.unwrap_or(0).min(node_count);
        }
    }
    columns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diamond_that_is_listed_backwards_runs_left_to_right() {
        let expected = [(2, 0), (1, 0), (1, 1), (0, 0)].map(|(column, row)| Cell { column, row });
        assert_eq!(
            assign_cells(&[vec![1, 2], vec![3], vec![3], vec![]]),
            expected
        );
    }
}
