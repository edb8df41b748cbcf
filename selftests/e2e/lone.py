"""What the gateway's tests on this machine share: lone.c with a server of the test's behind it."""

import asyncio
import contextlib
import functools
import json
import os
import shlex
import ssl
import subprocess

import web
from peer import records, write_policy
from ports import free_port

PROGRAM = os.path.abspath("build/selftests/bin/lone-gateway")
HOST, SECRET = "api.example.test", "sk-real-0123456789abcdefghijKLMNOPQRSTUV"
NAMES = "DNS:*.example.test,DNS:localhost,DNS:auth.openai.com,DNS:platform.claude.com"
PAIRINGS = ("1.1", "1.1"), ("2", "1.1"), ("2", "2")
ALL = '{name: all, action: allow, http: "https://%(site)s"}'
KEY = "{name: key, from: {file: ~/key}, env: KEY, hosts: ['%(site)s']}"


def certify(name="site", names=NAMES):
    if not os.path.exists(f"{name}.pem"):
        subprocess.run(
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} "
            f"-keyout {name}.pem -out {name}.pem -addext subjectAltName={names}".split(),
            check=True,
            capture_output=True,
        )
    return f"{name}.pem"


async def echo(request):
    await request.answer((await request.whole()).body)


class Lone:
    """In RULES, CREDENTIALS and MORE, %(site)s is the host and port. `seen` has each request that the server got."""

    def __init__(self, pairing=PAIRINGS[0], rules=ALL, credentials="", more="", settings="", host=HOST, **variables):
        self.version, self.server_version = pairing
        self.port, self.host, self.seen, self.handle, self.writers = free_port(), host, [], echo, []
        self.site, self.home, self.variables = f"{host}:{self.port}", os.getcwd(), variables
        self.url, self.certificate = f"https://{self.site}", certify()
        self.spec = (
            f"rules: [{rules}], credentials: [{credentials}], gateway: {{trust: ~/site.pem, {settings}}}, {more}"
        )
        self.folder = f"{self.home}/{self.port}"
        self.take = web.serving(self.note)  # a test may put a server of raw bytes in its place

    async def note(self, request):
        self.seen.append(request)
        await self.handle(request)

    async def __aenter__(self):
        os.mkdir(self.folder)
        if not os.path.exists("key"):
            with open("key", "w", encoding="ascii") as file:
                print(SECRET, file=file)
        write_policy(self.spec % vars(self), f"{self.folder}/p.yaml")
        tls = self.certificate and web.server_context(self.certificate, self.server_version)
        self.server = await asyncio.start_server(
            lambda *ends: self.take(*ends), "127.0.0.2", self.port, ssl=tls, backlog=4096
        )
        places = {f"AGBPF_{name.upper()}_DIR": f"{self.folder}/{name}" for name in ("run", "state", "log")}
        self.process = await asyncio.create_subprocess_exec(
            PROGRAM,
            f"{self.folder}/p.yaml",
            str(self.port),
            stdin=-1,
            stdout=-1,
            env={"HOME": self.home, "PATH": "/usr/bin", **places, **self.variables},
        )
        self.pid = int(await self.process.stdout.readline())
        self.given = {}
        with (
            contextlib.suppress(FileNotFoundError),
            open(f"{self.folder}/run-trust/lone/env", encoding="utf-8") as file,
        ):
            self.given = dict(word.split("=", 1) for word in shlex.split(file.read()))
        return self

    async def __aexit__(self, kind, *_):
        for writer in self.writers:
            writer.transport.abort()
        self.server.close()
        self.process.stdin.close()
        assert await self.process.wait() == 0 or kind, "the gateway crashed"

    async def open(self, name=None, version=None, tls=True):
        context = tls and web.offering(
            ssl.create_default_context(cafile=self.given["NODE_EXTRA_CA_CERTS"]), version or self.version
        )
        ends = await asyncio.open_connection(
            "127.0.0.1", self.port, **({"ssl": context, "server_hostname": name or self.host} if tls else {})
        )
        self.writers.append(ends[1])
        return ends

    async def link(self, **options):
        return web.link_for(*await self.open(**options), True)

    async def start(self, method="GET", path="/", has_body=False, link=None, site=None, extra=(), **fields):
        stream = (link := link or await self.link()).new_stream()
        first = [(":method", method), (":scheme", "https"), (":authority", site or self.site), (":path", path)]
        link.begin(stream, [*first, *web.pairs(fields), *extra], has_body)
        if not has_body:
            stream.end()
        return stream

    async def fetch(self, method="GET", path="/", body=None, **options):
        stream = await self.start(method, path, body is not None, **options)
        if body is not None:
            await stream.send(body)
            stream.end()
        return await stream.whole()

    async def raw(self, text, **options):
        """Sends HTTP/1.1 as it is, and returns all that comes before the connection closes."""
        reader, writer = await self.open(version="1.1", **options)
        writer.write(text.replace("SITE", self.site).encode("latin-1"))
        return (await asyncio.wait_for(reader.read(), 20)).decode("latin-1")

    async def run(self, *command, status=0, **variables):
        """A real client, with what an agent is given."""
        client = await asyncio.create_subprocess_exec(
            *command,
            stdout=-1,
            stderr=subprocess.STDOUT,
            env={"HOME": self.home, "PATH": os.environ["PATH"], **self.given, **variables},
        )
        said = (await client.communicate())[0].decode()
        assert client.returncode == status, said
        return said

    def records(self):
        return records("--dir", f"{self.folder}/log")

    def peak_mib(self):
        with open(f"/proc/{self.pid}/status", encoding="ascii") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024

    def answer(self, word):
        self.process.stdin.write(word.encode() + b"\n")

    async def held(self, count=1):
        while sum(record.get("verdict") == "ask" for record in self.records()) < count:
            await asyncio.sleep(0.05)


def once(test):
    return functools.wraps(test)(lambda: asyncio.run(test()))


def on_each(pairings=PAIRINGS, **options):
    """Runs a test for each pair of a client's and a server's version of HTTP."""

    def decorate(test):
        async def run():
            for pairing in pairings:
                try:
                    async with Lone(pairing, **options) as gateway:
                        await asyncio.wait_for(test(gateway), 120)
                except Exception as error:
                    raise AssertionError(f"with HTTP versions {pairing}") from error

        return once(run)

    return decorate


def on_http1(**options):
    return on_each(PAIRINGS[:1], **options)


async def is_cut(work):
    try:
        await work
    except (web.Cut, OSError):
        return True
    return False


def as_json(value):
    return json.dumps(value).encode()
