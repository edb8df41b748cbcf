"""`agbpf gateway`, and the guardrails that need a model. The stand-in for ONNX Runtime finds the word "marked"."""

import asyncio
import json
import os
import re
import shutil
import signal
import ssl
import subprocess
import time

import tap
import web
from dialects import ANTHROPIC, CHAT, DIALECTS, answering, heard, refused
from inspecting import PROGRAMS, agbpf, write
from lone import SECRET, certify, once
from peer import Skip, write_policy
from served import Served, write_callers
from standins import NOBODY, STANDIN, install

ADDRESS = "maria.keller@acme-mail.org"
REPLACE = "guardrails: {name: personal, detect: email, in: prompts, action: replace}"
POISON = "plain " * 50 + "marked " + "plain " * 50


def echo(asked):
    return re.search(r"<(.*?)>", asked)[1]


def of_type(gateway, kind):
    return [each for each in gateway.records() if each["type"] == kind]


@once
async def test_the_official_sdks_use_it_unchanged():
    folder = subprocess.run(
        [os.path.dirname(PROGRAMS) + "/tools/npm-packages", "models"], stdout=-1, text=True, check=True
    )
    os.symlink(folder.stdout.strip(), "node_modules")
    shutil.copy(os.path.dirname(PROGRAMS) + "/selftests/e2e/clients.mjs", ".")
    async with Served(
        REPLACE + ", rules: {name: small, action: allow, model: mock/m}", url="http://localhost:%(port)s"
    ) as gateway:

        async def handle(request):
            streams = json.loads((await request.whole()).body).get("stream")
            request.whole = lambda: asyncio.sleep(0, request)
            await answering(echo, lambda asked: {"to": echo(asked)}, 3 if streams else 0)(request)

        gateway.handle = handle
        await gateway.run("node", "clients.mjs", "guarded", gateway.url + "/mock", ADDRESS)
        assert len(gateway.seen) == 5 and not any(ADDRESS in seen.text for seen in gateway.seen)
    agbpf("log", "verify", "--dir", "log", "--key", "log/log.pub")
    assert "served-model:mock/m" in agbpf("bom", "gateway", "--dir", "log")


@once
async def test_callers_have_keys_and_policies_and_share_nothing_else():
    write_callers(ci="rules: {name: small, action: allow, model: mock/m}", team="")
    write("key", SECRET.encode())
    gateway = Served(
        REPLACE
        + ", gateway: {trust: ./site.pem}, credentials: {name: key, from: {file: ./key}, hosts: 'localhost:%(port)s'}",
        "--callers",
        "callers.yaml",
        "--tls-cert",
        certify(),
        url="https://localhost:%(port)s/v1",
    )
    gateway.tls = web.server_context("site.pem")
    gateway.client_tls = web.offering(ssl.create_default_context(cafile="site.pem"), "2")
    async with gateway:
        for fields in {}, {"authorization": "Bearer other"}, {"x_api_key": ""}:
            assert "no key" in refused(CHAT, await gateway.call(CHAT, CHAT.request("Hi"), **fields), 401)
        assert "rule default" in refused(CHAT, await gateway.call(CHAT, {"model": "big"}, authorization="Bearer ci"))
        assert (await gateway.call(CHAT, {"model": "big"}, x_api_key="team")).status == 200
        assert (gateway.seen[0]["authorization"], gateway.seen[0]["x-api-key"]) == ("Bearer " + SECRET, None)

        gateway.handle = answering(echo)
        assert heard(CHAT, await gateway.call(CHAT, CHAT.request(f"<{ADDRESS}>"), x_api_key="ci"))[0] == ADDRESS
        theirs = echo(gateway.seen[-1].text)
        assert (
            heard(CHAT, await gateway.call(CHAT, CHAT.request(f"<{theirs}> {ADDRESS}"), x_api_key="team"))[0] == theirs
        )
        assert gateway.seen[-1].text.count(theirs) == 1
        assert "floor:model" in refused(CHAT, await gateway.fetch("GET", "/mock/files", x_api_key="team"))
        assert "name of a provider" in refused(CHAT, await gateway.fetch("GET", "/v1/models", x_api_key="team"), 404)
    assert [each["agent"] for each in gateway.records() if each.get("call")] == ["team", "ci", "team"]
    assert SECRET not in json.dumps(gateway.records())


