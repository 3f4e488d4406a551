# Jobs that run for a while or are told to stop, and the measure of what their logs cost.

LIVES := $(BUILD)/tests/ranks/lives

$(eval $(call scenario_program,$(LIVES), \
	$(call scenario_base,12,kernels fixture world) \
	$(call scenario_objects,12,ranks/long_runs ranks/stops) \
	$(addprefix $(SIM_DIR)/,libcudart.so.12 libnccl.so.2)))

.PHONY: bench bench-log
bench: bench-log
bench-log: $(LIVES) $(GUARD_FILES) $(SIM_FILES) $(call dep,pytest)
	$(Q)$(PYTEST_ENVIRONMENT) PYTHONPATH=tests:tests/ranks $$(realpath $(DEPS)/pytest/bin)/python3 \
		tests/ranks/log_load.py
