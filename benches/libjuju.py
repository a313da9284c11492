"""Times python-libjuju granting many users read on one model, and prints the milliseconds."""

import asyncio
import json
import sys
import time

from juju.controller import Controller


async def main() -> None:
    job = json.loads(sys.argv[1])
    controller = Controller()
    await controller.connect(
        endpoint=job["address"],
        username=job["username"],
        password=job["password"],
        cacert=job["ca_cert"],
    )
    grants = [controller.grant_model(user, job["model"], "read") for user in job["users"]]
    began = time.perf_counter()
    if job["manner"] == "gather":
        await asyncio.gather(*grants)
    else:
        for grant in grants:
            await grant
    print((time.perf_counter() - began) * 1000)
    await controller.disconnect()


if __name__ == "__main__":
    asyncio.run(main())
