"""Drives the simulator with python-libjuju, Juju's own Python client."""

import asyncio
import os
import tempfile

from juju.client import client
from juju.controller import Controller

from harness import Json, expect, simulator

OFFER = "admin/model0.offer0"
USER = "user0"


async def check_model(controller: Controller) -> None:
    models = await controller.model_uuids(all=True)
    expect(sorted(models), ["controller", "model0"], "the models")
    for change, level, expected in [
        (controller.grant_model, "read", ["read"]),
        (controller.grant_model, "admin", ["admin"]),
        (controller.revoke_model, "admin", ["write"]),
        (controller.revoke_model, "read", []),
    ]:
        await change(USER, models["model0"], level)
        info = await controller.get_model_info(model_uuid=models["model0"])
        levels = [user.access for user in info.users if user.user == USER]
        expect(levels, expected, f"the level after {change.__name__} {level}")


async def check_offer(controller: Controller) -> None:
    facade = client.ApplicationOffersFacade.from_connection(controller.connection())
    for action, level, expected in [
        ("grant", "consume", ["consume"]),
        ("revoke", "consume", ["read"]),
        ("revoke", "read", []),
    ]:
        change = client.ModifyOfferAccess(
            access=level, action=action, offer_url=OFFER, user_tag=f"user-{USER}"
        )
        await facade.ModifyOfferAccess(changes=[change])
        (offer,) = (await controller.list_offers("model0")).results
        expect(offer.offer_url, OFFER, "the offer")
        levels = [user.access for user in offer.users if user.user == USER]
        expect(levels, expected, f"the level on the offer after {action} {level}")


async def check(details: Json) -> None:
    controller = Controller()
    await controller.connect(
        endpoint=details["address"],
        cacert=details["ca_cert"],
        username="admin",
        password=details["password"],
    )
    try:
        await check_model(controller)
        await check_offer(controller)
    finally:
        await controller.disconnect()


def main() -> None:
    with tempfile.TemporaryDirectory() as empty:
        # Keeps the client away from any real client store, and from any proxy.
        os.environ.update(JUJU_DATA=empty, no_proxy="127.0.0.1")
        # This release of the client refuses a server of any other major version.
        with simulator("3.6") as details:
            asyncio.run(asyncio.wait_for(check(details), timeout=120))
    print("python-libjuju: grants and revokes work on the simulated Juju 3.6")


if __name__ == "__main__":
    main()
