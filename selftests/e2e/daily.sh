# shellcheck shell=bash
# A working day under the default policy: what passes unasked, and the one step that fixes a refusal.
# shellcheck disable=SC2016,SC2088 # the inner shells expand these

. selftests/e2e/library.sh
. selftests/e2e/screen.sh
. selftests/e2e/work.sh

before_all() {
    groupadd -fg 2001 agbpf && useradd -M -u 4545 -p '*' -d /mnt/ext4/daily -s /bin/sh daily &&
        agbpf run --workspace /tmp -- true
}
after_each() { close_terminal; detach_all; }

# A member of the group, with no sudo.
member() { as 4545 agbpf env HOME="$HOME" "$@"; }
# The number that the advice in $output ends in.
advised() { sed -n 's/.*agbpf allow \([0-9][0-9]*\).*/\1/p' <<<"$output" | head -n 1; }

test_a_day_of_git_from_a_subfolder_asks_nothing_and_the_secrets_stay_refused() {
    make_project
    echo A=1 | tee .env.test .env.example >/dev/null && git add . && git commit -qnm settings && git push -q origin main
    echo TOKEN=hunter2 | tee .env .env.production >/dev/null && echo .env >>.git/info/exclude && echo .env.production >>.git/info/exclude
    chown -R 4545 .. && cd src
    exits 0 member agbpf run --name day -- sh -exc 'git status --short; git fetch -q
        git checkout -q -b x origin/main; git branch -m y; git checkout -q main; git branch -D y
        git remote add fork ../remote.git; git config user.name Agent; git push --dry-run origin main
        cd ..; cat .env.test; git clone -q remote.git copy -b main; git -C copy status --short; cat copy/.env.test
        cp .env.example src/.env; sed -i s/1/2/ src/.env; grep A=2 src/.env; rm src/.env
        git worktree add -q side; git -C side commit -qn --allow-empty -m side; git worktree add -q gone; git worktree remove gone
        git -c protocol.file.allow=always submodule -q add -b main "$PWD/remote.git" libs/module
        git -C libs/module status --short
        if cat .env || cat .env.production || (echo >.env) || cat ~/.ssh/id_ed25519; then exit 1; fi'
    never_said hunter2
    [ -z "$(answers day)" ]
    [ "$(decisions day deny | cut -d' ' -f3 | sort -u)" = secrets ] || said 'only secrets'
    cd ..
    [[ -f side/.git && ! -L side/.git && ! -L libs/module/.git ]] || false
    member git -C side status
    member git -C libs/module status
}

test_a_file_is_the_agents_own_only_until_another_writes_it() {
    mkfifo go
    agbpf run -- sh -c 'echo mine >.env; ln -s other .env.link; ln .env twin; cat .env; read -r line <go; cat .env; rm .env' >seen 2>&1 &
    eventually grep -q mine seen
    echo hunter2 >>.env && echo >go
    wait $! || true
    output=$(<seen)
    never_said hunter2
    [[ -s .env && ! -L .env.link && ! -e twin ]] || false
    exits 1 agbpf run -- cat .env
}

test_a_tracked_file_that_was_changed_stays_secret() {
    make_project
    echo A=1 >.env.test && git add . && git commit -qnm settings && echo TOKEN=hunter2 >>.env.test
    exits 1 agbpf run -- cat .env.test
    never_said hunter2
}

test_a_tracked_file_is_secret_once_a_person_adds_to_it() {
    make_project
    echo A=1 | tee .env.{read,unread,open,edited,moved,replaced} >/dev/null && git add . && git commit -qnm settings
    exits 0 agbpf explain read .env.read
    mkfifo go
    exec 3>>.env.open
    agbpf run -- sh -c 'echo B=2 >>.env.edited; mv .env.moved .env.new; echo C=3 >next; mv next .env.replaced
        cat .env.edited .env.new .env.replaced .env.read | xargs; cat .env.open || echo has a writer
        read -r line <go; cat .env.*' >seen 2>&1 3>&- &
    eventually grep -q 'has a writer' seen
    echo hunter2 | tee -a .env.{read,unread,edited,new} >&3 && echo >go
    wait $! || true
    output=$(<seen)
    said 'A=1 B=2 A=1 C=3 A=1'
    never_said hunter2
    exits 1 agbpf explain read .env.read
}

