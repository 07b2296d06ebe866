#include "server/monitoring/metrics.h"

#include <map>
#include <unordered_map>

#include "kernels/ops/catalog.h"
#include "prometheus/counter.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"
#include "prometheus/text_serializer.h"
#include "server/monitoring/log.h"
#include "server/monitoring/process_stats.h"

namespace linalgd {
namespace {

using prometheus::Counter;
using prometheus::Histogram;
using prometheus::MetricType;

const Histogram::BucketBoundaries kLatencyLadder = {
    1e-5,   2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 1e-2,
    2.5e-2, 5e-2,   0.1,  0.25, 0.5,    1,    2.5,  5,      10};
const Histogram::BucketBoundaries kBatchLadder = {1, 2, 4, 8, 16, 32, 64, 128, 256};

struct OpSeries {
  std::map<Code, Counter*> jobs;
  Counter* fallbacks = nullptr;
  Histogram* duration = nullptr;
  Histogram* queue = nullptr;
  Histogram* kernel = nullptr;
  Histogram* transfer = nullptr;
};

struct DeviceSeries {
  Counter* busy = nullptr;
  std::map<Verdict, Counter*> audits;
  std::map<std::string, prometheus::Gauge*> disabled;  // By operation.
};

// Series whose values are kept elsewhere and read at each scrape.
class Readings {
 public:
  explicit Readings(std::vector<prometheus::MetricFamily>& families) : families_(families) {}

  // A name that ends in "_total" is a counter.
  template <typename Number>
  void Add(const std::string& name, const char* help, Number value,
           std::vector<prometheus::ClientMetric::Label> labels = {}) {
    if (families_.back().name != name) {
      families_.push_back(
          {name, help, name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge, {}});
    }
    prometheus::ClientMetric& metric = families_.back().metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

 private:
  std::vector<prometheus::MetricFamily>& families_;
};

void AddEngineReadings(const Engine& engine, Readings& readings) {
  const EngineStats stats = engine.stats();
  const StoreStats& store = stats.store;
  readings.Add("linalgd_queue_jobs", "Jobs admitted and not finished.", stats.queue_jobs);
  readings.Add("linalgd_queue_bytes", "Bytes reserved for those jobs and for unsent replies.",
               stats.queue_bytes);
  readings.Add("linalgd_store_bytes", "Bytes of resident tensors and their copies.", store.bytes);
  readings.Add("linalgd_store_copy_bytes", "Bytes of the copies that speed the CPU's kernels up.",
               store.copy_bytes);
  readings.Add("linalgd_store_capacity_bytes", "Bytes that the store may hold.", store.capacity);
  for (const auto& [result, count] : {std::pair{"hit", store.hits}, {"miss", store.misses}}) {
    readings.Add("linalgd_store_lookups_total", "Resident inputs looked up.", count,
                 {{"result", result}});
  }
  readings.Add("linalgd_store_evictions_total", "Tensors evicted to make room.", store.evictions);
  readings.Add("linalgd_data_bytes", "Bytes in the data folder.", stats.data.bytes);
  readings.Add("linalgd_data_loads_total", "Tensors read from the data folder.", stats.data.loads);
  for (const DeviceInfo& device : engine.devices()) {
    readings.Add("linalgd_device_up", "1 while the device is in service.", device.up,
                 {{"device", device.name}});
  }
}

void AddTenantReadings(const Engine& engine, Readings& readings) {
  const std::vector<TenantInfo> tenants =
      engine.DescribeActivity({.sees_all = true}, /*with_jobs=*/false).tenants;
  // A tenant for which `read` gives nothing has no such series.
  const auto add = [&](const char* name, const char* help, const auto& read) {
    for (const TenantInfo& tenant : tenants) {
      if (const auto value = std::optional(std::invoke(read, tenant)))
        readings.Add(absl::StrCat("linalgd_tenant_", name), help, *value,
                     {{"tenant", tenant.name}});
    }
  };
  add("device_seconds_total", "Time that the tenant's jobs held a stream.",
      [](const TenantInfo& tenant) { return tenant.device_time.count(); });
  add("jobs_total", "The tenant's jobs answered.", &TenantInfo::jobs_answered);
  add("queue_full_total", "Those that got QUEUE_FULL.", &TenantInfo::jobs_turned_away);
  add("queue_jobs", "The tenant's jobs admitted and not finished.", &TenantInfo::jobs_admitted);
  add("weight", "The tenant's weight.", &TenantInfo::weight);
  add("store_bytes", "Bytes of the tenant's resident tensors.", &TenantInfo::store_bytes);
  add("store_limit_bytes", "The tenant's store=.", &TenantInfo::store_limit);
  add("data_bytes", "The tenant's bytes in the data folder.", &TenantInfo::disk_bytes);
  add("data_limit_bytes", "The tenant's disk=.", &TenantInfo::disk_limit);
}

void AddProcessReadings(Readings& readings) {
  const ProcessStats stats = ReadProcessStats();
  readings.Add("process_cpu_seconds_total", "User and system CPU time.", stats.cpu_seconds);
  readings.Add("process_start_time_seconds", "Start time since the Unix epoch.",
               stats.start_time_seconds);
  readings.Add("process_resident_memory_bytes", "Resident memory.", stats.resident_bytes);
  readings.Add("process_virtual_memory_bytes", "Virtual memory.", stats.virtual_bytes);
  readings.Add("process_open_fds", "Open file descriptors.", stats.open_fds);
  readings.Add("process_max_fds", "The limit on open file descriptors.", stats.max_fds);
  readings.Add("process_threads", "Threads.", stats.threads);
}

}  // namespace

struct Metrics::Series {
  // The registry merges families of one name.
  Counter* NewCounter(const char* name, const char* help,
                      const std::map<std::string, std::string>& labels) {
    return &prometheus::BuildCounter().Name(name).Help(help).Register(registry).Add(labels);
  }
  Histogram* NewHistogram(const char* name, const char* help,
                          const std::map<std::string, std::string>& labels,
                          const Histogram::BucketBoundaries& ladder = kLatencyLadder) {
    return &prometheus::BuildHistogram().Name(name).Help(help).Register(registry).Add(labels,
                                                                                      ladder);
  }

