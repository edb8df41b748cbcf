# shellcheck shell=bash
# A Kubernetes cluster of one node in the guest: etcd, the control plane, the kubelet, containerd and runc.

CLUSTER=/run/cluster ADDRESS=10.99.0.1
# There is no kube-proxy, so the API server listens at the address and port of its Service.
SERVICE=10.96.0.1
export PATH=$PATH:$CLUSTER_TOOLS KUBECONFIG=$CLUSTER/kubeconfig

# api PATH [CURL-ARGUMENT]...: kubectl takes many seconds to start under emulation.
api() { curl -sS --fail-with-body --cacert $CLUSTER/crt --cert $CLUSTER/crt --key $CLUSTER/key "https://127.0.0.1$1" "${@:2}"; }
# create PATH YAML
create() { api "$1" -H 'Content-Type: application/yaml' --data-binary "$2" >/dev/null; }

patiently() {
    local deadline=$((SECONDS + 900))
    until "$@" >/dev/null 2>&1; do
        [ $SECONDS -lt $deadline ] || { echo "never came true: $*" >&2 && return 1; }
        ! grep -sE '"command failed"|^F[0-9]{4} ' $CLUSTER/kube*.log >&2 || return 1
        sleep 10
    done
}

# The servers are told to do less, since under emulation their idling can take the whole CPU.
serve() { GOGC=300 setsid "$@" >"$CLUSTER/$1.log" 2>&1 </dev/null & echo $! >"$CLUSTER/$1.pid"; }

configure_cluster() {
    # One key is the authority, every server and the administrator.
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out crt \
        -subj /O=system:masters/CN=admin -addext "subjectAltName=IP:127.0.0.1,IP:$ADDRESS,IP:$SERVICE"
    cat >kubeconfig <<END
current-context: test
contexts: [{name: test, context: {cluster: test, user: admin}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1", certificate-authority: $PWD/crt}}]
users: [{name: admin, user: {client-certificate: $PWD/crt, client-key: $PWD/key}}]
END
    mkdir networks
    jq -n '{cniVersion: "1.0.0", name: "pods", plugins: [{type: "bridge", bridge: "pods0", isGateway: true,
        ipam: {type: "host-local", subnet: "10.88.0.0/24", routes: [{dst: "0.0.0.0/0"}]}}]}' >networks/pods.conflist
    cat >containerd.toml <<END
version = 2
root = "$PWD/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
disable_apparmor = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "$PWD/networks"}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {SystemdCgroup = $([ "$DRIVER" = systemd ] && echo true || echo false)}
END
    cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: $ADDRESS
cgroupDriver: $DRIVER
tlsCertFile: $PWD/crt
tlsPrivateKeyFile: $PWD/key
authentication: {x509: {clientCAFile: $PWD/crt}}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
makeIPTablesUtilChains: false
resolvConf: ""
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
nodeStatusUpdateFrequency: 30s
runtimeRequestTimeout: 10m
evictionHard: {memory.available: 10Mi}
END
}

import_images() {
    local applet
    mkdir -p pause busybox/{bin,work}
    cp "$REPOSITORY/build/selftests/bin/pause" pause/
    cp /run/busybox busybox/bin/ && echo made-up-key >busybox/secret && echo made-up-text >busybox/other
    ln -s secret busybox/link
    for applet in sh cat sleep id; do ln -s busybox "busybox/bin/$applet"; done
    "$REPOSITORY/tools/oci-archive" pause localhost/pause:1 pause.tar /pause
    "$REPOSITORY/tools/oci-archive" busybox localhost/busybox:1 busybox.tar
    patiently test -S /run/containerd/containerd.sock
    ctr -n k8s.io images import pause.tar && ctr -n k8s.io images import busybox.tar
    ctr -n k8s.io images import "$REPOSITORY/build/agbpf-image.tar"
}

start_api_server() {
    serve kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address $ADDRESS --secure-port 443 --authorization-mode RBAC \
        --tls-{cert-file=$CLUSTER/crt,private-key-file=$CLUSTER/key} --client-ca-file $CLUSTER/crt \
        --kubelet-{client-certificate=$CLUSTER/crt,client-key=$CLUSTER/key,preferred-address-types=InternalIP} \
        --service-account-{key-file=$CLUSTER/crt,signing-key-file=$CLUSTER/key,issuer=https://$ADDRESS} \
        --disable-admission-plugins TaintNodesByCondition --service-cluster-ip-range 10.96.0.0/24 --watch-cache=false --enable-priority-and-fairness=false \
        --feature-gates SizeBasedListCostEstimate=false --endpoint-reconciler-type none
}

# Its clients would keep it too busy to start in the time that it allows itself.
restart_api_server() {
    local clients
    mapfile -t clients < <(cat $CLUSTER/kube{let,-scheduler,-controller-manager}.pid)
    kill -STOP "${clients[@]}"
    start_api_server
    patiently api /readyz
    kill -CONT "${clients[@]}"
}

start_cluster() (
    set -e
    [ ! -d $CLUSTER ] || exit 0
    mkdir $CLUSTER && mount -t tmpfs none $CLUSTER && cd $CLUSTER
    mountpoint -q /sys/fs/bpf || mount -t bpf bpf /sys/fs/bpf
    mount --make-rshared /
    modprobe -a dummy bridge veth
    ip link add node0 up type dummy && ip address add $ADDRESS dev node0 && ip address add $SERVICE dev node0
    configure_cluster
    serve etcd --data-dir etcd --heartbeat-interval 1000 --election-timeout 5000 --{listen,advertise}-client-urls=http://127.0.0.1:2379 \
        --{listen,initial-advertise}-peer-urls=http://127.0.0.1:2380 --initial-cluster default=http://127.0.0.1:2380
    start_api_server
    serve containerd --config containerd.toml
    import_images
    patiently api /readyz
    serve kubelet --config kubelet.yaml --kubeconfig kubeconfig --root-dir "$PWD/kubelet" --node-ip $ADDRESS \
        --housekeeping-interval 60s
    serve kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
    serve kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 --root-ca-file crt \
        --controllers daemonset,job,serviceaccount,root-ca-cert-publisher,garbagecollector
    patiently api /api/v1/nodes/guest
    patiently api /api/v1/namespaces/default/serviceaccounts/default
)
