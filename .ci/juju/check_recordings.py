"""Replays recordings of real Juju controllers against the simulator, in order, over the wire.

The simulator is given each recording's starting estate and its requests, and never a reply.
"""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from websockets.sync.client import ClientConnection

from check_frames import REFERENCE
from compare_replies import UUID, Comparison, check_the_comparison
from harness import Client, Json, Process, dial, expect, logged_in, running

PASSWORD = "a password of the user's own"
SKIPPED = {"Cloud.ListCloudInfo": "not simulated: it names no cloud, so the gateway cannot use it"}
# Juju makes these itself.
BUILT_IN_USERS = {"admin", "juju-metrics", "everyone@external"}


@dataclass(frozen=True)
class Recording:
    """A file, and what happened around its calls."""

    version: str
    # No agent ran, so a relation kept the status that it was made with.
    relation_status: str
    # What the controller's own workers had done by the start of a scene.
    events: dict[str, Json]

    @property
    def path(self) -> Path:
        return REFERENCE / "recorded" / f"{self.version}.jsonl"


RECORDINGS = [
    Recording("3.6.20", "joined", {"destroyed-model": {"do": "remove-model", "model": "bob/prod"}}),
    Recording(
        "4.0.8",
        "joining",
        {
            "model-dead": {"do": "set-life", "model": "alice/web", "life": "dead"},
            "model-gone": {"do": "remove-model", "model": "alice/web"},
            "upgrading": {"do": "set-upgrading", "on": True},
            "upgraded": {"do": "set-upgrading", "on": False},
        },
    ),
]


def succeed(client: Client, method: str, params: Json) -> None:
    for result in client.call(method, params)["results"]:
        expect(result.get("error"), None, f"building the estate with {method} {params}")


def add_offer(process: Process, offer: Json, model_tag: str, status: str) -> str:
    """Makes the offer as its model's owner, and returns its UUID."""
    url = offer["url"]
    owner, name = url.split("/")[0], url.split(".")[-1]
    with logged_in(process.details | {"username": owner}) as client:
        made = {"model-tag": model_tag, "offer-name": name}
        succeed(client, "ApplicationOffers.Offer", {"Offers": [made]})
        changes = [
            {"user-tag": f"user-{user}", "action": "grant", "access": level, "offer-url": url}
            for user, level in offer["grants"].items()
            if user not in (owner, "everyone@external")
        ]
        succeed(client, "ApplicationOffers.ModifyOfferAccess", {"changes": changes})
        found = client.call("ApplicationOffers.ApplicationOffers", {"offer-urls": [url]})
    for user in offer["connections"]:
        process.command({"do": "relate", "offer": url, "user": user, "status": status})
    return str(found["results"][0]["result"]["offer-uuid"])


def add_model(process: Process, admin: Client, model: Json) -> str:
    """Makes the model as its owner, who may do that only meanwhile, and returns its UUID."""
    owner = model["owner"]

    def superuser(action: str) -> None:
        change = {"user-tag": f"user-{owner}", "action": action, "access": "superuser"}
        if owner != "admin":
            succeed(admin, "Controller.ModifyControllerAccess", {"changes": [change]})

    superuser("grant")
    with logged_in(process.details | {"username": owner}) as client:
        params = {"name": model["name"], "owner-tag": f"user-{owner}"}
        made = client.call("ModelManager.CreateModel", params, 10)
    superuser("revoke")
    return str(made["uuid"])


