# The guard's host cost, on the simulator: see docs/figures.md. No test asserts on a time.

BENCH_DIR := $(BUILD)/tests/bench
BENCH_PROGRAMS := $(addprefix $(BENCH_DIR)/,launch_time endurance steady_state stacks scale)
TEST_INPUTS += $(BENCH_PROGRAMS)

$(BENCH_PROGRAMS): $(BENCH_DIR)/%: $(call scenario_objects,12,bench/% bench/model bench/peak) \
		$(call scenario_base,12,kernels fixture) $(SIM_DIR)/libcudart.so.12 $(SIM_DIR)/libnccl.so.2
	$(call scenario_link)

-include tests/bench/step.mk

.PHONY: bench bench-calls bench-step
bench: bench-calls bench-step

bench-calls: $(BENCH_PROGRAMS) $(SCAN_STAND_IN) $(GUARD_FILES) $(SIM_FILES) $(call dep,pytest)
	$(Q)$(PYTEST_ENVIRONMENT) PYTHONPATH=tests $$(realpath $(DEPS)/pytest/bin)/python3 \
		-m bench.calls $(CALLS_ARGS)
