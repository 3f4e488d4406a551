# Check suites for the simulator alone.

SIM_TEST_DIR := $(BUILD)/tests/sim
SIM_SUITES := $(patsubst tests/sim/%.c,$(SIM_TEST_DIR)/%,$(wildcard tests/sim/check_*.c))
SIM_PROGRAMS := $(foreach major,$(SIM_MAJORS), \
	$(patsubst %,$(SIM_TEST_DIR)/program_%_$(major),shared static))
CHECK_SUITES += $(SIM_SUITES)

$(BUILD)/obj/tests/sim/%.o: OWN_CFLAGS = $(call includes,cuda13 nccl cudnn check) \
	-Wno-deprecated-declarations
$(call objects,$(wildcard tests/sim/*.c)): | $(call dep,cuda13 nccl cudnn check)

# An old-style RPATH, because the libraries' own dlopen of the driver must follow it too.
SIM_TEST_LINK := -L$(SIM_DIR) -Wl,--disable-new-dtags,-rpath,$(abspath $(SIM_DIR))

$(SIM_TEST_DIR)/check_%: $(call objects,tests/sim/check_%.c tests/sim/fixture.c) | $(SIM_FILES)
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) -pthread $^ -o $@ $(SIM_TEST_LINK) -l:libcuda.so.1 -l:libcudart.so.13 \
		-l:libcublas.so.13 -l:libcublasLt.so.13 -l:libcudnn.so.9 -l:libnccl.so.2 \
		$(call test_libs,check) -lm

$(SIM_TEST_DIR)/check_runtime: | $(SIM_PROGRAMS)

$(SIM_TEST_DIR)/check_unrun: | $(SIM_TEST_DIR)/check_unrun.cubin

$(SIM_TEST_DIR)/check_unrun.cubin: tests/sim/unrun.cu | $(call dep,cuda13)
	$(call say,NVCC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(DEPS)/cuda13/bin/nvcc -cubin -arch=sm_120 $< -o $@

$(SIM_TEST_DIR)/program_%.o: tests/sim/program.cu | $(DEPS)/cuda%/.ready
	$(call say,NVCC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(DEPS)/cuda$*/bin/nvcc -arch=compute_90 --default-stream per-thread -c $< -o $@

$(SIM_TEST_DIR)/program_shared_%: $(SIM_TEST_DIR)/program_%.o | $(SIM_FILES)
	$(call say,LINK,$@)
	$(Q)$(CXX) $< -o $@ $(SIM_TEST_LINK) -l:libcudart.so.$*

$(SIM_TEST_DIR)/program_static_%: $(SIM_TEST_DIR)/program_%.o \
		$(BUILD)/sim-static/libcudart_static_%.a | $(SIM_FILES)
	$(call say,LINK,$@)
	$(Q)$(CXX) -pthread $^ -o $@ $(SIM_TEST_LINK) -ldl
