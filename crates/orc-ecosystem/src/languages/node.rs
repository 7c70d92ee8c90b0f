//! JavaScript and TypeScript, with npm, pnpm, Yarn or Bun.

use orc_model::patch_lint::{LeftoverKind, LeftoverRule};
use serde_json::Value;
use yaml_rust2::YamlLoader;

use crate::ecosystem::Ecosystem;
use crate::propose::commands::{
    has_word, is_one_of, is_unsuitable, needs_service, quote, sequence, simple_commands, unique,
};
use crate::propose::{Candidate, ProjectFolder, keys, matches_globs, strings};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Node",
    manifests: &[MANIFEST],
    detect,
    covers,
    dependency_files: &[
        "package.json",
        "*-lock.json",
        "*-lock.yaml",
        "bun.lockb",
        "npm-shrinkwrap.json",
    ],
    dependency_folders: &["node_modules"],
    default_cache: &["node_modules"],
    config_files: &["*.gyp"],
    script_files: &["package.json"],
    tests: &["__tests__", "*.test.*", "*.spec.*"],
    generated: &[
        "*.lockb",
        "*-lock.json",
        "*-lock.yaml",
        "npm-shrinkwrap.json",
        "__snapshots__",
        "__generated__",
        ".next",
        "*.min.js",
        "*.min.css",
        "*.map",
    ],
    leftovers: &[
        LeftoverRule::Folders(
            LeftoverKind::InstalledPackages,
            &["node_modules", "bower_components", ".pnpm-store"],
        ),
        LeftoverRule::Folders(
            LeftoverKind::ToolOutput,
            &[".nyc_output", ".next", ".nuxt", ".turbo", ".parcel-cache"],
        ),
        LeftoverRule::Files(LeftoverKind::Log, &["{npm,pnpm,yarn}-{debug,error}.log*"]),
        LeftoverRule::Files(LeftoverKind::History, &[".node_repl_history"]),
        LeftoverRule::Files(LeftoverKind::ToolOutput, &[".eslintcache", "*.tsbuildinfo"]),
    ],
};

const MANIFEST: &str = "package.json";

const MANAGERS: &str = "npm pnpm yarn bun";
const SCRIPT_RUNNERS: &str = "run-s run-p npm-run-all npm-run-all2 concurrently";
const TEST_RUNNERS: &str =
    "--test _mocha ava borp jasmine jest lab mocha qunit tap tape uvu vitest";
const TYPE_CHECKERS: &str = "attw flow svelte-check tsc tsd tsgo tstyche vue-tsc";
const LINTERS: &str = "biome dprint eslint jshint knip markdownlint oxlint prettier publint \
    semistandard standard stylelint tslint xo";
/// Programs that run no tests, besides those that lint or check types.
const OTHER_TOOLS: &str = "babel cd cp del echo esbuild exit mkdir rimraf rm rollup size-limit \
    true tsdown tsup unbuild webpack";

/// Words in a script's name that make it a variant of another script, or no check at all.
const VARIANT_WORDS: &str = "bench browser debug dev e2e fix perf update watch write";
const COVERAGE_WORDS: &str = "ci cov cover coverage";

fn detect(folder: &ProjectFolder) -> Vec<Candidate> {
    let package = Package(folder.json(MANIFEST));
    if !package.0.is_object() {
        return Vec::new();
    }
    let members = members(folder);
    let packages = || {
        std::iter::once(("", &package)).chain(members.iter().map(|(path, member)| (*path, member)))
    };
    let needs = folder.siblings(packages().flat_map(|(path, package)| package.local_paths(path)));
    let needs_install =
        !members.is_empty() || packages().any(|(_, package)| !package.dependencies().is_empty());

    let mut candidates = Vec::new();
    for manager in managers(folder, &package, &members) {
        let mut base = Candidate::using(folder, &[manager.program]);
        base.needs = needs.clone();
        if needs_install {
            base = base
                .with_setup(&manager.install)
                .keeping_warm(folder, "node_modules");
            for (path, _) in &members {
                base = base.keeping_warm(folder, &format!("{path}/node_modules"));
            }
        }
        let run = |name: &String| manager.run(&package, name);
        base.lints = package
            .static_checks(folder, "lint format prettier style", LINTERS)
            .iter()
            .map(run)
            .collect();
        base.type_checks = package
            .static_checks(folder, "typecheck type types typings tsc", TYPE_CHECKERS)
            .iter()
            .map(run)
            .collect();
        if base.type_checks.is_empty()
            && folder.has("tsconfig.json")
            && package.depends_on("typescript")
        {
            base.type_checks
                .push(format!("{} tsc --noEmit", manager.exec()));
        }
        for tests in test_commands(folder, &package, &members, &manager) {
            candidates.push(base.clone().with_tests(tests));
        }
        candidates.push(base);
    }
    candidates
}

