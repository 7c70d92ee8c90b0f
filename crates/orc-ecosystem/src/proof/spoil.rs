//! Breaks a source file, so that it fails when it is loaded or compiled.
//!
//! Where a language allows it, the file stays valid and well formatted. A lint or a type check
//! that comes before the tests then passes, and the tests themselves get their turn.

use crate::suite::paths;

/// What a spoiled file says when it fails, followed by the name of its part of the repo.
pub(super) const MESSAGE: &str = "spoiled by orc in";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Language {
    Python,
    JavaScript,
    Rust,
    Go,
    C,
    Jvm,
    Php,
    Shell,
    Other,
}

/// The extensions of the other languages, in each of which closing brackets cannot begin a file.
const OTHER_EXTENSIONS: &[&str] = &[
    "R", "adb", "asm", "awk", "clj", "cljs", "coffee", "cr", "cs", "d", "dart", "el", "elm", "erl",
    "ex", "f90", "fs", "gleam", "hs", "jl", "lisp", "lua", "ml", "nim", "pas", "pl", "pm", "ps1",
    "pyx", "r", "rb", "rkt", "scm", "sol", "swift", "tcl", "tf", "v", "vim", "zig",
];

impl Language {
    pub(super) fn of_path(path: &str) -> Option<Self> {
        Some(match paths::extension(path) {
            "py" => Self::Python,
            "js" | "jsx" | "cjs" | "mjs" | "ts" | "tsx" | "cts" | "mts" | "vue" | "svelte" => {
                Self::JavaScript
            }
            "rs" => Self::Rust,
            "go" => Self::Go,
            "c" | "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" | "m" | "cu" => Self::C,
            "java" | "kt" | "scala" | "groovy" => Self::Jvm,
            "php" => Self::Php,
            "sh" | "bash" | "zsh" | "bats" => Self::Shell,
            extension if OTHER_EXTENSIONS.contains(&extension) => Self::Other,
            _ => return None,
        })
    }

    /// Returns the language of a script whose first line names its interpreter.
    pub(super) fn of_script(text: &str) -> Option<Self> {
        let line = text.strip_prefix("#!")?.lines().next()?;
        Some(if line.contains("python") {
            Self::Python
        } else if line.contains("node") {
            Self::JavaScript
        } else if line.contains("sh") {
            Self::Shell
        } else {
            Self::Other
        })
    }
}

/// Returns the spoiled content of the source at `path`, which belongs to `part` of the repo.
/// Returns `None` for content that is no text, such as an encrypted file.
pub fn spoil(path: &str, part: &str, content: &[u8]) -> Option<Vec<u8>> {
    if content.contains(&0) {
        return None;
    }
    let text = String::from_utf8_lossy(content).replace("\r\n", "\n");
    let message = format!("{MESSAGE} {}.", printable(part));
    let prefers_single_quotes = text.matches('\'').count() > text.matches('"').count();
    let string = if prefers_single_quotes {
        format!("'{message}'")
    } else {
        format!("\"{message}\"")
    };
    let language = Language::of_path(path).or_else(|| Language::of_script(&text))?;
    let spoiled = match language {
        Language::Python => spoil_python(&text, &format!("raise RuntimeError({string})\n")),
        Language::JavaScript if matches!(paths::extension(path), "vue" | "svelte") => {
            format!("<script>)]}} {message}</script>\n{text}")
        }
        Language::JavaScript => {
            let semicolon = if text.contains(";\n") { ";" } else { "" };
            let statement = format!("throw new Error({string}){semicolon}\n");
            if text.contains("process.exit(") {
                at_start(&text, &statement)
            } else {
                at_end(&text, "\n", &statement)
            }
        }
        Language::Rust => at_end(&text, "\n", &format!("compile_error!(\"{message}\");\n")),
        Language::Go => {
            let function = format!("func init() {{\n\tpanic(\"{message}\")\n}}\n");
            at_end(&text, "\n", &function)
        }
        Language::C => at_start(&text, &format!("#error {message}\n")),
        Language::Php => at_start(&text, &format!("<?php throw new Error({string}); ?>\n")),
        Language::Shell => at_start(&text, &format!("echo 'error: {message}' >&2\nexit 1\n")),
        Language::Jvm | Language::Other => at_start(&text, &format!(")]}} {message}\n")),
    };
    if content.windows(2).any(|pair| pair == b"\r\n") {
        return Some(spoiled.replace('\n', "\r\n").into_bytes());
    }
    Some(spoiled.into_bytes())
}

/// Returns the name of a part without what would end a string.
pub(super) fn printable(part: &str) -> String {
    if part.is_empty() {
        return "the top".into();
    }
    part.replace(|c: char| !c.is_alphanumeric() && !"/-_".contains(c), "_")
}

/// A program may exit before it reaches the end of its file, so there the statement goes earlier.
fn spoil_python(text: &str, statement: &str) -> String {
    if let Some((before, guard)) = text.split_once("\nif __name__") {
        format!("{before}\n{statement}\nif __name__{guard}")
    } else if text.starts_with("#!") || text.contains("\nsys.exit(") {
        at_start(text, statement)
    } else {
        at_end(text, "\n\n", statement)
    }
}

/// Puts `code` first, or second if the first line names an interpreter.
fn at_start(text: &str, code: &str) -> String {
    match text.split_once('\n') {
        Some((first, rest)) if first.starts_with("#!") => format!("{first}\n{code}{rest}"),
        _ => format!("{code}{text}"),
    }
}

fn at_end(text: &str, blank_lines: &str, code: &str) -> String {
    if text.trim().is_empty() {
        return code.into();
    }
    format!("{}\n{blank_lines}{code}", text.trim_end())
}
