add_library(linalgd_engine STATIC
  budget.cc check/audit.cc check/kernel_switches.cc check/self_test.cc engine.cc observer.cc
  plan/plan.cc plan/plan_memory.cc schedule/batch.cc schedule/job_queue.cc schedule/policy.cc
  schedule/upload.cc schedule/workers.cc store/device_cache.cc store/store.cc store/tensor_id.cc)
target_link_libraries(linalgd_engine
  PUBLIC linalgd_ops Threads::Threads PRIVATE OpenSSL::Crypto absl::int128)
linalgd_precompile(linalgd_engine base)
