//! Compares the old syntax tree of a test with the new one.
//!
//! The trees have to be equal, apart from a few kinds of edit that a change of signature needs.
//! Anything else is a difference, so a way to cheat that nobody has thought of is still reported.

use std::collections::{BTreeMap, BTreeSet};

use super::insertions::{Insertions, variables};
use super::names::{Names, Signature};
use super::side::{Parsed, key, type_of};
use super::syntax::{Kind, Node};
use super::vocabulary::{self as words, is_in};

/// A comparison gives up, and finds a difference, after this many pairs of nodes.
const MAX_STEPS: usize = 2_000_000;

/// What a comparison took to have happened to a name or to a function's arguments.
///
/// A real change of signature treats every use alike, so a subject can have only one outcome.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assumption {
    pub subject: String,
    /// The other name or the new order of the arguments. It is `None` if nothing has changed.
    pub outcome: Option<String>,
}

impl Assumption {
    pub fn renames(&self, name: &str) -> bool {
        self.subject.ends_with(&format!(" {name} became"))
    }
}

pub struct Comparison<'a> {
    /// This is `None` where signatures have to stay as they are.
    names: Option<&'a Names<'a>>,
    old_variables: BTreeSet<&'a str>,
    new_variables: BTreeSet<&'a str>,
    old_names: BTreeSet<&'a str>,
    new_names: BTreeSet<&'a str>,
    insertions: Insertions<'a>,
    /// The body of the old test. Statements after its end cannot change what it has checked.
    body: Option<&'a Node>,
    pub assumptions: Vec<Assumption>,
    /// A prefix for the subjects that only concern this item.
    place: String,
    steps: usize,
}

impl<'a> Comparison<'a> {
    pub fn new(names: Option<&'a Names<'a>>, old: &'a Parsed, new: &'a [Node]) -> Self {
        Self {
            names,
            old_variables: variables(&old.tree),
            new_variables: new.iter().flat_map(variables).collect(),
            old_names: old.tree.names(),
            new_names: new.iter().flat_map(Node::names).collect(),
            insertions: Insertions::new(names, old),
            body: body(&old.tree).filter(|_| old.item.is_test()),
            assumptions: Vec::new(),
            place: format!("{}:{}", old.item.file.path, old.item.span.start),
            steps: 0,
        }
    }

    /// Tells whether the attributes say the same, apart from harmless ones and further cases.
    pub fn attributes(&mut self, old: &'a [Node], new: &'a [Node]) -> bool {
        let matters = |attribute: &&Node| {
            let is_bare_test = attribute.text.eq_ignore_ascii_case("test");
            let has_options = attribute.walk().iter().any(|node| node.is("expected"));
            let root = attribute
                .owner()
                .filter(|_| !is_bare_test)
                .unwrap_or(attribute);
            has_options || !is_in(words::HARMLESS_ATTRIBUTES, &root.text)
        };
        let old: Vec<&Node> = old.iter().filter(matters).collect();
        let new: Vec<&Node> = new.iter().filter(matters).collect();
        let is_case = |added: &&Node| is_in(words::CASE_ATTRIBUTES, &added.text);
        let (places, added) = self.pair(&old, &new, |this, old, new| {
            old == new && this.same(old, new)
        });
        places.iter().all(Option::is_some) && added.iter().all(is_case)
    }

    /// Tells whether the nodes mean the same.
    pub fn same(&mut self, old: &'a Node, new: &'a Node) -> bool {
        self.steps += 1;
        self.steps < MAX_STEPS && self.attempt(|this| this.compare(old, new))
    }

    /// Runs a comparison, and takes back what it has assumed if it finds a difference.
    fn attempt(&mut self, comparison: impl FnOnce(&mut Self) -> bool) -> bool {
        let assumed = self.assumptions.len();
        let is_same = comparison(self);
        if !is_same {
            self.assumptions.truncate(assumed);
        }
        is_same
    }

