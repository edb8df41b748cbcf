# make        build build/agbpf, and beside it agbpf-gateway, agbpf-inspector and agbpf-unpacker
# make run    guard a demonstration, or CMD='…'
# make test   unit tests, and tests in guests; make test-all runs every test on every kernel
# make install, make deb, make image
# make lint, make headroom, make stress, make test-agents, make test-kubernetes, make test-models, make test-scanners, make fuzz, make bench, make clean

VERSION := 0.1.0
CLANG := $(or $(CLANG),$(shell tools/clang))
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
Q := $(if $(V),,@)

# ARCH=arm64 or amd64, on the command line, builds for the other architecture in build/ARCH. That
# takes its libraries from Debian's packages, which are unpacked and not installed.
HOST_ARCH := $(patsubst aarch64,arm64,$(patsubst x86_64,amd64,$(shell uname -m)))
ARCH := $(HOST_ARCH)
TRIPLET := $(if $(filter arm64,$(ARCH)),aarch64,x86_64)-linux-gnu
ifeq ($(ARCH),$(HOST_ARCH))
BUILD := build
else
BUILD := build/$(ARCH)
SYSROOT := $(CURDIR)/$(BUILD)/sysroot
CROSS := $(TRIPLET)-
CC := $(CROSS)gcc --sysroot=$(SYSROOT)
endif

LIBRARIES := libbpf libssl libcrypto jansson yaml-0.1 libsystemd zlib libseccomp \
	libpcre2-8 libsodium libisal
# Debian 12 packages llhttp only as sources, which are lax unless they are told otherwise.
LLHTTP := /usr/share/llhttp
ifeq ($(shell pkg-config --exists libllhttp 2>/dev/null || echo missing),missing)
LLHTTP_SOURCES := $(addprefix $(LLHTTP)/,llhttp.c api.c http.c)
LLHTTP_FLAGS := -isystem /usr/share/include/llhttp -DLLHTTP_STRICT_MODE=1
endif
GATEWAY_LIBS = $(shell pkg-config --libs libnghttp2 libzstd $(if $(LLHTTP_SOURCES),,libllhttp)) -lwslay
INSPECTOR_LIBS = $(shell pkg-config --libs libutf8proc)
UNPACKER_LIBS = $(shell pkg-config --libs libarchive)
# A later compiler's new warnings must not stop a user's build.
WERROR := $(if $(filter 12 14,$(shell $(CC) -dumpversion 2>/dev/null)),-Werror)
WARNINGS := -Wall -Wextra $(WERROR) -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-unused-parameter
USER_FLAGS := -std=gnu11 -D_GNU_SOURCE -DAGBPF_VERSION='"$(VERSION)"' -DBPF_OBJECT='"$(BUILD)/agbpf.bpf.o"' \
	-Iinclude -Iuser $(LLHTTP_FLAGS)
USER_LIBS = $(shell pkg-config --libs $(LIBRARIES)) -lm
BPF_FLAGS := -std=gnu11 -target bpf -mcpu=v3 -O2 -fno-unroll-loops -g -D__TARGET_ARCH_$(ARCH:amd64=x86) -Ibpf -Iinclude -Ivmlinux

# Programs on one hook are attached in this order: that of their files' names, whatever the folder.
BPF_SOURCES := $(foreach name,$(sort $(notdir $(wildcard bpf/*/*.bpf.c))),$(wildcard bpf/*/$(name)))
GATEWAY_SOURCES := $(wildcard user/gateway/*.c)
INSPECTOR_SOURCES := $(wildcard user/inspector/*.c user/tokenizer/*.c)
UNPACKER_SOURCES := $(wildcard user/unpacker/*.c)
USER_SOURCES := $(filter-out $(GATEWAY_SOURCES) $(INSPECTOR_SOURCES) $(UNPACKER_SOURCES),$(wildcard user/*/*.c user/*/*/*.c))
BPF_OBJECTS := $(BPF_SOURCES:%.c=$(BUILD)/%.o)
USER_OBJECTS := $(USER_SOURCES:%.c=$(BUILD)/%.o)
LIBRARY_OBJECTS := $(filter-out $(BUILD)/user/cli/main.o,$(USER_OBJECTS))
GATEWAY_OBJECTS := $(GATEWAY_SOURCES:%.c=$(BUILD)/%.o) $(LLHTTP_SOURCES:$(LLHTTP)/%.c=$(BUILD)/llhttp/%.o)
INSPECTOR_OBJECTS := $(INSPECTOR_SOURCES:%.c=$(BUILD)/%.o)
PROGRAMS := $(addprefix $(BUILD)/,agbpf agbpf-gateway agbpf-inspector agbpf-unpacker)

.PHONY: all check-packages run clean
.DELETE_ON_ERROR:
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc) --no-print-directory
endif

