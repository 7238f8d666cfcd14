// Attention that never stores its scores. A block owns 128 queries, or 128 keys, and the others stream past it in tiles.
// Each result is added up by one thread in a fixed order, so the backward pass goes over the scores twice: once for the
// queries' gradient, and once for the keys' and values'. Heads are numbered across the batch.
//
// A weight is 2 to the power (score - base) * Factor - shift. The base is 0 unless the scores are so large that a
// rounded shift would be far off, so most tiles need one multiply-add for each score.
namespace weft_attention {
using namespace weft_tiles;

constexpr int BlockRows = 2 * TeamRows;
constexpr float Lowest = -3.402823466e38f, LargestShift = 4096;
#define HIDDEN __int_as_float(0xff800000)

INLINE float power_of_two(float x) { float y; asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x)); return y; }
// Four neighbouring threads share each row.
INLINE float row_sum(float x) { x += __shfl_xor_sync(0xffffffffu, x, 1); return x + __shfl_xor_sync(0xffffffffu, x, 2); }
INLINE float row_max(float x) { x = fmaxf(x, __shfl_xor_sync(0xffffffffu, x, 1)); return fmaxf(x, __shfl_xor_sync(0xffffffffu, x, 2)); }

// Scores says which of a head's scores a thread holds: its rows are queries, or keys if ByKey, and its columns are the others.
template <class P, bool ByKey> struct Scores {
  static constexpr int Columns = P::Columns, Count = Columns / 2, RowLength = ByKey ? P::Keys : P::Queries, ColumnLength = ByKey ? P::Queries : P::Keys;
  const P& p;
  int offset, first;  // the first row

  INLINE int row(int r) const { return first + warp_row() + lane() / 4 + 8 * r; }
  // The columns that a row sees are [begin, end).
  INLINE int begin(int row) const { return ByKey && P::Causal ? max(row - offset, 0) : 0; }
  INLINE int end(int row) const { return !ByKey && P::Causal ? min(row + offset + 1, ColumnLength) : ColumnLength; }

  // Whether the team sees any of the tile that starts at a column.
  INLINE bool wanted(int column) const {
    return (RowLength % BlockRows == 0 || first < RowLength) && column < end(first + TeamRows - 1) && column + Columns > begin(first);
  }

  // Passes the thread's scores through f(scores, query, run), in runs of neighbouring keys. One that is outside is given a place inside.
  static constexpr int Run = !ByKey && P::Keys % 2 == 0 ? 2 : 1;
  using Some = Vector<float, Run>;
  template <class F> INLINE void map(float (&s)[Count], int column, F f) const {
    UNROLLED(n, Count / Run) {
      int r = row(row_of(n * Run)), c = (u32)column / Run + column_of(n * Run) / Run + lane() % 4 * 2 / Run;
      if (RowLength % BlockRows != 0) r = min(r, RowLength - 1);
      if (ColumnLength % Columns != 0) c = min(c, ColumnLength / Run - 1);
      Some some;
      UNROLLED(i, Run) some.at[i] = s[n * Run + i];
      some = ByKey ? f(some, c, r) : f(some, r, c);
      UNROLLED(i, Run) s[n * Run + i] = some.at[i];
    }
  }

  INLINE void drop(float (&s)[Count], int head, int column) const {
    if constexpr (P::Drops) map(s, column, [&](Some some, int query, int run) { return p.dropped(some, head, query, run); });
  }

  // Applies the bias, and hides what is not seen.
  INLINE void adjust(float (&s)[Count], int head, int column) const {
    if constexpr (P::Adjusted) map(s, column, [&](Some some, int query, int run) { return p.adjusted(some, head, query, run); });
    if (column < begin(first + TeamRows - 1) || ((P::Causal && !ByKey) || ColumnLength % Columns != 0) && column + Columns > end(first)) {
      const int own = column + lane() % 4 * 2;
      UNROLLED(i, Count) {
        if (ByKey && P::Causal && column_of(i) < begin(row(row_of(i))) - own) s[i] = HIDDEN;
        if ((!ByKey || ColumnLength % Columns != 0) && column_of(i) >= end(row(row_of(i))) - own) s[i] = HIDDEN;
      }
    }
  }
};

