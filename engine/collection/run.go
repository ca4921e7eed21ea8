package collection

import "github.com/shoal/shoal/engine"

// Reading makes a command of a reader of its first key, for one that has no
// arguments to check first.
func Reading(t engine.Type, read func(*engine.Call, *engine.Key)) func(*engine.Call) error {
	return func(c *engine.Call) error {
		k, err := c.Read(c.Args[1], t)
		if err == nil {
			read(c, k)
		}
		return err
	}
}

// Writing is Reading for a command that may change the key.
func Writing(t engine.Type, write func(*engine.Call, *engine.Key)) func(*engine.Call) error {
	return func(c *engine.Call) error {
		k, err := c.Write(c.Args[1], t)
		if err == nil {
			write(c, k)
		}
		return err
	}
}

// Scan runs "key cursor [options]". step is called if the key exists. It writes
// strings, and returns the next cursor and how many it wrote.
func Scan(c *engine.Call, t engine.Type, step func(k *engine.Key, cursor uint64, options *engine.ScanOptions) (uint64, int)) error {
	cursor, err := engine.Cursor(c.Args[2])
	if err != nil {
		return err
	}
	k, err := c.Read(c.Args[1], t)
	if err != nil {
		return err
	}
	mark := c.Reply.Mark()
	if !k.Exists() {
		c.ScanReply(mark, 0, 0)
		return nil
	}
	options, err := c.ScanOptions(c.Args[3:])
	if err != nil {
		return err
	}
	cursor, count := step(k, cursor, &options)
	c.ScanReply(mark, cursor, count)
	return nil
}
