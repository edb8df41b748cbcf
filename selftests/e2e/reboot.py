"""What puts the pod gate back before the kubelet starts, in a guest with a real systemd."""

import os
import uuid

import tap
from apiserver import eventually
from node import Node, sh, status, unlisted
from peer import agbpf

READ = ["cat", "/secret"]
LEFT = """ls -d /etc/systemd/system/agbpf* /etc/systemd/system/*/agbpf* \
    /var/lib/agbpf/boot* /var/lib/agbpf/cluster.json /var/lib/agbpf/node.json || :"""


def reboot(node):
    """The pins and the cgroups go, and the node's files stay."""
    node.stop_daemon()
    sh("rm -r /sys/fs/bpf/agbpf; find /sys/fs/cgroup/kubepods -depth -type d -exec rmdir {} +")
    sh("systemctl daemon-reload")


def test_after_a_reboot_a_selected_pod_waits_and_what_the_node_needs_starts():
    with Node() as node:
        rules = [{"name": "secrets", "action": "deny", "read": "/secret"}]
        defaults = {"read": "allow", "exec": "allow"}
        node.api.put_policy("secrets", selector={"matchLabels": {"app": "coder"}}, defaults=defaults, rules=rules)
        coder, proxy = node.api.put_pod("coder", {"app": "coder"}), node.api.put_pod("proxy", namespace="kube-system")
        static = node.api.put_pod("static", {"app": "coder"}, uid=uuid.uuid4().hex)
        assert all("Permission denied" in node.run(pod, READ) for pod in (coder, static))
        assert node.run(proxy, READ) == "secret\n"

        reboot(node)
        # The kubelet, like every ordinary unit, starts after this target.
        for relation in "Wants", "After":
            assert "agbpf-gate.service" in sh(f"systemctl show -p {relation} sysinit.target")
        sh("systemctl start agbpf-gate")
        assert status()["enforcing"] and not status()["daemon"]
        assert "not permitted" in node.run(coder, READ)
        assert [node.run(pod, READ) for pod in (proxy, unlisted("agbpf"))] == ["secret\n"] * 2
        assert "Permission denied" in node.run(static, READ)

        node.api.refuse = lambda query: 503
        node.start_daemon()
        assert "Permission denied" in node.run(coder, READ)
        assert eventually(lambda: node.records(event="not-bound", pod="coder")) and not node.records(event="unguarded")
        assert [each["enforced"] for each in node.records(event="outage")][-2:] == [False, True]

        agbpf("unload")
        assert sh(LEFT) == "" and not os.path.exists("/sys/fs/bpf/agbpf")


tap.run(globals())
