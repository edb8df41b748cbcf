"""The child that forwards the log, against rsyslog and against odd receivers. It needs no kernel."""

import concurrent.futures
import gzip
import json
import os
import random
import socket
import subprocess
import time

import tap
from apiserver import eventually
from records import chain, decision, fixture_lines, random_decision, write_log
from sinks import Collector, Forwarder, Syslog, joined


def side_by_side(check, cases):
    """Most of their time goes in waiting."""
    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        list(pool.map(check, cases))


def plain(count):
    return chain([decision(f"/srv/{i}") for i in range(count)])


def test_rsyslog_gets_every_record_in_either_framing():
    def check(newlines):
        # While this is bound, no other socket is given the port, but rsyslog can still listen on it.
        keeper = socket.socket()
        keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        keeper.bind(("127.0.0.1", 0))
        port, received = keeper.getsockname()[1], os.path.abspath(f"received-{newlines}")
        with open(f"{received}.conf", "w") as settings:
            settings.write(f"""module(load="imtcp")
                input(type="imtcp" address="127.0.0.1" port="{port}" ruleset="kept"
                      supportOctetCountedFraming="{'off' if newlines else 'on'}")
                template(name="body" type="string" string="%msg%\\n")
                ruleset(name="kept") {{ action(type="omfile" file="{received}" template="body") }}""")
        lines = fixture_lines()
        server = subprocess.Popen(["/usr/sbin/rsyslogd", "-n", "-f", f"{received}.conf", "-iNONE"])
        try:
            with Forwarder(lines, host="127.0.0.1", port=str(port), newlines=newlines) as forwarder:
                forwarder.reaches(len(lines))
            eventually(lambda: os.path.exists(received) and open(received, "rb").read().endswith(lines[-1] + b"\n"))
            assert joined(open(received, "rb").read().splitlines()) == set(lines)
        finally:
            server.kill()
            keeper.close()

    side_by_side(check, [True, False])


def test_a_syslog_server_that_never_closes_gets_each_record_once():
    def check(manner):
        lines = plain(6)
        with Syslog(manner) as server, Forwarder(lines[:3], **server.export) as forwarder:
            forwarder.reaches(3)
            write_log(forwarder.log, lines[3:])
            assert not forwarder.reaches(6)["problem"]
            assert server.lines == lines

    side_by_side(check, ["stay", "chatter"])


def test_what_a_stuck_syslog_server_never_read_is_sent_again():
    lines = plain(3)
    with Syslog("close") as server, Forwarder(lines[:1], **server.export) as forwarder:
        forwarder.reaches(1)
        saved = os.stat(path := forwarder.folder + "/state/exports/e/position.json").st_mtime_ns
        server.manner = "stuck"
        write_log(forwarder.log, lines[1:2])
        eventually(lambda: os.stat(path).st_mtime_ns != saved)
        assert forwarder.position()["seq"] == 1
        server.manner = "close"
        write_log(forwarder.log, lines[2:])
        forwarder.reaches(3)
        assert set(server.lines) == set(lines)


def test_no_record_and_no_limit_stops_an_export_or_loses_anything():
    def check(seed):
        chance = random.Random(seed)
        limit, status = chance.choice([3000, 20000, 10**6]), chance.choice([400, 403, 406, 422])
        records = [random_decision(chance) for _ in range(chance.randint(1, 60))]
        for _ in range(3):
            records.insert(chance.randrange(len(records) + 1), decision("/" + "é" * chance.choice([1, 2000, 20000])))
        lines, as_ocsf = chain(records), seed % 3 == 0

        def answer(request):
            return 413 if len(request.body) > limit else status if b"<img" in request.body else 200

        with Collector(answer) as collector, Forwarder(lines, url=collector.url, ocsf=as_ocsf) as forwarder:
            assert forwarder.reaches(len(lines))["left_out"] == 0, seed
        got = [json.loads(line)["raw_data"].encode() if as_ocsf else line for line in collector.lines()]
        assert joined(got) == set(lines), seed
        assert as_ocsf or {line for line in lines if len(line) < 2000 and b"<img" not in line} <= set(got), seed

    side_by_side(check, range(12))


