// Lets ThreadSanitizer check code that uses a gRPC which was built without it.
//
// It cannot see gRPC's own locks and atomics. So this tells it the two orderings that gRPC
// promises: an operation starts before the event for its tag, and a slice is made before it is
// destroyed. It also has it ignore what the libraries do inside themselves.
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include <memory>

#include "grpc/grpc.h"

namespace {

template <typename Function>
Function* Real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

grpc_event Received(grpc_event event) {
  if (event.type == GRPC_OP_COMPLETE) __tsan_acquire(event.tag);
  return event;
}

}  // namespace

// Calls, accepts and alarms all come through here, though gRPC has no header for it.
bool grpc_cq_begin_op(grpc_completion_queue* queue, void* tag) {
  static const auto real =
      Real<decltype(grpc_cq_begin_op)>("_Z16grpc_cq_begin_opP21grpc_completion_queuePv");
  __tsan_release(tag);
  return real(queue, tag);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline,
                                      void* reserved) {
  static const auto real = Real<decltype(grpc_completion_queue_next)>(__func__);
  return Received(real(cq, deadline, reserved));
}

grpc_event grpc_completion_queue_pluck(grpc_completion_queue* cq, void* tag, gpr_timespec deadline,
                                       void* reserved) {
  static const auto real = Real<decltype(grpc_completion_queue_pluck)>(__func__);
  return Received(real(cq, tag, deadline, reserved));
}

grpc_slice grpc_slice_new_with_user_data(void* p, size_t len, void (*destroy)(void*),
                                         void* user_data) {
  static const auto real = Real<decltype(grpc_slice_new_with_user_data)>(__func__);
  struct Owner {
    void (*destroy)(void*);
    void* user_data;
  };
  auto* const owner = new Owner{destroy, user_data};
  __tsan_release(owner);
  const auto acquire_and_destroy = [](void* pointer) {
    __tsan_acquire(pointer);
    const std::unique_ptr<Owner> owned(static_cast<Owner*>(pointer));
    owned->destroy(owned->user_data);
  };
  return real(p, len, acquire_and_destroy, owner);
}

// A server that a test started must die of a race, or the test would never hear of it.
extern "C" const char* __tsan_default_options() {
  return "halt_on_error=1 ignore_noninstrumented_modules=1";
}
