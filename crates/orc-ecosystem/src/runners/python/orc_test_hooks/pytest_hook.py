"""Adds a plugin to pytest that reports each test under its node id, with the path from the top of the tree."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import pluggy

from . import events

if TYPE_CHECKING:
    from collections.abc import Generator

    import pytest

hook = pluggy.HookimplMarker("pytest")
NO_TESTS_COLLECTED = 5
# With one of these options, pytest only prints something.
LISTING_OPTIONS = ("collectonly", "showfixtures", "show_fixtures_per_test", "setuponly", "setupplan", "cacheshow")


def install(config_module: Any) -> None:
    get_config = config_module.get_config

    def get_config_with_plugin(*args: Any, **kwargs: Any) -> Any:
        config = get_config(*args, **kwargs)
        if os.environ.get("ORC_TEST_RESULTS"):
            events.remove_pytest_option()
            config.pluginmanager.register(Reporter(), "orc")
        return config

    config_module.get_config = get_config_with_plugin


class Reporter:
    """The plugin. Under xdist it runs only in the controller, which gets the reports of all the workers."""

    def __init__(self) -> None:
        self.run: events.Run | None = None
        self.root = ""
        self.has_session = False
        self.has_failure = False
        self.has_deselected = False
        self.is_interrupted = False
        # The status and the output so far of each test that is running.
        self.running: dict[str, tuple[str, str]] = {}

    def locate(self, node_id: str) -> tuple[str, str | None]:
        """Returns the name and the file of a test."""
        path, separator, rest = node_id.partition("::")
        file = events.from_top(os.path.normpath(os.path.join(self.root, path)))
        return (file or path or ".") + separator + rest, file

    def report(self, node_id: str, status: str, output: str) -> None:
        self.has_failure = self.has_failure or status == "failed"
        if self.run is not None:
            self.run.add_test(*self.locate(node_id), status, output)

    # The run begins this early because a `conftest.py` may import the code under test.
    @hook(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        self.root = str(getattr(early_config, "rootpath", None) or early_config.rootdir)
        self.run = events.begin()
        outcome = yield
        if outcome.excinfo is None:
            early_config.add_cleanup(self.close)
            return
        error = outcome.excinfo[1]
        if type(error).__name__ == "ConftestImportFailure":
            self.report(str(error.path), "failed", str(error))
        self.has_session = True
        self.is_interrupted = not isinstance(error, Exception)
        self.close()

    def close(self) -> None:
        run, self.run = self.run, None
        if run is None:
            return
        if self.has_session:
            run.close(is_complete=not self.is_interrupted)
        else:
            run.discard()

    @hook(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        if self.run is None:
            return
        if self.run.keeps_going:
            config.option.maxfail = 0
            config.option.continue_on_collection_errors = True
        coverage: Any = config.pluginmanager.get_plugin("_cov")
        if self.run.only is not None and hasattr(coverage, "options"):
            # A few tests cannot reach the coverage that the project demands of all.
            coverage.options.cov_fail_under = 0

    @hook(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.has_session = not any(getattr(session.config.option, name, None) for name in LISTING_OPTIONS)

    @hook(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        if self.run is None or self.run.only is None:
            return
        # orc may have shortened a test's parameters, so each selected test runs with all of them.
        wanted = {name.partition("[")[0] for name in self.run.only}
        kept, dropped = [], []
        for item in items:
            name, file = self.locate(item.nodeid)
            if name.partition("[")[0] in wanted or file in wanted:
                kept.append(item)
            else:
                dropped.append(item)
        if dropped:
            self.has_deselected = True
            items[:] = kept
            config.hook.pytest_deselected(items=dropped)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.report(report.nodeid, "failed", describe(report))
        elif report.skipped:
            self.report(report.nodeid, "skipped", "")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        status, output = self.running.pop(report.nodeid, ("", ""))
        if str(report.outcome) == "rerun":
            return
        if report.failed:
            status, output = "failed", output + describe(report)
        elif status != "failed":
            if report.skipped or hasattr(report, "wasxfail"):
                status = "skipped"
            elif report.when == "call":
                status = "passed"
        # The last report is that of the teardown, or that of a worker's crash.
        if report.when in ("setup", "call"):
            self.running[report.nodeid] = (status, output)
        elif status:
            self.report(report.nodeid, status, output)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest also comes here when it stops because of a failure, and then the run is complete.
        if not (self.has_failure and excinfo.typename == "Interrupted"):
            self.is_interrupted = True

    def pytest_internalerror(self) -> None:
        self.is_interrupted = True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for node_id, (status, output) in self.running.items():
            if status:
                self.report(node_id, status, output)
        # The selected tests may belong to a later run of the same check, which has to be reached.
        if self.has_deselected and session.exitstatus == NO_TESTS_COLLECTED:
            session.exitstatus = 0


def describe(report: pytest.TestReport | pytest.CollectReport) -> str:
    text = str(report.longrepr) + "\n"
    for title, content in report.sections:
        text += f"--- {title} ---\n{content}\n"
    return text
