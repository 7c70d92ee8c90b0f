//! Decides whether a statement that was added to a test leaves the test's old checks as they were.

use std::collections::{BTreeMap, BTreeSet};

use super::names::Names;
use super::side::Parsed;
use super::syntax::{Kind, Node};
use super::vocabulary::{self as words, is_in};

/// The statements that have been added to one test so far.
pub struct Insertions<'a> {
    names: Option<&'a Names<'a>>,
    /// The variables, constants and functions that the old test uses.
    old_names: BTreeSet<&'a str>,
    /// The old variables, and the new ones that were made from them.
    watched: BTreeSet<&'a str>,
    /// Whether the test passes by failing, so that even an added assertion could make it pass.
    expects_failure: bool,
    /// The values of new variables, which can stand where the old test had the value itself.
    values: BTreeMap<&'a str, &'a Node>,
    /// The new variables that share nothing with the old ones, and so may be changed.
    independent: BTreeSet<&'a str>,
    /// The new variables whose values have effects, and so have to replace a part of the next statement.
    awaited: Vec<&'a Node>,
}

impl<'a> Insertions<'a> {
    pub fn new(names: Option<&'a Names<'a>>, old: &'a Parsed) -> Self {
        let is_used = |node: &&Node| matches!(node.kind, Kind::Name | Kind::Call);
        let used = old.tree.walk().into_iter().filter(is_used);
        let mut trees = old.attributes.iter().chain([&old.tree]);
        let mut watched = variables(&old.tree);
        watched.retain(|name| !is_in("t tb b err", name));
        Self {
            names,
            old_names: used.map(|node| node.text.as_str()).collect(),
            watched,
            expects_failure: trees.any(|tree| tree.mentions(words::EXPECTING_FAILURE)),
            values: BTreeMap::new(),
            independent: BTreeSet::new(),
            awaited: Vec::new(),
        }
    }

    pub fn value_of(&self, name: &str) -> Option<&'a Node> {
        self.values.get(name).copied()
    }

    /// Notes that an old statement has been found as `new`, and tells whether that uses each
    /// variable which was taken out of it.
    pub fn pass(&mut self, new: &Node) -> bool {
        if !is_assertion(new) && new.kind != Kind::Assignment {
            // The statement could have changed what the values would be.
            self.values.clear();
        }
        let awaited = std::mem::take(&mut self.awaited);
        awaited
            .iter()
            .all(|variable| variable.text != "_" && new.names().contains(variable.text.as_str()))
    }

    /// Tells whether the test can assign to `target` without changing anything that it had.
    pub fn is_unused(&self, target: &Node) -> bool {
        target.kind == Kind::Name
            && (is_in("_ err ok", &target.text) || !self.old_names.contains(target.text.as_str()))
    }

    /// Tells whether a statement is harmless after all of the old ones.
    pub fn accept_at_end(&self, statement: &Node) -> bool {
        // Rust's items and JavaScript's functions count from the start of their block.
        let redefines = match &statement.children[..] {
            [targets, _] if statement.kind == Kind::Assignment => targets
                .names()
                .iter()
                .any(|name| name.starts_with(char::is_uppercase) && self.old_names.contains(name)),
            parts => parts.first().is_some_and(|first| {
                is_in(
                    "fn function use struct enum type mod macro_rules",
                    &first.text,
                )
            }),
        };
        !self.expects_failure && !redefines
    }

    /// Tells whether a statement is harmless before the old statements `following`, and notes the
    /// variables that it declares.
    pub fn accept(&mut self, statement: &'a Node, following: &[&Node]) -> bool {
        if statement.mentions(words::ESCAPES) {
            return false;
        }
        for effect in statement.walk() {
            if self.could_change_state(effect) {
                if !is_taken_from(statement, effect, following) {
                    return false;
                }
                self.awaited.extend(statement.children[0].children.first());
            }
        }
        let mentioned = statement.names();
        let is_independent = !mentioned.iter().any(|name| self.watched.contains(name));
        let is_new = |name: &str| !self.values.contains_key(name);
        let redeclares = statement.kind == Kind::Assignment
            && !statement.children[0].names().into_iter().all(is_new);
        let mutates =
            |node: &&Node| node.text == "mut" || (node.is_call() && words::is_mutating(&node.text));
        if !is_assertion(statement) || statement.walk().iter().any(mutates) {
            // A new variable that has been used may no longer hold its first value.
            self.values.retain(|name, _| !mentioned.contains(name));
        }
        let root = root(statement);
        if root.kind == Kind::Name && self.independent.contains(root.text.as_str()) {
            return is_independent;
        }
        if let (Kind::Assignment, [targets, value]) = (statement.kind, &statement.children[..]) {
            let is_free = |target: &Node| {
                let is_global = self.names.is_some()
                    && statement.text.is_empty()
                    && !is_in("_ err ok", &target.text);
                self.is_unused(target) && !is_global && !is_read_next(&target.text, following)
            };
            if redeclares || !targets.children.iter().all(is_free) {
                return false;
            }
            let declared = targets
                .names()
                .into_iter()
                .filter(|name| !is_in("_ err ok", name));
            if is_independent {
                self.independent.extend(declared);
            } else {
                self.watched.extend(declared);
            }
            if let Some(first) = targets
                .children
                .first()
                .filter(|first| !is_in("_ err ok", &first.text))
            {
                self.values.insert(&first.text, value);
            }
            return true;
        }
        let is_bookkeeping = statement.is_call()
            && is_in(
                "Helper Parallel Log Logf println! eprintln! print",
                &statement.text,
            );
        // Where tests are merged, the old test has passed as it was, and the other test brings its own steps.
        let is_other_step = self.names.is_none() && statement.is_call();
        is_bookkeeping
            || is_other_step
            || (!self.expects_failure && (is_assertion(statement) || self.accept_blocks(statement)))
    }

    /// Tells whether a statement is a loop, branch or subtest with only harmless statements in it.
    fn accept_blocks(&mut self, statement: &'a Node) -> bool {
        let parts = match statement.children.last() {
            Some(callback) if statement.text == "Run" => &callback.children,
            _ if statement
                .children
                .first()
                .is_some_and(|first| first.is("if") || first.is("for")) =>
            {
                &statement.children
            }
            _ => return false,
        };
        let values = self.values.clone();
        let blocks = parts.iter().filter(|part| part.kind == Kind::Block);
        let is_harmless = blocks
            .flat_map(|block| &block.children)
            .all(|inner| self.accept(inner, &[]));
        self.values.retain(|name, _| values.contains_key(name));
        is_harmless
    }

    /// Tells whether a node could change a variable that the old checks go on to read.
    fn could_change_state(&self, node: &Node) -> bool {
        let has_watched = |node: &Node| node.names().iter().any(|name| self.watched.contains(name));
        let could_mutate =
            |names: &Names| words::is_mutating(&node.text) || names.is_shadowed(node);
        match node.kind {
            Kind::Borrow => node.text == "mut" && has_watched(node),
            Kind::Assignment => node.text.is_empty() && has_watched(&node.children[0]),
            Kind::Sequence => node.children.windows(2).any(|pair| {
                pair[1].kind == Kind::Symbol
                    && is_in("= += -= *= /= %= |= &= ^= ++ --", &pair[1].text)
                    && has_watched(&pair[0])
            }),
            Kind::Call | Kind::Member => self.names.is_some_and(could_mutate) && has_watched(node),
            _ => false,
        }
    }
}

