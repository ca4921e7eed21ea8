package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestPlainLinesAreSparse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		bar := New(&out, "copying", 100, "keys")
		for second := range int64(11) {
			bar.Set(5 * second)
			time.Sleep(time.Second)
		}
		bar.Close()
		want := "copying: 25 of 100 keys (25%), about 15s left\ncopying: 50 of 100 keys (50%), about 10s left\n"
		if out.String() != want {
			t.Errorf("got %q", out.String())
		}
	})
}
