// The part of a pipelined matmul that is the same for every product; see pipeline.go. It needs sm_90a.
#ifndef HAS_PIPELINE
#define HAS_PIPELINE
namespace pipelines {

struct __align__(64) TensorMap { u64 opaque[16]; };
template <i32 Products> struct Operands { TensorMap maps[2 * Products]; };

struct Tile { i32 product, depth, row, col; };

// place returns the block's tile of a pair, which lie one above the other. The pairs' order, down a band and then across it, keeps operands in the cache.
template <u32 Down, u32 Across, u32 Band, i32 Cols> INLINE Tile place(u32 pair, i32 product, i32 depth) {
  const u32 first = pair / (Band * Across) * Band, within = pair % (Band * Across), height = Down % Band == 0 ? Band : min(Band, Down - first);
  return {product, depth, (i32)((first + within % height) * 2 + blockIdx.x % 2) * 128, (i32)(within / height) * Cols};
}

INLINE void await_phase(u32 barrier, u32 parity) { await_barrier<true>(barrier, parity); }
INLINE void arrive_in_block(u32 barrier, u32 rank) {
  asm volatile("{ .reg .b32 a; mapa.shared::cluster.u32 a, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [a]; }" ::"r"(barrier), "r"(rank) : "memory");
}

INLINE bool elected() {
  u32 one;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(one));
  return one;
}

#define COPY_BOX "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
INLINE void copy_box(u32 to, const TensorMap& from, i32 inner, i32 outer, u32 barrier) {
  asm volatile(COPY_BOX " [%0], [%1, {%2, %3}], [%4];" ::"r"(to), "l"(&from), "r"(inner), "r"(outer), "r"(barrier) : "memory");
}
INLINE void copy_box_to_pair(u32 to, const TensorMap& from, i32 inner, i32 outer, u32 barrier) {
  asm volatile(COPY_BOX ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to), "l"(&from), "r"(inner), "r"(outer), "r"(barrier), "h"((u16)3) : "memory");
}

