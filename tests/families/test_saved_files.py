"""Tables and word lists as people save them give the clean file's result, or name the cause."""
# ruff: noqa: RUF001  Greek and Turkish letters are the subject.

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

import llmpsrl
from llmpsrl import BadInput
from llmpsrl.core.protocols import Briefing
from llmpsrl.families.classification.env import StoredTable
from llmpsrl.families.guessing.spelling import fold
from llmpsrl.families.task import load_task
from llmpsrl.families.text import Setting
from llmpsrl.llm.prompts.templates import Prompts

POINTS = "1.5,2.1,red\n1.4,2.2,red\n4.1,0.2,blue\n4.3,0.1,blue\n"
FACTS = "animal,flies,swims\nbat,yes,no\ncod,no,yes\nduck,yes,yes\n"


def table(content, name="t.csv", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return StoredTable(**load_task(name, options)[0].parameters["table"])


def task(family, key, text, encoding="utf-8", **options):
    Path("data.txt").write_bytes(text.encode(encoding))
    Path("task.toml").write_text(f'family = "{family}"\n[parameters]\n{key} = "data.txt"\n')
    return load_task("task.toml", options)[0]


def words(text, **options):
    return task("guessing", "secrets", text, **options)


def ages(gap):
    return "age,label\n" + "".join(f"{20 + n % 17 if n % 5 else gap},{n % 2}\n" for n in range(60))


@pytest.mark.parametrize("word", ["unknown", "refused", "k. A."])
def test_a_word_for_a_missing_number_is_an_empty_cell(word):
    assert table(ages(word)) == table(ages(""))
    assert table(ages(word)).columns[0].gaps


def test_numbers_that_become_categories_get_a_note():
    assert table(ages("65+")).notes == (
        "Read as categories, since some cells are not numbers: age.",
    )


def test_the_header_of_a_joined_export_is_no_row():
    export = "\ufeffx,label\r\na,yes\r\nc,no\r\n"
    assert (table(export * 2).arms, table(export * 2).rows) == (("no", "yes"), 4)


@pytest.mark.parametrize("gap", ["NA", "n/a", "NaN", "NULL", "?"])
def test_a_missing_label_is_no_arm(gap):
    rows = f"x,label\n1,none\n2,-\n3,{gap}\n" + "1,none\n2,-\n"
    assert (table(rows).arms, table(rows).rows) == (("-", "none"), 4)
    assert table(rows) == table(rows.replace(gap, ""))


def test_na_can_be_a_region_in_a_context():
    assert table("region,label\n" + "EU,a\nNA,b\nAS,a\n" * 2).columns[0].levels == (
        "AS",
        "EU",
        "NA",
    )


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("x,label\r\n1,Don’t\r\n2,none\r\n".encode("cp1252"), 2),
        ("x,label\n1,Café\n2,Thé\n".encode() + "3,Café\n".encode("cp1252"), 4),
        ("x,label\nДа,1\n".encode("cp1251"), 2),
    ],
)
def test_a_code_page_is_refused_and_not_guessed_at(content, line):
    with pytest.raises(BadInput, match=f"not UTF-8 text: line {line} is in another encoding"):
        table(content)


@pytest.mark.parametrize(("name", "separator"), [("t.csv", ","), ("t.data", ","), ("t.txt", "  ")])
@pytest.mark.parametrize("options", [{}, {"label": "red"}])
def test_a_table_without_a_header_is_told_so_and_is_read_with_one(name, separator, options):
    with pytest.raises(BadInput, match="has no header: line 1 looks like the rows under it"):
        table(POINTS.replace(",", separator), name, **options)
    headed = "a,b,label\n" + POINTS
    assert table(headed.replace(",", separator), name) == table(headed)


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,colour", "a,b,red"])
def test_a_header_may_hold_numbers_or_one_of_its_values(header):
    assert table(f"{header}\n{POINTS}", label=header.split(",")[-1]).rows == 4


def test_columns_whose_names_differ_in_case_are_two_columns():
    text = "t,T,label\n" + POINTS
    assert [column.name for column in table(text).columns] == ["t", "T"]
    assert table(text, ignore="T").unpack()[0].ravel().tolist() == [1.5, 1.4, 4.1, 4.3]
    with pytest.raises(BadInput, match="has the columns 'Ab' and 'aB'"):
        table("Ab,aB,label\n" + POINTS, ignore="ab")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.JSONL"])