// Stage is a tile of queries and of the result's gradients, or one of keys and of values.
template <class P, int Rows> struct Stage {
  using First = TileOf<P, Rows, P::Size>;
  using Second = TileOf<P, Rows, P::ValueSize>;
  static constexpr int Bytes = First::Bytes + Second::Bytes;
  u8* start;

  INLINE First first() const { return {start}; }
  INLINE Second second() const { return {start + First::Bytes}; }
  INLINE void fetch_keys(const P& p, int group, int row) const {
    first().template fetch<P::Keys, &P::keys>(p, group, row);
    second().template fetch<P::Keys, &P::values>(p, group, row);
  }
  INLINE void fetch_queries(const P& p, int head, int row) const {
    first().template fetch<P::Queries, &P::queries>(p, head, row);
    if constexpr (P::Backward) second().template fetch<P::Queries, &P::gradients>(p, head, row);
  }
};

// Statistics is the base, the shift and the delta of some queries, in shared memory.
template <class P, int Rows> struct Statistics {
  float base[Rows], shift[Rows], delta[Rows];

  INLINE void fetch(const P& p, int head, int first) {
    const int thread = threadIdx.x % P::Fetchers;
    if (thread < Rows) {
      const int row = min(first + thread, P::Queries - 1);
      p.statistics(head, base + thread, row, 0, true), p.statistics(head, shift + thread, row, 1, true);
      if constexpr (P::DeltaVectors == 0) p.deltas(head, delta + thread, row, 0, true);
    }
    if constexpr (P::DeltaVectors > 0) UNROLLED(n, (4 * Rows + P::Fetchers - 1) / P::Fetchers) {
      const int own = (n * P::Fetchers + thread) / 4;
      float sum = 0;
      UNROLLED(v, (P::DeltaVectors + 3) / 4) {
        const int vector = 4 * v + thread % 4;
        if (own < Rows && vector < P::DeltaVectors && first + own < P::Queries) sum += p.delta_part(head, first + own, vector);
      }
      sum = row_sum(sum);
      if (own < Rows && thread % 4 == 0) delta[own] = sum;
    }
  }
};

// Job is a block's rows of one head, and the tiles, at least one, that stream past them. By key, the head is one of keys,
// and the heads that share it take turns at each tile of queries.
template <class P> struct Job {
  bool exists, by_key;
  int head, first, first_tile, steps;

  // Jobs go through the heads in sections that fit in the cache. In each, the longest come first, so that the short ones fill in
  // at the end. Persistent blocks are dealt their jobs back and forth, which is fair if the lengths rise and fall smoothly.
  static INLINE Job numbered(const P& p, int offset, u32 number) {
    constexpr u32 Each = P::KeyTiles + P::Group * P::QueryTiles, Sections = (P::Groups + P::Section - 1) / P::Section;
    if (number >= P::Groups * Each) return {};
    const u32 section = number / (P::Section * Each), groups = P::Groups % P::Section ? min(P::Section, P::Groups - section * P::Section) : P::Section;
    const bool rising = P::Persistent && (P::KeyTiles ? true : (Sections - section) % 2 == 0);
    u32 within = number % (P::Section * Each);
    if (rising) within = groups * Each - 1 - within;
    Job job{true, within < groups * P::KeyTiles};
    if (job.by_key) {
      if (rising) within = groups * P::KeyTiles - 1 - within;
      job.head = section * P::Section + within % groups, job.first = within / groups * BlockRows;
      job.first_tile = min(Scores<P, true>{p, offset}.begin(job.first), P::Queries - 1) / P::Columns;
      job.steps = ((P::Queries + P::Columns - 1) / P::Columns - job.first_tile) * P::Group;
    } else {
      within -= groups * P::KeyTiles;
      job.head = section * P::Section * P::Group + within % (groups * P::Group), job.first = (P::QueryTiles - 1 - within / (groups * P::Group)) * BlockRows;
      job.steps = (max(Scores<P, false>{p, offset}.end(min(job.first + BlockRows, P::Queries) - 1), 1) + P::Columns - 1) / P::Columns;
    }
    __builtin_assume(job.steps > 0);
    return job;
  }
  INLINE int head_at(u32 step) const { return head * P::Group + step % P::Group; }
  template <bool ByKey> INLINE int column_at(u32 step) const { return (ByKey ? first_tile + step / P::Group : step) * P::Columns; }
};

