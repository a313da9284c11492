"""Validates logged RPC frames against the schemas that Juju publishes.

Each line of the file is a JSON object with facade, version, method and params, and for --replies
also reply, the whole reply frame.
"""

import argparse
import json
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from jsonschema import Draft4Validator

Json = dict[str, Any]

REFERENCE = Path(os.environ.get("JUJU_REFERENCE", "../shared/juju"))
# Go structs that are embedded: the schemas list them, but their fields sit in the parent.
EMBEDDED = {"Address", "CloudDetails", "ApplicationOfferDetails", "ApplicationOfferDetailsV5"}
# Juju publishes only a facade's newest version. These have the same shapes as one that it does.
SAME_AS = {("Controller", 14): 13}


def as_on_the_wire(definitions: Json, is_request: bool) -> Json:
    """Corrects a facade's definitions to what is really sent, and refuses unknown fields."""

    def field(schema: Json) -> Json:
        # Go sends an empty slice as null, and in a reply also an unset time or pointer.
        is_pointer = "$ref" in schema or schema.get("format") == "date-time"
        if schema.get("type") == "array" or (is_pointer and not is_request):
            return {"anyOf": [schema, {"type": "null"}]}
        return schema

    def struct(name: str, schema: Json) -> Json:
        if name == "Number":
            return {"type": "string"}
        if "properties" not in schema:
            return schema
        properties: Json = {}
        for key, value in schema["properties"].items():
            fields = definitions[key]["properties"] if key in EMBEDDED else {key: value}
            properties |= {k: field(v) for k, v in fields.items()}
        # A request may leave out any field, and Juju 4 drops `sla` even from the older shapes.
        required = [k for k in schema.get("required", []) if k in properties and k != "sla"]
        corrected = {"type": "object", "properties": properties, "additionalProperties": False}
        return corrected | ({"required": required} if required and not is_request else {})

    return {name: struct(name, schema) for name, schema in definitions.items()}


@cache
def validators(facade: str, version: int, method: str, part: str) -> list[Draft4Validator]:
    """One for each release that publishes this method at this version of its facade."""
    found = []
    for release in ["2.9", "3.6", "4"]:
        for entry in json.loads((REFERENCE / f"schema-{release}.json").read_text()):
            wanted = (facade, SAME_AS.get((facade, version), version))
            methods = entry["Schema"]["properties"]
            if (entry["Name"], entry["Version"]) == wanted and method in methods:
                nothing = {"type": "object", "additionalProperties": False}
                root = methods[method].get("properties", {}).get(part, nothing)
                definitions = entry["Schema"].get("definitions", {})
                definitions = as_on_the_wire(definitions, is_request=part == "Params")
                found.append(Draft4Validator({**root, "definitions": definitions}))
    return found


def complaints(validator: Draft4Validator, value: Json) -> list[str]:
    errors = list(validator.iter_errors(value))
    messages = []
    for error in errors:
        if error.context:
            # Look inside an "or null" for the real cause.
            errors.extend(e for e in error.context if e.validator_value != "null")
        else:
            messages.append(f"{error.json_path}: {error.message}")
    return messages


def frame_problems(frame: Json, replies: bool) -> list[str]:
    method = (frame["facade"], frame["version"], frame["method"])
    request_validators = validators(*method, "Params")
    if not request_validators:
        return ["no schema has this method at this version"]
    # A request has to suit every release that serves the version; a reply comes from just one.
    params = {} if frame.get("params") is None else frame["params"]
    found = [text for v in request_validators for text in complaints(v, params)]
    if replies and "error" not in frame["reply"]:
        each = [complaints(v, frame["reply"]["response"]) for v in validators(*method, "Result")]
        found += [f"reply {text}" for text in min(each, key=len)]
    return found


def problems(frames: list[Json], required: Iterable[str], replies: bool) -> list[str]:
    found = [] if frames else ["there are no frames"]
    for number, frame in enumerate(frames, start=1):
        where = f"frame {number}, {frame['facade']}({frame['version']}).{frame['method']}"
        found += [f"{where}: {text}" for text in dict.fromkeys(frame_problems(frame, replies))]
    seen = {f"{frame['facade']}.{frame['method']}" for frame in frames}
    return found + [f"no frame calls {name}" for name in required if name not in seen]


def read_frames(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text().splitlines() if line.strip()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--require", action="append", default=[], metavar="FACADE.METHOD")
    parser.add_argument("--replies", action="store_true", help="also validate the replies")
    options = parser.parse_args()
    frames = read_frames(options.file)
    if found := problems(frames, options.require, options.replies):
        raise SystemExit("\n".join(found))
    print(f"schemas: {len(frames)} frames are valid")


if __name__ == "__main__":
    main()
