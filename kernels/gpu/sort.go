package gpu

import (
	_ "embed" // the kernels
	"fmt"
	"strings"
	"text/template"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
)

const (
	// mostKeys is how many keys a thread of a radix sort can hold.
	mostKeys = 16
	// Comparing every pair of keys beats radix passes in rows this short,
	// and when each processor has so few pairs that it beats their latency.
	shortRow = 160
	fewPairs = 1 << 17
)

//go:embed sort.tmpl
var sortSource string

var sortKernels = template.Must(template.New("").Parse(sortSource))

func (t Target) comparesPairs(rows, length int) bool {
	return length <= shortRow || rows*length <= fewPairs*t.Processors/length
}

// sortTile gives a block a whole row if it can, and otherwise tiles that are small enough to fill the card.
func (t Target) sortTile(rows, length int) int {
	if length <= mostKeys*Threads || t.comparesPairs(rows, length) {
		return length
	}
	each := min(max(ceilDiv(rows*length, 2*t.busy()), 2), mostKeys)
	return Threads * ceilDiv(length, Threads*ceilDiv(length, each*Threads))
}

// sorting is what the kernels in sort.tmpl are filled in with.
type sorting struct {
	Target
	Threads, Rows, Length int
	Packed                bool // whether the keys have their positions with them already

	Lanes, Width int // for pairs: the threads that share a key, and the keys in one load

	Tile, Tiles, Each int // a block's keys, a row's blocks, a thread's keys
	FirstBit, EndBit  int
	DigitBits         int
	Scanned           bool // whether each tile's tallies include those of the tiles before it
}

func printSort(g *plan.Group, target Target) (p part) {
	n, keys := g.Anchor, g.Anchor.In[0]
	length, bits := keys.Shape[len(keys.Shape)-1], n.Attr[1]-n.Attr[0]
	s := sorting{
		Target: target, Threads: Threads, Rows: keys.Size() / length, Length: length, Packed: keys.DType == graph.Uint64,
		Tile: length, FirstBit: n.Attr[0], EndBit: n.Attr[1], DigitBits: ceilDiv(bits, ceilDiv(bits, plan.DigitBits)),
		Scanned: len(n.In) > 1 && n.In[1].Op != graph.Tally,
	}
	if len(n.Attr) > 2 {
		s.Tile = n.Attr[2]
	}
	s.Tiles, s.Each = ceilDiv(length, s.Tile), ceilDiv(s.Tile, Threads)
	kernel, warps := "radix", Threads/target.Warp
	p.blocks, p.sharedBytes = s.Rows*s.Tiles, 8*(s.Each*Threads+warps)+4*(warps+1)*Threads
	switch {
	case n.Op == graph.Tally:
		kernel, p.sharedBytes = "tally", 4*Threads
	case target.comparesPairs(s.Rows, length):
		s.Width, s.Lanes = index.GCD(4, length), 1
		for s.Lanes < min(target.Warp, length/s.Width) && keys.Size()*s.Lanes < 4*target.busy() {
			s.Lanes *= 2
		}
		kernel, p.blocks, p.sharedBytes = "pairs", ceilDiv(keys.Size()*s.Lanes, Threads), 0
	}
	for i, array := range g.Reads {
		p.params, p.args = append(p.params, typeNames[array.Node.DType]+"* "+[]string{"in", "tallies"}[i]), append(p.args, Arg{Place: array.Place})
	}
	p.params, p.args = append(p.params, typeNames[n.DType]+"* out"), append(p.args, Arg{Place: g.Writes[0].Place})
	var body strings.Builder
	if err := sortKernels.ExecuteTemplate(&body, kernel, s); err != nil {
		panic("weft: internal error: " + err.Error())
	}
	p.name, p.body = fmt.Sprintf("%s%dx%d", kernel, s.Rows, length), body.String()
	return p
}
