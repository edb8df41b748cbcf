"""Receivers on loopback, each odd in a way that is asked for, and the child that forwards a log to one."""

import base64
import contextlib
import http.server
import json
import os
import socketserver
import subprocess
import tempfile
import threading

from apiserver import eventually
from records import write_log


class Forwarder(contextlib.AbstractContextManager):
    def __init__(self, lines, **export):
        self.folder = tempfile.mkdtemp(dir=".")
        self.log, self.export = self.folder + "/log", {"name": "e", "max_message": 8096, **export}
        write_log(self.log, lines)

    def __enter__(self):
        places = {"AGBPF_LOG_DIR": self.log, "AGBPF_STATE_DIR": self.folder + "/state", "AGBPF_NODE": "here"}
        self.child = subprocess.Popen(["agbpf", "forward-helper"], stdin=subprocess.PIPE, env=os.environ | places)
        self.child.stdin.write(json.dumps(self.export).encode())
        self.child.stdin.close()
        return self

    def __exit__(self, *_):
        self.child.kill()
        self.child.wait()

    def position(self):
        with contextlib.suppress(FileNotFoundError), open(self.folder + "/state/exports/e/position.json") as file:
            return json.load(file)
        return {"seq": 0, "problem": ""}

    def reaches(self, seq):
        eventually(lambda: self.position()["seq"] == seq, 60)
        return self.position()

    def problem(self):
        return eventually(lambda: self.position()["problem"], 60)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Collector(Server):
    """ANSWER gets each request, which has its `body`, and gives a status; or that, a body and headers; or None, to
    hang up. `taken` has the bodies that got a 2xx."""

    def __init__(self, answer):
        self.taken, self.requests = [], []
        collector = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                self.body = self.rfile.read(int(self.headers["Content-Length"]))
                collector.requests.append(self)
                reply = answer(self)
                if reply is None:
                    return
                status, body, headers = reply if isinstance(reply, tuple) else (reply, {}, {})
                collector.taken += [self.body] if status < 300 else []
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        super().__init__(Handler)
        self.url = f"http://127.0.0.1:{self.port}"

    def lines(self):
        return [line for body in self.taken for line in body.splitlines()]


class Syslog(Server):
    """Its `manner` is to `close` at the end, `stay`, `chatter`, or be `stuck` and read nothing."""

    def __init__(self, manner):
        self.manner, self.lines, self.over = manner, [], threading.Event()
        super().__init__(None)
        self.export = {"host": "127.0.0.1", "port": str(self.port), "newlines": True}

    def finish_request(self, connection, _):
        manner = self.manner
        if manner != "stuck":
            self.lines += [line.rstrip(b"\n").split(b" ", 7)[7] for line in connection.makefile("rb")]
        with contextlib.suppress(OSError):
            while manner != "close" and not self.over.wait(0.2):
                connection.send(b"?" * (manner == "chatter"))

    def __exit__(self, *_):
        self.over.set()
        super().__exit__()


def joined(lines):
    """The set of them, with each record that came in parts of either form put together."""
    whole, pieces = set(), {}
    for line in lines:
        record = json.loads(line)
        if "base64" in record:
            piece = base64.b64decode(record["base64"])
            room = pieces.setdefault((record["seq"], record["bytes"]), bytearray(record["bytes"]))
            room[record["offset"]:record["offset"] + len(piece)] = piece
        elif "parts" in record:
            pieces.setdefault(record["seq"], [b""] * record["parts"])[record["part"] - 1] = record["text"].encode()
        else:
            whole.add(line)
    return whole | {b"".join(each) if isinstance(each, list) else bytes(each) for each in pieces.values()}
