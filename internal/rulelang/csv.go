package rulelang

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// The columns of a table.
const (
	columnFrom = iota
	columnTo
	columnStatus
	columns
)

// headings are the words by which a header names each column.
var headings = [columns][]string{
	{"from", "source", "old", "origin", "original"},
	{"to", "target", "destination", "new"},
	{"status", "code"},
}

// A tableReader fills a Table from CSV.
type tableReader struct {
	*Table
	csv      *csv.Reader
	text     string
	position [columns]int // of each column among the cells, or -1
	width    int          // of the header that gave the positions, if one did
	skipped  []int        // the lines of rows with several cells that were taken for a header
	begun    bool         // the rows above the first redirect are past
	from, to source
	last     []func() // what to do once all rows are read
	errs     []Error
}

// ReadTable returns the redirects in CSV text, whose lines end in \n, or its mistakes.
func ReadTable(text string) (*Table, []Error) {
	rows := min(strings.Count(text, "\n"), strings.Count(text, "/")/2)
	r := &tableReader{
		Table: &Table{rows: make(map[uint64]row, rows), text: make([]byte, 0, len(text))},
		csv:   newCSV(text, separatorOf(text)), text: text,
	}
	for len(r.errs) < maxErrors {
		cells, err := r.csv.Read()
		if e, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, append(r.errs, Error{Place: Place{e.StartLine, 1}, Cause: e.Err.Error()})
		} else if err != nil {
			break
		}
		r.read(cells)
	}
	if len(r.skipped) > 1 {
		r.errs = append(r.errs, Error{Place: Place{r.skipped[1], 1}, Cause: "expected from,to[,status], such as /old,/new,301"})
	}
	if r.errs != nil {
		return nil, r.errs
	}
	for _, do := range r.last {
		do()
	}
	return r.Table, nil
}

func newCSV(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.Comment, r.FieldsPerRecord, r.ReuseRecord, r.TrimLeadingSpace = separator, '#', -1, true, separator != '\t'
	return r
}

// separatorOf returns the one with which a row of two URLs comes soonest.
func separatorOf(text string) rune {
	best, soonest := ',', 100
	for _, separator := range ",;\t|" {
		r := newCSV(text, separator)
		for row := 0; row < soonest; row++ {
			if cells, err := r.Read(); errors.Is(err, io.EOF) {
				break
			} else if err == nil && len(urlsAmong(cells)) >= 2 {
				best, soonest = separator, row
			}
		}
	}
	return best
}

// urlsAmong returns the positions of the cells that start like a path or URL.
func urlsAmong(cells []string) (positions []int) {
	for i, cell := range cells {
		if scheme, rest := cutScheme(strings.TrimSpace(cell)); scheme != "" || strings.HasPrefix(rest, "/") {
			positions = append(positions, i)
		}
	}
	return positions
}

func (r *tableReader) read(cells []string) {
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	if len(cells) == 0 || strings.HasPrefix(cells[0], "#") || !r.begun && !r.begin(cells) {
		return
	}
	var values [columns]string
	for column, i := range r.position {
		if 0 <= i && i < len(cells) {
			values[column] = cells[i]
		}
	}
	if r.width > 0 && len(cells) > r.width && r.position[columnStatus] < r.width {
		r.fail(r.width, errors.New("this row has more cells than the header; put quotes round a cell that has the separator in it"))
	} else if column, err := r.redirect(values); err != nil {
		r.fail(min(r.position[column], len(cells)-1), err)
	}
}

// begin reads a row that may be a title or the header, and reports whether it is the first redirect.
func (r *tableReader) begin(cells []string) bool {
	urls, named := urlsAmong(cells), headingsAmong(cells)
	switch from, to := named[columnFrom], named[columnTo]; {
	case len(urls) == 0 && from >= 0 && to >= 0 && from != to:
		if r.position, r.width, r.skipped = named, len(cells), nil; named[columnStatus] < 0 && max(from, to) == len(cells)-1 {
			r.position[columnStatus] = len(cells)
		}
		return false
	case len(urls) == 0 && (r.width == 0 || len(cells) == 1):
		if line, _ := r.csv.FieldPos(0); len(cells) > 1 {
			r.skipped = append(r.skipped, line)
		}
		return false
	case r.width == 0 && len(urls) >= 2:
		r.position = [columns]int{urls[0], urls[1], urls[1] + 1}
	case r.width == 0:
		r.position = [columns]int{0, 1, 2}
	}
	r.begun = true
	return true
}

// headingsAmong returns the position of the cell that names each column, or -1.
func headingsAmong(cells []string) (position [columns]int) {
	for column, words := range headings {
		position[column] = slices.IndexFunc(cells, func(cell string) bool {
			return slices.ContainsFunc(strings.FieldsFunc(strings.ToLower(cell), isNotLetter), func(word string) bool {
				return slices.Contains(words, word)
			})
		})
	}
	return position
}

func isNotLetter(r rune) bool { return !unicode.IsLetter(r) }

// redirect adds a row, or returns the column of its mistake.
func (r *tableReader) redirect(values [columns]string) (column int, err error) {
	for column, cell := range values {
		if !utf8.ValidString(cell) {
			return column, errors.New("this is not UTF-8; save the file as CSV UTF-8")
		} else if len(cell) > maxCell {
			return column, fmt.Errorf("this cell is longer than %d bytes", maxCell)
		}
	}
	if err := r.from.parse(values[columnFrom]); err != nil {
		return columnFrom, err
	} else if strings.Contains(values[columnFrom], "*") || bytes.ContainsAny(r.from.host, "%@") {
		return columnFrom, errors.New("a row is for one URL, whose host is in ASCII; use rules for patterns, or write %2A for a star")
	}
	target, err := FixedURL(values[columnTo])
	if err != nil {
		return columnTo, err
	} else if r.to.parse(target) == nil && r.from.loopsTo(r.to) {
		return columnTo, errors.New("this row redirects to itself")
	}
	status := http.StatusMovedPermanently
	if text := values[columnStatus]; text != "" {
		number, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64) // a spreadsheet may add decimals
		if status = int(number); err != nil || float64(status) != number {
			return columnStatus, fmt.Errorf("expected a status such as 301, found %.80q", text)
		} else if err := CheckRedirectStatus(status); err != nil {
			return columnStatus, err
		}
	}
	line, _ := r.csv.FieldPos(0)
	if !norm.NFC.IsNormal(r.from.path) {
		r.addComposed(target, status, line)
	}
	return columnFrom, r.add(r.from, target, status, line)
}

// addComposed has a row whose accents are characters of their own, as in macOS's
// file names, also match the spelling that browsers send, unless another row does.
func (r *tableReader) addComposed(target string, status, line int) {
	from := source{bytes.Clone(r.from.host), norm.NFC.Append(nil, r.from.path...), bytes.Clone(r.from.query)}
	if !from.loopsTo(r.to) {
		r.last = append(r.last, func() { _ = r.add(from, target, status, line) })
	}
}

// fail notes a mistake in a cell of the row last read.
func (r *tableReader) fail(cell int, err error) {
	line, offset := r.csv.FieldPos(cell)
	text := r.text
	for range line - 1 {
		_, text, _ = strings.Cut(text, "\n")
	}
	r.errs = append(r.errs, Error{Place: Place{line, 1 + utf8.RuneCountInString(text[:min(offset-1, len(text))])}, Cause: err.Error()})
}
