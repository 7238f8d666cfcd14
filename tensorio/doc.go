// Package tensorio moves tensors to and from files and other Go types:
// checkpoints, safetensors, GGUF, NumPy's npy and npz, IDX, gonum's matrices and images.
//
// A reader tells a file's format by its content, checks every size that the file
// claims before it allocates, and never runs a pickle. A writer replaces a file
// in one step, so a crash leaves the old one whole. Errors name the file.
package tensorio
