# shellcheck shell=bash
# The exit status of every command, against the docs and the man page.

. selftests/e2e/library.sh

INPUTS=/run/statuses

# Each command in good order. The columns are its status for root and for a user who is in no group,
# and then with no daemon for root and for a member. A dash is a case that has a test of its own.
GOOD='
0   125 0   125 run -- true
0   125 0   125 attach --cgroup /statuses --workspace . --name named
0   125 0   125 detach named
-   125 -   125 unload
0   125 1   125 status
0   125 0   125 doctor
-   125 125 125 tail
0   125 125 125 approvals
-   125 125 125 approve 1
-   125 125 125 deny 1
0   125 0   125 release
0   0   0   0   explain --workspace . read /etc/passwd
0   125 125 125 why
-   125 125 125 allow 1
0   0   0   0   allow list
-   125 -   125 allow remove 1
0   0   0   0   policy trust
0   0   0   0   policy list
0   0   0   0   policy check p.yaml
0   0   0   0   policy show p.yaml
0   0   0   0   policy diff p.yaml p.yaml
0   125 0   125 policy learn -- true
0   0   0   0   policy import settings.json
0   0   0   0   policy push p.yaml registry.test/p:1 --to-layout layout --sign team.key
0   0   0   0   policy pull registry.test/p:1 --from-layout layout --key team.pub
0   0   0   0   policy schema
0   0   0   0   config check
0   125 0   125 log show
0   125 0   125 log verify
0   125 0   125 log head
0   125 0   125 log report
0   0   0   0   mcp --policy p.yaml --name files --log-dir gate -- true
2   2   125 125 mcp files
0   0   0   0   mcp accept files --log-dir seen
0   0   0   0   artifact sign tree --key team.key
0   0   0   0   artifact verify tree --key team.pub
0   0   0   0   artifact diff tree tree
0   0   0   0   bom --policy p.yaml
0   0   0   0   inspect --detect secrets garbage
125 125 125 125 inspect --detect injection garbage
0   0   0   0   scan tree --skip gitleaks
125 125 125 125 scan tree
125 125 125 125 scan install advisories
0   0   0   0   model pull ./tree
0   0   0   0   model list
0   0   0   0   model push tree ./exported
0   0   0   0   model remove tree
125 125 125 125 gateway --policy p.yaml --listen 127.0.0.1:4000 --log-dir /dev/null/none
125 125 125 125 ca localhost:1
1   1   1   1   wait --timeout 100ms
125 125 -   125 daemon
0   0   0   0   completion bash
0   0   0   0   manual
0   0   0   0   policy init'

# For root, with a daemon: findings, input that is missing or bad, and what cannot be done.
BAD='
1   run --policy failing.yaml -- true
2   run --policy missing -- true
2   run --workspace missing -- true
126 run -- ./garbage
127 run -- ./missing
1   attach --cgroup /statuses --workspace . --policy failing.yaml
2   attach --cgroup /statuses --workspace . --policy garbage
2   attach --cgroup /missing
2   vm setup garbage
2   detach missing
2   tail --since garbage
2   approve 1
2   approve garbage
2   deny 1
1   explain read /etc/shadow
2   explain garbage /
2   allow garbage
2   allow remove 1
1   policy check failing.yaml
2   policy check missing
2   config check garbage
2   policy show garbage
1   policy diff p.yaml builtin:coding-agent
2   policy diff p.yaml missing
2   policy learn
2   policy learn --from-log --agent missing
2   policy learn --from-log --agent named --dir garbage
1   policy import lossy.json
2   policy import missing
2   policy import settings.json --output garbage
125 policy import settings.json --output missing/p.yaml
2   policy push garbage registry.test/p:1 --to-layout layout
1   policy pull registry.test/p:1 --from-layout unsigned --key team.pub
2   policy pull registry.test/p:1 --from-layout missing
2   policy pull garbage
1   log show --dir damaged
2   log show --dir missing
2   log show --dir tree
1   log verify --dir damaged
2   log verify --dir tree
1   log head --dir unsigned-log
2   log head --dir missing
1   log report --dir damaged
2   log report --dir garbage
1   mcp --policy failing.yaml --name files --log-dir gate -- true
2   mcp --policy missing --name files --log-dir gate -- true
126 mcp --policy p.yaml --name files --log-dir gate -- ./garbage
127 mcp --policy p.yaml --name files --log-dir gate -- ./missing
2   mcp accept missing
2   artifact sign tree --key garbage
1   artifact verify tree --key team.pub
2   artifact verify missing --key team.pub
1   artifact diff tree damaged
2   artifact diff tree missing
2   bom missing
1   inspect --detect secrets leak
2   inspect --detect secrets missing
2   inspect --detect garbage
1   scan hidden.md
2   scan missing
2   scan install garbage
2   model pull garbage:garbage
1   model pull ./tree --digest sha256:0000000000000000000000000000000000000000000000000000000000000000
2   model push missing ./exported
2   model remove missing
2   gateway --policy p.yaml --listen 0.0.0.0:4000
2   ca garbage:garbage
2   wait --timeout garbage
2   completion garbage
2   manual 3'