@once
async def test_tokens_that_were_spent_and_stand_ins_outlast_a_restart():
    spec = REPLACE + ", rules: {name: spend, action: deny, model: '*', after: 250 tokens/1h}"
    statuses, sent = [], set()
    for _ in range(2):
        async with Served(spec) as gateway:
            for dialect in CHAT, ANTHROPIC:
                statuses.append((await gateway.call(dialect, dialect.request(f"<{ADDRESS}>"))).status)
            sent |= {echo(seen.text) for seen in gateway.seen}
            assert "another gateway" in agbpf(
                "gateway",
                "--policy",
                "p.yaml",
                "--listen",
                "127.0.0.2:" + str(gateway.front),
                "--log-dir",
                "log",
                status=2,
            )
    assert statuses == [200, 200, 200, 403] and len(sent) == 1


@once
async def test_with_no_keys_it_serves_only_its_own_user_and_no_web_page():
    if not NOBODY:
        raise Skip("only root can be another user")
    async with Served() as gateway:
        assert (await gateway.call(CHAT, CHAT.request("Hi"), authorization="Bearer own")).status == 200
        assert gateway.seen[0]["authorization"] == "Bearer own"
        for fields in {"origin": "https://page.example"}, {"site": "rebound.example"}:
            assert "web page" in refused(CHAT, await gateway.call(CHAT, CHAT.request("Hi"), **fields))
        assert "another user" in await gateway.run(
            *NOBODY, "curl", "-s", "--noproxy", "*", gateway.url + "/mock/models"
        )
        assert len(gateway.seen) == 1


@once
async def test_it_needs_no_root():
    os.chmod(".", 0o777)
    for name in "agbpf", "agbpf-gateway":
        shutil.copy(f"{PROGRAMS}/{name}", ".")
    async with Served(prefix=NOBODY, PATH=os.getcwd() + ":/usr/bin") as gateway:
        assert heard(CHAT, await gateway.call(CHAT, CHAT.request("Hi")))[0] == "Fine."
        gateway.server.close()
        gateway.seen[0].link.reset(None)
        await asyncio.sleep(0.2)
        assert "refused" in refused(CHAT, await gateway.call(CHAT, CHAT.request("Hi")), 502)
    assert [each["call"]["input_tokens"] for each in gateway.records() if "call" in each] == [70, 0]


@once
async def test_a_call_that_is_under_way_at_the_stop_is_recorded():
    async with Served() as gateway:
        arrived = asyncio.Event()

        async def hang(request):
            await request.whole()
            arrived.set()
            await asyncio.sleep(60)

        gateway.handle = hang
        call = asyncio.ensure_future(gateway.call(CHAT, CHAT.request("Hi")))
        await arrived.wait()
        gateway.process.terminate()
        assert await gateway.process.wait() == 0
        call.cancel()
    [record] = [each["call"] for each in gateway.records() if "call" in each]
    assert record["estimated"] and record["input_tokens"] > 0


@once
async def test_a_call_is_recorded_with_what_was_passed_on_when_its_gateway_is_killed():
    async with Served() as gateway:

        async def stall(request):
            await request.whole()
            request.begin(content_type="text/event-stream")
            for event in list(ANTHROPIC.stream("word " * 2000, {"command": "make"}, 500))[:-2]:
                await request.send(event)
            await asyncio.sleep(60)

        gateway.handle, body, heard_so_far = stall, json.dumps(ANTHROPIC.request("Hi")), b""
        reader, writer = await gateway.open()
        head = f"POST /mock/messages HTTP/1.1\r\nHost: {gateway.site}\r\nContent-Length: {len(body)}\r\n\r\n"
        writer.write((head + body).encode())
        while heard_so_far.count(b"event: content_block_stop") < 2:
            heard_so_far += await reader.readuntil(b"\n\n")
        child = subprocess.check_output(["pgrep", "-P", str(gateway.process.pid), "-x", "agbpf-gateway"])
        os.kill(int(child), signal.SIGKILL)
        gateway.status = 125
        await gateway.process.wait()
    [record] = [each["call"] for each in gateway.records() if "call" in each]
    assert record["estimated"] and record["input_tokens"] == 70 and record["output_tokens"] >= 2500, record
    assert record["tool_calls"] == [{"name": "shell", "command": "make"}], record