  OpSeries NewOpSeries(const std::string& op) {
    const std::map<std::string, std::string> labels = {{"op", op}};
    OpSeries series{
        .fallbacks = NewCounter("linalgd_fallback_jobs_total",
                                "Jobs that ran on the CPU beside an accelerator.", labels),
        .duration = NewHistogram("linalgd_job_duration_seconds",
                                 "An admitted job's time from arrival to completion.", labels),
        .queue =
            NewHistogram("linalgd_queue_duration_seconds", "A job's wait for a worker.", labels),
        .kernel = NewHistogram("linalgd_kernel_duration_seconds", "Kernel time of a job's batch.",
                               labels),
        .transfer = NewHistogram("linalgd_transfer_duration_seconds",
                                 "Copy time of a job's batch, to and from its device.", labels)};
    series.jobs[Code::kOk] = nullptr;
    for (const Reason reason : ServerReasons()) series.jobs[CodeOf(reason)] = nullptr;
    for (auto& [code, counter] : series.jobs) {
      counter =
          NewCounter("linalgd_jobs_total", "Jobs answered.", {{"op", op}, {"code", Name(code)}});
    }
    return series;
  }

  DeviceSeries NewDeviceSeries(const std::string& device) {
    DeviceSeries series{.busy = NewCounter("linalgd_device_busy_seconds_total",
                                           "Time in batches, summed over the device's streams.",
                                           {{"device", device}})};
    for (const auto& [verdict, result] : {std::pair{Verdict::kPass, "pass"},
                                          {Verdict::kFail, "fail"},
                                          {Verdict::kSkipped, "skipped"}}) {
      series.audits[verdict] =
          NewCounter("linalgd_audits_total", "Jobs checked against their operations' references.",
                     {{"device", device}, {"result", result}});
    }
    auto& disabled = prometheus::BuildGauge()
                         .Name("linalgd_kernel_disabled")
                         .Help("1 if a kernel has failed a check and is switched off.")
                         .Register(registry);
    for (const Op& op : Catalog())
      series.disabled[op.info.name] = &disabled.Add({{"device", device}, {"op", op.info.name}});
    return series;
  }

