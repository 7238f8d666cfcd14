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
	file := filepath.Join(t.TempDir(), "facts.c")
	require.NoError(t, os.WriteFile(file, []byte(source.String()), 0o600))
	args := []string{"-fsyntax-only", file}
	for _, folder := range folders {
		args = append(args, "-isystem", folder)
	}
	output, err := exec.CommandContext(t.Context(), "gcc", args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}
