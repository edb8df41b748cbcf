# shellcheck shell=bash
# Debian's runc and crun on an overlay root, and units of a real systemd. The guest is booted with
# ima_hash=sha1, so that it cannot take the digests that policies name.
# shellcheck disable=SC2016 # the inner shells expand these

. selftests/e2e/library.sh

RULES='defaults: {read: allow, write: allow, exec: allow},
  rules: [{name: secrets, action: deny, read: "**/secret"}, {name: banned, action: deny, exec: "busybox id"}]'

before_all() { cp "$(command -v runc)" "$(command -v crun)" "$SUITE/"; }
after_each() { detach_all; }

# bundle CGROUP ARGUMENT...: the container is root with every capability.
bundle() {
    if [ ! -d rootfs ]; then
        mkdir -p lower/bin upper work rootfs
        cp /run/busybox lower/bin/ && echo key >lower/secret && echo text >lower/open
        for applet in sh cat mount sleep; do ln -s busybox "lower/bin/$applet"; done
        mount -t overlay -o "lowerdir=$PWD/lower,upperdir=$PWD/upper,workdir=$PWD/work" overlay rootfs
        trap 'umount -l rootfs' EXIT
        runc spec && mv config.json template.json
    fi
    jq --arg cgroup "$1" --args '.process.terminal = false | .process.args = $ARGS.positional | .root.readonly = false |
        .process.capabilities |= map_values(. + ["CAP_SYS_ADMIN", "CAP_SYS_CHROOT", "CAP_MKNOD"]) | del(.process.rlimits) |
        .linux.cgroupsPath = $cgroup' -- "${@:2}" <template.json >config.json
}

check_runtime() {
    local runtime=$1
    policy "$RULES"
    mkdir "/sys/fs/cgroup/$runtime"
    agbpf attach --cgroup "/$runtime" --policy p.yaml --containers

    bundle "/$runtime/first" cat /secret
    exits 1 "$runtime" run first
    never_said key
    bundle "/$runtime/second" busybox id
    exits 1 "$runtime" run second
    never_said uid=
    bundle "/$runtime/third" sh -c 'cat /open && echo >/made && ! mount -t tmpfs none /bin && touch /ready && exec sleep 600'
    "$runtime" run -d third >third.out 2>&1
    eventually test -e upper/ready
    exits 0 "$runtime" exec third cat /open
    exits 1 "$runtime" exec third cat /secret
    never_said key
    ! "$runtime" exec third busybox id >id.out 2>&1 || false
    ! "$runtime" exec third mount -t tmpfs none /bin || false
    "$runtime" delete -f third

    output=$(decisions "$runtime" deny | sort | uniq -c | xargs)
    [ "$output" = '2 exec /bin/busybox id banned 2 read /secret secrets 2 system mount floor:mount' ] || said 'those six'
}

test_runc_sets_up_and_all_that_follows_is_judged() {
    check_runtime runc
}

test_crun_sets_up_and_all_that_follows_is_judged() {
    check_runtime crun
}

test_a_binding_that_is_not_for_containers_exempts_nobody() {
    policy "$RULES"
    mkdir /sys/fs/cgroup/plain
    agbpf attach --cgroup /plain --policy p.yaml
    bundle /plain/box cat /open
    exits 1 runc run box
    never_said text
}

test_an_agent_cannot_earn_the_exemption() {
    policy "$RULES"
    mkdir -p /sys/fs/cgroup/pods/other
    agbpf attach --cgroup /pods --policy p.yaml --containers
    echo key >secret
    cp /bin/sh runc
    exits 1 within pods ./runc -c 'cat secret'
    exits 1 within pods cat secret
    # Nor by being moved, from outside, once it runs under a runtime's name.
    within pods ./runc -c 'echo $$ >pid; until [ -e go ]; do sleep 0.1; done; read -r key <secret; echo "$key" >got' &
    eventually test -s pid
    cat pid >/sys/fs/cgroup/pods/other/cgroup.procs
    touch go
    wait $!
    [ -z "$(<got)" ]
}

test_attach_by_container_id() {
    local container=3f2a9c41d7e85b06c1a4f9e2d8b7306512ab34cd56ef78901234567890abcdef
    policy "$RULES"
    bundle "/docker-$container.scope" sleep 600
    runc run -d $container >/dev/null 2>&1
    exits 0 runc exec $container cat /secret
    exits 0 agbpf attach --cgroup ${container:0:12} --policy p.yaml
    exits 1 runc exec $container cat /secret
    exits 0 runc exec $container cat /open
    runc delete -f $container
    # The same container again: its very first act.
    bundle "/docker-$container.scope" cat /secret
    exits 1 runc run $container
    never_said key
}

test_a_unit_is_confined_through_its_restarts() {
    policy "$RULES"
    echo key >secret
    printf '%s\n' '[Unit]' DefaultDependencies=no StartLimitIntervalSec=0 '[Service]' Type=oneshot Slice=ai-agents.slice \
        PrivateTmp=no ProtectHome=yes ProtectKernelTunables=yes "WorkingDirectory=$PWD" \
        'ExecStart=/bin/sh -c "read key <secret; echo tried $$key >>attempts"' >/run/systemd/system/coder.service
    systemctl daemon-reload
    exits 0 agbpf attach --cgroup coder.service --policy p.yaml
    said /ai.slice/ai-agents.slice/coder.service
    systemctl restart coder
    kill -KILL "$(daemon_pid)"
    for _ in 1 2 3 4; do systemctl restart coder; done
    agbpf detach coder.service
    systemctl restart coder
    [ "$(uniq -c attempts | xargs)" = '5 tried 1 tried key' ]
    exits 2 agbpf attach --cgroup absent.service --policy p.yaml
}

test_run_works_under_systemd() {
    touch .env
    exits 1 agbpf run -- cat .env
    said '(rule secrets)'
}

test_a_digest_policy_is_refused_where_the_kernel_cannot_hash() {
    policy "defaults: {read: allow, write: allow}, rules: [{name: known, action: allow, exec: 'sha256:$(sha256sum </bin/touch | cut -c-64)'}]"
    exits 125 agbpf run --policy p.yaml -- touch marker
    said ima_hash=sha256
    [ ! -e marker ]
}
