# shellcheck shell=bash
# Answering in the terminal that `run` was started in, and all that must go on as without agbpf.
# shellcheck disable=SC2016 # the inner shells expand these

. selftests/e2e/library.sh
. selftests/e2e/screen.sh

before_all() { agbpf run --workspace /tmp -- true; }
after_each() { close_terminal; detach_all; }

RUN='agbpf run --policy p.yaml --name asker --'

begin() {
    policy 'extends: builtin:coding-agent, approval: {timeout: 5m}, rules: [{name: notes, action: ask, read: ./notes}]'
    echo the-contents >notes
    open_terminal
}

test_one_key_answers_and_the_screen_is_as_it_was() {
    begin
    mkdir sub && git init -q -b topic
    enter "cd sub; ${RUN/p.yaml/../p.yaml} sh -c 'echo before; cat ../notes; cat ../notes; exit 7'; echo status=\$?"
    asks
    said "read      $PWD/notes"
    said "project   $PWD"
    said "folder    $PWD/sub"
    said 'branch    topic'
    said 'rule      notes'
    grep -qE 'asked by +[0-9]+ /usr/bin/cat' <<<"$output"
    grep -qE '4:[0-9]{2} left' <<<"$output"
    press y
    asks
    press r
    shows Reason:
    enter 'not twice'
    shows status=7
    said $'before\nthe-contents\ncat: ../notes: Permission denied'
    said 'A person said no: not twice'
    never_said 'agbpf allow'
    never_said approval
}

test_calls_that_are_alike_are_one_question() {
    begin
    enter "$RUN sh -c 'cat notes & cat notes & cat notes; wait'; echo status=\$?"
    shows '3 calls alike'
    press y
    shows status=0
    [ "$(grep -c the-contents <<<"$output")" = 3 ]
}

test_for_this_agent_ends_with_it_and_always_does_not() {
    begin
    enter "$RUN sh -c 'cat notes; cat notes'; $RUN cat notes notes; $RUN cat notes; echo status=\$?"
    asks
    press a
    eventually sh -c 'agbpf log show --agent asker --since 2m | grep -q "agent ended" && agbpf approvals | grep -q notes'
    shows 'Always saves, for this project: read ./notes'
    press A
    shows status=0
    said 'with 1 rule that you saved'
    [ "$(grep -c the-contents <<<"$output")" = 5 ]
}

test_keys_that_are_typed_ahead_do_not_answer() {
    begin
    enter "$RUN sh -c 'touch ready; cat notes'; echo status=\$?"
    eventually test -e ready
    until is_shown 'needs your approval'; do t send-keys y; done
    t send-keys y y y
    sleep 2 && t send-keys -l 'yes, and also' && sleep 2
    t set-buffer y && t paste-buffer -p && sleep 2
    shows 'meant for the agent'
    is_waiting
    press n
    shows status=1
    never_said the-contents
}

# It sets every mode that could hide text, has the terminal type, and writes for as long as it can.
hostile_agent() {
    cat >agent <<'END'
stty raw -echo
cat notes >got &
while :; do
    printf '\033[8m\033(0\016\033[5;6r\033[?6h\033[4h\033[?2026h\033]10;#000000\007\033[?25$p\033[c\033[6n\033[2Jforged y\033P'
    for n in 0 1 2 3; do printf '\033[Hdirect' >/dev/pts/$n; done 2>/dev/null
    sleep 0.1
done
END
}

test_the_agent_can_neither_answer_nor_hide_the_prompt() {
    begin
    hostile_agent
    for ending in '' '| cat'; do
        enter "$RUN sh agent $ending"
        asks
        sleep 3
        output=$(screen -e)
        said "read      $PWD/notes"
        never_said forged
        never_said direct
        never_said $'\e[8m'
        never_said $'\016'
        is_waiting
        [ ! -s got ]
        pkill -f '^agbpf run --policy p.yaml --name asker' -P "$(t display -p '#{pane_pid}')"
        press n
        eventually test ! -e /sys/fs/cgroup/agbpf.slice/asker.scope
        open_terminal
    done
}

test_a_key_for_a_forged_prompt_goes_only_to_the_agent() {
    begin
    enter "$RUN sh -c 'stty -icanon; echo agbpf: asker needs your approval y once; head -c 1 >key; cat notes'"
    shows 'asker needs your approval y once'
    eventually test -e key
    t send-keys y
    shows 'A always'
    sleep 2
    is_waiting
    [ "$(<key)" = y ]
}

