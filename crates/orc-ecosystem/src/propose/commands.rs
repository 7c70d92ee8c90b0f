//! Builds shell commands, and judges those that a project defines.

use crate::suite::shell;

/// Words by which a command rewrites files, never ends, or publishes.
const UNSUITABLE_WORDS: &str = "--apply --fix --update-snapshots --updateSnapshot --watch \
    --watch=true --watchAll --watchAll=true --write --ui --inspect-brk codecov coveralls deploy \
    nodemon publish sudo twine watch";

/// Words by which a command needs a browser or a service.
const SERVICE_WORDS: &str = "--browser airtap cypress docker docker-compose karma nightwatch \
    playwright podman protractor start-server-and-test testcafe wdio web-test-runner wtr zuul";

/// Returns the words of each simple command in `text`, without leading variable assignments.
pub(crate) fn simple_commands(text: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    for command in shell::parse(text) {
        let words: Vec<String> = command
            .words
            .into_iter()
            .skip_while(|word| {
                shell::assignment(word).is_some() || is_one_of(word, "( ) env cross-env")
            })
            .collect();
        if !words.is_empty() {
            commands.push(words);
        }
    }
    commands
}

/// Tells whether `word` is in a `list` of words that spaces separate.
pub(crate) fn is_one_of(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Tells whether one of `words`, or the program that it is the path of, is in `list`.
pub(crate) fn has_word(words: &[String], list: &str) -> bool {
    words.iter().any(|word| {
        let name = word.rsplit_once("bin/").map_or(&**word, |(_, name)| name);
        is_one_of(name, list)
    })
}

/// Tells whether a command rewrites files, never ends or publishes, so that it cannot be a check.
pub(crate) fn is_unsuitable(words: &[String]) -> bool {
    let formats = has_word(words, "black isort rustfmt")
        || (has_word(words, "cargo go ruff deno dprint") && has_word(words, "fmt format"));
    let only_reports = has_word(words, "--check --check-only --diff");
    let writes_or_watches = has_word(words, "-w -u")
        && has_word(words, "prettier gofmt goimports jest vitest mocha tsc");
    has_word(words, UNSUITABLE_WORDS) || writes_or_watches || (formats && !only_reports)
}

pub(crate) fn needs_service(words: &[String]) -> bool {
    has_word(words, SERVICE_WORDS)
}

/// Returns the values that `words` give to any of `options`, as `--name value` or `--name=value`.
pub(crate) fn option_values<'a>(words: &'a [String], options: &str) -> Vec<&'a str> {
    let mut values = Vec::new();
    for (index, word) in words.iter().enumerate() {
        if is_one_of(word, options) {
            values.extend(words.get(index + 1).map(String::as_str));
        } else if let Some((option, value)) = word.split_once('=')
            && is_one_of(option, options)
        {
            values.push(value);
        }
    }
    values.retain(|value| !value.contains('$'));
    values
}

/// Returns `word` as one word of a shell command.
pub(crate) fn quote(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:=@,+".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

pub(crate) fn command_line(words: &[String]) -> String {
    Vec::from_iter(words.iter().map(|word| quote(word))).join(" ")
}

/// Returns a command that runs `commands` until one fails, or `None` if there are none.
pub(crate) fn sequence(commands: impl IntoIterator<Item = String>) -> Option<String> {
    let commands = Vec::from_iter(commands);
    (!commands.is_empty()).then(|| commands.join(" && "))
}

/// Returns the first of each group of equal items, in their order.
pub(crate) fn unique<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
