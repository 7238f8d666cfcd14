package cuda

import (
	"cmp"
	"errors"
	"runtime"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cuda/internal/driver"
)

// Go memory reaches the card through pinned pieces. One core cannot copy as fast
// as the bus, so a large transfer is shared among several carriers.
const (
	pieceBytes       = 1 << 19
	piecesPerCarrier = 4
	maxCarriers      = 4
	// Up to this size a download is one call. Its fresh destination often starts a
	// garbage collection, which holds up carriers but not the driver's own copy.
	maxDirectDownload = 8 << 20
)

// carrier is a ring of pinned pieces: the host fills or empties one while the card moves another.
type carrier struct {
	pinned []byte
	moved  [piecesPerCarrier]driver.Event // after each piece's latest copy
	next   int
}

// newCarriers returns a pool in which each carrier is set up when it is first used.
func newCarriers() chan *carrier {
	pool := make(chan *carrier, maxCarriers)
	for range maxCarriers {
		pool <- new(carrier)
	}
	return pool
}

func (c *carrier) setUp(d *device) error {
	return d.doQuietly(func() (err error) {
		for i := range c.moved {
			if c.moved[i], err = d.events.get(); err != nil {
				return err
			}
		}
		c.pinned, _, err = driver.MemHostAlloc(piecesPerCarrier * pieceBytes)
		return err
	})
}

func (c *carrier) piece(i, bytes int) []byte {
	return c.pinned[i%piecesPerCarrier*pieceBytes:][:min(bytes, pieceBytes)]
}

// transfer calls move for each share of host, with the device address that goes with it.
func (d *device) transfer(host []byte, address uint64, move func(c *carrier, s driver.Stream, host []byte, address uint64) error) error {
	pieces := (len(host) + pieceBytes - 1) / pieceBytes
	shares := max(1, min(maxCarriers, runtime.GOMAXPROCS(0), pieces/2))
	var errs [maxCarriers]error
	carry := func(i int) {
		c := <-d.carriers
		defer func() { d.carriers <- c }()
		if c.pinned == nil {
			errs[i] = c.setUp(d)
		}
		start, end := i*pieces/shares*pieceBytes, min(len(host), (i+1)*pieces/shares*pieceBytes)
		if errs[i] == nil {
			errs[i] = d.do(func() error { return move(c, d.stream, host[start:end], address+uint64(start)) })
		}
	}
	var others sync.WaitGroup
	for i := 1; i < shares; i++ {
		others.Go(func() { carry(i) })
	}
	carry(0)
	others.Wait()
	return cmp.Or(errs[:]...)
}

func (d *device) Upload(dst exec.Memory, src []byte) error {
	return d.transfer(src, uint64(dst.Addr), (*carrier).upload)
}

func (d *device) Download(dst []byte, src exec.Memory) error {
	if len(dst) <= maxDirectDownload {
		return d.do(func() error { return d.stream.CopyToHost(dst, uint64(src.Addr)) })
	}
	return d.transfer(dst, uint64(src.Addr), (*carrier).download)
}

func (c *carrier) upload(s driver.Stream, src []byte, dst uint64) error {
	for offset := 0; offset < len(src); offset, c.next = offset+pieceBytes, (c.next+1)%piecesPerCarrier {
		if err := c.moved[c.next].Synchronize(); err != nil {
			return err
		}
		piece := c.piece(c.next, len(src)-offset)
		copy(piece, src[offset:])
		if err := errors.Join(s.CopyToDevice(dst+uint64(offset), piece), c.moved[c.next].Record(s)); err != nil {
			return err
		}
	}
	return nil
}

// download need not wait before it reuses a piece, since any upload from that is earlier in the stream.
func (c *carrier) download(s driver.Stream, dst []byte, src uint64) error {
	for done, asked := 0, 0; done*pieceBytes < len(dst); done++ {
		for ; asked < done+piecesPerCarrier && asked*pieceBytes < len(dst); asked++ {
			piece := c.piece(asked, len(dst)-asked*pieceBytes)
			if err := errors.Join(s.CopyToHost(piece, src+uint64(asked*pieceBytes)), c.moved[asked%piecesPerCarrier].Record(s)); err != nil {
				return err
			}
		}
		if err := c.moved[done%piecesPerCarrier].Synchronize(); err != nil {
			return err
		}
		copy(dst[done*pieceBytes:], c.piece(done, pieceBytes))
	}
	return nil
}

func (d *device) Copy(dst, src exec.Memory, bytes int) error {
	return d.do(func() error { return d.stream.CopyOnDevice(uint64(dst.Addr), uint64(src.Addr), bytes) })
}
