package json

import (
	"errors"
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/json/doc"
	"github.com/shoal/shoal/engine/modules/json/path"
)

// format is how a value is put in a reply.
type format uint8

const (
	asText    format = iota
	expanded1        // numbers, booleans and null as RESP3's own, and the rest as text
	expanded
	bracketed // that of JSON.RESP
)

const (
	errFormat      engine.Error = "ERR wrong reply format"
	errFormatRESP2 engine.Error = "ERR FORMAT argument is not supported on RESP2"
)

// parseFormat takes the command's own word for asText.
func parseFormat(arg []byte, text string) (format, error) {
	switch string(arg) {
	case text:
		return asText, nil
	case "EXPAND1":
		return expanded1, nil
	case "EXPAND":
		return expanded, nil
	}
	return 0, errFormat
}

// plainText readies the printer for minified text.
func (r *request) plainText() { r.printer = doc.Printer{Text: r.printer.Text[:0]} }

func (r *request) getOptions() (f format, err error) {
	r.plainText()
	r.paths = r.paths[:0]
	for i := 2; i < len(r.Args) && err == nil; i++ {
		var layout *[]byte
		switch arg := r.Args[i]; {
		case engine.Is(arg, "indent"):
			layout = &r.printer.Indent
		case engine.Is(arg, "newline"):
			layout = &r.printer.Newline
		case engine.Is(arg, "space"):
			layout = &r.printer.Space
		case engine.Is(arg, "noescape"):
			continue
		case !engine.Is(arg, "format"):
			r.paths = append(r.paths, arg)
			continue
		case !r.Reply.RESP3 && len(r.paths) == 0:
			return 0, errFormatRESP2
		}
		switch i++; {
		case i == len(r.Args):
			err = engine.ErrArity(r.Command.Name)
		case layout != nil:
			*layout = r.Args[i]
		default:
			f, err = parseFormat(r.Args[i], "STRING")
		}
	}
	if len(r.paths) == 0 {
		r.paths = append(r.paths, legacyRoot)
	}
	return f, err
}

func get(r *request) error {
	f, err := r.getOptions()
	if err != nil {
		return err
	}
	if err = r.opened(r.Read(r.Args[1], doc.Type)); err != nil {
		return err
	}
	if !r.root.Exists() {
		return r.null()
	}
	r.printer.Padding = min(spareBytes+paddingPerByte*r.root.Size(), doc.MaxBytes)
	switch {
	case f != asText && r.Reply.RESP3:
		err = r.getExpanded(f)
	case len(r.paths) > 1:
		err = r.printPaths()
	default:
		if err = r.path.Parse(r.paths[0]); err == nil {
			err = r.printMatches()
		}
	}
	if err == nil && r.printer.Padding < 0 {
		return errLargeReply
	}
	if err == nil && (f == asText || !r.Reply.RESP3) {
		r.Reply.Bulk(r.printer.Text)
	}
	return err
}

// findWeighed is find for matches that will be in the reply.
func (r *request) findWeighed() ([]path.Match, error) {
	matches, err := r.find()
	if err != nil {
		return nil, err
	}
	return matches, r.weigh(matches)
}

// printMatches prints a legacy path's match, or an array of any other's.
func (r *request) printMatches() error {
	matches, err := r.findWeighed()
	switch p := &r.printer; {
	case err != nil:
	case !r.path.Legacy:
		p.Open(doc.Array)
		for _, m := range matches {
			p.Element()
			p.Value(m.Value)
		}
		p.Close(doc.Array)
	case len(matches) == 0:
		return errNoPath
	default:
		p.Value(matches[0].Value)
	}
	return err
}

// printPaths prints an object with a member for each path. They count as legacy paths only if all are.
func (r *request) printPaths() error {
	legacy := true
	for _, text := range r.paths {
		legacy = legacy && path.IsLegacy(text)
	}
	printed := make(map[string]bool, len(r.paths))
	r.printer.Open(doc.Object)
	for _, text := range r.paths {
		if printed[string(text)] {
			continue
		}
		if err := r.path.Parse(text); err != nil {
			return err
		}
		printed[string(text)], r.path.Legacy = true, legacy
		r.printer.Member(text)
		if err := r.printMatches(); err != nil {
			return err
		}
	}
	r.printer.Close(doc.Object)
	return nil
}

func (r *request) getExpanded(f format) error {
	r.Reply.Array(len(r.paths))
	for _, text := range r.paths {
		if err := r.path.Parse(text); err != nil {
			return err
		}
		r.path.Legacy = false
		matches, err := r.findWeighed()
		if err != nil {
			return err
		}
		r.Reply.Array(len(matches))
		for _, m := range matches {
			r.replyValue(m.Value, f)
		}
	}
	return nil
}

func (r *request) replyValue(v doc.Value, f format) {
	switch kind := v.Kind(); {
	case f == asText || f == expanded1 && (kind == doc.String || kind.IsContainer()):
		r.printer.Text = r.printer.Text[:0]
		r.printer.Value(v)
		r.Reply.Bulk(r.printer.Text)
	case kind == doc.Null:
		r.Reply.Null()
	case kind == doc.Bool && f == bracketed:
		r.Reply.Status(strconv.FormatBool(v.Bool()))
	case kind == doc.Bool:
		r.Reply.Bool(v.Bool())
	case kind == doc.String:
		r.Reply.Bulk(v.Text())
	case kind.IsNumber():
		if n, fits := v.Int(); fits {
			r.Reply.Int64(n)
		} else {
			r.Reply.Double(v.Float())
		}
	default:
		r.replyContainer(v, f)
	}
}

func (r *request) replyContainer(v doc.Value, f format) {
	switch isObject := v.Kind() == doc.Object; {
	case f == bracketed && isObject:
		r.Reply.Array(1 + 2*v.Len())
		r.Reply.Status("{")
	case f == bracketed:
		r.Reply.Array(1 + v.Len())
		r.Reply.Status("[")
	case isObject:
		r.Reply.Map(v.Len())
	default:
		r.Reply.Array(v.Len())
	}
	for it := v.Items(); it.Next(); r.replyValue(it.Value, f) {
		if it.Key.Exists() {
			r.Reply.Bulk(it.Key.Text())
		}
	}
}

func mget(r *request) error {
	names := r.Args[1 : len(r.Args)-1]
	if err := r.parsePath(len(r.Args) - 1); err != nil {
		return err
	}
	r.Reply.Array(len(names))
	for _, name := range names {
		if r.plainText(); r.opened(r.Read(name, doc.Type)) != nil || !r.root.Exists() || r.Reply.Overflowed() {
			r.Reply.Null()
		} else if err := r.printMatches(); err == nil {
			r.Reply.Bulk(r.printer.Text)
		} else if errors.Is(err, errNoPath) {
			r.Reply.Null()
		} else {
			return err
		}
		if r.key != nil {
			r.key.Close()
		}
	}
	return nil
}

func asRESP(r *request) error {
	matches, err := r.read(1)
	switch {
	case err != nil:
		return err
	case !r.root.Exists():
		return r.null()
	case r.path.Legacy && len(matches) == 0:
		return errNoPath
	}
	if err := r.weigh(matches); err != nil {
		return err
	}
	r.replyEach(matches, func(v doc.Value) { r.replyValue(v, bracketed) })
	return nil
}
