# libguard. "make help" lists the targets.

BUILD ?= build
DEPS := .deps
PREFIX ?= /usr/local
VERSION := 0.1.0

ifeq ($(MAKELEVEL)$(filter -j%,$(MAKEFLAGS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL := all

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wvla
BASE_CFLAGS := -std=c11 -D_GNU_SOURCE -I. -fPIC -fvisibility=hidden -pthread $(WARNINGS)

# "make V=1" shows whole commands.
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' $(1) $(2))

# $(call dep,NAMES): prerequisites that provide $(DEPS)/NAME/{include,lib,bin}.
dep = $(patsubst %,$(DEPS)/%/.ready,$(1))
# cuDNN goes first, since an installed toolkit may hold an older copy of its headers.
includes = $(patsubst %,-isystem $(DEPS)/%/include,$(filter cudnn,$(1)) $(filter-out cudnn,$(1)))
# Links against a dependency where it lies: for test programs, which are never installed.
test_libs = $(foreach name,$(1),-L$(DEPS)/$(name)/lib -Wl,-rpath,$(abspath $(DEPS)/$(name)/lib) \
	$$(cat $(DEPS)/$(name)/libs))

$(DEPS)/%/.ready: scripts/deps.sh
	$(Q)scripts/deps.sh $*

# What gets installed is built against glibc 2.28, so that it runs on a cluster's older system.
# LIBC=system takes this machine's instead, which a sanitizer's runtime needs.
LIBC ?= $(if $(filter -fsanitize=%,$(CFLAGS) $(LDFLAGS)),system,portable)
ifeq ($(LIBC),portable)
SYSROOT := $(DEPS)/glibc/root
LIBC_DEP := $(call dep,glibc)
# Named again, to come before a dependency that lies in /usr/include or a folder in LIBRARY_PATH.
LIBC_CFLAGS := --sysroot=$(SYSROOT) -isystem $(SYSROOT)/usr/include
LIBC_LDFLAGS := --sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib64 -L$(SYSROOT)/usr/lib64
else ifneq ($(LIBC),system)
$(error LIBC takes portable or system, not '$(LIBC)')
endif
# Before 2.34, glibc keeps these apart from libc.
LIBC_LIBS := -Wl,--push-state,--as-needed -ldl -lrt -lm -Wl,--pop-state

# $(call objects,SOURCES). Give an object its own flags with a target-specific OWN_CFLAGS.
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

define compile
	$(call say,CC,$<)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(BASE_CFLAGS) $(if $(filter tests/% examples/%,$<),,$(LIBC_CFLAGS)) \
		$(CFLAGS) $(OWN_CFLAGS) -MMD -MP -c $< -o $@
endef

$(BUILD)/obj/%.o: %.c | $(LIBC_DEP)
	$(compile)

# Each part adds to these.
CHECK_SUITES :=   # Check programs that "make test" runs
TEST_INPUTS :=    # whatever else the tests under tests/ need built

-include guard.mk
include command/doctor/doctor.mk
-include sim/ptx/ptx.mk
-include sim/sim.mk
-include tests/tests.mk
include scripts/launchers.mk
include scripts/lint.mk
include scripts/install.mk
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)

.PHONY: all clean help torch-env
help:
	@echo "make             libguard.so and the guard command, under $(BUILD)/"
	@echo "make sim         the simulated GPU, for 'guard run --sim'"
	@echo "make demo        a race and an overflow, found and then fixed"
	@echo "make test        the tests that need no GPU and no PyTorch"
	@echo "make test-torch  PyTorch and DeepSpeed on the simulator (downloads 4 GB once)"
	@echo "make test-launchers  deepspeed, torchrun, SLURM and MPI, on loopback"
	@echo "make test-html   the HTML report, in headless Chromium"
	@echo "make test-sanitizers  the guard under ASan, UBSan and TSan, and a short run of each fuzzer"
	@echo "make fuzz        each fuzzer for SECONDS (60), or those in TARGETS"
	@echo "make test-faults fails every allocation and CUDA call of the guard's in turn"
	@echo "make test-order  100,000 random programs: the guard against an oracle and the schedules"
	@echo "make torch-env   only the environment of test-torch: $(DEPS)/torch/bin/python"
	@echo "make planted     how many planted NaNs and infs are traced to their launch"
	@echo "make healthy     every model, precision and strategy, which must raise no alarm"
	@echo "make frameworks  order findings in DeepSpeed, DDP and FSDP, and whether they do harm"
	@echo "make sanitizer   the same bugs under the guard and under PyTorch's stream sanitizer"
	@echo "make overflow    the guard beside transformers' DebugUnderflowOverflow"
	@echo "make gpu-check   the tests and the driver probes on a real GPU"
	@echo "make gpu-check-bundle  the same, packed for a machine with no network or compiler"
	@echo "make footprints  how much of what PyTorch's kernels write is scanned, on the simulator"
	@echo "make footprints-pypi RELEASE=2.8.0  the same for a PyTorch release from PyPI"
	@echo "make bench       the host cost of a call and of a training step, on the simulator"
	@echo "make scan-budget what the scans' machine code asks of an H100, in instructions per byte"
	@echo "make bench-merge how fast the logs of 4,096 ranks merge"
	@echo "make lint        formatters and linters; 'make format' rewrites files"
	@echo "make install     under PREFIX ($(PREFIX)), with DESTDIR; 'make uninstall' undoes it"
	@echo "make dist        a tarball that runs anywhere; 'make wheel' packs a wheel"
	@echo "make test-packages  installs each package and runs DeepSpeed under it (downloads 7 GB once)"
	@echo "make clean       removes $(BUILD)/"

torch-env: $(call dep,torch)

clean:
	rm -rf $(BUILD)
