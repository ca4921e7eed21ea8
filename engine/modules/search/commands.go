package search

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/suggest"
)

// defined is a command that reads only definitions, and so takes no lane for it.
func defined(run func(*engine.Call) error) *engine.Gather {
	return &engine.Gather{Lead: func(c *engine.Call, _ engine.Shards) error { return run(c) }}
}

func init() {
	const (
		reads   = engine.ReadOnly
		adds    = engine.Write | engine.DenyOOM
		removes = engine.Write
	)
	extension.Register(moduleName, 80800, engine.Family(suggest.Category, []engine.Command{
		{Name: "ft.create", Arity: -5, Flags: adds, Gather: defining(create),
			Syntax: "index [ON HASH|JSON] [PREFIX count prefix ...] [FILTER expression] [option ...] SCHEMA field [AS name] type [option ...] ...", Summary: "Makes an index of hashes or JSON keys."},
		{Name: "ft.alter", Arity: -4, Flags: adds, Gather: defining(alter),
			Syntax: "index [SKIPINITIALSCAN] SCHEMA ADD field [AS name] type [option ...] ...", Summary: "Adds attributes to an index."},
		{Name: "ft.dropindex", Arity: -2, Flags: removes, Categories: engine.InDangerous, Gather: dropping(readDropIndex),
			Syntax: "index [DD]", Summary: "Removes an index, and with DD its keys."},
		{Name: "ft.drop", Arity: -2, Flags: removes, Categories: engine.InDangerous, Gather: dropping(readDrop),
			Syntax: "index [KEEPDOCS]", Summary: "Removes an index and its keys."},
		{Name: "ft.info", Arity: 2, Flags: reads, Gather: &engine.Gather{Lead: leadInfo, Answer: answerInfo},
			Syntax: "index", Summary: "Gives an index's definition, size and progress."},
		{Name: "ft._list", Arity: 1, Flags: reads, Categories: engine.InAdmin, Gather: defined(cmdList), Summary: "Lists the indexes."},
		{Name: "ft.aliasadd", Arity: 3, Flags: adds, Gather: defining(pointAlias(false)), Syntax: "alias index", Summary: "Gives an index another name."},
		{Name: "ft.aliasupdate", Arity: 3, Flags: adds, Gather: defining(pointAlias(true)), Syntax: "alias index", Summary: "Adds an alias, or moves it to another index."},
		{Name: "ft.aliasdel", Arity: 2, Flags: removes, Gather: defining(deleteAlias), Syntax: "alias", Summary: "Removes an alias."},

		{Name: "ft.search", Arity: -3, Flags: reads, Gather: gathered(newFinding),
			Syntax: "index query [RETURN count field ...] [SORTBY attribute [ASC|DESC]] [LIMIT offset count] [PARAMS count name value ...] [DIALECT n] [option ...]", Summary: "Finds the documents that match a query."},
		{Name: "ft.aggregate", Arity: -3, Flags: reads, Gather: gathered(newAggregation),
			Syntax: "index query [LOAD ...] [GROUPBY ... [REDUCE ...] ...] [APPLY expression AS name] [FILTER expression] [SORTBY ...] [LIMIT offset count] [WITHCURSOR ...] [option ...]", Summary: "Groups, computes on and sorts the documents that match a query."},
		{Name: "ft.hybrid", Arity: -7, Flags: reads, Gather: gathered(newFusion),
			Syntax: "index SEARCH query [option ...] VSIM @field $vector [option ...] [COMBINE RRF|LINEAR ...] [step ...] PARAMS count name value ...", Summary: "Ranks the hits of a text search and a vector search together."},
		{Name: "ft.profile", Arity: -5, Flags: reads, Gather: gathered(newProfile),
			Syntax: "index SEARCH|AGGREGATE|HYBRID [LIMITED] QUERY query [option ...]", Summary: "Runs a query, and accounts for each shard's work."},
		{Name: "ft.explain", Arity: -3, Flags: reads, Gather: defined(cmdExplain), Syntax: "index query [option ...]", Summary: "Shows how a query is read."},
		{Name: "ft.explaincli", Arity: -3, Flags: reads, Gather: defined(cmdExplainCLI), Syntax: "index query [option ...]", Summary: "Shows how a query is read, as a list of lines."},
		{Name: "ft.cursor", Arity: -4, Summary: "Works on the open results of FT.AGGREGATE.", Subcommands: engine.Family(suggest.Category, []engine.Command{
			{Name: "ft.cursor|read", Arity: -4, Flags: reads, Gather: defined(cursorCommand(readCursor)), Syntax: "index cursor [COUNT count]", Summary: "Gives a cursor's next rows."},
			{Name: "ft.cursor|del", Arity: 4, Flags: reads, Gather: defined(cursorCommand(deleteCursor)), Syntax: "index cursor", Summary: "Closes a cursor."},
		})},
		{Name: "ft.tagvals", Arity: 3, Flags: reads, Categories: engine.InDangerous, Gather: gathered(newTagListing),
			Syntax: "index attribute", Summary: "Lists the tags of an attribute."},
		{Name: "ft.spellcheck", Arity: -3, Flags: reads, Gather: gathered(newSpellCheck),
			Syntax: "index query [DISTANCE edits] [TERMS INCLUDE|EXCLUDE dictionary ...] [DIALECT n]", Summary: "Suggests words for those of a query that the index lacks."},

		{Name: "ft.synupdate", Arity: -4, Flags: adds, Gather: defining(updateSynonyms),
			Syntax: "index group [SKIPINITIALSCAN] word [word ...]", Summary: "Adds words to a group of synonyms."},
		{Name: "ft.syndump", Arity: 2, Flags: reads, Gather: defined(cmdSynonyms), Syntax: "index", Summary: "Lists the words that have synonyms, with their groups."},
		{Name: "ft.dictadd", Arity: -3, Flags: adds, Gather: changingDictionary(withWords), Syntax: "dictionary word [word ...]", Summary: "Adds words to a spelling dictionary."},
		{Name: "ft.dictdel", Arity: -3, Flags: removes, Gather: changingDictionary(withoutWords), Syntax: "dictionary word [word ...]", Summary: "Removes words from a spelling dictionary."},
		{Name: "ft.dictdump", Arity: 2, Flags: reads, Gather: defined(cmdDictionary), Syntax: "dictionary", Summary: "Lists the words of a spelling dictionary."},

		{Name: "ft.config", Arity: -3, Summary: "Works on the search settings, under their older names.", Subcommands: engine.Family(suggest.Category|engine.InAdmin, []engine.Command{
			{Name: "ft.config|get", Arity: 3, Gather: defined(cmdConfigGet), Syntax: "option|*", Summary: "Gives search settings."},
			{Name: "ft.config|help", Arity: 3, Gather: defined(cmdConfigHelp), Syntax: "option|*", Summary: "Describes search settings."},
			{Name: "ft.config|set", Arity: 4, Flags: engine.Admin, Gather: defined(cmdConfigSet), Syntax: "option value", Summary: "Changes a search setting on this node."},
		})},

		{Name: "ft._createifnx", Arity: -5, Flags: adds, Gather: forgiving(defining(create), "SEARCH_INDEX_EXISTS"),
			Syntax: "index ...", Summary: "Is FT.CREATE, unless the index exists."},
		{Name: "ft._alterifnx", Arity: -4, Flags: adds, Gather: forgiving(defining(alter), "SEARCH_QUERY_BAD Duplicate field"),
			Syntax: "index ...", Summary: "Is FT.ALTER, unless an attribute exists."},
		{Name: "ft._dropindexifx", Arity: -2, Flags: removes, Categories: engine.InDangerous, Gather: forgiving(dropping(readDropIndex), "SEARCH_INDEX_NOT_FOUND"),
			Syntax: "index [DD]", Summary: "Is FT.DROPINDEX, if the index exists."},
		{Name: "ft._dropifx", Arity: -2, Flags: removes, Categories: engine.InDangerous, Gather: forgiving(dropping(readDrop), "SEARCH_INDEX_NOT_FOUND"),
			Syntax: "index [KEEPDOCS]", Summary: "Is FT.DROP, if the index exists."},
		{Name: "ft._aliasaddifnx", Arity: 3, Flags: adds, Gather: forgiving(defining(pointAlias(false)), "SEARCH_INDEX_EXISTS"),
			Syntax: "alias index", Summary: "Is FT.ALIASADD, unless the alias exists."},
		{Name: "ft._aliasdelifx", Arity: 2, Flags: removes, Gather: forgiving(defining(deleteAlias), "Alias does not exist"),
			Syntax: "alias", Summary: "Is FT.ALIASDEL, if the alias exists."},

		{Name: "ft.get", Arity: 3, Flags: reads, Keys: []engine.KeySpec{engine.KeyAt(2, engine.RO|engine.Access)}, Run: cmdGetDocument, Syntax: "index key", Summary: "Gives a document's fields."},
		{Name: "ft.mget", Arity: -3, Flags: reads, Keys: []engine.KeySpec{engine.KeyRange(2, -1, 1, engine.RO|engine.Access)}, Run: cmdGetDocuments, Syntax: "index key [key ...]", Summary: "Gives several documents' fields."},
		{Name: "ft.del", Arity: -3, Flags: removes, Keys: []engine.KeySpec{engine.KeyAt(2, engine.RM|engine.Delete)}, Run: cmdDeleteDocument, Syntax: "index key [DD]", Summary: "Deletes a document's key."},
	})...)
}
