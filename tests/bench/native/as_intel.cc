// Loaded ahead of MKL, this replaces its vendor check, so that it chooses kernels by instruction
// set on any maker's processor.

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" auto mkl_serv_get_cpu_true() -> int (*)() {
  return [] { return 1; };
}
