package timeseries

import (
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

const maxLabels = 1024

// options are those of the commands that write. A nil or negative one was not given.
type options struct {
	retention, chunkBytes, ignoreTime int64
	ignoreValue                       float64
	raw                               bool
	policy, onDuplicate               int
	timestamp                         []byte
	labels                            []label
}

var noOptions = options{retention: -1, chunkBytes: -1, ignoreTime: -1, policy: -1, onDuplicate: -1}

func validChunkBytes(n int64) bool { return n%8 == 0 && 48 <= n && n <= 1<<20 }

// words is the arguments yet to be read.
type words [][]byte

// next returns nil after the last.
func (w *words) next() (word []byte) {
	if len(*w) > 0 {
		word, *w = (*w)[0], (*w)[1:]
	}
	return word
}

func (w *words) int() (int64, bool) {
	n, err := engine.Int(w.next())
	return n, err == nil
}

func (w *words) policy() (int, error) {
	if len(*w) == 0 {
		return 0, engine.Error("ERR TSDB: Couldn't parse DUPLICATE_POLICY")
	} else if p := oneOf(policyNames, w.next()); p >= 0 {
		return p, nil
	}
	return 0, engine.Error("ERR TSDB: Unknown DUPLICATE_POLICY")
}

func errUnknown(word []byte) error {
	return engine.Errorf("ERR TSDB: unknown argument '%s'", engine.Quotable(word))
}

func (o *options) parse(rest words) (err error) {
	var ok bool
	for len(rest) > 0 && err == nil {
		switch word := rest.next(); {
		case engine.Is(word, "retention"):
			if o.retention, ok = rest.int(); !ok || o.retention < 0 {
				return engine.Error("ERR TSDB: Couldn't parse RETENTION")
			}
		case engine.Is(word, "chunk_size"):
			if o.chunkBytes, ok = rest.int(); !ok {
				return engine.Error("ERR TSDB: Couldn't parse CHUNK_SIZE")
			} else if !validChunkBytes(o.chunkBytes) {
				return engine.Error("ERR TSDB: CHUNK_SIZE value must be a multiple of 8 in the range [48 .. 1048576]")
			}
		case engine.Is(word, "uncompressed"), engine.Is(word, "compressed"):
			o.raw = engine.Is(word, "uncompressed")
		case engine.Is(word, "encoding"):
			encoding := oneOf([]string{"compressed", "uncompressed"}, rest.next())
			if o.raw = encoding == 1; encoding < 0 {
				return engine.Error("ERR TSDB: unknown ENCODING parameter")
			}
		case engine.Is(word, "duplicate_policy"):
			o.policy, err = rest.policy()
		case engine.Is(word, "on_duplicate"):
			o.onDuplicate, err = rest.policy()
		case engine.Is(word, "timestamp"):
			if given := rest.next(); given == nil {
				return errTimestamp
			} else if o.timestamp == nil {
				o.timestamp = given
			}
		case engine.Is(word, "ignore"):
			err = o.parseIgnore(&rest)
		case engine.Is(word, "labels"):
			err = o.parseLabels(&rest)
		default:
			return errUnknown(word)
		}
	}
	return err
}

func (o *options) parseIgnore(rest *words) error {
	var timeOK, valueOK bool
	o.ignoreTime, timeOK = rest.int()
	if o.ignoreValue, valueOK = extension.ParseFloat(rest.next()); !timeOK || !valueOK {
		return engine.Error("ERR TSDB: Couldn't parse IGNORE")
	} else if o.ignoreTime < 0 || o.ignoreValue < 0 {
		return engine.Error("ERR TSDB: IGNORE arguments cannot be negative")
	}
	return nil
}

// lateOptions may follow the labels, since Redis looks for them anywhere.
var lateOptions = []string{"IGNORE", "DUPLICATE_POLICY", "ON_DUPLICATE", "RETENTION", "CHUNK_SIZE", "ENCODING", "TIMESTAMP"}

func (o *options) parseLabels(rest *words) error {
	const errLabels engine.Error = "ERR TSDB: Couldn't parse LABELS"
	if len(*rest) > 2*maxLabels {
		return engine.Errorf("ERR TSDB: a series can have at most %d labels", maxLabels)
	}
	o.labels = []label{}
	for len(*rest) > 0 && !slices.Contains(lateOptions, string((*rest)[0])) {
		l := label{string(rest.next()), string(rest.next())}
		if l.name == "" || l.value == "" || strings.ContainsAny(l.value, "(),") {
			return errLabels
		}
		o.labels = append(o.labels, l)
	}
	return nil
}

// apply sets what was given, but for the encoding.
func (o *options) apply(s *series) {
	if o.retention >= 0 {
		s.forgetExpired()
		s.retention = o.retention
		s.forgetExpired()
	}
	if o.chunkBytes >= 0 {
		s.chunkBytes = int(o.chunkBytes)
	}
	if o.policy >= 0 {
		s.policy = policy(o.policy)
	}
	if o.ignoreTime >= 0 {
		s.ignoreTime, s.ignoreValue = o.ignoreTime, o.ignoreValue
	}
	if o.labels != nil {
		s.relist(func() { s.setLabels(o.labels) })
	}
}

const errTimestamp engine.Error = "ERR TSDB: invalid timestamp"

func isNow(arg []byte) bool { return len(arg) == 1 && arg[0] == '*' }

func parseTime(c *engine.Call, arg []byte) (int64, error) {
	if isNow(arg) {
		return c.Now(), nil
	}
	time, err := engine.Int(arg)
	if err != nil {
		return 0, errTimestamp
	} else if time < 0 {
		return 0, engine.Error("ERR TSDB: invalid timestamp, must be a nonnegative integer")
	}
	return time, nil
}

// parseSample takes an infinity only from the log, where a sum may have reached one.
func parseSample(c *engine.Call, time, value []byte) (s sample, err error) {
	var ok bool
	if s.value, ok = extension.ParseFloat(value); !ok && engine.Is(bytes.TrimLeft(value, "+-"), "nan") {
		s.value, ok = math.NaN(), true
	}
	if !ok || math.IsInf(s.value, 0) && c.Expiry != engine.Ignore {
		return s, engine.Error("ERR TSDB: invalid value")
	}
	s.time, err = parseTime(c, time)
	return s, err
}

func parseAggregation(names, duration []byte) (aggregators []aggregator, spans buckets, err error) {
	const maxAggregators = 16
	if spans.duration, err = engine.Int(duration); err != nil {
		return nil, spans, engine.Error("ERR TSDB: Couldn't parse AGGREGATION")
	}
	for name := range bytes.SplitSeq(names, []byte(",")) {
		switch i := oneOf(aggregatorNames, name); {
		case len(name) == 0:
			return nil, spans, engine.Error("ERR TSDB: Empty aggregation type in list")
		case i < 0:
			return nil, spans, engine.Error("ERR TSDB: Unknown aggregation type")
		case len(aggregators) == maxAggregators:
			return nil, spans, engine.Error("ERR TSDB: Too many aggregation types")
		default:
			aggregators = append(aggregators, aggregator(i))
		}
	}
	if spans.duration <= 0 {
		return nil, spans, engine.Error("ERR TSDB: bucketDuration must be greater than zero")
	}
	return aggregators, spans, nil
}
