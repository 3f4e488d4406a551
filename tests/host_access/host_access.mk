# The program that touches pinned memory from the host. It builds on the scenarios' rules.

$(eval $(call scenario_program,$(BUILD)/tests/host_access/scenarios, \
	$(call scenario_base,12,kernels fixture) \
	$(call scenario_objects,12,$(addprefix host_access/,buffers transfers replays hazards handlers)) \
	$(SIM_DIR)/libcudart.so.12))
