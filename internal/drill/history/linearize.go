package history

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/anishathalye/porcupine"
)

// Verdict says whether a history is linearizable.
type Verdict string

// Undecided means that the check ran out of time, or had nothing to go on.
const (
	Linearizable    Verdict = "yes"
	NotLinearizable Verdict = "no"
	Undecided       Verdict = "unknown"
)

// searchLimit bounds the search of one key, which ordinarily takes milliseconds.
const searchLimit = 20 * time.Second

// list is the model's state. The digest stands in for the earlier tokens.
type list struct {
	length int32
	last   Token
	digest uint64
}

func (l list) push(token Token) list {
	const fnvPrime = 1099511628211
	return list{l.length + 1, token, (l.digest ^ uint64(token)) * fnvPrime}
}

// An operation's input is an Op, or a list for the final look at the whole key.
var model = porcupine.Model{
	Init: func() any { return list{} },
	Step: func(state, input, _ any) (bool, any) {
		current := state.(list)
		op, ok := input.(Op)
		switch {
		case !ok:
			return current == input, state
		case op.Kind == Read:
			return current.last == op.Token, state
		}
		return current.length+1 == op.Position, current.push(op.Token)
	},
	DescribeOperation: func(input, _ any) string {
		op, ok := input.(Op)
		switch {
		case !ok:
			return fmt.Sprintf("at the end: %v", input)
		case op.Kind == Read:
			return fmt.Sprintf("LINDEX -1 -> %d", op.Token)
		case op.Kind == UnknownWrite:
			return fmt.Sprintf("RPUSH %d, no reply, found at %d", op.Token, op.Position)
		}
		return fmt.Sprintf("RPUSH %d -> %d", op.Token, op.Position)
	},
}

func (l list) String() string { return fmt.Sprintf("%d tokens, ending in %d", l.length, l.last) }

// operations settles the unknown writes. Nothing removes a token, so in any
// linearization one that is missing at the end has not happened, and one that
// is there happened at its position, at some time after its call.
func (k Key) operations() []porcupine.Operation {
	var end time.Duration
	for _, op := range k.Ops {
		end = max(end, op.Call, op.Return)
	}
	positions, clients := k.positions(), map[int32]int{}
	operations := make([]porcupine.Operation, 0, len(k.Ops)+1)
	for _, op := range k.Ops {
		if op.Kind == UnknownWrite {
			op.Position, op.Return = positions[op.Token], end+1
		}
		if op.Kind == ReplicaRead || op.Kind == UnknownWrite && op.Position == 0 {
			continue
		}
		if clients[op.Client] == 0 {
			clients[op.Client] = len(clients) + 1
		}
		operations = append(operations, porcupine.Operation{ClientId: clients[op.Client], Input: op, Call: int64(op.Call), Return: int64(op.Return)})
	}
	var final list
	for _, token := range k.Final {
		final = final.push(token)
	}
	return append(operations, porcupine.Operation{Input: final, Call: int64(end + 2), Return: int64(end + 3)})
}

func (k Key) verdict(ctx context.Context) Verdict {
	if ctx.Err() != nil {
		return Undecided
	}
	switch porcupine.CheckOperationsTimeout(model, k.operations(), searchLimit) {
	case porcupine.Ok:
		return Linearizable
	case porcupine.Illegal:
		return NotLinearizable
	}
	return Undecided
}

// Draw writes a web page that shows how far the key's history can be linearized.
func (k Key) Draw(page io.Writer) error {
	_, info := porcupine.CheckOperationsVerbose(model, k.operations(), searchLimit)
	return porcupine.Visualize(model, info, page)
}
