add_library(linalgd_engine STATIC
  budget.cc check/audit.cc check/kernel_switches.cc check/self_test.cc disk/data_folder.cc
  disk/durable_store.cc disk/file.cc disk/folder_writer.cc disk/piece.cc engine.cc live_jobs.cc
  observer.cc plan/plan.cc plan/plan_memory.cc plan/plan_time.cc schedule/batch.cc
  schedule/fair_share.cc schedule/fusion.cc schedule/history.cc schedule/job_queue.cc
  schedule/keep.cc schedule/policy.cc schedule/upload.cc schedule/workers.cc store/copy_maker.cc
  store/device_cache.cc store/eviction.cc store/host_copies.cc store/resident.cc store/store.cc
  store/store_copies.cc tenants.cc)
target_link_libraries(linalgd_engine
  PUBLIC linalgd_ops Threads::Threads PRIVATE absl::int128 nlohmann_json::nlohmann_json)
linalgd_precompile(linalgd_engine base)
