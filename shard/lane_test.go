package shard

import (
	"testing"

	"github.com/shoal/shoal/internal/arena"
)

func TestLanesStartCacheLines(t *testing.T) {
	if over := arena.SizeOf[lane]() % 64; over != 0 {
		t.Errorf("a lane ends %d bytes into a line; change its padding", over)
	}
}
