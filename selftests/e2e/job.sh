# shellcheck shell=bash
# The main job, which runs on every kernel. It comes first in its boot.

. selftests/e2e/library.sh

after_each() { detach_all; }

test_run_starts_a_daemon_and_mounts_what_is_missing() {
    exits 1 agbpf status --json
    holds '.[0].enforcing == false'
    exits 0 agbpf run -- true
    said 'started a daemon'
    exits 0 agbpf status --json
    holds '.[0] | .enforcing and .daemon.pid > 1 and .agents == []'
    exits 0 agbpf doctor
    exits 125 agbpf daemon
    said 'another agbpf daemon'
}

has_rested() { awk '/ r-[-x]p .* \// { counts = 1; next } /^[0-9a-f]+-/ { counts = 0 } counts && /^Rss:/ { kib += $2 } END { exit kib > 4096 }' "/proc/$1/smaps"; }

test_an_idle_daemon_gives_its_clean_pages_back() {
    agbpf run -- true
    eventually has_rested "$(daemon_pid)"
    exits 0 agbpf run -- true
}

test_the_image_alone_holds_all_that_the_program_needs() {
    exits 0 chroot "$REPOSITORY/build/image" /usr/bin/agbpf --version
}

# What `make run` does once it has built.
test_the_demonstration() {
    exits 0 "$REPOSITORY/tools/run"
    said '(rule secrets)'
    said '(rule no-local-services)'
    said 'waiting for approval'
    said 'Say hello'
    said 'ok: '
}
