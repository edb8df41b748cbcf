# shellcheck shell=bash
# The commands as people use them, against the guest's kernel.
# shellcheck disable=SC2016 # the inner shells expand these

. selftests/e2e/library.sh

before_all() {
    groupadd -fg 2001 agbpf && groupadd -g 2002 agbpf-audit && groupadd -g 2003 agbpf-approve &&
        useradd -M -u 2100 -d /mnt/ext4/home tester && install -d -o tester /mnt/ext4/home
    # A daemon gives the log to the audit group when it starts.
    ! daemon_pid >/dev/null || end_daemon TERM
    agbpf run --workspace /tmp -- true
}

after_each() { detach_all; }

test_status_and_streams_pass_through() {
    exits 7 agbpf run sh -c 'exit 7'
    exits 143 agbpf run -- sh -c 'kill $$'
    exits 127 agbpf run -- no-such-program
    touch plain
    exits 126 agbpf run -- ./plain
    [ "$(echo in | agbpf run -- cat)" = in ]
    exits 0 agbpf run -- grep -c 'NoNewPrivs:.1\|SigBlk:.0*$' /proc/self/status
    said 2
    exits 0 agbpf run --allow-new-privs -- grep 'NoNewPrivs:.0' /proc/self/status
}

test_an_imported_policy_refuses_what_its_source_does_and_lets_scripts_run() {
    mkdir -p lib other project/a/secrets && cd project && touch a/secrets/key
    printf '#!/usr/bin/env sh\ntouch a b c d\n' >script && chmod +x script
    echo '{"permissions": {"deny": ["Read(secrets/**)", "Bash(touch * main)", "Bash(sh:*)", "Bash(env)"],
        "additionalDirectories": ["../lib"]}}' >settings.json
    exits 1 agbpf policy import settings.json --output p.yaml
    exits 0 agbpf run --policy p.yaml -- sh -ec './script; touch ../lib/new
        for attempt in "cat a/secrets/key" "touch x y z main" "touch ../other/new"; do $attempt || echo refused; done'
    [ "$(grep -c '^refused$' <<<"$output")" = 3 ]
    [ "$(echo d ../lib/* ../other/* [xyz])" = 'd ../lib/new ../other/* [xyz]' ]
}

test_a_signal_reaches_the_command() {
    local status=0
    agbpf run -- sh -c 'trap "exit 9" TERM; touch ready; sleep 60 & wait' &
    eventually test -e ready
    kill -TERM $!
    wait $! || status=$?
    [ $status = 9 ]
}

test_what_the_command_leaves_is_killed() {
    exits 0 agbpf run --name leaver -- sh -c 'setsid sleep 600 >/dev/null 2>&1 & echo $! >pid'
    has_exited "$(<pid)"
    [ ! -e /sys/fs/cgroup/agbpf.slice/leaver.scope ]
}

test_a_write_to_a_pipe_by_its_name_is_no_refusal() {
    exits 0 agbpf run --name piper -- bash -c 'echo one >/dev/stdout; echo two | tee >(cat) >/dev/stderr; wait $!'
    said one
    said two
    never_said refused
    [ -z "$(decisions piper deny)" ]
}

test_a_workspace_that_holds_home_must_be_named() {
    HOME=$PWD/home exits 2 agbpf run -- touch marker
    said --workspace
    [ ! -e marker ]
    HOME=$PWD/home exits 0 agbpf run --workspace . -- touch marker
}

test_a_bad_request_runs_nothing() {
    policy 'rules: [{name: a, action: allow, raed: /}]'
    exits 2 agbpf run --policy p.yaml -- touch marker
    exits 2 agbpf run --name ../x -- touch marker
    exits 2 agbpf run --user nobody-at-all -- touch marker
    [ ! -e marker ]
    exits 2 agbpf attach --cgroup /no/such
    exits 2 agbpf attach --cgroup / --workspace .
    exits 2 agbpf detach nobody
    exits 2 agbpf approve 1
}

