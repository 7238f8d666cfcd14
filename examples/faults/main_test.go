package main

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

//go:embed main.go
var source string

// The settings are read when a program starts, so the tests run their own binary as the example.
func TestMain(m *testing.M) {
	if os.Getenv("AS_THE_EXAMPLE") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func runWith(t *testing.T, setting, fault string) (output string, err error) {
	self, err := os.Executable()
	require.NoError(t, err)
	command := exec.Command(self, "-fault", fault)
	command.Env = append(os.Environ(), "AS_THE_EXAMPLE=1", "WEFT_DEBUG=", setting)
	text, err := command.CombinedOutput()
	return string(text), err
}

// lineOf finds the comment that marks a fault.
func lineOf(fault string) string {
	return fmt.Sprint("main.go:", 1+slices.IndexFunc(strings.Split(source, "\n"), func(line string) bool {
		return strings.Contains(line, "// "+fault+": ")
	}))
}

func TestTheModesChangeNothingInASoundProgram(t *testing.T) {
	plain, err := runWith(t, "WEFT_DEBUG=", "none")
	require.NoError(t, err, plain)
	watched, err := runWith(t, "WEFT_DEBUG=nan,check", "none")
	require.NoError(t, err, watched)
	assert.Contains(t, plain, "step 8  loss 0.")
	assert.Equal(t, plain, watched)
}

func TestALogOfZero(t *testing.T) {
	output, err := runWith(t, "WEFT_DEBUG=nan", "nan")
	require.Error(t, err, output)
	assert.Contains(t, output, "log float32[128 2] made an infinity, in tensor.Log at "+lineOf("nan")+" < ")
}

func TestABatchSizeThatKeepsChanging(t *testing.T) {
	output, err := runWith(t, "WEFT_DEBUG=compile", "batch")
	require.NoError(t, err, output)
	assert.Contains(t, output, "run at "+lineOf("batch")+": tensor argument 1 was float32[128 2], and is now float32[129 2]")
	assert.Equal(t, steps, strings.Count(output, "weft: trace "))

	output, err = runWith(t, "WEFT_DEBUG=compile", "none")
	require.NoError(t, err, output)
	assert.Equal(t, 1, strings.Count(output, "weft: trace "))
}

func TestAWastefulCopy(t *testing.T) {
	folder := t.TempDir()
	output, err := runWith(t, "WEFT_PROFILE="+folder, "copy")
	if strings.Contains(output, "cannot be profiled") {
		t.Skip(output)
	}
	require.NoError(t, err, output)
	table, err := os.ReadFile(filepath.Join(folder, "profile.txt"))
	require.NoError(t, err)
	assert.Contains(t, string(table), "[8388608] at "+lineOf("copy")+"\n")
}

func TestAShapeErrorInAHelper(t *testing.T) {
	output, err := runWith(t, "WEFT_DEBUG=", "shape")
	require.Error(t, err, output)
	assert.Contains(t, output, lineOf("shape")+": Sub(float32 [128 2], float32 [128]): ")
}

func TestAnUnknownWord(t *testing.T) {
	output, err := runWith(t, "WEFT_DEBUG=nan,nam", "none")
	require.Error(t, err, output)
	assert.Contains(t, output, `WEFT_DEBUG: unknown word "nam": use nan, compile or check`)
}