// Block is a job's place in shared memory: its own rows, and a ring of stages that tiles stream through.
// If P::Lag is 1, a step's last product may run on into the next step.
template <class P> struct Block {
  using Problem = P;
  using Own = Stage<P, TeamRows>;
  using Streamed = Stage<P, P::Columns>;
  // A Persistent block has room for two jobs' rows.
  static constexpr int Sides = P::Persistent ? 2 : 1;
  const P& p;
  u8* shared;
  int offset, team, side, stage;
  Job<P> job;

  INLINE Own own(int team) const { return {shared + (2 * side + team) * P::OwnBytes}; }
  INLINE Streamed streamed(int stage) const { return {shared + 2 * Sides * P::OwnBytes + stage * Streamed::Bytes}; }
  struct Rest {
    Signal full[P::Stages], empty[P::Stages], finished[Sides];
    alignas(16) Statistics<P, BlockRows> own[Sides];
    Statistics<P, P::Columns> streamed[P::Stages];
  };
  INLINE Rest& rest() const { return *(Rest*)streamed(P::Stages).start; }

  template <bool ByKey> INLINE Scores<P, ByKey> scores() const { return {p, offset, job.first + team * TeamRows}; }
  template <bool ByKey> INLINE bool wants(int step) const { return scores<ByKey>().wanted(job.template column_at<ByKey>(step)); }

  template <bool ByKey> INLINE void fetch_own() const {
    constexpr int Length = ByKey ? P::Keys : P::Queries;
    UNROLLED(t, 2) if (const int first = job.first + t * TeamRows; Length % BlockRows == 0 || first < Length) {
      if constexpr (ByKey) own(t).fetch_keys(p, job.head, first);
      else own(t).fetch_queries(p, job.head, first);
    }
  }
  template <bool ByKey> INLINE void fetch_own_statistics() const {
    if constexpr (P::Backward && !ByKey) rest().own[side].fetch(p, job.head, job.first);
  }

  template <bool ByKey> INLINE void fetch(int step, int stage) const {
    const int column = job.template column_at<ByKey>(step);
    if constexpr (ByKey) streamed(stage).fetch_queries(p, job.head_at(step), column), rest().streamed[stage].fetch(p, job.head_at(step), column);
    else streamed(stage).fetch_keys(p, job.head / P::Group, column);
  }
};

// Lockstep is a Block whose teams fetch their tiles themselves, together.
template <class P> struct Lockstep : Block<P> {
  using Block<P>::job, Block<P>::stage;
  static constexpr int Ahead = P::Stages > 1 ? P::Stages - 1 - P::Lag : 1;

  // Waits for a step's tile, and starts to fetch a later one.
  template <bool ByKey> INLINE void advance(int step, int stage) const {
    if (step > 0 && step == job.steps) return;
    await_copies<Ahead - 1>();
    if (P::Stages > 1 && step + Ahead < job.steps) this->template fetch<ByKey>(step + Ahead, stage + Ahead - (stage + Ahead >= P::Stages ? P::Stages : 0));
    end_copies();
  }

  // The second team advances in the middle of a step, and so runs half a step behind the first: one multiplies while the other takes powers.
  INLINE bool behind() const { return Async && P::Lag && this->team == 1; }
  template <bool ByKey> INLINE void pause(int step) const { if (behind()) advance<ByKey>(step + 1, stage + 1); }

  // Calls use(step) for each step that the team wants. It must pause once the products of the step before have ended, which settle() waits for.
  template <bool ByKey, class Use, class Settle> INLINE void stream(Use use, Settle settle) {
    this->template fetch_own<ByKey>();
    UNROLLED(step, Ahead) {
      if (step == 0 || step < job.steps) this->template fetch<ByKey>(step, step);
      if (step == 0) this->template fetch_own_statistics<ByKey>();
      end_copies();
    }
    advance<ByKey>(0, 0);
#pragma unroll 1
    for (int step = 0; step < job.steps; step++) {
      const bool wanted = this->template wants<ByKey>(step);
      if (wanted) use(step);
      else settle();
      if (P::Stages == 1) break;
      if (!wanted || !behind()) advance<ByKey>(step + 1, stage + 1);
      stage = stage == P::Stages - 1 ? 0 : stage + 1;
    }
    settle();
  }
};

