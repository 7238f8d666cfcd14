package tensorio

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/weft/weft/tensor"
)

const (
	metadataKey = "__metadata__"
	// maxHeaderBytes is the format's own limit. It bounds an index too.
	maxHeaderBytes = 100_000_000
)

var safetensorsTypes = [...]string{
	tensor.Bool: "BOOL", tensor.Int8: "I8", tensor.Int16: "I16", tensor.Int32: "I32", tensor.Int64: "I64",
	tensor.Uint8: "U8", tensor.Uint16: "U16", tensor.Uint32: "U32", tensor.Uint64: "U64",
	tensor.F16: "F16", tensor.BF16: "BF16", tensor.Float32: "F32", tensor.Float64: "F64",
}

// description is a tensor as a header gives it.
type description struct {
	DType   string  `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
}

// ReadSafetensors reads a safetensors file or, given their JSON index, a set of
// shards. It returns the tensors by name, and the file's metadata.
func ReadSafetensors(path string) (tensors map[string]*tensor.Tensor, metadata map[string]string, err error) {
	c, err := openCatalog(path)
	if err != nil {
		return nil, nil, err
	}
	defer c.close()
	if tensors, err = readEntries(c.entries); err != nil {
		return nil, nil, about(path, err)
	}
	return tensors, c.metadata, nil
}

// catalog is what open safetensors files hold. Only their headers have been read.
type catalog struct {
	entries  map[string]entry
	metadata map[string]string
	files    []io.Closer
}

type entry struct {
	array
	in     input
	offset int64
}

func (c *catalog) close() {
	for _, file := range c.files {
		closeInput(file)
	}
}

func openCatalog(path string) (*catalog, error) {
	file, in, err := open(path)
	if err != nil {
		return nil, err
	}
	c := &catalog{entries: map[string]entry{}, metadata: map[string]string{}, files: []io.Closer{file}}
	if in.isIndex() {
		err = c.addShards(path, in)
	} else {
		c.entries, c.metadata, err = decodeHeader(in)
	}
	if err != nil {
		c.close()
		return nil, about(path, err)
	}
	return c, nil
}

func decodeHeader(in input) (entries map[string]entry, metadata map[string]string, err error) {
	if !in.isSafetensors() {
		return nil, nil, in.notA("a safetensors file")
	}
	length := int64(binary.LittleEndian.Uint64(in.head))
	switch {
	case length > in.size-8:
		return nil, nil, truncated("it has %d bytes, but claims a header of %d", in.size, length)
	case length > maxHeaderBytes:
		return nil, nil, errLongHeader(length)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(in.from(8), text); err != nil {
		return nil, nil, broken("the header", err)
	}
	var fields map[string]json.RawMessage
	if err := decodeJSON(text, &fields); err != nil {
		return nil, nil, about("the header is damaged", err)
	}
	entries, metadata = make(map[string]entry, len(fields)), map[string]string{}
	for _, name := range sortedNames(fields) {
		if name == metadataKey {
			err = json.Unmarshal(fields[name], &metadata)
		} else {
			entries[name], err = decodeEntry(fields[name], in, 8+length)
		}
		if err != nil {
			return nil, nil, about(name, err)
		}
	}
	if metadata == nil {
		metadata = map[string]string{}
	}
	return entries, metadata, checkTiling(entries, 8+length, in.size)
}

func errLongHeader(length int64) error {
	return fmt.Errorf("%d bytes of JSON are more than the limit of %d", length, maxHeaderBytes)
}

// decodeJSON refuses bad UTF-8, which package json would quietly replace.
func decodeJSON(text []byte, into any) error {
	if !utf8.Valid(text) {
		return errors.New("it is not UTF-8 text")
	}
	return json.Unmarshal(text, into)
}

func decodeEntry(text []byte, in input, dataStart int64) (entry, error) {
	var d description
	if err := json.Unmarshal(text, &d); err != nil {
		return entry{}, err
	}
	if d.DType == "" || d.Shape == nil || len(d.Offsets) != 2 {
		return entry{}, errors.New("the header must give a dtype, a shape and two data_offsets")
	}
	dtype := slices.Index(safetensorsTypes[:], d.DType)
	if dtype < 0 {
		return entry{}, fmt.Errorf("the element type %q is not supported; convert it to one of %v", d.DType, safetensorsTypes)
	}
	a, begin, end := array{dtype: tensor.DType(dtype), shape: d.Shape}, d.Offsets[0], d.Offsets[1]
	switch err := a.validate(); {
	case err != nil:
		return entry{}, err
	case begin < 0 || end < begin || end-begin != a.bytes():
		return entry{}, fmt.Errorf("%v takes %d bytes, but its data_offsets are %v", a, a.bytes(), d.Offsets)
	case end > in.size-dataStart:
		return entry{}, truncated("this tensor ends at byte %d of the data, of which there are %d", end, in.size-dataStart)
	}
	return entry{a, in, dataStart + begin}, nil
}

// checkTiling requires, as the format does, that each byte of data belongs to one
// tensor. So the tensors can never take more memory than the file has bytes.
func checkTiling(entries map[string]entry, next, size int64) error {
	for _, name := range inFileOrder(entries) {
		if entries[name].offset != next {
			return fmt.Errorf("%s: the header is damaged: this tensor overlaps the one before it, or leaves a gap", name)
		}
		next += entries[name].bytes()
	}
	if next != size {
		return fmt.Errorf("the file is damaged: its last %d bytes belong to no tensor", size-next)
	}
	return nil
}

func inFileOrder(entries map[string]entry) []string {
	names := sortedNames(entries)
	slices.SortStableFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(entries[a].offset, entries[b].offset), cmp.Compare(entries[a].bytes(), entries[b].bytes()))
	})
	return names
}

func readEntries(entries map[string]entry) (map[string]*tensor.Tensor, error) {
	var total int64
	for _, e := range entries {
		total += e.bytes()
	}
	if err := fitsMemory(total); err != nil {
		return nil, err
	}
	tensors := make(map[string]*tensor.Tensor, len(entries))
	for _, name := range inFileOrder(entries) {
		e := entries[name]
		t, err := e.read(e.in.from(e.offset))
		if err != nil {
			return nil, about(name, err)
		}
		tensors[name] = t
	}
	return tensors, nil
}

// WriteSafetensors computes the tensors and writes them, with metadata that may be nil, to one file.
func WriteSafetensors(path string, tensors map[string]*tensor.Tensor, metadata map[string]string) error {
	elements, err := newElementWriter(tensors)
	if err != nil {
		return about(path, err)
	}
	return writeSafetensors(path, tensors, metadata, elements)
}

func writeSafetensors(path string, tensors map[string]*tensor.Tensor, metadata map[string]string, elements *elementWriter) error {
	// With the widest elements first, every tensor is aligned for readers that map the file.
	names := sortedNames(tensors)
	slices.SortStableFunc(names, func(a, b string) int { return tensors[b].DType().Size() - tensors[a].DType().Size() })
	header, err := encodeHeader(names, tensors, metadata)
	if err != nil {
		return about(path, err)
	}
	return replaceFile(path, func(w io.Writer) error {
		if _, err := w.Write(header); err != nil {
			return err
		}
		for _, name := range names {
			if err := elements.write(w, tensors[name]); err != nil {
				return about(name, err)
			}
		}
		return nil
	})
}

func encodeHeader(names []string, tensors map[string]*tensor.Tensor, metadata map[string]string) ([]byte, error) {
	fields := make(map[string]any, len(names)+1)
	var offset int64
	for _, name := range names {
		if name == metadataKey || !utf8.ValidString(name) {
			return nil, fmt.Errorf("a tensor cannot be named %q: a name is UTF-8 text other than %s", name, metadataKey)
		}
		a := arrayOf(tensors[name])
		fields[name] = description{safetensorsTypes[a.dtype], append([]int{}, a.shape...), []int64{offset, offset + a.bytes()}}
		offset += a.bytes()
	}
	for key, value := range metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return nil, fmt.Errorf("the metadata %q is not UTF-8 text; encode it, as with base64", key)
		}
		fields[metadataKey] = metadata
	}
	text, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	text = append(text, bytes.Repeat([]byte(" "), -len(text)&7)...)
	if len(text) > maxHeaderBytes {
		return nil, errLongHeader(int64(len(text)))
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), nil
}
