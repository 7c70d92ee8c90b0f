//! The text of pull requests, and their size.

use std::sync::LazyLock;

use crate::config::{Patterns, Style};
use crate::names::RepoName;

/// One pull request of a flow, as the others mention it.
pub struct Link<'a> {
    pub repo: &'a RepoName,
    /// `owner/name`.
    pub slug: String,
    pub number: u32,
    /// Its place in a stack.
    pub position: Option<u32>,
}

/// The Linked PRs block for `links[own]`. A pull request on its own has none.
pub fn linked(
    links: &[Link],
    own: usize,
    merge_order: Option<&[RepoName]>,
    style: Style,
) -> Option<String> {
    let mut repos: Vec<_> = links.iter().map(|link| link.repo).collect();
    repos.dedup();
    let order = repos
        .iter()
        .map(|repo| repo.as_str())
        .collect::<Vec<_>>()
        .join(" → ");
    let order = merge_order.filter(|_| repos.len() > 1).map(|_| order);
    let numbered = links.iter().enumerate();
    (links.len() > 1).then(|| match style {
        Style::Caveman => {
            let name = |(index, link): (usize, &Link)| {
                format!(
                    "{}#{}{}",
                    link.repo,
                    link.number,
                    if index == own { " (this)" } else { "" }
                )
            };
            let order = order
                .map(|order| format!("\norder: {order}"))
                .unwrap_or_default();
            format!(
                "## Linked\n{}{order}",
                numbered.map(name).collect::<Vec<_>>().join(" · ")
            )
        }
        Style::Verbose => {
            let line = |(index, link): (usize, &Link)| {
                let what = if index == own {
                    "this PR".into()
                } else {
                    format!("{} changes", link.repo)
                };
                let layer = link
                    .position
                    .map(|position| format!(" (stack position {position})"))
                    .unwrap_or_default();
                format!("\n- {}#{} — {what}{layer}", link.slug, link.number)
            };
            let whole = match repos.len() {
                1 => format!("a stack of {}", links.len()),
                count => format!("a workspace change spanning {count} repos"),
            };
            let order = order
                .map(|order| format!("\n\nMerge order: {order} (per workspace plan)."))
                .unwrap_or_default();
            format!(
                "## Linked PRs\n\nThis PR is part of {whole}:\n{}{order}",
                numbered.map(line).collect::<String>()
            )
        }
    })
}

/// `body` with orc's block `name` set to `content`, or taken out. Whatever is outside the block is people's, and stays.
pub fn with_block(body: &str, name: &str, content: Option<&str>) -> String {
    let (open, close) = (
        format!("<!-- orc:{name} -->"),
        format!("<!-- /orc:{name} -->"),
    );
    let block =
        content.map(|content| format!("{open}\n{}\n{close}", content.replace("<!--", "&lt;!--")));
    // From the last opening mark, so that one whose partner was deleted cannot swallow the text after it.
    let found = body
        .split_once(&close)
        .and_then(|(start, after)| Some((start.rsplit_once(&open)?, after)));
    match (found, block) {
        // A browser saves a body with CRLF.
        (Some(((_, old), _)), Some(block))
            if format!("{open}{}{close}", old.replace('\r', "")) == block =>
        {
            body.into()
        }
        (Some(((before, _), after)), block) => {
            format!("{before}{}{after}", block.unwrap_or_default())
        }
        (None, Some(block)) if body.trim().is_empty() => block,
        (None, Some(block)) => format!("{}\n\n{block}", body.replace(&close, "").trim_end()),
        (None, None) => body.into(),
    }
}

/// Whether `path` is where a forge looks for a repo's template.
pub fn is_template(path: &str) -> bool {
    let path = path.to_lowercase();
    let folder = path.strip_suffix("pull_request_template.md");
    folder.is_some_and(|folder| ["", ".github/", ".gitea/", ".forgejo/", "docs/"].contains(&folder))
}

/// The changed lines that a reviewer has to read.
pub fn size(counts: &[(String, u32)], not_counted: &Patterns) -> u32 {
    static UNREAD: LazyLock<Patterns> = LazyLock::new(|| {
        let locks = [
            "*.lock",
            "*.lockb",
            "*.lockfile",
            "*-lock.json",
            "*-lock.yaml",
            "npm-shrinkwrap.json",
            "go.sum",
        ];
        let snapshots = ["*.snap", "__snapshots__", "*.ambr"];
        let generated = [
            "*.generated.*",
            "*.gen.*",
            "*_generated.*",
            "generated",
            "__generated__",
            "*.pb.go",
            "*_pb2.py",
        ];
        let built = [
            "dist",
            "/build",
            "/target",
            "/out",
            ".next",
            "*.min.js",
            "*.min.css",
            "*.map",
            "**/migrations/**/*.sql",
        ];
        Patterns::builtin(&[&locks[..], &snapshots, &generated, &built].concat())
    });
    counts
        .iter()
        .filter(|(path, _)| !UNREAD.matches(path) && !not_counted.matches(path))
        .map(|(_, lines)| lines)
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_styles_have_their_form() {
        let order = [RepoName::new("api"), RepoName::new("ui")];
        let link = |index: usize, number| Link {
            repo: &order[index],
            slug: format!("org/{}", order[index]),
            number,
            position: None,
        };
        let links = [link(0, 311), link(1, 447)];
        assert_eq!(
            linked(&links, 0, Some(&order), Style::Verbose).unwrap(),
            "## Linked PRs\n\nThis PR is part of a workspace change spanning 2 repos:\n\n- org/api#311 — this PR\n\
             - org/ui#447 — ui changes\n\nMerge order: api → ui (per workspace plan)."
        );
        assert_eq!(
            linked(&links, 0, Some(&order), Style::Caveman).unwrap(),
            "## Linked\napi#311 (this) · ui#447\norder: api → ui"
        );
        assert_eq!(
            linked(&links, 1, None, Style::Caveman).unwrap(),
            "## Linked\napi#311 · ui#447 (this)"
        );
        assert_eq!(linked(&links[..1], 0, Some(&order), Style::Verbose), None);
    }

    #[test]
    fn what_people_write_around_a_block_stays_even_if_they_break_its_marks() {
        let body = format!("Mine\n\n{}\nAlso mine", with_block("", "x", Some("old")));
        assert_eq!(
            with_block(&body, "x", Some("new")),
            body.replace("old", "new")
        );
        for mark in ["<!-- orc:x -->", "<!-- /orc:x -->"] {
            let once = with_block(&body.replace(mark, ""), "x", Some("new"));
            let twice = with_block(&once, "x", Some("newer"));
            assert_eq!(twice, once.replace("new", "newer"));
            assert!(twice.contains("Also mine"));
        }
    }

    #[test]
    fn only_what_people_wrote_counts() {
        let paths = [
            "src/a.rs",
            "web/package-lock.json",
            "Cargo.lock",
            "t/a.snap",
            "dist/a.js",
            "db/migrations/1.sql",
            "q.sql",
        ];
        assert_eq!(
            size(
                &paths.map(|path| (path.to_owned(), 10)),
                &Patterns::default()
            ),
            20
        );
    }
}
