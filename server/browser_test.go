//go:build unix

package server_test

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/proc"
)

// browser drives one tab of headless Chromium through its DevTools pipe.
type browser struct {
	t       *testing.T
	out     *os.File
	in      *bufio.Reader
	session string
	lastID  int
}

type object = map[string]any

func newBrowser(t *testing.T) *browser {
	need.Long(t)
	path := need.Find("google-chrome")
	if path == "" || need.Find("chromium") != "" {
		path = need.Program(t, "chromium", "install Chromium")
	}
	dir := t.TempDir()
	cmd := exec.Command(path, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-pipe", "--user-data-dir="+dir)
	if os.Geteuid() == 0 { // Chromium's sandbox refuses root
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+dir, "XDG_CACHE_HOME="+dir)
	theirIn, ourOut := pipe(t)
	ourIn, theirOut := pipe(t)
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	chromium, err := proc.Start(cmd, "")
	if err != nil {
		t.Fatal(err)
	}
	theirOut.Close()
	t.Cleanup(func() {
		ourOut.Close() // which asks Chromium to end
		select {
		case <-chromium.Done():
		case <-time.After(time.Minute):
			chromium.Kill()
		}
		// Its helpers go on writing for a moment.
		idserver.Eventually(t, "the profile can be removed", func() bool { return os.RemoveAll(dir) == nil })
	})
	if err := ourIn.SetReadDeadline(time.Now().Add(5 * time.Minute)); err != nil {
		t.Fatal(err)
	}

	b := &browser{t: t, out: ourOut, in: bufio.NewReader(ourIn)}
	target := b.call("Target.createTarget", object{"url": "about:blank"})
	b.session = b.call("Target.attachToTarget", object{"targetId": target.TargetID, "flatten": true}).SessionID
	return b
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

// result has the fields of every reply that the tests read.
type result struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value string }
}

func (b *browser) call(method string, params object) result {
	b.t.Helper()
	r, refusal := b.try(method, params)
	if refusal != nil {
		b.t.Fatalf("%s: %s", method, refusal)
	}
	return r
}

func (b *browser) try(method string, params object) (r result, refusal json.RawMessage) {
	b.t.Helper()
	b.lastID++
	request := object{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	data, err := json.Marshal(request)
	if err == nil {
		_, err = b.out.Write(append(data, 0))
	}
	for err == nil {
		var reply struct {
			ID     int
			Result result
			Error  json.RawMessage
		}
		if data, err = b.in.ReadBytes(0); err == nil {
			err = json.Unmarshal(data[:len(data)-1], &reply)
		}
		if err == nil && reply.ID == b.lastID {
			return reply.Result, reply.Error
		}
	}
	b.t.Fatalf("%s: %v", method, err)
	return r, nil
}

// eval returns a JavaScript expression as a string, or "" in mid-navigation.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	r, _ := b.try("Runtime.evaluate", object{"expression": "String(" + expression + ")", "returnByValue": true})
	return r.Result.Value
}

// leave runs an action that loads another page, and waits for that page.
func (b *browser) leave(action func()) {
	b.t.Helper()
	b.eval("window.left = true")
	action()
	idserver.Eventually(b.t, "the page has loaded", func() bool { return b.eval(`!window.left && document.readyState == "complete"`) == "true" })
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.leave(func() { b.call("Page.navigate", object{"url": url}) })
}

// submit types into a field, in place of its text, and presses Enter.
func (b *browser) submit(selector, text string) {
	b.t.Helper()
	b.eval(`(field => { field.focus(); field.select() })(document.querySelector("` + selector + `"))`)
	b.call("Input.insertText", object{"text": text})
	b.leave(func() {
		b.call("Input.dispatchKeyEvent", object{"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13})
	})
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	return b.eval(`document.querySelector("` + selector + `")?.innerText.replace(/\s+/g, " ")`)
}

// screenshot leaves a picture among the test's artifacts: see go test -artifacts.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	picture := b.call("Page.captureScreenshot", object{"captureBeyondViewport": true})
	if err := os.WriteFile(b.t.ArtifactDir()+"/"+name+".png", picture.Data, 0o644); err != nil {
		b.t.Fatal(err)
	}
}
