package cuda

import (
	"errors"
	"fmt"
	"os"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cuda/internal/cublaslt"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
)

// maxWorkspace is what NVIDIA recommends for Hopper.
const maxWorkspace = 32 << 20

// errNoLibrary means that a plan must be made again with generated matmuls.
var errNoLibrary = errors.New("cuBLASLt cannot do this matmul")

var blasTypes = map[graph.DType]cublaslt.DType{
	graph.F16: cublaslt.F16, graph.BF16: cublaslt.BF16, graph.Float32: cublaslt.F32, graph.Float64: cublaslt.F64,
}

// openBLAS waits for the first large matmul, because loading the library takes over half a second.
func (d *device) openBLAS(major int) (h cublaslt.Handle, err error) {
	if err := cublaslt.Load(major); err != nil {
		fmt.Fprintf(os.Stderr, "weft: large matrix products will be slow: %v\n", err)
		return 0, errNoLibrary
	}
	err = d.doQuietly(func() error {
		h, err = cublaslt.Open(major)
		return err
	})
	return h, err
}

func matmulName(p plan.Product) string { return fmt.Sprintf("cublasLt%dx%dx%d", p.M, p.N, p.K) }

// prepareMatmul fills in the step for a Library group. Its arguments are left, right, result and any bias.
func (d *device) prepareMatmul(s *step, g *plan.Group) error {
	handle, err := d.blas()
	if err != nil {
		return err
	}
	p := plan.ProductOf(g.Anchor)
	s.name = matmulName(p)
	place := func(m plan.Matrix) (alignment int) {
		offset := m.Offset * p.DType.Size()
		s.args = append(s.args, argument{Place: m.Place, offset: offset})
		return index.GCD(exec.Alignment, offset)
	}
	operand := func(m plan.Matrix, cols int) cublaslt.Operand {
		transposed := m.ColStride != 1 || m.RowStride < cols
		return cublaslt.Operand{Transposed: transposed, Leading: max(m.RowStride, m.ColStride), BatchStride: m.BatchStride, Align: place(m)}
	}
	problem := cublaslt.Problem{
		DType: blasTypes[p.DType], Batch: p.Batch, M: p.M, N: p.N, K: p.K,
		A: operand(g.Operands[0], p.K), B: operand(g.Operands[1], p.N), CAlign: place(plan.Matrix{Stored: g.Writes[0]}),
		ReLU: g.HasReLU(), TF32: p.TF32, MaxWorkspace: maxWorkspace,
	}
	if len(g.Operands) > 2 {
		problem.Bias, problem.BiasAlign = true, place(g.Operands[2])
	}
	err = d.doQuietly(func() error {
		s.matmul, err = handle.Prepare(problem)
		return err
	})
	if errors.Is(err, cublaslt.ErrNoAlgorithm) {
		return errNoLibrary
	}
	return err
}
