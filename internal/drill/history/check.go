package history

import (
	"context"
	"time"
)

// Findings is the judgement of a history.
type Findings struct {
	Acknowledged int `json:"acknowledged_writes"`
	// Lost counts acknowledged writes that are missing at the end.
	Lost int `json:"lost_writes"`
	// Unknown counts writes that got no reply, and Applied those of them that happened.
	Unknown int `json:"unknown_writes"`
	Applied int `json:"unknown_writes_applied"`
	// Phantoms counts tokens that were stored twice, or although refused.
	Phantoms     int `json:"phantom_writes"`
	Reads        int `json:"reads"`
	ReplicaReads int `json:"replica_reads"`
	// BadReplicaReads counts those that broke the promise of a ReplicaRead.
	BadReplicaReads int     `json:"bad_replica_reads"`
	Verdict         Verdict `json:"linearizable"`
	// Witness is a key whose history is not linearizable.
	Witness *Key `json:"-"`
	// FirstLost and LastLost bound the times when lost writes were acknowledged.
	FirstLost, LastLost time.Duration `json:"-"`
}

// Clean reports whether every promise is known to have been kept.
func (f Findings) Clean() bool {
	return f.Verdict == Linearizable && f.Lost+f.Phantoms+f.BadReplicaReads == 0
}

// Check judges each key. If ctx ends first, the verdict is at best Undecided.
func Check(ctx context.Context, keys []Key) Findings {
	findings := Findings{Verdict: Linearizable}
	for _, key := range keys {
		findings.countWrites(key)
		findings.countReads(key)
		if findings.Verdict == NotLinearizable {
			continue
		}
		switch key.verdict(ctx) {
		case NotLinearizable:
			findings.Verdict, findings.Witness = NotLinearizable, &key
		case Undecided:
			findings.Verdict = Undecided
		}
	}
	return findings
}

func (f *Findings) countWrites(key Key) {
	positions, explained := key.positions(), 0
	for _, op := range key.Ops {
		kept := positions[op.Token] > 0
		switch {
		case op.Kind == Write && kept:
			f.Acknowledged++
			explained++
		case op.Kind == Write:
			if f.Lost == 0 || op.Return < f.FirstLost {
				f.FirstLost = op.Return
			}
			f.LastLost = max(f.LastLost, op.Return)
			f.Acknowledged++
			f.Lost++
		case op.Kind == UnknownWrite && kept:
			f.Unknown++
			f.Applied++
			explained++
		case op.Kind == UnknownWrite:
			f.Unknown++
		}
	}
	f.Phantoms += len(key.Final) - explained
}

func (f *Findings) countReads(key Key) {
	positions, seen := key.positions(), map[int32]int32{}
	for _, op := range key.Ops {
		switch op.Kind {
		case Read:
			f.Reads++
		case ReplicaRead:
			f.ReplicaReads++
			position := positions[op.Token]
			if op.Token != 0 && position == 0 || position < seen[op.Client] {
				f.BadReplicaReads++
			}
			seen[op.Client] = position
		}
	}
}
