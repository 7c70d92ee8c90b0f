//! Finds the hosts that the package managers' settings name.

use orc_model::sandbox::Endpoint;

use super::credentials::{is_proxy_name, words};
use super::list::all;
use super::settings::{Entry, entries};
use super::toolchain::{Format, SettingsFile, matches_name};

/// In a repo's files, a URL counts only under a key with one of these words.
const SOURCE_WORDS: &[&str] = &[
    "distribution",
    "git",
    "index",
    "links",
    "maven",
    "mirror",
    "registries",
    "registry",
    "remote",
    "repositories",
    "repository",
    "requirement",
    "resolution",
    "resolved",
    "source",
    "sources",
    "tarball",
    "wheels",
];

/// The parts of a manifest that describe the project, or say where it is published.
const DESCRIPTIONS: &[&str] = &[
    "package.repository",
    "workspace.package",
    "project.urls",
    "tool.poetry.repository",
    "tool.poetry.urls",
    "project.distributionManagement",
    "project.scm",
];

/// A host, and the file or the variable that names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NamedHost {
    pub endpoint: Endpoint,
    pub source: String,
}

/// Returns where the URLs in `text` lead.
fn endpoints_in(text: &str) -> Vec<Endpoint> {
    // Java's properties escape the colon.
    let text = text.replace("\\:", ":");
    let parts = text.split(|letter: char| letter.is_whitespace() || "\"'<>(),|=".contains(letter));
    let mut endpoints: Vec<_> = parts
        .filter_map(|part| Endpoint::of_url(part.trim_end_matches([';', '}'])))
        .collect();
    // A host that is put together from variables is not known.
    endpoints.retain(|endpoint| {
        endpoint
            .host
            .chars()
            .all(|letter| letter.is_alphanumeric() || "-_.:".contains(letter))
    });
    endpoints
}

fn named(mut endpoints: Vec<Endpoint>, source: &str) -> Vec<NamedHost> {
    endpoints.sort();
    endpoints.dedup();
    let name = |endpoint| NamedHost {
        endpoint,
        source: source.into(),
    };
    endpoints.into_iter().map(name).collect()
}

/// Returns the hosts that a variable names, if it is a package manager's.
pub fn variable_hosts(name: &str, value: &str) -> Vec<NamedHost> {
    let is_known = all(|toolchain| toolchain.variables)
        .chain(all(|toolchain| toolchain.path_variables))
        .any(|pattern| matches_name(pattern, name));
    let is_for_packages = is_known && !name.starts_with("ORC_") && !name.contains("PUBLISH");
    if !value.contains("://") || !is_for_packages || is_proxy_name(name) {
        return Vec::new();
    }
    named(endpoints_in(value), &format!("${name}"))
}

impl SettingsFile {
    /// Returns the hosts that `text` names, which is the content of this file at `source`.
    pub fn hosts(&self, text: &str, source: &str) -> Vec<NamedHost> {
        let mut endpoints = Vec::new();
        for entry in entries(self.format, text) {
            // mise's `[env]` and cargo's are for the user's programs, and name no registry.
            let is_other_host = entry.key.starts_with("env.")
                || entry.key.starts_with("init")
                || is_proxy_setting(&entry);
            if !is_other_host {
                endpoints.extend(endpoints_in(&entry.value));
            }
        }
        named(endpoints, source)
    }
}

fn is_proxy_setting(entry: &Entry) -> bool {
    is_proxy_name(entry.key.rsplit('.').next().unwrap_or_default())
}

fn repo_format(path: &str) -> Option<Format> {
    let file_name = path.rsplit('/').next()?;
    if path.split('/').any(|part| part == "node_modules") {
        return None;
    }
    if path.ends_with(".txt") && path.rsplit('/').nth(1) == Some("requirements") {
        return Some(Format::Requirements);
    }
    let (_, format) = all(|toolchain| toolchain.repo_files).find(|(pattern, _)| {
        if pattern.contains('/') {
            path == *pattern || path.ends_with(&format!("/{pattern}"))
        } else {
            matches_name(pattern, file_name)
        }
    })?;
    Some(*format)
}

/// Tells whether the file at `path` in a repo may say where packages come from.
pub fn names_hosts(path: &str) -> bool {
    repo_format(path).is_some()
}

/// Returns the hosts from which packages come according to `text`, the file at `path` in a repo.
pub fn repo_hosts(path: &str, text: &str) -> Vec<NamedHost> {
    let Some(format) = repo_format(path) else {
        return Vec::new();
    };
    let mut endpoints = Vec::new();
    for entry in entries(format, text) {
        if entry.value.contains("://") && names_source(&entry) {
            endpoints.extend(endpoints_in(&entry.value));
        }
    }
    named(endpoints, path)
}

fn names_source(entry: &Entry) -> bool {
    let is_description = DESCRIPTIONS.iter().any(|part| entry.key.starts_with(part));
    let has_source_word = words(&entry.key)
        .iter()
        .any(|word| SOURCE_WORDS.contains(&word.as_str()));
    has_source_word && !is_description && !is_proxy_setting(entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repos_files_name_their_registries_and_no_other_host() {
        for (path, text) in [
            (
                ".npmrc",
                "# https://no.test\n@a:registry=https://yes.test/\nproxy=http://no.test",
            ),
            (
                "web/package-lock.json",
                "{\n \"resolved\": \"https://yes.test/a.tgz\",\n \"url\": \"https://no.test\"\n}",
            ),
            (
                "yarn.lock",
                "a@1:\n  resolved \"https://yes.test/a.tgz#1\"\n",
            ),
            (
                "pnpm-lock.yaml",
                "  a:\n    resolution: {tarball: https://yes.test/a.tgz}\n",
            ),
            (
                ".cargo/config.toml",
                "[registries.a]\nindex = 'sparse+https://yes.test/'",
            ),
            (
                "Cargo.toml",
                "package.repository = 'https://no.test'\ndependencies.a.git = 'https://yes.test/a'",
            ),
            (
                "pyproject.toml",
                "project.urls.Source = 'https://no.test'\n[[tool.uv.index]]\nurl = 'https://yes.test'",
            ),
            (
                "requirements-dev.txt",
                "--index-url=https://me:pw@yes.test/simple\nsix # https://no.test",
            ),
            (
                "pom.xml",
                "<project xmlns='http://no.test'><url>https://no.test</url><repositories><repository><url>https://yes.test</url></repository></repositories></project>",
            ),
            (
                "build.gradle.kts",
                "repositories {\n maven {\n url = uri(\"https://yes.test\")\n }\n}\npom { url = \"https://no.test\" }",
            ),
            (
                "gradle/wrapper/gradle-wrapper.properties",
                "distributionUrl=https\\://yes.test/g.zip",
            ),
            ("Gemfile", "source 'https://yes.test'"),
            (
                "nuget.config",
                "<configuration><packageSources><add key='a' value='https://yes.test'/></packageSources></configuration>",
            ),
        ] {
            let hosts: Vec<_> = repo_hosts(path, text)
                .iter()
                .map(|host| host.endpoint.to_string())
                .collect();
            assert_eq!(hosts, ["yes.test:443"], "{path}");
        }
        assert!(!names_hosts("README.md"));
    }

    #[test]
    fn a_variable_names_its_mirrors_but_not_a_proxy() {
        assert_eq!(
            variable_hosts("GOPROXY", "https://a.test,http://localhost:81|direct").len(),
            2
        );
        assert_eq!(variable_hosts("npm_config_proxy", "http://a.test"), []);
        assert_eq!(variable_hosts("DATABASE_URL", "http://a.test"), []);
    }
}
