package gpu

import (
	"fmt"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// patches multiplies a convolution with plain threads. Each has a small box of the result, and slides
// a piece of each filter over the patch under it, so that what it loads is used many times.
//
// The patch is [images, channels, rows, columns] in shared memory, and the filters [channels, taps, filters].
// A thread's filters are spaced evenly through the tile, but lie together there.
type patches struct {
	*conv
	worker  index.Position // in the loops over the result
	split   *index.Expr
	active  string // the condition that the thread has a box
	pitches [4]int // of the patch
	sums    []string
}

func (c *conv) newPatches() *patches {
	b, p := c.b, &patches{conv: c, pitches: c.patchPitches()}
	threads := c.splits * c.allWorkers()
	thread, active := c.clamp(c.thread, threads)
	// Pairs of threads read the same filters, which halves what a load from shared memory costs.
	others, filters := threads/c.workers(convFilter), c.workers(convFilter)
	pair := index.GCD(2, others)
	digits := b.Unflatten(thread, []int{others / pair, filters, pair})
	at := b.Unflatten(b.MulAdd(digits[0], pair, digits[2]), []int{c.splits, c.workers(convImage), c.workers(convRow), c.workers(convCol)})
	p.split, p.worker, p.active = at[0], index.Position{at[1], digits[1], at[2], at[3]}, active
	for range c.sumsPerWorker() {
		p.sums = append(p.sums, c.mutable("float", "0"))
	}
	return p
}

func (p *patches) layouts() [2]convLayout {
	b, run, filters := p.b, p.filterRun(), p.workers(convFilter)
	taps := p.tile[convFilterRow] * p.tile[convFilterCol]
	return [2]convLayout{p.plainPatch(p.inPatch), {
		// A warp reads whole sectors of a few filters, and writes to every bank.
		shape: []int{p.own[convFilter] / run, filters, p.tile[convChannel], taps, run}, width: 1,
		element: func(origin [convLoops]*index.Expr, at index.Position, _ int) (*index.Expr, string) {
			return p.filterAt(origin, b.MulAdd(b.MulAdd(at[0], run, at[4]), filters, at[1]), at[2], at[3])
		},
		place: func(at index.Position) *index.Expr {
			return b.Add(p.inFilters(b.MulAdd(at[2], taps, at[3]), at[0], at[1]), at[4])
		},
	}}
}

func (p *patches) inPatch(at index.Position) *index.Expr {
	place := p.b.Const(0)
	for i, e := range at {
		place = p.b.MulAdd(e, p.pitches[i], place)
	}
	return place
}

// inFilters returns where one of a worker's runs of filters is, for an element of the chunk.
func (p *patches) inFilters(depth, run, worker *index.Expr) *index.Expr {
	b := p.b
	return b.Shift(b.MulAdd(depth, p.filterPitch(), b.Mul(b.MulAdd(run, p.workers(convFilter), worker), p.filterRun())), p.patchElements())
}

// owned returns the position in the block's box of one of the thread's sums.
func (p *patches) owned(sum int) (within [convChannel]int, at index.Position) {
	at = make(index.Position, convChannel)
	for loop := convCol; loop >= 0; loop-- {
		sum, within[loop] = sum/p.own[loop], sum%p.own[loop]
		at[loop] = p.b.Shift(p.b.Mul(p.worker[loop], p.own[loop]), within[loop])
	}
	at[convFilter] = p.b.Shift(p.worker[convFilter], within[convFilter]*p.workers(convFilter))
	return within, at
}

func (p *patches) multiply(chunk convChunk) {
	shape := []int{p.workers(convChannel), p.workers(convFilterRow), p.workers(convFilterCol)}
	name, steps := p.fresh(), p.steps()
	header := fmt.Sprintf("for (i32 %s = %s; %[1]s < %[3]d; %[1]s += %[4]d)", name, p.index(p.split), steps, p.splits)
	p.whenActive(func() {
		p.line("#pragma unroll 1")
		p.block(header, func() { p.step(chunk.base, p.b.Unflatten(p.variable(name, steps), shape)) })
	})
}

func (p *patches) whenActive(body func()) {
	if p.active == "" {
		body()
	} else {
		p.block(fmt.Sprintf("if (%s)", p.active), body)
	}
}

// step multiplies one piece of one channel of the filters.
func (p *patches) step(base *index.Expr, at index.Position) {
	b, run := p.b, p.filterRun()
	loaded := map[*index.Expr]string{}
	load := func(place *index.Expr, width int) string {
		place = b.Add(base, place)
		first := b.Shift(place, -(place.Offset % width))
		if loaded[first] == "" {
			loaded[first] = p.constant(p.vectorType(graph.Float32, width), p.vectorAt(graph.Float32, width, p.memory, first))
		}
		return p.element(loaded[first], width, place.Offset%width)
	}
	for tap := range p.own[convFilterRow] * p.own[convFilterCol] {
		i := b.Shift(b.Mul(at[1], p.own[convFilterRow]), tap/p.own[convFilterCol])
		j := b.Shift(b.Mul(at[2], p.own[convFilterCol]), tap%p.own[convFilterCol])
		depth := b.Flatten(index.Position{at[0], i, j}, p.tile[convChannel:])
		for k, sum := range p.sums {
			within, result := p.owned(k)
			row, col := b.MulAdd(result[convRow], p.Stride[0], b.Mul(i, p.Dilation[0])), b.MulAdd(result[convCol], p.Stride[1], b.Mul(j, p.Dilation[1]))
			x := load(p.inPatch(index.Position{result[convImage], at[0], row, col}), p.patchRun())
			w := load(b.Shift(p.inFilters(depth, b.Const(within[convFilter]/run), p.worker[convFilter]), within[convFilter]%run), run)
			p.line("%s = fma(%s, %s, %[1]s);", sum, x, w)
		}
	}
}

func (p *patches) spill(sums string, place func(*index.Expr, index.Position) *index.Expr) {
	run := index.GCD(quad, p.own[convCol])
	p.whenActive(func() {
		for k := 0; k < len(p.sums); k += run {
			_, at := p.owned(k)
			p.write(graph.Float32, sums, place(p.split, at), p.sums[k:k+run], "")
		}
	})
}

// patchPitches lays out the patch so that the first warp's threads read as many different banks as can be.
func (t *convTiling) patchPitches() (best [4]int) {
	const banks = 32
	run, fewest := t.patchRun(), banks+1
	others := []int{t.splits, t.workers(convImage), t.workers(convRow), t.workers(convCol)}
	for padding := range patchPaddings * patchPaddings {
		pitches := t.paddedPitches(padding%patchPaddings, padding/patchPaddings)
		var places [banks][]int
		worst := 0
		for other := range min(graph.Shape(others).Size(), max(2, banks/t.workers(convFilter))) {
			split, image := other/others[3]/others[2]/others[1], other/others[3]/others[2]%others[1]
			row := other/others[3]%others[2]*t.own[convRow]*t.Stride[0] + split/t.workers(convFilterCol)%t.workers(convFilterRow)*t.own[convFilterRow]*t.Dilation[0]
			col := other%others[3]*t.own[convCol]*t.Stride[1] + split%t.workers(convFilterCol)*t.own[convFilterCol]*t.Dilation[1]
			place := image*t.own[convImage]*pitches[0] + split/t.workers(convFilterCol)/t.workers(convFilterRow)*pitches[1] + row*pitches[2] + col
			bank := &places[place/run%(banks/run)]
			*bank = append(*bank, place)
			worst = max(worst, len(*bank))
		}
		if worst < fewest {
			best, fewest = pitches, worst
		}
	}
	return best
}
