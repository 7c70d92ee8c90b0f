//! What .NET and NuGet need.

use super::toolchain::{Format, SettingsFile, Toolchain};

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    variables: &[
        "DOTNET_*",
        "NUGET_XMLDOC_MODE",
        "MSBUILDDISABLENODEREUSE",
        "UseSharedCompilation",
        "UseRazorBuildServer",
    ],
    path_variables: &["DOTNET_ROOT"],
    withheld_variables: &["DOTNET_CLI_HOME"],
    credential_variables: &[
        "NuGetPackageSourceCredentials_*",
        "VSS_NUGET_EXTERNAL_FEED_ENDPOINTS",
    ],
    redirected: &[("NUGET_PACKAGES", ".nuget/packages")],
    installed: &[
        ".dotnet/dotnet",
        ".dotnet/host",
        ".dotnet/packs",
        ".dotnet/sdk",
        ".dotnet/sdk-manifests",
        ".dotnet/shared",
        ".dotnet/tools",
    ],
    caches: &[".nuget/packages"],
    private: &[".dotnet"],
    settings: &[SettingsFile::new(".nuget/NuGet/NuGet.Config", Format::Xml)],
    repo_files: &[
        ("NuGet.Config", Format::Xml),
        ("NuGet.config", Format::Xml),
        ("nuget.config", Format::Xml),
    ],
    ..Toolchain::EMPTY
};
