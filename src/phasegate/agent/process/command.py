"""Makes the supervisor's job from a task: what to run, and in which environment."""

import os
import shutil
import sys
from collections.abc import Mapping
from typing import Any

from phasegate.agent.process.folder import TaskFolder
from phasegate.agent.workspace import Workspace
from phasegate.protocol import IMPACT_FILES, Task

INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ")


def job_for(
    task: Task, workspace: Workspace, folder: TaskFolder, secrets: Mapping[str, str], beats: bool
) -> dict[str, Any]:
    command = task["command"]
    env = {
        "PATH": os.defpath,
        **{name: os.environ[name] for name in INHERITED if name in os.environ},
        **command["params"],
        **task["outputs"],
        **command["env"],
        **secrets,
        "PHASEGATE_WORKSPACE": str(workspace.path),
        "PHASEGATE_TMP": str(workspace.tmp),
        "PHASEGATE_OUTPUT": str(folder.output),
    }
    if task["impactId"]:
        env |= {variable: str(workspace.impact(task["impactId"]) / name) for name, variable in IMPACT_FILES.items()}
    if impact := task["impact"]:
        # The analysis is the agent's own code, so the pipeline's Python settings don't apply to it.
        env = {name: value for name, value in env.items() if not name.startswith("PYTHON")}
        env |= {name: value for name, value in os.environ.items() if name == "PYTHONPATH"}
        arguments = [impact["repo"], impact["base"], impact["head"], str(workspace.impact(task["id"]))]
        argv = [sys.executable, "-P", "-m", "phasegate.agent.impact_step", *arguments]
    else:
        argv = [shutil.which("bash") or "/bin/sh", "-e", "-c", "--", command["run"] or ""]
    return {
        "argv": argv,
        "cwd": str(workspace.path),
        "env": env,
        "secrets": list(secrets.values()),
        "timeoutSeconds": command["timeoutSeconds"],
        "graceSeconds": task["graceSeconds"],
        "silenceSeconds": task["heartbeatSeconds"] if beats else None,
    }
