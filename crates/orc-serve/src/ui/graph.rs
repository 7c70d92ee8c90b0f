//! Draws tasks in columns, each to the right of all that it waits for.

use std::collections::HashMap;

use maud::{Markup, html};
use orc_model::records::Task;
use orc_model::text::plain;

use super::words;

const WIDTH: usize = 212;
const HEIGHT: usize = 54;
const ACROSS: usize = WIDTH + 48;
const DOWN: usize = HEIGHT + 14;
const TITLE: usize = 26;

/// With more, boxes and lines say less than a square each.
const BOXES: usize = 80;

pub fn draw(tasks: &[Task]) -> Markup {
    let index: HashMap<_, _> = tasks
        .iter()
        .enumerate()
        .map(|(index, task)| (&task.id, index))
        .collect();
    let before: Vec<Vec<usize>> = tasks
        .iter()
        .map(|task| {
            task.depends_on
                .iter()
                .filter_map(|id| index.get(id).copied())
                .collect()
        })
        .collect();
    if tasks.len() > BOXES {
        return html! { div.squares { @for task in tasks { a.(words::state(task).0) href=(words::task_url(&task.id)) title=(label(task)) tabindex="-1" {} } } };
    }
    let places = places(&before);
    let corner = |task: usize| (places[task].0 * ACROSS + 2, places[task].1 * DOWN + 2);
    let (columns, rows) = places
        .iter()
        .fold((0, 0), |(columns, rows), (column, row)| {
            (columns.max(*column), rows.max(*row))
        });
    let edge = |from: usize, to: usize| {
        let ((left, top), (right, bottom)) = (corner(from), corner(to));
        let (left, top, bottom, bend) = (
            left + WIDTH,
            top + HEIGHT / 2,
            bottom + HEIGHT / 2,
            right.saturating_sub(24),
        );
        format!(
            "M{left} {top}H{}C{bend} {top} {bend} {bottom} {right} {bottom}m-6 -4l6 4l-6 4",
            right.saturating_sub(ACROSS - WIDTH)
        )
    };
    html! {
        div.scroll data-name="graph" {
            svg.graph width=(columns * ACROSS + WIDTH + 4) height=(rows * DOWN + HEIGHT + 4) role="group" aria-label="The task graph" {
                @for (to, earlier) in before.iter().enumerate() { @for from in earlier { path d=(edge(*from, to)) {} } }
                @for (index, task) in tasks.iter().enumerate() { (node(task, corner(index))) }
            }
        }
    }
}

fn label(task: &Task) -> String {
    plain(&format!(
        "{} {}: {}",
        task.id,
        task.title,
        words::state(task).1
    ))
}

fn node(task: &Task, (x, y): (usize, usize)) -> Markup {
    let ((class, state), title) = (words::state(task), plain(&task.title));
    let cut = if title.chars().count() > TITLE {
        format!(
            "{}…",
            title.chars().take(TITLE - 1).collect::<String>().trim_end()
        )
    } else {
        title
    };
    let facts = plain(&format!(
        "{:.10} {:.9}",
        task.id,
        task.repo.as_ref().map_or("", |repo| repo.as_str())
    ));
    html! {
        a.(class) href=(words::task_url(&task.id)) {
            title { (label(task)) }
            rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="8" {}
            text x=(x + 12) y=(y + 22) { (cut) }
            text.small x=(x + 12) y=(y + 41) { (facts) }
            text.state x=(x + WIDTH - 12) y=(y + 41) { (state) }
        }
    }
}

/// The column and the row of each node. A node stays level with the first that it waits for, where there is room.
fn places(before: &[Vec<usize>]) -> Vec<(usize, usize)> {
    let mut columns = vec![0; before.len()];
    for _ in before {
        for (node, earlier) in before.iter().enumerate() {
            columns[node] = earlier
                .iter()
                .map(|other| columns[*other] + 1)
                .max()
                .unwrap_or(0)
                .min(before.len());
        }
    }
    let mut order: Vec<_> = (0..before.len()).collect();
    order.sort_by_key(|node| columns[*node]);
    let mut places: Vec<Option<(usize, usize)>> = vec![None; before.len()];
    for node in order {
        let level = before[node]
            .iter()
            .filter_map(|other| places[*other])
            .map(|(_, row)| row)
            .min()
            .unwrap_or(0);
        places[node] = (level..)
            .map(|row| (columns[node], row))
            .find(|place| !places.contains(&Some(*place)));
    }
    places.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_diamond_that_is_listed_backwards_runs_left_to_right() {
        assert_eq!(
            super::places(&[vec![1, 2], vec![3], vec![3], vec![]]),
            [(2, 0), (1, 0), (1, 1), (0, 0)]
        );
    }
}
