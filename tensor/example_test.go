package tensor_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/weft/weft/tensor"
)

func Example() {
	a := tensor.From([]float32{1, 2, 3, 4}, 2, 2)
	y := a.MatMul(a.T()).AddScalar(1).Sum(-1) // builds a graph; nothing has run
	fmt.Println(tensor.Read[float32](y))
	// Output: [18 38] <nil>
}

func ExampleTensor_Err() {
	y := tensor.Ones(2, 3).Add(tensor.Ones(4)).Exp().Sum()
	fmt.Println(errors.Unwrap(y.Err())) // the whole error also has the line, the op and its operands
	// Output: shapes [2 3] and [4] do not broadcast
}

func ExampleScalar() {
	x := tensor.Ones(2).Cast(tensor.BF16)
	y := tensor.Scalar(3.0).Sub(x)
	fmt.Println(y, y.DType())
	// Output: [2. 2.] bfloat16
}

func ExampleGrad() {
	x := tensor.From([]float32{1, 2, 3})
	slope := tensor.Grad(x.PowScalar(3).Sum(), x)[0]
	curvature := tensor.Grad(slope.Sum(), x)[0]
	fmt.Println(slope, curvature)
	// Output: [ 3. 12. 27.] [ 6. 12. 18.]
}

func ExampleTensor_WithGrad() {
	// Round going forwards, and pass the gradient straight through going back.
	x := tensor.From([]float32{0.4, 1.6})
	y := x.Round().WithGrad(func(g, _ *tensor.Tensor, _ []*tensor.Tensor) []*tensor.Tensor {
		return []*tensor.Tensor{g}
	}, x)
	fmt.Println(tensor.Grad(y.Square().Sum(), x)[0])
	// Output: [0. 4.]
}

func ExampleVar() {
	counter := tensor.NewVar(tensor.Zeros(2))
	before := counter.Snapshot()
	err := tensor.Do(func(tx *tensor.Tx) { tx.Set(counter, tx.Get(counter).AddScalar(1)) })
	fmt.Println(before, counter.Snapshot(), err)
	// Output: [0. 0.] [1. 1.] <nil>
}

func ExampleRun() {
	// Run calls the step on real values, so it can branch on them.
	halveIfLarge := func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		peak, err := tensor.Item[float32](x.Max())
		tx.Fail(err)
		if peak > 10 {
			return x.DivScalar(2)
		}
		return x
	}
	fmt.Println(tensor.Run(halveIfLarge, tensor.From([]float32{4, 30})))
	// Output: [ 2. 15.] <nil>
}

func ExampleCompile() {
	type Batch struct{ X, Y *tensor.Tensor }
	weight := tensor.NewVar(tensor.Zeros())
	step := tensor.Compile(func(tx *tensor.Tx, b Batch) *tensor.Tensor {
		w := tx.Get(weight)
		loss := b.X.Mul(w).Sub(b.Y).Square().Mean()
		tx.Set(weight, w.Sub(tensor.Grad(loss, w)[0].MulScalar(0.1)))
		return loss
	})
	batch := Batch{tensor.From([]float32{1, 2, 3}), tensor.From([]float32{2, 4, 6})}
	for range 20 {
		if _, err := step.Run(batch); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%.3f\n", weight.Snapshot())
	// Output: 2.000
}

func ExampleWhere() {
	x := tensor.From([]float32{-2, 0, 3})
	fmt.Println(tensor.Where(x.GreaterScalar(0), x, x.MulScalar(0.25)))
	// Output: [-0.5  0.   3. ]
}

func ExampleTensor_SumKeep() {
	x := tensor.From([]float32{1, 3, 2, 2}, 2, 2)
	fmt.Println(x.Div(x.SumKeep(-1)))
	// Output:
	// [[0.25 0.75]
	//  [0.5  0.5 ]]
}

func ExampleTensor_Softmax() {
	fmt.Printf("%.3f\n", tensor.From([]float32{1000, 1001, 1002}).Softmax(-1))
	// Output: [0.090 0.245 0.665]
}

func ExampleTensor_SliceStep() {
	x := tensor.Arange(6)
	fmt.Println(x.Slice(0, -2, tensor.End), x.SliceStep(0, 1, tensor.End, 2), x.SliceStep(0, 4, -tensor.End, -2))
	// Output: [4 5] [1 3 5] [4 2 0]
}

func ExampleTensor_Take() {
	table := tensor.Arange(6).Reshape(3, 2)
	fmt.Println(table.Take(0, tensor.From([]int{-1, 0})))
	// Output:
	// [[4 5]
	//  [0 1]]
}

func ExampleTensor_ScatterAdd() {
	bins, at := tensor.Zeros(4), tensor.From([]int{3, 1, 3})
	fmt.Println(bins.ScatterAdd(0, at, tensor.Scalar(1)), bins.Scatter(0, at, tensor.From([]float32{7, 8, 9})))
	// Output: [0. 1. 0. 2.] [0. 8. 0. 9.]
}

func ExampleTensor_UpdateAt() {
	cache, position := tensor.Zeros(5), tensor.Scalar(2)
	fmt.Println(cache.UpdateAt(0, position, tensor.From([]float32{7, 8})))
	// Output: [0. 0. 7. 8. 0.]
}

func ExampleTensor_TopK() {
	fmt.Println(tensor.From([]float32{3, 9, -1, 9, 4}).TopK(0, 3))
	// Output: [9. 9. 4.] [1 3 4]
}

func ExampleTensor_Select() {
	x := tensor.From([]float32{3, -1, 4})
	positive := x.Select(x.GreaterScalar(0))
	fmt.Println(tensor.Grad(positive.Square().Sum(), x)[0], positive)
	// Output: [6. 0. 8.] [3. 4.]
}

func ExampleTensor_UniqueAll() {
	fmt.Println(tensor.From([]int{5, 2, 5, 9}).UniqueAll())
	// Output: [2 5 9] [1 0 3] [1 0 1 2] [1 2 1]
}

func ExampleEinsum() {
	a, v := tensor.From([]float32{1, 2, 3, 4}, 2, 2), tensor.From([]float32{1, 10})
	fmt.Println(tensor.Einsum("ii", a), tensor.Einsum("ij,j->i", a, v), tensor.Einsum("i,ij,j", v, a, v))
	// Output: 5.0 [21. 43.] 451.0
}

func ExampleRand() {
	first, second := tensor.NewRand(42).Normal(1000), tensor.NewRand(42).Normal(1000)
	fmt.Println(first.Equal(second).All(), first.Std(1).Round())
	// Output: True 1.0
}

func ExampleKernel() {
	x := tensor.From([]float32{1, 2, 3})
	cube := tensor.Kernel{
		Name: "cube",
		Source: fmt.Sprintf(`extern "C" __global__ void cube(const float* x, float* y) {
			int i = blockIdx.x * blockDim.x + threadIdx.x;
			if (i < %d) y[i] = x[i] * x[i] * x[i];
		}`, x.Size()),
		Grid:       [3]int{(x.Size() + 255) / 256},
		Block:      [3]int{256},
		Like:       x,
		Equivalent: func(in []*tensor.Tensor) *tensor.Tensor { return in[0].PowScalar(3) },
	}
	fmt.Println(cube.Apply(x))
	// Output: [ 1.  8. 27.]
}
