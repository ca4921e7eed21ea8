package test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// browser drives one tab of headless Chromium, by the DevTools protocol over pipes.
type browser struct {
	t       *testing.T
	to      *os.File
	replies *os.File
	from    *bufio.Reader
	calls   int
	session string
}

type devtoolsMessage struct {
	ID     int
	Method string
	Error  json.RawMessage
	Params json.RawMessage
	Result struct {
		TargetID, SessionID string
		Result              struct{ Value json.RawMessage }
	}
}

func startBrowser(t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	command := exec.Command(path, "--headless", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir(), "--disable-gpu", "--disable-quic",
		"--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox")
	}
	orders, to, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	from, replies, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	command.ExtraFiles, command.SysProcAttr = []*os.File{orders, replies}, &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	orders.Close()
	replies.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_ = command.Wait()
		to.Close()
		from.Close()
	})
	b := &browser{t: t, to: to, replies: from, from: bufio.NewReader(from)}
	tab := b.call("Target.createTarget", `{"url":"about:blank"}`).Result.TargetID
	b.session = b.call("Target.attachToTarget", `{"targetId":%q,"flatten":true}`, tab).Result.SessionID
	b.call("Runtime.enable", "{}")
	b.call("Log.enable", "{}")
	return b
}

// call fails the test if the page has meanwhile thrown, or broken its policy.
func (b *browser) call(method, params string, args ...any) devtoolsMessage {
	b.t.Helper()
	b.calls++
	session := ""
	if b.session != "" {
		session = fmt.Sprintf(`,"sessionId":%q`, b.session)
	}
	fmt.Fprintf(b.to, `{"id":%d,"method":%q,"params":%s%s}`+"\x00", b.calls, method, fmt.Sprintf(params, args...), session)
	for _ = b.replies.SetReadDeadline(time.Now().Add(time.Minute)); ; {
		var message devtoolsMessage
		data, err := b.from.ReadBytes(0)
		if err == nil {
			err = json.Unmarshal(data[:len(data)-1], &message)
		}
		switch {
		case err != nil || message.Error != nil:
			b.t.Fatalf("%s: %v %s", method, err, message.Error)
		case message.ID == b.calls:
			return message
		case message.Method == "Runtime.exceptionThrown", message.Method == "Log.entryAdded" && !strings.Contains(string(message.Params), `"source":"network"`):
			b.t.Errorf("the browser says %s", message.Params)
		}
	}
}

func (b *browser) open(url string) { b.call("Page.navigate", `{"url":%q}`, url) }

// value returns that of a JavaScript expression, as JSON.
func (b *browser) value(expression string) string {
	b.t.Helper()
	return string(b.call("Runtime.evaluate", `{"expression":%q,"returnByValue":true}`, expression).Result.Result.Value)
}

// sees waits for an element to show some text.
func (b *browser) sees(selector, text string) {
	b.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		var shown string
		_ = json.Unmarshal([]byte(b.value(fmt.Sprintf("document.querySelector(%q)?.innerText", selector))), &shown)
		if strings.Contains(shown, text) {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("%s lacks %q:\n%s", selector, text, shown)
		}
	}
}

func (b *browser) finds(expression, want string) {
	b.t.Helper()
	if got := b.value(expression); got != want {
		b.t.Errorf("%s is %s, want %s", expression, got, want)
	}
}
