package cuda

import (
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cuda/internal/driver"
)

const (
	pieceBytes = 1 << 20
	pieces     = 8
)

// transfers passes Go memory through rings of pinned pieces, so that the host
// fills or empties one piece while the card moves another.
type transfers struct{ up, down ring }

type ring struct {
	mu     sync.Mutex
	pinned []byte
	moved  [pieces]driver.Event // after each piece's latest copy
	next   int
}

// use calls work with the ring to itself, having set it up the first time.
func (r *ring) use(d *device, work func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pinned == nil {
		err := d.doQuietly(func() (err error) {
			for i := range r.moved {
				if r.moved[i], err = d.events.get(); err != nil {
					return err
				}
			}
			r.pinned, _, err = driver.MemHostAlloc(pieces * pieceBytes)
			return err
		})
		if err != nil {
			return err
		}
	}
	return d.do(work)
}

func (r *ring) piece(i, bytes int) []byte {
	return r.pinned[i%pieces*pieceBytes:][:min(bytes, pieceBytes)]
}

func (d *device) Upload(dst exec.Memory, src []byte) error {
	r := &d.transfers.up
	return r.use(d, func() error {
		for offset := 0; offset < len(src); offset, r.next = offset+pieceBytes, (r.next+1)%pieces {
			if err := r.moved[r.next].Synchronize(); err != nil {
				return err
			}
			piece := r.piece(r.next, len(src)-offset)
			copy(piece, src[offset:])
			if err := d.stream.CopyToDevice(uint64(dst.Addr)+uint64(offset), piece); err != nil {
				return err
			}
			if err := r.moved[r.next].Record(d.stream); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *device) Download(dst []byte, src exec.Memory) error {
	r := &d.transfers.down
	return r.use(d, func() error {
		for done, asked := 0, 0; done*pieceBytes < len(dst); done++ {
			for ; asked < done+pieces && asked*pieceBytes < len(dst); asked++ {
				if err := d.stream.CopyToHost(r.piece(asked, len(dst)-asked*pieceBytes), uint64(src.Addr)+uint64(asked*pieceBytes)); err != nil {
					return err
				}
				if err := r.moved[asked%pieces].Record(d.stream); err != nil {
					return err
				}
			}
			if err := r.moved[done%pieces].Synchronize(); err != nil {
				return err
			}
			copy(dst[done*pieceBytes:], r.piece(done, pieceBytes))
		}
		return nil
	})
}

func (d *device) Copy(dst, src exec.Memory, bytes int) error {
	return d.do(func() error { return d.stream.CopyOnDevice(uint64(dst.Addr), uint64(src.Addr), bytes) })
}
