// Package locate finds and loads NVIDIA's libraries.
//
// The driver comes from the loader's path. NVRTC and cuBLASLt, of CUDA 13 or else 12, come from the
// first of: the loader's path; CUDA_HOME and CUDA_PATH; /usr/local/cuda*; the conda environment;
// NVIDIA's pip wheels in the virtual environment, the conda environment, the user's site folder or
// the installation of the Python on PATH. Python is never run. The Windows names are untried.
package locate
