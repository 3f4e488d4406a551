/* The private symbols of PyTorch that the guard interposes or calls. */
#ifndef GUARD_SYMBOLS_H
#define GUARD_SYMBOLS_H

#define REPORT_MEMORY_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define GET_HOST_ALLOCATOR "_ZN2at16getHostAllocatorEN3c1010DeviceTypeE"

#define EMPTY_GENERIC                                                                          \
    "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_" \
    "10ScalarTypeESt8optionalINS1_12MemoryFormatEE"
#define EMPTY_STRIDED_GENERIC                                                        \
    "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_" \
    "14DispatchKeySetENS1_10ScalarTypeE"

#define ITERATOR_DATA_PTR "_ZNK2at18TensorIteratorBase8data_ptrEl"

#define STEP_CALLBACKS "_ZN2at16getStepCallbacksENS_11RecordScopeE"
#define STEP_CALLBACKS_UNLESS_EMPTY "_ZN2at27getStepCallbacksUnlessEmptyENS_11RecordScopeE"
#define RUN_RECORD_FUNCTION                                                                  \
    "_ZN3c1010Dispatcher17runRecordFunctionERN2at14RecordFunctionESt17reference_wrapperIKNS" \
    "_14FunctionSchemaEENS_11DispatchKeyENS_14DispatchKeySetENS_8ArrayRefIKNS_6IValueEEE"
#define NAME_OF_RECORD "_ZNK2at14RecordFunction4nameEv"
#define PRINT_SCHEMA "_ZN3c10lsERSoRKNS_14FunctionSchemaE"

#define NEXT_SEQUENCE_NUMBER "_ZN2at15sequence_number17get_and_incrementEv"
#define EVALUATE_FUNCTION                                                                      \
    "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeE" \
    "RNS0_11InputBufferERKS2_INS0_10ReadyQueueEE"
#define SET_DATA "_ZNK2at10TensorBase8set_dataERKS0_"
#define NEXT_NODE_NUMBER "_ZN2at15sequence_number4peekEv"
#define IS_LEAF "_ZNK2at10TensorBase7is_leafEv"
#define CURRENT_THREAD_ID "_ZN2at14RecordFunction15currentThreadIdEv"
#define CURRENT_GRAPH_TASK_ID "_ZN5torch8autograd25get_current_graph_task_idEv"

#endif
