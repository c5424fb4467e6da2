# The commands of the README. CMake does the building, and scripts/ the rest.
PREFIX ?= /usr/local
DIST ?= dist
PAGE_BYTES ?= 4096
JOBS ?= $(shell nproc)
VENV := .venv/bin
# Many tests mostly wait, so a spare worker keeps the cores busy.
PYTEST := $(VENV)/python -m pytest -q -n $$(($(JOBS) + 1)) --dist worksteal
KIT_COMMAND := $(CURDIR)/build/kit/bin/culeak
C_SOURCES = $(shell find bench examples include src tests -regextype egrep -regex '.*\.(c|h|cpp|cu)')
TYPED_PYTHON = $(shell find bench examples scripts src -name '*.py') tests/field/score.py

# $(call build_for,TARGET,SYSROOT,FLAGS) builds in build/TARGET with cmake/TARGET.cmake.
build_for = cmake -S . -B build/$(1) -DCMAKE_TOOLCHAIN_FILE=cmake/$(1).cmake -DCMAKE_SYSROOT="$(2)" $(3) $(CMAKE_FLAGS) && \
            cmake --build build/$(1) -j $(JOBS)
# $(call emulated,PAGE_BYTES) runs pytest on the Arm build.
emulated = root=$$(scripts/arm-sysroot) && CULEAK_ARM_ROOT=$$root CUDA_HOME=$$root/cuda CULEAK_PAGE_BYTES=$(1) \
           CULEAK_COMMAND=$(CURDIR)/build/aarch64/bin/culeak $(PYTEST)
# The agent is never sanitized, so these are the tests that give the command most to do.
COMMAND_TESTS := attaching bad_captures capture changed_files command compatibility containers diff explain file_limits formats \
                 gpu_books gpu_misuse jobs ledger names replays running sampling stored_captures suppressions text thresholds \
                 verdicts writes
SANITIZED_TESTS ?= $(if $(filter 1,$(CULEAK_LONG_TESTS)),,$(COMMAND_TESTS:%=tests/e2e/test_%.py))
UNPACKED := build/old-glibc/unpacked
OLD_GLIBC_TESTS ?= $(patsubst %,tests/e2e/test_%.py,old_glibc wheel platform heap processes verdicts gpu_endings)

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all demo test tools strict lint format check check-sanitized install dist wheel deb gpu-cases gpu-kit usable-kit \
        check-old-glibc arm check-arm check-arm-all windows-probe test-windows fuzz test-gpu bench bench-gpu clean

all:
	cmake -S . -B build $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS)

demo:
	scripts/install-packages build
	$(MAKE) all
	scripts/demo

test: lint check check-sanitized check-old-glibc check-arm fuzz

tools:
	scripts/install-packages build test
	test -x $(VENV)/pip || python3 -m venv .venv
	$(VENV)/pip install -q --disable-pip-version-check -r requirements-dev.txt

strict: tools
	$(MAKE) all CMAKE_FLAGS="$(CMAKE_FLAGS) -DCULEAK_WERROR=ON"

lint: strict
	@scripts/clang-tool clang-format --dry-run --Werror $(C_SOURCES)
	$(VENV)/ruff format --check .
	$(VENV)/ruff check .
	$(VENV)/mypy $(TYPED_PYTHON)
	$(VENV)/python scripts/check_includes.py
	@$(VENV)/python scripts/tidy.py $(filter %.c %.cpp,$(C_SOURCES))

format: tools
	@scripts/clang-tool clang-format -i $(C_SOURCES)
	$(VENV)/ruff format .

check: strict
	cd build && ../scripts/with-torch ctest --output-on-failure -j $(JOBS)
	scripts/with-torch $(PYTEST)

check-sanitized: tools
	cmake -S . -B build/sanitize -DCULEAK_WERROR=ON -DCULEAK_SANITIZE=ON
	cmake --build build/sanitize -j $(JOBS)
	cd build/sanitize && ../../scripts/with-sanitizer-logs ctest --output-on-failure -j $(JOBS)
	CULEAK_COMMAND=$(CURDIR)/build/sanitize/bin/culeak scripts/with-sanitizer-logs $(PYTEST) $(SANITIZED_TESTS)

