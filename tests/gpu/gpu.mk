# "make gpu-check", and the bundle that lets it run on a machine with no network and no compiler.

PROBE_DIR := $(BUILD)/tests/gpu
PROBE_OBJ := $(BUILD)/obj/tests/gpu
PROBE_PROGRAMS := $(patsubst %,$(PROBE_DIR)/%_probes,driver scanner bandwidth nccl \
	shared_runtime static_runtime sim_static_runtime)

$(call objects,$(wildcard tests/gpu/*.c)): OWN_CFLAGS := $(call includes,$(TOOLKIT) nccl)
$(call objects,$(wildcard tests/gpu/*.c)): | $(call dep,$(TOOLKIT) nccl)

$(PROBE_OBJ)/runtime_probes.o: tests/gpu/runtime_probes.cu tests/gpu/probe.h $(call dep,$(TOOLKIT))
	$(call say,NVCC,$<)
	$(Q)mkdir -p $(@D)
	$(Q)$(NVCC_FOR_ANY_GPU) -c $< -o $@

# The simulator's libraries serve as link stubs: the programs carry no RPATH.
TOOLKIT_MAJOR := $(patsubst cuda%,%,$(TOOLKIT))
PROBE_DEVICE := $(PROBE_OBJ)/device.o $(SIM_DIR)/libcuda.so.1
$(PROBE_DIR)/driver_probes: $(PROBE_OBJ)/driver_probes.o $(SCANNER_OBJECTS) $(PROBE_DEVICE)
$(PROBE_DIR)/scanner_probes: $(PROBE_OBJ)/scanner_probes.o $(SCANNER_OBJECTS) $(PROBE_DEVICE)
$(PROBE_DIR)/bandwidth_probes: $(PROBE_OBJ)/bandwidth_probes.o $(SCANNER_OBJECTS) $(PROBE_DEVICE)
$(PROBE_DIR)/nccl_probes: $(PROBE_OBJ)/nccl_probes.o $(PROBE_DEVICE) $(SIM_DIR)/libnccl.so.2
$(PROBE_DIR)/shared_runtime_probes: $(PROBE_OBJ)/runtime_probes.o \
	$(BUILD)/nvidia/libcudart.so.$(TOOLKIT_MAJOR)
$(PROBE_DIR)/sim_static_runtime_probes: $(PROBE_OBJ)/runtime_probes.o \
	$(BUILD)/sim-static/libcudart_static_$(TOOLKIT_MAJOR).a
$(PROBE_DIR)/static_runtime_probes: $(PROBE_OBJ)/runtime_probes.o
$(PROBE_DIR)/static_runtime_probes: OWN_LIBS := $(DEPS)/$(TOOLKIT)/lib/libcudart_static.a

$(PROBE_PROGRAMS): $(PROBE_OBJ)/probe.o
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CXX) -pthread $(filter %.o,$^) $(filter-out %.o,$^) $(OWN_LIBS) -o $@ -ldl -lrt -lm

# The bundle has the layout of a build folder, so that LIBGUARD_BUILD can name it.
BUNDLE := $(BUILD)/gpu-check
BUNDLE_STAMP := $(BUNDLE)/built.txt
# With the source tree, it must fit in 64 MiB.
BUNDLE_LIMIT_MIB := 57
BUNDLED_RELEASES := deepspeed-0.13.4 deepspeed-0.13.5
# The other languages that Pygments knows take 4 MiB.
PYTEST_LEXERS := __init__ _mapping diff python
BUNDLED_FILES := $(GUARD_FILES) $(INTERFACE_FILES) $(SIM_FILES) $(SCAN_SUITE) $(PROBE_PROGRAMS) \
	$(filter $(BUILD)/tests/scenarios/%,$(TEST_INPUTS)) \
	$(patsubst %,$(BUILD)/nvidia/libcudart.so.%,$(SIM_MAJORS))

.PHONY: gpu-check gpu-check-bundle gpu-check-rehearsal
gpu-check-bundle: $(BUNDLED_FILES) demo-files \
		$(call dep,check portable-pytest portable-extras $(BUNDLED_RELEASES))
	$(call say,BUNDLE,$(BUNDLE))
	$(Q)rm -rf $(BUNDLE)
	$(Q)for file in $(patsubst $(BUILD)/%,%,$(filter-out %.a,$(BUNDLED_FILES)) $(DEMO_PROGRAM)); do \
		install -D $(BUILD)/$$file $(BUNDLE)/$$file || exit 1; \
	done
	$(Q)find $(addprefix $(BUNDLE)/,tests bin lib/guard/sim) -type f -exec strip --strip-debug {} + 2>/dev/null || true
	$(Q)objcopy --compress-debug-sections $(BUNDLE)/lib/libguard.so
	$(Q)for package in portable-pytest portable-extras $(BUNDLED_RELEASES); do \
		mkdir -p $(BUNDLE)/python/$$package/site && \
		tar -C $(DEPS)/$$package/site --exclude=__pycache__ --exclude=./bin -chf - . | \
			tar -C $(BUNDLE)/python/$$package/site -xf - || exit 1; \
	done
	$(Q)find $(BUNDLE)/python/portable-pytest/site/pygments/lexers -type f \
		$(patsubst %,! -name %.py,$(PYTEST_LEXERS)) -delete
	$(Q)mkdir $(BUNDLE)/support
	$(Q)ldd $(SCAN_SUITE) | awk '/libcheck|libsubunit/ { print $$3 }' | \
		xargs -r cp -L -t $(BUNDLE)/support
	$(Q)size=$$(du -sm $(BUNDLE) | cut -f1); echo "$(BUNDLE) holds $$size MiB"; \
		[ $$size -lt $(BUNDLE_LIMIT_MIB) ] || { echo "the limit is $(BUNDLE_LIMIT_MIB) MiB"; exit 1; }
	$(Q)echo "$$(git describe --always --dirty 2>/dev/null || echo $(VERSION)), $$(date -u +'%F %R') UTC" \
		>$(BUNDLE_STAMP)

# A copied tree has the bundle but not the toolkit, and its file times mean nothing.
HAS_ONLY_BUNDLE = $(and $(wildcard $(BUNDLE_STAMP)),$(if $(realpath $(DEPS)/$(TOOLKIT)/include),,yes))

PYTHON ?= python3
GPU_CHECK = $(PYTHON) -B tests/gpu/run.py $(BUNDLE) --logs $(BUILD)/gpu-check-logs
UPDATE_BUNDLE = $(if $(HAS_ONLY_BUNDLE), \
	echo "gpu-check: there is no $(DEPS)/$(TOOLKIT): using $(BUNDLE) as it is", \
	$(MAKE) --no-print-directory gpu-check-bundle)

gpu-check:
	$(Q)$(PYTHON) -B scripts/real_gpu.py gpus >/dev/null || { \
		echo "gpu-check needs a real GPU; 'make gpu-check-rehearsal' uses the simulator" >&2; exit 1; }
	+$(Q)$(UPDATE_BUNDLE)
	$(Q)$(GPU_CHECK) $(GPU_CHECK_FLAGS)

gpu-check-rehearsal:
	+$(Q)$(UPDATE_BUNDLE)
	$(Q)$(GPU_CHECK) --rehearsal $(GPU_CHECK_FLAGS)
