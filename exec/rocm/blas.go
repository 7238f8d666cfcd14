package rocm

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/internal/cudalike"
	"github.com/weft/weft/exec/rocm/internal/rocblas"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

// workspaceBytes is what rocBLAS would take for itself on most cards.
const workspaceBytes = 32 << 20

var blasTypes = map[graph.DType]rocblas.DType{
	graph.F16: rocblas.F16, graph.BF16: rocblas.BF16, graph.Float32: rocblas.F32, graph.Float64: rocblas.F64,
}

// blas is rocBLAS as a card.Library and a card.StridedCopier. It is loaded when it is first needed.
type blas struct {
	driver       *cudalike.Driver
	architecture string
	modes        rocblas.Modes

	loading, warning sync.Once
	missing          error
	handle           *rocblas.Handle // guarded by Quietly
}

// parseModes reads the value of WEFT_ROCBLAS.
func parseModes(setting string) (m rocblas.Modes, err error) {
	for _, word := range strings.Fields(strings.ReplaceAll(setting, ",", " ")) {
		switch word {
		case "atomics":
			m.Atomics = rocblas.AtomicsAllowed
		case "device-efficiency":
			m.Metric = rocblas.MetricDevice
		case "cu-efficiency":
			m.Metric = rocblas.MetricProcessor
		default:
			return m, fmt.Errorf("WEFT_ROCBLAS has %q: use atomics, device-efficiency or cu-efficiency, with commas between", word)
		}
	}
	return m, nil
}

func (b *blas) load() error {
	b.loading.Do(func() {
		if b.missing = rocblas.Load(); b.missing == nil {
			b.missing = rocblas.Supports(b.architecture)
		}
	})
	return b.missing
}

func (b *blas) open() (h *rocblas.Handle, err error) {
	err = b.driver.Quietly(func() error {
		if b.handle == nil {
			b.handle, err = rocblas.Open()
		}
		h = b.handle
		return err
	})
	return h, err
}

func (b *blas) Status() (string, error) {
	if err := b.load(); err != nil {
		return "", err
	}
	h, err := b.open()
	if err != nil {
		return "", err
	}
	m, err := h.Configure(b.modes)
	return fmt.Sprintf("rocBLAS (pointer mode %d, atomics mode %d, math mode %d, performance metric %d)", m.Pointer, m.Atomics, m.Math, m.Metric), err
}

func (*blas) Restrict(limits *plan.Limits) { limits.LibraryEpilogue = false }

func (*blas) Describe(g *plan.Group) (name, call string) {
	p, function := plan.ProductOf(g.Anchor), "rocblas_gemm_ex"
	if p.Batch > 1 {
		function = "rocblas_gemm_strided_batched_ex"
	}
	return fmt.Sprintf("rocblas%dx%dx%d", p.M, p.N, p.K), fmt.Sprintf("%s(%v, batch=%d, m=%d, n=%d, k=%d, xf32=%t)", function, p.DType, p.Batch, p.M, p.N, p.K, p.TF32)
}

func (b *blas) Prepare(g *plan.Group) (*card.LibraryCall, error) {
	if err := b.load(); err != nil {
		b.warning.Do(func() { fmt.Fprintf(os.Stderr, "weft: large matrix products will be slow: %v\n", err) })
		return nil, card.ErrNoLibrary
	}
	p, call := plan.ProductOf(g.Anchor), &card.LibraryCall{WorkspaceBytes: workspaceBytes}
	operand := func(m plan.Matrix, cols int) rocblas.Operand {
		call.Addresses = append(call.Addresses, card.Address{Place: m.Place, Offset: m.Offset * p.DType.Size()})
		transposed, leading := card.Layout(m, cols)
		return rocblas.Operand{Transposed: transposed, Leading: leading, BatchStride: m.BatchStride}
	}
	gemm := &rocblas.Gemm{DType: blasTypes[p.DType], Batch: p.Batch, M: p.M, N: p.N, K: p.K, A: operand(g.Operands[0], p.K), B: operand(g.Operands[1], p.N)}
	call.Addresses = append(call.Addresses, card.Address{Place: g.Writes[0].Place})
	if !gemm.Fits() {
		return nil, card.ErrNoLibrary
	}
	h, err := b.open()
	if err != nil {
		return nil, err
	}
	queue := func(s card.Stream, a []uint64, start, stop uintptr) error {
		run := rocblas.Run{Modes: b.modes, A: a[0], B: a[1], C: a[2], Workspace: a[3], WorkspaceBytes: workspaceBytes, Start: start, Stop: stop}
		if run.Stream = s.Handle(); p.TF32 {
			run.Math = rocblas.MathXF32
		}
		return h.Gemm(gemm, run)
	}
	call.Queue = func(s card.Stream, args []uint64) error { return queue(s, args, 0, 0) }
	call.QueueTimed = func(s card.Stream, args []uint64, start, stop card.Event) error {
		return queue(s, args, start.Handle(), stop.Handle())
	}
	return call, nil
}

func (*blas) UploadStrided(s card.Stream, dst uint64, src exec.Strided) error {
	if rocblas.Load() != nil {
		return errors.ErrUnsupported
	}
	return rocblas.Upload(s.Handle(), dst, src)
}

func (*blas) DownloadStrided(s card.Stream, dst exec.Strided, src uint64) error {
	if rocblas.Load() != nil {
		return errors.ErrUnsupported
	}
	return rocblas.Download(s.Handle(), dst, src)
}

func (b *blas) Close() error {
	if b.handle == nil {
		return nil
	}
	return b.handle.Close()
}
