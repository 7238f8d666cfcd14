// Tiles of 16-bit floats in shared memory, and their products on NVIDIA's matrix units.
//
// A block is two teams of four warps, and each warp owns 16 of its team's rows of a product. Of each 8 columns, a thread holds two neighbours in row lane / 4 and
// the two below them in row lane / 4 + 8. Rounded and paired, those are the left operand of another product.
// On sm_90a a team multiplies as one, asynchronously, and reads shared memory by
// itself. P, the problem, supplies what depends on the type and on the number of columns.
namespace weft_tiles {

constexpr bool Async = weft_hopper;
constexpr int TeamThreads = 128, TeamRows = 64;

#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

INLINE int lane() { return threadIdx.x % 32; }
// The shuffle shows the compiler that a warp's threads agree.
INLINE int team_number() { return __shfl_sync(0xffffffffu, threadIdx.x / TeamThreads, 0); }
INLINE int warp_row() { return threadIdx.x / 32 % 4 * 16; }
// Where a thread's sum number i is, from its first.
INLINE constexpr int row_of(int i) { return i / 2 % 2; }
INLINE constexpr int column_of(int i) { return i / 4 * 8 + i % 2; }

// A team's products expect the pattern of a tile's layout to start at a multiple of 1024 bytes.
INLINE u8* aligned(u8* shared) { return Async ? shared + (-shared_address(shared) & 1023) : shared; }

// A Tile is panels side by side. A panel's 16-byte vectors are swizzled within each row, to spread its columns over the banks.
template <int RowCount, int Columns> struct Tile {
  static constexpr int Rows = RowCount, Vectors = Columns / 8, Width = (Columns + 15) / 16 * 16, Bytes = 2 * Rows * Width;
  static constexpr int PanelVectors = Width % 64 == 0 ? 8 : Width % 32 == 0 ? 4 : 2, Pitch = 16 * PanelVectors;
  u8* start;

  INLINE u8* at(u32 row, u32 vector) const {
    return start + vector / PanelVectors * (Rows * Pitch) + row * Pitch + (vector ^ row / (8 / PanelVectors)) % PanelVectors * 16;
  }

  // The matrix descriptor of what starts at a row and a vector: the address, the steps between panels and between groups of 8 rows, and the swizzle.
  INLINE u64 descriptor(int row, int vector) const {
    const u32 offset = vector / PanelVectors * (Rows * Pitch) + row * Pitch + vector % PanelVectors * 16;
    const u32 low = (shared_address(start) & 0x3ffff) / 16 + offset / 16 + (Rows * Pitch / 16 << 16);
    return (u64)(8 * Pitch / 16 | (PanelVectors == 8 ? 1u : PanelVectors == 4 ? 2u : 3u) << 30) << 32 | low;
  }

  // Fills the tile from row first on of a head with Length rows, and with zeros outside it. Copy brings one vector.
  template <int Length, auto Copy, class P> INLINE void fetch(const P& p, int head, int first) const {
    // A thread keeps to one column, and skips whole groups of 8 rows, so that its addresses differ by constants.
    constexpr int Across = Width / 8, Down = P::Fetchers / Across / 8 * 8;
    const int top = threadIdx.x % P::Fetchers / Across, vector = threadIdx.x % P::Fetchers % Across;
    const bool real = Across == Vectors || vector < Vectors;
    if (Down * Across < P::Fetchers && top >= Down) return;
    UNROLLED(n, (Rows + Down - 1) / Down) {
      const int row = top + n * Down;
      const bool inside = Length % Rows == 0 || first + row < Length;
      if (Rows % Down == 0 || row < Rows) (p.*Copy)(head, at(top, vector) + n * Down * Pitch, inside ? first + row : 0, real ? vector : 0, inside && real);
    }
  }
};

// Starts a copy from global to shared memory, of zeros unless live.
template <int Bytes> INLINE void copy_async(void* to, const void* from, bool live) {
  if (Bytes == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from), "r"(live ? 16 : 0) : "memory");
  else asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared_address(to)), "l"(from), "r"(live ? 4 : 0) : "memory");
}
INLINE void end_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
// Lets a team's products see what has been written to shared memory.
INLINE void publish() {
  if constexpr (Async) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}
// Waits until the whole block can use all but the latest groups of copies. The teams may be at different places.
template <int Latest> INLINE void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Latest) : "memory");
  publish();
  asm volatile("barrier.sync.aligned 0;" ::: "memory");
}

// A Signal is a barrier in shared memory.
struct Signal {
  u64 state;

  INLINE void init(int threads) { init_barrier(shared_address(this), threads); }
  INLINE void arrive() { arrive_at(shared_address(this)); }
  // Holds the phase open until the thread's copies have ended.
  INLINE void arrive_with_copies() {
    asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(shared_address(this)) : "memory");
    arrive();
  }
  INLINE void await(u32 parity) { await_barrier<false>(shared_address(this), parity); }
};

