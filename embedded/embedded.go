// Package embedded runs a Shoal node inside a Go program or test.
//
// The node is the one that the shoal command runs, with every extension that the
// program has registered. Clients reach it over TCP. Like the command, it takes a
// password from SHOAL_PASSWORD and, unless GOGC is set, paces the process's collector.
package embedded

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/node"
)

// Node is a running node. It is safe for concurrent use.
type Node struct {
	address string
	close   func() error
}

// Start runs a node, and returns once it has loaded its data. The arguments are the
// shoal command's: a config file, flags such as "--maxmemory", "64mb", or both.
//
// Without a port, the node takes a free one. Without a dir, it keeps nothing on disk
// beyond Close. Without a logfile, it logs nothing.
func Start(args ...string) (*Node, error) {
	given, err := config.FromArgs(args)
	if err != nil {
		return nil, err
	}
	unset := func(name string) bool { return given.Origin(name) == "" }
	defaults, temporary := map[string]string{}, ""
	if unset("dir") {
		if temporary, err = os.MkdirTemp("", "shoal-"); err != nil {
			return nil, err
		}
		defaults = map[string]string{"dir": temporary, "appendonly": "no", "save": ""}
	}
	// Another process may take a free port first.
	for range 5 {
		var port int
		if port, err = launch.FreePort(); err != nil {
			break
		}
		defaults["port"] = strconv.Itoa(port)
		all := slices.Clone(args)
		for name, value := range defaults {
			if unset(name) {
				all = append(all, "--"+name, value)
			}
		}
		var n *Node
		if n, err = run(all, temporary); err == nil {
			return n, nil
		} else if !unset("port") || !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return nil, errors.Join(err, os.RemoveAll(temporary))
}

func run(args []string, temporary string) (*Node, error) {
	settings, err := config.FromArgs(args)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	ready, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		defer stop()
		ended <- node.Run(ctx, settings, io.Discard, func() { close(ready) })
	}()
	select {
	case err := <-ended:
		return nil, errors.Join(errors.New("the node did not start"), err)
	case <-ready:
	}
	return &Node{addressOf(settings), sync.OnceValue(func() error {
		stop()
		return errors.Join(<-ended, os.RemoveAll(temporary))
	})}, nil
}

func addressOf(settings *config.Config) string {
	host, port := "127.0.0.1", settings.Port
	if len(settings.Bind) > 0 {
		host = strings.NewReplacer("::*", "::1", "*", host).Replace(strings.TrimPrefix(settings.Bind[0], "-"))
	}
	if port == 0 {
		port = settings.TLS.Port
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// Addr returns the HOST:PORT to give a client.
func (n *Node) Addr() string { return n.address }

// Close stops the node as SIGTERM would, and waits for it. Calling it again does nothing more.
func (n *Node) Close() error { return n.close() }