test_under_sudo_it_runs_as_the_invoking_user() {
    chown tester .
    install -D -o tester /dev/null /mnt/ext4/home/.ssh/id
    SUDO_UID=2100 SUDO_GID=2100 exits 1 agbpf run -- sh -c 'id -un; echo $HOME; cat ~/.ssh/id'
    said tester
    said 'read /mnt/ext4/home/.ssh/id (rule secrets)'
    install -m 600 "$REPOSITORY/policies/base.yaml" /run/private.yaml
    SUDO_UID=2100 SUDO_GID=2100 exits 2 agbpf run --policy /run/private.yaml -- true
    exits 0 agbpf run --user tester -- id -u
    said 2100
}

test_each_push_asks_exactly_once() {
    git init -q --bare remote.git
    git init -q
    git config user.name tester && git config user.email tester@example.com
    git config push.default current && git remote add origin remote.git
    git commit -q --allow-empty -m first
    agbpf run --name pusher -- sh -ec 'git -C . push; git -c a.b=c push; env X=1 git push; /usr/lib/git-core/git-push
        git commit --allow-empty -m push' &
    for _ in 1 2 3 4; do
        eventually is_waiting
        agbpf approve "$id"
    done
    wait $!
    [ "$(decisions pusher ask | grep -c ' publishing$')" = 4 ]
    [ "$(decisions pusher ask | wc -l)" = 4 ]
    [ "$(git -C remote.git log --all --format=%s)" = first ]
}

test_a_job_control_shell_does_not_notice_a_hold() {
    policy 'extends: builtin:coding-agent, rules: [{name: notes, action: ask, read: ./notes}]'
    echo the-contents >notes
    mkfifo keys
    script -qec 'agbpf run --policy p.yaml -- bash --norc -i' screen <keys >/dev/null &
    exec 3>keys
    echo 'cat notes; echo status=$?' >&3
    eventually is_waiting
    exits 0 agbpf approvals --json
    holds '.[0] | .op == "read" and .rule == "notes" and (.target | endswith("/notes")) and (.agent | startswith("bash"))'
    agbpf approve "$id"
    echo 'cat notes; echo status=$?; exit 0' >&3
    eventually is_waiting
    agbpf deny "$id"
    wait $!
    output=$(<screen)
    said the-contents
    said status=0
    said status=1
    said 'approv'
    never_said Stopped
}

test_why_gives_a_fix_that_works() {
    mkdir /mnt/ext4/sdk && echo header >/mnt/ext4/sdk/h
    exits 0 agbpf run --name builder -- sh -c 'for i in 1 2 3; do cat /mnt/ext4/sdk/h; done 2>/dev/null; echo >>/etc/hosts; agbpf why'
    said 'read /mnt/ext4/sdk/h (rule default) by /usr/bin/cat, 3 times'
    said 'floor:resolver'
    said 'cannot change its hosts file'
    exits 0 agbpf run -- agbpf why
    never_said builder
    printf '%s\n' 'apiVersion: agbpf.dev/v1' 'kind: ToolPolicy' 'spec:' '  extends: builtin:coding-agent' '  rules:' >p.yaml
    agbpf why --json --agent builder | jq -r '.fix // empty' | sed 's/^/    /' >>p.yaml
    exits 0 agbpf run --policy p.yaml -- cat /mnt/ext4/sdk/h
    exits 125 agbpf run -- agbpf status
    said 'inside an agent'
}

test_audit_mode_says_what_it_would_refuse() {
    touch .env
    exits 0 agbpf run --audit -- cat .env
    said 'would have refused'
}

test_asyncio_works_with_no_network() {
    policy 'extends: builtin:coding-agent, rules: [{name: offline, action: deny, connect: "*"}]'
    exits 0 agbpf run --name threads --policy p.yaml -- /usr/bin/python3 -IBc \
        'import asyncio; print(asyncio.run(asyncio.to_thread(lambda: 6 * 7)))'
    said 42
    [ -z "$(decisions threads deny)" ]
}