def test_nor_does_a_record_that_makes_the_collector_fail_or_hang_up():
    def check(case):
        target, answer = case
        lines = chain([decision(target), decision("/b")])
        with Collector(answer) as collector, Forwarder(lines, url=collector.url) as forwarder:
            forwarder.reaches(2)
        assert joined(collector.lines()) == set(lines)

    side_by_side(check, [("/poison", lambda request: 500 if b"poison" in request.body else 200),
                         ("/" + "a" * 200000, lambda request: None if len(request.body) > 100000 else 200)])


def test_a_record_that_is_refused_in_every_form_leaves_a_gap():
    lines = plain(4)
    with Collector(lambda request: 400 if b'"seq":2,' in request.body else 200) as collector:
        with Forwarder(lines, url=collector.url) as forwarder:
            position = forwarder.reaches(4)
    first, gap, *rest = collector.lines()
    assert [first, *rest] == [lines[0], *lines[2:]]
    assert json.loads(gap).items() >= {"type": "gap", "reason": "collector-refused", "count": 1, "id": 2}.items()
    assert position["left_out"] == 1
    assert position["refusal"] == "record 2, for which the server answered with status 400"


def test_a_collector_that_refuses_everything_loses_nothing():
    def check(status):
        lines, statuses = plain(50), [status]
        with Collector(lambda _: statuses[-1]) as collector, Forwarder(lines, url=collector.url) as forwarder:
            assert f"status {status}" in forwarder.problem() and forwarder.position()["seq"] == 0
            statuses.append(200)
            assert forwarder.reaches(50)["left_out"] == 0
        assert joined(collector.lines()) >= set(lines)

    side_by_side(check, [301, 400, 401, 403, 404, 413, 429, 500, 503])


def test_retry_after_is_obeyed():
    times = []

    def answer(_):
        times.append(time.monotonic())
        return (429, {}, {"Retry-After": "3"}) if len(times) == 1 else 200

    with Collector(answer) as collector, Forwarder(plain(1), url=collector.url) as forwarder:
        forwarder.reaches(1)
    assert times[1] - times[0] >= 3


def test_damage_to_the_log_is_passed_on_and_passed_over():
    lines = plain(9)
    with Collector(lambda _: 200) as collector:
        forwarder = Forwarder([lines[0], b"\0\xff junk", b"[1]", b"", *lines[1:3]], url=collector.url)
        with open(f"{forwarder.log}/{4:016}.jsonl.gz", "wb") as packed:
            packed.write(gzip.compress(b"\n".join(lines[3:6]))[:10] + b"\xff" * 50)
        write_log(forwarder.log, [*lines[6:], b"last"], 7)
        with forwarder:
            forwarder.reaches(9)
    others = [json.loads(line) for line in collector.lines() if line not in lines]
    assert [line for line in collector.lines() if line in lines] == lines[:3] + lines[6:]
    assert others == [{"type": "damaged", "text": text} for text in ["\\x00\\xff junk", "[1]", ""]] + [
        {"type": "gap", "reason": "damaged-segment", "name": f"{4:016}.jsonl.gz"}]


def test_a_record_with_a_wrong_seq_does_not_start_the_export_over():
    lines = chain([decision("/" + "a" * 1100000), decision("/b"), decision("/c")])
    lines[0] = lines[0].replace(b'"seq":1,', b'"seq":9,')
    with Collector(lambda _: 200) as collector:
        forwarder = Forwarder(lines[:2], url=collector.url)
        write_log(forwarder.log, lines[2:], 3)
        with forwarder:
            forwarder.reaches(3)
    assert collector.lines() == lines


