package cpu

import (
	"github.com/weft/weft/exec/cpu/internal/attention"
	"github.com/weft/weft/graph/plan"
)

// limits do not depend on the number of threads, so neither do plans or their results.
var limits = plan.Limits{
	LaunchNs:     300,
	BytesPerNs:   60,
	OpsPerNs:     60,
	CodeNs:       10,
	Matmul:       chooseMatmul,
	Chunk:        chooseChunk,
	Attention:    attention.Suits,
	MulAdd:       true,
	LibraryViews: true,
	LibraryMaps:  true,
}

func chooseMatmul(p plan.Product) plan.Kind {
	const tiny = 16
	if !p.DType.IsFloat() || p.K == 1 || p.M*p.N == 1 || p.M*p.N <= tiny && p.K <= tiny && p.Batch > tiny {
		return plan.Loop
	}
	return plan.Library
}

// chooseChunk splits long lines only where there are too few to share between threads.
func chooseChunk(lines, length, abreast int) int {
	const (
		piece       = 1 << 14 // elements that are worth a thread's while
		enoughLines = 16
		lineLanes   = 512 // lines that lie side by side are combined this many at a time
	)
	together := min(abreast, lineLanes)
	chunk := max(piece/together, 256)
	if lines >= enoughLines*together || length < 4*chunk {
		return length
	}
	return chunk
}