// Served is a Block with a third team, which only fetches. The teams never wait for each other, but for stages to be full or empty.
template <class P> struct Served : Block<P> {
  using Block<P>::job, Block<P>::stage, Block<P>::rest;
  u32 parity;  // of the times round the ring

  INLINE void move_on() { if (++stage == P::Stages) stage = 0, parity ^= 1; }

  template <bool ByKey> INLINE void serve() {
    this->template fetch_own<ByKey>(), this->template fetch_own_statistics<ByKey>();
#pragma unroll 1
    for (int step = 0; step < job.steps; step++, move_on()) {
      rest().empty[stage].await(parity ^ 1);
      this->template fetch<ByKey>(step, stage);
      rest().full[stage].arrive_with_copies();
    }
  }

  // Gives back the stage before this one.
  template <bool ByKey> INLINE void pause(int step) const { if (step > 0 && lane() == 0) rest().empty[stage == 0 ? P::Stages - 1 : stage - 1].arrive(); }

  template <bool ByKey, class Use, class Settle> INLINE void stream(Use use, Settle settle) {
#pragma unroll 1
    for (int step = 0; step < job.steps; step++, move_on()) {
      rest().full[stage].await(parity);
      publish();
      if (this->template wants<ByKey>(step)) use(step);
      else settle(), pause<ByKey>(step);
    }
    settle(), pause<ByKey>(job.steps);
  }
};

template <class B, class P = typename B::Problem> INLINE void forward(B& b) {
  constexpr int Count = P::Columns / 2;
  // The peak is raised only when a weight would pass 2 to this power, so that the sums are seldom rescaled.
  constexpr float Slack = 6;
  const auto queries = b.own(b.team).first();
  const TileOf<P, TeamRows, P::ValueSize> out{queries.start};
  const auto scores = b.template scores<false>();
  float sums[out.Width / 2] = {}, peak[2] = {Lowest, Lowest}, shift[2] = {}, total[2] = {};
  const auto base = [&](int r) { return fabsf(peak[r]) > LargestShift / P::factor() ? peak[r] : 0; };
  bool based = true;
  pin(sums);
  b.template stream<false>([&](int step) {
    const auto keys = b.streamed(b.stage);
    const int column = step * P::Columns;
    float s[Count], highest[4];
    dot<P>(s, queries, keys.first());
    await_products<0>(s, sums);
    scores.adjust(s, b.job.head, column);
    UNROLLED(i, Count) highest[i % 4] = i < 4 ? s[i] : fmaxf(highest[i % 4], s[i]);
    UNROLLED(r, 2) highest[r] = fmaxf(highest[2 * r], highest[2 * r + 1]);
    if (__any_sync(0xffffffffu, fmaxf(highest[0] - peak[0], highest[1] - peak[1]) > Slack / P::factor())) {
      UNROLLED(r, 2) {
        const float raised = fmaxf(peak[r], row_max(highest[r])), fade = power_of_two((peak[r] - raised) * P::factor());
        peak[r] = raised, shift[r] = (raised - base(r)) * P::factor(), total[r] *= fade;
        UNROLLED(i, out.Width / 2) if (row_of(i) == r) sums[i] *= fade;
      }
      based = __any_sync(0xffffffffu, base(0) != 0 || base(1) != 0);
    }
    if (based) UNROLLED(i, Count) s[i] -= base(row_of(i));
    b.template pause<false>(step);
    UNROLLED(i, Count) {
      s[i] = power_of_two(fmaf(s[i], P::factor(), -shift[row_of(i)]));
      total[row_of(i)] += s[i];
    }
    scores.drop(s, b.job.head, column);
    u32 weights[Count * P::ElementBytes / 4];
    round_pairs<P>(weights, s);
    pin(sums);
    mix<P>(sums, weights, keys.second());
    if (!P::Lag) await_products<0>(sums);
  }, [&] { await_products<0>(sums); });
  UNROLLED(r, 2) {
    total[r] = row_sum(total[r]);
    if (total[r] == 0) total[r] = 1, peak[r] = 0;
    if constexpr (P::WantsStatistics) if (lane() % 4 == 0 && scores.row(r) < P::Queries)
      *(Vector<float, 2>*)b.p.statistics_at(b.job.head, scores.row(r)) = {{base(r), shift[r] + __log2f(total[r])}};
  }
  write_rows<P, P::Queries>(sums, __frcp_rn(total[0]), __frcp_rn(total[1]), out, scores.first, [&](int row) { return b.p.result_at(b.job.head, row); });
}

