package tile

import (
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/parallel"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/kernels"
)

// kernel is a compiled nest.
type kernel struct {
	layout
	buffers      []kernels.Buffer
	registers    []*register
	passes       []pass
	count        *register      // how many columns the rows have, after the first pass; or nil
	ifEmpty      []func(*frame) // what takes the place of a pass over no columns
	fence        vector.Func    // ends each thread's work, if any store is streamed
	scratchBytes int
	ns           float64
}

// pass is steps to run on each tile of some rows, or on just the first.
type pass struct {
	steps       []step
	repeated    []step // those that are not just for the start
	everyColumn bool
}

// step fills a register, or stores one. It has either a primitive or run.
type step struct {
	when      axes // it runs if any of these has moved
	shape     axes
	primitive vector.Func
	dst       *register
	in        [3]*register
	aim       *access // a store that the primitive can do itself
	fetch     *access // one whose next tile the primitive prefetches
	ns        float64 // for each element
	run       func(*frame)
	addresses []*address
}

// each visits the registers that s uses.
func (s *step) each(visit func(*register)) {
	visitAll := func(registers ...*register) {
		for _, r := range registers {
			if r != nil {
				visit(r)
			}
		}
	}
	visitAll(s.dst, s.in[0], s.in[1], s.in[2])
	for _, a := range s.addresses {
		visitAll(a.perLine, a.perLane)
	}
}

// frame is one thread's state while it runs a kernel.
type frame struct {
	kernel   *kernel
	at, size point // of the tile
	columns  int
	views    []vector.Operand // by register
	spare    [4]vector.Operand
	lines    []int // see pattern
	block    Block // of an epilogue
	buffers  [][]byte
	scalars  []graph.Bits
	previous []point // by pass, the tile that it last ran on
	scratch  []byte
	_        cpu.CacheLinePad
}

// Two frames may be made side by side, so what they write to fills whole cache lines.
var frames = sync.Pool{New: func() any {
	return &frame{views: make([]vector.Operand, 0, cacheLine), previous: make([]point, 0, cacheLine), lines: make([]int, 0, cacheLine)}
}}

func (f *frame) view(r *register) *vector.Operand { return &f.views[r.id] }

func (f *frame) line(r *register, line, width int) []byte {
	return vector.Line[byte](f.view(r), line, 0, width*r.size)
}

// restore points a register at its own memory.
func (f *frame) restore(r *register) {
	f.views[r.id] = vector.Operand{Start: unsafe.Pointer(&f.scratch[r.offset]), Stride: r.stride, Advance: r.advance}
}

// Memory returns the bytes from a place on.
func Memory(b *exec.Bindings, p plan.Place) []byte {
	switch p.Area {
	case plan.Input:
		return b.Inputs[p.At].Host
	case plan.Output:
		return b.Outputs[p.At].Host
	}
	return b.Arena.Host[p.At:]
}

// run computes the nest. Threads share out blocks: the tiles that hold the same rows.
func (k *kernel) run(b *exec.Bindings) {
	blocks := k.tiles(x) * k.tiles(y) * k.tiles(batch) / k.tiles(k.combined)
	parallel.For(blocks, k.ns, func(first, end int) {
		f := frames.Get().(*frame)
		f.enter(k, b)
		f.runBlocks(first, end)
		f.leave()
	})
}

func (f *frame) enter(k *kernel, b *exec.Bindings) {
	f.scratch = vector.Grown(f.scratch, k.scratchBytes)
	f.kernel, f.scalars, f.views = k, b.Scalars, slices.Grow(f.views, len(k.registers))[:len(k.registers)]
	for _, r := range k.registers {
		f.restore(r)
	}
	for _, buffer := range k.buffers {
		memory := Memory(b, buffer.Place)
		f.buffers = append(f.buffers, memory[:min(len(memory), buffer.Size*buffer.DType.Size())])
	}
	for range k.passes {
		f.previous = append(f.previous, point{-1, -1, -1, -1, -1})
	}
}

// leave gives the frame back, less what would keep the caller's memory alive.
func (f *frame) leave() {
	if fence := f.kernel.fence; fence != nil {
		fence(nil, nil, nil, nil, 0, 0)
	}
	clear(f.views)
	clear(f.buffers)
	*f = frame{views: f.views[:0], buffers: f.buffers[:0], previous: f.previous[:0], lines: f.lines, scratch: f.scratch}
	frames.Put(f)
}

func (f *frame) runBlocks(first, end int) {
	k := f.kernel
	order, rest := k.order(), first
	for _, a := range order {
		if a != k.combined {
			f.at[a], rest = rest%k.tiles(a)*k.tile[a], rest/k.tiles(a)
		}
	}
	for range end - first {
		for a := range f.size {
			f.size[a] = min(k.tile[a], k.extent[a]-f.at[a])
		}
		f.runBlock()
		for _, a := range order {
			if a != k.combined {
				if f.at[a] += k.tile[a]; f.at[a] < k.extent[a] {
					break
				}
				f.at[a] = 0
			}
		}
	}
}

func (f *frame) runBlock() {
	k, a := f.kernel, f.kernel.combined
	f.columns = k.extent[a]
	for i := range k.passes {
		if k.passes[i].everyColumn && f.columns == 0 {
			for _, fill := range k.ifEmpty {
				fill(f)
			}
			continue
		}
		for more := true; more; more = k.passes[i].everyColumn && f.at[a] < f.columns {
			f.size[a] = max(min(k.tile[a], f.columns-f.at[a]), 1)
			f.runSteps(&k.passes[i], f.moved(&f.previous[i]))
			f.at[a], f.at[piece] = f.at[a]+k.tile[a], f.at[piece]+1
		}
		if f.at[a], f.at[piece] = 0, 0; k.count != nil {
			f.columns = int(vector.Line[int64](f.view(k.count), 0, 0, 1)[0])
		}
	}
}

// moved returns the axes on which the tile differs from the previous one, which it then replaces.
func (f *frame) moved(previous *point) axes {
	moved := always
	for a := range none {
		if f.at[a] != previous[a] {
			moved, previous[a] = moved|1<<a, f.at[a]
		}
	}
	if previous[none] < 0 {
		moved, previous[none] = moved|atStart, 0
	}
	if f.kernel.count != nil {
		moved |= 1 << f.kernel.combined // the tile's size may differ
	}
	return moved
}

func (f *frame) runSteps(p *pass, moved axes) {
	steps := p.repeated
	if moved&atStart != 0 {
		steps = p.steps
	}
	for i := range steps {
		switch s := &steps[i]; {
		case s.when&moved == 0:
		case s.run != nil:
			s.run(f)
		default:
			if s.aim != nil {
				s.aim.aim(f)
			}
			if s.fetch != nil {
				s.fetch.prefetch(f, f.view(s.dst))
			}
			width, height := extentOf(s.shape, &f.size)
			s.primitive(f.view(s.dst), f.view(s.in[0]), f.view(s.in[1]), f.view(s.in[2]), width, height)
		}
	}
}
