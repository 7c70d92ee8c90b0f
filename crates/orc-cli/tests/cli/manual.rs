//! The manual: its first steps work, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use orc_testkit::Workspace;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

/// The reader's own configuration, with a script that does what the page asks of an agent.
const STAND_IN: &str = r#"
[run]
agent = "stand-in"

[agents.stand-in]
command = '''
set -e
cat >/dev/null
case "$ORC_ROLE/$ORC_TASK_TITLE" in
planner/*)
    printf '### Slice 1: Take a name\n- repo: greeter\n\n' >"$ORC_OUTPUT"
    printf '### Slice 2: Pass the name\n- repo: app\n- depends_on: 1\n' >>"$ORC_OUTPUT" ;;
*/Take*) echo 'echo "Hello, ${1:-world}"' >greet.sh ;;
*/Pass*) echo 'sh ../greeter/greet.sh "$@"' >app.sh ;;
*) echo 'Run sh app.sh NAME.' >README.md ;;
esac
printf '===RESULT===\n{"status":"ok"}\n'
'''
"#;

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap()
}

fn events(page: &Path) -> Vec<Event<'static>> {
    let text = fs::read_to_string(page).unwrap();
    Parser::new_ext(&text, Options::ENABLE_TABLES)
        .map(Event::into_static)
        .collect()
}

/// The page's `sh` blocks, as one script.
fn script(page: &Path) -> String {
    let (mut script, mut inside) = (String::new(), false);
    for event in events(page) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                inside = &*language == "sh"
            }
            Event::End(TagEnd::CodeBlock) => inside = false,
            Event::Text(text) if inside => script.push_str(&text),
            _ => {}
        }
    }
    script
}

/// The anchors of the page's headings, as GitHub makes them.
fn anchors(page: &Path) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in events(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                let mut plain = heading.to_lowercase().replace(' ', "-");
                plain.retain(|c| c.is_alphanumeric() || c == '-' || c == '_');
                let (mut anchor, mut repeats) = (plain.clone(), 0);
                while anchors.contains(&anchor) {
                    repeats += 1;
                    anchor = format!("{plain}-{repeats}");
                }
                anchors.push(anchor);
            }
            _ => {}
        }
    }
    anchors
}

fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            pages.extend(pages_in(&path));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    pages
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() {
        page.to_owned()
    } else {
        page.parent().unwrap().join(file)
    };
    target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor))
}

#[test]
fn the_commands_of_getting_started_land_a_flow_and_a_task() {
    let ws = Workspace::empty();
    let personal = ws.home().join(".config/orc");
    fs::create_dir_all(&personal).unwrap();
    fs::write(personal.join("config.toml"), STAND_IN).unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_orc")).parent().unwrap();
    // rustup's proxies find no toolchain from a scratch home.
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    let inherited = std::env::var("PATH").unwrap();
    ws.env(
        "PATH",
        format!("{}:{}:{inherited}", programs.display(), toolchain.display()),
    );

    let page = project().join("docs/getting-started.md");
    let output = ws
        .program("sh", "-exc")
        .arg(script(&page))
        .run()
        .succeeds()
        .says("feat/name is verified. Next, one of:");

    // The agent and the time are those of this machine.
    let text = fs::read_to_string(&page).unwrap();
    let shown = &text[text.find("Wrote orc.toml").unwrap()..];
    let lines = shown.lines().take_while(|line| *line != "```");
    for line in lines.filter(|line| !line.starts_with("Agent: ")) {
        for part in line.split(" in 1 s") {
            assert!(output.stdout.contains(part), "{part}\n{}", output.stdout);
        }
    }

    let (greeter, app) = (ws.repo_at("hello/greeter"), ws.repo_at("hello/app"));
    assert_eq!(greeter.subjects("main"), ["Take a name", "Start"]);
    assert_eq!(
        app.subjects("main"),
        ["Add a README.md", "Pass the name", "Start"]
    );
    assert_eq!(app.branches(), ["main"]);
    ws.program("sh", "app.sh Ada")
        .dir("hello/app")
        .run()
        .succeeds()
        .says("Hello, Ada");
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let mut pages = pages_in(&project().join("docs"));
    for name in ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"] {
        pages.push(project().join(name));
    }
    let mut broken = Vec::new();
    for page in &pages {
        for event in events(page) {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
                && !dest_url.contains("://")
                && !resolves(page, &dest_url)
            {
                broken.push(format!("{}: {dest_url}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}
