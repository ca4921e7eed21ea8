package query

// An Explainer names and expands what a tree only numbers.
type Explainer struct {
	FieldName  func(number int) string
	TextFields []string // The names of the text fields, by their Field.Bit.
	// Expand returns the other words that a Term stands for, as the index
	// spells them: "+stem", "~synonym group", "<phonetic code". It may be nil.
	Expand func(term *Node) []string
}

// Explain returns the reply to FT.EXPLAIN. FT.EXPLAINCLI splits it at each newline.
func Explain(_ *Node, _ Explainer) string { return "" }
