"""Runs the README's commands, one after another, as a reader would in one terminal."""

import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

PATIENCE_SECONDS = 900

_BLOCK = re.compile(r"(<!-- needs AWS -->\s*)?^```console\n(.*?)^```", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)", re.MULTILINE)
_MAY_FIND_SOMETHING = re.compile(r"\bretether (audit|check-plan|reconcile)\b")


def local_commands(readme, made_by_ci):
    """Those of the console blocks, less what needs AWS and the targets that CI makes anyway."""
    blocks = (block for needs_aws, block in _BLOCK.findall(readme) if not needs_aws)
    return [
        command
        for block in blocks
        for command in _COMMAND.findall(block)
        if not (command.startswith("make ") and _words(command) <= {"make", *made_by_ci})
    ]


def _words(command):
    return set(command.partition("#")[0].split())


class Terminal(ExitStack):
    """Keeps the folder and the variables from one command to the next."""

    def __init__(self, folder, environ, scratch):
        super().__init__()
        self._folder = folder
        self._environ = environ
        self._state = scratch / "environ"

    def run(self, command):
        if command.startswith("retether sandbox"):
            self._start_sandbox(command.partition("#")[0].rstrip("& "))
            return
        ran = subprocess.run(
            [
                "bash",
                "-o",
                "pipefail",
                "-c",
                f'{command}\ncode=$?; env -0 >"$0"; exit $code',
                self._state,
            ],
            cwd=self._folder,
            env=self._environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        fine = (0, 1) if _MAY_FIND_SOMETHING.search(command) else (0,)
        assert ran.returncode in fine, f"$ {command}\n{ran.stdout}{ran.stderr}"
        self._environ = dict(
            pair.split("=", 1) for pair in self._state.read_text().split("\0")[:-1]
        )
        self._folder = Path(self._environ["PWD"])

    def _start_sandbox(self, command):
        process = subprocess.Popen(
            ["bash", "-c", f"exec {command}"],
            cwd=self._folder,
            env=self._environ,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.enter_context(process)
        self.callback(process.terminate)
        assert process.stdout.readline().startswith("ready"), f"$ {command}"
        exported = {}
        while "AWS_DEFAULT_REGION" not in exported:  # the last that it prints
            name, value = process.stdout.readline().removeprefix("export ").strip().split("=", 1)
            exported[name] = value
        self._environ = self._environ | exported
