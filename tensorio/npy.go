package tensorio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weft/weft/tensor"
)

const (
	npyMagic          = "\x93NUMPY"
	npyAlignment      = 64
	maxNPYHeaderBytes = 1 << 16 // only arrays of records need more
)

// npyTypes has no name for BF16, which NumPy lacks.
var npyTypes = [...]string{
	tensor.Bool: "b1", tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4", tensor.Uint64: "u8",
	tensor.F16: "f2", tensor.Float32: "f4", tensor.Float64: "f8",
}

// ReadNPY reads a file that numpy.save wrote: format versions 1 to 3, in C or
// Fortran order, with either byte order.
func ReadNPY(path string) (*tensor.Tensor, error) { return readFile(path, decodeNPY) }

func decodeNPY(in input) (*tensor.Tensor, error) {
	if !in.startsWith(npyMagic) {
		return nil, in.notA("an npy file")
	}
	return plain(in).read(readNPYHeader)
}

func readNPYHeader(r io.Reader) (array, error) {
	var start [len(npyMagic) + 2]byte
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return array{}, broken("the header", err)
	}
	major, minor := start[len(npyMagic)], start[len(npyMagic)+1]
	switch {
	case string(start[:len(npyMagic)]) != npyMagic:
		return array{}, fmt.Errorf("it is not an npy file: it starts with %q", start[:])
	case major < 1 || major > 3 || minor != 0:
		return array{}, fmt.Errorf("npy format version %d.%d is not supported; 1.0, 2.0 and 3.0 are", major, minor)
	}
	var field [4]byte // version 1 has only the first two
	if _, err := io.ReadFull(r, field[:2*min(major, 2)]); err != nil {
		return array{}, broken("the header", err)
	}
	length := binary.LittleEndian.Uint32(field[:])
	if length > maxNPYHeaderBytes {
		return array{}, fmt.Errorf("it claims a header of %d bytes, more than the limit of %d", length, maxNPYHeaderBytes)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return array{}, broken("the header", err)
	}
	return parseNPYHeader(string(text))
}

// npyField matches one item of the header, a Python dict. A list, which describes records, takes the rest.
var npyField = regexp.MustCompile(`(?s)^\s*['"](descr|fortran_order|shape)['"]\s*:\s*('[^']*'|"[^"]*"|True|False|\([^)]*\)|\[.*)\s*(?:,\s*|$)`)

func parseNPYHeader(text string) (a array, err error) {
	text = strings.TrimSpace(text)
	damaged := fmt.Errorf("the header is damaged: %.200q", text)
	rest, ok := between(text, "{", "}")
	seen := map[string]bool{}
	for ok && rest != "" {
		field := npyField.FindStringSubmatch(rest)
		if field == nil {
			return a, damaged
		}
		switch value := field[2]; field[1] {
		case "descr":
			if a.dtype, a.bigEndian, err = parseNPYType(value); err != nil {
				return a, err
			}
		case "fortran_order":
			a.columnMajor, ok = value == "True", value == "True" || value == "False"
		case "shape":
			a.shape, ok = parseNPYShape(value)
		}
		seen[field[1]], rest = true, rest[len(field[0]):]
	}
	if !ok || len(seen) != 3 {
		return a, damaged
	}
	return a, nil
}

func between(text, opening, closing string) (inside string, ok bool) {
	inside, opens := strings.CutPrefix(text, opening)
	inside, closes := strings.CutSuffix(inside, closing)
	return inside, opens && closes
}

func parseNPYType(quoted string) (dtype tensor.DType, bigEndian bool, err error) {
	descr := strings.Trim(quoted, `'"`)
	name := strings.TrimLeft(descr, "<>|=")
	switch i := slices.Index(npyTypes[:], name); {
	case i >= 0 && name != "":
		return tensor.DType(i), descr[0] == '>', nil
	case strings.HasPrefix(name, "O"):
		return 0, false, errors.New("it holds an object array, which is a pickle; pickles can run code, " +
			"so they are never loaded; save a rectangular array of numbers instead")
	case strings.HasPrefix(name, "["):
		return 0, false, errors.New("it holds a structured array; save each field as an array of its own")
	}
	return 0, false, fmt.Errorf("the element type %.40q is not supported; convert it with astype to bool, an integer, or a float of 16 to 64 bits", descr)
}

func parseNPYShape(tuple string) (shape []int, ok bool) {
	inside, ok := between(tuple, "(", ")")
	if strings.TrimSpace(inside) == "" {
		return nil, ok
	}
	for item := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(inside), ","), ",") {
		length, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(item), "L")) // Python 2 wrote 3L
		if err != nil {
			return nil, false
		}
		shape = append(shape, length)
	}
	return shape, ok
}

// WriteNPY computes t and writes it for numpy.load, little-endian and in C order.
func WriteNPY(path string, t *tensor.Tensor) error {
	elements, err := newElementWriter(map[string]*tensor.Tensor{"the tensor": t})
	if err != nil {
		return about(path, err)
	}
	return replaceFile(path, func(w io.Writer) error { return encodeNPY(w, t, elements) })
}

func encodeNPY(w io.Writer, t *tensor.Tensor, elements *elementWriter) error {
	name, order := npyTypes[t.DType()], "<"
	if name == "" {
		return fmt.Errorf("NumPy has no %v; Cast to Float32, or write safetensors", t.DType())
	} else if t.DType().Size() == 1 {
		order = "|"
	}
	shape := strings.ReplaceAll(strings.Trim(fmt.Sprint(t.Shape()), "[]"), " ", ", ")
	if t.Rank() == 1 {
		shape += ","
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }", order, name, shape)
	start := []byte(npyMagic + "\x01\x00")
	text += strings.Repeat(" ", -(len(start)+2+len(text)+1)&(npyAlignment-1)) + "\n"
	if _, err := w.Write(append(binary.LittleEndian.AppendUint16(start, uint16(len(text))), text...)); err != nil {
		return err
	}
	return elements.write(w, t)
}
