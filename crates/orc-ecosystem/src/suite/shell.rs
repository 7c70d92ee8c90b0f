//! Splits shell text into simple commands, closely enough to see which programs they start.

use std::iter::Peekable;
use std::str::Chars;

/// Command substitutions may nest this deep. The limit protects the stack.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// The words without their quotes. A subshell begins and ends with a command `(` and `)`.
    pub words: Vec<String>,
    /// Whether the output goes to another command or into a file, which then judges it.
    pub is_output_used: bool,
}

pub fn parse(text: &str) -> Vec<Command> {
    Parser::new(0).parse(&mut text.chars().peekable(), None)
}

struct Parser {
    commands: Vec<Command>,
    command: Command,
    word: String,
    /// Whether the next word is the file of a redirection.
    is_redirecting: bool,
    depth: usize,
}

impl Parser {
    fn new(depth: usize) -> Self {
        Self {
            commands: Vec::new(),
            command: Command::default(),
            word: String::new(),
            is_redirecting: false,
            depth,
        }
    }

    /// Reads commands up to the character `end`, which closes a command substitution.
    fn parse(mut self, text: &mut Peekable<Chars>, end: Option<char>) -> Vec<Command> {
        let mut is_quoted = false;
        let mut subshells = 0_usize;
        while let Some(character) = text.next() {
            match character {
                _ if Some(character) == end && !is_quoted && subshells == 0 => break,
                '\\' => {
                    text.next_if_eq(&'\r');
                    self.word.extend(text.next().filter(|next| *next != '\n'));
                }
                '"' => is_quoted = !is_quoted,
                '`' => self.substitute(text, '`'),
                '$' if text.next_if_eq(&'(').is_some() => self.substitute(text, ')'),
                _ if is_quoted => self.word.push(character),
                '\'' => self
                    .word
                    .extend(text.by_ref().take_while(|next| *next != '\'')),
                '#' if self.word.is_empty() => {
                    while text.next_if(|next| *next != '\n').is_some() {}
                }
                '<' if text.next_if_eq(&'(').is_some() => self.substitute(text, ')'),
                '<' | '>' => self.redirect(character, text),
                '|' => {
                    self.command.is_output_used |= text.next_if_eq(&'|').is_none();
                    self.end_command();
                }
                '(' | ')' => {
                    subshells = if character == '(' {
                        subshells + 1
                    } else {
                        subshells.saturating_sub(1)
                    };
                    self.end_command();
                    self.word.push(character);
                    self.end_command();
                }
                '\n' | ';' | '&' => self.end_command(),
                _ if character.is_whitespace() => self.end_word(),
                _ => self.word.push(character),
            }
        }
        self.end_command();
        self.commands
    }

    /// Reads a command substitution, and leaves a variable with no known value in its place.
    fn substitute(&mut self, text: &mut Peekable<Chars>, end: char) {
        self.word.push_str("$_");
        if self.depth < MAX_DEPTH {
            let inner = Self::new(self.depth + 1).parse(text, Some(end));
            let bracket = |word: &str| Command {
                words: vec![word.to_owned()],
                is_output_used: false,
            };
            self.commands.push(bracket("("));
            for command in inner {
                self.commands.push(Command {
                    is_output_used: true,
                    ..command
                });
            }
            self.commands.push(bracket(")"));
        }
    }

    fn redirect(&mut self, direction: char, text: &mut Peekable<Chars>) {
        let is_for_errors = self.word == "2";
        if self.word.chars().all(|digit| digit.is_ascii_digit()) {
            self.word.clear();
        }
        self.end_word();
        while text.next_if(|next| "<>& ".contains(*next)).is_some() {}
        let is_discarded = text.clone().take(5).eq("/dev/".chars());
        self.command.is_output_used |= direction == '>' && !is_for_errors && !is_discarded;
        self.is_redirecting = true;
    }

    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.word);
        if !word.is_empty() && !std::mem::take(&mut self.is_redirecting) {
            self.command.words.push(word);
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        let command = std::mem::take(&mut self.command);
        if !command.words.is_empty() {
            self.commands.push(command);
        }
    }
}

/// Returns the name and the value of a word such as `NAME=value`.
pub fn assignment(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    (!name.is_empty() && name.chars().all(is_name_character)).then_some((name, value))
}

/// Replaces the variables of `word` that have a value or a default, and the others by `$_`.
pub fn expand<'a>(word: &str, value_of: impl Fn(&str) -> Option<&'a str>) -> String {
    let mut expanded = String::new();
    let mut rest = word;
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        let (reference, remaining) = match after
            .strip_prefix('{')
            .and_then(|braced| braced.split_once('}'))
        {
            Some(parts) => parts,
            None => after.split_at(after.find(|c| !is_name_character(c)).unwrap_or(after.len())),
        };
        let (name, default) = reference.split_once(":-").unwrap_or((reference, "$_"));
        expanded += value_of(name).unwrap_or(default);
        rest = remaining;
    }
    expanded + rest
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Splits text into lines, where a line that ends in a backslash includes the next.
pub fn logical_lines(text: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut line = String::new();
    for physical in text.split_inclusive('\n') {
        line += physical;
        if !physical.trim_end_matches(['\r', '\n']).ends_with('\\') {
            lines.push(std::mem::take(&mut line));
        }
    }
    lines.extend((!line.is_empty()).then_some(line));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(text: &str) -> Vec<String> {
        let line = |command: Command| {
            command.words.join(",") + if command.is_output_used { "|" } else { "" }
        };
        parse(text)
            .into_iter()
            .map(line)
            .filter(|line| line != "(" && line != ")")
            .collect()
    }

    #[test]
    fn commands_are_split_at_operators_and_not_inside_quotes() {
        assert_eq!(
            summary("a 'b;c' && d \\\n e || f # g\nh"),
            ["a,b;c", "d,e", "f", "h"]
        );
    }

    #[test]
    fn output_is_used_by_pipes_files_and_substitutions() {
        assert_eq!(
            summary("a | b; c > out; d >/dev/null 2>&1"),
            ["a|", "b", "c|", "d"]
        );
        assert_eq!(
            summary(r#"test "$(sh "x y" 1)" = `z`"#),
            ["sh,x y,1|", "z|", "test,$_,=,$_"]
        );
    }
}
