# The fuzz targets. They are linked from the objects of the AddressSanitizer build.

FUZZ_TARGETS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_DIR := $(BUILD)/tests/fuzz
SECONDS ?= 60
TARGETS ?= $(FUZZ_TARGETS)

.PHONY: fuzz fuzzers
fuzz:
	+$(Q)$(call sanitized_make,address) fuzzers
	$(Q)tests/fuzz/run.sh $(BUILD)/address/tests/fuzz $(SECONDS) $(TARGETS)

ifdef SANITIZER
FUZZ_OBJECTS := $(call objects,$(wildcard tests/fuzz/*.c))
$(FUZZ_OBJECTS): OWN_CFLAGS := $(GUARD_CFLAGS)
$(FUZZ_OBJECTS): | $(call dep,$(LIBRARY_DEPS) jansson)

# The loader's wrappers of libc would be taken from the archive for the real functions.
$(FUZZ_DIR)/subjects.a: $(filter-out %/interpose/libc/loader.o %/interpose/libc/dlsym_entry.o \
		%/interpose/libc/quick_exit.o %/interpose/libc/exec.o %/host/signals.o %/command/main.o, \
		$(sort $(LIBRARY_OBJECTS) $(COMMAND_OBJECTS)))
	$(call say,AR,$@)
	$(Q)mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) qcsT $@ $^

$(FUZZ_DIR)/fuzz_%: $(call objects,tests/fuzz/fuzz_%.c tests/fuzz/input.c) $(FUZZ_DIR)/subjects.a \
		$(PRIVATE_LIBS)/libjansson.so.4
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) -fsanitize=fuzzer $(filter %.o,$^) $(filter-out %.o,$^) $(DEMANGLER) -o $@ \
		-Wl,-rpath,$(abspath $(PRIVATE_LIBS)) $(FUZZ_LDFLAGS)

$(FUZZ_DIR)/fuzz_logs: $(call objects,tests/fuzz/json_mutator.c)
$(FUZZ_DIR)/fuzz_logs: FUZZ_LDFLAGS := -Wl,--wrap=milliseconds_on,--wrap=usleep,--wrap=sched_getaffinity

fuzzers: $(addprefix $(FUZZ_DIR)/fuzz_,$(TARGETS))
endif
