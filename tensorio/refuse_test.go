package tensorio_test

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

var readers = map[string]func(path string) error{
	"safetensors": func(path string) error { _, _, err := tensorio.ReadSafetensors(path); return err },
	"weights":     func(path string) error { return tensorio.LoadWeights(path, nil) },
	"checkpoint":  func(path string) error { _, err := (tensorio.Checkpoint{}).Load(path); return err },
	"npy":         func(path string) error { _, err := tensorio.ReadNPY(path); return err },
	"npz":         func(path string) error { _, err := tensorio.ReadNPZ(path); return err },
	"gguf":        func(path string) error { _, _, err := tensorio.ReadGGUF(path); return err },
	"idx":         func(path string) error { _, err := tensorio.ReadIDX(path); return err },
}

func safetensorsOf(header string, dataBytes int) []byte {
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), make([]byte, dataBytes)...)
}

func npyOf(descr, shape string, dataBytes int) []byte {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }\n", descr, shape)
	return append(append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header...), make([]byte, dataBytes)...)
}

// npzClaiming deflates content, and gives the directory sizes of the caller's choosing. 0 is the true one.
func npzClaiming(t testing.TB, content []byte, unpacked, packed uint64) []byte {
	var deflated, file bytes.Buffer
	compressor, err := flate.NewWriter(&deflated, flate.HuffmanOnly)
	require.NoError(t, err)
	_, err = compressor.Write(content)
	require.NoError(t, err)
	require.NoError(t, compressor.Close())
	archive := zip.NewWriter(&file)
	member, err := archive.CreateRaw(&zip.FileHeader{Name: "a.npy", Method: zip.Deflate,
		UncompressedSize64: max(unpacked, uint64(len(content))), CompressedSize64: max(packed, uint64(deflated.Len()))})
	require.NoError(t, err)
	_, err = member.Write(deflated.Bytes())
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	return file.Bytes()
}

