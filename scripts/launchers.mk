# The deepspeed wrapper and the SLURM files, laid out as they are installed.

SLURM_SOURCES := $(wildcard scripts/slurm/*.*) scripts/slurm/pyxis/srun
LAUNCHER_FILES := $(BUILD)/bin/guard-deepspeed $(SLURM_SOURCES:scripts/%=$(BUILD)/share/libguard/%)

$(BUILD)/bin/guard-deepspeed: scripts/guard-deepspeed
	$(Q)install -D $< $@

$(BUILD)/share/libguard/slurm/pyxis/srun: scripts/slurm/pyxis/srun
	$(Q)install -D $< $@

$(BUILD)/share/libguard/slurm/%: scripts/slurm/%
	$(Q)install -D -m 644 $< $@

all: $(LAUNCHER_FILES)
