// The blocked solve. All the right-hand sides of one matrix become the rows of one table. For each
// panel of the triangle, the vector cores solve its diagonal block, and then the cube cores take
// those unknowns from all the later ones. One right-hand side takes the same path as many.
//
// Tiles need a constant pitch, and a block's columns must be contiguous. So the triangle is first
// mirrored into a symmetric square, which holds both it and its transpose.

#include <algorithm>
#include <map>

#include "kernels/ascend/kernels.h"
#include "kernels/ascend/movement/relayout.h"
#include "kernels/ascend/product/product.h"
#include "kernels/ascend/solve/panel.h"

namespace linalgd::ascend {
namespace {

// With more, the diagonal blocks that each of them loads would add over a quarter to the traffic.
constexpr int64_t kCoresForPanel = 4;

// One matrix and the jobs that use it.
struct System {
  std::vector<LaunchItem*> jobs;
  int64_t count = 0;  // Of right-hand sides.
  int64_t square = 0;
  int64_t x = 0;
  int64_t negated = 0;
};

std::vector<System> SystemsOf(Launch& launch) {
  std::vector<System> systems;
  std::map<std::pair<std::byte*, int>, size_t> known;
  for (LaunchItem& item : launch.items) {
    const View& a = item.inputs[0];
    const auto [found, is_new] = known.try_emplace({a.data, a.spec->rank()}, systems.size());
    System& system = is_new ? systems.emplace_back() : systems[found->second];
    system.jobs.push_back(&item);
    system.count += RightHandSides(*item.inputs[1].spec);
  }
  return systems;
}

class BlockedSolve {
 public:
  BlockedSolve(Launch& launch, AscendStream& stream)
      : stream_(stream),
        systems_(SystemsOf(launch)),
        n_(launch.items.front().inputs[1].spec->shape[0]),
        panels_(DivideUp(n_, kMaxPanel)) {}

  // Each phase solves for what the last one left. They use the same triangle.
  absl::Status Run(std::span<const Attributes> phases) {
    if (n_ == 0) return absl::OkStatus();
    LINALGD_RETURN_IF_ERROR(Prepare(phases.front()));
    // The kernel sees every pivot as it divides by it, so the check costs no pass of its own.
    const int64_t checks = ChecksPivots(phases.front()) ? std::ssize(systems_) * panels_ : 0;
    LINALGD_ASSIGN_OR_RETURN(const int64_t zero_pivots, stream_.Scratch(8 * checks));
    MoveRightHandSides(/*gather=*/true);
    for (const Attributes& phase : phases) {
      const TriangleLayout layout(phase, *systems_.front().jobs.front()->inputs[0].spec, n_);
      for (int64_t i = 0; i < panels_; ++i)
        AddPanel(layout, layout.forward() ? i : panels_ - 1 - i, zero_pivots);
    }
    MoveRightHandSides(/*gather=*/false);
    LINALGD_RETURN_IF_ERROR(stream_.Run(program_));
    stream_.Read(zero_pivots, checks,
                 [systems = std::move(systems_), panels = panels_](std::span<const int64_t> rows) {
                   for (int64_t i = std::ssize(rows); i-- > 0;) {
                     if (rows[i] < 0) continue;
                     for (LaunchItem* job : systems[i / panels].jobs)
                       job->fault = SingularAt(i % panels * kMaxPanel + rows[i]);
                   }
                 });
    return absl::OkStatus();
  }

 private:
  absl::Status Prepare(const Attributes& attributes) {
    const char* name = Get<bool>(attributes, "lower") ? "mirrored lower" : "mirrored upper";
    std::vector<MirrorItem> mirrors;
    for (System& system : systems_) {
      const View& a = system.jobs.front()->inputs[0];
      LINALGD_ASSIGN_OR_RETURN(const DerivedCopy square, stream_.CopyOf(a, name, SquareBytes(n_)));
      system.square = square.address;
      const TriangleLayout layout(attributes, *a.spec, n_);
      if (!square.filled) {
        mirrors.push_back(Mirror(LinesOf(AddressOf(a), layout), FromDiagonal(layout),
                                 Rows(square.address, SquarePitch(n_)), n_));
      }
      LINALGD_ASSIGN_OR_RETURN(system.x, stream_.Scratch(4 * system.count * n_));
      LINALGD_ASSIGN_OR_RETURN(system.negated,
                               stream_.Scratch(panels_ > 1 ? 4 * system.count * kMaxPanel : 0));
    }
    program_.Add(mirrors);
    return absl::OkStatus();
  }