/// Tells whether the package at `path` is a member of the workspace in `folder`.
fn covers(folder: &ProjectFolder, path: &str) -> bool {
    matches_globs(&member_globs(folder), path)
}

fn member_globs(folder: &ProjectFolder) -> Vec<String> {
    let workspaces = &folder.json(MANIFEST)["workspaces"];
    let mut globs = strings(workspaces);
    globs.extend(strings(&workspaces["packages"]));
    for document in
        YamlLoader::load_from_str(&folder.text("pnpm-workspace.yaml")).unwrap_or_default()
    {
        let listed = document["packages"].as_vec().into_iter().flatten();
        globs.extend(listed.filter_map(|glob| glob.as_str().map(String::from)));
    }
    globs
}

/// Returns the members of the workspace in `folder`, each with its path.
fn members<'a>(folder: &ProjectFolder<'a>) -> Vec<(&'a str, Package)> {
    let globs = member_globs(folder);
    let mut members = Vec::new();
    for manifest in folder.files_named(MANIFEST) {
        if let Some(path) = manifest.strip_suffix("/package.json")
            && matches_globs(&globs, path)
        {
            members.push((path, Package(folder.json(manifest))));
        }
    }
    members
}

/// Returns the lists of checks that may run the project's tests, the most complete first.
fn test_commands(
    folder: &ProjectFolder,
    package: &Package,
    members: &[(&str, Package)],
    manager: &Manager,
) -> Vec<Vec<String>> {
    let scripts = package.test_scripts();
    let run = |name: &String| manager.run(package, name);
    let whole_suite: Vec<String> = package
        .whole_suite(folder, &scripts)
        .iter()
        .map(run)
        .collect();
    let in_members = manager.run_in_members(members, "test", |member| {
        member.test_scripts().contains(&"test".to_owned())
    });

    let mut lists = Vec::new();
    let reaches_members = package
        .commands("test")
        .iter()
        .any(|words| is_for_members(words) || has_word(words, "jest vitest"));
    if !reaches_members {
        lists.push(Vec::from_iter(
            whole_suite.iter().cloned().chain(in_members.clone()),
        ));
    }
    lists.push(whole_suite);
    lists.extend(scripts.iter().map(|name| vec![run(name)]));
    lists.push(Vec::from_iter(in_members));
    lists.push(Vec::from_iter(direct_test_command(
        folder, package, manager,
    )));
    lists.retain(|list| !list.is_empty());

    let build = match ["build", "compile"]
        .into_iter()
        .find(|name| package.is_usable(name))
    {
        Some(name) if package.reached("test").contains(&name.to_owned()) => None,
        Some(name) => Some(manager.run(package, name)),
        None => manager.run_in_members(members, "build", |member| member.is_usable("build")),
    };
    let Some(build) = build else { return lists };
    // The build is part of the check, so that the tests never see the output of older sources.
    let builds_first = tests_use_build_output(folder, package, members);
    let mut with_builds = Vec::new();
    for plain in lists {
        let mut built = plain.clone();
        built[0] = format!("{build} && {}", built[0]);
        with_builds.extend(if builds_first {
            [built, plain]
        } else {
            [plain, built]
        });
    }
    with_builds
}

fn tests_use_build_output(
    folder: &ProjectFolder,
    package: &Package,
    members: &[(&str, Package)],
) -> bool {
    const FILES_TO_READ: usize = 20;
    let names_output = |text: &str| {
        ["./dist", "./build/", " dist/", " build/"]
            .iter()
            .any(|path| text.contains(path))
    };
    let mut test_files = folder.test_files().take(FILES_TO_READ);
    names_output(package.script("test").unwrap_or_default())
        || members.iter().any(|(_, member)| {
            member.0["main"]
                .as_str()
                .is_some_and(|main| main.contains("dist/"))
        })
        || test_files.any(|path| names_output(&folder.text(path)))
}

