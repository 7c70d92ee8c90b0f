//! The test settings in `setup.cfg` and `tox.ini`.

use super::mix::Mix;
use crate::suite::paths;
use crate::suite::tree::Sides;

/// A key with its continuation lines, or the line that opens a section.
#[derive(PartialEq, Eq)]
struct Setting<'a> {
    section: &'a str,
    /// This is empty for the line that opens the section.
    key: &'a str,
    lines: Vec<&'a str>,
}

impl Setting<'_> {
    fn is_for_tests(&self) -> bool {
        let tool = self
            .section
            .trim_start_matches("tool:")
            .split([':', '.'])
            .next()
            .unwrap_or_default();
        let is_test_section = matches!(
            tool,
            "pytest" | "tox" | "testenv" | "coverage" | "nosetests" | "aliases" | "DEFAULT"
        );
        (is_test_section && !matches!(self.key, "deps" | "extras" | "dependency_groups"))
            || self.key == "pytest11"
    }
}

pub fn mix(sides: Sides, path: &str) -> Mix {
    let (suite, code) = sides.texts(path);
    let (old_tests, _) = parse(&suite);
    let (new_tests, others) = parse(&code);
    if old_tests == new_tests {
        return Mix::Code;
    }
    if !sides.code.has(path) || (paths::file_name(path) == "tox.ini" && !sides.suite.has(path)) {
        return Mix::Suite;
    }
    let settings: Vec<Setting> = others.into_iter().chain(old_tests).collect();
    let mut text = String::new();
    for (index, first) in settings.iter().enumerate() {
        if settings[..index]
            .iter()
            .all(|earlier| earlier.section != first.section)
        {
            text += &format!("[{}]\n", first.section);
            for setting in settings
                .iter()
                .filter(|setting| setting.section == first.section && !setting.key.is_empty())
            {
                text += &(setting.lines.join("\n") + "\n");
            }
        }
    }
    Mix::Both(text)
}

/// Returns the settings for tests, and the others.
fn parse(text: &str) -> (Vec<Setting<'_>>, Vec<Setting<'_>>) {
    let mut settings: Vec<Setting> = Vec::new();
    let mut section = "";
    for line in text.lines().map(str::trim_end) {
        if line.is_empty() || line.trim_start().starts_with(['#', ';']) {
            continue;
        }
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            section = name;
            settings.push(Setting {
                section,
                key: "",
                lines: Vec::new(),
            });
        } else if let Some(last) = settings
            .last_mut()
            .filter(|last| !last.key.is_empty() && line.starts_with([' ', '\t']))
        {
            last.lines.push(line);
        } else {
            let key = line.split(['=', ':']).next().unwrap_or_default().trim();
            settings.push(Setting {
                section,
                key,
                lines: vec![line],
            });
        }
    }
    settings.into_iter().partition(Setting::is_for_tests)
}
