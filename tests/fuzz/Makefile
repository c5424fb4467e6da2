# Builds the fuzzers for scripts/fuzz. They need clang, so they are no part of the CMake build.
ROOT := $(abspath ../..)
BUILD ?= $(ROOT)/build/fuzz
CLANG ?= clang
TARGETS := $(patsubst fuzz_%.c,%,$(wildcard fuzz_*.c))
PACKAGES := libdw libelf sqlite3 json-c expat zlib

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
FLAGS := -std=gnu11 -O1 -gline-tables-only -fno-omit-frame-pointer $(SANITIZERS) -fsanitize=fuzzer-no-link \
    -D_GNU_SOURCE -DARENA_BLOCK_BYTES=0 -DCFI_LONG_ENTRY_BYTES=0 \
    -DCULEAK_VERSION='"0"' -DPAGE_FOLDER='"$(ROOT)/src/report/html/"' \
    -I$(ROOT)/src -I$(ROOT)/include $(shell pkg-config --cflags $(PACKAGES)) -MMD -MP
# The depth of the stack depends on its address, and would make a seeded run vary.
FLAGS += -fno-sanitize-coverage=stack-depth

PRODUCT := $(wildcard $(addprefix $(ROOT)/src/,$(addsuffix /*.c,base model catalog capture symbols import analysis analysis/* compare report))) \
    $(addprefix $(ROOT)/src/record/,constructors.c copier.c extract.c history.c installed.c interest.c ledger_reader.c survey.c \
        timeline.c variables.c) \
    $(wildcard $(ROOT)/src/agent/unwind/cfi*.c)
SHARED := $(abspath $(filter-out fuzz_%.c,$(wildcard *.c)))
OBJECTS := $(patsubst $(ROOT)/%.c,$(BUILD)/%.o,$(PRODUCT) $(SHARED))

.PHONY: all
.SECONDARY:
all: $(addprefix $(BUILD)/,$(TARGETS))

$(BUILD)/%.o: $(ROOT)/%.c Makefile
	@mkdir -p $(@D)
	$(CLANG) $(FLAGS) -c $< -o $@

$(BUILD)/shared.a: $(OBJECTS)
	rm -f $@ && ar rcs $@ $^

$(addprefix $(BUILD)/,$(TARGETS)): $(BUILD)/%: $(BUILD)/tests/fuzz/fuzz_%.o $(BUILD)/shared.a
	$(CLANG) $(SANITIZERS) -fsanitize=fuzzer -Wl,--wrap=now_ns,--wrap=unix_time_us $^ -o $@ \
	    $(shell pkg-config --libs $(PACKAGES)) -lsupc++ -lm

-include $(OBJECTS:.o=.d) $(TARGETS:%=$(BUILD)/tests/fuzz/fuzz_%.d)
