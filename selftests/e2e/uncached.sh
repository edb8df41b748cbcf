# shellcheck shell=bash
# A workspace on 9p with no cache. The guest needs --share.

. selftests/e2e/library.sh

after_each() { detach_all; }

a_call_waits_for_its_answer() {
    cd "$(mktemp -dp /mnt/share)" && mkdir folder && echo said >folder/file
    policy 'defaults: {read: allow, write: allow, exec: allow}, rules: [{name: look, action: ask, read: ./folder/file}]'
    agbpf run --policy p.yaml -- cat folder/file >/run/uncached.out 2>&1 &
    eventually is_waiting
    agbpf approve "$id"
    wait $!
    grep -qx said /run/uncached.out
}

restarts_are_guarded() { compgen -G '/sys/fs/bpf/agbpf/programs-*/link_on_call_end' >/dev/null; }

test_a_call_on_an_uncached_file_waits_for_its_answer() {
    a_call_waits_for_its_answer
}

test_and_so_it_does_on_a_mount_that_is_newer_than_the_programs() {
    local options
    options=$(findmnt -no OPTIONS /mnt/share)
    agbpf unload
    umount /mnt/share
    agbpf run -- true
    exits 1 restarts_are_guarded
    mount -t 9p -o "$options" share /mnt/share
    a_call_waits_for_its_answer
}