/// Tells whether a statement is an assertion and nothing else.
pub fn is_assertion(statement: &Node) -> bool {
    match statement.kind {
        Kind::FailIf => true,
        Kind::Sequence => statement.children.first().is_some_and(|first| {
            first.is("assert")
                || (first.is("await") && statement.children.iter().skip(1).any(is_assertion))
        }),
        Kind::Call | Kind::Name => words::is_assertion(&statement.text),
        Kind::Member => {
            (statement.text != "expect" && words::is_assertion(&statement.text))
                || is_assertion(&statement.children[0])
        }
        _ => false,
    }
}

/// Returns the variables that an item declares: its parameters, and those of assignments and loops.
pub fn variables(tree: &Node) -> BTreeSet<&str> {
    let mut found = BTreeSet::new();
    for node in tree.walk() {
        match (node.kind, &node.children[..]) {
            (Kind::Assignment, [targets, _]) => {
                let plain = targets
                    .children
                    .iter()
                    .filter(|target| target.kind != Kind::Member);
                found.extend(plain.flat_map(Node::names));
            }
            (Kind::Sequence, [first, rest @ ..]) if first.is("for") || first.is("|") => {
                let ends =
                    |node: &&Node| is_in("in of := : |", &node.text) || node.kind == Kind::Block;
                found.extend(
                    rest.iter()
                        .take_while(|node| !ends(node))
                        .flat_map(Node::names),
                );
            }
            (Kind::Sequence, [head, _]) if std::ptr::eq(node, tree) && head.is_call() => {
                found.extend(head.names())
            }
            (Kind::Call, _) if node.text == "func" => found.extend(node.names()),
            _ => {}
        }
    }
    // A constant that is an item of its own is known to other items too.
    let is_constant = matches!(&tree.children[..], [only] if tree.kind == Kind::Block && only.kind == Kind::Assignment);
    found.retain(|name| {
        !is_constant && !is_in(words::KEYWORDS, name) && !name.starts_with(char::is_uppercase)
    });
    found
}

/// Tells whether a declaration can be a part of the next old statement that now has its own line.
fn is_taken_from(declaration: &Node, effect: &Node, following: &[&Node]) -> bool {
    let is_alike = |old: &&Node| old.kind == effect.kind && old.text == effect.text;
    declaration.kind == Kind::Assignment
        && (effect.is_call() || effect.kind == Kind::Borrow)
        && following
            .first()
            .is_some_and(|next| next.walk().iter().any(is_alike))
}

/// Returns the value that a statement acts on, such as `config` in `config.limit = 1`.
fn root(statement: &Node) -> &Node {
    match (statement.kind, &statement.children[..]) {
        (Kind::Sequence, [first, call]) if first.is("defer") => root(call),
        (Kind::Assignment, [targets, _])
            if statement.text.is_empty() && targets.children.len() == 1 =>
        {
            root(&targets.children[0])
        }
        (Kind::Member, [owner, ..]) => root(owner),
        _ => statement,
    }
}

/// Tells whether the next statement that mentions a variable reads the value that it has now.
fn is_read_next(name: &str, following: &[&Node]) -> bool {
    let next = following
        .iter()
        .find(|statement| name != "_" && statement.names().contains(name));
    next.is_some_and(|next| {
        next.kind != Kind::Assignment || next.children[1].names().contains(name)
    })
}
