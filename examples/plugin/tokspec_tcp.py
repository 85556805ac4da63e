"""Adds the ENGINE `tcp:HOST:PORT`: a running program that speaks the protocol on a socket."""

import json
import socket

from tokspec.plugins import Transport, TransportError


class Connection(Transport):
    can_restart = False  # the program goes on running between connections

    def __init__(self, target):
        host, _, port = target.rpartition(":")
        self.socket = socket.create_connection((host, int(port)), timeout=10)
        self.lines = self.socket.makefile("rb")

    def exchange(self, request, seconds):
        self.socket.settimeout(seconds)
        try:
            self.socket.sendall(json.dumps(request).encode() + b"\n")
            line = self.lines.readline()
        except TimeoutError:
            raise TransportError("timeout", f"gave no reply within {seconds:.3g} s") from None
        if not line:
            raise TransportError("crash", "closed the connection")
        return json.loads(line)

    def close(self):
        self.socket.close()
