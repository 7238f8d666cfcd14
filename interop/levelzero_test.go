package interop_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/interop"
	"github.com/weft/weft/tensor"
)

func intelStream(t *testing.T) *interop.Stream {
	d, err := tensor.DefaultDevice()
	require.NoError(t, err)
	s, err := interop.NewStream(d)
	if err == nil {
		t.Cleanup(func() { assert.NoError(t, s.Close()) })
	}
	if kind, _, _ := strings.Cut(d.String(), ":"); kind != "ze" {
		if err == nil {
			_, err = s.NewImage(tensor.Uint8, 1, 1, 1)
		}
		require.ErrorIs(t, err, errors.ErrUnsupported)
		t.Skipf("it needs an Intel GPU, and the default device is %v", d)
	}
	require.NoError(t, err)
	return s
}

func TestATensorGoesThroughAnImage(t *testing.T) {
	s := intelStream(t)
	for _, d := range []tensor.DType{tensor.Uint8, tensor.Int16, tensor.F16, tensor.Float32} {
		for _, channels := range []int{1, 2, 4} {
			values := make([]int, 5*6*channels)
			for i := range values {
				values[i] = i
			}
			x := tensor.From(values, 5, 6, channels).To(oracleDevice(t)).Cast(d)
			want, err := x.Bytes()
			require.NoError(t, err)
			wantCorner, err := x.Slice(0, 0, 2).Slice(1, 0, 3).Bytes()
			require.NoError(t, err)

			image, err := s.NewImage(d, 5, 6, channels)
			require.NoError(t, err)
			corner, err := s.ImageOf(image.Handle(), d, 2, 3, channels)
			require.NoError(t, err)
			require.NoError(t, image.Write(x.To(s.Device())))
			whole, part := image.Read(), corner.Read()
			require.NoError(t, errors.Join(corner.Close(), image.Close()))
			got, err := whole.Bytes()
			require.NoError(t, err)
			assert.Equal(t, want, got)
			got, err = part.Bytes()
			require.NoError(t, err)
			assert.Equal(t, wantCorner, got)
		}
	}
}

func oracleDevice(t *testing.T) *tensor.Device {
	d, err := tensor.OpenDevice("oracle")
	require.NoError(t, err)
	return d
}

func TestMistakesWithImagesAreErrors(t *testing.T) {
	s := intelStream(t)
	context, device, err := s.LevelZero()
	require.NoError(t, err)
	assert.NotContains(t, []uintptr{context, device}, uintptr(0))
	_, err = s.NewImage(tensor.Uint8, 2, 2, 3)
	assert.ErrorContains(t, err, "1, 2 or 4 channels")
	_, err = s.NewImage(tensor.Float64, 2, 2, 1)
	assert.ErrorContains(t, err, "not 1 of float64")
	_, err = s.NewImage(tensor.Uint8, 0, 1<<30, 1)
	assert.ErrorContains(t, err, "sides are from 1 to")
	_, err = s.ImageOf(0, tensor.Uint8, 1, 1, 1)
	assert.ErrorContains(t, err, "the handle is 0")

	image, err := s.NewImage(tensor.Float32, 2, 3, 1)
	require.NoError(t, err)
	assert.ErrorContains(t, image.Write(tensor.Ones(3, 2, 1)), "but the image is float32 [2 3 1]")
	assert.Error(t, image.Write(nil))
	require.NoError(t, image.Close())
	for _, unusable := range []*interop.Image{image, nil, {}} {
		assert.Error(t, unusable.Write(tensor.Ones(2, 3, 1)))
		assert.Error(t, unusable.Read().Err())
		assert.Zero(t, unusable.Handle())
		assert.NoError(t, unusable.Close())
	}
}
