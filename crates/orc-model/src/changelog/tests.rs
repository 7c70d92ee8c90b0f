//! Tests of the merge on changelogs as people write them, and on generated ones.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::is_changelog;

fn merge(base: &str, ours: &str, theirs: &str) -> Option<String> {
    let merged = super::merge(base.as_bytes(), ours.as_bytes(), theirs.as_bytes())?;
    Some(String::from_utf8(merged).unwrap())
}

/// Asserts what comes of two additions at the `@` of `file`, with either kind of line ending.
#[track_caller]
fn assert_adds(file: &str, ours: &str, theirs: &str, both: &str) {
    for newline in ["\n", "\r\n"] {
        let with = |added| file.replace('@', added).replace('\n', newline);
        assert_eq!(
            merge(&with(""), &with(ours), &with(theirs)),
            Some(with(both))
        );
    }
}

#[test]
fn changelogs_are_known_by_their_names() {
    for path in [
        "CHANGELOG.md",
        "ChangeLog",
        "CHANGES.rst",
        "CHANGES-2.1",
        "HISTORY",
        "NEWS.de.md",
        "RELEASE_NOTES.txt",
        "debian/changelog",
        "docs/api-changelog.md",
        "docs/release-notes/v2.md",
        "packages/ui/Changelog.MD",
    ] {
        assert!(is_changelog(path), "{path}");
    }
    for path in [
        "README.md",
        "changelog.py",
        "db/changelog/1.sql",
        "history.json",
        "news/launch.md",
        "newsletter.md",
    ] {
        assert!(!is_changelog(path), "{path}");
    }
}

#[test]
fn entries_at_one_place_are_both_kept() {
    for file in [
        "# Log\n\n## Unreleased\n\n@- old\n",
        "# Log\n\n## Unreleased\n\n- old\n@\n## 1.0\n\n- first\n",
        "# Log\n\n## 1.0\n\n- old\n@",
        "@- old\n",
        "@",
    ] {
        assert_adds(file, "- a\n", "- b\n", "- a\n- b\n");
        assert_adds(file, "a\n", "b\n", "a\nb\n");
    }
}

#[test]
fn the_spacing_follows_the_file() {
    let empty_section = "## Unreleased\n\n@## 1.0\n\n- x\n- y\n";
    assert_adds(empty_section, "- a\n\n", "- b\n\n", "- a\n- b\n\n");
    assert_adds(empty_section, "A.\n\n", "B.\n\n", "A.\n\nB.\n\n");
    assert_adds("@- x\n\n- y\n", "- a\n\n", "- b\n\n", "- a\n\n- b\n\n");
    assert_adds("- x\n@", "\n- a\n", "\n- b\n", "\n- a\n\n- b\n");
}

#[test]
fn entries_of_several_lines_stay_whole_although_they_share_lines() {
    for (ours, theirs) in [
        ("- a\n  Thanks.\n", "- b\n  Thanks.\n"),
        ("- Fix\n  a\n", "- Fix\n  b\n"),
        ("- a\n  - tested\n", "- b\n  - tested\n"),
        ("- a\n\n  ```\n# x\n  ```\n", "- b\n\n  ```\n# x\n  ```\n"),
    ] {
        assert_adds("# Log\n@- old\n", ours, theirs, &format!("{ours}{theirs}"));
    }
}

#[test]
fn a_heading_or_an_entry_that_both_add_appears_once() {
    let file = "# Log\n\n@## 1.0\n\n### Fixed\n\n- old\n";
    assert_adds(
        file,
        "## Unreleased\n\n### Fixed\n\n- a\n- same\n\n",
        "## Unreleased\n\n### Added\n\n- c\n\n### Fixed\n\n- same\n- b\n\n",
        "## Unreleased\n\n### Fixed\n\n- a\n- same\n- b\n\n### Added\n\n- c\n\n",
    );
    assert_adds(
        "Changes\n=======\n\n@1.0\n---\n\n* old\n",
        "Next\n----\n\n* a\n\n",
        "Next\n----\n\n* b\n\n",
        "Next\n----\n\n* a\n* b\n\n",
    );
    assert_adds(
        "@2020-01-01  Al\n\n\t* old\n",
        "2020-01-02  Al\n\n\t* a\n\n",
        "2020-01-02  Al\n\n\t* b\n\n",
        "2020-01-02  Al\n\n\t* a\n\t* b\n\n",
    );
    assert_adds(
        "@",
        "# Log\n\n- a\n",
        "# Log\n\n- b\n",
        "# Log\n\n- a\n- b\n",
    );
}

#[test]
fn an_entry_does_not_fall_under_the_other_sides_heading() {
    assert_adds(
        "## Unreleased\n\n@## 1.0\n",
        "### Fixed\n\n- a\n\n",
        "- b\n\n",
        "- b\n\n### Fixed\n\n- a\n\n",
    );
}

#[test]
fn a_missing_final_newline_joins_no_lines() {
    assert_eq!(
        merge("- x", "- x\n- a", "- x\n- b").unwrap(),
        "- x\n- a\n- b"
    );
    assert_eq!(
        merge("- x", "- x\n- a\n", "- x\n- b").unwrap(),
        "- x\n- a\n- b\n"
    );
    assert_eq!(merge("x", "x\r\na", "x\r\nb").unwrap(), "x\r\na\r\nb");
}

