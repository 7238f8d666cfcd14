package tensorio

import (
	"github.com/weft/weft/tensor"
)

// Contents is what a file holds, less the elements.
type Contents struct {
	Format   string   // safetensors, GGUF, npy, npz or IDX
	Tensors  []Stored // by name
	Metadata map[string]any
}

// Stored describes a tensor in a file. That of an npy or IDX file has no name.
type Stored struct {
	Name  string
	DType tensor.DType // that it is read as
	Shape []int
	// Quantized is GGUF's name for its blocks, if it has them.
	Quantized string
	Bytes     int64 // in the file, before any zip or gzip compression
}

// Inspect lists the tensors in a file of any format that this package reads,
// checkpoints and indexes of shards included. It reads only the headers.
func Inspect(path string) (*Contents, error) {
	c := &Contents{Metadata: map[string]any{}}
	stored, err := readFile(path, c.inspect)
	if err == nil && c.Format == safetensorsFormat {
		stored, err = c.inspectCatalog(path)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range sortedNames(stored) {
		s := stored[name]
		s.Name = name
		c.Tensors = append(c.Tensors, s)
	}
	return c, nil
}

const safetensorsFormat = "safetensors"

func (a array) stored() Stored { return Stored{DType: a.dtype, Shape: a.shape, Bytes: a.bytes()} }

func (c *Contents) inspect(in input) (map[string]Stored, error) {
	var one Stored
	var err error
	switch {
	case in.isSafetensors() || in.isIndex():
		c.Format = safetensorsFormat
		return nil, nil
	case in.startsWith(ggufMagic):
		return c.inspectGGUF(in)
	case in.isZip() && !in.isPyTorchZip():
		c.Format = "npz"
		return decodeMembers(in, func(s stream) (Stored, error) { return s.describe(readNPYHeader) })
	case in.startsWith(npyMagic):
		c.Format = "npy"
		one, err = plain(in).describe(readNPYHeader)
	case in.isGzip() || in.startsWith(idxMagic):
		c.Format = "IDX"
		one, err = idxStream(in).describe(readIDXHeader)
	default:
		err = in.notA("a safetensors, GGUF, npy, npz or IDX file")
	}
	return map[string]Stored{"": one}, err
}

func (c *Contents) inspectCatalog(path string) (map[string]Stored, error) {
	files, err := openCatalog(path)
	if err != nil {
		return nil, err
	}
	defer files.close()
	for key, value := range files.metadata {
		c.Metadata[key] = value
	}
	stored := map[string]Stored{}
	for name, e := range files.entries {
		stored[name] = e.stored()
	}
	return stored, nil
}

func (c *Contents) inspectGGUF(in input) (map[string]Stored, error) {
	tensors, metadata, err := decodeGGUFHeader(in)
	c.Format, c.Metadata = "GGUF", metadata
	stored := map[string]Stored{}
	for _, t := range tensors {
		s := t.stored()
		if t.blocks != nil {
			s.Quantized, s.Bytes = t.blocks.name, t.storedBytes()
		}
		stored[t.name] = s
	}
	return stored, err
}
