# Programs that must behave the same with the guard as without. They build on the scenarios' rules.

HARMLESS_DIR := $(BUILD)/tests/harmless

$(foreach major,$(SIM_MAJORS), \
	$(call with_each_runtime,$(HARMLESS_DIR)/job,$(major), \
		$(call scenario_base,$(major),kernels fixture) \
		$(call scenario_objects,$(major),harmless/calls harmless/lifetime harmless/endings)))

$(eval $(call scenario_program,$(HARMLESS_DIR)/host, \
	$(call scenario_base,12) $(call scenario_objects,12,harmless/host)))

# $(call harmless_library,NAME,INPUTS)
define harmless_library
TEST_INPUTS += $(HARMLESS_DIR)/$(1)
$(HARMLESS_DIR)/$(1): $(2)
	$$(call scenario_link,-shared -Xlinker -soname=$(1))
endef

$(foreach major,$(SIM_MAJORS),$(eval $(call harmless_library,libplugin_$(major).so, \
	$(call scenario_objects,$(major),harmless/plugin) $(SIM_DIR)/libcudart.so.$(major))))
$(eval $(call harmless_library,libchain_inner.so,$(call scenario_objects,12,harmless/chain_inner)))
$(eval $(call harmless_library,libchain_outer.so, \
	$(call scenario_objects,12,harmless/chain_outer) $(HARMLESS_DIR)/libchain_inner.so))

PLUGIN_INPUTS := $(call scenario_objects,12,harmless/plugin) $(SIM_DIR)/libcudart.so.12
$(eval $(call harmless_library,libearly.so,$(call scenario_objects,12,harmless/early) $(PLUGIN_INPUTS)))
$(eval $(call harmless_library,libneighbour.so,$(call scenario_objects,12,harmless/neighbour)))

TEST_INPUTS += $(HARMLESS_DIR)/exceptions
$(HARMLESS_DIR)/exceptions: tests/harmless/exceptions.cc $(PLUGIN_INPUTS)
	$(call scenario_link,-I. $(call includes,cuda12) $(WARNINGS))

# The library with no optimisation, where no tail call can hide a wrapper's frame.
# It checks its invariants.
UNOPTIMISED_DIR := $(HARMLESS_DIR)/unoptimised
UNOPTIMISED_OBJECTS := $(patsubst %.c,$(UNOPTIMISED_DIR)/%.o,$(LIBRARY_SOURCES))
TEST_INPUTS += $(UNOPTIMISED_DIR)/libguard.so

$(UNOPTIMISED_OBJECTS): OWN_CFLAGS := $(GUARD_CFLAGS) -O0 -g0 -DCHECKS_INVARIANTS
$(UNOPTIMISED_OBJECTS): $(UNOPTIMISED_DIR)/%.o: %.c $(call dep,$(LIBRARY_DEPS)) | $(LIBC_DEP)
	$(compile)

$(UNOPTIMISED_DIR)/libguard.so: LINK_TUNING :=
$(UNOPTIMISED_DIR)/libguard.so: $(UNOPTIMISED_OBJECTS) $(ASSEMBLY_OBJECTS) interpose/exports.map
	$(link_library)
	$(Q)ln -sfnr $(PRIVATE_LIBS) $(@D)/guard

# Each depends on the library's object, and so on every header that the object depends on.
TABLES := $(wildcard interpose/*/table_*.c)
TABLE_CHECKS := $(patsubst interpose/%.c,$(HARMLESS_DIR)/%.cuda13,$(TABLES))
TEST_INPUTS += $(TABLE_CHECKS) $(HARMLESS_DIR)/declared_exports.txt

# One build serves both majors, so the rows must agree with CUDA 13's declarations too.
$(HARMLESS_DIR)/%.cuda13: interpose/%.c $(BUILD)/obj/interpose/%.o $(call dep,cuda13)
	$(call say,CHECK,$<)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(BASE_CFLAGS) $(call includes,cudnn cuda13) $(GUARD_CFLAGS) -fsyntax-only $<
	$(Q)touch $@

# The assembler names that the rows and the adapter give their wrappers.
EXPORTING_SOURCES := $(TABLES) interpose/cuda/proc_address.c $(wildcard interpose/torch/*.c)
$(HARMLESS_DIR)/declared_exports.txt: $(call objects,$(EXPORTING_SOURCES))
	$(call say,GEN,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(BASE_CFLAGS) $(GUARD_CFLAGS) -E -P $(EXPORTING_SOURCES) | \
		grep -o '__asm__("[^)]*)' >$@

.PHONY: harmless
harmless: $(filter $(HARMLESS_DIR)/%,$(TEST_INPUTS))
