//! Parses Makefiles and justfiles, and finds the rules that some goals lead to.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::Tree;
use super::{names, paths, shell, sources};

/// The names that `make` looks for, in its order.
pub const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];
pub const JUSTFILES: &[&str] = &["justfile", "Justfile", ".justfile", "JUSTFILE"];

/// Stands for the goal of a command that names none.
pub const DEFAULT_GOAL: &str = "";

/// One text expands at most this many references, because variables can refer to each other.
const MAX_EXPANSIONS: usize = 200;

#[derive(Clone, Debug)]
pub struct Rule {
    pub targets: String,
    pub prerequisites: String,
    pub recipe: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Variable {
        name: String,
        operator: String,
        value: String,
        is_exported: bool,
    },
    Rule(Rule),
    Include(String),
    Other(String),
}

/// One statement, or a whole conditional with all the statements in it.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// The logical lines with their line breaks, and without the lines that are comments.
    pub lines: Vec<String>,
    pub statements: Vec<Statement>,
}

/// A Makefile together with those that it includes.
pub struct Makefile {
    pub files: BTreeMap<String, Vec<Entry>>,
    pub is_justfile: bool,
    variables: BTreeMap<String, String>,
    rules: Vec<Rule>,
}

impl Makefile {
    /// Reads the file at `path` for a command that runs in `folder`.
    pub fn read(tree: Tree, path: &str, folder: &str) -> Self {
        let defaults = [
            ("MAKE", "make"),
            ("CC", "cc"),
            ("CXX", "c++"),
            ("AR", "ar"),
            ("RM", "rm"),
            ("CURDIR", "."),
        ];
        let mut makefile = Self {
            files: BTreeMap::new(),
            is_justfile: path.to_lowercase().ends_with("justfile") || path.ends_with(".just"),
            variables: defaults
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .into(),
            rules: Vec::new(),
        };
        makefile.add_file(tree, path, folder);
        makefile
    }

    fn add_file(&mut self, tree: Tree, path: &str, folder: &str) {
        if self.files.contains_key(path) || !tree.has(path) {
            return;
        }
        let entries = parse(&tree.text(path).unwrap_or_default(), self.is_justfile);
        self.files.insert(path.to_owned(), entries.clone());
        for statement in entries.into_iter().flat_map(|entry| entry.statements) {
            match statement {
                Statement::Variable {
                    name,
                    operator,
                    value,
                    ..
                } => {
                    let known = self.variables.entry(name).or_default();
                    if operator == "+=" {
                        *known += &format!(" {value}");
                    } else if operator != "?=" || known.is_empty() {
                        *known = value;
                    }
                }
                Statement::Rule(rule) => self.rules.push(rule),
                Statement::Include(files) => {
                    for included in self.included_files(tree, &files, folder) {
                        self.add_file(tree, &included, folder);
                    }
                }
                Statement::Other(_) => {}
            }
        }
    }

    /// Returns the files of `tree` that an `include` line names.
    pub fn included_files(&self, tree: Tree, files: &str, folder: &str) -> Vec<String> {
        let expanded = self.expand(files);
        let patterns = expanded
            .split_whitespace()
            .filter_map(|word| paths::join(folder, word.trim_matches(['"', '\''])));
        patterns
            .flat_map(|pattern| tree.glob(&pattern))
            .map(str::to_owned)
            .collect()
    }

    pub fn value_of(&self, variable: &str) -> Option<&str> {
        self.variables.get(variable).map(String::as_str)
    }

    /// Returns `text` as the shell would get it. A function stands for its last argument.
    pub fn expand(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for _ in 0..MAX_EXPANSIONS {
            let Some((range, reference)) = innermost_reference(&text, self.is_justfile) else {
                break;
            };
            let value = self.value_of_reference(reference);
            text.replace_range(range, &value);
        }
        if self.is_justfile {
            text
        } else {
            text.replace("$$", "$")
        }
    }

    fn value_of_reference(&self, reference: &str) -> String {
        if self.is_justfile {
            return self
                .value_of(reference.trim())
                .unwrap_or_default()
                .trim_matches(['"', '\''])
                .to_owned();
        }
        if let Some((function, arguments)) = reference.split_once(' ') {
            return match function {
                "shell" => format!("`{arguments}`"),
                "call" => format!("$({})", arguments.split(',').next().unwrap_or_default()),
                _ => arguments.rsplit(',').next().unwrap_or_default().to_owned(),
            };
        }
        let (name, substitution) = reference.split_once(':').unwrap_or((reference, ""));
        let value = self.value_of(name).unwrap_or_default();
        match substitution.replace('%', "").split_once('=') {
            Some((from, to)) if !from.is_empty() => value.replace(from, to),
            _ => value.to_owned(),
        }
    }

    pub fn words(&self, text: &str) -> Vec<String> {
        self.expand(text)
            .split_whitespace()
            .map(str::to_owned)
            .collect()
    }

    pub fn default_goal(&self) -> Option<String> {
        if let Some(goal) = self.value_of(".DEFAULT_GOAL") {
            return self.words(goal).pop();
        }
        let mut targets = self.rules.iter().flat_map(|rule| self.words(&rule.targets));
        targets.find(|target| !target.starts_with('.') && !target.contains('%'))
    }

