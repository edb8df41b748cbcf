# shellcheck shell=bash
# The daemon goes on answering while something that it needs hangs, and its children are confined.
# shellcheck disable=SC2016 # the inner shells expand these

. selftests/e2e/library.sh

before_all() { groupadd -fg 2001 agbpf && agbpf run --workspace /tmp -- true; }
after_each() { detach_all; }

# Sets $child to the daemon's child that has this job.
has_child() { child=$(pgrep -P "$daemon" -fx "agbpf $1-helper"); }

attach_questioner() {
    daemon=$(daemon_pid)
    policy 'defaults: {read: allow, write: allow, exec: allow}, rules: [{name: notes, action: ask, read: ./notes}]'
    echo read >notes
    mkdir -p /sys/fs/cgroup/questioner
    agbpf attach --cgroup /questioner --policy p.yaml --workspace .
}

# The child is still stuck afterwards, so the answer did not wait for it to be given up on.
ask_is_answered_while_stuck() {
    eventually has_child "$1"
    within questioner cat notes >got &
    eventually is_waiting
    agbpf approve "$id"
    wait $!
    [ "$(<got)" = read ]
    ! has_exited "$child" || false
}

test_an_ask_is_answered_while_the_name_service_hangs() {
    local member
    attach_questioner
    mkfifo stuck go
    as 2101 2001 sh -c 'echo ready; read -r line; exec agbpf status' <>go >seen &
    member=$!
    eventually grep -q ready seen
    mount --bind stuck /etc/group
    trap 'umount -l /etc/group' EXIT
    echo >go
    ask_is_answered_while_stuck user
    # The member is then served by what was known before.
    wait $member
    grep -q 'enforcing: yes' seen
}

test_an_ask_is_answered_while_a_policy_is_being_admitted() {
    local runner index=/var/lib/agbpf/policies/index.json
    attach_questioner
    mkdir -p /etc/agbpf ${index%/*} && rm -f $index && mkfifo $index
    echo '{apiVersion: agbpf.dev/v1, kind: ArtifactPolicy, spec: {allowLocal: true}}' >/etc/agbpf/trust.yaml
    # shellcheck disable=SC2064 # the variable is gone by then
    trap "rm -f $index /etc/agbpf/trust.yaml" EXIT
    agbpf run --policy p.yaml -- touch ran &
    runner=$!
    ask_is_answered_while_stuck admit
    [ ! -e ran ]
    echo '{"version": 1}' >$index
    wait $runner
    [ -e ran ]
}

test_an_ask_is_answered_while_an_agents_hosts_file_hangs() {
    local holder attacher
    attach_questioner
    mkdir -p /sys/fs/cgroup/slow && echo '192.0.2.1 slow.test' >hosts
    within slow unshare -m sh -c 'mount --bind hosts /etc/hosts && touch ready && exec sleep 600' &
    # Whoever opens a file waits until its lease is given up.
    eventually test -e ready
    python3 -c 'import fcntl, signal, time
signal.signal(signal.SIGIO, signal.SIG_IGN)
held = open("hosts", "r+")
fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
open("leased", "w")
time.sleep(600)' &
    holder=$!
    eventually test -e leased
    agbpf attach --cgroup /slow --policy p.yaml --workspace . &
    attacher=$!
    ask_is_answered_while_stuck dns
    kill $holder
    wait $attacher
    echo 1 >/sys/fs/cgroup/slow/cgroup.kill
}

test_a_child_has_its_own_user_and_nothing_of_the_daemons() {
    daemon=$(daemon_pid)
    mkdir -p /etc/agbpf && echo 'metrics: {listen: "127.0.0.1:9464"}' >/etc/agbpf/agbpf.yaml
    trap 'rm /etc/agbpf/agbpf.yaml; kill -HUP $daemon' EXIT
    kill -HUP "$daemon"
    eventually curl -fsS http://127.0.0.1:9464/livez
    has_child monitor
    output=$(<"/proc/$child/status")
    said "Uid:	$((0x70000000 + child))	"
    said 'CapPrm:	0000000000000000'
    said 'Seccomp:	2'
    grep -q bpf-map "/proc/$daemon/maps"
    ! grep bpf-map "/proc/$child/maps" || false
    output=$(readlink "/proc/$child"/fd/* | grep -v 'memfd:\|socket:\|eventpoll\|timerfd' || true)
    [ -z "$output" ]
}

test_a_members_request_is_small_or_refused() {
    exits 0 as 2101 2001 python3 -c 'import socket
daemon = socket.socket(socket.AF_UNIX)
daemon.connect("/run/agbpf/control.sock")
daemon.sendall(b"{\"do\": \"status\", \"x\": \"" + b"x" * 65536 + b"\"}\n")
print(daemon.recv(999).decode())'
    said 'over the limit of 64 KiB'
}

test_a_member_cannot_fill_the_daemons_memory_with_unfinished_policies() {
    exits 0 as 2101 2001 python3 -c 'import socket
daemons = [socket.socket(socket.AF_UNIX) for _ in range(9)]
for daemon in daemons:
    daemon.connect("/run/agbpf/control.sock")
    try:
        daemon.sendall(b"{\"do\": \"run\", \"has_policy\": true}\n" + b"x" * (31 << 20))
    except ConnectionError:
        print(daemons.index(daemon), daemon.recv(999).decode())'
    said '8 {"error":"one user'
    said 'over the limit of 256 MiB'
}
