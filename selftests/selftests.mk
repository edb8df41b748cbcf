# Tests, lint and benchmarks. ONLY='PATTERN…' picks tests by name.

TEST_FLAGS := $(USER_FLAGS) -Iselftests
SANITIZE := -O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -fno-omit-frame-pointer
NARROW_FLAGS := --target=armv7-linux-gnueabi -marm -ffreestanding -fomit-frame-pointer -fno-pic
GATEWAY_PARTS := $(filter-out $(BUILD)/user/gateway/main.o,$(GATEWAY_OBJECTS))
INSPECTOR_PARTS := $(filter-out $(BUILD)/user/inspector/main.o,$(INSPECTOR_OBJECTS))

SHARED_TEST_SOURCES := $(wildcard selftests/*.c)
SANITIZED_OBJECTS := $(patsubst $(BUILD)/%,$(BUILD)/sanitized/%,$(LIBRARY_OBJECTS) $(GATEWAY_PARTS) $(INSPECTOR_PARTS) \
	$(BUILD)/user/unpacker/reader.o)
UNIT_SOURCES := $(wildcard selftests/unit/*.c) $(SHARED_TEST_SOURCES)
KERNEL_TEST_SOURCES := $(filter-out %/probe.c %/headroom.c %/narrow.c,$(wildcard selftests/kernel/*.c)) $(SHARED_TEST_SOURCES)
BENCH_SOURCES := $(filter-out %/tool.c %.bpf.c,$(wildcard selftests/bench/*.c))
GUEST_PROGRAMS := $(PROGRAMS) $(addprefix $(BUILD)/selftests/bin/guest/,kernel headroom probe probe-static \
	$(if $(CROSS),,visit-musl) $(if $(filter arm64,$(ARCH)),narrow))
FUZZERS := $(patsubst selftests/fuzz/%.c,$(BUILD)/selftests/fuzz/%,$(wildcard selftests/fuzz/*.c))

# Each release, as VERSION:COMMIT. The upgrade test builds them from the history.
RELEASES := 0.1.0:91c525e
OTHER_ARCH := $(filter-out $(HOST_ARCH),amd64 arm64)

.PHONY: test test-all stress headroom test-agents test-kubernetes test-models test-scanners fuzz bench bench-check bench-native bench-gateway bench-detectors \
	bench-models bench-guardrails bench-vm lint format guest-programs test-programs built-clone

$(BUILD)/sanitized/%.o: %.c | check-packages
	@mkdir -p $(@D); echo "  SAN   $<"
	$(Q)$(CLANG) $(TEST_FLAGS) $(SANITIZE) -MMD -MP -c $< -o $@

$(BUILD)/sanitized/llhttp/%.o: $(LLHTTP)/%.c
	@mkdir -p $(@D); echo "  SAN   $<"
	$(Q)$(CLANG) $(LLHTTP_FLAGS) -O1 -g -fsanitize=address,fuzzer-no-link -c $< -o $@

$(BUILD)/sanitized/user/policy/lang/builtin.o: $(wildcard policies/*)
$(BUILD)/sanitized/user/scan/scanners.o: $(wildcard user/scan/install/*)
$(BUILD)/sanitized/user/scan/steps.o: user/scan/load.py
$(BUILD)/sanitized/user/cli/vm.o: user/vm/setup
$(BUILD)/sanitized/user/audit/report.o: user/audit/report.css
$(BUILD)/sanitized/user/kernel/object.o: $(BUILD)/agbpf.bpf.o

$(BUILD)/sanitized/agbpf.a: $(SANITIZED_OBJECTS)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/selftests/%.o: selftests/%.c | check-packages
	@mkdir -p $(@D); echo "  CC    $<"
	$(Q)$(CC) $(TEST_FLAGS) -O2 -g -Wall -MMD -MP -c $< -o $@

$(BUILD)/selftests/bin/guest: | check-packages
	@mkdir -p $@

$(BUILD)/selftests/bin/unit: $(UNIT_SOURCES:%.c=$(BUILD)/sanitized/%.o) $(BUILD)/sanitized/agbpf.a | $(BUILD)/selftests/bin/guest
	$(Q)$(CLANG) $(SANITIZE) $^ $(GATEWAY_LIBS) $(USER_LIBS) -lcmocka -o $@

$(BUILD)/selftests/bin/guest/kernel: $(KERNEL_TEST_SOURCES:%.c=$(BUILD)/%.o) $(LIBRARY_OBJECTS) | $(BUILD)/selftests/bin/guest
	$(Q)$(CC) $^ $(USER_LIBS) -lcmocka -pthread -Wl,-z,now -o $@

$(BUILD)/selftests/bin/guest/headroom: $(BUILD)/selftests/kernel/headroom.o $(LIBRARY_OBJECTS) | $(BUILD)/selftests/bin/guest
	$(Q)$(CC) $^ $(USER_LIBS) -o $@

$(BUILD)/selftests/bench/note.bpf.o: selftests/bench/note.bpf.c | check-packages
	@mkdir -p $(@D); echo "  BPF   $<"
	$(Q)$(CLANG) $(BPF_FLAGS) -Wall $(WERROR) -MMD -MP -c $< -o $@

$(BUILD)/selftests/bench/floor.o: $(BUILD)/selftests/bench/note.bpf.o

$(BUILD)/selftests/bin/bench: $(BENCH_SOURCES:%.c=$(BUILD)/%.o) $(LIBRARY_OBJECTS) | $(BUILD)/selftests/bin/guest
	$(Q)$(CC) $^ $(USER_LIBS) -Wl,-z,now -o $@

$(BUILD)/selftests/bin/lone-gateway: $(BUILD)/sanitized/selftests/e2e/lone.o $(BUILD)/sanitized/agbpf.a | $(BUILD)/selftests/bin/guest
	$(Q)$(CLANG) $(SANITIZE) $^ $(GATEWAY_LIBS) $(USER_LIBS) -o $@

$(BUILD)/selftests/bin/lone-gateway-fast: $(BUILD)/selftests/e2e/lone.o $(GATEWAY_PARTS) $(BUILD)/agbpf.a | $(BUILD)/selftests/bin/guest
	$(Q)$(CC) $^ $(GATEWAY_LIBS) $(USER_LIBS) -o $@

$(BUILD)/selftests/bin/tokens: $(BUILD)/sanitized/selftests/e2e/tokens.o $(BUILD)/sanitized/agbpf.a | $(BUILD)/selftests/bin/guest
	$(Q)$(CLANG) $(SANITIZE) $^ $(INSPECTOR_LIBS) $(USER_LIBS) -o $@

$(BUILD)/selftests/bin/attest: $(BUILD)/selftests/e2e/attest.o $(BUILD)/agbpf.a | $(BUILD)/selftests/bin/guest
	$(Q)$(CC) $^ $(USER_LIBS) -o $@

$(BUILD)/selftests/bin/libonnxruntime.so: selftests/e2e/standin.c user/inspector/onnx_api.h | $(BUILD)/selftests/bin/guest
	$(Q)$(CC) $(TEST_FLAGS) -O2 -Wall -shared -fPIC $< -o $@

$(BUILD)/selftests/bin/guest/probe: $(BUILD)/selftests/kernel/probe.o | $(BUILD)/selftests/bin/guest
	$(Q)$(CC) -s $^ -o $@

$(BUILD)/selftests/bin/tool: $(BUILD)/selftests/bench/tool.o | $(BUILD)/selftests/bin/guest
	$(Q)$(CC) -s $^ -o $@

$(BUILD)/selftests/bin/guest/probe-static: $(BUILD)/selftests/kernel/probe.o | $(BUILD)/selftests/bin/guest
	$(Q)$(CC) -s -static $^ -o $@

$(BUILD)/selftests/bin/guest/visit-musl: selftests/e2e/visit.c | $(BUILD)/selftests/bin/guest
	$(Q)musl-gcc -O2 -s -static $< -o $@

$(BUILD)/selftests/bin/guest/narrow: selftests/kernel/narrow.c | $(BUILD)/selftests/bin/guest
	$(Q)$(CLANG) $(NARROW_FLAGS) -O2 -c $< -o $(BUILD)/selftests/narrow.o
	$(Q)$(CROSS)ld -m armelf_linux_eabi --section-start=.request=0x100000 -e start $(BUILD)/selftests/narrow.o -o $@

$(FUZZERS): $(BUILD)/selftests/fuzz/%: $(BUILD)/sanitized/selftests/fuzz/%.o $(BUILD)/sanitized/selftests/messages.o $(BUILD)/sanitized/agbpf.a
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(SANITIZE) -fsanitize=fuzzer $^ -Wl,--as-needed $(GATEWAY_LIBS) $(INSPECTOR_LIBS) $(UNPACKER_LIBS) $(USER_LIBS) -lssl -lresolv -o $@

guest-programs: $(GUEST_PROGRAMS) $(BUILD)/selftests/bin/libonnxruntime.so
test-programs: guest-programs $(addprefix $(BUILD)/selftests/bin/,unit attest lone-gateway lone-gateway-fast bench tool) $(FUZZERS)

# What is committed, built as the README says. The guest installs it, being too slow to build it.
built-clone:
	$(Q)git init -q build/clone && cd build/clone && git fetch -q --depth 1 ../.. HEAD && git reset -q --hard FETCH_HEAD
	$(Q)$(MAKE) -C build/clone >/dev/null

build/releases/%/build/agbpf:
	@echo "  BUILD release $*"
	$(Q)rm -rf build/releases/$* && mkdir -p build/releases/$*
	$(Q)git archive -o build/releases/$*.tar $(patsubst $*:%,%,$(filter $*:%,$(RELEASES))) || \
		{ echo 'The upgrade test needs the history: git fetch --unshallow' >&2 && false; }
	$(Q)tar -xf build/releases/$*.tar -C build/releases/$* && rm build/releases/$*.tar
	$(Q)$(MAKE) -C build/releases/$* -o check-packages CLANG=$(CLANG) CFLAGS=-O0 WARNINGS= >/dev/null

fuzz:
	$(Q)tools/deps install build test
	$(Q)$(MAKE) $(FUZZERS)
	$(Q)selftests/fuzz/run $(or $(SECONDS_EACH),60) $(ONLY)

# Public schemas and suites: mcp, cyclonedx and json-schema-suite; for test-all also sarif, spdx and sigstore-*.
# Their tests are skipped without.
TESTDATA ?= ../shared/testdata
export ONLY KERNELS DRIVERS
test test-all: export TESTDATA := $(abspath $(TESTDATA))
test test-all:
	$(Q)tools/deps install build guest test
	$(Q)$(MAKE) test-programs built-clone $(foreach each,$(RELEASES),build/releases/$(firstword $(subst :, ,$(each)))/build/agbpf)
	$(Q)$(MAKE) ARCH=$(OTHER_ARCH) guest-programs
	$(Q)$(MAKE) deb image && $(MAKE) ARCH=$(OTHER_ARCH) deb image
	$(Q)selftests/run $@
	$(Q)$(if $(filter test-all,$@),$(MAKE) test-models && $(MAKE) test-scanners && $(MAKE) stress && $(MAKE) test-agents && $(MAKE) test-kubernetes)

stress headroom test-agents:
	$(Q)tools/deps install build guest test $(if $(filter test-agents,$@),agents)
	$(Q)$(MAKE) guest-programs
	$(Q)selftests/run $@

build/selftests/bin/pause: build/selftests/e2e/pause.o | build/selftests/bin/guest
	$(Q)$(CC) -s -static $^ -o $@

test-kubernetes:
	$(Q)tools/deps install build guest test kubernetes
	$(Q)$(MAKE) image
	$(Q)$(MAKE) $(GUEST_PROGRAMS) build/selftests/bin/pause
	$(Q)selftests/run $@

# Real models and tokenizers, beside the reference libraries. They are kept in the tools' folder.
test-models bench-models:
	$(Q)tools/deps install build test models
	$(Q)$(MAKE) all build/selftests/bin/tokens
	$(Q)tools=$$(tools/model-tools) && PATH=$(CURDIR)/build:$$PATH HF_HUB_DISABLE_PROGRESS_BARS=1 \
		PYTHONPATH=selftests/e2e $$tools/python/bin/python -B \
		$(if $(filter test-models,$@),selftests/e2e/real_models.py $(foreach each,$(ONLY),'$(each)'),selftests/bench/models.py $(TESTDATA))
	$(Q)$(if $(filter test-models,$@),MODEL_TOOLS=$$(tools/model-tools) PATH=$(CURDIR)/build:$$PATH \
		/usr/bin/python3 -B selftests/e2e/llama.py $(foreach each,$(ONLY),'$(each)'))

# `scan --run` and the admission of what it attests, in a guest; and the real scanners.
test-scanners:
	$(Q)tools/deps install build guest test models
	$(Q)$(MAKE) guest-programs
	$(Q)AGBPF_SCANNERS=$$(tools/scanners) && export AGBPF_SCANNERS && \
		tools/guest --kernel 6.1 --cpus 1 --timeout 2700 -- env AGBPF_SCANNERS=$$AGBPF_SCANNERS TEST_PATIENCE=1500 selftests/in-guest watched,chain && \
		PATH=$(CURDIR)/build:$$PATH /usr/bin/python3 -B selftests/e2e/scanners.py

bench bench-native:
	$(Q)tools/deps install build guest bench
	$(Q)$(MAKE) all build/selftests/bin/bench build/selftests/bin/tool
	$(Q)selftests/bench/run $@ $(or $(KERNELS),6.1 6.12 newest)

# RECORD=1 takes the present counts as the ones to keep.
bench-check:
	$(Q)tools/deps install build guest test
	$(Q)$(MAKE) all build/selftests/bin/bench build/selftests/bin/tool
	$(Q)selftests/bench/check $(if $(RECORD),record)

bench-gateway:
	$(Q)tools/deps install build test bench
	$(Q)$(MAKE) build/agbpf build/selftests/bin/lone-gateway-fast
	$(Q)PYTHONPATH=selftests/e2e /usr/bin/python3 -B selftests/bench/gateway.py

bench-guardrails:
	$(Q)tools/deps install build test bench
	$(Q)$(MAKE) all
	$(Q)PATH=$(CURDIR)/build:$$PATH PYTHONPATH=selftests/e2e /usr/bin/python3 -B selftests/bench/calls_of_models.py

bench-vm:
	$(Q)tools/deps install build guest bench
	$(Q)$(MAKE) all
	$(Q)PATH=$(CURDIR)/build:$$PATH /usr/bin/python3 -B selftests/bench/vm.py \
		$$(for kernel in $(or $(KERNELS),6.1 6.12); do tools/guest-kernel $$kernel; done)

bench-detectors:
	$(Q)tools/deps install build bench
	$(Q)$(MAKE) build/agbpf
	$(Q)/usr/bin/python3 -B selftests/bench/detectors.py $(TESTDATA)

C_FILES := $(wildcard bpf/*/*.[ch] include/*/*.h vmlinux/*.h user/*/*.[ch] user/*/*/*.[ch] selftests/*.[ch] selftests/*/*.[ch])
SCRIPTS = $(shell grep -rlE '^\#!.*sh$$|^\# shellcheck shell' .ci deploy tools selftests user/scan/install user/vm)

