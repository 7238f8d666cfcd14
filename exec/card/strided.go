package card

import (
	"errors"
	"runtime"
	"unsafe"

	"github.com/weft/weft/exec"
)

// StridedCopier is a Library that can queue copies between a matrix in Go memory and contiguous
// device memory. Its methods may do nothing and return errors.ErrUnsupported.
type StridedCopier interface {
	UploadStrided(s Stream, dst uint64, src exec.Strided) error
	DownloadStrided(s Stream, dst exec.Strided, src uint64) error
}

// UploadStrided implements exec.StridedStream.
func (q *queue) UploadStrided(dst exec.Memory, src exec.Strided) error {
	return q.copyStrided(src, func(c StridedCopier) error { return c.UploadStrided(q.stream, uint64(dst.Addr), src) })
}

// DownloadStrided implements exec.StridedStream.
func (q *queue) DownloadStrided(dst exec.Strided, src exec.Memory) error {
	return q.copyStrided(dst, func(c StridedCopier) error { return c.DownloadStrided(q.stream, dst, uint64(src.Addr)) })
}

func (q *queue) copyStrided(host exec.Strided, start func(StridedCopier) error) error {
	d := q.device
	copier, ok := d.config.Library.(StridedCopier)
	if !ok {
		return errors.ErrUnsupported
	}
	var pinner runtime.Pinner
	pinner.Pin(unsafe.SliceData(host.Data))
	defer pinner.Unpin()
	err := d.Do(func() error {
		if err := start(copier); err != nil {
			return err
		}
		return q.stream.Synchronize()
	})
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		d.drain() // the copy may be under way
	}
	return err
}