/// Returns a command that starts the project's test runner without a script.
///
/// It helps where each script watches, needs a browser, or first runs a lint that fails.
fn direct_test_command(
    folder: &ProjectFolder,
    package: &Package,
    manager: &Manager,
) -> Option<String> {
    let has_tests = folder.test_files().next().is_some();
    let in_script = package.commands("test").into_iter().find(|words| {
        let has_only_plain_words = words.iter().all(|word| !word.contains('$'));
        is_one_of(&words[0], TEST_RUNNERS)
            && has_only_plain_words
            && !is_unsuitable(words)
            && !needs_service(words)
    });
    if let Some(words) = in_script {
        // Globs are left for the shell, as the script leaves them.
        let is_glob = |word: &str| {
            word.contains('*') && !word.contains("**") && !word.contains([' ', '(', '{'])
        };
        let words = words.iter().map(|word| {
            if is_glob(word) {
                word.clone()
            } else {
                quote(word)
            }
        });
        return Some(format!(
            "{} {}",
            manager.exec(),
            Vec::from_iter(words).join(" ")
        ));
    }
    for (runner, command) in [
        ("vitest", "vitest run"),
        ("jest", "jest"),
        ("mocha", "mocha"),
        ("ava", "ava"),
    ] {
        if has_tests && package.depends_on(runner) {
            return Some(format!("{} {command}", manager.exec()));
        }
    }
    let sample = folder
        .test_files()
        .find(|path| path.ends_with("js") || path.ends_with("ts"))?;
    if folder.mentions(sample, "bun:test") {
        return (manager.name == "bun").then(|| format!("{} test", manager.command));
    }
    folder
        .mentions(sample, "node:test")
        .then(|| "node --test".to_owned())
}

/// Tells whether a command may run tests, since it is not known to do something else.
fn may_test(words: &[String]) -> bool {
    let is_other_tool = has_word(words, LINTERS)
        || has_word(words, TYPE_CHECKERS)
        || is_one_of(&words[0], OTHER_TOOLS);
    has_word(words, TEST_RUNNERS) || !is_other_tool
}

/// Tells whether a command runs a script in the members of a workspace.
fn is_for_members(words: &[String]) -> bool {
    has_word(words, "turbo lerna nx wsrun")
        || (has_word(words, MANAGERS)
            && has_word(words, "--workspaces -ws --ws workspaces -r --recursive"))
}

/// The content of a `package.json`.
struct Package(Value);

impl Package {
    fn script(&self, name: &str) -> Option<&str> {
        self.0["scripts"][name].as_str()
    }

    /// Returns the name and the wanted version of each dependency.
    fn dependencies(&self) -> Vec<(&str, &str)> {
        ["dependencies", "devDependencies", "optionalDependencies"]
            .into_iter()
            .filter_map(|key| self.0[key].as_object())
            .flatten()
            .map(|(name, version)| (name.as_str(), version.as_str().unwrap_or_default()))
            .collect()
    }

    fn depends_on(&self, wanted: &str) -> bool {
        self.dependencies().iter().any(|(name, _)| *name == wanted)
    }

    /// Returns the folders from which dependencies come, given the package's own `path`.
    fn local_paths(&self, path: &str) -> Vec<String> {
        let mut paths = Vec::new();
        for (_, version) in self.dependencies() {
            let (protocol, target) = version.split_once(':').unwrap_or(("file", version));
            if is_one_of(protocol, "file link portal") && target.starts_with('.') {
                paths.push(format!("./{path}/{target}"));
            }
        }
        paths
    }

