# shellcheck shell=bash
# The log of a live daemon: where it is sent, what watches it, and what becomes of it.
# shellcheck disable=SC2016 # the inner shells expand these

. selftests/e2e/library.sh

HOSTILE=$'<img src=x onerror=alert(1)>\e[2J\n<13>1 forged\xe2\x80\xae\xff'

before_all() { modprobe loop && agbpf run --workspace /tmp -- true; }

after_each() {
    xargs -r kill </run/started
    rm -rf /run/started /etc/agbpf
    stop_daemon
}

stop_daemon() { ! daemon_pid >/dev/null || end_daemon TERM; }

# configure YAML: starts a daemon that has a log of its own, in ./log.
configure() {
    mkdir -p /etc/agbpf
    echo "$1" >/etc/agbpf/agbpf.yaml
    stop_daemon
    export AGBPF_LOG_DIR=$PWD/log AGBPF_STATE_DIR=$PWD/state
    mkdir -p work && touch "work/.env" "work/.env.$HOSTILE"
    refuse 1
}

# refuse COUNT: so many records, which do not fold.
refuse() { agbpf run --workspace work -- sh -c 'for i in $(seq $0); do true >"/etc/$i" || :; done' "$1" 2>/dev/null; }
read_hostile() { exits 1 agbpf run --workspace work -- cat "work/.env.$HOSTILE"; }
has_problem() { status_json | jq -e --arg text "$1" '.problem // "" | contains($text)' >/dev/null; }

# in_background COMMAND...
in_background() {
    "$@" >>background.out 2>&1 &
    echo $! >>/run/started
}

# has_all FILE: it has each record so far, byte for byte.
has_all() { [ -e "$1" ] && ! grep -qvxFf "$1" expected; }
expect_all() { agbpf log head >/dev/null && agbpf log show --json >expected; }

start_rsyslog() {
    in_background rsyslogd -n -f "$PWD/rsyslog.conf" -i "$PWD/rsyslog.pid"
    eventually is_listening 6514
}

joins_up() {
    jq -Rrn '[inputs | {line: ., value: fromjson}] | (.[] | select(.value.part | not) | .line),
        (map(.value | select(.part)) | unique_by([.seq, .part]) | group_by(.seq)[] | map(.text) | add)' \
        received >joined && has_all joined
}

# check_rsyslog INPUT-SETTINGS EXPORT
check_rsyslog() {
    cat >rsyslog.conf <<END
global(DefaultNetstreamDriverCAFile="/etc/agbpf/site.pem" DefaultNetstreamDriverCertFile="/etc/agbpf/site.pem"
       DefaultNetstreamDriverKeyFile="/etc/agbpf/site.key")
module(load="imtcp" $1)
input(type="imtcp" address="127.0.0.1" port="6514")
template(name="body" type="string" string="%msg%\n")
template(name="header" type="string" string="%syslogfacility% %app-name% %msgid%\n")
if \$inputname == "imtcp" then {
    action(type="omfile" file="$PWD/received" template="body")
    action(type="omfile" file="$PWD/headers" template="header")
}
END
    start_rsyslog
    configure "exports: [{name: siem, $2}]"
    read_hostile
    refuse 300 &
    eventually grep -qs '"/etc/20"' received
    kill "$(cat rsyslog.pid)"
    wait $!
    refuse 5
    eventually has_problem 'the export siem is held up'
    start_rsyslog
    expect_all
    eventually joins_up
    exits 1 grep -v '^13 agbpf [a-z]*$' headers
    exits 1 grep -P '[\x00-\x1f]|\x{202e}' received
    grep -q '"type":"checkpoint"' received
}

make_certificate() {
    mkdir -p /etc/agbpf
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site -out "/etc/agbpf/$1.pem" \
        -keyout "/etc/agbpf/$1.key" -addext subjectAltName=IP:127.0.0.1 2>/dev/null
}

test_rsyslog_gets_every_record_across_its_restart() {
    make_certificate site
    check_rsyslog '' 'syslog: "tcp://127.0.0.1:6514"'
}

test_rsyslog_gets_them_over_tls_and_a_stranger_gets_none() {
    make_certificate site
    make_certificate other
    check_rsyslog 'StreamDriver.Name="ossl" StreamDriver.Mode="1" StreamDriver.AuthMode="x509/certvalid"' \
        'syslog: "tls://127.0.0.1:6514", caFile: site.pem, certFile: site.pem, keyFile: site.key'
    configure 'exports: [{name: wary, syslog: "tls://127.0.0.1:6514", caFile: other.pem}]'
    eventually has_problem certificate
    [ "$(jq .seq state/exports/wary/position.json)" = 0 ]
}

