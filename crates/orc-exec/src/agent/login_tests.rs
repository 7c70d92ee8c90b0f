//! Logins with dummy tokens, against an issuer on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::thread::{self, JoinHandle};

use jiff::Timestamp;
use orc_model::error::Result;
use orc_sys::files;
use orc_sys::process::Program;
use serde_json::{Value, json};

use super::EarlierState::{Discard, Keep};
use super::Home;
use super::tests::{Machine, agent};

const USERS: &str = "home/.claude/.credentials.json";
const WORKERS: &str = "private/claude/.credentials.json";

const EXPIRED: i64 = 1000;
/// A time in the year 2286.
const VALID: i64 = 10_000_000_000_000;

fn claude_login(number: u8, expires: i64) -> Value {
    json!({"claudeAiOauth": {
        "accessToken": format!("a{number}"),
        "refreshToken": format!("r{number}"),
        "expiresAt": expires,
    }})
}

fn signed_in(expires: i64) -> (Machine, Home) {
    let machine = Machine::new();
    machine.write(USERS, claude_login(1, expires));
    let home = machine.seed(&agent("claude"), Discard);
    (machine, home)
}

/// Starts a server that answers one request. Returns its URL, and a handle that gives the request.
fn server(status: u16) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let request = thread::spawn(move || {
        let mut client = BufReader::new(listener.accept().unwrap().0);
        let mut request = String::new();
        while !request.ends_with("\r\n\r\n") {
            assert_ne!(client.read_line(&mut request).unwrap(), 0);
        }
        let length = request
            .lines()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = client.by_ref().take(length.unwrap_or(0));
        body.read_to_string(&mut request).unwrap();
        let tokens = json!({"access_token": "a2", "refresh_token": "r2", "expires_in": 28800});
        let answer = format!("HTTP/1.1 {status} Done\r\nConnection: close\r\n\r\n{tokens}");
        client.get_mut().write_all(answer.as_bytes()).unwrap();
        request
    });
    (url, request)
}

fn keep_fresh(machine: &Machine, home: &mut Home, issuer: Option<&str>) -> Result<()> {
    let login = home.login.as_mut().unwrap();
    login.keep_fresh(&machine.host(&[]), issuer)
}

#[test]
fn orc_redeems_the_refresh_token_and_the_worker_gets_only_the_access_token() {
    let codex = json!({
        "tokens": {"access_token": "a1", "refresh_token": "r1", "account_id": "me"},
        "last_refresh": "2020-01-01T00:00:00Z",
    });
    let opencode =
        json!({"openai": {"type": "oauth", "access": "a1", "refresh": "r1", "expires": 1}});
    for (name, users, workers, login) in [
        ("claude", USERS, WORKERS, claude_login(1, EXPIRED)),
        (
            "codex",
            "home/.codex/auth.json",
            "private/codex/auth.json",
            codex,
        ),
        (
            "opencode",
            "home/.local/share/opencode/auth.json",
            "private/data/opencode/auth.json",
            opencode,
        ),
    ] {
        let machine = Machine::new();
        machine.write(users, &login);
        let has = |file, token: &str| machine.json(file).to_string().contains(token);
        let mut home = machine.seed(&agent(name), Discard);
        assert!(has(workers, "a1") && !has(workers, "r1"), "{name}");

        let (url, request) = server(200);
        keep_fresh(&machine, &mut home, Some(&url)).unwrap();

        assert!(request.join().unwrap().contains("r1"));
        assert!(has(users, "a2") && has(users, "r2"), "{name}");
        assert!(has(workers, "a2") && !has(workers, "r2"), "{name}");
        let mode = machine.path(users).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
        assert_eq!(
            files::children(machine.path(users).parent().unwrap()).len(),
            1
        );
        // The issuer is gone, so a second request would fail.
        let mut later = machine.seed(&agent(name), Discard);
        keep_fresh(&machine, &mut later, Some(&url)).unwrap();
    }
}

#[test]
fn workers_that_find_the_token_expired_together_redeem_it_once() {
    let (machine, first) = signed_in(EXPIRED);
    let second = machine.seed(&agent("claude"), Keep);
    let (url, request) = server(200);
    thread::scope(|scope| {
        for mut home in [first, second] {
            let (machine, url) = (&machine, &url);
            scope.spawn(move || keep_fresh(machine, &mut home, Some(url)).unwrap());
        }
    });
    request.join().unwrap();
    let login = &machine.json(USERS)["claudeAiOauth"];
    assert_eq!(login["refreshToken"], "r2");
    assert!(login["expiresAt"].as_i64().unwrap() > Timestamp::now().as_millisecond());
}

#[test]
fn a_refused_refresh_changes_nothing_and_is_not_repeated_at_once() {
    let (machine, mut home) = signed_in(EXPIRED);
    let (url, request) = server(400);
    let error = keep_fresh(&machine, &mut home, Some(&url)).unwrap_err();
    request.join().unwrap();
    assert!(error.message.contains("answered 400"), "{error}");
    assert_eq!(machine.json(USERS), claude_login(1, EXPIRED));
    keep_fresh(&machine, &mut home, Some(&url)).unwrap();
}

#[test]
fn a_refresh_goes_through_the_users_proxy() {
    let (machine, mut home) = signed_in(EXPIRED);
    let (proxy, request) = server(403);
    let host = machine.host(&[("HTTPS_PROXY", &proxy)]);
    let login = home.login.as_mut().unwrap();
    assert!(
        login
            .keep_fresh(&host, Some("https://127.0.0.2:1/token"))
            .is_err()
    );
    assert!(request.join().unwrap().starts_with("CONNECT 127.0.0.2:1 "));
}

