package engine

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

// Extensions is what one node's modules keep besides keys: indexers, definitions and settings.
type Extensions struct {
	stores   []*Store
	indexers []Indexer
	// following has a flag for each indexer. It is changed under every lane, as are definitions and governed.
	following   []bool
	definitions atomic.Pointer[Definitions]
	// definedBytes is the size of the definitions.
	definedBytes int64
	// governed is set once only a cluster's catalog changes the definitions.
	governed bool
	stepDue  chan struct{}

	settings []setting
	// altering orders changes of settings.
	altering sync.Mutex
}

// NewExtensions makes the indexers for a node's stores.
func NewExtensions(stores []*Store, clustered bool, clock func() int64) *Extensions {
	x := &Extensions{stores: stores, following: make([]bool, len(indexerKinds)), stepDue: make(chan struct{}, 1), settings: make([]setting, len(initialSettings))}
	x.definitions.Store(new(Definitions))
	for i, value := range initialSettings {
		x.settings[i].value.Store(value)
	}
	for _, kind := range indexerKinds {
		x.indexers = append(x.indexers, kind.make(len(stores)))
	}
	for lane, s := range stores {
		s.mirror.lane, s.mirror.call = lane, &Call{
			Stores: stores, Extensions: x, Clustered: clustered, Clock: clock, Expiry: Ignore, NoTouch: true,
			Limits: new(DefaultLimits()), Random: rand.New(rand.NewPCG(uint64(lane), 0)),
		}
	}
	return x
}

// Reporters yields the indexers that have a section in INFO, by module.
func (x *Extensions) Reporters(yield func(string, Reporter) bool) {
	for i, indexer := range x.indexers {
		if reporter, ok := indexer.(Reporter); ok && !yield(indexerKinds[i].module, reporter) {
			return
		}
	}
}

// StepDue has a signal when every lane should get a Store.StepIndexers.
func (x *Extensions) StepDue() <-chan struct{} { return x.stepDue }

func (x *Extensions) askForSteps() {
	select {
	case x.stepDue <- struct{}{}:
	default:
	}
}
