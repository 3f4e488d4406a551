# The simulated GPU: stand-ins for the driver, the runtime, cuBLAS, cuDNN and NCCL.

SIM_DIR := $(BUILD)/lib/guard/sim
SIM_OBJ := $(BUILD)/obj/sim
SIM_MAJORS := 12 13

SIM_FILES := $(SIM_DIR)/libcuda.so.1 $(SIM_DIR)/libnccl.so.2 $(SIM_DIR)/libcudnn.so.9 $(PTX_FILES) \
	$(foreach major,$(SIM_MAJORS),$(BUILD)/sim-static/libcudart_static_$(major).a \
		$(patsubst %,$(SIM_DIR)/lib%.so.$(major),cudart cublas cublasLt))

.PHONY: sim
sim: $(SIM_FILES)

# The version scripts decide what is exported.
SIM_CFLAGS := -fvisibility=default -fno-semantic-interposition -Wno-deprecated-declarations

# $(call sim_objects,MAJOR,SOURCES): SOURCES under sim/, built against that CUDA's headers.
sim_objects = $(patsubst sim/%.c,$(SIM_OBJ)/cuda$(1)/%.o,$(2))
# $(call sim_interface,MAJOR,LIBRARY): the generated stubs and the version script.
sim_interface = $(SIM_OBJ)/cuda$(1)/lib$(2).o $(SIM_OBJ)/cuda$(1)/lib$(2).map
sim_client = $(call sim_objects,$(1),sim/client/client.c sim/shared/support.c)
sim_runtime = $(call sim_objects,$(1),$(wildcard sim/runtime/*.c)) $(call sim_client,$(1)) \
	$(call sim_interface,$(1),cudart)
sim_library = $(call sim_objects,$(1),sim/client/kernels.c sim/shared/numbers.c) $(call sim_client,$(1))
SIM_GEMM := $(call sim_objects,13,$(patsubst %,sim/blas/%.c,gemm launch product epilogue matrix)) \
	$(call sim_library,13)

define sim_link
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) -shared -pthread $(LIBC_LDFLAGS) $(LDFLAGS) \
		-Wl,-soname,$(@F),-Bsymbolic,-z,defs,-z,nodelete \
		-Wl,--version-script,$(filter %.map,$^) $(filter %.o,$^) -o $@ $(1) $(LIBC_LIBS)
endef

define sim_rules
$(SIM_OBJ)/cuda$(1)/%.o: OWN_CFLAGS = $(SIM_CFLAGS) $(call includes,cuda$(1) nccl cudnn) $$(SIM_TUNING)
$(SIM_OBJ)/cuda$(1)/lib%.o: SIM_TUNING = -O0 -g0

$(SIM_OBJ)/cuda$(1)/%.o: sim/%.c | $(call dep,cuda$(1) nccl cudnn) $(LIBC_DEP)
	$$(compile)

$(SIM_OBJ)/cuda$(1)/lib%.o: $(SIM_OBJ)/cuda$(1)/lib%.c | $(LIBC_DEP)
	$$(compile)

$(SIM_OBJ)/cuda$(1)/lib%.c $(SIM_OBJ)/cuda$(1)/lib%.map: sim/generate.py sim/newer_functions.txt \
		| $(call dep,cuda$(1) nccl cudnn)
	$$(call say,GEN,$$(basename $$@))
	$(Q)mkdir -p $$(@D)
	$(Q)python3 sim/generate.py $$* $$(basename $$@) \
		--compiler '$(CC) $(call includes,cuda$(1) nccl cudnn)' \
		$$(if $$(filter cuda nccl,$$*),,--node lib$$*.so.$$(if $$(filter cudnn,$$*),9,$(1)))

$(SIM_DIR)/libcudart.so.$(1): $(call sim_runtime,$(1))
	$$(sim_link)

$(BUILD)/sim-static/libcudart_static_$(1).a: $(call sim_runtime,$(1))

$(SIM_DIR)/libcublas.so.$(1): $(call sim_objects,$(1),sim/blas/handle.c sim/blas/routines.c) \
		$(SIM_GEMM) $(call sim_interface,$(1),cublas)
	$$(sim_link)

$(SIM_DIR)/libcublasLt.so.$(1): $(call sim_objects,$(1),$(wildcard sim/blas/lt_*.c)) \
		$(SIM_GEMM) $(call sim_interface,$(1),cublasLt)
	$$(sim_link)
endef
$(foreach major,$(SIM_MAJORS),$(eval $(call sim_rules,$(major))))

$(SIM_OBJ)/cuda13/blas/product.o: SIM_TUNING = -ftree-vectorize -fvect-cost-model=dynamic

$(SIM_DIR)/libcuda.so.1: $(call sim_objects,13,$(wildcard sim/driver/*.c sim/shared/*.c)) \
		$(PTX_OBJECTS) $(call sim_interface,13,cuda) | $(PTX_FILES)
	$(call sim_link,$(PTX_LIBS))

$(SIM_DIR)/libnccl.so.2: $(call sim_objects,13,$(wildcard sim/nccl/*.c)) \
		$(call sim_library,13) $(call sim_interface,13,nccl)
	$(sim_link)

# Built as for CUDA 12, whose programs and drivers it then serves too.
$(SIM_DIR)/libcudnn.so.9: $(call sim_objects,12,$(wildcard sim/cudnn/*.c)) \
		$(call sim_library,12) $(call sim_interface,12,cudnn)
	$(sim_link)

# One object, so that a weak stub is never taken in place of a definition. As in NVIDIA's archive,
# the API is hidden, which keeps it out of the program's dynamic symbols; the rest is local.
$(BUILD)/sim-static/libcudart_static_%.a:
	$(call say,AR,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) -r -nostdlib $(filter %.o,$^) -o $@.open.o
	$(Q)objcopy --wildcard --keep-global-symbol='cuda*' --keep-global-symbol='__cuda*' $@.open.o
	$(Q)nm --extern-only --defined-only $@.open.o | awk '{ print ".hidden", $$3 }' | \
		$(CC) -c -x assembler -Wa,--noexecstack - -o $@.hide.o
	$(Q)$(CC) -r -nostdlib $@.open.o $@.hide.o -o $@.o
	$(Q)rm -f $@ && $(AR) rcs $@ $@.o && rm $@.open.o $@.hide.o $@.o

-include tests/sim/sim_tests.mk
