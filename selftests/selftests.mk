# Tests, lint and benchmarks. ONLY='PATTERN…' picks tests by name.

TEST_FLAGS := $(USER_FLAGS) -Iselftests
SANITIZE := -O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -fno-omit-frame-pointer
LIBRARY_OBJECTS := $(filter-out build/user/cli/main.o,$(USER_OBJECTS))

SHARED_TEST_SOURCES := $(wildcard selftests/*.c)
SANITIZED_OBJECTS := $(LIBRARY_OBJECTS:build/%=build/sanitized/%)
UNIT_SOURCES := $(wildcard selftests/unit/*.c) $(SHARED_TEST_SOURCES)
KERNEL_TEST_SOURCES := $(filter-out %/probe.c,$(wildcard selftests/kernel/*.c)) $(SHARED_TEST_SOURCES)
BENCH_SOURCES := $(filter-out %/tool.c,$(wildcard selftests/bench/*.c))
GUEST_PROGRAMS := build/agbpf $(addprefix build/selftests/bin/,kernel probe probe-static visit-musl)
FUZZERS := $(patsubst selftests/fuzz/%.c,build/selftests/fuzz/%,$(wildcard selftests/fuzz/*.c))

.PHONY: test stress test-agents test-kubernetes fuzz bench bench-native lint format test-programs built-clone

build/sanitized/%.o: %.c | check-packages
	@mkdir -p $(@D); echo "  SAN   $<"
	$(Q)$(CLANG) $(TEST_FLAGS) $(SANITIZE) -MMD -MP -c $< -o $@

build/sanitized/user/policy/builtin.o: $(wildcard policies/*)
build/sanitized/user/audit/report.o: user/audit/report.css
build/sanitized/user/kernel/load.o: build/agbpf.skel.h

build/sanitized/agbpf.a: $(SANITIZED_OBJECTS)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

build/selftests/%.o: selftests/%.c | check-packages
	@mkdir -p $(@D); echo "  CC    $<"
	$(Q)$(CC) $(TEST_FLAGS) -O2 -g -Wall -MMD -MP -c $< -o $@

build/selftests/bin:
	@mkdir -p $@

build/selftests/bin/unit: $(UNIT_SOURCES:%.c=build/sanitized/%.o) build/sanitized/agbpf.a | build/selftests/bin
	$(Q)$(CLANG) $(SANITIZE) $^ $(USER_LIBS) -lcmocka -o $@

build/selftests/bin/kernel: $(KERNEL_TEST_SOURCES:%.c=build/%.o) $(LIBRARY_OBJECTS) | build/selftests/bin
	$(Q)$(CC) $^ $(USER_LIBS) -lcmocka -pthread -Wl,-z,now -o $@

build/selftests/bin/bench: $(BENCH_SOURCES:%.c=build/%.o) $(LIBRARY_OBJECTS) | build/selftests/bin
	$(Q)$(CC) $^ $(USER_LIBS) -Wl,-z,now -o $@

build/selftests/bin/probe: build/selftests/kernel/probe.o | build/selftests/bin
	$(Q)$(CC) -s $^ -o $@

build/selftests/bin/tool: build/selftests/bench/tool.o | build/selftests/bin
	$(Q)$(CC) -s $^ -o $@

build/selftests/bin/probe-static: build/selftests/kernel/probe.o | build/selftests/bin
	$(Q)$(CC) -s -static $^ -o $@

build/selftests/bin/visit-musl: selftests/e2e/visit.c | build/selftests/bin
	$(Q)musl-gcc -O2 -s -static $< -o $@

$(FUZZERS): build/selftests/fuzz/%: build/sanitized/selftests/fuzz/%.o build/sanitized/selftests/messages.o build/sanitized/agbpf.a
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(SANITIZE) -fsanitize=fuzzer $^ $(USER_LIBS) -lssl -lresolv -o $@

test-programs: $(GUEST_PROGRAMS) build/selftests/bin/unit $(FUZZERS)

# What is committed, built as the README says. The guest installs it, being too slow to build it.
built-clone:
	$(Q)git init -q build/clone && cd build/clone && git fetch -q --depth 1 ../.. HEAD && git reset -q --hard FETCH_HEAD
	$(Q)$(MAKE) -C build/clone >/dev/null

fuzz:
	$(Q)tools/deps install build test
	$(Q)$(MAKE) $(FUZZERS)
	$(Q)selftests/fuzz/run $(or $(SECONDS_EACH),60) $(ONLY)

# Public schemas and suites: mcp, cyclonedx and json-schema-suite. Their tests are skipped without.
TESTDATA ?= ../shared/testdata
test: export TESTDATA := $(abspath $(TESTDATA))
test: export DEAL := $(DEAL)
test-kubernetes: export DRIVERS := $(DRIVERS)
test stress test-agents test-kubernetes: export ONLY := $(ONLY)
test stress test-agents:
	$(Q)tools/deps install build guest test $(if $(filter test-agents,$@),agents)
	$(Q)$(MAKE) test-programs
	$(Q)$(if $(filter test,$@),$(MAKE) deb && $(MAKE) check-arm64 && $(MAKE) built-clone)
	$(Q)selftests/run $@ $(KERNELS)

build/selftests/bin/pause: build/selftests/e2e/pause.o | build/selftests/bin
	$(Q)$(CC) -s -static $^ -o $@

test-kubernetes:
	$(Q)tools/deps install build guest test kubernetes
	$(Q)$(MAKE) image
	$(Q)$(MAKE) $(GUEST_PROGRAMS) build/selftests/bin/pause
	$(Q)selftests/run $@ $(lastword $(KERNELS))

bench bench-native: export ONLY := $(ONLY)
bench bench-native:
	$(Q)tools/deps install build guest bench
	$(Q)$(MAKE) build/agbpf build/selftests/bin/bench build/selftests/bin/tool
	$(Q)selftests/bench/run $@ $(KERNELS)

C_FILES := $(wildcard bpf/*.[ch] include/*/*.h vmlinux/*.h user/*/*.[ch] selftests/*.[ch] selftests/*/*.[ch])
SCRIPTS = $(shell grep -rlE '^\#!.*sh$$|^\# shellcheck shell' .ci deploy tools selftests)

format:
	$(Q)clang-format-19 -i $(C_FILES)

lint:
	$(Q)tools/deps install build lint
	$(Q)clang-format-19 --dry-run --Werror $(C_FILES)
	$(Q)shellcheck -x $(SCRIPTS)
	$(Q)/usr/bin/python3 -m flake8 --max-line-length 120 selftests
	$(Q)$(MAKE) --keep-going $(patsubst %,tidy/%,$(filter %.c,$(C_FILES)))

tidy/bpf/%.c:
	$(Q)clang-tidy-19 --quiet bpf/$*.c -- $(BPF_FLAGS) -fno-caret-diagnostics

tidy/%.c: build/agbpf.skel.h
	$(Q)clang-tidy-19 --quiet $*.c -- $(TEST_FLAGS) -fno-caret-diagnostics
