# What "guard doctor" adds to the command. It takes only declarations from CUDA and NCCL.

DOCTOR_INQUIRY := $(BUILD)/obj/command/doctor/probes/inquiry_source.o

$(call objects,$(call files_under,command/doctor,c)): $(call dep,$(TOOLKIT) nccl)
$(DOCTOR_INQUIRY): command/doctor/probes/inquiry.py
$(COMMAND): $(DOCTOR_INQUIRY) $(call objects,report/launcher.c)
