"""Write a structured belief as text that a person can edit, and read it back.

Each line is one statement. Any other line is a note.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from llmpsrl.bayes.belief import Belief, Quantity, Rate
from llmpsrl.bayes.constraints import Constraints
from llmpsrl.core.errors import BadInput
from llmpsrl.core.text import digits_to_resolve, shorten

_NAME = r'"(?:[^"\\]|\\.)*"'
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_COUNT = re.compile(rf"({_NAME})\s*:\s*({_NUMBER})", re.IGNORECASE)
_PARTS = {
    "NAME": f"({_NAME})",
    "NUMBER": f"({_NUMBER})",
    "INT": r"(\d{1,4})",
    "SYMBOLS": rf"({_NAME}(?:\s*,\s*{_NAME})*)",
    "COUNTS": rf"({_NAME}\s*:\s*{_NUMBER}(?:\s*,\s*{_NAME}\s*:\s*{_NUMBER})*)",
}
_STATEMENT_START = re.compile(
    r'(rate|frequencies|quantity|candidate|fact|ruled\s*out|contains|lacks|against)\s*"'
    r'|(position\s*\d+\s*is(\s*not)?|contains\s*at\s*(least|most)\s*\d+\s*of)\s*"'
    r"|anything\s*else\s*:\s*[\d.]",
    re.IGNORECASE,
)
_NOTE = re.compile(r"(?:note|(learnt))\s*:\s*", re.IGNORECASE)


def write_belief(belief: Belief) -> str:
    return "\n".join(_lines(belief))


def _lines(belief: Belief) -> Iterator[str]:
    for name, rate in belief.rates.items():
        yield f"rate {_quote(name)}: Beta({rate.alpha:.7g}, {rate.beta:.7g})"
    for name, counts in belief.frequencies.items():
        listed = ", ".join(f"{_quote(outcome)}: {n:.7g}" for outcome, n in counts.items())
        yield f"frequencies {_quote(name)}: Dirichlet({listed})"
    for name, (mean, sd, noise) in belief.quantities.items():
        centre = f"{mean:.{digits_to_resolve(mean, sd, least=6)}g}"
        yield f"quantity {_quote(name)}: Normal(mean {centre}, sd {sd:.6g}), noise {noise:.6g}"
    for name, weight in belief.candidates.items():
        yield f"candidate {_quote(name)}: {weight:.6g}"
    if belief.anything_else:
        yield f"anything else: {belief.anything_else:.6g}"
    for name in belief.ruled_out:
        yield f"ruled out {_quote(name)}"
    yield from _constraint_lines(belief.constraints)
    for question, answer in belief.facts.items():
        yield f"fact {_quote(question)}: {'yes' if answer else 'no'}"
    for kind, notes in (("note", belief.notes), ("learnt", belief.learnt)):
        for note in notes:
            yield f"{kind}: {' '.join(note.split())}"


def _constraint_lines(known: Constraints) -> Iterator[str]:
    for position, symbol in sorted(known.at.items()):
        yield f"position {position + 1} is {_quote(symbol)}"
    for position, symbols in sorted(known.not_at.items()):
        yield f"position {position + 1} is not {_quote_all(symbols)}"
    if once := [symbol for symbol, times in known.at_least.items() if times == 1]:
        yield f"contains {_quote_all(once)}"
    if never := [symbol for symbol, times in known.at_most.items() if times == 0]:
        yield f"lacks {_quote_all(never)}"
    for word, bounds, plain in (("least", known.at_least, 1), ("most", known.at_most, 0)):
        for symbol, times in sorted(bounds.items()):
            if times > plain:
                yield f"contains at {word} {times} of {_quote(symbol)}"
    for other, (in_place, elsewhere) in known.overlaps.items():
        yield f"against {_quote(other)}: {in_place} in place, {elsewhere} elsewhere"


_quote = json.JSONEncoder(ensure_ascii=False).encode
_unquote = json.JSONDecoder(strict=False).decode


def _quote_all(symbols: Iterable[str]) -> str:
    return ", ".join(map(_quote, sorted(symbols)))


def _number(text: str, least: float, most: float) -> float:
    """A finite number, clipped to the bounds. More extreme values would only overflow."""
    if not math.isfinite(number := float(text)) or number <= 0 <= least:
        raise ValueError(f"{text} must be a finite number" + " above 0" * (least >= 0))
    return min(max(number, least), most)


_count = partial(_number, least=1e-12, most=1e13)
_scale = partial(_number, least=1e-30, most=1e30)


def _symbols(text: str) -> list[str]:
    symbols = [_unquote(name) for name in re.findall(_NAME, text)]
    if any(len(symbol) != 1 for symbol in symbols):
        raise ValueError("a symbol is one character")
    return symbols


def _position(text: str) -> int:
    if int(text) < 1:
        raise ValueError("positions count from 1")
    return int(text) - 1


def _rate(belief: Belief, name: str, alpha: str, beta: str) -> None:
    belief.rates[_unquote(name)] = Rate(_count(alpha), _count(beta))


def _frequencies(belief: Belief, name: str, counts: str) -> None:
    pairs = _COUNT.findall(counts)
    belief.frequencies[_unquote(name)] = {_unquote(key): _count(n) for key, n in pairs}


def _quantity(belief: Belief, name: str, mean: str, sd: str, noise: str) -> None:
    quantity = Quantity(_number(mean, -1e30, 1e30), _scale(sd), _scale(noise))
    belief.quantities[_unquote(name)] = quantity


def _candidate(belief: Belief, name: str, weight: str) -> None:
    belief.candidates[_unquote(name)] = _number(weight, 0, 1e100)


def _anything_else(belief: Belief, weight: str) -> None:
    belief.anything_else = _number(weight, 0, 1e100)


def _fact(answer: bool, belief: Belief, question: str) -> None:
    belief.facts[_unquote(question)] = answer


def _at(belief: Belief, position: str, symbol: str) -> None:
    belief.constraints.at[_position(position)] = _symbols(symbol)[0]


def _not_at(belief: Belief, position: str, symbols: str) -> None:
    for symbol in _symbols(symbols):
        belief.constraints.exclude(symbol, _position(position))


def _at_least(belief: Belief, times: str, symbols: str) -> None:
    for symbol in _symbols(symbols):
        belief.constraints.require(symbol, int(times))


def _at_most(belief: Belief, times: str, symbols: str) -> None:
    for symbol in _symbols(symbols):
        belief.constraints.limit(symbol, int(times))


def _against(belief: Belief, other: str, in_place: str, elsewhere: str) -> None:
    if not _unquote(other):
        raise ValueError("the guess is empty")
    belief.constraints.overlaps[_unquote(other)] = (int(in_place), int(elsewhere))


_FORMS: dict[str, Callable[..., None]] = {
    "rate NAME: Beta(NUMBER, NUMBER)": _rate,
    "frequencies NAME: Dirichlet(COUNTS)": _frequencies,
    "quantity NAME: Normal(mean NUMBER, sd NUMBER), noise NUMBER": _quantity,
    "candidate NAME: NUMBER": _candidate,
    "anything else: NUMBER": _anything_else,
    "fact NAME: yes": partial(_fact, True),
    "fact NAME: no": partial(_fact, False),
    "ruled out NAME": lambda belief, name: belief.ruled_out.append(_unquote(name)),
    "position INT is NAME": _at,
    "position INT is not SYMBOLS": _not_at,
    "contains SYMBOLS": lambda belief, symbols: _at_least(belief, "1", symbols),
    "lacks SYMBOLS": lambda belief, symbols: _at_most(belief, "0", symbols),
    "contains at least INT of SYMBOLS": _at_least,
    "contains at most INT of SYMBOLS": _at_most,
    "against NAME: INT in place, INT elsewhere": _against,
}


def _compile(form: str) -> re.Pattern[str]:
    tokens = (_PARTS.get(token, re.escape(token)) for token in re.findall(r"\w+|\S", form))
    return re.compile(r"\s*".join(tokens) + r"\.?", re.IGNORECASE)


_STATEMENTS = [(_compile(form), apply) for form, apply in _FORMS.items()]
_WORDS = set(re.findall(r"[a-z]+", " ".join(_FORMS).lower()))


def read_belief(text: str) -> Belief:
    """Raises `BadInput` for a line that starts like a statement but is malformed."""
    belief = Belief()
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        try:
            _read_line(belief, line)
        except ValueError as error:
            raise BadInput(f"Line {number} of the belief, {shorten(line, 60)}: {error}.") from None
    return belief


def _is_prose(line: str) -> bool:
    """Whether a line that starts like a statement goes on as a sentence."""
    unquoted = re.sub(_NAME, "", line).lower()
    foreign = set(re.findall(r"[^\W\d]{2,}", unquoted)) - _WORDS
    return len(foreign) > 1 and not re.match(r"[a-z\s]*:", unquoted)


def _read_line(belief: Belief, line: str) -> None:
    if not _STATEMENT_START.match(line) or _is_prose(line):
        prefix = _NOTE.match(line)
        if note := line[prefix.end() :] if prefix else line:
            (belief.learnt if prefix and prefix[1] else belief.notes).append(note)
        return None
    for pattern, apply in _STATEMENTS:
        if match := pattern.fullmatch(line):
            return apply(belief, *match.groups())
    forms = [form for form in _FORMS if form[:4] == line[:4].lower()]
    raise ValueError(f"write it as {' or '.join(forms)}, with names in double quotes")