# covers PROGRAM: a call waits beside it, once it has drawn its screen.
covers() {
    local before
    seq 200 | sed 's/$/ is a line/' >text && mkfifo go
    enter "$RUN sh -c '(read -r line <go; cat notes >got) & $1 text'; echo status=\$?"
    shows '20 is a line'
    t send-keys -l "$2"
    shows "$3"
    sleep 1
    before=$(screen -e && t display -p '#{cursor_x},#{cursor_y},#{alternate_on},#{cursor_flag},#{keypad_cursor_flag}')
    echo >go
    asks
    never_said 'is a line'
    press y
    eventually test -s got
    hides 'needs your approval'
    diff <(echo "$before") <(screen -e && t display -p '#{cursor_x},#{cursor_y},#{alternate_on},#{cursor_flag},#{keypad_cursor_flag}')
    t resize-window -y 40
    shows "$4"
    t send-keys C-z
    shows Stopped
    enter fg
    shows "$4"
}

test_it_covers_vim() {
    begin
    covers 'vim.tiny -N -n' $'50Gzt5l\x05' '51,6' '80 is a line'
    enter :q
    enter 'echo last=$?'
    shows last=0
}

test_it_covers_less() {
    begin
    covers less $'/50\r' '70 is a line' '80 is a line'
    t send-keys q
    hides 'is a line'
}

test_signals_and_job_control_are_as_without_it() {
    begin
    enter "sh -c '$RUN sh -c \"echo one; sleep 60\"; echo went-on'; echo status=\$?"
    shows $'one'
    eventually pgrep -fx 'sleep 60'
    t send-keys C-c
    enter 'echo last=$?'
    shows last=130
    [ "$(grep -c went-on <<<"$output")" = 1 ]

    enter "clear; $RUN sh -c 'read -r line; echo got-\$line; cat notes' &"
    eventually eval 'enter jobs && is_shown Stopped'
    enter fg
    sleep 2 && enter typed
    asks
    press y
    shows the-contents
    said got-typed

    enter "clear; $RUN sh -c 'trap \"touch hung-up; exit\" HUP; touch ready; sleep 60 & wait'"
    eventually test -e ready
    close_terminal
    eventually test -e hung-up
}

test_in_the_background_it_says_where_to_answer_and_asks_when_it_is_brought_forward() {
    begin
    enter "$RUN cat notes &"
    shows 'in another terminal'
    enter fg
    asks
    press y
    shows the-contents
}

test_pipes_pass_every_byte_and_a_pager_keeps_the_keys() {
    begin
    head -c 100000 /dev/urandom >in
    enter "cat in | $RUN sh -c 'cat; cat notes >&2; test ! -t 0 -a ! -t 1 -a -t 2' | cat >out; echo status=\${PIPESTATUS[1]}"
    asks
    press y
    shows status=0
    cmp in out
    enter "clear; $RUN sh -c 'seq 100; sleep 60' | less"
    shows 20
    t send-keys Space
    shows 40
}

test_the_change_to_a_settings_file_is_shown() {
    begin
    git init -q
    enter "$RUN git config core.fsmonitor ./watcher; echo status=\$?"
    asks
    said '+  fsmonitor = ./watcher'
    never_said 'A always'
    press n
    shows status=4
}

test_tmux_works_inside() {
    begin
    enter "env -u TMUX ${RUN/asker/nested} tmux new 'echo inner; sleep 600'"
    shows '[0] 0:'
    shows inner
    output=$(decisions nested deny)
    never_said floor:terminal
}

test_it_goes_on_asking_after_the_daemon_restarts() {
    begin
    enter "$RUN sh -c 'touch ready; read -r line; cat notes'"
    eventually test -e ready
    end_daemon TERM
    agbpf run -- true
    enter ''
    asks
    press y
    shows the-contents
}

test_a_projects_policy_that_allows_more_is_asked_about_once() {
    open_terminal 100
    policy 'extends: builtin:base, defaults: {exec: allow}, rules: [{name: data, action: allow, read: /srv/data, write: ./}]' && mv p.yaml agbpf.yaml
    enter 'agbpf run -- touch first; agbpf run -- touch second; echo status=$?'
    shows 'Trust it?'
    said /srv/data
    enter y
    shows status=0
    [ -e first ]
    [ -e second ]
}
