"""What the gateway does with HTTP itself: streams, limits, and peers that misbehave."""

import asyncio
import os
import ssl

import tap
import web
import websockets
from lone import HOST, KEY, PAIRINGS, Lone, certify, is_cut, on_each, on_http1, once

SMUGGLED = "GET /smuggled HTTP/1.1\r\nHost: SITE\r\n\r\n"
POST = "POST / HTTP/1.1\r\nHost: SITE\r\n"


@on_each()
async def test_bodies_and_headers_pass_unchanged_on_one_connection(gateway):
    link = await gateway.link()
    for body in b"", b"x", os.urandom(3 << 20):
        for fields in {}, {"content_length": len(body)}:
            assert (await gateway.fetch("POST", "/a%2fb?c=%20", body, link=link, x_own="kept", **fields)).body == body
    assert {(seen[":path"], seen["x-own"], seen.link.version) for seen in gateway.seen} == {
        ("/a%2fb?c=%20", "kept", gateway.server_version)
    }
    assert len({seen.link for seen in gateway.seen}) == 1


@on_each()
async def test_answers_with_no_body_keep_the_connection_in_step(gateway):
    async def handle(request):
        (await request.whole()).begin(
            int(request[":path"][1:]), **({"content_length": 5} if request[":method"] == "HEAD" else {})
        )
        request.end()

    gateway.handle, link = handle, await gateway.link()
    for method, status in ("HEAD", 200), ("GET", 204), ("GET", 304), ("GET", 200):
        answer = await gateway.fetch(method, f"/{status}", link=link)
        assert (answer.status, answer.body) == (status, b"")


@on_each(credentials=KEY)
async def test_case_7_no_piece_is_held_back_in_either_direction(gateway):
    async def handle(request):
        request.begin(content_type="application/octet-stream")
        while piece := await request.read():
            await request.send(piece)
        request.end()

    gateway.handle, stream = handle, await gateway.start("POST", has_body=True)
    for piece in b"data: 1\n\n", b"s", b"sk-", b"\n":
        await stream.send(piece)
        assert await stream.read() == piece


@on_each()
async def test_a_sender_waits_for_a_slow_receiver(gateway):
    sent = [0, 0]

    async def flood(stream, side):
        while True:
            await stream.send(bytes(1 << 16))
            sent[side] += 1

    async def handle(request):
        request.begin()
        await flood(request, 0)

    gateway.handle, before = handle, None
    upload = asyncio.create_task(flood(await gateway.start("POST", has_body=True), 1))
    while before != sent or not all(sent):
        before = sent.copy()
        await asyncio.sleep(0.4)
        assert max(sent) << 16 < 64 << 20
    upload.cancel()


@on_each(PAIRINGS[1:])
async def test_a_stalled_stream_holds_up_no_other(gateway):
    async def handle(request):
        await (await request.whole()).answer(bytes(int(request[":path"][1:])))

    gateway.handle, link = handle, await gateway.link()
    stalled = await (await gateway.start(path="/9000000", link=link)).head()
    answers = await asyncio.gather(*(gateway.fetch(path=f"/{size}", link=link) for size in range(50)))
    assert [len(answer.body) for answer in answers] == list(range(50))
    assert len((await stalled.whole()).body) == 9000000


@on_each()
async def test_case_6_trailers_pass_both_ways(gateway):
    async def handle(request):
        (await request.whole()).begin(content_type="application/grpc")
        await request.send(b"reply")
        request.end(grpc_status=dict(request.trailers)["checksum"])

    gateway.handle, stream = handle, await gateway.start("POST", has_body=True, te="trailers")
    await stream.send(b"call")
    stream.end(checksum=7)
    assert (await stream.whole()).trailers == [("grpc-status", "7")]
    assert gateway.seen[0]["te"] == "trailers" and stream.link.version == gateway.version


@on_each()
async def test_a_trailer_cannot_stand_in_for_a_header(gateway):
    stream = await gateway.start("POST", has_body=True)
    await stream.send(b"call")
    stream.end(authorization="Bearer theirs")
    assert (await stream.head()).status == 400 and not any(seen.trailers for seen in gateway.seen)


@on_each()
async def test_the_server_says_whether_to_continue(gateway):
    async def handle(request):
        if request[":path"] == "/no":
            return await request.answer(status=401)
        request.begin(100)
        await request.answer((await request.whole()).body)

    gateway.handle, stream = handle, await gateway.start("PUT", has_body=True, expect="100-continue")
    await stream.next()
    assert stream.interim == [100]
    await stream.send(b"body")
    stream.end()
    assert (await stream.whole()).body == b"body"
    refused = await (await gateway.start("PUT", "/no", True, expect="100-continue")).head()
    assert (refused.status, refused.interim) == (401, [])


