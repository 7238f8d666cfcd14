// The functions that ops use, in the C that every dialect takes. They follow a dialect's own prelude, which
// defines the sized integers and INLINE (for functions that may be overloaded), and may define some of them better.

#ifdef NO_DOUBLE
#define IF_DOUBLE(definition)
#else
#define IF_DOUBLE(definition) definition
#endif

#ifndef HAS_BFLOAT16
INLINE u16 to_bfloat16(float x) {
  const u32 y = BITCAST(u32, x);
  return x != x ? 0x7fff : (y + 0x7fff + (y >> 16 & 1)) >> 16;
}
#endif
#ifndef HAS_FROM_BFLOAT16
INLINE float from_bfloat16(u16 x) { return BITCAST(float, (u32)x << 16); }
#endif

#ifndef HAS_TANH_PLUS_ONE
INLINE float tanh_plus_one(float x) { return tanh(x) + 1.0f; }
#endif

#define EXTREMES(T) \
INLINE T float_max(T a, T b) { return a != a || a > b || (a == b && copysign((T)1, a) > 0) ? a : b; } \
INLINE T float_min(T a, T b) { return a != a || a < b || (a == b && copysign((T)1, a) < 0) ? a : b; }
#ifndef HAS_FLOAT_EXTREMES
EXTREMES(float)
#endif
IF_DOUBLE(EXTREMES(double))

#define MODULO(T) INLINE T float_mod(T a, T b) { \
  T r = fmod(a, b); \
  return r == 0 ? copysign((T)0, b) : (r < 0) != (b < 0) ? r + b : r; \
}
MODULO(float)
IF_DOUBLE(MODULO(double))

// in_order gives something that compares as a signed integer does.
#ifndef HAS_IN_ORDER
#define in_order(x) (x)
#endif

// wrapped_to_16 gives something with the same low 16 bits.
#ifndef HAS_WRAPPED_TO_16
#define wrapped_to_16(x) (x)
#endif

#define INTEGER(T) \
INLINE T int_abs(T a) { return a < 0 ? (T)(0 - (u64)a) : a; } \
INLINE T floor_div(T a, T b) { \
  if (b == 0) return 0; \
  if (b < 0 && b == (T)-1) return 0 - (u64)a; \
  return a / b - (a % b != 0 && (a < 0) != (b < 0)); \
} \
INLINE T floor_mod(T a, T b) { return b == 0 ? 0 : (u64)a - (u64)floor_div(a, b) * (u64)b; } \
INLINE T int_pow(T base, T exponent) { \
  if (exponent < 0) return base == 1 ? 1 : base != (T)-1 ? 0 : exponent & 1 ? base : 1; \
  u64 result = 1, square = base; \
  for (; exponent != 0; exponent >>= 1, square *= square) result *= exponent & 1 ? square : 1; \
  return result; \
} \
INLINE T shift_left(T a, T n) { return (u64)n < 8 * sizeof(T) ? (T)((u64)a << n) : (T)0; } \
INLINE T shift_right(T a, T n) { return (u64)n < 8 * sizeof(T) ? (T)(a >> n) : (T)(a < 0 ? -1 : 0); }
INTEGER(i8) INTEGER(i16) INTEGER(i32) INTEGER(i64) INTEGER(u8) INTEGER(u16) INTEGER(u32) INTEGER(u64)

INLINE u64 philox(u64 key, u64 stream, u64 counter) {
  u32 k0 = key, k1 = key >> 32, c0 = counter, c1 = counter >> 32, c2 = stream, c3 = stream >> 32;
#pragma unroll
  for (int i = 0; i < 10; i++, k0 += 0x9E3779B9u, k1 += 0xBB67AE85u) {
    u64 p0 = (u64)0xD2511F53u * c0, p1 = (u64)0xCD9E8D57u * c2;
    c0 = (u32)(p1 >> 32) ^ c1 ^ k0, c1 = p1, c2 = (u32)(p0 >> 32) ^ c3 ^ k1, c3 = p0;
  }
  return (u64)c1 << 32 | c0;
}
