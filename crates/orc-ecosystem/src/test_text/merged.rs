//! Looks for the assertions of a test that is gone in the tests that remain.

use super::compare::{Comparison, body};
use super::insertions::{is_assertion, variables};
use super::item::Role;
use super::side::{Parsed, Side};
use super::syntax::{Kind, Node};
use super::vocabulary as words;

/// This many other statements may stand between those that one assertion needs.
const MAX_BETWEEN: usize = 30;

/// A row of a table may have this many values besides those of an assertion, such as its name.
const MAX_OTHER_VALUES: usize = 2;

/// Tells whether each assertion of `gone`, with the statements that prepare it, is in another test.
///
/// Only tests that were there before count. The runner has reported no new test, so a function
/// that looks like one does not run.
pub fn keeps_assertions(gone: &Parsed, old: &Side, new: &Side) -> bool {
    let Some(statements) = body(&gone.tree).map(|body| &body.children) else {
        return false;
    };
    let remains = |test: &&Parsed| {
        test.item.is_test()
            && !test.item.has_place_of(&gone.item)
            && old
                .suite
                .iter()
                .any(|before| before.item.has_place_of(&test.item))
    };
    let remaining: Vec<&Parsed> = new.suite.iter().filter(remains).collect();
    let mut needed = Vec::new();
    for (index, statement) in statements.iter().enumerate() {
        // A docstring checks nothing.
        if statement.kind == Kind::Text && index == 0 {
            continue;
        }
        needed.push(statement);
        if is_assertion(statement) || index + 1 == statements.len() {
            let runs_them =
                |test: &&Parsed| contains(test, gone, &needed) || has_row(test, &needed, new);
            if !remaining.iter().any(runs_them) {
                return false;
            }
            needed.pop();
        }
    }
    !statements.is_empty()
}

/// Tells whether `test` runs the `needed` statements of `gone`.
fn contains(test: &Parsed, gone: &Parsed, needed: &[&Node]) -> bool {
    let Some(block) = body(&test.tree) else {
        return false;
    };
    let is_escape = |node: &&Node| {
        node.kind != Kind::Text && words::is_in(words::ESCAPES, &node.text) && !node.is("function")
    };
    let escapes = |node: &Node| node.walk().into_iter().filter(is_escape).count();
    // This is how `it.skip(…)` and the option `{ skip: true }` show.
    if escapes(&test.tree) > escapes(block) {
        return false;
    }
    let own = variables(&gone.tree);
    let used = gone
        .tree
        .walk()
        .into_iter()
        .filter(|node| matches!(node.kind, Kind::Name | Kind::Call));
    let outside: Vec<&str> = used
        .map(|node| node.text.as_str())
        .filter(|name| !own.contains(name))
        .collect();
    for (start, statement) in block.children.iter().enumerate() {
        let last = block.children.len().min(start + needed.len() + MAX_BETWEEN);
        for end in start + needed.len()..=last {
            let part = &block.children[start..end];
            let mut comparison = Comparison::new(None, gone, part);
            if comparison.attributes(&gone.attributes, &test.attributes)
                && comparison.statements(needed, part, false)
            {
                return true;
            }
        }
        let is_assignment = |node: &&Node| node.kind == Kind::Assignment;
        let mut assigned = statement
            .walk()
            .into_iter()
            .filter(is_assignment)
            .flat_map(|node| node.children[0].names());
        let redefines = assigned.any(|name| outside.contains(&name));
        if redefines || statement.mentions(words::ESCAPES) {
            return false;
        }
    }
    false
}

/// Tells whether `test` makes the calls of the `needed` statements in a loop, over a table that has
/// their values in one row. The table may be a constant outside the test.
fn has_row(test: &Parsed, needed: &[&Node], new: &Side) -> bool {
    let Some(block) = body(&test.tree) else {
        return false;
    };
    let nodes = block.walk();
    let is_called = |call: &Node| nodes.iter().any(|it| it.is_call() && it.text == call.text);
    let mut calls = needed.iter().flat_map(|statement| statement.walk());
    let wanted: Vec<&str> = needed.iter().flat_map(|it| values(it)).collect();
    if wanted.is_empty()
        || !block.mentions("for forEach")
        || block.mentions(words::ESCAPES)
        || !calls.all(|node| !node.is_call() || is_called(node))
    {
        return false;
    }

    let used = block.names();
    let constants = new.suite.iter().filter(|other| {
        other.item.role == Role::Definition && used.contains(other.item.name.as_str())
    });
    let is_row = |node: &Node| {
        let mut others = values(node);
        for value in &wanted {
            let Some(index) = others.iter().position(|other| other == value) else {
                return false;
            };
            others.swap_remove(index);
        }
        others.len() <= MAX_OTHER_VALUES
    };
    let outside = constants.flat_map(|constant| constant.tree.walk());
    nodes.iter().copied().chain(outside).any(is_row)
}

/// Returns the literal values in a node. A minus sign counts as one.
fn values(node: &Node) -> Vec<&str> {
    let is_value = |node: &&Node| {
        matches!(node.kind, Kind::Number | Kind::Text)
            || words::is_in("- true false True False", &node.text)
    };
    let found = node.walk().into_iter().filter(is_value);
    found.map(|node| node.text.as_str()).collect()
}
