package tensorio_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

func ggufFixture(name string) string { return filepath.Join("testdata", "ggml", name) }

// fieldsOf encodes strings as GGUF does, ints as uint64, and the rest as they are.
func fieldsOf(t testing.TB, fields ...any) (content []byte) {
	for _, field := range fields {
		switch f := field.(type) {
		case string:
			content, field = binary.LittleEndian.AppendUint64(content, uint64(len(f))), []byte(f)
		case int:
			field = int64(f)
		}
		var err error
		content, err = binary.Append(content, binary.LittleEndian, field)
		require.NoError(t, err)
	}
	return content
}

// ggufOf returns a header that starts with the counts of tensors and keys, then padding and zeros.
func ggufOf(t testing.TB, dataBytes int, fields ...any) []byte {
	header := append([]byte("GGUF\x03\x00\x00\x00"), fieldsOf(t, fields...)...)
	return append(header, make([]byte, -len(header)&31+dataBytes)...)
}

func TestGGUFFromPython(t *testing.T) {
	got, metadata, err := tensorio.ReadGGUF(ggufFixture("samples.gguf"))
	require.NoError(t, err)
	assert.Equal(t, map[string]any{
		"general.architecture": "samples", "general.alignment": uint32(64),
		"uint8": uint8(math.MaxUint8), "uint16": uint16(math.MaxUint16), "uint32": uint32(math.MaxUint32), "uint64": uint64(math.MaxUint64),
		"int8": int8(math.MinInt8), "int16": int16(math.MinInt16), "int32": int32(math.MinInt32), "int64": int64(math.MinInt64),
		"float32": float32(0.1), "float64": 0.1, "bool": true, "string": "naïve 层",
		"strings": []string{"a", "", "▁b"}, "floats": []float32{1.5, -2}, "bools": []bool{false, true},
		"nested": []any{[]int32{1, 2}, []string{"x"}},
	}, metadata)

	want, _, err := tensorio.ReadSafetensors(ggufFixture("widened.safetensors"))
	require.NoError(t, err)
	want["F16"], want["BF16"] = want["F16"].Cast(tensor.F16), want["BF16"].Cast(tensor.BF16)
	assert.Equal(t, describeAll(t, want), describeAll(t, got))
}

func TestGGUFWidensALargeTensorInPieces(t *testing.T) {
	const blocks = 10_000
	content, want := ggufOf(t, 0, 1, 0, "w", uint32(2), 32, blocks, uint32(8), 0), []float32{}
	for block := range blocks {
		content = append(content, 0x00, 0x38) // a scale of 0.5
		for i := range 32 {
			integer := int8((block + i) % 251)
			content, want = append(content, byte(integer)), append(want, float32(integer)/2)
		}
	}
	got, _, err := tensorio.ReadGGUF(fileOf(t, content))
	require.NoError(t, err)
	values, err := tensor.Read[float32](got["w"])
	require.NoError(t, err)
	assert.True(t, slices.Equal(want, values))
}

func TestGGUFRefusesOtherTypesByName(t *testing.T) {
	var codes map[string]uint32
	require.NoError(t, json.Unmarshal(contentOf(t, ggufFixture("types.json")), &codes))
	require.Contains(t, codes, "Q4_K")
	codes["number 1000"] = 1000
	for name, code := range codes {
		if !slices.Contains([]string{"F32", "F16", "BF16", "Q8_0", "Q4_0"}, name) {
			err := readers["gguf"](fileOf(t, ggufOf(t, 0, 1, 0, "w", uint32(1), 256, code, 0)))
			assert.ErrorContains(t, err, `"w": the element type `+name+" is not supported")
		}
	}
	assert.ErrorContains(t, readers["gguf"](ggufFixture("big-endian.gguf")), "big-endian GGUF")
	assert.ErrorContains(t, readers["safetensors"](ggufFixture("samples.gguf")), "use ReadGGUF")
}