raw_data_is_whole() { jq -r .raw_data collected >raw && has_all raw; }

test_a_collector_gets_ocsf_from_where_it_left_off() {
    in_background python3 "$REPOSITORY/selftests/e2e/collector.py"
    eventually is_listening 7081
    mkdir -p /etc/agbpf && (umask 77 && echo 'Bearer made-up' >/etc/agbpf/token)
    local settings='exports: [{name: lake, http: "http://127.0.0.1:7081/in", format: ocsf, authorizationFile: token}]'
    configure "$settings"
    eventually grep -qs '/etc/1' collected
    touch down
    refuse 3
    eventually has_problem 'status 503'
    configure "$settings"
    rm down
    expect_all
    eventually raw_data_is_whole
    [ -z "$(sort raw | uniq -d)" ]
    exits 0 jq -c 'select(.file.path == "/etc/3") | [.class_uid, .action_id, .disposition_id]' collected
    said '[1001,2,2]'
}

test_metrics_and_health_are_off_until_given_an_address() {
    configure ''
    ! is_listening 9464 || false
    echo 'metrics: {listen: "127.0.0.1:9464"}' >/etc/agbpf/agbpf.yaml
    kill -HUP "$(daemon_pid)"
    eventually is_listening 9464
    curl -fsS http://127.0.0.1:9464/metrics >scraped
    promtool check metrics <scraped
    grep -qx 'agbpf_decisions_total{op="write",verdict="deny"} 1' scraped
    grep -qx 'agbpf_enforcing 1' scraped
    exits 0 curl -fsS http://127.0.0.1:9464/{healthz,readyz,livez}
    local pid
    pid=$(daemon_pid)
    kill -STOP "$pid"
    output=$(curl -s -w '%{http_code}' http://127.0.0.1:9464/livez)
    kill -CONT "$pid"
    said 503
}

test_tail_keeps_a_hostile_name_as_text_and_masks_a_secret() {
    configure ''
    for format in text json ocsf; do in_background sh -c 'exec agbpf tail --since 0 --format $0 >$0.out' $format; done
    agbpf run --workspace work -- /bin/true https://me:hunter2@example.com mysql -phunter2
    read_hostile
    for format in text json ocsf; do
        eventually grep -qs onerror $format.out
        exits 1 env LC_ALL=C grep -P '[\x00-\x1f\xff]|\xe2\x80\xae|^<13>|hunter2' $format.out
        grep -qF 'me:[masked]@' $format.out
    done
    exits 1 grep -r hunter2 log
}

test_the_report_says_who_ran_what_where_and_under_which_policy() {
    getent group agbpf || groupadd -g 2001 agbpf
    getent passwd 2105 || useradd -u 2105 -M member
    configure ''
    printf '%s\n' 'apiVersion: agbpf.dev/v1' 'kind: ToolPolicy' 'metadata: {name: coding-agent}' \
        'spec: {defaults: {read: allow, write: allow, exec: allow, connect: allow}}' >own.yaml
    as 2105 2001 agbpf run --name poser --policy own.yaml --workspace work -- cat work/.env
    agbpf run --name watched --audit --user 2105 --workspace work -- cat work/.env
    agbpf policy learn --workspace work -- cat work/.env >learned
    exits 0 agbpf log show
    said 'policy learning from agbpf policy learn, mode audit'
    said "policy coding-agent from $PWD/own.yaml, not the built-in one, mode enforce, by member [member in $PWD/work]"
    said 'policy builtin:coding-agent, mode audit, by root'
    grep -q " watched would deny  read $PWD/work/.env .*\[member in $PWD/work\]$" <<<"$output"
    output=$(agbpf log report | sed 's/<[^>]*>/ /g' | tr -s ' ')
    grep -q "^ poser .* member /usr/bin/cat work/.env in $PWD/work .* open to any read, write, connect" <<<"$output"
    grep -q '^ watched .* member set up by root .* builtin:coding-agent .* audit [0-9]* allowed .*would have been' <<<"$output"
    said '1 of 4 runs under a policy that only has the name of a built-in one'
}

test_each_kind_of_collector_is_set_up_by_the_configuration() {
    in_background python3 "$REPOSITORY/selftests/e2e/collector.py"
    in_background sh -c 'exec nc -lk 127.0.0.1 6514 >lines'
    eventually is_listening 7081
    mkdir -p /etc/agbpf && (umask 77 && echo made-up >/etc/agbpf/token)
    configure 'exports: [{name: lake, http: "http://127.0.0.1:7081", tokenFile: token},
        {name: lines, syslog: "tcp://127.0.0.1:6514", framing: newline},
        {name: hec, splunk: "http://127.0.0.1:7081", tokenFile: token}]'
    eventually grep -qs '"/etc/1"' collected
    eventually grep -q '^<108>1 .* agbpf - decision - {.*"/etc/1".*}$' lines
    eventually has_problem 'the export hec is held up: the server answered with status 401'
    echo 'exports: [{name: a, datadog: "http://127.0.0.1:7081"}]' >/etc/agbpf/agbpf.yaml
    exits 125 agbpf doctor
    said 'a datadog export needs a "tokenFile"'
}

