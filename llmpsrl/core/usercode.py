"""Name, load and call users' Python, and report its errors with their file and line.

A reference is `file.py:Name`, or `module:Name` for what is installed.
"""

import asyncio
import importlib
import importlib.util
import inspect
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from pathlib import Path
from types import ModuleType
from typing import Any

from llmpsrl.core.errors import BadInput, CodeError, LlmpsrlError, NoAnswer, suggest
from llmpsrl.core.files import expanded
from llmpsrl.core.keys import without_keys
from llmpsrl.core.text import shorten

_LIBRARIES = (Path(__file__).parent.parent, *map(sysconfig.get_path, ("stdlib", "purelib")))
_NOT_USERS = (*(f"{folder}{os.sep}" for folder in _LIBRARIES), "<frozen")
_COMMA = "%2C"  # A plain one would end the reference in `agent,option=value`.

_user_modules: dict[str, ModuleType] = {}
"""The modules, as the user imported them, that define objects that were passed in."""
_nameless: dict[str, object] = {}
"""Objects that were passed in and that no name leads to, such as lambdas."""
_modules: dict[tuple[Path, int], ModuleType] = {}
_importing: ContextVar[str | None] = ContextVar("importing", default=None)


def name_object(thing: object) -> str:
    """A reference to an object that was passed in, which `load` gives back."""
    named = thing if hasattr(thing, "__name__") else type(thing)
    name = re.sub(r"\W", "", str(getattr(named, "__name__", "")))
    module = sys.modules.get(named.__module__)
    source = getattr(module, "__file__", None)
    origin = _escaped(Path(source)) if source else named.__module__
    if module and getattr(module, name, None) is thing:
        if module not in _modules.values():
            _user_modules[origin] = module
        return f"{origin}:{name}"
    known = (reference for reference, other in _nameless.items() if other is thing)
    reference = next(known, f"{origin}:{name}__{len(_nameless) + 1}")
    _nameless[reference] = thing
    return reference


def anchor(reference: str, folder: Path) -> str:
    """The same reference with an absolute path, so that it holds from any working directory."""
    origin, name = _split(reference)
    if not origin.endswith(".py"):
        return reference
    return f"{_escaped(folder / expanded(origin))}:{name}"


def without_paths(text: str) -> str:
    """An agent or a model with only the names of users' code, which are the same everywhere."""
    return re.sub(r"python:[^,]*:(\w+?)(__\d+)?(?=,|$)", r"\1", text)


def load(reference: str) -> Any:
    if reference in _nameless:
        return _nameless[reference]
    origin, name = _split(reference)
    if re.search(r"__\d+$", name):
        raise BadInput(
            f"{reference.rpartition('__')[0]} was an object in another Python process. "
            "Define it at the top level of a file so that runs can load it again."
        )
    module = _module(origin)
    if not hasattr(module, name):
        public = [key for key, value in vars(module).items() if callable(value)]
        raise BadInput(f"{origin} defines no '{name}'. {suggest(name, public)}")
    return getattr(module, name)


def module_of(reference: str) -> ModuleType | None:
    """The module in which a reference is looked up. None for an object that has no name there."""
    return None if reference in _nameless else _module(_split(reference)[0])


def is_users(file: str) -> bool:
    """Whether a file is neither this package's, nor Python's, nor an installed library's."""
    return not file.startswith(_NOT_USERS)


def load_class(reference: str, *methods: str) -> Any:
    loaded = load(reference)
    for method in methods:
        if not (inspect.isclass(loaded) and callable(getattr(loaded, method, None))):
            raise BadInput(f"{reference} must be a class with a method `{method}`.")
    return loaded


def refuse_while_importing() -> None:
    """Refuse to start a run, and pay for it, as a side effect of importing a user's script."""
    if file := _importing.get():
        raise BadInput(
            f"{file} starts a run when it is imported. "
            'Put that call under `if __name__ == "__main__":`.'
        )


