//! Renders a patch set's diff with syntax highlighting. Later files load when they are scrolled to.

use maud::{Markup, html};
use orc_engine::Workspace;
use orc_engine::ops::diff;
use orc_model::error::{Code, Error, Result};
use orc_model::names::PatchSetId;
use orc_model::text::{plain, visible};
use synoptic::{Highlighter, TokOpt};

/// How many lines of the diff come with the page.
const EAGER_LINES: usize = 600;
/// Lines are grouped into blocks, because a browser lays out only the blocks that are in sight.
const LINES_PER_BLOCK: usize = 100;
/// A longer line is probably data, on which the highlighter would spend most of its time.
const MAX_HIGHLIGHTED_BYTES: usize = 400;
/// The header lines that tell a reader nothing.
const HIDDEN_HEADERS: [&str; 4] = ["index ", "--- ", "+++ ", "similarity "];

struct File<'a> {
    name: String,
    /// What git says about the file besides its lines, such as a new mode.
    headers: Vec<&'a str>,
    lines: Vec<&'a str>,
}

impl<'a> File<'a> {
    /// Starts a file from the `a/NAME b/NAME` that follows `diff --git`.
    fn new(both_names: &str) -> Self {
        // A name may contain spaces, but the two halves have the same length unless it was renamed.
        let middle = both_names.ceil_char_boundary(both_names.len() / 2 + 1);
        Self {
            name: both_names[middle..].replacen("b/", "", 1),
            headers: Vec::new(),
            lines: Vec::new(),
        }
    }

    fn push(&mut self, line: &'a str) {
        if !self.lines.is_empty() || line.starts_with("@@") {
            self.lines.push(line);
        } else if let Some(name) = line.strip_prefix("rename to ") {
            self.name = name.into();
        } else if !HIDDEN_HEADERS.iter().any(|start| line.starts_with(start)) {
            self.headers.push(line);
        }
    }

    fn count_lines(&self, mark: char) -> usize {
        self.lines
            .iter()
            .filter(|line| line.starts_with(mark))
            .count()
    }
}

/// Splits a diff into files. A line of content starts with a mark, so none can pass for a header.
fn split_files(diff: &str) -> Vec<File<'_>> {
    let mut files = Vec::new();
    for line in diff.split_terminator('\n') {
        if let Some(both_names) = line.strip_prefix("diff --git ") {
            files.push(File::new(both_names));
        } else if let Some(file) = files.last_mut() {
            file.push(line);
        }
    }
    files
}

fn read_diff(ws: &Workspace, id: &str) -> Result<String> {
    let found = diff::of_patch_set(ws, &PatchSetId::new(id))?;
    Ok(String::from_utf8_lossy(&found.diff).into_owned())
}

pub fn all_files(ws: &Workspace, id: &str) -> Markup {
    let diff = match read_diff(ws, id) {
        Ok(diff) => diff,
        Err(error) => {
            return html! { p.calm { "The diff cannot be shown: " (plain(&error.message)) } };
        }
    };
    let mut boxes = Vec::new();
    let mut lines_so_far = 0;
    for (index, file) in split_files(&diff).iter().enumerate() {
        lines_so_far += file.lines.len();
        let content = if lines_so_far <= EAGER_LINES {
            html! { div.lines { (render_lines(file)) } }
        } else {
            let source = format!("diffs/{id}/{index}");
            html! { div.lines.later data-src=(source) data-lines=(file.lines.len()) { "Loading…" } }
        };
        boxes.push(html! { details.box.file open { (file_summary(file)) (content) } });
    }
    html! { @for file in boxes { (file) } }
}

/// Renders the lines of the file at `index`, for the script to load.
pub fn one_file(ws: &Workspace, id: &str, index: usize) -> Result<Markup> {
    let diff = read_diff(ws, id)?;
    match split_files(&diff).get(index) {
        Some(file) => Ok(render_lines(file)),
        None => Err(Error::usage(
            Code::UnknownFile,
            format!("patch set {id} has no such file"),
        )),
    }
}

fn file_summary(file: &File) -> Markup {
    html! {
        summary.item {
            code { (visible(&file.name)) }
            @for header in &file.headers {
                @if *header != "new file mode 100644" { span.repo { (visible(header)) } }
            }
            span.aside {
                span.plus { "+" (file.count_lines('+')) } " "
                span.minus { "−" (file.count_lines('-')) }
            }
        }
    }
}

