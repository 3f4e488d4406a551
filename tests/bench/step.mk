# A PyTorch training step under the guard and its peers: see docs/figures.md. ARGS goes to the harness.

.PHONY: bench-step
bench-step: $(GUARD_FILES) $(SIM_FILES) $(SCAN_STAND_IN) $(call dep,torch)
	$(Q)$(PYTEST_ENVIRONMENT) PYTHONPATH=tests $(DEPS)/torch/bin/python -m bench.step_time $(ARGS)

test-torch: $(SCAN_STAND_IN)
