//! Chooses the reader for a file's format.

use super::filter::{Audience, Entry, Filter};
use super::{lines, script, tables, xml};
use crate::toolchains::credentials::{is_credential_name, words};
use crate::toolchains::toolchain::{Format, SettingsFile};

/// A key with one of these words may name a file or a folder that the tool has to read.
const PATH_WORDS: &[&str] = &[
    "ca",
    "cafile",
    "cainfo",
    "cert",
    "constraint",
    "directory",
    "installations",
    "java",
    "jdk",
    "linker",
    "links",
    "nodedir",
    "registry",
    "runner",
];

impl SettingsFile {
    /// Returns the copy of this file's `text` that `audience` gets. There is none of a file that
    /// cannot be parsed, because its credentials cannot be found.
    pub fn copy_for(&self, audience: Audience, text: &str) -> Option<String> {
        let filter = Filter {
            audience,
            local_keys: self.local_keys,
        };
        match self.format {
            Format::Ini | Format::Properties | Format::Yaml | Format::Requirements => {
                Some(lines::copy(self.format, text, &filter))
            }
            Format::Toml | Format::Json => tables::copy(self.format, text, &filter),
            Format::Xml => xml::copy(text, &filter),
            Format::Script => Some(script::copy(text, &filter)),
            Format::Credentials => audience.gets_credentials.then(|| text.into()),
        }
    }

    /// Returns the values in `text` that may be paths which the tool reads, such as certificates.
    pub fn named_paths(&self, text: &str) -> Vec<String> {
        let mut paths = Vec::new();
        for entry in entries(self.format, text) {
            let names_path = words(&entry.key)
                .iter()
                .any(|word| PATH_WORDS.contains(&word.as_str()));
            let path = entry
                .value
                .trim()
                .trim_matches(['"', '\''])
                .trim_start_matches("file://");
            if names_path
                && path.starts_with(['/', '~'])
                && !is_credential_name(&entry.key)
                && !entry.key.contains("client")
            {
                paths.push(path.to_owned());
            }
        }
        paths
    }
}

pub fn entries(format: Format, text: &str) -> Vec<Entry> {
    match format {
        Format::Ini | Format::Properties | Format::Yaml | Format::Requirements => {
            lines::entries(format, text)
        }
        Format::Toml | Format::Json => tables::entries(format, text),
        Format::Xml => xml::entries(text),
        Format::Script => script::entries(text),
        Format::Credentials => Vec::new(),
    }
}

/// Returns the names of the variables that settings refer to, as in `${NPM_TOKEN}`, `$TOKEN`,
/// Maven's `${env.TOKEN}` or Gradle's `getenv("TOKEN")`.
pub fn referenced_variables(text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for marker in ["$", "getenv("] {
        for after in text.split(marker).skip(1) {
            let after = after
                .trim_start_matches(['{', '"', '\''])
                .trim_start_matches("env.");
            let mut parts =
                after.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
            names.extend(parts.next().filter(|name| !name.is_empty()));
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::toolchains::list::all;

    fn copy(path: &str, gets_credentials: bool, text: &str) -> String {
        let file = all(|toolchain| toolchain.settings)
            .find(|file| file.path == path)
            .unwrap();
        let audience = Audience {
            gets_credentials,
            uses_own_proxy: false,
        };
        file.copy_for(audience, text).unwrap()
    }

    #[test]
    fn only_the_copy_for_setup_has_credentials_and_none_has_the_users_folders() {
        for (path, text) in [
            (
                ".npmrc",
                "registry=https://a.test/\n//a.test/:_authToken=HUSH\n; _auth=HUSH\ncache=/mine\nhttps-proxy=http://mine",
            ),
            (
                ".yarnrc",
                "registry \"https://a.test/\"\n\"//a.test/:_authToken\" HUSH\n--cache-folder /mine",
            ),
            (
                ".yarnrc.yml",
                "npmRegistryServer: https://a.test/\nnpmRegistries:\n  //b.test:\n    npmAuthToken: HUSH\nglobalFolder: /mine",
            ),
            (
                ".yarnrc.yml",
                "npmRegistryServer: https://a.test/\nnpmScopes: {b: {npmAuthToken: HUSH}}",
            ),
            (
                ".config/pip/pip.conf",
                "[global]\ncache_dir: /mine\nextra-index-url =\n  https://me:HUSH@a.test/\n",
            ),
            (
                ".cargo/config.toml",
                "build.rustc-wrapper = '/mine'\n[registries.auth]\nindex = 'https://a.test/'\ntoken = 'HUSH'",
            ),
            (
                ".config/go/env",
                "GOPROXY=https://me:HUSH@a.test/,direct\nGOMODCACHE=/mine",
            ),
            (
                ".bundle/config",
                "---\nBUNDLE_MIRROR__ALL: \"https://a.test/\"\nBUNDLE_A__TEST: \"me:HUSH\"\nBUNDLE_PATH: /mine",
            ),
            (
                ".gradle/gradle.properties",
                "repoUrl=https://a.test/\nrepoPassword=HU\\\nHUSH\nsystemProp.gradle.user.home=/mine",
            ),
            (
                ".gradle/init.d/*",
                "maven { url 'https://a.test/'; credentials { username 'me'; password 'HUSH' } }",
            ),
            (
                ".m2/settings.xml",
                "<settings><localRepository>/mine</localRepository><!-- HUSH --><servers><server><configuration><value>HUSH</value></configuration></server></servers><url>https://me:HUSH@a.test/</url></settings>",
            ),
            (
                ".config/composer/config.json",
                r#"{"config": {"http-basic": {"a": {"password": "HUSH"}}, "cache-dir": "/mine"}, "url": "https://a.test/"}"#,
            ),
        ] {
            let (for_jobs, for_setup) = (copy(path, false, text), copy(path, true, text));
            assert!(
                for_jobs.contains("https://a.test/") && !for_jobs.contains("HUSH"),
                "{for_jobs}"
            );
            assert!(for_setup.contains("HUSH"), "{for_setup}");
            assert!(
                !for_jobs.contains("mine") && !for_setup.contains("mine"),
                "{for_setup}"
            );
        }
    }

    #[test]
    fn a_table_that_held_only_credentials_goes_with_them() {
        let text = "npmRegistries:\n  //a.test:\n    npmAuthToken: x\nnodeLinker: pnp\n";
        assert_eq!(copy(".yarnrc.yml", false, text), "nodeLinker: pnp\n");
    }

    #[test]
    fn variables_are_found_in_each_syntax() {
        let text = "a=${A}\nb=${env.B} $C ${D:-x} getenv('E')";
        assert_eq!(referenced_variables(text), ["A", "B", "C", "D", "E"]);
    }
}