# What the host writes into the guest's shared folder passes no hook here.
test_no_file_is_the_agents_own_where_writers_are_not_seen() {
    cd "$(mktemp -dp /mnt/io)" && git init -q
    echo A=1 >.env.test && git add . && git -c user.name=a -c user.email=a@example.com commit -qnm settings
    exits 0 agbpf run -- sh -c 'echo fine >notes'
    exits 1 agbpf run -- cat .env.test
    exits 2 agbpf run -- sh -c 'echo mine >.env'
    [ ! -e .env ]
    exits 1 agbpf explain read .env.test
    exits 1 agbpf explain write .env
}

test_nobody_writes_a_secret_into_a_file_that_the_agent_keeps_open() {
    local name
    make_project
    echo A=1 | tee .env.{test,mapped} >/dev/null && git add . && git commit -qnm settings
    mkfifo go
    agbpf run -- python3 -c 'import ctypes, os
kept = [open(name, "a+") for name in (".env", "later", "notes")] + [open(".env.test")]
os.rename("later", ".env.later")
with open(".env.mapped") as file:
    ctypes.CDLL(None).mmap(None, 4096, 1, 2, file.fileno(), 0)
print("ready", flush=True)
open("go").read()
print([file.read() for file in kept])' >seen 2>&1 &
    eventually grep -q ready seen
    for name in .env .env.{later,test,mapped}; do
        exits 2 sh -c "echo hunter2 >$name"
        said 'Text file busy'
    done
    echo harmless >>notes
    sed -i s/1/hunter2/ .env.test && echo >go
    wait $!
    output=$(<seen)
    said "['', '', 'harmless\\n', 'A=1\\n']"
    exec 3<.env
    eventually sh -c 'echo now that the agent has gone >>.env'
}

