package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"

	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

// task is a data set and the settings that suit it.
type task struct {
	name            string
	train, test     Batch
	hidden, classes int
	learningRate    float64
}

func loadTask(o options) (task, error) {
	switch {
	case o.data == "":
		return task{"spirals", spirals(12288), spirals(3000), 64, arms, 5e-3}, nil
	case o.png != "":
		return task{}, errors.New("-png draws only the spirals, so it cannot go with -data")
	}
	train, test, err := mnist(o.data)
	return task{"MNIST", train, test, 512, 10, 1e-3}, err
}

// The spirals reach from the origin to this radius.
const arms, turns, radius, noise = 3, 1.25, 3.0, 0.1

// spirals draws n fresh points, each on one of the arms.
func spirals(n int) Batch {
	labels := tensor.Arange(n).RemainderScalar(arms)
	along := tensor.Uniform(n).Sqrt() // so that the points are evenly spread
	angle := along.MulScalar(turns).Add(labels.DivScalar(arms)).MulScalar(2 * math.Pi)
	points := tensor.Stack(1, angle.Cos(), angle.Sin()).Mul(along.MulScalar(radius).ExpandDims(1))
	return Batch{points.Add(tensor.Normal(n, 2).MulScalar(noise)), labels}
}

// mnist holds out the last fifth of the test set if there is no training set.
func mnist(folder string) (train, test Batch, err error) {
	if test, err = digits(folder, "t10k"); err != nil {
		return train, test, err
	}
	if train, err = digits(folder, "train"); !errors.Is(err, errNoImages) {
		return train, test, err
	}
	split := test.X.Dim(0) * 4 / 5
	rows := func(from, to int) Batch { return Batch{test.X.Slice(0, from, to), test.Labels.Slice(0, from, to)} }
	return rows(0, split), rows(split, tensor.End), nil
}

var errNoImages = errors.New("-data needs a folder with MNIST's files")

func digits(folder, set string) (Batch, error) {
	images, err := readIDX(filepath.Join(folder, set+"-images-idx3-ubyte"))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %w", errNoImages, err)
	}
	if err != nil {
		return Batch{}, err
	}
	labels, err := readIDX(filepath.Join(folder, set+"-labels-idx1-ubyte"))
	if err != nil {
		return Batch{}, err
	}
	if n := labels.Size(); n < 2 || labels.Rank() != 1 || images.Dim(0) != n || images.Size() != n*28*28 {
		return Batch{}, fmt.Errorf("the %s files in %s have shapes %v and %v, not [n 28 28] and [n] with n above 1", set, folder, images.Shape(), labels.Shape())
	}
	return Batch{images.Reshape(-1, 28*28).Cast(tensor.Float32).DivScalar(255), labels.Cast(tensor.Int64)}, nil
}

func readIDX(path string) (*tensor.Tensor, error) {
	t, err := tensorio.ReadIDX(path)
	if errors.Is(err, fs.ErrNotExist) {
		return tensorio.ReadIDX(path + ".gz")
	}
	return t, err
}
