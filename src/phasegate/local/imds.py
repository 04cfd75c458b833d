"""A stand-in for IMDSv2, on loopback."""

import json
import secrets
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from phasegate.local.cloud import ACCOUNT, REGION


class ImdsStandIn(ThreadingHTTPServer):
    """`values` maps paths under /latest/ to their text. `faults` holds statuses to answer with first."""

    daemon_threads = True

    def __init__(
        self,
        instance_id: str,
        instance_type: str = "c5.large",
        region: str = REGION,
        zone: str = f"{REGION}a",
        age: timedelta = timedelta(days=1),
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        identity = {
            "instanceId": instance_id,
            "instanceType": instance_type,
            "accountId": ACCOUNT,
            "region": region,
            "availabilityZone": zone,
            "pendingTime": f"{datetime.now(UTC) - age:%Y-%m-%dT%H:%M:%SZ}",
        }
        self.values = {"dynamic/instance-identity/document": json.dumps(identity)}
        self.tokens: list[str] = []
        self.faults: list[int] = []
        self.env = {
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "AWS_EC2_METADATA_DISABLED": "false",
        }
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """An agent that is killed hangs up, which is nothing to print."""


class _Handler(BaseHTTPRequestHandler):
    server: ImdsStandIn

    def do_PUT(self) -> None:
        if self.path != "/latest/api/token" or "X-aws-ec2-metadata-token-ttl-seconds" not in self.headers:
            return self._answer(400)
        token = secrets.token_urlsafe(24)
        self.server.tokens.append(token)
        return self._answer(200, token)

    def do_GET(self) -> None:
        if self.headers.get("X-aws-ec2-metadata-token") not in self.server.tokens:
            return self._answer(401)
        value = self.server.values.get(self.path.removeprefix("/latest/"))
        return self._answer(404) if value is None else self._answer(200, value)

    def _answer(self, status: int, text: str = "") -> None:
        if self.server.faults:
            status, text = self.server.faults.pop(0), ""
        self.send_response(status)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Quiet."""
