package shard

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/resp"
)

// Extensions returns what the node's modules keep besides keys.
func (k *Keyspace) Extensions() *engine.Extensions { return k.extensions }

// GovernDefinitions makes the modules' definitions those that the cluster has.
func (k *Keyspace) GovernDefinitions(all engine.Definitions) {
	k.Freeze(func() { k.extensions.Govern(all) })
}

// OwesUndefining reports, once, that the session has flushed a cluster's node which has definitions.
func (s *Session) OwesUndefining() bool {
	owes := s.call.OwesUndefining
	s.call.OwesUndefining = false
	return owes
}

// appendDefinitions gives each module a field, which holds an engine.Redefine command.
func appendDefinitions(b []byte, all engine.Definitions) []byte {
	for _, module := range slices.Sorted(maps.Keys(all)) {
		args := [][]byte{[]byte(module), []byte(strconv.Itoa(len(all[module])))}
		for _, name := range slices.Sorted(maps.Keys(all[module])) {
			args = append(args, []byte(name), []byte(all[module][name]))
		}
		// Selecting ends the file's header, whose fields are read before anyone listens.
		b = rdb.AppendAux(rdb.AppendSelectDB(b, 0), rdb.Aux{Name: rdb.DefinitionsField, Value: string(resp.AppendCommand(nil, engine.Redefine, args...))})
	}
	return b
}

func (k *Keyspace) loadDefinitions(field []byte) error {
	parser := resp.Parser{MaxBulkBytes: math.MaxInt64}
	args, length, err := parser.Parse(field, nil)
	if length != len(field) || len(args) == 0 {
		err = errors.New("they are cut short")
	}
	if err == nil {
		k.Freeze(func() { err = k.extensions.Redefine(args[1:]) })
	}
	if err != nil {
		return fmt.Errorf("a module's definitions cannot be read: %w", err)
	}
	return nil
}

// stepIndexers gives the indexers' background work up to a core. Going round
// the lanes leaves each to its clients for most of the time.
func (k *Keyspace) stepIndexers() {
	s := k.NewSession(nil)
	for {
		select {
		case <-k.stop:
			return
		case <-k.extensions.StepDue():
		}
		// A round of upkeep starts this over, with every lane.
		for left := k.allLanes(); left != 0; {
			for i := range k.lanes {
				if lane := laneSet(1) << i; left&lane != 0 {
					k.lock(lane)
					more := k.stores[i].StepIndexers()
					if k.unlock(lane); more {
						s.yieldIfDue()
					} else {
						left &^= lane
					}
				}
			}
			select {
			case <-k.stop:
				return
			case <-k.extensions.StepDue():
				left = k.allLanes()
			default:
			}
		}
	}
}

// VisitLanes calls visit under each lane in turn. It may only read.
func (k *Keyspace) VisitLanes(visit func(lane int)) {
	for i := range k.lanes {
		k.lanes[i].survey(func(*lane) { visit(i) })
	}
}
