package plan

import (
	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// Plan is a program as a DAG of launches.
type Plan struct {
	Program    *graph.Program // after rewriting
	Launches   []*Launch      // in an order that respects After
	ArenaBytes int
}

// Launch is one library call, or one kernel made of independent groups.
type Launch struct {
	Groups []*Group
	After  []int // the launches that must end first, less those that this implies
	Lane   int   // below Lanes; launches in one lane never run at the same time
	// Backward asks for the last rows first, because the launch before it has left those in the cache.
	Backward bool
	// Late is whether a generated kernel has begun its work before this launch can start.
	Late bool
}

// Kind is the form of a Group.
type Kind uint8

// The kinds of Group.
const (
	// Loop is a map, or a row program: reductions over the columns of a Space and the maps between them.
	// It may instead have one Scan or Segment.
	Loop Kind = iota
	// Tiled is a generated matmul or convolution, the Anchor, with maps before and after it.
	Tiled
	// Library is a matmul that the device's library does, on Operands.
	Library
	// Single is a Sort, Tally, Patch or Custom node, whose operands are stored.
	Single
	// Flash is a generated attention kernel, the Anchor, with maps before it. Its other members are the Parts that it writes.
	Flash
)

// Group is nodes that are computed together. The nodes between its Members and
// its Reads are computed wherever they are needed.
type Group struct {
	Kind  Kind
	Space Space
	// Anchor is the member that is a matmul, Scan, Segment, Sort, Tally, Patch or Custom, if any.
	Anchor *graph.Node
	// Members are computed once for each row, or once for each element if they
	// have more elements than Space has rows. Operands come first.
	Members []*graph.Node
	// Reads and Writes say where stored arrays are. If a read and a write share memory, each
	// element is read only for the same row or element, and that must happen before it is written.
	Reads, Writes []Stored
	Operands      []Matrix // of a Library or pipelined group: left, right, and perhaps a bias
	// Trailing is whether it is a pipelined matmul that no other needs, and so runs together with others like it.
	Trailing bool
	// Boundaries is filled in only while graph.Tracking.
	Boundaries []Boundary
}

// Stored is a node's elements in memory, in row-major order.
type Stored struct {
	Node *graph.Node
	Place
}

// Place is the start of an array.
type Place struct {
	Area Area
	At   int // the number of an input or output, or a byte offset in the arena
}

// Area is a kind of Place.
type Area uint8

// The areas.
const (
	Input Area = iota
	Output
	Arena
)

// Matrix is a strided view of a stored array, measured in elements. Either
// RowStride or ColStride is 1, and the other is at least the length of that unit axis.
type Matrix struct {
	Stored
	Offset, BatchStride, RowStride, ColStride int
	// With Limits.LibraryViews, these take the place of the strides unless they are nil, as the last two
	// are together. Each has at most one variable. Rows or columns may then overlap.
	BatchOffset, RowOffset, ColOffset *index.Expr
}

// Product is the size of a matmul: Batch times [M, K] by [K, N].
type Product struct {
	DType          graph.DType
	Batch, M, N, K int
	TF32           bool
}

// ProductOf returns the size of a MatMul node, or of the one that does a Conv's work.
func ProductOf(n *graph.Node) Product {
	if n.Op == graph.Conv {
		return ProductOfConvolution(graph.ConvolutionOf(n))
	}
	rank := len(n.Shape)
	return Product{n.DType, n.Shape[:rank-2].Size(), n.Shape[rank-2], n.Shape[rank-1], n.In[0].Shape[rank-1], n.Attr[0] == 1}
}

// Work returns the number of multiply-adds.
func (p Product) Work() float64 { return float64(p.Batch) * float64(p.M) * float64(p.N) * float64(p.K) }

// HasReLU reports whether a Library group's matmul ends with a ReLU, after any bias.
func (g *Group) HasReLU() bool { return len(g.Anchor.Attr) > 1 && g.Anchor.Attr[1] == 1 }

// IsPatch reports whether g is a Patch, whose rows are the elements of the new part.
func (g *Group) IsPatch() bool { return g.Kind == Single && g.Anchor.Op == graph.Patch }

// Limits are what the planner needs to know of a device.
type Limits struct {
	// Rough costs, for choosing between storing and recomputing.
	LaunchNs   float64 // one more dependent kernel
	BytesPerNs float64
	OpsPerNs   float64 // in the units of graph.Op.Cost
	CodeNs     float64 // one more op in a kernel, however few elements it has

	Processors int // tiles of a Tiled matmul that run at once

	// Matmul chooses Library, Tiled, or Loop for a plain sum of products.
	Matmul func(Product) Kind
	// DepthParts, if set, says into how many shorter products a matmul's depth is split, evenly.
	DepthParts func(Product) int
	// Convolve, if set, says how a Tiled group should take a convolution. Where it gives nil, matmuls do.
	Convolve func(graph.Convolution) *ConvForm
	// Pipelined, if set, reports whether a Tiled matmul reads stored Operands, and has no maps before it.
	Pipelined func(Product) bool
	// PipelineLoad, set with Pipelined, says how many times a matmul's tiles would fill the device, or 0 if it does not suit a pipeline.
	PipelineLoad func(Product) float64
	trailing     map[Product]bool // see withTrailing
	// Exclusive, if set, reports whether a Tiled matmul is slowed by sharing the device.
	Exclusive func(Product) bool
	// LibraryEpilogue is whether a Library matmul can add a bias and apply a ReLU.
	LibraryEpilogue bool
	// LibraryMaps is whether a Library group takes any maps after its matmul, as a Tiled one does.
	LibraryMaps bool
	// LibraryViews is whether a Library matmul can read windows and merged axes in place; see Matrix.
	LibraryViews bool
	// Attention, if set, reports whether the device has a Flash kernel of that size. The rest is done with other ops.
	Attention func(Attention) bool
	// Scores is how many of attention's scores those other ops may store at once, or 0 for the default.
	Scores int
	// Chunk says how many elements of each line of a reduction or scan to combine in a first
	// pass, or length for a single pass. abreast lines lie side by side in memory: 1 if they run along the last axis.
	Chunk func(lines, length, abreast int) int
	// SortTile says how many keys of each row to order together in each radix pass, or length for a
	// single Sort. It is nil where one thread may take a whole row, or a whole segment, of any length.
	SortTile func(rows, length int) int
	// TanhPlusOne is whether the device has that op.
	TanhPlusOne bool
	// MulAdd is whether multiply-adds should be fused.
	MulAdd bool
	// KeySplits, if set, says how many blocks should share the keys of attention with few queries and no gradient, or 0 to leave it to Attention.
	KeySplits func(Attention) int
	// SharedVectors is whether each block of a matrix-vector product should work out the vector, norm and all.
	SharedVectors bool
	// Pack is whether small independent groups should share a launch.
	Pack bool
	// WriteOnlyBytes is the size up to which an output is slow to read back, and must be written exactly once.
	WriteOnlyBytes int
	// LibraryOutputBytes is the size up to which a Library matmul does not write straight to a new output.
	LibraryOutputBytes int
}

// Build plans a program that has no Check nodes.
func Build(p *graph.Program, limits Limits) *Plan {
	p, unstored := placeAttention(patchUpdates(splitAttention(p.Simplify(), limits)), limits)
	limits = limits.withTrailing(p)
	p = splitColumnSums(selectFirst(p, limits), limits)
	p = decompose(splitProducts(placeConvolutions(p, limits), limits), limits).Simplify()
	p = foldEpilogues(alignPipelined(p, limits), limits)
	if limits.TanhPlusOne {
		p = raiseTanh(p)
	}
	if limits.MulAdd {
		p = p.Contract()
	}
	p = separateOutputs(p, limits)

	s := newPlanner(p, limits)
	s.chooseRoots(unstored)
	s.formGroups()
	waves := s.schedule()
	launches := s.pack(waves)
	arenaBytes := s.placeArrays(launches)
	return &Plan{Program: p, Launches: s.link(launches), ArenaBytes: arenaBytes}
}
