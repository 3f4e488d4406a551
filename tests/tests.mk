# The test suites. Each part adds to CHECK_SUITES and TEST_INPUTS.

-include tests/unit/unit.mk
-include tests/scan/scan.mk
-include tests/scenarios/scenarios.mk
-include tests/property/property.mk
-include tests/harmless/harmless.mk
include tests/structure/structure.mk
include tests/faults/faults.mk
-include tests/by_hand/by_hand.mk
-include tests/host_access/host_access.mk
include tests/command/command.mk
include tests/doctor/doctor.mk
-include tests/gpu/gpu.mk
include tests/ranks/ranks.mk
include tests/bench/bench.mk
include tests/footprints/footprints.mk
include tests/launchers/launchers.mk
include tests/packages/packages.mk
include tests/html/html.mk
include tests/spikes/spikes.mk
include tests/sanitizers/sanitizers.mk
include tests/fuzz/fuzz.mk
-include examples/examples.mk

PYTEST_ENVIRONMENT := LIBGUARD_BUILD=$(BUILD) PYTHONDONTWRITEBYTECODE=1
DEEPSPEED_RELEASES := deepspeed-0.13.4 deepspeed-0.13.5
PYTHONS := $(addprefix python-3.,10 11 12 13 14 15)

# The tests of one file share their runs. Each worker holds a PyTorch of its own in memory.
FILES_SIDE_BY_SIDE := --numprocesses auto --maxprocesses 4 --dist loadfile
# Many of the other tests wait for a time limit, and take no core while they do.
WAITING_SIDE_BY_SIDE := --numprocesses 4 --dist loadfile

SAFE_POINT_PROBE := $(BUILD)/tests/safe_point_probe.so
$(SAFE_POINT_PROBE): tests/torch/safe_point_probe.c $(addprefix interpose/companion/,safe_point.c python_api.c)
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(BASE_CFLAGS) -shared -fPIC $^ -o $@

.PHONY: test test-torch
test: $(GUARD_FILES) $(SIM_FILES) $(CHECK_SUITES) $(TEST_INPUTS) $(call dep,pytest xdist)
	$(Q)for suite in $(CHECK_SUITES); do $(PYTEST_ENVIRONMENT) $$suite || exit 1; done
	$(Q)$(PYTEST_ENVIRONMENT) PYTHONPATH=$(abspath $(DEPS)/xdist/site) $(DEPS)/pytest/bin/pytest -q \
		tests $(addprefix --ignore tests/,torch gpu launchers html packages) $(WAITING_SIDE_BY_SIDE)

test-torch: $(INTERFACE_FILES) $(GUARD_FILES) $(SIM_FILES) $(SAFE_POINT_PROBE) \
		$(call dep,torch xdist accelerate megatron trainers tensorboard $(DEEPSPEED_RELEASES) $(PYTHONS))
	$(Q)$(PYTEST_ENVIRONMENT) PYTHONPATH=$(abspath $(DEPS)/xdist/site) \
		$(DEPS)/torch/bin/python -m pytest -q tests/torch $(FILES_SIDE_BY_SIDE)

include tests/opinfo/opinfo.mk
include tests/trials/trials.mk
