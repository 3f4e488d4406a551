# Measurements of the guard on the simulator: see docs/figures.md. ARGS goes to the harness.

RECENT_DEEPSPEED := deepspeed-0.20.3
TRIAL := $(PYTEST_ENVIRONMENT) PYTHONPATH=tests $(DEPS)/torch/bin/python -m
TRIAL_INPUTS := $(GUARD_FILES) $(SIM_FILES) $(call dep,torch)

.PHONY: planted healthy overflow
planted overflow: $(TRIAL_INPUTS)
	$(Q)$(TRIAL) trials.$@ $(ARGS)

healthy: $(TRIAL_INPUTS) $(call dep,$(RECENT_DEEPSPEED))
	$(Q)$(TRIAL) trials.$@ --deepspeed $(DEPS)/$(RECENT_DEEPSPEED)/site $(ARGS)

test-torch: $(call dep,$(RECENT_DEEPSPEED))

BUCKET_RELEASES := $(addprefix deepspeed-,0.14.2 0.14.3 0.17.4 0.17.5)

.PHONY: frameworks sanitizer
frameworks sanitizer: $(TRIAL_INPUTS) $(call dep,$(RECENT_DEEPSPEED) $(BUCKET_RELEASES))
	$(Q)$(TRIAL) trials.$@ $(ARGS)

frameworks: $(call dep,deepspeed-0.19.3)
sanitizer: $(call dep,$(DEEPSPEED_RELEASES))

test-torch: $(call dep,$(BUCKET_RELEASES))
