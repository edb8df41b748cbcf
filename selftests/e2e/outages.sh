# shellcheck shell=bash
# What people see when the daemon or `run` is killed or hangs.
# shellcheck disable=SC2016 # the inner shells expand these

. selftests/e2e/library.sh

ASKS='extends: builtin:coding-agent, rules: [{name: notes, action: ask, read: ./notes}]'

before_all() { groupadd -fg 2001 agbpf && agbpf run --workspace /tmp -- true; }
after_each() { agbpf run --workspace /tmp -- true; }

test_a_members_waiting_call_is_denied_when_the_daemon_is_killed() {
    chown 2101 .
    policy "$ASKS" && touch notes
    as 2101 2001 agbpf run --name orphan --policy p.yaml -- sh -c 'cat notes; echo $? >status' &
    eventually is_waiting
    end_daemon KILL
    eventually test -s status
    [ "$(<status)" = 1 ]
    exits 1 agbpf status
    said 'no daemon is running, so new asks are denied'
    never_said 'still wait'
    agbpf run -- true
    exits 0 agbpf log show --agent orphan
    said "answer to $id: deny  read $PWD/notes (rule notes, daemon-restarted)"
}

test_the_daemon_has_a_priority_that_its_children_lack() {
    local pid
    pid=$(daemon_pid)
    policy "$ASKS" && touch notes
    agbpf run --policy p.yaml -- cat notes &
    eventually is_waiting
    [ "$(ps -o ni= -p "$pid")" -eq -10 ]
    [ "$(ps -o ni= --ppid "$pid" | sort -n | sed -n 1p)" -eq 0 ]
    agbpf approve "$id"
    wait $!
}

test_a_daemon_that_hangs_is_reported_with_what_is_in_force() {
    local pid runner member lister status=0
    policy "$ASKS" && touch notes
    agbpf run --name waiter --policy p.yaml -- cat notes &
    runner=$!
    eventually is_waiting
    pid=$(daemon_pid)
    # shellcheck disable=SC2064 # the variable is gone by then
    trap "kill -CONT $pid" EXIT
    kill -STOP "$pid"
    as 2101 2001 timeout 60 agbpf status 2>member &
    member=$!
    agbpf approvals >listed 2>&1 &
    lister=$!

    exits 1 timeout 60 agbpf status
    said 'enforcing: yes'
    said "the daemon (pid $pid) does not answer"
    said '"agbpf release" denies: 1'
    said 'waiter  /agbpf.slice/waiter.scope'
    wait $member || status=$?
    [ $status = 125 ]
    grep -q 'the daemon has not answered' member

    # A command that needs the daemon says why it waits, and goes on if the daemon does.
    eventually grep -q 'the daemon does not answer' listed
    kill -CONT "$pid"
    wait $lister
    grep -q notes listed
    agbpf approve "$id"
    wait $runner
}

# The command does what it can to outlive `run`, and leaves a child in a session of its own.
start_stubborn() {
    agbpf run --name stubborn -- setpriv --pdeathsig clear \
        sh -c 'setsid sleep 600 & echo $$ $! >pids; exec sleep 600' &
    eventually test -s pids
    read -r command child <pids
}

has_ended() { has_exited "$command" && has_exited "$child" && [ ! -e /sys/fs/cgroup/agbpf.slice/stubborn.scope ]; }

test_an_agent_ends_when_run_is_killed() {
    start_stubborn
    kill -KILL $!
    eventually has_ended
    exits 0 agbpf log show --json --agent stubborn
    holds 'last.event == "ended"'
}

test_an_agent_outlasts_a_daemon_and_still_ends_when_run_is_killed() {
    start_stubborn
    end_daemon KILL
    agbpf run -- sleep 2
    exits 1 has_exited "$command"
    kill -KILL $!
    eventually has_ended
}

test_with_no_daemon_the_command_ends_with_run_and_what_it_left_stays_confined() {
    touch .env
    agbpf run -- sh -c '(until [ -e go ]; do sleep 0.1; done; cat .env; echo $? >status; exec sleep 600) &
        echo $$ $! >pids; wait' &
    eventually test -s pids
    read -r command child <pids
    end_daemon KILL
    kill -KILL $!
    eventually has_exited "$command"
    touch go
    eventually test -s status
    [ "$(<status)" = 1 ]
    agbpf run -- true
    eventually has_exited "$child"
}

test_learning_ends_when_it_is_killed() {
    agbpf policy learn -- sh -c 'echo $$ >pid; exec sleep 600' &
    eventually test -s pid
    kill -KILL $!
    eventually has_exited "$(<pid)"
}
