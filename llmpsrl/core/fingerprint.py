"""A fingerprint of a user's code, which changes when an edit could change what the code does.

It covers a named class or function, the top-level statements of its file that it depends on, and
the user's own modules that those import. Comments, layout and the rest of the file do not count.
"""

import ast
import hashlib
import importlib.util
import inspect
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from llmpsrl.core import usercode

_PROCESS = uuid.uuid4().hex
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def fingerprint(references: Iterable[str]) -> str | None:
    """None if there is no code."""
    parts = [part for reference in sorted(set(references)) for part in _parts(reference)]
    text = "\0".join(parts).encode(errors="replace")
    return hashlib.sha256(text).hexdigest()[:12] if parts else None


def _parts(reference: str) -> list[str]:
    thing, name = usercode.load(reference), reference.rpartition(":")[2]
    module = usercode.module_of(reference)
    with suppress(OSError, SyntaxError, TypeError):
        if module and _file_of(module).is_file():
            return list(_statements(module, name, set()))
        if module:  # A notebook keeps the source of functions, and not of classes.
            members = vars(thing).values() if inspect.isclass(thing) else [thing]
            plain = [repr(each) for each in members if isinstance(each, str | int | float | tuple)]
            return [*plain, *map(inspect.getsource, filter(inspect.isfunction, members))]
    # Code that cannot be read is the same only as itself, in this process.
    return [_PROCESS, str(id(thing))]


def _file_of(module: ModuleType) -> Path:
    return Path(getattr(module, "__file__", None) or "")


def _statements(module: ModuleType, name: str | None, seen: set[object]) -> Iterator[str]:
    """The statements behind a name or, for None, behind all of a module's names."""
    body = ast.parse(_file_of(module).read_bytes()).body
    waiting = [statement for statement in body if not _is_main_block(statement)]
    needed = {name, "*"}
    while found := [each for each in waiting if None in needed or needed & set(_changes(each))]:
        waiting = [each for each in waiting if each not in found]
        for statement in found:
            yield ast.unparse(statement)
            needed |= {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
            for other in _imported(statement, module):
                if other not in seen:
                    seen.add(other)
                    yield from _statements(other, None, seen)


def _is_main_block(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test)


def _changes(node: ast.AST) -> Iterator[str]:
    """The names that a top-level statement binds, or may change in place."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name
        case ast.alias():
            yield node.asname or node.name.partition(".")[0]
        case ast.Name(ctx=ast.Store()):
            yield node.id
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            yield _owner(node)
        case ast.Expr(ast.Call(ast.Attribute() as method)):
            yield _owner(method)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _changes(child)


def _owner(node: ast.AST) -> str:
    """The name at the start of `a.b[c].d`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _imported(statement: ast.stmt, module: ModuleType) -> Iterator[ModuleType]:
    """The user's own modules that a statement imports."""
    names: list[str] = []
    # An import inside a function may or may not have run yet, so it is left out.
    for node in [] if isinstance(statement, _DEFINITIONS) else ast.walk(statement):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            with suppress(ImportError):
                origin = importlib.util.resolve_name(relative, module.__package__)
                names += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
    for other in filter(None, map(sys.modules.get, names)):
        if _file_of(other).suffix == ".py" and usercode.is_users(str(_file_of(other))):
            yield other
