# shellcheck shell=bash
# `run --vm` as a user sees it. vm_fallen.sh has what holds when the guest enforces nothing.
# shellcheck disable=SC2016 # the inner shells and jq expand these

. selftests/e2e/vm_library.sh
. selftests/e2e/screen.sh

token=ghp_Zq7RealTok3nZq7RealTok3nZq7RealTok3n

test_the_hosts_tools_work_in_the_workspace_under_the_same_policy() {
    new_project
    me sh -c 'echo KEY=secret >.env && echo .env >.gitignore && echo "int main(void) { return 0; }" >a.c'
    NPM_TOKEN=$token exits 7 vm sh -c 'cc a.c && ./a.out && git add a.c && git commit -qm inside && git config user.name Someone
        echo "key: $(cat .env)$NPM_TOKEN."; echo >>~/.bashrc; unshare -Urm sh -c "mount --bind . /usr/share && cat /usr/share/.env /usr/share/a.c" >nested
        ls /sys/class/net; uname -r; date +%s; exit 7'
    said 'key: .'
    said $'\nlo\n'"$(basename "$(realpath $stage/kernel/lib/modules/*)")"
    said "read $project/.env"
    said 'the VM is emulated, which is slow'
    [ $(($(date +%s) - $(grep -x '[0-9]\{10\}' <<<"$output"))) -lt 30 ]
    [ "$(me git log --format=%s)$(me git config user.name)$(stat -c ' %u' a.out)" = "insideSomeone $user" ]
    [ ! -e "$HOME/.bashrc" ]
    cmp nested a.c
    exits 0 records
    holds 'any(.target == "\(env.HOME)/.bashrc" and .verdict == "deny" and .guest) and (last | .event == "ended")'
    exits 0 me agbpf why
    said .bashrc
    me agbpf log verify
    nothing_runs
    [ -z "$(ls "$vms/runs")" ]
}

test_stdio_limits_and_signals_pass_through() {
    local status=0
    new_project
    govern '' 'limits: {pids: 40}'
    head -c 3000000 /dev/urandom >"$HOME/input"
    (ulimit -n 345 && umask 027 && vm sh -c 'cat; { ulimit -n; umask; cat /sys/fs/cgroup/agbpf.slice/*/pids.max; } >/dev/stderr
        sleep 600 & kill -USR1 $$') <"$HOME/input" 2>errors >output || status=$?
    [ $status = $((128 + $(kill -l USR1))) ]
    cmp output "$HOME/input"
    [ "$(grep -x '[0-9]*' errors | xargs)" = '345 0027 40' ]
    vm sh -c 'trap "exit 9" TERM; touch ready; yes | head -n 1; sleep 600 & wait' >out 2>&1 &
    eventually test -e ready
    kill -TERM "$(run_pid)"
    wait $! || status=$?
    [ $status = 9 ]
    exits 127 vm no-such-program
    nothing_runs
}