    /// Returns the prerequisites of `.PHONY`.
    pub fn phony_targets(&self) -> BTreeSet<String> {
        let declarations = self.rules.iter().filter(|rule| rule.targets == ".PHONY");
        declarations
            .flat_map(|rule| self.words(&rule.prerequisites))
            .collect()
    }

    /// Returns the rules that may run for `goals`.
    pub fn rules_for(&self, goals: &BTreeSet<String>) -> Vec<&Rule> {
        let mut wanted: Vec<String> = goals.iter().cloned().collect();
        if goals.contains(DEFAULT_GOAL) {
            wanted.extend(self.default_goal());
        }
        let mut remaining: Vec<_> = self
            .rules
            .iter()
            .map(|rule| (self.words(&rule.targets), rule))
            .collect();
        let mut found = Vec::new();
        while let Some(goal) = wanted.pop() {
            let is_for_goal = |(targets, _): &mut (Vec<String>, &Rule)| {
                targets.iter().any(|target| matches_target(target, &goal))
            };
            for (_, rule) in remaining.extract_if(.., is_for_goal) {
                wanted.extend(self.words(&rule.prerequisites));
                found.push(rule);
            }
        }
        found
    }

    /// Returns the commands of a rule, one for each shell that it starts.
    pub fn commands(&self, rule: &Rule) -> Vec<String> {
        let prerequisites = self.words(&rule.prerequisites);
        let first = prerequisites.first().map_or("", String::as_str);
        let command = |line: &String| {
            let line = self.expand(
                &line
                    .replace("$<", first)
                    .replace("$^", &prerequisites.join(" ")),
            );
            line.trim_start_matches([' ', '\t', '@', '-', '+'])
                .to_owned()
        };
        rule.recipe.iter().map(command).collect()
    }

    /// Returns the targets on the way to `goals` that run or build tests, and not just the code.
    pub fn test_targets(&self, goals: &BTreeSet<String>) -> BTreeSet<String> {
        let (mut found, mut others): (Vec<_>, Vec<_>) = self
            .rules_for(goals)
            .into_iter()
            .partition(|rule| self.is_test_rule(rule));
        let mut targets = BTreeSet::new();
        while !found.is_empty() {
            targets.extend(found.iter().flat_map(|rule| self.words(&rule.targets)));
            let needs_tests = |rule: &&Rule| {
                self.words(&rule.prerequisites)
                    .iter()
                    .any(|needed| targets.contains(needed))
            };
            (found, others) = others.into_iter().partition(needs_tests);
        }
        targets
    }

    /// Returns the targets of all rules that only build the code, reached or not.
    pub fn build_targets(&self) -> BTreeSet<String> {
        let targets_of = |is_test: bool| -> BTreeSet<String> {
            let rules = self
                .rules
                .iter()
                .filter(|rule| self.is_test_rule(rule) == is_test);
            rules.flat_map(|rule| self.words(&rule.targets)).collect()
        };
        &targets_of(false) - &targets_of(true)
    }

    fn is_test_rule(&self, rule: &Rule) -> bool {
        let targets = self.expand(&rule.targets);
        let commands = self.commands(rule).join("\n");
        let programs: Vec<String> = shell::parse(&commands)
            .into_iter()
            .filter_map(|command| command.words.into_iter().next())
            .collect();
        let compares = programs
            .iter()
            .any(|program| program == "diff" || program == "cmp");
        let only_cleans = !programs.is_empty() && programs.iter().all(|program| program == "rm");
        if names::is_for_checking(&targets)
            || compares
            || (names::mentions_tests(&commands) && !only_cleans)
        {
            return true;
        }
        let writes_file =
            targets.contains(['.', '/', '%']) || rule.recipe.iter().any(|line| line.contains("$@"));
        let starts_program = programs.iter().any(|program| program.starts_with("./"));
        let builds =
            names::is_for_building(&targets) || (sources::compiles(&commands) && !starts_program);
        !(writes_file || builds || rule.recipe.is_empty())
    }
}

fn matches_target(target: &str, goal: &str) -> bool {
    match target.split_once('%') {
        Some((start, end)) => goal.starts_with(start) && goal.ends_with(end),
        None => target.trim_start_matches("./") == goal.trim_start_matches("./"),
    }
}

/// Returns the place and the inside of the last reference that opens, which holds no other.
fn innermost_reference(text: &str, is_justfile: bool) -> Option<(std::ops::Range<usize>, &str)> {
    let opens = |at: &usize| {
        let is_escaped = text[..*at].ends_with('$');
        if is_justfile {
            text[*at..].starts_with("{{")
        } else {
            !is_escaped && (text[*at..].starts_with("$(") || text[*at..].starts_with("${"))
        }
    };
    let start = text
        .rmatch_indices(['$', '{'])
        .map(|(at, _)| at)
        .find(opens)?;
    let closing = match &text[start..start + 2] {
        "{{" => "}}",
        "${" => "}",
        _ => ")",
    };
    let (inside, _) = text[start + 2..].split_once(closing)?;
    Some((start..start + 2 + inside.len() + closing.len(), inside))
}