func TestEveryReaderNamesAWrongFile(t *testing.T) {
	for path, want := range map[string]string{
		fixture("zip.pt"):    "PyTorch .pt or .bin file, which holds a pickle",
		fixture("legacy.pt"): "Python pickle",
		fixture("plain.pkl"): "Python pickle",
		fileOf(t, []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")): "git lfs pull",
		fileOf(t, []byte("\n<!DOCTYPE html><html></html>")):                                      "HTML",
		fileOf(t, []byte(`{"error": "not found"}`)):                                              "JSON",
		fileOf(t, []byte("Entry not found")):                                                     `starts with "Entry not found"`,
		fileOf(t, nil):                                                                           "empty",
		t.TempDir():                                                                              "folder",
	} {
		for name, read := range readers {
			err := read(path)
			assert.ErrorContains(t, err, want, name)
			assert.ErrorContains(t, err, path, name)
		}
	}
	for name, read := range readers {
		assert.ErrorIs(t, read(newPath(t, "absent")), fs.ErrNotExist, name)
	}
}

func TestUnsupportedContentIsNamed(t *testing.T) {
	for _, c := range []struct{ reader, file, want string }{
		{"npy", "object.npy", "object array, which is a pickle"},
		{"npz", "object.npz", "ragged.npy: it holds an object array, which is a pickle"},
		{"npy", "records.npy", "structured array"},
		{"npy", "complex.npy", `"<c8" is not supported`},
		{"safetensors", "float8.safetensors", `w: the element type "F8_E4M3"`},
		{"npy", "samples.npz", "use ReadNPZ"},
		{"npz", "version1.npy", "use ReadNPY"},
		{"npy", "samples.safetensors", "use ReadSafetensors"},
		{"checkpoint", "samples.safetensors", "use LoadWeights"},
	} {
		assert.ErrorContains(t, readers[c.reader](fixture(c.file)), c.want)
	}
}

func TestEveryTruncationSaysWhatToDo(t *testing.T) {
	archive := newPath(t, "a.npz")
	require.NoError(t, tensorio.WriteCompressedNPZ(archive, tensors{"a": tensor.Ones(3)}))
	for _, c := range []struct {
		reader string
		whole  []byte
	}{
		{"idx", []byte(smallIDX)},
		{"idx", gzipped(t, smallIDX)},
		{"npy", contentOf(t, fixture("version2.npy"))},
		{"npz", contentOf(t, archive)},
		{"safetensors", contentOf(t, fixture("torch.safetensors"))},
	} {
		path := fileOf(t, c.whole)
		require.NoError(t, readers[c.reader](path))
		for size := len(c.whole) - 1; size >= 0; size-- {
			require.NoError(t, os.Truncate(path, int64(size)))
			err := readers[c.reader](path)
			require.ErrorContains(t, err, "truncated", "%s of %d bytes", c.reader, size)
			require.ErrorContains(t, err, "download or copy it again")
		}
	}
}

func TestBadHeadersAreRefusedWithoutAllocating(t *testing.T) {
	const terabyte = 1 << 40
	one := func(fields string, dataBytes int) []byte { return safetensorsOf(`{"a":{`+fields+`}}`, dataBytes) }
	badSum := gzipped(t, smallIDX)
	badSum[len(badSum)-5]++
	var noise strings.Builder
	for i := range 100_000 {
		fmt.Fprint(&noise, i*i)
	}
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"safetensors/terabyte header": {append(binary.LittleEndian.AppendUint64(nil, terabyte), "{}"...), "claims a header of 1099511627776"},
		"safetensors/terabyte tensor": {one(`"dtype":"U8","shape":[1099511627776],"data_offsets":[0,1099511627776]`, 8), "truncated"},
		"safetensors/terabyte shape":  {one(`"dtype":"U8","shape":[1099511627776],"data_offsets":[0,8]`, 8), "takes 1099511627776 bytes"},
		"safetensors/overflow":        {one(`"dtype":"U8","shape":[4294967296,4294967296],"data_offsets":[0,0]`, 0), "limit"},
		"safetensors/negative":        {one(`"dtype":"U8","shape":[-1,-1],"data_offsets":[0,1]`, 1), "negative"},
		"safetensors/no shape":        {one(`"dtype":"U8","data_offsets":[0,1]`, 1), "must give"},
		"safetensors/gap":             {one(`"dtype":"U8","shape":[1],"data_offsets":[1,2]`, 2), "gap"},
		"safetensors/trailing":        {one(`"dtype":"U8","shape":[1],"data_offsets":[0,1]`, 3), "last 2 bytes"},
		"safetensors/overlap": {one(`"dtype":"U8","shape":[1],"data_offsets":[0,1]},"b":{`+
			`"dtype":"U8","shape":[1],"data_offsets":[0,1]`, 1), "overlaps"},
		"safetensors/not UTF-8": {safetensorsOf("{\"\xff\":{}}", 0), "UTF-8"},
		"npy/terabyte":          {npyOf("|u1", "(1099511627776,)", 8), "cannot hold"},
		"npy/overflow":          {npyOf("<f8", "(4294967296, 4294967296)", 0), "limit"},
		"npy/long header":       {[]byte("\x93NUMPY\x02\x00\xff\xff\xff\xff{"), "claims a header"},
		"npy/version":           {[]byte("\x93NUMPY\x04\x00\x00\x00"), "version 4.0"},
		"npy/expression":        {npyOf("<f4", "(1+1,)", 8), "damaged"},
		"npy/no type":           {npyOf("", "()", 2), "not supported"},
		"npy/trailing":          {npyOf("<f4", "(1,)", 8), "several arrays"},
		"npz/terabyte array":    {npzClaiming(t, npyOf("|u1", "(1099511627776,)", 8), 0, 0), "cannot hold"},
		"npz/terabyte member":   {npzClaiming(t, npyOf("|u1", "(8,)", 8), terabyte, 0), "cannot hold"},
		"npz/terabyte packed":   {npzClaiming(t, npyOf("|u1", "(8,)", 8), terabyte, terabyte), "members claim"},
		"npz/possible claim":    {npzClaiming(t, npyOf("|u1", "(100000000,)", 1<<20), 100_000_128, 0), "ends within"},
		"idx/terabyte":          {[]byte("\x00\x00\x08\x02\x00\x10\x00\x00\x00\x10\x00\x00"), "cannot hold"},
		"idx/gzipped terabyte":  {gzipped(t, "\x00\x00\x08\x02\x00\x10\x00\x00\x00\x10\x00\x00"), "cannot hold"},
		"idx/possible claim":    {gzipped(t, "\x00\x00\x08\x01\x08\x00\x00\x00"+noise.String()), "ends within"},
		"idx/checksum":          {badSum, "checksum"},
		"idx/gzipped text":      {gzipped(t, "label,pixel"), "not an IDX file"},
	} {
		t.Run(name, func(t *testing.T) {
			reader, _, _ := strings.Cut(name, "/")
			path := fileOf(t, c.content)
			assert.Less(t, allocatedBy(func() { assert.ErrorContains(t, readers[reader](path), c.want) }), 1<<20)
		})
	}
}

func TestBadWritesLeaveTheOldFile(t *testing.T) {
	fine := tensor.Ones(2)
	for want, write := range map[string]func(path string) error{
		"b: refuse_test.go": func(path string) error {
			return tensorio.WriteSafetensors(path, tensors{"a": fine, "b": fine.Reshape(3)}, nil)
		},
		"out of range":          func(path string) error { return tensorio.WriteNPY(path, fine.Take(0, tensor.From([]int{2}))) },
		"the tensor is nil":     func(path string) error { return tensorio.WriteNPY(path, nil) },
		"the Var is nil":        func(path string) error { return tensorio.SaveWeights(path, vars{"a": nil}) },
		"NumPy has no bfloat16": func(path string) error { return tensorio.WriteNPZ(path, tensors{"a": fine, "b": sampleBF16()}) },
		"no NUL":                func(path string) error { return tensorio.WriteNPZ(path, tensors{"a\x00": fine}) },
		"cannot be named":       func(path string) error { return tensorio.WriteSafetensors(path, tensors{"__metadata__": fine}, nil) },
		"not UTF-8":             func(path string) error { return tensorio.Checkpoint{}.Save(path, map[string]string{"a": "\xff"}) },
		"must be named":         func(path string) error { return tensorio.WriteSharded(path, nil, nil, 1) },
		"cannot create a file":  func(path string) error { return tensorio.WriteNPY(path+"s/a.npy", fine) },
	} {
		path := fileOf(t, []byte("old"))
		assert.ErrorContains(t, write(path), want)
		assert.Equal(t, "old", string(contentOf(t, path)), want)
		assert.Equal(t, []string{"file"}, filesBeside(t, path), want)
	}
	assert.ErrorContains(t, tensorio.WriteNPY(t.TempDir(), fine), "folder")
}
