//! Has each Node process load the hooks for `node --test`, Jest, Vitest, Mocha and tape, through `NODE_OPTIONS`.

use super::injection::{Injection, quote};
use super::runner::Runner;
use super::scripts::gives_default_to;

pub(super) const RUNNER: Runner = Runner {
    prepare,
    reader: None,
};

/// Coverage tools and compilers leave out what lies in `node_modules`. Elsewhere the hooks would count as the project's code.
const FOLDER: &str = "node_modules/orc-test-hooks";

const VARIABLE: &str = "NODE_OPTIONS";

/// Holds the option that loads the hooks, so that they can take it out of the environment of the tests.
const OPTION_VARIABLE: &str = "ORC_TEST_NODE_OPTION";

/// Tells the hook which shim has started its process.
const SHIM_VARIABLE: &str = "ORC_TEST_NODE_SHIM";

/// The modules that `preload.cjs` loads once it has found a runner.
const MODULES: &[(&str, &str)] = &[
    ("jest.cjs", include_str!("node/jest.cjs")),
    ("mocha.cjs", include_str!("node/mocha.cjs")),
    ("modules.cjs", include_str!("node/modules.cjs")),
    ("node_test.cjs", include_str!("node/node_test.cjs")),
    ("results.cjs", include_str!("node/results.cjs")),
    ("tape.cjs", include_str!("node/tape.cjs")),
    ("vitest.cjs", include_str!("node/vitest.cjs")),
];

/// Scripts with one of these words may replace `NODE_OPTIONS`, if only in a package or an `.npmrc` that orc has not read.
const WORDS_THAT_NEED_A_SHIM: &[&str] = &[VARIABLE, "npm", "npx", "yarn"];

fn prepare(injection: &mut Injection) {
    let scripts = injection.check.scripts;
    let hides_default =
        injection.variable(VARIABLE).is_none() && gives_default_to(scripts, VARIABLE);
    if hides_default || restricts_reading(scripts) {
        return;
    }
    for (name, source) in MODULES {
        injection.add_file(&format!("{FOLDER}/{name}"), *source);
    }
    let preload = injection.add_file(
        &format!("{FOLDER}/preload.cjs"),
        include_str!("node/preload.cjs"),
    );
    let option = require_option(&preload);
    injection.set(OPTION_VARIABLE, &option);
    injection.prepend(VARIABLE, &option, " ");

    if WORDS_THAT_NEED_A_SHIM
        .iter()
        .any(|word| scripts.contains(word))
    {
        let option = quote(&option);
        let folder = quote(&format!("{}/shims/node", injection.check.hooks));
        let code = format!(
            r#"export {SHIM_VARIABLE}={folder}
    case ${VARIABLE} in *{option}*) ;; *) export {VARIABLE}={option}"${{{VARIABLE}:+ ${VARIABLE}}}" ;; esac"#
        );
        injection.add_shim("node", &code);
    }
}

/// Under its permission model, Node would fail because it may not read the hook.
fn restricts_reading(scripts: &str) -> bool {
    let mut words = scripts.split(|c: char| !c.is_alphanumeric() && c != '-');
    words.any(|word| word == "--permission" || word == "--experimental-permission")
}

/// Quotes the path only where it has to, because some tools split `NODE_OPTIONS` more simply than Node does.
fn require_option(path: &str) -> String {
    if !path.contains([' ', '"', '\\']) {
        return format!("--require={path}");
    }
    let escaped = path.replace('\\', r"\\").replace('"', r#"\""#);
    format!(r#"--require="{escaped}""#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unusual_path_is_quoted() {
        assert_eq!(require_option("/a/b.cjs"), "--require=/a/b.cjs");
        assert_eq!(
            require_option(r#"/a "b".cjs"#),
            r#"--require="/a \"b\".cjs""#
        );
    }

    #[test]
    fn only_the_flags_of_the_permission_model_keep_the_hook_out() {
        assert!(restricts_reading(r#""test": "node --permission a.js""#));
        assert!(!restricts_reading("claude --permission-mode plan"));
    }
}
