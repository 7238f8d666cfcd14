
// float64, for cards that lack it. A double is its bits, and soft_OP does the op of that name.
// Arithmetic, square roots and conversions round correctly, and the rest are within a unit or two in the last place.
#define double u64
#define doublex2 u64x2
#define SOFT static __attribute__((noinline))
#define SIGN ((u64)1 << 63)
#define INFINITE ((u64)0x7ff << 52)
#define ONE ((u64)0x3ff << 52)

// A wide is m·2^(e-63), where m is 0 or has its top bit set. An operation that drops bits sets the lowest, for rounding.
typedef struct { u64 m; i32 e, negative; } wide;
#define HALF_PI ((wide){0xc90fdaa22168c235, 0, 0})

INLINE wide normal(u64 m, i32 e, bool negative) { return (wide){m << clz(m), m ? e - (i32)clz(m) : -100000, negative}; }
INLINE wide whole(i64 n) { return normal(n < 0 ? -(u64)n : n, 63, n < 0); }
INLINE wide negated(wide a) { return (wide){a.m, a.e, !a.negative}; }
INLINE wide scaled(wide a, i32 power) { return (wide){a.m, a.e + power, a.negative}; }
INLINE u64 shifted(u64 m, i32 n) { return n > 63 ? m != 0 : m >> n | (m >> n << n != m); }

// These take the bits of a finite float or double, without its sign.
INLINE wide unpack(u64 x, bool negative, i32 digits, i32 bias) {
  const i32 field = max((i32)(x >> digits), 1);
  return normal(x - ((u64)(field - 1) << digits), field - bias + 63 - digits, negative);
}
INLINE u64 pack(wide a, i32 digits, i32 bias) {
  if (a.m && a.e > bias) return (u64)(2 * bias + 1) << digits;
  const i32 field = a.m ? max(a.e + bias, 1) : 1;
  const u64 m = shifted(a.m, max(0, 61 - digits + field - a.e - bias));
  return ((u64)(field - 1) << digits) + ((m + 1 + (m >> 2 & 1)) >> 2);
}
SOFT wide widen(u64 x) { return unpack(x & ~SIGN, x >> 63, 52, 1023); }
SOFT u64 narrow(wide a) { return pack(a, 52, 1023) | (u64)a.negative << 63; }

SOFT wide plus(wide x, wide y) {
  const bool inOrder = y.m == 0 || x.m != 0 && (x.e > y.e || x.e == y.e && x.m >= y.m);
  const wide a = inOrder ? x : y, b = inOrder ? y : x;
  const u64 small = b.m ? shifted(b.m, a.e - b.e) : 0, sum = a.m + small;
  if (a.negative != b.negative) return normal(a.m - small, a.e, a.negative && a.m != small);
  return sum < small ? (wide){SIGN | shifted(sum, 1), a.e + 1, a.negative} : (wide){sum, a.e, a.negative};
}
SOFT wide times(wide a, wide b) {
  const u64 high = mul_hi(a.m, b.m), low = a.m * b.m;
  const bool full = high >> 63;
  return normal(full ? high | low != 0 : high << 1 | low != 0, a.e + b.e + full, a.negative != b.negative);
}
SOFT wide over(wide a, wide b) {
  bool carry = a.m < b.m;
  const i32 e = a.e - b.e - carry;
  u64 rest = a.m << carry, m = 0;
#pragma unroll 1
  for (int i = 0; i < 64; i++) {
    const bool fits = carry || rest >= b.m;
    m = m << 1 | fits, rest -= fits ? b.m : 0;
    carry = rest >> 63, rest <<= 1;
  }
  return normal(a.m ? m | (carry || rest) : 0, e, a.negative != b.negative);
}
// over_small is a quicker over.
SOFT wide over_small(wide a, u32 n) {
  const u64 m = a.m / n, room = clz(m | 1);
  return normal(m << room | ((a.m - m * n) << room) / n, a.e - room, a.negative);
}
SOFT wide root(wide a) {
  u64 digits = a.e & 1 ? a.m : a.m >> 1, rest = 0, m = 0;
#pragma unroll 1
  for (int i = 0; i < 61; i++, digits <<= 2) {
    rest = rest << 2 | digits >> 62;
    const bool fits = rest > 4 * m;
    rest -= fits ? 4 * m + 1 : 0, m = m << 1 | fits;
  }
  return normal(m << 3 | rest != 0, a.e >> 1, false);
}