check-old-glibc: tools
	@sysroot=$$(scripts/glibc-sysroot) && if [ -n "$$sysroot" ]; then \
	    $(MAKE) dist DIST=build/old-glibc CMAKE_FLAGS="$(CMAKE_FLAGS) -DCULEAK_WERROR=ON" && \
	    rm -rf $(UNPACKED) && mkdir $(UNPACKED) && \
	    tar -xf build/old-glibc/culeak-*.tar.gz -C $(UNPACKED) --strip-components=1 && \
	    CULEAK_OLD_GLIBC=$$sysroot CULEAK_COMMAND=$(CURDIR)/$(UNPACKED)/bin/culeak $(PYTEST) $(OLD_GLIBC_TESTS); \
	else echo "Skipped the tests on glibc 2.28: fetching it needs micromamba."; fi

arm: tools
	root=$$(scripts/arm-sysroot) && $(call build_for,aarch64,$$root,-DCULEAK_WERROR=ON)

# The trend's test is only arithmetic, and takes long under the emulator.
check-arm: arm
	cd build/aarch64 && ctest --output-on-failure -j $(JOBS) --exclude-regex trend
	$(call emulated,4096) @tests/emulation/4k-pages.txt
	$(call emulated,65536) @tests/emulation/64k-pages.txt

check-arm-all: arm
	$(call emulated,$(PAGE_BYTES)) $(PYTEST_FLAGS)

windows-probe:
	scripts/install-packages windows
	$(call build_for,windows)
	mkdir -p $(DIST) && cp build/windows/culeak-probe.exe $(DIST)

# Wine takes a gigabyte, so this is no part of `make test`.
test-windows: strict
	scripts/install-packages wine
	$(MAKE) windows-probe DIST=build/windows/dist CMAKE_FLAGS="$(CMAKE_FLAGS) -DCULEAK_WERROR=ON"
	$(VENV)/python -m pytest -q tests/windows

fuzz: tools
	JOBS=$(JOBS) scripts/fuzz

install: all
	cmake --install build --prefix "$(PREFIX)"

dist:
	@sysroot=$$(scripts/glibc-sysroot) && if [ -n "$$sysroot" ]; then \
	    $(call build_for,old-glibc,$$sysroot,-DBUILD_TESTING=OFF) && scripts/dist build/old-glibc $(DIST); \
	else \
	    echo "Without micromamba, the tarball will need a glibc as new as this machine's."; \
	    $(MAKE) all && scripts/dist build $(DIST); \
	fi

# scripts/wheel_hook.py runs `make dist`, and packs that.
wheel:
	python3 -m pip wheel -q --disable-pip-version-check --no-deps --wheel-dir $(DIST) .
	@ls $(DIST)/culeak-*.whl

deb: all
	cpack --config build/CPackConfig.cmake -B build/package
	mkdir -p dist && cp build/package/*.deb dist

gpu-cases:
	$(MAKE) -C tests/gpu/cases -j $(JOBS) BUILD=$(CURDIR)/build/cases

gpu-kit: all gpu-cases
	rm -rf build/kit
	scripts/bundle build build/kit

# A machine that cannot build culeak uses the kit that was carried to it.
usable-kit:
	@if scripts/install-packages --check build; then $(MAKE) gpu-kit; \
	elif test -x $(KIT_COMMAND); then test -d build/cases || $(MAKE) gpu-cases; \
	else scripts/install-packages build && $(MAKE) gpu-kit; fi

test-gpu: usable-kit
	CULEAK_REAL_DRIVER=1 CULEAK_COMMAND=$(KIT_COMMAND) python3 -m pytest tests/gpu tests/field/test_on_gpu.py \
	    tests/e2e/test_gpu_*.py $(PYTEST_FLAGS)

bench:
	scripts/install-packages build bench
	$(MAKE) all
	scripts/with-torch python3 bench/run.py host $(BENCH_FLAGS)
	python3 bench/run.py scale $(BENCH_FLAGS)
	scripts/with-torch python3 bench/run.py server $(BENCH_FLAGS)

bench-gpu: usable-kit
	CULEAK_COMMAND=$(KIT_COMMAND) python3 bench/run.py gpu $(BENCH_FLAGS)

clean:
	rm -rf build dist
