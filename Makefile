# A front on the presets of CMakePresets.json. Each command first installs what it lacks.
# docs/development.md describes them.

# The shims to build in place of the preset's, such as ENGINES='wasmtime wasmer'.
ENGINES ?=
# What `make package` builds for: this machine's architecture, or arm64.
NATIVE := $(shell dpkg --print-architecture)
ARCH = $(NATIVE)
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
PYTEST = "$$(scripts/need python)/bin/pytest" $(PYTEST_FLAGS)

build = @ENGINES='$(ENGINES)' JOBS='$(JOBS)' scripts/build

.NOTPARALLEL:
.PHONY: all demo test test-kubernetes test-full test-sanitizers lint bench package package-sources install clean root

all:
	$(build) default

demo: root
	$(build) demo
	@scripts/demo

test: root
	$(build) test
	ctest --test-dir build --output-on-failure --no-tests=error --parallel $(JOBS) --progress
	$(PYTEST) -m 'not slow'

test-kubernetes: root all
	$(PYTEST) -m 'not slow' tests/e2e/kubernetes

test-full: root
	$(build) full
	ctest --test-dir build --output-on-failure --no-tests=error --parallel $(JOBS) --progress
	$(PYTEST)
	$(MAKE) test-sanitizers

test-sanitizers: root
	$(build) asan
	WHERRY_BUILD=build/asan $(PYTEST) tests/e2e/faults/test_model.py
	$(build) tsan
	WHERRY_BUILD=build/tsan $(PYTEST) tests/e2e/faults/test_model.py

lint:
	$(build) test wherry_proto_sources wasmtime_bridge
	scripts/lint $(FILES)

bench: root
	$(build) bench
	PEERS='$(PEERS)' bench/run

ifeq ($(ARCH),$(NATIVE))
package: all
	scripts/package
else ifeq ($(ARCH),arm64)
package:
	$(build) arm64
	scripts/package build/arm64 build/packages
else
package:
	@echo 'error: ARCH must be $(NATIVE) or arm64' >&2; exit 1
endif

package-sources:
	scripts/package-sources

install: all
	cmake --install build --prefix '$(PREFIX)'

clean:
	rm -rf build

root:
	@[ "$$(id -u)" = 0 ] || { echo 'error: make $(MAKECMDGOALS) starts containerd, so it needs root; run it with sudo' >&2; exit 1; }
