# shellcheck shell=bash
# On an arm64 kernel from before 6.4, which verifies the programs and cannot attach them.

. selftests/e2e/library.sh

test_a_kernel_that_is_too_old_is_named_and_nothing_runs() {
    exits 125 agbpf doctor
    said "Linux $(uname -r) cannot attach BPF programs to security hooks; agbpf needs Linux 6.4 or later on arm64"
    exits 125 agbpf run -- touch marker
    said 'Linux 6.4 or later'
    [ ! -e marker ]
    [ ! -e /sys/fs/bpf/agbpf ]
}
