package search_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/builtin"
	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/engine/extension"
)

// interrupted is a node on which something else runs whenever a query lets go of a lane.
type interrupted struct {
	*enginetest.Node
	t         *testing.T
	call      *engine.Call
	meanwhile func()
	// loss is the error of a pause after which the lane cannot be had again.
	loss error
}

func (n *interrupted) Local() (engine.Lanes, bool)         { return n, true }
func (*interrupted) Ask([]byte) ([][]byte, error)          { panic("a lone node asks no other") }
func (*interrupted) Define(func(engine.Draft) error) error { panic("a query defines nothing") }
func (*interrupted) Leave()                                {}
func (*interrupted) Share(int) engine.Share                { return engine.Whole }
func (*interrupted) AllWhole() bool                        { return true }
func (n *interrupted) Enter(int) error                     { return n.Pause() }

func (n *interrupted) Pause() error {
	n.call.CloseAll()
	n.meanwhile()
	return n.loss
}

func (n *interrupted) must(args ...string) {
	if reply := n.Do(args...); reply.Kind == '-' {
		n.t.Fatalf("%q: %v", args, reply)
	}
}

func (n *interrupted) ask(words ...string) (enginetest.Reply, error) {
	var args [][]byte
	for _, word := range append(words, "PARAMS", "2", "zero", "\x00", "DIALECT", "2", "TIMEOUT", "0") {
		args = append(args, []byte(word))
	}
	command, _ := engine.NewIndex(builtin.All()...).Resolve(args)
	n.call = &engine.Call{Reply: new(extension.Reply), Limits: &n.Limits, Stores: n.Call.Stores, Extensions: n.Call.Extensions}
	n.call.SetNow(n.Call.Now())
	n.call.BeginGather(command, args)
	err := command.Gather.Lead(n.call, n)
	reply, _ := enginetest.ParseReply(n.call.Reply.Buf)
	return reply, err
}

const lasting, changing = 300, 1500

// write gives every version of a key the same matches. Only lasting ones have the tag.
func (n *interrupted) write(i int, random *rand.Rand) {
	tag, distance := "lasting", byte(i%50)
	if i >= lasting {
		tag, distance = "changing"+strconv.Itoa(random.IntN(500)), byte(100+random.IntN(100))
	}
	n.must("HSET", strconv.Itoa(i), "t", fmt.Sprintf("red houses word%d", random.IntN(2000)), "g", tag, "n", strconv.Itoa(i), "v", string([]byte{distance}))
}

func newInterrupted(t *testing.T, random *rand.Rand) *interrupted {
	n := &interrupted{Node: enginetest.New(t), t: t}
	n.must(strings.Fields("FT.CREATE x SCHEMA t TEXT g TAG n NUMERIC SORTABLE v VECTOR FLAT 6 TYPE UINT8 DIM 1 DISTANCE_METRIC L2")...)
	for i := range lasting + changing {
		n.write(i, random)
	}
	return n
}

func TestPausedQueriesFindEachLastingKeyOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	n, fields := newInterrupted(t, random), 0
	n.meanwhile = func() {
		for range 60 {
			if i := random.IntN(lasting + changing); i >= lasting && random.IntN(4) == 0 {
				n.must("DEL", strconv.Itoa(i))
			} else {
				n.write(i, random)
			}
		}
		if fields++; fields%40 == 0 {
			n.must("FT.ALTER", "x", "SCHEMA", "ADD", "f"+strconv.Itoa(fields), "TAG")
		}
	}
	var want []string
	for i := range lasting {
		want = append(want, strconv.Itoa(i))
	}
	slices.Sort(want)
	for _, query := range []string{
		`"red houses" @g:{lasting}`, "house -@g:{chang*}", "@g:{*ing} @n:[0 299]", "%hauses% @v:[VECTOR_RANGE 2500 $zero]", "red=>[KNN 300 @v $zero]",
	} {
		for _, options := range []string{"FT.SEARCH RETURN 1 n LIMIT 0 5000", "FT.SEARCH RETURN 1 n SORTBY g DESC LIMIT 0 5000", "FT.AGGREGATE LOAD 1 n"} {
			reply, err := n.ask(slices.Insert(strings.Fields(options), 1, "x", query)...)
			var got []string
			for _, item := range reply.Items {
				if len(item.Items) > 0 {
					got = append(got, item.Items[len(item.Items)-1].Text)
				}
			}
			if slices.Sort(got); err != nil || reply.Items[0].Text != strconv.Itoa(lasting) || !slices.Equal(got, want) {
				t.Errorf("%s %s: %d keys of %.10s, %v", query, options, len(got), reply, err)
			}
		}
	}
}

func TestQueryStopsWhereItLosesItsLane(t *testing.T) {
	n := newInterrupted(t, rand.New(rand.NewPCG(5, 6)))
	const request = "FT.SEARCH x wor* NOCONTENT WITHSCORES"
	want, lost := n.Do(strings.Fields(request)...).String(), errors.New("the slots have moved")
	for last := 1; ; last++ {
		pauses := 0
		n.loss, n.meanwhile = nil, func() {
			if pauses++; pauses == last {
				n.loss = lost
			}
		}
		reply, err := n.ask(strings.Fields(request)...)
		if pauses < last && reply.String() == want {
			return
		} else if pauses != last || !errors.Is(err, lost) {
			t.Fatalf("after pause %d of %d: %v, %v", last, pauses, reply, err)
		}
	}
}

func TestPausedQueryOutlivesItsIndex(t *testing.T) {
	for _, ending := range []string{"FLUSHALL", "FT.DROPINDEX x", "FT.DROPINDEX x DD"} {
		random := rand.New(rand.NewPCG(3, 4))
		n, pauses := newInterrupted(t, random), 0
		n.meanwhile = func() {
			if pauses++; pauses == 6 {
				n.must(strings.Fields(ending)...)
				n.must("FT.CREATE", "x", "SCHEMA", "other", "TEXT")
			}
		}
		if _, err := n.ask("FT.AGGREGATE", "x", "wor*", "LOAD", "*"); err == nil || !strings.HasPrefix(err.Error(), "SEARCH_INDEX_DROPPED_BG") {
			t.Errorf("%s: got %v", ending, err)
		}
	}
}
