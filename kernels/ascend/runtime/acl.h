// The part of Huawei's ACL runtime that we use, declared here so that the build needs none of its
// files. acl_check.cc holds these declarations to the real header where there is one.
#pragma once

#include <cstddef>
#include <cstdint>

namespace linalgd::ascend {

using AclError = int;
using AclHandle = void*;  // A context, a stream or an event.

// Where the header has an enum, the type here is int. X(result, name, parameters)
#define LINALGD_ACL_FUNCTIONS(X)                                                      \
  X(AclError, aclInit, (const char*))                                                 \
  X(AclError, aclFinalize, ())                                                        \
  X(const char*, aclGetRecentErrMsg, ())                                              \
  X(AclError, aclrtGetLastError, (int))                                               \
  X(AclError, aclrtGetDeviceCount, (uint32_t*))                                       \
  X(AclError, aclrtSetDevice, (int32_t))                                              \
  X(AclError, aclrtResetDevice, (int32_t))                                            \
  X(const char*, aclrtGetSocName, ())                                                 \
  X(AclError, aclrtGetDeviceInfo, (uint32_t, int, int64_t*))                          \
  X(AclError, aclrtGetMemInfo, (int, size_t*, size_t*))                               \
  X(AclError, aclrtCreateContext, (AclHandle*, int32_t))                              \
  X(AclError, aclrtDestroyContext, (AclHandle))                                       \
  X(AclError, aclrtCreateStream, (AclHandle*))                                        \
  X(AclError, aclrtSetStreamFailureMode, (AclHandle, uint64_t))                       \
  X(AclError, aclrtSynchronizeStreamWithTimeout, (AclHandle, int32_t))                \
  X(AclError, aclrtStreamAbort, (AclHandle))                                          \
  X(AclError, aclrtDestroyStreamForce, (AclHandle))                                   \
  X(AclError, aclrtMalloc, (void**, size_t, int))                                     \
  X(AclError, aclrtFree, (void*))                                                     \
  X(AclError, aclrtMallocHost, (void**, size_t))                                      \
  X(AclError, aclrtFreeHost, (void*))                                                 \
  X(AclError, aclrtMemcpyAsync, (void*, size_t, const void*, size_t, int, AclHandle)) \
  X(AclError, aclrtCreateEventExWithFlag, (AclHandle*, uint32_t))                     \
  X(AclError, aclrtRecordEvent, (AclHandle, AclHandle))                               \
  X(AclError, aclrtEventElapsedTime, (float*, AclHandle, AclHandle))                  \
  X(AclError, aclrtDestroyEvent, (AclHandle))

// X(our name, the header's name, value)
#define LINALGD_ACL_CONSTANTS(X)                                      \
  X(kHostToDevice, ACL_MEMCPY_HOST_TO_DEVICE, 1)                      \
  X(kDeviceToHost, ACL_MEMCPY_DEVICE_TO_HOST, 2)                      \
  X(kHugePagesFirst, ACL_MEM_MALLOC_HUGE_FIRST, 0)                    \
  X(kHighBandwidthMemory, ACL_HBM_MEM, 1)                             \
  X(kStopOnFailure, ACL_STOP_ON_FAILURE, 1)                           \
  X(kTimedEvent, ACL_EVENT_TIME_LINE, 8)                              \
  X(kThisThread, ACL_RT_THREAD_LEVEL, 0)                              \
  X(kCubeCoreCount, ACL_DEV_ATTR_CUBE_CORE_NUM, 102)                  \
  X(kVectorCoreCount, ACL_DEV_ATTR_VECTOR_CORE_NUM, 201)              \
  X(kAlreadyInitialized, ACL_ERROR_REPEAT_INITIALIZE, 100002)         \
  X(kUnsupported, ACL_ERROR_RT_FEATURE_NOT_SUPPORT, 207000)           \
  X(kAllocationFailed, ACL_ERROR_RT_MEMORY_ALLOCATION, 207001)        \
  X(kDeviceOutOfMemory, ACL_ERROR_RT_DEVICE_OOM, 207018)              \
  X(kHeartbeatLost, ACL_ERROR_RT_LOST_HEARTBEAT, 507010)              \
  X(kCubeCoreTimeout, ACL_ERROR_RT_AICORE_TIMEOUT, 507014)            \
  X(kCubeCoreException, ACL_ERROR_RT_AICORE_EXCEPTION, 507015)        \
  X(kVectorCoreTimeout, ACL_ERROR_RT_VECTOR_CORE_TIMEOUT, 507034)     \
  X(kVectorCoreException, ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, 507035) \
  X(kDeviceSetupFailed, ACL_ERROR_RT_DEV_SETUP_ERROR, 507033)         \
  X(kUncorrectableMemory, ACL_ERROR_RT_DEVICE_MEM_ERROR, 507053)      \
  X(kHbmEccError, ACL_ERROR_RT_HBM_MULTI_BIT_ECC_ERROR, 507054)       \
  X(kDriverError, ACL_ERROR_RT_DRV_INTERNAL_ERROR, 507899)

#define LINALGD_DEFINE_CONSTANT(name, header_name, value) inline constexpr int name = value;
LINALGD_ACL_CONSTANTS(LINALGD_DEFINE_CONSTANT)
#undef LINALGD_DEFINE_CONSTANT

struct AclFunctions {
#define LINALGD_DECLARE_POINTER(result, name, parameters) result(*name) parameters = nullptr;
  LINALGD_ACL_FUNCTIONS(LINALGD_DECLARE_POINTER)
#undef LINALGD_DECLARE_POINTER
};

}  // namespace linalgd::ascend
