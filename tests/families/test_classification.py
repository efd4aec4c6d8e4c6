import hashlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

import llmpsrl
from llmpsrl import BadInput
from llmpsrl.families.classification import env
from llmpsrl.families.classification import env as env_module
from llmpsrl.families.task import load_task
from llmpsrl.runs.events import Stepped
from tests.playing import play, resume

PETS = """grams;coat;class
4000;fur;cat
4100;fur;cat
;feathers;bird
30,5;feathers;bird
9e6;;whale
8e6;;whale
5;fur;
6;fur;
"""


def table(text, name="t.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def steps(played, trial=0):
    return [moment for moment in played.trial_events(0, trial) if isinstance(moment, Stepped)]


def test_a_trial_meets_each_row_once_a_lap_in_words_and_the_right_label_pays():
    rows = {
        "Context: grams = 4000, coat = fur.": "cat",
        "Context: grams = 4100, coat = fur.": "cat",
        "Context: grams = unknown, coat = feathers.": "bird",
        "Context: grams = 30.5, coat = feathers.": "bird",
        "Context: grams = 9000000, coat = unknown.": "whale",
        "Context: grams = 8000000, coat = unknown.": "whale",
    }
    played = play(table(PETS), ["naive"], trials=2, episodes=12)
    seen = [step.state for step in steps(played)]
    assert sorted(seen[:6]) == sorted(seen[6:]) == sorted(rows)
    assert seen[:6] != seen[6:]
    assert seen != [step.state for step in steps(played, 1)]
    for step in steps(played):
        assert step.reward == 1 - step.regret == (step.action == rows[step.state])
    report = llmpsrl.report(played.folder)
    assert "The table has 6 rows, so later episodes show them again" in report.warnings[0]
    assert "Rows that were left out for having no label, or NA: 2." in report.remarks


def test_rows_that_look_alike_and_differ_in_label_cost_the_oracle_no_regret():
    file = table("x,y\n0,a\n0,a\n-0,a\n0,b\n1,b\n")
    played = play(file, ["oracle", "random"], trials=200)
    assert (played.totals(0) == 0).all()
    assert (played.scores(0).reward.sum(axis=1) == 4).all()
    assert set(played.scores(1).regret.ravel()) == {0, 0.5, 1}


def test_a_table_with_wild_scales_is_learnt_and_its_row_numbers_give_nothing_away():
    x = np.random.default_rng(0).random((2, 300))
    order = np.argsort(x[0] > x[1])
    rows = (f"{n},{1e9 + 1e3 * a},{1e-9 * b},{a > b}\n" for n, (a, b) in enumerate(x.T[order]))
    file = table("n,big,tiny,label\n" + "".join(rows))
    assert play(file, ["lin-ucb"], trials=5).scores().regret[:, 100:].mean() < 0.08
    blind = play(file, ["lin-ucb"], trials=5, set={"ignore": "big"})
    assert blind.scores().regret[:, 100:].mean() > 0.2


def test_a_run_keeps_its_table_and_goes_on_without_the_file():
    file = table("x,y\n" + "".join(f"{n * 7 % 30},{n % 3}\n" for n in range(30)))
    whole, part = play(file, ["lin-ucb"], trials=4), play(file, ["lin-ucb"], trials=2)
    Path(file).unlink()
    assert (resume(part, trials=4).scores().regret[:, :15] == whole.scores().regret[:, :15]).all()


def test_a_table_too_large_to_store_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(env_module, "MOST_STORED", 10)
    file = table("x,y\n" + "".join(f"{n}.5,{n // 15}\n" for n in range(30)))
    stored = env.StoredTable(**load_task(file, {})[0].parameters["table"])
    contexts, answers = stored.unpack()
    assert (contexts[:, 0] // 15 == answers).all()
    assert set(answers) == {0, 1}
    assert stored.notes == ("The run uses a random 10 of the table's 30 rows.",)


@pytest.mark.parametrize(
    ("text", "given", "cause"),
    [
        ("a,b\n1,x\n2,y\n", {}, "--set label=NAME. Its columns are a, b"),
        (",a,b\n0,1,y\n1,2,n\n2,3,y\n", {}, "Its columns are a, b"),
        ("a,b\n1,x\n2,x\n", {"label": "b"}, "has 1 different labels"),
        ("a,b\n1,x\n2,y\n3,z\n", {"label": "a"}, "has 3 different labels in 3 rows"),
        ("a,b\n1,x\n1,y\n", {"label": "b"}, "no column to learn the labels from. Left out"),
        ("a,b\n1,x\n2,y\n", {"lable": "b"}, "Did you mean 'label'"),
        ("age,y\n1,x\n2,y\n", {"ignore": ["ages"]}, "Did you mean 'age'"),
    ],
)
def test_a_table_that_is_no_bandit_names_the_remedy(text, given, cause):
    with pytest.raises(BadInput, match=cause):
        load_task(table(text), given)


def test_a_public_table_names_the_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.datasets", None)
    with pytest.raises(BadInput, match="needs the extra 'datasets'"):
        load_task("sklearn:wine", {})


@pytest.mark.datasets
@pytest.mark.parametrize(
    ("name", "rows", "features", "arms"),
    [
        ("iris", 150, 4, 3),
        ("wine", 178, 13, 3),
        ("breast-cancer", 569, 30, 2),
        ("digits", 1797, 61, 10),
    ],
)
def test_a_bundled_table_is_a_bandit_that_can_be_learnt(name, rows, features, arms):
    loaded = load_task(f"sklearn:{name}", {})[0].loaded
    assert (loaded.traits.rows, loaded.problem.features, loaded.problem.arms) == (
        rows,
        features,
        arms,
    )
    played = play(f"sklearn:{name}", ["lin-ucb", "random"], trials=3, episodes=min(rows, 700))
    assert played.totals(0).mean() < 0.6 * played.totals(1).mean()


ARFF = b"""@relation pets
@attribute grams numeric
@attribute coat {fur,feathers}
@attribute kind {cat,bird}
@data
4000,fur,cat
?,feathers,bird
30,feathers,bird
5000,fur,cat
20,?,bird
"""


@pytest.fixture
def openml(monkeypatch, tmp_path):
    """OpenML's answers for the data set 7, from a loopback server."""
    from sklearn.datasets import _openml

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            page = pages.get(self.path)
            self.send_response(200 if page else 412)
            self.end_headers()
            self.wfile.write(page if isinstance(page, bytes) else json.dumps(page).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        described = {"status": "active", "format": "ARFF", "description": "", "url": f"{url}/arff"}
        described["md5_checksum"] = hashlib.md5(ARFF).hexdigest()
        plain = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": 0}
        kinds = {"grams": "numeric", "coat": "nominal", "kind": "nominal"}
        columns = [
            {"index": n, "name": name, "data_type": kind, "is_target": str(n == 2).lower(), **plain}
            for n, (name, kind) in enumerate(kinds.items())
        ]
        qualities = [{"name": "NumberOfInstances", "value": "5"}]
        pages = {
            "/info/7": {"data_set_description": described},
            "/features/7": {"data_features": {"feature": columns}},
            "/qualities/7": {"data_qualities": {"quality": qualities}},
            "/arff": ARFF,
        }
        for page in ("info", "features", "qualities"):
            monkeypatch.setattr(_openml, f"_DATA_{page.upper()}", f"{url}/{page}/{{}}")
        monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield
        server.shutdown()


@pytest.mark.datasets
def test_an_openml_table_keeps_its_categories_and_its_gaps(openml):
    stored = env.StoredTable(**load_task("openml:7", {})[0].parameters["table"])
    contexts, answers = stored.unpack()
    assert [stored.arms[answer] for answer in answers] == ["cat", "bird", "bird", "cat", "bird"]
    assert contexts[[0, 1, 4]].tolist() == [[4000, 0, 1, 0], [2015, 1, 0, 1], [20, 0, 0, 0]]
    with pytest.raises(BadInput, match=r"Cannot fetch openml:8: .*not found"):
        load_task("openml:8", {})
