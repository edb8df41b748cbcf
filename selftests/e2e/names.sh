# shellcheck shell=bash
# Host names with real clients. dnsmasq and a TLS server are in a second network namespace.
# shellcheck disable=SC2016 # the inner shells expand these

. selftests/e2e/library.sh
. selftests/e2e/far.sh

far=/run/far
export CURL_CA_BUNDLE=$far/site.pem GIT_SSL_CAINFO=$far/site.pem SSL_CERT_FILE=$far/site.pem \
    NODE_EXTRA_CA_CERTS=$far/site.pem

make_site() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site -out site.pem \
        -keyout site.key -addext 'subjectAltName=DNS:*.example.com,DNS:refused.example.net'
    mkdir -p www/repository/info
    echo served >www/page
    printf '%040d\trefs/heads/served\n' 1 >www/repository/info/refs
    echo 'ref: refs/heads/served' >www/repository/HEAD
    seq -f '198.51.100.%g many.example.com' 100 250 >many
    cat >dnsmasq.conf <<END
no-resolv
no-hosts
addn-hosts=$far/many
log-queries
log-facility=$far/queries.log
local=/local/com/net/
host-record=api.example.com,refused.example.net,198.51.100.1
host-record=edge.example.net,198.51.100.2
cname=alias.example.com,edge.example.net
host-record=loopback.example.com,127.0.0.1
host-record=link.example.com,169.254.7.7
host-record=db.ns.svc.cluster.local,198.51.100.3
server=/moving.example.com/127.0.0.1#5353
END
}

before_all() {
    mkdir $far && cd $far && make_network && make_site || return
    ip netns exec far python3 "$REPOSITORY/selftests/e2e/site.py" >site.out 2>&1 &
    ip netns exec far dnsmasq --conf-file=$far/dnsmasq.conf --user=root
    after_each
    agbpf run --workspace /tmp -- true
    eventually curl -s https://api.example.com/page && after_each
}

after_each() {
    echo 'nameserver 192.0.2.53' >/etc/resolv.conf
    : >$far/queries.log
    : >$far/hellos.log
}

# confined COMMAND...: *.example.com is allowed, and nothing else.
confined() {
    policy "extends: builtin:base, defaults: {read: allow, exec: allow}, rules: [{name: site, action: allow,
        connect: ['*.example.com:443', '*.example.com:7', 'db.ns.svc.cluster.local:7']}]"
    agbpf run --policy p.yaml --name "${PWD##*/}" -- "$@"
}

refusals() { decisions "${PWD##*/}" deny | sort -u; }
resolver_never_saw() { ! grep -F "$1" $far/queries.log || false; }

test_curl_and_git() {
    exits 0 confined curl -sS https://api.example.com/page https://alias.example.com/page
    [ "$output" = $'served\nserved' ]
    exits 0 confined curl -sS --tls-max 1.2 -H 'Connection: close' https://api.example.com/page https://api.example.com/page
    exits 0 confined git ls-remote https://api.example.com/repository
    said refs/heads/served
    [ -z "$(refusals)" ]
    exits 6 confined curl -sS https://refused.example.net/page
    exits 0 agbpf why
    said '(connect refused.example.net:443)'
    exits 128 confined git ls-remote https://refused.example.net/repository
    [ "$(refusals)" = 'resolve refused.example.net default' ]
    grep -qF api.example.com $far/queries.log
    resolver_never_saw refused
}

test_python_node_musl_and_dig() {
    local python='import sys, urllib.request
for host in sys.argv[1:]:
    try: print(urllib.request.urlopen(f"https://{host}/page").read())
    except OSError as error: print(error)'
    local node='for (const host of process.argv.slice(1)) {
        https.get(`https://${host}/page`, page => page.pipe(process.stdout)).on("error", e => console.log(e.code))
        dns.resolve4(host, (e, addresses) => console.log("c-ares", e?.code ?? addresses[0]))
    }'
    exits 0 confined python3 -c "$python" api.example.com refused.example.net
    said served
    said 'Temporary failure in name resolution'
    exits 0 confined node -e "$node" api.example.com refused.example.net
    said served
    said EAI_AGAIN
    said 'c-ares 198.51.100.1'
    said 'c-ares ECONNREFUSED'
    exits 0 confined visit-musl api.example.com 7
    exits 1 confined visit-musl refused.example.net 7
    exits 0 confined dig +short api.example.com +tcp alias.example.com
    said 198.51.100.1
    said 198.51.100.2
    resolver_never_saw refused
}

