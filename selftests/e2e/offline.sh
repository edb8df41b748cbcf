# shellcheck shell=bash
# The commands that need neither root nor a kernel. These run on the build machine.
# shellcheck disable=SC2016 # the inner shells expand these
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

test_policy_check_says_how_to_lift_an_inherited_ask() {
    policy 'extends: builtin:coding-agent, rules: [{name: features, action: allow, exec: "git push origin feature/*"}]'
    exits 0 agbpf policy check p.yaml
    said 'is shadowed: the stricter "publishing" covers it'
    policy "extends: builtin:coding-agent, rules: [$(grep -o '{extend.*' <<<"$output")]"
    exits 0 agbpf policy check p.yaml
    never_said warning
    exits 0 agbpf explain --policy p.yaml exec git push origin feature/x
}

test_config_check_needs_nothing_of_the_host() {
    mkdir node && (umask 077 && echo short >node/token)
    printf '%s\n' 'notifiers: [{command: [/nonexistent/page], user: no-such-user}]' \
        'exports: [{name: lake, http: "https://127.0.0.1/", authorizationFile: absent}]' >node/agbpf.yaml
    chmod 666 node/agbpf.yaml
    exits 0 agbpf config check node/agbpf.yaml
    said 'warning: cannot read node/absent'
    said 'warning: cannot run /nonexistent/page'
    said 'ok (exports: 1, notifiers: 1)'
    printf '%s\n' 'metrics: {tokenFile: token}' 'retention: {maxSise: 1G}' >>node/agbpf.yaml
    exits 2 agbpf config check node/agbpf.yaml
    said 'node/agbpf.yaml:3:22: error: the token'
    said 'did you mean "maxSize"?'
    exits 2 agbpf config check --json node/agbpf.yaml
    holds '.[0] | (.ok | not) and ([.diagnostics[] | select(.severity == "error") | .line] | sort) == [3, 4]'
    exits 2 agbpf config check missing.yaml
}

test_policy_diff_exits_with_1_if_anything_widened() {
    policy 'extends: builtin:coding-agent, rules: [{name: data, action: allow, read: /srv/data}]'
    exits 1 agbpf policy diff builtin:coding-agent p.yaml
    said $'More is allowed:\n  read /srv/data: was deny by default, now allow by data'
    exits 0 agbpf policy diff --json p.yaml builtin:coding-agent
    holds '.[0] | (.widened | not) and .narrower[0].examples == ["/srv/data"]'
    exits 2 agbpf policy diff p.yaml missing.yaml
}

test_policy_import_reads_claude_code_settings() {
    cat >settings.json <<'END'
{"model": "any", "permissions": {
  "allow": ["Bash(git status:*)", "Edit(/docs/**)", "Read(//srv/shared/**)", "WebFetch(domain:example.com)", "mcp__db__query"],
  "ask": ["Bash(git commit *)", "Edit(src/**)"],
  "deny": ["Read(./private.txt)", "Read(*.pem)", "Bash(curl * | sh)", "Bash(wget *)", "WebSearch"],
  "defaultMode": "plan"}}
END
    exits 1 agbpf policy import settings.json --output p.yaml
    said 'refuses less than its source, in 2 of the notes'
    for entry in 'Bash(curl * | sh)' WebSearch permissions.defaultMode; do
        grep -F "$entry" <<<"$output" | grep -q 'Not carried over'
    done
    verdicts 'ask exec git -C . commit' 'deny exec wget x' 'ask write src/a/b.c' 'allow write main.c' \
        'deny read private.txt' 'deny read keys/site.pem' 'allow read /srv/shared/x' \
        'allow connect example.com:443' 'ask connect example.com:22' 'allow tool db/query' 'ask tool db/drop'
    echo '{"permissions": ' >settings.json
    exits 2 agbpf policy import settings.json
    said 'line 2'
}

