"""Read `name,key=value,...` and validate settings, with errors that name the place."""

import json
import tomllib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from llmpsrl.core.errors import BadInput, suggest
from llmpsrl.core.keys import without_keys

Location = Sequence[str | int]


class Options(BaseModel):
    """Settings that a user gives. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


OptionsT = TypeVar("OptionsT", bound=BaseModel)


def split_options(text: str) -> tuple[str, dict[str, str]]:
    """`icrl,keep=0.5` gives `("icrl", {"keep": "0.5"})`."""
    name, *pieces = (piece.strip() for piece in text.split(","))
    options: dict[str, str] = {}
    for piece in filter(None, pieces):
        key, _, value = (part.strip() for part in piece.partition("="))
        if not (key and value):
            raise BadInput(
                f"'{without_keys(piece)}' after '{name}' is not an option. Write it as key=value, "
                "or repeat the flag to name another."
            )
        if key in options:
            raise BadInput(f"The option '{key}' is given twice for '{name}'. Keep one.")
        options[key] = value
    return name, options


def read_value(text: str) -> Any:
    """A TOML value such as `6`, `true` or `[0.2, 0.8]`, or else the text itself."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, str | int | float | list | dict) else text


def read_assignments(settings: Sequence[str]) -> dict[str, Any]:
    """Overrides of a task's parameters, each written as `key=value`."""
    pairs = [setting.partition("=") for setting in settings]
    for key, equals, _ in pairs:
        if not (key.strip() and equals):
            raise BadInput(f"--set {key}{equals} needs a key and a value, as in --set horizon=20.")
    return {key.strip(): read_value(value.strip()) for key, _, value in pairs}


def write_assignments(overrides: Mapping[str, Any]) -> list[str]:
    """The inverse of `read_assignments`."""

    def write(value: Any) -> str:
        plain = isinstance(value, str) and read_value(value.strip()) == value
        return value if plain else _as_toml(value)

    return [f"{key}={write(value)}" for key, value in overrides.items()]


def _as_toml(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{_as_toml(key)} = {_as_toml(each)}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_as_toml, value))}]"
    if isinstance(value, float):
        return str(value)
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def validate(
    model: type[OptionsT], data: Mapping[str, Any], where: str | Callable[[Location], str]
) -> OptionsT:
    """Build `model` from `data`. `where` names the source, or finds it from a key's location."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    location = fault["loc"]
    place = where if isinstance(where, str) else where(location)
    key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in location)
    if fault["type"] == "extra_forbidden":
        hint = suggest(str(location[-1]), _keys_at(model, location[:-1]))
        raise BadInput(f"{place}: unknown key '{key}'. {hint}")
    if fault["type"] == "missing":
        raise BadInput(f"{place}: the key '{key}' is missing.")
    reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
    end = "" if reason.endswith("?") else "."
    raise BadInput(f"{place}: {key}: {reason}{end}" if key else f"{place}: {reason}{end}")


def _keys_at(model: type[BaseModel], location: Location) -> list[str]:
    for part in location:
        field = model.model_fields.get(str(part))
        model = (field and _model_within(field.annotation)) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_within(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_within, get_args(annotation))), None)
