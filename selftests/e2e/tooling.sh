# shellcheck shell=bash
# The scripts that set up and judge the other tests.

. selftests/e2e/library.sh

test_the_linter_finds_checks_that_cannot_fail() {
    local line
    for line in '    NOT false' "    sh -ec 'cd /; NOT false; true'" "    sh -ec 'NOT false" '    [ -e a ] && [ -e b ]' "    said 'a' && said b"; do
        echo "${line/NOT/!}" >script
        exits 1 "$REPOSITORY/selftests/lint-assertions" script
        said script:1
    done
    printf '%s\n' '    ! false || false' '    [ ! -e a ]' '    if ! false; then' 'is_gone() { ! test -e a; }' \
        "    exits 0 sh -c 'a && b'" >script
    exits 0 "$REPOSITORY/selftests/lint-assertions" script
}

# run_with LINE...: a plan of one job, which prints these.
run_with() {
    mkdir -p selftests && cp "$REPOSITORY/selftests/run" selftests/
    echo 'may_skip for a reason' >selftests/skips
    printf '%s\n' "$@" >printed
    echo 'plan_test() { start only cat printed; }' >selftests/plan
    ONLY='' selftests/run test
}

test_a_skip_is_no_pass_and_fails_unless_it_is_expected_by_name() {
    CI='' exits 0 run_with 1..3 'ok 1 - a' 'ok 2 - may_skip # SKIP why' 'not ok 3 # SKIP may_skip'
    said '1 passed, 0 failed, 2 skipped'
    CI='' exits 1 run_with 1..3 'ok 1 - a' 'ok 2 - other # SKIP may_skip' 'not ok 3 # SKIP another'
    said '1 passed, 2 failed'
    CI=true exits 1 run_with 1..2 'ok 1 - a' 'ok 2 - may_skip # SKIP why'
    said '1 passed, 1 failed'
    exits 1 run_with 1..2 'ok 1 - a'
    said 'short of its plan'
    exits 1 run_with 1..0
}

test_other_distributions_are_told_their_own_packages() {
    local system command
    mkdir bin && ln -s /bin/false bin/pkg-config
    while IFS='|' read -r system command; do
        printf '%b\n' "$system" >os-release
        OS_RELEASE=os-release PATH=$PWD/bin:$PATH exits 1 "$REPOSITORY/tools/deps" install build demo
        said "$command"
        OS_RELEASE=os-release exits 0 "$REPOSITORY/tools/deps" install build demo
    done <<'END'
ID=ubuntu\nID_LIKE=debian|linux-tools-common
ID=rocky\nID_LIKE="rhel fedora"|sudo dnf install gcc
ID=arch|sudo pacman -S --needed gcc
ID=gentoo|the equivalents of Debian's bpftool
END
}