test_policy_import_reads_sandbox_runtime_settings() {
    cat >settings.json <<'END'
{"network": {"allowedDomains": ["*.example.com"], "deniedDomains": ["bad.example.com"], "allowLocalBinding": true,
             "allowUnixSockets": ["/run/tool.sock"]},
 "filesystem": {"denyRead": ["/srv", "/srv/open/keys"], "allowRead": ["/srv/open"], "allowWrite": ["."],
                "denyWrite": ["config/{prod}.json"]}}
END
    exits 0 agbpf policy import settings.json --output p.yaml
    said 'Not carried over: allow network.allowUnixSockets /run/tool.sock: it has no effect on Linux'
    verdicts 'allow connect a.example.com:22' 'deny connect bad.example.com:443' 'deny connect example.org:443' \
        'deny connect unix:/run/tool.sock' 'deny read /srv/x' 'allow read /srv/open/x' 'deny read /srv/open/keys/x' \
        'allow read /var/x' 'allow write x' 'deny write config/{prod}.json' 'deny write /var/x'
}

test_policy_import_reads_jozu_agent_guard_policies() {
    cat >guard.yaml <<'END'
apiVersion: gerty.jozu.dev/v1
kind: ToolPolicy
metadata: {name: files}
spec:
  match: {tool: {names: [write_file, "edit_*"], servers: [fs]}}
  action: Enforce
  rules:
    - {name: inside, message: Stay in /srv., assert: 'tool.arguments.path.startsWith("/srv/")'}
---
apiVersion: gerty.jozu.dev/v1
kind: ToolPolicy
metadata: {name: sizes}
spec: {match: {tool: {names: [upload]}}, action: Enforce, rules: [{name: sum, assert: 'tool.arguments.a + 1 < 9'}]}
---
apiVersion: gerty.jozu.dev/v1
kind: ToolPolicy
metadata: {name: watch}
spec: {match: {tool: {names: [query]}}, action: Audit, rules: [{name: short, assert: 'size(tool.arguments.q) < 3'}]}
---
{apiVersion: gerty.jozu.dev/v1, kind: ArtifactPolicy, metadata: {name: models}}
END
    exits 0 agbpf policy import guard.yaml --output p.yaml
    said 'Not carried over: the assertion of sizes.sum'
    said 'Not carried over: the ArtifactPolicy models'
    said 'Not carried over: the ToolPolicy watch, which only audits'
    verdicts 'allow tool fs/write_file {"path":"/srv/a"}' 'deny tool fs/edit_file {"path":"/etc/a"}' \
        'deny tool fs/write_file {}' 'allow tool other/write_file {}' 'deny tool any/upload {"a":1}'
}

test_policy_import_anchors_a_users_own_settings_at_their_folder() {
    mkdir -p home/.claude dotfiles
    echo '{"permissions": {"deny": ["Read(/notes)"]}, "sandbox": {"filesystem": {"denyRead": ["diary"]}}}' >dotfiles/claude.json
    ln -s ../../dotfiles/claude.json home/.claude/settings.json
    HOME=$PWD/home exits 0 agbpf policy import home/.claude/settings.json
    said '"~/.claude/notes"'
    said '"~/.claude/diary"'
}

test_policy_import_takes_a_large_file_and_names_what_does_not_fit() {
    jq -n '{permissions: {allow: ([range(3000) | "Bash(make t\(.) now)"] + ["Bash(" + "w " * 80 + ")"]),
                          deny: ["Bash(wget:*)"]},
            sandbox: {enabled: true, network: {allowedDomains: [range(20000) | "h\(.).example.com"]}}}' >settings.json
    exits 0 agbpf policy import settings.json --output p.yaml
    said 'No rule needed: 3001 entries'
    verdicts 'allow exec make t2999 now' 'deny exec wget' 'allow connect h19999.example.com:443'
    rm p.yaml
    jq -n '{permissions: {deny: (["Bash(a * b * c *d*)"] + [range(4000) | "Bash(make t\(.) *)"] + ["Read(secrets)"])}}' >settings.json
    exits 1 agbpf policy import settings.json --output p.yaml
    said 'Not carried over: deny Bash(make t3999 *): with it the policy is too large'
    said 'Not carried over: deny Bash(a * b * c *d*): with it'
    verdicts 'deny exec make t1500' 'deny read a/secrets'
}

