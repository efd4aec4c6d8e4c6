from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llmpsrl import BadInput
from llmpsrl.families.contextual.problem import Column
from llmpsrl.families.tables.cells import read_number
from llmpsrl.families.tables.features import encode, typed_columns
from llmpsrl.families.tables.reader import read_table

CLEAN = "price,town,label\n1234.5,Köln,a\n,Zürich,b\n0.25,Köln,a\n7,Zürich,b\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def features(text, encoding="utf-8"):
    Path("t.csv").write_bytes(text.encode(encoding))
    table = read_table(Path("t.csv"), ["label"])
    used = [column for column in range(len(table.names)) if column != table.column("label")]
    return encode("t.csv", typed_columns(table, used, "ignore it"))


def one_column(name, cells, separator=";"):
    return features("".join(f"{cell}{separator}label\n" for cell in [name, *cells]))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (EUROPEAN, "utf-8"),
        ("Preise, 2026\n\nlabel\n" + EUROPEAN.replace("1234", "1.234") + ";;\n", "utf-8"),
        ("sep=;\n" + EUROPEAN.replace("1234", "1\u202f234").replace("\n", ";\n"), "utf-8"),
        (CLEAN.replace("1234.5", '"$1,234.50"').replace("0.25", "25%"), "utf-8"),
        (CLEAN.replace("\n,", "\nN/A,").replace("label", " LABEL "), "utf-8"),
        (CLEAN.replace("7,Zü", "7e0, zu\u0308").replace("0.25", "price,town,label\n.25"), "utf-8"),
    ],
    ids=range(9),
)
def test_a_table_as_people_export_it_gives_the_same_features(text, encoding):
    columns, contexts, _ = features(text, encoding)
    assert columns == (Column("price", gaps=True), Column("town", ("Zürich",), "Köln"))
    assert contexts.tolist() == [[1234.5, 0, 0], [7, 1, 1], [0.25, 0, 0], [7, 0, 1]]


@settings(derandomize=True, max_examples=60)
@given(st.floats(-1e12, 1e12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_number_reads_back_in_any_convention(value, marks):
    written = f"{value:,.4f}".translate(str.maketrans(",.", marks))
    assert read_number(written, marks[1]) == float(f"{value:.4f}")


def test_thousands_and_decimals_are_told_apart_by_the_rest_of_the_file_or_not_at_all():
    assert features("n;p;label\n1.234;0,5;a\n7;1;b\n").contexts[0, 0] == 1234
    assert features("n;p;label\n1.234;0.5;a\n7;1;b\n").contexts[0, 0] == 1.234
    assert one_column("n", ["1.234", "7"], ",").contexts[0, 0] == 1.234
    with pytest.raises(BadInput, match=r"line 3 .*: n is '1,234', which may have decimals or"):
        one_column("n", ["7", "1,234"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("price,label\n", "no rows under its header"),
        (CLEAN.replace("0.25", "#DIV/0!"), r"line 4 \(row 3 .*price is '#DIV/0!', among numbers"),
        (CLEAN.replace("0.25", "1e999"), "price is '1e999'"),
        (CLEAN.replace("0.25", "0,25"), "line 4 has more cells than the header"),
        (CLEAN + "3,Kö", "line 6 has 2 of the header's 3 cells"),
        (CLEAN + "Total,1,\n", "line 6 .* holds totals"),
        (CLEAN.replace("town", "price"), "two columns 'price'"),
        (CLEAN.replace("label", "lable"), "no column 'label'. Did you mean 'lable'"),
        (",".join(["label", *map(str, range(5000))]), "the limit is 5,000"),
    ],
    ids=range(10),
)
def test_a_table_that_cannot_be_read_names_the_place_and_the_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        features(text)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("", [4, 9, 2], "it numbers the rows"),
        ("PassengerId", [4, 9, 2], "it numbers the rows"),
        ("case", [*range(20), *range(25, 40)], "it numbers the rows"),
        ("name", ["Ann", "Bo", "Cy"], "few rows share a text"),
        ("year", [2026, 2026], "every row has the same value"),
    ],
)
def test_a_column_that_cannot_help_or_would_give_the_row_away_is_left_out(name, cells, reason):
    rows = "".join(f"{cell},{n % 2},x\n" for n, cell in enumerate(cells))
    columns, _, notes = features(f"{name},paid,label\n{rows}")
    assert columns == (Column("paid"),)
    assert reason in notes[0]


def test_numbers_with_a_recurring_word_are_categories_and_so_are_codes():
    assert one_column("doors", ["2", "4", "5+", "2", "4"] * 2).columns[0].levels == ("2", "4", "5+")
    assert one_column("seat", ["1_2", "2_1", "3_1"] * 2).columns[0].levels == ("1_2", "2_1", "3_1")


def test_only_the_commonest_texts_get_a_feature():
    columns, contexts, notes = one_column("town", [f"t{n}" for n in range(40) for _ in range(n)])
    assert set(columns[0].levels) == {f"t{n}" for n in range(10, 40)}
    assert np.bincount(contexts.sum(axis=1).astype(int)).tolist() == [45, 735]
    assert notes == ["At most the 30 commonest texts are told apart: town."]
