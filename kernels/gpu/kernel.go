package gpu

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/kernels"
)

// Threads is the size of nearly every block, so that groups can share a launch.
const Threads = 256

// Kernel is the source of one launch. It names no address, so equal work has equal source.
type Kernel struct {
	Name, Source string
	Blocks       int
	Threads      int // of each block
	SharedBytes  int
	Args         []Arg
	// TensorMaps, if there are any, are passed as one array in place of the first Args, whose addresses they are from.
	TensorMaps []TensorMap
}

// Arg is an 8-byte argument: the address of a Place, or else the bits of one of the plan's scalars.
type Arg struct {
	plan.Place
	IsScalar bool
	Scalar   int
}

// part is one group's share of a kernel: a function of its block's number and its arguments.
type part struct {
	name, body         string
	params             []string
	args               []Arg
	blocks             int
	sharedBytes        int
	library            string // definitions that body needs, beyond the prelude
	threads, residents int    // if set, of a block, and the blocks that must fit on a processor
}

// Print returns the kernel for a launch of Loop and Tiled groups, or of one Sort or Tally.
// Inputs larger than stagedBytes must not be written by any earlier launch, and smaller ones only before the plan's first.
func Print(l *plan.Launch, target Target, stagedBytes int) Kernel {
	if l.Groups[0].IsPipelined() {
		return printPipelined(l.Groups, target)
	}
	k := Kernel{Threads: Threads}
	var source, calls strings.Builder
	var params, definitions, names []string
	if l.Late {
		stagedBytes = 0
	}
	header := target.Kernel
	for _, g := range l.Groups {
		p := printGroup(g, target.shareOf(l, g), stagedBytes)
		definition := fmt.Sprintf("(%s) {\n%s}\n", strings.Join(append([]string{"i32 block", "u8* shared"}, p.params...), ", "), p.body)
		if !strings.Contains(source.String(), p.library) {
			source.WriteString(p.library)
		}
		if p.threads > 0 {
			k.Threads, header = p.threads, fmt.Sprintf(target.BoundedKernel, p.threads, p.residents)
		}
		number := slices.Index(definitions, definition)
		if number < 0 {
			number, definitions = len(definitions), append(definitions, definition)
			fmt.Fprintf(&source, "\n%s %spart%d%s", target.Function, prefix, number, definition)
		}
		block := fmt.Sprintf("%s - %d", target.Block, k.Blocks)
		if l.Backward {
			block = fmt.Sprintf("%d - %s", k.Blocks+p.blocks-1, target.Block)
		}
		fmt.Fprintf(&calls, "  if (%s < %d) { %spart%d(%s, shared%s); return; }\n",
			target.Block, k.Blocks+p.blocks, prefix, number, block, target.pass(p.params, p.args, &params, &k.Args))
		k.Blocks, k.SharedBytes, names = k.Blocks+p.blocks, max(k.SharedBytes, p.sharedBytes), append(names, p.name)
	}
	const spareBlocks = 8 // of brief groups, which come and go on the processors that are left
	if g := l.Groups[0]; g.Kind == plan.Tiled && target.StartsEarly && target.shareOf(l, g) == target && target.fillsOnce(g.Anchor) && k.Blocks <= target.Processors+spareBlocks {
		// Blocks are placed while the launch before is still running, so two could land on
		// one idle processor and take twice as long. With over half its shared memory, they cannot.
		k.SharedBytes = max(k.SharedBytes, target.SharedBytes/2+1024)
	}
	const namedParts = 4
	k.Name = prefix + strings.Join(names[:min(len(names), namedParts)], "_")
	if target.Table != "" {
		params = []string{target.Table + " const u64* args"}
	}
	shared := strings.Replace(target.Shared, "BYTES", fmt.Sprint(max(k.SharedBytes, 1)), 1)
	k.Source = fmt.Sprintf("%s%s\n%s %s(%s) {\n  %s\n%s}\n",
		target.Prelude, &source, header, k.Name, strings.Join(params, ", "), shared, &calls)
	return k
}

// pass prints the rest of a call of a part, and adds to the kernel's parameters those that it lacks.
func (d *Dialect) pass(partParams []string, partArgs []Arg, params *[]string, args *[]Arg) (list string) {
	for i, arg := range partArgs {
		at, typeName := slices.Index(*args, arg), strings.Fields(partParams[i])[0]
		if at < 0 {
			at, *args = len(*args), append(*args, arg)
			*params = append(*params, fmt.Sprintf("%s a%d", typeName, at))
		}
		list += ", " + d.argument(typeName, at)
	}
	return list
}

// argument prints one of a kernel's Args as the type that a part takes.
func (d *Dialect) argument(typeName string, number int) string {
	switch {
	case d.Table == "":
		return fmt.Sprintf("(%s)a%d", typeName, number)
	case strings.HasSuffix(typeName, "*"):
		return fmt.Sprintf("(%s %s)args[%d]", d.Table, typeName, number)
	}
	return fmt.Sprintf("args[%d]", number)
}

func printGroup(g *plan.Group, target Target, stagedBytes int) part {
	if g.Kind == plan.Single && !g.IsPatch() {
		return printSort(g, target)
	}
	e := newEmitter(kernels.Lower(g), target, stagedBytes)
	var p part
	switch {
	case g.Kind == plan.Tiled && g.Anchor.Op == graph.Conv:
		p.name, p.blocks = e.convolution(graph.ConvolutionOf(g.Anchor))
	case g.Kind == plan.Tiled:
		p.name, p.blocks = fmt.Sprintf("matmul%dx%dx%d", e.Product.M, e.Product.N, e.Product.K), e.matmul()
	case plan.Splits(g.Anchor) > 0:
		p.name, p.blocks = fmt.Sprintf("attend%dx%dx%d", e.Flash.Queries, e.Flash.Keys, e.Flash.Size), e.splitAttention()
	case g.Kind == plan.Flash:
		p = e.flash()
	default:
		p.name, p.blocks = fmt.Sprintf("loop%dx%d", e.Rows, e.Cols), e.loop()
	}
	p.params, p.args = e.parameters()
	p.body, p.sharedBytes = e.text.String(), e.sharedBytes
	return p
}

// parameters declares the nest's buffers and scalars.
func (e *emitter) parameters() (params []string, args []Arg) {
	for i, b := range e.Buffers {
		params, args = append(params, fmt.Sprintf("%s* p%d", typeNames[b.DType], i)), append(args, Arg{Place: b.Place})
	}
	for i, number := range e.Scalars {
		params, args = append(params, fmt.Sprintf("u64 s%d", i)), append(args, Arg{IsScalar: true, Scalar: number})
	}
	return params, args
}
