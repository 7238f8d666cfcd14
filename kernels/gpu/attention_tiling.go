package gpu

import (
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

const (
	teamThreads = 128
	flashRows   = 128 // that a block owns
	flashVector = vectorBytes / 2
)

// flashTiling is the shape of an attention kernel.
type flashTiling struct {
	columns    int  // queries or keys in a tile of the stream
	stages     int  // tiles in shared memory
	served     bool // whether a third team does the fetching
	persistent bool // whether a block has room to do several jobs, one after another
	residents  int  // blocks that must fit on a processor
	ownBytes   int  // of shared memory, for a team's own rows
	bytes      int  // of shared memory
	section    int  // heads of keys that are worked on together

	keyTiles, queryTiles int // jobs for each head
	blocks               int
}

// hasFlash reports whether attention.cuh can do a.
func (t Target) hasFlash(a plan.Attention) bool {
	const most, scaleRange = 1 << 29, 1e20 // of whatever a kernel counts in 32 bits
	largestSize := 256                     // whose sums fit a thread's registers
	if a.Trained || !a.DType.IsHalf() {
		largestSize /= 2
	}
	fits := func(size int) bool { return size%flashVector == 0 && 0 < size && size <= largestSize }
	longest := max(a.Queries, a.Keys)
	return t.MatrixUnits && (a.DType.IsHalf() || t.fusesFloats(a)) && fits(a.Size) && fits(a.ValueSize) && 1/scaleRange < a.Scale && a.Scale < scaleRange &&
		max(a.Heads*longest, a.Batch*a.Heads*ceilDiv(longest, flashRows)) <= most && t.tileFlash(a, a.Trained).bytes <= t.flashRoom(1)
}

// fusesFloats reports whether float32 is faster in attention.cuh than as other ops.
// Its tiles must be mostly full and fill much of the card, whose TF32 must be far faster than its float32, as an H100's is.
func (t Target) fusesFloats(a plan.Attention) bool {
	const columns = 64
	across, down := ceilDiv(a.Keys, columns), ceilDiv(a.Queries, flashRows)
	return a.DType == graph.Float32 && t.Pipelines && 2*a.Queries*a.Keys > down*flashRows*across*columns && 2*a.Batch*a.Heads*down >= t.Processors
}

// flashRoom is the shared memory for each of some blocks on a processor. The driver keeps a little for itself.
func (t Target) flashRoom(residents int) int { return t.SharedBytes/residents - 1024 }

// padded rounds a head size up to the depth of a product.
func padded(size int) int { return ceilDiv(size, fragment) * fragment }

func (t Target) tileFlash(a plan.Attention, backward bool) flashTiling {
	const (
		statistics   = 12
		mostStages   = 4
		sectionBytes = 64 << 20
	)
	spare := 256 // for signals
	if t.Pipelines {
		spare += 1024 // to align the tiles
	}
	// Sizes count in 16-bit elements, of which a float32 takes the room of two.
	size, valueSize := padded(a.Size*a.DType.Size()/2), padded(a.ValueSize*a.DType.Size()/2)
	groups, widest, rowBytes := a.Batch*a.KVHeads, max(size, valueSize), 2*(size+valueSize)
	f := flashTiling{columns: 64, residents: 1, ownBytes: flashRows * widest}
	own, streamedRow, longest, jobs := 2*f.ownBytes, rowBytes, a.Keys, a.Batch*a.Heads*ceilDiv(a.Queries, flashRows)
	// Two blocks on a processor hide each other's waits, if each can do with half the registers.
	shares := widest <= 64 || widest <= 128 && t.Pipelines
	if backward {
		f.ownBytes, streamedRow = flashRows/2*rowBytes, rowBytes+statistics
		own, longest, jobs = flashRows*streamedRow, max(a.Keys, a.Heads/a.KVHeads*ceilDiv(a.Queries, f.columns)*f.columns), jobs+groups*ceilDiv(a.Keys, flashRows)
		shares = widest <= 32 && t.Pipelines
		f.served = t.Pipelines && !shares && widest <= 80 && longest > 2*f.columns
	}
	if !a.DType.IsHalf() {
		// Its sums take twice the registers, and a third team that fetched would gain nothing.
		shares, f.served = false, false
		if backward || widest > 128 {
			f.columns /= 2
		}
	}
	if shares && !a.Drops && jobs > t.Processors && spare+own+2*f.columns*streamedRow <= t.flashRoom(2) {
		f.residents = 2
	}
	if f.persistent = f.served && jobs > t.Processors; f.persistent {
		own *= 2
	}
	room := t.flashRoom(f.residents) - spare - own
	if 2*f.columns*streamedRow > room {
		f.columns /= 2
	}
	if f.stages = min(max(room/(f.columns*streamedRow), 2), mostStages); longest <= f.columns {
		f.stages = 1
	}
	f.bytes = spare + own + f.stages*f.columns*streamedRow
	f.section = ceilDiv(groups, ceilDiv(groups*longest*rowBytes, sectionBytes))
	return f
}

// deal counts the jobs, given whose rows are wanted, and the blocks that do them.
func (f *flashTiling) deal(a plan.Attention, byKey, byQuery bool, processors int) {
	if byKey {
		f.keyTiles = ceilDiv(a.Keys, flashRows)
	}
	if byQuery {
		f.queryTiles = ceilDiv(a.Queries, flashRows)
	}
	if f.blocks = a.Batch * (a.KVHeads*f.keyTiles + a.Heads*f.queryTiles); f.persistent {
		f.blocks = min(f.blocks, processors)
	}
}

func (f *flashTiling) fetchers() int {
	if f.served {
		return teamThreads
	}
	return Threads
}

func (f *flashTiling) threads() int {
	if f.served {
		return Threads + teamThreads
	}
	return Threads
}
