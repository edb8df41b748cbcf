# shellcheck shell=bash
# On a kernel that was booted without the BPF security module.

. selftests/e2e/library.sh

test_without_bpf_among_the_lsms_nothing_runs() {
    exits 125 agbpf run -- touch marker
    said 'lsm='
    [ ! -e marker ]
    mkdir /sys/fs/cgroup/agent
    exits 125 agbpf attach --cgroup /agent
    said 'lsm='
    exits 125 agbpf doctor --json
    holds '.[0].checks | map(select(.ok | not) | .name) == ["bpf-lsm"]'
}

test_doctor_warns_of_a_missing_gateway_or_landlock() {
    exits 125 agbpf doctor
    said 'ok      gateway'
    grep -qw landlock /sys/kernel/security/lsm && expected='ok      landlock' || expected='warning landlock: it is not available'
    said "$expected"
    cp "$(command -v agbpf)" .
    exits 125 ./agbpf doctor --json
    holds '.[0].checks | any(.name == "gateway" and .ok and (.warning | contains("agbpf-gateway")))'
}

test_without_privilege_nothing_runs() {
    chmod 777 .
    exits 125 as 2101 2101 agbpf run -- touch marker
    said sudo
    exits 125 setpriv --bounding-set -sys_admin agbpf run -- touch marker
    said CAP_SYS_ADMIN
    [ ! -e marker ]
}

test_without_btf_the_remedy_is_named() {
    exits 125 unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf && agbpf doctor'
    said CONFIG_DEBUG_INFO_BTF
}

test_each_distribution_is_told_its_own_way_to_add_bpf() {
    local list
    list=$(agbpf doctor >/dev/null || cat /sys/kernel/security/lsm),bpf
    while IFS='|' read -r system remedy; do
        printf '%b\n' "NAME=debian ubuntu\n$system" >os-release
        exits 125 unshare -m sh -c 'mount --bind os-release /etc/os-release && agbpf doctor'
        said "$remedy"
    done <<END
ID=debian|GRUB_CMDLINE_LINUX="\$GRUB_CMDLINE_LINUX lsm=$list"' | sudo tee /etc/default/grub.d/
ID=linuxmint\nID_LIKE="ubuntu debian"|sudo update-grub
ID=fedora|sudo grubby --update-kernel=ALL --args=lsm=$list &&
ID="rocky"\nID_LIKE="rhel centos fedora"|grubby
ID=arch|add lsm=$list to GRUB_CMDLINE_LINUX in /etc/default/grub
ID=archer|add lsm=$list to the kernel command line
END
}