  prometheus::Registry registry;
  std::map<std::string, OpSeries, std::less<>> by_op;
  std::unordered_map<const Op*, Histogram*> steps;
  std::map<Reason, Counter*> rejected;
  std::map<std::string, DeviceSeries> by_device;
  Counter* bytes_in = nullptr;
  Counter* bytes_out = nullptr;
  Histogram* batch_size = nullptr;
};

Metrics::Metrics(const std::vector<std::string>& devices, Seconds slow_job)
    : series_(std::make_unique<Series>()), job_log_(slow_job) {
  Series& s = *series_;
  for (const std::string& op : OpLabels()) s.by_op[op] = s.NewOpSeries(op);
  for (const Op& op : Catalog()) {
    s.steps[&op] =
        s.NewHistogram("linalgd_step_duration_seconds",
                       "Kernel time of each step of a job, in its batch.", {{"op", op.info.name}});
  }
  for (const Reason reason : ServerReasons()) {
    s.rejected[reason] =
        s.NewCounter("linalgd_rejected_total", "Jobs refused before they were queued.",
                     {{"reason", Name(reason)}});
  }
  for (const std::string& device : devices) s.by_device[device] = s.NewDeviceSeries(device);
  for (const auto& [direction, counter] : {std::pair{"in", &s.bytes_in}, {"out", &s.bytes_out}}) {
    *counter = s.NewCounter("linalgd_payload_bytes_total", "Tensor bytes of launched jobs.",
                            {{"direction", direction}});
  }
  s.batch_size = s.NewHistogram("linalgd_batch_size", "Jobs in a batch.", {}, kBatchLadder);
}

Metrics::~Metrics() = default;

void Metrics::OnJob(const JobRecord& record) {
  const OpSeries& op = series_->by_op.find(record.op)->second;
  op.jobs.at(record.failure ? record.failure->code() : Code::kOk)->Increment();
  job_log_.OnJob(record);
  if (record.failure && !record.admitted) {
    series_->rejected.at(record.failure->reason)->Increment();
    return;
  }
  op.duration->Observe(record.duration.count());
  if (record.report == nullptr) return;
  op.queue->Observe(record.report->queue.count());
  op.kernel->Observe(record.report->kernel.count());
  op.transfer->Observe(record.report->transfer.count());
  for (size_t i = 0; i < record.steps.size(); ++i)
    series_->steps.at(record.steps[i].op)->Observe(record.report->steps[i].count());
  if (record.report->fallback) op.fallbacks->Increment();
  series_->bytes_in->Increment(static_cast<double>(record.bytes_in));
  series_->bytes_out->Increment(static_cast<double>(record.bytes_out));
}

void Metrics::OnBatch(const std::string& device, int size, Seconds busy) {
  series_->by_device.at(device).busy->Increment(busy.count());
  series_->batch_size->Observe(size);
}

void Metrics::OnDeviceFault(const std::string& device, const absl::Status& cause, bool lost) {
  Log(Level::kError, "device ", device,
      lost ? " has left service: " : " failed a batch: ", cause.message());
}

void Metrics::OnAudit(const std::string& device, Verdict verdict) {
  series_->by_device.at(device).audits.at(verdict)->Increment();
}

void Metrics::OnAuditFailure(const std::string& device, const std::string& what) {
  Log(Level::kError, device, ": ", what, " failed its audit, so the job is run again");
}

void Metrics::OnKernelDisabled(const std::string& device, const std::string& op,
                               const std::string& why) {
  series_->by_device.at(device).disabled.at(op)->Set(1);
  Log(Level::kWarn, device, ": ", why);
}

std::string Metrics::Scrape(const Engine& engine, int64_t open_streams) const {
  std::vector<prometheus::MetricFamily> families = series_->registry.Collect();
  Readings readings(families);
  AddEngineReadings(engine, readings);
  AddTenantReadings(engine, readings);
  readings.Add("linalgd_open_streams", "ExecuteStream calls in progress.", open_streams);
  readings.Add("linalgd_build_info", "Always 1; the labels describe the build.", 1,
               {{"version", LINALGD_VERSION}, {"cpu_target", engine.cpu_target()}});
  AddProcessReadings(readings);
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace linalgd
