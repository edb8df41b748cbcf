"""HTTP rules, as the gateway applies them."""

import asyncio
import gzip
import subprocess

import tap
from lone import ALL, HOST, as_json, on_each, on_http1

GITHUB = """{name: browse, action: allow, http: "GET https://%(site)s/repos/acme"},
    {name: ours, action: allow, http: "{GET,POST} https://%(site)s/acme/backend.git"},
    {name: keys, action: deny, http: "https://%(site)s/repos/acme/*/keys", message: Keys are for people.}"""


@on_each(rules=GITHUB)
async def test_method_and_path_decide_and_a_refusal_can_be_read(gateway):
    link = await gateway.link()
    for request, status in (
        ("GET /repos/acme", 200),
        ("GET /repos/acme/x?page=2", 200),
        ("POST /acme/backend.git/git-receive-pack", 200),
        ("POST /repos/acme/x", 403),
        ("GET /repos/acme-evil", 403),
        ("GET /", 403),
        ("GET /repos/acme/x/keys/1", 403),
    ):
        answer = await gateway.fetch(*request.split(), link=link)
        assert answer.status == status, request
    assert f"GET {gateway.url}/repos/acme/x/keys/1 (rule keys). Keys are for people." in answer.text
    assert len(gateway.seen) == 3
    assert [(each["op"], each["verdict"], each["rule"]) for each in gateway.records() if each["type"] == "decision"][
        2:5
    ] == [("http", "allow", "ours"), ("http", "deny", "default"), ("http", "deny", "default")]


@on_each(rules=GITHUB)
async def test_every_reading_of_a_path_or_a_method_is_judged(gateway):
    for rest in (
        "../other",
        "%2e%2e/other",
        "..%2fother",
        "..%5cother",
        "..\\other",
        "..;/other",
        "%252e%252e/other",
        ".%2E/other",
        "x//../../other",
        "x/KEYS",
        "x/%6beys",
        "x//keys",
        "x/./keys",
        "x/keys;v=1",
        "x/keys.",
        "x/keys%00.txt",
        "x%2fkeys",
        "x/y/../keys",
        "x/keys%3f",
        "x?_method=DELETE",
    ):
        assert (await gateway.fetch(path="/repos/acme/" + rest)).status == 403, rest
    assert (await gateway.fetch(path="/REPOS/acme")).status == 403
    for fields in (
        {"x_http_method_override": "delete"},
        {"x_original_url": "/other"},
        {"x_forwarded_host": "other.example.test"},
    ):
        assert (await gateway.fetch(path="/repos/acme", **fields)).status == 403, fields
    assert not gateway.seen
    for rest in "@scope%2fname", "a%20b", "x/../y", "v1.2./file", "caf%C3%A9":
        assert (await gateway.fetch(path="/repos/acme/" + rest)).status == 200, rest
        assert gateway.seen[-1][":path"] == "/repos/acme/" + rest


@on_each(rules='{name: all, action: allow, http: "https://*.example.test:%(port)s"}')
async def test_the_tls_name_and_host_must_agree(gateway):
    for site in f"other.example.test:{gateway.port}", f"{HOST}:1", HOST, f"127.0.0.2:{gateway.port}":
        answer = await gateway.fetch(site=site)
        assert answer.status == 403 and "floor:host" in answer.text, site
    assert "403" in await gateway.raw(
        "GET https://other.example.test/ HTTP/1.1\r\nHost: SITE\r\nConnection: close\r\n\r\n"
    )
    assert not gateway.seen
    assert (await gateway.fetch(site=gateway.site.upper())).status == 200


@on_each(rules=ALL + ', {name: removal, action: ask, http: "DELETE https://%(site)s"}')
async def test_an_ask_holds_one_request_and_no_other(gateway):
    for count, (word, status) in enumerate((("deny", 403), ("allow", 200)), 1):
        waiting = asyncio.create_task(gateway.fetch("DELETE", f"/{word}"))
        await gateway.held(count)
        assert (await gateway.fetch()).status == 200 and not waiting.done()
        gateway.answer(word)
        assert (await waiting).status == status
    assert [seen[":path"] for seen in gateway.seen] == ["/", "/", "/allow"]


@on_each(
    rules=ALL
    + """, {name: forced, action: deny, http: "POST https://%(site)s/refs",
        where: 'has(http.body.force) && http.body.force'},
    {name: admin, action: deny, http: "GET https://%(site)s",
        where: '"sudo" in http.query || "x-sudo" in http.headers'}"""
)
async def test_where_sees_the_query_the_headers_and_a_body_however_it_is_packed(gateway):
    def zstd(data):
        return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout

    for coding, pack in ("identity", bytes), ("gzip", gzip.compress), ("zstd", zstd):
        for force, status in (False, 200), (True, 403):
            body = pack(as_json({"force": force}))
            answer = await gateway.fetch("POST", "/refs", body, content_encoding=coding)
            assert answer.status == status and (force or answer.body == body), (coding, answer.text)
    for body in b'{"force": false, "force": true}', b"force=true", '{"force": true}'.encode("utf-16"):
        assert (await gateway.fetch("POST", "/refs", body)).status == 403, body
    assert (await gateway.fetch("POST", "/refs", b"?", content_encoding="br")).status == 415
    bomb = await gateway.fetch("POST", "/refs", zstd(bytes(1 << 28)), content_encoding="zstd")
    assert bomb.status == 413 and "16 MiB" in bomb.text
    assert (await (await gateway.start("POST", "/refs", True, content_length=17 << 20)).head()).status == 413
    assert [
        (await gateway.fetch(**options)).status
        for options in ({"path": "/?s%75do=1"}, {"x_sudo": 1}, {"path": "/?pseudo=1"})
    ] == [403, 403, 200]


@on_http1(rules='{name: admin, action: deny, http: "https://%(site)s/admin"}')
async def test_a_host_with_only_refusals_passes_the_rest(gateway):
    assert [(await gateway.fetch(path=path)).status for path in ("/admin", "/other")] == [403, 200]


@on_http1()
async def test_a_record_masks_secrets_and_keeps_text_as_text(gateway):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    await gateway.raw(f'GET /"%ff%0a?access_token={token} HTTP/1.1\r\nHost: SITE\r\nConnection: close\r\n\r\n')
    while not (targets := [each["target"] for each in gateway.records() if each.get("op") == "http"]):
        await asyncio.sleep(0.05)
    assert (
        targets[0].startswith(f'GET {gateway.url}/"') and "%0a?access_token=" in targets[0] and token not in targets[0]
    ), targets


tap.run(globals())
