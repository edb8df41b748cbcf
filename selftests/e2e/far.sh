# shellcheck shell=bash
# A second network namespace, which has all of 198.51.100.0/24 and 2001:db8:1::/48.

make_network() {
    [ ! -e /run/netns/far ] || { ip netns pids far | xargs -r kill && return; }
    ip netns add far
    ip link add near type veth peer name far netns far
    ip -batch - <<<'address add 192.0.2.1/24 dev near
        address add 2001:db8::1/64 dev near nodad
        link set near up
        route add default via 192.0.2.53
        route add 2001:db8:1::/48 via 2001:db8::53'
    ip -n far -batch - <<<'address add 192.0.2.53/24 dev far
        address add 2001:db8::53/64 dev far nodad
        address add 169.254.7.7 dev far
        link set far up
        link set lo up
        route add local 198.51.100.0/24 dev lo
        route add local 2001:db8:1::/48 dev lo'
}
