package history

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func write(token Token, position int32, call, done time.Duration) Op {
	return Op{Kind: Write, Token: token, Position: position, Call: call, Return: done}
}

func unknown(token Token, call time.Duration) Op {
	return Op{Kind: UnknownWrite, Token: token, Call: call, Return: call + 1}
}

func read(token Token, call, done time.Duration) Op {
	return Op{Kind: Read, Token: token, Call: call, Return: done}
}

func replicaRead(client int32, token Token, call time.Duration) Op {
	return Op{Kind: ReplicaRead, Client: client, Token: token, Call: call, Return: call + 1}
}

func TestHandMadeHistories(t *testing.T) {
	const yes, no = Linearizable, NotLinearizable
	first, second := write(7, 1, 10, 20), write(8, 2, 30, 40)
	for _, c := range []struct {
		name                string
		ops                 []Op
		final               []Token
		verdict             Verdict
		lost, phantoms, bad int
	}{
		{"writes in turn", []Op{read(0, 1, 2), first, read(7, 21, 22), second}, []Token{7, 8}, yes, 0, 0, 0},
		{"overlapping writes in either order", []Op{write(7, 2, 10, 40), write(8, 1, 20, 30)}, []Token{8, 7}, yes, 0, 0, 0},
		{"reads during a write see either side", []Op{first, read(0, 11, 12), read(7, 13, 14)}, []Token{7}, yes, 0, 0, 0},
		{"the last write is lost", []Op{first, second}, []Token{7}, no, 1, 0, 0},
		{"two primaries give out one position", []Op{first, write(8, 1, 15, 25)}, []Token{8}, no, 1, 0, 0},
		{"the key is lost", []Op{first, second}, nil, no, 2, 0, 0},
		{"writes against real time", []Op{write(7, 2, 10, 20), write(8, 1, 30, 40)}, []Token{8, 7}, no, 0, 0, 0},
		{"earlier writes change places", []Op{first, second, write(9, 3, 50, 60)}, []Token{8, 7, 9}, no, 0, 0, 0},
		{"a stale read", []Op{first, second, read(7, 41, 42)}, []Token{7, 8}, no, 0, 0, 0},
		{"a read goes back during a write", []Op{first, read(7, 11, 12), read(0, 13, 14)}, []Token{7}, no, 0, 0, 0},
		{"an unknown write never happens", []Op{unknown(6, 1), first}, []Token{7}, yes, 0, 0, 0},
		{"an unknown write happens long after", []Op{unknown(6, 1), first, read(7, 50, 60)}, []Token{7, 6}, yes, 0, 0, 0},
		{"an unknown write happens before its call", []Op{write(7, 2, 10, 20), unknown(6, 30)}, []Token{6, 7}, no, 0, 0, 0},
		{"an unknown write is read and then lost", []Op{unknown(6, 1), read(6, 5, 6)}, nil, no, 0, 0, 0},
		{"an unknown write happens twice", []Op{unknown(6, 1)}, []Token{6, 6}, no, 0, 1, 0},
		{"a refused write happens", []Op{first}, []Token{7, 5}, no, 0, 1, 0},
		{"a replica is stale", []Op{first, second, replicaRead(1, 0, 50), replicaRead(1, 7, 60)}, []Token{7, 8}, yes, 0, 0, 0},
		{"another connection is further behind", []Op{first, second, replicaRead(1, 8, 50), replicaRead(2, 7, 60)}, []Token{7, 8}, yes, 0, 0, 0},
		{"a replica goes back", []Op{first, second, replicaRead(1, 8, 50), replicaRead(1, 7, 60)}, []Token{7, 8}, yes, 0, 0, 1},
		{"a replica shows a write that is then lost", []Op{unknown(6, 1), replicaRead(1, 6, 5)}, nil, yes, 0, 0, 1},
	} {
		sound := Key{Name: "sound", Ops: []Op{first}, Final: []Token{7}}
		got := Check(t.Context(), []Key{sound, {Name: c.name, Ops: c.ops, Final: c.final}, sound})
		if got.Verdict != c.verdict || got.Lost != c.lost || got.Phantoms != c.phantoms || got.BadReplicaReads != c.bad {
			t.Errorf("%s: got %+v", c.name, got)
		}
		if got.Clean() != (c.verdict == yes && c.bad == 0) {
			t.Errorf("%s: Clean is %v", c.name, got.Clean())
		}
		if c.verdict == no {
			var page strings.Builder
			if err := got.Witness.Draw(&page); err != nil || got.Witness.Name != c.name || !strings.Contains(page.String(), "at the end") {
				t.Errorf("%s: the witness is %s, drawn with %v", c.name, got.Witness.Name, err)
			}
		}
	}
}

func TestAnUnfinishedCheckIsNotAPass(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got := Check(ctx, []Key{{Ops: []Op{write(7, 1, 1, 2)}, Final: []Token{7}}}); got.Verdict != Undecided || got.Clean() {
		t.Errorf("got %+v", got)
	}
}

// A plain list, with each operation's interval spread around its true moment.
func TestRandomHistoriesPassUntilAWriteIsRemoved(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		key, last := Key{}, Token(0)
		var acknowledged []Token
		for i := range 1000 {
			token, now := Token(i+1), time.Duration(100+10*i)
			call, done := now-time.Duration(random.IntN(80)), now+time.Duration(random.IntN(80))
			switch draw := random.IntN(10); {
			case draw < 3:
				key.Ops = append(key.Ops, read(last, call, done))
			case draw == 3:
				key.Ops = append(key.Ops, unknown(token, call))
			case draw == 4:
				key.Final, last = append(key.Final, token), token
				key.Ops = append(key.Ops, unknown(token, call))
			default:
				key.Final, last, acknowledged = append(key.Final, token), token, append(acknowledged, token)
				key.Ops = append(key.Ops, write(token, int32(len(key.Final)), call, done))
			}
		}
		if got := Check(t.Context(), []Key{key}); !got.Clean() || got.Acknowledged != len(acknowledged) {
			t.Fatalf("seed %d: got %+v", seed, got)
		}
		victim := acknowledged[random.IntN(len(acknowledged))]
		key.Final = slices.DeleteFunc(key.Final, func(token Token) bool { return token == victim })
		if got := Check(t.Context(), []Key{key}); got.Verdict != NotLinearizable || got.Lost != 1 {
			t.Fatalf("seed %d, without %d: got %+v", seed, victim, got)
		}
	}
}