def build_estate(process: Process, recording: Recording, estate: Json) -> dict[str, str]:
    """Returns the simulator's UUID for each of the estate's."""
    controller = estate.get("controller-uuid") or estate["controller"]["uuid"]
    uuids = {controller: process.details["uuid"]}
    tags = {}
    with logged_in(process.details) as admin:
        names = [user["name"] for user in estate["users"] if user["name"] not in BUILT_IN_USERS]
        users = [{"username": name, "password": PASSWORD} for name in names]
        succeed(admin, "UserManager.AddUser", {"users": users})
        (first,) = admin.call("ModelManager.ListModels", {"tag": "user-admin"})["user-models"]
        for model in estate["models"]:
            is_first = model["name"] == first["model"]["name"]
            uuid = first["model"]["uuid"] if is_first else add_model(process, admin, model)
            uuids[model["uuid"]] = uuid
            tags[f"{model['owner']}/{model['name']}"] = f"model-{uuid}"
    # Juju 3 picks a grant to delete by its offer's UUID, and the simulator's UUIDs ascend.
    for offer in sorted(estate["offers"], key=lambda offer: offer["uuid"]):
        tag = tags[offer["url"].rsplit(".", 1)[0]]
        uuids[offer["uuid"]] = add_offer(process, offer, tag, recording.relation_status)
    return uuids


class Player:
    """Sends each recorded request on the connection of the user who sent it."""

    def __init__(self, details: Json, uuids: dict[str, str], sockets: ExitStack) -> None:
        self.details = details
        self.uuids = uuids
        self.sockets = sockets
        self.connections: dict[str, ClientConnection] = {}

    def translated(self, request: Json) -> str:
        is_admin = request["params"].get("auth-tag", "").split("@")[0] == "user-admin"
        frame = json.dumps(request | {"request-id": 1})
        frame = frame.replace("<password>", self.details["password"] if is_admin else PASSWORD)
        return re.sub(UUID, lambda uuid: self.uuids.get(uuid[0], uuid[0]), frame)

    def play(self, line: Json) -> Json:
        request = line["request"]
        logs_in = request["request"] == "Login" and "auth-tag" in request["params"]
        if logs_in or line["as"] is None:
            socket = self.sockets.enter_context(dial(self.details))
        else:
            socket = self.connections[line["as"]]
        socket.send(self.translated(request))
        reply: Json = json.loads(socket.recv(timeout=60))
        expect(reply.pop("request-id"), 1, "the request ID")
        if logs_in and (user := reply["response"].get("user-info")):
            self.connections[user["identity"].removeprefix("user-")] = socket
        return reply


def calls(process: Process, recording: Recording, lines: list[Json]) -> Iterator[tuple[int, Json]]:
    """Yields each call with its line number, once the events of its scene have happened."""
    events = dict(recording.events)
    for number, line in enumerate(lines, start=2):
        if event := events.pop(line["scene"], None):
            process.command(event)
        yield number, line
    expect(events, {}, "events whose scene never came")


def replay(recording: Recording) -> bool:
    first, *lines = map(json.loads, recording.path.read_text().splitlines())
    estate = first["estate"]
    (cloud,) = estate["clouds"]
    agreed = skipped = 0
    flags = [f"--version={recording.version}", f"--bare={cloud['name']}"]
    with running(*flags) as process, ExitStack() as sockets:
        uuids = build_estate(process, recording, estate)
        player, comparison = Player(process.details, uuids, sockets), Comparison(uuids)
        for number, line in calls(process, recording, lines):
            method = f"{line['request']['type']}.{line['request']['request']}"
            where = f"{recording.path.name}:{number} ({line['scene']}) {method}"
            if method in SKIPPED:
                skipped += 1
                print(f"skipped {where}: {SKIPPED[method]}")
                continue
            reply = player.play(line)
            if difference := comparison.difference(line["request"], line["reply"], reply):
                print(f"DISAGREES {where}\n{difference}")
            else:
                agreed += 1
    print(
        f"recordings: {agreed} of {len(lines)} calls agree with Juju {recording.version}, "
        f"{skipped} skipped, {len(lines) - agreed - skipped} disagree"
    )
    return agreed > 0 and agreed + skipped == len(lines)


def main() -> None:
    check_the_comparison()
    files = sorted((REFERENCE / "recorded").glob("*.jsonl"))
    expect(files, [recording.path for recording in RECORDINGS], "the recordings")
    outcomes = [replay(recording) for recording in RECORDINGS]
    if not all(outcomes):
        raise SystemExit("the simulator disagrees with real Juju")


if __name__ == "__main__":
    main()
