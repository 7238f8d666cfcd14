// Bench times Weft on the workloads that the scripts in peers/ define for PyTorch and JAX.
//
//	go run ./bench -json mlp-train heat    # the lines that peers/run.py prints
//	go run ./bench -via run mlp-train      # through tensor.Run, not tensor.Compile
//	go run ./bench -first mlp-train        # exit once the first result is read
//	go run ./bench -json -seed 7 sweep     # the twin of peers/sweep.py --seed 7
//	go run ./bench -json models            # the twin of peers/sweep.py models
//	go run ./bench -ratio weft.jsonl torch.jsonl
//
// It runs on the device that WEFT_DEVICE names. Before a workload is timed, its
// result is checked against plain Go in float64 or, for a transformer or a layer, against
// textbook formulas in float32 array ops. With no arguments it lists the workloads.
package main
