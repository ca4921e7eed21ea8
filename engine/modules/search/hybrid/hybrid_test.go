package hybrid

import (
	"bytes"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/engine/enginetest/replies"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/expr"
	"github.com/shoal/shoal/engine/modules/search/pipeline"
)

// prepare finds a, b and c by text, and c and d by vector. Each has an attribute n.
func prepare(command string) (*Request, Hits, error) {
	r, err := Parse(bytes.Fields([]byte(command + " PARAMS 2 v blob")))
	if err == nil {
		err = r.Compile(func(name string) (bool, bool) { return name == "n", false })
	}
	if err != nil {
		return nil, Hits{}, err
	}
	hit := func(key string, score, n float64) Hit {
		row := make([]expr.Value, len(r.Inputs()))
		for i, input := range r.Inputs() {
			if input.Kind == pipeline.Attribute {
				row[i] = expr.Number(n)
			}
		}
		return Hit{Key: []byte(key), Score: score, Row: row}
	}
	return r, Hits{Text: []Hit{hit("a", 4, 1), hit("b", 2, 2), hit("c", 1, 1)}, Vector: []Hit{hit("c", 0, 1), hit("d", 3, 2)}}, nil
}

func decode(w *extension.Reply) replies.Reply {
	reply, _ := replies.Parse(w.Buf)
	w.Buf = nil
	return reply
}

func unquoted(reply replies.Reply) string { return strings.ReplaceAll(reply.String(), `"`, "") }

func answer(command string, resp3 bool) (replies.Reply, error) {
	r, hits, err := prepare(command)
	if err != nil {
		return replies.Reply{}, err
	}
	result, err := r.Fuse(hits, pipeline.Limits{})
	if err != nil {
		return replies.Reply{}, err
	}
	w := extension.Reply{RESP3: resp3}
	Write(&w, result, 1500*time.Microsecond)
	return decode(&w), nil
}

// A result that is no array is part of an error.
const cases = `
	SEARCH q VSIM @f $v LIMIT 0 2 -> [[__key c __score 0.032266458496] [__key a __score 0.016393442623]]
	2 SEARCH q VSIM @f $v COMBINE RRF 4 CONSTANT 1 WINDOW 1 -> [[__key a __score 0.5] [__key c __score 0.5]]
	SEARCH q VSIM @f $v COMBINE LINEAR 4 ALPHA 1 BETA 10 LOAD 1 @__score -> [[__score 11] [__score 4] [__score 2.5] [__score 2]]
	SEARCH q YIELD_SCORE_AS t VSIM @f $v YIELD_SCORE_AS s COMBINE LINEAR 2 YIELD_SCORE_AS all LIMIT 0 2 -> [[__key a all 1.2 t 4] [__key c all 1 t 1 s 1]]
	SEARCH q VSIM @f $v FILTER @n:[1] FILTER @n==1 LOAD 4 @n @__key AS k -> [[n 1 k c] [n 1 k a]]
	SEARCH q VSIM @f $v LOAD 1 @__key SORTBY 2 @n DESC -> [[__key b n 2] [__key d n 2] [__key c n 1] [__key a n 1]]
	SEARCH q VSIM @f $v GROUPBY 1 @n REDUCE TOLIST 1 @__key AS keys -> [[n 1 keys [a c]] [n 2 keys [b d]]]
	SEARCH q NOPE -> in SEARCH
	SEARCH q DIALECT 2 -> DIALECT is not supported
	3 SEARCH q -> only two subqueries
	SEARCH q VSIM f $v -> Missing @ prefix
	SEARCH q VSIM @f blob -> starting with $
	SEARCH q VSIM @f $w -> Parameter not found
	SEARCH q VSIM @f $v KNN 2 EF_RUNTIME 5 -> Missing required argument K
	SEARCH q VSIM @f $v KNN 4 K 1 K 2 -> Duplicate K argument
	SEARCH q VSIM @f $v KNN 2 K 0 -> Invalid K value
	SEARCH q VSIM @f $v RANGE 1 RADIUS -> positive even number
	SEARCH q VSIM @f $v FILTER 3 x POLICY NOPE -> invalid hybrid policy
	SEARCH q VSIM @f $v COMBINE LINEAR 2 ALPHA 1 -> Missing value for BETA
	SEARCH q VSIM @f $v COMBINE RRF 2 WINDOW 1000001 -> WINDOW exceeds
	SEARCH q VSIM @f $v NOSORT SORTBY 1 @n -> NOSORT is not allowed
	SEARCH q VSIM @f $v LOAD 1 n -> Missing prefix
	SEARCH q YIELD_SCORE_AS s VSIM @f $v YIELD_SCORE_AS s -> more than once
	SEARCH q VSIM @f $v NOPE -> Unknown argument`

func TestCommands(t *testing.T) {
	for line := range strings.Lines(strings.TrimSpace(cases)) {
		command, want, _ := strings.Cut(strings.TrimSpace(line), " -> ")
		reply, err := answer(command, false)
		if err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", command, err, want)
		} else if err == nil && unquoted(reply.Items[3]) != want {
			t.Errorf("%s\n got %s\nwant %s", command, unquoted(reply.Items[3]), want)
		}
	}
}

func TestReplyShapes(t *testing.T) {
	for resp3, want := range map[bool]string{
		false: "[total_results 4 results [[n 1]] warnings [] execution_time 1.5]",
		true:  "%[total_results 4 results [%[n 1]] warnings [] execution_time ,1.5]",
	} {
		if reply, err := answer("SEARCH q VSIM @f $v LOAD 1 @n LIMIT 0 1", resp3); err != nil || unquoted(reply) != want {
			t.Error(unquoted(reply), err)
		}
	}
}

func TestSearchesAsParsed(t *testing.T) {
	r, _, err := prepare("SEARCH q SCORER TFIDF VSIM @f $v KNN 4 K 50 EF_RUNTIME 7 FILTER 5 x POLICY batches BATCH_SIZE 3 TIMEOUT 20")
	if err != nil {
		t.Fatal(err)
	}
	if v := r.Vector; r.Text.Query != "q" || r.Text.Scorer != "TFIDF" || r.Timeout != 20*time.Millisecond ||
		v.Field != "f" || string(v.Blob) != "blob" || v.K != defaultWindow || v.EFRuntime != 7 || v.Filter != "x" || v.Policy != "BATCHES" || v.BatchSize != 3 {
		t.Errorf("%+v", r)
	}
}

func TestEachSearchGetsACursor(t *testing.T) {
	r, hits, _ := prepare("SEARCH q VSIM @f $v WITHCURSOR COUNT 2")
	var w extension.Reply
	var cursors pipeline.Cursors
	if err := r.OpenCursors(&w, hits, pipeline.Limits{}, &cursors, pipeline.Owner{}, 0); err != nil {
		t.Fatal(err)
	}
	ids := decode(&w).Texts()
	for i, want := range []string{"[3 [__key a __score 4] [__key b __score 2]]", "[2 [__key c __score 1] [__key d __score 0.25]]"} {
		id, _ := strconv.ParseInt(ids[2*i+1], 10, 64)
		if err := cursors.Read(&w, id, pipeline.Owner{}, 0, 0); err != nil {
			t.Fatal(err)
		}
		if got := unquoted(decode(&w).Items[0]); got != want {
			t.Errorf("%s has %s", ids[2*i], got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for line := range strings.Lines(cases) {
		command, _, _ := strings.Cut(line, " -> ")
		f.Add(command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		if reply, err := answer(command, true); err == nil && len(reply.Items) != 8 {
			t.Error(reply)
		}
	})
}
