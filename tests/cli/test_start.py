"""A command loads only what it uses, and hurrying its exit loses nothing."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HEAVY = {"openai", "anthropic", "aiohttp", "httpx2", "genai_prices", "matplotlib", "textual"}
HEAVY |= {"torch", "transformers", "sklearn", "scipy.stats", "distributed", "loky"}
LOADED = """
import atexit, json, sys
atexit.register(lambda: print(json.dumps(list(sys.modules)), file=sys.stderr))
import llmpsrl
if sys.argv[1:]:
    from llmpsrl.cli import main
    main()
"""


def loaded_by(*words):
    code = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{LOADED}"
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(json.loads(done.stderr.splitlines()[-1]))


@pytest.mark.parametrize("words", [[], ["--help"], ["run", "--help"]], ids=str)
def test_the_import_and_help_load_no_library_that_does_the_work(words):
    assert not loaded_by(*words) & {*HEAVY, "numpy", "scipy", "jinja2"}


def test_a_run_on_the_mock_and_its_report_load_nothing_heavy():
    loaded = loaded_by("run", "lock", "--trials", "3")
    assert "llmpsrl.reports.render.terminal" in loaded
    assert not loaded & HEAVY


def test_a_file_that_a_users_code_leaves_open_is_written():
    Path("notes.py").write_text("file = open('notes.txt', 'w')\ndef note(text): file.write(text)\n")
    Path("mine.py").write_text(
        "from notes import note\n"
        "class Mine:\n"
        "    def act(self, state, actions):\n"
        "        note('acted')\n"
        "        return actions[0]\n"
    )
    loaded_by("run", "bernoulli", "-a", "python:mine.py:Mine", "--trials", "1", "--episodes", "1")
    assert Path("notes.txt").read_text() == "acted"