    fn compare(&mut self, old: &'a Node, new: &'a Node) -> bool {
        let (old, new) = (self.without_conversions(old), self.without_conversions(new));
        if new.kind == Kind::Name
            && let Some(value) = self.insertions.value_of(&new.text)
            && self.same(old, value)
        {
            return true;
        }
        match (success_value(old), success_value(new)) {
            (Some(old), Some(inner)) => return self.same(old, inner),
            (None, Some(inner)) => return self.names.is_some() && self.same(old, inner),
            // As a pattern, `Some(x)` checks something and `x` does not.
            (Some(inner), None) => {
                return self.names.is_some() && inner.kind != Kind::Name && self.same(inner, new);
            }
            (None, None) => {}
        }
        if old.is_call() && new.is_call() {
            return self.calls(old, new);
        }
        match (old.kind, new.kind) {
            (Kind::Name, Kind::Name) => self.name(old, new),
            (Kind::Block, Kind::Block) => {
                let is_body = self.body.is_some_and(|body| std::ptr::eq(body, old));
                self.statements(&Vec::from_iter(&old.children), &new.children, is_body)
            }
            // Formatters add and remove the braces around a closure's one expression.
            (Kind::Block, _) => matches!(&old.children[..], [only] if self.same(only, new)),
            (_, Kind::Block) => matches!(&new.children[..], [only] if self.same(old, only)),
            (Kind::Assignment, Kind::Assignment) => self.assignments(old, new),
            (Kind::Record, Kind::Record) => self.records(old, new),
            (Kind::Table, Kind::Table) => {
                let (old, new) = (Vec::from_iter(&old.children), Vec::from_iter(&new.children));
                self.pair(&old, &new, Self::same)
                    .0
                    .iter()
                    .all(Option::is_some)
            }
            _ => {
                old.kind == new.kind
                    && old.text == new.text
                    && self.all(&old.children, &new.children)
            }
        }
    }

    fn all(&mut self, old: &'a [Node], new: &'a [Node]) -> bool {
        old.len() == new.len() && old.iter().zip(new).all(|(old, new)| self.same(old, new))
    }

