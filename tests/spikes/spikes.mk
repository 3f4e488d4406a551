# The check for spikes, on the statistics of real training.

SPIKES_DIR := $(BUILD)/tests/spikes
TEST_INPUTS += $(SPIKES_DIR)/player

$(SPIKES_DIR)/player: $(call objects,tests/spikes/player.c) $(PLAYER).a
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -pthread $^ $(DEMANGLER) -ldl -lm -o $@

# Trains every run afresh. Those in tests/spikes/recorded are copies from here.
.PHONY: spikes
spikes: $(SPIKES_DIR)/player $(call dep,torch)
	$(Q)$(PYTEST_ENVIRONMENT) $(DEPS)/torch/bin/python tests/spikes/record_training.py $(SPIKES_DIR)
	$(Q)$(PYTEST_ENVIRONMENT) PYTHONPATH=tests $(DEPS)/torch/bin/python tests/spikes/playback.py $(SPIKES_DIR)
