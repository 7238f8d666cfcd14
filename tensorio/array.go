package tensorio

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/sysmem"
	"github.com/weft/weft/tensor"
)

// array is what a header says of the elements that follow it.
type array struct {
	dtype       tensor.DType
	shape       []int
	bigEndian   bool
	columnMajor bool
}

func (a array) String() string { return fmt.Sprintf("%v%v", a.dtype, a.shape) }

func (a array) validate() error { return graph.Shape(a.shape).Validate() }

// bytes may overflow unless a is valid.
func (a array) bytes() int64 { return int64(graph.Shape(a.shape).Size()) * int64(a.dtype.Size()) }

func arrayOf(t *tensor.Tensor) array { return array{dtype: t.DType(), shape: t.Shape()} }

// read takes the elements from r, straight into the tensor's memory.
func (a array) read(r io.Reader) (*tensor.Tensor, error) {
	if a.bigEndian && a.dtype.Size() > 1 {
		r = swapper{r, a.dtype.Size()}
	}
	shape, axes := slices.Clone(a.shape), make([]int, len(a.shape))
	if a.columnMajor {
		slices.Reverse(shape)
		for i := range axes {
			axes[i] = len(axes) - 1 - i
		}
	}
	t := tensor.FromReader(r, a.dtype, shape...)
	if err := t.Err(); errors.Is(err, tensor.ErrOutOfMemory) {
		return nil, err
	} else if err != nil {
		return nil, broken("the elements of "+a.String(), errors.Unwrap(errors.Unwrap(err)))
	}
	if a.columnMajor {
		t = t.Permute(axes...)
	}
	return t, nil
}

// swapper reverses the bytes of each element. It must be asked for whole elements.
type swapper struct {
	io.Reader
	size int
}

func (s swapper) Read(p []byte) (int, error) {
	n, err := io.ReadFull(s.Reader, p)
	for element := range slices.Chunk(p[:n], s.size) {
		slices.Reverse(element)
	}
	return n, err
}

// fits reports why a could not be held in memory.
func (a array) fits() error {
	if err := a.validate(); err != nil {
		return err
	}
	return fitsMemory(a.bytes())
}

func fitsMemory(bytes int64) error {
	if total := sysmem.Total(); uint64(bytes) > total {
		return fmt.Errorf("%w: it needs %d bytes, and the machine has %d", tensor.ErrOutOfMemory, bytes, total)
	}
	return nil
}

// stream is a header and one array, which may be compressed.
type stream struct {
	open       func() (io.Reader, error)
	stored     int64 // bytes in the file
	compressed bool
}

const (
	// Deflate's longest match, 258 bytes, takes at least two bits.
	maxDeflateRatio = 1032
	// A claim to expand by more than this is proved, in constant memory, before it is allocated.
	trustedRatio = 16
)

// header returns the array, and a reader of its elements.
func (s stream) header(readHeader func(io.Reader) (array, error)) (array, io.Reader, error) {
	r, err := s.open()
	if err != nil {
		return array{}, nil, broken("the header", err)
	}
	a, err := readHeader(r)
	if err == nil {
		err = a.validate()
	}
	if need := a.bytes(); err == nil && (!s.compressed && need > s.stored || need/maxDeflateRatio > s.stored) {
		err = truncated("the header describes %v, or %d bytes, which its %d bytes cannot hold", a, need, s.stored)
	}
	return a, r, err
}

func (s stream) describe(readHeader func(io.Reader) (array, error)) (Stored, error) {
	a, _, err := s.header(readHeader)
	return a.stored(), err
}

func (s stream) read(readHeader func(io.Reader) (array, error)) (*tensor.Tensor, error) {
	a, r, err := s.header(readHeader)
	if err == nil {
		err = s.checkClaim(a)
	}
	if err != nil {
		return nil, err
	}
	t, err := a.read(r)
	if err != nil {
		return nil, err
	}
	// Reading to the end also checks a compressed stream's checksum.
	switch _, err := io.ReadFull(r, make([]byte, 1)); {
	case err == nil:
		return nil, fmt.Errorf("more data follows the %v that the header describes, so the file is damaged or holds several arrays", a)
	case !errors.Is(err, io.EOF):
		return nil, broken("the checksum", err)
	}
	return t, nil
}

func (s stream) checkClaim(a array) error {
	need := a.bytes()
	if err := fitsMemory(need); err != nil || need/trustedRatio <= s.stored {
		return err
	}
	r, err := s.open()
	if err == nil {
		_, err = io.CopyN(io.Discard, r, need)
	}
	if err != nil {
		return broken("the elements of "+a.String(), err)
	}
	return nil
}

// plain returns the stream of a file that is not compressed.
func plain(in input) stream {
	return stream{open: func() (io.Reader, error) { return in.from(0), nil }, stored: in.size}
}
