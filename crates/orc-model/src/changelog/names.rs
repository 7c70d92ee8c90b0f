//! Recognizes a changelog by its path.

/// What changelogs are called, in lower case and without separators.
const NAMES: &[&str] = &[
    "changelog",
    "changelogs",
    "changes",
    "history",
    "news",
    "releasehistory",
    "releasenotes",
    "releases",
    "relnotes",
    "whatsnew",
];

/// These names mean nothing else, so they also count as a part of a name, or as a folder.
const UNMISTAKABLE_NAMES: &[&str] = &["changelog", "releasenotes", "relnotes", "whatsnew"];

const TEXT_EXTENSIONS: &[&str] = &[
    "adoc", "asciidoc", "markdown", "md", "mdx", "mkd", "org", "rdoc", "rst", "text", "textile",
    "txt",
];

/// Tells whether the file at `path`, which is relative to its repo, is a changelog.
pub fn is_changelog(path: &str) -> bool {
    let path = path.to_lowercase().replace(['-', '_', ' '], "");
    let mut parts = path.rsplit('/');
    let name = parts.next().unwrap_or_default();
    let folder = parts.next().unwrap_or_default();
    // A version or a language may follow, as in `CHANGES-2.1` and `NEWS.de.md`.
    let stem = name.split('.').next().unwrap_or_default();
    let is_known = NAMES.contains(&stem.trim_end_matches(|it: char| it.is_ascii_digit()));
    let is_unmistakable = |text: &str| UNMISTAKABLE_NAMES.iter().any(|it| text.contains(it));
    match name.rsplit_once('.') {
        Some((_, extension)) if TEXT_EXTENSIONS.contains(&extension) => {
            is_known || is_unmistakable(name) || is_unmistakable(folder)
        }
        Some((_, ending)) => is_known && ending.bytes().all(|byte| byte.is_ascii_digit()),
        None => is_known,
    }
}