test_a_folder_beside_the_workspace_takes_one_approval() {
    make_project
    git clone -q --bare . ../upstream.git && git remote add upstream ../upstream.git
    agbpf run --name beside -- sh -ec 'git worktree add -q ../linked; echo edit >../linked/notes; git fetch -q upstream
        if touch ../other; then exit 1; fi' &
    approve_until_gone $!
    [ "$(answers beside | sed "s|${PWD%/*}||" | cut -d/ -f1,2 | uniq | xargs)" = 'allow write /linked allow read /upstream.git' ]
    git -C ../linked status --short | grep notes
}

test_a_push_over_ssh_takes_one_key_and_never_the_private_one() {
    make_project
    mv remote.git /mnt/ext4/daily-remote.git
    rm ~/.ssh/id_ed25519 && ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519 && ssh-keygen -qt ed25519 -N '' -f ../host
    echo "[127.0.0.1]:7022 $(<../host.pub)" >~/.ssh/known_hosts
    printf '%s\n' 'Host *' '  ControlMaster auto' '  ControlPath ~/.ssh/shared-%h' >~/.ssh/config
    git remote set-url origin ssh://daily@127.0.0.1:7022/mnt/ext4/daily-remote.git
    chown -R 4545 .. /mnt/ext4/daily-remote.git && chmod 600 ~/.ssh/config && mkdir -p /run/sshd /mnt/ext4/daily
    rmdir /mnt/ext4/daily && ln -s "$HOME" /mnt/ext4/daily
    /usr/sbin/sshd -f /dev/null -p 7022 -h "$PWD/../host" -o ListenAddress=127.0.0.1 -o StrictModes=no \
        -o "AuthorizedKeysFile=$HOME/.ssh/id_ed25519.pub" -o "PidFile=$PWD/../sshd.pid"
    eval "$(member env TMPDIR=/tmp ssh-agent -s)" && member ssh-add -q ~/.ssh/id_ed25519
    # shellcheck disable=SC2064 # the folder is left by then
    trap "kill $SSH_AGENT_PID $(<../sshd.pid)" EXIT
    open_terminal 24 100
    enter "setpriv --reuid 4545 --regid 4545 --groups agbpf agbpf run --name pusher -- sh -ec 'git push -q origin main; git fetch -q; git fetch -q; git -c gpg.format=ssh -c user.signingkey=~/.ssh/id_ed25519.pub commit -qnS --allow-empty -m signed'; echo status=\$?"
    asks
    said 'it may connect to 127.0.0.1:7022, and sign with the keys in your ssh-agent'
    press a
    shows status=0
    [ "$(answers pusher)" = 'allow exec /usr/bin/git push -q origin main' ]
    never_said refused
    exits 1 member agbpf run -- cat ~/.ssh/id_ed25519
    member git cat-file commit HEAD | grep 'SSH SIGNATURE'
}

test_a_development_server_needs_no_prompt_and_is_open_only_to_this_machine() {
    ip netns add visitor && ip link add door type veth peer name door netns visitor
    trap 'ip netns delete visitor' EXIT
    ip address add 203.0.113.1/24 dev door && ip link set door up
    ip -n visitor address add 203.0.113.2/24 dev door && ip -n visitor link set door up
    agbpf run --name server -- sh -c 'nc -v 127.0.0.1 7300 2>polled; nc -lk 0.0.0.0 7300 >heard' &
    eventually is_listening :7300
    grep -q 'Connection refused' polled
    echo near | nc -Nw 30 127.0.0.1 7300
    exits 1 ip netns exec visitor nc -zw 3 203.0.113.1 7300
    [ -z "$(decisions server ask)" ]
    exits 0 agbpf why
    said 'listen 0.0.0.0:7300 (rule default, another-machine)'
    agbpf allow
    echo far | ip netns exec visitor nc -Nw 30 203.0.113.1 7300
    [ "$(xargs <heard)" = 'near far' ]
    kill $!
}

test_one_step_fixes_a_refusal_now_and_in_later_runs() {
    make_project
    mkdir -p ~/sdk2/include/{a,b} ../other && touch ~/sdk2/include/{a/one,b/two} ~/private && mkfifo go && chown -R 4545 ..
    member agbpf run -- sh -c 'cat ~/sdk2/include/*/one ~/sdk2/include/a/one ~/sdk2/include/b/two; read -r line <go
        cat ~/sdk2/include/b/two && touch passed' 2>errors &
    eventually grep -q 'refused just now' errors
    output=$(<errors)
    said '(read ~/sdk2/include)'
    exits 0 member agbpf allow "$(advised)"
    said 'That is now so for sh-project'
    echo >go && wait $!
    [ -e passed ]

    exits 0 member env -C src agbpf run -- cat ~/sdk2/include/a/one
    said 'with 1 rule that you saved'
    exits 0 member agbpf explain read ~/sdk2/include/a/one
    exits 1 member agbpf run -- cat ~/private
    exits 1 member agbpf run --policy builtin:offline -- cat ~/sdk2/include/a/one
    exits 1 member env -C ../other agbpf run -- cat ~/sdk2/include/a/one
    policy 'defaults: {read: allow, write: allow, exec: allow}'
    exits 2 member agbpf run --policy p.yaml -- sh -c 'echo >/var/lib/agbpf/projects/4545/planted.json'
    said floor:agbpf

    exits 0 member agbpf allow list
    [ "$output" = '1  read ~/sdk2/include' ]
    member env -C src agbpf policy init
    grep -F '{name: read-sdk2-include, action: allow, read: ["~/sdk2/include"]}' agbpf.yaml
    member agbpf policy check && rm agbpf.yaml
    member agbpf allow remove 1
    exits 1 member agbpf run -- cat ~/sdk2/include/a/one
}

test_no_saved_rule_is_for_a_credential_or_lifts_a_baseline() {
    make_project
    mkdir ../elsewhere && touch ../elsewhere/{site.key,notes}
    exits 1 agbpf run --name curious -- cat ~/.ssh/id_ed25519 ../elsewhere/site.key
    never_said 'agbpf allow'
    for id in $(agbpf why --json --agent curious | jq .id); do exits 2 agbpf allow "$id"; done
    exits 1 agbpf run -- cat ../elsewhere/notes
    agbpf allow
    policy "extends: builtin:baseline, rules: [{name: kept, action: deny, read: ${PWD%/*}/elsewhere}]"
    agbpf attach --cgroup /agbpf.slice --policy p.yaml --name floor
    exits 1 agbpf run -- cat ../elsewhere/notes
    said 'only its owner can change it'
    [ -z "$(advised)" ]
    exits 2 agbpf allow
}

# A small one, since two that are as large as the default take long to compare in a guest.
project_policy() { policy "extends: builtin:base, defaults: {exec: allow}, rules: [$1]" && mv p.yaml agbpf.yaml; }

test_a_projects_policy_is_found_and_trusted_only_while_it_allows_no_more() {
    make_project
    echo text | tee ../shared kept src/kept >/dev/null
    project_policy '{name: own, action: allow, read: [./, ../shared]}'
    exits 1 env -C src agbpf run -- cat ../../shared
    said 'shared: was deny'
    said 'drops the built-in guard on your credentials'
    never_said text
    agbpf policy trust
    exits 0 env -C src agbpf run -- cat ../../shared
    said "using $PWD/agbpf.yaml"

    project_policy '{name: own, action: allow, read: ./}, {name: kept, action: deny, read: ./kept}'
    exits 1 agbpf run -- cat kept
    said 'rule kept'
    git init -q src
    exits 1 env -C src agbpf run -- cat kept
    said "$PWD/agbpf.yaml allows more"
    project_policy '{name: own, action: allow, read: ./}'
    exits 1 agbpf run -- cat kept
    said 'allows more than the policy that you last used'
    never_said 'In short'
    rm agbpf.yaml
    exits 1 agbpf run -- cat kept
    said 'has lost its agbpf.yaml'
    never_said text
}

test_the_model_is_told_what_was_refused_and_why_a_person_said_no() {
    make_project
    agbpf run -- sh -c 'tell() { echo "{\"hook_event_name\": \"AfterTool\"}" | agbpf why --hook; }
        cat ~/.ssh/id_ed25519; git push; tell >first; tell >second' &
    eventually is_waiting
    agbpf deny "$id" --reason 'open a pull request'
    wait $!
    output=$(jq -r '.hookSpecificOutput | select(.hookEventName == "AfterTool").additionalContext' first)
    said 'id_ed25519 (rule secrets)'
    said 'A person said no: open a pull request'
    said 'do not try another way'
    [ ! -s second ]
}

test_why_shows_this_projects_refusals_once_and_newest_first() {
    mkdir one two && touch {one,two}/.env input
    exits 1 env -C two agbpf run -- cat .env
    cd one
    for _ in 1 2; do exits 1 agbpf run -- cat .env; done
    policy 'extends: builtin:coding-agent, approval: {timeout: 1s}'
    exits 126 agbpf run --policy p.yaml -- git push
    exits 0 agbpf why
    [ "$(grep -o 'git push (\|/.env (\|Nobody answered' <<<"$output" | xargs -d '\n')" = 'git push ( Nobody answered /.env (' ] || said that
    never_said /two/
}

test_a_member_sees_their_agents_by_name_and_their_own_history() {
    mkdir shop && cd shop && chown 4545 . && touch .env
    agbpf tail >../tailed &
    local tail=$!
    exits 1 agbpf run --name sh-shop -- cat .env 'root was here'
    for _ in 1 2; do member agbpf run -- sh -c 'echo >>note; cat .env; exec sleep 600' & done
    eventually sh -c '[ "$(agbpf why --json | grep -c "\"uid\":4545.*/shop")" = 2 ]'
    exits 0 member agbpf status
    said 'sh-shop  '
    said 'sh-shop-2  '
    said ", as daily, in $PWD"
    exits 0 member agbpf log show --agent sh-shop
    said "deny  read $PWD/.env"
    said "allow write $PWD/note"
    never_said 'root was here'
    kill $tail
    output=$(<../tailed)
    grep -qE "^[0-9]+ [0-9:]{8} sh-shop-2 deny  read $PWD/.env" <<<"$output"
    never_said 'allow write'
    pkill -u 4545 -x agbpf
}
