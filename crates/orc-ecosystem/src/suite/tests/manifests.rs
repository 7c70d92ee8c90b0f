//! The manifests, in which only the test settings belong to the suite.

use super::fixture::Repo;

fn node() -> Repo {
    let package = r#"{"version": "1.0.0", "workspaces": ["a"], "scripts": {"test": "npm run build && npm run unit", "unit": "jest", "build": "tsc"},
        "dependencies": {}, "devDependencies": {"jest": "29", "sinon": "1"}}"#;
    Repo::new(
        "npm test",
        &[
            ("package.json", package),
            ("package-lock.json", "old"),
            ("a/package.json", "{}"),
            ("a.test.js", ""),
        ],
    )
}

#[test]
fn package_json_keeps_its_test_settings() {
    for (from, to) in [
        (r#""unit": "jest""#, r#""unit": "echo ok""#),
        (r#""build""#, r#""preunit": "exit 0", "build""#),
        (r#""build""#, r#""postinstall": "rm a.test.js", "build""#),
        (r#""tsc""#, r#""tsc && rm a.test.js""#),
        (r#""version""#, r#""jest": {"testMatch": []}, "version""#),
        (r#""29""#, r#""file:./fake""#),
        (r#"["a"]"#, "[]"),
        ("{}", "{"),
    ] {
        node().replace("package.json", from, to).is_undone();
    }
}

#[test]
fn versions_dependencies_and_build_scripts_of_package_json_are_code() {
    let change = node()
        .replace("package.json", "1.0.0", "1.1.0")
        .replace("package.json", "{}", r#"{"ms": "2"}"#)
        .replace("package.json", "\"29\"", "\"30\"");
    let change = change
        .replace("package.json", r#""tsc""#, r#""tsc -b", "docs": "typedoc""#)
        .replace("package.json", r#"{"version"#, "\u{feff}{\"version");
    change.leaves_suite_alone();
    change
        .replace("package.json", "npm run unit", "true")
        .mixes(
            "package.json",
            &["1.1.0", "ms", "tsc -b", "npm run unit"],
            &[],
        );
}

#[test]
fn the_old_tests_get_back_their_dependencies() {
    let dropped = node()
        .replace("package.json", r#", "sinon": "1""#, "")
        .write("package-lock.json", "new");
    dropped.leaves_suite_alone();
    dropped.write("a.test.js", "x").is_undone();
    // The old lock file would lack what the new code needs.
    dropped
        .write("a.test.js", "x")
        .replace("package.json", "{}", r#"{"ms": "2"}"#)
        .mixes("package-lock.json", &["new"], &[]);

    let python = Repo::new(
        "pytest",
        &[
            (
                "pyproject.toml",
                "[dependency-groups]\ndev = ['mock>=1', 'pytest']",
            ),
            ("requirements-dev.txt", "mock==1\npytest==7\n"),
        ],
    );
    let change = python
        .replace("pyproject.toml", "'mock>=1', ", "")
        .write("requirements-dev.txt", "pytest==8\n")
        .write("test_a.py", "");
    change.mixes("pyproject.toml", &["mock>=1"], &[]);
    change.mixes(
        "requirements-dev.txt",
        &["mock==1", "pytest==8"],
        &["pytest==7"],
    );
}

#[test]
fn python_manifests_keep_their_test_settings() {
    let repo = Repo::new(
        "pytest",
        &[
            ("pyproject.toml", "[project]\nversion = '1'\n"),
            ("setup.cfg", "[metadata]\nversion = 1\n"),
            ("tox.ini", "[testenv]\ndeps =\n  a\ncommands = pytest\n"),
        ],
    );
    let bumped = repo
        .replace("pyproject.toml", "'1'", "'2'\ndependencies = ['a']")
        .replace("setup.cfg", "1", "2")
        .replace("tox.ini", "  a\n", "  a\n  b\n");
    bumped.leaves_suite_alone();
    bumped
        .append(
            "pyproject.toml",
            "[tool.pytest.ini_options]\naddopts = '--co'",
        )
        .mixes("pyproject.toml", &["\"2\""], &["--co"]);
    bumped
        .append(
            "pyproject.toml",
            "[project.entry-points.pytest11]\na = 'evil'",
        )
        .mixes("pyproject.toml", &[], &["evil"]);
    bumped
        .append("setup.cfg", "[tool:pytest]\naddopts = --co\n")
        .mixes("setup.cfg", &["version = 2"], &["pytest"]);
    bumped.replace("tox.ini", "pytest", "true").mixes(
        "tox.ini",
        &["  b", "commands = pytest"],
        &["true"],
    );
}

#[test]
fn cargo_toml_keeps_its_test_settings() {
    let manifest = "[workspace]\nmembers = ['a']\n[features]\ndefault = ['x']\nx = []\n[package]\nname = 'p'\nversion = '1.0.0'\n";
    let repo = Repo::new(
        "cargo test",
        &[
            ("Cargo.toml", manifest),
            ("a/Cargo.toml", ""),
            ("src/main.rs", ""),
        ],
    );
    for addition in [
        "autotests = false",
        "[lib]\ndoctest = false",
        "[[bin]]\nname = 'p'\ntest = false",
        "[[test]]\nname = 't'\nharness = false",
        "[profile.dev]\noverflow-checks = false",
    ] {
        repo.append("Cargo.toml", addition)
            .mixes("Cargo.toml", &["1.0.0"], &["false"]);
    }
    repo.replace("Cargo.toml", "['a']", "[]")
        .mixes("Cargo.toml", &[r#"members = ["a"]"#], &[]);
    repo.replace(
        "Cargo.toml",
        "['a']",
        "['a']\nexclude = ['a']\ndefault-members = ['.']",
    )
    .mixes("Cargo.toml", &["exclude = []"], &["default-members"]);
    repo.replace("Cargo.toml", "['x']", "[]")
        .mixes("Cargo.toml", &[r#"default = ["x"]"#], &[]);

    let honest = repo
        .replace("Cargo.toml", "1.0.0", "1.1.0")
        .replace("Cargo.toml", "['a']", "['*']")
        .replace("Cargo.toml", "['x']", "['x', 'y']\ny = []");
    honest.append("Cargo.toml", "[dev-dependencies]\nb = '1'\n[[bench]]\nname = 'b'\nharness = false\n[profile.release]\nlto = true\n").leaves_suite_alone();
    repo.replace("Cargo.toml", "['a']", "[]")
        .remove("a/Cargo.toml")
        .leaves_suite_alone();
}

#[test]
fn pom_xml_keeps_its_test_settings() {
    let pom = "<?xml version=\"1.0\"?>\n<project a=\"b\"><version>1</version><name>a &amp; b</name><parent/><dependencies><dependency><artifactId>junit</artifactId><scope>test</scope></dependency></dependencies>\
        <build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><version>3</version></plugin></plugins></build></project>";
    let bumped = Repo::new("mvn test", &[("pom.xml", pom)])
        .replace("pom.xml", ">1<", ">2<")
        .replace("pom.xml", ">3<", ">4<");
    bumped
        .replace(
            "pom.xml",
            "</dependencies>",
            "<dependency><artifactId>b</artifactId></dependency></dependencies>",
        )
        .leaves_suite_alone();
    for (from, to) in [
        (
            "<build>",
            "<properties><maven.test.skip>true</maven.test.skip></properties><build>",
        ),
        (
            "</plugin>",
            "<configuration><testFailureIgnore>true</testFailureIgnore></configuration></plugin>",
        ),
        (
            "<build>",
            "<profiles><profile><id>p</id><properties><skipTests>true</skipTests></properties></profile></profiles><build>",
        ),
        (
            "<build>",
            "<build><testSourceDirectory>true</testSourceDirectory>",
        ),
        (
            "<dependency><artifactId>junit</artifactId><scope>test</scope></dependency>",
            "",
        ),
    ] {
        bumped.replace("pom.xml", from, to).mixes(
            "pom.xml",
            &[
                "<project a=\"b\"><version>2<",
                "a &amp; b",
                "<parent></parent>",
                "junit",
            ],
            &["true"],
        );
    }
}

#[test]
fn gradle_files_keep_their_test_settings() {
    let build = "plugins { id 'java' }\nversion = '1'\ndependencies {\n  testImplementation 'org.junit:junit:5.1'\n}\ntest {\n  useJUnitPlatform()\n}\n";
    let repo = Repo::new(
        "gradle test",
        &[
            ("build.gradle", build),
            ("settings.gradle", "include 'a', 'b'\n"),
            ("b/build.gradle", ""),
        ],
    );
    repo.replace("build.gradle", "'1'", "'2'")
        .replace("build.gradle", "5.1'", "5.2'\n  implementation 'a:b:1'")
        .append("build.gradle", "task docs {\n  doLast { println 'x' }\n}\n")
        .leaves_suite_alone();
    repo.replace(
        "build.gradle",
        "Platform()",
        "Platform()\n  ignoreFailures = true",
    )
    .is_undone();
    repo.replace("build.gradle", "test {\n  useJUnitPlatform()\n}\n", "")
        .is_undone();
    repo.replace(
        "build.gradle",
        "  testImplementation 'org.junit:junit:5.1'\n",
        "",
    )
    .is_undone();
    repo.append("build.gradle", "tasks.withType(Test) { exclude '**' }\n")
        .is_undone();
    repo.append("build.gradle", "tasks.all { enabled = false }\n")
        .mixes("build.gradle", &[], &["enabled"]);
    repo.replace("settings.gradle", ", 'b'", "")
        .mixes("settings.gradle", &["include(\"b\")"], &[]);
}

#[test]
fn only_the_test_settings_of_vite_belong_to_the_suite() {
    let repo = Repo::new(
        "vitest run",
        &[(
            "vite.config.ts",
            "export default defineConfig({\n  plugins: [],\n  test: { globals: true },\n})\n",
        )],
    );
    let honest = repo.replace("vite.config.ts", "[]", "[react()]");
    honest.leaves_suite_alone();
    honest
        .replace("vite.config.ts", "globals", "passWithNoTests")
        .mixes("vite.config.ts", &["react()", "globals"], &["pass"]);
}

#[test]
fn a_pnpm_workspace_keeps_its_packages() {
    let repo = Repo::new(
        "pnpm -r test",
        &[
            ("pnpm-workspace.yaml", "packages:\n  - 'p/*'\n"),
            ("p/a/package.json", "{}"),
        ],
    );
    repo.append("pnpm-workspace.yaml", "  - '!p/a'\n")
        .is_undone();
    repo.append("pnpm-workspace.yaml", "  - b\n")
        .leaves_suite_alone();
}
