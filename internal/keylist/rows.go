package keylist

import (
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"edgego/internal/textfile"
)

// maxHeadings is the number of rows that may stand above the first URL.
const maxHeadings = 10

// readRows passes on the URL of each row of a list or a table. URLs may have commas and
// semicolons in them, so those separate cells only under a heading that has them, or in a CSV file.
func readRows(text string, isCSV bool, found func(string) error) (line int, err error) {
	var separator byte
	headings, started := 0, false
	var broken strings.Builder // a row with line breaks in a quoted cell
	var brokenAt int
	for line, row := range textfile.Lines(text) {
		if odd := strings.Count(row, `"`)%2 == 1; broken.Len() > 0 && odd {
			row = broken.String() + row
			broken.Reset()
		} else if broken.Len() > 0 || odd && separator != 0 && endsInOpenCell(row, separator) {
			if broken.Len() == 0 {
				brokenAt = line
			}
			broken.WriteString(row + " ")
			continue
		}
		if strings.Trim(row, ",;\t\" ") == "" {
			continue
		} else if !started && headings == 0 && isCSV {
			separator = separatorOf(row)
		}
		cells := cellsOf(row, separator)
		i := slices.IndexFunc(cells, isPlainlyURL)
		if i < 0 {
			i = slices.IndexFunc(cells, startsWithHost)
		}
		switch {
		case i >= 0:
			started, err = true, found(cells[i])
		case started || headings == maxHeadings || strings.Contains(row, "://"):
			err = fmt.Errorf("%.200q is not a URL such as https://example.com/page, or a path such as /page", row)
		default:
			headings, separator = headings+1, separatorOf(row)
		}
		if err != nil {
			return line, err
		}
	}
	if broken.Len() > 0 {
		return brokenAt, errors.New("a quoted cell is never closed")
	}
	return 0, nil
}

// endsInOpenCell reports whether the last quote of a row starts a cell, unlike that of 5" disk.
func endsInOpenCell(row string, separator byte) bool {
	row = strings.ReplaceAll(row, `""`, "")
	before := strings.TrimRight(row[:strings.LastIndexByte(row, '"')], " ")
	return before == "" || before[len(before)-1] == separator
}

func isPlainlyURL(cell string) bool {
	scheme, _, ok := strings.Cut(cell, "://")
	return strings.HasPrefix(cell, "/") || ok && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

var quoted = regexp.MustCompile(`"[^"]*"`)

func separatorOf(row string) byte {
	row = quoted.ReplaceAllString(row, "")
	for _, c := range []byte("\t;,|") {
		if strings.IndexByte(row, c) >= 0 {
			return c
		}
	}
	return 0
}

func cellsOf(row string, separator byte) (cells []string) {
	if separator == 0 && row[0] == '"' {
		separator = separatorOf(row)
	}
	if separator == 0 {
		separator = '\t'
	}
	if cells = strings.Split(row, string(separator)); strings.Contains(row, `"`) {
		r := csv.NewReader(strings.NewReader(row))
		r.Comma, r.LazyQuotes, r.TrimLeadingSpace = rune(separator), true, true
		cells, _ = r.Read() // with lazy quotes every row has a reading
	}
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells
}
