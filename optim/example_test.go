package optim_test

import (
	"fmt"
	"log"

	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
)

// Find the square root of 2.
func Example() {
	x := tensor.NewVar(tensor.Ones())
	opt := optim.NewAdam([]*tensor.Var{x}, 0.1, optim.Scheduled(optim.Warmup(10, optim.Cosine(190, 0))))
	step := tensor.Compile(func(tx *tensor.Tx, square *tensor.Tensor) *tensor.Tensor {
		loss := tx.Get(x).Square().Sub(square).Square()
		opt.Minimize(tx, loss)
		return loss
	})
	for range 200 {
		if _, err := step.Run(tensor.Scalar(2.0)); err != nil {
			log.Fatal(err)
		}
	}
	root, err := tensor.Item[float32](x.Snapshot())
	fmt.Printf("%.3f %v\n", root, err)
	// Output: 1.414 <nil>
}

func ExampleClipNorm() {
	w := tensor.NewVar(tensor.From([]float32{30, 40}))
	parameters := []*tensor.Var{w}
	opt := optim.NewSGD(parameters, 1)
	err := tensor.Do(func(tx *tensor.Tx) {
		gradients, _ := optim.ClipNorm(optim.Gradients(tx, tx.Get(w).Square().Sum(), parameters), 5)
		opt.Step(tx, gradients)
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Read[float32](w.Snapshot()))
	// Output: [27 36] <nil>
}

func ExampleAccumulator() {
	w := tensor.NewVar(tensor.Zeros())
	parameters := []*tensor.Var{w}
	opt, sums := optim.NewSGD(parameters, 1), optim.NewAccumulator(parameters)

	type Part struct {
		X    *tensor.Tensor
		Last bool
	}
	step := tensor.Compile(func(tx *tensor.Tx, p Part) *tensor.Tensor {
		loss := tx.Get(w).Mul(p.X)
		sums.Add(tx, loss)
		if p.Last {
			opt.Step(tx, sums.Take(tx))
		}
		return loss
	})
	for i, x := range []float32{1, 2, 3, 6} {
		if _, err := step.Run(Part{tensor.Scalar(x), i == 3}); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(tensor.Item[float32](w.Snapshot()))
	// Output: -3 <nil>
}
