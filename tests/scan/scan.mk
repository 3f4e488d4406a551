# The scan kernels against a plain C reference. One program serves the simulator and real GPUs.

SCAN_SUITE := $(BUILD)/tests/scan/check_scan
SCAN_TEST_OBJECTS := $(call objects,$(wildcard tests/scan/*.c))
CHECK_SUITES += $(SCAN_SUITE)

# The scanner with what it needs, and no wrapper.
SCANNER_OBJECTS := $(BUILD)/obj/reducers/scan/image.o $(call objects,reducers/scan/scanner.c \
	reducers/scan/batch.c reducers/scan/board.c \
	$(BASE_SOURCES) common/model/dtype.c common/model/view.c \
	common/model/device_fault.c $(addprefix common/loader/,driver.c driver_failure.c loaded.c))

$(SCAN_TEST_OBJECTS): OWN_CFLAGS := $(call includes,$(TOOLKIT) check)
$(SCAN_TEST_OBJECTS): | $(call dep,$(TOOLKIT) check)

$(SCAN_SUITE): $(SCAN_TEST_OBJECTS) $(SCANNER_OBJECTS) | $(SIM_DIR)/libcuda.so.1
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -pthread $^ -o $@ $(call test_libs,check) -ldl -lm

# For SIM_STAND_INS: completes scans on a simulator that runs no kernel.
SCAN_STAND_IN := $(BUILD)/tests/bench/libscan_stand_in.so
TEST_INPUTS += $(SCAN_STAND_IN)

$(SCAN_STAND_IN): $(call objects,tests/bench/scan_stand_in.c)
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) -shared $^ -o $@

TEST_INPUTS += $(call dep,nvdisasm) $(SCAN_IMAGE) \
	$(addprefix $(BUILD)/tests/gpu/,nccl_probes sim_static_runtime_probes)

.PHONY: scan-budget
scan-budget: $(SCAN_IMAGE) $(call dep,nvdisasm)
	$(Q)python3 -B tests/scan/machine_code.py $<
