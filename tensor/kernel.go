package tensor

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/weft/weft/graph"
)

// Kernel is an op written in CUDA C. It is compiled when it is first run, and is
// then a node of a step's graph like any other.
type Kernel struct {
	// Source defines the function Name, as extern "C" __global__ void. Its parameters
	// are a pointer to each input and then one to the result, all contiguous and in
	// row-major order. It must write every element of the result, and nothing else.
	Name, Source string
	// Grid is the blocks, and Block the threads in each, along x, y and z. A y or z of 0 counts as 1.
	Grid, Block [3]int
	// SharedBytes is the dynamic shared memory of each block.
	SharedBytes int
	// Like has the result's shape and type. Its elements are never computed.
	Like *Tensor
	// Grad, if set, is the gradient, as for [Tensor.WithGrad].
	Grad func(g, y *Tensor, inputs []*Tensor) []*Tensor
	// Equivalent, if set, computes the same with tensor ops. It takes the kernel's
	// place on devices other than CUDA, and gives the gradient if Grad is nil.
	Equivalent func(inputs []*Tensor) *Tensor
}

// Apply returns the kernel's result for inputs. Whether the kernel or its
// Equivalent runs depends on their device, so move them with To first.
func (k Kernel) Apply(inputs ...*Tensor) *Tensor {
	y := build("Kernel", func() (*graph.Node, error) {
		kernel, err := k.checked()
		if err != nil {
			return nil, err
		}
		in := make([]*graph.Node, len(inputs))
		for i, t := range inputs {
			in[i] = t.node
		}
		return graph.New(graph.Spec{Op: graph.Custom, DType: k.Like.DType(), Shape: k.Like.shape(), Aux: kernel}, in...)
	}, inputs...)
	if y.err != nil {
		return y
	}
	device, err := y.device.orDefault()
	switch {
	case err != nil:
		return fail("Kernel", err, inputs...)
	case strings.HasPrefix(device.String(), "cuda"):
		if k.Grad == nil && k.Equivalent != nil {
			k.Grad = k.gradOfEquivalent
		}
	case k.Equivalent == nil:
		return fail("Kernel", fmt.Errorf("%s needs a CUDA device, or an Equivalent to run on %v", k.Name, device), inputs...)
	default:
		y = k.equivalent(inputs)
	}
	if k.Grad == nil {
		return y
	}
	return y.WithGrad(k.Grad, inputs...)
}

// CUDA's limits on a launch.
var (
	maxGrid  = [3]int{math.MaxInt32, 65535, 65535}
	maxBlock = [3]int{1024, 1024, 64}
)

const maxBlockThreads = 1024

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (k Kernel) checked() (*graph.Kernel, error) {
	switch {
	case !identifier.MatchString(k.Name):
		return nil, fmt.Errorf("the Name %q is not that of a C function", k.Name)
	case k.Source == "" || strings.ContainsRune(k.Source, 0):
		return nil, errors.New("the Source is empty, or has a NUL byte")
	case k.SharedBytes < 0 || k.SharedBytes > math.MaxInt32:
		return nil, fmt.Errorf("a block cannot have %d SharedBytes", k.SharedBytes)
	case k.Like == nil:
		return nil, errors.New("the field Like is nil; set it to a tensor with the result's shape and type")
	case k.Like.Err() != nil:
		return nil, k.Like.Err()
	}
	grid, block := k.Grid, k.Block
	for i := range grid {
		if grid[i] == 0 && (i > 0 || k.Like.Size() == 0) {
			grid[i] = 1
		}
		if block[i] == 0 && i > 0 {
			block[i] = 1
		}
		if grid[i] < 1 || grid[i] > maxGrid[i] || block[i] < 1 || block[i] > maxBlock[i] {
			return nil, fmt.Errorf("the Grid %v and Block %v must be positive, and at most %v and %v", k.Grid, k.Block, maxGrid, maxBlock)
		}
	}
	if block[0]*block[1]*block[2] > maxBlockThreads {
		return nil, fmt.Errorf("the Block %v has more than %d threads", k.Block, maxBlockThreads)
	}
	return &graph.Kernel{Name: k.Name, Source: k.Source, Grid: grid, Block: block, SharedBytes: k.SharedBytes}, nil
}

func (k Kernel) equivalent(inputs []*Tensor) *Tensor {
	y := k.Equivalent(slices.Clone(inputs))
	return build("Kernel", func() (*graph.Node, error) {
		if y.DType() != k.Like.DType() || !slices.Equal(y.shape(), k.Like.shape()) {
			return nil, fmt.Errorf("the Equivalent of %s returned %v%v, not %v%v", k.Name, y.DType(), y.shape(), k.Like.DType(), k.Like.shape())
		}
		return y.node, nil
	}, append(slices.Clip(inputs), y)...)
}

func (k Kernel) gradOfEquivalent(g, _ *Tensor, inputs []*Tensor) []*Tensor {
	// A node for each input, since one may be the same as another, or be made from it.
	own, grads := make([]*Tensor, len(inputs)), make([]*Tensor, len(inputs))
	for i, x := range inputs {
		own[i] = x.wrap(graph.Make(graph.Spec{Op: graph.Reshape, Shape: x.node.Shape}, x.node))
	}
	y := k.equivalent(own)
	for i, x := range own {
		if x.DType().IsFloat() {
			grads[i] = VJP(y, g, x)[0]
		}
	}
	return grads
}
