package gpu

import (
	"fmt"
	"strings"
	"text/template"

	"github.com/weft/weft/graph/plan"
)

// sortRun is the most keys that one block sorts in shared memory.
const sortRun = 2048

// bitonic sorts each run of each row. Runs are padded to a power of two, and short ones share a block.
var bitonic = template.Must(template.New("").Parse(`  u64* keys = (u64*)shared;
  {{.AwaitEarlier}}
  for (int pass = 0; pass < 2; pass++) {
    for (int i = {{.Thread}}; i < {{.PerBlock}}; i += {{.Threads}}) {
      const i64 run = (i64)block * {{.PerBlock}} / {{.Padded}} + i / {{.Padded}};
      const i64 row = run / {{.Runs}}, col = run % {{.Runs}} * {{.After}} + i % {{.Padded}};
      const bool real = row < {{.Rows}} && col < {{.Length}} && i % {{.Padded}} < {{.After}};
      if (pass == 0) keys[i] = real ? p0[row * {{.Length}} + col] : ~0ull;
      else if (real) p1[row * {{.Length}} + col] = keys[i];
    }
    if (pass == 1) break;
    {{.Barrier}}
    for (int size = 2; size <= {{.Padded}}; size *= 2) {
      for (int gap = size / 2; gap > 0; gap /= 2) {
        #pragma unroll
        for (int first = 0; first < {{.PerBlock}} / 2; first += {{.Threads}}) {
          const int pair = first + {{.Thread}}, low = 2 * pair - (pair & (gap - 1));
          const int high = 2 * gap == size ? low ^ (size - 1) : low + gap;
          const u64 a = keys[low], b = keys[high];
          if (a > b) keys[low] = b, keys[high] = a;
        }
        {{.Barrier}}
      }
    }
  }
`))

// merge joins pairs of sorted runs. Each key finds its place by a binary search of the other run.
var merge = template.Must(template.New("").Parse(`  {{.AwaitEarlier}}
  const i64 i = (i64)block * {{.Threads}} + {{.Thread}}, col = i % {{.Length}};
  if (i >= (i64){{.Rows}} * {{.Length}}) return;
  const i64 run = col / {{.Before}}, other = (run ^ 1) * {{.Before}};
  const u64 key = p0[i];
  const u64* others = p0 + (i - col) + other;
  i64 below = 0;
  for (i64 left = {{.Length}} - other < {{.Before}} ? {{.Length}} - other : {{.Before}}; left > 0; left /= 2) {
    const i64 skip = (left + 1) / 2;
    const u64 probe = others[below + skip - 1];
    if (probe < key || (probe == key && (run & 1))) below += skip;
  }
  p1[i - (run & 1) * {{.Before}} + below] = key;
`))

func printSort(g *plan.Group, target Target) part {
	n := g.Anchor
	length, before, after := n.Shape[len(n.Shape)-1], n.Attr[0], n.Attr[1]
	s := struct {
		*Dialect
		Threads, Rows, Length, Before, After, Runs, Padded, PerBlock int
	}{target.Dialect, Threads, n.Size() / length, length, before, after, ceilDiv(length, after), ceilPowerOfTwo(after), max(2*Threads, ceilPowerOfTwo(after))}
	p := part{
		name: fmt.Sprintf("sort%dx%d", s.Rows, after), params: []string{"u64* p0", "u64* p1"},
		args: []Arg{{Place: g.Reads[0].Place}, {Place: g.Writes[0].Place}}, blocks: ceilDiv(n.Size(), Threads),
	}
	code := merge
	if before == 1 {
		code, p.blocks, p.sharedBytes = bitonic, ceilDiv(s.Rows*s.Runs*s.Padded, s.PerBlock), 8*s.PerBlock
	}
	var body strings.Builder
	if err := code.Execute(&body, s); err != nil {
		panic("weft: internal error: " + err.Error())
	}
	p.body = body.String()
	return p
}
