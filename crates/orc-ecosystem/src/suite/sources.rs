//! Tells the words of a compiler's command that build the code from those that concern the tests.
//!
//! A command such as `cc calc.c test_calc.c && ./a.out` belongs to the suite, but new code may need
//! a new source file or library in it.

use super::{names, paths, shell};

const COMPILERS: &[&str] = &[
    "cc", "gcc", "g++", "c++", "clang", "clang++", "javac", "kotlinc", "rustc", "ld", "ar",
    "$(CC)", "${CC}", "$CC", "$(CXX)", "${CXX}", "$CXX",
];

const COMPILED_EXTENSIONS: &[&str] = &[
    "c", "h", "cc", "cpp", "cxx", "hpp", "s", "S", "o", "a", "so", "java", "kt",
];

pub fn compiles(command: &str) -> bool {
    command.split_whitespace().any(is_compiler)
}

fn is_compiler(word: &str) -> bool {
    COMPILERS.contains(&word.trim_start_matches(['@', '-']).trim_matches('"'))
}

/// Tells whether a word names a source, header or object file of the code.
pub fn is_source_file(word: &str) -> bool {
    COMPILED_EXTENSIONS.contains(&paths::extension(word))
        && !word.starts_with('-')
        && !names::is_test_file(word)
        && !names::is_for_checking(word)
}

/// Tells whether a word is an option of a compiler that cannot turn a test off.
pub fn is_harmless_option(word: &str) -> bool {
    if let Some(definition) = word.strip_prefix("-D") {
        // A macro in lower case would replace a function, such as `main` or `exit`.
        let name = definition.split('=').next().unwrap_or_default();
        let is_switch = ["NDEBUG", "TEST", "SKIP", "ASSERT", "CHECK", "EXIT"]
            .iter()
            .any(|word| name.contains(word));
        return !name.is_empty() && !is_switch && !name.contains(char::is_lowercase);
    }
    let is_passed_on = ["-Wl,", "-Wp,"].iter().any(|start| word.starts_with(start));
    !is_passed_on
        && [
            "-l",
            "-L",
            "-I",
            "-W",
            "-O",
            "-g",
            "-std=",
            "-pthread",
            "-pedantic",
            "-fPIC",
        ]
        .iter()
        .any(|start| word.starts_with(start))
}

/// Returns the suite's line with the code's build words in place of its own.
pub fn adopt_words(suite: &str, code: &str, is_build_word: &dyn Fn(&str) -> bool) -> String {
    let (suite_words, code_words) = (
        classify(suite, is_build_word),
        classify(code, is_build_word),
    );
    let others = |words: &[(&str, bool)]| -> Vec<String> {
        words
            .iter()
            .filter(|(_, builds)| !builds)
            .map(|(word, _)| word.to_string())
            .collect()
    };
    if others(&suite_words) == others(&code_words) {
        return code.to_owned();
    }
    let position = match suite_words.iter().rposition(|(_, builds)| *builds) {
        Some(last) => last + 1,
        None => end_of_command(suite_words.iter().map(|(word, _)| *word)),
    };
    let (before, after) = suite_words.split_at(position);
    let kept = before
        .iter()
        .filter(|word| !word.1 || code_words.contains(word));
    let added = code_words
        .iter()
        .filter(|word| word.1 && !suite_words.contains(word));
    let words: Vec<_> = kept.chain(added).chain(after).copied().collect();
    if words == suite_words {
        return suite.to_owned();
    }
    let indentation = &suite[..suite.len() - suite.trim_start().len()];
    let words: Vec<&str> = words.into_iter().map(|(word, _)| word).collect();
    format!("{indentation}{}\n", words.join(" "))
}

/// Returns each word of a line, and whether it only serves to build the code.
fn classify<'a>(line: &'a str, is_build_word: &dyn Fn(&str) -> bool) -> Vec<(&'a str, bool)> {
    let words: Vec<&str> = line
        .split_whitespace()
        .filter(|word| *word != "\\")
        .collect();
    let start = words.iter().position(|word| is_compiler(word)).unwrap_or(0);
    let end = end_of_command(words.iter().copied());
    let classified = words.iter().enumerate();
    classified
        .map(|(at, word)| (*word, at > start && at < end && is_build_word(word)))
        .collect()
}

/// Returns how many words there are up to the end of the compiler's command, or of the line.
fn end_of_command<'a>(words: impl Iterator<Item = &'a str>) -> usize {
    let words: Vec<&str> = words.collect();
    let start = words.iter().position(|word| is_compiler(word)).unwrap_or(0);
    let ends = |word: &&str| word.contains([';', '&']) || *word == "||" || word.starts_with('#');
    words[start..]
        .iter()
        .position(ends)
        .map_or(words.len(), |length| start + length)
}

/// Returns the suite's commands, where those that compile have the source files of the code's.
pub fn adopt_in_commands(
    suite: &[String],
    code: &[String],
    is_build_word: &dyn Fn(&str) -> bool,
) -> Vec<String> {
    let output_of = |line: &str| {
        line.split_whitespace()
            .skip_while(|word| *word != "-o")
            .nth(1)
            .map(str::to_owned)
    };
    let mut unused: Vec<&String> = code.iter().filter(|line| compiles(line)).collect();
    let mut lines = Vec::new();
    for line in suite {
        let counterpart = unused
            .iter()
            .position(|other| compiles(line) && output_of(other) == output_of(line));
        lines.push(match counterpart {
            Some(index) => adopt_words(line, unused.remove(index), is_build_word),
            None => line.clone(),
        });
    }
    lines
}

/// Returns the suite's version of a shell script, with the source files of the code's version.
pub fn adopt_in_script(suite: &str, code: &str) -> String {
    let is_build_word = |word: &str| is_source_file(word) || is_harmless_option(word);
    adopt_in_commands(
        &shell::logical_lines(suite),
        &shell::logical_lines(code),
        &is_build_word,
    )
    .concat()
}
