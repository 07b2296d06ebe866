// Loaded ahead of MKL, this answers its vendor check, so that it chooses kernels by instruction set
// on any maker's processor.

extern "C" int mkl_serv_intel_cpu_true() { return 1; }  // NOLINT(readability-identifier-naming)
