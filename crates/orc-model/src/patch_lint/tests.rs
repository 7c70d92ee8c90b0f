use super::*;

const POOL: &str = "/home/ann/.local/state/orc/pool";

fn leftover_rules() -> LeftoverRules {
    LeftoverRules::new(&[
        LeftoverRule::Folders(
            LeftoverKind::InstalledPackages,
            &["node_modules", "site-packages"],
        ),
        LeftoverRule::FolderWith(LeftoverKind::ToolOutput, &["pyvenv.cfg"]),
        LeftoverRule::AllowedInVendor("Cargo.toml.orig"),
    ])
}

fn findings_in(path: &str, kind: FileKind, content: &[u8]) -> Vec<Finding> {
    let surroundings = Surroundings {
        pool: POOL,
        repo_folder: "app",
        needs: &["api".into()],
        leftovers: &leftover_rules(),
    };
    find(
        &File {
            path,
            kind,
            size: content.len() as u64,
            content,
        },
        &surroundings,
    )
}

fn findings(path: &str, content: &str) -> Vec<Finding> {
    findings_in(path, FileKind::Regular, content.as_bytes())
}

fn reasons(path: &str, content: &str) -> Vec<String> {
    findings(path, content)
        .iter()
        .map(Finding::describe)
        .collect()
}

fn base_with(paths: &[&str]) -> Base {
    Base::new(
        paths
            .iter()
            .map(|path| TrackedFile {
                path: path.to_string(),
                size: 1,
            })
            .collect(),
        &leftover_rules(),
    )
}

/// Made from pieces, like the key below, so that this file holds no secret.
fn token(prefix: &str, length: usize) -> String {
    prefix
        .chars()
        .chain("7Q2M5ZK4".chars().cycle().take(length))
        .collect()
}

fn private_key(label: &str, line_end: &str) -> String {
    let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} {label}-----"));
    [begin, token("MII", 61), token("", 64), end].join(line_end)
}

#[test]
fn a_conflict_is_found_at_its_line_whether_whole_or_half_resolved() {
    for conflict in [
        "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> topic\n",
        "<<<<<<< HEAD\r\nours\r\n||||||| base\r\n=======\r\n>>>>>>> topic\r\n",
        "<<<<<<<\n=======\n>>>>>>>",
        "<<<<<<<<<< one side\n==========\n>>>>>>>>>> the other\n",
        "<<<<<<< Updated upstream\nours\n",
        ">>>>>>> 1a2b3c4 (Add the form)\n",
    ] {
        let expected = Finding {
            path: "a.rs".into(),
            line: Some(2),
            fault: Fault::ConflictMarker,
        };
        assert_eq!(
            findings("a.rs", &format!("first\n{conflict}")),
            [expected],
            "{conflict}"
        );
    }
}

#[test]
fn underlines_banners_and_quotes_are_no_conflict() {
    for text in [
        "Install\n=======\n\n=======\nLicense\n=======\n",
        "Section\n<<<<<<<\n\nAnother\n>>>>>>>\n",
        ">>>>>>> I wrote this seven replies ago\n",
        "<<<<<<<<<<<<<<<< start\n>>>>>>>>>>>>>>>> end\n",
        "let marker = \"<<<<<<< HEAD\";\n+<<<<<<< HEAD\n",
    ] {
        assert_eq!(findings("README.rst", text), [], "{text}");
    }
}

#[test]
fn a_token_is_named_by_its_kind_and_never_quoted() {
    for (prefix, length, kind) in [
        ("AKIA", 16, "an AWS access key"),
        ("ghp_", 36, "a GitHub token"),
        ("github_pat_", 82, "a GitHub token"),
        ("glpat-", 20, "a GitLab token"),
        ("xoxb-", 50, "a Slack token"),
        ("sk-ant-api03-", 95, "an Anthropic API key"),
        ("sk-", 48, "an OpenAI API key"),
        ("AIza", 35, "a Google API key"),
    ] {
        let line = format!("key = \"{}\"\n", token(prefix, length));
        assert_eq!(
            reasons("settings.py", &line),
            [format!("`settings.py` holds {kind}")]
        );
        assert!(!format!("{:?}", findings("settings.py", &line)).contains("7Q2M"));
        assert_eq!(redact(&line), "key = \"[redacted]\"\n");
    }
}

