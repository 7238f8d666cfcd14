// rocBLAS's general matrix product, done by the host's BLAS.
#pragma once

#include "../core/call.h"

namespace standin {

// No package has rocBLAS's headers. These values are those of rocblas-types.h in ROCm 6.3.
enum Operation { Plain = 111, Transpose = 112, ConjugateTranspose = 113 };
enum DataType { F16 = 150, F32 = 151, F64 = 152, BF16 = 168 };

struct Matrices {
  const void* address;
  DataType type;
  int leading;
  int64_t stride;  // from one of a batch to the next
};

// Gemm is d = alpha·op(a)·op(b) + beta·c, on matrices stored by columns.
struct Gemm {
  Operation opA, opB;
  int m, n, k, batch;
  Matrices a, b, c, d;
  DataType compute;

  bool sizesValid() const;
  bool typesServed() const;
  // With atomics, the order of a sum differs from run to run.
  void run(double alpha, double beta, bool atomics, const Card&) const;
};

}  // namespace standin