@once
async def test_a_websocket_is_judged_by_its_handshake():
    async def serve(socket):
        async for message in socket:
            await socket.send(message)

    gateway = Lone(rules='{name: live, action: allow, http: "GET https://%(site)s/live"}', credentials=KEY)
    async with gateway:
        gateway.server.close()
        await websockets.serve(serve, "127.0.0.2", gateway.port, ssl=web.server_context("site.pem"), max_size=None)
        options = {
            "host": "127.0.0.1",
            "server_hostname": HOST,
            "max_size": None,
            "ssl": ssl.create_default_context(cafile=gateway.given["SSL_CERT_FILE"]),
        }
        async with websockets.connect(f"wss://{gateway.site}/live", **options) as socket:
            for message in "hello", os.urandom(2 << 20):
                await socket.send(message)
                assert await socket.recv() == message
        try:
            await websockets.connect(f"wss://{gateway.site}/other", **options)
            raise AssertionError("it was let through")
        except websockets.InvalidStatusCode as error:
            assert error.status_code == 403


@on_http1()
async def test_ambiguous_framing_is_refused_and_smuggles_nothing(gateway):
    chunked = "Transfer-Encoding: chunked\r\n"
    for head in (
        f"Content-Length: 5\r\n{chunked}",
        f"{chunked}Content-Length: 5\r\n",
        chunked * 2,
        "Content-Length: 5\r\nContent-Length: 0\r\n",
        "Content-Length: 5, 5\r\n",
        "Content-Length: +5\r\n",
        "Content-Length: 0x5\r\n",
        "Content-Length : 5\r\n",
        "Content-Length: 99999999999999999999\r\n",
        "Transfer-Encoding: xchunked\r\n",
        "Transfer-Encoding: gzip, chunked\r\n",
        "Transfer-Encoding: identity\r\n",
        "Transfer-Encoding : chunked\r\n",
        "Transfer-Encoding: \x0bchunked\r\n",
        "Transfer-Encoding:\r\n",
        f"X: y\r{chunked}",
        f"X: y\n{chunked}",
        "X: a\0b\r\n",
        ": empty\r\n",
        "Host: other.example.test\r\nConnection: close\r\n",
    ):
        answer = await gateway.raw(f"{POST}{head}\r\n0\r\n\r\n{SMUGGLED}")
        assert answer.startswith("HTTP/1.1 400") and answer.count("HTTP/1.1 ") == 1, (head, answer)
    assert not gateway.seen
    for body in (
        "5\nhello\r\n",
        "5\r\nhelloXX",
        "5\r\nhello\n",
        "-5\r\n",
        "5;a\nb\r\nhello\r\n",
        "f" * 17 + "\r\n",
        "5 \rXhello\r\n",
    ):
        assert "200" not in await gateway.raw(f"{POST}{chunked}\r\n{body}0\r\n\r\n{SMUGGLED}"), body
    assert not any(seen.has_ended for seen in gateway.seen)


@on_http1(rules='{name: some, action: allow, http: "https://%(site)s/open"}')
async def test_each_pipelined_request_is_judged_and_no_other_upgrade_passes(gateway):
    upgrade = "Connection: Upgrade, HTTP2-Settings, Content-Length\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n"
    last = "GET /open HTTP/1.1\r\nHost: SITE\r\nConnection: close\r\n\r\n"
    answer = await gateway.raw(f"GET /open HTTP/1.1\r\nHost: SITE\r\n{upgrade}\r\n{SMUGGLED}{last}")
    assert [part[:3] for part in answer.split("HTTP/1.1 ")[1:]] == ["200", "403", "200"], answer
    assert [(seen[":path"], seen["upgrade"]) for seen in gateway.seen] == [("/open", None)] * 2


@on_each(PAIRINGS[1:])
async def test_http2_cannot_be_turned_into_two_requests(gateway):
    for options in (
        {"path": "/ HTTP/1.1\r\nX: y"},
        {"path": "/a b"},
        {"method": "GET /smuggled"},
        {"x": "y\r\nHost: other"},
        {"extra": [("x: y\r\nz", "1")]},
        {"transfer_encoding": "chunked"},
        {"host": "other.example.test"},
        {"content_length": 0, "method": "POST", "body": SMUGGLED.encode()},
        {"content_length": 99, "method": "POST", "body": b"short"},
        {"extra": [(":path", "/second")]},
    ):
        try:
            assert (await gateway.fetch(**options)).status in (400, 403), options
        except web.Cut:
            pass
    assert not any(seen.has_ended and seen.body for seen in gateway.seen)
    assert {seen[":path"] for seen in gateway.seen} <= {"/"}


