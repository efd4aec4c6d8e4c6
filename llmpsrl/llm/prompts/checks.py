"""Check a user's template against the shipped one that it replaces.

A shipped template declares its variables in comments: `{# needs: ... #}` for those that must
appear, `{# offers: ... #}` for the rest, and `{# fields: ... #}` for what may follow a dot.
"""

import re

from jinja2 import StrictUndefined, TemplateSyntaxError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from llmpsrl.core.errors import BadInput, suggest

JINJA = ImmutableSandboxedEnvironment(
    undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, autoescape=False
)
# Both would make the same call render differently on resume.
del JINJA.filters["random"], JINJA.globals["lipsum"]


def declared(shipped: str, kind: str) -> list[str]:
    """The names that a shipped template lists under `needs`, `offers` or `fields`."""
    listed = re.search(rf"{{#-?\s*{kind}:(.*?)#}}", shipped, re.DOTALL)
    return re.findall(r"\w+", listed[1]) if listed else []


def check_template(source: str, shipped: str | None, file: str) -> None:
    """With no `shipped` template to say what the variables are, only rendering checks them."""
    try:
        tree = JINJA.parse(source)
        _check_filters(tree, file)
        used = meta.find_undeclared_variables(tree)
    except TemplateSyntaxError as error:
        raise BadInput(f"{file}, line {error.lineno}: {str(error.message).rstrip('.')}.") from None
    for statement in tree.find_all(nodes.Stmt):
        if isinstance(statement, nodes.Include | nodes.Import | nodes.FromImport | nodes.Extends):
            raise BadInput(f"{file}, line {statement.lineno}: a template cannot load another file.")
    if declared(source, "reason") not in ([], ["yes"], ["no"]):
        raise BadInput(f"{file}: write {{# reason: yes #}} or {{# reason: no #}}.")
    if shipped is None:
        return
    needs = declared(shipped, "needs")
    variables = [*needs, *declared(shipped, "offers")]
    assigned = _names(tree, "store")
    for name in tree.find_all(nodes.Name):
        if name.name in used and name.name not in variables and name.name not in assigned:
            hint = suggest(name.name, [*variables, *_names(tree, "param"), *assigned])
            raise BadInput(f"{file}, line {name.lineno}: unknown variable '{name.name}'. {hint}")
    if missing := [name for name in needs if name not in used]:
        raise BadInput(f"{file} leaves out {{{{ {missing[0]} }}}}, which its role needs.")
    _check_fields(tree, declared(shipped, "fields"), file)
    defined = _macros(tree)
    for macro, arguments in _macros(JINJA.parse(shipped)).items():
        if macro not in defined or len(defined[macro]) != len(arguments):
            raise BadInput(f"{file} must define the macro {macro}({', '.join(arguments)}).")


def _check_filters(tree: nodes.Template, file: str) -> None:
    """Jinja finds an unknown filter inside an `if` only when that branch is rendered."""
    for node in tree.find_all(nodes.Filter):
        if node.name not in JINJA.filters:
            hint = suggest(node.name, JINJA.filters)
            raise BadInput(f"{file}, line {node.lineno}: unknown filter '{node.name}'. {hint}")


def _check_fields(tree: nodes.Template, fields: list[str], file: str) -> None:
    methods = {id(call.node) for call in tree.find_all(nodes.Call)}
    exempt = {"loop", *(name.name for name in tree.find_all(nodes.NSRef))}
    for node in tree.find_all(nodes.Getattr):
        owner = node.node.name if isinstance(node.node, nodes.Name) else ""
        if node.attr not in fields and id(node) not in methods and owner not in exempt:
            hint = suggest(node.attr, fields)
            raise BadInput(f"{file}, line {node.lineno}: unknown field '{node.attr}'. {hint}")


def _names(tree: nodes.Template, use: str) -> list[str]:
    return sorted({name.name for name in tree.find_all(nodes.Name) if name.ctx == use})


def _macros(tree: nodes.Template) -> dict[str, tuple[str, ...]]:
    return {m.name: tuple(arg.name for arg in m.args) for m in tree.find_all(nodes.Macro)}
