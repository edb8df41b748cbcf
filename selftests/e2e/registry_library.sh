# shellcheck shell=bash
# Debian's docker-registry on loopback, and policies to put in it.

. selftests/e2e/library.sh

free_port() { /usr/bin/python3 -BS "$REPOSITORY/selftests/e2e/ports.py"; }

# start_registry [MORE-HTTP-SETTINGS [MORE-SETTINGS]]: sets $port, $host and $registry_pid.
start_registry() {
    port=$(free_port)
    host=127.0.0.1:$port
    echo "{version: 0.1, storage: {filesystem: {rootdirectory: $PWD/registry}}, http: {addr: '$host' ${1:-}} ${2:-}}" >registry.yml
    docker-registry serve registry.yml >registry.out 2>&1 &
    export registry_pid=$!
    trap 'jobs -p | xargs -r kill' EXIT
    eventually is_listening "$port"
}

# revision NUMBER [SPEC]: writes p.yaml.
revision() {
    printf '%s\n' 'apiVersion: agbpf.dev/v1' 'kind: ToolPolicy' "metadata: {name: team, revision: $1}" \
        "spec: {${2:-defaults: {read: allow\}, rules: [{name: r$1, action: deny, read: /secret\}]}}" >p.yaml
}

# trust SPEC: writes the host's ArtifactPolicy.
trust() {
    mkdir -p "${AGBPF_CONFIG_DIR:-/etc/agbpf}"
    echo "{apiVersion: agbpf.dev/v1, kind: ArtifactPolicy, spec: {$1}}" >"${AGBPF_CONFIG_DIR:-/etc/agbpf}/trust.yaml"
}

make_key() {
    openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out "$1.key"
    openssl pkey -in "$1.key" -pubout -out "$1.pub"
}

stored_blob() { echo "registry/docker/registry/v2/blobs/sha256/${1:0:2}/$1/data"; }

begin() {
    export HOME=$PWD COSIGN_PASSWORD=made-up AGBPF_CONFIG_DIR=$PWD/etc AGBPF_STATE_DIR=$PWD/state AGBPF_RUN_DIR=/nonexistent
    unset XDG_STATE_HOME DOCKER_CONFIG SUDO_UID
    revision 1
}

login() { mkdir -p .docker && echo "{\"auths\": {\"$1\": {\"auth\": \"$(printf %s "$2" | base64)\"}}}" >.docker/config.json; }

make_certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$1" -out "$1.pem" -keyout "$1.key" \
        -addext subjectAltName=IP:127.0.0.1
}
