//! Keeps a compose file, which a worker may have edited, from reaching the host through Docker.
//!
//! The keys that may be used are listed, so that a key which Compose gains later is refused too.

use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value};

const TOP_KEYS: &str = "name version services volumes networks secrets configs";
const SERVICE_KEYS: &str = "attach build cap_drop command configs cpu_shares cpus depends_on deploy dns dns_opt \
    dns_search domainname entrypoint environment expose extra_hosts group_add healthcheck hostname image init labels \
    links mem_limit mem_reservation memswap_limit networks pids_limit platform ports pull_policy read_only restart \
    scale secrets shm_size stdin_open stop_grace_period stop_signal tmpfs tty ulimits user volumes working_dir";
const BUILD_KEYS: &str = "args context dockerfile dockerfile_inline labels no_cache platforms pull secrets shm_size target";

/// The other top-level sections, each with the keys that its entries may use.
const RESOURCE_KEYS: [(&str, &str); 4] = [
    ("volumes", "name labels"),
    ("networks", "name labels internal attachable enable_ipv6"),
    ("secrets", "name labels file"),
    ("configs", "name labels file content"),
];

/// These keys would clash between flows, or hide a service's output from orc.
const REMOVED_KEYS: [&str; 4] = ["container_name", "develop", "logging", "profiles"];

/// The options that a read-only bind mount keeps. Without its `selinux` label, a container on a
/// machine with SELinux cannot read the mount.
const BIND_OPTIONS: [&str; 2] = ["create_host_path", "selinux"];

/// The entry of `allow` that leaves mounts of the trees writable.
const WRITABLE_MOUNTS: &str = "writable_mounts";

type Table = Map<String, Value>;

/// The error says what the file may not use, and how to allow it.
type Verdict = Result<(), String>;

/// Says what a compose file may use. In its methods, `owner` names the part of the file for a
/// message.
pub(super) struct Policy<'a> {
    /// The folders in which paths may lie.
    pub trees: &'a [PathBuf],
    /// The exceptions that the user has listed in `allow` under `[env]`.
    pub allow: &'a [String],
}