test_a_name_works_1000_times_with_a_new_address_each_time() {
    exits 0 confined visit-musl moving.example.com 7 1000
    [ "$(sort -u <<<"$output" | grep -c ^2001:db8:1::)" = 1000 ]
    [ -z "$(refusals)" ]
}

test_a_truncated_answer_is_asked_for_again_over_tcp() {
    exits 0 confined bash -c 'getent ahostsv4 many.example.com | grep -c STREAM
        for n in 100 175 250; do cat </dev/tcp/198.51.100.$n/7 || exit; done'
    said 151
}

test_a_refused_name_on_an_allowed_address_is_not_reached_over_tls() {
    local reach='curl -sS https://api.example.com/page &&
        curl -sS --max-time 30 --resolve refused.example.net:443:198.51.100.1 https://refused.example.net/page'
    exits 35 confined sh -c "$reach"
    [ "$(refusals)" = 'connect refused.example.net:443 default' ]
    [ "$(sort -u $far/hellos.log)" = api.example.com ]
    exits 0 sh -c "$reach"
    grep -qx refused.example.net $far/hellos.log
}

test_a_name_that_answers_with_a_local_address_grants_nothing() {
    exits 0 visit-musl link.example.com 7
    exits 1 confined visit-musl link.example.com 7
    exits 1 confined visit-musl loopback.example.com 7
    [ "$(refusals)" = $'connect 127.0.0.1:7 default\nconnect 169.254.7.7:7 default' ]
}

test_a_pods_resolv_conf_resolves() {
    printf '%s\n' 'search ns.svc.cluster.local svc.cluster.local cluster.local' 'nameserver 192.0.2.53' \
        'options ndots:5 edns0 trust-ad' >/etc/resolv.conf
    exits 0 confined sh -ec 'curl -sS https://api.example.com/page
        for name in api.example.com db db.ns; do visit-musl $name 7; getent ahosts $name; done'
    grep -qF api.example.com.svc.cluster.local $far/queries.log
    [ -z "$(refusals)" ]
    exits 6 confined curl -sS https://refused.example.net/page
    resolver_never_saw refused
}

# As Docker's embedded resolver is reached.
test_a_resolver_behind_nat() {
    nft 'table ip docker { chain out { type nat hook output priority -100;
        ip daddr 127.0.0.11 udp dport 53 dnat to 127.0.0.11:40053; }; }'
    dnsmasq --conf-file= --no-resolv --server=192.0.2.53 --port=40053 --listen-address=127.0.0.11 \
        --bind-interfaces --user=root --pid-file="$PWD/pid"
    echo 'nameserver 127.0.0.11' >/etc/resolv.conf
    exits 0 confined curl -sS https://api.example.com/page
    exits 6 confined curl -sS https://refused.example.net/page
    resolver_never_saw refused
    kill "$(<pid)"
    nft delete table ip docker
}

test_a_new_name_asks_once() {
    CURL_CA_BUNDLE='' agbpf run --name asker -- curl -ksS -H 'Connection: close' \
        https://api.example.com/page https://api.example.com/page >pages &
    eventually is_waiting
    exits 0 agbpf approvals
    said 'resolve api.example.com'
    resolver_never_saw api.example.com
    agbpf approve "$id"
    wait $!
    [ "$(<pages)" = $'served\nserved' ]
    [ "$(decisions asker ask)" = 'resolve api.example.com default' ]
}

test_N10_a_client_can_fall_back_from_mptcp() {
    exits 0 agbpf run -- /usr/bin/python3 -IBc 'import socket
try: socket.socket(socket.AF_INET, socket.SOCK_STREAM, 262)
except OSError as error: print(error.strerror, socket.socket().proto)'
    said 'Protocol not supported 0'
}
