package ze

import (
	"errors"
	"fmt"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/ze/internal/levelzero"
	"github.com/weft/weft/graph"
)

var errNotLevelZero = fmt.Errorf("%w: the device is not an Intel GPU", errors.ErrUnsupported)

// Handles returns the ze_context_handle_t and the ze_device_handle_t that a stream is in.
func Handles(of card.Stream) (context, device uintptr, err error) {
	s, ok := of.(*stream)
	if !ok {
		return 0, 0, errNotLevelZero
	}
	return s.driver.Handle, s.driver.Device.Handle, nil
}

// Image is a two-dimensional Level Zero image, which one stream copies to and from.
type Image struct {
	stream  *stream
	handle  levelzero.Image
	pixels  levelzero.Pixels
	foreign bool
}

// OpenImage wraps a ze_image_handle_t or, given 0, makes one.
func OpenImage(on card.Stream, handle uintptr, d graph.DType, height, width, channels int) (_ *Image, err error) {
	s, ok := on.(*stream)
	if !ok {
		return nil, errNotLevelZero
	}
	i := &Image{s, levelzero.Image(handle), levelzero.Pixels{DType: d, Height: height, Width: width, Channels: channels}, handle != 0}
	if err = i.pixels.Check(s.driver.Device); err == nil && !i.foreign {
		i.handle, err = s.driver.NewImage(i.pixels)
	}
	return i, err
}

// Handle returns the ze_image_handle_t.
func (i *Image) Handle() uintptr { return uintptr(i.handle) }

// Write queues a copy from device memory.
func (i *Image) Write(from uintptr) error {
	return i.stream.do(func() error { return i.stream.list.CopyToImage(i.handle, uint64(from), i.pixels) })
}

// Read queues a copy to device memory.
func (i *Image) Read(to uintptr) error {
	return i.stream.do(func() error { return i.stream.list.CopyFromImage(uint64(to), i.handle, i.pixels) })
}

// Destroy releases an image that OpenImage made. Its copies must have ended.
func (i *Image) Destroy() error {
	if i.foreign {
		return nil
	}
	return i.handle.Destroy()
}
