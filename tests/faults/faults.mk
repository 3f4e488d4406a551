# A library that makes the guard's own calls fail, and the jobs that must not notice.

FAULTS_DIR := $(BUILD)/tests/faults
FAULTS_OBJECTS := $(call objects,$(patsubst %,tests/faults/%.c, \
	points forking failing_libc failing_cuda failing_disk))
TEST_INPUTS += $(FAULTS_DIR)/libfaults.so

$(FAULTS_OBJECTS): OWN_CFLAGS := $(call includes,$(TOOLKIT))
$(FAULTS_OBJECTS): | $(call dep,$(TOOLKIT))
$(FAULTS_DIR)/libfaults.so: $(FAULTS_OBJECTS)
	$(call scenario_link,-shared -Xlinker -znow)

$(eval $(call scenario_program,$(FAULTS_DIR)/job, \
	$(call scenario_base,12,kernels fixture capture convolution gemm world) \
	$(call scenario_objects,12,faults/tour faults/mishaps faults/storm) $(SIM_DIR)/libnccl.so.2 $(SIM_DIR)/libcudnn.so.9 \
	$(patsubst %,$(SIM_DIR)/lib%.so.12,cudart cublas cublasLt)))

# The library with a reserve that has already run out.
SPENT_DIR := $(FAULTS_DIR)/spent
TEST_INPUTS += $(SPENT_DIR)/libguard.so
$(SPENT_DIR)/libguard.so: $(filter-out $(call objects,common/base/reserve.c),$(LINKED_OBJECTS)) \
		$(call objects,tests/faults/spent_reserve.c) interpose/exports.map
	$(link_library)
	$(Q)ln -sfnr $(PRIVATE_LIBS) $(@D)/guard

$(eval $(call scenario_program,$(FAULTS_DIR)/exhaust,$(call objects,tests/faults/exhaust.c \
	$(BASE_SOURCES) common/containers/table.c)))

$(eval $(call scenario_program,$(FAULTS_DIR)/shedding,$(call objects,tests/faults/shedding.c \
	report/log/log_store.c \
	$(BASE_SOURCES) common/results/coverage.c)))

.PHONY: faults test-faults
faults: all $(SIM_FILES) $(filter $(FAULTS_DIR)/%,$(TEST_INPUTS))

# "make test" fails the first visit to each place. This fails every visit.
test-faults: faults $(call dep,pytest)
	$(Q)LIBGUARD_EVERY_FAULT=1 $(PYTEST_ENVIRONMENT) $(DEPS)/pytest/bin/pytest -q -s tests/faults
