# shellcheck shell=bash
# What the end-to-end tests share.

before_all() { :; }
after_each() { :; }

skip() { echo "$1" && exit 77; }

# exits STATUS COMMAND...: what it printed is left in $output.
exits() {
    local status=0
    output=$("${@:2}" 2>&1) || status=$?
    [ "$status" = "$1" ] || { printf '%s\n' "$output" "exit status $status, and not $1: ${*:2}" >&2 && false; }
}

said() { grep -qF -- "$1" <<<"$output" || { printf '%s\n' "$output" "that lacks: $1" >&2 && false; }; }
never_said() { ! grep -qF -- "$1" <<<"$output" || { printf '%s\n' "$output" "that has: $1" >&2 && false; }; }
# holds FILTER: jq finds it true of the JSON in $output.
holds() { jq -se "$1" <<<"$output" >/dev/null || { printf '%s\n' "$output" "not true of that: $1" >&2 && false; }; }

# In a guest each look takes the CPU from what it waits for, so they come ever more seldom.
eventually() {
    local deadline=$((SECONDS + ${PATIENCE:-90})) pause=1
    until "$@"; do
        [ $SECONDS -lt $deadline ] || { echo "never came true: $*" >&2 && return 1; }
        sleep "0.$((pause < 8 ? pause++ : pause))"
    done
}

# policy SPEC: writes p.yaml.
policy() { printf '%s\n' 'apiVersion: agbpf.dev/v1' 'kind: ToolPolicy' "spec: {$1}" >p.yaml; }

# decisions AGENT VERDICT: a line of "OP TARGET RULE" for each, but for routine probes.
decisions() {
    agbpf log show --json --agent "$1" --verdict "$2" |
        jq -r 'select(.type == "decision" and (.quiet | not)) | "\(.op) \(.target) \(.rule)"'
}

is_listening() { [ -n "$(ss -Hltn "sport = $1")" ]; }

# Sets $id.
is_waiting() { id=$(agbpf approvals --json 2>/dev/null | sed -n '1s/^{"id":\([0-9]*\).*/\1/p') && [ -n "$id" ]; }

# as UID GROUP COMMAND...
as() { setpriv --reuid "$1" --regid "$1" --groups "$2" env HOME=/nonexistent "${@:3}"; }

# Whether or not it names a problem.
status_json() { agbpf status --json || [ $? = 1 ]; }
detach_all() { status_json | jq -r '.agents[].name' | xargs -r -n1 agbpf detach; }
daemon_pid() { status_json | jq -e .daemon.pid; }
has_exited() { ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }

# end_daemon SIGNAL
end_daemon() {
    local pid
    pid=$(daemon_pid) && kill "-$1" "$pid" && eventually has_exited "$pid"
}

# packet_programs_on CGROUP: how many.
packet_programs_on() { bpftool -j cgroup show "/sys/fs/cgroup/$1" | jq -r '.[].name' | grep -cE '^(on|steer|name)_' || true; }

# within CGROUP COMMAND...
within() { sh -c 'echo $$ >"/sys/fs/cgroup/$0/cgroup.procs" && exec "$@"' "$@"; }