// Shape has the constants that pipeline.go prints, the instructions multiply and pack, and locate, which places each pair.
template <class Shape> struct Pipeline : Shape {
  using Shape::Cols, Shape::Stages, Shape::Finishers, Shape::Pitch;
  static constexpr i32 Rows = 128, Chunk = 64, Multipliers = 8, Loader = Multipliers;
  // Operands lie in lines of 128 bytes, swizzled in eights, and a square is 64 lines.
  static constexpr u32 Line = 128, Square = 64 * Line, StageBytes = (Rows + Cols) * Line;

  const u32 stages, result;
  const i32 warp = __shfl_sync(0xffffffffu, threadIdx.x / 32, 0), rank = blockIdx.x % 2;
  u32 stage = 0, parity = 0;

  INLINE Pipeline(u8* shared) : stages(shared_address(shared)), result(stages + Stages * StageBytes) {}

  // The barriers: a stage has arrived, or both blocks have used it; the result is there, or has been read.
  INLINE u32 full(u32 s) const { return result + Rows * Pitch * 2 + 8 * s; }
  INLINE u32 empty(u32 s) const { return full(Stages + s); }
  INLINE u32 ready() const { return full(2 * Stages); }
  INLINE u32 taken() const { return full(2 * Stages + 1); }

  INLINE i32 rounds() const { return (Shape::Pairs - 1 - blockIdx.x / 2) / (gridDim.x / 2) + 1; }
  INLINE Tile tile(i32 round) const { return Shape::locate(round * (gridDim.x / 2) + blockIdx.x / 2); }

  INLINE void advance() {
    if (++stage == Stages) stage = 0, parity ^= 1;
  }

  // start does the loader's and the multipliers' work, and returns whether this warp goes on to finish tiles.
  INLINE bool start(const TensorMap* maps, bool trailing) {
    if (threadIdx.x == 0) {
      for (i32 i = 0; i < 2 * Stages + 2; i++) {
        const u32 arrivals = i < Stages ? 1 : i < 2 * Stages ? 4 : i == 2 * Stages ? 32 * Multipliers : 32 * Finishers;
        init_barrier(full(i), arrivals);
      }
      asm volatile("fence.mbarrier_init.release.cluster;");
    } else if (threadIdx.x == 32 * Loader) {
      asm volatile("prefetch.tensormap [%0]; prefetch.tensormap [%1];" ::"l"(maps), "l"(maps + 1));
    }
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    // Blocks of the next launch, if they started early, would hold processors that other matmuls could use.
    if (trailing) await_alone(); else await_earlier();
    if (warp < Multipliers) {
      multiply_tiles();
    } else if (warp == Loader) {
      if (elected()) load(maps);
      return false;
    }
    return warp <= Loader + Finishers;
  }

  // Each block loads half of the right operand, for both.
  INLINE void load(const TensorMap* maps) {
    for (i32 round = 0; round < rounds(); round++) {
      const Tile t = tile(round);
      const TensorMap &left = maps[2 * t.product], &right = maps[2 * t.product + 1];
#pragma unroll 1
      for (i32 k = 0; k < t.depth; k += Chunk, advance()) {
        await_phase(empty(stage), parity ^ 1);
        const u32 arrived = full(stage), to_left = stages + stage * StageBytes, to_right = to_left + Rows * Line;
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(arrived), "r"(StageBytes) : "memory");
        if (Shape::LeftDeep) {
          copy_box(to_left, left, k, t.row, arrived);
        } else {
          for (i32 i = 0; i < Rows / 64; i++) copy_box(to_left + i * Square, left, t.row + 64 * i, k, arrived);
        }
        if (Shape::RightDeep) {
          copy_box_to_pair(to_right + rank * Cols / 2 * Line, right, k, t.col + rank * Cols / 2, arrived);
        } else {
          for (i32 i = 0; i < Cols / 64; i++) copy_box_to_pair(to_right + i * Square + rank * Square / 2, right, t.col + 64 * i, k + rank * Chunk / 2, arrived);
        }
      }
    }
    // The block must outlive the other's arrivals at its barriers.
    for (i32 i = 0; i < Stages; i++, advance()) await_phase(empty(stage), parity ^ 1);
  }

  // A matrix descriptor: the address, the distances between squares and between eights of lines, and the swizzle.
  static INLINE u64 describe(u32 address) { return (address & 0x3ffff) >> 4 | (u64)(Square >> 4) << 16 | (u64)(8 * Line >> 4) << 32 | (u64)1 << 62; }
  static INLINE u64 deeper(bool deep) { return (deep ? 16 * 2 : 16 * Line) >> 4; }

  INLINE void release(u32 s) const {
    if (threadIdx.x % 128 < 2) arrive_in_block(empty(s), threadIdx.x % 128);
  }

  // Each four warps multiply 64 rows.
  INLINE void multiply_tiles() {
    // With a stage to spare, one chunk's products start before the last one's have ended.
    constexpr bool Overlap = Stages > 3;
    float sums[Cols / 2];
    for (i32 round = 0; round < rounds(); round++) {
      const i32 depth = tile(round).depth;
      u32 before = 0;
#pragma unroll 1
      for (i32 k = 0; k < depth; k += Chunk, before = stage, advance()) {
        await_phase(full(stage), parity);
        const u32 at = stages + stage * StageBytes;
        const u64 left = describe(at + warp / 4 * Square), right = describe(at + Rows * Line);
        begin_wgmmas();
#pragma unroll
        for (i32 i = 0; i < Chunk / 16; i++) Shape::multiply(sums, left + i * deeper(Shape::LeftDeep), right + i * deeper(Shape::RightDeep), k | i);
        end_wgmmas(), await_wgmmas<Overlap>();
        if (!Overlap || k > 0) release(Overlap ? before : stage);
      }
      await_wgmmas<0>();
      if (Overlap) release(before);
#pragma unroll
      for (float& sum : sums) pin_register(sum);
      await_phase(taken(), round % 2 ^ 1);
      const u32 row = result + 2 * ((warp * 16 + threadIdx.x % 16) * Pitch + threadIdx.x % 32 / 16 * 8);
#pragma unroll
      for (i32 i = 0; i < Cols / 16; i++) {
        const float* s = sums + 8 * i;
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row + 32 * i),
          "r"(Shape::pack(s[0], s[1])), "r"(Shape::pack(s[2], s[3])), "r"(Shape::pack(s[4], s[5])), "r"(Shape::pack(s[6], s[7])) : "memory");
      }
      arrive_at(ready());
    }
  }

  // The finishers share out each tile's panels, and the multipliers, with nothing left to do, join in on the last.
  INLINE i32 first_round() const { return warp < Multipliers ? rounds() - 1 : 0; }
  INLINE i32 first_panel() const { return warp < Multipliers ? Finishers + warp : warp - Loader - 1; }
  INLINE i32 sharers(i32 round) const { return round == rounds() - 1 ? Finishers + Multipliers : Finishers; }
  INLINE void await_result(i32 round) const { await_phase(ready(), round % 2); }
  INLINE void end_round(i32 round) const {
    // A warp whose panels all lie outside the matrix has not waited yet, and must not run ahead.
    await_result(round);
    if (warp > Loader) arrive_at(taken());
  }
};
}
#endif