impl Policy<'_> {
    /// Checks the normal form that `docker compose config` prints, and removes or restricts what is
    /// not safe in it.
    pub fn apply(&self, model: &mut Table) -> Verdict {
        self.check_keys("the file", model, TOP_KEYS)?;
        for (name, service) in tables_in(model, "services") {
            self.apply_to_service(&format!("service `{name}`"), service)?;
        }
        for (section, keys) in RESOURCE_KEYS {
            for (name, resource) in tables_in(model, section) {
                self.apply_to_resource(&format!("`{name}` under `{section}`"), resource, keys)?;
            }
        }
        Ok(())
    }

    /// Applies the policy to a volume, a network, a secret or a config.
    fn apply_to_resource(&self, owner: &str, resource: &mut Table, keys: &str) -> Verdict {
        // A fixed name would be shared with other flows, or be that of the user's own data.
        if !resource.contains_key("external") {
            resource.remove("name");
        }
        resource.retain(|key, value| {
            let is_default_driver =
                key == "driver" && matches!(value.as_str(), Some("local" | "bridge"));
            !is_default_driver
        });
        self.check_keys(owner, resource, keys)?;
        if let Some(file) = resource.get("file") {
            self.check_path(owner, text(file))?;
        }
        Ok(())
    }

    /// Refuses a service that could reach the host through its keys, its devices, its build or its
    /// mounts, and removes what would clash with another flow. `owner` names the service in an
    /// error.
    fn apply_to_service(&self, owner: &str, service: &mut Table) -> Verdict {
        service.retain(|key, _| !REMOVED_KEYS.contains(&key.as_str()));
        self.check_keys(owner, service, SERVICE_KEYS)?;
        remove_unset_variables(service.get_mut("environment"));
        if let Some(deploy) = service.get("deploy")
            && deploy.pointer("/resources/reservations/devices").is_some()
        {
            self.require_allowed(owner, "devices")?;
        }
        if let Some(build) = service.get_mut("build") {
            self.apply_to_build(owner, build)?;
        }
        if let Some(Value::Array(mounts)) = service.get_mut("volumes") {
            for mount in mounts {
                match text(&mount["type"]) {
                    "volume" | "tmpfs" => {}
                    "bind" => self.apply_to_bind_mount(owner, mount)?,
                    other => self.require_allowed(owner, &format!("{other}_mounts"))?,
                }
            }
        }
        Ok(())
    }

    /// Refuses a `build` with a key that is not allowed, or whose context or Dockerfile lies
    /// outside the trees.
    fn apply_to_build(&self, owner: &str, build: &mut Value) -> Verdict {
        let Value::Object(build) = build else {
            return Err(format!("{owner} has a `build` that is not a mapping"));
        };
        self.check_keys(owner, build, BUILD_KEYS)?;
        remove_unset_variables(build.get_mut("args"));
        let context = build.get("context").map(text).unwrap_or_default();
        self.check_path(owner, context)?;
        let dockerfile = build.get("dockerfile").map_or("Dockerfile", text);
        self.check_path(
            owner,
            &Path::new(context).join(dockerfile).to_string_lossy(),
        )
    }

    /// Refuses a mount from outside the trees, and makes any other read-only, unless `allow` says
    /// otherwise.
    fn apply_to_bind_mount(&self, owner: &str, mount: &mut Value) -> Verdict {
        let source = text(&mount["source"]).to_owned();
        self.check_path(owner, &source)?;
        // A container could otherwise put a symlink where the next one mounts, or leave files that
        // only root removes.
        if !self.allows(WRITABLE_MOUNTS) && !self.allows(&source) {
            mount["read_only"] = true.into();
            if let Some(Value::Object(options)) = mount.get_mut("bind") {
                options.retain(|key, _| BIND_OPTIONS.contains(&key.as_str()));
            }
        }
        Ok(())
    }

    /// Removes the keys that have no effect, and refuses any other that is not among `known`.
    fn check_keys(&self, owner: &str, table: &mut Table, known: &str) -> Verdict {
        table.retain(|key, value| !has_no_effect(key, value));
        for key in table.keys() {
            if !known.split_whitespace().any(|known| known == key) {
                self.require_allowed(owner, key)?;
            }
        }
        Ok(())
    }

    fn check_path(&self, owner: &str, path: &str) -> Verdict {
        if self.stays_in_trees(path) {
            return Ok(());
        }
        self.require_allowed(owner, path)
    }

    /// Tells whether a path leads into one of the trees, even after Docker has resolved it and
    /// created what is missing.
    fn stays_in_trees(&self, written: &str) -> bool {
        let path = Path::new(written);
        if !path.is_absolute() || written.contains('$') {
            return false;
        }
        // Docker creates what is missing, so the part that exists decides where the rest will be.
        let Some(existing) = path
            .ancestors()
            .find(|part| part.symlink_metadata().is_ok())
        else {
            return false;
        };
        if existing != path && path.components().any(|part| part == Component::ParentDir) {
            return false;
        }
        let Ok(resolved) = existing.canonicalize() else {
            return false;
        };
        self.trees.iter().any(|tree| resolved.starts_with(tree))
    }

    fn allows(&self, entry: &str) -> bool {
        self.allow.iter().any(|allowed| allowed == entry)
    }

    /// Fails unless `allow` under `[env]` lists `entry`, which is a key or a path that `owner`
    /// uses.
    fn require_allowed(&self, owner: &str, entry: &str) -> Verdict {
        if self.allows(entry) {
            return Ok(());
        }
        Err(format!(
            "{owner} uses `{entry}`, which can reach outside the flow's trees and containers. Remove it, or add \
             \"{entry}\" to `allow` under [env] in orc.toml."
        ))
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn has_no_effect(key: &str, value: &Value) -> bool {
    let is_empty_ipam = key == "ipam" && value.as_object().is_some_and(Map::is_empty);
    key.starts_with("x-") || value.is_null() || is_empty_ipam
}

/// Returns the entries of a top-level section that are tables, with their names.
fn tables_in<'a>(model: &'a mut Table, section: &str) -> Vec<(&'a String, &'a mut Table)> {
    let Some(Value::Object(entries)) = model.get_mut(section) else {
        return Vec::new();
    };
    entries
        .iter_mut()
        .filter_map(|(name, value)| Some((name, value.as_object_mut()?)))
        .collect()
}

/// Removes the variables that had no value in the sandbox.
///
/// They would get the user's values when Compose reads the file again outside the sandbox.
fn remove_unset_variables(variables: Option<&mut Value>) {
    if let Some(Value::Object(variables)) = variables {
        variables.retain(|_, value| !value.is_null());
    }
}
