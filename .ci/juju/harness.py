"""Starts the standalone simulator and speaks raw RPC to it."""

import json
import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import PIPE, Popen
from typing import IO, Any

from websockets.sync.client import ClientConnection, connect

Json = dict[str, Any]


def expect(actual: object, expected: object, what: str) -> None:
    if actual != expected:
        raise SystemExit(f"{what}: expected {expected!r}, got {actual!r}")


class Process:
    """A running simulator."""

    def __init__(self, commands: IO[str], answers: IO[str]) -> None:
        self.commands = commands
        self.answers = answers
        self.details: Json = json.loads(answers.readline())

    def command(self, command: Json) -> None:
        print(json.dumps(command), file=self.commands, flush=True)
        expect(self.answers.readline(), "ok\n", f"the answer to {command}")


@contextmanager
def running(*flags: str) -> Iterator[Process]:
    command = [os.environ.get("SIMULATOR", "target/debug/examples/simulator"), *flags]
    # Leaving the block closes its input, which stops it.
    with Popen(command, stdin=PIPE, stdout=PIPE, text=True) as process:
        assert process.stdin
        assert process.stdout
        yield Process(process.stdin, process.stdout)


@contextmanager
def simulator(dialect: str, *flags: str) -> Iterator[Json]:
    """Yields how to reach a controller that has user0, admin/model0 and admin/model0.offer0."""
    estate = ["--users=1", "--models=1", "--offers=1"]
    with running(f"--dialect={dialect}", *estate, *flags) as process:
        yield process.details


class Client:
    """A logged-in connection, with one call in flight at a time."""

    def __init__(self, socket: ClientConnection, details: Json) -> None:
        self.socket = socket
        self.last_id = 0
        login = {
            "auth-tag": f"user-{details['username']}",
            "credentials": details["password"],
            "client-version": "3.0.0",
        }
        facades = self.call("Admin.Login", login, 3)["facades"]
        self.versions: dict[str, list[int]] = {f["name"]: f["versions"] for f in facades}

    def call(self, name: str, params: Json, version: int | None = None) -> Json:
        facade, method = name.split(".")
        self.last_id += 1
        request = {
            "request-id": self.last_id,
            "type": facade,
            "version": version or max(self.versions[facade]),
            "request": method,
            "params": params,
        }
        self.socket.send(json.dumps(request))
        reply = json.loads(self.socket.recv(timeout=60))
        expect(reply["request-id"], self.last_id, f"the request ID of {name}")
        expect(reply.get("error"), None, f"the error of {name}")
        response: Json = reply["response"]
        return response

    def model_tag(self) -> str:
        listed = self.call("ModelManager.ListModels", {"tag": "user-gateway"})["user-models"]
        return next(f"model-{m['model']['uuid']}" for m in listed if m["model"]["name"] == "model0")


@contextmanager
def dial(details: Json) -> Iterator[ClientConnection]:
    context = ssl.create_default_context(cadata=details["ca_cert"])
    # This client reads on one thread while it writes on another. TLS 1.3 sends session tickets just
    # as the first request is written, and the websocket handshake then sometimes hangs.
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    with connect(
        f"wss://{details['address']}/api",
        ssl=context,
        server_hostname="juju-apiserver",
        proxy=None,
    ) as socket:
        yield socket


@contextmanager
def logged_in(details: Json) -> Iterator[Client]:
    with dial(details) as socket:
        yield Client(socket, details)
