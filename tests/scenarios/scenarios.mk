# The scenario programs. They name their libraries by soname and carry no RPATH, so the same files
# run on the simulator and on a real GPU; the simulator's libraries serve only as link stubs.

SCENARIO_DIR := $(BUILD)/tests/scenarios
SCENARIO_TOOLKITS := 12 13 12_per_thread 13_per_thread

major_of = $(firstword $(subst _, ,$(1)))
is_per_thread = $(findstring per_thread,$(1))

# $(call scenario_objects,TOOLKIT,SOURCES): SOURCES under tests/, without their endings.
scenario_objects = $(patsubst %,$(BUILD)/obj/tests/cuda$(1)/%.o,$(2))
scenario_base = $(call scenario_objects,$(1),$(addprefix scenarios/,scenario $(2)))

define scenario_link
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CXX) -pthread $(LDFLAGS) $(1) -o $@ -Wl,--as-needed $^ -ldl -lrt
endef

# Machine code for common GPUs, since a driver cannot compile the PTX of a newer toolkit.
SCENARIO_NVCC_FLAGS := -I. --no-compress -Werror all-warnings -arch=compute_75 \
	-code=sm_75,sm_80,sm_90,compute_75

# Unoptimised, so that every function keeps its frame for the reports to name.
define scenario_toolkit_rules
$(BUILD)/obj/tests/cuda$(1)/%.o: OWN_CFLAGS = -O0 -g1 $(call includes,cuda$(2) nccl cudnn) \
	$(if $(call is_per_thread,$(1)),-DCUDA_API_PER_THREAD_DEFAULT_STREAM)

$(BUILD)/obj/tests/cuda$(1)/%.o: tests/%.c | $(call dep,cuda$(2) nccl cudnn)
	$$(compile)

$(call scenario_objects,$(1),scenarios/kernels): tests/scenarios/kernels.cu \
		tests/scenarios/kernels.h | $(call dep,cuda$(2))
	$$(call say,NVCC,$$@)
	$(Q)mkdir -p $$(@D)
	$(Q)$(DEPS)/cuda$(2)/bin/nvcc $(SCENARIO_NVCC_FLAGS) \
		$(if $(call is_per_thread,$(1)),--default-stream per-thread) -c $$< -o $$@

TEST_INPUTS += $(SCENARIO_DIR)/driver_forms_$(1)
$(SCENARIO_DIR)/driver_forms_$(1): $(call scenario_base,$(1),contest driver_forms) \
		$(SIM_DIR)/libcuda.so.1
	$$(call scenario_link)
endef
$(foreach toolkit,$(SCENARIO_TOOLKITS), \
	$(eval $(call scenario_toolkit_rules,$(toolkit),$(call major_of,$(toolkit)))))

# $(call scenario_program,PATH,INPUTS)
define scenario_program
TEST_INPUTS += $(1)
$(1): $(2)
	$$(call scenario_link)
endef

# $(call with_each_runtime,PATH,TOOLKIT,INPUTS). NVIDIA's static runtime needs NVIDIA's driver, and
# the simulator's needs the simulator.
with_each_runtime = \
	$(eval $(call scenario_program,$(1)_$(2),$(3) $(SIM_DIR)/libcudart.so.$(call major_of,$(2)))) \
	$(if $(call is_per_thread,$(2)),, \
		$(eval $(call scenario_program,$(1)_$(2)_static, \
			$(3) $(BUILD)/sim-static/libcudart_static_$(2).a)) \
		$(eval $(call scenario_program,$(1)_$(2)_nvidia_static, \
			$(3) $(DEPS)/cuda$(2)/lib/libcudart_static.a)))

$(DEPS)/cuda%/lib/libcudart_static.a: | $(DEPS)/cuda%/.ready ;

$(foreach toolkit,$(SCENARIO_TOOLKITS), \
	$(call with_each_runtime,$(SCENARIO_DIR)/plain,$(toolkit), \
		$(call scenario_base,$(toolkit),kernels fixture races rules healthy bad_values)) \
	$(call with_each_runtime,$(SCENARIO_DIR)/graphs,$(toolkit), \
		$(call scenario_base,$(toolkit),kernels fixture capture graphs graph_changes \
			graph_repeats)) \
	$(call with_each_runtime,$(SCENARIO_DIR)/runtime_forms,$(toolkit), \
		$(call scenario_base,$(toolkit),kernels contest runtime_forms) $(SIM_DIR)/libcuda.so.1))

# $(call library_program,NAME,MAJOR,SOURCES)
library_program = $(eval $(call scenario_program,$(SCENARIO_DIR)/$(1)_$(2), \
	$(call scenario_base,$(2),kernels fixture $(3)) $(SIM_DIR)/libcuda.so.1 $(SIM_DIR)/libnccl.so.2 \
	$(patsubst %,$(SIM_DIR)/lib%.so.$(2),cudart cublas cublasLt)))

$(foreach major,$(SIM_MAJORS), \
	$(call library_program,blas,$(major),contest gemm blas fp8 epilogues) \
	$(call library_program,collectives,$(major),contest world collectives round_trips) \
	$(call library_program,graph_libraries,$(major),gemm world capture graph_libraries) \
	$(call library_program,training,$(major),gemm world training))

$(call library_program,queues,12,gemm world capture queues)

$(eval $(call scenario_program,$(SCENARIO_DIR)/cudnn_12, \
	$(call scenario_base,12,kernels fixture convolution cudnn) \
	$(addprefix $(SIM_DIR)/,libcudart.so.12 libcudnn.so.9)))

$(eval $(call scenario_program,$(SCENARIO_DIR)/rare_calls_12, \
	$(call scenario_base,12,kernels fixture capture contest green rare_order rare_forms \
		flags unseen_writes) \
	$(addprefix $(SIM_DIR)/,libcudart.so.12 libcuda.so.1)))

$(SCENARIO_DIR)/libopaque_driver.so: $(call scenario_objects,13,scenarios/opaque_driver) \
		$(SIM_DIR)/libcuda.so.1
	$(call scenario_link,-shared -Xlinker -soname=$(@F))

TEST_INPUTS += $(SCENARIO_DIR)/opaque_calls
$(SCENARIO_DIR)/opaque_calls: $(call scenario_base,13,kernels fixture opaque_calls) \
		$(SCENARIO_DIR)/libopaque_driver.so $(addprefix $(SIM_DIR)/,libcudart.so.13 libcuda.so.1)
	$(call scenario_link,-Xlinker -rpath-link=$(SIM_DIR))

TEST_INPUTS += $(SCENARIO_DIR)/listing/libcuda.so.1
$(SCENARIO_DIR)/listing/libcuda.so.1: $(call scenario_objects,12,scenarios/listing_driver)
	$(call scenario_link,-shared)

TEST_INPUTS += $(SCENARIO_DIR)/kernels.fatbin
$(SCENARIO_DIR)/kernels.fatbin: tests/scenarios/kernels.cu tests/scenarios/kernels.h | $(call dep,cuda12)
	$(call say,NVCC,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(DEPS)/cuda12/bin/nvcc $(SCENARIO_NVCC_FLAGS) -fatbin $< -o $@

.PHONY: scenarios
scenarios: $(filter $(SCENARIO_DIR)/%,$(TEST_INPUTS))
