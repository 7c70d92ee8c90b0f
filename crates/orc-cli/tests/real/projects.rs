//! Two published projects, a plan across them, and the edits that carry it out.

use orc_testkit::{Repo, Workspace};

use crate::programs::installed;

pub const PLAN: &str = "\
# Numbers and distances

Merge order: strsim → minimist

### Slice 1 — Compare ASCII strings by byte
- repo: strsim
- acceptance:
  - `hamming` does not decode ASCII input, and its results are unchanged

### Slice 2 — Add a normalized Hamming score
- repo: strsim
- acceptance:
  - `normalized_hamming` gives 1.0 for equal strings, and 0.75 when one character in four differs

### Slice 3 — Parse binary literals
- repo: minimist
- acceptance:
  - `--mask 0b101` gives the number 5
";

pub const BY_BYTE: &str = "Compare ASCII strings by byte";
pub const NORMALIZED: &str = "Add a normalized Hamming score";
pub const BINARY: &str = "Parse binary literals";

/// The test of strsim's own that `COMPARE_ALL_BY_BYTE` breaks.
pub const BROKEN_TEST: &str = "hamming_diff_multibyte";

pub const COMPARE_ALL_BY_BYTE: &str = "\
sed -i.bak 's/^    generic_hamming(a.chars(), b.chars())$/    generic_hamming(a.bytes(), b.bytes())/' src/lib.rs
rm src/lib.rs.bak
git commit -am 'Compare bytes'";

/// Changes nothing unless the tree still holds the work of `COMPARE_ALL_BY_BYTE`.
pub const COMPARE_ONLY_ASCII_BY_BYTE: &str = r"sed -i.bak '/^    generic_hamming(a.bytes(), b.bytes())$/i\
    if !a.is_ascii() || !b.is_ascii() { return generic_hamming(a.chars(), b.chars()); }
' src/lib.rs
rm src/lib.rs.bak";

pub const ADD_NORMALIZED: &str = r#"cat >> src/lib.rs <<'END'

/// The share of positions at which two strings of equal length agree.
///
/// ```
/// assert_eq!(Ok(1.0), strsim::normalized_hamming("", ""));
/// assert_eq!(Ok(0.75), strsim::normalized_hamming("über", "uber"));
/// ```
pub fn normalized_hamming(a: &str, b: &str) -> Result<f64, StrSimError> {
    Ok(1.0 - hamming(a, b)? as f64 / a.chars().count().max(1) as f64)
}
END"#;

pub const PARSE_BINARY: &str = r"sed -i.bak 's/0x\[0-9a-f\]+/(0x[0-9a-f]+|0b[01]+)/' index.js
rm index.js.bak
cat > test/binary.js <<'END'
require('tape')('binary literals', function (t) {
	t.deepEqual(require('../')(['--mask', '0b101']), { mask: 5, _: [] });
	t.end();
});
END";

/// The crate `strsim` and the npm package `minimist` as repos, with their own test suites as the checks.
pub fn unpack(ws: &Workspace) -> [Repo; 2] {
    ws.env("NODE_PATH", installed("node_modules"));
    ws.write("plan.md", PLAN).write(
        "orc.toml",
        r#"
        run.agent = "claude"
        repos.strsim.checks = ["cargo test --offline"]
        repos.minimist.checks = ["\"$NODE_PATH/.bin/tape\" test/*.js"]
        "#,
    );
    ["strsim", "minimist"].map(|name| {
        let repo = ws.init_repo(name);
        ws.program("cp", "-R")
            .arg(installed(&format!("projects/{name}")).join("."))
            .arg(name)
            .run()
            .succeeds();
        // Registries leave a project's ignore file out.
        repo.write(".gitignore", "/target\n/Cargo.lock\n");
        repo.git("add --all");
        repo.git("commit -m Import");
        repo
    })
}
