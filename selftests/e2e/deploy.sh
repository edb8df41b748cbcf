# shellcheck shell=bash
# What is shipped, as far as that needs no kernel and no cluster. kubectl is a mock with two nodes.

. selftests/e2e/library.sh

PATH=$REPOSITORY/build:$REPOSITORY/deploy:$PATH

mock_kubectl() {
    cat >kubectl <<'END'
#!/bin/bash
case "$*" in
*nodeName=two*) echo two agbpf-2 ;;
*' get pods '*) printf '%s\n' 'one agbpf-1' 'two agbpf-2' ;;
*' auth whoami '*) echo a-user ;;
*'agbpf-1 -- agbpf tail --agent=broken') exit 1 ;;
*' tail --agent=endless') echo $$ >>pids && echo 1 line && exec sleep 100 ;;
*' tail --json') echo '{"seq":1,"target":"a \\ b"}' ;;
*' approvals' | *' tail '*) printf '%s\n' '18  coder' '    advice' ;;
*) printf '[%s]' "$@" ;;
esac
END
    chmod +x kubectl && PATH=$PWD:$PATH
}

test_the_plugin_hears_every_node_and_says_which_it_cannot() {
    mock_kubectl
    exits 0 kubectl-agbpf approvals
    said 'one/18  coder'
    said 'two/18  coder'
    exits 0 kubectl-agbpf tail --json
    holds 'sort_by(.node) == [{seq: 1, target: "a \\ b", node: ("one", "two")}]'
    exits 125 kubectl-agbpf tail --agent broken
    said 'node one is not being heard'
    said two/18
    kubectl-agbpf tail --agent endless >lines &
    eventually grep -q one lines
    eventually grep -q two lines
    kill $!
    while read -r pid; do eventually has_exited "$pid"; done <pids
}

test_the_plugin_answers_on_one_node_in_the_users_name() {
    mock_kubectl
    exits 2 kubectl-agbpf approve 18
    said NODE/ID
    # shellcheck disable=SC2016 # it must stay text
    exits 0 kubectl-agbpf -n guard approve two/18 --for 10m --reason='$(id) a=b/c'
    # shellcheck disable=SC2016
    said '[guard][exec][agbpf-2][--][agbpf][approve][--reason=a-user: $(id) a=b/c][18][--for=10m]'
    exits 2 kubectl-agbpf unload
}

test_the_image_is_reproducible_and_has_all_that_the_program_loads() {
    (cd "$REPOSITORY" && image-root build/agbpf "$OLDPWD/root")
    "$REPOSITORY/tools/oci-archive" root localhost/agbpf:1 first.tar /usr/bin/agbpf
    touch root/etc/passwd
    "$REPOSITORY/tools/oci-archive" root localhost/agbpf:1 second.tar /usr/bin/agbpf
    cmp first.tar second.tar
    tar -xf first.tar
    (cd blobs/sha256 && for blob in *; do sha256sum -c <<<"$blob  $blob"; done)
    output=$(ldd root/usr/bin/agbpf root/usr/lib/*/libcurl.so.4 | grep -o '/lib[^ :]*\.so[^ :]* ')
    while read -r library; do test -f "root$library"; done <<<"$output"
    [ ! -e root/usr/bin/sh ]
}

test_the_package_and_the_image_come_for_both_architectures() {
    local architecture machine build
    for architecture in amd64:X86-64 arm64:AArch64; do
        machine=${architecture#*:} architecture=${architecture%:*} build=$REPOSITORY/build
        [ "$(dpkg-deb -f "$build"/agbpf_*_"$architecture".deb Architecture)" = "$architecture" ]
        exits 0 dpkg-deb -f "$build"/agbpf_*_"$architecture".deb Depends
        said 'libbpf1 (>='
        said 'libc6 (>='
        dpkg-deb -x "$build"/agbpf_*_"$architecture".deb "$architecture"
        [ "$architecture" = "$(dpkg --print-architecture)" ] || build+=/$architecture
        tar -xOf "$build/agbpf-image.tar" | grep -aq "\"architecture\":\"$architecture\"" || [ "${PIPESTATUS[1]}" = 0 ]
        output=$(readelf -h "$architecture/usr/bin/agbpf" "$build"/image/usr/{bin/agbpf,lib/*-gnu/*} | grep Machine | sort -u)
        [[ $output =~ ^[^$'\n']*$machine$ ]]
    done
}

test_make_install_stays_within_destdir() {
    make -s -C "$REPOSITORY" -o build/agbpf install PREFIX=/opt/guard "DESTDIR=$PWD/stage"
    [ "$(ls stage)" = opt ]
    exits 0 stage/opt/guard/bin/agbpf --version
    grep -qx 'ExecStart=/opt/guard/bin/agbpf daemon' stage/opt/guard/lib/systemd/system/agbpf.service
    grep -qx "appVersion: ${output#agbpf }" "$REPOSITORY/deploy/chart/Chart.yaml"
}
