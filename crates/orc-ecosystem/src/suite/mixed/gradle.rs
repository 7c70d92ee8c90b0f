//! The test settings in Gradle's scripts and in `gradle.properties`.

use std::ops::Range;

use super::mix::{Mix, Replacements};
use crate::suite::paths;
use crate::suite::tree::Sides;
use crate::test_text::tokens::{Kind, Language, Token, flatten, statements, tokenize};

/// A statement with one of these words decides which tests run, or whether a failure counts.
const TEST_WORDS: &[&str] = &["test", "tests", "testing", "check", "jacoco", "junit"];
const TASK_SWITCHES: &[&str] = &[
    "enabled",
    "isEnabled",
    "setEnabled",
    "onlyIf",
    "ignoreFailures",
    "startParameter",
    "taskGraph",
    "defaultTasks",
    "actions",
    "setActions",
];

struct Statement<'a> {
    tokens: &'a [Token],
    /// The tokens before the block, or all of them if there is none.
    head: &'a [Token],
    block: Option<&'a Token>,
}

impl<'a> Statement<'a> {
    fn all(tokens: &'a [Token]) -> Vec<Self> {
        let statement = |tokens: &'a [Token]| match tokens {
            [head @ .., block]
                if block.is("{") && !head.is_empty() && !head.iter().any(|token| token.is("{")) =>
            {
                Self {
                    tokens,
                    head,
                    block: Some(block),
                }
            }
            _ => Self {
                tokens,
                head: tokens,
                block: None,
            },
        };
        statements(tokens).into_iter().map(statement).collect()
    }

    fn range(&self) -> Range<usize> {
        self.tokens[0].start..self.tokens[self.tokens.len() - 1].end
    }

    fn is_test_setting(&self) -> bool {
        let is_version = self
            .head
            .iter()
            .take(2)
            .any(|token| paths::has_word(&token.text, &["version", "description"]));
        !is_version
            && flatten(self.head).iter().any(|token| {
                token.is_any(TASK_SWITCHES) || paths::has_word(&token.text, TEST_WORDS)
            })
    }
}

fn words(tokens: &[Token]) -> Vec<&str> {
    flatten(tokens)
        .into_iter()
        .filter(|token| !token.is(";"))
        .map(|token| token.text.as_str())
        .collect()
}

pub fn mix(sides: Sides, path: &str) -> Mix {
    let is_new_project = sides.is_added(path)
        && !path.contains("buildSrc/")
        && paths::stem(path) == "build"
        && !sides.suite.has_folder(paths::folder(path));
    if is_new_project || !sides.code.has(path) {
        return Mix::Code;
    }
    let (suite, code) = sides.texts(path);
    let (Some(old), Some(new)) = (
        tokenize(&suite, Language::Kotlin),
        tokenize(&code, Language::Kotlin),
    ) else {
        return Mix::Suite;
    };
    let mut merge = Merge {
        suite: &suite,
        code: &code,
        replacements: Replacements::default(),
    };
    let mut appended = merge.block(&old, &new);
    for project in included_projects(&old) {
        let folder = paths::child(paths::folder(path), &project.replace(':', "/"));
        if !included_projects(&new).contains(&project) && sides.code.has_folder(&folder) {
            appended += &format!("\ninclude(\"{project}\")\n");
        }
    }
    Mix::from_text(merge.replacements.apply(&code) + &appended, &code)
}

fn included_projects(tokens: &[Token]) -> Vec<&str> {
    let includes = statements(tokens)
        .into_iter()
        .filter(|statement| statement[0].is("include"));
    let names = includes
        .flat_map(flatten)
        .filter(|token| token.kind == Kind::Text);
    names
        .map(|name| name.text.trim_start_matches(':'))
        .collect()
}

struct Merge<'a> {
    suite: &'a str,
    code: &'a str,
    replacements: Replacements,
}

impl Merge<'_> {
    /// Removes the code's own test settings from a block. Returns the text to add at its end.
    fn block(&mut self, old: &[Token], new: &[Token]) -> String {
        let mut old = Statement::all(old);
        for statement in Statement::all(new) {
            let has_same_head = |other: &Statement| words(other.head) == words(statement.head);
            let counterpart = old
                .iter()
                .position(has_same_head)
                .map(|index| old.remove(index));
            if statement.tokens[0].is_any(&["import", "include", "plugins"]) {
                continue;
            }
            if statement.is_test_setting() {
                match counterpart {
                    Some(old) if words(old.tokens) == words(statement.tokens) => {}
                    Some(old) => self
                        .replacements
                        .replace(statement.range(), &self.suite[old.range()]),
                    None => self.replacements.remove(self.code, statement.range()),
                }
            } else if let Some(block) = statement.block {
                let old = counterpart
                    .and_then(|old| old.block)
                    .map_or(&[][..], |old| &old.children);
                let added = self.inner_block(&statement, old, &block.children);
                self.replacements.insert(block.end - 1, added);
            }
        }

        let mut added = String::new();
        for statement in old
            .iter()
            .filter(|statement| !statement.tokens[0].is_any(&["import", "include", "plugins"]))
        {
            if statement.is_test_setting() {
                added += &format!("\n{}\n", &self.suite[statement.range()]);
            } else if let Some(block) = statement.block {
                let inner = self.inner_block(statement, &block.children, &[]);
                if !inner.is_empty() {
                    added += &format!(
                        "\n{}{{{inner}}}\n",
                        &self.suite[statement.range().start..block.start]
                    );
                }
            }
        }
        added
    }

    fn inner_block(&mut self, statement: &Statement, old: &[Token], new: &[Token]) -> String {
        if !statement.head[0].is("dependencies") {
            return self.block(old, new);
        }
        // Tests may get new dependencies and versions, but without their engine they would not run.
        let kept: Vec<String> = statements(new).into_iter().map(without_version).collect();
        let is_dropped = |old: &Statement| {
            paths::has_word(&old.tokens[0].text, &["test"])
                && !kept.contains(&without_version(old.tokens))
        };
        Statement::all(old)
            .into_iter()
            .filter(is_dropped)
            .map(|old| format!("\n{}\n", &self.suite[old.range()]))
            .collect()
    }
}

/// Returns the words of a dependency, without the numbers of its version.
fn without_version(dependency: &[Token]) -> String {
    let group_and_name = |word: &str| word.split(':').take(2).collect::<String>();
    let named = words(dependency)
        .into_iter()
        .filter(|word| word.starts_with(char::is_alphabetic));
    named.map(group_and_name).collect()
}

pub fn mix_properties(sides: Sides, path: &str) -> Mix {
    let is_for_tests = |line: &&str| {
        let key = line.split('=').next().unwrap_or_default();
        (paths::has_word(key, TEST_WORDS) || paths::has_word(key, &["skip", "failures"]))
            && !paths::has_word(key, &["version"])
            && !line.starts_with('#')
    };
    let (suite, code) = sides.texts(path);
    if suite
        .lines()
        .filter(is_for_tests)
        .eq(code.lines().filter(is_for_tests))
    {
        return Mix::Code;
    }
    let lines = code
        .lines()
        .filter(|line| !is_for_tests(line))
        .chain(suite.lines().filter(is_for_tests));
    Mix::Both(lines.map(|line| format!("{line}\n")).collect())
}
