package engine

import (
	"slices"
	"strings"
)

// Module is a set of commands that an extension adds.
type Module struct {
	// Name and Version are what MODULE LIST shows.
	Name     string
	Version  int
	Commands []Command
}

var modules []Module

// RegisterModule adds commands to every node in the program. Call it while packages
// are being initialized. Calls with one Name add up.
func RegisterModule(m Module) {
	m.Commands = slices.Clone(m.Commands)
	for i := range m.Commands {
		m.Commands[i].adoptBy(m.Name)
	}
	if i := slices.IndexFunc(modules, func(other Module) bool { return other.Name == m.Name }); i >= 0 {
		modules[i].Commands = append(modules[i].Commands, m.Commands...)
	} else {
		modules = append(modules, m)
	}
}

func (c *Command) adoptBy(module string) {
	c.Name, c.Module, c.Flags = strings.ToLower(c.Name), module, c.Flags|FromModule
	if c.Gather != nil {
		c.Run = c.Gather.run
	}
	for i := range c.Subcommands {
		c.Subcommands[i].adoptBy(module)
	}
}

// Modules lists what has been registered.
func Modules() []Module { return modules }
