"""Calls every method of the simulator and validates its replies against Juju's schemas."""

import tempfile
from pathlib import Path

from check_frames import problems, read_frames
from harness import Json, expect, logged_in, simulator

OFFER = "admin/model0.offer0"
UNKNOWN_MODEL = "model-00000000-0000-4000-8000-000000000000"
OLDER_SHAPES = {"ModelManager": 10, "ApplicationOffers": 5}


def requests(model: str) -> dict[str, Json]:
    """Where a method is bulk, one item succeeds and one fails."""

    def entities(*tags: str) -> Json:
        return {"entities": [{"tag": tag} for tag in tags]}

    def twice(level: str, where: Json) -> Json:
        change = {"user-tag": "user-user0", "action": "grant", "access": level, **where}
        return {"changes": [change, change]}

    filters = {"Filters": [{"offer-name": "^offer0$"}]}
    users = entities("user-user0", "user-nobody")
    return {
        "Pinger.Ping": {},
        "ModelManager.ModifyModelAccess": twice("read", {"model-tag": model}),
        "ModelManager.ListModels": {"tag": "user-gateway"},
        "ModelManager.ListModelSummaries": {"user-tag": "user-gateway", "all": True},
        "ModelManager.ModelInfo": entities(model, UNKNOWN_MODEL),
        "Controller.ModifyControllerAccess": twice("superuser", {}),
        "Controller.AllModels": {},
        "Controller.GetControllerAccess": users,
        "ApplicationOffers.ModifyOfferAccess": twice("consume", {"offer-url": OFFER}),
        "ApplicationOffers.ApplicationOffers": {"offer-urls": [OFFER, "admin/model0.none"]},
        "ApplicationOffers.FindApplicationOffers": filters,
        "ApplicationOffers.ListApplicationOffers": {"Filters": [{"model-name": "model0"}]},
        "Cloud.ModifyCloudAccess": twice("add-model", {"cloud-tag": "cloud-aws"}),
        "Cloud.Clouds": {},
        "Cloud.CloudInfo": entities("cloud-aws", "cloud-none"),
        "UserManager.UserInfo": users,
        "UserManager.ModelUserInfo": entities(model),
    }


def check(dialect: str, versions: dict[str, int], log: Path) -> None:
    # A filter with no owner means the caller's models, and these are admin's.
    with simulator(dialect, f"--log={log}") as details:
        with logged_in(details | {"username": "admin"}) as client:
            calls = requests(client.model_tag())
            for name, params in calls.items():
                client.call(name, params, versions.get(name.split(".")[0]))
    frames = read_frames(log)
    expect(problems(frames, calls, replies=True), [], f"problems on Juju {dialect}")
    shapes = ", in the older shapes" if versions else ""
    print(f"schemas: {len(frames)} replies are valid on the simulated Juju {dialect}{shapes}")


def check_the_checker() -> None:
    good = {"facade": "ModelManager", "version": 10, "method": "ModifyModelAccess", "params": {}}
    expect(problems([good], [], replies=False), [], "problems with a good frame")
    for what, found in {
        "an unknown method": problems([good | {"method": "Modify"}], [], False),
        "an unknown version": problems([good | {"version": 99}], [], False),
        "an unknown field": problems([good | {"params": {"changes": [{"user": ""}]}}], [], False),
        "a wrong type": problems([good | {"params": {"changes": [{"access": 1}]}}], [], False),
        "an incomplete reply": problems([good | {"reply": {"response": {}}}], [], True),
        "a missing method": problems([good], ["Cloud.Clouds"], False),
        "an empty file": problems([], [], False),
    }.items():
        expect(len(found), 1, f"problems found with {what}")


def main() -> None:
    check_the_checker()
    with tempfile.TemporaryDirectory() as folder:
        for dialect, versions in [("2.9", {}), ("3.6", {}), ("4", {}), ("4", OLDER_SHAPES)]:
            check(dialect, versions, Path(folder, "frames.jsonl"))


if __name__ == "__main__":
    main()
