"""Find a model's last answer in its reply, and validate it. Time is linear in the reply."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from llmpsrl.core.errors import InvalidReply
from llmpsrl.core.text import shorten
from llmpsrl.llm.prompts.templates import Prompts

T = TypeVar("T", bound=BaseModel)

FAULTS = "shared/faults"
LABELS_LISTED = 30
_LOOP_CHARACTERS = 400
_LOOP_TURNS = 4
_LONGEST_TURN = 1000

# After the tags come gpt-oss's channels, with and without their special tokens.
_THINKING_OPENS = re.compile(
    r"(?i:<think(?:ing)?>)|<\|channel\|>(?:analysis|commentary)|\Aanalysis(?=[A-Z{])"
)
_THINKING_CLOSES = re.compile(
    r"(?i:</think(?:ing)?>)|<\|channel\|>final(?:<\|message\|>)?|assistantfinal"
)
# An escaped backslash, or one that starts a LaTeX command and would be read as a control character.
_BACKSLASH = re.compile(
    r"\\\\|\\(?=[bf][a-z]{2}|text|right|(?:theta|tau|to|top|times|tilde|tfrac|tanh|triangleq"
    r"|rho|rangle|rfloor|rceil|nabla|neq|notin|bm)(?![a-zA-Z]))"
)
# An attempt at an object, even a bad one. A set in prose, such as {A, B}, is not one.
_OPENER = re.compile(r"""\{(?=\s*+(?:["'“‘}]|\\"|//|/\*|\w++\s*+[:="]|\w*+\s*+\Z))""")  # noqa: RUF001
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_WRAPPING = " \t\r\n\u00a0*`\"'\u201c\u201d\u2018\u2019"

# Not strict, so that a string may hold a raw newline.
_AS_WRITTEN = json.JSONDecoder(strict=False)
_NUMBERS_AS_TEXT = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)


class BadReply(InvalidReply):
    """An `InvalidReply` that is raised with a macro of `shared/faults` and that macro's values."""

    def worded(self, prompts: Prompts) -> str:
        # A stored run may be older than the template.
        source = prompts if FAULTS in prompts.sources else Prompts.shipped()
        return source.macro(FAULTS, self.args[0])(*self.args[1:])

    def __str__(self) -> str:
        return self.worded(Prompts.shipped())


def read_reply(text: str, schema: type[T]) -> T:
    """The last JSON object after any thinking. If that one is bad, no earlier one stands in."""
    answer = _BACKSLASH.sub(r"\\\\", _last_answer(text))
    faults: list[list[ErrorDetails]] = []
    for decoder in (_AS_WRITTEN, _NUMBERS_AS_TEXT):
        try:
            reply = schema.model_validate(_decode(answer, decoder))
        except ValidationError as error:
            faults.append(error.errors(include_url=False, include_input=False))
        else:
            _check_values(reply)
            return reply
    raise BadReply("wrong_fields", _first_faults(*faults))


def after_thinking(text: str) -> str:
    """What a reply says outside its thinking, even if that never ended."""
    return _THINKING_OPENS.split(_THINKING_CLOSES.split(text)[-1])[0].strip()


def has_begun(text: str) -> bool:
    """Whether a cut-off reply had started its answer. Thinking may have no opening tag."""
    return _OPENER.search(after_thinking(text)) is not None


def is_looping(text: str, room: int) -> bool:
    """Whether an answer ends in one passage over and over, at more length than a right one has.

    `room` is the tokens that a right answer may need.
    """
    for period in range(1, min(_LONGEST_TURN, len(text) // _LOOP_TURNS) + 1):
        span = max(_LOOP_CHARACTERS, 4 * room, _LOOP_TURNS * period)
        if span <= len(text) and text.endswith(text[-span:-period]):
            return has_begun(text)
    return False


def _last_answer(text: str) -> str:
    """The text from the start of the last top-level object."""
    text = text.strip()
    if not text:
        raise BadReply("empty")
    if _THINKING_OPENS.search(text) or _THINKING_CLOSES.search(text):
        text = _without_thinking(text)
    start, position = None, 0
    while opener := _OPENER.search(text, position):
        start = opener.start()
        end = _end_of_object(text, start)
        if end is None:
            return _fresh_start(text[start:])
        position = end
    if start is None:
        raise BadReply("no_object")
    return text[start:]


def _without_thinking(text: str) -> str:
    if is_object(text):
        return text  # The tags are inside its strings.
    answer = _THINKING_CLOSES.split(text)[-1]
    if _THINKING_OPENS.search(answer):
        raise BadReply("endless_thinking")
    return answer


def is_object(text: str) -> bool:
    """Whether the text is one JSON object and nothing else."""
    try:
        return isinstance(_AS_WRITTEN.decode(text), dict)
    except (ValueError, RecursionError):
        return False


def _end_of_object(text: str, start: int) -> int | None:
    depth = 0
    for token in _STRING_OR_BRACE.finditer(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth == 0:
            return token.end()
    return None


def _fresh_start(unclosed: str) -> str:
    """A new answer that follows an abandoned one, or else the abandoned one.

    An object that stands where a value would, or that more keys follow, is only a part.
    """
    start = max(opener.start() for opener in _OPENER.finditer(unclosed) if _is_fresh(opener))
    end = _end_of_object(unclosed, start)
    return unclosed if end is None or '"' in unclosed[end:] else unclosed[start:]


def _is_fresh(opener: re.Match[str]) -> bool:
    before = "".join(opener.string[max(0, opener.start() - 200) : opener.start()].split())
    return not before.endswith(('":', "':", "[", "},"))


def _decode(answer: str, decoder: json.JSONDecoder) -> object:
    try:
        return decoder.raw_decode(answer)[0]
    except json.JSONDecodeError as error:
        near = shorten(answer[error.pos : error.pos + 30], 30)
        raise BadReply("malformed", error.msg.removesuffix(" at"), near) from None
    except (ValueError, RecursionError):
        raise BadReply("too_large") from None


def _check_values(reply: BaseModel) -> None:
    """Refuse what cannot be stored or computed with."""
    pending: list[object] = [reply]
    while pending:
        value = pending.pop()
        if isinstance(value, BaseModel):
            pending.extend(vars(value).values())
        elif isinstance(value, dict):
            pending.extend(value.items())
        elif isinstance(value, list | tuple):
            pending.extend(value)
        elif isinstance(value, float) and not math.isfinite(value):
            raise BadReply("not_finite")
        elif isinstance(value, str) and _SURROGATE.search(value):
            raise BadReply("unpaired_escape")


def _first_faults(
    as_written: list[ErrorDetails], as_text: list[ErrorDetails]
) -> list[tuple[str, str, str]]:
    """The key, kind and text of the first faults that remain when numbers are read as text."""
    remaining = {fault["loc"] for fault in as_text}
    faults = [fault for fault in as_written if fault["loc"] in remaining] or as_written
    return [_described(fault) for fault in faults[:3]]


def _described(fault: ErrorDetails) -> tuple[str, str, str]:
    key = shorten(".".join(map(str, fault["loc"])), 60)
    message = shorten(fault["msg"].removeprefix("Value error, "), 240).rstrip(".")
    return key, fault["type"], message


def bare(text: str) -> str:
    """`text` without surrounding spaces, `**` and quotes, or a final full stop."""
    return text.strip().strip(_WRAPPING).removesuffix(".").rstrip(_WRAPPING)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", bare(text)).casefold().split())


def match_label(text: str, labels: Sequence[str]) -> int:
    """The index of the one label that `text` names, by the strictest reading that finds any."""
    readings: tuple[Callable[[str], str], ...] = (str, str.strip, bare, _folded)
    matches: list[int] = []
    for read in readings:
        if wanted := read(text):
            matches = [index for index, label in enumerate(labels) if read(label) == wanted]
        if matches:
            break
    if len(matches) == 1:
        return matches[0]
    listed = ", ".join(labels[:LABELS_LISTED]) + (", ..." if len(labels) > LABELS_LISTED else "")
    raise BadReply("ambiguous_choice" if matches else "not_a_choice", shorten(text, 60), listed)