template <class B, class P = typename B::Problem> INLINE void backward_by_query(B& b) {
  constexpr int Count = P::Columns / 2;
  const auto own = b.own(b.team);
  const auto scores = b.template scores<false>();
  const auto& rows = b.rest().own[b.side];
  const auto of = [&](const float* each, int r) { return each[scores.row(r) - b.job.first]; };
  float sums[decltype(own.first())::Width / 2] = {};
  pin(sums);
  b.template stream<false>([&](int step) {
    const auto keys = b.streamed(b.stage);
    const int column = step * P::Columns;
    float s[Count], d[Count];
    dot<P>(s, own.first(), keys.first());
    dot<P>(d, own.second(), keys.second());
    const float base[2] = {of(rows.base, 0), of(rows.base, 1)}, shift[2] = {of(rows.shift, 0), of(rows.shift, 1)}, delta[2] = {of(rows.delta, 0), of(rows.delta, 1)};
    await_products<0>(s, d);
    b.template pause<false>(step);
    scores.adjust(s, b.job.head, column);
    if (__any_sync(0xffffffffu, base[0] != 0 || base[1] != 0)) UNROLLED(i, Count) s[i] -= base[row_of(i)];
    scores.drop(d, b.job.head, column);
    UNROLLED(i, Count) s[i] = power_of_two(fmaf(s[i], P::factor(), -shift[row_of(i)])) * (d[i] - delta[row_of(i)]);
    u32 weights[Count * P::ElementBytes / 4];
    round_pairs<P>(weights, s);
    mix<P>(sums, weights, keys.first());
    if (!P::Lag) await_products<0>(sums);
  }, [&] { await_products<0>(sums); });
  write_rows<P, P::Queries>(sums, P::scale(), P::scale(), own.first(), scores.first, [&](int row) { return b.p.of_queries_at(b.job.head, row); });
}

