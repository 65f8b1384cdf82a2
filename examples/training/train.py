#!/usr/bin/env python3
"""A training loop that reports its progress to the collector's watchdog. It uses only the standard library."""

import argparse
import http.client
import json
import os
import socket
import sys
import time
import urllib.parse


class Watch:
    """Sends progress to the collector. Training continues even if the collector is unreachable."""

    def __init__(self, name, **timeouts):
        self.path = "/v1/targets/" + urllib.parse.quote(name, safe="")
        self.registration = {"pid": os.getpid(), **timeouts}

    def __enter__(self):
        self._call("PUT", "", self.registration)
        return self

    def __exit__(self, error, *_):
        self._call("DELETE", "", {"exit_code": 1 if error else 0})

    def beat(self, **fields):
        # A collector with no storage forgets its targets when it restarts, so register again after a 404.
        if self._call("POST", "/heartbeat", fields) == 404:
            self._call("PUT", "", self.registration)
            self._call("POST", "/heartbeat", fields)

    def _call(self, method, route, body):
        connection = http.client.HTTPConnection("localhost")
        try:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(1)
            connection.sock.connect(os.environ.get("DEVICEHEALTH_SOCKET", "/run/devicehealth/api.sock"))
            connection.request(method, self.path + route, json.dumps(body))
            response = connection.getresponse()
            if response.status >= 400 and response.status != 404:
                print("watchdog:", response.read().decode().strip(), file=sys.stderr)
            return response.status
        except (OSError, http.client.HTTPException):
            return None
        finally:
            connection.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--stall-timeout", type=float, default=5, help="seconds")
    parser.add_argument("--hang-at", type=int, help="hang at this step for twice the stall timeout, to demonstrate a stall")
    args = parser.parse_args()

    with Watch("trainer", stall_timeout=args.stall_timeout, startup_grace=args.stall_timeout) as watch:
        for step in range(1, args.steps + 1):
            time.sleep(2 * args.stall_timeout if step == args.hang_at else 0.02)  # Simulates one training step.
            watch.beat(progress=step)
            if step % 50 == 0:
                watch.beat(quiet_for=3 * args.stall_timeout)
                time.sleep(1.5 * args.stall_timeout)  # Simulates a checkpoint that takes longer than the timeout.
                watch.beat(progress=step + 1, quiet_for=0)


if __name__ == "__main__":
    main()