    /// Returns the scripts of this package that a command starts.
    fn scripts_started_by(&self, words: &[String]) -> Vec<String> {
        let names = keys(&self.0["scripts"]);
        if has_word(words, SCRIPT_RUNNERS) {
            let patterns = words[1..].iter().map(|word| {
                word.rsplit(' ')
                    .next()
                    .unwrap_or(word)
                    .trim_start_matches("npm:")
            });
            let patterns = Vec::from_iter(patterns.map(String::from));
            return names
                .into_iter()
                .filter(|name| matches_globs(&patterns, name))
                .collect();
        }
        let is_manager =
            is_one_of(&words[0], MANAGERS) || (words[0] == "node" && has_word(words, "--run"));
        if !is_manager || is_for_members(words) || words.starts_with(&["bun".into(), "test".into()])
        {
            return Vec::new();
        }
        let mut arguments = words[1..]
            .iter()
            .filter(|word| !word.starts_with('-') && !is_one_of(word, "run run-script"));
        match arguments.next().map(String::as_str) {
            Some("t") => vec!["test".into()],
            Some("ci") if words[1] == "ci" => Vec::new(),
            wanted => names
                .into_iter()
                .filter(|name| Some(name.as_str()) == wanted)
                .collect(),
        }
    }

    /// Returns the script `name` and all that run with it, such as `pretest`.
    fn reached(&self, name: &str) -> Vec<String> {
        let mut reached = Vec::new();
        let mut pending = vec![name.to_owned()];
        while let Some(name) = pending.pop() {
            if let Some(script) = self.script(&name)
                && !reached.contains(&name)
            {
                pending.extend([format!("pre{name}"), format!("post{name}")]);
                for words in simple_commands(script) {
                    pending.extend(self.scripts_started_by(&words));
                }
                reached.push(name);
            }
        }
        reached
    }

    /// Returns the commands that the script `name` comes down to.
    fn commands(&self, name: &str) -> Vec<Vec<String>> {
        self.reached(name)
            .iter()
            .flat_map(|name| simple_commands(self.script(name).unwrap_or_default()))
            .filter(|words| self.scripts_started_by(words).is_empty())
            .collect()
    }

    /// Tells whether the script exists, ends, and leaves the sources alone.
    fn is_usable(&self, name: &str) -> bool {
        let commands = self.commands(name);
        !commands.is_empty() && !commands.iter().any(|words| is_unsuitable(words))
    }

    /// Returns the scripts that run tests, with `test` first. Those that need a browser or a service
    /// are left out if any other exists.
    fn test_scripts(&self) -> Vec<String> {
        let mut names = keys(&self.0["scripts"]);
        names.retain(|name| {
            name_has(name, "test tests spec specs unit mocha jest vitest")
                && !name_has(name, VARIANT_WORDS)
                && !name_has(name, "build lint pretest posttest")
                && self.is_usable(name)
                && self.commands(name).iter().any(|words| may_test(words))
        });
        let is_plain =
            |name: &String| !self.commands(name).iter().any(|words| needs_service(words));
        if names.iter().any(is_plain) {
            names.retain(is_plain);
        }
        names.sort_by_key(|name| (name != "test", name_has(name, COVERAGE_WORDS)));
        names
    }

    /// Returns those of `test_scripts` that together run all tests, since `test` may skip some.
    fn whole_suite(&self, folder: &ProjectFolder, test_scripts: &[String]) -> Vec<String> {
        let Some(first) = test_scripts.first() else {
            return Vec::new();
        };
        let has_runner = |name: &str| {
            self.commands(name)
                .iter()
                .any(|words| has_word(words, TEST_RUNNERS))
        };
        let in_ci = self.scripts_in_ci(folder);
        let mut chosen = vec![first.clone()];
        for name in &test_scripts[1..] {
            let is_repetition =
                name_has(name, COVERAGE_WORDS) && chosen.iter().any(|one| has_runner(one));
            let is_part = in_ci.contains(name)
                || name_has(name, "unit integration all")
                || (has_runner(name) && (in_ci.is_empty() || !has_runner(first)));
            let adds_commands = self.commands(name).iter().any(|words| {
                may_test(words) && !chosen.iter().any(|one| self.commands(one).contains(words))
            });
            if is_part && adds_commands && !is_repetition {
                chosen.push(name.clone());
            }
        }
        self.outermost(chosen)
    }

    fn scripts_in_ci(&self, folder: &ProjectFolder) -> Vec<String> {
        let started = folder
            .ci_commands()
            .flat_map(|words| self.scripts_started_by(words));
        unique(started.flat_map(|name| self.reached(&name)))
    }