# verdicts 'VERDICT OP TARGET'...: under p.yaml.
verdicts() {
    for expected; do
        # shellcheck disable=SC2086 # an operation and its target
        output=$(agbpf explain --policy p.yaml ${expected#* } 2>/dev/null) || true
        [ "${output%% *}" = "${expected%% *}" ] || said "$expected"
    done
}

test_the_schema_agrees_with_the_parser() {
    local validate='import sys, json, yaml, jsonschema
for path in sys.argv[1:]: jsonschema.validate(yaml.safe_load(open(path)), json.load(open("schema.json")))'
    agbpf policy schema >schema.json
    agbpf policy show --json builtin:coding-agent >shown.json
    /usr/bin/python3 -c "$validate" "$REPOSITORY"/policies/*.yaml shown.json
    # The parser lists the keys that it knows when it meets one that is like none of them.
    while read -r definition spec; do
        policy "$spec"
        exits 1 /usr/bin/python3 -c "$validate" p.yaml
        exits 2 agbpf policy check p.yaml
        [ "$(sed -n 's/.*"qqqqqqqqqq".*expected //p' <<<"$output" | sed 's/,\| or//g' | xargs -n 1 | sort)" = \
            "$(jq -r ".definitions.$definition.properties | keys[]" schema.json | sort)" ] || said "the keys of $definition"
    done <<'END'
spec qqqqqqqqqq: 1
rule rules: [{qqqqqqqqqq: 1}]
condition rules: [{when: {qqqqqqqqqq: 1}}]
approval approval: {qqqqqqqqqq: 1}
limits limits: {qqqqqqqqqq: 1}
server servers: {a: {qqqqqqqqqq: 1}}
test tests: [{qqqqqqqqqq: 1}]
END
}

test_the_man_pages_are_sound() {
    output=
    for section in 1 5; do
        agbpf manual $section >page
        mandoc -T lint -W warning page
        output+=$(mandoc -T ascii page | sed 's/.\x08//g')
    done
    said 'agbpf policy learn'
    said '--from-log'
    said 'N/DURATION'
}

test_bash_and_zsh_complete_from_the_verbs() {
    complete_in_bash() {
        bash -c '. <(agbpf completion bash); COMP_LINE=$0 COMP_POINT=${#0}; _agbpf; echo "${COMPREPLY[*]}"' "$1"
    }
    [ "$(complete_in_bash 'agbpf appr')" = 'approvals approve' ]
    [ "$(complete_in_bash 'agbpf policy d')" = diff ]
    [ "$(complete_in_bash 'agbpf vm ')" = setup ]
    [ "$(complete_in_bash 'agbpf sc')" = scan ]
    [ "$(complete_in_bash 'agbpf scan install --')" = --help ]
    [ "$(complete_in_bash 'agbpf policy learn --f')" = --from-log ]
    [ "$(complete_in_bash 'agbpf run --policy builtin:r')" = read-only ]
    [ "$(complete_in_bash 'agbpf run --audit -- sha256s')" != '' ]
    mkdir functions && agbpf completion zsh >functions/_agbpf
    exits 0 timeout 20 zsh -fc 'zmodload zsh/zpty; zpty shell zsh -fi
        zpty -w shell "fpath=($PWD/functions \$fpath); autoload -U compinit; compinit -u -D"
        zpty -w shell $'"'agbpf policy sche\t--he\t'"'
        zpty -r shell screen "*Usage:*help*"; print -r -- $screen'
    said 'Usage: agbpf policy schema'
}
