"""The gateway beside nginx and mitmproxy, natively, each as a proxy from TLS to TLS. It prints a table.

The gateway judges each request, puts a credential in and searches the answer for it, and the daemon's code writes each
record to the log; the time of both is counted. No kernel steers, so that is not measured.
"""

import asyncio
import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time

import lone
from ports import free_port

ROUNDS, STREAMS = 5, 1000
MITMPROXY = os.path.join(os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache")), "agbpf/mitmproxy-11.0.2")
TLS = "ssl_protocols TLSv1.3; ssl_certificate site.pem; ssl_certificate_key site.pem; keepalive_requests 1000000000;"
ORIGIN = "server {{ listen 127.0.0.2:{port} ssl http2; {tls} access_log off; return 200 '{body}'; }}"
PROXY = """upstream origin {{ server 127.0.0.2:{origin}; keepalive 64; keepalive_requests 1000000000; }}
server {{ listen 127.0.0.1:{port} ssl http2; {tls} access_log access.log; location / {{
    proxy_pass https://origin; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off;
    proxy_ssl_protocols TLSv1.3;
    proxy_set_header Authorization "Bearer {secret}"; proxy_ssl_verify on; proxy_ssl_name localhost;
    proxy_ssl_trusted_certificate site.pem; }} }}"""


@contextlib.contextmanager
def started(address, port, *command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while subprocess.run(["nc", "-z", address, str(port)], check=False).returncode:
                assert process.poll() is None, command
                time.sleep(0.1)
            yield process.pid
        finally:
            process.terminate()


def nginx(address, port, server, **values):
    name = f"{os.getcwd()}/{address}.conf"
    paths = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    with open(name, "w", encoding="ascii") as file:
        file.write(f"daemon off; master_process off; pid {name}.pid; events {{}}")
        file.write(f"http {{ {paths} {server.format(port=port, tls=TLS, **values)} }}")
    return started(address, port, "/usr/sbin/nginx", "-e", "stderr", "-p", os.getcwd(), "-c", name)


def mitmproxy(port, origin):
    if not os.path.exists(f"{MITMPROXY}/bin/mitmdump"):
        subprocess.run([sys.executable, "-m", "venv", MITMPROXY], check=True)
        subprocess.run([f"{MITMPROXY}/bin/pip", "-q", "install", "mitmproxy==11.0.2"], check=True)
    return started(
        "127.0.0.1",
        port,
        f"{MITMPROXY}/bin/mitmdump",
        "-k",
        "--set",
        "confdir=mitm",
        "--mode",
        f"reverse:https://127.0.0.2:{origin}@127.0.0.1:{port}",
    )


def cpu_ns(pids):
    total = 0
    for pid in pids:
        for task in os.listdir(f"/proc/{pid}/task"):
            with open(f"/proc/{pid}/task/{task}/schedstat", encoding="ascii") as file:
                total += int(file.read().split()[0])
    return total


def load(arm, options, key):
    """Returns the median latency and the CPU time, of one request, in microseconds."""
    address, port, pids, count = arm
    before = cpu_ns(pids)
    said = subprocess.run(
        [
            "h2load",
            *options.split(),
            f"-n{count}",
            "--log-file=times",
            f"-HAuthorization: Bearer {key}",
            f"--connect-to={address}:{port}",
            f"https://localhost:{port}/v1/items?page=2",
        ],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert re.search(f"status codes: {count} 2xx", said), said
    time.sleep(0.1)
    with open("times", encoding="ascii") as file:
        times = [int(line.split()[2]) for line in file]
    os.remove("times")
    return statistics.median(times), (cpu_ns(pids) - before) / count / 1000


async def compare():
    async with lone.Lone(credentials=lone.KEY, host="localhost") as gateway:
        gateway.server.close()
        origin, ports = gateway.port, [free_port(), free_port()]
        with (
            nginx("127.0.0.2", origin, ORIGIN, body="x" * 1024),
            mitmproxy(ports[1], origin) as mitm,
            nginx("127.0.0.1", ports[0], PROXY, origin=origin, secret=lone.SECRET) as peer,
        ):
            arms = {
                "direct": ("127.0.0.2", origin, [], 20000),
                "agbpf": ("127.0.0.1", origin, [gateway.pid, gateway.process.pid], 20000),
                "nginx": ("127.0.0.1", ports[0], [peer], 20000),
                "mitmproxy": ("127.0.0.1", ports[1], [mitm], 480),
            }
            print("| Microseconds for a request |", " | ".join(arms), "| agbpf to nginx |\n" + "|---" * 6 + "|")
            for name, options in (
                ("HTTP/1.1, one at a time", "--h1"),
                ("HTTP/2, one at a time", ""),
                ("HTTP/1.1, 16 connections", "--h1 -c16"),
                ("HTTP/2, 16 streams", "-m16"),
            ):
                rounds = [[load(arm, options, gateway.given["KEY"]) for arm in arms.values()] for _ in range(ROUNDS)]
                for index, measure in enumerate(("latency", "CPU")):
                    medians = [statistics.median(each[arm][index] for each in rounds) for arm in range(len(arms))]
                    print(
                        f"| {name}: {measure} |",
                        " | ".join(f"{value:,.0f}" if value else "" for value in medians),
                        f"| {medians[1] / medians[2]:.2f} |",
                        flush=True,
                    )


async def hold_streams():
    never = asyncio.Event()

    async def handle(request):
        (await request.whole()).begin(content_type="text/event-stream")
        await request.send(b"data: first\n\n")
        await never.wait()

    for pairing in lone.PAIRINGS[::2]:
        async with lone.Lone(pairing, credentials=lone.KEY) as gateway:
            gateway.handle = handle
            streams, delays = [], []
            for _ in range(STREAMS):
                streams.append(await gateway.start(authorization=gateway.given["KEY"]))
                assert await streams[-1].read()
            for stream, request in zip(streams, gateway.seen):
                begun = time.perf_counter()
                await request.send(b"data: next\n\n")
                await stream.read()
                delays.append(1000 * (time.perf_counter() - begun))
            print(
                f"- {STREAMS:,} streams of HTTP/{pairing[0]}, a connection each: {gateway.peak_mib():.0f} MiB. "
                f"An event takes {statistics.median(delays):.2f} ms, and at most {max(delays):.1f}."
            )


async def upload():
    async def handle(request):
        while await request.read():
            pass
        await request.answer()

    for pairing in lone.PAIRINGS[:2]:
        async with lone.Lone(pairing, credentials=lone.KEY, host="localhost") as gateway:
            gateway.handle, peaks = handle, []
            for size in "10M", "1G":
                await gateway.run("truncate", "-s", size, "large")
                await gateway.run("curl", "-fsS", f"--http{pairing[0]}", "-HExpect:", "-T", "large", gateway.url)
                peaks.append(gateway.peak_mib())
            print(
                f"- Uploads by HTTP/{pairing[0]}: {peaks[0]:.1f} MiB after 10 MiB, and {peaks[1]:.1f} MiB after 1 GiB."
            )


lone.PROGRAM += "-fast"
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for part in compare, hold_streams, upload:
        asyncio.run(part())