INLINE bool is_nan(u64 x) { return (x & ~SIGN) > INFINITE; }
// An op on zeros, infinities and NaNs is left to float32, with 1 in place of any other number.
INLINE bool is_special(u64 x) { return (x & ~SIGN) - 1 >= INFINITE - 1; }
INLINE float proxy(u64 x) { return (is_nan(x) ? NAN : (x & ~SIGN) == INFINITE ? INFINITY : x << 1 ? 1.0f : 0.0f) * (x >> 63 ? -1 : 1); }

SOFT u64 soft_from_float(float x) {
  const u32 bits = as_uint(x);
  return isnan(x) ? ~SIGN : isinf(x) ? INFINITE | (u64)(x < 0) << 63 : narrow(unpack(bits & 0x7fffffff, bits >> 31, 23, 127));
}
SOFT float soft_to_float(u64 x) { return is_special(x) ? proxy(x) : as_float((u32)(pack(widen(x), 23, 127) | x >> 63 << 31)); }
INLINE u64 soft_from_signed(i64 x) { return narrow(whole(x)); }
INLINE u64 soft_from_unsigned(u64 x) { return narrow(normal(x, 63, false)); }
SOFT u64 soft_to_integer(u64 x, u64 highest, bool isSigned) {
  const wide a = widen(x);
  const u64 size = is_nan(x) || a.e < 0 ? 0 : a.e > 63 ? ~(u64)0 : a.m >> (63 - a.e);
  return a.negative ? -min(size, isSigned ? highest + 1 : 0) : min(size, highest);
}

INLINE i64 rank(u64 x) { return x >> 63 ? SIGN - x : x; }
INLINE bool soft_less(u64 a, u64 b) { return !is_nan(a) && !is_nan(b) && rank(a) < rank(b); }
INLINE bool soft_equal(u64 a, u64 b) { return !is_nan(a) && rank(a) == rank(b); }
INLINE bool soft_less_equal(u64 a, u64 b) { return soft_less(a, b) || soft_equal(a, b); }
INLINE u64 soft_max(u64 a, u64 b) { return is_nan(a) || soft_less(b, a) || soft_equal(a, b) && a < SIGN ? a : b; }
INLINE u64 soft_min(u64 a, u64 b) { return is_nan(a) || soft_less(a, b) || soft_equal(a, b) && a >= SIGN ? a : b; }
INLINE u64 soft_relu(u64 x) { return soft_max(x, 0); }
INLINE u64 soft_neg(u64 x) { return x ^ SIGN; }
INLINE u64 soft_abs(u64 x) { return x & ~SIGN; }

SOFT u64 soft_add(u64 a, u64 b) {
  return max(soft_abs(a), soft_abs(b)) >= INFINITE ? soft_from_float(proxy(a) + proxy(b)) : narrow(plus(widen(a), widen(b)));
}
SOFT u64 soft_mul(u64 a, u64 b) { return is_special(a) || is_special(b) ? soft_from_float(proxy(a) * proxy(b)) : narrow(times(widen(a), widen(b))); }
SOFT u64 soft_div(u64 a, u64 b) { return is_special(a) || is_special(b) ? soft_from_float(proxy(a) / proxy(b)) : narrow(over(widen(a), widen(b))); }
INLINE u64 soft_sub(u64 a, u64 b) { return soft_add(a, soft_neg(b)); }
INLINE u64 soft_muladd(u64 a, u64 b, u64 c) { return soft_add(soft_mul(a, b), c); } // which rounds twice
SOFT u64 soft_sqrt(u64 x) { return is_special(x) || x >> 63 ? soft_from_float(sqrt(proxy(x))) : narrow(root(widen(x))); }
INLINE u64 soft_rsqrt(u64 x) { return soft_div(ONE, soft_sqrt(x)); }

