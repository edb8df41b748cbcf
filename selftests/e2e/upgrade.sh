# shellcheck shell=bash
# From each release, as built from its own commit, to this build and back, while an agent works.
# shellcheck disable=SC2016,SC2119 # the inner shells expand these; the registry needs no settings

. selftests/e2e/registry_library.sh

SPEC='defaults: {read: allow, write: allow, exec: allow, tool: allow}, approval: {timeout: 20m}, rules: [
    {name: secrets, action: deny, read: ./secret}, {name: banned, action: deny, exec: "probe forbidden"},
    {name: asked, action: ask, read: [./asked, ./granted]}, {name: seen, action: allow, read: ./customers, mark: seen},
    {name: budget, action: deny, delete: ./few, after: 2/1h}]'

# A line for each round: a refused read and exec, an allowed read and exec, and a connection to its own server.
LOAD='until [ -e over ]; do
    true <secret; a=$?; probe forbidden; b=$?; true <customers; c=$?; probe; d=$?; probe connect 7020; echo $a $b $c $d $?
    sleep 0.1
done 2>&-'

has_rounds() { [ "$(wc -l <rounds)" -ge "$1" ]; }
await_rounds() { eventually has_rounds $(($(wc -l <rounds) + 3)); }

# offered SERVER: the tools that the gate lists.
offered() {
    PYTHONPATH=$REPOSITORY/selftests/e2e /usr/bin/python3 -BSc 'import peer, sys
client = peer.Client(["agbpf", "mcp", "--policy", "p.yaml", "--name", "s", "--", *peer.SERVER[:2], sys.argv[1]])
print(*(tool["name"] for tool in client.ask("tools/list")["result"]["tools"]))
client.close()' "$1"
}

# switch_to PROGRAM SIGNAL REASON: a call waits meanwhile, and is denied for that reason.
switch_to() {
    local pid held status=0
    within upgraded cat asked >leaked &
    held=$!
    eventually is_waiting
    agbpf log head >kept.head
    pid=$(daemon_pid)
    install "$1" bin/agbpf
    kill "-$2" "$pid"
    eventually has_exited "$pid"
    await_rounds
    agbpf run --workspace /tmp -- true
    wait $held || status=$?
    [ "$status$(<leaked)" = 1 ]
    await_rounds

    exits 0 agbpf status --json
    holds '.[0] | .enforcing and .problem == null and (.agents | map([.name, .marks]) == [["upgraded", ["seen"]]])'
    exits 0 agbpf log verify --key kept.pub --head kept.head
    exits 0 within upgraded cat granted
    exits 1 within upgraded rm few/3
    [ -n "$(offered "$REPOSITORY/selftests/e2e/server.py")" ]
    [ -z "$(offered changed.py)" ]
    output=$(agbpf log show --json | grep -v '"type":"decision"')
    holds "any(.type == \"approval\" and .id == $id and .reason == \"$3\")"
    holds 'map(select(.event == "started")) | last | .reason == "upgraded"'
}

hold_state() {
    mkdir few /sys/fs/cgroup/upgraded
    echo text | tee secret asked granted customers few/{1,2,3} >/dev/null
    make_key team && start_registry
    trust "repositories: [{match: '$host/team', keys: $PWD/team.pub}], allowLocal: true"
    revision 1 "$SPEC" && agbpf policy push p.yaml "$host/team:old" --sign team.key
    revision 2 "$SPEC" && agbpf policy push p.yaml "$host/team:v2" --sign team.key
    agbpf attach --cgroup /upgraded --workspace . --policy "oci://$host/team:v2"
    cp /var/log/agbpf/log.pub kept.pub
    within upgraded rm few/1 few/2
    within upgraded cat granted &
    eventually is_waiting
    agbpf approve "$id" --for agent
    wait $!
    [ -n "$(offered "$REPOSITORY/selftests/e2e/server.py")" ]
    sed 's/^description = .*/description = "Another."/' "$REPOSITORY/selftests/e2e/server.py" >changed.py
    within upgraded nc -lk 127.0.0.1 7020 &
    eventually is_listening 7020
}

check_release() {
    local release=$REPOSITORY/build/releases/$1/build/agbpf load
    install -D "$release" bin/agbpf
    PATH=$PWD/bin:$PATH
    hold_state
    within upgraded sh -c "$LOAD" >rounds &
    load=$!

    switch_to "$SUITE/agbpf" TERM daemon-stopped
    holds 'all(.type != "gap")'
    # Scratch space is not shared, so its layout is free to change.
    [ ! -e /sys/fs/bpf/agbpf/map_work_slots ]
    exits 2 agbpf attach --cgroup /upgraded --workspace . --policy "oci://$host/team:old"
    said 'it is a rollback'
    kill "$registry_pid"
    exits 0 agbpf attach --cgroup /upgraded --workspace . --policy "oci://$host/team:v2"
    said 'using the stored'
    switch_to "$release" KILL daemon-restarted

    touch over
    wait $load
    [ "$(sort -u rounds)" = '2 126 0 200 200' ]
    output=$(agbpf log show --json | jq -sc 'map(select(.verdict == "deny" or .type == "gap")) | group_by(.rule // .reason) |
        map({(.[0].rule // .[0].reason): map(.count // 1) | add}) | add')
    holds ".[0] | .secrets + .banned + (.[\"daemon-killed\"] // 0) == 2 * $(wc -l <rounds)"
    echo 1 >/sys/fs/cgroup/upgraded/cgroup.kill
    trap - EXIT # all that it would end has ended
    agbpf unload
    rm -r /etc/agbpf
}

test_R14_from_0_1_0_and_back() {
    check_release 0.1.0
}

test_R14_an_earlier_release_finds_the_packet_programs_on_the_root() {
    agbpf run --workspace /tmp -- true
    [ "$(packet_programs_on .)" = 0 ]
    end_daemon TERM
    install -D "$REPOSITORY/build/releases/0.1.0/build/agbpf" bin/agbpf
    bin/agbpf run --workspace /tmp -- true
    [ "$(packet_programs_on agbpf.slice)" = 0 ]
    [ "$(packet_programs_on .)" -gt 0 ]
    bin/agbpf unload
}
