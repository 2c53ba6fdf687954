# A thin layer over Meson. BUILD and MESON_FLAGS choose another build folder and its options.
BUILD ?= build
PYTHON ?= /usr/bin/python3
RUNTIMES ?= $(HOME)/.cache/jitsight/runtimes
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 600

.PHONY: all install uninstall deb static demo test-build test test-aarch64 matrix-aarch64 test-packages fixtures fuzzers fuzz matrix bench lint format clean

all:
	@scripts/configure $(BUILD) $(MESON_FLAGS)
	@ninja -C $(BUILD)

# Libraries go to PREFIX/lib on every distribution, unless LIBDIR names another folder.
install: all
	meson configure $(BUILD) --prefix '$(abspath $(PREFIX))' --libdir '$(or $(LIBDIR),lib)'
	meson install -C $(BUILD) $(if $(DESTDIR),--destdir '$(abspath $(DESTDIR))')

# Removes what the last `make install` put in place.
uninstall:
	@ninja -C $(BUILD) uninstall

deb:
	@scripts/install-packages build deb
	scripts/build-deb $(BUILD)-deb

# Debian has no static Zydis, nor all the static libraries that libcurl needs.
static:
	@scripts/install-packages build static
	@scripts/configure $(BUILD)-static --prefer-static -Dc_link_args='-static -s' -Dauto_features=disabled \
		-Dbpf=enabled -Dcapstone=enabled -Djvmti=enabled $(MESON_FLAGS)
	@ninja -C $(BUILD)-static jitsight
	$(BUILD)-static/jitsight --version

# Profiles a Java program that is given no flags, and writes its flame graph.
demo:
	@scripts/install-packages build
	@$(MAKE) --no-print-directory all
	javac -d $(BUILD)/examples examples/WordStats.java
	$(BUILD)/jitsight record -o $(BUILD)/demo.rec -- java -cp $(BUILD)/examples WordStats
	$(BUILD)/jitsight report --no-pager --limit 12 $(BUILD)/demo.rec
	$(BUILD)/jitsight export -f html --source examples -o $(BUILD)/demo.html $(BUILD)/demo.rec
	@echo 'Open the flame graph in a browser: $(abspath $(BUILD))/demo.html'

node_modules: package.json
	npm install --silent
	@touch $@

# The servers are only unpacked, since installing one would start it.
test-build:
	@scripts/install-packages build test fuzz
	@if command -v apt-get >/dev/null; then \
		scripts/unpack-packages '$(CURDIR)/build-servers' "$$(dpkg --print-architecture)" servers; fi
	@$(MAKE) --no-print-directory all node_modules fuzzers
	@ninja -C $(BUILD) test-programs

# TESTS takes pytest's arguments, such as TESTS='-k churn'.
test: test-build
	@JITSIGHT_BUILD=$(BUILD) $(PYTHON) -m pytest $(TESTS)

# Captures the replay fixtures of RUNTIME, such as /usr/bin/ruby. Without it, renews the expected stacks.
fixtures: test-build
	@scripts/install-packages fixtures
	@JITSIGHT_BUILD=$(BUILD) PYTHONPATH=tests/support $(PYTHON) tests/replay/add_fixtures.py $(RUNTIME)

# The pattern makes a use of an unset variable fail on every run, not only when the stack happens to hold a bad value.
FUZZ_FLAGS = -fsanitize=fuzzer-no-link -fno-sanitize-recover=all -ftrivial-auto-var-init=pattern -gline-tables-only
fuzzers:
	@scripts/install-packages build fuzz
	@CC=clang scripts/configure build-fuzz -Dfuzzers=true -Db_sanitize=address,undefined -Db_lundef=false \
		-Doptimization=1 -Ddebug=false -Dc_args='$(FUZZ_FLAGS)'
	@ninja -C build-fuzz fuzzers

# The tests give each fuzzer a short run with a fixed seed. This gives each FUZZ_SECONDS.
fuzz:
	@JITSIGHT_FUZZ_SECONDS=$(FUZZ_SECONDS) $(MAKE) --no-print-directory test TESTS='tests/fuzz $(TESTS)'

# Cross-builds, runs the unit tests under qemu-user, and profiles a JIT, Java and Node under qemu-system.
test-aarch64:
	@scripts/install-packages build test
	@$(MAKE) --no-print-directory all
	scripts/aarch64/with-tools scripts/aarch64/build $(BUILD)-aarch64
	JITSIGHT_BUILD=$(BUILD)-aarch64 JITSIGHT_EMULATOR=qemu-aarch64 scripts/aarch64/with-tools \
		$(PYTHON) -m pytest -n0 tests/unit
	JITSIGHT_BUILD=$(BUILD) JITSIGHT_CROSS_BUILD=$(BUILD)-aarch64 scripts/aarch64/with-tools \
		$(PYTHON) -m pytest -n0 -rP --basetemp $(BUILD)-aarch64/recordings tests/slow/test_aarch64.py $(TESTS)

# The same, and on the JDKs and Nodes of later Debian releases.
matrix-aarch64:
	scripts/aarch64/with-tools scripts/aarch64/add-runtimes
	@AARCH64_TIMEOUT=14400 JITSIGHT_AARCH64_MATRIX=1 $(MAKE) --no-print-directory test-aarch64

# Clones the last commit, and profiles Java with its .deb, its static binary and its `make install`.
# Then runs `make demo` and `make test` on a fresh Debian, where FRESH_TESTS picks the tests.
test-packages:
	@scripts/install-packages build test fresh-debian
	$(PYTHON) -m pytest -n0 -rsfEP tests/slow/test_packages.py tests/slow/test_fresh_debian.py $(TESTS)

# The tests again, on every runtime version of scripts/runtimes, and the viewer's in Firefox too.
matrix:
	@scripts/install-packages matrix
	@scripts/install-runtimes $(RUNTIMES)
	@JITSIGHT_RUNTIMES=$(RUNTIMES) $(MAKE) --no-print-directory test

# The table of docs/performance.md. BENCH picks its sections, such as BENCH='start files'.
bench:
	@scripts/install-packages build bench
	@$(MAKE) --no-print-directory all node_modules
	@JITSIGHT_BUILD=$(BUILD) $(PYTHON) bench/table.py $(BENCH)

lint:
	@scripts/install-packages build test lint
	@$(MAKE) --no-print-directory all node_modules
	scripts/lint $(BUILD)

format:
	git ls-files -co --exclude-standard '*.c' '*.h' | xargs clang-format -i

clean:
	rm -rf $(BUILD) build-fuzz build-servers build-servers.apt