func TestEveryTruncatedGGUFSaysSo(t *testing.T) {
	whole := contentOf(t, ggufFixture("samples.gguf"))
	path := fileOf(t, whole)
	const padding = 40 // after the last tensor, which some writers leave out
	require.NoError(t, os.Truncate(path, int64(len(whole)-padding)))
	require.NoError(t, readers["gguf"](path))
	for size := len(whole) - padding - 1; size >= 0; size-- {
		require.NoError(t, os.Truncate(path, int64(size)))
		require.ErrorContains(t, readers["gguf"](path), "truncated", "%d bytes", size)
	}
}

func TestBadGGUFHeadersAreRefusedWithoutAllocating(t *testing.T) {
	const terabyte, f32, q4, text, list = 1 << 40, uint32(0), uint32(2), uint32(8), uint32(9)
	vector := func(name string, length, offset int) []byte { return fieldsOf(t, name, uint32(1), length, f32, offset) }
	for name, c := range map[string]struct {
		content []byte
		size    int64 // to which zeros extend the file
		want    string
	}{
		"version 1":       {content: []byte("GGUF\x01\x00\x00\x00"), want: "version 1 is not"},
		"version 4":       {content: []byte("GGUF\x04\x00\x00\x00"), want: "version 4 is not"},
		"tensors":         {content: ggufOf(t, 0, terabyte, 0), want: "claims 1099511627776 tensors"},
		"keys":            {content: ggufOf(t, 0, 0, -1), want: "claims 18446744073709551615 metadata keys"},
		"key's length":    {content: ggufOf(t, 32, 0, 1, terabyte), want: "bytes of text"},
		"numbers":         {content: ggufOf(t, 0, 0, 1, "k", list, uint32(12), 1<<61), want: `"k": the file is truncated`},
		"strings":         {content: ggufOf(t, 0, 0, 1, "k", list, text, terabyte), want: "1099511627776 strings"},
		"long header":     {ggufOf(t, 0, 0, 1, "k", text, 110<<20), 120 << 20, "past its limit"},
		"possible count":  {ggufOf(t, 0, 0, 1, "k", list, text, 1<<20, terabyte), 10 << 20, "bytes of text"},
		"zeros as keys":   {ggufOf(t, 0, 0, 1<<19), 10 << 20, "key twice"},
		"zeros as tensor": {ggufOf(t, 0, 1<<18, 0), 10 << 20, "tensor twice"},
		"nesting":         {content: ggufOf(t, 32, 0, 1, "k", list, bytes.Repeat(fieldsOf(t, list, 1), 1000)), want: "nested deeper"},
		"value type":      {content: ggufOf(t, 0, 0, 1, "k", uint32(13)), want: "the type 13"},
		"alignment 0":     {content: ggufOf(t, 0, 0, 1, "general.alignment", uint32(4), uint32(0)), want: "multiple of 8"},
		"alignment text":  {content: ggufOf(t, 0, 0, 1, "general.alignment", text, "32"), want: "multiple of 8"},
		"rank":            {content: ggufOf(t, 32, 1, 0, "w", uint32(math.MaxUint32)), want: "axes are more"},
		"negative":        {content: ggufOf(t, 0, 1, 0, vector("w", -1, 0)), want: "limit"},
		"overflow":        {content: ggufOf(t, 0, 1, 0, "w", uint32(2), 1<<32, 1<<32, f32, 0), want: "limit"},
		"terabyte":        {content: ggufOf(t, 32, 1, 0, vector("w", terabyte, 0)), want: "truncated"},
		"part of a block": {content: ggufOf(t, 32, 1, 0, "w", uint32(2), 16, 2, q4, 0), want: "not whole blocks"},
		"scalar block":    {content: ggufOf(t, 32, 1, 0, "w", uint32(0), q4, 0), want: "not whole blocks"},
		"far offset":      {content: ggufOf(t, 32, 1, 0, vector("w", 8, -32)), want: "gap"},
		"overlap":         {content: ggufOf(t, 64, 2, 0, vector("a", 8, 0), vector("b", 8, 0)), want: "overlaps"},
		"trailing":        {content: ggufOf(t, 35, 1, 0, vector("w", 8, 0)), want: "last 3 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			path := fileOf(t, c.content)
			require.NoError(t, os.Truncate(path, max(c.size, int64(len(c.content)))))
			assert.Less(t, allocatedBy(func() { assert.ErrorContains(t, readers["gguf"](path), c.want) }), 1<<20)
		})
	}
}
