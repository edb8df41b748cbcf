"""`agbpf gateway` beside LiteLLM's proxy, each in front of one nginx that answers as a model would. It prints a table.

The gateway reads each call, judges its model and writes its records. No check that needs a model is on.
It remembers the texts that it has searched, so no text here is sent twice but as a conversation's past.
"""

import asyncio
import glob
import itertools
import json
import os
import re
import secrets
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request

import inspecting
from dialects import CHAT
from ports import free_port
from served import Served

ROUNDS, CALLS, VERSION = 21, 11, "1.108.0"
CASES = (1, 1), (30, 2), (300, 2), (30, 30), (300, 300)  # messages of 1 KB in a call, and how many of those are new
LITELLM = os.path.join(os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache")), "agbpf/litellm-" + VERSION)
KEY = "sk-" + secrets.token_hex(32)  # LiteLLM does not start without one
RULES = "rules: {name: small, action: allow, model: mock/m}"
GUARDRAILS = ", guardrails: {name: all, detect: [secrets, personal], in: [prompts, answers], action: mask}"
ANSWER = {"id": "1", "object": "chat.completion", "created": 1, "model": "m", **CHAT.whole("All is well. " * 20, {})}


def start_nginx(port, behind, more):
    """It reads all of a request, and only then passes it to the port BEHIND."""
    paths = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    inspecting.write(
        f"{port}.conf",
        f"""daemon off; master_process off; pid {port}.pid; events {{}} http {{ {paths}
        access_log off; keepalive_requests 1000000000; client_body_buffer_size 1m; {more}
        upstream behind {{ server 127.0.0.1:{behind}; keepalive 4; keepalive_requests 1000000000; }}
        proxy_http_version 1.1; proxy_set_header Connection "";
        server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://behind; }} }} }}""".encode(),
    )
    return subprocess.Popen(["/usr/sbin/nginx", "-e", "stderr", "-p", os.getcwd(), "-c", f"{port}.conf"])


def start_origin(port):
    """By itself, `return` would answer before the request had come, as no model does."""
    inner = free_port()
    return start_nginx(
        port,
        inner,
        f"""proxy_pass_request_body off; proxy_set_header Content-Length "";
        server {{ listen 127.0.0.1:{inner}; default_type application/json; return 200 '{json.dumps(ANSWER)}'; }}""",
    )


def start_litellm(port, origin):
    if not os.path.exists(LITELLM + "/bin/litellm"):
        subprocess.run([sys.executable, "-m", "venv", LITELLM], check=True)
        subprocess.run([LITELLM + "/bin/pip", "-q", "install", f"litellm[proxy]=={VERSION}"], check=True)
    model = {"model": "openai/m", "api_base": f"http://127.0.0.1:{origin}/v1", "api_key": "none"}
    inspecting.write("litellm.yaml", {"model_list": [{"model_name": "m", "litellm_params": model}]})
    return subprocess.Popen(
        [
            LITELLM + "/bin/litellm",
            "--config",
            "litellm.yaml",
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
            "--telemetry",
            "False",
        ],
        stdout=subprocess.DEVNULL,
        env={
            "HOME": os.getcwd(),
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "LITELLM_LOG": "ERROR",
            "LITELLM_MASTER_KEY": KEY,
        },
    )


def await_answer(url, process):
    while process.poll() is None:
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)
        except OSError:
            time.sleep(0.5)
    raise SystemExit(f"{process.args[0]} has ended")


def family_of(pid):
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()
    return [pid] + [each for child in children for each in family_of(child)]


def cpu_ns(pids):
    paths = [path for pid in pids for path in glob.glob(f"/proc/{pid}/task/*/schedstat")]
    return sum(int(open(path).read().split()[0]) for path in paths)


def new_messages():
    """The documentation, round and round. A serial number makes each text one that has never been sent."""
    text = "".join(open(path, encoding="utf-8").read() for path in sorted(glob.glob(inspecting.ROOT + "/docs/*.md")))
    for serial in itertools.count():
        start = serial * 990 % (len(text) - 990)
        yield {"role": ("user", "assistant")[serial % 2], "content": f"Note {serial}. " + text[start:][:990]}