#[test]
fn an_edit_elsewhere_is_kept() {
    let merged = merge(
        "- x\n- y\n- z\n",
        "- a\n- x\n- y\n- Z\n",
        "- b\n- x\n- y\n- z\n",
    );
    assert_eq!(merged.unwrap(), "- a\n- b\n- x\n- y\n- Z\n");
}

#[test]
fn an_edit_or_a_deletion_at_the_same_place_conflicts() {
    for (ours, theirs) in [
        ("- X\n", "- x!\n"),
        ("- X\n", "- x\n- b\n"),
        ("", "- x\n- b\n"),
        ("- x\n  more\n", "- x\n- b\n"),
    ] {
        assert_eq!(merge("- x\n", ours, theirs), None);
        assert_eq!(merge("- x\n", theirs, ours), None);
    }
}

#[test]
fn a_release_that_was_cut_meanwhile_conflicts() {
    for (unreleased, release) in [
        ("## Unreleased\n\n", "## [1.1.0] - 2020-01-01\n\n"),
        ("Unreleased\n----------\n\n", "1.1\n---\n\n"),
        ("Unreleased\n\n", "Version 1.1\n\n"),
    ] {
        let base = format!("{unreleased}- x\n");
        for cut in [
            format!("{release}- x\n- a\n"),
            format!("{unreleased}{release}- x\n- a\n"),
        ] {
            for entry in [format!("{base}- b\n"), format!("{unreleased}- b\n- x\n")] {
                assert_eq!(merge(&base, &cut, &entry), None, "{cut}{entry}");
                assert_eq!(merge(&base, &entry, &cut), None, "{entry}{cut}");
            }
        }
    }
}

#[test]
fn other_encodings_are_kept_and_scripts_and_binary_files_are_left_alone() {
    let merged = super::merge(b"", b"- \xe9\n", b"- \xe8\n");
    assert_eq!(merged.unwrap(), b"- \xe9\n- \xe8\n");
    assert_eq!(merge("", "a\0\n", "b\0\n"), None);
    assert_eq!(
        merge("#!/bin/sh\n", "#!/bin/sh\na\n", "#!/bin/sh\nb\n"),
        None
    );
}

const SECTIONS: [&str; 3] = ["### Added\n", "### Changed\n", "### Fixed\n"];
const RELEASED: &str = "## 1.0\n\n### Fixed\n\n- old\n";

/// Lines from which arbitrary files are made.
const LINES: [&str; 9] = [
    "\n",
    "## 1.0\n",
    "## Next\n",
    "### Fixed\n",
    "- a\n",
    "- b\n",
    "  - c\n",
    "  more\n",
    "text\n",
];

fn insert_lines(base: &[usize], additions: &[(usize, usize)]) -> String {
    let mut lines = base.to_vec();
    for (place, line) in additions {
        lines.insert(place % (lines.len() + 1), *line);
    }
    lines.iter().map(|line| LINES[*line]).collect()
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn tasks_from_one_base_all_merge_under_their_own_headings(
        tasks in vec((0..SECTIONS.len(), any::<bool>()), 2..10),
        has_unreleased: bool,
    ) {
        let unreleased = if has_unreleased { "## Unreleased\n\n" } else { "" };
        let base = format!("# Log\n\n{unreleased}{RELEASED}");
        let entry = |number: usize| {
            format!("- task {number}\n{}", if tasks[number].1 { "  Thanks.\n" } else { "" })
        };
        let mut merged = base.clone();
        for (number, (section, _)) in tasks.iter().enumerate() {
            let (heading, entry) = (SECTIONS[*section], entry(number));
            let own = format!("# Log\n\n## Unreleased\n\n{heading}\n{entry}\n{RELEASED}");
            merged = merge(&base, &merged, &own).unwrap();
        }

        let mut expected = String::from("# Log\n\n## Unreleased\n\n");
        for (first, (section, _)) in tasks.iter().enumerate() {
            let numbers: Vec<usize> = (0..tasks.len()).filter(|it| tasks[*it].0 == *section).collect();
            if numbers[0] == first {
                let entries: String = numbers.into_iter().map(entry).collect();
                expected += &format!("{}\n{entries}\n", SECTIONS[*section]);
            }
        }
        prop_assert_eq!(merged, expected + RELEASED);
    }

    #[test]
    fn a_merge_neither_loses_nor_invents_a_line(
        base in vec(0..LINES.len(), 0..8),
        ours in vec((0..20usize, 0..LINES.len()), 0..4),
        theirs in vec((0..20usize, 0..LINES.len()), 0..4),
    ) {
        let [base, ours, theirs] = [&[][..], &ours, &theirs].map(|it| insert_lines(&base, it));
        prop_assert_eq!(merge(&base, &ours, &base), Some(ours.clone()));
        prop_assert_eq!(merge(&base, &ours, &ours), Some(ours.clone()));
        if let Some(merged) = merge(&base, &ours, &theirs) {
            for line in &LINES[1..] {
                let [base, ours, theirs, merged] = [&base, &ours, &theirs, &merged]
                    .map(|text| text.split_inclusive('\n').filter(|it| it == line).count());
                prop_assert!((ours.max(theirs)..=ours + theirs - base).contains(&merged));
            }
        }
    }
}
