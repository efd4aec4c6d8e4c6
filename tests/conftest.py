"""Every test runs in its own folder, with no provider's key and no way out of this machine."""

import ipaddress
import json
import os
import signal
import socket
from dataclasses import dataclass

import pytest

from llmpsrl.cli.app import invoke

_MAY_DOWNLOAD = ("local", "ollama", "install")

# A shell starts background jobs with Ctrl-C ignored, which the tests that press it would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _isolated(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL", "_AUTH_TOKEN")) or name == "OLLAMA_HOST":
            monkeypatch.delenv(name)
    if any(request.node.get_closest_marker(mark) for mark in _MAY_DOWNLOAD):
        return
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        if host not in ("localhost", None) and not _is_loopback(host):
            pytest.fail(f"a test tried to reach {host}")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """`cli("run", "lock", "--json")` runs the command line in this process."""

    def call(*arguments):
        capsys.readouterr()
        status = invoke([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return call
