package tensorio

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// ggufReader reads the fields of a header. It keeps its first error, and from then on gives zeros.
type ggufReader struct {
	buffered       *bufio.Reader
	position, size int64
	err            error
}

func newGGUFReader(in input) *ggufReader {
	start := int64(len(ggufMagic))
	return &ggufReader{buffered: bufio.NewReader(in.from(start)), position: start, size: in.size}
}

func (r *ggufReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// claim reports whether the header has room for count items of at least some bytes each.
func (r *ggufReader) claim(count uint64, what string, each int) bool {
	switch {
	case count > uint64(r.size-r.position)/uint64(each):
		r.fail(truncated("it claims %d %s with only %d bytes left", count, what, r.size-r.position))
	case count > uint64(maxHeaderBytes-r.position)/uint64(each):
		r.fail(fmt.Errorf("%d %s would take the header past its limit of %d bytes", count, what, maxHeaderBytes))
	}
	return r.err == nil
}

// count reads a count, which is 0 if so many items could not follow.
func (r *ggufReader) count(what string, each int) int {
	if count := number[uint64](r); r.claim(count, what, each) {
		return int(count)
	}
	return 0
}

// read fills a pointer to a number, or a slice of numbers.
func (r *ggufReader) read(into any) {
	if size := binary.Size(into); r.claim(uint64(size), "more bytes of header", 1) {
		if err := binary.Read(r.buffered, binary.LittleEndian, into); err != nil {
			r.fail(broken("the header", err))
		}
		r.position += int64(size)
	}
}

func number[T any](r *ggufReader) (value T) {
	r.read(&value)
	return value
}

func (r *ggufReader) string() string {
	text := make([]byte, r.count("bytes of text", 1))
	if _, err := io.ReadFull(r.buffered, text); err != nil {
		r.fail(broken("the header", err))
	}
	r.position += int64(len(text))
	return string(text)
}

func (r *ggufReader) metadata(count int) map[string]any {
	metadata := map[string]any{}
	for len(metadata) < count && r.err == nil {
		key := r.string()
		if _, repeated := metadata[key]; repeated {
			r.fail(errors.New("the header is damaged: it has this key twice"))
		}
		metadata[key] = r.value(number[uint32](r), 0)
		r.err = about(printable(key), r.err)
	}
	return metadata
}

const (
	ggufString, ggufArray = 8, 9
	maxGGUFNesting        = 8
)

// ggufNumbers reads the value types of fixed size, by their codes.
var ggufNumbers = map[uint32]func(r *ggufReader, inArray bool) any{
	0: numbers[uint8], 1: numbers[int8], 2: numbers[uint16], 3: numbers[int16], 4: numbers[uint32], 5: numbers[int32],
	6: numbers[float32], 7: numbers[bool], 10: numbers[uint64], 11: numbers[int64], 12: numbers[float64],
}

func numbers[T any](r *ggufReader, inArray bool) any {
	if !inArray {
		return number[T](r)
	}
	values := make([]T, r.count("numbers", binary.Size(new(T))))
	r.read(values)
	return values
}

// value reads one value or, at a depth above 0, an array's count and elements.
func (r *ggufReader) value(code uint32, depth int) any {
	nested := func() any { return r.value(number[uint32](r), depth+1) }
	switch read, isNumber := ggufNumbers[code]; {
	case depth > maxGGUFNesting:
		r.fail(fmt.Errorf("arrays are nested deeper than the limit of %d", maxGGUFNesting))
	case isNumber:
		return read(r, depth > 0)
	case code == ggufString && depth == 0:
		return r.string()
	case code == ggufString:
		return repeat(r, r.count("strings", 8), r.string)
	case code == ggufArray && depth == 0:
		return nested()
	case code == ggufArray:
		return repeat(r, r.count("arrays", 4+8), nested)
	default:
		r.fail(fmt.Errorf("the header is damaged: no value has the type %d", code))
	}
	return nil
}

// repeat grows its result as it reads, so that a false count costs no memory.
func repeat[T any](r *ggufReader, count int, read func() T) []T {
	values := []T{}
	for len(values) < count && r.err == nil {
		values = append(values, read())
	}
	return values
}

// printable makes a name from a header, which may be any bytes, fit for a message.
func printable(name string) string { return fmt.Sprintf("%.100q", name) }
