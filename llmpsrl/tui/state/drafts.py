"""A template being edited: its preview, and saving it without losing anyone's text."""

import asyncio
import os
import shutil
import threading
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from llmpsrl.core.errors import BadInput
from llmpsrl.core.files import read_text
from llmpsrl.core.text import printable
from llmpsrl.llm.model import Message
from llmpsrl.llm.prompts.templates import SUFFIXES, Prompts, read_template
from llmpsrl.runs.config.experiment import Experiment, PromptSet
from llmpsrl.runs.play.dry_run import play_on_mock

_TRACER = "\x01"
"""Put before a template, to find the calls that were rendered from it."""
_MOST_CHARACTERS = 200_000
_SAVING = threading.Lock()
"""A cancelled save goes on in its thread, so the next one may start before it ends."""


@dataclass
class TemplateDraft:
    name: str
    file: Path
    text: str
    clean: str
    """The text as it was opened or last saved."""
    on_disk: str | None
    """What the file held then, or None if there was no file."""
    ours: bool = False
    """The file holds what this editor wrote."""

    @classmethod
    def open(cls, name: str, folder: Path, default: str) -> "TemplateDraft":
        """Start from the user's file, if the folder has one."""
        file = _file_of(name, folder)
        on_disk = _read(file)
        text = printable(default if on_disk is None else read_template(file))
        if len(text) > _MOST_CHARACTERS:
            raise BadInput(f"{file} is over {_MOST_CHARACTERS:,} characters. Use another editor.")
        return cls(name, file, text, text, on_disk)

    @property
    def unsaved(self) -> bool:
        return self.text != self.clean

    def move_to(self, folder: Path) -> None:
        file = _file_of(self.name, folder)
        if file != self.file:
            self.file, self.on_disk, self.ours = file, None, False

    def would_replace_unseen_text(self) -> bool:
        return _read(self.file) not in (None, self.on_disk, self.text)

    def save(self) -> Path | None:
        """Return the backup, which is made if the file held text not written by this editor."""
        with _SAVING:
            return self._write()

    def _write(self) -> Path | None:
        text, held, copy = self.text, _read(self.file), None
        try:
            target = self.file.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            if held not in (None, text) and not (self.ours and held == self.on_disk):
                copies = (self.file.with_name(f"{self.file.name}.{n}.bak") for n in count(1))
                copy = next(path for path in copies if not os.path.lexists(path))
                shutil.copy2(target, copy)
            fresh = target.with_name(f".{target.name}.{os.getpid()}.new")
            fresh.write_text(text, encoding="utf-8")
            fresh.replace(target)
        except OSError as error:
            raise BadInput(
                f"Cannot write {self.file}: {error.strerror}. Choose another folder."
            ) from None
        self.clean, self.on_disk, self.ours = text, _read(self.file), True
        return copy


def _file_of(name: str, folder: Path) -> Path:
    """A template's file may have one of several names. An existing file keeps its name."""
    with suppress(BadInput):
        if found := Prompts({name: ""}).templates_in(folder).get(name):
            return found
    return folder / f"{name}{SUFFIXES[0]}"


def _read(file: Path) -> str | None:
    return read_text(file) if os.path.exists(file) else None  # noqa: PTH110 (it never raises)


def preview(experiment: Experiment, name: str, text: str) -> tuple[Message, ...]:
    """What a model would be sent in the second episode of a trial on the mock.

    For a template of macros, this is the last call. A faulty template raises `BadInput`.
    """
    file = f"{name.rpartition('/')[2]}.jinja"
    prompts: Prompts = experiment.prompts_of(experiment.entries[0]).replace(name, text, file)
    sources = {**prompts.sources, name: _TRACER + text}
    traced = PromptSet(name="draft", sources=sources, files=dict(prompts.files))
    brief = experiment.model_copy(update={"prompt_sets": (traced,), "episodes": 2})
    calls = [call.messages for call in asyncio.run(play_on_mock(brief, 0)).calls]
    found = [call for call in calls if any(_TRACER in message.text for message in call)]
    if not found and "{% macro" in text:
        found = calls
    shown = found[-1] if found else ()
    return tuple(Message(role, text.replace(_TRACER, "").strip()) for role, text in shown)
