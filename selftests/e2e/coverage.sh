# shellcheck shell=bash
# Where the packet programs are attached, and that no agent has a socket which they do not see.
# shellcheck disable=SC2016 # the inner shells expand these

. selftests/e2e/library.sh
. selftests/e2e/far.sh

HALTED=/sys/fs/cgroup/halted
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
is_asked_for() { bpftool -j map dump pinned /sys/fs/bpf/agbpf/map_coverage | jq -e '.[0].value[8:16] | any(. != "0x00")'; }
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
go() { touch "$1.go" && eventually grep -q "^$1 \|Error" "$1.out" && output=$(<"$1.out") && said "$1 $2"; }
end() { touch over && wait "${agents[@]}" && agents=(); }

has_helper() { helper=$(pgrep -P "$(daemon_pid)" -fx 'agbpf release-helper'); }
# Keeps the daemon's child from standing in for it.
halt_helper() {
    mkdir -p "$HALTED" && echo 1 >"$HALTED/cgroup.freeze"
    eventually has_helper
    echo "$helper" >"$HALTED/cgroup.procs"
}
lose_both() { halt_helper && end_daemon KILL && echo 1 >"$HALTED/cgroup.kill"; }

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
    end_daemon KILL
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

test_a_given_socket_works_after_the_daemon_has_stopped_or_died() {
    local signal
    govern
    for signal in TERM KILL; do
        with_given send
        are_on agbpf.slice
        end_daemon $signal
        go send worked
        are_on .
        end
        confined true
        eventually are_on agbpf.slice
    done
}

test_a_helper_that_is_lost_is_replaced() {
    govern
    with_given send
    eventually has_helper
    kill -KILL "$helper"
    eventually test ! -e "/proc/$helper"
    eventually has_helper
    end_daemon KILL
    go send worked
    end
}

test_a_given_socket_waits_for_a_dead_daemons_helper() {
    govern
    with_given send
    halt_helper
    end_daemon KILL
    touch send.go
    eventually is_asked_for
    echo 0 >"$HALTED/cgroup.freeze"
    go send worked
    end
}

test_a_given_socket_is_refused_if_nothing_can_move_them() {
    local call calls=(write send bind connect listen)
    govern
    for call in "${calls[@]}"; do with_given "$call"; done
    lose_both
    for call in "${calls[@]}"; do go "$call" 'failed: Operation not permitted'; done
    confined true
    end
    for call in "${calls[@]}"; do
        exits 0 decisions "$call" deny
        said "system use an outsider's socket floor:given-socket"
    done
}

test_a_connection_that_is_received_can_be_revoked() {
    local sink
    govern
    with_given receive
    go receive worked
    # From 6.5, each write passes a hook.
    if [[ $(uname -r) = 6.[1-4].* ]]; then eventually are_on .; else are_on agbpf.slice; fi
    end
    eventually are_on agbpf.slice
    govern '{name: private, action: allow, read: ./private, mark: knows},
        {name: after, action: deny, connect: "198.51.100.9:7000", when: {marked: knows}}, {name: before, action: allow, connect: "198.51.100.9:7000"}'
    touch private
    ip netns exec far nc -dl 198.51.100.9 7000 >heard &
    sink=$!
    eventually ip netns exec far sh -c 'ss -Hltn | grep -q :7000'
    with_given revoke
    go revoke worked
    eventually test -s heard
    sleep 2
    [ "$(<heard)" = before ]
    kill "$sink" || true
    are_on .
    end
}

test_a_slice_that_is_made_again_is_not_taken_for_the_old_one() {
    local scope=agbpf.slice/send.scope
    govern
    find /sys/fs/cgroup/agbpf.slice -depth -type d -delete
    confined "${reaches_by_name[@]}"
    are_on agbpf.slice
    with_given send
    lose_both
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
    lose_both
    AGBPF_FAILPOINT=moving agbpf daemon 2>daemon.out &
    eventually daemon_pid
    halt_helper
    go send 'failed: Operation not permitted'
    eventually has_exited $!
    [ "$(packet_programs_on .) $(packet_programs_on agbpf.slice)" = '1 8' ]
    echo 0 >"$HALTED/cgroup.freeze"
    eventually are_on .
    confined "${reaches_by_name[@]}"
    end
    eventually are_on agbpf.slice
    exits 0 agbpf status
}

test_a_daemon_that_dies_while_it_moves_them_back_loses_none() {
    govern
    end_daemon TERM
    AGBPF_FAILPOINT=dropping agbpf daemon 2>daemon.out &
    eventually has_exited $!
    [ "$(packet_programs_on agbpf.slice)" = 1 ]
    mkdir /sys/fs/cgroup/next
    agbpf attach --cgroup /next --policy p.yaml
    are_on .
    agbpf detach next
    rmdir /sys/fs/cgroup/next
}

test_no_cgroup_is_attached_while_one_of_them_cannot_be_moved() {
    local pin=/sys/fs/bpf/agbpf/link_slice_on_egress
    govern
    lose_both
    touch cover && mount --bind cover $pin
    mkdir /sys/fs/cgroup/uncovered
    exits 125 agbpf attach --cgroup /uncovered --policy p.yaml
    said 'cannot attach the packet programs to the root cgroup'
    umount $pin
    agbpf attach --cgroup /uncovered --policy p.yaml
    are_on .
    agbpf detach uncovered
    rmdir /sys/fs/cgroup/uncovered
}
