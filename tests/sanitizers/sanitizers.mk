# The guard under sanitizers. Each has a folder of its own, built by a second make with SANITIZER
# set. The simulator and the CUDA programs come from the plain build, as a driver and a job would.

CLANG ?= clang

# libFuzzer needs clang. Its counters cost the tests little, and save building everything again.
address_CC = $(CLANG)
address_RUNTIME = $(shell $(CLANG) -print-file-name=libclang_rt.asan-x86_64.so)
address_CFLAGS = -fsanitize=address,undefined,fuzzer-no-link -D__SANITIZE_ADDRESS__
address_LDFLAGS = -shared-libsan -Wl,-rpath,$(dir $(address_RUNTIME))
address_HOOKS = address,fuzzer-no-link

# Clang's runtime for this one cannot be preloaded.
thread_CC = $(CC)
thread_RUNTIME = $(shell $(CC) -print-file-name=libtsan.so)
thread_CFLAGS = -fsanitize=thread
thread_HOOKS = thread

# $(call sanitized_make,SANITIZER). Warnings and tuning are left to the plain build.
sanitized_make = $(MAKE) --no-print-directory SANITIZER=$(1) BUILD=$(BUILD)/$(1) PLAIN_BUILD=$(BUILD) \
	--old-file=$(BUILD)/$(1)/lib/guard/sim/libcuda.so.1 SCAN_IMAGE=$(SCAN_IMAGE) \
	CC='$($(1)_CC)' WARNINGS=-w TUNING= LINK_TUNING= HOT_SOURCES= LDFLAGS='$($(1)_LDFLAGS)' \
	CFLAGS='-O1 -g1 -DCHECKS_INVARIANTS -fno-omit-frame-pointer $($(1)_CFLAGS) -fno-sanitize-recover=all'

# Eight threads at once. "make test" runs it too.
$(eval $(call scenario_program,$(BUILD)/tests/sanitizers/crowd, \
	$(call scenario_base,12,kernels fixture) $(call scenario_objects,12,sanitizers/crowd) \
	$(addprefix $(SIM_DIR)/,libcudart.so.12 libnccl.so.2)))

# The folders under tests/ whose programs are taken from the plain build.
PLAIN_TESTS := sanitizers scenarios ranks property

.PHONY: test-sanitizers test-address test-thread plain-inputs
plain-inputs: $(GUARD_FILES) $(SIM_FILES) $(call dep,pytest xdist) \
	$(foreach name,$(PLAIN_TESTS),$(filter $(BUILD)/tests/$(name)/%,$(TEST_INPUTS)))

test-sanitizers: test-address test-thread
test-address test-thread: test-%: plain-inputs
	+$(Q)$(call sanitized_make,$*) run-$*

ifdef SANITIZER
# A sanitizer calls dlsym and sigaction before its shadow memory exists.
$(call objects,interpose/libc/loader.c interpose/host/signals.c common/loader/libc.c \
		common/loader/loaded.c common/signals/stop_signals.c): \
	OWN_CFLAGS += -fno-sanitize=$($(SANITIZER)_HOOKS)

# The suites of the guard's own code. The rest are the simulator's.
GUARD_SUITES := $(UNIT_SUITES) $(SCAN_SUITE)
SIDE_BY_SIDE := --numprocesses auto --maxprocesses 4
# That test replaces LD_PRELOAD, where the runtime has to be.
ADDRESS_TESTS ?= $(addprefix tests/,sanitizers scenarios property command ranks/test_endings.py) \
	$(SIDE_BY_SIDE) --deselect tests/command/test_run.py::test_an_existing_preload_is_kept
THREAD_TESTS ?= tests/sanitizers

SANITIZED_PYTEST = $(PYTEST_ENVIRONMENT) PYTHONPATH=tests/sanitizers:$(DEPS)/xdist/site \
	LIBGUARD_SANITIZER_RUNTIME=$($(SANITIZER)_RUNTIME) \
	tests/sanitizers/run.sh $(DEPS)/pytest/bin/pytest -q --tb=short -p preload_runtime

.PHONY: borrowed address-inputs run-address run-thread
borrowed:
	$(Q)mkdir -p $(BUILD)/tests $(PRIVATE_LIBS)
	$(Q)ln -sfnr $(PLAIN_BUILD)/lib/guard/sim $(SIM_DIR)
	$(Q)for name in $(PLAIN_TESTS); do ln -sfnr $(PLAIN_BUILD)/tests/$$name $(BUILD)/tests/$$name; done

address-inputs: all $(GUARD_SUITES) $(PLAYER) fuzzers borrowed

run-address: address-inputs
	$(Q)tests/fuzz/run.sh $(FUZZ_DIR) short $(FUZZ_TARGETS)
	$(Q)for suite in $(GUARD_SUITES); do \
		$(PYTEST_ENVIRONMENT) tests/sanitizers/run.sh $$suite || exit 1; done
	$(Q)$(SANITIZED_PYTEST) $(ADDRESS_TESTS)

run-thread: all borrowed
	$(Q)$(SANITIZED_PYTEST) $(THREAD_TESTS)
endif
