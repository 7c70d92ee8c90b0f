//! Splits source text into tokens, nested by their brackets, and those into statements.
//!
//! Where a language ends a statement with a line break, the lexer adds a `;`, and it puts Python's
//! indented blocks in braces. That lets the later steps treat all languages alike.

/// Brackets may nest this deep. The limit protects the stack of the functions that recurse.
const MAX_DEPTH: usize = 64;

const LONG_SYMBOLS: [&str; 25] = [
    "===", "!==", "...", "..=", "::", ":=", "==", "!=", "<=", ">=", "&&", "||", "->", "=>", "+=",
    "-=", "*=", "/=", "%=", "|=", "&=", "^=", "++", "--", "..",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Go,
    Java,
    JavaScript,
    Kotlin,
    Python,
    Rust,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "go" => Some(Self::Go),
            "java" => Some(Self::Java),
            "js" | "jsx" | "cjs" | "mjs" | "ts" | "tsx" | "cts" | "mts" => Some(Self::JavaScript),
            "kt" => Some(Self::Kotlin),
            "py" => Some(Self::Python),
            "rs" => Some(Self::Rust),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    /// A string, character or regular expression. The token's text has no quotes.
    Text,
    Symbol,
    /// A pair of brackets. The token's text is the opening one.
    Group,
    /// One of Rust's doc comments, with its marker.
    Doc,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub text: String,
    pub children: Vec<Token>,
    /// The offsets of the token's first byte and of the byte after its last.
    pub start: usize,
    pub end: usize,
}

impl Token {
    /// Tells whether this is the given word, symbol or opening bracket.
    pub fn is(&self, text: &str) -> bool {
        self.kind != Kind::Text && self.text == text
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }
}

/// Returns the tokens with all that is nested in them, in the order of the source.
pub fn flatten(tokens: &[Token]) -> Vec<&Token> {
    let mut all = Vec::new();
    for token in tokens {
        all.push(token);
        all.extend(flatten(&token.children));
    }
    all
}

/// Returns the tokens of a text, or `None` if its brackets do not pair up.
pub fn tokenize(text: &str, language: Language) -> Option<Vec<Token>> {
    let mut lexer = Lexer {
        text,
        language,
        at: 0,
        tokens: Vec::new(),
        open: Vec::new(),
        indents: Vec::new(),
        line_has_ended: false,
    };
    while lexer.at < text.len() {
        lexer.read_next()?;
    }
    while lexer.indents.pop().is_some() {
        lexer.close_indented_block()?;
    }
    lexer.open.is_empty().then_some(lexer.tokens)
}

/// Splits the tokens of a file or block into statements, without the `;` between them.
pub fn statements(tokens: &[Token]) -> Vec<&[Token]> {
    let mut found = Vec::new();
    let mut start = 0;
    for (index, token) in tokens.iter().enumerate() {
        let so_far = &tokens[start..index];
        if token.is(";") && !awaits_declaration(so_far) {
            found.push(so_far);
            start = index + 1;
        } else if ends_statement(so_far, token, tokens.get(index + 1)) {
            found.push(&tokens[start..=index]);
            start = index + 1;
        }
    }
    found.push(&tokens[start..]);
    found.retain(|statement| !statement.is_empty());
    found
}

/// Tells whether the tokens are only decorators, which belong to what stands on the next line.
fn awaits_declaration(tokens: &[Token]) -> bool {
    let follows_marker = |pair: &[Token]| pair[1].kind != Kind::Word || pair[0].is_any(&["@", "."]);
    tokens.first().is_some_and(|first| first.is("@")) && tokens.windows(2).all(follows_marker)
}

/// Tells whether a bracket ends a statement that needs no `;`.
fn ends_statement(before: &[Token], token: &Token, next: Option<&Token>) -> bool {
    if token.is("[") {
        return matches!(before, [.., hash, bang] if hash.is("#") && bang.is("!"));
    }
    let begins_another = |next: &Token| match next.kind {
        Kind::Word => !next.is_any(&[
            "else", "elif", "catch", "except", "finally", "as", "in", "of", "from",
        ]),
        _ => next.kind == Kind::Doc || next.is_any(&["#", "@"]),
    };
    token.is("{") && next.is_some_and(begins_another)
}

struct Lexer<'a> {
    text: &'a str,
    language: Language,
    at: usize,
    /// The tokens so far inside the innermost open bracket.
    tokens: Vec<Token>,
    /// Each open bracket, with the tokens that stand before it.
    open: Vec<(Token, Vec<Token>)>,
    /// The columns of Python's open blocks.
    indents: Vec<usize>,
    line_has_ended: bool,
}

