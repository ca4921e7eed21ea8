package server

import (
	"testing"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/config"
)

func TestEngineAndConfigHaveTheSameDefaults(t *testing.T) {
	if got, want := limitsOf(config.Default()), engine.DefaultLimits(); got != want {
		t.Errorf("the config gives %+v, and the engine has %+v", got, want)
	}
}