async def call(function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
    """Call sync or async user code. An exception in it stops the run, which can be resumed."""
    with _located(CodeError, function):
        result = function(*args, **kwargs)
        return await result if inspect.isawaitable(result) else result


async def call_on(thread: Executor, function: Callable[..., Any], /, **kwargs: object) -> Any:
    """As `call`, but code that blocks does so on `thread`, and holds up nothing else."""

    def attempt() -> Any:
        with _located(CodeError, function):
            return function(**kwargs)

    result = await asyncio.get_running_loop().run_in_executor(thread, copy_context().run, attempt)
    return await call(lambda: result)


def wanted(function: Callable[..., Any], offered: Mapping[str, object]) -> dict[str, object]:
    """The offered values that `function` names as its parameters."""
    parameters, takes_any = _parameters(function)
    for parameter in parameters:
        if parameter.name not in offered and parameter.default is parameter.empty:
            hint = suggest(parameter.name, offered)
            raise BadInput(
                f"{_name(function)} takes '{parameter.name}', which is not offered. {hint}"
            )
    names = {parameter.name for parameter in parameters}
    return {key: value for key, value in offered.items() if takes_any or key in names}


def check_arguments(
    function: Callable[..., Any], given: Mapping[str, object], positional: int = 0
) -> None:
    """Raises `BadInput` unless `function` takes these after so many positional arguments."""
    parameters, takes_any = _parameters(function)
    names = [parameter.name for parameter in parameters[positional:]]
    for key in given:
        if key not in names and not takes_any:
            raise BadInput(f"{_name(function)} takes no '{key}'. {suggest(key, names)}")
    for parameter in parameters[positional:]:
        if parameter.name not in given and parameter.default is parameter.empty:
            raise BadInput(f"{_name(function)} needs a value for '{parameter.name}'. Set one.")


def takes(function: Callable[..., Any], name: str) -> bool:
    """Whether `function` names this parameter. `**kwargs` does not count."""
    return any(parameter.name == name for parameter in _parameters(function)[0])


def _parameters(function: Callable[..., Any]) -> tuple[list[inspect.Parameter], bool]:
    """The named parameters, and whether any other name is taken too."""
    every = inspect.signature(function).parameters.values()
    named = [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return named, any(each.kind is each.VAR_KEYWORD for each in every)


def _name(function: object) -> str:
    return str(getattr(function, "__qualname__", type(function).__name__))


def _split(reference: str) -> tuple[str, str]:
    origin, _, name = reference.rpartition(":")
    if not (origin and "\0" not in origin and name.isidentifier()):
        raise BadInput(f"'{reference}' does not name Python code. Write it as file.py:Name.")
    return origin, name


def _escaped(path: Path) -> str:
    return str(path.resolve()).replace(",", _COMMA)


def _module(origin: str) -> ModuleType:
    return _user_modules.get(origin) or _import(origin.replace(_COMMA, ","))


def _import(origin: str) -> ModuleType:
    token = _importing.set(origin)
    try:
        with _located(BadInput, origin):
            is_file = origin.endswith(".py")
            return _import_file(Path(origin)) if is_file else importlib.import_module(origin)
    finally:
        _importing.reset(token)


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise BadInput(f"There is no file {path}.")
    version = (path, path.stat().st_mtime_ns)
    if version not in _modules:
        # The file may import its neighbours, and from the package that it lies in.
        root = next(folder for folder in path.parents if not (folder / "__init__.py").is_file())
        sys.path += [str(folder) for folder in {root, path.parent} if str(folder) not in sys.path]
        name = ".".join([*path.parent.relative_to(root).parts, f"llmpsrl_user_{len(_modules)}"])
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        # Compiled afresh: cached bytecode misses an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        _modules[version] = module
    return _modules[version]


@contextmanager
def _located(failure: Callable[[str], LlmpsrlError], source: object) -> Iterator[None]:
    try:
        yield
    except (LlmpsrlError, NoAnswer):
        raise
    except (Exception, SystemExit) as error:
        raise failure(_describe(error, source)) from error


def _describe(error: BaseException, source: object) -> str:
    if isinstance(error, SyntaxError) and error.filename and Path(error.filename).is_file():
        return f"{error.filename}, line {error.lineno}: {error.msg}."
    frames = traceback.extract_tb(error.__traceback__)
    in_user_code = [frame for frame in frames if is_users(frame.filename)]
    place = source if isinstance(source, str) else _name(source)
    if in_user_code:
        place = f"{in_user_code[-1].filename}, line {in_user_code[-1].lineno}"
    said = shorten(without_keys(str(error)), 300).rstrip(".")
    return f"{place}: {type(error).__name__}{f': {said}' if said else ''}."