/// Returns the words that may name variables in `text`, which are those inside references.
pub fn referenced_variables(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for opening in ["$(", "${", "{{", "$(call ", "$(value ", "ifdef ", "ifndef "] {
        for (at, _) in text.match_indices(opening) {
            let inside = text[at + opening.len()..].trim_start();
            found.extend(
                inside
                    .split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))
                    .next(),
            );
        }
    }
    found
}

fn parse(text: &str, is_justfile: bool) -> Vec<Entry> {
    let is_recipe = |line: &str| line.starts_with('\t') || (is_justfile && line.starts_with(' '));
    let mut lines = shell::logical_lines(&format!("{text}\n"));
    lines.retain(|line| {
        !line.trim().is_empty() && (is_recipe(line) || !line.trim_start().starts_with('#'))
    });

    let mut entries = Vec::new();
    let mut entry = Entry::default();
    let mut conditionals = 0_usize;
    let mut lines = lines.into_iter().peekable();
    while let Some(line) = lines.next() {
        if is_recipe(&line)
            && let Some(Statement::Rule(rule)) = entry.statements.last_mut()
        {
            rule.recipe.push(line.clone());
            entry.lines.push(line);
            continue;
        }
        let mut content = without_comment(&line);
        let keyword = content
            .split([' ', '\t', '('])
            .next()
            .unwrap_or_default()
            .to_owned();
        let opens_conditional = matches!(keyword.as_str(), "ifeq" | "ifneq" | "ifdef" | "ifndef");
        let is_in_rule = matches!(entry.statements.last(), Some(Statement::Rule(_)));
        let continues_recipe =
            opens_conditional && is_in_rule && lines.peek().is_some_and(|next| is_recipe(next));
        if conditionals == 0 && !continues_recipe && !entry.statements.is_empty() {
            entries.push(std::mem::take(&mut entry));
        }
        entry.lines.push(line);
        if content
            .split_whitespace()
            .take(2)
            .any(|word| word == "define")
            && !content.contains(':')
        {
            content = content
                .replacen("define", "", 1)
                .trim_end_matches(['=', ' '])
                .to_owned()
                + " = ";
            for line in lines.by_ref() {
                entry.lines.push(line.clone());
                if line.trim() == "endef" {
                    break;
                }
                content += &line;
            }
        }
        match keyword.as_str() {
            _ if opens_conditional => conditionals += 1,
            "endif" => conditionals = conditionals.saturating_sub(1),
            "else" => {}
            // An attribute of a justfile belongs to the recipe that follows it.
            _ if is_justfile && keyword.starts_with('[') => {}
            _ => entry
                .statements
                .push(parse_statement(content.trim(), is_justfile)),
        }
    }
    entries.extend((!entry.lines.is_empty()).then_some(entry));
    entries
}

fn without_comment(line: &str) -> String {
    let joined = line.replace("\\\r\n", " ").replace("\\\n", " ");
    let comment = joined
        .match_indices('#')
        .find(|(at, _)| !joined[..*at].ends_with('\\'));
    joined[..comment.map_or(joined.len(), |(at, _)| at)]
        .trim()
        .to_owned()
}

fn parse_statement(line: &str, is_justfile: bool) -> Statement {
    let (keyword, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    if matches!(
        keyword,
        "include" | "-include" | "sinclude" | "import" | "import?"
    ) {
        return Statement::Include(rest.to_owned());
    }
    let separator = if is_justfile {
        line.find(':')
    } else {
        first_separator(line)
    };
    let Some(at) = separator.filter(|_| !(is_justfile && keyword == "set")) else {
        return Statement::Other(line.to_owned());
    };
    let (before, after) = line.split_at(at);
    if let Some(value) = after.trim_start_matches(':').strip_prefix('=') {
        let name = before.trim_end_matches(['+', '?', '!']);
        return Statement::Variable {
            name: name
                .split_whitespace()
                .last()
                .unwrap_or_default()
                .to_owned(),
            operator: line[name.len()..line.len() - value.len()].to_owned(),
            value: value.trim().to_owned(),
            is_exported: keyword == "export",
        };
    }
    let after = after.trim_start_matches(':');
    let (prerequisites, command) = after.split_once(';').unwrap_or((after, ""));
    let targets = if is_justfile {
        before
            .trim_start_matches('@')
            .split(' ')
            .next()
            .unwrap_or_default()
    } else {
        before.trim()
    };
    Statement::Rule(Rule {
        targets: targets.to_owned(),
        prerequisites: if is_justfile {
            prerequisites.replace(['(', ')'], " ")
        } else {
            prerequisites.to_owned()
        },
        recipe: Vec::from_iter((!command.is_empty()).then(|| command.to_owned())),
    })
}

/// Returns the place of the first `:` or `=` that is outside all references.
fn first_separator(line: &str) -> Option<usize> {
    let mut depth = 0_usize;
    for (at, character) in line.char_indices() {
        match character {
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            ':' | '=' if depth == 0 => return Some(at),
            _ => {}
        }
    }
    None
}
