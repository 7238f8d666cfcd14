package gpu

import (
	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

const (
	convImage, convFilter, convRow, convCol   = graph.ConvImage, graph.ConvFilter, graph.ConvRow, graph.ConvCol
	convChannel, convFilterRow, convFilterCol = graph.ConvChannel, graph.ConvFilterRow, graph.ConvFilterCol
	convLoops                                 = graph.ConvLoops

	// patchPaddings is how many paddings of a patch's rows, and of its planes, are tried.
	patchPaddings = 4
)

// convWay is what multiplies a convolution.
type convWay uint8

const (
	byThreads convWay = iota
	byHalves
	byDoubles
)

// convTiling is the shape of a generated convolution.
type convTiling struct {
	graph.Convolution
	way   convWay
	parts [2]int // as in plan.ConvForm; the Convolution is already split
	// tile is a block's box in the loops over the result, and a chunk in those that are summed.
	// A chunk divides the filters' columns evenly, and usually their rows; see uneven.
	tile [convLoops]int
	// own is a thread's box, and what it multiplies in one step. A warp on the matrix units uses only the filters'.
	own    [convLoops]int
	splits int // threads that share each result
	warps  int
	ns     float64
}

func (t *convTiling) boxes(loop int) int   { return ceilDiv(t.Loops[loop], t.tile[loop]) }
func (t *convTiling) workers(loop int) int { return t.tile[loop] / t.own[loop] }

func (t *convTiling) blocks() int {
	return t.Groups * t.boxes(convImage) * t.boxes(convFilter) * t.boxes(convRow) * t.boxes(convCol)
}

func (t *convTiling) chunks() int {
	return t.boxes(convChannel) * t.boxes(convFilterRow) * t.boxes(convFilterCol)
}

func (t *convTiling) allWorkers() int {
	return t.workers(convImage) * t.workers(convFilter) * t.workers(convRow) * t.workers(convCol)
}

func (t *convTiling) steps() int {
	return t.workers(convChannel) * t.workers(convFilterRow) * t.workers(convFilterCol)
}

// columns and depth are the sides of the matrix that a chunk of the filters multiplies.
func (t *convTiling) columns() int { return t.tile[convImage] * t.tile[convRow] * t.tile[convCol] }
func (t *convTiling) depth() int   { return graph.Shape(t.tile[convChannel:]).Size() }

// across is how many warps share the columns, and octets how many eights of them each takes.
func (t *convTiling) across() int { return t.warps / t.workers(convFilter) }
func (t *convTiling) octets() int { return ceilDiv(t.columns(), octet*t.across()) }

func (t *convTiling) sumsPerWorker() int {
	if t.way != byThreads {
		return t.own[convFilter] * t.octets() / 4
	}
	return graph.Shape(t.own[:convChannel]).Size()
}

// patch returns the rows (side 0) or columns (side 1) of the input that a chunk needs.
func (t *convTiling) patch(side int) int {
	return t.Span(side, t.tile[convRow+side], t.tile[convFilterRow+side])
}

// loaded returns how many elements of each operand a chunk has.
func (t *convTiling) loaded() (input, filters int) {
	return t.tile[convImage] * t.tile[convChannel] * t.patch(0) * t.patch(1), t.tile[convFilter] * t.depth()
}

// patchRun and filterRun are the floats that a thread reads from shared memory at once.
func (t *convTiling) patchRun() int {
	run := quad
	if t.workers(convCol) > 1 {
		run = index.GCD(run, t.own[convCol]*t.Stride[1])
	}
	if t.workers(convFilterCol) > 1 {
		run = index.GCD(run, t.own[convFilterCol]*t.Dilation[1])
	}
	return run
}

func (t *convTiling) filterRun() int { return index.GCD(quad, t.own[convFilter]) }

func (t *convTiling) paddedPitches(rowPadding, planePadding int) [4]int {
	run := t.patchRun()
	row := roundUp(t.patch(1), run) + rowPadding*run
	plane := t.patch(0)*row + planePadding*run
	return [4]int{t.tile[convChannel]*plane + (1-t.tile[convChannel]%2)*run, plane, row, 1}
}

// uneven reports whether the last chunk has fewer of the filters' rows. Only a weight's
// gradient on the matrix units allows that, with one channel in a chunk.
func (t *convTiling) uneven() bool { return t.Loops[convFilterRow]%t.tile[convFilterRow] != 0 }

// filterWidth is how many elements of the filters a thread moves at once, for the matrix units.
func (t *convTiling) filterWidth() int {
	most := vectorBytes / t.DType.Size()
	switch {
	case t.lastLoop() == convChannel:
		return most
	case t.uneven():
		return 1
	case t.tile[convFilterCol] < t.Loops[convFilterCol]:
		return index.GCD(most, t.tile[convFilterCol])
	}
	return index.GCD(most, t.tile[convFilterRow]*t.tile[convFilterCol])
}

// lastLoop returns the loop that 16-bit floats have last in the patch, or convLoops for other types.
func (t *convTiling) lastLoop() int {
	switch {
	case t.way != byHalves:
		return convLoops
	case t.WeightGrad:
		return convImage
	}
	return convChannel
}

// placePitch is the room for that loop.
func (t *convTiling) placePitch() int { return oddMultiple(t.tile[t.lastLoop()], octet) }

// planePitch is the room for one channel of the patch, when it is multiplied as float64.
func (t *convTiling) planePitch() int { return oddMultiple(t.patch(0)*t.patch(1), octet) }

// paddedDepth is the depth of a chunk in whole fragments.
func (t *convTiling) paddedDepth() int {
	if t.way == byHalves {
		return roundUp(t.depth(), fragment)
	}
	return roundUp(t.depth(), octet)
}

func (t *convTiling) patchElements() int {
	elements, _ := t.loaded()
	switch t.way {
	case byHalves:
		return elements / t.tile[t.lastLoop()] * t.placePitch()
	case byDoubles:
		elements = t.tile[convImage] * t.tile[convChannel] * t.planePitch()
	case byThreads:
		elements = t.tile[convImage] * t.paddedPitches(patchPaddings-1, patchPaddings-1)[0]
	}
	return roundUp(elements, quad)
}

func (t *convTiling) filterPitch() int {
	switch t.way {
	case byHalves:
		return oddMultiple(t.paddedDepth(), octet)
	case byDoubles:
		return oddMultiple(t.paddedDepth(), quad)
	}
	return oddMultiple(t.tile[convFilter], t.filterRun())
}

func (t *convTiling) chunkElements() int {
	if t.way == byThreads {
		return t.patchElements() + roundUp(t.depth()*t.filterPitch(), quad)
	}
	return t.patchElements() + t.tile[convFilter]*t.filterPitch()
}

// zeroPlace is where a vector of zeros stands in for the patch, past the depth of a chunk.
func (t *convTiling) zeroPlace() int { return min(2, t.chunks()) * t.chunkElements() }

func (t *convTiling) stagingBytes() int {
	if t.way == byHalves {
		return 2*t.zeroPlace() + vectorBytes
	}
	return 4 * t.zeroPlace()
}

// inResultOrder puts values for the loops over the result in the order of its axes.
func inResultOrder[T any](t *convTiling, values []T) []T {
	if t.WeightGrad {
		return []T{values[convFilter], values[convImage], values[convRow], values[convCol]}
	}
	return values[:convChannel]
}

// resultRuns splits a block's results into runs that are contiguous in memory. The first axes count those.
func (t *convTiling) resultRuns() (axes, run, pitch int) {
	const short = 32
	tile, whole := inResultOrder(t, t.tile[:]), inResultOrder(t, t.Loops[:])
	axes, run = convCol, tile[convCol]
	for axes > 1 && tile[axes] == whole[axes] && (axes == convCol || run < short) {
		axes--
		run *= tile[axes]
	}
	if t.way != byThreads && !t.WeightGrad {
		return axes, run, oddMultiple(run, octet)
	}
	return axes, run, oddMultiple(run, quad)
}

func (t *convTiling) sumsPerSplit() int {
	axes, _, pitch := t.resultRuns()
	return oddMultiple(graph.Shape(inResultOrder(t, t.tile[:])[:axes]).Size()*pitch, quad)
}

func roundUp(n, unit int) int { return ceilDiv(n, unit) * unit }

// oddMultiple rounds n up to an odd multiple of unit. Rows with that pitch start in different banks.
func oddMultiple(n, unit int) int { return (ceilDiv(n, unit) | 1) * unit }

// divisors returns those of n up to most, in ascending order.
func divisors(n, most int) (found []int) {
	for d := 1; d <= min(n, most); d++ {
		if n%d == 0 {
			found = append(found, d)
		}
	}
	return found
}