SOFT u64 soft_round(u64 x) {
  const u64 large = ONE + ((u64)52 << 52); // from here on there are only integers
  return soft_abs(x) >= large ? x : soft_sub(soft_add(soft_abs(x), large), large) | x & SIGN;
}
SOFT u64 soft_floor(u64 x) {
  const u64 nearest = soft_round(x);
  return soft_less(x, nearest) ? soft_sub(nearest, ONE) : nearest;
}
SOFT u64 soft_mod(u64 x, u64 y) {
  if (soft_abs(x) >= INFINITE || is_nan(y) || soft_abs(y) == 0) return ~SIGN;
  if (soft_abs(x) >= soft_abs(y)) {
    const wide a = widen(x), b = widen(y);
    u64 rest = a.m >> 1;
#pragma unroll 1
    for (i32 e = a.e; e >= b.e; e--) rest = (rest >= b.m >> 1 ? rest - (b.m >> 1) : rest) << 1;
    x = narrow(normal(rest, b.e, a.negative));
  }
  return soft_abs(x) == 0 ? y & SIGN : (x ^ y) >> 63 ? soft_add(x, y) : x;
}

INLINE wide times_ln2(i32 n, bool lowPart) { return times(whole(n), lowPart ? normal(0x79abc9e3b39803f2, -49, false) : normal(0xb17217f7d1cf, 15, false)); }

// exponential gives e^x, less 1 if asked. A large x, such as an infinity's, is as good as one that just overflows.
SOFT wide exponential(wide x, bool lessOne) {
  x.e = min(x.e, 10);
  const i32 n = (i32)rint(soft_to_float(narrow(x)) * M_LOG2E_F);
  const wide small = plus(plus(x, times_ln2(-n, false)), times_ln2(-n, true));
  wide sum = small;
#pragma unroll 1
  for (u32 i = 17; i > 1; i--) sum = times(small, plus(whole(1), over_small(sum, i)));
  if (lessOne && n == 0) return sum;
  return plus(scaled(plus(sum, whole(1)), n), whole(-(i32)lessOne));
}
// odd_powers gives the inverse hyperbolic tangent of a small x or, with a negative square, its inverse tangent.
SOFT wide odd_powers(wide x, wide square) {
  wide sum = whole(0);
#pragma unroll 1
  for (i32 i = 29; i > 0; i -= 2) sum = plus(times(sum, square), over_small(whole(1), i));
  return times(sum, x);
}
// log_near_one gives log(1 + x).
SOFT wide log_near_one(wide x) {
  const wide ratio = over(x, plus(x, whole(2)));
  return scaled(odd_powers(ratio, times(ratio, ratio)), 1);
}
SOFT wide logarithm(wide x) {
  const i32 n = x.e + (x.m >> 56 > 0xb4); // from about √2
  return plus(plus(log_near_one(plus(scaled(x, -n), whole(-1))), times_ln2(n, true)), times_ln2(n, false));
}

