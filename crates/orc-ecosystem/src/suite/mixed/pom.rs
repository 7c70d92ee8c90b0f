//! The test settings in Maven's `pom.xml`.

use quick_xml::Reader;
use quick_xml::events::Event;

use super::mix::Mix;
use crate::suite::paths;
use crate::suite::tree::Sides;

/// Elements may nest this deep. The limit protects the stack.
const MAX_DEPTH: usize = 64;

/// The elements that hold test settings among other things.
const CONTAINERS: &[&str] = &[
    "project",
    "properties",
    "build",
    "plugins",
    "pluginManagement",
    "profiles",
    "profile",
    "dependencies",
    "modules",
];

#[derive(Clone, Default, PartialEq, Eq)]
struct Element {
    name: String,
    /// The opening tag, with its attributes.
    tag: String,
    /// The text as it is written, with its escapes.
    text: String,
    children: Vec<Element>,
}

impl Element {
    fn child_text(&self, name: &str) -> &str {
        self.children
            .iter()
            .find(|child| child.name == name)
            .map_or("", |child| child.text.trim())
    }

    /// Tells whether two elements of one parent are versions of each other.
    fn corresponds_to(&self, other: &Self) -> bool {
        let is_same_module = self.name != "module" || self.text.trim() == other.text.trim();
        self.name == other.name
            && is_same_module
            && ["artifactId", "id"]
                .iter()
                .all(|key| self.child_text(key) == other.child_text(key))
    }

    fn write(&self, is_wanted: fn(&Self) -> bool) -> String {
        let children: String = self
            .children
            .iter()
            .filter(|child| is_wanted(child))
            .map(|child| child.write(is_wanted))
            .collect();
        format!(
            "{}{}{children}</{}>\n",
            self.tag,
            self.text.trim(),
            self.name
        )
    }

    fn without_versions(&self) -> String {
        self.write(|child| child.name != "version")
    }

    fn is_test_setting(&self, parent: &str) -> bool {
        const WORDS: &[&str] = &[
            "test", "tests", "skip", "surefire", "failsafe", "jacoco", "junit",
        ];
        const PROPERTIES: &[&str] = &["argLine", "groups", "excludedGroups", "enableAssertions"];
        match parent {
            "properties" if PROPERTIES.contains(&self.name.as_str()) => true,
            "properties" => {
                paths::has_word(&self.name, WORDS) && !paths::has_word(&self.name, &["version"])
            }
            "plugins" => paths::has_word(&self.without_versions(), WORDS),
            "build" => self.name.starts_with("test") || self.name == "defaultGoal",
            "profile" => self.name == "activation",
            _ => false,
        }
    }
}

pub fn mix(sides: Sides, path: &str) -> Mix {
    if !sides.suite.has(path) || !sides.code.has(path) {
        return Mix::Code;
    }
    let (suite, code) = sides.texts(path);
    let (Some(suite), Some(code)) = (parse(&suite), parse(&code)) else {
        return Mix::Suite;
    };
    let has_module = |module: &str| {
        paths::join(paths::folder(path), module)
            .is_some_and(|folder| sides.code.has(&paths::child(&folder, "pom.xml")))
    };
    let mixed = merge(&suite, &code, &has_module);
    if mixed == code {
        Mix::Code
    } else {
        Mix::Both(mixed.write(|_| true))
    }
}

/// Returns the code's version of a container with the suite's test settings.
fn merge(suite: &Element, code: &Element, has_module: &dyn Fn(&str) -> bool) -> Element {
    let parent = code.name.as_str();
    let mut merged = Element {
        children: Vec::new(),
        ..code.clone()
    };
    for new in &code.children {
        let old = suite.children.iter().find(|old| old.corresponds_to(new));
        let is_setting =
            new.is_test_setting(parent) || old.is_some_and(|old| old.is_test_setting(parent));
        if is_setting && old.map(Element::without_versions) != Some(new.without_versions()) {
            merged.children.extend(old.cloned());
        } else if CONTAINERS.contains(&new.name.as_str()) {
            merged
                .children
                .push(merge(old.unwrap_or(&Element::default()), new, has_module));
        } else {
            merged.children.push(new.clone());
        }
    }
    for old in suite
        .children
        .iter()
        .filter(|old| !code.children.iter().any(|new| new.corresponds_to(old)))
    {
        let is_needed = old.child_text("scope") == "test"
            || (old.name == "module" && has_module(old.text.trim()));
        if is_needed || old.is_test_setting(parent) {
            merged.children.push(old.clone());
        } else if CONTAINERS.contains(&old.name.as_str()) {
            let identity = old
                .children
                .iter()
                .filter(|child| child.name == "id")
                .cloned()
                .collect();
            let empty = Element {
                children: identity,
                ..old.clone()
            };
            let restored = merge(old, &empty, has_module);
            merged
                .children
                .extend((restored != empty).then_some(restored));
        }
    }
    merged
}

/// Returns the root element, or `None` if the text is no well-formed XML.
fn parse(text: &str) -> Option<Element> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut open = vec![Element::default()];
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event().ok()?;
        let written = text.get(start..reader.buffer_position() as usize)?;
        match event {
            Event::Start(_) if open.len() < MAX_DEPTH => {
                let tag = written.trim_start_matches('<').trim_end_matches(['/', '>']);
                let name = tag.split_whitespace().next()?.to_owned();
                open.push(Element {
                    name,
                    tag: format!("<{tag}>"),
                    ..Element::default()
                });
            }
            Event::End(_) => {
                let element = open.pop()?;
                open.last_mut()?.children.push(element);
            }
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) => {
                open.last_mut()?.text += written
            }
            Event::Eof if open.len() == 1 => return open.pop()?.children.pop(),
            Event::Start(_) | Event::Eof | Event::DocType(_) => return None,
            _ => {}
        }
    }
}
