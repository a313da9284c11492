"""Replays every known grant and revoke of Juju 3.6 and 4 against the simulator, over the wire."""

import json

from check_frames import REFERENCE
from harness import Client, Json, expect, logged_in, simulator

OFFER = "admin/model0.offer0"
USER = "user0"
LOWEST = {"model": "read", "offer": "read", "cloud": "add-model", "controller": "login"}


class Controller:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.model = client.model_tag()

    def change(self, target: str, action: str, level: str) -> Json | None:
        method, where = {
            "model": ("ModelManager.ModifyModelAccess", {"model-tag": self.model}),
            "offer": ("ApplicationOffers.ModifyOfferAccess", {"offer-url": OFFER}),
            "cloud": ("Cloud.ModifyCloudAccess", {"cloud-tag": "cloud-aws"}),
            "controller": ("Controller.ModifyControllerAccess", {}),
        }[target]
        change = {"user-tag": f"user-{USER}", "action": action, "access": level, **where}
        (result,) = self.client.call(method, {"changes": [change]})["results"]
        error: Json | None = result.get("error")
        return error

    def read(self, target: str) -> Json:
        reads: dict[str, tuple[str, Json]] = {
            "model": ("ModelManager.ModelInfo", {"entities": [{"tag": self.model}]}),
            "offer": ("ApplicationOffers.ApplicationOffers", {"offer-urls": [OFFER]}),
            "cloud": ("Cloud.CloudInfo", {"entities": [{"tag": "cloud-aws"}]}),
            "controller": ("UserManager.UserInfo", {"entities": [{"tag": f"user-{USER}"}]}),
        }
        result: Json = self.client.call(*reads[target])["results"][0]["result"]
        return result

    def level(self, target: str) -> str | None:
        view = self.read(target)
        if target == "controller":
            return str(view["access"]) or None
        return next((str(u["access"]) for u in view["users"] if u["user"] == USER), None)


def check(controller: Controller, row: Json) -> None:
    target = row["target"]
    controller.change(target, "revoke", LOWEST[target])
    if row["current"]:
        controller.change(target, "grant", row["current"])
    expect(controller.level(target), row["current"], f"the level before {row}")

    expected = row["error"]
    if expected:
        offer_uuid = controller.read("offer")["offer-uuid"]
        names = {"user": USER, "cloud": "aws", "offer-uuid": offer_uuid}
        expected = {"message": expected["message"].format_map(names), "code": expected["code"]}
    expect(controller.change(target, row["action"], row["level"]), expected, f"the error of {row}")
    expect(controller.level(target), row["after"], f"the level after {row}")


def main() -> None:
    table = json.loads((REFERENCE / "transitions.json").read_text())
    # Juju 2.9 has the transitions and messages of 3.6.
    for dialect, source in [("2.9", "3.6"), ("3.6", "3.6"), ("4", "4")]:
        rows = [row for row in table if row["dialect"] == source]
        if not rows:
            raise SystemExit(f"the table has no rows for Juju {source}")
        with simulator(dialect) as details, logged_in(details) as client:
            controller = Controller(client)
            for row in rows:
                check(controller, row)
        print(f"transitions: {len(rows)} rows agree on the simulated Juju {dialect}")


if __name__ == "__main__":
    main()