def test_splunk_gets_events_in_its_envelope():
    lines, replies = fixture_lines(), [(400, {"text": "Incorrect index", "code": 7}, {})]
    with Collector(lambda _: replies[-1]) as collector:
        with Forwarder(lines, kind="splunk", url=collector.url + "/?index=a", token="T") as forwarder:
            assert forwarder.problem().endswith("status 400: Incorrect index")
            replies.append((200, "Please log in", {}))
            eventually(lambda: forwarder.problem().endswith("not an HTTP Event Collector"))
            collector.taken.clear()
            replies.append((200, {"text": "Success", "code": 0}, {}))
            forwarder.reaches(len(lines))
    request = collector.requests[-1]
    assert (request.path, request.headers["Authorization"]) == ("/services/collector/event?index=a", "Splunk T")
    assert collector.lines()[0] == (
        b'{"time":"1798269041.905330","host":"here","source":"agbpf","sourcetype":"agbpf:json","event":%s}' % lines[0])
    assert [json.loads(line)["event"] for line in collector.lines()] == [json.loads(line) for line in lines]


def test_datadog_gets_arrays_within_its_limits_and_no_date_that_it_would_drop():
    def check(hours_ago):
        lines = chain([{"type": "daemon"}] * 2500 + [decision("/" + "a" * 1100000), decision("/x")], hours_ago)
        with Collector(lambda _: 202) as collector:
            with Forwarder(lines, kind="datadog", url=collector.url, token="T") as forwarder:
                forwarder.reaches(len(lines))
        request, arrays = collector.requests[-1], [json.loads(body) for body in collector.taken]
        assert (request.path, request.headers["DD-API-KEY"]) == ("/api/v2/logs", "T")
        assert request.headers["Content-Type"] == "application/json" and max(map(len, arrays)) <= 1000
        logs = [log for array in arrays for log in array]
        assert max(len(json.dumps(log)) for log in logs) < 10**6
        assert joined(json.dumps(log["agbpf"], separators=",:").encode() for log in logs) == set(lines)
        assert logs[-1].items() >= {"ddsource": "agbpf", "hostname": "here", "status": "warning"}.items()
        assert logs[-1]["message"].startswith("coder deny  write /x")
        assert "timestamp" not in logs[-1] if hours_ago > 18 else time.time() - logs[-1]["timestamp"] / 1000 > 3000

    side_by_side(check, [1, 19])


def test_elasticsearch_is_believed_only_item_by_item():
    stored, troubles = {}, ["page"]

    def store(action, document):
        if troubles[-1] == "full" and stored:
            return {"status": 429, "error": {"type": "cluster_block_exception"}}
        if document["agbpf"].get("target") == "/srv/2":
            return {"status": 400, "error": {"type": "document_parsing_exception"}}
        return {"status": 201 if stored.setdefault(action["create"]["_id"], document) is document else 409}

    def answer(request):
        parsed = [json.loads(line) for line in request.body.splitlines()]
        if troubles[-1] == "page":
            return 200, "Please log in", {}
        return 200, {"items": [{"create": store(*pair)} for pair in zip(parsed[::2], parsed[1::2])]}, {}

    lines = plain(5)
    with Collector(answer) as collector:
        with Forwarder(lines, kind="elasticsearch", url=collector.url + "/logs-a-b/", token="T") as forwarder:
            assert "not the bulk API" in forwarder.problem()
            troubles.append("full")
            eventually(lambda: forwarder.problem().endswith("429: cluster_block_exception"))
            assert forwarder.position()["seq"] == 0
            troubles.append(None)
            forwarder.reaches(5)
    request = collector.requests[-1]
    assert (request.path, request.headers["Authorization"]) == ("/logs-a-b/_bulk", "ApiKey T")
    assert len(stored) == 5 and joined(each["event"]["original"].encode() for each in stored.values()) == set(lines)


tap.run(globals())
