# shellcheck shell=bash
# Where the packet programs are attached, and that no agent has a socket which they do not see.
# shellcheck disable=SC2016 # the inner shells expand these

. selftests/e2e/library.sh
. selftests/e2e/far.sh

given=(python3 -BIS "$REPOSITORY/selftests/e2e/given.py")

before_all() {
    make_network || return
    echo 'nameserver 192.0.2.53' >/etc/resolv.conf
    ip netns exec far dnsmasq --conf-file=/dev/null --pid-file= --user=root --no-resolv --no-hosts --host-record=api.example.com,198.51.100.1
    agbpf run --workspace /tmp -- true
}

after_each() {
    echo 1 >/sys/fs/cgroup/agbpf.slice/cgroup.kill
    agbpf run --workspace /tmp -- true && detach_all && eventually are_on agbpf.slice
}

# govern [RULES]
govern() {
    policy "extends: builtin:base, defaults: {read: allow, exec: allow, listen: ask}, rules: [{name: work, action: allow, write: ['$PWD']},
        {name: far, action: allow, connect: ['api.example.com:53', '198.51.100.9:53']}, ${1-}]"
}

confined() { agbpf run --policy p.yaml -- "$@"; }
# are_on CGROUP: all eight, and none on the other.
are_on() { [ "$(packet_programs_on "$1") $(($(packet_programs_on .) + $(packet_programs_on agbpf.slice)))" = '8 8' ]; }
reaches_by_name=(bash -c 'exec 3<>/dev/tcp/api.example.com/53')

# with_given CALL: starts an agent of that name which has such a socket. `go` has it make the call, and `end` ends it.
with_given() {
    rm -f "$1".{ready,go} over
    "${given[@]}" "$1" agbpf run --policy p.yaml --name "$1" -- sh -c 'await() { until [ -e "$1" ]; do sleep 0.3; done; }
        touch $0.ready; await $0.go; "$@" $0; await over' "$1" "${given[@]}" >"$1.out" 2>&1 &
    agents+=($!)
    eventually test -e "$1.ready"
}
# go CALL ANSWER
go() { touch "$1.go" && eventually grep -q "^$1 " "$1.out" && output=$(<"$1.out") && said "$1 $2"; }
end() { touch over && wait "${agents[@]}" && agents=(); }

# kill_daemon [SIGNAL]
kill_daemon() {
    local pid
    pid=$(daemon_pid)
    kill "-${1:-KILL}" "$pid"
    eventually has_exited "$pid"
}

test_they_are_on_the_root_only_while_an_agent_is_attached() {
    govern
    are_on agbpf.slice
    confined "${reaches_by_name[@]}"
    are_on agbpf.slice
    mkdir /sys/fs/cgroup/covered
    agbpf attach --cgroup /covered --policy p.yaml
    are_on .
    confined "${reaches_by_name[@]}"
    sleep 2
    kill_daemon
    rmdir /sys/fs/cgroup/covered && mkdir /sys/fs/cgroup/covered
    within covered "${reaches_by_name[@]}"
    confined true
    are_on .
    agbpf detach covered
    eventually are_on agbpf.slice
    rmdir /sys/fs/cgroup/covered
    exits 0 agbpf status
}

test_a_given_socket_waits_until_they_see_it() {
    govern
    with_given send
    are_on agbpf.slice
    go send worked
    end
    eventually are_on agbpf.slice
    with_given listen
    go listen worked
    are_on .
    exits 124 ip netns exec far timeout 3 bash -c 'exec 3<>/dev/tcp/192.0.2.1/7000'
    bash -c 'exec 3<>/dev/tcp/127.0.0.1/7000'
    end
}

test_a_given_socket_works_after_the_daemon_has_stopped() {
    govern
    with_given send
    kill_daemon TERM
    go send worked
    end
}

test_a_given_socket_is_refused_after_the_daemon_has_died() {
    local call calls=(write send bind connect listen)
    govern
    for call in "${calls[@]}"; do with_given "$call"; done
    kill_daemon
    for call in "${calls[@]}"; do go "$call" 'failed: Operation not permitted'; done
    confined true
    end
    for call in "${calls[@]}"; do
        exits 0 decisions "$call" deny
        said "system use an outsider's socket floor:given-socket"
    done
}

test_a_connection_that_is_received_can_be_revoked() {
    govern
    with_given receive
    go receive worked
    # From 6.5, each write passes a hook.
    if [[ $(uname -r) = 6.[1-4].* ]]; then eventually are_on .; else are_on agbpf.slice; fi
    end
    eventually are_on agbpf.slice
    govern '{name: private, action: allow, read: ./private, mark: knows},
        {name: after, action: deny, connect: "198.51.100.9:53", when: {marked: knows}}'
    with_given receive
    are_on .
    go receive worked
    end
}

test_a_slice_that_is_made_again_is_not_taken_for_the_old_one() {
    local scope=agbpf.slice/send.scope
    govern
    find /sys/fs/cgroup/agbpf.slice -depth -type d -delete
    confined "${reaches_by_name[@]}"
    are_on agbpf.slice
    with_given send
    kill_daemon
    kill -KILL $!
    echo 1 >"/sys/fs/cgroup/$scope/cgroup.kill"
    eventually find /sys/fs/cgroup/agbpf.slice -depth -type d -delete
    mkdir -p "/sys/fs/cgroup/$scope"
    exits 1 within "$scope" bash -c 'exec 3<>/dev/tcp/198.51.100.9/53'
    said 'Operation not permitted'
}

test_a_daemon_that_dies_while_it_moves_them_leaves_no_gap() {
    govern
    with_given send
    kill_daemon
    AGBPF_FAILPOINT=moving agbpf daemon 2>daemon.out &
    eventually daemon_pid
    go send 'failed: Operation not permitted'
    eventually has_exited $!
    [ "$(packet_programs_on .) $(packet_programs_on agbpf.slice)" = '1 8' ]
    confined "${reaches_by_name[@]}"
    end
    eventually are_on agbpf.slice
    exits 0 agbpf status
}
