package gpu

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"sync"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/lru"
)

// convForm returns how a convolution should be given to the generated kernel, or nil if products are faster.
func (t Target) convForm(c graph.Convolution, library bool) *plan.ConvForm {
	if suitsProducts(c) {
		return nil
	}
	best := t.tileConvolution(c, true)
	p := plan.ProductOfConvolution(c)
	// The library needs the windows stored, and the other two matrices may have to be transposed.
	elements := float64(p.Batch) * (float64(p.N)*float64(p.K) + float64(p.M)*float64(p.N+p.K))
	storing := 2*launchNs + 2*elements*float64(c.DType.Size())/float64(bytesPerNs*t.Processors)
	if math.IsInf(best.ns, 1) || library && !c.Depthwise() && storing+t.libraryNs(p) < best.ns {
		return nil
	}
	form := &plan.ConvForm{Parts: best.parts}
	if best.lastLoop() == convChannel {
		// Chunks divide the channels evenly, and whole fragments waste less, unless the channels are few.
		if form.Run = octet; best.Loops[convChannel] > 8*octet {
			form.Run = fragment
		}
	}
	return form
}

// suitsProducts reports whether the generated kernel has nothing to gain, whatever its tiling.
func suitsProducts(c graph.Convolution) bool {
	const smallFilter = 9
	switch {
	case c.DType == graph.Float64:
		return true
	case c.WeightGrad:
		return c.Depthwise() && c.Places() <= smallFilter || c.DType.IsHalf() && c.Places() == 1
	}
	// A small depthwise filter is a map, which runs at the speed of memory if it can move vectors.
	return c.Taps() == 1 || c.Depthwise() && c.Taps() <= smallFilter && c.Loops[convCol]%quad == 0
}

// fillsOnce reports whether a generated matmul or convolution has one block for nearly each processor.
func (t Target) fillsOnce(anchor *graph.Node) bool {
	if anchor.Op != graph.Conv {
		return t.exclusive(plan.ProductOf(anchor))
	}
	tiling := t.tileConvolution(graph.ConvolutionOf(anchor), false)
	return tiling.blocks() <= t.Processors && 2*tiling.blocks() > t.Processors
}

type convChoice struct {
	once sync.Once
	convTiling
}

var convChoices = lru.New[convChoice](1024)

// tileConvolution returns the tiling with the least estimated time, which is infinite if none fits.
func (t Target) tileConvolution(c graph.Convolution, inParts bool) convTiling {
	choice := convChoices.Slot(fmt.Append(nil, t, c, inParts))
	choice.once.Do(func() {
		s := convSearch{Target: t, inParts: inParts, best: convTiling{ns: math.Inf(1)}}
		start := convTiling{Convolution: c, parts: [2]int{1, 1}, own: [...]int{1, 1, 1, 1, 1, 1, 1}, splits: 1, warps: Threads / t.Warp}
		if c.DType.IsHalf() && t.MatrixUnits && !c.Depthwise() {
			s.tryWarps(start, byHalves)
		} else {
			s.tryPatches(start)
		}
		if c.DType == graph.Float32 && t.DoubleUnits {
			s.tryWarps(start, byDoubles)
		}
		choice.convTiling = s.best
	})
	return choice.convTiling
}

type convSearch struct {
	Target
	inParts bool
	best    convTiling
}

// shares returns the lengths, up to most, that cut n into nearly equal pieces, leaving out some that are close together.
func shares(n, most int) (lengths []int) {
	for length, last := 1, 0; length <= min(n, most); length++ {
		if ceilDiv(n, ceilDiv(n, length)) == length && (n%length == 0 || 4*length >= 5*last) {
			lengths, last = append(lengths, length), length
		}
	}
	return lengths
}

// boxes yields t with each box of up to most workers in the columns, rows and images. It fills one before it starts the next.
func boxes(t convTiling, most int) iter.Seq[convTiling] {
	const longRow = 28
	return func(yield func(convTiling) bool) {
		needed := func(loop int) int { return ceilDiv(t.Loops[loop], t.own[loop]) }
		for _, cols := range shares(needed(convCol), most) {
			wholeRows := cols == needed(convCol)
			for _, rows := range shares(needed(convRow), most/cols) {
				if rows > 1 && !wholeRows && cols*t.own[convCol] < longRow {
					break
				}
				for _, images := range shares(needed(convImage), most/cols/rows) {
					if images > 1 && (!wholeRows || rows < needed(convRow)) {
						break
					}
					t.tile[convImage], t.tile[convRow], t.tile[convCol] = images*t.own[convImage], rows*t.own[convRow], cols*t.own[convCol]
					if !yield(t) {
						return
					}
				}
			}
		}
	}
}

func (s *convSearch) tryPatches(t convTiling) {
	const mostSums = 100
	largest := func(lengths []int, count int) []int { return lengths[max(0, len(lengths)-count):] }
	filters := []int{4, 8}
	if n := t.Loops[convFilter]; n <= 12 {
		filters = largest(shares(n, n), 3)
	}
	for _, t.own[convFilter] = range filters {
		for _, t.own[convCol] = range largest(shares(t.Loops[convCol], 8), 3) {
			for _, t.own[convRow] = range shares(t.Loops[convRow], 4) {
				for _, t.own[convImage] = range shares(t.Loops[convImage], max(1, min(4, 18/t.Places()))) {
					if sums := t.sumsPerWorker(); sums > mostSums || 4*sums < min(mostSums, t.Loops[convFilter]*min(16, t.Places())) {
						continue
					}
					s.tryThreads(t)
				}
			}
		}
	}
}

