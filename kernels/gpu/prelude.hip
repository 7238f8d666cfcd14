// Nothing here depends on the width of a wavefront. With 32 threads, the caller drops the upper bits.
INLINE u64 agreeing(u32 x) {
  const u64 lanes = __ballot(x != 0);
  return x != 0 ? lanes : ~lanes;
}

// A wavefront runs in step, but the compiler must be kept from moving its accesses to shared memory.
INLINE void wavefront_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

INLINE float from_float16(u16 x) { return BITCAST(_Float16, x); }
INLINE u16 to_float16(float x) {
  // Hides where x came from. ROCm 6.3 would merge a product into v_fma_mixlo_f16 with an addend of +0, which loses a -0.
  asm("" : "+v"(x));
  return BITCAST(u16, (_Float16)x);
}

// HIP's rsqrt takes only a double.
INLINE float reciprocal_root(float x) { return rsqrtf(x); }
INLINE double reciprocal_root(double x) { return rsqrt(x); }
#define rsqrt reciprocal_root
