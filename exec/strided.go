package exec

import (
	"errors"
)

// Strided is a matrix in host memory, whose rows may have gaps between them. No dimension is 0.
type Strided struct {
	Data                  []byte // from the first element to the last
	Rows, Columns, Stride int    // in elements
	ElementBytes          int
}

// StridedStream is a Stream that can gather and scatter as it copies. Its methods are as Upload and Download,
// but may do nothing and return errors.ErrUnsupported.
type StridedStream interface {
	UploadStrided(dst Memory, src Strided) error
	DownloadStrided(dst Strided, src Memory) error
}

func (s Strided) bytes() int { return s.Rows * s.Columns * s.ElementBytes }

// eachRow calls visit with each row of s, and the same row of its packed form.
func (s Strided) eachRow(packed []byte, visit func(row, packedRow []byte)) {
	size := s.Columns * s.ElementBytes
	for i := range s.Rows {
		visit(s.Data[i*s.Stride*s.ElementBytes:][:size], packed[i*size:][:size])
	}
}

// CopyStridedToNew is CopyToNew for a matrix.
func CopyStridedToNew(src Strided, d *Device) (*Buffer, error) {
	if len(src.Data) == src.bytes() {
		return CopyToNew(src.Data, d), nil
	}
	if d != nil && d.queue != nil && src.bytes() > MappedBytes {
		if b, err := d.uploadStrided(src); err == nil {
			return b, nil
		}
	}
	m, err := HostMemory{}.Alloc(src.bytes())
	if err != nil {
		return nil, err
	}
	src.eachRow(m.Host, func(row, packed []byte) { copy(packed, row) })
	return NewBuffer(m.Host), nil
}

func (d *Device) uploadStrided(src Strided) (*Buffer, error) {
	return d.newBuffer(src.bytes(), func(t *timeline, dst *block) error {
		stream, ok := t.stream.(StridedStream)
		if !ok {
			return errors.ErrUnsupported
		}
		return t.fill(dst, func() error { return stream.UploadStrided(dst.Memory, src) })
	})
}

// newBuffer returns a buffer in the memory of d, which is a Queue, that fill has given work on t to write.
func (d *Device) newBuffer(bytes int, fill func(t *timeline, dst *block) error) (*Buffer, error) {
	t := d.enter(MaxStreams, nil, nil)
	defer t.leave()
	var dst *block
	err := d.withMemory(bytes, func() (err error) {
		dst, err = d.newBlock(bytes, false, t)
		return err
	})
	if err != nil {
		return nil, err
	}
	defer dst.release()
	if err := fill(t, dst); err != nil {
		return nil, err
	}
	b := &Buffer{size: bytes}
	b.adopt(dst)
	return b, nil
}

// ReadStrided is Read into a matrix. It leaves the gaps as they are.
func (b *Buffer) ReadStrided(dst Strided) error {
	if len(dst.Data) == dst.bytes() {
		return b.Read(dst.Data)
	}
	if err := b.downloadStrided(dst); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	packed, err := Uninitialised[byte](dst.bytes())
	if err == nil {
		err = b.Read(packed)
	}
	if err == nil {
		dst.eachRow(packed, func(row, packed []byte) { copy(row, packed) })
	}
	return err
}

func (b *Buffer) downloadStrided(dst Strided) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	src := b.block
	if src == nil || src.Host != nil || b.size <= MappedBytes {
		return errors.ErrUnsupported
	}
	t := src.device.streams.of(src.written.Load()).enter()
	defer t.leave()
	stream, ok := t.stream.(StridedStream)
	if !ok {
		return errors.ErrUnsupported
	}
	defer t.waiters.take().end()
	return stream.DownloadStrided(dst, src.Memory)
}
