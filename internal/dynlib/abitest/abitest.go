package abitest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/dynlib"
)

// Facts maps C constant expressions to the values that a binding gives them.
type Facts map[string]uintptr

// Need skips the test unless a folder of WEFT_TEST_INCLUDE has that header.
func Need(t *testing.T, header string) {
	t.Helper()
	for _, folder := range filepath.SplitList(os.Getenv("WEFT_TEST_INCLUDE")) {
		if _, err := os.Stat(filepath.Join(folder, header)); err == nil {
			return
		}
	}
	t.Skip("no folder of WEFT_TEST_INCLUDE has", header)
}

// Check fails t unless, after the C text prelude, every fact holds and every function is declared.
// WEFT_TEST_INCLUDE lists the header folders, as PATH lists folders; without it the test is skipped.
func Check(t *testing.T, prelude string, functions dynlib.Table, facts Facts) {
	t.Helper()
	folders := filepath.SplitList(os.Getenv("WEFT_TEST_INCLUDE"))
	if len(folders) == 0 {
		t.Skip("WEFT_TEST_INCLUDE does not name the folders of the vendor's headers")
	}
	var source strings.Builder
	fmt.Fprintf(&source, "#include <stddef.h>\n%s\n", prelude)
	for expression, value := range facts {
		fmt.Fprintf(&source, "_Static_assert((%s) == %d, \"\");\n", expression, value)
	}
	for _, f := range functions {
		fmt.Fprintf(&source, "_Static_assert(sizeof(&%s), \"\");\n", f.Name)
	}
	args := []string{"-fsyntax-only"}
	for _, folder := range folders {
		args = append(args, "-isystem", folder)
	}
	gcc(t, source.String(), args...)
}

// BuildLibrary compiles C source to a shared library at path. It skips the test where that cannot
// be done or the library could not be loaded.
func BuildLibrary(t *testing.T, path, source string) {
	t.Helper()
	if _, err := dynlib.Open("libc.so.6"); err != nil {
		t.Skip("needs Linux and its loader:", err)
	}
	if _, err := exec.LookPath("gcc"); err != nil {
		t.Skip(err)
	}
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	gcc(t, source, "-shared", "-fPIC", "-Wl,-soname,"+filepath.Base(path), "-o", path)
}

func gcc(t *testing.T, source string, args ...string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "source.c") // not standard input, so that errors quote their line
	require.NoError(t, os.WriteFile(file, []byte(source), 0o600))
	output, err := exec.CommandContext(t.Context(), "gcc", append(args, file)...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}