#[test]
fn examples_and_lookalikes_are_no_tokens() {
    for text in [
        format!("{}EXAMPLE", token("AKIA", 9)),
        format!("ghp_{}", "x".repeat(36)),
        format!("{}{}", token("", 9), token("AKIA", 16)),
        token("AKIA", 40),
        token("task-", 48),
        "xoxb-put-the-token-of-the-bot-here".into(),
        "ghp_[A-Za-z0-9]{36}".into(),
    ] {
        assert_eq!(findings("README.md", &text), [], "{text}");
    }
}

#[test]
fn a_private_key_is_found_in_a_file_or_a_string_but_its_header_alone_is_not() {
    for label in [
        "PRIVATE KEY",
        "RSA PRIVATE KEY",
        "OPENSSH PRIVATE KEY",
        "PGP PRIVATE KEY BLOCK",
    ] {
        for line_end in [
            "\n",
            "\r\n",
            "\\n",
            "\\n\" +\n  \"",
            "\nProc-Type: 4,ENCRYPTED\n\n",
        ] {
            let key = private_key(label, line_end);
            assert_eq!(
                reasons("deploy", &key),
                ["`deploy` holds a private key"],
                "{key}"
            );
            assert!(!redact(&key).contains("7Q2M"));
        }
    }
    let header = format!("-----BEGIN {}-----", "PRIVATE KEY");
    for text in [
        private_key("PUBLIC KEY", "\n"),
        format!("if text.starts_with(\"{header}\") {{"),
        format!("{header}\n{}...\n", token("MII", 20)),
        header,
    ] {
        assert_eq!(findings("README.md", &text), [], "{text}");
    }
}

#[test]
fn two_keys_that_begin_alike_are_told_apart() {
    let old = private_key("OPENSSH PRIVATE KEY", "\n");
    let new = old.replace("\n7Q2M", "\n8R3N");
    assert_eq!(
        without_earlier(findings("key", &new), findings("key", &old)).len(),
        1
    );
}

#[test]
fn an_env_file_is_a_fault_unless_it_is_a_template_or_shared_settings() {
    for path in [".env", "web/.env.local", ".env.production"] {
        assert_eq!(findings(path, "PORT=80\n").len(), 1, "{path}");
    }
    for path in [".env.test", "ci.env"] {
        assert_eq!(findings(path, "PORT=80\nAPI_KEY=\n"), [], "{path}");
        assert_eq!(findings(path, "DB_PASSWORD=hunter2\n").len(), 1, "{path}");
    }
    for path in [
        ".env.example",
        ".env.local.sample",
        "example.env",
        ".env.d.ts",
        "env.rs",
        ".envrc",
    ] {
        assert_eq!(findings(path, "DB_PASSWORD=change-me\n"), [], "{path}");
    }
}

#[test]
fn leftovers_are_known_by_name_or_content() {
    for path in [
        "a.rs.orig",
        "src/a.rej",
        "src/.a.rs.swp",
        "a.rs~",
        "nohup.out",
        "a_BACKUP_4711.rs",
        "web/.DS_Store",
    ] {
        assert_eq!(findings(path, "text").len(), 1, "{path}");
    }
    for path in [
        "core",
        "src/core.rs",
        "origin.rs",
        "notes.log",
        "vendor/serde/Cargo.toml.orig",
        "docs/venv.md",
    ] {
        assert_eq!(findings(path, "text"), [], "{path}");
    }
    let elf = |kind: u8| [b"\x7fELF".as_slice(), &[0; 12], &[kind, 0]].concat();
    assert_eq!(
        findings_in("crash", FileKind::Regular, &elf(4))[0].describe(),
        "`crash` is a core dump"
    );
    assert_eq!(
        findings_in("server", FileKind::Regular, &elf(2))[0].describe(),
        "`server` is compiler output"
    );
    assert_eq!(
        findings_in("testdata/server", FileKind::Regular, &elf(2)),
        []
    );
}

