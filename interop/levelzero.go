package interop

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/ze"
	"github.com/weft/weft/tensor"
)

// LevelZero returns the ze_context_handle_t and the ze_device_handle_t of a stream on an Intel GPU.
// Other code must make in that context whatever it shares with Weft: memory, command lists and images.
func (s *Stream) LevelZero() (context, device uintptr, err error) {
	err = s.resource().use(func(stream card.Stream) error {
		context, device, err = ze.Handles(stream)
		return err
	})
	return context, device, named("LevelZero", err)
}

// Image is a two-dimensional Level Zero image. Its copies are work on the stream that it came from.
type Image struct {
	r      *resource[*ze.Image]
	stream *Stream
	dtype  tensor.DType
	shape  []int
}

// NewImage makes an image on an Intel GPU, for tensors of shape [height, width, channels].
// It has 1, 2 or 4 channels, of F16, Float32, or integers of up to 32 bits.
func (s *Stream) NewImage(d tensor.DType, height, width, channels int) (*Image, error) {
	return s.image("NewImage", 0, d, height, width, channels)
}

// ImageOf returns the ze_image_handle_t that other code made, and which stays that code's to destroy.
// Level Zero cannot describe an image, so the caller must see that it has such pixels, and at least that many.
func (s *Stream) ImageOf(handle uintptr, d tensor.DType, height, width, channels int) (*Image, error) {
	if handle == 0 {
		return nil, named("ImageOf", errors.New("the handle is 0"))
	}
	return s.image("ImageOf", handle, d, height, width, channels)
}

func (s *Stream) image(op string, handle uintptr, d tensor.DType, height, width, channels int) (image *Image, err error) {
	err = s.resource().call(func(stream card.Stream) error {
		opened, err := ze.OpenImage(stream, handle, d, height, width, channels)
		if err == nil {
			image = &Image{&resource[*ze.Image]{gpu: s.r.gpu, kind: "image", value: opened}, s, d, []int{height, width, channels}}
		}
		return err
	})
	return image, named(op, err)
}

func (i *Image) resource() *resource[*ze.Image] {
	if i == nil {
		return nil
	}
	return i.r
}

// Handle returns the ze_image_handle_t. It is 0 once i is closed.
func (i *Image) Handle() uintptr { return handle(i.resource()) }

// Write queues a copy of t, which has the image's type and shape, to the image.
func (i *Image) Write(t *tensor.Tensor) error {
	return named("Write", i.resource().use(func(image *ze.Image) error {
		if t.Err() == nil && (t.DType() != i.dtype || !slices.Equal(t.Shape(), i.shape)) {
			return fmt.Errorf("the tensor is %v %v, but the image is %v %v", t.DType(), t.Shape(), i.dtype, i.shape)
		}
		loan, err := i.stream.Borrow(t)
		if err != nil {
			return err
		}
		return errors.Join(i.stream.r.call(func(card.Stream) error { return image.Write(loan.Pointer()) }), loan.Return())
	}))
}

// Read returns a tensor of what the image holds after the work queued on its stream so far.
func (i *Image) Read() (t *tensor.Tensor) {
	err := i.resource().use(func(image *ze.Image) error {
		t = i.stream.NewTensor(i.dtype, i.shape, image.Read)
		return nil
	})
	if err != nil {
		return tensor.Fail("Read", err)
	}
	return t
}

// Close waits for the image's stream and then, unless it came from [Stream.ImageOf], destroys it.
func (i *Image) Close() error {
	return i.resource().close(func(image *ze.Image) error {
		if err := i.stream.r.use(card.Stream.Synchronize); err != nil && !i.stream.drained.Load() {
			return err
		}
		return image.Destroy()
	})
}
