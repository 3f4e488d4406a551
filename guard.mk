# libguard.so and the guard command.

# The toolkit whose headers and compiler build the library. With cuda13 the scans need a CUDA 13
# driver and do not run on Volta.
TOOLKIT ?= cuda12

LIBRARY := $(BUILD)/lib/libguard.so
COMMAND := $(BUILD)/bin/guard
PRIVATE_LIBS := $(BUILD)/lib/guard
GUARD_FILES := $(LIBRARY) $(COMMAND) $(PRIVATE_LIBS)/libunwind.so.8 $(PRIVATE_LIBS)/libjansson.so.4

# What jobs include or import.
INTERFACE_FILES := $(BUILD)/include/guard.h \
	$(addprefix $(PRIVATE_LIBS)/python/libguard/,__init__.py py.typed)

# $(call files_under,FOLDERS,SUFFIX)
files_under = $(sort $(shell find $(1) -name '*.$(2)'))

BASE_SOURCES := $(filter-out %/mutexes.c,$(wildcard common/base/*.c))
LIBRARY_FOLDERS := common interpose reducers report
LIBRARY_SOURCES := $(call files_under,$(LIBRARY_FOLDERS),c)
ASSEMBLY_OBJECTS := $(patsubst %.S,$(BUILD)/obj/%.o,$(call files_under,$(LIBRARY_FOLDERS),S))
LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES)) $(ASSEMBLY_OBJECTS)

# What every op goes through is optimised as a whole when the library is linked. Those objects are
# kept apart, so that the command and the unit tests link quickly.
HOT_SOURCES := $(patsubst %,common/%.c,base/message $(addprefix containers/,clock intervals range_tree) \
		containers/table launch/iterator_snapshot loader/driver loader/native_stacks $(addprefix model/,dtype op progress shape step_window view) results/coverage results/lost_hooks \
		signals/pages) \
	$(patsubst %,interpose/%.c,$(addprefix call/,call handles issue) core/hook core/stage \
		blas/gemms blas/workspaces companion/companion \
		$(addprefix callsite/,callsite modules place python_frames regions steps) kernels/kernel kernels/launches \
		$(addprefix operators/,scalar_type stack tensor) \
		$(addprefix torch/,adapter autograd current_stream dispatcher iterator query_source self_check)) \
	$(patsubst %,reducers/%.c,engine findings/ledger findings/trace_queue \
		handlers/buffers handlers/work $(addprefix journal/,journal reading writing) memory/aliases \
		memory/memory $(patsubst reducers/%.c,%,$(wildcard reducers/operands/*.c)) \
		$(addprefix graphs/,graph_buffers outline_walk recording scan_layout short_cut) \
		$(addprefix provenance/,dataflow recent_ops suspects verdicts version) \
		$(addprefix order/,backlog disputes flags host_transfers issued_ops order pairs queries sides \
			streams unseen_waits) sampling/watch \
		$(addprefix scan/,held queue scans) \
		$(addprefix values/,arrivals attribution gauges op_ranges pending_ops propagation scan_plan shadow_map unsampled unwritten)) \
	report/process.c
HOT_OBJECTS := $(patsubst %.c,$(BUILD)/obj/hot/%.o,$(HOT_SOURCES))
LINKED_OBJECTS := $(HOT_OBJECTS) $(filter-out $(call objects,$(HOT_SOURCES)),$(LIBRARY_OBJECTS))
# A string instruction takes longer to start than libc takes to clear a struct.
TUNING := -mstringop-strategy=libcall -fno-plt
LINK_TUNING := -flto -flto-partition=one
COMMAND_OWN_OBJECTS := $(call objects,$(call files_under,command,c))
PAGE_STYLE := $(BUILD)/obj/command/html/style.o
COMMAND_OBJECTS := $(COMMAND_OWN_OBJECTS) $(PAGE_STYLE) \
	$(call objects,$(wildcard report/text/*.c) $(BASE_SOURCES)) \
	$(call objects,$(patsubst %,common/%.c,containers/table model/control model/dtype model/shape model/site \
		results/coverage results/lost_hooks results/suppressions system/system))

LIBRARY_DEPS := $(TOOLKIT) nccl cudnn nvtx libunwind
GUARD_CFLAGS := -DGUARD_VERSION='"$(VERSION)"' $(call includes,$(LIBRARY_DEPS) jansson)

# PyTorch's C++ exceptions pass through the adapter's frames.
$(LIBRARY_OBJECTS) $(COMMAND_OWN_OBJECTS): OWN_CFLAGS := $(GUARD_CFLAGS) -fasynchronous-unwind-tables
$(LIBRARY_OBJECTS): OWN_CFLAGS += $(TUNING)
$(HOT_OBJECTS): OWN_CFLAGS := $(GUARD_CFLAGS) -fasynchronous-unwind-tables $(TUNING) -flto
$(LIBRARY_OBJECTS) $(HOT_OBJECTS): $(call dep,$(LIBRARY_DEPS))
$(COMMAND_OWN_OBJECTS): $(call dep,jansson)

$(BUILD)/obj/hot/%.o: %.c | $(LIBC_DEP)
	$(compile)

$(BUILD)/obj/%.o: %.S | $(LIBC_DEP)
	$(compile)

SCAN_IMAGE := $(BUILD)/obj/reducers/scan/kernels.fatbin
$(BUILD)/obj/reducers/scan/image.o: $(SCAN_IMAGE)
$(BUILD)/obj/reducers/scan/image.o: OWN_CFLAGS += -DSCAN_IMAGE='"$(SCAN_IMAGE)"'
$(BUILD)/obj/interpose/companion/companion_source.o: $(wildcard interpose/companion/*.py)
$(PAGE_STYLE): command/html/style.css

# Machine code runs on later GPUs of the same major version; the PTX serves all the rest.
# Ampere adds warp reductions to the oldest PTX, and Hopper adds comparisons of half words.
SCAN_ARCHITECTURES := $(if $(filter cuda12,$(TOOLKIT)),70,75) 80 90 100 120
OLDEST_ARCHITECTURE := compute_$(firstword $(SCAN_ARCHITECTURES))
comma := ,
SCAN_TARGETS := \
	-gencode 'arch=$(OLDEST_ARCHITECTURE),code=[sm_$(firstword $(SCAN_ARCHITECTURES)),$(OLDEST_ARCHITECTURE)]' \
	-gencode arch=compute_80,code=sm_80 \
	-gencode 'arch=compute_90,code=[sm_90,sm_100,sm_120,compute_90]'

# Uncompressed, since older drivers cannot read what newer toolkits compress.
$(SCAN_IMAGE): reducers/scan/kernels.cu reducers/scan/job.h $(wildcard reducers/scan/*.cuh) $(call dep,$(TOOLKIT))
	$(call say,NVCC,$<)
	$(if $(filter cuda12,$(TOOLKIT)),,@echo "note: built with $(TOOLKIT), the scans need a CUDA 13 driver (580 or later)")
	$(Q)mkdir -p $(@D)
	$(Q)$(DEPS)/$(TOOLKIT)/bin/nvcc -fatbin --no-compress -O3 -std=c++17 -I. -Werror all-warnings \
		-Wno-deprecated-gpu-targets $(SCAN_TARGETS) $< -o $@

# The archive gives the demangler, which is plain C, and nothing else.
DEMANGLER = $(shell $(CXX) -print-file-name=libsupc++.a)

# Bound at once: the loader's resolver must not run in the handler of GUARD_HOST_ACCESS.
define link_library
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LIBC_LDFLAGS) $(LDFLAGS) -shared -pthread $(LINK_TUNING) -o $@ \
		$(filter %.o,$^) $(DEMANGLER) $(LIBC_LIBS) \
		-Wl,-soname,libguard.so,--version-script=interpose/exports.map,--exclude-libs,ALL \
		-Wl,-Bsymbolic-functions,-z,defs,-z,nodelete,-z,now
endef

$(LIBRARY): $(LINKED_OBJECTS) interpose/exports.map
	$(link_library)

$(COMMAND): $(COMMAND_OBJECTS) $(PRIVATE_LIBS)/libjansson.so.4
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LIBC_LDFLAGS) $(LDFLAGS) -pthread -o $@ $^ $(LIBC_LIBS) -lm \
		-Wl,-rpath,'$$ORIGIN/../lib/guard'

# Copies, so that the build works wherever it is moved.
$(PRIVATE_LIBS)/libunwind.so.8: $(call dep,libunwind)
	$(Q)install -D $(DEPS)/libunwind/lib/$(@F) $@

$(PRIVATE_LIBS)/libjansson.so.4: $(call dep,jansson)
	$(Q)install -D $(DEPS)/jansson/lib/$(@F) $@

$(BUILD)/include/%: common/%
	$(Q)install -D -m 644 $< $@

$(PRIVATE_LIBS)/python/%: python/%
	$(Q)install -D -m 644 $< $@

all: $(GUARD_FILES) $(INTERFACE_FILES)
