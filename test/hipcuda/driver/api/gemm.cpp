#include "gemm.h"

#include <algorithm>

#include "../core/memory.h"

// The reference interface of the BLAS.
template <class T>
using HostGemm = void(const char* opA, const char* opB, const int* m, const int* n, const int* k, const T* alpha, const T* a, const int* lda,
                      const T* b, const int* ldb, const T* beta, T* c, const int* ldc, size_t opALength, size_t opBLength);
extern "C" HostGemm<float> sgemm_;
extern "C" HostGemm<double> dgemm_;

namespace standin {
namespace {

size_t sizeOf(DataType type) { return type == F64 ? 8 : type == F32 ? 4 : 2; }

struct BFloat {
  uint16_t bits;
  BFloat(float x) {
    uint32_t all = __builtin_bit_cast(uint32_t, x);
    bits = x != x ? 0x7fff : (all + 0x7fff + (all >> 16 & 1)) >> 16;
  }
  operator float() const { return __builtin_bit_cast(float, uint32_t{bits} << 16); }
};

template <class Stored> Stored* reachMatrix(const Matrices& all, int number, int rows, int cols, const Card& card) {
  if (reinterpret_cast<uintptr_t>(all.address) % sizeof(Stored) != 0) fatal("a matrix product's operand is misaligned");
  size_t extent = size_t(cols - 1) * all.leading + rows;
  return reinterpret_cast<Stored*>(reach(static_cast<const Stored*>(all.address) + number * all.stride, extent * sizeof(Stored), card, "a matrix product"));
}

// widened returns a copy with the same leading dimension.
template <class T, class Stored> std::vector<T> widened(const Matrices& all, int number, int rows, int cols, const Card& card) {
  if (rows == 0 || cols == 0) return {};
  const Stored* start = reachMatrix<Stored>(all, number, rows, cols, card);
  return std::vector<T>(start, start + size_t(cols - 1) * all.leading + rows);
}

template <class T, class In, class Out> void multiply(HostGemm<T>* hostGemm, const Gemm& g, T alpha, T beta, bool atomics, const Card& card) {
  bool plainA = g.opA == Plain, plainB = g.opB == Plain;
  for (int number = 0; number < g.batch; number++) {
    auto a = widened<T, In>(g.a, number, plainA ? g.m : g.k, plainA ? g.k : g.m, card);
    auto b = widened<T, In>(g.b, number, plainB ? g.k : g.n, plainB ? g.n : g.k, card);
    auto sums = beta == 0 ? std::vector<T>(size_t(g.n) * g.c.leading) : widened<T, Out>(g.c, number, g.m, g.n, card);
    auto add = [&](size_t first, int depth, T scale) {
      hostGemm(plainA ? "N" : "T", plainB ? "N" : "T", &g.m, &g.n, &depth, &alpha, a.data() + first * (plainA ? g.a.leading : 1), &g.a.leading,
               b.data() + first * (plainB ? 1 : g.b.leading), &g.b.leading, &scale, sums.data(), &g.c.leading, 1, 1);
    };
    int split = atomics ? draw(g.k) : 0;
    add(split, g.k - split, beta);
    if (split > 0) add(0, split, 1);
    Out* d = reachMatrix<Out>(g.d, number, g.m, g.n, card);
    for (size_t col = 0; col < size_t(g.n); col++) std::copy_n(&sums[col * g.c.leading], g.m, d + col * g.d.leading);
  }
}

}  // namespace

bool Gemm::sizesValid() const {
  return m >= 0 && n >= 0 && k >= 0 && batch >= 0 && c.leading >= m && d.leading >= m && a.leading >= (opA == Plain ? m : k) &&
         b.leading >= (opB == Plain ? k : n) && (c.address != d.address || c.leading == d.leading);
}

bool Gemm::typesServed() const {
  bool known = a.type == F16 || a.type == BF16 || a.type == F32 || a.type == F64;
  return known && b.type == a.type && c.type == d.type && compute == (a.type == F64 ? F64 : F32) && (d.type == a.type || d.type == compute);
}

void Gemm::run(double alpha, double beta, bool atomics, const Card& card) const {
  if (a.type == F64) return multiply<double, double, double>(dgemm_, *this, alpha, beta, atomics, card);
  bool narrow = sizeOf(d.type) == 2;
  auto* typed = a.type == F32   ? multiply<float, float, float>
                : a.type == F16 ? narrow ? multiply<float, _Float16, _Float16> : multiply<float, _Float16, float>
                : narrow        ? multiply<float, BFloat, BFloat>
                                : multiply<float, BFloat, float>;
  typed(sgemm_, *this, alpha, beta, atomics, card);
}

}  // namespace standin