format:
	$(Q)clang-format-19 -i $(C_FILES)

lint:
	$(Q)tools/deps install build lint
	$(Q)clang-format-19 --dry-run --Werror $(C_FILES)
	$(Q)tools/layers
	$(Q)shellcheck -x $(SCRIPTS)
	$(Q)selftests/lint-assertions $(filter-out %/tooling.sh,$(wildcard selftests/e2e/*.sh)) tools/demo
	$(Q)/usr/bin/python3 -m flake8 --max-line-length 120 selftests
	$(Q)$(MAKE) --keep-going $(patsubst %,tidy/%,$(filter %.c,$(C_FILES)))

tidy/bpf/%.c:
	$(Q)clang-tidy-19 --quiet bpf/$*.c -- $(BPF_FLAGS) -fno-caret-diagnostics

tidy/selftests/bench/note.bpf.c:
	$(Q)clang-tidy-19 --quiet --config-file bpf/.clang-tidy selftests/bench/note.bpf.c -- $(BPF_FLAGS) -fno-caret-diagnostics

tidy/selftests/kernel/narrow.c:
	$(Q)clang-tidy-19 --quiet selftests/kernel/narrow.c -- $(NARROW_FLAGS) -fno-caret-diagnostics

tidy/%.c:
	$(Q)clang-tidy-19 --quiet $*.c -- $(TEST_FLAGS) -fno-caret-diagnostics
