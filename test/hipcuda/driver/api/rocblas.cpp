// rocBLAS. No package has its headers, so signatures and values follow the published ones of ROCm 6.3.
#include "../core/memory.h"
#include "gemm.h"
#include "hip.h"
#include "results.h"

using namespace standin;

namespace {

enum rocblas_status {
  rocblas_status_success = 0,
  rocblas_status_invalid_handle = 1,
  rocblas_status_invalid_size = 4,
  rocblas_status_memory_error = 5,
  rocblas_status_internal_error = 6,
  rocblas_status_invalid_value = 11,
};

constexpr Spelling<rocblas_status> results[] = {
    SPELL(Success, rocblas_status_success),
    SPELL(InvalidHandle, rocblas_status_invalid_handle),
    SPELL(InvalidValue, rocblas_status_invalid_value),
    SPELL(InvalidConfiguration, rocblas_status_invalid_size),
    SPELL(OutOfMemory, rocblas_status_memory_error),
    SPELL(Unknown, rocblas_status_internal_error),
};
rocblas_status answer(Status status) { return spell(results, status); }

struct Handle : Object {
  const Card* card = &hipCard();
  void *stream = nullptr, *start = nullptr, *stop = nullptr;
  int scalarsOnDevice = 0, atomics = 1, math = 0, metric = 0;
  void* workspace = nullptr;  // the user's
  size_t workspaceBytes = 0;
  std::shared_ptr<uint64_t> ownWorkspace = std::make_shared<uint64_t>();
};

void set(void* handle, int Handle::*setting, int value, int highest) {
  require(value >= 0 && value <= highest, "there is no such mode");
  *find<Handle>(handle).*setting = value;
}

// scalar returns a function that gives alpha or beta when the product runs.
std::function<double()> scalar(const void* address, DataType type, const Handle& handle) {
  auto read = [type](const void* at) -> double { return type == F64 ? *static_cast<const double*>(at) : *static_cast<const float*>(at); };
  if (handle.scalarsOnDevice) return [=, card = handle.card] { return read(reach(address, type == F64 ? 8 : 4, *card, "a matrix product")); };
  require(address && !(allocationAt(address) && allocationAt(address)->card), "alpha or beta is not on the host");
  return [value = read(address)] { return value; };
}

// A product is two kernels, like one with its depth split, and the first leaves a mark in the workspace for the second.
void multiply(void* which, Gemm gemm, const void* alpha, const void* beta, int algorithm, int solution, unsigned flags) {
  auto handle = find<Handle>(which);
  auto stream = streamOf(handle->stream, *handle->card);
  require(handle->card == &hipCard() && handle->card == stream->card, "the handle, its stream and the thread are not on one card");
  for (Operation op : {gemm.opA, gemm.opB}) require(op >= Plain && op <= ConjugateTranspose, "there is no such operation");
  require(gemm.sizesValid(), "a size is negative, or a leading dimension is wrong");
  require(gemm.typesServed(), "the types are not served");
  require(algorithm == 0 && solution == 0 && flags == 0, "only the standard algorithm is served");
  if (!handle->workspace) stream->forbidCapture("a product whose workspace rocBLAS manages, and may allocate again,");
  if (gemm.m == 0 || gemm.n == 0 || gemm.batch == 0) return;
  require(gemm.d.address && (gemm.k == 0 || (gemm.a.address && gemm.b.address)), "a matrix is null");

  auto workspace = [h = *handle]() -> uint64_t& {
    return h.workspace ? *reinterpret_cast<uint64_t*>(reach(h.workspace, h.workspaceBytes, *h.card, "a matrix product")) : *h.ownWorkspace;
  };
  static uint64_t products;
  uint64_t mark = ++products;
  auto second = [=, alpha = scalar(alpha, gemm.compute, *handle), beta = scalar(beta, gemm.compute, *handle), atomics = handle->atomics, card = handle->card] {
    if (workspace() != mark) fatal("a matrix product's workspace was used by other work at the same time");
    gemm.run(alpha(), beta(), atomics, *card);
  };
  if (handle->start) find<Event>(handle->start)->record(*stream);
  stream->add({Node::Kernel, {[=] { workspace() = mark; }}});
  stream->add({Node::Kernel, {second}});
  if (handle->stop) find<Event>(handle->stop)->record(*stream);
}

// As in rocBLAS, a copy that fails is a success, of which only hipGetLastError knows better.
rocblas_status copyMatrix(const char* name, int64_t rows, int64_t cols, int64_t size, const void* from, int64_t fromLeading, void* to, int64_t toLeading,
                          Side target, void* stream) {
  if (rows == 0 || cols == 0) return rocblas_status_success;
  if (rows < 0 || cols < 0 || size <= 0 || fromLeading < rows || toLeading < rows) return rocblas_status_invalid_size;
  Side source = target == Side::Host ? Side::Device : Side::Host;
  remember(call(name, [&] {
    copy(*streamOf(stream, hipCard()), {to, target, size_t(toLeading * size)}, {from, source, size_t(fromLeading * size)}, rows * size, cols);
  }));
  return rocblas_status_success;
}

}  // namespace