has_retention() { agbpf log show | grep 'removed records'; }

test_segments_rotate_are_packed_and_expire_on_the_record() {
    configure '{log: {segmentSize: 16K, heartbeat: 1s}, retention: {maxSize: 16K, minAge: off}}'
    cp log/log.pub first.pub
    for _ in 1 2 3 4; do refuse 120; done
    eventually has_retention
    compgen -G 'log/*.jsonl.gz' >/dev/null || compgen -G 'log/checkpoints/*.jsonl.gz'
    eventually sh -c 'agbpf log head | grep -q idle'
    agbpf log head >kept
    stop_daemon
    exits 0 agbpf log verify --key first.pub --head kept
    said 'Retention removed records 1 to'
    agbpf log head | grep -q '"reason":"shutdown"'
}

# attach_as NAME [SPEC]: an agent whose writes are refused.
attach_as() {
    policy "defaults: {read: allow, exec: allow}, ${2-}"
    mkdir -p "/sys/fs/cgroup/$1"
    agbpf attach --cgroup "/$1" --name "$1" --policy p.yaml
}

# flood AGENT COUNT: so many refusals, which do not fold.
flood() { within "$1" sh -c 'i=0; while [ $((i += 1)) -le $0 ]; do true >"/etc/$i"; done 2>&-; :' "$2"; }

reconfigure() { echo "$1" >/etc/agbpf/agbpf.yaml && kill -HUP "$(daemon_pid)"; }

# Its default bound is 512 KiB.
use_small_disk() {
    trap 'detach_all; umount -l log' EXIT
    mkdir log && mount -t tmpfs -o size=2M tmpfs log
}

test_by_default_a_flood_neither_fills_the_disk_nor_pushes_out_the_records_of_others() {
    use_small_disk
    configure 'log: {compress: false}'
    attach_as calm && attach_as loud
    flood calm 1
    flood loud 5000
    eventually has_problem 'loud reached its share'
    configure 'log: {compress: false}'
    flood loud 500
    flood calm 2
    within loud /bin/true afterwards
    detach_all
    [ "$(du -sk log | cut -f1)" -le 512 ]
    exits 0 agbpf log verify --key log/log.pub
    [ "$(decisions calm deny | grep -c '^write /etc/')" = 3 ]
    exits 0 agbpf log show --json --agent loud
    holds 'map(select(.verdict == "deny" or .reason == "over-share") | .count // 1) | add == 5500'
    holds 'any(.share == "refusals") and any(.target == "/usr/bin/true afterwards")'
    # The restart renewed nothing.
    holds 'map(select(.verdict == "deny")) | length > 20 and length < 120'
}

is_frozen() { grep -qx "frozen $2" "/sys/fs/cgroup/$1/cgroup.events"; }

test_a_lossless_agent_waits_for_room_in_the_log() {
    trap detach_all EXIT
    configure '{log: {compress: false}, retention: {maxSize: 512K}}'
    attach_as careful 'logging: {lossless: true}'
    flood careful 150 & # it may be paused before its end
    eventually is_frozen careful 1
    has_problem 'it was paused'
    reconfigure 'retention: {maxSize: off}'
    eventually is_frozen careful 0
    wait $!
    flood careful 1
    agbpf detach careful
    exits 0 agbpf log show --json --agent careful
    holds 'map(select(.verdict == "deny")) | length == 151'
    holds 'all(.type != "gap") and any(.event == "paused") and any(.event == "resumed")'
}