template <class B, class P = typename B::Problem> INLINE void backward_by_key(B& b) {
  constexpr int Count = P::Columns / 2;
  const auto own = b.own(b.team);
  const auto scores = b.template scores<true>();
  float of_keys[decltype(own.first())::Width / 2] = {}, of_values[decltype(own.second())::Width / 2] = {};
  pin(of_keys), pin(of_values);
  b.template stream<true>([&](int step) {
    const auto queries = b.streamed(b.stage);
    const int head = b.job.head_at(step), column = b.job.template column_at<true>(step);
    const auto& rows = b.rest().streamed[b.stage];
    const auto of = [&](const float* each, int i) { return ((const Vector<float, 2>*)each)[i / 4 * 4 + lane() % 4].at[i % 2]; };
    float s[Count], d[Count];
    dot<P, true>(s, own.first(), queries.first());
    dot<P>(d, own.second(), queries.second());
    bool based = false;
    UNROLLED(n, P::Columns / 32) based |= rows.base[32 * n + lane()] != 0;
    await_products<0>(s, d);
    b.template pause<true>(step);
    scores.adjust(s, head, column);
    if (__any_sync(0xffffffffu, based)) UNROLLED(i, Count) s[i] -= of(rows.base, i);
    float keep[Count];
    UNROLLED(i, Count) keep[i] = 1;
    scores.drop(keep, head, column);
    UNROLLED(i, Count) {
      const float weight = power_of_two(fmaf(s[i], P::factor(), -of(rows.shift, i)));
      s[i] = weight * keep[i], d[i] = weight * (d[i] * keep[i] - of(rows.delta, i));
    }
    u32 weights[Count * P::ElementBytes / 4], of_scores[Count * P::ElementBytes / 4];
    round_pairs<P>(weights, s), round_pairs<P>(of_scores, d);
    pin(of_scores);
    mix<P>(of_values, weights, queries.second());
    mix<P>(of_keys, of_scores, queries.first());
    if (!P::Lag) await_products<0>(of_keys, of_values);
  }, [&] { await_products<0>(of_keys, of_values); });
  if constexpr (P::WantsKeys) write_rows<P, P::Keys>(of_keys, P::scale(), P::scale(), own.first(), scores.first, [&](int row) { return b.p.of_keys_at(b.job.head, row); });
  if constexpr (P::WantsValues) write_rows<P, P::Keys>(of_values, 1, 1, own.second(), scores.first, [&](int row) { return b.p.of_values_at(b.job.head, row); });
}

template <class B, class P = typename B::Problem> INLINE void work(B& b) {
  if constexpr (!P::Backward) forward(b);
  else {
    if constexpr (P::KeyTiles > 0) if (b.job.by_key) return backward_by_key(b);
    if constexpr (P::QueryTiles > 0) backward_by_query(b);
  }
}

// Calls f(turn) for each of a block's jobs.
template <class P, class F> INLINE void each_job(Block<P>& b, int block, F f) {
#pragma unroll 1
  for (int turn = 0; P::Persistent || turn == 0; turn++) {
    b.job = Job<P>::numbered(b.p, b.offset, turn * P::Blocks + (turn % 2 ? P::Blocks - 1 - block : block)), b.side = turn % 2;
    if (P::Persistent && !b.job.exists) break;
    f(turn);
  }
}

template <class P> INLINE void attend(const P& p, u8* shared, int block) {
  const Block<P> start{p, aligned(shared), p.offset(), team_number()};
  if constexpr (P::Fetchers > TeamThreads) {
    Lockstep<P> b{start};
    each_job(b, block, [&](int) { work(b); });
  } else {
    constexpr int Warps = 2 * TeamThreads / 32;
    Served<P> b{start};
    if (threadIdx.x < P::Stages) b.rest().full[threadIdx.x].init(TeamThreads), b.rest().empty[threadIdx.x].init(Warps);
    if (threadIdx.x < b.Sides) b.rest().finished[threadIdx.x].init(Warps);
    __syncthreads();
    if (b.team == 2) {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 56;");  // from 168, so that the others can have more
      each_job(b, block, [&](int turn) {
        b.rest().finished[b.side].await(turn / 2 % 2 ^ 1);
        if constexpr (P::KeyTiles > 0) if (b.job.by_key) return b.template serve<true>();
        b.template serve<false>();
      });
      asm volatile("cp.async.wait_all;" ::: "memory");
    } else {
      asm volatile("setmaxnreg.inc.sync.aligned.u32 224;");
      each_job(b, block, [&](int) {
        work(b);
        __syncwarp();
        if (P::Persistent && lane() == 0) b.rest().finished[b.side].arrive();
      });
    }
  }
}

}  // namespace weft_attention
