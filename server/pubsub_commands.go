package server

import (
	"slices"

	"github.com/shoal/shoal/cluster/relay"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/glob"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/server/pubsub"
	"github.com/shoal/shoal/shard"
)

const (
	messaging    = engine.PubSub | loadingOK
	publishes    = messaging | engine.Fast | engine.MayReplicate
	unsubscribes = messaging | engine.NoScript
	subscribes   = unsubscribes | engine.DenyOOM
)

var shardChannels = []engine.KeySpec{engine.KeyRange(1, -1, 1, engine.NotKey)}

var pubsubCommands = []command{
	ofKind(relay.Channel, engine.Command{Name: "subscribe", Arity: -2, Flags: subscribes, Channels: engine.ChannelNames,
		Syntax: "channel [channel ...]", Summary: "Listens to channels."}, (*client).subscribe),
	ofKind(relay.Pattern, engine.Command{Name: "psubscribe", Arity: -2, Flags: subscribes, Channels: engine.ChannelPatterns,
		Syntax: "pattern [pattern ...]", Summary: "Listens to the channels that match patterns."}, (*client).subscribe),
	ofKind(relay.ShardChannel, engine.Command{Name: "ssubscribe", Arity: -2, Flags: subscribes, Channels: engine.ChannelNames, Keys: shardChannels,
		Syntax: "channel [channel ...]", Summary: "Listens to shard channels."}, (*client).subscribe),
	ofKind(relay.Channel, engine.Command{Name: "unsubscribe", Arity: -1, Flags: unsubscribes,
		Syntax: "[channel ...]", Summary: "Stops listening to some channels, or all."}, (*client).unsubscribe),
	ofKind(relay.Pattern, engine.Command{Name: "punsubscribe", Arity: -1, Flags: unsubscribes,
		Syntax: "[pattern ...]", Summary: "Stops listening to some patterns, or all."}, (*client).unsubscribe),
	ofKind(relay.ShardChannel, engine.Command{Name: "sunsubscribe", Arity: -1, Flags: unsubscribes, Keys: shardChannels,
		Syntax: "[channel ...]", Summary: "Stops listening to some shard channels, or all."}, (*client).unsubscribe),
	ofKind(relay.Channel, engine.Command{Name: "publish", Arity: 3, Flags: publishes, Channels: engine.OneChannel,
		Syntax: "channel message", Summary: "Sends a message to a channel's subscribers on every node."}, (*client).publishMessage),
	ofKind(relay.ShardChannel, engine.Command{Name: "spublish", Arity: 3, Flags: publishes, Channels: engine.OneChannel, Keys: engine.OneKey(engine.NotKey),
		Syntax: "channel message", Summary: "Sends a message to a shard channel's subscribers."}, (*client).publishMessage),
	group(
		on(engine.Command{Name: "pubsub", Arity: -2, Summary: "Describes this node's subscriptions."}, nil),
		ofKind(relay.Channel, engine.Command{Name: "pubsub|channels", Arity: -2, Flags: messaging,
			Syntax: "[pattern]", Summary: "Lists the channels that have subscribers."}, (*client).pubsubChannels),
		ofKind(relay.ShardChannel, engine.Command{Name: "pubsub|shardchannels", Arity: -2, Flags: messaging,
			Syntax: "[pattern]", Summary: "Lists the shard channels that have subscribers."}, (*client).pubsubChannels),
		ofKind(relay.Channel, engine.Command{Name: "pubsub|numsub", Arity: -2, Flags: messaging,
			Syntax: "[channel ...]", Summary: "Counts channels' subscribers."}, (*client).pubsubNumsub),
		ofKind(relay.ShardChannel, engine.Command{Name: "pubsub|shardnumsub", Arity: -2, Flags: messaging,
			Syntax: "[channel ...]", Summary: "Counts shard channels' subscribers."}, (*client).pubsubNumsub),
		on(engine.Command{Name: "pubsub|numpat", Arity: 2, Flags: messaging,
			Summary: "Counts the patterns that have subscribers."}, (*client).pubsubNumpat),
	),
}

func ofKind(kind relay.Kind, declaration engine.Command, handle func(*client, relay.Kind, [][]byte) error) command {
	return on(declaration, func(c *client, args [][]byte) error { return handle(c, kind, args) })
}

var (
	subscribeNames   = [relay.Kinds]string{"subscribe", "psubscribe", "ssubscribe"}
	unsubscribeNames = [relay.Kinds]string{"unsubscribe", "punsubscribe", "sunsubscribe"}
)

// confined reports whether the client is in RESP2's subscribed mode.
func (c *client) confined() bool { return c.subscriber.Active() && !c.reply.RESP3 }