SOFT u64 soft_exp(u64 x) { return is_nan(x) ? x : narrow(exponential(widen(x), false)); }
SOFT u64 soft_expm1(u64 x) { return is_nan(x) || soft_abs(x) == 0 ? x : narrow(exponential(widen(x), true)); }
SOFT u64 soft_log(u64 x) { return is_special(x) || x >> 63 ? soft_from_float(log(proxy(x))) : narrow(logarithm(widen(x))); }
SOFT u64 soft_log1p(u64 x) {
  if (soft_abs(x) == 0) return x;
  if (is_special(x) || x >= soft_neg(ONE)) return soft_log(soft_add(x, ONE));
  const wide a = widen(x);
  return narrow(a.e < -2 ? log_near_one(a) : logarithm(plus(a, whole(1))));
}
SOFT u64 soft_tanh(u64 x) {
  if (is_nan(x)) return x;
  const wide grown = exponential(scaled(widen(soft_abs(x)), 1), true);
  return narrow(over(grown, plus(grown, whole(2)))) | x & SIGN;
}
SOFT u64 soft_pow(u64 x, u64 y) {
  const bool integer = soft_round(y) == y, odd = integer && soft_abs(y) < INFINITE && soft_mod(y, soft_from_signed(2)) == ONE;
  if (is_special(x) || is_special(y) || x >> 63 && !integer) {
    const float base = soft_abs(x) < ONE ? 0.5f : soft_abs(x) > ONE ? 2 : 1, exponent = odd ? 1 : integer ? 2 : 0.5f;
    return soft_from_float(pow(proxy(x) * base, proxy(y) * exponent));
  }
  return narrow(exponential(times(logarithm(widen(soft_abs(x))), widen(y)), false)) | (odd ? x & SIGN : 0);
}
SOFT u64 soft_erf(u64 x) {
  if (is_nan(x) || soft_abs(x) == 0) return x;
  if (soft_less(soft_from_signed(6), soft_abs(x))) return ONE | x & SIGN;
  const wide square = times(widen(x), widen(x)), twoOverRootPi = {0x906eba8214db688d, 0, 0};
  wide term = widen(x), sum = term;
#pragma unroll 1
  for (u32 i = 3; term.e > sum.e - 64; i += 2) term = over_small(times(term, scaled(square, 1)), i), sum = plus(sum, term);
  return narrow(times(times(sum, twoOverRootPi), exponential(negated(square), false)));
}
SOFT u64 soft_atan2(u64 y, u64 x) {
  if (is_nan(x) || is_nan(y)) return ~SIGN;
  wide angle;
  if (is_special(x) || is_special(y)) {
    angle = times(whole((i32)rint(fabs(atan2(proxy(y), proxy(x))) / M_PI_4_F)), scaled(HALF_PI, -1));
  } else {
    wide tangent = over(widen(soft_abs(y)), widen(soft_abs(x)));
#pragma unroll 1
    for (int i = 0; i < 3; i++) tangent = over(tangent, plus(whole(1), root(plus(whole(1), times(tangent, tangent))))); // of half the angle
    angle = scaled(odd_powers(tangent, negated(times(tangent, tangent))), 3);
    if (x >> 63) angle = plus(scaled(HALF_PI, 1), negated(angle));
  }
  return narrow(angle) | y & SIGN;
}

// The binary digits of 2/π, from 128 places before the point.
static constant u64 twoOverPi[] = {0, 0,
  0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
  0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
  0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
INLINE u64 digits_from(i32 place) { return twoOverPi[place / 64] << place % 64 | twoOverPi[place / 64 + 1] >> 1 >> (63 - place % 64); }

// sine gives the sine of x, which is not negative, plus some quarter turns.
SOFT u64 sine(u64 bits, u32 quarters) {
  if (bits >= INFINITE) return ~SIGN;
  wide x = widen(bits);
  if (x.e >= -1) {
    // Earlier digits would add only whole turns.
    const u64 first = digits_from(x.e + 63), second = digits_from(x.e + 127), third = digits_from(x.e + 191);
    const u64 low = x.m * second + mul_hi(x.m, third), high = x.m * first + mul_hi(x.m, second) + (low < x.m * second);
    quarters += (high + (SIGN >> 2)) >> 62;
    x = times(plus(scaled(whole(high << 2 | low >> 62), -64), normal(low << 2, -65, false)), HALF_PI);
  }
  const wide square = negated(times(x, x));
  wide sum = whole(1);
#pragma unroll 1
  for (i32 i = quarters & 1 ? 20 : 21; i > 1; i -= 2) sum = plus(whole(1), over_small(times(sum, square), i * (i - 1)));
  return narrow(quarters & 1 ? sum : times(sum, x)) ^ (quarters & 2 ? SIGN : 0);
}
INLINE u64 soft_sin(u64 x) { return sine(soft_abs(x), 0) ^ x & SIGN; }
INLINE u64 soft_cos(u64 x) { return sine(soft_abs(x), 1); }
#undef SIGN
#undef INFINITE
#undef ONE
