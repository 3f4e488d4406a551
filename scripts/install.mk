# Installing and packing. The pieces find each other by relative paths, so any prefix will do.
# Each is first built at its place under $(BUILD).

CARRIED_LIBRARIES := jansson libunwind lz4 zstd
DOC_DIR := $(BUILD)/share/doc/libguard
MAN_DIR := $(BUILD)/share/man/man1
PKG_CONFIG_FILE := $(BUILD)/lib/pkgconfig/libguard.pc

DOC_FILES := $(addprefix $(DOC_DIR)/,LICENSE README.md CHANGELOG.md $(wildcard docs/*.* docs/*/*.*)) \
	$(CARRIED_LIBRARIES:%=$(DOC_DIR)/licences/%.txt) $(MAN_DIR)/guard.1 $(MAN_DIR)/guard-deepspeed.1
INSTALLED_FILES := $(sort $(GUARD_FILES) $(INTERFACE_FILES) $(LAUNCHER_FILES) $(PKG_CONFIG_FILE) \
	$(filter $(BUILD)/lib/%,$(SIM_FILES)) $(DOC_FILES))
INSTALLED_PATHS := $(INSTALLED_FILES:$(BUILD)/%=%)

all: $(PKG_CONFIG_FILE)

$(PKG_CONFIG_FILE): scripts/libguard.pc.in Makefile
	$(Q)mkdir -p $(@D)
	$(Q)sed 's/@VERSION@/$(VERSION)/' $< >$@

$(DOC_DIR)/licences/%.txt: $(DEPS)/%/.ready
	$(Q)install -D -m 644 $(DEPS)/$*/licence $@

$(DOC_DIR)/%: %
	$(Q)install -D -m 644 $< $@

$(MAN_DIR)/guard.1: scripts/man/man_page.py scripts/man/guard.1.in $(COMMAND)
	$(call say,GEN,$@)
	$(Q)mkdir -p $(@D)
	$(Q)python3 $^ >$@

$(MAN_DIR)/guard-deepspeed.1:
	$(Q)mkdir -p $(@D)
	$(Q)echo '.so man1/guard.1' >$@

# $(call install_under,SHELL_WORD)
define install_under
	$(Q)for file in $(INSTALLED_PATHS); do \
		if [ -x $(BUILD)/$$file ]; then mode=755; else mode=644; fi; \
		install -D -m $$mode -- $(BUILD)/$$file $(1)/$$file || exit 1; \
	done
endef

# Through the environment, a path may hold any character. Not every shell expands "PREFIX=~/x".
install uninstall: export FINAL_PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
install uninstall: export STAGE := $(DESTDIR)

.PHONY: install uninstall dist wheel wheel-tree
install: $(INSTALLED_FILES)
	$(call install_under,"$$STAGE$$FINAL_PREFIX")
	@case "$$FINAL_PREFIX" in *[\ :]*) \
		echo "warning: LD_PRELOAD cannot hold a space or a colon; move $$FINAL_PREFIX before use" >&2; \
	esac

uninstall:
	$(Q)cd -- "$$STAGE$$FINAL_PREFIX" && rm -f $(INSTALLED_PATHS) && \
	rm -rf lib/guard/python/libguard/__pycache__ && \
	for folder in lib/guard share/libguard share/doc/libguard; do \
		[ ! -d $$folder ] || find $$folder -type d -empty -delete; \
	done

DIST_NAME := libguard-$(VERSION)-linux-x86_64

dist: $(INSTALLED_FILES)
	$(Q)rm -rf $(BUILD)/$(DIST_NAME)
	$(call install_under,$(BUILD)/$(DIST_NAME))
	$(call say,TAR,$(BUILD)/$(DIST_NAME).tar.gz)
	$(Q)tar -C $(BUILD) --owner=0 --group=0 --numeric-owner --sort=name \
		-czf $(BUILD)/$(DIST_NAME).tar.gz $(DIST_NAME)

# pip calls scripts/wheel/hook.py, which comes back here for wheel-tree.
wheel:
	$(Q)python3 -m pip wheel --no-deps --wheel-dir $(BUILD) .

WHEEL_TREE := $(BUILD)/wheel
WHEEL_PREFIX := libexec/libguard
FORWARDER := $(BUILD)/obj/scripts/wheel/forward

$(FORWARDER): $(FORWARDER).o
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LIBC_LDFLAGS) $(LDFLAGS) $^ -o $@

# A prefix of its own, since "pip install --target" drops whatever a wheel puts under lib.
# With a file at its top, "pip uninstall" leaves none of its folders behind.
wheel-tree: $(INSTALLED_FILES) $(FORWARDER)
	$(Q)rm -rf $(WHEEL_TREE)
	$(call install_under,$(WHEEL_TREE)/data/$(WHEEL_PREFIX))
	$(Q)install -m 644 LICENSE $(WHEEL_TREE)/data/$(WHEEL_PREFIX)
	$(Q)mkdir -p $(WHEEL_TREE)/data/share $(WHEEL_TREE)/scripts
	$(Q)mv $(WHEEL_TREE)/data/$(WHEEL_PREFIX)/share/man $(WHEEL_TREE)/data/share/
	$(Q)for name in $(notdir $(filter bin/%,$(INSTALLED_PATHS))); do \
		install $(FORWARDER) $(WHEEL_TREE)/scripts/$$name || exit 1; \
	done
