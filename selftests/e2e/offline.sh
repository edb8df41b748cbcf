# shellcheck shell=bash
# The commands that need neither root nor a kernel. These run on the build machine.
# shellcheck disable=SC2016 # agbpf expands these

. selftests/e2e/library.sh

before_all() { export PATH=$REPOSITORY/build:$PATH AGBPF_RUN_DIR=/nonexistent; }

test_usage_errors_exit_with_2() {
    exits 2 agbpf
    exits 2 agbpf stauts
    said 'did you mean "agbpf status"'
    exits 2 agbpf explain --polcy x read /
    said 'did you mean --policy'
    exits 2 agbpf explain peek /
    exits 2 agbpf explain connect 192.0.2.1
    exits 2 agbpf explain --policy a --policy b read /
    exits 2 agbpf log show --verdict maybe
    exits 2 agbpf approve one
    exits 0 agbpf policy check --help
    said --workspace
}

test_explain_starts_with_the_verdict() {
    exits 0 agbpf explain write src/main.c
    [[ $output == "allow write $PWD/src/main.c (rule workspace)" ]]
    exits 1 agbpf explain exec -- git -C . push
    [[ $output == ask* ]]
    exits 1 agbpf explain exec 'git push --force'
    exits 0 agbpf explain exec git commit -m push
    exits 1 agbpf explain read a/.env /etc/passwd --json
    holds '.[0].verdict == "deny" and .[0].rule == "secrets" and .[1].verdict == "allow"'
    exits 0 agbpf explain --workspace /srv write /srv/there here
    said "$PWD/here"
}

test_explain_keeps_a_name_from_acting_on_the_terminal() {
    exits 1 agbpf explain read $'/x/\e[2J\xff\n'
    said '/x/\x1b[2J\xff\x0a'
    never_said $'\e'
}

test_policy_check_tells_bad_input_from_a_failed_test() {
    policy 'rules: [{name: a, action: allow, read: "${DATA}"}], tests: [{read: /srv/x, expect: allow}]'
    exits 0 agbpf policy check --set DATA=/srv p.yaml builtin:base
    exits 1 agbpf policy check --set DATA=/opt p.yaml
    said 'test failed'
    exits 2 agbpf policy check --json p.yaml
    holds '.[0] | (.ok | not) and .diagnostics[0].line == 3'
    exits 2 agbpf policy check missing.yaml
    said missing.yaml
}

test_policy_show_gives_a_policy_that_stands_alone() {
    agbpf policy show >shown.yaml
    agbpf policy show --json >shown.json
    exits 0 agbpf policy check shown.yaml shown.json
    exits 1 agbpf explain --policy shown.yaml --workspace / write /etc/x
    exits 0 agbpf explain --policy shown.json --workspace /srv write x
}

test_a_chain_made_with_sha256sum_verifies() {
    local prev line
    prev=$(printf '%064d' 0)
    for seq in 1 2 3; do
        line="{\"seq\":$seq,\"prev\":\"$prev\",\"type\":\"decision\",\"op\":\"read\",\"verdict\":\"deny\",\"target\":\"/\\u001b$seq\"}"
        echo "$line" >>1.jsonl
        prev=$(printf %s "$line" | sha256sum | cut -c-64)
    done
    exits 0 agbpf log verify --dir . --json
    holds ".[0].records == 3 and .[0].head == \"$prev\""
    agbpf log show --dir . --json | cmp - 1.jsonl
    exits 0 agbpf log show --dir . --since 2
    said '/\x1b3'
    never_said '/\x1b2'
    sed -i 2s/deny/allow/ 1.jsonl
    exits 1 agbpf log verify --dir .
    said 'record 2 was changed'
    exits 2 agbpf log verify --dir /nonexistent
}