all: $(PROGRAMS)

check-packages:
	$(Q)tools/deps check build
ifdef CROSS
	$(Q)tools/deps install cross-$(ARCH) && root=$$(tools/debian-root own $(ARCH) libraries) && \
		mkdir -p $(BUILD) && ln -sfn $$root $(SYSROOT)
endif

$(BUILD)/bpf/%.o: bpf/%.c | check-packages
	@mkdir -p $(@D); echo "  BPF   $<"
	$(Q)$(CLANG) $(BPF_FLAGS) -Wall $(WERROR) -MMD -MP -c $< -o $@

$(BUILD)/agbpf.bpf.o: $(BPF_OBJECTS)
	$(Q)$(BPFTOOL) gen object $@ $^

$(BUILD)/user/kernel/object.o: $(BUILD)/agbpf.bpf.o
$(BUILD)/user/policy/lang/builtin.o: $(wildcard policies/*)
$(BUILD)/user/scan/scanners.o: $(wildcard user/scan/install/*)
$(BUILD)/user/scan/steps.o: user/scan/load.py
$(BUILD)/user/cli/vm.o: user/vm/setup
$(BUILD)/user/audit/report.o: user/audit/report.css

$(BUILD)/user/%.o: user/%.c | check-packages
	@mkdir -p $(@D); echo "  CC    $<"
	$(Q)$(CC) $(USER_FLAGS) $(WARNINGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/agbpf: $(USER_OBJECTS)
	@echo "  LD    $@"
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(USER_LIBS) -o $@

$(LLHTTP_SOURCES): | check-packages

$(BUILD)/llhttp/%.o: $(LLHTTP)/%.c
	@mkdir -p $(@D); echo "  CC    $<"
	$(Q)$(CC) $(LLHTTP_FLAGS) $(CFLAGS) -c $< -o $@

# From an archive, the other programs get only what they use.
$(BUILD)/agbpf.a: $(LIBRARY_OBJECTS)
	$(Q)rm -f $@ && $(CROSS)$(AR) qcs $@ $^

$(BUILD)/agbpf-gateway: $(GATEWAY_OBJECTS) $(BUILD)/agbpf.a
	@echo "  LD    $@"
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ -Wl,--as-needed $(GATEWAY_LIBS) $(USER_LIBS) -o $@

$(BUILD)/agbpf-inspector: $(INSPECTOR_OBJECTS) $(BUILD)/agbpf.a
	@echo "  LD    $@"
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ -Wl,--as-needed $(INSPECTOR_LIBS) $(USER_LIBS) -o $@

$(BUILD)/agbpf-unpacker: $(UNPACKER_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/agbpf.a
	@echo "  LD    $@"
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ -Wl,--as-needed $(UNPACKER_LIBS) $(USER_LIBS) -o $@

# CMD reaches the script through the environment, unexpanded, so that quotes and $ survive.
unexport CMD
run: export AGBPF_CMD := $(value CMD)
run:
	$(Q)tools/deps install build demo
	$(Q)$(MAKE) all
	$(Q)tools/run

clean:
	rm -rf build

include deploy/install.mk
-include selftests/selftests.mk
-include $(shell find $(addprefix $(BUILD)/,bpf user selftests sanitized) -name '*.d' 2>/dev/null)
