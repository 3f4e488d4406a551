# A program that hands the report made-up findings and ops, in the reducers' place.

PLAYER := $(BUILD)/tests/command/player
TEST_INPUTS += $(PLAYER)

# From an archive the linker takes only what the report needs.
$(PLAYER).a: $(filter-out $(BUILD)/obj/interpose/%,$(LIBRARY_OBJECTS))
	$(call say,AR,$@)
	$(Q)mkdir -p $(@D)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(PLAYER): $(call objects,tests/command/player.c) $(PLAYER).a
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -pthread $^ $(DEMANGLER) -ldl -lm -o $@

# That program links the log's store on its own.
$(BUILD)/tests/faults/shedding: $(call objects,report/log/log_rewrite.c report/log/scoreboard.c)

include tests/ranks/log_load.mk