def test_another_format_is_to_be_saved_as_csv(name):
    with pytest.raises(BadInput, match=r"is not a CSV file\. Save the table as CSV"):
        table(b"PK\x03\x04\xff", name)


def test_a_task_file_from_notepad_is_no_table():
    Path("mine.toml.txt").write_text('family = "deepsea"', encoding="utf-16")
    assert load_task("mine.toml.txt", {})[0].family == "deepsea"


@pytest.mark.parametrize(
    "saved",
    [
        "flies,animal,swims\nyes,bat,no\nno,cod,yes\nyes,duck,yes\n",
        FACTS.replace("bat", "\x1b[32mbat\x1b[0m"),
    ],
)
def test_facts_are_the_same_in_any_order_of_columns_and_in_colour(saved):
    items = task("things", "table", saved).parameters["table"]["items"]
    assert items == {"bat": [0], "cod": [1], "duck": [0, 1]}


@pytest.mark.parametrize("saved", ["flies,swims\nyes,no\nno,yes\n", FACTS.replace("cod", "")])
def test_facts_need_a_name_in_every_row(saved):
    with pytest.raises(BadInput, match="needs a column with a name in every row"):
        task("things", "table", saved)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("export const WORDS = [\n  'crane',\n  'slate',\n]\n", "line 1: 'export const words ='"),
        ('{"words": ["crane", "slate"]}', "line 1: '{' is not just letters and digits"),
        ("word,count\ncrane,12\nslate,7\n", "line 2: '12' is a number among words"),
    ],
)
def test_length_does_not_make_secrets_of_code_or_headings(text, cause):
    with pytest.raises(BadInput, match=cause):
        words(text, length=5)


@pytest.mark.parametrize(
    ("text", "secrets"),
    [
        ("['slate', 'crane']", ["crane", "slate"]),
        ("crane slate\nfjord about\n", ["about", "crane", "fjord", "slate"]),
        ("समाचार\nकिनारा\n", ["किनारा", "समाचार"]),
        ("KİTAP\nSINIR\nSİNİR\n", ["kitap", "sinir", "sınır"]),
        ("ΛΟΓΟΣ\nλογος\n", ["λογοσ"]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_no_word_of_the_right_length_is_lost(text, secrets, encoding):
    loaded = words(text, encoding=encoding, length=len(secrets[0])).loaded
    assert (loaded.problem.words.tolist(), loaded.traits.notes) == (secrets, ())


def test_a_report_says_how_many_entries_length_left_out():
    kept = words("Some short words\ncrane\nslate\nAbe's\nice cream\nfig\n", length=5)
    assert kept.parameters["secrets"] == ["crane", "slate"]
    report = llmpsrl.run("task.toml", "psrl", trials=2, set={"length": 5})
    assert "Entries of `secrets` left out, as not 5 letters or digits: 4." in report.remarks


@pytest.mark.parametrize(
    ("secret", "other", "guess", "marks"),
    [
        ("ΣΚΥΛΑ", "ΛΟΓΟΣ", "ΛΟΓΟΣ", "Y---Y"),
        ("ΣΚΥΛΑ", "ΛΟΓΟΣ", "λογος", "Y---Y"),
        ("sınır", "sinir", "SINIR", "GGGGG"),
        ("sınır", "sinir", "SİNİR", "G-G-G"),
        ("sinir", "kalem", "SINIR", "GGGGG"),
    ],
)
def test_a_letter_is_one_symbol_in_either_case_and_any_place(secret, other, guess, marks):
    game = words(f"{secret}\n{other}\n", secret=secret)
    environment = game.loaded.environment(0, range(1), None)
    form = game.form(game.loaded.problem, Setting("", None, Briefing(), Prompts.shipped()))
    action = form.read_action(asyncio.run(environment.reset(0)), guess)
    step, _ = asyncio.run(environment.step(action))
    assert "".join("-YG"[mark] for mark in step.observation[0]) == marks


def test_a_stored_alphabet_with_a_final_sigma_keeps_it():
    assert fold("λογος", "γλοςσ") == "λογος"


def test_a_pipe_in_a_code_page_gets_the_output():
    words("ΣΚΥΛΑ\nΛΟΓΟΣ\n")
    command = [sys.executable, "-c", "from llmpsrl.cli import main; main()", "check", "task.toml"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, env=environment, capture_output=True, check=True)
    assert b"The secret is a word of 5 letters (\\u03b1" in done.stdout
