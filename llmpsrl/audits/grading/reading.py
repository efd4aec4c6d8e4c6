"""Parse a belief that a model wrote. Loose formatting is accepted, but nothing is guessed."""

import json
import math
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from llmpsrl.bayes.belief import Belief, Quantity, Rate
from llmpsrl.bayes.notation import read_belief

_NEAR_ZERO = 1e-9
"""Replaces a count or a spread of 0, which no distribution can have."""
_LONGEST_CLAUSE = 20_000
_FEWEST_WORDS = 3
_QUOTES = "\"'`“”‘’*"  # noqa: RUF001
_PLAIN = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?"
_NUMBER = re.compile(rf"({_PLAIN})(?:\s*([+/])\s*({_PLAIN}))?", re.IGNORECASE)
_DISTRIBUTION = re.compile(
    rf"\b(beta|dirichlet|normal)\s?\(([^()]*)\)(?:,?\s?noise\s?[:=]?\s?{_PLAIN})?", re.IGNORECASE
)
_PARAMETER = re.compile(r"(?:mean|mu|μ|sd|std|sigma|σ|alpha|α|beta|β)\s?[:=]?\s?", re.IGNORECASE)  # noqa: RUF001
_FRAME = re.compile(r"</?\w*belief>|\b(the )?((new|updated) )?belief( is)?:|```\w*", re.IGNORECASE)
_NOTE = re.compile(r"\bnote ?:(.*)", re.IGNORECASE)
_CLAUSE_END = re.compile(
    r"[.;|](?: |$)|(?<=[\"',])(?: and)? (?=(?:position|contains|lacks|against) )", re.IGNORECASE
)
_CONSTRAINT = re.compile(
    r"(position \d+ is(?: not)?|contains(?: at (?:least|most) \d+ of)?|lacks):? "
    r"(\w(?:(?:,? and |,? or |, ?)\w)*)"
)
_OVERLAP = re.compile(r"against (\w+):? (\d+) in place,? (?:and )?(\d+) elsewhere")
_LEAD_IN = re.compile(r"^(?:[-•] |\d+\) )?(?:the (?:secret|word|code) )?")
_CANDIDATE = re.compile(
    rf'candidate "(?P<name>(?:[^"\\]|\\.)*)":? ?(?P<weight>{_NUMBER.pattern})'
    r'|ruled out:? "(?P<out>(?:[^"\\]|\\.)*)"',
    re.IGNORECASE,
)


@dataclass
class Reading:
    belief: Belief = field(default_factory=Belief)
    prose: list[str] = field(default_factory=list)
    """The parts of the text that are not in the belief notation."""

    @property
    def says_more(self) -> bool:
        """Whether the prose is long enough to hold a fact. A bare name, say, is not."""
        return len(re.findall(r"\w+", " ".join(self.prose))) >= _FEWEST_WORDS


def read_leniently(text: str, asked: Belief) -> Reading:
    """`asked` is the belief that the model was given, for its names and its notes."""
    reading = Reading()
    said = [" ".join(note.split()) for note in asked.notes]
    for line in text.replace("\\n", "\n").split("\n"):
        line = " ".join(line.split())
        if _is_numeric_statement(line, reading.belief, asked):
            continue
        line = _CANDIDATE.sub(partial(_take_candidate, reading.belief), line)
        for note in said:
            line = line.replace(f"note: {note}", ";").replace(note, ";")
        line = _FRAME.sub("", line)
        reading.prose += [part for note in _NOTE.findall(line) for part in _CLAUSE_END.split(note)]
        for clause in _CLAUSE_END.split(_NOTE.sub("", line)):
            reading.prose += _read_clause(clause, reading.belief, asked)
    echoes = _letters(" ".join(said))
    reading.prose = [part.strip() for part in reading.prose if _is_new(_letters(part), echoes)]
    return reading


def _take_candidate(belief: Belief, match: re.Match[str]) -> str:
    """Adds the statement to `belief`, and gives what is left of it as prose."""
    try:
        name = json.loads(f'"{match["name"] or match["out"]}"')
        weight = _number(match["weight"] or "0")
    except (ValueError, ZeroDivisionError):
        return match[0]
    if weight > 0:
        belief.candidates[name] = weight
    else:
        belief.ruled_out.append(name)
    return ";"


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _is_new(letters: str, echoes: str) -> bool:
    return bool(letters) and not (len(letters) > 15 and letters in echoes)