#[test]
fn no_token_of_a_workers_reaches_the_user_or_a_later_run() {
    for earlier in [Keep, Discard] {
        let (machine, mut home) = signed_in(VALID);
        assert!(!home.login.as_ref().unwrap().worker_has_other_tokens());
        machine.write(WORKERS, claude_login(9, VALID + 1));
        keep_fresh(&machine, &mut home, None).unwrap();
        assert!(home.login.as_ref().unwrap().worker_has_other_tokens());

        machine.seed(&agent("claude"), earlier);
        assert_eq!(machine.json(USERS), claude_login(1, VALID));
        assert_eq!(machine.json(WORKERS)["claudeAiOauth"]["accessToken"], "a1");
    }
}

#[test]
fn gemini_refreshes_its_own_copy() {
    let login = |access| json!({"access_token": access, "refresh_token": "r", "expiry_date": 1});
    let users = "home/.gemini/oauth_creds.json";
    let workers = "private/gemini/.gemini/oauth_creds.json";
    let machine = Machine::new();
    machine.write(users, login("a1"));
    let mut home = machine.seed(&agent("gemini"), Discard);
    assert_eq!(machine.json(workers), login("a1"));
    machine.write(workers, login("a2"));
    keep_fresh(&machine, &mut home, None).unwrap();
    assert_eq!(
        [machine.json(users), machine.json(workers)],
        [login("a1"), login("a2")]
    );
    assert!(!home.login.unwrap().worker_has_other_tokens());
}

#[test]
fn the_users_own_refresh_reaches_the_worker_and_signing_out_lasts() {
    let (machine, mut home) = signed_in(VALID);
    machine.write(USERS, claude_login(2, EXPIRED));
    keep_fresh(&machine, &mut home, None).unwrap();
    assert_eq!(machine.json(WORKERS)["claudeAiOauth"]["accessToken"], "a2");

    files::remove(&machine.path(USERS)).unwrap();
    keep_fresh(&machine, &mut home, Some("http://127.0.0.1:1")).unwrap();
    assert!(!machine.path(USERS).exists());
}

#[test]
fn no_link_or_fifo_is_read_or_written_through() {
    let other = "other/.credentials.json";
    for (link, target) in [(WORKERS, other), ("private/claude", "other")] {
        let (machine, mut home) = signed_in(VALID);
        machine.write(other, claude_login(9, VALID));
        files::remove(&machine.path(link)).unwrap();
        symlink(machine.path(target), machine.path(link)).unwrap();
        assert!(!home.login.as_ref().unwrap().worker_has_other_tokens());
        machine.write(USERS, claude_login(2, VALID));
        keep_fresh(&machine, &mut home, None).unwrap();
        machine.seed(&agent("claude"), Keep);
        assert_eq!(machine.json(other), claude_login(9, VALID));
    }
    let (machine, home) = signed_in(VALID);
    files::remove(&machine.path(WORKERS)).unwrap();
    nix::unistd::mkfifo(&machine.path(WORKERS), nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert!(!home.login.unwrap().worker_has_other_tokens());
}

/// Stands in for macOS's `security`. It keeps each item in hexadecimal, in a file that is named
/// after the account and the service.
const SECURITY: &str = r#"
if test "$1" = -i; then read -r line; eval "set -- $line"; fi
case $1 in
find-generic-password) cat "$HOME/$3 $5" ;;
add-generic-password) echo "$8" > "$HOME/$4 $6" ;;
esac
"#;

#[test]
fn a_login_in_the_keychain_is_copied_and_refreshed_there() {
    for (folder, service) in [
        ("", "Claude Code-credentials"),
        ("/nonexistent/claude", "Claude Code-credentials-043a93a2"),
    ] {
        let machine = Machine::new();
        let item = format!("home/me {service}");
        machine.write(&item, claude_login(1, EXPIRED));
        // Another thread's child could hold a new executable open, so a shell writes it.
        let security = machine.path("security");
        let mut install = Program::new(["/bin/sh", "-c"], "/", &Default::default());
        let script = r#"printf '#!/bin/sh%s' "$1" > "$0" && /bin/chmod +x "$0""#;
        install
            .argv
            .extend([script.into(), security.clone().into(), SECURITY.into()]);
        install.output(Default::default()).unwrap();
        let variables = [
            ("USER", "me"),
            ("PATH", "/usr/bin:/bin"),
            ("CLAUDE_CONFIG_DIR", folder),
        ];
        let host = machine.host(&variables);
        let private = machine.path("private");
        let mut home = Home::with_keychain(&agent("claude"), &host, &private, Some(security));
        let mut program = Program::new(["claude"], "/", &host.env);
        home.seed(Discard, &mut program).unwrap();
        assert_eq!(machine.json(WORKERS)["claudeAiOauth"]["accessToken"], "a1");
        if !folder.is_empty() {
            continue;
        }

        let (url, request) = server(200);
        keep_fresh(&machine, &mut home, Some(&url)).unwrap();
        request.join().unwrap();

        let stored = fs::read_to_string(machine.path(&item)).unwrap();
        let stored: Value = serde_json::from_slice(&hex::decode(stored.trim()).unwrap()).unwrap();
        assert_eq!(stored["claudeAiOauth"]["refreshToken"], "r2");
        assert_eq!(machine.json(WORKERS)["claudeAiOauth"]["accessToken"], "a2");
        assert!(!machine.path(USERS).exists());
    }
}
