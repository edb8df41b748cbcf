# shellcheck shell=bash
# Units that are bound to a policy, under a real systemd and the packaged service.
# shellcheck disable=SC2016 # the inner shells expand these

. selftests/e2e/library.sh

RULES='defaults: {read: allow, write: allow, exec: allow}, rules: [{name: secrets, action: deny, read: "**/secret"}]'
TRY='/bin/sh -c "read key <secret; echo %n $$key >>attempts"'

before_all() { agbpf run --workspace /tmp -- true; }
after_each() { detach_all; }

# unit NAME [SETTING]...: it starts after agbpf, as ordinary units do by way of sysinit.target.
unit() {
    printf '%s\n' '[Unit]' DefaultDependencies=no StartLimitIntervalSec=0 After=agbpf.service '[Service]' Type=oneshot \
        "WorkingDirectory=$PWD" "${@:2}" >"/run/systemd/system/$1.service"
}

test_systemds_set_up_is_exempt_and_no_command_can_pass_for_it() {
    policy "$RULES"
    echo key >secret
    cp /bin/sh systemd-executor && cp /bin/sh systemd
    unit strict ProtectSystem=full ProtectHome=yes PrivateDevices=yes PrivateNetwork=yes User=daemon "ExecStart=$TRY"
    unit impostor "ExecStart=$PWD/systemd-executor ${TRY#/bin/sh}" "ExecStart=$PWD/systemd ${TRY#/bin/sh}"
    install -m 666 /dev/null attempts
    systemctl daemon-reload
    for name in strict impostor; do
        agbpf attach --cgroup $name.service --policy p.yaml
        systemctl start $name
    done
    [ "$(xargs <attempts)" = 'strict.service impostor.service impostor.service' ]
    [ "$(decisions strict.service deny)" = "read $PWD/secret secrets" ]
}

test_a_process_that_cannot_be_killed_is_not_logged_as_killed() {
    policy 'defaults: {read: allow, exec: allow}, rules: [{name: banned, action: deny, exec: systemd}]'
    mkdir -p /sys/fs/cgroup/late
    agbpf attach --cgroup /late --name late --policy p.yaml
    timeout 60 /usr/bin/python3 -B "$REPOSITORY/selftests/e2e/reexec.py" late
    eventually systemctl is-active -q init.scope
    exits 0 agbpf log show --json --agent late --verdict deny
    holds 'map(select(.rule == "banned") | [.process.pid, .enforced, .reason]) == [[1, false, null]]'
}

# As a reboot leaves it: nothing is loaded, and the attachments are saved.
lose_the_kernels_state() {
    end_daemon TERM
    rm -r /sys/fs/bpf/agbpf
}

# The kernel detaches programs some time after their pins have gone, so this may take a few tries.
reads_the_key() { systemctl start "$1" && [ "$(tail -n 1 attempts)" = "$1.service key" ]; }

test_a_bound_unit_does_not_start_while_the_kernel_refuses_the_programs() {
    policy "$RULES"
    echo key >secret
    unit bound "ExecStart=$TRY"
    unit member Slice=crew.slice "ExecStart=$TRY"
    unit bystander "ExecStart=$TRY"
    sed "s|/usr/bin/agbpf|$PWD/agbpf|; /^Restart=/d" "$REPOSITORY/deploy/agbpf.service" >/run/systemd/system/agbpf.service
    trap 'systemctl stop agbpf; rm /run/systemd/system/agbpf.service' EXIT
    systemctl daemon-reload
    agbpf attach --cgroup bound.service --policy p.yaml
    agbpf attach --cgroup crew.slice --policy p.yaml
    lose_the_kernels_state

    # The verifier refuses a security program that is not under the GPL.
    LC_ALL=C sed 's/GPL\x00/BSD\x00/g' "$SUITE/agbpf" | install /dev/stdin agbpf
    exits 1 systemctl start agbpf bound member bystander
    [ "$(<attempts)" = 'bystander.service key' ]
    exits 1 systemctl start bound
    exits 125 ./agbpf daemon
    said "Linux $(uname -r) refused the BPF program on_"
    said /var/lib/agbpf/verifier.log
    grep -q 'GPL compatible' /var/lib/agbpf/verifier.log

    install "$SUITE/agbpf" agbpf
    systemctl start agbpf bound member
    [ "$(sort attempts | xargs)" = 'bound.service bystander.service key member.service' ]
    # Detaching and unloading both release a unit.
    agbpf detach bound.service
    eventually reads_the_key bound
    lose_the_kernels_state
    exits 125 env AGBPF_PIN_DIR=/run/no-bpffs agbpf daemon
    exits 1 systemctl start member
    agbpf unload
    eventually reads_the_key member
}

start_service() {
    ! daemon_pid >/dev/null || end_daemon TERM
    sed "s|/usr/bin/agbpf|$SUITE/agbpf|" "$REPOSITORY/deploy/agbpf.service" >/run/systemd/system/agbpf.service
    trap 'systemctl stop agbpf; rm /run/systemd/system/agbpf.service' EXIT
    systemctl daemon-reload && systemctl start agbpf
}

test_the_service_runs_a_command_of_roots_where_cpusets_are_on() {
    start_service
    echo +cpuset >/sys/fs/cgroup/cgroup.subtree_control
    exits 0 agbpf run --name rooted -- cat /proc/self/cgroup
    said /agbpf.slice/rooted.scope
}

test_a_given_socket_works_after_the_service_has_crashed() {
    local given=(python3 -BIS "$REPOSITORY/selftests/e2e/given.py" bind)
    policy 'defaults: {read: allow, write: allow, exec: allow, listen: allow}'
    start_service
    "${given[@]}" agbpf run --policy p.yaml -- sh -c 'touch ready; until [ -e go ]; do sleep 0.3; done; exec "$@"' - "${given[@]}" >out &
    eventually test -e ready
    [ "$(packet_programs_on .)" = 0 ]
    systemctl kill -s KILL agbpf
    touch go
    wait $!
    [ "$(<out)" = 'bind worked' ]
}
