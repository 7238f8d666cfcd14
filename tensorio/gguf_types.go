package tensorio

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/weft/weft/tensor"
)

// ggmlNames has every type that ggml has given a code, withdrawn ones too.
var ggmlNames = [...]string{
	0: "F32", "F16", "Q4_0", "Q4_1", "Q4_2", "Q4_3", "Q5_0", "Q5_1", "Q8_0", "Q8_1",
	10: "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "Q8_K", "IQ2_XXS", "IQ2_XS", "IQ3_XXS", "IQ1_S",
	20: "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS", "I8", "I16", "I32", "I64", "F64", "IQ1_M",
	30: "BF16", "Q4_0_4_4", "Q4_0_4_8", "Q4_0_8_8", "TQ1_0", "TQ2_0", "IQ4_NL_4_4", "IQ4_NL_4_8", "IQ4_NL_8_8", "MXFP4",
}

// ggmlType returns the type that a tensor is loaded as, and its blocks if it is quantized.
func ggmlType(code uint32) (tensor.DType, *blockFormat, error) {
	var name string
	if code < uint32(len(ggmlNames)) {
		name = ggmlNames[code]
	}
	switch name {
	case "F32":
		return tensor.Float32, nil, nil
	case "F16":
		return tensor.F16, nil, nil
	case "BF16":
		return tensor.BF16, nil, nil
	case "Q8_0":
		return tensor.Float32, &blockFormat{name, 2 + blockLength, unpackQ8}, nil
	case "Q4_0":
		return tensor.Float32, &blockFormat{name, 2 + blockLength/2, unpackQ4}, nil
	}
	return 0, nil, fmt.Errorf("the element type %s is not supported; use a file with only F32, F16, BF16, Q8_0 and Q4_0",
		cmp.Or(name, fmt.Sprint("number ", code)))
}

const (
	blockLength       = 32
	widenedBlockBytes = 4 * blockLength
)

// blockFormat stores blockLength values as a float16 scale and small integers to multiply by it.
type blockFormat struct {
	name   string
	bytes  int
	unpack func(packed []byte) [blockLength]int8
}

func unpackQ8(packed []byte) (integers [blockLength]int8) {
	for i, b := range packed {
		integers[i] = int8(b)
	}
	return integers
}

// unpackQ4 takes the first half of a block from the low four bits, and the second from the high.
func unpackQ4(packed []byte) (integers [blockLength]int8) {
	for i, b := range packed {
		integers[i], integers[i+blockLength/2] = int8(b&15)-8, int8(b>>4)-8
	}
	return integers
}

// widener turns blocks into float32, which holds each product exactly. It must be asked for whole blocks.
type widener struct {
	io.Reader
	format *blockFormat
}

func (w widener) Read(p []byte) (n int, err error) {
	const blocksAtOnce = 4096
	stored := make([]byte, min(len(p)/widenedBlockBytes, blocksAtOnce)*w.format.bytes)
	for piece := range slices.Chunk(p, blocksAtOnce*widenedBlockBytes) {
		stored = stored[:len(piece)/widenedBlockBytes*w.format.bytes]
		if _, err := io.ReadFull(w.Reader, stored); err != nil {
			return n, err
		}
		for block := range slices.Chunk(stored, w.format.bytes) {
			scale := float16.Frombits(binary.LittleEndian.Uint16(block)).Float32()
			for _, integer := range w.format.unpack(block[2:]) {
				binary.LittleEndian.PutUint32(p[n:], math.Float32bits(scale*float32(integer)))
				n += 4
			}
		}
	}
	return n, nil
}