@on_each(PAIRINGS[:2])
async def test_a_server_that_lies_is_not_believed(gateway):
    async def take(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(lie.encode())
        writer.close()

    gateway.take, ok = take, "HTTP/1.1 200 OK\r\n"
    for lie in (
        "",
        "SSH-2.0\r\n",
        f"{ok}Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        "HTTP/1.1 999 What\r\n\r\n",
        f"{ok}Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        f"{ok}X: {'y' * 70000}\r\n\r\n",
        "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
    ):
        answer = await gateway.fetch()
        assert answer.status == 502 and HOST in answer.text, (lie[:80], answer.text)
    for lie in f"{ok}Content-Length: 9\r\n\r\nshort", f"{ok}Transfer-Encoding: chunked\r\n\r\n5\r\nshort\r\n":
        assert await is_cut(gateway.fetch()), lie
    lie = f"{ok}Content-Length: 3\r\n\r\none{ok}Content-Length: 3\r\n\r\ntwo"
    link = await gateway.link()
    assert [(await gateway.fetch(link=link)).body for _ in range(2)] == [b"one"] * 2
    lie = "HTTP/1.0 200 OK\r\n\r\nuntil it closes"
    assert (await gateway.fetch()).text == "until it closes"


@on_each(settings="idle: 1s")
async def test_a_server_that_stalls_or_resets_and_one_that_is_only_slow(gateway):
    async def handle(request):
        what = (await request.whole())[":path"]
        if what in ("/slow", "/late-reset", "/late-stall"):
            request.begin()
            for _ in range(8 if what == "/slow" else 1):
                await request.send(b".")
                await asyncio.sleep(0.3)
        if what.endswith("reset"):
            request.link.reset(request)
        elif what == "/slow":
            request.end()
        await asyncio.sleep(60)

    gateway.handle = handle
    slow, stall, reset, *cuts = await asyncio.gather(
        *(gateway.fetch(path=path) for path in ("/slow", "/stall", "/reset")),
        *(is_cut(gateway.fetch(path=path)) for path in ("/late-reset", "/late-stall")),
    )
    assert (slow.body, stall.status, reset.status, cuts) == (b"." * 8, 504, 502, [True, True])
    assert "gateway.idle" in stall.text


@on_each()
async def test_a_client_that_leaves_ends_the_servers_stream(gateway):
    ended = asyncio.Future()

    async def handle(request):
        request.begin()
        ended.set_result(await is_cut(request.whole()))

    gateway.handle, stream = handle, await gateway.start("POST", has_body=True)
    await stream.send(b"half")
    stream.link.reset(await stream.head())
    assert await ended


@on_each()
async def test_limits_are_stated(gateway):
    for options, status, limit in (
        ({"path": "/" + "a" * 17000}, 414, "16 KiB"),
        ({f"x{i}": "y" * 9000 for i in range(8)}, 431, "64 KiB"),
        ({f"x{i}": "y" for i in range(300)}, 431, "256"),
    ):
        answer = await gateway.fetch(**options)
        assert answer.status == status and limit in answer.text, answer.text
    assert not gateway.seen
    assert (await gateway.fetch(path="/" + "a" * 16000, **{f"x{i}": "y" * 100 for i in range(250)})).status == 200


@once
async def test_case_11_a_server_is_always_verified_and_the_cause_is_named():
    for certificate, host, cause in (
        (certify("stranger"), HOST, "self-signed"),
        ("site.pem", "wrong.example.org", "hostname mismatch"),
        (None, HOST, "TLS failed"),
    ):
        gateway = Lone(credentials=KEY, host=host)
        gateway.certificate = certificate
        async with gateway:
            answer = await gateway.fetch(authorization="Bearer " + gateway.given["KEY"])
            assert answer.status == 502 and cause in answer.text and not gateway.seen, answer.text


@on_http1(
    rules='{name: all, action: allow, http: "https://*.example.test:%(port)s"}',
    settings="unread: 'pinned.example.test:%(port)s'",
)
async def test_case_11_a_host_can_be_left_unread(gateway):
    theirs = ssl.create_default_context(cafile="site.pem")
    ends = await asyncio.open_connection("127.0.0.1", gateway.port, ssl=theirs, server_hostname="pinned.example.test")
    assert (await gateway.fetch("POST", body=b"mine", link=web.link_for(*ends, True))).body == b"mine"
    assert await is_cut(asyncio.open_connection("127.0.0.1", gateway.port, ssl=theirs, server_hostname=HOST))


@once
async def test_case_12_a_companys_proxy_is_seen_through():
    async def proxy(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await writer.start_tls(web.server_context("site.pem", "2"))
        await web.serving(gateway.note)(reader, writer)

    asked, gateway = (
        [],
        Lone(
            rules=f'{{name: some, action: allow, http: "https://{HOST}/open"}}',
            settings="proxies: 'http://127.0.0.2:%(port)s'",
        ),
    )
    gateway.certificate, gateway.take = None, proxy
    async with gateway:
        said = await gateway.run(
            "curl",
            "-sS",
            "-d",
            "echoed",
            f"https://{HOST}/open",
            f"https://{HOST}/closed",
            HTTPS_PROXY=f"http://me:word@127.0.0.1:{gateway.port}",
        )
        assert said.startswith(f"echoedagbpf refused POST https://{HOST}/closed"), said
        assert asked == [
            f"CONNECT {HOST}:443 HTTP/1.1\r\nHost: {HOST}:443\r\nProxy-Authorization: Basic bWU6d29yZA==\r\n\r\n"
        ]
        assert "403" in await gateway.raw(
            f"GET http://{HOST}:443/closed HTTP/1.1\r\nHost: {HOST}:443\r\nConnection: close\r\n\r\n", tls=False
        )


tap.run(globals())
