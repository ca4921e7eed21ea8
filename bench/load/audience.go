package load

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Subscribe adds connections that listen to a channel. From then on every
// request must publish one message to it, and Run keeps pace with what they
// have heard, so that a server cannot put the work off.
func (g *Generator) Subscribe(port, listeners int, channel string, resp3 bool) (err error) {
	if g.audience, err = Dial(port, listeners, resp3); err != nil {
		return err
	}
	_, err = g.audience.Run(context.Background(), Job{Commands: []string{"SUBSCRIBE " + channel}, Items: listeners, Depth: 1, Once: true})
	return err
}

// hear waits until each connection has received that many more messages. Any
// beyond those count toward the next call.
func (g *Generator) hear(messages int) error {
	for i := range g.conns {
		c := &g.conns[i]
		for c.awaited += messages; c.awaited > 0; {
			switch ready, err := unix.Poll(g.polls[i:i+1], int(stallTimeout.Milliseconds())); {
			case errors.Is(err, unix.EINTR):
				continue
			case err != nil:
				return err
			case ready == 0:
				return fmt.Errorf("no message for %v", stallTimeout)
			}
			heard, err := g.read(i)
			if err != nil {
				return err
			}
			c.awaited -= heard
		}
	}
	return nil
}