test_tail_follows_and_a_slow_reader_is_told_what_it_missed() {
    local last readers=() all
    last=$(agbpf log verify --json | jq .records)
    touch .env .env.{1..400}
    for reader in quick slow; do
        agbpf tail --json --agent noisy --verdict deny --since "$last" >$reader &
        readers+=($!)
    done
    exits 1 agbpf run --name noisy -- cat .env
    eventually grep -q secrets slow
    kill -STOP "${readers[1]}"
    agbpf run --name noisy -- sh -c 'i=0; while [ $((i += 1)) -le 400 ]; do true >.env.$i; done; true' "$(printf %08000d 0)" 2>/dev/null
    kill -CONT "${readers[1]}"
    eventually grep -q slow-reader slow
    kill "${readers[@]}"
    all=$(agbpf log show --json --agent noisy --verdict deny --since "$last" | grep -v '"quiet"')
    [ "$(head -n 1 quick)" = "$(head -n 1 <<<"$all")" ]
    output=$(<slow)
    holds 'map(.count // 1) | add >= 401'
}

test_the_groups_give_no_more_than_they_say() {
    chown 2101 .
    policy 'extends: builtin:coding-agent, rules: [{name: notes, action: ask, read: ./notes}]'
    touch notes
    exits 125 as 2101 2101 agbpf run -- true
    said 'sudo usermod -aG agbpf'
    exits 125 as 2101 2001 agbpf run --user 0 -- true
    exits 125 as 2101 2001 agbpf attach --cgroup /agbpf.slice
    exits 125 as 2101 2001 agbpf unload
    exits 125 as 2101 2002 agbpf run -- true

    as 2101 2001 agbpf run --name mine --policy p.yaml -- cat notes notes &
    eventually is_waiting
    exits 0 as 2102 2001 agbpf status --json
    holds '.[0].agents == []'
    exits 2 as 2102 2001 agbpf approve "$id"
    exits 125 as 2102 2001 agbpf detach mine
    exits 0 as 2102 2002 agbpf approvals
    said notes
    exits 125 as 2102 2002 agbpf approve "$id"
    exits 0 as 2101 2001 agbpf approve "$id"
    eventually is_waiting
    exits 0 as 2102 2003 agbpf approve "$id"
    wait $!
    exits 0 as 2102 2002 agbpf log verify
    exits 125 as 2101 2001 agbpf log verify
    exits 0 as 2102 2001 agbpf log show
    never_said notes
    exits 0 agbpf log show --json --agent mine
    holds 'map(select(.type == "approval") | .by.uid) == [2101, 2102]'
}

test_a_user_cannot_answer_for_a_baseline() {
    chown 2101 .
    touch notes
    policy "defaults: {read: allow, write: allow, exec: allow}, rules: [{name: baseline, action: ask, read: $PWD/notes}]"
    agbpf attach --cgroup /agbpf.slice --policy p.yaml
    as 2101 2001 agbpf run -- cat notes &
    eventually is_waiting
    exits 125 as 2101 2001 agbpf approve "$id"
    agbpf approve "$id"
    wait $!
}

test_a_baseline_under_which_nothing_could_run_is_refused() {
    exits 2 agbpf attach --cgroup /agbpf.slice --policy builtin:safeguards
    said 'would stop every agent'
    said builtin:baseline
    policy 'extends: builtin:safeguards, defaults: {exec: allow}'
    exits 2 agbpf attach --cgroup /agbpf.slice --policy p.yaml
    said 'any read'
    exits 0 agbpf run -- true
    exits 0 agbpf attach --cgroup /agbpf.slice --policy builtin:safeguards --audit
    exits 0 agbpf run -- true
}

test_a_baseline_can_come_before_the_first_run() {
    [ ! -e /sys/fs/cgroup/agbpf.slice ] || rmdir /sys/fs/cgroup/agbpf.slice
    exits 0 agbpf attach --cgroup /agbpf.slice --policy builtin:baseline
    touch .env
    policy 'defaults: {read: allow, exec: allow}'
    exits 1 agbpf run --policy p.yaml -- cat .env
    said 'rule secrets'
}