test_with_no_room_in_the_log_nobody_is_asked_and_no_member_starts_an_agent() {
    trap detach_all EXIT
    getent group agbpf || groupadd -g 2001 agbpf
    configure ''
    attach_as curious 'rules: [{name: asks, action: ask, read: /etc/passwd}]'
    exits 0 as 2101 2001 agbpf run --policy p.yaml -- /bin/ls /
    reconfigure 'retention: {maxSize: 4K}'
    exits 125 as 2101 2001 agbpf run --policy p.yaml -- /bin/ls /
    said "used up that user's share"
    exits 1 within curious timeout 60 cat /etc/passwd
    eventually sh -c 'agbpf log show | grep -q "lost 1, over-share for requests"'
}

has_removed_after() { agbpf log show --json | jq -se "any(.removed.from > $1)" >/dev/null; }

test_the_default_bound_deletes_nothing_that_an_earlier_release_stored() {
    local release=$REPOSITORY/selftests/fixtures/0.1.0 size
    use_small_disk
    cp -r "$release"/{log,state} .
    configure '{log: {segmentSize: 64K, compress: false}, retention: {minAge: off}}'
    attach_as busy
    # A little at a time, or the record of the first removal could itself be removed.
    until has_removed_after 63; do flood busy 200; done
    exits 0 agbpf log verify --key "$release/log/log.pub" --head "$release/head"
    agbpf log show --json --dir "$release/log" >stored
    size=$(wc -c <stored)
    agbpf log show --json --dir log/earlier >kept
    cmp -n "$size" stored kept
    exits 0 agbpf log verify --dir log/earlier --key "$release/log/log.pub" --head "$release/head"
    exits 0 agbpf log show
    said 'removed records 1 to 20, kept in earlier'
    [ "$(find log/earlier -type f | wc -l)" = 4 ]
}

is_well() { agbpf status --json | jq -e '.problem == null' >/dev/null; }

# check_bad_disk BREAK MEND: the log is on a file system of its own.
check_bad_disk() {
    configure ''
    agbpf run --name waiter --workspace work -- git push >pushed 2>&1 &
    eventually is_waiting
    eval "$1"
    refuse 100
    eventually has_problem 'the log cannot be written'
    exits 125 agbpf approve "$id"
    exits 1 agbpf run --workspace work -- cat work/.env
    eval "$2"
    eventually is_well
    agbpf deny "$id"
    wait $! || [ $? = 126 ]
    stop_daemon
    umount log && mount "${@:3}" log
    exits 0 agbpf log verify --key log/log.pub
    [ "$(agbpf log show --json --op write --verdict deny | jq -s 'map(.count // 1) | add')" = 101 ]
}

test_R5_a_full_disk_loses_nothing_and_approves_nothing() {
    trap 'umount -l log' EXIT
    mkdir log && truncate -s 8M disk && mkfs.ext4 -q -m 0 disk && mount disk log
    # Later kernels refuse a large write whole, and so leave room for a small one.
    check_bad_disk 'cat /dev/zero >log/filler 2>&- || :; sync; dd if=/dev/zero bs=1k >>log/filler 2>&- || :; sync' 'rm log/filler' disk
}

# Writes to the disk's own file are refused whole, so it is the sync that fails.
test_R5_so_does_a_disk_that_fails_its_writes() {
    trap 'chattr -i disk; umount -l log' EXIT
    mkdir log && truncate -s 64M disk
    mkfs.ext4 -q -O ^has_journal -b 4096 disk && mount -o errors=continue disk log
    check_bad_disk 'sync; chattr +i disk' 'chattr -i disk' disk
}

# The disk's own file has holes that cannot be filled. The loop driver of 6.12 reports a request that
# was written in part as done, so each is kept to one block.
test_R5_and_one_that_fails_only_some_blocks() {
    trap 'umount -l log under' EXIT
    mkdir log under && mount -t tmpfs -o size=6M tmpfs under && truncate -s 64M under/disk
    mkfs.ext4 -q -O ^has_journal -b 4096 under/disk && mount -o errors=continue under/disk log
    echo 4 >"/sys/block/$(basename "$(findmnt -no SOURCE log)")/queue/max_sectors_kb"
    check_bad_disk 'sync; cat /dev/zero >under/filler 2>&- || :' 'rm under/filler' under/disk
}

test_the_state_of_every_release_is_taken_up() {
    for release in "$REPOSITORY"/selftests/fixtures/*; do
        stop_daemon
        rm -rf log state && cp -r "$release"/{log,state} .
        configure ''
        mkdir -p /sys/fs/cgroup/coder
        exits 1 within coder cat work/.env
        [ "$(decisions coder deny | tail -n 1)" = "read $PWD/work/.env secrets" ]
        exits 0 agbpf log verify --key "$release/log/log.pub" --head "$release/head"
        agbpf detach coder
    done
}
