package server

// okUnless replies OK if err is nil, and returns err.
func (c *client) okUnless(err error) error {
	c.reply.OK()
	return err
}

func (c *client) replyStrings(values []string) {
	c.reply.Array(len(values))
	for _, value := range values {
		c.reply.BulkString(value)
	}
}

func (c *client) replyStringSet(values []string) {
	c.reply.Set(len(values))
	for _, value := range values {
		c.reply.BulkString(value)
	}
}

// replyInts writes the numbers one after another, with no header.
func (c *client) replyInts(values ...int64) {
	for _, value := range values {
		c.reply.Int64(value)
	}
}

func (c *client) replyField(name, value string) {
	c.reply.BulkString(name)
	c.reply.BulkString(value)
}

func (c *client) replyIntField(name string, value int64) {
	c.reply.BulkString(name)
	c.reply.Int64(value)
}

func (c *client) replyStatuses(names []string) {
	c.reply.Set(len(names))
	for _, name := range names {
		c.reply.Status(name)
	}
}

// rejection is a handler's error that counts as the request not having run.
type rejection struct{ error }

func (r rejection) Unwrap() error { return r.error }