def _is_numeric_statement(line: str, belief: Belief, asked: Belief) -> bool:
    """Add a line to `belief` if it is in the strict notation, whose names may hold anything."""
    with suppress(ValueError):
        stated = read_belief(line)
        for kind in ("rates", "frequencies", "quantities"):
            if (table := getattr(stated, kind)) and _fits(table, getattr(asked, kind)):
                getattr(belief, kind).update(table)
                return True
    return False


def _fits(table: dict[str, object], known: dict[str, object]) -> bool:
    ((name, value),) = table.items()
    outcomes = known.get(name)
    if isinstance(value, dict) and isinstance(outcomes, dict):
        return value.keys() <= outcomes.keys()
    return name in known


def _read_clause(clause: str, belief: Belief, asked: Belief) -> Iterator[str]:
    """Adds the clause's statements to `belief`, and yields the rest."""
    if len(clause) > _LONGEST_CLAUSE:
        yield clause
        return
    start = 0
    for match in _DISTRIBUTION.finditer(clause):
        try:
            _read_distribution(clause[start : match.start()], match[1], match[2], belief, asked)
        except (ValueError, ZeroDivisionError):
            yield clause[start : match.end()]
        start = match.end()
    try:
        belief.constraints |= read_belief(_strict_constraint(clause[start:])).constraints
    except ValueError:
        yield clause[start:]


def _unquoted(text: str) -> str:
    return text.translate(dict.fromkeys(map(ord, _QUOTES))).strip(" ,")


def _strict_constraint(clause: str) -> str:
    bare = _LEAD_IN.sub("", _unquoted(clause).lower())
    if match := _CONSTRAINT.fullmatch(bare):
        symbols = re.findall(r"\b\w\b", match[2])
        return f"{match[1]} {', '.join(map(json.dumps, symbols))}"
    if match := _OVERLAP.fullmatch(bare):
        return f"against {json.dumps(match[1])}: {match[2]} in place, {match[3]} elsewhere"
    raise ValueError(clause)


def _read_distribution(lead: str, kind: str, inside: str, belief: Belief, asked: Belief) -> None:
    """Raises `ValueError` unless it is clear which unknown is meant, and what is said of it."""
    if kind.lower() == "dirichlet":
        name = _only_name(lead, asked.frequencies)
        belief.frequencies[name] = _counts(inside, list(asked.frequencies[name]))
        return
    first, second = (_number(_PARAMETER.sub("", part)) for part in inside.split(","))
    if kind.lower() == "beta":
        belief.rates[_only_name(lead, asked.rates)] = Rate(_positive(first), _positive(second))
    else:
        name = _only_name(lead, asked.quantities)
        belief.quantities[name] = Quantity(first, _positive(second), asked.quantities[name].noise)


def _only_name(text: str, names: Collection[str]) -> str:
    bare = _unquoted(text)
    for flags in (re.NOFLAG, re.IGNORECASE):
        patterns = {name: rf"(?<!\w){re.escape(_unquoted(name))}(?!\w)" for name in names}
        found = [name for name, pattern in patterns.items() if re.search(pattern, bare, flags)]
        if found:
            (name,) = (n for n in found if not any(n != other and n in other for other in found))
            return name
    raise ValueError(text)


def _counts(inside: str, outcomes: list[str]) -> dict[str, float]:
    items = [re.split("[:=]", item) for item in inside.strip("{}[] ").split(",")]
    if all(len(item) == 1 for item in items):
        return {o: _positive(_number(n)) for o, (n,) in zip(outcomes, items, strict=True)}
    return {_only_name(outcome, outcomes): _positive(_number(n)) for outcome, n in items}


def _number(text: str) -> float:
    match = _NUMBER.fullmatch(_unquoted(text))
    if not match:
        raise ValueError(text)
    number = float(match[1])
    if match[2]:
        number = number + float(match[3]) if match[2] == "+" else number / float(match[3])
    if not math.isfinite(number):
        raise ValueError(text)
    return number


def _positive(number: float) -> float:
    if number < 0:
        raise ValueError(number)
    return max(number, _NEAR_ZERO)
