package nn_test

import (
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
)

// Learn exclusive or.
func Example() {
	tensor.Seed(1)
	model := nn.Sequential{nn.NewLinear(2, 8), nn.Activation(nn.Tanh), nn.NewLinear(8, 2)}
	opt := optim.NewAdamW(nn.Parameters(model), 0.05)

	type Batch struct{ X, Labels *tensor.Tensor }
	data := Batch{tensor.From([]float32{0, 0, 0, 1, 1, 0, 1, 1}, 4, 2), tensor.From([]int{0, 1, 1, 0})}
	step := tensor.Compile(func(tx *tensor.Tx, b Batch) *tensor.Tensor {
		loss := nn.CrossEntropy(model.Forward(tx, b.X), b.Labels)
		opt.Minimize(tx, loss)
		return loss
	})
	for range 100 {
		if _, err := step.Run(data); err != nil {
			log.Fatal(err)
		}
	}

	logits, err := tensor.Run(model.Forward, data.X)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Read[int](logits.ArgMax(-1)))
	// Output: [0 1 1 0] <nil>
}

func ExampleState() {
	model := struct {
		Tokens *nn.Embedding `nn:"wte"`
		Blocks []*nn.LayerNorm
		LMHead *nn.Linear
	}{Tokens: nn.NewEmbedding(100, 8), Blocks: []*nn.LayerNorm{nn.NewLayerNorm(8)}}
	model.LMHead = &nn.Linear{Weight: model.Tokens.Weight} // tied

	fmt.Println(slices.Sorted(maps.Keys(nn.State(model))))
	fmt.Println(len(nn.Parameters(model)), "parameters")
	// Output:
	// [blocks.0.bias blocks.0.weight lm_head.weight wte.weight]
	// 3 parameters
}

func ExampleCrossEntropy() {
	logits, labels := tensor.Zeros(3, 2), tensor.From([]int{0, -100, 1})
	losses, err := tensor.Read[float32](nn.CrossEntropy(logits, labels, nn.Unreduced()))
	fmt.Printf("%.3f %v\n", losses, err)
	// Output: [0.693 0.000 0.693] <nil>
}

func ExampleLoader() {
	loader := nn.NewLoader(tensor.Normal(10, 3), 4, 0)
	for step, batch := range loader.Steps(1, 4) { // resumed after one step
		fmt.Println(step, batch.Shape())
	}
	// Output:
	// 1 [4 3]
	// 2 [2 3]
	// 3 [4 3]
}

func ExampleLSTM() {
	lstm := nn.NewLSTM(3, 5, nn.RecurrentConfig{Layers: 2, Bidirectional: true, BatchFirst: true})
	y, err := tensor.Run(lstm.Forward, tensor.Normal(2, 7, 3))
	fmt.Println(y.Shape(), err)
	// Output: [2 7 10] <nil>
}
