//! Renders a patch set's diff, highlighted. Files beyond the first screens come when they are scrolled to.

use maud::{Markup, html};
use orc_engine::Workspace;
use orc_engine::ops::diff;
use orc_model::error::{Code, Error, Result};
use orc_model::names::PatchSetId;
use orc_model::text::{plain, visible};
use synoptic::{Highlighter, TokOpt};

/// The lines that come with the page.
const AT_ONCE: usize = 600;
/// A browser lays out only the blocks that are in sight.
const BLOCK: usize = 100;
/// A longer line is data, on which the highlighter would spend more than on the rest.
const LONG: usize = 400;

struct File<'a> {
    name: String,
    /// What git says of it besides its lines, such as a new mode.
    facts: Vec<&'a str>,
    lines: Vec<&'a str>,
}

/// A line of content starts with a mark, so none can pass for a heading.
fn files(diff: &str) -> Vec<File<'_>> {
    let mut files: Vec<File> = Vec::new();
    for line in diff.split_terminator('\n') {
        match (line.strip_prefix("diff --git "), files.last_mut()) {
            (Some(both), _) => {
                let second = &both[both.ceil_char_boundary(both.len() / 2 + 1)..];
                files.push(File {
                    name: second.replacen("b/", "", 1),
                    facts: Vec::new(),
                    lines: Vec::new(),
                });
            }
            (_, Some(file)) if !file.lines.is_empty() || line.starts_with("@@") => {
                file.lines.push(line)
            }
            (_, Some(file)) if let Some(name) = line.strip_prefix("rename to ") => {
                file.name = name.into()
            }
            (_, Some(file))
                if !["index ", "--- ", "+++ ", "similarity "]
                    .iter()
                    .any(|start| line.starts_with(start)) =>
            {
                file.facts.push(line)
            }
            _ => {}
        }
    }
    files
}

pub fn whole(ws: &Workspace, id: &str) -> Markup {
    let text = match diff::of_patch_set(ws, &PatchSetId::new(id)) {
        Ok(found) => String::from_utf8_lossy(&found.diff).into_owned(),
        Err(error) => {
            return html! { p.calm { "The diff cannot be shown: " (plain(&error.message)) } };
        }
    };
    let mut before = 0;
    html! {
        @for (index, file) in files(&text).iter().enumerate() {
            @let count = |mark| file.lines.iter().filter(|line| line.starts_with(mark)).count();
            @let is_near = { before += file.lines.len(); before <= AT_ONCE };
            details.box.file open {
                summary.item {
                    code { (visible(&file.name)) }
                    @for fact in file.facts.iter().filter(|fact| **fact != "new file mode 100644") { span.repo { (visible(fact)) } }
                    span.aside { span.plus { "+" (count('+')) } " " span.minus { "−" (count('-')) } }
                }
                @if is_near { div.lines { (lines(file)) } } @else { div.lines.later data-src={ "diffs/" (id) "/" (index) } { "Loading…" } }
            }
        }
    }
}

pub fn one_file(ws: &Workspace, id: &str, index: usize) -> Result<Markup> {
    let text =
        String::from_utf8_lossy(&diff::of_patch_set(ws, &PatchSetId::new(id))?.diff).into_owned();
    files(&text)
        .get(index)
        .map(lines)
        .ok_or_else(|| Error::usage(Code::UnknownFile, format!("{id} has no such file")))
}

fn lines(file: &File) -> Markup {
    let code: Vec<_> = file
        .lines
        .iter()
        .map(|line| visible(line.get(1..).unwrap_or_default()))
        .collect();
    let (mut old, mut new) = (0_u64, 0_u64);
    let start = |heading: &str, mark| {
        heading
            .split(' ')
            .find_map(|word| word.strip_prefix(mark)?.split(',').next()?.parse().ok())
            .unwrap_or(0)
    };
    let next = |number: &mut u64| std::mem::replace(number, *number + 1);
    let mut highlighter = file
        .name
        .rsplit_once('.')
        .and_then(|(_, kind)| synoptic::from_extension(kind, 4));
    html! {
        @for (block, code) in file.lines.chunks(BLOCK).zip(code.chunks(BLOCK)) {
            // Block by block, so that a string that the diff cuts off colours no more than that.
            @let highlighter = highlighter.as_mut().map(|it| fed(it, code));
            div.block {
                @for (index, (line, code)) in block.iter().zip(code).enumerate() {
                    @let text = coloured(highlighter.filter(|_| code.len() <= LONG), index, code);
                    @match line.as_bytes().first() {
                        Some(b'+') => div.add { i {} i { (next(&mut new)) } span { (text) } },
                        Some(b'-') => div.del { i { (next(&mut old)) } i {} span { (text) } },
                        Some(b' ') => div { i { (next(&mut old)) } i { (next(&mut new)) } span { (text) } },
                        _ => {
                            @let _ = line.starts_with('@').then(|| (old, new) = (start(line, '-'), start(line, '+')));
                            div.hunk { i {} i {} span { (visible(line)) } }
                        },
                    }
                }
            }
        }
    }
}

fn fed<'a>(highlighter: &'a mut Highlighter, code: &[String]) -> &'a Highlighter {
    highlighter.run(&Vec::from_iter(code.iter().map(|line| {
        if line.len() > LONG {
            String::new()
        } else {
            line.clone()
        }
    })));
    highlighter
}

/// The reader must see the line as it is, so colours that do not add up to it are dropped.
fn coloured(highlighter: Option<&Highlighter>, index: usize, code: &str) -> Markup {
    let tokens = highlighter
        .map(|highlighter| highlighter.line(index, code))
        .unwrap_or_default();
    let is_whole = tokens
        .iter()
        .map(|token| token.text().as_str())
        .collect::<String>()
        == code.replace('\t', "    ");
    html! {
        @if is_whole { @for token in &tokens { @match token { TokOpt::Some(text, kind) => b.(kind) { (text) }, TokOpt::None(text) => (text) } } }
        @else { (code) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_cannot_pass_for_a_heading_and_lines_keep_their_numbers() {
        let diff = "diff --git a/a b.rs b/a b.rs\n--- a/a b.rs\n+++ b/a b.rs\n@@ -7,2 +9,2 @@\n x\n--- y\n+diff --git <z>\u{1b}\n";
        let [file] = &files(diff)[..] else {
            panic!("not one file")
        };
        assert_eq!((file.name.as_str(), file.lines.len()), ("a b.rs", 4));
        let page = lines(file).into_string();
        assert!(
            page.contains("<i>8</i><i></i>") && page.contains("<i></i><i>10</i>"),
            "{page}"
        );
        assert!(!page.contains("<z>") && !page.contains('\u{1b}'));
    }
}
