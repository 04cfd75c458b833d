"""A phase's transfer, `traffic.py out|in MB`, and the server at the other end."""

import socket
import sys
from socketserver import StreamRequestHandler, ThreadingTCPServer

ADDRESS = ("10.77.0.1", 9000)
"""It exists only in the benchmark's own namespaces."""
CHUNK = memoryview(bytearray(1_000_000))


def send(connection, count):
    for _ in range(count):
        connection.sendall(CHUNK)
    connection.recv(1)  # the receiver has it all


def receive(connection, count):
    left = count * len(CHUNK)
    while left:
        if not (got := connection.recv_into(CHUNK, min(left, len(CHUNK)))):
            raise ConnectionError("the sender hung up")
        left -= got
    connection.sendall(b".")


class _Peer(StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        direction, count = self.rfile.readline().split()
        (receive if direction == b"out" else send)(self.request, int(count))


class Server(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(ADDRESS, _Peer)

    def handle_error(self, request, client_address):
        """A phase that moves hangs up."""


if __name__ == "__main__":
    with socket.create_connection(ADDRESS) as peer:
        peer.sendall(f"{sys.argv[1]} {sys.argv[2]}\n".encode())
        (send if sys.argv[1] == "out" else receive)(peer, int(sys.argv[2]))
