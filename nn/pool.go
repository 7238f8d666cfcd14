package nn

import (
	"errors"
	"fmt"
	"math"

	"github.com/weft/weft/tensor"
)

// The pooling layers apply the methods of [tensor.Tensor] that have their names.
type (
	// MaxPool1d takes the largest element of each window.
	MaxPool1d tensor.PoolConfig
	// MaxPool2d is MaxPool1d for images.
	MaxPool2d tensor.PoolConfig
	// AvgPool1d takes the mean of each window.
	AvgPool1d tensor.PoolConfig
	// AvgPool2d is AvgPool1d for images.
	AvgPool2d tensor.PoolConfig
	// AdaptiveMaxPool1d is MaxPool1d with windows that give an output of that Length.
	AdaptiveMaxPool1d struct{ Length int }
	// AdaptiveMaxPool2d is AdaptiveMaxPool1d for images.
	AdaptiveMaxPool2d struct{ Height, Width int }
	// AdaptiveAvgPool1d is AvgPool1d with windows that give an output of that Length.
	AdaptiveAvgPool1d struct{ Length int }
	// AdaptiveAvgPool2d is AdaptiveAvgPool1d for images.
	AdaptiveAvgPool2d struct{ Height, Width int }
)

// Forward pools x.
func (p MaxPool1d) Forward(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	return x.MaxPool1d(tensor.PoolConfig(p))
}

// Forward pools x.
func (p MaxPool2d) Forward(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	return x.MaxPool2d(tensor.PoolConfig(p))
}

// Forward pools x.
func (p AvgPool1d) Forward(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	return x.AvgPool1d(tensor.PoolConfig(p))
}

// Forward pools x.
func (p AvgPool2d) Forward(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	return x.AvgPool2d(tensor.PoolConfig(p))
}

// Forward pools x.
func (p AdaptiveMaxPool1d) Forward(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	return x.AdaptiveMaxPool1d(p.Length)
}

// Forward pools x.
func (p AdaptiveMaxPool2d) Forward(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	return x.AdaptiveMaxPool2d(p.Height, p.Width)
}

// Forward pools x.
func (p AdaptiveAvgPool1d) Forward(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	return x.AdaptiveAvgPool1d(p.Length)
}

// Forward pools x.
func (p AdaptiveAvgPool2d) Forward(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	return x.AdaptiveAvgPool2d(p.Height, p.Width)
}

// Upsample resizes the axes after [batch, channels], to Size or by the factor Scale.
type Upsample struct {
	Size  []int // one length for each of those axes
	Scale int
	// Linear interpolates instead of taking the nearest element. AlignCorners needs it.
	Linear, AlignCorners bool
}

// Forward resizes x.
func (u Upsample) Forward(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	if (len(u.Size) == 0) == (u.Scale == 0) || u.Scale < 0 {
		return tensor.Fail("Upsample", fmt.Errorf("it needs either a Size or a positive Scale, not %v and %d", u.Size, u.Scale), x)
	}
	size := u.Size
	if u.Scale > 0 {
		size = nil
		for axis := 2; axis < x.Rank(); axis++ {
			if x.Dim(axis) > math.MaxInt/u.Scale {
				return tensor.Fail("Upsample", fmt.Errorf("the scale %d is too large", u.Scale), x)
			}
			size = append(size, u.Scale*x.Dim(axis))
		}
	}
	switch {
	case u.Linear && u.AlignCorners:
		return x.UpsampleAligned(size...)
	case u.Linear:
		return x.UpsampleLinear(size...)
	case u.AlignCorners:
		return tensor.Fail("Upsample", errors.New("AlignCorners needs Linear"), x)
	}
	return x.UpsampleNearest(size...)
}

// Flatten merges every axis but the first.
type Flatten struct{}

// Forward returns x as [batch, the rest].
func (Flatten) Forward(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	if x.Rank() < 2 {
		return tensor.Fail("Flatten", errors.New("it needs a batch axis and at least one more"), x)
	}
	rest := 1
	for _, length := range x.Shape()[1:] {
		rest *= length
	}
	return x.Reshape(x.Dim(0), rest)
}