extern "C" {

const char* rocblas_status_to_string(rocblas_status status) { return nameOf(results, status); }

rocblas_status rocblas_create_handle(void** handle) SERVE(unsafeInCapture(); give(handle, std::make_shared<Handle>(), "rocBLAS handles"))
rocblas_status rocblas_destroy_handle(void* handle) SERVE_RELEASE(unsafeInCapture(); withdraw(*find<Handle>(handle)))

rocblas_status rocblas_set_stream(void* handle, void* stream) SERVE(streamOf(stream, hipCard()); find<Handle>(handle)->stream = stream)
rocblas_status rocblas_get_stream(void* handle, void** stream) SERVE(out(stream) = find<Handle>(handle)->stream)
rocblas_status rocblas_set_pointer_mode(void* handle, int mode) SERVE(set(handle, &Handle::scalarsOnDevice, mode, 1))
rocblas_status rocblas_get_pointer_mode(void* handle, int* mode) SERVE(out(mode) = find<Handle>(handle)->scalarsOnDevice)
rocblas_status rocblas_set_atomics_mode(void* handle, int mode) SERVE(set(handle, &Handle::atomics, mode, 1))
rocblas_status rocblas_get_atomics_mode(void* handle, int* mode) SERVE(out(mode) = find<Handle>(handle)->atomics)
rocblas_status rocblas_set_math_mode(void* handle, int mode) SERVE(set(handle, &Handle::math, mode, 1))
rocblas_status rocblas_get_math_mode(void* handle, int* mode) SERVE(out(mode) = find<Handle>(handle)->math)
rocblas_status rocblas_set_performance_metric(void* handle, int metric) SERVE(set(handle, &Handle::metric, metric, 2))
rocblas_status rocblas_get_performance_metric(void* handle, int* metric) SERVE(out(metric) = find<Handle>(handle)->metric)
rocblas_status rocblas_set_start_stop_events(void* handle, void* start, void* stop) SERVE(find<Handle>(handle)->start = start, find<Handle>(handle)->stop = stop)
rocblas_status rocblas_set_workspace(void* handle, void* address, size_t size) SERVE(
  auto found = find<Handle>(handle);
  if (!found->workspace) unsafeInCapture();  // it frees its own
  found->workspace = size ? address : nullptr, found->workspaceBytes = size)

rocblas_status rocblas_gemm_ex(void* handle, Operation opA, Operation opB, int m, int n, int k, const void* alpha,
                               const void* a, DataType aType, int lda, const void* b, DataType bType, int ldb, const void* beta,
                               const void* c, DataType cType, int ldc, void* d, DataType dType, int ldd,
                               DataType compute, int algorithm, int solution, unsigned flags) SERVE(
  Gemm gemm{opA, opB, m, n, k, 1, {a, aType, lda, 0}, {b, bType, ldb, 0}, {c, cType, ldc, 0}, {d, dType, ldd, 0}, compute};
  multiply(handle, gemm, alpha, beta, algorithm, solution, flags))

rocblas_status rocblas_gemm_strided_batched_ex(void* handle, Operation opA, Operation opB, int m, int n, int k, const void* alpha,
                                               const void* a, DataType aType, int lda, int64_t aStride,
                                               const void* b, DataType bType, int ldb, int64_t bStride, const void* beta,
                                               const void* c, DataType cType, int ldc, int64_t cStride,
                                               void* d, DataType dType, int ldd, int64_t dStride,
                                               int batch, DataType compute, int algorithm, int solution, unsigned flags) SERVE(
  Gemm gemm{opA, opB, m, n, k, batch, {a, aType, lda, aStride}, {b, bType, ldb, bStride}, {c, cType, ldc, cStride}, {d, dType, ldd, dStride}, compute};
  multiply(handle, gemm, alpha, beta, algorithm, solution, flags))

// A vector is a matrix of one row.
#define TRANSFERS(verb, target, suffix, Int)                                                                                                         \
  rocblas_status rocblas_##verb##_vector_async##suffix(Int n, Int size, const void* x, Int incx, void* y, Int incy, void* stream)                    \
      { return copyMatrix(__func__, 1, n, size, x, incx, y, incy, target, stream); }                                                                 \
  rocblas_status rocblas_##verb##_matrix_async##suffix(Int rows, Int cols, Int size, const void* a, Int lda, void* b, Int ldb, void* stream)         \
      { return copyMatrix(__func__, rows, cols, size, a, lda, b, ldb, target, stream); }
TRANSFERS(set, Side::Device, , int)
TRANSFERS(get, Side::Host, , int)
TRANSFERS(set, Side::Device, _64, int64_t)
TRANSFERS(get, Side::Host, _64, int64_t)
}
