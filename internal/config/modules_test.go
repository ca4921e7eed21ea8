package config_test

import _ "github.com/shoal/shoal/engine/builtin" // The reference lists the modules' settings too.