make_inputs() {
    local tools='{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}}'
    policy 'extends: builtin:base, tests: [{read: /etc/shadow, expect: allow}]' && mv p.yaml failing.yaml
    policy 'extends: builtin:base, defaults: {tool: allow}'
    echo '{"permissions": {"deny": ["Read(./notes)"]}}' >settings.json
    echo '{"permissions": {"deny": ["WebSearch"]}}' >lossy.json
    echo DB_PASSWORD=swordfish >leak
    printf 'Be brief.\xf3\xa0\x81\xa8\xf3\xa0\x81\xa9\n' >hidden.md
    mkdir tree unsigned-log
    echo 'garbage: [' | tee garbage >tree/file
    openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out team.key
    openssl pkey -in team.key -pubout -out team.pub
    agbpf policy push p.yaml registry.test/p:1 --to-layout unsigned
    cp -r "$REPOSITORY/selftests/fixtures/0.1.0/log" damaged
    sed -i 2d damaged/*.jsonl
    grep -v '"checkpoint"' damaged/*.jsonl >unsigned-log/0000000000000063.jsonl
    agbpf mcp --policy p.yaml --name files --log-dir seen -- sh -c "read -r _; echo '$tools'" \
        <<<'{"jsonrpc":"2.0","id":1,"method":"tools/list"}'
}

before_all() {
    agbpf unload
    groupadd -fg 2001 agbpf && mkdir $INPUTS /sys/fs/cgroup/statuses && (set -e && cd $INPUTS && make_inputs)
}

verbs() { agbpf --help | sed -n 's/^  \([a-z]\+\( [a-z]\+\)\?\) .*/\1/p'; }

# try STATUS WORDS [PREFIX]...: whatever fails must say why.
try() {
    local words
    read -ra words <<<"$2"
    [ "$1" = - ] || exits "$1" "${@:3}" agbpf "${words[@]}" </dev/null || return
    [[ $1 = [-0] || -n $output ]] || { echo "agbpf $2 said nothing" >&2 && false; }
}

# try_column NUMBER [UID GROUP]
try_column() {
    local row failed=0 prefix=()
    cp -r $INPUTS/. .
    export HOME=$PWD.home
    mkdir "$HOME"
    [ $# = 1 ] || { chown -R "$2" . "$HOME" && prefix=(setpriv --reuid "$2" --regid "$2" --groups "$3"); }
    while read -ra row; do
        output=
        try "${row[$1 - 1]}" "${row[*]:4}" "${prefix[@]}" || failed=1
        [[ $output != *'started a daemon'* ]] || end_daemon TERM
    done <<<"${GOOD:1}"
    [ $failed = 0 ]
}

test_before_and_while_the_daemon_loads_nothing_is_enforced() {
    exits 1 agbpf status
    said 'no daemon is running, and nothing is loaded'
    exits 125 as 2101 2001 agbpf doctor
    said 'no daemon is running'
    said 'sudo agbpf doctor'
    never_said 'cannot enforce'
    exits 125 agbpf release
    exits 0 agbpf unload

    rm -f /run/agbpf/pulse
    agbpf daemon 2>daemon.out &
    eventually test -e /run/agbpf/pulse
    exits 1 agbpf status
    said 'enforcing: no'
    said "the daemon (pid $!) is starting"
    exits 125 as 2101 2001 agbpf status
    said 'the daemon is starting'
    chown 2101 .
    exits 0 as 2101 2001 agbpf run -- true
    exits 0 as 2101 2001 agbpf doctor
    kill $!
    wait $!
}

test_with_no_daemon_as_a_member() {
    try_column 4 2101 2001
}

test_with_no_daemon_as_root() {
    try_column 3
}

test_with_a_daemon_as_root() {
    agbpf run -- true
    try_column 1
}

test_with_a_daemon_and_no_permission() {
    try_column 2 2102 2102
}

test_findings_and_bad_input() {
    local status words failed=0
    cp -r $INPUTS/. .
    while read -r status words; do try "$status" "$words" || failed=1; done <<<"${BAD:1}"
    [ $failed = 0 ]
    exits 125 sh -c 'agbpf manual >/dev/full'
}

test_bad_usage() {
    local verb
    while read -r verb; do try 2 "$verb --no-such-option"; done < <(verbs)
    for verb in '' garbage policy 'log garbage' detach 'status extra' 'run --name'; do try 2 "$verb"; done
    for verb in --help --version 'policy --help' 'run --help'; do try 0 "$verb"; done
}

test_answers_and_streams() {
    local verb reader status=0
    policy 'extends: builtin:coding-agent, rules: [{name: notes, action: ask, read: ./notes}]'
    touch notes
    agbpf tail >events &
    reader=$!
    agbpf run --policy p.yaml -- sh -c 'cat notes; ! cat notes || false' &
    for verb in approve deny; do
        eventually is_waiting
        exits 0 agbpf $verb "$id"
    done
    wait $!
    eventually grep -q 'answer to .*: deny' events
    end_daemon TERM
    wait $reader || status=$?
    [ $status = 125 ]
}

# verbs_with STATUS: those of the tables that can end so, sorted.
verbs_with() {
    local verb
    while read -r verb; do
        if grep -qE "^([-0-9]+ +)*$1 +([-0-9]+ +)*$verb( |$)" <<<"$GOOD$BAD"; then echo "$verb"; fi
    done < <(verbs | sort)
}

test_the_tables_have_every_command_and_agree_with_the_docs_and_the_man_page() {
    local verb seen docs manual
    [ "$(verbs | wc -l)" = "$(agbpf manual | grep -c '^\.SS')" ]
    [ "$(verbs_with '[0-9]+')" = "$(verbs | sort)" ]
    # Each that takes an operand has been given a bad one.
    agbpf manual | sed -n 's/^\.SS agbpf \([a-z ]*[a-z]\) [^a-z].*/\1/p' >with-operands
    verbs_with 2 >with-bad-input
    exits 1 grep -vxFf with-bad-input with-operands

    seen=$(grep -oE '^([-0-9]+ +)+' <<<"$GOOD$BAD" | grep -oE '[0-9]+' | sort -nu)
    docs=$(sed -z 's/\n  \(- \)\?/ /g' "$REPOSITORY/docs/usage.md" | sed -n 's/^- .\([0-9]\+\).: /\1 /p')
    manual=$(agbpf manual | sed -n '/^\.SH EXIT STATUS/,/^\.SH SEE/{/^\\fB/{N;s/\\f[BR]//g;s/\\-/-/g;s/\n/ /p}}')
    [ "$(cut -d' ' -f1 <<<"$docs")" = "$seen" ]
    [ "${docs//\`/}" = "$manual" ]
    for status in 1 126 127; do
        output=$(grep "^$status " <<<"$docs")
        while read -r verb; do said "\`$verb\`"; done < <(verbs_with $status)
    done
}