def bodies_of(messages, size, new):
    """CALLS of them and one to begin with. If only some is NEW, they are a conversation that is SIZE long halfway."""
    sent = list(itertools.islice(messages, size if new == size else size - new * (CALLS // 2 + 1)))
    for _ in range(CALLS + 1):
        yield json.dumps({"model": "m", "messages": sent}, ensure_ascii=False).encode()
        sent = (sent if new < size else []) + list(itertools.islice(messages, new))


def has_its_length(answer):
    head = re.match(rb"(?is).*?content-length: (\d+).*?\r\n\r\n", answer)
    return head and len(answer) == head.end() + int(head[1])


def call(connection, path, body):
    """Returns the nanoseconds until all of the answer has come."""
    request = (
        f"POST {path}/chat/completions HTTP/1.1\r\nHost: 127.0.0.1:{connection.getpeername()[1]}\r\n"
        f"Content-Type: application/json\r\nAuthorization: Bearer {KEY}\r\nContent-Length: {len(body)}\r\n\r\n"
    ).encode() + body
    begun = time.perf_counter_ns()
    connection.sendall(request)
    answer = b""
    # Python's own parser of HTTP would take longer than the gateway does.
    while not (answer.endswith(b"\r\n0\r\n\r\n") or has_its_length(answer)):
        answer += connection.recv(1 << 16) or sys.exit(f"the connection was closed after {answer}")
    taken = time.perf_counter_ns() - begun
    assert answer.startswith(b"HTTP/1.1 200 ") and b"All is well." in answer, answer
    return taken


def load(port, path, pid, bodies):
    """Returns the median latency and the proxy's CPU time, of one call after the first, in microseconds."""
    pids = family_of(pid) if pid else []
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        call(connection, path, bodies[0])
        before = cpu_ns(pids)
        times = [call(connection, path, body) for body in bodies[1:]]
        return statistics.median(times) / 1000, (cpu_ns(pids) - before) / CALLS / 1000


def print_table(straight, arms):
    messages, lines = new_messages(), {"latency": [], "CPU": []}
    columns = range(1, len(arms) + 1)
    for size, new in CASES:
        rounds = []
        for _ in range(ROUNDS):
            bodies = list(bodies_of(messages, size, new))
            rounds.append([load(*arm, bodies) for arm in (straight, *arms.values())])
        for index, measure in enumerate(lines):
            added = [statistics.median(each[n][index] - each[0][index] for each in rounds) for n in columns]
            cells = " | ".join(f"{each:,.0f}" for each in (*added, added[-1] / 40))
            lines[measure].append(f"| {size} KB, {'all' if new == size else f'{new} KB'} new: {measure} | {cells} |")
    print(f"| Microseconds added | {' | '.join(arms)} | A fortieth |", "|---" * (len(arms) + 2) + "|", sep="\n")
    print(*lines["latency"], *lines["CPU"], sep="\n")


async def compare(origin, relay, peer):
    """The last two are arms: a port, a path and a process."""
    url = f"http://127.0.0.1:{origin}/v1"
    async with Served(RULES, url=url) as plain, Served(RULES + GUARDRAILS, url=url, log="log2") as guarded:
        arms = {
            "nginx": relay,
            "agbpf": (plain.front, "/mock", plain.process.pid),
            "With guardrails": (guarded.front, "/mock", guarded.process.pid),
            f"LiteLLM {VERSION}": peer,
        }
        print_table((origin, "/v1", None), arms)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    ports = free_port(), free_port(), free_port()
    with (
        start_origin(ports[0]) as model,
        start_nginx(ports[1], ports[0], "") as nginx,
        start_litellm(ports[2], ports[0]) as litellm,
    ):
        try:
            await_answer(f"http://127.0.0.1:{ports[2]}/health/liveliness", litellm)
            asyncio.run(compare(ports[0], (ports[1], "/v1", nginx.pid), (ports[2], "/v1", litellm.pid)))
        finally:
            for process in model, nginx, litellm:
                process.terminate()
