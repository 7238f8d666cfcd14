package tensorio_test

import (
	"bytes"
	"compress/gzip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

const smallIDX = "\x00\x00\x08\x02" + "\x00\x00\x00\x02\x00\x00\x00\x03" + "\x01\x02\x03\x04\x05\xff"

func gzipped(t testing.TB, content string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(content))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.Bytes()
}

func TestReadIDX(t *testing.T) {
	const one = "\x01\x00\x00\x00\x01"
	for content, want := range map[string]*tensor.Tensor{
		smallIDX:                                                        tensor.From([]uint8{1, 2, 3, 4, 5, 255}, 2, 3),
		"\x00\x00\x09" + one + "\xfe":                                   tensor.From([]int8{-2}),
		"\x00\x00\x0b" + one + "\xff\x00":                               tensor.From([]int16{-256}),
		"\x00\x00\x0c" + one + "\x00\x01\x00\x02":                       tensor.From([]int32{65538}),
		"\x00\x00\x0d" + one + "\x3f\xc0\x00\x00":                       tensor.From([]float32{1.5}),
		"\x00\x00\x0e" + one + "\xc0\x04\x00\x00\x00\x00\x00\x00":       tensor.From([]float64{-2.5}),
		"\x00\x00\x08\x01\x00\x00\x10\x00" + string(make([]byte, 4096)): tensor.From(make([]uint8, 4096)),
	} {
		for _, file := range [][]byte{[]byte(content), gzipped(t, content)} {
			got, err := tensorio.ReadIDX(fileOf(t, file))
			require.NoError(t, err)
			assert.Equal(t, describe(t, want), describe(t, got))
		}
	}
}

func TestReadMNIST(t *testing.T) {
	images, err := tensorio.ReadIDX(publicData(t, "mnist/t10k-images-idx3-ubyte.gz"))
	require.NoError(t, err)
	assert.Equal(t, []int{10000, 28, 28}, images.Shape())
	labels, err := tensorio.ReadIDX(publicData(t, "mnist/t10k-labels-idx1-ubyte.gz"))
	require.NoError(t, err)
	digits, err := tensor.Read[int](labels)
	require.NoError(t, err)
	assert.Equal(t, []int{7, 2, 1, 0, 4, 1, 4, 9, 5, 9}, digits[:10])
}