test_attach_takes_the_workspace_and_home_from_the_oldest_process() {
    mkdir /sys/fs/cgroup/late project
    (cd project && HOME=/mnt/ext4/home within late sleep 600) &
    eventually grep -q . /sys/fs/cgroup/late/cgroup.procs
    exits 0 agbpf attach --cgroup /sys/fs/cgroup/late
    said "workspace  $PWD/project"
    said 'home       /mnt/ext4/home'
    exits 0 within late touch project/made
    exits 1 within late touch /etc/made
    exits 0 agbpf attach --cgroup /late --workspace /etc
    said 'replaced the policy of late'
    exits 0 within late touch /etc/made
    exits 0 agbpf detach late
    exits 0 within late touch /var/made
    echo 1 >/sys/fs/cgroup/late/cgroup.kill
}

test_the_chain_can_be_checked_with_sha256sum() {
    local log=/var/log/agbpf/0000000000000001.jsonl
    exits 0 agbpf log verify
    [ "$(sed -n 9p $log | tr -d '\n' | sha256sum | cut -c-64)" = "$(sed -n 10p $log | jq -r .prev)" ]
    jq -c 'select(.type == "policy")' $log | sed -n 1p >record
    [ "$(jq -j .text record | sha256sum | cut -c-64)" = "$(jq -r .policy record)" ]
}

test_a_cgroup_whose_name_is_too_long_to_be_matched_is_refused() {
    local longest
    longest=$(printf 'n%.0s' {1..255})
    mkdir -p "/sys/fs/cgroup/$longest"{,more/inner}
    touch .env
    agbpf attach --cgroup "/sys/fs/cgroup/$longest" --workspace . --name longest
    exits 1 within "$longest" cat .env
    exits 2 agbpf attach --cgroup "/sys/fs/cgroup/${longest}more/inner" --workspace . --name longer
    said 'over the limit of 255 bytes'
    agbpf detach longest
}

# Each of these unloads, so they come last.

test_a_private_cgroup_namespace_confines_just_the_agent_or_is_refused() {
    mkdir /sys/fs/cgroup/box
    touch .env
    agbpf run -- true # the daemon must be the host's
    exits 1 within box unshare -C agbpf run -- cat .env
    said '(rule secrets)'
    exits 125 within box unshare -C agbpf attach --cgroup /sys/fs/cgroup/box --workspace .
    said 'cgroup namespace'
    agbpf unload
    [ ! -e /sys/fs/cgroup/agbpf-daemon ]
    exits 125 within box unshare -C agbpf run -- touch marker
    said 'cgroup namespace'
    exits 125 unshare -pf --mount-proc agbpf run -- touch marker
    said 'PID namespace'
    [ ! -e marker ]
    exits 0 within box unshare -Cm sh -ec 'umount -l /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup
        agbpf run -- cat .env || echo "status $?."; cat .env; agbpf unload'
    said 'status 1.'
    said '(rule secrets)'
}

test_a_cgroup_too_deep_beneath_the_hosts_root_is_refused() {
    local root last
    root=deep$(printf '/%s' {2..40}) last=$(printf '/%s' {41..63})
    mkdir -p "/sys/fs/cgroup/$root$last/64"
    touch .env
    agbpf unload
    exits 0 within "$root" unshare -Cm sh -c 'umount -l /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup
        agbpf attach --cgroup "/sys/fs/cgroup$0/64" --workspace . --name deeper; echo "status $?"
        agbpf attach --cgroup "/sys/fs/cgroup$0" --workspace . --name deep
        sh -c "echo 0 >/sys/fs/cgroup$0/cgroup.procs && exec cat .env"
        agbpf unload' "$last"
    said 'over the limit of 63 levels'
    said 'status 2'
    said '.env: Permission denied'
}

test_a_hybrid_host_confines_just_the_agent() {
    agbpf unload
    touch .env
    exits 0 unshare -m sh -ec 'umount -l /sys/fs/cgroup; mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup
        mkdir unified systemd; mount -t cgroup -o none,name=systemd none systemd; cd "$0"
        agbpf run -- true || echo "first status $?"
        mount -t cgroup2 none /sys/fs/cgroup/unified
        agbpf run -- cat .env || echo "second status $?."; cat .env; agbpf unload' "$PWD"
    said 'first status 125'
    said 'second status 1.'
    said 'cgroup v2 is not mounted'
    said '(rule secrets)'
    [ -z "$(ls /sys/fs/bpf)" ]
    exits 1 agbpf status --json
    holds '.[0].enforcing == false'
}
