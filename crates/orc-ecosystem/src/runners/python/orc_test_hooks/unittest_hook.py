"""Reports the tests that `unittest.main` or a `TextTestRunner` runs, which includes those of Django.

Many programs import `unittest` and run no test, so nothing else is loaded until a run begins.
"""

from __future__ import annotations

import os
import sys
from functools import wraps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .events import Run

# Each method of a result that receives an outcome, with the status that the outcome stands for.
OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def install(unittest: Any) -> None:
    create_tests = unittest.TestProgram.createTests

    # The run begins this early because loading the tests imports the code under test.
    @wraps(create_tests)
    def create_tests_in_run(program: Any, *args: Any, **kwargs: Any) -> Any:
        recorder = begin(unittest)
        if recorder is None:
            return create_tests(program, *args, **kwargs)
        try:
            created = create_tests(program, *args, **kwargs)
        except Exception as error:
            recorder.run.add_test("loading the tests", None, "failed", repr(error))
            recorder.run.close(is_complete=True)
            raise
        program.orc_recorder = recorder
        return created

    unittest.TestProgram.createTests = create_tests_in_run
    unittest.TestProgram.runTests = recorded(unittest, unittest.TestProgram.runTests)
    unittest.TextTestRunner.run = recorded(unittest, unittest.TextTestRunner.run)


def begin(unittest: Any) -> Recorder | None:
    if not os.environ.get("ORC_TEST_RESULTS"):
        return None
    from . import events

    run = events.begin()
    return None if run is None else Recorder(unittest, run)


def recorded(unittest: Any, method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def run_and_record(owner: Any, *args: Any, **kwargs: Any) -> Any:
        recorder = vars(owner).pop("orc_recorder", None) or begin(unittest)
        if recorder is None:
            return method(owner, *args, **kwargs)
        recorder.wait_for_suite()
        try:
            return method(owner, *args, **kwargs)
        finally:
            recorder.close()

    return run_and_record


class Recorder:
    """Follows the result object of the outermost suite, so the results that tests make for themselves do not count."""

    def __init__(self, unittest: Any, run: Run) -> None:
        self.run = run
        self.suite_class = unittest.BaseTestSuite
        self.call_suite = self.suite_class.__call__
        self.result: Any = None
        self.has_suite_returned = False
        self.has_failure = False
        self.test: Any = None
        self.status = ""
        self.output = ""

    def wait_for_suite(self) -> None:
        def call_outermost_suite(suite: Any, result: Any, *args: Any, **kwargs: Any) -> Any:
            self.suite_class.__call__ = self.call_suite
            self.follow(result)
            wanted = set(self.run.only or ())
            # A name that matches no test may be that of a fixture or a file, which only the whole suite reaches.
            if wanted and wanted <= names_in(suite):
                keep_wanted_tests(suite, wanted)
            returned = suite(result, *args, **kwargs)
            self.has_suite_returned = True
            return returned

        self.suite_class.__call__ = call_outermost_suite

    def close(self) -> None:
        self.suite_class.__call__ = self.call_suite
        if self.result is None:
            self.run.discard()
            return
        is_stopped = getattr(self.result, "shouldStop", False) and not self.has_failure
        self.run.close(is_complete=self.has_suite_returned and not is_stopped)

    def follow(self, result: Any) -> None:
        self.result = result
        if self.run.keeps_going:
            result.failfast = False
        for name in ("startTest", "stopTest", "addSubTest", *OUTCOMES):
            if hasattr(result, name):
                setattr(result, name, self.noting(name, getattr(result, name)))

    def noting(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def note_and_call(*args: Any, **kwargs: Any) -> Any:
            try:
                self.note(name, *args)
            except Exception:
                # An unusual test or result object must not break the run. Its test is then not counted.
                pass
            return method(*args, **kwargs)

        return note_and_call

    def note(self, method: str, test: Any, *details: Any) -> None:
        if method == "startTest":
            self.test, self.status, self.output = test, "", ""
        elif method == "stopTest":
            if self.test is not None:
                # A test has no outcome of its own if some of its subtests were skipped.
                self.run.add_test(*locate(test), self.status or "skipped", self.output)
            self.test = None
        elif method == "addSubTest":
            subtest, error = details
            if error is not None:
                self.add_outcome(test, "failed", f"{subtest}\n{self.describe(error, test)}")
            elif not self.status:
                self.status = "passed"
        elif OUTCOMES[method] == "failed":
            output = self.describe(details[0], test) if details else "It was expected to fail, but it passed."
            self.add_outcome(test, "failed", output)
        elif type(test).__name__ != "_SubTest":
            self.add_outcome(test, OUTCOMES[method], "")

    def add_outcome(self, test: Any, status: str, output: str) -> None:
        self.has_failure = self.has_failure or status == "failed"
        if self.test is None:
            # This is the outcome of a fixture, such as `setUpClass`.
            self.run.add_test(*locate(test), status, output)
        elif self.status != "failed" or status == "failed":
            self.status = status
            self.output += output

    def describe(self, error: Any, test: Any) -> str:
        try:
            return str(self.result._exc_info_to_string(error, test))
        except Exception:
            return repr(error[1])


def locate(test: Any) -> tuple[str, str | None]:
    """Returns the name and the file of a test. A module that cannot be loaded is named after its file."""
    name = test.id()
    module = type(test).__module__
    if module == "unittest.loader":
        name = test._testMethodName
        for folder in sys.path:
            path = os.path.abspath(os.path.join(folder, *name.split(".")) + ".py")
            if os.path.isfile(path):
                return path, path
        return name, None
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None:
        return name, None
    if module == "__main__":
        name = name.replace(module, os.path.splitext(os.path.basename(file))[0], 1)
    return name, os.path.abspath(file)


def names_in(suite: Any) -> set[str]:
    if hasattr(suite, "_tests"):
        return {name for test in suite._tests for name in names_in(test)}
    return {locate(suite)[0]} if hasattr(suite, "id") else set()


def keep_wanted_tests(suite: Any, wanted: set[str]) -> None:
    if hasattr(suite, "_tests"):
        suite._tests = [test for test in suite._tests if names_in(test) & wanted]
        for test in suite._tests:
            keep_wanted_tests(test, wanted)
