"""A full disk, a read-only folder or a damaged file costs no result and gives no wrong one."""

import asyncio
import os
import random
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

import llmpsrl
from llmpsrl import BadInput
from llmpsrl.runs.run import Run
from llmpsrl.tui.state.recording import Recording
from tests.loopback import Loopback
from tests.playing import Played, bandit_player, play, resume

resource = pytest.importorskip("resource")
NOBODY = 65534


@contextmanager
def files_limited_to(size):
    """To SQLite this is a full disk: a write past the limit fails."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
        sys.dont_write_bytecode = before


@contextmanager
def read_only(folder):
    """Permissions do not bind root, who is therefore someone else meanwhile."""
    user = os.geteuid()
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555)
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)
        for path in (folder, *folder.iterdir()):
            path.chmod(0o755)


def copy_as_if_killed(copy, *files):
    """Files of a run that is still open. It has finished 2 trials, and a third in its log."""
    with Run.resume(play("lock", "psrl", trials=2).folder, trials=3) as run:
        asyncio.run(run.play())
        for name in files:
            shutil.copy(run.folder / name, copy)
    return Played(run.folder, [], []).totals().tolist()


@pytest.mark.parametrize("size", [100_000, 400_000])
def test_a_full_disk_stops_the_run_which_then_resumes_to_the_clean_result(cli, size):
    with Loopback(bandit_player) as server:
        model = server.spec("vllm:test") + ",price=1/1"
        clean = play("bernoulli", "naive", model, trials=2, episodes=10)
        server.requests.clear()
        command = ["bernoulli", "-a", "naive", "-m", model, "--trials=2", "--episodes=10"]
        with files_limited_to(size):
            stopped = cli("run", *command, "--out=full", "--json")
        assert (stopped.status, stopped.json["complete"]) == (3, False)
        assert "free space" in stopped.err
        assert "llmpsrl resume full" in stopped.err
        with files_limited_to(1000):
            assert cli("report", "full", "--json").json["results"] == stopped.json["results"]
            assert cli("resume", "full").status == 3
        finished = resume("full")
    assert [finished.trial_events(0, t) for t in (0, 1)] == [
        clean.trial_events(0, t) for t in (0, 1)
    ]
    assert 20 <= len(server.requests) <= 20 + 2


def test_a_disk_that_is_full_from_the_start_leaves_no_half_made_run():
    with files_limited_to(10_000), pytest.raises(BadInput, match="Cannot write a run in full"):
        play("lock", "psrl", out="full")
    assert not list(Path("full").glob("run*"))
    assert len(play("lock", "psrl", trials=2, out="full").totals()) == 2


@pytest.mark.parametrize(
    ("files", "trials"), [(["run.sqlite"], 2), (["run.sqlite", "run.sqlite-wal"], 3)]
)
def test_a_killed_run_is_read_from_a_read_only_folder_and_is_not_resumed_there(files, trials):
    # Not under tmp_path, which only its owner may enter.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        totals = copy_as_if_killed(folder, *files)
        with read_only(folder):
            assert Played(folder, [], []).totals().tolist() == totals[:trials]
            with pytest.raises(BadInput, match=r"Cannot write a run in .* Permission denied"):
                resume(folder)
        assert sorted(file.name for file in folder.iterdir()) == files


def test_the_log_of_a_run_that_was_moved_away_does_not_enter_a_new_run():
    Path("old").mkdir()
    copy_as_if_killed("old", "run.sqlite-wal")
    with pytest.raises(BadInput, match=r"already holds a run \(run.sqlite-wal\)"):
        play("bernoulli", "psrl", out="old")


def test_a_link_to_a_run_shares_its_lock():
    played = play("lock", "psrl", trials=2)
    Path("run.sqlite").symlink_to(played.folder / "run.sqlite")
    with Run.resume(played.folder), pytest.raises(BadInput, match="Another process"):
        resume(".")


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE scores SET regret = zeroblob(length(regret))",
        "UPDATE scores SET count = 1",
        "UPDATE meta SET value = replace(value, '\"seed\": 0', '\"seed\": 4')",
    ],
)
def test_a_changed_result_or_setting_is_noticed_and_nothing_is_written(change):
    file = play("lock", "psrl", trials=2).folder / "run.sqlite"
    with closing(sqlite3.connect(file)) as db, db:
        db.execute(change)
        rows = list(db.iterdump())
    for attempt in (llmpsrl.report, lambda run: resume(run, trials=5)):
        with pytest.raises(BadInput, match=r"checksum\. It is damaged"):
            attempt(file)
    with closing(sqlite3.connect(file)) as db:
        assert list(db.iterdump()) == rows


def test_a_file_without_checksums_is_read_and_resumed():
    played = play("lock", "psrl", trials=2)
    before = played.totals().tolist()
    with closing(sqlite3.connect(played.folder / "run.sqlite")) as db:
        for table in ("meta", "scores"):
            db.execute(f"ALTER TABLE {table} DROP COLUMN checksum")
    assert played.totals().tolist() == before
    assert resume(played, trials=3).totals().tolist()[:2] == before


@pytest.mark.parametrize("cases", [20, pytest.param(200, marks=pytest.mark.slow)])
def test_random_damage_gives_the_right_scores_or_a_clear_error(cases):
    # A stored run, since a new one's times would change which bytes are hit.
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1/prompted", "copy")
    played, rng = Played(Path(folder), [], []), random.Random(0)
    file, right = played.folder / "run.sqlite", [played.totals(e).tolist() for e in (0, 1)]
    whole, refused = file.read_bytes(), 0
    used = [place for place, byte in enumerate(whole) if byte]
    for place in rng.sample(used, cases):
        flipped = bytes([whole[place] ^ 1 << rng.randrange(8)])
        damage = rng.choice([flipped, bytes(512)])
        file.write_bytes(whole[:place] + damage + whole[place + len(damage) :])
        with suppress(BadInput):
            Recording.read(played.folder)
        try:
            llmpsrl.report(played.folder).to_json()
            assert [played.totals(entry).tolist() for entry in (0, 1)] == right
        except BadInput:
            refused += 1
    assert 0 < refused < cases
