package card

import (
	"cmp"
	"errors"
	"runtime"
	"sync"

	"github.com/weft/weft/exec"
)

// Go memory reaches the card through pinned pieces. One core cannot copy as fast
// as the bus, so a large transfer is shared among several carriers.
const (
	pieceBytes       = 1 << 19
	piecesPerCarrier = 4
	maxCarriers      = 4
)

// carrier is a ring of pinned pieces: the host fills or empties one while the card moves another. It keeps to one stream.
type carrier struct {
	pinned []byte
	moved  [piecesPerCarrier]Event // after each piece's latest copy
	next   int
	failed bool // so a copy may be in flight that no event follows
}

// newCarriers returns a pool in which each carrier is set up when it is first used.
func newCarriers() chan *carrier {
	pool := make(chan *carrier, maxCarriers)
	for range maxCarriers {
		pool <- new(carrier)
	}
	return pool
}

func (c *carrier) prepare(q *queue) (err error) {
	d := q.device
	for i := 0; i < len(c.moved) && err == nil; i++ {
		if c.moved[i] == nil {
			c.moved[i], err = d.events.get(d)
		}
	}
	if err == nil && c.pinned == nil {
		var m exec.Memory
		m, err = d.allocHost(piecesPerCarrier * pieceBytes)
		c.pinned = m.Host
	}
	if err == nil && c.failed {
		err = q.stream.Synchronize()
	}
	return err
}

func (c *carrier) piece(i, bytes int) []byte {
	return c.pinned[i%piecesPerCarrier*pieceBytes:][:min(bytes, pieceBytes)]
}

// transfer calls move for each share of host, with the device address that goes with it.
func (q *queue) transfer(host []byte, address uint64, move func(c *carrier, s Stream, host []byte, address uint64) error) error {
	pieces := (len(host) + pieceBytes - 1) / pieceBytes
	shares := max(1, min(maxCarriers, runtime.GOMAXPROCS(0), pieces/2))
	var errs [maxCarriers]error
	carry := func(i int) {
		c := <-q.carriers
		defer func() { q.carriers <- c }()
		start, end := i*pieces/shares*pieceBytes, min(len(host), (i+1)*pieces/shares*pieceBytes)
		errs[i] = q.device.Do(func() error {
			if err := c.prepare(q); err != nil {
				return err
			}
			return move(c, q.stream, host[start:end], address+uint64(start))
		})
		c.failed = errs[i] != nil
	}
	var others sync.WaitGroup
	for i := 1; i < shares; i++ {
		others.Go(func() { carry(i) })
	}
	carry(0)
	others.Wait()
	return cmp.Or(errs[:]...)
}

// Upload implements exec.Queue.
func (q *queue) Upload(dst exec.Memory, src []byte) error {
	return q.transfer(src, uint64(dst.Addr), (*carrier).upload)
}

// Download implements exec.Queue.
func (q *queue) Download(dst []byte, src exec.Memory) error {
	if 0 < len(dst) && len(dst) <= q.device.config.DirectDownloadBytes {
		return q.device.Do(func() error { return q.stream.CopyToHost(dst, uint64(src.Addr)) })
	}
	return q.transfer(dst, uint64(src.Addr), (*carrier).download)
}

func (c *carrier) upload(s Stream, src []byte, dst uint64) error {
	for offset := 0; offset < len(src); offset, c.next = offset+pieceBytes, (c.next+1)%piecesPerCarrier {
		if err := c.moved[c.next].Synchronize(); err != nil {
			return err
		}
		piece := c.piece(c.next, len(src)-offset)
		copy(piece, src[offset:])
		if err := errors.Join(s.CopyToDevice(dst+uint64(offset), piece), s.Record(c.moved[c.next])); err != nil {
			return err
		}
	}
	return nil
}

// download need not wait before it reuses a piece, since any upload from that is earlier in the stream.
func (c *carrier) download(s Stream, dst []byte, src uint64) error {
	for done, asked := 0, 0; done*pieceBytes < len(dst); done++ {
		for ; asked < done+piecesPerCarrier && asked*pieceBytes < len(dst); asked++ {
			piece := c.piece(asked, len(dst)-asked*pieceBytes)
			if err := errors.Join(s.CopyToHost(piece, src+uint64(asked*pieceBytes)), s.Record(c.moved[asked%piecesPerCarrier])); err != nil {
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

// Copy implements exec.Queue.
func (q *queue) Copy(dst, src exec.Memory, bytes int) error {
	return q.device.Do(func() error { return q.stream.CopyOnDevice(uint64(dst.Addr), uint64(src.Addr), bytes) })
}
