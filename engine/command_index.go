package engine

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// Index finds commands by name, in any letter case.
type Index struct {
	commands []*Command
	all      []*Command
	cells    [1 << indexBits]indexCell
}

const indexBits = 11

type indexCell struct {
	command *Command
	print   uint64
	// exact is the name's length if that and print settle a match, or else 0.
	exact int
}

// fingerprint folds a name's first and last four bytes to lower case.
func fingerprint(name []byte) uint64 {
	const fold = 0x2020202020202020
	switch n := len(name); {
	case n >= 4:
		return uint64(binary.LittleEndian.Uint32(name)) | uint64(binary.LittleEndian.Uint32(name[n-4:]))<<32 | fold
	case n > 0:
		return uint64(name[0]) | uint64(name[n/2])<<8 | uint64(name[n-1])<<16 | fold
	}
	return 0
}

func cellOf(print uint64) uint64 { return print * 0x9e3779b97f4a7c15 >> (64 - indexBits) }

// NewIndex indexes families of commands.
func NewIndex(families ...[]Command) *Index {
	x := &Index{}
	for _, family := range families {
		for i := range family {
			x.add(&family[i])
		}
	}
	return x
}

func (x *Index) add(command *Command) {
	if x.Find([]byte(command.Name)) != nil || len(x.commands) > len(x.cells)/2 {
		panic("engine: cannot add command " + command.Name)
	}
	cell := indexCell{command: command, print: fingerprint([]byte(command.Name))}
	if len(command.Name) <= 8 && strings.Trim(command.Name, "abcdefghijklmnopqrstuvwxyz") == "" {
		cell.exact = len(command.Name)
	}
	at := cellOf(cell.print)
	for x.cells[at].command != nil {
		at = (at + 1) % uint64(len(x.cells))
	}
	x.cells[at], x.commands = cell, append(x.commands, command)
}

// Commands returns every command, without the subcommands.
func (x *Index) Commands() []*Command { return x.commands }

// Number gives each command and subcommand its ID. Indexes share commands, so
// only one may, and before any is in use.
func (x *Index) Number() {
	for _, command := range x.commands {
		command.ID, x.all = len(x.all), append(x.all, command)
		for i := range command.Subcommands {
			sub := &command.Subcommands[i]
			sub.ID, x.all = len(x.all), append(x.all, sub)
		}
	}
}

// All returns the commands and subcommands that Number has numbered, by ID.
func (x *Index) All() []*Command { return x.all }

// Named is Find that also takes "command|subcommand".
func (x *Index) Named(name string) *Command {
	parent, child, isSubcommand := strings.Cut(name, "|")
	command := x.Find([]byte(parent))
	if command != nil && isSubcommand {
		return command.Subcommand([]byte(child))
	}
	return command
}

// Find returns the command of that name, or nil.
func (x *Index) Find(name []byte) *Command {
	print := fingerprint(name)
	for at := cellOf(print); ; at = (at + 1) % uint64(len(x.cells)) {
		cell := &x.cells[at]
		if cell.command == nil || cell.print == print && (cell.exact == len(name) || Is(name, cell.command.Name)) {
			return cell.command
		}
	}
}

// Subcommand returns the subcommand of that name, or nil.
func (c *Command) Subcommand(name []byte) *Command {
	for i := range c.Subcommands {
		if sub := &c.Subcommands[i]; Is(name, sub.Name[len(c.Name)+1:]) {
			return sub
		}
	}
	return nil
}

// Resolve returns the command or subcommand that a request names, having
// checked its arity.
func (x *Index) Resolve(args [][]byte) (*Command, error) {
	command := x.Find(args[0])
	if command == nil {
		return nil, errUnknownCommand(args)
	}
	if command.Subcommands != nil && len(args) > 1 {
		parent := command
		if command = parent.Subcommand(args[1]); command == nil {
			return nil, Errorf("ERR unknown subcommand '%s'. Try %s HELP.", Quotable(args[1]), strings.ToUpper(parent.Name))
		}
	}
	if !command.Accepts(len(args)) {
		if command.Flags&Capitals != 0 {
			return command, ErrArity(strings.ToUpper(command.Name))
		}
		return command, ErrArity(command.Name)
	}
	return command, nil
}

func errUnknownCommand(args [][]byte) error {
	message := fmt.Sprintf("ERR unknown command '%s'", Quotable(args[0]))
	if len(args) == 1 {
		return Error(message)
	}
	var quoted string
	for _, arg := range args[1:] {
		if len(quoted) >= quotedBytes {
			break
		}
		quoted += "'" + clip(arg, quotedBytes-len(quoted)) + "' "
	}
	return Error(message + ", with args beginning with: " + quoted)
}

// WithHelp adds a HELP subcommand, written from the declarations of the others.
func WithHelp(parent Command) Command {
	help := Command{
		Name: parent.Name + "|help", Arity: 2, Flags: Loading | Stale | NoData, Categories: parent.Categories,
		Summary: "Lists the subcommands.",
	}
	lines := []string{strings.ToUpper(parent.Name) + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"}
	for _, sub := range append(parent.Subcommands, help) {
		usage := strings.ToUpper(sub.Name[len(parent.Name)+1:]) + " " + sub.Syntax
		lines = append(lines, strings.TrimSpace(usage), "    "+sub.Summary)
	}
	help.Run = func(c *Call) error {
		c.Reply.Array(len(lines))
		for _, line := range lines {
			c.Reply.Status(line)
		}
		return nil
	}
	parent.Subcommands, parent.Categories = append(Family(parent.Categories, parent.Subcommands), help), 0
	return parent
}