// suitsConfined reports whether a command may run in that mode.
func suitsConfined(command *engine.Command) bool {
	return command.Flags&unsubscribes == unsubscribes || command.Name == "ping" || command.Name == "quit" || command.Name == "reset"
}

// admitMessaging does what a pub/sub command needs that cannot be done under a
// transaction's lanes.
func (c *client) admitMessaging(command *engine.Command) error {
	s := c.server
	if command.Flags&engine.DenyOOM != 0 && c.session.OutOfRoom() {
		return shard.ErrOOM
	}
	if s.cluster.Load() == nil && s.config.Load().ClusterEnabled {
		return errLoading
	}
	s.relay.AwaitPeers(c.ctx)
	return nil
}

// routeChannels refuses shard channels that this node does not serve.
func (c *client) routeChannels(kind relay.Kind, names [][]byte) error {
	node := c.server.cluster.Load()
	if kind != relay.ShardChannel || node == nil {
		return nil
	}
	slot := hashslot.Of(names[0])
	if slices.ContainsFunc(names[1:], func(name []byte) bool { return hashslot.Of(name) != slot }) {
		return engine.ErrCrossSlot
	}
	return node.RedirectChannel(slot, c.via)
}

func (c *client) subscribe(kind relay.Kind, args [][]byte) error {
	if kind == relay.ShardChannel && c.transaction != nil {
		return engine.Error("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client")
	}
	if err := c.routeChannels(kind, args[1:]); err != nil {
		return err
	}
	if i := slices.IndexFunc(args, glob.Costly); i > 0 && kind == relay.Pattern {
		return engine.CheckPattern(args[i])
	}
	if c.subscriber == nil {
		c.mu.Lock()
		c.subscriber = &pubsub.Subscriber{Mailbox: mailbox{c}}
		c.mu.Unlock()
	}
	for _, name := range args[1:] {
		c.server.registry.Subscribe(c.subscriber, kind, name)
		c.subscriber.Confirm(&c.reply, subscribeNames[kind], kind, name)
	}
	if !mayListen(c.user, kind, args[1:]) {
		c.abort() // The rules changed before anyone could see the subscription.
	}
	if c.subscribing = true; c.routeChannels(kind, args[1:]) != nil {
		c.server.registry.KeepSlots(c.server.cluster.Load().HasSlot) // The slot has just left.
	}
	return nil
}

func (c *client) unsubscribe(kind relay.Kind, args [][]byte) error {
	names := args[1:]
	if len(names) == 0 && c.subscriber != nil {
		names = c.server.registry.Subscriptions(c.subscriber, kind)
	}
	if len(names) == 0 {
		c.subscriber.Confirm(&c.reply, unsubscribeNames[kind], kind, nil)
	}
	for _, name := range names {
		if c.subscriber != nil {
			c.server.registry.Unsubscribe(c.subscriber, kind, name)
		}
		if c.transaction == nil {
			c.writeMessages(&c.reply)
		} else if !c.reply.RESP3 && !c.subscriber.Active() {
			c.takeMessages() // After EXEC they would pass for replies.
		}
		c.subscriber.Confirm(&c.reply, unsubscribeNames[kind], kind, name)
	}
	return nil
}

func (c *client) unsubscribeAll() {
	if c.subscriber == nil {
		return
	}
	for kind := range relay.Kinds {
		for _, name := range c.server.registry.Subscriptions(c.subscriber, kind) {
			c.server.registry.Unsubscribe(c.subscriber, kind, name)
		}
	}
}

func (c *client) publishMessage(kind relay.Kind, args [][]byte) error {
	if err := c.routeChannels(kind, args[1:2]); err != nil {
		return err
	}
	if c.outbox == nil {
		c.outbox = c.server.registry.Outbox()
	}
	c.outbox.Self = c.subscriber
	c.reply.Int(c.outbox.Publish(kind, args[1], args[2]))
	return nil
}

func (c *client) pubsubChannels(kind relay.Kind, args [][]byte) error {
	if len(args) > 3 {
		return errSubcommandArgs(args)
	}
	if err := engine.CheckPattern(args[len(args)-1]); err != nil {
		return err
	}
	c.replyStrings(slices.DeleteFunc(c.server.registry.Names(kind), func(name string) bool {
		return len(args) == 3 && !glob.Match(args[2], []byte(name))
	}))
	return nil
}

func (c *client) pubsubNumsub(kind relay.Kind, args [][]byte) error {
	c.reply.Array(2 * len(args[2:]))
	for _, name := range args[2:] {
		c.reply.Bulk(name)
		c.reply.Int(c.server.registry.Subscribers(kind, name))
	}
	return nil
}

func (c *client) pubsubNumpat([][]byte) error {
	c.reply.Int(c.server.registry.Topics(relay.Pattern))
	return nil
}
