package dump_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type object = map[string]any

// browser drives one tab of a headless Chromium, over the DevTools protocol on a pipe.
type browser struct {
	*testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
	loaded   bool
}

func startBrowser(t *testing.T) *browser {
	if testing.Short() {
		t.Skip("starting a browser takes seconds")
	}
	if runtime.GOOS == "windows" {
		t.Skip("Go cannot pass Chromium its pipes on Windows")
	}
	command := exec.Command(tool(t, "chromium", "chromium-browser", "google-chrome"), "--headless", "--remote-debugging-pipe",
		"--user-data-dir="+t.TempDir(), "--window-size=1500,950", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync")
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox") // it does not start as root otherwise
	}
	theirCommands, commands, err := os.Pipe()
	require.NoError(t, err)
	replies, theirReplies, err := os.Pipe()
	require.NoError(t, err)
	// Wait then also waits for Chromium's children, which hold its standard error and write to its folder.
	command.ExtraFiles, command.Stderr, command.WaitDelay = []*os.File{theirCommands, theirReplies}, io.Discard, 10*time.Second
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		assert.NoError(t, commands.Close()) // which ends it
		stuck := time.AfterFunc(10*time.Second, func() { _ = command.Process.Kill() })
		_ = command.Wait()
		stuck.Stop()
		assert.NoError(t, replies.Close())
	})
	require.NoError(t, errors.Join(theirCommands.Close(), theirReplies.Close(), replies.SetDeadline(time.Now().Add(2*time.Minute))))

	b := &browser{T: t, commands: commands, replies: bufio.NewReader(replies)}
	tab := b.call("Target.createTarget", object{"url": "about:blank"})["targetId"]
	b.session = b.call("Target.attachToTarget", object{"targetId": tab, "flatten": true})["sessionId"].(string)
	for _, domain := range []string{"Page", "Runtime", "Log"} {
		b.call(domain+".enable", object{})
	}
	return b
}

// receive fails the test on a script's error, or on a request that the page's policy blocked.
func (b *browser) receive() (id int, result object) {
	data, err := b.replies.ReadBytes(0)
	require.NoError(b, err)
	var message struct {
		ID            int
		Method        string
		Result, Error object
	}
	require.NoError(b, json.Unmarshal(data[:len(data)-1], &message))
	require.Nil(b, message.Error)
	require.NotContains(b, []string{"Runtime.exceptionThrown", "Log.entryAdded"}, message.Method, "%s", data)
	b.loaded = b.loaded || message.Method == "Page.loadEventFired"
	return message.ID, message.Result
}

func (b *browser) call(method string, params object) object {
	b.lastID++
	request := object{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	data, err := json.Marshal(request)
	require.NoError(b, err)
	_, err = b.commands.Write(append(data, 0))
	require.NoError(b, err)
	for {
		if id, result := b.receive(); id == b.lastID {
			return result
		}
	}
}

func (b *browser) open(path string) {
	b.call("Page.navigate", object{"url": "file://" + path})
	for b.loaded = false; !b.loaded; {
		b.receive()
	}
}

func (b *browser) eval(format string, args ...any) any {
	result := b.call("Runtime.evaluate", object{"expression": fmt.Sprintf(format, args...), "returnByValue": true})
	require.Nil(b, result["exceptionDetails"])
	return result["result"].(object)["value"]
}

func (b *browser) text(selector string) any {
	return b.eval("document.querySelector(%q).textContent", selector)
}

func (b *browser) count(selector string) int {
	return int(b.eval("document.querySelectorAll(%q).length", selector).(float64))
}

func (b *browser) mouse(kind string, x, y float64) {
	b.call("Input.dispatchMouseEvent", object{"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1, "deltaX": 0, "deltaY": 200})
}

// click presses the mouse on the first element that matches selector and contains text.
func (b *browser) click(selector, text string) {
	at := b.eval(`{ const e = [...document.querySelectorAll(%q)].find(e => e.textContent.includes(%q));
		if (!e.closest("svg")) e.scrollIntoView({block: "nearest"});
		const r = e.getClientRects()[0]; [r.x + r.width / 2, r.y + r.height / 2] }`, selector, text).([]any)
	b.mouse("mousePressed", at[0].(float64), at[1].(float64))
	b.mouse("mouseReleased", at[0].(float64), at[1].(float64))
}

func TestViewerInChromium(t *testing.T) {
	const layers = 40
	b := startBrowser(t)
	folder, line := dumpStep(t, "cpu", layers, awkwardName)
	b.open(filepath.Join(folder, "..", "index.html"))
	assert.Equal(t, "001/view.html", b.eval(`document.querySelector("a").getAttribute("href")`))
	b.open(filepath.Join(folder, "view.html"))
	assert.Equal(t, 0, b.count("#timeline"))

	// The CPU's plan has no source and no times of its own.
	d := load(t, folder)
	d.Plan.Sources = append(d.Plan.Sources, "// "+awkwardName)
	for i := range d.Plan.Launches {
		d.Plan.Launches[i].Source, d.Plan.Launches[i].Nanoseconds = 1, 1000
	}
	folder, err := d.Save(t.TempDir())
	require.NoError(t, err)
	b.open(filepath.Join(folder, "view.html"))
	assert.Equal(t, len(d.Plan.Launches), b.count("#timeline rect"))
	assert.Greater(t, b.count("#memory rect"), layers)
	assert.Less(t, b.count(".box"), 20)
	assert.Contains(t, b.text("#canvas"), fmt.Sprint(layers, "× matmul"))

	// From a line to its launches, to one's source and nodes, and back.
	b.click("#lines div", line)
	assert.Contains(t, b.text("#details code"), "x.MatMul(tx.Get(w))")
	b.click(".box.chosen", "× matmul")
	assert.Contains(t, b.text("#details"), "a library matmul reads its operands from memory")
	b.click("#details a", "launch 2")
	assert.Equal(t, "// "+awkwardName, b.text("#source"))
	assert.Equal(t, awkwardName, b.text("#details .name"))
	assert.Equal(t, 0, b.count("img"))
	b.click("#open", "")
	assert.Contains(t, b.text("#canvas"), "tanh float32[64,32]")
	b.click("#notice a", "back")
	b.click("#details a", line)
	assert.Equal(t, line, b.text("#details h2"))

	b.click("#search", "")
	b.call("Input.insertText", object{"text": "</script> TANH"})
	assert.Positive(t, b.count(".box.faded"))
	assert.Contains(t, b.text(".box:not(.faded)"), "Tanh")

	position := func(field string) float64 {
		return b.eval(`document.querySelector(".box").getBoundingClientRect().%s`, field).(float64)
	}
	x, width := position("x"), position("width")
	b.mouse("mousePressed", 500, 300)
	b.mouse("mouseMoved", 560, 300)
	b.mouse("mouseReleased", 560, 300)
	assert.InDelta(t, x+60, position("x"), 1)
	b.mouse("mouseWheel", 500, 300)
	for deadline := time.Now().Add(10 * time.Second); position("width") >= width; { // wheel events are delivered with the next frame
		require.True(t, time.Now().Before(deadline), "the wheel did not zoom out")
	}

	b.click("#fold", "")
	assert.Equal(t, len(d.Plan.Launches), b.count(".box"))
	for _, stage := range []string{"simplified", "as written"} {
		b.click("#stages button", stage)
		assert.Contains(t, b.text("#canvas"), "∇ "+line)
	}
}
