"""A grant, a review, a team and a request through a generated client. With the demo's variables:

openapi-python-client generate --path openapi/openapi.json --meta none --output-path gateway_client
PYTHONPATH=. python examples/clients/python/life_cycle.py
"""

import os
from typing import TypeVar

from gateway_client import AuthenticatedClient
from gateway_client.api.audit import list_access, list_audit
from gateway_client.api.callers import get_me, revoke_tokens
from gateway_client.api.grants import create_grant, get_grant, put_grant, release_grant
from gateway_client.api.groups import delete_group, delete_member, put_group
from gateway_client.api.requests import (
    approve_request,
    create_request,
    deny_request,
    get_request,
    list_requests,
    withdraw_request,
)
from gateway_client.api.sets import delete_set, put_set
from gateway_client.api.users import list_users
from gateway_client.models import (
    GrantTerms,
    NewGrant,
    NewGroup,
    NewRequest,
    NewSet,
    Problem,
    Reasoned,
    SetBinding,
    TimedMember,
)

T = TypeVar("T")


def succeeded(answer: T | Problem | None) -> T:
    if isinstance(answer, Problem):
        raise SystemExit(f"{answer.code}: {answer.detail}")
    assert answer is not None
    return answer


def grant(client: AuthenticatedClient) -> None:
    user = "a.b+c@example.com"
    wanted = NewGrant(
        kind="offer", target="prod:alice/db.postgresql", user=user, access="consume", ttl="8h"
    )
    made = succeeded(create_grant.sync(client=client, body=wanted, on_behalf_of="alice"))
    assert made.live_access == "consume" and made.expires_at is not None

    # The ETag makes the change fail if the claim has been changed since this read.
    read = get_grant.sync_detailed(made.id, client=client)
    lowered = put_grant.sync(
        made.id, client=client, body=GrantTerms(access="read"), if_match=read.headers["etag"]
    )
    assert succeeded(lowered).live_access == "read"

    released = succeeded(release_grant.sync(made.id, client=client, reason="done"))
    assert released.live_access is None
    gone = get_grant.sync(made.id, client=client)
    assert isinstance(gone, Problem) and gone.code == "grant-not-found"

    trail = succeeded(list_audit.sync(client=client, user=user))
    assert not isinstance(trail, str) and trail.items[-1].action == "lowered"
    print(f"{made.id}: {', '.join(record.action for record in trail.items)}")


def review(client: AuthenticatedClient) -> None:
    found = succeeded(list_users.sync(client=client, search="HEID"))
    assert [(one.user, one.blocked) for one in found.items] == [("heidi", False)]

    etl = "model~prod~frank~etl"
    held = succeeded(list_access.sync(client=client, user="heidi", target_id=etl))
    assert not isinstance(held, str) and held.items[0].access == "write"
    assert [(way.source, way.group) for way in held.items[0].via] == [("claim", "data-team")]


def team(client: AuthenticatedClient) -> None:
    members = NewGroup(members=["bob", TimedMember(user="dave", ttl="12h")])
    succeeded(put_group.sync("guests", client=client, body=members))
    binding = SetBinding(targets=["model~prod~alice~d*"], groups=["guests"], access="read")
    document = NewSet(bindings=[binding])
    planned = succeeded(put_set.sync("guests", client=client, body=document, dry_run=True))
    assert planned.plan and planned.plan.patterns[0].targets == ["model~prod~alice~db"]
    declared = succeeded(put_set.sync("guests", client=client, body=document))
    assert declared.state == "in_sync" and len(declared.changes) == 2

    left = succeeded(delete_member.sync("guests", "bob", client=client))
    assert [(change.before, change.after) for change in left.changes] == [("read", None)]
    assert len(succeeded(delete_set.sync("guests", client=client)).changes) == 1
    succeeded(delete_group.sync("guests", client=client))


def request(requester: AuthenticatedClient, approver: AuthenticatedClient) -> None:
    offered = succeeded(get_me.sync(client=requester)).entitlements[0]
    wanted = NewRequest(target=offered.targets[0], access="admin", ttl="1h", reason="INC-7")
    asked = succeeded(create_request.sync(client=requester, body=wanted))
    waiting = succeeded(list_requests.sync(client=approver, to_approve=True, user="grace"))
    assert [one.id for one in waiting.items] == [asked.id]

    granted = succeeded(approve_request.sync(asked.id, client=approver, body=Reasoned()))
    assert granted.state == "granted" and granted.changes[0].after == "admin"
    over = Reasoned(reason="INC-7 is over")
    withdrawn = succeeded(withdraw_request.sync(asked.id, client=requester, body=over))
    assert withdrawn.changes[0].after == "write"

    again = succeeded(create_request.sync(client=requester, body=wanted))
    succeeded(deny_request.sync(again.id, client=approver, body=over))
    assert succeeded(get_request.sync(again.id, client=requester)).state == "denied"


def leak(client: AuthenticatedClient) -> None:
    revoked = succeeded(revoke_tokens.sync("local:leaked", client=client, reason="It was in a log"))
    assert revoked.actor == "local:leaked" and not revoked.frozen


def client_with(token_variable: str) -> AuthenticatedClient:
    return AuthenticatedClient(
        os.environ["GATEWAY"], os.environ[token_variable], raise_on_unexpected_status=True
    )


def main() -> None:
    admin = client_with("TOKEN")
    grant(admin)
    review(admin)
    team(admin)
    request(client_with("REQUESTER_TOKEN"), client_with("APPROVER_TOKEN"))
    leak(admin)


if __name__ == "__main__":
    main()
