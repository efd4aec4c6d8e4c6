"""Read users' TOML files, and find the line number of a key."""

import re
import tomllib
from pathlib import Path
from typing import Any

from llmpsrl.core.errors import BadInput
from llmpsrl.core.files import read_text
from llmpsrl.core.options import Location
from llmpsrl.core.text import shorten

_TAG = "--line-"
_KEY_END = re.compile(r"""(?<![\s"'=\\])(?=["']?[ \t]*=)""")
_REMEDIES = {
    r"\u00a0": "Replace its no-break spaces with plain ones.",
    r"[\u201c\u201d\u2018\u2019]": 'Use straight quotes (").',
    r'"[^"]*\\': "Write a path with / in place of \\.",
    r"=\s*-?\d+,\d": "Write decimals with a point.",
    r"(^|[{,])\s*(\w*[^\W\x00-\x7f]\w*|\w+( \w+)+)\s*=": "Put quotes around the key.",
    r"=\s*(True|False)\b": "Write true and false in lower case.",
    r"=\s*(?!true|false)[^\W\d]": "Put quotes around text.",
}


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply.") from None
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1][:500] if place else ""
        remedies = (remedy for sign, remedy in _REMEDIES.items() if re.search(sign, line))
        shown = f" in `{shorten(line, 60)}`" if line else ""
        message = f"{path} is not valid TOML: {error}{shown}. {next(remedies, '')}"
        raise BadInput(message.strip()) from None


def locate(path: Path, location: Location) -> str:
    """The file, with the line of the key if it has one, or else of the nearest key around it."""
    # tomllib keeps no positions, so each key is given its line as a suffix and read again.
    lines = enumerate(read_text(path).split("\n"), start=1)
    try:
        node: Any = tomllib.loads("\n".join(_KEY_END.sub(f"{_TAG}{n}", line) for n, line in lines))
    except tomllib.TOMLDecodeError:  # A quoted "=" was taken for the end of a key.
        return str(path)
    line = ""
    for part in location:
        if isinstance(node, list) and isinstance(part, int) and part < len(node):
            node = node[part]
            first = next(iter(node), "") if isinstance(node, dict) else ""
            line = first.partition(_TAG)[2] or line
            continue
        keys = [k for k in node if k.partition(_TAG)[0] == part] if isinstance(node, dict) else []
        if not keys:
            break
        node, line = node[keys[0]], keys[0].partition(_TAG)[2] or line
    return f"{path}, line {line}" if line else str(path)