impl Lexer<'_> {
    fn read_next(&mut self) -> Option<()> {
        let rest = &self.text[self.at..];
        let first = rest.chars().next()?;
        if first.is_whitespace() || first == '\u{feff}' {
            self.line_has_ended |= first == '\n';
            self.at += first.len_utf8();
            return Some(());
        }
        if first == '\\' && self.language == Language::Python {
            self.at += line_length(rest) + 1;
            return Some(());
        }
        if let Some(length) = self.comment_length(rest) {
            self.read_comment(length);
            return Some(());
        }
        if std::mem::take(&mut self.line_has_ended) {
            self.begin_line(rest)?;
        }
        if let Some((length, content)) = self.quoted(rest) {
            let is_name = first == '`' && self.language == Language::Kotlin;
            self.push(
                if is_name { Kind::Word } else { Kind::Text },
                content,
                length,
            );
        } else if first.is_ascii_digit() {
            let length = number_length(rest);
            self.push(Kind::Number, &rest[..length], length);
        } else if is_word_character(first) {
            let length = rest.find(|c| !is_word_character(c)).unwrap_or(rest.len());
            self.push(Kind::Word, &rest[..length], length);
        } else if "([{".contains(first) {
            self.open_group(&rest[..1])?;
            self.at += 1;
        } else if let Some(index) = ")]}".find(first) {
            self.at += 1;
            self.close_group(&"([{"[index..=index], self.at)?;
        } else {
            let long = LONG_SYMBOLS.into_iter().find(|long| rest.starts_with(long));
            let symbol = long.unwrap_or(&rest[..first.len_utf8()]);
            self.push(Kind::Symbol, symbol, symbol.len());
        }
        Some(())
    }

    fn token(&self, kind: Kind, text: &str, length: usize) -> Token {
        Token {
            kind,
            text: text.to_owned(),
            children: Vec::new(),
            start: self.at,
            end: self.at + length,
        }
    }

    fn push(&mut self, kind: Kind, text: &str, length: usize) {
        self.tokens.push(self.token(kind, text, length));
        self.at += length;
    }

    fn open_group(&mut self, bracket: &str) -> Option<()> {
        let group = self.token(Kind::Group, bracket, 0);
        self.open.push((group, std::mem::take(&mut self.tokens)));
        (self.open.len() <= MAX_DEPTH).then_some(())
    }

    fn close_group(&mut self, bracket: &str, end: usize) -> Option<()> {
        let (mut group, outer) = self.open.pop().filter(|(group, _)| group.is(bracket))?;
        group.children = std::mem::replace(&mut self.tokens, outer);
        group.end = end;
        self.tokens.push(group);
        Some(())
    }

    fn close_indented_block(&mut self) -> Option<()> {
        self.close_group("{", self.tokens.last()?.end)
    }

    /// Adds the tokens that a line break stands for, given the line that follows it.
    fn begin_line(&mut self, line: &str) -> Option<()> {
        let Some(last) = self.tokens.last() else {
            return Some(());
        };
        let could_end = last.kind != Kind::Symbol || last.is_any(&["++", "--", "!", "?", ">"]);
        let is_in_block = self.open.last().is_none_or(|(group, _)| group.is("{"));
        let ends = match self.language {
            Language::Java | Language::Rust => false,
            Language::Go => could_end && !line.starts_with([')', ']', '}']),
            Language::JavaScript | Language::Kotlin => {
                let continues = line.starts_with(|c| ".,?:+-*&|=<>{})".contains(c));
                (could_end || last.is("*")) && is_in_block && !continues
            }
            Language::Python => return self.begin_python_line(line),
        };
        if ends {
            self.push(Kind::Symbol, ";", 0);
        }
        Some(())
    }

    fn begin_python_line(&mut self, line: &str) -> Option<()> {
        if self.open.len() > self.indents.len() {
            return Some(());
        }
        let column = self.at - line_start(self.text, self.at);
        if column > self.indents.last().copied().unwrap_or(0) {
            self.tokens.pop_if(|last| last.is(":"));
            self.indents.push(column);
            return self.open_group("{");
        }
        while self.indents.pop_if(|indent| column < *indent).is_some() {
            self.close_indented_block()?;
        }
        let word = line.split(|c| !is_word_character(c)).next()?;
        if !["else", "elif", "except", "finally"].contains(&word) {
            self.push(Kind::Symbol, ";", 0);
        }
        Some(())
    }

    fn comment_length(&self, rest: &str) -> Option<usize> {
        if self.language == Language::Python {
            return rest.starts_with('#').then(|| line_length(rest));
        }
        if rest.starts_with("//") {
            return Some(line_length(rest));
        }
        if !rest.starts_with("/*") {
            return None;
        }
        let can_nest = matches!(self.language, Language::Rust | Language::Kotlin);
        let (mut depth, mut at) = (1, 2);
        while depth > 0 && at < rest.len() {
            match &rest.as_bytes()[at..] {
                [b'*', b'/', ..] => (depth, at) = (depth - 1, at + 2),
                [b'/', b'*', ..] if can_nest => (depth, at) = (depth + 1, at + 2),
                _ => at += 1,
            }
        }
        Some(at)
    }

    /// Skips a comment, unless it can hold a test or an expected value.
    fn read_comment(&mut self, length: usize) {
        let rest = &self.text[self.at..];
        let comment = &rest[..length];
        let words = comment.trim_start_matches(['/', '*', ' ']).to_lowercase();
        let is_doc = matches!(comment.get(..3), Some("///" | "//!" | "/**" | "/*!"));
        let is_output = words.starts_with("output:") || words.starts_with("unordered output:");
        if self.language == Language::Rust && is_doc {
            self.push(Kind::Doc, comment, length);
        } else if self.language == Language::Go && is_output && !self.open.is_empty() {
            // The comments at the end of an example are what it has to print.
            let lines = rest[length..].split_inclusive('\n').skip(1);
            let more = lines.take_while(|line| line.trim_start().starts_with("//"));
            let length = length + more.map(str::len).sum::<usize>();
            let output: Vec<&str> = rest[..length].lines().map(str::trim).collect();
            self.push(Kind::Symbol, ";", 0);
            self.push(Kind::Text, &output.join("\n"), length);
        } else if self.language == Language::Go && comment.starts_with("//go:") {
            self.push(Kind::Symbol, ";", 0);
            self.push(Kind::Text, comment, length);
        } else {
            self.at += length;
        }
    }

    /// Returns the length and the content of the string that `rest` begins with.
    fn quoted<'a>(&self, rest: &'a str) -> Option<(usize, &'a str)> {
        use Language::{Go, Java, JavaScript, Kotlin, Python, Rust};
        if self.language == Rust
            && let Some(raw) = rest.strip_prefix("br").or(rest.strip_prefix('r'))
            && let Some(body) = raw.trim_start_matches('#').strip_prefix('"')
        {
            let closing = format!("\"{}", &raw[..raw.len() - body.len() - 1]);
            let end = body.find(&closing)?;
            return Some((rest.len() - body.len() + end + closing.len(), &body[..end]));
        }
        let is_triple = rest.starts_with("\"\"\"") || rest.starts_with("'''");
        let (quote, can_span_lines) = match (rest.chars().next()?, self.language) {
            (_, Python | Java | Kotlin) if is_triple => (&rest[..3], true),
            ('\'', Rust) if !rest.starts_with("'\\") && rest.chars().nth(2) != Some('\'') => {
                return None;
            }
            ('"', Rust) | ('`', Go | JavaScript | Kotlin) => (&rest[..1], true),
            ('"' | '\'', _) => (&rest[..1], false),
            ('/', JavaScript) if self.expects_value() => (&rest[..1], false),
            _ => return None,
        };
        let is_raw = matches!((quote, self.language), ("`", Go) | ("\"\"\"", Kotlin));
        let body = &rest[quote.len()..];
        let mut is_in_class = false;
        let mut characters = body.char_indices();
        while let Some((at, character)) = characters.next() {
            match character {
                '\\' if !is_raw => _ = characters.next(),
                '\n' if !can_span_lines => return None,
                '[' | ']' if quote == "/" => is_in_class = character == '[',
                _ if !is_in_class && body[at..].starts_with(quote) => {
                    return Some((at + 2 * quote.len(), &body[..at]));
                }
                _ => {}
            }
        }
        None
    }

    /// Tells whether a `/` here begins a regular expression, and is no division or part of a tag.
    fn expects_value(&self) -> bool {
        self.tokens.last().is_none_or(|last| {
            last.is("return") || (last.kind == Kind::Symbol && !last.is_any(&["<", ">"]))
        })
    }
}

pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Returns the offset at which the line around `at` begins.
pub fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |newline| newline + 1)
}

fn line_length(rest: &str) -> usize {
    rest.find('\n').unwrap_or(rest.len())
}

fn number_length(rest: &str) -> usize {
    let bytes = rest.as_bytes();
    let is_part = |at: usize| match bytes[at] {
        b'.' => bytes.get(at + 1).is_some_and(u8::is_ascii_digit),
        byte => byte.is_ascii_alphanumeric() || byte == b'_',
    };
    (0..bytes.len())
        .find(|&at| !is_part(at))
        .unwrap_or(bytes.len())
}
