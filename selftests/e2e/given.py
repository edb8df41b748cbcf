"""given.py CALL COMMAND...: runs COMMAND with a socket on its stdin that was made here.
given.py CALL: in an agent, makes that call on it, and prints how it went."""

import contextlib
import os
import socket
import subprocess
import sys

FAR = "192.0.2.53"
QUERY = b"\0\1\1\0\0\1\0\0\0\0\0\0\3api\7example\3com\0\0\1\0\1"


def send(given):
    """The connection needs what the packet programs learn from the answer."""
    given.sendto(QUERY, (FAR, 53))
    address = socket.inet_ntoa(given.recv(512)[-4:])
    socket.create_connection((address, 53), 20).close()


def listen(given):
    given.bind(("", 7000))
    given.listen()


def receive(given):
    return socket.socket(fileno=socket.recv_fds(given, 1, 1)[1][0])


def splice(connection, text):
    """Before Linux 6.5, that passes no hook."""
    source, sink = os.pipe()
    os.splice(source, connection.fileno(), os.write(sink, text))


def revoke(given):
    connection = receive(given)
    splice(connection, b"before")
    open("private").close()
    with contextlib.suppress(PermissionError):
        splice(connection, b"after")


CALLS = {
    "send": (socket.SOCK_DGRAM, send),
    "bind": (socket.SOCK_DGRAM, lambda given: given.bind(("127.0.0.1", 7000))),
    "connect": (socket.SOCK_STREAM, lambda given: given.connect((FAR, 53))),
    "listen": (socket.SOCK_STREAM, listen),
    "write": (socket.SOCK_STREAM, lambda given: given.send(b"\0")),
    "receive": (socket.SOCK_STREAM, receive),
    "revoke": (socket.SOCK_STREAM, revoke),
}


def make(call):
    if call in ("receive", "revoke"):
        ours, theirs = socket.socketpair()
        port = 53 if call == "receive" else 7000
        with ours, socket.create_connection(("198.51.100.9", port)) as connection:
            socket.send_fds(ours, [b"x"], [connection.fileno()])
        return theirs
    made = socket.socket(type=CALLS[call][0])
    if call == "write":  # to the resolver, as an earlier agent left it
        run = ["agbpf", "run", "--policy", "p.yaml", "--"]
        subprocess.run([*run, sys.executable, "-BIS", __file__, "connect"], stdin=made, check=True)
    return made


def main(call, *command):
    if command:
        os.dup2(make(call).detach(), 0)
        os.execvp(command[0], command)
    try:
        CALLS[call][1](socket.socket(fileno=0))
        print(call, "worked")
    except OSError as error:
        print(call, "failed:", error.strerror)


main(*sys.argv[1:])
