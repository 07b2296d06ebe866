// Turns a batch of solves into passes over each matrix.

#include "kernels/cpu/solve/solve.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/runtime/targets.h"
#include "kernels/cpu/solve/tiled.h"
#include "kernels/cpu/stacks/lanes.h"
#include "kernels/ops/movement/movement.h"

namespace linalgd::cpu {
namespace {

// Right-hand sides that share a matrix, and the problem of each. A problem's columns may make many
// whole passes, which differ only in where they start, so one of these stands for all of them.
template <typename T>
struct Pass {
  std::vector<RhsColumns<T>> rhs;
  std::vector<Problem*> problems;
  std::vector<LaunchItem*> items;
  int64_t columns = 0;
  int64_t repeats = 1;
  std::vector<TriangleLayout> phases;
  std::vector<Buffer> copies;  // Of the matrix, tiled for each phase, or none.

  View matrix() const { return problems.front()->input(0); }
};

// Packs the right-hand sides of the problems that share a matrix into as few passes as possible.
template <typename T>
std::vector<Pass<T>> FormPasses(Problems problems) {
  std::vector<Pass<T>> passes;
  for (Problem& problem : problems) {
    const View a = problem.input(0);
    const auto open = std::ranges::find_if(passes, [&](const Pass<T>& pass) {
      return pass.columns < kPassColumns && pass.matrix().data == a.data &&
             *pass.matrix().spec == *a.spec;
    });
    auto index = static_cast<size_t>(open - passes.begin());
    const int64_t total = RightHandSides(problem.cores->outputs[0]);
    for (int64_t first = 0; first < total; index = passes.size()) {
      Pass<T>& pass = index == passes.size() ? passes.emplace_back() : passes[index];
      const int64_t count = std::min(total - first, kPassColumns - pass.columns);
      if (count == kPassColumns) pass.repeats = (total - first) / kPassColumns;
      pass.rhs.push_back({reinterpret_cast<const T*>(problem.inputs[1]) + first,
                          problem.output(0).as<T>() + first, total, count});
      pass.problems.push_back(&problem);
      pass.items.push_back(problem.item);
      pass.columns += count;
      first += count * pass.repeats;
    }
  }
  return passes;
}

// Calls task(0) to task(count - 1), on several threads if their `work` pays for that.
void RunTasks(int64_t count, int64_t work, const Executor& executor,
              absl::FunctionRef<void(int64_t)> task) {
  if (work >= 2 * kMinTaskWork) return executor.ParallelFor(count, task);
  for (int64_t i = 0; i < count; ++i) task(i);
}

int64_t WorkOf(int64_t n, int64_t columns) {
  return std::min(n * columns / 2, kMinTaskWork * 2) * n;
}

template <typename T>
Tiled<T> TiledFor() {
  return std::get<Tiled<T>>(CurrentTiledFunctions());
}

// A single right-hand side waits on memory in any layout, so it uses no copy.
template <typename T>
std::vector<Buffer> FindCopies(const Pass<T>& pass, const Executor& executor) {
  const View& input = pass.items.front()->inputs[0];
  if (pass.columns == 1 || input.data != pass.matrix().data || *input.spec != *pass.matrix().spec)
    return {};
  Workspace* const workspace = executor.WorkspaceFor(input);
  if (workspace == nullptr) return {};
  std::vector<Buffer> copies;
  for (const TriangleLayout& layout : pass.phases) {
    const CopyKey key{*input.resident_id,
                      absl::StrCat("tiled ", CurrentTarget(), " ", layout.lines_are_rows(),
                                   layout.forward(), layout.unit_diagonal())};
    const std::optional<Buffer> copy = workspace->FindCopy(key);
    const int64_t order = copy ? OrderOfTiledCopy(copy->data()) : 0;
    if (order == layout.n()) copies.push_back(*copy);
    if (order < layout.n()) workspace->RequestCopy(key, TiledFor<T>().request(layout));
  }
  if (copies.size() < pass.phases.size()) copies.clear();
  return copies;
}

// `fail` hears of a lack of memory.
template <typename T>
void RunPass(const Pass<T>& pass, const Executor& executor,
             absl::FunctionRef<void(const absl::Status&)> fail) {
  const int64_t work = WorkOf(pass.phases.front().n(), pass.columns * pass.repeats);
  RunTasks(pass.repeats, work, executor, [&](int64_t repeat) {
    RhsColumns<T> shifted = pass.rhs.front();
    shifted.b += repeat * kPassColumns;
    shifted.x += repeat * kPassColumns;
    const auto rhs = repeat == 0 ? pass.rhs : std::span<const RhsColumns<T>>(&shifted, 1);
    const absl::Status status =
        pass.copies.empty()
            ? Substitute(pass.phases, pass.matrix().template as<const T>(), rhs, executor)
            : TiledFor<T>().substitute(pass.phases, pass.copies, rhs, executor);
    if (!status.ok()) fail(status);
  });
}

// Dividing by zero always leaves an infinity or a NaN in that row of x. So a finite column clears
// the diagonal, and a healthy solve never walks it, which would miss the cache in every row.
template <typename T>
void CheckPivots(Problem& problem, const TriangleLayout& layout) {
  const View x = problem.output(0);
  const int64_t columns = RightHandSides(*x.spec);
  const T* a = problem.input(0).as<T>();
  for (int64_t row = 0; row < layout.n() && problem.fault.ok(); ++row) {
    const bool cleared = columns > 0 && std::isfinite(x.as<T>()[row * columns]);
    if (!cleared && a[layout.Offset(row, row)] == 0) problem.fault = SingularAt(row);
  }
}

std::vector<TriangleLayout> LayoutsOf(std::span<const Attributes> phases, const Problem& problem) {
  std::vector<TriangleLayout> layouts;
  for (const Attributes& phase : phases)
    layouts.emplace_back(phase, problem.cores->inputs[0], problem.cores->outputs[0].shape[0]);
  return layouts;
}

template <typename T>
void SolveInPasses(std::span<const Attributes> phases, Problems problems,
                   const Executor& executor) {
  std::vector<Pass<T>> passes = FormPasses<T>(problems);
  std::mutex faults_mutex;
  int64_t columns = 0;
  for (Pass<T>& pass : passes) {
    columns += pass.columns * pass.repeats;
    pass.phases = LayoutsOf(phases, *pass.problems.front());
    pass.copies = FindCopies(pass, executor);
  }
  const int64_t work = WorkOf(problems.front().cores->outputs[0].shape[0], columns);
  RunTasks(std::ssize(passes), work, executor, [&](int64_t index) {
    const Pass<T>& pass = passes[index];
    // These jobs share the pass, so it goes on while any of them is wanted.
    RunPass(pass, executor.For(pass.items), [&](const absl::Status& status) {
      const std::lock_guard lock(faults_mutex);
      for (Problem* problem : pass.problems) problem->fault = status;
    });
  });
}

// Each phase is one triangular solve, of the last one's result. It goes from input 1 to output 0.
template <typename T>
void SolveInPhases(std::span<const Attributes> phases, Problems problems,
                   const Executor& executor) {
  std::vector<TriangleLayout> layouts = LayoutsOf(phases, problems.front());
  if (layouts.front().n() == 0) return;
  if (!IsSmall(*problems.front().cores)) {
    SolveInPasses<T>(phases, problems, executor);
  } else if (SubstituteInLanes(layouts, problems, executor)) {
    return;
  }
  if (std::ranges::none_of(phases, ChecksPivots)) return;
  for (const Cores* cores = problems.front().cores; Problem & problem : problems) {
    if (cores != problem.cores && *cores != *problem.cores) layouts = LayoutsOf(phases, problem);
    cores = problem.cores;
    CheckPivots<T>(problem, layouts.back());
  }
}

void SolveLaunch(Launch& launch, std::span<const Attributes> phases, const Executor& executor) {
  const bool single = launch.items.front().inputs[0].spec->dtype == DType::kFloat32;
  ForEachGroup(launch, executor, IsSmall, [&](Problems problems, const Executor& own) {
    (single ? SolveInPhases<float> : SolveInPhases<double>)(phases, problems, own);
  });
}

void SolveTriangular(Launch& launch, const Executor& executor) {
  SolveLaunch(launch, {launch.attributes, 1}, executor);
}

void ChoSolve(Launch& launch, const Executor& executor) {
  SolveLaunch(launch, ChoSolvePhases(*launch.attributes), executor);
}

absl::Status CheckRowNumbers(std::span<const int32_t> pivots) {
  for (int64_t i = 0; i < std::ssize(pivots); ++i) {
    if (pivots[i] < 0 || pivots[i] >= std::ssize(pivots))
      return BadIndexAt("pivots", i, absl::StrCat(pivots[i]), std::ssize(pivots));
  }
  return absl::OkStatus();
}

// Exchanges the rows of x as the factoring did, or undoes that.
template <typename T>
void ExchangeRows(std::span<const int32_t> pivots, bool undo, const View& x,
                  const Executor& executor) {
  const int64_t n = std::ssize(pivots);
  const int64_t k = RightHandSides(*x.spec);
  if (n == 0) return;
  executor.ForEachRange(k, std::min<int64_t>(n, 1024) * sizeof(T),
                        [&](int64_t first, int64_t count) {
                          for (int64_t step = 0; step < n; ++step) {
                            const int64_t i = undo ? n - 1 - step : step;
                            T* const row = x.as<T>() + i * k + first;
                            T* const other = x.as<T>() + pivots[i] * k + first;
                            for (int64_t c = 0; c < count; ++c) std::swap(row[c], other[c]);
                          }
                        });
}

template <typename T>
void SolveExchanged(bool trans, bool check_singular, Problems problems, const Executor& executor) {
  const auto pivots_of = [](const Problem& problem) {
    return std::span(reinterpret_cast<const int32_t*>(problem.inputs[1]),
                     problem.cores->outputs[0].shape[0]);
  };
  std::vector<Problem> in_place;
  std::vector<Problem*> given;
  in_place.reserve(problems.size());
  given.reserve(problems.size());
  for (Problem& problem : problems) {
    if (problem.fault.ok()) problem.fault = CheckRowNumbers(pivots_of(problem));
    if (!problem.fault.ok()) continue;
    const View x = problem.output(0);
    if (problem.inputs[2] != x.data)
      std::copy_n(problem.inputs[2], x.spec->elements() * sizeof(T), x.data);
    if (!trans) ExchangeRows<T>(pivots_of(problem), /*undo=*/false, x, executor);
    given.push_back(&problem);
    in_place.push_back(problem);
    in_place.back().inputs[1] = x.data;
  }
  if (given.empty()) return;
  SolveInPhases<T>(LuSolvePhases(trans, check_singular), in_place, executor);
  for (size_t i = 0; i < given.size(); ++i) {
    given[i]->fault = in_place[i].fault;
    if (trans) ExchangeRows<T>(pivots_of(*given[i]), /*undo=*/true, given[i]->output(0), executor);
  }
}

void LuSolve(Launch& launch, const Executor& executor) {
  ForEachGroup(launch, executor, IsSmall, [&](Problems problems, const Executor& own) {
    SolveWithLu(Get<bool>(*launch.attributes, "trans"),
                Get<bool>(*launch.attributes, "check_singular"), problems, own);
  });
}

}  // namespace

void SolveWithLu(bool trans, bool check_singular, Problems problems, const Executor& executor) {
  const bool single = problems.front().cores->inputs[0].dtype == DType::kFloat32;
  (single ? SolveExchanged<float> : SolveExchanged<double>)(trans, check_singular, problems,
                                                            executor);
}

std::vector<Kernel> SolveKernels() {
  return {{"solve_triangular", SolveTriangular}, {"cho_solve", ChoSolve}, {"lu_solve", LuSolve}};
}

}  // namespace linalgd::cpu
