"""Fails unless standardwebhooks accepts what the given program posts, and refuses it once altered.

The records are about groups, which need no controller.
"""

import base64
import json
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from queue import Queue
from tempfile import TemporaryDirectory
from threading import Thread
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from standardwebhooks import Webhook, WebhookVerificationError

PATIENCE = 60
# Keys of these lengths end in two, no and one `=` in base64.
KEY_BYTES = (16, 24, 32)
REASON = 'Zoë said "go" \\ <@U1> 🚒'
ACTIONS = ["group-created", "member-added", "member-added"]

posts: dict[str, Queue[tuple[bytes, dict[str, str]]]] = {f"key{n}": Queue() for n in KEY_BYTES}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        self.send_response(204)
        self.end_headers()
        posts[self.path[1:]].put((body, dict(self.headers.items())))

    def log_message(self, format: str, *args: object) -> None:
        pass


def new_secret(length: int) -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(length)).decode()


def settings(keys: dict[str, str], receiver_port: int, closed_port: int) -> str:
    text = f"""
        listen = '127.0.0.1:0'
        auth.local.secret = '{secrets.token_hex(32)}'
        [controllers.prod]
        addresses = ['127.0.0.1:{closed_port}']
        username = 'gateway'
        password = 'unused'
    """
    for name, secret in keys.items():
        text += f"""
            [[webhooks]]
            name = '{name}'
            url = 'http://127.0.0.1:{receiver_port}/{name}'
            secret = '{secret}'
            actions = '*'
        """
    return text


@contextmanager
def serving(command: list[str]) -> Iterator[str]:
    """Yields the gateway's URL."""
    with subprocess.Popen([*command, "serve"], env={}, stderr=subprocess.PIPE, text=True) as child:
        try:
            assert child.stderr
            for line in child.stderr:
                if '"message":"listening"' in line:
                    yield f"http://{json.loads(line)['address']}"
                    return
                print(line, end="", file=sys.stderr)
            sys.exit("The gateway did not start.")
        finally:
            child.kill()


def fill_a_group(command: list[str], url: str) -> None:
    words = ["token", "--subject", "ci", "--role", "admin"]
    token = subprocess.check_output(command + words, env={}, text=True).strip()
    request = Request(
        f"{url}/v1/groups/team?{urlencode({'reason': REASON})}",
        json.dumps({"members": ["bob", "carol"]}).encode(),
        {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
        method="PUT",
    )
    urlopen(request, timeout=PATIENCE).close()


def is_accepted(secret: str, body: bytes, headers: dict[str, str]) -> bool:
    try:
        Webhook(secret).verify(body, headers)
    except WebhookVerificationError:
        return False
    return True


def verify(secret: str, action: str, body: bytes, headers: dict[str, str]) -> None:
    message = Webhook(secret).verify(body, headers)
    assert (message["type"], message["data"]["reason"]) == (action, REASON), message
    assert headers["webhook-id"] == str(message["data"]["id"]), headers
    assert not is_accepted(new_secret(32), body, headers), "another secret"
    assert not is_accepted(secret, body.replace(b"team", b"tram"), headers), "another body"
    for name in ("webhook-id", "webhook-timestamp"):
        altered = headers | {name: str(int(headers[name]) + 1)}
        assert not is_accepted(secret, body, altered), f"another {name}"


def main(program: str) -> None:
    keys = {name: new_secret(length) for name, length in zip(posts, KEY_BYTES, strict=True)}
    receiver = HTTPServer(("127.0.0.1", 0), Receiver)
    Thread(target=receiver.serve_forever, daemon=True).start()
    with TemporaryDirectory() as folder, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        file = Path(folder, "gateway.toml")
        file.write_text(settings(keys, receiver.server_port, closed.getsockname()[1]))
        command = [program, "--config", str(file)]
        with serving(command) as url:
            fill_a_group(command, url)
            for name, secret in keys.items():
                for action in ACTIONS:
                    verify(secret, action, *posts[name].get(timeout=PATIENCE))
    print(f"{len(keys) * len(ACTIONS)} signatures verify, and none once altered")


if __name__ == "__main__":
    main(sys.argv[1])
