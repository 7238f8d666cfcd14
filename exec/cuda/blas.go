package cuda

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/cuda/internal/cublaslt"
	"github.com/weft/weft/exec/cuda/internal/driver"
	"github.com/weft/weft/exec/internal/cudalike"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
)

// maxWorkspace is what NVIDIA recommends for Hopper.
const maxWorkspace = 32 << 20

var blasTypes = map[graph.DType]cublaslt.DType{
	graph.F16: cublaslt.F16, graph.BF16: cublaslt.BF16, graph.Float32: cublaslt.F32, graph.Float64: cublaslt.F64,
}

// blas is cuBLASLt as a card.Library. It is loaded for the first large matmul, because that takes over half a second.
type blas struct {
	driver *cudalike.Driver
	major  int
	warned sync.Once
	handle cublaslt.Handle // guarded by Quietly
}

func (*blas) Restrict(*plan.Limits) {}

func (*blas) Describe(g *plan.Group) (name, call string) {
	p := plan.ProductOf(g.Anchor)
	return fmt.Sprintf("cublasLt%dx%dx%d", p.M, p.N, p.K),
		fmt.Sprintf("cublasLtMatmul(%v, batch=%d, m=%d, n=%d, k=%d, bias=%t, relu=%t, tf32=%t)",
			p.DType, p.Batch, p.M, p.N, p.K, len(g.Operands) > 2, g.HasReLU(), p.TF32)
}

func (b *blas) Prepare(g *plan.Group) (*card.LibraryCall, error) {
	if err := cublaslt.Load(b.major); err != nil {
		b.warned.Do(func() { fmt.Fprintf(os.Stderr, "weft: large matrix products will be slow: %v\n", err) })
		return nil, card.ErrNoLibrary
	}
	problem, addresses := problemOf(g)
	var m *cublaslt.Matmul
	err := b.driver.Quietly(func() (err error) {
		if b.handle == 0 {
			if b.handle, err = cublaslt.Open(b.major); err != nil {
				b.handle = 0
				return err
			}
		}
		m, err = b.handle.Prepare(problem)
		return err
	})
	if errors.Is(err, cublaslt.ErrNoAlgorithm) {
		return nil, card.ErrNoLibrary
	} else if err != nil {
		return nil, err
	}
	queue := func(s card.Stream, a []uint64) error {
		var bias uint64
		if problem.Bias {
			bias = a[3]
		}
		return m.Run(driver.Stream(s.Handle()), a[0], a[1], a[2], bias, a[len(a)-1])
	}
	return &card.LibraryCall{Addresses: addresses, WorkspaceBytes: m.WorkspaceBytes(), Queue: queue, Close: m.Close}, nil
}

// problemOf also returns the addresses of left, right, result and any bias.
func problemOf(g *plan.Group) (problem cublaslt.Problem, addresses []card.Address) {
	p := plan.ProductOf(g.Anchor)
	place := func(m plan.Matrix) (alignment int) {
		offset := m.Offset * p.DType.Size()
		addresses = append(addresses, card.Address{Place: m.Place, Offset: offset})
		return index.GCD(exec.Alignment, offset)
	}
	operand := func(m plan.Matrix, cols int) cublaslt.Operand {
		transposed, leading := card.Layout(m, cols)
		return cublaslt.Operand{Transposed: transposed, Leading: leading, BatchStride: m.BatchStride, Align: place(m)}
	}
	problem = cublaslt.Problem{
		DType: blasTypes[p.DType], Batch: p.Batch, M: p.M, N: p.N, K: p.K,
		A: operand(g.Operands[0], p.K), B: operand(g.Operands[1], p.N), CAlign: place(plan.Matrix{Stored: g.Writes[0]}),
		ReLU: g.HasReLU(), TF32: p.TF32, MaxWorkspace: maxWorkspace,
	}
	if len(g.Operands) > 2 {
		problem.Bias, problem.BiasAlign = true, place(g.Operands[2])
	}
	return problem, addresses
}

func (b *blas) Close() error {
	if b.handle == 0 {
		return nil
	}
	return b.handle.Close()
}
