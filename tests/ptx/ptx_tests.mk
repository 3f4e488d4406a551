# The Check suite for the PTX interpreter, and one set of kernels in each kind of image.

PTX_TEST_DIR := $(BUILD)/tests/ptx
PTX_TEST_OBJECTS := $(call objects,$(wildcard tests/ptx/*.c))
PTX_TEST_IMAGES := $(addprefix $(PTX_TEST_DIR)/,plain_12.image lz4_12.image zstd_13.image \
	debug_13.image cubin_12.image cubin_13.image lines_12.image)
CHECK_SUITES += $(PTX_TEST_DIR)/check_ptx

$(PTX_TEST_OBJECTS): OWN_CFLAGS = $(call includes,check)
$(PTX_TEST_OBJECTS): | $(call dep,check)

$(PTX_TEST_DIR)/check_ptx: $(PTX_TEST_OBJECTS) $(PTX_OBJECTS) | $(PTX_FILES) $(PTX_TEST_IMAGES)
	$(call say,LINK,$@)
	$(Q)$(CC) -pthread $(LDFLAGS) $^ -o $@ -Wl,-rpath,$(abspath $(PTX_PRIVATE)) \
		$(call test_libs,check) $(PTX_LIBS)

PTX_IMAGE_plain := -fatbin -arch=compute_80 --no-compress
PTX_IMAGE_lz4 := -fatbin -gencode arch=compute_90,code=sm_90 \
	-gencode arch=compute_120,code=compute_120 --compress-mode=speed
PTX_IMAGE_zstd := -fatbin -arch=compute_90 --compress-mode=size
PTX_IMAGE_debug := -ptx -arch=compute_90 -G
PTX_IMAGE_lines := -cubin -arch=sm_90 -lineinfo
PTX_IMAGE_cubin := -cubin -arch=sm_90

define ptx_image_rule
$(PTX_TEST_DIR)/%_$(1).image: tests/ptx/kernels.cu | $(call dep,cuda$(1))
	$$(call say,NVCC,$$@)
	$(Q)mkdir -p $$(@D)
	$(Q)$(DEPS)/cuda$(1)/bin/nvcc $$(PTX_IMAGE_$$*) $$< -o $$@
endef
$(foreach major,12 13,$(eval $(call ptx_image_rule,$(major))))
