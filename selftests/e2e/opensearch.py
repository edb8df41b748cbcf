"""The Elasticsearch shape against a real OpenSearch, which micromamba installs."""

import contextlib
import json
import os
import random
import shutil
import subprocess
import urllib.request

import tap
from apiserver import eventually
from ports import free_port
from records import CACHE, chain, decision, fixture_lines, random_decision
from sinks import Forwarder, joined


def call(url, body=None, method=None):
    data = None if body is None else json.dumps(body).encode()
    with contextlib.suppress(OSError):
        request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
        return json.load(urllib.request.urlopen(request, timeout=120))


@contextlib.contextmanager
def opensearch():
    """It will not run as root, to whom its folder may be private, so it gets a copy."""
    prefix, port = os.path.join(CACHE, "opensearch"), free_port()
    if not os.path.exists(prefix + "/libexec/opensearch"):
        subprocess.run(["micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "opensearch=3"],
                       check=True, stdout=subprocess.DEVNULL)
    shutil.copytree(prefix + "/libexec/opensearch", "home")
    shutil.copytree(prefix + "/lib/jvm", "jvm", ignore_dangling_symlinks=True)
    user = 65534 if os.geteuid() == 0 else None
    if user:
        subprocess.run(["chown", "-R", str(user), "home"], check=True)
    settings = {"discovery.type": "single-node", "network.host": "127.0.0.1", "http.port": port,
                "transport.port": free_port(), "http.max_content_length": "200kb",
                "cluster.routing.allocation.disk.threshold_enabled": "false"}
    environment = {"PATH": "/usr/bin:/bin", "OPENSEARCH_JAVA_HOME": os.path.abspath("jvm"),
                   "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1"}
    server = subprocess.Popen(["home/bin/opensearch", *(f"-E{name}={value}" for name, value in settings.items())],
                              env=environment, user=user, stdout=open("stderr", "w"), stderr=subprocess.STDOUT)
    url = f"http://127.0.0.1:{port}"
    try:
        eventually(lambda: server.poll() is not None or call(url + "/_cluster/health?wait_for_status=yellow"), 400)
        assert server.poll() is None
        yield url
    finally:
        server.kill()
        server.wait()


def deliver(url, index, lines, **export):
    with Forwarder(lines, kind="elasticsearch", url=f"{url}/{index}", **export) as forwarder:
        assert forwarder.reaches(json.loads(lines[-1])["seq"])["left_out"] == 0
    call(f"{url}/{index or 'agbpf'}/_refresh", None, "POST")
    return [hit["_source"] for hit in call(f"{url}/{index or 'agbpf'}/_search?size=2000")["hits"]["hits"]]


def originals(documents):
    return [document["event"]["original"].encode() for document in documents]


def test_opensearch_stores_every_record_once():
    chance, release = random.Random(1), fixture_lines()
    made_up = chain([random_decision(chance) for _ in range(600)] + [decision("/" + "a" * 300000)])
    with opensearch() as url:
        # It starts with a checkpoint, and is sent twice.
        for _ in range(2):
            assert sorted(originals(deliver(url, "", release[1:]))) == sorted(release[1:])
        assert call(url + "/agbpf/_count?q=agbpf.verdict:deny+AND+agbpf.op:connect")["count"] == 3

        assert call(url + "/_index_template/t", {"index_patterns": ["logs-*"], "data_stream": {}}, "PUT")
        assert joined(originals(deliver(url, "logs-agbpf-default", made_up))) == set(made_up)

        assert call(url + "/clash", {"mappings": {"properties": {"agbpf.cgroup": {"type": "long"}}}}, "PUT")
        documents = deliver(url, "clash", release)
        assert joined(originals(documents)) == set(release)
        assert [document["agbpf"]["type"] for document in documents].count("part") == 3

        events = [document["ocsf"] for document in deliver(url, "ocsf", release, ocsf=True)]
        assert sorted(event["raw_data"].encode() for event in events) == sorted(release)


tap.run(globals())