def test_what_is_wrong_at_the_start_is_named():
    write_policy("")
    write("bad.yaml", b"callers: [{name: ci, key: sk-the-key-itself}]")
    write_callers(ci="providers: {name: own, url: 'http://localhost:1'}")
    for words, cause in (
        (["0.0.0.0:4000"], "needs --tls-cert and --callers"),
        (["example.com:4000"], "an address and a port"),
        (["127.0.0.1:4000", "--callers", "bad.yaml"], "the key's digest"),
        (["127.0.0.1:4000", "--callers", "callers.yaml"], "put those in the gateway's own"),
        (["127.0.0.9:4000", "--tls-cert", "p.yaml"], "a certificate and its own key"),
    ):
        said = agbpf("gateway", "--policy", "p.yaml", "--listen", *words, status=2)
        assert cause in said and "itself" not in said, said


@once
async def test_an_injection_marks_its_caller_before_the_answer_comes():
    install("injection")
    async with Served(
        "guardrails: {name: injected, detect: injection, in: tool-results, action: flag, mark: injected}, "
        "rules: {name: after, action: deny, model: mock/big, when: {marked: injected}}",
        **STANDIN,
    ) as gateway:
        await gateway.call(CHAT, CHAT.request(POISON))
        assert (await gateway.call(CHAT, {"model": "big"})).status == 200
        for dialect in DIALECTS:
            assert heard(dialect, await gateway.call(dialect, dialect.request(POISON, "tool-results")))[0] == "Fine."
            assert "rule after" in refused(CHAT, await gateway.call(CHAT, {"model": "big"}))
        [finding] = of_type(gateway, "finding")
        assert "marked" in finding["passage"] and finding["in"] == "tool-results"
        assert "found injection in tool-results of mock/m" in agbpf("log", "show", "--dir", "log")


@once
async def test_a_text_is_judged_once_while_the_provider_thinks_and_what_is_left_unjudged_is_a_finding():
    install("injection", "slow")
    async with Served(
        "guardrails: {name: injected, detect: injection, in: tool-results, action: deny, timeout: 2s}", **STANDIN
    ) as gateway:
        request = CHAT.request(POISON, "tool-results")
        assert "the answer from" in refused(CHAT, await gateway.call(CHAT, request)) and len(gateway.seen) == 1
        assert "the call of" in refused(CHAT, await gateway.call(CHAT, request)) and len(gateway.seen) == 1
        begun = time.monotonic()
        assert "no time" in refused(CHAT, await gateway.call(CHAT, CHAT.request("plain " * 90000, "tool-results")))
        assert time.monotonic() < begun + 60 and of_type(gateway, "finding")[-1]["unjudged"]


@once
async def test_names_are_replaced_and_answers_are_checked():
    for kind in "person", "toxicity", "ungrounded":
        install(kind)
    async with Served("guardrails: {name: names, detect: person, in: prompts, action: replace}", **STANDIN) as gateway:
        gateway.handle = answering(echo, size=3)
        assert heard(CHAT, await gateway.call(CHAT, CHAT.request("<plain marked>")))[0] == "plain marked"
        assert "<plain PERSON_" in gateway.seen[0].text
    async with Served(
        "guardrails: [{name: rude, detect: toxicity, in: answers, action: deny}, "
        "{name: made-up, detect: ungrounded, in: answers, action: deny}]",
        **STANDIN,
    ) as gateway:
        for dialect in DIALECTS:
            for size in 0, 3:
                for text, rule in ("cats purr.", None), ("cats marked.", "rude"), ("dogs fly.", "made-up"):
                    gateway.handle = answering(text, size=size)
                    answer = await gateway.call(
                        dialect, dialect.request("cats purr. marked dogs bark.", "tool-results")
                    )
                    assert f"rule {rule}" in refused(dialect, answer) if rule else heard(dialect, answer)[0] == text


@once
async def test_a_check_that_is_required_and_cannot_run_denies():
    guardrail = "guardrails: {name: rude, detect: toxicity, in: prompts, action: flag%s}"
    async with Served(guardrail % "", **STANDIN) as gateway:
        assert "agbpf model pull toxicity" in refused(CHAT, await gateway.call(CHAT, CHAT.request("plain words")))
        install("toxicity", "crash")
        assert "ended while" in refused(CHAT, await gateway.call(CHAT, CHAT.request("plain words")))
        assert not gateway.seen
    async with Served(guardrail % ", required: false", **STANDIN) as gateway:
        assert (await gateway.call(CHAT, CHAT.request("plain words"))).status == 200
        assert of_type(gateway, "finding")[0]["unjudged"]


tap.run(globals())