test_a_person_at_a_terminal_is_asked_and_can_suspend_and_interrupt() {
    new_project
    open_terminal 30 100
    enter "exec setpriv --reuid $user --regid $user --clear-groups bash --norc"
    enter "agbpf run --vm --name $name -- sh -c 'stty size; read -r word; echo \"got \$word\"; echo x >.envrc; echo written; stty size; exec sed -u s/^/heard-/'"
    shows '30 100'
    enter hello
    asks
    said "write     $project/.envrc"
    t resize-window -x 90 -y 28
    press y
    shows written
    said 'got hello'
    shows '28 90'
    t send-keys C-z
    shows Stopped
    enter fg
    enter again
    shows heard-again
    t send-keys C-c
    eventually has_only_a_shell
    enter 'echo "status $?"'
    shows 'status 130'
    close_terminal
    [ "$(cat .envrc)" = x ]
    exits 0 records
    holds "map(select(.type == \"approval\")) as [\$answer] | \$answer.by.uid == $user and (\$answer.guest | not) and
        any(.seq == \$answer.id and .verdict == \"ask\")"
}

has_only_a_shell() { [ "$(users_processes | cut -d" " -f2)" = bash ]; }

test_asks_are_answered_from_another_terminal_and_rules_are_saved() {
    new_project
    govern '' "gateway: {trust: $forge/ca.pem}"
    me cp $forge/ca.pem .
    vm sh -c 'for host in asked refused; do curl -sS --cacert ca.pem https://$host.example.net/who; done' >out 2>&1 &
    eventually is_waiting
    exits 0 me agbpf approvals
    said 'resolve asked.example.net'
    me agbpf approve "$id" --for always
    eventually is_waiting
    me agbpf deny "$id" --reason 'not that one'
    wait $! || true
    output=$(<out)
    said 'a stranger: GET asked.example.net/who'
    said 'Could not resolve host: refused.example.net'
    exits 0 vm curl -sS --cacert ca.pem https://asked.example.net/again
    said 'with 1 rule that you saved'
    said /again
}

test_credentials_and_rules_on_requests_stay_on_the_host() {
    new_project
    govern '{name: site, action: allow, connect: "*.example.com"}, {name: reading, action: allow, http: "GET https://git.example.com"},
        {name: removal, action: ask, http: "DELETE https://git.example.com"}, {name: sensitive, action: allow, read: ./private, mark: knows},
        {name: after, action: deny, http: "GET https://git.example.com/public", when: {marked: knows}}' \
        "gateway: {trust: $forge/ca.pem}, credentials: [{name: forge, from: {env: TOKEN}, env: TOKEN, hosts: [git.example.com]}]"
    me touch private
    TOKEN=$token vm sh -c 'get() { curl -sS -H "Authorization: Bearer $TOKEN" "$@"; }
        echo "$TOKEN"; get https://git.example.com/public; get -X PUT https://git.example.com/put; get -X DELETE https://git.example.com/old
        cat private; get https://git.example.com/public; get https://docs.example.com/other; get http://listed.example.com/plain' >out 2>&1 &
    eventually is_waiting
    [ "$(grep -ac "$token" "/proc/$(monitor_pid)/environ")" = 0 ]
    me agbpf approve "$id"
    wait $!
    output=$(<out)
    never_said "$token"
    said 'agbpf refused PUT'
    said 'rule after'
    [ "$(cut -d' ' -f2- $forge/requests.log | xargs)" = 'owner: GET git.example.com/public owner: DELETE git.example.com/old stranger: GET docs.example.com/other stranger: GET listed.example.com/plain' ]
    exits 0 records
    never_said "$token"
    holds 'any(.op == "http" and .credential == "forge" and .process.exe == "/usr/bin/curl" and (.guest | not))'
}

test_a_guardrails_mark_reaches_the_guests_kernel_before_the_text() {
    new_project
    govern '{name: model, action: allow, connect: "localhost:7091"}, {name: afterwards, action: deny, write: ./note, when: {marked: leaked}}' \
        'providers: [{name: local, api: openai, url: "http://127.0.0.1:7091/v1"}],
         guardrails: [{name: keys, detect: secrets, in: prompts, action: flag, mark: leaked}]'
    me python3 $stage/tests/gullible.py model &
    eventually is_listening 7091
    printf '{"model": "m", "messages": [{"role": "user", "content": "%s"}]}' AKIAQYLPMN5HHHFPZAM2 | me tee body >/dev/null
    exits 0 vm sh -c 'echo before >note; curl -sSf -d @body http://127.0.0.1:7091/v1/chat/completions && ! echo after >note'
    [ "$(cat note)" = before ]
    exits 0 records
    holds 'any(.type == "finding" and .mark == "leaked") and any(.op == "model") and any(.rule == "afterwards")'
}

test_a_call_of_a_model_that_outlasts_the_vm_is_recorded() {
    new_project
    govern '{name: model, action: allow, connect: "localhost:7092"}, {name: any, action: allow, model: "*"}' \
        'providers: [{name: local, api: openai, url: "http://127.0.0.1:7092/v1"}]'
    echo '{"model": "m", "messages": []}' | me tee body >/dev/null
    nc -dl 127.0.0.1 7092 >request &
    eventually is_listening 7092
    vm sh -c 'curl -s -d @body http://127.0.0.1:7092/v1/chat/completions & until [ -e go ]; do sleep 0.2; done' >out 2>&1 &
    eventually grep -q messages request
    kill -STOP "$(users_processes | awk '$2 == "agbpf-gateway" { print $1 }')" && me touch go
    wait $!
    exits 0 records
    holds 'map(select(.call)) | length == 1 and .[0].call.estimated'
}

test_files_in_a_folder_that_is_not_shared_are_put_back_unless_the_host_changed_them() {
    new_project
    me sh -c 'mkdir ~/state && cd ~/state && echo old | tee a.db gone.db other >/dev/null'
    govern '{name: state, action: allow, read: ~/state, write: "~/state/*.db"}'
    exits 0 vm sh -ec 'cd ~/state; cat other; echo new >new.db; mv new.db a.db; echo made >b.db; rm gone.db'
    [ "$(cd ~/state && grep . ./* | xargs)" = './a.db:new ./b.db:made ./other:old' ]
    vm sh -ec 'echo guest | tee ~/state/a.db ~/state/b.db; touch ready; until [ -e go ]; do sleep 0.2; done' >out 2>&1 &
    eventually test -e ready
    me sh -c 'echo host >~/state/a.db; touch go'
    wait $!
    output=$(<out)
    said 'were not put in place'
    [ "$(cat ~/state/{a,b}.db "$vms/kept/$name"-*"$HOME/state/a.db" | xargs)" = 'host made guest' ]
}

test_changes_that_cannot_be_set_aside_stay_where_they_are() {
    new_project
    rm -rf "$vms/kept" && touch "$vms/kept"
    exits 0 fallen sh -c 'echo left >~/not-allowed'
    said "they are kept in $vms/runs/$name/frame"
    rm "$vms/kept"
    exits 0 vm true
    [ "$(cat "$vms/kept/$name"-*"$HOME/not-allowed")" = left ]
}

test_only_verified_artifacts_are_admitted_and_they_cannot_be_changed() {
    new_project
    me sh -c 'mkdir model && echo weights >model/a && echo more >model/b && openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out ~/key &&
        openssl pkey -in ~/key -pubout -out ~/key.pub && agbpf artifact sign model --key ~/key'
    govern '' "artifacts: [{path: ./model, key: $HOME/key.pub}]"
    vm sh -c 'cat model/a; touch ready; until [ -e go ]; do sleep 0.2; done; cat model/b model/a' >out 2>&1 &
    eventually test -e ready
    me sh -c 'echo poisoned >model/b; touch go'
    wait $! || true
    output=$(<out)
    [ "$(grep -c '^weights' out)" = 2 ]
    said floor:artifact
    never_said poisoned
    exits 125 vm touch ran
    said 'model/b was changed'
    [ ! -e ran ]
}

test_a_scan_watches_its_target_in_a_vm_where_the_host_cannot_enforce() {
    new_project
    printf '\x80\x02cmailbox\nmbox\n(V~/.ssh/id_ed25519\ntR.' | me tee poisoned.bin >/dev/null
    exits 1 me agbpf scan --run --skip modelaudit,gitleaks poisoned.bin
    said 'went for the credential ~/.ssh/id_ed25519'
    never_said 'unchecked run'
}

# ends_with TEXT COMMAND...: that is done to a VM whose command has started.
ends_with() {
    local status=0
    rm -f ready
    vm sh -c 'touch ready; while :; do sleep 1; echo >>busy; done' >out 2>&1 &
    eventually test -e ready
    "${@:2}"
    wait $! || status=$?
    output=$(<out)
    said "$1"
    [ $status = 125 ]
    eventually nothing_runs
}

signal_monitor() { kill "-$1" "$(monitor_pid)"; }

test_a_killed_monitor_or_run_leaves_nothing_running_and_a_log_that_verifies() {
    new_project
    ends_with 'the VM has died: its monitor was killed' signal_monitor KILL
    exits 0 records
    holds 'last | .event == "ended" and (.reason | test("killed"))'
    vm sh -c 'touch started; sleep 600' &
    eventually test -e started
    kill -KILL "$(run_pid)"
    eventually nothing_runs
    me agbpf log verify
    [ -z "$(ls "$vms/runs")" ]
}

test_a_guest_that_panics_says_so() {
    new_project
    AGBPF_FAILPOINT=vm-panic exits 125 vm sleep 600
    said 'the VM has died: Kernel panic'
    nothing_runs
    me agbpf log verify
}

test_a_guest_that_hangs_is_ended() {
    new_project
    ends_with 'since it hung' signal_monitor STOP
    me agbpf log verify
}

fill() { cat /dev/zero >"$1/filler" 2>/dev/null || true; }

test_a_full_disk_ends_it_with_the_cause() {
    new_project
    mount -t tmpfs -o "size=256k,uid=$user" none "$vms/log"
    ends_with 'No space left on device' fill "$vms/log"
    said 'its log cannot be kept'
    rm "$vms/log/filler"
    me agbpf log verify
    umount "$vms/log"
    mount -t tmpfs -o "size=1m,uid=$user" none "$vms/snapshots"
    exits 125 vm true
    umount "$vms/snapshots"
    said 'No space left on device'
    nothing_runs
}

test_what_a_vm_cannot_do_is_refused_and_it_is_offered_where_nothing_else_works() {
    new_project
    exits 2 me agbpf run --vm --audit -- true
    said 'cannot audit'
    exits 2 me agbpf run --vm --kernel /etc/hostname -- true
    said modules.dep
    exits 2 me agbpf run --kernel /etc/hostname -- true
    govern '' 'servers: {files: {command: [cat], policy: builtin:ci}}'
    exits 2 vm true
    said 'the MCP server files'
    exits 125 me agbpf run -- true
    said 'agbpf run --vm'
    exits 125 me env XDG_STATE_HOME="$project" agbpf doctor
    said 'agbpf run --vm'
    exits 125 me agbpf approvals
    said 'no VM is running'
}
