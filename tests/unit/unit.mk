# Check suites for the parts that need no CUDA: each links only the code that it tests.

UNIT_DIR := $(BUILD)/tests/unit
UNIT_SUITES := $(patsubst tests/unit/%.c,$(UNIT_DIR)/%,$(wildcard tests/unit/check_*.c))
CHECK_SUITES += $(UNIT_SUITES)

UNIT_SUBJECTS := $(filter-out common/loader/driver.c common/loader/unwinder.c common/loader/native_stacks.c \
		common/results/suppressions.c reducers/findings/ledger.c reducers/findings/trace_queue.c reducers/scan/% \
		reducers/operands/% reducers/faults/% reducers/journal/% \
		reducers/engine.c reducers/handlers/% $(patsubst %,reducers/graphs/%.c,executables plan recording scan_nodes \
		scan_positions scan_layout graph_flow outline outline_walk short_cut hidden_ops blocks),$(call files_under,common reducers report/wording,c)) \
	interpose/kernels/pointer_uses.c interpose/kernels/cubin_ptx.c

$(call objects,$(wildcard tests/unit/*.c)): OWN_CFLAGS := $(call includes,check)
$(call objects,$(wildcard tests/unit/*.c)): $(call dep,check)

$(UNIT_DIR)/check_%: $(call objects,tests/unit/check_%.c tests/unit/fixture.c tests/unit/tensors.c \
		$(UNIT_SUBJECTS))
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -pthread $^ $(DEMANGLER) -o $@ $(call test_libs,check) -lm

$(call objects,tests/unit/check_cudnn.c): OWN_CFLAGS += $(call includes,$(TOOLKIT) cudnn)
$(call objects,tests/unit/check_cudnn.c): $(call dep,$(TOOLKIT) cudnn)
$(UNIT_DIR)/check_cudnn: $(call objects,$(patsubst %,interpose/cudnn/%.c,descriptors layout roles summary))
