"""Run the commands and the code of a Markdown page, small and with the mock behind every model.

Fenced blocks run in order, in one folder that starts with a copy of `examples/`:

- A block whose first line is a comment with only a file's name (`# task.toml`,
  `{# mine/sampler.jinja #}`) is saved under that name.
- Any other `python` block is executed. A page's blocks share their names.
- In an `sh`, `bash`, `shell`, `console` or unlabelled block, each line that starts with `llmpsrl `
  must end with status 0. If it cannot run here, because it has a placeholder such as `RUN`, names
  a run that does not exist or needs a terminal or an extra, only its options are checked.
- `<!-- not run -->` on the line above a block leaves it out. Other languages are ignored.
"""

import re
import runpy
import shlex
import shutil
import sys
import textwrap
from itertools import takewhile
from pathlib import Path

import pytest

from llmpsrl.agents.mock import Mock
from llmpsrl.llm.connections import Connections
from llmpsrl.runs.config import run_config
from llmpsrl.runs.play import backends

ROOT = Path(__file__).parent.parent
TRIALS, EPISODES = 2, 3

_BLOCK = re.compile(r"(?ms)^( *<!-- not run -->\n)? *```(\w*)[^\n]*\n(.*?)^ *```")
_FILE = re.compile(r"\{?# ([\w./-]+\.\w+)(?: #\})?\n")
_PLACEHOLDER = re.compile(r"^[A-Z]{1,12}(\.\w+)?$|^\[|^<|\.\.\.|…|\*|\$")
_SHELLS = ("sh", "bash", "shell", "console", "")
_READ_RUNS = ("resume", "report")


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
    """Gives how many blocks of code and commands ran."""
    text, names, ran = page.read_text(encoding="utf-8"), {"__name__": "__main__"}, 0
    for block in _BLOCK.finditer(text):
        skipped, language, body = block[1], block[2], textwrap.dedent(block[3])
        if skipped:
            continue
        if file := _FILE.match(body):
            Path(file[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file[1]).write_text(body, encoding="utf-8")
        elif language == "python":
            above = "\n" * text.count("\n", 0, block.start(3))
            exec(compile(above + body, page, "exec"), names)
            ran += 1
        elif language in _SHELLS:
            lines = (line.removeprefix("$ ") for line in body.replace("\\\n", " ").split("\n"))
            ran += sum(run_line(line, cli) for line in lines if line.startswith("llmpsrl "))
    return ran


def run_line(line, cli):
    """Whether the command ran."""
    words = shlex.split(line, comments=True)
    program, *words = takewhile(lambda word: word not in ("|", ">", "&&", ";"), words)
    if program == "python":
        runpy.run_path(words[0], run_name="__main__")
        return True
    if not words:
        return False
    if not _can_run(words):
        usage = cli(words[0], "--help")
        unknown = set(re.findall(r"--[\w-]+", " ".join(words))) - set(usage.out.split())
        assert usage.status == 0 and not unknown, f"{line}\n{usage.err}{unknown}"
        return False
    if words[0] == "resume":
        words = re.sub(r"(?<=--trials\0)\d+", str(TRIALS + 1), "\0".join(words)).split("\0")
    outcome = cli(*words)
    if "needs the extra" in outcome.err:
        return False
    if outcome.status:
        pytest.fail(f"{line}\n{outcome.err}")
    return True


def _can_run(words):
    if words[0] == "view" or any(map(_PLACEHOLDER.search, words)):
        return False
    runs = takewhile(lambda word: not word.startswith("-"), words[1:])
    return words[0] not in _READ_RUNS or all(Path(run).exists() for run in runs)
