add_library(linalgd_engine STATIC
  batch.cc budget.cc device_cache.cc engine.cc job_queue.cc observer.cc plan.cc plan_memory.cc
  self_test.cc store.cc tensor_id.cc upload.cc workers.cc)
target_link_libraries(linalgd_engine
  PUBLIC linalgd_ops Threads::Threads PRIVATE OpenSSL::Crypto absl::int128)
linalgd_precompile(linalgd_engine)
