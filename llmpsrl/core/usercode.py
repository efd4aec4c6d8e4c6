"""The one door for users' Python: name it, load it, call it, and blame the right line."""

import importlib.util
import inspect
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any

from llmpsrl.core.errors import BadInput, LlmpsrlError, Stopped, suggest

_NOT_USERS = (
    str(Path(__file__).parent.parent),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib")),
    "<frozen",
)
_passed: dict[str, object] = {}
_modules: dict[tuple[Path, int], ModuleType] = {}
_importing: ContextVar[Path | None] = ContextVar("importing", default=None)


def name_object(thing: object) -> str:
    """A `file.py:Name` reference to an object that was passed in, which `load` gives back."""
    if known := [reference for reference, other in _passed.items() if other is thing]:
        return known[0]
    named = thing if hasattr(thing, "__name__") else type(thing)
    module = sys.modules.get(named.__module__)
    source = getattr(module, "__file__", None)
    name = str(getattr(named, "__name__", "")).strip("<>")
    reference = f"{Path(source).resolve() if source else named.__module__}:{name}"
    # Objects that a fresh process could not find by that name must not take each other's place.
    if getattr(module, name, None) is not thing:
        reference += f"__{len(_passed) + 1}"
    _passed[reference] = thing
    return reference


def anchor(reference: str, folder: Path) -> str:
    """The same reference with an absolute path, so that it holds from any working directory."""
    file, _, name = reference.rpartition(":")
    if not file:
        raise BadInput(f"'{reference}' does not name Python code. Write it as file.py:Name.")
    return f"{(folder / Path(file).expanduser()).resolve()}:{name}" if ".py" in file else reference


def load(reference: str) -> Any:
    if reference in _passed:
        return _passed[reference]
    file, _, name = reference.rpartition(":")
    if re.search(r"__\d+$", name):
        raise BadInput(
            f"{reference.rpartition('__')[0]} was an object in another Python process. "
            "Define it at the top level of a file so that runs can load it again."
        )
    module = _import(Path(file)) if file.endswith(".py") else sys.modules.get(file)
    if not hasattr(module, name):
        public = [key for key in dir(module) if not key.startswith("_")]
        raise BadInput(f"{file} defines no '{name}'. {suggest(name, public)}")
    return getattr(module, name)


def refuse_while_importing() -> None:
    """Loading a user's class must not start, and pay for, the run that their script makes."""
    if file := _importing.get():
        raise BadInput(
            f"{file} starts a run when it is imported. "
            'Put that call under `if __name__ == "__main__":`.'
        )


async def call(function: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    """Call sync or async user code. An exception in it stops the run, resumably."""
    try:
        result = function(*args, **kwargs)
        return await result if inspect.isawaitable(result) else result
    except LlmpsrlError:
        raise
    except (Exception, SystemExit) as error:
        raise Stopped(f"{_blame(error)} Mend the code, then resume.") from error


def wanted(function: Callable[..., Any], offered: Mapping[str, object]) -> dict[str, object]:
    """The offered values that `function` names as its parameters."""
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return dict(offered)
    for parameter in parameters:
        if parameter.name not in offered and parameter.default is parameter.empty:
            owner = getattr(function, "__qualname__", "Your function")
            hint = suggest(parameter.name, offered)
            raise BadInput(f"{owner} takes '{parameter.name}', which is not offered. {hint}")
    return {p.name: offered[p.name] for p in parameters if p.name in offered}


def _import(path: Path) -> ModuleType:
    if not path.is_file():
        raise BadInput(f"There is no file {path}.")
    version = (path, path.stat().st_mtime_ns)
    if version not in _modules:
        spec = importlib.util.spec_from_file_location(f"llmpsrl_user_{len(_modules)}", path)
        assert spec is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        token = _importing.set(path)
        try:
            # Compiled afresh: cached bytecode misses an edit made within the same second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except LlmpsrlError:
            raise
        except (Exception, SystemExit) as error:
            raise BadInput(_blame(error)) from error
        finally:
            _importing.reset(token)
        _modules[version] = module
    return _modules[version]


def _blame(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}: {error.msg}."
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_NOT_USERS)]
    place = f"{own[-1].filename}, line {own[-1].lineno}" if own else "Your code"
    return f"{place}: {type(error).__name__}: {str(error).rstrip('.')}."