#[test]
fn a_folder_is_named_once_for_all_that_is_in_it() {
    let paths = [
        "web/node_modules/a/.env",
        "web/node_modules/b/x.js",
        "env/pyvenv.cfg",
        "env/lib/site-packages/a.py",
    ];
    let found = condense(
        paths
            .iter()
            .flat_map(|path| findings(path, "text"))
            .collect(),
    );
    assert_eq!(
        Vec::from_iter(found.iter().map(|finding| &finding.path)),
        ["web/node_modules", "env"]
    );
}

#[test]
fn a_symlink_has_to_lead_to_what_every_clone_has() {
    let mut base = base_with(&[]);
    base.paths_after = vec!["docs/index.md".into(), "submodule".into()];
    let is_fault = |target: &str| {
        findings_in("web/link", FileKind::Symlink, target.as_bytes())
            .iter()
            .any(|finding| !base.excuses(finding))
    };
    for target in [
        "/etc/hosts",
        "../../app/docs",
        "../../.orc/tmp",
        "../build/out",
        "../.git/config",
    ] {
        assert!(is_fault(target), "{target}");
    }
    for target in [
        "../docs",
        "./../docs/index.md",
        "../submodule/file",
        "../../api/proto",
        "..",
        "/dev/null",
    ] {
        assert!(!is_fault(target), "{target}");
    }
}

#[test]
fn a_path_into_any_pool_is_found() {
    for path in [
        format!("{POOL}/app/client-1/app"),
        "/srv/node/app/work-12/app/bin".into(),
    ] {
        assert_eq!(
            findings("run.sh", &format!("exec {path}"))[0].fault,
            Fault::PoolPath
        );
    }
    assert_eq!(findings("run.sh", "cd /usr/src/app/work-1/data"), []);
}

#[test]
fn a_gitlink_needs_its_entry() {
    let mut base = base_with(&[]);
    base.gitmodules = "[submodule \"a\"]\n\tpath = lib/a\n".into();
    assert!(base.excuses(&findings_in("lib/a", FileKind::Gitlink, b"")[0]));
    assert!(!base.excuses(&findings_in("lib/b", FileKind::Gitlink, b"")[0]));
}

#[test]
fn only_what_a_change_adds_counts() {
    let (conflict, old_token) = ("<<<<<<< a\n=======\n>>>>>>> b\n", token("ghp_", 36));
    let earlier = || findings("a", &format!("{conflict}{old_token}"));
    assert_eq!(
        without_earlier(
            findings("b", &format!("{old_token}\nmore\n{conflict}")),
            earlier()
        ),
        []
    );
    let added = without_earlier(
        findings("a", &format!("{conflict}{conflict}{}", token("gho_", 36))),
        earlier(),
    );
    assert_eq!(added.len(), 2);
}

#[test]
fn a_kind_of_file_that_the_repo_tracks_is_excused() {
    let mut base = base_with(&["tests/a.rej", "tests/one/node_modules/a.js", "api/.env"]);
    base.files_with_private_keys = vec!["tests/certs/old.key".into()];
    let is_excused = |path: &str, content: &str| base.excuses(&findings(path, content)[0]);
    assert!(is_excused("tests/b.rej", "") && !is_excused("tests/b.orig", ""));
    assert!(is_excused("tests/two/node_modules/a.js", "") && !is_excused("node_modules/a.js", ""));
    assert!(is_excused("web/.env", "PORT=80") && !is_excused("web/.env", "API_KEY=abc"));
    let key = &private_key("PRIVATE KEY", "\n");
    assert!(is_excused("tests/certs/new.key", key) && !is_excused("deploy/new.key", key));
}
