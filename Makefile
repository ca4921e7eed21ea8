# make install PREFIX=~/.local   puts shoal in PREFIX/bin, and its completions in PREFIX/share
# make profile                   records the profile that guides the compiler
# make dist                      builds the archives and Debian packages in dist/

PREFIX ?= /usr/local
TARGETS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
VERSION := $(shell sed -n 's/^[[:space:]]*Shoal = "\(.*\)"/\1/p' internal/version/version.go)
# Under Go's own name, default.pgo, it would have every test run compile everything twice.
PROFILE := cmd/shoal/cpu.pgo
BUILD := CGO_ENABLED=0 go build -trimpath -buildvcs=auto -pgo $(PROFILE)
# A shell may leave the tilde in PREFIX=~/.local as it is.
ROOT := $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))
WORK := dist/work

ARCHIVES := $(TARGETS:%=dist/shoal-$(VERSION)-%.tar.gz)
PACKAGES := $(patsubst linux-%,dist/shoal_$(VERSION)_%.deb,$(filter linux-%,$(TARGETS)))

# complete FOLDER writes the shells' completions where they look for them.
complete = install -d "$1/bash-completion/completions" "$1/zsh/$2" "$1/fish/vendor_completions.d" && \
	bin/shoal completion bash > "$1/bash-completion/completions/shoal" && \
	bin/shoal completion zsh > "$1/zsh/$2/_shoal" && \
	bin/shoal completion fish > "$1/fish/vendor_completions.d/shoal.fish"

.PHONY: install dist profile clean FORCE
.DELETE_ON_ERROR:
.SECONDARY:

bin/shoal: FORCE
	$(BUILD) -o $@ ./cmd/shoal

install: bin/shoal
	install -d "$(ROOT)/bin"
	install -m 755 bin/shoal "$(ROOT)/bin/shoal"
	$(call complete,$(ROOT)/share,site-functions)

dist: $(ARCHIVES) $(PACKAGES)
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) $(notdir $^) > SHA256SUMS

$(WORK)/shoal-$(VERSION)-%/shoal: FORCE
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) $(BUILD) -ldflags=-s -o $@ ./cmd/shoal

dist/%.tar.gz: $(WORK)/%/shoal
	cp -R README.md CHANGELOG.md docs deploy/shoal.service $(<D)
	chmod -R a+rX $(<D)
	tar -czf $@ --owner=0 --group=0 -C $(WORK) $*

dist/shoal_$(VERSION)_%.deb: $(WORK)/shoal-$(VERSION)-linux-%/shoal bin/shoal
	rm -rf $(WORK)/$*
	install -d $(addprefix $(WORK)/$*/,DEBIAN usr/bin usr/lib/systemd/system usr/lib/sysusers.d usr/lib/tmpfiles.d usr/share/doc/shoal)
	install -m 755 $< $(WORK)/$*/usr/bin
	sed 's|/usr/local/bin/|/usr/bin/|' deploy/shoal.service > $(WORK)/$*/usr/lib/systemd/system/shoal.service
	cp deploy/debian/sysusers $(WORK)/$*/usr/lib/sysusers.d/shoal.conf
	cp deploy/debian/tmpfiles $(WORK)/$*/usr/lib/tmpfiles.d/shoal.conf
	cp -R README.md CHANGELOG.md docs $(WORK)/$*/usr/share/doc/shoal
	$(call complete,$(WORK)/$*/usr/share,vendor-completions)
	install -m 755 deploy/debian/postinst deploy/debian/prerm $(WORK)/$*/DEBIAN
	sed "s/@VERSION@/$(VERSION)/; s/@ARCH@/$*/; s/@SIZE@/$$(du -sk $(WORK)/$*/usr | cut -f1)/" deploy/debian/control > $(WORK)/$*/DEBIAN/control
	chmod -R a+rX,go-w $(WORK)/$*
	dpkg-deb --root-owner-group -Zgzip --build $(WORK)/$* $@

profile:
	work=$$(mktemp -d) && go build -trimpath -o "$$work/shoal" ./bench/profiled && \
	go run ./bench -shoal "$$work/shoal" -servers shoal -suites headline -runs 1 -duration 1s && \
	go run ./bench -shoal "$$work/shoal" -servers shoal -suites cluster,extra,scripts,json -runs 1 -duration 500ms -keys 200000 && \
	go tool pprof -proto -output $(PROFILE) "$$work"/*.pprof && rm -r "$$work"

clean:
	rm -rf bin dist
