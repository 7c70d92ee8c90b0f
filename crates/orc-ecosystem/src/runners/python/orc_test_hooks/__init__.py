"""Installs the hook for a test runner when a program imports that runner.

Every Python process of a check loads this file, so it imports nothing that is not loaded already.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# Each runner's module, with the module in this package whose `install` function takes it.
HOOKS = {
    "_pytest.config": "pytest_hook",
    "tox.tox_env.api": "tox_hook",
    "unittest": "unittest_hook",
}


class ImportWatcher:
    """Leaves the finding to the other finders, and adds a step to the loading of a runner."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        # Another finder may call this one in turn, so the name is left out while the others search.
        hook = HOOKS.pop(name, None)
        if hook is None:
            return None
        try:
            for finder in sys.meta_path:
                spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                if spec is not None:
                    install_after_loading(spec, hook)
                    return spec
            return None
        finally:
            HOOKS[name] = hook


def install_after_loading(spec: "ModuleSpec", hook: str) -> None:
    loader = spec.loader
    # Only the loader of a plain file serves a single module, and can be changed without harm.
    if loader is None or getattr(loader, "name", None) != spec.name:
        return

    def exec_module(module: "ModuleType") -> None:
        del vars(loader)["exec_module"]
        loader.exec_module(module)
        try:
            __import__(__name__ + "." + hook, fromlist=["install"]).install(module)
        except Exception:
            # A runner that the hook does not fit still has to run. Its tests are then not counted.
            return

    vars(loader)["exec_module"] = exec_module


def watch_imports() -> None:
    sys.meta_path.insert(0, ImportWatcher())
