package main

import (
	"bytes"
	"image/png"
	"os"

	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

const pixels, extent = 400, 1.1 * radius

// plot draws the class that the model gives each point of the plane, and the examples over that.
func plot(path string, model *MLP, examples Batch) error {
	axis := tensor.Linspace(tensor.Float32, -extent, extent, pixels)
	grid := tensor.Stack(-1, tensor.Meshgrid("xy", axis, axis)...)
	regions, err := predict(model, grid.Reshape(-1, 2))
	if err != nil {
		return err
	}
	dark := tensor.From([]float32{0, 0.45, 0.7, 0.84, 0.37, 0, 0, 0.62, 0.45}, arms, 3)
	light := dark.MulScalar(0.25).AddScalar(0.75)
	spots := examples.X.AddScalar(extent).MulScalar((pixels-1)/(2*extent)).Round().ClipScalar(0, pixels-1).Cast(tensor.Int64)
	places := spots.Index(1, 1).MulScalar(pixels).Add(spots.Index(1, 0))
	colors := light.Take(0, regions).Put(0, places, dark.Take(0, examples.Labels))

	picture, err := tensorio.ToImage(colors.Reshape(pixels, pixels, 3).Flip(0))
	if err != nil {
		return err
	}
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, picture); err != nil {
		return err
	}
	return os.WriteFile(path, encoded.Bytes(), 0o644)
}
