package tensorio

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weft/weft/tensor"
)

// ReadNPZ reads the arrays, by name, of a file that numpy.savez or numpy.savez_compressed wrote.
func ReadNPZ(path string) (map[string]*tensor.Tensor, error) { return readFile(path, decodeNPZ) }

func decodeNPZ(in input) (map[string]*tensor.Tensor, error) {
	return decodeMembers(in, func(s stream) (*tensor.Tensor, error) { return s.read(readNPYHeader) })
}

func decodeMembers[T any](in input, decode func(stream) (T, error)) (map[string]T, error) {
	if !in.isZip() || in.isPyTorchZip() {
		return nil, in.notA("an npz file")
	}
	archive, err := zip.NewReader(in, in.size)
	// Nothing is unpacked, so any name is safe.
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, broken("the zip directory", err)
	}
	if err := checkMembers(archive.File, in.size); err != nil {
		return nil, err
	}
	tensors := make(map[string]T, len(archive.File))
	for _, member := range archive.File {
		if strings.HasSuffix(member.Name, "/") {
			continue
		}
		name := strings.TrimSuffix(member.Name, ".npy")
		if _, twice := tensors[name]; twice {
			return nil, fmt.Errorf("it holds two arrays named %q", name)
		}
		if tensors[name], err = readMember(member, decode); err != nil {
			return nil, about(member.Name, err)
		}
	}
	return tensors, nil
}

// checkMembers refuses a zip bomb: members that share bytes, or claim more than theirs can hold.
func checkMembers(members []*zip.File, size int64) error {
	left, total := uint64(size), int64(0)
	for _, m := range members {
		switch {
		case m.Method != zip.Store && m.Method != zip.Deflate:
			return fmt.Errorf("%s: zip compression method %d is not supported; write it with numpy.savez_compressed", m.Name, m.Method)
		case m.CompressedSize64 > left:
			return truncated("its members claim more than its %d bytes", size)
		case m.UncompressedSize64/maxDeflateRatio > m.CompressedSize64:
			return truncated("%s claims %d bytes, which its %d bytes cannot hold", m.Name, m.UncompressedSize64, m.CompressedSize64)
		}
		left, total = left-m.CompressedSize64, total+int64(m.UncompressedSize64)
	}
	return fitsMemory(total)
}

func readMember[T any](member *zip.File, decode func(stream) (T, error)) (T, error) {
	var opened []io.Closer
	defer func() {
		for _, r := range opened {
			closeInput(r)
		}
	}()
	s := stream{stored: int64(member.CompressedSize64), compressed: member.Method == zip.Deflate}
	s.open = func() (io.Reader, error) {
		r, err := member.Open()
		if err == nil {
			opened = append(opened, r)
		}
		return r, err
	}
	return decode(s)
}

// WriteNPZ computes the tensors and writes them as numpy.savez does.
func WriteNPZ(path string, tensors map[string]*tensor.Tensor) error {
	return writeNPZ(path, tensors, zip.Store)
}

// WriteCompressedNPZ computes the tensors and writes them as numpy.savez_compressed does.
func WriteCompressedNPZ(path string, tensors map[string]*tensor.Tensor) error {
	return writeNPZ(path, tensors, zip.Deflate)
}

// zipEpoch dates every member, so that the same tensors give the same file.
var zipEpoch = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)

func writeNPZ(path string, tensors map[string]*tensor.Tensor, method uint16) error {
	elements, err := newElementWriter(tensors)
	if err != nil {
		return about(path, err)
	}
	return replaceFile(path, func(w io.Writer) error {
		archive := zip.NewWriter(w)
		for _, name := range sortedNames(tensors) {
			if !utf8.ValidString(name) || strings.Contains(name, "\x00") {
				return fmt.Errorf("an array cannot be named %q: a name is UTF-8 text with no NUL", name)
			}
			member, err := archive.CreateHeader(&zip.FileHeader{Name: name + ".npy", Method: method, Modified: zipEpoch})
			if err == nil {
				err = encodeNPY(member, tensors[name], elements)
			}
			if err != nil {
				return about(name, err)
			}
		}
		return archive.Close()
	})
}
