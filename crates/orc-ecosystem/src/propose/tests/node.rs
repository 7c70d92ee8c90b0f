//! JavaScript and TypeScript.

use super::*;

const PACKAGE: (&str, &str) = (
    "package.json",
    r#"{"scripts":{"test":"jest"},"devDependencies":{"jest":"1"}}"#,
);

#[track_caller]
fn with_scripts(scripts: &str, ci: &[&str]) -> Candidate {
    let package = format!("\u{feff}{{\"scripts\":\r\n{{{scripts}}}}}");
    first(&[("package.json", &package), (CI, &workflow(ci))])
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
fn a_pinned_manager_that_is_not_installed_is_fetched() {
    let files = [(
        "package.json",
        r#"{"packageManager":"pnpm@9.1.0+sha512.ab","scripts":{"test":"vitest"}}"#,
    )];
    assert_eq!(
        projects_without("pnpm", &files)[0].candidates[0].tests,
        ["npx --yes --package=pnpm@9.1.0 pnpm test"]
    );
    assert_eq!(
        projects_without("pnpm npx", &files)[0].candidates[0].tests,
        ["corepack pnpm test"]
    );
}

#[test]
fn a_test_script_that_skips_the_suite_is_not_enough() {
    let only_lints = with_scripts(r#""test":"npm run lint","lint":"xo","unit":"ava""#, &[]);
    assert_eq!(only_lints.tests, ["npm run unit"]);
    assert_eq!(only_lints.lints, ["npm run lint"]);
    let smoke = with_scripts(r#""test":"node smoke.js","test:node":"mocha""#, &[]);
    assert_eq!(smoke.tests, ["npm test", "npm run test:node"]);
    let all = with_scripts(
        r#""test":"jest a","test:all":"npm test && jest b""#,
        &["npm run test:all"],
    );
    assert_eq!(all.tests, ["npm run test:all"]);
    let adds_lint = with_scripts(r#""test":"jest","test-all":"jest && eslint .""#, &[]);
    assert_eq!(adds_lint.tests, ["npm test"]);
}

#[test]
fn no_script_watches_rewrites_or_needs_a_browser() {
    let found = with_scripts(
        r#""test":"karma start","test:w":"jest --watch","test:unit":"jest","lint":"eslint --fix .","format":"prettier -w .""#,
        &[],
    );
    assert_eq!(found.tests, ["npm run test:unit"]);
    assert!(found.lints.is_empty());
}

#[test]
fn types_are_checked_as_in_ci() {
    let found = with_scripts(
        r#""test":"vitest run","verify":"tsc --noEmit","release":"npm publish""#,
        &["npm run verify", "npm run release"],
    );
    assert_eq!(found.tests, ["npm test"]);
    assert_eq!(found.type_checks, ["npm run verify"]);
    let scripts = r#""test":"vitest run","check:types":"astro check""#;
    let found = with_scripts(scripts, &["npm run check:types"]);
    assert_eq!(found.type_checks, ["npm run check:types"]);
    assert!(with_scripts(scripts, &[]).type_checks.is_empty());
}

#[test]
fn a_build_that_the_tests_import_is_part_of_the_check() {
    let package = (
        "package.json",
        r#"{"scripts":{"test":"node --test","build":"tsc"}}"#,
    );
    proposes(
        &[package, ("test/a.js", "require('../dist')")],
        &["npm run build && npm test"],
        None,
    );
}

#[test]
fn the_members_of_a_workspace_are_tested_from_its_top() {
    let member = ("packages/a/package.json", PACKAGE.1);
    let top = ("package.json", r#"{"workspaces":["./packages/*"]}"#);
    let install = Some("npm install --no-package-lock");
    proposes(
        &[top, member],
        &["npm run test --workspaces --if-present"],
        install,
    );
    let stub = (
        "packages/b/package.json",
        r#"{"scripts":{"test":"echo no && exit 1"}}"#,
    );
    proposes(
        &[top, member, stub],
        &["(cd packages/a && npm test)"],
        install,
    );
    let delegating = r#"{"workspaces":["packages/*"],"scripts":{"test":"npm test -ws"}}"#;
    proposes(
        &[("package.json", delegating), member],
        &["npm test"],
        install,
    );
    let pnpm = (
        "pnpm-workspace.yaml",
        "packages:\n  # all\n  - 'packages/*'\n",
    );
    proposes(
        &[("package.json", "{}"), pnpm, member],
        &["pnpm -r run test"],
        Some("pnpm install --no-lockfile"),
    );
}

#[test]
fn the_runner_can_start_without_the_rest_of_its_script() {
    for (script, expected) in [
        (
            "eslint . && TZ=UTC nyc -r text mocha spec/*.js",
            "TZ=UTC npx --no-install mocha spec/*.js",
        ),
        (
            "tsc && cross-env NODE_OPTIONS='--a --b' npx jest unit",
            "NODE_OPTIONS='--a --b' npx --no-install jest unit",
        ),
        ("xo && c8 node --test lib", "node --test lib"),
    ] {
        let package = serde_json::json!({ "scripts": { "test": script } }).to_string();
        let candidates = projects(&[("package.json", &package)]).remove(0).candidates;
        assert_eq!(candidates[1].tests, [expected]);
    }
}
