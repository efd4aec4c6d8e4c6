"""Run the commands and the code of a Markdown page, small and with the mock behind every model.

Fenced blocks run in order, in one folder that starts with a copy of `examples/`:

- A block whose first line is a comment with only a file's name (`# task.toml`,
  `{# mine/sampler.jinja #}`) is saved under that name.
- Any other `python` block is executed. A page's blocks share their names.
- In an `sh`, `bash`, `shell`, `console` or unlabelled block, each line that starts with `llmpsrl `
  must end with status 0. If it has a placeholder such as `RUN` or needs a terminal, only its
  options are checked. If it needs a missing extra, it must stop with the message that says so.
- Below `<!-- not run -->`, only the options of a block's commands are checked.
- Other languages are ignored.
"""

import re
import runpy
import shlex
import shutil
import sys
import textwrap
from collections import Counter
from itertools import takewhile
from pathlib import Path

import pytest

from llmpsrl.llm.connections import Connections
from llmpsrl.llm.mock import Mock
from llmpsrl.runs.config import run_config
from llmpsrl.runs.play import backends

ROOT = Path(__file__).parent.parent
TRIALS, EPISODES = 2, 3

_BLOCK = re.compile(r"(?ms)^( *<!-- not run -->\n)? *```(\w*)[^\n]*\n(.*?)^ *```")
_FILE = re.compile(r"\{?# ([\w./-]+\.\w+)(?: #\})?\n")
_PLACEHOLDER = re.compile(r"^[A-Z]{1,12}(\.\w+)?$|^\[|^<|\.\.\.|…|\*|\$")
_SHELLS = ("sh", "bash", "shell", "console", "")


def set_stage(monkeypatch):
    """Copies the examples here, shrinks every run, and answers for every provider with the mock."""
    shutil.copytree(ROOT / "examples", "examples")
    validate = run_config.validate

    def shrunk(model, *arguments):
        made = validate(model, *arguments)
        episodes = min(made.episodes or EPISODES, EPISODES)
        small = {"trials": min(made.trials, TRIALS), "episodes": episodes, "workers": 1}
        return made.model_copy(update=small)

    monkeypatch.setattr(run_config, "validate", shrunk)
    monkeypatch.setattr(backends, "check_ready", lambda spec: None)
    monkeypatch.setattr(Connections, "model", lambda self, spec: Mock())
    monkeypatch.setattr(sys, "path", [str(Path.cwd()), *sys.path])


def run_page(page, cli):
    """Counts the blocks of code and the commands that "ran", were "checked" or need an "extra"."""
    text, names, ran = page.read_text(encoding="utf-8"), {"__name__": "__main__"}, Counter()
    for block in _BLOCK.finditer(text):
        skipped, language, body = block[1], block[2], textwrap.dedent(block[3])
        if skipped and language not in _SHELLS:
            continue
        if file := _FILE.match(body):
            Path(file[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file[1]).write_text(body, encoding="utf-8")
        elif language == "python":
            above = "\n" * text.count("\n", 0, block.start(3))
            exec(compile(above + body, page, "exec"), names)
            ran["ran"] += 1
        elif language in _SHELLS:
            lines = (line.removeprefix("$ ") for line in body.replace("\\\n", " ").split("\n"))
            commands = (line for line in lines if line.startswith("llmpsrl "))
            ran.update(run_line(line, cli, check_only=bool(skipped)) for line in commands)
    return ran


def run_line(line, cli, *, check_only=False):
    words = shlex.split(line, comments=True)
    program, *words = takewhile(lambda word: word not in ("|", ">", "&&", ";"), words)
    if program == "python":
        runpy.run_path(words[0], run_name="__main__")
        return "ran"
    if not words:
        return "checked"
    if check_only or words[0] == "view" or any(map(_PLACEHOLDER.search, words)):
        usage = cli(words[0], "--help")
        unknown = set(re.findall(r"--[\w-]+", " ".join(words))) - set(usage.out.split())
        assert usage.status == 0 and not unknown, f"{line}\n{usage.err}{unknown}"
        return "checked"
    if words[0] == "resume":
        words = re.sub(r"(?<=--trials\0)\d+", str(TRIALS + 1), "\0".join(words)).split("\0")
    outcome = cli(*words)
    if "needs the extra" in outcome.err:
        return "extra"
    if outcome.status:
        pytest.fail(f"{line}\n{outcome.err}")
    return "ran"
