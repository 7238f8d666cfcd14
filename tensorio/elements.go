package tensorio

import (
	"io"
	"maps"
	"runtime"
	"slices"

	"github.com/weft/weft/tensor"
)

// A writer copies out a piece of the whole at a time. The count of pieces is
// bounded because each may cost a compile and a garbage collection.
const (
	minPieceBytes = 8 << 20
	maxPieces     = 32
)

// elementWriter writes tensors' elements without holding a second copy of them all.
type elementWriter struct {
	pieceBytes, garbage int64
}

// newElementWriter computes the tensors, so that their errors come before any file is touched.
func newElementWriter(tensors map[string]*tensor.Tensor) (*elementWriter, error) {
	var all []*tensor.Tensor
	var total int64
	for _, name := range sortedNames(tensors) {
		t := tensors[name]
		if err := t.Err(); err != nil {
			return nil, about(name, err)
		}
		all, total = append(all, t), total+arrayOf(t).bytes()
	}
	return &elementWriter{pieceBytes: max(minPieceBytes, total/maxPieces)}, tensor.Eval(all...)
}

func (e *elementWriter) write(w io.Writer, t *tensor.Tensor) error {
	size := arrayOf(t).bytes()
	if size <= e.pieceBytes {
		return e.writeWhole(w, t)
	}
	axis := slices.IndexFunc(t.Shape(), func(length int) bool { return length > 1 })
	length := t.Dim(axis)
	step := max(1, int(e.pieceBytes/(size/int64(length))))
	for start := 0; start < length; start += step {
		piece := t.Slice(axis, start, min(start+step, length))
		err := e.write(w, piece)
		piece.Free()
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *elementWriter) writeWhole(w io.Writer, t *tensor.Tensor) error {
	// Left to itself, Go would let the copies grow as large as the tensors.
	if e.garbage >= e.pieceBytes {
		runtime.GC()
		e.garbage = 0
	}
	data, err := t.Bytes()
	if err == nil {
		e.garbage += int64(len(data))
		_, err = w.Write(data)
	}
	return err
}

func sortedNames[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