    /// Drops each script that another of `names` starts.
    fn outermost(&self, names: Vec<String>) -> Vec<String> {
        let starts = |outer: &String, inner: &String| self.reached(outer).contains(inner);
        let is_inner = |name: &String| {
            names
                .iter()
                .any(|other| starts(other, name) && !starts(name, other))
        };
        names
            .iter()
            .filter(|name| !is_inner(name))
            .cloned()
            .collect()
    }

    /// Returns the scripts that only run `tools`, if CI runs them or their names have one of
    /// `name_words`. It leaves out those that `test` runs anyway.
    fn static_checks(&self, folder: &ProjectFolder, name_words: &str, tools: &str) -> Vec<String> {
        let in_ci = self.scripts_in_ci(folder);
        let in_test = if self.test_scripts().contains(&"test".to_owned()) {
            self.reached("test")
        } else {
            Vec::new()
        };
        let mut names = keys(&self.0["scripts"]);
        names.retain(|name| {
            let commands = self.commands(name);
            let is_named = name_has(name, name_words);
            let is_tool = |words: &Vec<String>| has_word(words, tools);
            // Without this option, `tsc` is a build.
            let builds = commands
                .iter()
                .any(|words| has_word(words, "tsc") && !has_word(words, "--noEmit"));
            let is_wanted = in_ci.contains(name) || name_has(name, "check test");
            let is_usual_name =
                is_named && is_one_of(name, "lint typecheck type-check check-types");
            let is_check = commands.iter().all(is_tool) && (is_named || (is_wanted && !builds));
            // A name such as `check:types` is enough if CI runs it, whatever tool it starts.
            let is_named_in_ci = is_named && in_ci.contains(name) && !builds;
            (is_usual_name || is_check || is_named_in_ci)
                && self.is_usable(name)
                && !in_test.contains(name)
                && (name != "test" || self.script("lint").is_none())
                && !name_has(name, VARIANT_WORDS)
                && !name_has(name, "build generate")
        });
        self.outermost(names)
    }
}

/// Tells whether a script's name, such as `test:unit`, has one of the words in `list`.
fn name_has(name: &str, list: &str) -> bool {
    name.split([':', '-', '_', '.'])
        .any(|word| is_one_of(word, list))
}

/// A package manager, and a way to start it.
struct Manager {
    name: &'static str,
    /// The program that has to be installed.
    program: &'static str,
    command: String,
    install: String,
}

impl Manager {
    fn run(&self, package: &Package, script: &str) -> String {
        let commands = package.commands(script);
        // These watch for changes unless they believe that they run in CI.
        let watches = commands
            .iter()
            .any(|words| has_word(words, "react-scripts craco react-app-rewired"));
        let variables = if watches && name_has(script, "test") {
            "CI=true "
        } else {
            ""
        };
        // `bun test` is Bun's own runner, not the script.
        if script == "test" && self.name != "bun" {
            format!("{variables}{} test", self.command)
        } else {
            format!("{variables}{} run {}", self.command, quote(script))
        }
    }

    /// Returns what starts a program that a dependency provides.
    fn exec(&self) -> String {
        match self.name {
            "npm" => "npx --no-install".to_owned(),
            "pnpm" => format!("{} exec", self.command),
            _ => format!("{} run", self.command),
        }
    }

    /// Returns a command that runs `script` in each of the `members` that `is_wanted`.
    fn run_in_members(
        &self,
        members: &[(&str, Package)],
        script: &str,
        is_wanted: impl Fn(&Package) -> bool,
    ) -> Option<String> {
        let wanted: Vec<_> = members
            .iter()
            .filter(|(_, member)| is_wanted(member))
            .collect();
        let with_script = members
            .iter()
            .filter(|(_, member)| member.script(script).is_some());
        // A command for all members also covers those that are added later.
        let suits_all = !wanted.is_empty() && wanted.len() == with_script.count();
        match self.name {
            "npm" if suits_all => Some(format!("npm run {script} --workspaces --if-present")),
            "pnpm" if suits_all => Some(format!("{} -r run {script}", self.command)),
            _ => sequence(wanted.iter().map(|(path, member)| {
                format!("(cd {} && {})", quote(path), self.run(member, script))
            })),
        }
    }
}

