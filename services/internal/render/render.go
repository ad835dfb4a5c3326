// Package render prints rows as a table, as JSON or as CSV.
package render

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/dustin/go-humanize"
)

// Bytes is a size, which a table shows in units. A negative one is unknown.
type Bytes int64

// MarshalJSON writes an unknown size as null.
func (b Bytes) MarshalJSON() ([]byte, error) {
	if b < 0 {
		return []byte("null"), nil
	}
	return strconv.AppendInt(nil, int64(b), 10), nil
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (b *Bytes) UnmarshalJSON(text []byte) error {
	*b = -1
	return json.Unmarshal(text, (*int64)(b))
}

// Rows holds cells of type string, bool, int, float64 and Bytes, or nil for none, under the names of their columns.
type Rows struct {
	Columns []string
	Cells   [][]any
}

// Add appends a row.
func (r *Rows) Add(cells ...any) { r.Cells = append(r.Cells, cells) }

// Write takes the format "table", "json" or "csv".
func (r *Rows) Write(out io.Writer, format string) error {
	buffered := bufio.NewWriter(out)
	write := map[string]func(*bufio.Writer) error{"table": r.table, "json": r.json, "csv": r.csv}[format]
	if err := write(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}

func (r *Rows) table(out *bufio.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ToUpper(strings.Join(r.Columns, "\t")))
	for _, row := range r.Cells {
		fmt.Fprintln(table, strings.Join(texts(row, tableCell), "\t"))
	}
	return table.Flush()
}

func tableCell(cell any) string {
	switch value := cell.(type) {
	case nil:
		return "-"
	case float64:
		return strconv.FormatFloat(value, 'f', 2, 64)
	case Bytes:
		if value < 0 {
			return "?"
		}
		return humanize.IBytes(uint64(value))
	case string:
		if value == "" {
			return "-"
		}
		return Printable(value)
	}
	return fmt.Sprint(cell)
}

// Printable quotes text that could move a terminal's cursor or break a table's columns.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}

func (r *Rows) json(out *bufio.Writer) error {
	fmt.Fprint(out, "[")
	for i, row := range r.Cells {
		fields := make([]string, len(row))
		for column, cell := range row {
			encoded, err := json.Marshal(cell)
			if err != nil {
				return err
			}
			fields[column] = fmt.Sprintf("%q:%s", r.Columns[column], encoded)
		}
		fmt.Fprintf(out, "%s\n{%s}", ","[:min(i, 1)], strings.Join(fields, ","))
	}
	fmt.Fprintln(out, "\n"[:min(len(r.Cells), 1)]+"]")
	return nil
}

func (r *Rows) csv(out *bufio.Writer) error {
	records := [][]string{r.Columns}
	for _, row := range r.Cells {
		records = append(records, texts(row, csvCell))
	}
	return csv.NewWriter(out).WriteAll(records)
}

func csvCell(cell any) string {
	switch value := cell.(type) {
	case nil:
		return ""
	case Bytes:
		if value < 0 {
			return ""
		}
	case string:
		// A spreadsheet would run it as a formula.
		if strings.IndexAny(strings.TrimLeft(value, " "), "=+-@\t\r\n") == 0 {
			return "'" + value
		}
	}
	return fmt.Sprint(cell)
}

func texts(row []any, text func(any) string) []string {
	cells := make([]string, len(row))
	for i, cell := range row {
		cells[i] = text(cell)
	}
	return cells
}
