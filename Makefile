# A front on the presets of CMakePresets.json. Each command first installs what it lacks.
# docs/development.md describes them.

PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
PYTEST = "$$(scripts/need python)/bin/pytest" $(PYTEST_FLAGS)

# $(call configure,PRESET,RECIPES)
configure = @for name in build-tools $(2); do scripts/need $$name >/dev/null || exit; done; cmake --preset $(1) --log-level=WARNING >/dev/null
build = @cmake --build $(or $(1),build) --parallel $(JOBS)

.NOTPARALLEL:
.PHONY: all demo test test-kubernetes test-full test-sanitizers lint bench package install clean root

all:
	$(call configure,default,cli-libraries)
	$(build)

demo: root
	$(call configure,demo)
	$(build)
	@scripts/demo

test: root
	$(call configure,test,cli-libraries test-libraries)
	$(build)
	ctest --test-dir build --output-on-failure --no-tests=error --parallel $(JOBS) --progress
	$(PYTEST) -m 'not slow'

test-kubernetes: root all
	$(PYTEST) -m 'not slow' tests/e2e/kubernetes

test-full: root
	$(call configure,full,cli-libraries test-libraries)
	$(build)
	ctest --test-dir build --output-on-failure --no-tests=error --parallel $(JOBS) --progress
	$(PYTEST)
	$(MAKE) test-sanitizers

test-sanitizers: root
	$(call configure,asan)
	$(call build,build/asan)
	WHERRY_BUILD=build/asan $(PYTEST) tests/e2e/faults/test_model.py
	$(call configure,tsan)
	$(call build,build/tsan)
	WHERRY_BUILD=build/tsan $(PYTEST) tests/e2e/faults/test_model.py

lint:
	$(call configure,test,cli-libraries test-libraries)
	$(build) --target wherry_proto_sources wasmtime_bridge
	scripts/lint $(FILES)

bench: root
	$(call configure,bench,cli-libraries)
	$(build)
	PEERS='$(PEERS)' bench/run

package: all
	scripts/package

install: all
	cmake --install build --prefix '$(PREFIX)'

clean:
	rm -rf build

root:
	@[ "$$(id -u)" = 0 ] || { echo 'error: make $(MAKECMDGOALS) starts containerd, so it needs root; run it with sudo' >&2; exit 1; }
