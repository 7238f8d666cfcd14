package tensorio

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"math"

	"github.com/weft/weft/tensor"
)

// FromImage copies an image into a Uint8 tensor of shape [height, width, channels].
// channels is 1 for luminance, 3 for RGB or 4 for RGBA. Colours are not
// premultiplied by alpha, and 16-bit samples keep their high byte.
func FromImage(img image.Image, channels int) *tensor.Tensor {
	switch {
	case isNil(img):
		return tensor.Fail("FromImage", errors.New("the image is nil"))
	case !isChannelCount(channels):
		return tensor.Fail("FromImage", fmt.Errorf("an image has 1, 3 or 4 channels, not %d", channels))
	}
	bounds := img.Bounds()
	if err := (array{dtype: tensor.Uint8, shape: []int{bounds.Dy(), bounds.Dx(), 4}}).fits(); err != nil {
		return tensor.Fail("FromImage", err)
	}
	pixels := pixelsOf(img)
	count := len(pixels) / 4
	for i := range count {
		if p := pixels[4*i:]; channels == 1 {
			pixels[i] = color.GrayModel.Convert(color.RGBA{p[0], p[1], p[2], 255}).(color.Gray).Y
		} else {
			copy(pixels[channels*i:], p[:channels])
		}
	}
	return tensor.From(pixels[:channels*count], bounds.Dy(), bounds.Dx(), channels)
}

func isChannelCount(n int) bool { return n == 1 || n == 3 || n == 4 }

// pixelsOf returns four bytes for each pixel, not premultiplied.
func pixelsOf(img image.Image) []byte {
	bounds := img.Bounds()
	if o, ok := img.(interface{ Opaque() bool }); ok && o.Opaque() {
		// Package draw is fast, but it premultiplies, which loses nothing only here.
		opaque := image.NewRGBA(bounds)
		draw.Draw(opaque, bounds, img, bounds.Min, draw.Src)
		return opaque.Pix
	}
	translucent := image.NewNRGBA(bounds)
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			c := img.At(x, y)
			if wide, ok := c.(color.NRGBA64); ok {
				c = color.NRGBA{uint8(wide.R >> 8), uint8(wide.G >> 8), uint8(wide.B >> 8), uint8(wide.A >> 8)}
			}
			translucent.Set(x, y, c)
		}
	}
	return translucent.Pix
}

// ToImage computes a tensor of shape [height, width] or [height, width, channels],
// with channels as for FromImage, and returns an *image.Gray or an *image.NRGBA.
// Integers must be from 0 to 255. Floats and bools go from 0 to 1: beyond that
// they are clamped, and NaN is 0.
func ToImage(t *tensor.Tensor) (image.Image, error) {
	channels := 1
	if t.Rank() != 2 {
		channels = t.Dim(2)
	}
	if t.Rank() > 3 || !isChannelCount(channels) {
		return nil, tensor.Fail("ToImage", errors.New("the shape must be [height, width] or [height, width, channels], "+
			"with 1, 3 or 4 channels; move the channels last if they come first"), t).Err()
	}
	samples, err := samplesOf(t)
	if err != nil {
		return nil, err
	}
	bounds := image.Rect(0, 0, t.Dim(1), t.Dim(0))
	if channels == 1 {
		return &image.Gray{Pix: samples, Stride: bounds.Dx(), Rect: bounds}, nil
	}
	img := image.NewNRGBA(bounds)
	for i := range len(samples) / channels {
		img.Pix[4*i+3] = 255
		copy(img.Pix[4*i:], samples[channels*i:][:channels])
	}
	return img, nil
}

func samplesOf(t *tensor.Tensor) ([]byte, error) {
	if t.DType().IsInteger() {
		return tensor.Read[uint8](t)
	}
	values, err := tensor.Read[float64](t)
	samples := make([]byte, len(values))
	for i, v := range values {
		if v > 0 {
			samples[i] = uint8(math.Round(255 * min(v, 1)))
		}
	}
	return samples, err
}