template <class T, int N> INLINE void pin(T (&x)[N]) { if constexpr (Async) UNROLLED(i, N) pin_register(x[i]); }
INLINE void begin_product() { if constexpr (Async) begin_wgmmas(); }
INLINE void end_product() { if constexpr (Async) end_wgmmas(); }
// Waits for all but the latest products, so that sums can be used.
template <int Latest, class... Sums> INLINE void await_products(Sums&... sums) {
  if constexpr (Async) await_wgmmas<Latest>();
  (pin(sums), ...);
}

// Adds the product of a 16 by 16 fragment and two of 16 by 8 to eight sums.
template <class P> INLINE void multiply_pair(float* s, const u32* left, Vector<u32, 4> right) {
  UNROLLED(i, 2) P::multiply(s + 4 * i, Vector<u32, 4>{{left[0], left[1], left[2], left[3]}}, right.at[2 * i], right.at[2 * i + 1]);
}

// Starts to set sums to the dot products of the team's rows with right's. The rows are not kept in registers
// from one product to the next: that is slower, and CUDA 13.0 lets the next wgmma's operand overwrite them.
// Mirrored says that another dot, whose bits this one must give, had the operands the other way round.
template <class P, bool Mirrored = false, int Rows, int Columns> INLINE void dot(float (&sums)[Rows / 2], Tile<TeamRows, Columns> left, Tile<Rows, Columns> right) {
  begin_product();
  if constexpr (!Async) UNROLLED(i, Rows / 2) sums[i] = 0;
  UNROLLED(k, left.Width / 16) {
    if constexpr (Async) P::team_dot(sums, left.descriptor(0, 2 * k), right.descriptor(0, 2 * k), k > 0);
    else {
      const Vector<u32, 4> own = load_fragment<false>((u16*)left.at(warp_row() + lane() % 16, 2 * k + lane() / 16));
      UNROLLED(n, Rows / 16)
        multiply_pair<P>(sums + 8 * n, own.at, load_fragment<false>((u16*)right.at(16 * n + lane() / 16 * 8 + lane() % 8, 2 * k + lane() / 8 % 2)));
    }
  }
  end_product();
}

template <class P, int N> INLINE void round_pairs(u32 (&pairs)[N], const float (&x)[2 * N]) { UNROLLED(i, N) pairs[i] = P::pair(x[2 * i], x[2 * i + 1]); }

// Starts to add right's rows, times the weights, to sums.
template <class P, class T> INLINE void mix(float (&sums)[T::Width / 2], u32 (&weights)[T::Rows / 4], T right) {
  pin(weights);
  begin_product();
  UNROLLED(k, T::Rows / 16) {
    if constexpr (Async) P::team_mix(sums, weights + 4 * k, right.descriptor(16 * k, 0), true);
    else UNROLLED(n, T::Width / 16)
      multiply_pair<P>(sums + 8 * n, weights + 4 * k, load_fragment<true>((u16*)right.at(16 * k + lane() % 16, 2 * n + lane() / 16)));
  }
  end_product();
}

// Writes the warp's sums, times a factor for each of a thread's two rows, to the rows from first on of a matrix with Length
// rows. They pass through a tile that is no longer needed, to make whole vectors. row_at(row) points to a row.
template <class P, int Length, class T, class RowAt>
INLINE void write_rows(const float (&sums)[T::Width / 2], float upper, float lower, const T& tile, int first, RowAt row_at) {
  if (team_number() == 0) asm volatile("barrier.sync.aligned 1, 128;" ::: "memory");
  else asm volatile("barrier.sync.aligned 2, 128;" ::: "memory");
  if (Length % (2 * TeamRows) != 0 && first + warp_row() >= Length) return;
  UNROLLED(i, 2 * T::Vectors) {
    const float factor = i % 2 ? lower : upper;
    ((u32*)tile.at(warp_row() + lane() / 4 + i % 2 * 8, i / 2))[lane() % 4] = P::pair(sums[2 * i] * factor, sums[2 * i + 1] * factor);
  }
  __syncwarp();
  UNROLLED(n, (T::Vectors + 1) / 2) {
    const u32 number = lane() + 32 * n, row = warp_row() + number / T::Vectors, vector = number % T::Vectors;
    if ((T::Vectors % 2 == 0 || number < 16 * T::Vectors) && (Length % 16 == 0 || first + row < Length))
      ((Vector<u32, 4>*)row_at(first + row))[vector] = *(Vector<u32, 4>*)tile.at(row, vector);
  }
}

}  // namespace weft_tiles
