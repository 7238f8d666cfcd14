package locate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/internal/dynlib/abitest"
)

// isolate unsets every variable that the search reads, and returns a folder whose name is not a
// valid pattern.
func isolate(t *testing.T) string {
	for _, name := range []string{"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV", "PYTHONUSERBASE", "HOME", "APPDATA"} {
		t.Setenv(name, "")
	}
	return filepath.Join(t.TempDir(), "a [folder")
}

func TestLayouts(t *testing.T) {
	for _, c := range []struct{ goos, variable, folder string }{
		{"linux", "CUDA_HOME", "lib64"},
		{"linux", "CUDA_PATH", "targets/sbsa-linux/lib"},
		{"linux", "CONDA_PREFIX", "lib"},
		{"linux", "CONDA_PREFIX", "lib/python3.11/site-packages/nvidia/cublas/lib"},
		{"linux", "VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib"},
		{"linux", "VIRTUAL_ENV", "lib64/python3.9/site-packages/nvidia/cuda_nvrtc/lib"},
		{"linux", "HOME", ".local/lib/python3.12/site-packages/nvidia/cu13/lib"},
		{"windows", "CUDA_PATH", "bin"},
		{"windows", "CUDA_PATH", "bin/x64"},
		{"windows", "CONDA_PREFIX", "Library/bin"},
		{"windows", "VIRTUAL_ENV", "Lib/site-packages/nvidia/cu13/bin/x86_64"},
		{"windows", "APPDATA", "Python/Python312/site-packages/nvidia/cublas/bin"},
	} {
		root := isolate(t)
		folder := filepath.Join(root, c.folder)
		require.NoError(t, os.MkdirAll(folder, 0o700))
		assert.NotContains(t, folders(c.goos), folder)
		t.Setenv(c.variable, root)
		assert.Contains(t, folders(c.goos), folder)
	}
}

func TestPythonOnPath(t *testing.T) {
	root, err := filepath.EvalSymlinks(filepath.Dir(isolate(t)))
	require.NoError(t, err)
	wheels := []string{
		filepath.Join(root, "venv/lib/python3.12/site-packages/nvidia/cu13/lib"),
		filepath.Join(root, "usr/local/lib/python3.12/dist-packages/nvidia/cublas/lib"),
	}
	for _, folder := range append(wheels, filepath.Join(root, "usr/bin"), filepath.Join(root, "venv/bin")) {
		require.NoError(t, os.MkdirAll(folder, 0o700))
	}
	python := filepath.Join(root, "usr/bin/python3.12")
	require.NoError(t, os.WriteFile(python, nil, 0o700))
	if err := os.Symlink(python, filepath.Join(root, "venv/bin/python3")); err != nil {
		t.Skip(err)
	}
	t.Setenv("PATH", filepath.Join(root, "venv/bin"))
	assert.Subset(t, folders("linux"), wheels)
}

// fake is NVRTC under names that no installed library has, and that no other test has loaded.
func fake(t *testing.T) component {
	c := nvrtc
	stem := "lib" + filepath.Base(filepath.Dir(t.TempDir()))
	c.unix = fileNames{stem + ".so.%d", stem + "-builtins.so.%d.*"}
	return c
}

func TestLoadsTheNewestAllowedWithItsCompanion(t *testing.T) {
	root, c := isolate(t), fake(t)
	t.Setenv("CUDA_HOME", root)
	for _, major := range []int{12, 13} {
		companion := strings.Replace(fmt.Sprintf(c.unix.companion, major), "*", "4", 1)
		abitest.BuildLibrary(t, filepath.Join(root, "lib", companion), "")
		abitest.BuildLibrary(t, filepath.Join(root, "lib", fmt.Sprintf(c.unix.library, major)), fmt.Sprintf(
			"#include <dlfcn.h>\nint major(void) { return dlopen(%q, RTLD_LAZY) ? %d : 0; }", companion, major))
	}
	for _, test := range []struct{ newest, want int32 }{{12, 12}, {13, 13}, {14, 13}} {
		lib, err := c.load(int(test.newest))
		require.NoError(t, err)
		major, err := lib.Lookup("major")
		require.NoError(t, err)
		assert.Equal(t, test.want, int32(major.Call()))
	}
}

func TestPassesOverADamagedCopy(t *testing.T) {
	root, c := isolate(t), fake(t)
	t.Setenv("CUDA_HOME", root)
	older := filepath.Join(root, "lib", fmt.Sprintf(c.unix.library, 12))
	abitest.BuildLibrary(t, older+".hidden", "")
	require.NoError(t, os.WriteFile(filepath.Join(root, "lib", fmt.Sprintf(c.unix.library, 13)), []byte("text"), 0o600))
	_, err := c.load(13)
	assert.ErrorContains(t, err, "did not load ("+root)
	assert.NotErrorIs(t, err, card.ErrNoGPU)

	require.NoError(t, os.Rename(older+".hidden", older))
	lib, err := c.load(13)
	require.NoError(t, err)
	assert.Equal(t, older, lib.Name)
}

func TestMissingSaysWhatToInstall(t *testing.T) {
	assert.ErrorContains(t, nvrtc.missing(12, nil), "`pip install nvidia-cuda-nvrtc-cu12`")
	err := cublasLt.missing(13, nil)
	assert.ErrorContains(t, err, "`pip install 'nvidia-cublas==13.*'` or `conda install -c conda-forge libcublas cuda-version=13`, or set CUDA_HOME to a CUDA 13 toolkit")
	assert.NotContains(t, err.Error(), "\n")
}

func TestMajor(t *testing.T) {
	assert.Equal(t, []int{12, 13, 13, 12}, []int{Major(12, 90), Major(13, 75), Major(14, 90), Major(13, 70)})
}
