package server

import (
	"github.com/shoal/shoal/cluster/relay"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/notify"
)

// eventSink publishes keyspace events to this node's subscribers.
type eventSink struct {
	relay.Sink
	server  *Server
	encoder notify.Encoder
}

func (s *Server) newEventSink() *eventSink {
	sink := &eventSink{Sink: s.registry.Sink(), server: s}
	sink.encoder.Publish = func(channel, payload []byte) { sink.Publish(relay.Channel, channel, payload) }
	return sink
}

func (sink *eventSink) Add(events *engine.Events) {
	if sink.server.registry.Empty() {
		return
	}
	for event := range events.All() {
		sink.encoder.Encode(event, events.Wanted)
	}
}
