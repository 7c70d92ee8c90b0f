"""Writes the events of one run of a test runner for orc."""

from __future__ import annotations

import os
from json import dumps, load

FOLDER = os.path.dirname(os.path.dirname(__file__))
TOP = os.path.realpath(os.environ.get("ORC_TEST_TOP", "."))
MAX_OUTPUT = 8000


class Run:
    """One run. While it lasts, the environment is as it would be without orc, so a nested runner is not counted."""

    def __init__(self, results: str) -> None:
        self.keeps_going = bool(os.environ.get("ORC_TEST_KEEP_GOING"))
        self.only = read_selected_tests()
        self.pid = os.getpid()
        self.path = os.path.join(results, f"python-{self.pid}-{os.urandom(4).hex()}.jsonl")
        # Tests may replace `open` or the whole file system, so the file is opened before they run.
        self.file = open(self.path, "ab", buffering=0)
        self.write({"event": "begin"})
        self.hidden = hide_variables()

    def write(self, event: dict[str, str | None]) -> None:
        # A lone surrogate would make the line invalid JSON for orc.
        line = (dumps(event, ensure_ascii=False) + "\n").encode("utf-8", "replace")
        try:
            self.file.write(line)
        except (OSError, ValueError):
            # A test has closed the file, or the disk is full. The run then reads as cut short.
            return

    def is_in_this_process(self) -> bool:
        """Tells the runner from a copy of it that a test has forked."""
        return get_pid() == self.pid

    def add_test(self, name: str, file: str | None, status: str, output: str = "") -> None:
        if len(output) > MAX_OUTPUT:
            output = output[: MAX_OUTPUT // 2] + output[-MAX_OUTPUT // 2 :]
        if self.is_in_this_process():
            self.write({"event": "test", "name": name, "file": file, "status": status, "output": output})

    def close(self, *, is_complete: bool) -> None:
        if not self.is_in_this_process():
            return
        if is_complete:
            self.write({"event": "end"})
        try:
            self.file.close()
        except OSError:
            pass
        os.environ.update(self.hidden)

    def discard(self) -> None:
        """Ends a run that was never meant to run tests, such as one that prints help."""
        self.close(is_complete=False)
        try:
            os.unlink(self.path)
        except OSError:
            return


# Tests may replace `os.getpid`.
get_pid = os.getpid


def begin() -> Run | None:
    """Returns None inside another run, or where the results cannot be written."""
    results = os.environ.get("ORC_TEST_RESULTS")
    if not results:
        return None
    try:
        return Run(results)
    except (OSError, ValueError):
        return None


def read_selected_tests() -> list[str] | None:
    path = os.environ.get("ORC_TEST_ONLY")
    if not path:
        return None
    with open(path, encoding="utf-8") as file:
        return [test["name"] for test in load(file)]


def hide_variables() -> dict[str, str]:
    """Takes orc's part out of the environment, and returns the values to restore."""
    hidden = {"ORC_TEST_RESULTS": os.environ.pop("ORC_TEST_RESULTS")}
    remove_pytest_option()
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if FOLDER in entries:
        hidden["PYTHONPATH"] = os.environ.pop("PYTHONPATH")
        others = [entry for entry in entries if entry != FOLDER]
        if others:
            os.environ["PYTHONPATH"] = os.pathsep.join(others)
    return hidden


def remove_pytest_option() -> None:
    """Removes the option that makes pytest write a report, which is meant for a run that has no hooks."""
    option = os.environ.get("ORC_TEST_PYTEST_OPTION")
    if option and option in os.environ.get("PYTEST_ADDOPTS", ""):
        others = os.environ.pop("PYTEST_ADDOPTS").replace(option, "").strip()
        if others:
            os.environ["PYTEST_ADDOPTS"] = others


def from_top(path: str) -> str | None:
    """Returns an absolute path as one from the top of the tree, or None if it lies outside."""
    for top in (TOP, os.environ.get("ORC_TEST_TOP", TOP)):
        if path.startswith(top + os.sep):
            return path[len(top) + 1 :]
    return None
