//! The test settings in `Cargo.toml`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::document::{self, Format, set_strings, strings};
use super::members;
use super::mix::Mix;
use crate::suite::paths;
use crate::suite::tree::Sides;

const PACKAGE_SETTINGS: &[&[&str]] = &[
    &["test"],
    &["package", "autotests"],
    &["lib", "test"],
    &["lib", "doctest"],
    &["lib", "harness"],
];

const PROFILE_SETTINGS: &[&[&str]] = &[
    &["profile", "test"],
    &["profile", "*", "debug-assertions"],
    &["profile", "*", "overflow-checks"],
    &["profile", "*", "package", "*", "debug-assertions"],
    &["profile", "*", "package", "*", "overflow-checks"],
];

/// `removed` holds the files that the mixed tree lacks although the code's side has them.
pub fn mix(sides: Sides, path: &str, removed: &BTreeSet<&str>) -> Mix {
    if !sides.code.has(path) {
        return Mix::Code;
    }
    document::mix(sides, path, Format::Toml, |suite, code| {
        if !sides.suite.has(path) {
            // A new package has no old tests, but its test targets would lack their files.
            return document::set(code, &["test"], None);
        }
        if code.get("package").is_some() {
            document::copy_all(suite, code, PACKAGE_SETTINGS);
            for kind in ["bin", "example", "bench"] {
                restore_targets(sides, path, kind, suite, code);
            }
            restore_default_features(suite, code);
        }
        document::copy_all(suite, code, PROFILE_SETTINGS);
        restore_members(sides, path, removed, suite, code);
    })
}

/// Restores whether the targets that the suite's side has are tested. A new target is left alone.
fn restore_targets(sides: Sides, path: &str, kind: &str, suite: &Value, code: &mut Value) {
    let package = code["package"]["name"].clone();
    let old_targets = suite[kind].as_array().map_or(&[][..], Vec::as_slice);
    for target in code
        .get_mut(kind)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        let old = old_targets.iter().find(|old| old["name"] == target["name"]);
        let source = match target["path"].as_str() {
            Some(source) => source.to_owned(),
            None if target["name"] == package => "src/main.rs".to_owned(),
            None => format!("src/bin/{}.rs", target["name"].as_str().unwrap_or_default()),
        };
        let had_source = paths::join(paths::folder(path), &source)
            .is_some_and(|source| sides.suite.has(&source));
        if old.is_some() || (kind == "bin" && had_source) {
            document::copy_all(
                old.unwrap_or(&Value::Null),
                target,
                &[&["test"], &["harness"]],
            );
        }
    }
}

/// Turns the features that both sides have on or off as the suite does, because tests may depend on them.
fn restore_default_features(suite: &Value, code: &mut Value) {
    let keys = ["features", "default"];
    let old = strings(suite, &keys);
    let mut features = strings(code, &keys);
    features.retain(|feature| old.contains(feature) || suite["features"].get(feature).is_none());
    for feature in old {
        if !features.contains(&feature) && code["features"].get(&feature).is_some() {
            features.push(feature);
        }
    }
    set_strings(code, &keys, features);
}

fn restore_members(
    sides: Sides,
    path: &str,
    removed: &BTreeSet<&str>,
    suite: &Value,
    code: &mut Value,
) {
    let is_removed = |member: &String| {
        paths::join(paths::folder(path), &format!("{member}/Cargo.toml"))
            .is_some_and(|manifest| removed.contains(manifest.as_str()))
    };
    for keys in [["workspace", "members"], ["workspace", "default-members"]] {
        let mut list =
            members::with_dropped(sides, path, &strings(suite, &keys), &strings(code, &keys));
        list.retain(|member| !is_removed(member));
        set_strings(code, &keys, list);
    }
    if document::get(suite, &["workspace", "default-members"]).is_none() {
        document::set(code, &["workspace", "default-members"], None);
    }
    let keys = ["workspace", "exclude"];
    let old = strings(suite, &keys);
    let mut excluded = strings(code, &keys);
    excluded.retain(|folder| {
        old.contains(folder)
            || members::existing(sides, path, std::slice::from_ref(folder)).is_empty()
    });
    set_strings(code, &keys, excluded);
}
