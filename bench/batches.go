package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weft/weft/tensor"
)

// printBatches runs one compiled perceptron at every batch size up to most, in random order, from host memory to host
// memory. It prints what new sizes cost, and then compares some sizes with a function that has seen no other.
func printBatches(out io.Writer, w workload, most int, seed uint64) error {
	if w.Kind != "serve" {
		return fmt.Errorf("-batches needs a workload like mlp-infer, not %s", w.Name)
	}
	model, width := newMLP(w), w.Sizes[1]
	rows, err := tensor.Read[float32](tensor.Normal(most, width))
	if err != nil {
		return err
	}
	serve := func(f *tensor.Func[*tensor.Tensor, *tensor.Tensor], size int) (y []float32, took time.Duration) {
		start := time.Now()
		result, failure := f.Run(tensor.From(rows[:size*width], size, width))
		if failure == nil {
			y, failure = tensor.Read[float32](result)
		}
		if failure != nil {
			err = failure
		}
		return y, time.Since(start)
	}
	shared, order := tensor.Compile(model.Forward), rand.New(rand.NewPCG(seed, 0)).Perm(most)
	var firsts []time.Duration
	var slow []string
	for i, size := range order {
		_, took := serve(shared, size+1)
		_, second := serve(shared, size+1)
		_, third := serve(shared, size+1)
		took -= min(second, third)
		if firsts = append(firsts, took); took >= 5*time.Millisecond {
			slow = append(slow, fmt.Sprintf("#%d (size %d) %v;", i+1, size+1, took.Round(time.Millisecond)))
		}
	}
	slices.Sort(firsts)
	report := fmt.Sprintf("a new size adds %v at the median, and 5 ms or more in %d calls: %v\n", firsts[most/2], len(slow), slow[:min(len(slow), 20)])

	// A size just past one that has a plan is the worst case.
	sizes := []int{1, 2, 3}
	for power := 4; power < most; power *= 2 {
		sizes = append(sizes, power+1, power*3/2+1)
	}
	for _, size := range order[max(0, most-4):] {
		sizes = append(sizes, size+1)
	}
	for _, size := range slices.DeleteFunc(sizes, func(size int) bool { return size > most }) {
		const repeats = 201
		alone := tensor.Compile(model.Forward)
		var times [2][repeats]time.Duration
		var y []float32
		for i := range repeats {
			_, times[0][i] = serve(alone, size)
			y, times[1][i] = serve(shared, size)
		}
		if err == nil {
			err = checkForward(w, model, tensor.From(rows[:size*width], size, width), tensor.From(y, size, -1))
		}
		slices.Sort(times[0][:])
		slices.Sort(times[1][:])
		own, among := times[0][repeats/2], times[1][repeats/2]
		report += fmt.Sprintf("size %4d %10v among others, %10v alone: %.2f\n", size, among, own, float64(among)/float64(own))
	}
	if err == nil {
		_, err = io.WriteString(out, report)
	}
	return err
}
