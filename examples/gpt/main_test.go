package main

import (
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensorio"
)

const verse = "naïve café, 日本\n"

func fileOf(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "text")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func tiny(data string, more ...string) []string {
	return slices.Concat(strings.Fields("-layers 1 -width 16 -heads 2 -length 8 -batch 8 -lr 0.02 -sample 0"), []string{"-data", data}, more)
}

func TestATextIsLearntPlottedAndContinued(t *testing.T) {
	data := fileOf(t, "\ufeff"+strings.Repeat(strings.ReplaceAll(verse, "\n", "\r\n"), 20))
	for precision := range precisions {
		t.Run(precision, func(t *testing.T) {
			var out strings.Builder
			picture := filepath.Join(t.TempDir(), "loss.svg")
			require.NoError(t, run(&out, tiny(data, "-precision", precision, "-steps", "100", "-every", "40", "-plot", picture,
				"-sample", "43", "-temperature", "0", "-prompt", "na")...))
			assert.Contains(t, out.String(), "300 characters of 13 kinds")
			assert.Contains(t, out.String(), "\n\n"+strings.Repeat(verse, 3))

			svg, err := os.ReadFile(picture)
			require.NoError(t, err)
			var drawn struct {
				Points []struct{} `xml:"circle"`
			}
			require.NoError(t, xml.Unmarshal(svg, &drawn))
			assert.Len(t, drawn.Points, 2*3)
		})
	}
}

// keeper moves a checkpoint aside when the report of step 3 is printed.
type keeper struct{ from, to string }

func (c keeper) Write(line []byte) (int, error) {
	if !strings.Contains(string(line), " 3/6") {
		return len(line), nil
	}
	return len(line), os.Rename(c.from, c.to)
}

func TestAResumedRunEndsOnTheSameBits(t *testing.T) {
	data := fileOf(t, strings.Repeat(verse, 20))
	unbroken, resumed := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	args := tiny(data, "-steps", "6", "-every", "3", "-dropout", "0.2", "-checkpoint")
	require.NoError(t, run(keeper{unbroken, resumed}, append(args, unbroken)...))
	var out strings.Builder
	require.NoError(t, run(&out, append(args, resumed)...))
	assert.Contains(t, out.String(), "resumed after step 3")

	want, wantMetadata, err := tensorio.ReadSafetensors(unbroken)
	require.NoError(t, err)
	got, metadata, err := tensorio.ReadSafetensors(resumed)
	require.NoError(t, err)
	assert.Equal(t, wantMetadata, metadata)
	for name, w := range want {
		a, err := w.Bytes()
		require.NoError(t, err)
		b, err := got[name].Bytes()
		require.NoError(t, err)
		assert.Equal(t, a, b, name)
	}

	assert.ErrorContains(t, run(io.Discard, append(args, resumed, "-heads", "4")...), "is for -heads 2")
	assert.ErrorContains(t, run(io.Discard, append(args, resumed, "-width", "8")...), "cannot resume")
}

func TestBadInputIsExplained(t *testing.T) {
	data := fileOf(t, strings.Repeat(verse, 20))
	for message, args := range map[string][]string{
		"-data FILE":           nil,
		"it has 0 characters":  tiny(fileOf(t, "")),
		"it has 89 characters": tiny(fileOf(t, strings.Repeat("é", 89))),
		"not UTF-8":            tiny(fileOf(t, "\xff\xfea\x00")),
		"has no 'z'":           tiny(data, "-prompt", "z"),
		"into 3 heads":         tiny(data, "-heads", "3"),
		"lr is -1":             tiny(data, "-lr", "-1"),
		"try a lower -lr":      tiny(data, "-lr", "1e30", "-steps", "3"),
	} {
		assert.ErrorContains(t, run(io.Discard, args...), message)
	}
	assert.NoError(t, run(io.Discard, tiny(fileOf(t, strings.Repeat("é", 90)), "-steps", "1")...))
}
