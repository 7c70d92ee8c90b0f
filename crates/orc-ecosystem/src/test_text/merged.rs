//! Looks for the assertions of a test that is gone in the tests that remain.

use super::compare::{Comparison, body};
use super::insertions::{is_assertion, variables};
use super::side::{Parsed, Side};
use super::syntax::{Kind, Node};
use super::vocabulary as words;

/// This many other statements may stand between those that one assertion needs.
const MAX_BETWEEN: usize = 30;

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
            if !remaining.iter().any(|test| contains(test, gone, &needed)) {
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
