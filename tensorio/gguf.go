package tensorio

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/tensor"
)

const (
	ggufMagic            = "GGUF"
	ggufDefaultAlignment = 32
	// The fewest bytes that a key with its value, and a tensor's description, can take.
	minGGUFPairBytes, minGGUFTensorBytes = 8 + 4 + 1, 8 + 4 + 4 + 8
)

// ReadGGUF reads a file in ggml's format. F32, F16 and BF16 tensors keep their
// type, Q8_0 and Q4_0 become Float32, and any other type is an error. Shapes are
// row-major, as in PyTorch, which is the reverse of the order that ggml prints.
//
// A metadata value has the Go type of its stored one, such as uint32, string or
// []float32. An array of arrays is a []any.
func ReadGGUF(path string) (tensors map[string]*tensor.Tensor, metadata map[string]any, err error) {
	tensors, err = readFile(path, func(in input) (map[string]*tensor.Tensor, error) {
		var stored []ggufTensor
		if stored, metadata, err = decodeGGUFHeader(in); err != nil {
			return nil, err
		}
		return readGGUFTensors(in, stored)
	})
	if err != nil {
		return nil, nil, err
	}
	return tensors, metadata, nil
}

// ggufTensor is a tensor as the header gives it.
type ggufTensor struct {
	array  // once it is widened
	name   string
	blocks *blockFormat // nil unless it is quantized
	offset uint64
}

func (t ggufTensor) storedBytes() int64 {
	if t.blocks == nil {
		return t.bytes()
	}
	return t.bytes() / widenedBlockBytes * int64(t.blocks.bytes)
}

// decodeGGUFHeader returns the tensors in the file's order, with offsets from its start.
func decodeGGUFHeader(in input) (tensors []ggufTensor, metadata map[string]any, err error) {
	if !in.startsWith(ggufMagic) {
		return nil, nil, in.notA("a GGUF file")
	}
	r := newGGUFReader(in)
	r.fail(checkGGUFVersion(number[uint32](r)))
	tensorCount, pairCount := r.count("tensors", minGGUFTensorBytes), r.count("metadata keys", minGGUFPairBytes)
	metadata = r.metadata(pairCount)
	for names := map[string]bool{}; len(tensors) < tensorCount && r.err == nil; {
		t := r.tensor()
		if names[t.name] {
			r.fail(errors.New("the header is damaged: it describes this tensor twice"))
		}
		r.err = about(printable(t.name), r.err)
		tensors, names[t.name] = append(tensors, t), true
	}
	if r.err != nil {
		return nil, nil, r.err
	}
	alignment := uint32(ggufDefaultAlignment)
	if value, given := metadata["general.alignment"]; given {
		if alignment, _ = value.(uint32); alignment == 0 || alignment%8 != 0 {
			return nil, nil, errors.New("the header is damaged: general.alignment must be a uint32 and a positive multiple of 8")
		}
	}
	return tensors, metadata, placeGGUFTensors(tensors, r.position, in.size, int64(alignment))
}

func checkGGUFVersion(version uint32) error {
	switch {
	case version == 2 || version == 3:
		return nil
	case version != 0 && bits.ReverseBytes32(version) <= 3:
		return errors.New("big-endian GGUF is not supported; use the model's little-endian file")
	}
	return fmt.Errorf("GGUF version %d is not supported, only 2 and 3", version)
}

func (r *ggufReader) tensor() (t ggufTensor) {
	t.name = r.string()
	rank := number[uint32](r)
	if rank > graph.MaxRank {
		r.fail(fmt.Errorf("%d axes are more than the limit of %d", rank, graph.MaxRank))
		return t
	}
	for range rank {
		length := number[uint64](r)
		if length > uint64(graph.MaxElements) {
			r.fail(fmt.Errorf("an axis of %d is more than the limit of %d elements", length, graph.MaxElements))
		}
		t.shape = slices.Insert(t.shape, 0, int(length))
	}
	code := number[uint32](r)
	t.offset = number[uint64](r)
	var err error
	t.dtype, t.blocks, err = ggmlType(code)
	r.fail(err)
	r.fail(t.validate())
	if t.blocks != nil && (rank == 0 || t.shape[rank-1]%blockLength != 0) {
		r.fail(fmt.Errorf("the header is damaged: rows of shape %v are not whole blocks of %d", t.shape, blockLength))
	}
	return t
}

// placeGGUFTensors requires, as ggml does, that only padding lies between the
// tensors. So no byte of the file is loaded twice.
func placeGGUFTensors(tensors []ggufTensor, headerBytes, size, alignment int64) error {
	aligned := func(offset int64) int64 { return (offset + alignment - 1) / alignment * alignment }
	slices.SortStableFunc(tensors, func(a, b ggufTensor) int {
		return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.bytes(), b.bytes()))
	})
	start := aligned(headerBytes)
	next := start
	for i, t := range tensors {
		end := next + t.storedBytes()
		switch {
		case t.offset != uint64(next-start):
			return fmt.Errorf("%s: the header is damaged: this tensor overlaps the one before it, or leaves a gap", printable(t.name))
		case end > size:
			return about(printable(t.name), truncated("this tensor ends at byte %d of %d", end, size))
		}
		tensors[i].offset, next = uint64(next), aligned(end)
	}
	if size > next {
		return fmt.Errorf("the file is damaged: its last %d bytes belong to no tensor", size-next)
	}
	return nil
}

func readGGUFTensors(in input, stored []ggufTensor) (map[string]*tensor.Tensor, error) {
	var total int64
	for _, t := range stored {
		total += t.bytes()
	}
	if err := fitsMemory(total); err != nil {
		return nil, err
	}
	tensors := make(map[string]*tensor.Tensor, len(stored))
	for _, t := range stored {
		r := in.from(int64(t.offset))
		if t.blocks != nil {
			r = widener{r, t.blocks}
		}
		var err error
		if tensors[t.name], err = t.read(r); err != nil {
			return nil, about(printable(t.name), err)
		}
	}
	return tensors, nil
}
