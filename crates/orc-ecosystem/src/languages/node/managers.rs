//! Finds a project's package manager, and words the commands that start it.

use super::package::Package;
use super::scripts::name_has;
use super::tools::MANAGERS;
use crate::propose::ProjectFolder;
use crate::propose::commands::{has_word, quote, sequence};

/// A package manager, and a way to start it.
pub(super) struct Manager {
    pub name: &'static str,
    /// The program that has to be installed.
    pub program: &'static str,
    pub command: String,
    pub install: String,
}

impl Manager {
    pub fn run(&self, package: &Package, script: &str) -> String {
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
    pub fn exec(&self) -> String {
        match self.name {
            "npm" => "npx --no-install".to_owned(),
            "pnpm" => format!("{} exec", self.command),
            _ => format!("{} run", self.command),
        }
    }

    /// Returns a command that runs `script` in each of the `members` that `is_wanted`.
    pub fn run_in_members(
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
pub(super) fn managers(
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
