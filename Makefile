# make        build build/agbpf
# make run    guard a demonstration, or CMD='…'
# make test   unit tests, and guest tests on each of KERNELS
# make install, make deb, make image
# make lint, make stress, make test-agents, make test-kubernetes, make fuzz, make bench, make clean

VERSION := 0.1.0
KERNELS ?= 6.1 6.12
CLANG ?= clang-19
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
Q := $(if $(V),,@)

LIBRARIES := libbpf libssl libcrypto jansson yaml-0.1 libsystemd zlib libevent_extra libevent_core \
	libpcre2-8 libsodium
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-unused-parameter
USER_FLAGS := -std=gnu11 -D_GNU_SOURCE -DAGBPF_VERSION='"$(VERSION)"' -Iinclude -Iuser -isystem build
USER_LIBS = $(shell pkg-config --libs $(LIBRARIES)) -lm
BPF_ARCH ?= $(patsubst aarch64,arm64,$(patsubst x86_64,x86,$(shell uname -m)))
BPF_FLAGS := -std=gnu11 -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_$(BPF_ARCH) -Iinclude -Ivmlinux

BPF_SOURCES := $(wildcard bpf/*.bpf.c)
USER_SOURCES := $(wildcard user/*/*.c)
BPF_OBJECTS := $(BPF_SOURCES:%.c=build/%.o)
USER_OBJECTS := $(USER_SOURCES:%.c=build/%.o)

.PHONY: all check-packages run clean
.DELETE_ON_ERROR:
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc) --no-print-directory
endif

all: build/agbpf

check-packages:
	$(Q)tools/deps check build

build/bpf/%.o: bpf/%.c | check-packages
	@mkdir -p $(@D); echo "  BPF   $<"
	$(Q)$(CLANG) $(BPF_FLAGS) -Wall -Werror -MMD -MP -c $< -o $@

build/agbpf.bpf.o: $(BPF_OBJECTS)
	$(Q)$(BPFTOOL) gen object $@ $^

build/agbpf.skel.h: build/agbpf.bpf.o
	$(Q)$(BPFTOOL) gen skeleton $< name agbpf_bpf >$@

build/user/kernel/load.o: build/agbpf.skel.h
build/user/policy/builtin.o: $(wildcard policies/*)
build/user/audit/report.o: user/audit/report.css

build/user/%.o: user/%.c | check-packages
	@mkdir -p $(@D); echo "  CC    $<"
	$(Q)$(CC) $(USER_FLAGS) $(WARNINGS) $(CFLAGS) -MMD -MP -c $< -o $@

build/agbpf: $(USER_OBJECTS)
	@echo "  LD    $@"
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(USER_LIBS) -o $@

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
-include $(shell find build -path build/clone -prune -o -type f -name '*.d' -print 2>/dev/null)
