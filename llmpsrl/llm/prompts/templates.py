"""A set of Jinja templates: the shipped ones, with any of them replaced by a user's."""

import hashlib
import json
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import jinja2

from llmpsrl.core.errors import BadInput, suggest
from llmpsrl.core.files import FAMILY_FOLDERS, SHIPPED_PROMPTS, read_text
from llmpsrl.llm.model import Message
from llmpsrl.llm.prompts.checks import JINJA, check_template, declared
from llmpsrl.llm.question import Template

SUFFIXES = (".jinja", ".j2", ".jinja2", ".txt", ".md")
DEFAULT_METHOD = "llm-psrl"
"""The method of a template that lies directly in a user's folder."""

_CACHE_POINT = "\0cache point\0"


class TemplateFault(BadInput):
    """A template loads, and fails when it is rendered."""


@dataclass(frozen=True)
class Prompts:
    sources: Mapping[str, str]
    """Each template's text, by a name such as `llm-psrl/sampler`."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Where the sources that are not shipped came from."""

    @staticmethod
    @cache
    def shipped() -> "Prompts":
        files = {
            f"{file.parent.name}/{file.stem}": file for file in SHIPPED_PROMPTS.glob("*/*.jinja")
        }
        files |= {f"families/{file.parent.name}": file for file in FAMILY_FOLDERS.glob("*/*.jinja")}
        return Prompts({name: read_template(files[name]) for name in sorted(files)})

    def replace(self, name: str, source: str, file: str) -> "Prompts":
        """This set with one template replaced or added. A faulty one raises `BadInput`."""
        check_template(source, Prompts.shipped().sources.get(name), file)
        return Prompts({**self.sources, name: source}, {**self.files, name: file})

    def with_added(self, files: Mapping[str, Path]) -> "Prompts":
        """This set with the templates that a user's class brings, by name."""
        prompts = self
        for name, file in files.items():
            source = read_template(file)
            if name in Prompts.shipped().sources or prompts.sources.get(name, source) != source:
                raise BadInput(f"Another template is called {name}. Rename {file.parent}.")
            prompts = prompts.replace(name, source, str(file))
        return prompts

    def overridden(self, folder: Path) -> "Prompts":
        prompts = self
        for name, file in self.templates_in(folder).items():
            prompts = prompts.replace(name, read_template(file), str(file.resolve()))
        return prompts

    def templates_in(self, folder: Path) -> dict[str, Path]:
        """The templates in a user's folder, by name. One that fits no name here is an error."""
        return _find_templates(folder, {*Prompts.shipped().sources, *self.sources})

    def only(self, names: Iterable[str]) -> "Prompts":
        sources = {name: self.sources[name] for name in sorted(names)}
        return Prompts(sources, {name: self.files[name] for name in sources if name in self.files})

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(sorted(self.sources.items())).encode()).hexdigest()[:12]

    def messages(self, prompt: Template | str, schema: str) -> tuple[Message, ...]:
        """A system message and a user message.

        The first has the text above a template's `{{ cache_point }}`, and then the schema.
        """
        stable, rest = "", prompt if isinstance(prompt, str) else ""
        if isinstance(prompt, Template):
            text = self.render(prompt.name, {**prompt.variables, "cache_point": _CACHE_POINT})
            stable, _, rest = text.partition(_CACHE_POINT)
            if not rest.strip():
                stable, rest = "", stable
            rest = rest.replace(_CACHE_POINT, "").strip()
        reply_format = self.macro("shared/replies", "reply_format")(schema)
        # A lone surrogate, as in the name of a file, can be neither sent nor stored.
        stable, rest = (part.encode(errors="replace").decode() for part in (stable, rest))
        system = f"{stable.strip()}\n\n{reply_format}".strip()
        return Message("system", system), Message("user", rest)

    def asks_reason(self, prompt: Template | str) -> bool | None:
        """What a template says in `{# reason: yes #}` or `{# reason: no #}`, if it says so."""
        return None if isinstance(prompt, str) else _asks_reason(self.sources[prompt.name])

    def render(self, name: str, values: Mapping[str, Any]) -> str:
        return self._guarded(name, _compile(self.sources[name]).render, values)

    def macro(self, name: str, macro: str) -> Callable[..., str]:
        template = _compile(self.sources[name])
        return lambda *args: self._guarded(name, lambda: getattr(template.module, macro)(*args))

    def _guarded(self, name: str, render: Callable[..., object], *args: object) -> str:
        try:
            return str(render(*args)).strip()
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == "<template>"]
            place = self.files.get(name, f"{name}.jinja") + "".join(lines[-1:])
            raise TemplateFault(f"{place}: {str(error).rstrip('.')}.") from error


def _find_templates(folder: Path, known: set[str]) -> dict[str, Path]:
    if not folder.is_dir():
        raise BadInput(f"There is no folder of prompts at {folder}.")
    found: dict[str, Path] = {}
    # Other kinds of file come last: beside a template they are backups, and alone a misspelling.
    files = sorted([*folder.glob("*"), *folder.glob("*/*")])
    for file in sorted(files, key=lambda file: file.suffix.lower() not in SUFFIXES):
        parts = file.relative_to(folder).parts
        if file.is_dir() or any(part.startswith(".") for part in parts):
            continue
        method = parts[0] if len(parts) == 2 else DEFAULT_METHOD
        name = f"{method}/{file.name.partition('.')[0]}".lower()
        if file.suffix.lower() not in SUFFIXES:
            if name in known and name not in found:
                raise BadInput(f"{file} would be ignored. Make its name end in .jinja.")
        elif name in found:
            raise BadInput(f"{found[name]} and {file} are the same template. Keep one.")
        elif name in known:
            found[name] = file
        elif file.stem.lower() not in ("readme", "notes"):
            raise BadInput(
                f"{file} is not a template that llmpsrl uses. {suggest(name, sorted(known))}"
            )
    if not found:
        raise BadInput(f"{folder} holds no template, such as {DEFAULT_METHOD}/sampler.jinja.")
    return found


def read_template(file: Path) -> str:
    """Read a template without trailing spaces, which are invisible and change how tags render."""
    return "\n".join(line.rstrip() for line in read_text(file).strip().split("\n")) + "\n"


@lru_cache(maxsize=256)
def _asks_reason(source: str) -> bool | None:
    said = declared(source, "reason")
    return said == ["yes"] if said else None


@lru_cache(maxsize=256)
def _compile(source: str) -> jinja2.Template:
    return JINJA.from_string(source)
