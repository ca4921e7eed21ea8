package suggest_test

import (
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
	_ "github.com/shoal/shoal/engine/modules/search/suggest"
)

func TestSuggestions(t *testing.T) {
	enginetest.Script(t, `
		FT.SUGGET s he                            -> []
		FT.SUGLEN s                               -> 0
		FT.SUGADD s nothing 0                     -> 0
		EXISTS s                                  -> 0
		FT.SUGADD s hello 1 PAYLOAD first         -> 1
		FT.SUGADD s hell 1                        -> 2
		FT.SUGGET s hell FUZZY MAX 3 WITHSCORES   -> ["hell" "2147483648" "hello" "0.7071067690849304"]
		FT.SUGGET s hell TRIM                     -> ["hell"]
		FT.SUGADD s "Help me" 1                   -> 3
		FT.SUGGET s HEL                           -> ["hell" "hello" "Help me"]
		FT.SUGADD s hello 2 INCR                  -> 3
		FT.SUGGET s hel MAX 2 WITHPAYLOADS        -> ["hello" "first" "hell" nil]
		FT.SUGGET s jello                         -> []
		FT.SUGGET s jello FUZZY                   -> ["hello"]
		TYPE s                                    -> trietype0
		FT.SUGDEL s "help me"                     -> 0
		FT.SUGDEL s "Help me"                     -> 1
		COPY s t                                  -> 1
		FT.SUGDEL s hell                          -> 1
		FT.SUGDEL s hello                         -> 1
		EXISTS s                                  -> 0
		FT.SUGLEN t                               -> 2
	`)
}

func TestRefusals(t *testing.T) {
	enginetest.Script(t, `
		FT.SUGADD s x one          -> -ERR invalid score
		FT.SUGADD s x 1 PAYLOAD    -> -Invalid payload: Expected an argument, but none provided
		FT.SUGADD s x inf          -> 1
		FT.SUGADD s x -inf INCR    -> -ERR resulting score is not a number (NaN)
		FT.SUGADD s `+strings.Repeat("x", 256)+` 1 -> -ERR a suggestion has at most 255 characters
		FT.SUGGET s x MAX 0        -> -SEARCH_PARSE_ARGS MAX: Value is outside acceptable bounds
		FT.SUGGET s x SOON         -> -SEARCH_PARSE_ARGS Unrecognized argument: SOON
		SET plain v                -> OK
		FT.SUGLEN plain            -> -WRONGTYPE Operation against a key holding the wrong kind of value
	`)
}
