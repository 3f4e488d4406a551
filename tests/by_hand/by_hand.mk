# Programs that use guard.h and NVTX. They build on the scenarios' rules.

BY_HAND_DIR := $(BUILD)/tests/by_hand
by_hand_objects = $(call scenario_objects,$(1),$(addprefix by_hand/,$(2)))
by_hand_inputs = $(call scenario_base,$(1),kernels fixture) $(call by_hand_objects,$(1),faults $(2)) \
	$(SIM_DIR)/libcudart.so.12

$(foreach toolkit,12 12_per_thread,$(eval $(call scenario_program,$(BY_HAND_DIR)/calls_$(toolkit), \
	$(call by_hand_inputs,$(toolkit),calls))))
$(eval $(call scenario_program,$(BY_HAND_DIR)/ranges_headers,$(call by_hand_inputs,12,ranges)))

NVTX_USERS := $(call by_hand_objects,12,ranges profiler library_ranges)
$(NVTX_USERS): CFLAGS += $(call includes,nvtx)
$(NVTX_USERS): | $(call dep,nvtx)

# The same source, calling libnvToolsExt.
$(BUILD)/obj/tests/by_hand/ranges.o: OWN_CFLAGS := -DNVTX_NO_IMPL $(call includes,cuda12 nvtoolsext)
$(BUILD)/obj/tests/by_hand/ranges.o: | $(call dep,cuda12 nvtoolsext)

TEST_INPUTS += $(addprefix $(BY_HAND_DIR)/,ranges_library libnvToolsExt.so.1 libprofiler.so \
	libranges.so) $(INTERFACE_FILES)
$(BY_HAND_DIR)/libnvToolsExt.so.1: $(call dep,nvtoolsext)
	$(Q)install -D $(DEPS)/nvtoolsext/lib/$(@F) $@

$(BY_HAND_DIR)/ranges_library: $(BUILD)/obj/tests/by_hand/ranges.o $(call by_hand_inputs,12) \
		$(BY_HAND_DIR)/libnvToolsExt.so.1
	$(call scenario_link,-Xlinker -rpath='$$ORIGIN')

$(BY_HAND_DIR)/libprofiler.so: $(call by_hand_objects,12,profiler)
	$(call scenario_link,-shared)

$(BY_HAND_DIR)/libranges.so: $(call by_hand_objects,12,library_ranges)
	$(call scenario_link,-shared)

.PHONY: by-hand
by-hand: $(filter $(BY_HAND_DIR)/%,$(TEST_INPUTS))
