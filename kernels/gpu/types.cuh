// The types that CUDA and HIP share.
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
#define INLINE __device__ __forceinline__

template <class T, int N> struct __align__(sizeof(T) * N) Vector { T at[N]; };

template <class To, class From> INLINE To bitcast(From x) {
  union { From from; To to; } both = {x};
  return both.to;
}
#define BITCAST(T, x) bitcast<T>(x)

