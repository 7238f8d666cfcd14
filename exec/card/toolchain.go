package card

import (
	"errors"
	"fmt"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/kernels/gpu"
)

// Toolchain is how a program becomes kernels and library calls for one model of card. It needs no card.
type Toolchain struct {
	Target   gpu.Target
	Compiler Compiler
	Library  Library // nil if all matmuls are generated
	// MaxBlocks is the most blocks of gpu.Threads that one launch can have.
	MaxBlocks int64
}

// Compiler turns source into what Driver.LoadModule takes.
type Compiler struct {
	// ID tells apart, in the cache on disk, the compiler's versions, targets and options.
	ID string
	// Batch is the most generated kernels worth compiling as one program, to share the compiler's start-up.
	Batch int
	// Serial means that it compiles one program at a time, however many cores there are.
	Serial bool
	// Compile is called concurrently. Its error carries the compiler's log.
	Compile func(Source) (image []byte, err error)
}

// Source is the text of a kernel, or of several.
type Source struct {
	Name, Text string
	// Generated means that it begins with the dialect's prelude, and that the compiler must fuse no
	// multiply with an add. Other source is a user's, or is in no need of either.
	Generated   bool
	SharedBytes int
}

// ErrNoLibrary is how Library.Prepare asks for the program to be planned again with generated matmuls.
var ErrNoLibrary = errors.New("the vendor's library cannot do this matmul")

// Library does the groups of kind plan.Library.
type Library interface {
	// Restrict takes out of the planner's limits what the library cannot do.
	Restrict(*plan.Limits)
	// Describe returns a short name for g's call, and the call as a reader would like to see it.
	Describe(g *plan.Group) (name, call string)
	// Prepare is called as a Driver's methods are.
	Prepare(g *plan.Group) (*LibraryCall, error)
	// Status is called likewise. It loads the library and describes it, or says what is missing.
	Status() (string, error)
	// Close is called likewise, just before the Driver's.
	Close() error
}

// LibraryCall is a prepared call of a Library.
type LibraryCall struct {
	Addresses      []Address
	WorkspaceBytes int
	// Queue is given the Addresses, and then that of the workspace.
	Queue func(s Stream, args []uint64) error
	// QueueTimed, if set, is Queue, and may record the events closely around its kernels.
	QueueTimed func(s Stream, args []uint64, start, stop Event) error
	// Close, if set, releases host memory. The card need not be the thread's.
	Close func()
}

// Address is some bytes into a place.
type Address struct {
	plan.Place
	Offset int
}

// Layout says how a BLAS reads a matrix with that many columns: whether by columns, and the distance between its lines.
func Layout(m plan.Matrix, cols int) (transposed bool, leading int) {
	return m.ColStride != 1 || m.RowStride < cols, max(m.RowStride, m.ColStride)
}

// Plan plans p, with the library's matmuls if there is one and library is set.
func (t *Toolchain) Plan(p *graph.Program, library bool) *plan.Plan {
	library = library && t.Library != nil
	limits := t.Target.Limits(library)
	limits.WriteOnlyBytes = exec.MappedBytes
	// An output is at a new address on each run, and giving a library call one costs more than copying this much.
	limits.LibraryOutputBytes = 2 << 20
	if library {
		t.Library.Restrict(&limits)
	}
	return plan.Build(p, limits)
}

func isLibrary(l *plan.Launch) bool { return l.Groups[0].Kind == plan.Library }

// printed is a launch of a kernel that is not yet compiled.
type printed struct {
	Source
	grid, block [3]int
	args        []argument
	tensorMaps  []gpu.TensorMap
}

// print returns the kernel of a launch that is not the library's.
func (t *Toolchain) print(l *plan.Launch) (p printed) {
	if g := l.Groups[0]; g.Kind == plan.Single && g.Anchor.Op == graph.Custom {
		k := g.Anchor.Aux.(*graph.Kernel)
		p = printed{Source: Source{Name: k.Name, Text: k.Source, SharedBytes: k.SharedBytes}, grid: k.Grid, block: k.Block}
		for _, arrays := range [][]plan.Stored{g.Reads, g.Writes} {
			for _, array := range arrays {
				p.args = append(p.args, argument{Address: Address{Place: array.Place}})
			}
		}
		return p
	}
	k := gpu.Print(l, t.Target, exec.MappedBytes)
	p = printed{Source: Source{k.Name, k.Source, true, k.SharedBytes}, grid: [3]int{k.Blocks, 1, 1}, block: [3]int{k.Threads, 1, 1}, tensorMaps: k.TensorMaps}
	for _, arg := range k.Args {
		p.args = append(p.args, argument{Address{Place: arg.Place}, arg.IsScalar, arg.Scalar})
	}
	return p
}

// Sources verifies a plan and returns its generated kernels.
func (t *Toolchain) Sources(p *plan.Plan) (sources []Source, err error) {
	const mostVerified = 1000 // launches, since verifying takes quadratic time
	if len(p.Launches) <= mostVerified {
		if err := p.Verify(); err != nil {
			return nil, fmt.Errorf("%w in\n%v", err, p)
		}
	}
	for _, l := range p.Launches {
		if isLibrary(l) {
			continue
		}
		if k := t.print(l); k.Generated {
			sources = append(sources, k.Source)
		}
	}
	return sources, nil
}
