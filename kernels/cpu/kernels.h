// The CPU's kernels. Each serves every dtype that its operation allows, finishes the whole launch
// before it returns, and reports only through the items' faults.
#pragma once

#include "kernels/cpu/thread_pool.h"
#include "kernels/device.h"

namespace linalgd::cpu {

void SolveTriangular(Launch& launch, ThreadPool& pool);
void ArgMin(Launch& launch, ThreadPool& pool);
void ArgMax(Launch& launch, ThreadPool& pool);
void ChoSolve(Launch& launch, ThreadPool& pool);
void Nearest(Launch& launch, ThreadPool& pool);
void Sum(Launch& launch, ThreadPool& pool);
void Cholesky(Launch& launch, ThreadPool& pool);
void Matmul(Launch& launch, ThreadPool& pool);
void Diagonal(Launch& launch, ThreadPool& pool);
void Elementwise(Launch& launch, ThreadPool& pool);
void Log(Launch& launch, ThreadPool& pool);
void Sqrt(Launch& launch, ThreadPool& pool);
void CastEach(Launch& launch, ThreadPool& pool);
void Move(Launch& launch, ThreadPool& pool);  // Any operation whose walks are all copies.
void MaskedFill(Launch& launch, ThreadPool& pool);
void Interleave(Launch& launch, ThreadPool& pool);
void Deinterleave(Launch& launch, ThreadPool& pool);
void CountBits(Launch& launch, ThreadPool& pool);
void FindDivisionMagic(Launch& launch, ThreadPool& pool);

// Multiply-adds in the smallest task worth handing to another thread.
inline constexpr int64_t kMinTaskWork = 1 << 19;

constexpr int64_t DivideUp(int64_t total, int64_t part) { return (total + part - 1) / part; }

}  // namespace linalgd::cpu
