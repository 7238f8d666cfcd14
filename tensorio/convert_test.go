package tensorio_test

import (
	"image"
	"image/color"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

func TestMatrices(t *testing.T) {
	dense := mat.NewDense(3, 3, []float64{1, 2, 3, 4, 5, 6, 7, 8, 9})
	for _, m := range []mat.Matrix{dense, dense.Slice(1, 3, 0, 2), dense.Slice(0, 1, 0, 3).T(), dense.ColView(1), mat.NewDiagDense(2, []float64{1, 2})} {
		var want mat.Dense
		want.Mul(m.T(), m)
		x := tensorio.FromMatrix(m)
		got, err := tensorio.ToMatrix(x.T().MatMul(x).Cast(tensor.Float32))
		require.NoError(t, err)
		assert.True(t, mat.Equal(&want, got))
	}
	assert.Equal(t, []int{0, 0}, tensorio.FromMatrix(&mat.Dense{}).Shape())
	assert.ErrorContains(t, tensorio.FromMatrix((*mat.Dense)(nil)).Err(), "nil")
	assert.ErrorIs(t, tensorio.FromMatrix(mat.NewDiagDense(1<<20, nil)).Err(), tensor.ErrOutOfMemory)
	for want, x := range map[string]*tensor.Tensor{
		"two axes": tensor.Ones(3), "empty": tensor.Ones(0, 3), "nil": nil, "cannot hold": tensor.From([]int64{1<<53 + 1}, 1, 1),
	} {
		_, err := tensorio.ToMatrix(x)
		assert.ErrorContains(t, err, want)
	}
}

func TestFromImage(t *testing.T) {
	area := image.Rect(5, 7, 7, 8)
	translucent, wide, opaque := image.NewNRGBA(area), image.NewNRGBA64(area), image.NewRGBA(image.Rect(0, 0, 9, 9))
	translucent.Pix = []uint8{255, 0, 0, 1, 10, 20, 30, 0}
	wide.Pix = []uint8{255, 9, 0, 9, 0, 9, 1, 9, 10, 9, 20, 9, 30, 9, 0, 0}
	opaque.Set(5, 7, color.RGBA{255, 0, 0, 255})
	opaque.Set(6, 7, color.RGBA{10, 20, 30, 255})
	for _, img := range []image.Image{translucent, wide, opaque.SubImage(area)} {
		// 0.299 R + 0.587 G + 0.114 B
		assert.Equal(t, "uint8[1 2 1] 4c12", describe(t, tensorio.FromImage(img, 1)))
		assert.Equal(t, "uint8[1 2 3] ff00000a141e", describe(t, tensorio.FromImage(img, 3)))
	}
	assert.Equal(t, "uint8[1 2 4] ff0000010a141e00", describe(t, tensorio.FromImage(translucent, 4)))
	assert.ErrorContains(t, tensorio.FromImage(nil, 3).Err(), "nil")
	assert.ErrorContains(t, tensorio.FromImage(opaque, 2).Err(), "1, 3 or 4")
	assert.ErrorContains(t, tensorio.FromImage(image.White, 3).Err(), "limit")
}

func TestToImage(t *testing.T) {
	for _, channels := range []int{1, 3, 4} {
		x := tensor.NewRand(1).Integers(0, 256, 5, 7, channels).Cast(tensor.Uint8)
		img, err := tensorio.ToImage(x)
		require.NoError(t, err)
		assert.Equal(t, image.Rect(0, 0, 7, 5), img.Bounds())
		assert.Equal(t, describe(t, x), describe(t, tensorio.FromImage(img, channels)))
	}
	img, err := tensorio.ToImage(tensor.From([]float64{-1, 0.5, 1, 2, math.NaN()}, 1, 5))
	require.NoError(t, err)
	assert.Equal(t, []uint8{0, 128, 255, 255, 0}, img.(*image.Gray).Pix)
	img, err = tensorio.ToImage(tensor.From([]int{1, 2, 3}, 1, 1, 3))
	require.NoError(t, err)
	assert.Equal(t, color.NRGBA{1, 2, 3, 255}, img.At(0, 0))
	for want, x := range map[string]*tensor.Tensor{
		"channels last": tensor.Ones(3, 8, 8), "shape must be": tensor.Ones(3), "nil": nil, "256": tensor.From([]int{256}, 1, 1),
	} {
		_, err := tensorio.ToImage(x)
		assert.ErrorContains(t, err, want)
	}
}
