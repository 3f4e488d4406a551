# PyTorch's own database of operators under the guard: see docs/figures.md.

OPINFO_ENVIRONMENT := $(if $(PYPI),torch-$(PYPI),torch)

.PHONY: opinfo
opinfo: $(GUARD_FILES) $(INTERFACE_FILES) $(SIM_FILES) $(call dep,pytest opinfo $(OPINFO_ENVIRONMENT))
	$(Q)$(PYTEST_ENVIRONMENT) PYTHONPATH=tests $$(realpath $(DEPS)/pytest/bin)/python3 -m opinfo.table \
		--python $$(realpath $(DEPS)/$(OPINFO_ENVIRONMENT)/bin)/python \
		$(if $(PYPI),--no-kernels) $(ARGS)

test-torch test-packages: $(call dep,opinfo)
