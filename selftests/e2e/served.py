"""What the tests and the benchmark of `agbpf gateway` share: the real command, and a provider behind it."""

import asyncio
import hashlib
import os

import inspecting
import web
from dialects import answering
from lone import Lone, as_json
from peer import records, write_policy
from ports import free_port


class Served(Lone):
    """Its one provider of its own is `mock`. In SPEC, %(port)s is that one's port."""

    status = 0

    def __init__(self, spec="", *words, url="http://localhost:%(port)s/v1", prefix=(), log="log", **variables):
        self.port, self.front, self.seen, self.handle, self.writers = free_port(), free_port(), [], answering(), []
        self.spec, self.words = f"providers: {{name: mock, url: '{url}'}}, {spec}" % vars(self), words
        self.variables, self.prefix, self.log = inspecting.environment(**variables), prefix, log
        self.site, self.tls, self.client_tls = f"127.0.0.1:{self.front}", None, None
        self.url, self.home, self.given = f"http://{self.site}", os.getcwd(), {}

    async def __aenter__(self):
        write_policy(self.spec)
        self.server = await asyncio.start_server(web.serving(self.note), "127.0.0.1", self.port, ssl=self.tls)
        self.process = await asyncio.create_subprocess_exec(
            *self.prefix,
            "agbpf",
            "gateway",
            "--policy",
            "p.yaml",
            "--listen",
            self.site,
            "--log-dir",
            self.log,
            *self.words,
            stderr=-1,
            env=self.variables,
        )
        self.said = (await self.process.stderr.readline()).decode()
        assert "serving on" in self.said, self.said + (await self.process.stderr.read()).decode()
        return self

    async def __aexit__(self, kind, *_):
        for writer in self.writers:
            writer.transport.abort()
        self.server.close()
        if self.process.returncode is None:
            self.process.terminate()
        assert await self.process.wait() == self.status or kind, await self.process.stderr.read()

    async def open(self):
        ends = await asyncio.open_connection(
            "127.0.0.1", self.front, ssl=self.client_tls, server_hostname=self.client_tls and "localhost"
        )
        self.writers.append(ends[1])
        return ends

    def call(self, dialect, request, **fields):
        return self.fetch(
            "POST", "/mock" + dialect.path.removeprefix("/v1").removeprefix("beta"), as_json(request), **fields
        )

    def records(self):
        return records("--dir", self.log)


def write_callers(**policies):
    """Each one's key is its name."""
    lines = ["callers:"]
    for name, spec in policies.items():
        write_policy(spec, name + ".yaml")
        lines.append(
            f"- {{name: {name}, key: 'sha256:{hashlib.sha256(name.encode()).hexdigest()}', policy: {name}.yaml}}"
        )
    inspecting.write("callers.yaml", "\n".join(lines).encode())
