//! Proposes checks and a setup command for a repo, from its manifests.

use crate::ecosystem::RepoFiles;
use crate::languages;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Proposal {
    pub checks: Vec<String>,
    pub setup: Option<String>,
}

/// Proposes one check for each ecosystem that the repo uses.
///
/// `read` returns the content of a file by its path in the repo, or `None` if there is none.
pub fn propose(read: &dyn Fn(&str) -> Option<Vec<u8>>) -> Proposal {
    let repo = RepoFiles { read };
    let mut checks = Vec::new();
    let mut setups = Vec::new();
    for ecosystem in languages::ALL {
        if ecosystem.is_fallback && !checks.is_empty() {
            continue;
        }
        let Some(commands) = (ecosystem.detect)(&repo) else {
            continue;
        };
        checks.push(commands.check);
        if let Some(setup) = commands.setup {
            setups.push(setup);
        }
    }
    let setup = (!setups.is_empty()).then(|| setups.join(" && "));
    Proposal { checks, setup }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PACKAGE: (&str, &str) = (
        "package.json",
        r#"{"scripts":{"test":"jest"},"devDependencies":{"jest":"1"}}"#,
    );

    #[track_caller]
    fn proposes(files: &[(&str, &str)], checks: &[&str], setup: Option<&str>) {
        let proposal = propose(&|path| {
            files
                .iter()
                .find(|(name, _)| *name == path)
                .map(|(_, text)| text.as_bytes().to_vec())
        });
        assert_eq!(proposal.checks, checks);
        assert_eq!(proposal.setup.as_deref(), setup);
    }

    #[test]
    fn the_lock_file_picks_the_package_manager() {
        proposes(
            &[PACKAGE],
            &["npm test"],
            Some("npm install --no-package-lock"),
        );
        proposes(
            &[PACKAGE, ("package-lock.json", "")],
            &["npm test"],
            Some("npm ci"),
        );
        proposes(
            &[PACKAGE, ("pnpm-lock.yaml", "")],
            &["pnpm test"],
            Some("pnpm install --frozen-lockfile"),
        );
        proposes(
            &[PACKAGE, ("yarn.lock", "__metadata:")],
            &["yarn test"],
            Some("yarn install --immutable"),
        );
        proposes(
            &[PACKAGE, ("bun.lock", "")],
            &["bun run test"],
            Some("bun install --frozen-lockfile"),
        );
        proposes(
            &[("package.json", r#"{"scripts":{"test":"node --test"}}"#)],
            &["npm test"],
            None,
        );
    }

    #[test]
    fn a_manifest_without_tests_proposes_nothing() {
        proposes(
            &[(
                "package.json",
                r#"{"scripts":{"test":"echo 'no test specified' && exit 1"}}"#,
            )],
            &[],
            None,
        );
        proposes(
            &[
                ("package.json", "{"),
                ("pyproject.toml", ""),
                ("Gemfile", ""),
            ],
            &[],
            None,
        );
    }

    #[test]
    fn each_toolchain_adds_its_check() {
        proposes(
            &[("Cargo.toml", "[workspace]"), ("go.mod", "")],
            &["cargo test --workspace", "go test ./..."],
            None,
        );
        proposes(
            &[("pytest.ini", ""), ("pom.xml", ""), ("mvnw", "")],
            &["python3 -m pytest", "./mvnw -B test"],
            None,
        );
        proposes(
            &[
                ("uv.lock", "pytest"),
                ("Gemfile", "gem 'rspec'"),
                ("mix.exs", ""),
            ],
            &["uv run pytest", "bundle exec rspec", "mix test"],
            Some("uv sync --locked && bundle install && mix deps.get"),
        );
    }

    #[test]
    fn make_and_just_are_the_fallback() {
        proposes(
            &[("Makefile", "test: all"), ("Cargo.toml", "")],
            &["cargo test"],
            None,
        );
        proposes(
            &[("Makefile", ".PHONY: test\ntest := 1\nlint check:\n")],
            &["make check"],
            None,
        );
        proposes(
            &[("Makefile", "all:"), ("justfile", "@test *args:\n")],
            &["just test"],
            None,
        );
    }
}
