# Installing and packing. The pieces find each other by relative paths, so any prefix will do.

INSTALLED_FILES := $(GUARD_FILES) $(filter $(BUILD)/lib/%,$(SIM_FILES))
DIST_NAME := libguard-$(VERSION)-linux-x86_64

# $(call install_under,FOLDER)
define install_under
	$(Q)for file in $(INSTALLED_FILES:$(BUILD)/%=%); do \
		install -D $(BUILD)/$$file '$(1)'/$$file || exit 1; \
	done
	$(Q)for file in $(INTERFACE_FILES:$(BUILD)/%=%); do \
		install -D -m 644 $(BUILD)/$$file '$(1)'/$$file || exit 1; \
	done
	$(Q)install -D -m 644 -t '$(1)/share/doc/libguard' LICENSE README.md
	$(Q)install -D -m 644 -t '$(1)/share/doc/libguard/docs' $(wildcard docs/*.md)
endef

.PHONY: install dist
install: $(INSTALLED_FILES) $(INTERFACE_FILES)
	$(call install_under,$(DESTDIR)$(PREFIX))

dist: $(INSTALLED_FILES) $(INTERFACE_FILES)
	$(Q)rm -rf $(BUILD)/$(DIST_NAME)
	$(call install_under,$(BUILD)/$(DIST_NAME))
	$(call say,TAR,$(BUILD)/$(DIST_NAME).tar.gz)
	$(Q)tar -C $(BUILD) -czf $(BUILD)/$(DIST_NAME).tar.gz $(DIST_NAME)
