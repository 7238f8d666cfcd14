package levelzero

import (
	"fmt"
	"unsafe"

	"github.com/weft/weft/graph"
)

var (
	zeImageCreate                          = functions.Func("zeImageCreate")
	zeImageDestroy                         = functions.Func("zeImageDestroy")
	zeCommandListAppendImageCopyFromMemory = functions.Func("zeCommandListAppendImageCopyFromMemory")
	zeCommandListAppendImageCopyToMemory   = functions.Func("zeCommandListAppendImageCopyToMemory")
)

const (
	imageKernelWrite = 1
	image2D          = 2

	channelUnsigned, channelSigned, channelFloat = 0, 1, 4
	// The first four swizzles are the channels in order.
	swizzleZero, swizzleOne = 4, 5
)

// layouts are by the bytes of a channel and the number of channels.
var layouts = map[[2]int]uint32{
	{1, 1}: 0, {2, 1}: 1, {4, 1}: 2, {1, 2}: 3, {1, 4}: 4, {2, 2}: 5, {2, 4}: 6, {4, 2}: 7, {4, 4}: 8,
}

// Image is a two-dimensional image.
type Image uintptr

// Pixels describe an Image, or its top left corner.
type Pixels struct {
	DType                   graph.DType
	Height, Width, Channels int
}

type imageDesc struct {
	header
	flags, kind         uint32
	layout, channel     uint32
	swizzles            [4]uint32
	width               uint64
	height, depth, _, _ uint32
}

type imageRegion struct {
	_                    [3]uint32
	width, height, depth uint32
}

// Check says why no image on d has such pixels.
func (p Pixels) Check(d *Device) error {
	_, known := layouts[[2]int{p.DType.Size(), p.Channels}]
	switch {
	case d.MaxImageSide == 0:
		return fmt.Errorf("%s has no images", d.Name)
	case !known || p.DType == graph.Bool || p.DType == graph.BF16:
		return fmt.Errorf("an image has 1, 2 or 4 channels of float16, float32 or integers of up to 32 bits, not %d of %v", p.Channels, p.DType)
	case min(p.Height, p.Width) < 1 || max(p.Height, p.Width) > d.MaxImageSide:
		return fmt.Errorf("an image's sides are from 1 to %d, not %d by %d", d.MaxImageSide, p.Height, p.Width)
	}
	return nil
}

// NewImage returns an image, of pixels that pass Check, that kernels can read and write.
func (c Context) NewImage(p Pixels) (image Image, err error) {
	desc := imageDesc{
		header: header{stype: typeImageDesc}, flags: imageKernelWrite, kind: image2D, layout: layouts[[2]int{p.DType.Size(), p.Channels}],
		channel: channelUnsigned, swizzles: [4]uint32{swizzleZero, swizzleZero, swizzleZero, swizzleOne}, width: uint64(p.Width), height: uint32(p.Height), depth: 1,
	}
	for i := range p.Channels {
		desc.swizzles[i] = uint32(i)
	}
	if p.DType.IsFloat() {
		desc.channel = channelFloat
	} else if p.DType.IsSigned() {
		desc.channel = channelSigned
	}
	err = call(zeImageCreate, c.Handle, c.Device.Handle, uintptr(unsafe.Pointer(&desc)), uintptr(unsafe.Pointer(&image)))
	return image, err
}

// Destroy releases an image that nothing in flight uses.
func (i Image) Destroy() error { return call(zeImageDestroy, uintptr(i)) }

func (p Pixels) region() *imageRegion {
	return &imageRegion{width: uint32(p.Width), height: uint32(p.Height), depth: 1}
}

// CopyToImage copies rows that have no gaps between them.
func (l List) CopyToImage(dst Image, src uint64, p Pixels) error {
	return call(zeCommandListAppendImageCopyFromMemory, uintptr(l), uintptr(dst), uintptr(src), uintptr(unsafe.Pointer(p.region())), 0, 0, 0)
}

// CopyFromImage is the reverse of CopyToImage.
func (l List) CopyFromImage(dst uint64, src Image, p Pixels) error {
	return call(zeCommandListAppendImageCopyToMemory, uintptr(l), uintptr(dst), uintptr(src), uintptr(unsafe.Pointer(p.region())), 0, 0, 0)
}
