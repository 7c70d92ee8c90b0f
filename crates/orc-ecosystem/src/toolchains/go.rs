//! What Go needs.

use super::toolchain::{Format, SettingsFile, Toolchain};

/// The settings that name the user's own folders.
const LOCAL_KEYS: &[&str] = &[
    "GOBIN",
    "GOCACHE",
    "GOCACHEPROG",
    "GOMODCACHE",
    "GOPATH",
    "GOTMPDIR",
];

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    variables: &[
        "GO111MODULE",
        "GOAMD64",
        "GOARCH",
        "GOARM",
        "GOARM64",
        "GODEBUG",
        "GOEXPERIMENT",
        "GOFLAGS",
        "GOGC",
        "GOINSECURE",
        "GOMAXPROCS",
        "GOMEMLIMIT",
        "GONOPROXY",
        "GONOSUMDB",
        "GOOS",
        "GOPRIVATE",
        "GOPROXY",
        "GOSUMDB",
        "GOTOOLCHAIN",
        "GOTRACEBACK",
        "GOVCS",
        "CGO_*",
        "GOENV_VERSION",
    ],
    path_variables: &["GOROOT", "GOENV_ROOT"],
    withheld_variables: &["GOBIN", "GOCACHEPROG", "GOTMPDIR"],
    moved_by: &[("GOENV", ".config/go/env")],
    redirected: &[
        ("GOPATH", "go"),
        ("GOMODCACHE", "go/pkg/mod"),
        ("GOCACHE", ".cache/go-build"),
    ],
    installed: &["sdk/go*", ".goenv", ".gvm", "go/bin/*"],
    caches: &["go/pkg/mod", "go/pkg/sumdb", ".cache/go-build"],
    disposable: &[".config/go/telemetry", ".cache/go-build/trim.txt"],
    settings: &[
        SettingsFile::new(".config/go/env", Format::Ini).without(LOCAL_KEYS),
        SettingsFile::new("Library/Application Support/go/env", Format::Ini).without(LOCAL_KEYS),
    ],
    ..Toolchain::EMPTY
};
