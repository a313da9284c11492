"""Decides whether a reply of the simulator says the same as a recorded one.

Every field must be equal, even to `null` against `[]`, unless it is named here.
"""

import json
import re

from harness import Json, expect

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
NEVER = "0001-01-01T00:00:00Z"
FACADES = {"ApplicationOffers", "Cloud", "Controller", "ModelManager", "Pinger", "UserManager"}
# The gateway reads none of these.
IGNORED = {
    # Of a login
    *("servers", "discharge-required", "bakery-discharge-required"),
    # Of a user
    *("display-name", "last-connection"),
    # Of a model
    *("provider-type", "cloud-region", "cloud-credential-tag", "cloud-credential-validity"),
    *("default-series", "default-base", "machines", "counts", "sla", "secret-backends"),
    "supported-features",
    # Of an offer
    *("application-name", "application-description", "charm-url", "endpoints", "spaces"),
    "bindings",
    # Of a cloud, and of a relation
    *("type", "auth-types", "regions", "endpoint", "identity-endpoint", "storage-endpoint"),
    # Of a status
    *("since", "info"),
}
# What a UUID that is new to the comparison belongs to.
NAMES_OF_UUIDS = {"uuid": ("owner-tag", "qualifier", "name"), "offer-uuid": ("offer-url",)}


def objects(value: object) -> list[Json]:
    if isinstance(value, dict):
        return [value, *objects(list(value.values()))]
    return [found for item in value for found in objects(item)] if isinstance(value, list) else []


def named_uuids(reply: Json) -> dict[str, str]:
    return {
        str([entry.get(name) for name in names]): entry[field]
        for entry in objects(reply)
        for field, names in NAMES_OF_UUIDS.items()
        if field in entry
    }


class Side:
    """Brings the replies of one controller to a form in which they can be compared."""

    def __init__(self) -> None:
        self.creations: dict[str, list[str]] = {}

    def creation(self, user: Json) -> str:
        """Numbers a user's creation times, so that what counts is whether the time changed."""
        if user["date-created"] == NEVER:
            return NEVER
        seen = self.creations.setdefault(user["username"], [])
        if user["date-created"] not in seen:
            seen.append(user["date-created"])
        return f"creation {seen.index(user['date-created'])}"

    def plain(self, value: object, field: str = "") -> object:
        if isinstance(value, dict):
            kept = {k: self.plain(v, k) for k, v in value.items() if k not in IGNORED}
            if "date-created" in value:
                kept["date-created"] = self.creation(value)
            # The estate does not say which model consumes an offer.
            if field == "connections":
                del kept["source-model-tag"]
            return kept
        if not isinstance(value, list):
            return value
        if field == "facades":
            value = [facade for facade in value if facade["name"] in FACADES]
        return [self.plain(item, field) for item in value]


def in_order(value: object, is_aligned: bool) -> object:
    """Sorts every list, except results that answer the request's items one by one."""
    if isinstance(value, list):
        items = [in_order(item, is_aligned) for item in value]
        return sorted(items, key=lambda item: json.dumps(item, sort_keys=True))
    if not isinstance(value, dict):
        return value
    return {
        key: [in_order(result, is_aligned) for result in item]
        if key == "results" and is_aligned and item
        else in_order(item, is_aligned)
        for key, item in value.items()
    }


def has_aligned_results(request: Json) -> bool:
    bulk = ("changes", "entities", "offer-urls", "users", "models", "Offers")
    return request["request"] != "ModelUserInfo" and any(map(request["params"].get, bulk))


class Comparison:
    def __init__(self, uuids: dict[str, str]) -> None:
        """Takes the simulator's UUID for each recorded one, and adds to them as more are made."""
        self.uuids = uuids
        self.real, self.simulated = Side(), Side()

    def learn_uuids(self, recorded: Json, actual: Json) -> None:
        ours = named_uuids(actual)
        for name, uuid in named_uuids(recorded).items():
            if name in ours and uuid not in self.uuids and ours[name] not in self.uuids.values():
                self.uuids[uuid] = ours[name]

    def difference(self, request: Json, recorded: Json, actual: Json) -> str | None:
        self.learn_uuids(recorded, actual)
        text = re.sub(UUID, lambda uuid: self.uuids.get(uuid[0], uuid[0]), json.dumps(recorded))
        expected, got = (
            json.dumps(in_order(side.plain(reply), has_aligned_results(request)), sort_keys=True)
            for side, reply in [(self.real, json.loads(text)), (self.simulated, actual)]
        )
        return None if expected == got else f"  real Juju: {expected}\n  simulator: {got}"


def check_the_comparison() -> None:
    one, two, three = (f"00000000-0000-4000-8000-00000000000{digit}" for digit in "123")
    bulk = {"request": "UserInfo", "params": {"entities": [{}, {}]}}

    def agrees(*pairs: tuple[Json, Json]) -> bool:
        comparison = Comparison({})
        return not any(comparison.difference(bulk, real, ours) for real, ours in pairs)

    def made(name: str, uuid: str) -> Json:
        return {"name": name, "uuid": uuid}

    def bob(time: str) -> Json:
        return {"username": "bob", "date-created": time}

    expect(agrees(({"users": [1, 2]}, {"users": [2, 1]})), True, "agreement on a list's order")
    expect(agrees((made("a", one), made("a", two))), True, "agreement on a new UUID")
    expect(agrees((bob("1"), bob("5")), (bob("2"), bob("6"))), True, "agreement on times")
    differences: dict[str, list[tuple[Json, Json]]] = {
        "another code": [({"error-code": "not found"}, {"error-code": ""})],
        "a missing field": [({"life": "alive"}, {})],
        "a name that comes twice": [({"users": [1, 1]}, {"users": [1]})],
        "results out of order": [({"results": [1, 2]}, {"results": [2, 1]})],
        "a kept UUID": [(made("a", one), made("a", two)), (made("a", three), made("a", two))],
        "a kept creation time": [(bob("1"), bob("5")), (bob("2"), bob("5"))],
    }
    for what, pairs in differences.items():
        expect(agrees(*pairs), False, f"agreement despite {what}")
