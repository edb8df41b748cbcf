# make install, with PREFIX and DESTDIR; make deb; make image; make manifest; make check-arm64

PREFIX ?= /usr/local
IMAGE ?= localhost/agbpf:$(VERSION)
DEB_ROOT := build/deb

.PHONY: install deb image manifest check-arm64

# print FILE,ARGUMENTS: what agbpf prints becomes that file under PREFIX.
print = install -d $(dir $(DESTDIR)$(PREFIX)/$1) && build/agbpf $2 >$(DESTDIR)$(PREFIX)/$1 && chmod 644 $(DESTDIR)$(PREFIX)/$1

install: build/agbpf
	$(Q)install -D build/agbpf $(DESTDIR)$(PREFIX)/bin/agbpf
	$(Q)install -D deploy/kubectl-agbpf $(DESTDIR)$(PREFIX)/bin/kubectl-agbpf
	$(Q)install -Dm644 deploy/agbpf.sysusers $(DESTDIR)$(PREFIX)/lib/sysusers.d/agbpf.conf
	$(Q)sed 's|/usr/bin/agbpf|$(PREFIX)/bin/agbpf|' deploy/agbpf.service | \
		install -Dm644 /dev/stdin $(DESTDIR)$(PREFIX)/lib/systemd/system/agbpf.service
	$(Q)install -Dm644 -t $(DESTDIR)$(PREFIX)/share/doc/agbpf README.md LICENSE LICENSE.GPL-2.0
	$(Q)install -Dm644 -t $(DESTDIR)$(PREFIX)/share/doc/agbpf/docs docs/*.md
	$(Q)$(call print,share/man/man1/agbpf.1,manual 1)
	$(Q)$(call print,share/man/man5/agbpf-policy.5,manual 5)
	$(Q)$(call print,share/bash-completion/completions/agbpf,completion bash)
	$(Q)$(call print,share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)/_agbpf,completion zsh)
	$(Q)[ -n "$(DESTDIR)" ] || echo 'To start it: sudo systemd-sysusers && sudo systemctl enable --now agbpf'

deb:
	$(Q)tools/deps install build package
	$(Q)rm -rf $(DEB_ROOT) && $(MAKE) install PREFIX=/usr DESTDIR=$(DEB_ROOT)/root
	$(Q)strip $(DEB_ROOT)/root/usr/bin/agbpf && gzip -9n $(DEB_ROOT)/root/usr/share/man/*/*
	$(Q)install -D -t $(DEB_ROOT)/root/DEBIAN deploy/debian/postinst deploy/debian/prerm
	$(Q)install -D /dev/null $(DEB_ROOT)/debian/control
	$(Q)depends=$$(cd $(DEB_ROOT) && dpkg-shlibdeps -O root/usr/bin/agbpf) && \
		sed "s/@VERSION@/$(VERSION)/; s/@ARCHITECTURE@/$$(dpkg --print-architecture)/; s/@DEPENDS@/$${depends#*=}/" \
		deploy/debian/control >$(DEB_ROOT)/root/DEBIAN/control
	$(Q)dpkg-deb --root-owner-group -Zgzip --build $(DEB_ROOT)/root build

image:
	$(Q)tools/deps install build image
	$(Q)$(MAKE) build/agbpf
	$(Q)rm -rf build/image && deploy/image-root build/agbpf build/image
	$(Q)tools/oci-archive build/image $(IMAGE) build/agbpf-image.tar /usr/bin/agbpf
	@echo "  IMAGE $(IMAGE) in build/agbpf-image.tar"

# Writes the plain manifest from the chart.
MANIFEST ?= deploy/agbpf.yaml
manifest:
	$(Q)tools=$${CLUSTER_TOOLS:-$$(tools/cluster-tools)} && { cat deploy/namespace.yaml && $$tools/helm template agbpf deploy/chart \
		--namespace agbpf --include-crds --no-hooks --kube-version 1.30.0; } >$(MANIFEST)

# It compiles and does not link, so the libraries' headers for this machine will do.
ARM64_FLAGS = --target=aarch64-linux-gnu -isystem /usr/aarch64-linux-gnu/include \
	-idirafter /usr/include/$(shell $(CC) -dumpmachine) -Wno-missing-field-initializers

check-arm64:
	$(Q)tools/deps install build arm64
	$(Q)$(MAKE) $(patsubst %.c,build/arm64/%.o,$(BPF_SOURCES) $(USER_SOURCES))
	$(Q)$(BPFTOOL) gen object build/arm64/agbpf.bpf.o build/arm64/bpf/*.o

build/arm64/bpf/%.o: bpf/%.c
	@mkdir -p $(@D); echo "  ARM64 $<"
	$(Q)$(CLANG) $(subst _ARCH_x86,_ARCH_arm64,$(BPF_FLAGS)) -Wall -Werror -MMD -MP -c $< -o $@

build/arm64/user/%.o: user/%.c build/agbpf.skel.h
	@mkdir -p $(@D); echo "  ARM64 $<"
	$(Q)$(CLANG) $(ARM64_FLAGS) $(USER_FLAGS) -Wall -Werror -MMD -MP -c $< -o $@
