"""Fails unless the checks of scim2-tester that do not pass are just those that are listed here."""

import os
import sys

from httpx2 import Client
from scim2_client.engines.httpx2 import SyncSCIMClient
from scim2_tester import CheckResult, Status, check_server

PASSING = {Status.SUCCESS, Status.COMPLIANT}
FEWEST_CHECKS = 50

# The title of each check that does not pass, words from its reason, and why that is intended.
EXPECTED: list[tuple[str, str, str]] = [
    (
        "check_remove_attribute",
        "'active'",
        "`active` decides access, so a removal is refused and not taken for either value.",
    ),
]


def excuse(result: CheckResult) -> str | None:
    for title, words, why in EXPECTED:
        if result.title == title and words in (result.reason or ""):
            return why
    return None


def main() -> int:
    http = Client(
        base_url=f"{os.environ['GATEWAY']}/scim/v2",
        headers={"Authorization": f"Bearer {os.environ['DIRECTORY_TOKEN']}"},
    )
    results = check_server(SyncSCIMClient(http), seed=1)
    others = [result for result in results if result.status not in PASSING]
    for result in others:
        print(f"{result.status.name} {result.title}: {result.reason}")
        print(f"    {excuse(result) or 'THIS IS NOT EXPECTED'}")
    print(f"{len(results) - len(others)} of {len(results)} checks pass")
    is_as_listed = {excuse(result) for result in others} == {why for *_, why in EXPECTED}
    return 0 if is_as_listed and len(results) >= FEWEST_CHECKS else 1


if __name__ == "__main__":
    sys.exit(main())
