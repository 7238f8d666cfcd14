package tensorio_test

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"gonum.org/v1/gonum/mat"

	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func scratchFile(name string) (path string, remove func()) {
	folder, err := os.MkdirTemp("", "example")
	check(err)
	return filepath.Join(folder, name), func() { check(os.RemoveAll(folder)) }
}

func ExampleCheckpoint() {
	path, remove := scratchFile("run.safetensors")
	defer remove()

	// Each round stands for a run of the program.
	for range 2 {
		w := tensor.NewVar(tensor.Zeros(2))
		checkpoint := tensorio.Checkpoint{Model: map[string]*tensor.Var{"w": w}}
		metadata, err := checkpoint.Load(path)
		if !errors.Is(err, fs.ErrNotExist) {
			check(err)
			fmt.Println("resuming after step", metadata["step"])
		}
		check(tensor.Do(func(tx *tensor.Tx) { tx.Set(w, tx.Get(w).AddScalar(1)) }))
		check(checkpoint.Save(path, map[string]string{"step": "1"}))
		fmt.Println(tensor.Read[float32](w.Snapshot()))
	}
	// Output:
	// [1 1] <nil>
	// resuming after step 1
	// [2 2] <nil>
}

func ExampleLoadWeights() {
	w := tensor.NewVar(tensor.Zeros(4))
	model := map[string]*tensor.Var{"bfloat16": w, "transposed": tensor.NewVar(tensor.Zeros(3, 2))}
	check(tensorio.LoadWeights("testdata/python/torch.safetensors", model))
	fmt.Println(tensor.Read[float32](w.Snapshot()))
	// Output: [1 -2.5 3.140625 +Inf] <nil>
}

func ExampleAssign() {
	model := map[string]*tensor.Var{"weight": tensor.NewVar(tensor.Zeros(2, 3)), "bias": tensor.NewVar(tensor.Zeros(2))}
	fmt.Println(tensorio.Assign(model, map[string]*tensor.Tensor{"weight": tensor.Ones(3, 2), "scale": tensor.Ones(2)}))
	// Output:
	// the tensors do not fit the Vars, so nothing was loaded
	// 	missing: bias
	// 	extra: scale
	// 	mismatched: weight (float32[3 2] for a Var of float32[2 3])
}

func ExampleWriteSafetensors() {
	path, remove := scratchFile("a.safetensors")
	defer remove()

	check(tensorio.WriteSafetensors(path, map[string]*tensor.Tensor{"ids": tensor.Arange(3)}, map[string]string{"split": "test"}))
	stored, metadata, err := tensorio.ReadSafetensors(path)
	check(err)
	fmt.Println(metadata)
	fmt.Println(tensor.Read[int](stored["ids"]))
	// Output:
	// map[split:test]
	// [0 1 2] <nil>
}

func ExampleWriteNPY() {
	path, remove := scratchFile("a.npy")
	defer remove()

	check(tensorio.WriteNPY(path, tensor.Eye(2)))
	x, err := tensorio.ReadNPY(path)
	check(err)
	fmt.Println(x.DType(), x.Shape())
	// Output: float32 [2 2]
}

func ExampleToMatrix() {
	x := tensorio.FromMatrix(mat.NewDense(2, 2, []float64{1, 2, 3, 4}))
	m, err := tensorio.ToMatrix(x.MatMul(x))
	check(err)
	fmt.Println(mat.Trace(m))
	// Output: 29
}

func ExampleToImage() {
	img, err := tensorio.ToImage(tensor.Linspace(tensor.Float32, 0, 1, 6).Reshape(2, 3))
	check(err)
	fmt.Println(img.Bounds(), img.At(2, 1))
	fmt.Println(tensorio.FromImage(img, 3).Shape())
	// Output:
	// (0,0)-(3,2) {255}
	// [2 3 3]
}
