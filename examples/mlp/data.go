package main

import (
	"errors"
	"math"

	"github.com/weft/weft/examples/internal/mnist"
	"github.com/weft/weft/tensor"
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
	train, test, err := mnist.Load(o.data, 28*28)
	return task{"MNIST", Batch(train), Batch(test), 512, 10, 1e-3}, err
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
