//! Python, with pytest and with pip, uv or Poetry.

use orc_model::patch_lint::{LeftoverKind, LeftoverRule};

use crate::ecosystem::CacheEntry::Folder;
use crate::ecosystem::{Commands, Ecosystem, PackageCache, RepoFiles};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    detect,
    dependency_files: &["pyproject.toml", "requirements*"],
    default_cache: &[".venv"],
    config_files: &["*setup.py"],
    script_files: &["setup.py"],
    tests: &["test_*"],
    generated: &["*.ambr", "*_pb2.py"],
    package_caches: &[
        PackageCache::in_xdg_cache(&["pip", "pip3", "python3"], &[Folder("pip")]),
        PackageCache::in_xdg_cache(&["uv"], &[Folder("uv")]),
        PackageCache::in_xdg_cache(
            &["poetry"],
            &[Folder("pypoetry/cache"), Folder("pypoetry/artifacts")],
        ),
    ],
    leftovers: &[
        LeftoverRule::Folders(LeftoverKind::InstalledPackages, &["site-packages"]),
        LeftoverRule::Folders(VIRTUAL_ENVIRONMENT, &[".venv", ".tox", ".nox"]),
        LeftoverRule::FolderWith(VIRTUAL_ENVIRONMENT, &["pyvenv.cfg"]),
        LeftoverRule::Folders(
            LeftoverKind::ToolOutput,
            &[
                "__pycache__",
                ".pytest_cache",
                ".mypy_cache",
                ".ruff_cache",
                ".hypothesis",
                ".ipynb_checkpoints",
                "*.egg-info",
                "htmlcov",
            ],
        ),
        LeftoverRule::Files(LeftoverKind::History, &[".python_history"]),
        LeftoverRule::Files(LeftoverKind::CompilerOutput, &["*.py[co]"]),
        LeftoverRule::Files(LeftoverKind::ToolOutput, &[".coverage"]),
    ],
    ..Ecosystem::EMPTY
};

const VIRTUAL_ENVIRONMENT: LeftoverKind = LeftoverKind::Other("a Python virtual environment");

fn detect(repo: &RepoFiles) -> Option<Commands> {
    if !uses_pytest(repo) {
        None
    } else if repo.has("uv.lock") {
        Some(Commands::check("uv run pytest").with_setup("uv sync --locked"))
    } else if repo.has("poetry.lock") || repo.mentions("pyproject.toml", "[tool.poetry") {
        Some(Commands::check("poetry run pytest").with_setup("poetry install"))
    } else {
        Some(Commands::check("python3 -m pytest"))
    }
}

fn uses_pytest(repo: &RepoFiles) -> bool {
    let manifests = [
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
        "requirements.txt",
        "requirements-dev.txt",
        "uv.lock",
    ];
    repo.has_any(&["pytest.ini", "conftest.py", "tests/conftest.py"])
        || manifests.iter().any(|path| repo.mentions(path, "pytest"))
}
