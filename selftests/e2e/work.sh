# shellcheck shell=bash
# shellcheck disable=SC2154 # is_waiting sets id
# The shell work that coding agents were seen to do. Each step is a line that succeeds in a
# workspace which make_project has made, and they run in order.
# shellcheck disable=SC2016,SC2034 # another shell runs them, for whoever sources this

steps=(
    'ls -la && grep -rn greet src'
    'sed -i s/hello/goodbye/ src/greet.c'
    "cat >notes.txt <<'END'"$'\n'"$(printf 'a line of a long here-document %05d\n' {1..1900})"$'\nEND'
    'make -j2 && ./build/app | grep goodbye'
    './tools/job.py'
    './tools/serve.py'
    'npm test'
    'script -qec "test -t 0 && stty size" /dev/null </dev/null'
    'git add -A && git commit -qm "with the hook" && test -e build/hook-ran'
    'echo more >>notes.txt && git commit -qam "without the hook" --no-verify'
    'rm -r build'
    'git push -q origin main'
)

# In the current folder: home/, with dummy credentials; and project/, with the remote that it pushes to.
make_project() {
    mkdir -p home/.ssh project/{src,tools} temporary
    echo 'dummy key' >home/.ssh/id_ed25519
    touch home/.{bashrc,profile,npmrc,netrc}
    printf '[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n' >home/.gitconfig
    export HOME=$PWD/home TMPDIR=$PWD/temporary NPM_CONFIG_UPDATE_NOTIFIER=false
    # The remote is where an agent may write, since a push to a folder is the agent's own writing.
    cd project || return
    git init -q --bare remote.git
    cp "$REPOSITORY"/selftests/e2e/project/{job,serve}.py tools/
    echo 'const char *greet(void) { return "hello"; }' >src/greet.c
    echo 'int puts(const char *); const char *greet(void); int main(void) { return puts(greet()) < 0; }' >src/main.c
    printf 'build/app: build/main.o build/greet.o\n\tcc $^ -o $@\nbuild/%%.o: src/%%.c\n\tmkdir -p build && cc -c $< -o $@\n' >Makefile
    echo '{"name": "project", "scripts": {"test": "node tools/test.js"}}' >package.json
    echo 'require("assert").ok(require("fs").existsSync("Makefile"))' >tools/test.js
    printf '%s\n' build remote.git >.gitignore
    git init -q && git remote add origin "$PWD/remote.git" && git add -A && git commit -qm first
    printf '#!/bin/sh\ntouch build/hook-ran\n' >.git/hooks/pre-commit && chmod +x .git/hooks/pre-commit
}

# Approves whatever waits, until the process ends. The log says what that was.
approve_until_gone() {
    until has_exited "$1"; do
        if is_waiting; then agbpf approve "$id"; else sleep 1; fi
    done
    wait "$1"
}
