# The symbols of the product's objects. The unoptimised ones are whole, with nothing left to the link.

STRUCTURE_SYMBOLS := $(BUILD)/tests/structure/symbols.txt
TEST_INPUTS += $(STRUCTURE_SYMBOLS)

$(STRUCTURE_SYMBOLS): $(UNOPTIMISED_OBJECTS) $(ASSEMBLY_OBJECTS) $(COMMAND_OWN_OBJECTS)
	$(call say,GEN,$@)
	$(Q)mkdir -p $(@D)
	$(Q)nm --portability --print-file-name --extern-only $^ | \
		sed 's|^$(UNOPTIMISED_DIR)/||; s|^$(BUILD)/obj/||' >$@
