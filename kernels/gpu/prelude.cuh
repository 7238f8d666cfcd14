// From sm_90 on, a kernel starts while the one before it is still running.
INLINE void await_alone() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
INLINE void await_earlier() {
  await_alone();
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

#if __CUDA_ARCH__ >= 800
INLINE u32 shared_address(const void* shared) { return __cvta_generic_to_shared(shared); }

// A barrier in shared memory goes from one phase to the next when enough threads have arrived at it.
INLINE void init_barrier(u32 barrier, u32 threads) { asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(threads) : "memory"); }
INLINE void arrive_at(u32 barrier) { asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory"); }
// Waits for the end of the latest phase whose number has this parity. The one before the first counts as ended.
// A warp that Sleeps may do so for some nanoseconds at a time, where polling would spend power.
template <bool Sleeps> INLINE void await_barrier(u32 barrier, u32 parity) {
#define AWAIT_BARRIER(limit) asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1" limit "; @!p bra again; }" ::"r"(barrier), "r"(parity) : "memory")
  if (Sleeps) AWAIT_BARRIER(", 10000000"); else AWAIT_BARRIER("");
}

// On sm_90a, these go around a group of wgmmas, and wait for all but the latest groups.
INLINE void begin_wgmmas() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void end_wgmmas() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Latest> INLINE void await_wgmmas() { asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Latest) : "memory"); }
// Keeps the compiler from moving work on a register past the start or the end of a wgmma that uses it.
INLINE void pin_register(float& x) { asm volatile("" : "+f"(x)::"memory"); }
INLINE void pin_register(u32& x) { asm volatile("" : "+r"(x)::"memory"); }

template <bool Transposed> INLINE Vector<u32, 4> load_fragment(const u16* row) {
  Vector<u32, 4> f;
#define LOAD_FRAGMENT(how) asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
  : "=r"(f.at[0]), "=r"(f.at[1]), "=r"(f.at[2]), "=r"(f.at[3]) : "r"(shared_address(row)) : "memory")
  if (Transposed) LOAD_FRAGMENT(".trans"); else LOAD_FRAGMENT("");
  return f;
}
#define MULTIPLY(name, type) INLINE void name(float& s0, float& s1, float& s2, float& s3, Vector<u32, 4> a, u32 b0, u32 b1) { \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
    : "+f"(s0), "+f"(s1), "+f"(s2), "+f"(s3) : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1)); }
MULTIPLY(multiply_float16, "f16")
MULTIPLY(multiply_bfloat16, "bf16")
#endif

#if __CUDA_ARCH__ >= 900
INLINE void multiply_doubles(double& s0, double& s1, double& s2, double& s3, double a0, double a1, double a2, double a3, double b0, double b1) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
    : "+d"(s0), "+d"(s1), "+d"(s2), "+d"(s3) : "d"(a0), "d"(a1), "d"(a2), "d"(a3), "d"(b0), "d"(b1));
}
#endif

#if __CUDA_ARCH__ >= 800
#define HINTED_LOAD(name, hint) template <class V> INLINE V name(const V* from) { \
  Vector<u32, 4> x; \
  asm volatile("ld.global." hint ".v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(x.at[0]), "=r"(x.at[1]), "=r"(x.at[2]), "=r"(x.at[3]) : "l"(from) : "memory"); \
  return bitcast<V>(x); }
#else
#define HINTED_LOAD(name, hint) template <class V> INLINE V name(const V* from) { return *from; }
#endif
HINTED_LOAD(load_with_neighbours, "L2::256B")
HINTED_LOAD(load_once, "L1::no_allocate")

INLINE u32 agreeing(u32 x) {
  u32 lanes;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; @!p not.b32 %0, %0; }" : "=r"(lanes) : "r"(x));
  return lanes;
}

INLINE float from_float16(u16 x) { float y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y; }
INLINE u16 to_float16(float x) { u16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y; }
#if __CUDA_ARCH__ >= 800
#define HAS_BFLOAT16
INLINE u16 to_bfloat16(float x) {
  u32 y;
  asm("cvt.rn.bf16x2.f32 %0, %1, %1;" : "=r"(y) : "f"(x)); // the paired form has the higher throughput
  return y;
}

INLINE void copy_ahead(void* to, const void* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from) : "memory");
}
INLINE void await_copies_ahead() { asm volatile("cp.async.wait_all;" ::: "memory"); }

#define HAS_TANH_PLUS_ONE
INLINE float tanh_plus_one(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x * -2.88539008f));
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(fmaf(y, 0.5f, 0.5f)));
  return y;
}

#define HAS_FROM_BFLOAT16 // a shift would take a second instruction for the upper half of a word
INLINE float from_bfloat16(u16 x) { float y; asm("mov.b32 %0, {0, %1};" : "=f"(y) : "h"(x)); return y; }

#define HAS_FLOAT_EXTREMES
INLINE float float_max(float a, float b) { float y; asm("max.NaN.f32 %0, %1, %2;" : "=f"(y) : "f"(a), "f"(b)); return y; }
INLINE float float_min(float a, float b) { float y; asm("min.NaN.f32 %0, %1, %2;" : "=f"(y) : "f"(a), "f"(b)); return y; }
#endif

// Signed integers are compared as unsigned ones with the top bit flipped, where the compiler cannot see it.
// On sm_90 and sm_100, CUDA 13.0 drops a negation when it merges signed minima or maxima into one instruction.
#define HAS_IN_ORDER
template <class T> INLINE u32 in_order(T x) { u32 y; asm("xor.b32 %0, %1, 0x80000000;" : "=r"(y) : "r"((i32)x)); return y; }
INLINE u64 in_order(i64 x) { u64 y; asm("xor.b64 %0, %1, 0x8000000000000000;" : "=l"(y) : "l"(x)); return y; }

// CUDA 13.0 negates 16-bit integers in 32 bits, and then takes -(-32768) for 32768. This hides where a value came from.
#define HAS_WRAPPED_TO_16
INLINE u32 wrapped_to_16(u32 x) { u32 y; asm("xor.b32 %0, %1, 0x10000;" : "=r"(y) : "r"(x)); return y; }
