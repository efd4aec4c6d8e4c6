"""A Dask cluster plays the same blocks as this machine, and its faults lose nothing."""

import importlib.util
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import llmpsrl
from llmpsrl.runs.events import Finished
from llmpsrl.runs.play import cluster, remote

ROOT = Path(__file__).parents[2]
SWEEP = {"agents": ["psrl", "greedy"], "trials": 8000, "episodes": 6}
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Dask:
    """A scheduler and its workers, as processes that listen on loopback alone."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        # Neither the scheduler nor a bare worker can import llmpsrl.
        self.bare = self.hiding("llmpsrl")
        self.scheduler = self._start("scheduler", "--port", 0, path=self.bare)
        self.address = self._wait(lambda: json.loads((folder / "at.json").read_text())["address"])

    def hiding(self, package):
        path = self.folder / f"without-{package}"
        path.mkdir(exist_ok=True)
        (path / "sitecustomize.py").write_text(f"import sys\nsys.modules['{package}'] = None\n")
        return path

    def add_worker(self, path=ROOT, threads=1):
        name = f"worker-{len(self.processes)}"
        options = ["--nthreads", threads, "--no-nanny", "--memory-limit", 0, "--name", name]
        worker = self._start("worker", *options, "--local-directory", self.folder, path=path)
        self._wait(lambda: f"Registered to: {self.address}" in self._log(worker))
        return worker

    def remove(self, process):
        process.kill()
        process.wait()

    def _start(self, role, *options, path):
        command = [sys.executable, "-m", "dask", role, *ON_LOOPBACK, *options]
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            process = subprocess.Popen(
                [*map(str, command), "--scheduler-file", "at.json"],
                cwd=self.folder,
                env={**os.environ, "PYTHONPATH": f"{path}{os.pathsep}{ROOT}"},
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process

    def _log(self, process):
        return " ".join((self.folder / f"{self.processes.index(process)}.log").read_text().split())

    def _wait(self, find):
        deadline, process = time.monotonic() + 180, self.processes[-1]
        while process.poll() is None and time.monotonic() < deadline:
            try:
                if found := find():
                    return found
            except (OSError, ValueError):
                pass
            time.sleep(0.05)
        pytest.fail(self._log(process))


@pytest.fixture
def dask(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 60)
    started = Dask(tmp_path_factory.mktemp("dask"))
    yield started
    for process in started.processes:
        started.remove(process)


def after_blocks(count, action):
    """A listener that acts once, when so many blocks are stored."""
    stored = []

    def listen(event):
        if isinstance(event, Finished):
            stored.append(event)
            if len(stored) == count:
                action()

    return listen


def assert_as_local(report):
    local = llmpsrl.run("riverswim", **SWEEP)
    assert report.complete
    for ours, theirs in zip(report, local, strict=True):
        assert np.array_equal(ours.regret, theirs.regret)
        assert np.array_equal(ours.reward, theirs.reward)


@pytest.mark.dask
def test_with_a_worker_killed_midway_the_numbers_equal_a_local_runs(dask, monkeypatch):
    import psutil

    workers = [dask.add_worker(), dask.add_worker()]
    for process in dask.processes:
        sockets = psutil.Process(process.pid).net_connections()
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
    flying, most, play = set(), [], cluster.ClusterExecutor.play

    async def counted(self, block):
        flying.add(block)
        most.append(len(flying))
        try:
            return await play(self, block)
        finally:
            flying.remove(block)

    monkeypatch.setattr(cluster.ClusterExecutor, "play", counted)
    kill = after_blocks(3, lambda: dask.remove(workers[0]))
    report = llmpsrl.run("riverswim", **SWEEP, cluster=dask.address, on_event=kill)
    assert workers[0].poll() is not None
    assert (len(most), max(most)) == (16, 4)
    assert_as_local(report)
    assert dask.address.encode() not in report.files[0].read_bytes()


@pytest.mark.dask
def test_a_lost_scheduler_stops_the_run_and_a_resume_does_not_go_back_to_it(dask, cli, monkeypatch):
    dask.add_worker()
    kill = after_blocks(3, lambda: dask.remove(dask.scheduler))
    with pytest.warns(UserWarning, match=f"was lost.* --cluster {dask.address}$"):
        stopped = llmpsrl.run("riverswim", **SWEEP, cluster=dask.address, on_event=kill)
    assert 3000 <= sum(result.finished for result in stopped) < 16_000
    monkeypatch.setattr(cluster, "_connected", lambda address: pytest.fail("it went back"))
    assert cli("resume", stopped.run).status == 0
    assert_as_local(llmpsrl.report(stopped.run))


@pytest.mark.dask
def test_without_workers_a_run_stops_and_then_resumes_on_new_ones(dask, cli, monkeypatch):
    with monkeypatch.context() as hurried:
        hurried.setattr(cluster, "FIRST_WORKER_SECONDS", 0)
        refused = cli("run", "riverswim", "--cluster", dask.address)
    assert refused.status == 2
    assert f"has no workers. Start some with: dask worker {dask.address}" in refused.err
    assert not Path("runs").exists()

    worker = dask.add_worker()
    monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 0)
    kill = after_blocks(3, lambda: dask.remove(worker))
    with pytest.warns(UserWarning, match="has no workers"):
        stopped = llmpsrl.run("riverswim", **SWEEP, cluster=dask.address, on_event=kill)
    assert not stopped.complete

    dask.add_worker(threads=2)
    resumed = cli("resume", stopped.run, "--cluster", dask.address)
    assert resumed.status == 0
    assert "its other threads are idle" in resumed.err
    assert_as_local(llmpsrl.report(stopped.run))


@pytest.mark.dask
def test_a_worker_that_cannot_give_the_same_numbers_is_refused_before_the_run(dask, cli, tmp_path):
    shutil.copytree(ROOT / "llmpsrl", tmp_path / "other" / "llmpsrl")
    with (tmp_path / "other" / "llmpsrl" / "core" / "seeds.py").open("a") as file:
        file.write("# Another commit.\n")
    faults = [
        (dask.bare, "riverswim", "It cannot import llmpsrl"),
        (tmp_path / "other", "riverswim", f"this machine has {remote.VERSIONS['llmpsrl']}"),
    ]
    if importlib.util.find_spec("gymnasium"):
        lake = ROOT / "examples" / "frozen-lake.toml"
        faults.append((dask.hiding("gymnasium"), lake, "needs the extra 'gym'"))
    for path, task, said in faults:
        worker = dask.add_worker(path)
        refused = cli("run", task, "-a", "psrl", "--cluster", dask.address)
        assert refused.status == 2
        assert f"A worker on {socket.gethostname()} cannot play" in refused.err
        assert said in refused.err
        dask.remove(worker)
    assert not Path("runs").exists()


@pytest.mark.dask
@pytest.mark.parametrize("listening", [False, True], ids=["closed", "silent"])
def test_an_address_with_no_scheduler_is_refused_in_one_line(listening, cli, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listening:
            held.listen()
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        refused = cli("run", "lock", "--cluster", address)
    assert refused.status == 2
    (line,) = refused.err.splitlines()
    assert f"Cannot reach a Dask scheduler at {address}" in line
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--cluster", ""], "is not a scheduler's address"),
        (["--cluster", "127.0.0.1"], "is not a scheduler's address"),
        (["--cluster", "http://127.0.0.1:8787"], "is not a scheduler's address"),
        (["--cluster", "127.0.0.1:99999"], "is not a scheduler's address"),
        (["--cluster", "127.0.0.1:1", "--workers", 2], "Keep one"),
        (["--cluster", "127.0.0.1:1", "-a", "naive"], "Only numeric agents play on a cluster"),
        (["--cluster", "127.0.0.1:1"], "needs the extra 'dask'"),
    ],
)
def test_what_cannot_work_is_refused_without_connecting(words, said, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    refused = cli("run", "bernoulli", *words)
    assert refused.status == 2
    assert said in refused.err
    assert not Path("runs").exists()


def test_an_experiment_file_cannot_name_a_cluster(cli):
    Path("shared.toml").write_text('task = "bernoulli"\ncluster = "tcp://127.0.0.1:1"\n')
    refused = cli("run", "shared.toml")
    assert refused.status == 2
    assert "unknown key 'cluster'" in refused.err


def test_the_source_hash_covers_the_agents_too(tmp_path):
    copy = shutil.copytree(ROOT / "llmpsrl", tmp_path / "llmpsrl")
    show = "from llmpsrl.runs.play.remote import VERSIONS; print(VERSIONS['llmpsrl'])"
    command, env = [sys.executable, "-c", show], {**os.environ, "PYTHONPATH": str(tmp_path)}
    before = subprocess.check_output(command, cwd=tmp_path, env=env)
    with (copy / "agents" / "psrl.py").open("a") as file:
        file.write("# Another commit.\n")
    assert subprocess.check_output(command, cwd=tmp_path, env=env) != before


def test_a_worker_names_the_library_whose_version_differs():
    said = remote.serve({**remote.VERSIONS, "numpy": "1.0"}, b"", [], play=False)
    assert said.startswith(f"It has numpy {np.__version__} and this machine has 1.0")
