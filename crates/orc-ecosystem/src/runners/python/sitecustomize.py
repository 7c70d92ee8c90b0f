"""Loads orc's hooks for test runners, and then the `sitecustomize` module that this one hides.

Every Python on the machine may run this file, so its syntax is valid in Python 2 as well.
"""

import os
import sys

_folder = os.path.dirname(__file__)
if sys.version_info >= (3, 7) and os.environ.get("ORC_TEST_RESULTS"):
    import orc_test_hooks

    orc_test_hooks.watch_imports()

sys.path[:] = [_entry for _entry in sys.path if _entry != _folder]
_this_module = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if "sitecustomize" not in str(_error):
        raise
finally:
    # The import system expects to find a module of this name once the file has run.
    sys.modules.setdefault("sitecustomize", _this_module)
