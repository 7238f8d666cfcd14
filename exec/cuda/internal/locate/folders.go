package locate

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Where libraries lie under a toolkit or conda environment; where packages lie under a Python
// installation; and where libraries lie under NVIDIA's wheels (CUDA 13's share the folder cu13,
// CUDA 12's have one each). Each list holds the Unix layouts and then the Windows ones.
var (
	toolkitLayouts = []string{"lib64", "lib", "targets/*/lib", "bin/x64", "bin", "Library/bin/x64", "Library/bin"}
	siteLayouts    = []string{"lib*/python3*/*-packages", "local/lib*/python3*/*-packages", "Lib/site-packages", "Python3*/site-packages"}
	wheelLayouts   = []string{"nvidia/*/lib", "nvidia/*/bin/x86_64", "nvidia/*/bin"}
)

// folders lists the existing folders that may hold the toolkit's libraries, best first.
func folders(goos string) []string {
	toolkits := []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH")}
	installed := glob("/usr/local", "cuda-*")
	slices.Reverse(installed)
	toolkits = append(append(toolkits, "/usr/local/cuda"), installed...)
	toolkits = append(toolkits, os.Getenv("CONDA_PREFIX"))

	var found []string
	for _, toolkit := range toolkits {
		found = append(found, glob(toolkit, toolkitLayouts...)...)
	}
	for _, python := range pythons(goos) {
		for _, site := range glob(python, siteLayouts...) {
			found = append(found, glob(site, wheelLayouts...)...)
		}
	}
	return found
}

// pythons lists the roots under which pip may have installed wheels.
func pythons(goos string) []string {
	roots := []string{os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"), os.Getenv("PYTHONUSERBASE")}
	if goos == "windows" {
		roots = append(roots, glob(os.Getenv("APPDATA"), "Python")...)
	} else {
		roots = append(roots, glob(os.Getenv("HOME"), ".local")...)
	}
	for _, name := range []string{"python3", "python"} {
		link, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		// In a virtual environment the link's place counts, elsewhere its target's.
		target, err := filepath.EvalSymlinks(link)
		if err != nil {
			continue
		}
		for _, program := range []string{link, target} {
			roots = append(roots, filepath.Dir(filepath.Dir(program)), filepath.Dir(program))
		}
	}
	return roots
}

// glob returns the paths under root that match the patterns. No character of root is special, and
// an empty root (an unset variable) has no matches.
func glob(root string, patterns ...string) []string {
	if root == "" {
		return nil
	}
	var paths []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(root), pattern) // fails only on a malformed pattern
		for _, match := range matches {
			paths = append(paths, filepath.Join(root, match))
		}
	}
	return paths
}