/// Returns the ways to start the project's own package manager, and then npm as a last resort.
fn managers(
    folder: &ProjectFolder,
    package: &Package,
    members: &[(&str, Package)],
) -> Vec<Manager> {
    let pin = package.0["packageManager"].as_str().unwrap_or_default();
    let (pinned_name, version) = pin.split_once('@').unwrap_or((pin, ""));
    let version = version
        .split('+')
        .next()
        .filter(|version| version.starts_with(|c: char| c.is_ascii_digit()));
    let name = match MANAGERS.split(' ').find(|name| *name == pinned_name) {
        Some(name) => name,
        None if folder.has_any(&["pnpm-lock.yaml", "pnpm-workspace.yaml"]) => "pnpm",
        None if folder.has("yarn.lock") => "yarn",
        None if folder.has_any(&["bun.lock", "bun.lockb"]) => "bun",
        None => "npm",
    };
    let mut managers = if name == "npm" {
        Vec::new()
    } else {
        other_managers(folder, name, version)
    };
    let has_workspace_protocol = members
        .iter()
        .map(|(_, member)| member)
        .chain([package])
        .any(|package| {
            package.dependencies().iter().any(|(_, version)| {
                version.starts_with("workspace:") || version.starts_with("catalog:")
            })
        });
    if name != "npm" && (has_workspace_protocol || folder.has("pnpm-workspace.yaml")) {
        return managers;
    }
    let mut installs = Vec::new();
    if folder.has_any(&["package-lock.json", "npm-shrinkwrap.json"]) {
        installs.push("npm ci");
    }
    // A new lock file would make `setup` run again for each job.
    installs.push("npm install --no-package-lock");
    installs.push("npm install --no-package-lock --legacy-peer-deps --ignore-scripts");
    for install in installs {
        managers.push(Manager {
            name: "npm",
            program: "npm",
            command: "npm".into(),
            install: install.into(),
        });
    }
    managers
}

/// Returns the ways to start pnpm, Yarn or Bun: as installed, through npx, and through corepack.
fn other_managers(
    folder: &ProjectFolder,
    name: &'static str,
    pinned: Option<&str>,
) -> Vec<Manager> {
    let is_berry = name == "yarn"
        && pinned.map_or(folder.mentions("yarn.lock", "__metadata:"), |version| {
            !version.starts_with("1.")
        });
    let pnpm_lock = folder.text("pnpm-lock.yaml").replace(['\'', '"'], "");
    let (registry_name, usual_version) = match name {
        "yarn" if is_berry => ("@yarnpkg/cli-dist", "4"),
        "pnpm" if pnpm_lock.starts_with("lockfileVersion: 5") => (name, "7"),
        "pnpm" if pnpm_lock.starts_with("lockfileVersion: 6") => (name, "8"),
        "pnpm" => (name, "10"),
        _ => (name, "1"),
    };
    let is_locked = match name {
        "pnpm" => folder.has("pnpm-lock.yaml"),
        "yarn" => folder.has("yarn.lock"),
        _ => folder.has_any(&["bun.lock", "bun.lockb"]),
    };
    let option = match (is_locked, is_berry, name) {
        (true, true, _) => "--immutable",
        (true, false, _) => "--frozen-lockfile",
        (false, true, _) => "--no-immutable",
        (false, false, "bun") => "--no-save",
        (false, false, _) => "--no-lockfile",
    };
    // Unlike corepack, npx follows the user's registry settings, and puts the manager on the `PATH`
    // of scripts that start it again.
    let release = quote(&format!(
        "{registry_name}@{}",
        pinned.unwrap_or(usual_version)
    ));
    let mut launchers = vec![
        (name, name.to_owned()),
        ("npx", format!("npx --yes --package={release} {name}")),
    ];
    if pinned.is_some() && name != "bun" {
        launchers.push(("corepack", format!("corepack {name}")));
    }
    let manager = |(program, command): (&'static str, String)| Manager {
        name,
        program,
        install: format!("{command} install {option}"),
        command,
    };
    launchers.into_iter().map(manager).collect()
}
