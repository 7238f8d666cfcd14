package tensorio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// input is a file's content, with its first bytes at hand.
type input struct {
	io.ReaderAt
	size int64
	head []byte
}

func newInput(r io.ReaderAt, size int64) (input, error) {
	in := input{r, size, make([]byte, min(size, 512))}
	_, err := io.ReadFull(in.from(0), in.head)
	return in, err
}

func (in input) from(offset int64) io.Reader { return io.NewSectionReader(in, offset, in.size-offset) }

// open returns a file, which the caller closes, and its content.
func open(path string) (*os.File, input, error) {
	// Opening a pipe could block for good.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, input{}, about(path, errNotAFile)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, input{}, err
	}
	var in input
	info, err := file.Stat()
	if err == nil {
		in, err = newInput(file, info.Size())
	}
	if err != nil {
		return nil, in, errors.Join(about(path, err), file.Close())
	}
	return file, in, nil
}

func readFile[T any](path string, decode func(input) (T, error)) (result T, err error) {
	file, in, err := open(path)
	if err != nil {
		return result, err
	}
	defer closeInput(file)
	result, err = decode(in)
	return result, about(path, err)
}

// closeInput ignores the error, since nothing that was read can be lost by it.
func closeInput(c io.Closer) { _ = c.Close() }

// about says which file or tensor an error, if there is one, concerns.
func about(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}

var errNotAFile = errors.New("it is a folder, device or pipe; give the path of a file")

// truncated is the error for a file that holds less than its header says.
func truncated(format string, args ...any) error {
	return fmt.Errorf("the file is truncated or damaged: "+format+"; download or copy it again", args...)
}

// broken explains an error from reading a part of a file.
func broken(part string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return truncated("it ends within %s", part)
	}
	return truncated("reading %s: %w", part, err)
}

func (in input) startsWith(prefix string) bool { return bytes.HasPrefix(in.head, []byte(prefix)) }

// text returns the start of the file with no byte-order mark or white space before it.
func (in input) text() []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(in.head, []byte(byteOrderMark)))
}

func (in input) isSafetensors() bool {
	return len(in.head) > 8 && in.head[7] == 0 && bytes.HasPrefix(bytes.TrimLeft(in.head[8:], " \t\r\n"), []byte("{"))
}

func (in input) isIndex() bool { return !in.isSafetensors() && bytes.HasPrefix(in.text(), []byte("{")) }
func (in input) isGzip() bool  { return in.startsWith("\x1f\x8b") }
func (in input) isZip() bool   { return in.startsWith("PK\x03\x04") || in.startsWith("PK\x05\x06") }

func (in input) isPyTorchZip() bool {
	return in.isZip() && bytes.Contains(in.head, []byte("/data.pkl")) && !bytes.Contains(in.head, []byte("/data.pkl.npy"))
}

const (
	byteOrderMark = "\ufeff"
	convertPickle = "pickles can run code, so they are never loaded; convert it in Python, " +
		"as with safetensors.torch.save_file(torch.load(path, weights_only=True), new_path)"
)

// notA says what a file is that is not of the wanted format.
func (in input) notA(wanted string) error {
	var what string
	switch {
	case in.size == 0:
		return truncated("it is empty")
	case in.isSafetensors():
		what = "a safetensors file; use ReadSafetensors"
	case in.startsWith(npyMagic):
		what = "an npy file; use ReadNPY"
	case in.isPyTorchZip():
		what = "a PyTorch .pt or .bin file, which holds a pickle; " + convertPickle
	case in.isZip():
		what = "a zip archive; use ReadNPZ if it is an npz file, or else unpack it"
	case in.isGzip():
		what = "gzipped; unpack it first"
	case in.startsWith("version https://git-lfs"):
		what = "a Git LFS pointer to the real file; fetch that with `git lfs pull`"
	case bytes.HasPrefix(in.text(), []byte("<")):
		what = "an HTML or XML page, saved in place of the real file; download that again from its direct link"
	case in.isIndex():
		what = "JSON text, such as a server's error message or an index of shards"
	case len(in.head) > 1 && in.head[0] == 0x80 && 2 <= in.head[1] && in.head[1] <= 5:
		what = "a Python pickle, such as an older PyTorch .pt or .bin file; " + convertPickle
	case in.startsWith(ggufMagic):
		what = "a GGUF file; use ReadGGUF"
	case in.size <= 8:
		return truncated("it has only %d bytes", in.size)
	default:
		return fmt.Errorf("it is not %s: it starts with %q", wanted, in.head[:min(16, len(in.head))])
	}
	return fmt.Errorf("it is not %s but %s", wanted, what)
}
