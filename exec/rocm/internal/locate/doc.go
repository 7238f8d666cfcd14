// Package locate finds and loads AMD's libraries.
//
// The HIP runtime, of ROCm 7 or else 6, comes from the first of: the loader's path; ROCM_PATH;
// /opt/rocm and /opt/rocm-*; the conda environment. hipRTC and rocBLAS come from the same release,
// and from beside it if they are there. Only Linux's names are known.
package locate
