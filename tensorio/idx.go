package tensorio

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/weft/weft/tensor"
)

const idxMagic = "\x00\x00"

var idxTypes = map[byte]tensor.DType{
	0x08: tensor.Uint8, 0x09: tensor.Int8, 0x0b: tensor.Int16, 0x0c: tensor.Int32, 0x0d: tensor.Float32, 0x0e: tensor.Float64,
}

// ReadIDX reads a file in MNIST's format. It may be gzipped, whatever its name.
func ReadIDX(path string) (*tensor.Tensor, error) { return readFile(path, decodeIDX) }

func decodeIDX(in input) (*tensor.Tensor, error) {
	if !in.isGzip() && !in.startsWith(idxMagic) {
		return nil, in.notA("an IDX file")
	}
	return idxStream(in).read(readIDXHeader)
}

func idxStream(in input) stream {
	s := plain(in)
	if in.isGzip() {
		s.compressed = true
		s.open = func() (io.Reader, error) { return gzip.NewReader(bufio.NewReader(in.from(0))) }
	}
	return s
}

func readIDXHeader(r io.Reader) (array, error) {
	var magic struct{ Zero, AlsoZero, Type, Rank byte }
	if err := binary.Read(r, binary.BigEndian, &magic); err != nil {
		return array{}, broken("the header", err)
	}
	dtype, known := idxTypes[magic.Type]
	if !known || magic.Zero != 0 || magic.AlsoZero != 0 {
		return array{}, fmt.Errorf("it is not an IDX file: its content starts with the bytes %v", magic)
	}
	lengths := make([]int32, magic.Rank)
	if err := binary.Read(r, binary.BigEndian, lengths); err != nil {
		return array{}, broken("the header", err)
	}
	a := array{dtype: dtype, bigEndian: true}
	for _, length := range lengths {
		a.shape = append(a.shape, int(length))
	}
	return a, nil
}
