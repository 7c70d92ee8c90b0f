"""Has tox 4 pass orc's variables and hooks on to its environments, which otherwise get only what the project lists."""

from __future__ import annotations

import os
from typing import Any

from .events import FOLDER


def install(api: Any) -> None:
    get_variables = api.ToxEnv.environment_variables.fget

    def get_variables_with_hooks(environment: Any) -> dict[str, str]:
        variables: dict[str, str] = get_variables(environment)
        for name, value in os.environ.items():
            if name.startswith("ORC_TEST_"):
                variables[name] = value
        path = variables.get("PYTHONPATH")
        if not path:
            variables["PYTHONPATH"] = FOLDER
        elif FOLDER not in path.split(os.pathsep):
            variables["PYTHONPATH"] = FOLDER + os.pathsep + path
        return variables

    if os.environ.get("ORC_TEST_RESULTS"):
        api.ToxEnv.environment_variables = property(get_variables_with_hooks)
