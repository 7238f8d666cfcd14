// Tiles of float32, and their products on NVIDIA's matrix units to float32's accuracy.
//
// The units take TF32, which has 11 significant bits. So each element is split into a head of 11 bits and a tail, and
// a product is three: the heads', and each head with the other tail. The two tails' is too small to matter.
namespace weft_tiles {

template <int Rows, int Columns> struct FloatTile : Tile<Rows, 2 * Columns> {
  static constexpr int Width = Columns;
  // In mix, a thread loads this many neighbouring columns at once, and gives one to each of as many products.
  static constexpr int Run = Columns % 32 == 0 ? 4 : Columns % 16 == 0 ? 2 : 1;
};

struct Split {
  u32 head, tail;
  INLINE Split(u32 x) : head(x & 0xffffe000), tail(__float_as_uint(__uint_as_float(x) - __uint_as_float(head))) {}
};

// FloatSums is a thread's four sums of a product of 16 rows by 8 columns. The units round toward zero,
// so these must cover only a short depth.
struct FloatSums {
  float heads[4] = {}, tails[4] = {};

  static INLINE void multiply(float (&s)[4], u32 a0, u32 a1, u32 a2, u32 a3, u32 b0, u32 b1) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3]) : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
  }
  template <bool Mirrored> INLINE void add(const Split (&a)[4], Split b0, Split b1) {
    const auto add_tail = [&](bool left) {
      if (left) multiply(tails, a[0].tail, a[1].tail, a[2].tail, a[3].tail, b0.head, b1.head);
      else multiply(tails, a[0].head, a[1].head, a[2].head, a[3].head, b0.tail, b1.tail);
    };
    add_tail(!Mirrored);
    multiply(heads, a[0].head, a[1].head, a[2].head, a[3].head, b0.head, b1.head);
    add_tail(Mirrored);
  }
  // An infinity's tail is NaN.
  INLINE float operator[](int i) const { return isinf(heads[i]) ? heads[i] : heads[i] + tails[i]; }
};

// The rest are those of tiles.cuh, except that they end before they return.

template <class P, bool Mirrored = false, int Rows, int Columns>
INLINE void dot(float (&sums)[Rows / 2], FloatTile<TeamRows, Columns> left, FloatTile<Rows, Columns> right) {
  FloatSums each[Rows / 8];
  UNROLLED(k, Columns / 8) {
    const Vector<u32, 4> a = load_fragment<false>((u16*)left.at(warp_row() + lane() % 16, 2 * k + lane() / 16));
    const Split own[4] = {a.at[0], a.at[1], a.at[2], a.at[3]};
    UNROLLED(n, Rows / 16) {
      const Vector<u32, 4> b = load_fragment<false>((u16*)right.at(16 * n + lane() / 16 * 8 + lane() % 8, 2 * k + lane() / 8 % 2));
      UNROLLED(i, 2) each[2 * n + i].template add<Mirrored>(own, b.at[2 * i], b.at[2 * i + 1]);
    }
  }
  UNROLLED(i, Rows / 2) sums[i] = each[i / 4][i % 4];
}

template <class P, int N> INLINE void round_pairs(u32 (&words)[N], const float (&x)[N]) { UNROLLED(i, N) words[i] = __float_as_uint(x[i]); }

// The units expect a thread to hold depths 4 apart, and it holds neighbours, so it loads right's rows in that order too.
template <class P, int Rows, int Columns> INLINE void mix(float (&sums)[Columns / 2], u32 (&weights)[Rows / 2], FloatTile<Rows, Columns> right) {
  constexpr int Run = right.Run;
  UNROLLED(n, Columns / 8 / Run) {
    const u32 column = (8 * n + lane() / 4) * Run;
    FloatSums each[Run];
    UNROLLED(k, Rows / 8) {
      const Split own[4] = {weights[4 * k], weights[4 * k + 2], weights[4 * k + 1], weights[4 * k + 3]};
      Vector<u32, Run> b[2];
      UNROLLED(i, 2) b[i] = *(Vector<u32, Run>*)(right.at(8 * k + lane() % 4 * 2 + i, column / 4) + column % 4 * 4);
      UNROLLED(i, Run) each[i].template add<false>(own, b[0].at[i], b[1].at[i]);
    }
    UNROLLED(i, 4 * Run) sums[4 * Run * n + i] += each[i / 4][i % 4];
  }
}

// mix leaves a thread runs of neighbouring columns, which need no pass through the tile.
template <class P, int Length, int Columns, class RowAt>
INLINE void write_rows(const float (&sums)[Columns / 2], float upper, float lower, const FloatTile<TeamRows, Columns>&, int first, RowAt row_at) {
  constexpr int Run = FloatTile<TeamRows, Columns>::Run;
  UNROLLED(r, 2) if (const int row = first + warp_row() + lane() / 4 + 8 * r; Length % (2 * TeamRows) == 0 || row < Length) {
    UNROLLED(n, Columns / 4 / Run) {
      Vector<float, Run> run;
      UNROLLED(i, Run) run.at[i] = sums[(n / 2 * Run + i) * 4 + 2 * r + n % 2] * (r ? lower : upper);
      ((Vector<float, Run>*)row_at(row))[n / 2 * 8 + lane() % 4 * 2 + n % 2] = run;
    }
  }
}

template <int ElementBytes, int Rows, int Columns> struct TileFor { using Type = Tile<Rows, Columns>; };
template <int Rows, int Columns> struct TileFor<4, Rows, Columns> { using Type = FloatTile<Rows, Columns>; };
// TileOf is the tile for P's elements.
template <class P, int Rows, int Columns> using TileOf = typename TileFor<P::ElementBytes, Rows, Columns>::Type;

}  // namespace weft_tiles