    /// Finds a new node for each old one. Returns their positions, and the new nodes left over.
    fn pair(
        &mut self,
        old: &[&'a Node],
        new: &[&'a Node],
        fits: impl Fn(&mut Self, &'a Node, &'a Node) -> bool,
    ) -> (Vec<Option<usize>>, Vec<&'a Node>) {
        let mut left: Vec<usize> = (0..new.len()).collect();
        let mut places = vec![None; old.len()];
        // Equal nodes pair up first, so that an edited node cannot take the place of one of them.
        for must_be_equal in [true, false] {
            for (index, node) in old.iter().enumerate() {
                if places[index].is_none() {
                    let found = left.iter().position(|&at| {
                        (!must_be_equal || *node == new[at]) && fits(self, node, new[at])
                    });
                    places[index] = found.map(|at| left.remove(at));
                }
            }
        }
        (places, left.into_iter().map(|at| new[at]).collect())
    }

    /// Returns the value inside references, unwrapped results and conversions that keep it as it is.
    fn without_conversions(&self, mut node: &'a Node) -> &'a Node {
        loop {
            let is_shadowed = self.names.is_some_and(|names| names.is_shadowed(node));
            node = match (node.kind, &node.children[..]) {
                (Kind::Borrow, [inner]) => inner,
                (Kind::Call, [inner])
                    if self
                        .names
                        .is_some_and(|names| names.only_unwraps(&node.text)) =>
                {
                    inner
                }
                _ if is_shadowed => return node,
                (Kind::Call, [inner])
                    if inner.kind == Kind::Number && is_in(words::NUMBER_TYPES, &node.text) =>
                {
                    inner
                }
                (Kind::Call, [inner]) if node.text == "string" => inner,
                (Kind::Sequence, [slice, call])
                    if slice.kind == Kind::List
                        && call.text == "byte"
                        && call.children.len() == 1 =>
                {
                    &call.children[0]
                }
                (Kind::Member, [inner])
                    if is_in(words::UNWRAPPING, &node.text)
                        || is_in(words::CONVERSIONS, &node.text) =>
                {
                    inner
                }
                (Kind::Member, [owner, inner])
                    if is_in(words::HOLDERS, &owner.text) && is_in("new from of", &node.text) =>
                {
                    inner
                }
                _ => return node,
            };
        }
    }

    fn assume(&mut self, subject: String, outcome: Option<String>) {
        self.assumptions.push(Assumption { subject, outcome });
    }

    /// Compares the names of two variables, functions or fields.
    fn name(&mut self, old: &Node, new: &Node) -> bool {
        let is_variable = old.kind == Kind::Name && self.old_variables.contains(old.text.as_str());
        if old.text == new.text {
            return is_variable
                || old.kind == Kind::Entry
                || !self.names.is_some_and(|names| names.is_shadowed(new));
        }
        let is_allowed = match is_variable {
            true => {
                !self.new_names.contains(old.text.as_str())
                    && !self.old_names.contains(new.text.as_str())
                    && !is_in(words::KEYWORDS, &new.text)
            }
            false
                if matches!(new.kind, Kind::Name | Kind::Call)
                    && self.new_variables.contains(new.text.as_str()) =>
            {
                false
            }
            false => self
                .names
                .is_some_and(|names| names.allows_rename(old, new)),
        };
        let place = if is_variable {
            self.place.clone()
        } else {
            type_of(old).map_or(String::new(), |owner| owner.text.clone())
        };
        let forward = format!("{place} {} became", old.text);
        let backward = format!("{place} {} was", new.text);
        let contradicts = |earlier: &Assumption| {
            let outcome = earlier.outcome.as_ref();
            (earlier.subject == forward && outcome != Some(&new.text))
                || (earlier.subject == backward && outcome != Some(&old.text))
        };
        if !is_allowed || self.assumptions.iter().any(contradicts) {
            return false;
        }
        self.assume(forward, Some(new.text.clone()));
        self.assume(backward, Some(old.text.clone()));
        true
    }

    /// Compares two calls. A method's receiver counts as its first argument.
    fn calls(&mut self, old: &'a Node, new: &'a Node) -> bool {
        let Some(names) = self.names.filter(|names| !names.is_fixed(old)) else {
            return old.kind == new.kind
                && old.text == new.text
                && self.name(old, new)
                && self.all(&old.children, &new.children);
        };
        if !self.name(old, new) {
            return false;
        }
        if let (Some(old), Some(new)) = (type_of(old), type_of(new))
            && !self.same(old, new)
        {
            return false;
        }
        self.arguments(names, old, new)
    }

    /// Tells whether the arguments have only been added to, removed, reordered or wrapped.
    fn arguments(&mut self, names: &Names, call: &'a Node, new_call: &'a Node) -> bool {
        let arguments =
            |call: &'a Node| Vec::from_iter(&call.children[usize::from(type_of(call).is_some())..]);
        let (old, new) = (arguments(call), arguments(new_call));
        let (mut places, added) = match self.in_order(&old, &new) {
            true => ((0..old.len()).map(Some).collect(), Vec::new()),
            false => self.pair(&old, &new, Self::same),
        };
        let lost: Vec<usize> = (0..old.len()).filter(|&at| places[at].is_none()).collect();
        let lost_nodes: Vec<&Node> = lost.iter().map(|&at| old[at]).collect();
        let is_helper = names.old.helpers.contains(&call.text);

        // An argument that is lost while another is added was edited, unless it is now inside that one.
        if !lost.is_empty() && !added.is_empty() {
            let (mut parts, mut holders) = (Vec::new(), Vec::new());
            for at in (0..new.len()).filter(|at| !places.contains(&Some(*at))) {
                parts.extend(self.parts(new[at], 0));
                holders.resize(parts.len(), at);
            }
            for (at, part) in lost
                .iter()
                .zip(self.pair(&lost_nodes, &parts, Self::same).0)
            {
                match part {
                    // A helper's argument can be the actual value, which must not be wrapped.
                    Some(part) if !is_helper => places[*at] = Some(holders[part]),
                    _ => return false,
                }
            }
        }
        let is_expected =
            |node: &&Node| node.kind != Kind::Text && words::is_expected_value(&node.text);
        let moves_expected_value = added
            .iter()
            .chain(&lost_nodes)
            .any(|node| node.walk().iter().any(is_expected));
        if added.iter().any(|node| node.mentions(words::ESCAPES))
            || (moves_expected_value && !is_helper)
        {
            return false;
        }
        // Swapping two numbers would not have stopped the old test from compiling.
        let is_known = names.signature(&call.text) == Signature::Changed || is_helper;
        if !is_known && swaps_like_literals(&old, &places) {
            return false;
        }
        self.assume_arguments(call, &old, &new, &places);
        true
    }

    /// Notes how a call's arguments have changed, which has to hold for all calls of the function.
    fn assume_arguments(
        &mut self,
        call: &Node,
        old_arguments: &[&Node],
        new_arguments: &[&Node],
        places: &[Option<usize>],
    ) {
        let is_distinct = |nodes: &[&Node]| {
            nodes
                .iter()
                .enumerate()
                .all(|(at, node)| !nodes[..at].contains(node))
        };
        let subject = format!(
            "{} with {}",
            key(call).unwrap_or_default(),
            old_arguments.len()
        );
        let count =
            (new_arguments.len() != old_arguments.len()).then(|| new_arguments.len().to_string());
        self.assume(format!("number of arguments of {subject}"), count);
        // Equal arguments can pair up in several ways, so they say nothing about the order.
        if is_distinct(old_arguments) && is_distinct(new_arguments) {
            let is_unmoved = places
                .iter()
                .enumerate()
                .all(|(at, place)| *place == Some(at));
            self.assume(
                format!("order of arguments of {subject}"),
                (!is_unmoved).then(|| format!("{places:?}")),
            );
        }
    }

    fn in_order(&mut self, old: &[&'a Node], new: &[&'a Node]) -> bool {
        old.len() == new.len()
            && self.attempt(|this| old.iter().zip(new).all(|(old, new)| this.same(old, new)))
    }

    /// Returns the values that an argument is constructed from, such as the fields of its options.
    fn parts(&self, node: &'a Node, depth: usize) -> Vec<&'a Node> {
        let node = self.without_conversions(node);
        let is_new_type = |names: &Names| {
            key(node).is_some_and(|key| !names.old.used.contains(&key))
                && !names.new.helpers.contains(&node.text)
        };
        let constructs = match node.kind {
            Kind::Record | Kind::Entry | Kind::List => true,
            Kind::Sequence => matches!(&node.children[..], [_, cast, _] if cast.is("as")),
            Kind::Call | Kind::Member => {
                is_in("new from of", &node.text)
                    || is_in(words::NUMBER_TYPES, &node.text)
                    || node.text.starts_with("New")
                    || matches!(&node.children[..], [only] if only.kind == Kind::Record)
                    || (node.text.starts_with(char::is_uppercase)
                        && self.names.is_some_and(is_new_type))
            }
            _ => false,
        };
        let inner = match self.insertions.value_of(&node.text) {
            Some(value) if node.kind == Kind::Name => std::slice::from_ref(value),
            _ if constructs => &node.children[..],
            _ => &[],
        };
        let inner = inner
            .iter()
            .filter(|_| depth < 4)
            .flat_map(|part| self.parts(part, depth + 1));
        [node].into_iter().chain(inner).collect()
    }

    fn records(&mut self, old: &'a Node, new: &'a Node) -> bool {
        let (old, new) = (Vec::from_iter(&old.children), Vec::from_iter(&new.children));
        let fits = |this: &mut Self, old: &'a Node, new: &'a Node| {
            this.attempt(|this| this.name(old, new) && this.all(&old.children, &new.children))
        };
        let (places, added) = self.pair(&old, &new, fits);
        let lost: Vec<&Node> = old
            .iter()
            .zip(places)
            .filter(|(_, place)| place.is_none())
            .map(|(node, _)| *node)
            .collect();
        (lost.is_empty() || added.is_empty())
            && lost.iter().all(|entry| {
                self.names
                    .is_some_and(|names| names.allows_lost_field(entry))
            })
            && added.iter().all(|entry| {
                self.names
                    .is_some_and(|names| names.allows_new_field(entry))
            })
    }

    /// Compares two assignments, of which one may also take an error or another new result.
    fn assignments(&mut self, old: &'a Node, new: &'a Node) -> bool {
        let (old_targets, new_targets) = (&old.children[0].children, &new.children[0].children);
        let kept = if loses_error(old, new) {
            &old_targets[..new_targets.len()]
        } else {
            &old_targets[..]
        };
        let has_fewer = new_targets.len() < kept.len();
        let mut wanted = kept
            .iter()
            .filter(|target| !(has_fewer && target.is("_")))
            .peekable();
        for target in new_targets {
            if wanted.next_if(|old| self.same(old, target)).is_none()
                && !self.insertions.is_unused(target)
            {
                return false;
            }
        }
        // A declaration in place of an assignment would hide the variable that the test goes on to read.
        let hides = old.text.is_empty()
            && !new.text.is_empty()
            && old_targets.len() == new_targets.len()
            && !old_targets.iter().all(|target| target.is("err"));
        wanted.peek().is_none() && !hides && self.same(&old.children[1], &new.children[1])
    }

    /// Tells whether the old statements all stand among the new ones, in order, with only harmless
    /// ones between them.
    pub fn statements(&mut self, old: &[&'a Node], new: &'a [Node], is_body: bool) -> bool {
        let mut rest = new.iter();
        let mut has_lost_error = false;
        for (index, statement) in old.iter().enumerate() {
            if std::mem::take(&mut has_lost_error) && checks_error(statement) {
                continue;
            }
            loop {
                let Some(candidate) = rest.next() else {
                    return false;
                };
                let drops_check = unwraps(statement) && !unwraps(candidate);
                if !drops_check && self.same(statement, candidate) {
                    if !self.insertions.pass(candidate) {
                        return false;
                    }
                    has_lost_error = loses_error(statement, candidate);
                    break;
                }
                if !self.insertions.accept(candidate, &old[index..]) {
                    return false;
                }
            }
        }
        rest.all(|added| {
            if is_body {
                self.insertions.accept_at_end(added)
            } else {
                self.insertions.accept(added, &[])
            }
        })
    }
}

/// Returns the block of a function, or that of the callback in `it("title", () => { … })`.
pub fn body(tree: &Node) -> Option<&Node> {
    match &tree.children[..] {
        [call]
            if tree.kind == Kind::Block && call.mentions("it test specify") && call.is_call() =>
        {
            call.children.iter().rev().find_map(|argument| {
                argument
                    .children
                    .last()
                    .filter(|last| last.kind == Kind::Block)
            })
        }
        _ if tree.kind == Kind::Block => Some(tree),
        [_, block] => Some(block).filter(|block| block.kind == Kind::Block),
        _ => None,
    }
}

/// Returns the subjects for which the assumptions have more than one outcome.
pub fn contradicted<'a>(assumptions: impl Iterator<Item = &'a Assumption>) -> BTreeSet<&'a str> {
    let mut first = BTreeMap::new();
    let mut found = BTreeSet::new();
    for Assumption { subject, outcome } in assumptions {
        if *first.entry(subject).or_insert(outcome) != outcome {
            found.insert(subject.as_str());
        }
    }
    found
}

/// Returns the `x` of `Ok(x)` or `Some(x)`.
fn success_value(node: &Node) -> Option<&Node> {
    match &node.children[..] {
        [inner] if node.kind == Kind::Call && is_in("Ok Some", &node.text) => Some(inner),
        _ => None,
    }
}

/// Tells whether a statement unwraps a result only to see that there is one.
fn unwraps(statement: &Node) -> bool {
    match &statement.children[..] {
        [targets, value] if statement.kind == Kind::Assignment => {
            targets.names().iter().all(|name| name.starts_with('_')) && unwraps(value)
        }
        _ => statement.kind == Kind::Member && is_in(words::UNWRAPPING, &statement.text),
    }
}

/// Tells whether `x, err := f()` has become `x := f()`, which compiles only if `f` cannot fail.
fn loses_error(old: &Node, new: &Node) -> bool {
    old.kind == Kind::Assignment
        && new.kind == Kind::Assignment
        && matches!(&old.children[0].children[..], [kept @ .., last] if (last.is("err") || last.is("_")) && kept.len() == new.children[0].children.len())
}

/// Tells whether a statement only asserts that `err` is nil.
fn checks_error(statement: &Node) -> bool {
    match &statement.children[..] {
        [condition] if statement.kind == Kind::FailIf => {
            matches!(&condition.children[..], [err, sign, nil] if err.is("err") && sign.is("!=") && nil.is("nil"))
        }
        arguments => {
            statement.text == "NoError" && arguments.iter().any(|argument| argument.is("err"))
        }
    }
}

/// Tells whether arguments have changed places, and are all literals of one kind.
fn swaps_like_literals(arguments: &[&Node], places: &[Option<usize>]) -> bool {
    let kept: Vec<(Kind, usize)> = arguments
        .iter()
        .zip(places)
        .filter_map(|(node, place)| {
            let unsigned = node
                .children
                .last()
                .filter(|_| node.kind == Kind::Sequence)
                .unwrap_or(node);
            Some((unsigned.kind, (*place)?))
        })
        .collect();
    [Kind::Number, Kind::Text].iter().any(|kind| {
        !kept
            .iter()
            .filter(|(found, _)| found == kind)
            .map(|(_, place)| place)
            .is_sorted()
    })
}
