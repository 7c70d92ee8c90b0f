//! The parts of a pull request's description that orc writes.

use crate::config::Style;
use crate::names::RepoName;

/// One pull request of a flow, as the others mention it.
pub struct Link<'a> {
    pub repo: &'a RepoName,
    /// The repo on its forge, as `owner/name`.
    pub slug: String,
    pub number: u32,
    /// Its place in a stack.
    pub position: Option<u32>,
}

/// Returns the "Linked PRs" block for `links[own]`. A pull request on its own has none.
pub fn linked(
    links: &[Link],
    own: usize,
    merge_order: Option<&[RepoName]>,
    style: Style,
) -> Option<String> {
    if links.len() <= 1 {
        return None;
    }
    let mut repos: Vec<&str> = links.iter().map(|link| link.repo.as_str()).collect();
    repos.dedup();
    // The order is shown only if the plan states one. It is taken from the order of `links`.
    let order = if merge_order.is_some() && repos.len() > 1 {
        Some(repos.join(" → "))
    } else {
        None
    };
    Some(match style {
        Style::Caveman => terse_block(links, own, order),
        Style::Verbose => verbose_block(links, own, repos.len(), order),
    })
}

fn terse_block(links: &[Link], own: usize, order: Option<String>) -> String {
    let mut names = Vec::new();
    for (index, link) in links.iter().enumerate() {
        let mark = if index == own { " (this)" } else { "" };
        names.push(format!("{}#{}{mark}", link.repo, link.number));
    }
    let mut block = format!("## Linked\n{}", names.join(" · "));
    if let Some(order) = order {
        block += &format!("\norder: {order}");
    }
    block
}

fn verbose_block(links: &[Link], own: usize, repo_count: usize, order: Option<String>) -> String {
    let whole = match repo_count {
        1 => format!("a stack of {}", links.len()),
        _ => format!("a workspace change spanning {repo_count} repos"),
    };
    let mut block = format!("## Linked PRs\n\nThis PR is part of {whole}:\n");
    for (index, link) in links.iter().enumerate() {
        block += &format!("\n- {}#{} — ", link.slug, link.number);
        if index == own {
            block += "this PR";
        } else {
            block += &format!("{} changes", link.repo);
        }
        if let Some(position) = link.position {
            block += &format!(" (stack position {position})");
        }
    }
    if let Some(order) = order {
        block += &format!("\n\nMerge order: {order} (per workspace plan).");
    }
    block
}

/// Returns `body` with orc's block `name` set to `content`, or removed if that is `None`.
///
/// HTML comments mark the two ends of the block. The text outside it is never changed, because
/// people wrote that.
pub fn with_block(body: &str, name: &str, content: Option<&str>) -> String {
    let open = format!("<!-- orc:{name} -->");
    let close = format!("<!-- /orc:{name} -->");
    let block =
        content.map(|content| format!("{open}\n{}\n{close}", content.replace("<!--", "&lt;!--")));

    // The block starts at the last opening mark, so that one whose closing mark was deleted cannot
    // swallow the text after it.
    if let Some((up_to_close, after)) = body.split_once(&close)
        && let Some((before, old_content)) = up_to_close.rsplit_once(&open)
    {
        // A browser saves a body with CRLF, which is no change.
        let old_block = format!("{open}{}{close}", old_content.replace('\r', ""));
        if block.as_ref() == Some(&old_block) {
            return body.into();
        }
        return format!("{before}{}{after}", block.unwrap_or_default());
    }
    match block {
        Some(block) if body.trim().is_empty() => block,
        Some(block) => format!("{}\n\n{block}", body.replace(&close, "").trim_end()),
        None => body.into(),
    }
}

/// Returns whether `path` is where a forge looks for a repo's pull request template.
pub fn is_template(path: &str) -> bool {
    let path = path.to_lowercase();
    let folder = path.strip_suffix("pull_request_template.md");
    folder.is_some_and(|folder| ["", ".github/", ".gitea/", ".forgejo/", "docs/"].contains(&folder))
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
}
