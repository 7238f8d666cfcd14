package release

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module   = "github.com/weft/weft"
	version  = "v0.1.0"
	checkout = "../.."
)

// shell runs commands in a folder, with additions to the environment.
type shell struct {
	folder string
	env    []string
}

func (s shell) run(t *testing.T, name string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), name, args...)
	command.Dir = s.folder
	command.Env = append(command.Environ(), s.env...)
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%v: %s", command, output)
	return strings.TrimSpace(string(output))
}

func write(t *testing.T, path string, data []byte) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, data, 0o600))
}

func fileURL(path string) string { return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/") }

// sources returns what a commit of the checkout would hold.
func sources(t *testing.T) map[string][]byte {
	listed, err := exec.CommandContext(t.Context(), "git", "-C", checkout, "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output()
	if err != nil {
		t.Skipf("it needs git and a checkout: %v", err)
	}
	files := map[string][]byte{}
	for name := range strings.SplitSeq(strings.TrimSuffix(string(listed), "\x00"), "\x00") {
		if data, err := fs.ReadFile(os.DirFS(checkout), name); !os.IsNotExist(err) {
			require.NoError(t, err)
			files[name] = data
		}
	}
	return files
}

// publishZip returns the URL of a module proxy with one version.
func publishZip(t *testing.T, files map[string][]byte) string {
	var archive bytes.Buffer
	zipper := zip.NewWriter(&archive)
	for name, data := range files {
		w, err := zipper.CreateHeader(&zip.FileHeader{Name: module + "@" + version + "/" + name})
		require.NoError(t, err)
		_, err = w.Write(data)
		require.NoError(t, err)
	}
	require.NoError(t, zipper.Close())
	proxy := t.TempDir()
	for name, data := range map[string][]byte{
		"list": []byte(version), version + ".info": []byte(`{"Version": "` + version + `"}`), version + ".mod": files["go.mod"], version + ".zip": archive.Bytes(),
	} {
		write(t, filepath.Join(proxy, module, "@v", name), data)
	}
	return fileURL(proxy)
}

// publishRepository returns the URL of a git repository with one tag.
func publishRepository(t *testing.T, files map[string][]byte, env []string) string {
	git := shell{t.TempDir(), env}
	for name, data := range files {
		write(t, filepath.Join(git.folder, name), data)
	}
	git.run(t, "git", "init", "-q")
	git.run(t, "git", "add", "--force", ".")
	git.run(t, "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-q", "-m", "Release")
	git.run(t, "git", "tag", version)
	return fileURL(git.folder)
}

// runReadme makes a new module of each Go block in the README, gets Weft as that says, and runs it.
func runReadme(t *testing.T, readme []byte, env []string) (printed string) {
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(readme, -1)
	get := regexp.MustCompile("`go get (" + regexp.QuoteMeta(module) + "[^`]*)`").FindSubmatch(readme)
	require.NotEmpty(t, blocks)
	require.NotEmpty(t, get)
	for _, block := range blocks {
		user := shell{t.TempDir(), env}
		write(t, filepath.Join(user.folder, "main.go"), block[1])
		user.run(t, "go", "mod", "init", "example.invalid/hello")
		user.run(t, "go", "get", string(get[1]))
		printed += user.run(t, "go", "run", ".") + "\n"
	}
	return printed
}

func assertLearns(t *testing.T, printed string) {
	last := regexp.MustCompile(`(?m)^100 (\S+)$`).FindStringSubmatch(printed)
	require.NotNil(t, last, printed)
	loss, err := strconv.ParseFloat(last[1], 64)
	require.NoError(t, err)
	assert.Less(t, loss, 0.01)
}

func TestUsersCanGetIt(t *testing.T) {
	if device := os.Getenv("WEFT_DEVICE"); testing.Short() || device != "" && device != "cpu" {
		t.Skip("it compiles Weft afresh, and runs it only on the CPU")
	}
	files, cache, binaries := sources(t), t.TempDir(), t.TempDir()
	// The dependencies come from the files that this module's build downloaded, and git may open only files.
	dependencies := fileURL(filepath.Join(shell{}.run(t, "go", "env", "GOMODCACHE"), "cache", "download"))
	offline := func(more ...string) []string {
		return append([]string{
			"GOMODCACHE=" + cache, "GOBIN=" + binaries, "GOFLAGS=-modcacherw", "GOPROXY=" + dependencies, "GONOPROXY=none", "GOSUMDB=off",
			"GOTOOLCHAIN=local", "GOWORK=off", "CGO_ENABLED=0", "WEFT_DEVICE=cpu",
			"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
		}, more...)
	}
	t.Run("from a module zip", func(t *testing.T) {
		env := offline("GOPROXY=" + publishZip(t, files) + "," + dependencies)
		assertLearns(t, runReadme(t, files["README.md"], env))

		user := shell{t.TempDir(), env}
		user.run(t, "go", "install", module+"/cmd/weft@latest")
		assert.Contains(t, user.run(t, filepath.Join(binaries, "weft"), "devices"), "cpu")
	})
	// The same folder serves both, so that the second build finds the first one's packages.
	for _, copied := range []string{module + "@" + version, "cache/download/" + module} {
		require.NoError(t, os.RemoveAll(filepath.Join(cache, copied)))
	}
	t.Run("from a git repository", func(t *testing.T) {
		redirect := "GIT_CONFIG_KEY_0=url." + publishRepository(t, files, offline()) + ".insteadOf"
		env := offline("GONOPROXY="+module, "GIT_CONFIG_COUNT=1", redirect, "GIT_CONFIG_VALUE_0=https://"+module)
		assertLearns(t, runReadme(t, files["README.md"], env))
		assert.DirExists(t, filepath.Join(cache, "cache", "vcs"))
	})
}