// tryThreads goes on from a thread's box.
func (s *convSearch) tryThreads(t convTiling) {
	const longestStep = 640 // multiply-adds, which the instruction cache must hold
	last := func(lengths []int) int { return lengths[len(lengths)-1] }
	room := longestStep / t.sumsPerWorker()
	t.own[convFilterCol] = last(divisors(t.Loops[convFilterCol], min(room, 16)))
	t.own[convFilterRow] = last(divisors(t.Loops[convFilterRow], min(room/t.own[convFilterCol], max(1, 16/t.own[convFilterCol]))))
	for _, workers := range shares(ceilDiv(t.Loops[convFilter], t.own[convFilter]), 16) {
		t.tile[convFilter] = workers * t.own[convFilter]
		for t := range boxes(t, Threads/workers) {
			s.tryParts(t)
		}
	}
}

func (s *convSearch) tryWarps(t convTiling, way convWay) {
	mostSums := 144
	if t.way = way; way == byHalves {
		t.own[t.lastLoop()] = octet
	} else {
		mostSums /= 2
	}
	for t.own[convFilter] = fragment; t.own[convFilter] <= min(64, roundUp(t.Loops[convFilter], fragment)); t.own[convFilter] += fragment {
		for down := 1; down <= t.warps && (down == 1 || down*t.own[convFilter]/2 < t.Loops[convFilter]); down *= 2 {
			t.tile[convFilter] = down * t.own[convFilter]
			columns := min(18, mostSums*4/t.own[convFilter]) * octet * t.across()
			for t := range boxes(t, columns/t.own[convImage]) {
				s.tryParts(t)
			}
		}
	}
}

// tryParts goes on from a block's box. If those are too few, it also splits the sum among more blocks.
func (s *convSearch) tryParts(t convTiling) {
	s.tryChunks(t)
	for waves := 1; waves <= 2 && s.inParts; waves++ {
		wanted, split := waves*s.Processors/t.blocks(), t
		if wanted < 2 {
			continue
		}
		channels, rows := ceilDiv(t.Loops[convChannel], t.own[convChannel]), t.Loops[convFilterRow]/t.own[convFilterRow]
		split.parts[0] = ceilDiv(channels, ceilDiv(channels, wanted))
		if t.WeightGrad {
			split.parts[1] = slices.Max(divisors(rows, wanted/split.parts[0]))
		}
		split.Groups *= split.parts[0] * split.parts[1]
		split.Loops[convChannel], split.Loops[convFilterRow] = ceilDiv(t.Loops[convChannel], split.parts[0]), t.Loops[convFilterRow]/split.parts[1]
		s.tryChunks(split)
	}
}

// tryChunks gives t the largest chunks that each of a few numbers of registers can hold.
func (s *convSearch) tryChunks(t convTiling) {
	for _, registers := range []int{16, 32, 48, 64} {
		copy(t.tile[convChannel:], t.own[convChannel:])
		if t.prefetched() > registers {
			continue
		}
		t.grow(convFilterCol, registers, true)
		uneven := t
		t.grow(convFilterRow, registers, true)
		t.grow(convChannel, registers, t.way == byHalves && !t.WeightGrad)
		s.try(t)
		if rounded := t; t.way == byDoubles && t.tile[convChannel] > octet {
			rounded.tile[convChannel] &= -octet // see sharedLoop
			s.try(rounded)
		}
		if t.WeightGrad && t.way != byThreads {
			if uneven.grow(convFilterRow, registers, false); uneven.uneven() {
				s.try(uneven)
			}
		}
	}
}

// grow lengthens a chunk along one loop as far as the registers allow, keeping the chunks equal or nearly so.
func (t *convTiling) grow(loop, registers int, evenly bool) {
	const longest = 256
	needed, chosen := ceilDiv(t.Loops[loop], t.own[loop]), t.tile[loop]
	for count := 2; count <= min(needed, longest); count++ {
		if needed%count != 0 && (evenly || ceilDiv(needed, ceilDiv(needed, count)) != count) {
			continue
		}
		if t.tile[loop] = count * t.own[loop]; t.prefetched() > registers {
			break
		}
		chosen = t.tile[loop]
	}
	t.tile[loop] = chosen
}

// prefetched returns the registers in which each thread holds its share of a chunk.
func (t *convTiling) prefetched() int {
	input, filters := t.loaded()
	if t.way == byHalves && t.filterWidth() > 1 {
		filters /= 2
	}
	return ceilDiv(input, Threads) + ceilDiv(filters, Threads)
}

func (s *convSearch) try(t convTiling) {
	const deepestUnrolled = 512
	if t.way == byThreads {
		t.splits = ceilDiv(t.steps(), ceilDiv(t.steps(), Threads/t.allWorkers()))
	}
	bytes := max(t.stagingBytes(), 4*t.splits*t.sumsPerSplit())
	if bytes > s.blockSharedBytes() || t.way == byHalves && t.depth() > deepestUnrolled {
		return
	}
	if t.ns = s.convNs(&t, bytes); t.ns < s.best.ns {
		s.best = t
	}
}

func (t Target) blockSharedBytes() int {
	if t.MatrixUnits {
		return t.SharedBytes - 2<<10
	}
	return min(t.SharedBytes, 64<<10) * 3 / 4
}
