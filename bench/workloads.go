package main

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weft/weft/tensor"
)

// workload is one of the standard workloads, or a row of peers/sweep.json. Its builder says what the fields mean.
type workload struct {
	Name, Kind           string
	Op, Optimizer, DType string
	Axis                 int
	Sizes                []int
	Kept                 []int // the places in Sizes that a seed leaves alone
}

var standard = []workload{
	{Name: "mlp-train", Kind: "train", Op: "relu", Optimizer: "adamw", Sizes: []int{128, 784, 512, 512, 10}},
	{Name: "mlp-infer", Kind: "serve", Op: "relu", Sizes: []int{1, 784, 512, 512, 10}},
	{Name: "heat", Kind: "heat", Sizes: []int{512, 512}},
	{Name: "nbody", Kind: "nbody", Sizes: []int{4096, 3}},
	{Name: "cnn-train", Kind: "cnn", Op: "relu", Optimizer: "adamw", Sizes: []int{128, 28, 32, 64, 128}},
	{Name: "chargpt-train", Kind: "transformer", Op: "gpt2", Optimizer: "adamw", DType: "bfloat16", Sizes: []int{4, 32, 16, 64, 4, 1, 512, 128}},
	{Name: "gpt2-decode", Kind: "decode", Op: "gpt2", DType: "bfloat16", Sizes: []int{12, 64, 1, 512, 12, 1, 3072, 50304}},
	{Name: "llama1b-decode", Kind: "decode", Op: "llama", DType: "bfloat16", Sizes: []int{16, 64, 1, 512, 8, 4, 8192, 128256}},
	{Name: "gpt2-train", Kind: "transformer", Op: "gpt2", Optimizer: "adamw", DType: "bfloat16", Sizes: []int{12, 64, 8, 1024, 12, 1, 3072, 50304}},
	{Name: "wide-train", Kind: "train", Op: "gelu", Optimizer: "adamw", DType: "bfloat16", Sizes: []int{8192, 4096, 4096, 4096, 4096, 4096}},
	{Name: "colnorm", Kind: "lanes", Op: "standardize", Axis: 0, Sizes: []int{65536, 1000}},
	{Name: "softmax", Kind: "lanes", Op: "softmax", Axis: 1, DType: "bfloat16", Sizes: []int{32768, 4096}},
	{Name: "transpose", Kind: "transpose", Sizes: []int{8192}},
	{Name: "chain", Kind: "chain", Sizes: []int{8192, 8192}},
}

var builders = map[string]func(w workload, via string) (*job, error){
	"train": training, "infer": inference, "serve": serving, "transformer": transformerTraining, "decode": decoding, "cnn": cnnTraining,
	"heat": heat, "nbody": nbody, "transpose": transpose, "chain": chain, "lanes": lanes,
	"embedding": embeddingGradient, "lstm": lstm, "upload": upload, "download": download, "clients": servingClients,
	"prompt": prompting, "attention": attention, "conv": convolution, "resnet": resnetBlock,
}

//go:embed peers/sweep.json
var sweepJSON []byte

func (w workload) dtype() tensor.DType {
	switch w.DType {
	case "bfloat16":
		return tensor.BF16
	case "float16":
		return tensor.F16
	}
	return tensor.Float32
}

// choose returns the workloads and groups with those names.
func choose(names []string, seed uint64) ([]workload, error) {
	var groups map[string][]workload
	if err := json.Unmarshal(sweepJSON, &groups); err != nil {
		return nil, err
	}
	for _, group := range groups {
		for i, w := range group {
			group[i] = w.redrawn(seed)
		}
	}
	groups["standard"], groups["concurrent"] = standard, concurrent
	known, menu := maps.Clone(groups), ""
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		menu += "\n  " + name + ":"
		for _, w := range groups[name] {
			known[w.Name], menu = []workload{w}, menu+" "+w.Name
		}
	}
	var chosen []workload
	for _, name := range names {
		if known[name] == nil {
			if strings.HasPrefix(name, "-") {
				return nil, fmt.Errorf("put %s before the workloads", name)
			}
			return nil, fmt.Errorf("there is no workload %q; the groups and their workloads are%s", name, menu)
		}
		chosen = append(chosen, known[name]...)
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("name some workloads, or groups of them:%s", menu)
	}
	return chosen, nil
}

// redrawn scales each size above 4 by 0.8 to 1.25, as peers/sweep.py does. A multiple of 8 stays one.
func (w workload) redrawn(seed uint64) workload {
	w.Sizes = slices.Clone(w.Sizes)
	for i, size := range w.Sizes {
		if seed == 0 || size <= 4 || slices.Contains(w.Kept, i) {
			continue
		}
		percent, unit := 80+int(sha256.Sum256(fmt.Appendf(nil, "%d/%s/%d", seed, w.Name, i))[0])%46, 1
		if size%8 == 0 {
			unit = 8
		}
		w.Sizes[i] = (size*percent + 100*unit - 1) / (100 * unit) * unit
	}
	return w
}