  // From each job's b to the rows of the table, or from those to its x.
  void MoveRightHandSides(bool gather) {
    std::vector<CopyItem> copies;
    std::vector<TransposeItem> transposes;
    for (const System& system : systems_) {
      int64_t rows = system.x;
      for (const LaunchItem* job : system.jobs) {
        const int64_t k = RightHandSides(*job->inputs[1].spec);
        const int64_t own = AddressOf(gather ? job->inputs[1] : job->outputs[0]);
        if (k == 1) {
          copies.push_back(gather ? CopyFloats(own, rows, n_) : CopyFloats(rows, own, n_));
        } else {
          transposes.push_back(gather ? Transpose(Rows(own, k), Rows(rows, n_), n_, k)
                                      : Transpose(Rows(rows, n_), Rows(own, k), k, n_));
        }
        rows += 4 * k * n_;
      }
    }
    program_.Add(copies);
    program_.Add(transposes);
  }

  void AddPanel(const TriangleLayout& layout, int64_t panel, int64_t zero_pivots) {
    const int64_t pitch = SquarePitch(n_);
    const int64_t first = panel * kMaxPanel;
    const int64_t size = std::min<int64_t>(kMaxPanel, n_ - first);
    const int64_t first_unsolved = layout.forward() ? first + size : 0;
    const int64_t unsolved = layout.forward() ? n_ - first_unsolved : first;
    std::vector<PanelItem> blocks;
    std::vector<ProductItem> updates;
    for (const System& system : systems_) {
      const int64_t columns = system.square + 4 * first * pitch;
      const int64_t check = std::ssize(blocks) * panels_ + panel;
      blocks.push_back(Grouped({.block = columns + 4 * first,
                                .block_pitch = pitch,
                                .size = size,
                                .forward = layout.forward(),
                                .unit_diagonal = layout.unit_diagonal(),
                                .x = system.x + 4 * first,
                                .x_pitch = n_,
                                .count = system.count,
                                .negated = unsolved > 0 ? system.negated : 0,
                                .zero_pivot = zero_pivots != 0 ? zero_pivots + 8 * check : 0},
                               kCoresForPanel));
      updates.push_back(Tiled({.a = {system.negated, size},
                               .b = {columns + 4 * first_unsolved, pitch},
                               .c = {system.x + 4 * first_unsolved, n_},
                               .m = system.count,
                               .k = size,
                               .n = unsolved,
                               .accumulate = true},
                              stream_.cube_cores()));
    }
    program_.Add(blocks);
    program_.Add(updates);
  }

  AscendStream& stream_;
  std::vector<System> systems_;
  const int64_t n_;
  const int64_t panels_;
  Program program_;
};

}  // namespace

bool CanSolve(const Attributes& /*attributes*/, InputSpecs inputs) {
  const TensorSpec& b = inputs[1];
  return b.dtype == DType::kFloat32 && RightHandSides(b) < kMaxPitch &&
         (b.rank() == 0 || SquarePitch(b.shape[0]) <= kMaxCubePitch);
}

int64_t SolveScratch(InputSpecs inputs) {
  return SquareBytes(inputs[1].shape[0]) + 3 * inputs[1].bytes();
}

absl::Status SolveTriangular(Launch& launch, AscendStream& stream) {
  return BlockedSolve(launch, stream).Run({launch.attributes, 1});
}

absl::Status ChoSolve(Launch& launch, AscendStream& stream) {
  return BlockedSolve(launch, stream).Run(ChoSolvePhases(*launch.attributes));
}

}  // namespace linalgd::ascend
