# Jobs of several ranks, and the measure of how fast their logs merge.

$(eval $(call scenario_program,$(BUILD)/tests/ranks/ranks, \
	$(call scenario_base,12,kernels fixture world capture) \
	$(call scenario_objects,12,ranks/ranks ranks/exits ranks/senders ranks/elastic) \
	$(addprefix $(SIM_DIR)/,libcudart.so.12 libnccl.so.2)))

.PHONY: bench-merge
bench: bench-merge
bench-merge: $(COMMAND) $(call dep,pytest)
	$(Q)$(PYTEST_ENVIRONMENT) PYTHONPATH=tests:tests/ranks $$(realpath $(DEPS)/pytest/bin)/python3 \
		tests/ranks/merge_bench.py
