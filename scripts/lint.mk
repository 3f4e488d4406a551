# Formatters, linters and the type checker. The compiler's warnings are errors in every build.

LINT_BIN := $(DEPS)/lint/bin
SOURCE_FOLDERS := command common interpose python reducers report sim tests examples scripts
sources = $(sort $(shell find $(SOURCE_FOLDERS) -name '*.$(1)'))

TIDY_DEPS := cuda13 nccl cudnn nvtx libunwind jansson check zstd lz4
TIDY_FLAGS := -std=c11 -D_GNU_SOURCE -I. -idirafter common -DGUARD_VERSION='"$(VERSION)"' $(call includes,$(TIDY_DEPS))
TIDY_STAMPS := $(patsubst %.c,$(BUILD)/tidy/%.ok,$(call sources,c))

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(call dep,lint $(TIDY_DEPS))
	$(call say,TIDY,$<)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	$(Q)$(LINT_BIN)/clang-tidy --quiet $< -- $(TIDY_FLAGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	$(Q)touch $@

.PHONY: lint format
lint: all $(TIDY_STAMPS) $(call dep,lint)
	$(Q)$(LINT_BIN)/clang-format --dry-run --Werror $(foreach suffix,c h cu cuh,$(call sources,$(suffix)))
	$(Q)$(LINT_BIN)/shellcheck .ci/run scripts/guard-deepspeed scripts/slurm/pyxis/srun \
		$(call sources,sh) $(call sources,sbatch)
	$(Q)$(LINT_BIN)/ruff check --quiet $(SOURCE_FOLDERS)
	$(Q)$(LINT_BIN)/ruff format --quiet --diff $(SOURCE_FOLDERS)
	$(Q)$(LINT_BIN)/mypy $(filter-out tests/%,$(call sources,py))

format: $(call dep,lint)
	$(Q)$(LINT_BIN)/clang-format -i $(foreach suffix,c h cu cuh,$(call sources,$(suffix)))
	$(Q)$(LINT_BIN)/ruff format --quiet $(SOURCE_FOLDERS)
