# Random programs, on which the guard is compared with an oracle and the simulator's schedules.

PROPERTY_PROGRAM := $(BUILD)/tests/property/programs
PROPERTY_KERNELS := $(call scenario_objects,13,property/kernels)
PROGRAMS ?= 100000
FIRST_SEED ?= 0

$(PROPERTY_KERNELS): tests/property/kernels.cu tests/property/kernels.h | $(call dep,cuda13)
	$(call say,NVCC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(DEPS)/cuda13/bin/nvcc -I. --no-compress -arch=compute_75 -code=compute_75 -c $< -o $@

# Its frames are in no report, so it may be optimised.
$(call scenario_objects,13,property/oracle): OWN_CFLAGS =

$(eval $(call scenario_program,$(PROPERTY_PROGRAM),$(call scenario_base,13,) $(PROPERTY_KERNELS) \
	$(call scenario_objects,13,$(addprefix property/,generate oracle perform programs)) \
	$(SIM_DIR)/libcudart.so.13 $(SIM_DIR)/libcuda.so.1))

.PHONY: test-order
test-order: $(GUARD_FILES) $(SIM_FILES) $(PROPERTY_PROGRAM) $(call dep,pytest)
	$(Q)$(PYTEST_ENVIRONMENT) PYTHONPATH=tests $$(realpath $(DEPS)/pytest/bin)/python3 \
		tests/property/campaign.py $(PROGRAMS) $(FIRST_SEED)
