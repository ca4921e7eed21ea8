package census

import (
	"context"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/terminal"
)

const (
	// justPast is how many times its limit a key may be.
	justPast = 1.5
	// readBudget bounds the contents that are read from one node.
	readBudget = 64 << 20
	// itemOverhead is the most that a large encoding adds to an item, and compactOverhead the least that a key takes.
	itemOverhead, compactOverhead = 160, 24
)

var scanCommands = map[string]string{"hash": "hscan", "set": "sscan", "zset": "zscan"}

// limit is a setting, and how much of it a key would need.
type limit struct {
	setting       string
	value, needed int64
}

func (l limit) isNear() bool { return float64(l.needed) <= justPast*float64(l.value) }

func (s *source) limit(setting string, needed int64) limit {
	return limit{setting, s.settings.Int(setting), needed}
}

// findThresholds reads the keys that their length and size leave in doubt.
func (s *scan) findThresholds(ctx context.Context, keys []*Key) error {
	batch, contents := s.client.Pipeline(), map[*Key]*redis.ScanCmd{}
	for _, key := range keys {
		command := scanCommands[key.Type]
		if command == "" || key.Items == 0 {
			continue
		}
		few := s.limit(key.Type+"-max-listpack-entries", key.Items).isNear() || key.Type == "set" && s.limit("set-max-intset-entries", key.Items).isNear()
		short := s.limit(key.Type+"-max-listpack-value", ((key.Bytes-2*itemOverhead)/key.Items-itemOverhead)/2).isNear()
		if !few || !short && key.Bytes > 16<<10 { // A table that has shrunk is large for its few items.
			continue
		}
		if s.readBytes += key.Bytes; s.readBytes > readBudget {
			s.partial = true
			break
		}
		contents[key] = redis.NewScanCmd(ctx, nil, command, key.Name, 0, "count", 100*key.Items)
		_ = batch.Process(ctx, contents[key]) // It only queues.
	}
	if err := s.read(ctx, batch); err != nil {
		return err
	}
	for key, reply := range contents {
		if items, cursor := reply.Val(); cursor == 0 && len(items) > 0 {
			if threshold, found := s.thresholdOf(key, items); found {
				s.addThreshold(threshold)
			}
		}
	}
	return nil
}

// thresholdOf finds the one setting, if any, that keeps a key from being compact. In items, values and scores follow their names.
func (s *source) thresholdOf(key *Key, items []string) (_ Threshold, found bool) {
	longest, compactBytes, integers := 0, compactOverhead+len(key.Name), key.Type == "set"
	width := 2 // The bytes that the widest integer takes.
	for i, item := range items {
		if key.Type != "zset" || i%2 == 0 {
			longest = max(longest, len(item))
		}
		number, err := strconv.ParseInt(item, 10, 64)
		integers = integers && err == nil && strconv.FormatInt(number, 10) == item
		for integers && width < 8 && number>>(8*width-1) != number>>63 {
			width *= 2
		}
		compactBytes += len(item) + 2
	}
	limits := []limit{s.limit(key.Type+"-max-listpack-entries", key.Items), s.limit(key.Type+"-max-listpack-value", int64(longest))}
	if integers {
		limits, compactBytes = []limit{s.limit("set-max-intset-entries", key.Items)}, compactOverhead+len(key.Name)+len(items)*width
	}
	var past limit
	for _, l := range limits {
		if l.needed > l.value {
			if past.setting != "" || !l.isNear() {
				return Threshold{}, false
			}
			past = l
		}
	}
	return Threshold{Type: key.Type, Setting: past.setting, Limit: past.value, Needed: past.needed, Keys: 1, Bytes: key.Bytes,
		SavingBytes: max(key.Bytes-int64(compactBytes), 0), Example: terminal.Name(key.Name)}, true
}