fn render_lines(file: &File) -> Markup {
    let extension = file.name.rsplit_once('.').map(|(_, extension)| extension);
    let mut highlighter = extension.and_then(|extension| synoptic::from_extension(extension, 4));
    let mut numbers = LineNumbers::default();
    let mut blocks = Vec::new();
    for block in file.lines.chunks(LINES_PER_BLOCK) {
        let code: Vec<_> = block
            .iter()
            .map(|line| visible(line.get(1..).unwrap_or_default()))
            .collect();
        // Each block is highlighted alone, so a string that the diff cuts off miscolours only one.
        if let Some(highlighter) = &mut highlighter {
            highlighter.run(&without_long_lines(&code));
        }
        let mut rows = Vec::new();
        for (index, line) in block.iter().enumerate() {
            let text = highlight(highlighter.as_ref(), index, &code[index]);
            rows.push(numbers.render_row(line, &text));
        }
        blocks.push(html! { div.block { @for row in rows { (row) } } });
    }
    html! { @for block in blocks { (block) } }
}

/// The numbers of the next line in the old file and in the new file.
#[derive(Default)]
struct LineNumbers {
    old: u64,
    new: u64,
}

impl LineNumbers {
    /// Renders one `line` of the diff, whose code is `text`, and advances the numbers past it.
    fn render_row(&mut self, line: &str, text: &Markup) -> Markup {
        let Self { old, new } = *self;
        match line.as_bytes().first() {
            Some(b'+') => {
                self.new += 1;
                html! { div.add { i {} i { (new) } span { (text) } } }
            }
            Some(b'-') => {
                self.old += 1;
                html! { div.del { i { (old) } i {} span { (text) } } }
            }
            Some(b' ') => {
                self.old += 1;
                self.new += 1;
                html! { div { i { (old) } i { (new) } span { (text) } } }
            }
            _ => {
                if line.starts_with('@') {
                    self.old = hunk_start(line, '-');
                    self.new = hunk_start(line, '+');
                }
                html! { div.hunk { i {} i {} span { (visible(line)) } } }
            }
        }
    }
}

/// Returns the line number that follows `sign` in a hunk header such as `@@ -7,2 +9,2 @@`.
fn hunk_start(header: &str, sign: char) -> u64 {
    header
        .split(' ')
        .find_map(|word| word.strip_prefix(sign)?.split(',').next()?.parse().ok())
        .unwrap_or(0)
}

fn without_long_lines(code: &[String]) -> Vec<String> {
    let mut lines = code.to_vec();
    for line in &mut lines {
        if line.len() > MAX_HIGHLIGHTED_BYTES {
            line.clear();
        }
    }
    lines
}

fn highlight(highlighter: Option<&Highlighter>, index: usize, code: &str) -> Markup {
    let tokens = match highlighter {
        Some(highlighter) if code.len() <= MAX_HIGHLIGHTED_BYTES => highlighter.line(index, code),
        _ => return html! { (code) },
    };
    // The reader must see the line exactly, so tokens that do not add up to it are dropped.
    let joined: String = tokens.iter().map(|token| token.text().as_str()).collect();
    if joined != code.replace('\t', "    ") {
        return html! { (code) };
    }
    html! {
        @for token in &tokens {
            @match token {
                TokOpt::Some(text, kind) => b.(kind) { (text) },
                TokOpt::None(text) => (text),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_cannot_pass_for_a_heading_and_lines_keep_their_numbers() {
        let diff = "diff --git a/a b.rs b/a b.rs\n--- a/a b.rs\n+++ b/a b.rs\n@@ -7,2 +9,2 @@\n x\n--- y\n+diff --git <z>\u{1b}\n";
        let [file] = &split_files(diff)[..] else {
            panic!("not one file")
        };
        assert_eq!((file.name.as_str(), file.lines.len()), ("a b.rs", 4));
        let page = render_lines(file).into_string();
        assert!(
            page.contains("<i>8</i><i></i>") && page.contains("<i></i><i>10</i>"),
            "{page}"
        );
        assert!(!page.contains("<z>") && !page.contains('\u{1b}'));
    }
}
