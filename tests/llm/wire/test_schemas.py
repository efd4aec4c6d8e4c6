"""Pydantic's schemas become ones that strict providers accept."""

from typing import Literal

from pydantic import BaseModel, Field

from llmpsrl.llm.providers.wire.schemas import strict_schema


class Arm(BaseModel):
    # Fields named like keywords must survive.
    title: str = Field("x", max_length=5, pattern=r"\d+")
    pattern: str = Field(pattern="^[a-z]{5}$")


class Plan(BaseModel):
    kind: Literal["plan"]
    best: Arm = Field(description="The best arm")
    means: list[float] | None = Field(None, min_length=2)


def closed(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def test_objects_are_closed_and_keep_their_order():
    schema = Plan.model_json_schema()
    means = {"type": "array", "items": {"type": "number"}, "minItems": 2}
    arm = closed(title={"type": "string"}, pattern={"type": "string", "pattern": "^[a-z]{5}$"})
    assert strict_schema(schema) == {
        "$defs": {"Arm": arm},
        **closed(
            kind={"type": "string", "enum": ["plan"]},
            best={"$ref": "#/$defs/Arm"},
            means={"anyOf": [means, {"type": "null"}]},
        ),
    }
    assert schema == Plan.model_json_schema()


def test_dropping_a_keyword_keeps_a_field_of_that_name():
    assert strict_schema(Arm.model_json_schema(), frozenset({"pattern"})) == closed(
        title={"type": "string"}, pattern={"type": "string"}
    )


def test_a_list_of_every_word_is_left_to_local_validation():
    words = {"type": "string", "enum": [f"w{n}" for n in range(2000)]}
    assert strict_schema(closed(word=words)) == closed(word={"type": "string"})
