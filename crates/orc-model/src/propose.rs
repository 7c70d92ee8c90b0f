//! The checks and setup that a repo's manifests suggest.

use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Proposal {
    pub checks: Vec<String>,
    pub setup: Option<String>,
}

/// Proposes a check for each toolchain found. `read` gives the text of a file, by its path in the repo.
pub fn for_repo(read: &dyn Fn(&str) -> Option<String>) -> Proposal {
    let repo = Repo(read);
    let found = [rust, node, go, python, jvm, ruby, elixir]
        .iter()
        .filter_map(|toolchain| toolchain(&repo));
    let (mut checks, setups): (Vec<_>, Vec<_>) = found.unzip();
    if checks.is_empty() {
        checks.extend(task_runner(&repo));
    }
    Proposal {
        checks,
        setup: setups
            .into_iter()
            .flatten()
            .map(String::from)
            .reduce(|a, b| format!("{a} && {b}")),
    }
}

/// A check, and the setup that it needs.
type RepoLocation = Option<(String, Option<&'static str>)>;

struct Repo<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Repo<'_> {
    fn read(&self, path: &str) -> Option<String> {
        self.0(path)
    }

    fn has(&self, path: &str) -> bool {
        self.read(path).is_some()
    }

    fn mentions(&self, path: &str, needle: &str) -> bool {
        self.read(path).is_some_and(|text| text.contains(needle))
    }
}

fn rust(repo: &Repo) -> RepoLocation {
    let workspace = repo
        .read("Cargo.toml")?
        .lines()
        .any(|line| line.trim_start().starts_with("[workspace"));
    Some((
        if workspace {
            "cargo test --workspace"
        } else {
            "cargo test"
        }
        .into(),
        None,
    ))
}

fn node(repo: &Repo) -> RepoLocation {
    let package: Value = crate::json_file::parse(repo.read("package.json")?.as_bytes()).ok()??;
    // `npm init` writes a `test` script that only fails.
    package["scripts"]["test"]
        .as_str()
        .filter(|test| !test.trim().is_empty() && !test.contains("no test specified"))?;
    let (check, install) = if repo.has("pnpm-lock.yaml") {
        ("pnpm test", "pnpm install --frozen-lockfile")
    } else if repo.mentions("yarn.lock", "__metadata:") {
        ("yarn test", "yarn install --immutable")
    } else if repo.has("yarn.lock") {
        ("yarn test", "yarn install --frozen-lockfile")
    } else if repo.has("bun.lock") || repo.has("bun.lockb") {
        // `bun test` is Bun's own runner, not the script.
        ("bun run test", "bun install --frozen-lockfile")
    } else if repo.has("package-lock.json") || repo.has("npm-shrinkwrap.json") {
        ("npm test", "npm ci")
    } else {
        // A new lock file would end up in the worker's patch set.
        ("npm test", "npm install --no-package-lock")
    };
    let lists = |key| {
        package[key]
            .as_object()
            .is_some_and(|packages| !packages.is_empty())
    };
    let needs_install = ["dependencies", "devDependencies", "optionalDependencies"]
        .into_iter()
        .any(lists)
        || !package["workspaces"].is_null()
        || repo.has("pnpm-workspace.yaml");
    Some((check.into(), needs_install.then_some(install)))
}

fn go(repo: &Repo) -> RepoLocation {
    repo.has("go.mod").then(|| ("go test ./...".into(), None))
}

fn python(repo: &Repo) -> RepoLocation {
    let configs = [
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
        "requirements.txt",
        "requirements-dev.txt",
        "uv.lock",
    ];
    let pytest = ["pytest.ini", "conftest.py", "tests/conftest.py"]
        .iter()
        .any(|path| repo.has(path))
        || configs.iter().any(|path| repo.mentions(path, "pytest"));
    let (check, setup) = if repo.has("uv.lock") {
        ("uv run pytest", Some("uv sync --locked"))
    } else if repo.has("poetry.lock") || repo.mentions("pyproject.toml", "[tool.poetry") {
        ("poetry run pytest", Some("poetry install"))
    } else {
        ("python3 -m pytest", None)
    };
    pytest.then(|| (check.into(), setup))
}

fn jvm(repo: &Repo) -> RepoLocation {
    let gradle = [
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ];
    let tool = if repo.has("gradlew") {
        "./gradlew"
    } else if repo.has("mvnw") {
        "./mvnw -B"
    } else if repo.has("pom.xml") {
        "mvn -B"
    } else {
        gradle
            .iter()
            .any(|path| repo.has(path))
            .then_some("gradle")?
    };
    Some((format!("{tool} test"), None))
}

fn ruby(repo: &Repo) -> RepoLocation {
    let runner = if repo.read("Gemfile")?.contains("rspec") || repo.has(".rspec") {
        "rspec"
    } else if repo.has("bin/rails") {
        "rails test"
    } else {
        repo.read("Rakefile")?
            .to_lowercase()
            .contains("test")
            .then_some("rake test")?
    };
    Some((format!("bundle exec {runner}"), Some("bundle install")))
}

fn elixir(repo: &Repo) -> RepoLocation {
    repo.has("mix.exs")
        .then(|| ("mix test".into(), Some("mix deps.get")))
}

fn task_runner(repo: &Repo) -> Option<String> {
    let runners = [
        ("make", ["GNUmakefile", "makefile", "Makefile"]),
        ("just", ["justfile", "Justfile", ".justfile"]),
    ];
    runners.into_iter().find_map(|(runner, files)| {
        let text = files.iter().find_map(|path| repo.read(path))?;
        let target = ["test", "check"]
            .into_iter()
            .find(|target| text.lines().any(|line| defines(line, target)))?;
        Some(format!("{runner} {target}"))
    })
}

fn defines(line: &str, target: &str) -> bool {
    let Some((names, rest)) = line.split_once(':') else {
        return false;
    };
    let assigns = rest.trim_start_matches(':').starts_with('=')
        || names.contains(" =")
        || names.contains("?=");
    !line.starts_with([' ', '\t', '#'])
        && !assigns
        && names
            .trim_start_matches('@')
            .split(' ')
            .any(|name| name == target)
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
        let proposal = for_repo(&|path| {
            files
                .iter()
                .find(|(name, _)| *name == path)
                .map(|(_, text)| text.to_string())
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
